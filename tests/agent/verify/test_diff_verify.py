"""`sayso diff --verify`: what is run, on which bytes, and what is never called a pass."""

import io
import json
import sys

import pytest

from sayso.workspace.cancel import CancelToken
from sayso.workspace.git import objects
from sayso.workspace.git.sources import Sources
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


@pytest.fixture
def piped(project, monkeypatch):
    def pipe():
        """Takes the uncommitted work back, and gives it as a patch."""
        git(project, "add", ".")
        patch = git(project, "diff", "--staged") + "\n"
        git(project, "reset", "-q", "--hard")
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(patch.encode())))
        return "-"

    return pipe


@pytest.fixture
def filtered(calc, project):
    """a.dat holds "one", which git stores as "bar"."""
    for way in ("clean", "smudge"):
        git(project, "config", f"filter.rot.{way}", "tr a-z n-za-m")
    commit(project, {".gitattributes": b"*.dat filter=rot\n", "a.dat": b"one\n"})
    calc("grep -q one a.dat", "grep -q two a.dat")


def commit(project, files):
    for name, data in files.items():
        (project / name).write_bytes(data)
    git(project, "add", ".")
    git(project, "commit", "-qm", "More")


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
    calc, verified, piped, project, monkeypatch, home
):
    (shared := home / "shared").mkdir()
    (project / ".env").write_text("TOKEN=1")
    monkeypatch.setenv("DEPLOY_TOKEN", "1")
    grants = f'[drafts]\nallow_folders = ["{shared}"]\n[tools.exec]\npass_env = ["DEPLOY_TOKEN"]'
    calc("test -s .env", 'test -n "$DEPLOY_TOKEN"', f"touch {shared}/x", more=grants)
    (project / ".sayso").mkdir()
    (project / ".sayso/config.toml").write_text('[verify]\ncommands = ["true"]\n')
    assert [after for _, after in verified(piped())][:2] == ["failed", "failed"]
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


ONE_TO_TWO = [("passed", "failed"), ("failed", "passed")]


def test_each_version_of_a_filtered_file_is_tested_as_a_checkout_has_it(
    filtered, verified, project
):
    (project / "a.dat").write_text("two\n")
    assert verified() == ONE_TO_TWO
    git(project, "add", ".")
    assert verified("--staged") == ONE_TO_TWO
    commit(project, {})
    commit(project, {"a.dat": b"three\n"})
    assert verified("HEAD~^!") == ONE_TO_TWO


@pytest.mark.parametrize("by_attribute", [True, False])
def test_uncommitted_work_is_tested_with_the_line_ends_that_it_has(
    calc, verified, project, by_attribute
):
    git(project, "config", "core.autocrlf", str(not by_attribute).lower())
    commit(project, {".gitattributes": b"*.txt eol=crlf\n" * by_attribute, "a.txt": b"1\r\n"})
    calc("test $(wc -c < a.txt) = 3")
    (project / "a.txt").write_bytes(b"2\r\n")
    assert verified() == [("passed", "passed")]
    (project / "a.txt").write_bytes(b"2\n")
    assert verified() == [("passed", "failed")]


def test_a_version_whose_filter_fails_is_unsure(filtered, verified, project):
    (project / "a.dat").write_text("two\n")
    git(project, "config", "filter.rot.smudge", "false")
    assert verified() == [("unsure", "failed"), ("unsure", "passed")]


def test_a_version_with_other_attributes_is_unsure(filtered, verified, project):
    commit(project, {"a.dat": b"two\n"})
    commit(project, {".gitattributes": b"*.dat filter=rot\n*.js linguist-vendored\n"})
    assert verified("HEAD~^!") == ONE_TO_TWO
    commit(project, {".gitattributes": b""})
    assert verified("HEAD~2^!") == [("unsure", "unsure")] * 2


def test_no_filter_is_run_on_a_strangers_file(filtered, verified, piped, project, tmp_path):
    (project / "a.dat").write_text("two\n")
    patch = piped()
    git(project, "config", "filter.rot.smudge", f"touch {tmp_path}/ran; cat")
    assert verified(patch) == [("unsure", "unsure")] * 2
    assert not (tmp_path / "ran").exists()


def test_a_strangers_file_gets_its_line_ends(calc, verified, piped, project):
    commit(project, {".gitattributes": b"*.txt eol=crlf\n"})
    calc("test $(wc -c < a.txt) = 3")
    (project / "a.txt").write_bytes(b"1\r\n")
    assert verified(piped()) == [("failed", "passed")]


def test_the_line_that_stands_for_a_file_is_not_taken_for_it(
    calc, verified, piped, project, monkeypatch
):
    calc("test $(wc -c < a.bin) = 2000")
    commit(project, {"a.bin": b"\0" * 2000})
    (project / "a.bin").write_bytes(b"\0\1" * 1000)
    with monkeypatch.context() as smaller:
        smaller.setattr(objects, "MAX_BLOB_BYTES", 1000)
        assert verified() == [("unsure", "passed")]
    patch = piped()
    git(project, "prune")
    assert verified(patch) == [("passed", "unsure")]


def test_a_file_that_is_saved_after_its_diff_was_read_is_in_doubt(calc, project):
    (project / "calc.py").write_text("")
    with Sources(project, CancelToken()) as sources:
        source = sources.uncommitted()
        checkout, entries = sources.checkout(source), {c.path: c.after for c in source.changeset}
        assert checkout.files(entries) == ({}, "")
        (project / "calc.py").write_text("later")
        assert checkout.files(entries) == ({}, "calc.py was saved after it was read")


@pytest.mark.parametrize("backend", ["overlay", "landlock"])
def test_a_subfolder_is_verified_while_the_files_outside_it_are_those_on_disk(
    calc, verified, cli, project, monkeypatch, backend
):
    calc("grep -q two a.txt", more='[drafts]\nbackend = "landlock"' * (backend == "landlock"))
    (project / "sub").mkdir()
    commit(project, {"sub/a.txt": b"one\n"})
    monkeypatch.chdir(project / "sub")
    (project / "sub/a.txt").write_text("two\n")
    (project / "calc.py").write_text("")
    (project / "test_calc.py").unlink()
    assert verified() == [("unsure", "passed")]
    commit(project, {})
    assert verified("HEAD^!") == [("unsure", "passed")]
    (project / "calc.py").write_text("later")
    assert (
        "unsure: ../calc.py is outside this folder, and was left as it is. "
        "Run this from the repository's root"
    ) in cli("diff", "--verify", "HEAD^!").out
    assert (project / "calc.py").read_text() == "later"
