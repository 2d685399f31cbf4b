"""Host commands in draft mode, through the real runtime. `gh` and `docker` are stand-ins."""

import os
import subprocess
from concurrent.futures import Future
from contextlib import closing

import pytest

from sayso.agent.events import PromptSubmitted
from sayso.agent.review.requests import Verdict
from sayso.app.config.load import load_config
from sayso.app.models.opening import open_model
from sayso.session.options import Options
from sayso.session.stored import new_session_path
from sayso.workspace.cancel import CancelToken
from sayso.workspace.drafts import probe
from sayso.workspace.processes.command import Command
from support.harness import APPROVE, REJECT
from support.model_server import call, reply
from support.programs import missing
from support.sessions.opening import open_runtime

WRITE = call("write_file", path="new", content="drafted\n")
VIEW, CREATE = call("exec", command="gh pr view 5"), call("exec", command="gh pr create --fill")


@pytest.fixture(autouse=True, params=["auto", "copy"])
def backend(request, configure):
    if request.param == "auto" and not probe().confines:
        missing(probe().why)
    configure(f"drafts.backend = '{request.param}'")
    return request.param


@pytest.fixture
def ran(home, monkeypatch):
    """Where the stand-ins note their arguments and the files that they see, in the real home."""
    (home / "bin").mkdir()
    for name in ("gh", "docker", "tracker"):
        (home / "bin" / name).write_text('#!/bin/sh\necho "$*:" $(ls) | tee -a "$HOME/ran"\n')
        (home / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}")
    (log := home / "ran").touch()
    return lambda: log.read_text().splitlines()


@pytest.fixture
def turn(project, server, ran):
    """Runs a turn with these answers, or with None unattended. Returns what was asked."""
    (project / "old").touch()

    def turn(answers, allow=()):
        asked = []

        def answer(request):
            asked.append(request.subject.line if isinstance(request.subject, Command) else "review")
            future = Future()
            future.set_result(answers.pop(0))
            return future

        choice = server.choice("chat")
        options = Options(project, choice["name"], choice["base_url"], mode="draft", allow=allow)
        settings = load_config(project).settings
        model, path = open_model(options, settings), new_session_path(project)
        answerer = None if answers is None else answer
        with closing(open_runtime(options, settings, model, path, answerer)) as runtime:
            runtime.agent.queue(PromptSubmitted("Ship it"))
            ended = runtime.agent.run_turn(CancelToken())
        assert ended.outcome != "failed", ended.detail
        return asked

    return turn


def test_a_host_command_asks_and_sees_only_the_real_files(turn, server, ran):
    server.script(reply(WRITE, VIEW), "Ok.")
    assert turn([APPROVE, REJECT]) == ["gh pr view 5", "review"]
    assert ran() == ["pr view 5: old"]
    assert "outside the draft" in server.results()[1]


def test_publishing_waits_for_the_review_and_the_turn_goes_on_in_a_new_draft(
    turn, server, ran, project
):
    server.script(reply(WRITE, CREATE, call("write_file", path="later", content="x")), "Ok.")
    assert turn([APPROVE, APPROVE, REJECT]) == ["review", "gh pr create --fill", "review"]
    assert ran() == ["pr create --fill: new old"]
    assert "The user kept" in server.results()[1]
    assert not (project / "later").exists()


@pytest.mark.parametrize(
    "answer", [REJECT, Verdict("reject", "Rename it"), Verdict("reject", stop_turn=True)]
)
def test_no_rule_publishes_a_draft_that_was_not_kept(turn, server, ran, project, answer):
    server.script(reply(WRITE, CREATE), "Ok.")
    assert set(turn([answer, REJECT], allow=("exec",))) == {"review"}
    assert ran() == [] and not (project / "new").exists()


def test_with_nothing_drafted_there_is_no_review(turn, server, ran):
    server.script(reply(call("exec", command="docker build .")), "Ok.")
    assert turn([APPROVE]) == ["docker build ."]
    assert ran() == ["build .: old"]


def test_unattended_a_rule_lets_it_look_but_not_publish(turn, server, ran):
    server.script(reply(WRITE, VIEW, CREATE), "Ok.")
    turn(None, allow=("exec(gh *)",))
    assert ran() == ["pr view 5: old"]
    assert "Not run" in server.results()[2]


def test_a_line_that_reads_the_project_too_is_split_once_the_draft_differs(turn, server, ran):
    both = call("exec", command="ls && gh pr view 5")
    server.script(reply(both, WRITE, call("exec", command="ls && gh pr view 6")), "Ok.")
    assert turn([APPROVE, REJECT]) == ["ls && gh pr view 5", "review"]
    assert "call of its own" in server.results()[2]


def test_the_model_can_declare_one(turn, server, ran):
    server.script(reply(WRITE, call("exec", command="tracker sync", needs=["host"])), "Ok.")
    assert turn([APPROVE, APPROVE]) == ["review", "tracker sync"]
    assert ran() == ["sync: new old"]


def test_a_declared_line_that_reads_the_project_is_not_told_to_declare_itself(turn, server, ran):
    server.script(reply(WRITE, call("exec", command="ls; gh pr view 6", needs=["host"])), "Ok.")
    assert turn([APPROVE, APPROVE]) == ["review", "ls; gh pr view 6"]


def test_a_command_that_the_user_rewrites_to_publish_waits_for_the_review_too(turn, server, ran):
    server.script(reply(WRITE, VIEW), "Ok.")
    asked = turn([Verdict("revise", command="gh pr create"), APPROVE, REJECT])
    assert asked == ["gh pr view 5", "gh pr create", "review"] and ran() == []


def test_the_model_is_told_once_what_its_draft_can_do_before_it_tries(turn, server, backend):
    server.script(reply(WRITE), "Ok.")
    turn([REJECT])
    first, last = str(server.requests[0]), str(server.requests[-1])
    assert first.count("Host commands") == last.count("Host commands") == 1
    assert ("is a copy" in first, "private home" in first) == (backend == "copy", backend != "copy")


def test_a_drafted_commit_is_pushed_once_it_is_kept(turn, server, project, tmp_path):
    def git(*words):
        done = subprocess.run(["git", *words], cwd=project, check=True, capture_output=True)
        return done.stdout.decode()

    git("init", "-q", "--bare", remote := tmp_path / "remote.git")
    git("init", "-q")
    git("config", "user.name", "A")
    git("config", "user.email", "a@example.com")
    git("add", "old")
    git("commit", "-qm", "First")
    commit = call("exec", command="git switch -qc topic && git add new && git commit -qm Second")
    server.script(reply(WRITE, commit, call("exec", command=f"git push {remote} topic")), "Ok.")
    asked = turn(
        [APPROVE, APPROVE], allow=("exec(git switch *)", "exec(git add *)", "exec(git commit *)")
    )
    assert asked == ["review", f"git push {remote} topic"]
    assert git("-C", remote, "log", "--format=%s", "topic").split() == ["Second", "First"]
