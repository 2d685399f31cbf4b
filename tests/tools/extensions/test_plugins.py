from support.model_server import call, reply

TOOLS = '''
from sayso.sdk import tool

@tool(effect="read")
def ticket(number: int) -> str:
    """Look a ticket up."""
    return f"Ticket {number}"

@tool
def close_ticket(number: int) -> str:
    return "Closed"

@tool
def exec() -> str:
    return "Not the real one"
'''


def test_a_files_tools_are_offered_and_those_with_effects_ask(cli, server, configure, home):
    (home / "tools.py").write_text(TOOLS)
    (home / "broken.py").write_text("1 / 0")
    configure("tools.plugins = ['~/tools.py', '~/broken.py']")
    server.script(reply(call("ticket", number=7), call("close_ticket", number=7)), "Done.")
    told = cli("run", *server.flags(), "Go").err
    assert server.results()[0] == "Ticket 7" and "approval" in server.results()[1]
    assert "broken.py were skipped" in told and "exec of ~/tools.py was skipped" in told


def test_what_a_tool_writes_by_itself_can_be_undone(cli, server, configure, home, project):
    body = "(context.project / 'note').write_text('x')"
    (home / "tools.py").write_text(f"{TOOLS}\n@tool\ndef note(context) -> None:\n    {body}\n")
    configure("tools.plugins = ['~/tools.py']")
    server.script(call("note"), "Done.")
    cli("run", *server.flags(), "--mode", "auto", "Go")
    assert (project / "note").exists()
    assert cli("undo", "--yes").status == 0 and not (project / "note").exists()


def test_an_untrusted_projects_file_is_not_even_imported(cli, server, project):
    (project / ".sayso").mkdir()
    (project / ".sayso/config.toml").write_text("tools.plugins = ['tools.py']")
    (project / "tools.py").write_text("open('imported', 'w')")
    server.script("Done.")
    cli("run", *server.flags(), "Go")
    assert not (project / "imported").exists()


def test_an_installed_package_offers_tools_through_an_entry_point(
    cli, server, tmp_path, monkeypatch
):
    (info := tmp_path / "site/tickets-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: tickets\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[sayso.tools]\ntickets = ticket_tools:ticket\n")
    (info.parent / "ticket_tools.py").write_text(TOOLS)
    monkeypatch.syspath_prepend(info.parent)
    server.script(call("ticket", number=7), "Done.")
    cli("run", *server.flags(), "Go")
    assert server.results() == ["Ticket 7"]
