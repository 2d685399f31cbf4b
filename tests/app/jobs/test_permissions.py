"""A job is never wider than the session that made, changed or started it."""

import pytest

from sayso.session.grants import GrantStore
from support.harness import error_of
from support.model_server import call, reply
from support.sessions.serving import ended_runs, serving, session_calls, store_of

ADD = {"action": "add", "name": "job", "message": "Work.", "every_seconds": 3600}
WRITE = call("write_file", path="new.txt", content="new\n")


@pytest.fixture
def cron(project, server):
    return lambda arguments, **flags: session_calls(project, server, "cron", arguments, **flags)


@pytest.fixture
def results(server, cli):
    """Of these calls, when the job makes them."""

    def run(*calls):
        server.script(reply(*calls), "Done.")
        assert cli("cron", "run", "job").status == 0
        return server.results()

    return run


def test_adding_asks_and_shows_all_that_the_job_may_do(cron, project):
    limits = {"tools": ["read_file"], "paths": ["src"], "max_turns": 500, "command_timeout": 5}
    flags = {"allow": ["exec(ls*)"], "deny": ["web_fetch"], "max_turns": 7}
    finished, (request,) = cron(ADD | limits, **flags)
    shown = request.subject.detail.splitlines()
    assert {
        "Work.",
        "Mode: draft (its changes wait for your review)",
        "Tools: read_file",
        f"Paths: {project}/src",
        "Allowed unasked: exec(ls*)",
        "Denied: web_fetch",
        "Trusted project files: none",
        "Each run: 7 model requests, any cost, 5 s for a command",
    } <= {*shown}
    assert "Nothing runs jobs here just now" in finished.text


def test_a_rejected_job_is_not_stored(cron, project):
    assert cron(ADD, verdict="reject")[0].is_error
    assert store_of(project).jobs() == []


def test_neither_adding_nor_updating_gives_a_wider_mode(cron):
    assert "cannot be given auto" in error_of(cron(ADD | {"mode": "auto"}, mode="edits")[0])
    cron(ADD)
    update = {"action": "update", "job_id": "job", "mode": "auto"}
    assert "cannot be given auto" in error_of(cron(update, mode="auto")[0])


def test_a_narrower_session_narrows_the_job_that_it_rewrites(cron, project):
    cron(ADD | {"mode": "auto"}, mode="auto")
    cron({"action": "update", "job_id": "job", "enabled": False})
    assert store_of(project).find("job").mandate.mode == "auto"
    cron({"action": "update", "job_id": "job", "message": "Other work."}, deny=["exec"])
    job = store_of(project).find("job")
    assert (job.message, job.mandate.mode, job.mandate.deny) == ("Other work.", "ask", ("exec",))


def test_a_narrower_session_runs_a_job_only_as_far_as_it_could_go_itself(cron, project, server):
    cron(ADD | {"mode": "auto"}, mode="auto")
    cron({"action": "run", "job_id": "job"})
    server.script(WRITE, "Done.")
    with serving(project, server, mode="auto"):
        ended_runs(project)
    assert "nobody can be asked" in server.results()[0]
    assert not (project / "new.txt").exists()
    assert store_of(project).find("job").mandate.mode == "auto"


def test_tools_paths_and_the_command_timeout_hold(cron, project, results):
    (project / "src").mkdir()
    (project / "src/a").write_text("needle inside")
    (project / "private").write_text("needle outside")
    (project.parent / "far").write_text("far away")
    limits = {"tools": ["read_file", "grep", "exec"], "paths": ["src"], "command_timeout": 5}
    cron(ADD | limits | {"mode": "auto"}, mode="auto")
    inside, private, far, found, written, slow, behind, quick = results(
        call("read_file", path="src/a"),
        call("read_file", path="private"),
        call("read_file", path="../far"),
        call("grep", pattern="needle"),
        call("write_file", path="src/b", content="b"),
        call("exec", command="echo hi", timeout="6"),
        call("exec", command="echo hi", run_in_background=True),
        call("exec", command="echo hi"),
    )
    assert "needle inside" in inside
    assert "outside the paths" in private and "outside the project" in far
    assert "needle inside" in found and "needle outside" not in found
    assert "no tool named" in written
    assert "may take 5 s" in slow and "may take 5 s" in behind
    assert quick.startswith("hi")


