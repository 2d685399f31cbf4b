"""`sayso diff --verify`: what is run, on which bytes, and what is never called a pass."""

import io
import json
import sys

import pytest

from sayso.workspace.network.addresses import HostGate
from support.repositories import git
from support.sessions.verifying import CALC, TEST_HALF, TESTS


@pytest.fixture
def verified(calc, cli):
    def run(*arguments):
        ran = cli("diff", "--json", "--verify", "--no-hunks", *arguments)
        assert ran.status == 0, ran.err
        return [(check["before"], check["after"]) for check in json.loads(ran.out)["verify"]]

    return run


def test_a_range_and_the_index_are_tested_and_not_the_working_tree(verified, project):
    (project / "calc.py").write_text(CALC.replace("+", "-"))
    git(project, "commit", "-qam", "Break it")
    (project / "calc.py").write_text(CALC.replace("+", "*"))
    git(project, "add", ".")
    (project / "calc.py").write_text(CALC)
    assert verified("HEAD~..HEAD") == [("passed", "failed")]
    assert verified("--staged") == [("failed", "failed")]
    assert verified() == [("failed", "passed")]
    assert git(project, "status", "--porcelain", "--ignored") == "MM calc.py"


def test_the_text_names_the_verdict_and_an_untested_hunk(calc, cli, project):
    (project / "calc.py").write_text(CALC.replace("a + b", "b + a").replace("//", "/"))
    (project / "test_calc.py").write_text(TESTS + TEST_HALF)
    out = cli("diff", "--verify").out
    assert "unittest: passed on exactly this\ncalc.py:2: No test notices this hunk.\n" in out
    assert "calc.py:13" not in out


@pytest.mark.parametrize(
    ("command", "state"),
    [
        ("sleep 60", "timed out"),
        ("no-such-runner", "could not start"),
        ("no-such-runner | tail -3", "could not start"),
        ("sh -c 'exit 3' 2>&1 | tail -3", "failed"),
        ("sh -c 'echo FAILED t.py::a; exit 1' || true", "failed"),
        ("yes | head -1", "passed"),
    ],
)
def test_only_a_pass_is_called_one(calc, verified, project, command, state):
    calc(command, more="timeout = 0.3" * (state == "timed out"))
    (project / "calc.py").write_text("")
    assert verified()[0][1] == state


def test_a_command_that_was_refused_a_host_could_not_start(calc, verified, project, monkeypatch):
    monkeypatch.setattr(HostGate, "take_notes", lambda _: ["example.com is not among the hosts."])
    calc("false", "echo FAILED t.py::a; false", "true")
    (project / "calc.py").write_text("")
    assert [after for _, after in verified()] == ["could not start", "failed", "passed"]


def test_a_deny_rule_holds(calc, verified, project):
    calc("touch x", more='[permissions]\ndeny = ["exec(touch *)"]')
    (project / "calc.py").write_text("")
    assert verified() == [("not run", "could not start")]


def test_a_run_that_may_reach_the_real_files_is_no_pass(calc, verified, project):
    calc(f"test -f {project}/calc.py", more='[drafts]\nbackend = "landlock"')
    (project / "calc.py").write_text("")
    assert verified()[0][1] == "unsure"


def test_where_nothing_confines_nothing_runs_unasked(calc, cli, project):
    calc(f"touch {project}/ran", more='[drafts]\nbackend = "copy"')
    (project / "calc.py").write_text("")
    ran = cli("diff", "--verify")
    assert ran.status == 2 and "nothing confines" in ran.err and not (project / "ran").exists()


def test_a_strangers_patch_gets_no_secret_and_no_say_in_the_commands(
    calc, verified, project, monkeypatch, home
):
    (shared := home / "shared").mkdir()
    (project / ".env").write_text("TOKEN=1")
    monkeypatch.setenv("DEPLOY_TOKEN", "1")
    grants = f'[drafts]\nallow_folders = ["{shared}"]\n[tools.exec]\npass_env = ["DEPLOY_TOKEN"]'
    calc("test -s .env", 'test -n "$DEPLOY_TOKEN"', f"touch {shared}/x", more=grants)
    (project / ".sayso").mkdir()
    (project / ".sayso/config.toml").write_text('[verify]\ncommands = ["true"]\n')
    git(project, "add", ".")
    patch = git(project, "diff", "--staged") + "\n"
    git(project, "reset", "-q", "--hard")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(patch.encode())))
    assert [after for _, after in verified("-")][:2] == ["failed", "failed"]
    assert not (shared / "x").exists()
    (project / "calc.py").write_text("")
    assert [after for _, after in verified()] == ["passed"] * 3
    assert (shared / "x").exists()


def test_an_untrusted_project_sets_no_commands(calc, configure, cli, project):
    configure("")
    (project / ".sayso").mkdir()
    (project / ".sayso/config.toml").write_text('[verify]\ncommands = ["true"]\n')
    ran = cli("diff", "--verify")
    assert ran.status == 2 and "no test command was found" in ran.err
