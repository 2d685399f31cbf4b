"""The order in which things load: what the user waits for comes first."""

import subprocess
import sys
import threading

import pytest

from sayso.agent import events as ev
from sayso.agent.log.session import Session
from sayso.agent.messages import Reply, Text
from sayso.app import startup
from sayso.app.tui import app
from sayso.app.tui.session_view import SessionView
from sayso.session.stored import log_path
from support.model_server import call
from support.waiting import PATIENCE


@pytest.fixture
def hold(monkeypatch):
    """Keeps a function from running until the event that this returns is set."""

    def holding(owner, name):
        usual, go = getattr(owner, name), threading.Event()

        def held(*arguments):
            go.wait(PATIENCE * 2)
            return usual(*arguments)

        monkeypatch.setattr(owner, name, held)
        return go

    return holding


def loaded_by(code):
    code = f"import sys, sayso.app.startup as s; s.installed(); {code}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


def test_the_first_request_needs_no_pane_and_an_idle_screen_no_review():
    for_reviews = {"sayso.workspace.folds", "sayso.widgets.review.panel", "pygments.lexer"}
    for_reviews |= {"sayso.agent.policy.suggest", "sayso.widgets.modals"}
    for_panes = {"markdown_it", "sayso.widgets.text.lines", "sayso.app.tui.session_view"}
    assert not loaded_by("import sayso.app.tui.frontend") & (for_reviews | for_panes)
    assert loaded_by("import sayso.app.tui.presenters") & (for_reviews | for_panes) == for_panes


@pytest.mark.parametrize("prompt", ["Hi", "/usr/bin/env is missing"])
def test_a_prompt_that_waits_is_sent_before_the_panes_load(play, server, hold, prompt):
    server.script("Hello.")
    panes = hold(app, "_load_panes")

    @play(prompt, wait_until_open=False)
    async def _(tui):
        await tui.until(lambda: server.requests and not tui.app.frontend.controller.busy)
        assert not tui.app.view
        panes.set()
        await tui.sees("Hello.")
        assert tui.text.count(prompt) == tui.text.count("Hello.") == 1

    assert server.prompts() == [prompt]


def test_a_slash_command_that_waits_is_run_and_not_sent(play, server):
    @play("/status")
    async def _(tui):
        await tui.sees("Folder")

    assert not server.requests


def test_a_write_that_comes_before_the_panes_waits_for_its_review(play, server, project, hold):
    server.script(call("write_file", path="a", content="1\n"), "Made.")
    panes = hold(app, "_load_panes")

    @play("Make it", wait_until_open=False)
    async def _(tui):
        await tui.until(lambda: server.requests)
        events = lambda: tui.app.frontend.controller.runtime.session.events  # noqa: E731
        await tui.until(lambda: any(isinstance(e, ev.ApprovalRequested) for e in events()))
        panes.set()
        await tui.request()
        assert not (project / "a").exists()
        await tui.press("y")
        await tui.sees("Made.")

    assert (project / "a").read_text() == "1\n"


def test_a_question_about_trust_comes_before_a_prompt_that_waits(play, server, project):
    server.script("Hello.")
    (project / ".sayso").mkdir()
    (project / ".sayso/config.toml").write_text("mode = 'auto'")

    @play("Hi", wait_until_open=False)
    async def _(tui):
        await tui.request()
        assert not server.requests
        await tui.press("n")
        await tui.sees("Hello.")


def test_what_is_entered_at_once_keeps_its_meaning_and_can_be_recalled(play, server, hold):
    server.script("Hello.")
    core = hold(app.SaysoApp, "_new_frontend")

    @play(wait_until_open=False)
    async def _(tui):
        await tui.submit("Hi")
        await tui.submit("!echo own-$((6*7))")
        await tui.until(lambda: len(tui.app.early_prompts) == 2)
        core.set()
        await tui.sees("own-42")
        await tui.sees("Hello.")
        await tui.press("up", "up")
        await tui.until(lambda: tui.app.prompt.text == "Hi")

    assert not any(prompt.startswith("!") for prompt in server.prompts())


@pytest.mark.parametrize("step", ["__init__", "compose"])
def test_quitting_while_the_panes_load_is_no_crash(play, monkeypatch, step):
    usual, has_loaded = getattr(SessionView, step), threading.Event()

    def quit_first(view, *arguments):
        view.app.exit()
        return usual(view, *arguments)

    async def let_the_loading_end(sayso):
        """Or the exit would mostly cancel it."""
        try:
            await sayso.workers.wait_for_complete()
        finally:
            has_loaded.set()

    monkeypatch.setattr(SessionView, step, quit_first)
    monkeypatch.setattr(app.SaysoApp, "on_exit_app", let_the_loading_end, raising=False)

    @play(wait_until_open=False)
    async def ended(tui):
        await tui.until(has_loaded.is_set)

    assert ended.return_code == 0
    assert not ended.frontend.controller.is_open


def test_a_resumed_session_shows_its_end_before_it_is_read_whole(play, server, project, hold):
    server.script("Going on.")
    session = Session.open(log_path(project, "long"), project)
    for number in range(300):
        session.emit(ev.PromptSubmitted(f"Question {number}"))
        session.emit(ev.ReplyReceived(Reply((Text(f"Answer {number}. {'word ' * 100}"),)), "m"))
        session.emit(ev.TurnEnded("finished"))
    session.close()
    rest = hold(startup, "load_config")

    @play("--continue", wait_until_open=False)
    async def _(tui):
        await tui.sees("Answer 299.")
        assert not tui.app.view.is_open
        await tui.submit("Next")
        rest.set()
        await tui.sees("Going on.")
        assert tui.text.count("Answer 299.") == 1

    assert server.prompts() == [*(f"Question {number}" for number in range(300)), "Next"]
