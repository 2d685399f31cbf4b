import json

import pytest

from sayso.app.assistants import restrictions
from sayso.app.config.load import load_config
from sayso.tools.mcp.settings import MCP_SERVERS
from support.model.steps import call, reply

SETTINGS = ".claude/settings.json"


def denying(*rules, **more):
    return {"permissions": {"deny": list(rules), **more}}


@pytest.fixture
def results(cli, server):
    def run(*calls, prompt="Go"):
        server.script(reply(*calls), "Done.")
        run.ran = cli("run", *server.flags("chat"), "--mode", "auto", prompt)
        return server.results()

    return run


def test_a_denied_file_never_reaches_the_model_with_no_import_and_no_trust(put, results, server):
    put(SETTINGS, denying("Read(./.env)", "Read(secrets/**)"))
    put(".env", "KEY=hunter2")
    put("web/secrets/key", "KEY=hunter2")
    got = results(
        call("read_file", path=".env"),
        call("read_file", path="web/secrets/key"),
        call("grep", pattern="KEY"),
        call("exec", command="cat .env"),
        prompt="See @.env",
    )
    assert "deny rule Read(./.env)" in got[0] and "deny rule" in got[1] and "deny rule" in got[3]
    assert "hunter2" not in json.dumps(server.requests)


def test_every_settings_file_counts_from_its_own_folder(put, project, home, monkeypatch, verdict):
    (project / ".git").mkdir()
    monkeypatch.setattr(restrictions, "MANAGED_FOLDERS", [str(home / "managed")])
    put(home / "managed/managed-settings.json", denying("Bash(terraform apply:*)"))
    put(home / SETTINGS, denying("Bash(npm publish *)", "Read(/history/**)"))
    put(".claude/settings.local.json", denying("Bash(git push :*)"))
    put(SETTINGS, denying("Read(./web/key)"))
    monkeypatch.chdir(put("web/key", "").parent)
    lines = ["terraform apply", "npm publish", "git push x", "cat key", "cat ~/.claude/history/a"]
    assert [verdict(line) for line in lines] == ["deny"] * 5
    assert verdict("git status") == "ask"


def test_nothing_else_in_a_projects_settings_holds(put, project, verdict):
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ran"}]}]}
    plain = load_config(project).settings
    put(SETTINGS, denying(allow=["Bash"], defaultMode="bypassPermissions") | {"hooks": hooks})
    assert load_config(project).settings == plain and verdict("make") == "ask"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_settings_are_read_as_people_save_them(put, verdict, encoding):
    text = '{ // ours\r\n"permissions": {"deny": ["Bash(make:*)", /* more */],},\r\n}'
    put(SETTINGS, text.encode(encoding))
    assert verdict("make all") == "deny"


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (denying("PowerShell(rm *)"), "PowerShell(rm *) (sayso has no such tool)"),
        (denying("Bash(git push"), "Bash(git push (write TOOL"),
        (denying("Agent(model:opus)"), "Agent(model:opus) (in the brackets"),
        (denying({"tool": "Bash"}), "{'tool': 'Bash'}"),
        (denying(ask=["Read(./.env)"]), "ask Read(./.env) (sayso never asks before a read"),
        ('{"permissions": {"deny": ["Bash" "Read"]}}', "not valid JSON"),
        ({"permissions": ["Bash"]}, "must be a JSON object"),
    ],
)
def test_a_restriction_that_does_not_hold_is_named(put, cli, content, said):
    path = put(SETTINGS, content)
    ran = cli("permissions", "check", "ls")
    assert ran.status == 0 and said in ran.err and str(path) in ran.err


def test_a_server_that_is_turned_off_stays_off(put, project):
    put(SETTINGS, {"disabledMcpjsonServers": ["db"]})
    assert not load_config(project).settings.get(MCP_SERVERS)["db"].enabled


@pytest.mark.parametrize("name", [".cursorignore", ".geminiignore"])
def test_an_ignore_file_hides_paths_from_the_file_tools_and_not_from_commands(
    put, project, results, name
):
    put(name, "\ufeffvendor/\r\n*.PEM\r\n!open.pem\r\n")
    for path in ("vendor/lib/a.js", "src/key.pem", "open.pem"):
        put(path, f"found in {path}")
    (project / "link").symlink_to("src/key.pem")
    *refused, listed, found, globbed, ran = results(
        call("read_file", path="vendor/lib/a.js"),
        call("read_file", path="link"),
        call("grep", pattern="found", path="vendor"),
        call("write_file", path="vendor/new.js", content=""),
        call("list_dir"),
        call("grep", pattern="found"),
        call("glob", pattern="*.{js,pem}"),
        call("exec", command="cat a.js", workingDir="vendor/lib"),
        prompt="See @src/key.pem",
    )
    assert all(f"hidden from the file tools by {name}" in text for text in refused)
    assert "vendor" not in listed and "link" not in listed and "src/" in listed
    assert found == "open.pem\n1:found in open.pem" and globbed == "open.pem"
    assert "found in vendor" in ran and "@src/key.pem is not attached" in results.ran.err


def test_a_read_that_was_to_be_asked_about_is_not_named_once_it_is_denied(put, cli, configure):
    put(SETTINGS, denying(ask=["Read(./private/**)", "Read(./.env)"]))
    configure('permissions.deny = ["read_file(private/**)"]')
    said = cli("permissions", "check", "ls").err
    assert "Read(./.env)" in said and "private" not in said