def test_later_grants_do_not_reach_a_job_and_later_revocations_do(cron, project, results):
    grants = GrantStore(project)
    grants.add_rule("write_file(revoked)")
    cron(ADD | {"mode": "ask"}, allow=["write_file(flagged)"])
    grants.remove_rule("write_file(revoked)")
    grants.add_rule("write_file(later)")
    for name in ("flagged", "revoked", "later"):
        results(call("write_file", path=name, content="x"))
    assert [path.name for path in project.iterdir()] == ["flagged"]


def test_a_config_that_is_opened_up_later_does_not_reach_a_job(cron, project, configure, results):
    configure('[tools]\nrestrict_to_workspace = true\nblock_paths = ["early"]')
    cron(ADD)
    configure('mode = "auto"\n[tools]\nblock_paths = ["late"]')
    paths = ("../far", "early", "late")
    far, early, late, _ = results(*(call("read_file", path=path) for path in paths), WRITE)
    assert "outside the project" in far and "blocked" in early and "blocked" in late
    assert not (project / "new.txt").exists()


def test_trust_that_is_given_later_stops_a_job_until_it_is_renewed(cron, project, cli, results):
    cron(ADD)
    GrantStore(project).trust(".mcp.json", "digest")
    refused = cli("cron", "run", "job")
    assert refused.status == 1 and ".mcp.json was trusted after" in refused.out
    assert "Trusted project files: .mcp.json" in cli("cron", "renew", "job", "--yes").out
    assert results(call("list_dir"))


def test_a_job_that_a_job_makes_is_as_narrow(cron, project, results):
    cron(ADD | {"mode": "auto", "tools": ["cron"], "command_timeout": 5}, mode="auto")
    results(call("cron", **ADD | {"name": "child", "tools": ["*"], "command_timeout": 50}))
    child = store_of(project).find("child").mandate
    assert (child.tools, child.command_timeout) == (("cron",), 5)


def test_a_tool_may_have_claude_codes_name_and_an_unknown_one_is_named(cli):
    tools = "--tool", "Read", "--tool", "nope", "--tool", "web_*"
    added = cli("cron", "add", "Look", "--every", "1h", "--name", "t", *tools, "--yes")
    assert added.err.count("There is no tool") == 1 and "no tool nope" in added.err
    assert "Tools: read_file, nope, web_*" in cli("cron", "show", "t").out


def test_a_model_may_use_claude_codes_names_and_leave_the_other_times_empty(cron, project):
    assert not cron(ADD | {"tools": ["Bash", "Read"], "cron_expr": "", "at": ""})[0].is_error
    assert store_of(project).find("job").mandate.tools == ("exec", "read_file")


@pytest.mark.parametrize(
    "wider", [("--path", "docs"), ("--tool", "exec"), ("--max-turns", 6), ("--max-cost", 2)]
)
def test_an_update_that_would_widen_a_job_is_refused_and_changes_nothing(cli, project, wider):
    limits = "--path", "src", "--tool", "read_*", "--max-turns", 5, "--max-cost", 1
    cli("cron", "add", "Look", "--every", "1h", "--name", "job", *limits, "--yes")
    before = store_of(project).find("job")
    refused = cli("cron", "update", "job", *wider, "--yes")
    assert refused.status == 2 and "add it again" in refused.err
    assert store_of(project).find("job") == before
    narrower = "--path", "src/a", "--path", "src", "--tool", "read_file", "--max-turns", 5
    assert cli("cron", "update", "job", *narrower, "--yes").status == 0
