from types import SimpleNamespace

import pytest

from sayso.agent import events as ev
from sayso.agent.messages import Reply, Text, Usage
from support.desk import DeskApp, call, on_screen, take


def started(agent, label, parent="main"):
    return [
        ev.SubagentSpawned(parent, label, agent=agent, time=0),
        ev.PromptSubmitted(label, agent=agent),
    ]


def replied(agent, text, tokens, cost):
    return ev.ReplyReceived(Reply((Text(text),), usage=Usage(tokens, 200)), "m", cost, agent=agent)


def team():
    return [
        ev.PromptSubmitted("fix the pager, and find what else is off by one"),
        *call("spawn", {"label": "tests"}, summary="started"),
        *started("a1", "tests"),
        *started("a2", "search"),
        *started("a3", "fixer"),
        *started("a4", "flaky", parent="a1"),
        replied("a1", "Running them.", 12_000, 0.04),
        ev.CallStarted("1", "exec", {"command": "pytest -q"}, agent="a1"),
        replied("a2", "3 files found", 4000, 0.01),
        ev.TurnEnded("finished", agent="a2", time=8),
        ev.CallStarted("1", "edit_file", {"path": "pager.py"}, agent="a3"),
        ev.ApprovalRequested(("1",), "Edit pager.py", agent="a3"),
        ev.TurnEnded("failed", "The service is overloaded.", agent="a4", time=31),
        ev.ReplyStreamed("status", "waiting for 2 sub-agents"),
    ]


@pytest.mark.parametrize("size", [(80, 24), (120, 30)], ids=["small", "large"])
def test_the_panel(snap_compare, monkeypatch, size):
    monkeypatch.setattr("sayso.widgets.agents.time", SimpleNamespace(time=lambda: 72))
    assert snap_compare(DeskApp(team()), terminal_size=size)


def test_an_agent_that_was_refused(snap_compare):
    refused = ev.CallFinished("1", "No.", is_error=True, refused=True, agent="a1")
    ran = ev.CallStarted("1", "exec", {"command": "make"}, agent="a1")
    story = [*started("a1", "build"), ran, refused, ev.TurnEnded("finished", agent="a1", time=8)]
    assert snap_compare(DeskApp(story), terminal_size=(120, 12))


@on_screen((120, 30))
async def test_the_panel_comes_with_the_first_agent_and_keeps_time_only_for_work(app, pilot):
    assert "agents" not in app.shown()
    await take(pilot, *started("a1", "[/x] list[int] \x1b"))
    assert "● [/x] list[int] ␛" in app.shown()
    assert app.panes.agents._timer
    await take(pilot, ev.TurnEnded("interrupted", "sayso was stopped.", agent="a1"))
    assert "  cut off" in app.shown()
    assert not app.panes.agents._timer
    await pilot.click(offset=app.find("– [/x]"))
    await pilot.pause()
    assert "─ agent [/x] list[int] ␛" in app.shown()


@on_screen()
async def test_those_at_work_are_in_sight_however_many_have_ended(app, pilot):
    for n in range(30):
        await take(pilot, *started(f"a{n}", f"old {n}"), ev.TurnEnded("finished", agent=f"a{n}"))
    await take(pilot, *started("new", "newest"))
    await pilot.pause()
    assert "● newest" in app.shown()
