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


@on_screen((160, 30))
async def test_the_gist_of_a_report_is_neither_its_heading_nor_its_marks(app, pilot):
    reports = {
        "**Found** 2 in `a.py`.": "Found 2 in a.py.",
        "## Summary\n\n- 3 tests fail": "3 tests fail",
        "**Report:**\n\nSee **/*.py": "See **/*.py",
        "# Nothing found": "Nothing found",
    }
    for n, (report, gist) in enumerate(reports.items()):
        ended = ev.TurnEnded("finished", agent=f"a{n}", time=1)
        await take(pilot, *started(f"a{n}", f"n{n}"), replied(f"a{n}", report, 0, 0), ended)
        assert f"n{n} {gist} " in app.shown()


@on_screen((120, 30))
async def test_the_time_while_sayso_was_stopped_does_not_count_as_work(app, pilot):
    closing = ev.TurnEnded("interrupted", "sayso was stopped.", agent="a1", time=86_400)
    await take(pilot, *started("a1", "slow"), ev.ReplyRequested("m", agent="a1", time=7), closing)
    assert " 7s" in app.shown()


@on_screen()
async def test_the_agent_that_is_open_stays_in_sight(app, pilot):
    for n in range(12):
        await take(pilot, *started(f"a{n}", f"number {n}"))
    app.panes.agents.focus()
    await pilot.press("end", "enter")
    app.panes.conversation.focus()
    await pilot.pause()
    await pilot.pause()
    assert "● number 11" in app.shown()
