"""Sessions and worktrees on the command line."""

import json
import shutil
from contextlib import closing

import pytest

from sayso.agent.log.session import Session, read_events
from sayso.app.cli import _subcommand_in, subcommand_names
from sayso.session.stored import fork, log_path, session_paths
from support.model_server import call, reply
from support.repositories import committed, git
from support.sayso import run_sayso


@pytest.fixture
def run(cli, server):
    """Has the model write `content` to a.txt, or only answer. Returns the session's id."""

    def run(*flags, content=None):
        steps = [call("read_file", path="a.txt"), call("write_file", path="a.txt", content=content)]
        server.script(*map(reply, steps if content else ()), "Done.")
        ran = cli("run", *server.flags("chat"), "--mode=edits", "--output=json", *flags, "Go")
        assert ran.status == 0, ran.err
        return json.loads(ran.out)["session"]

    return run


@pytest.fixture(autouse=True)
def restore_pwd(monkeypatch, project):
    monkeypatch.setenv("PWD", str(project))


def test_a_session_is_named_resumed_by_name_and_deleted_only_if_closed(cli, run, project):
    id = run()
    assert cli("sessions", "rename", id[-4:], "pager", "fix").status == 0
    assert "pager fix" in cli("sessions").out and run("--resume", "Pager fix") == id
    with closing(Session.open(log := log_path(project, id), project)):
        assert "open in another sayso" in cli("sessions", "delete", id, "--yes").err
    assert "--yes" in cli("sessions", "delete", id).err and log.exists()
    assert cli("sessions", "delete", "pager fix", "--yes").status == 0
    assert not list(log.parent.glob(f"{id}*"))


def test_an_empty_id_as_from_an_unset_variable_names_no_session(cli, run, project):
    id = run()
    assert "No session here matches" in cli("sessions", "delete", "", "--yes").err
    assert log_path(project, id).exists()


def test_undo_walks_back_through_forks_taking_each_turn_once(cli, run, project):
    (file := project / "a.txt").write_text("0\n")
    log = log_path(project, run("--resume", run(content="1\n"), content="2\n"))
    fork(log, read_events(log), log_path(project, "copy"), project, "copy")
    run("--resume", "copy", content="3\n")
    for left in "210":
        assert cli("undo", "--yes").status == 0 and file.read_text() == f"{left}\n"
    assert "nothing to undo" in cli("undo", "--yes").err
    assert cli("redo", "--yes").status == 0 and file.read_text() == "1\n"
    assert cli("undo", "--yes").status == 0 and file.read_text() == "0\n"


def test_a_session_follows_its_renamed_folder_with_its_undo(cli, run, project, monkeypatch, server):
    (project / "a.txt").write_text("mine\n")
    id = run(content="theirs\n")
    (unrelated := project.with_name("unrelated")).mkdir()
    monkeypatch.chdir(unrelated)
    attempt = ("run", *server.flags("chat"), "--resume", id, "Go")
    assert f"cd {project} && sayso --resume {id}" in cli(*attempt).err
    renamed = project.rename(project.with_name("renamed"))
    assert f"{project}, which is no longer there" in cli(*attempt).err
    monkeypatch.chdir(renamed)
    assert run("--resume", id) == id and f"to {renamed}" in str(server.requests[-1])
    assert cli("undo", "--yes").status == 0 and (renamed / "a.txt").read_text() == "mine\n"
    assert not project.exists() and not session_paths(project)


def test_a_worktree_is_made_once_and_keeps_the_work_apart(run, project, monkeypatch):
    (project / "web").mkdir()
    (project / "web/a.txt").write_text("0\n")
    git(committed(project), "branch", "older")
    tree = project.with_name("project.worktrees") / "fix-login"

    def run_in(name, *flags, **options):
        monkeypatch.chdir(project / "web")
        return run("--worktree", name, *flags, **options)

    id = run_in("fix/login", content="1\n")
    assert git(tree, "branch", "--show-current") == "fix/login"
    assert (tree / "web/a.txt").read_text() == "1\n" and not git(project, "status", "--short")
    assert run_in("fix/login", "--continue") == run_in("fix-login", "--continue") == id
    shutil.rmtree(tree)
    assert run_in("fix/login", "--continue") == id and run_in("older")
    assert git(tree.with_name("older"), "branch", "--show-current") == "older"


def test_a_worktree_that_cannot_be_made_says_why(cli, project):
    def refusal(name):
        ran = cli("run", f"--worktree={name}", "Go")
        assert ran.status == 2
        return ran.err

    assert "needs a git repository" in refusal("a")
    git(project, "init", "-q")
    assert "has none yet" in refusal("a")
    git(project, "commit", "-qm", "Start", "--allow-empty")
    assert all("cannot name a branch" in refusal(n) for n in ("", "../up", "-f", "a b", "@{-1}"))
    (project.with_name("project.worktrees") / "taken").mkdir(parents=True)
    assert "in the way" in refusal("taken")


def test_a_usage_error_takes_away_only_what_was_made_for_that_run(cli, project):
    git(committed(project), "branch", "older")
    git(project, "worktree", "add", "-q", "../kept")
    before = git(project, "worktree", "list"), git(project, "branch")
    for name in ("new", "older", "kept"):
        assert cli("run", "--worktree", name, " ").status == 2
    ran = run_sayso(project, "--plain", "--worktree", "other", "--resume", "nothing")
    assert ran.returncode == 2 and "removed again" in ran.stderr
    assert (git(project, "worktree", "list"), git(project, "branch")) == before
    assert not project.with_name("project.worktrees").exists()


def test_resuming_a_session_of_another_worktree_goes_there(run, project, server):
    committed(project)
    id = run("--worktree", "side")
    server.script("Back.")
    ran = run_sayso(
        project, "--plain", *server.flags("chat"), "--resume", id, "Hi", stdin="/status"
    )
    assert "Back." in ran.stdout
    assert "Branch   side" in ran.stdout


def test_a_quoted_prompt_that_begins_with_a_commands_name_stays_a_prompt(cli, server):
    assert not any(_subcommand_in([f"{name} it all"]) for name in subcommand_names())
    for prompt in ("/status of the build", "/plan a trip", "/delete it"):
        server.script("Heard.")
        assert cli("run", *server.flags("chat"), prompt).out == "Heard.\n"
        assert server.requests[-1]["messages"][-1]["content"] == prompt
