"""Diffs, the user's words and jobs reach the screen from a real session, resumed too."""

import threading

from sayso.workspace.git import own_changes
from support.model_server import call
from support.review import FIXED_PAGER, PAGER


def test_an_edit_shows_what_was_written_and_what_the_user_said(play, project, server):
    (project / "pager.py").write_text(PAGER)
    write = call("write_file", path=str(project / "pager.py"), content=FIXED_PAGER)
    server.script(call("read_file", path="pager.py"), write, "Done.")

    async def sees_the_outcome(tui):
        await tui.sees("✓ write pager.py · +4 −2")
        assert "» You left out 1 of 3 hunks in pager.py, at line 9" in tui.text
        assert "» On pager.py:19: why" in tui.text
        assert "raise ValueError" in tui.text and "= 25" not in tui.text and "✗" not in tui.text

    @play("Fix it", size=(80, 40))
    async def _(tui):
        await tui.answer("space", "j", *"cwhy", "enter", "y")
        await tui.idle()
        await sees_the_outcome(tui)

    @play("--continue", size=(80, 40))
    async def _(tui):
        await sees_the_outcome(tui)
        assert "end = start" not in tui.text
        await tui.press("ctrl+o")
        await tui.sees("end = start")


def test_what_a_command_changed_is_counted_and_unfolds(play, project, server):
    (project / "a.py").write_text("old_name = 1\n")
    line = "sed s/old/new/ a.py > b.py; cp b.py a.py"
    server.script(call("exec", command=line), "Done.")

    @play("--mode", "auto", "Rename it", size=(80, 24))
    async def _(tui):
        await tui.sees("changed 2 files +2 −1: a.py, b.py")
        await tui.press("ctrl+o")
        await tui.sees("1 - old_name = 1")


def test_a_commands_answer_is_seen_by_a_user_who_had_scrolled_up(play, server):
    server.script("A line.\n\n" * 60 + "The end.")

    @play("Talk")
    async def _(tui):
        await tui.sees("The end.")
        await tui.idle()
        await tui.press("pageup")
        await tui.until(lambda: "The end." not in tui.text)
        await tui.submit("/diff")
        await tui.sees("Nothing has changed yet.")


def test_a_job_is_in_the_tool_log_for_as_long_as_it_runs(play, project, server):
    line = "echo list''ening; until [ -e stop ]; do sleep .05; done"
    server.script(call("exec", command=line, run_in_background=True), "Started.")
    server.respond = lambda _: "Noted."

    @play("--mode", "auto", "Serve")
    async def _(tui):
        await tui.sees("│ listening")
        await tui.press("ctrl+l")
        await tui.until(lambda: "tool log" not in tui.text)
        await tui.press("ctrl+l")
        await tui.sees("tool log 1 running")
        (project / "stop").touch()
        await tui.until(lambda: "tool log" not in tui.text)


def test_a_change_shows_in_the_pane_while_its_folds_take_long(play, server, monkeypatch):
    may_fold, fold = threading.Event(), own_changes.fold_own
    monkeypatch.setattr(own_changes, "fold_own", lambda *given: may_fold.wait() and fold(*given))
    server.script(call("write_file", path="a", content="one\n"), "Done.")

    @play("--mode", "edits", "write", size=(160, 48))
    async def _(tui):
        await tui.sees("changes 1 file")
        assert not tui.app.view.panes._folded
        may_fold.set()
        await tui.until(lambda: tui.app.view.panes._folded)
