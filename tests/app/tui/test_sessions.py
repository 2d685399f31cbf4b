"""Several tasks at once: names, forks, deleting, the resume list, and what other windows do."""

from contextlib import closing

import pytest
from markdown_it import MarkdownIt

from sayso.agent import events as ev
from sayso.agent.log.session import Session
from sayso.agent.messages import Reply, Text
from sayso.app.tui import session_view
from sayso.session.options import SessionElsewhere
from sayso.session.stored import log_path, name_session, stored_sessions
from sayso.workspace.git.repository import add_worktree
from support.model_server import call, reply, stalled
from support.repositories import committed, git


@pytest.fixture(autouse=True)
def quick_looks(monkeypatch):
    monkeypatch.setattr(session_view, "SECONDS_BETWEEN_LOOKS", 0.02)


def store(project, id, *prompts, answer="Done."):
    session = Session.open(log_path(project, id), project)
    for prompt in prompts:
        session.emit(ev.PromptSubmitted(prompt))
        session.emit(ev.ReplyReceived(Reply((Text(answer),)), "some/model"))
        session.emit(ev.TurnEnded("finished"))
    return session


def titles(project):
    return sorted(session.title for session in stored_sessions(project))


async def do(tui, *typed):
    for text in typed:
        await tui.submit(text)
        await tui.idle()


def test_a_fork_knows_the_conversation_and_a_shared_turn_is_undone_once(play, server, project):
    server.script(reply(call("write_file", path="a", content="1\n")), "Made.", "Forked.")

    @play("--mode", "edits")
    async def _(tui):
        await do(tui, "make a", "/rename First try", "/fork Second try", "go on")
        assert "make a" in str(server.requests[-1])
        await tui.submit("/delete First try")  # The fork can still undo what they share.
        assert (await tui.answer("n")).warnings == ("It cannot be brought back.",)
        await tui.idle()
        await tui.submit("/undo")
        await tui.answer("y")
        await tui.idle()
        assert not (project / "a").exists()
        (project / "a").write_text("1\n")  # The user's own now, though the bytes are the same.
        await do(tui, "/resume first TRY", "/undo")
        await tui.sees("nothing to undo")
        assert "go on" not in tui.text
        await tui.submit("/delete second try")
        await tui.answer("y")
        await tui.sees("Deleted “Second try”")
        await do(tui, "/clear", "/resume First try", "/undo")
        await tui.sees("nothing to undo")

    assert titles(project) == ["First try"] and (project / "a").exists()


def test_deleting_this_session_says_what_is_lost_and_starts_a_new_one(play, server, project):
    server.script(reply(call("write_file", path="a", content="1\n")), "Made.")

    @play("--mode", "edits")
    async def _(tui):
        await do(tui, "make a")
        for key, left in (("n", ["make a"]), ("y", [])):
            await tui.submit("/delete")
            await tui.sees("this one")
            await tui.press("enter")
            assert "lose their undo: a." in (await tui.answer(key)).warnings[1]
            await tui.idle()
            assert titles(project) == left
        assert not tui.runtime.session.events

    assert (project / "a").exists()


def test_the_list_searches_all_that_was_asked_and_shows_what_waits_in_worktrees(play, project):
    other = add_worktree(committed(project), "login").folder
    add_worktree(project, "unused")
    store(project, "one", "fix the pager", "now the [b]footer", answer="It was off by 1.").close()
    store(project, "two", "write docs").close()
    store(other, "three", "add a form").close()
    with closing(store(other, "four", "hash passwords")) as busy:
        busy.emit(ev.ApprovalRequested(("c",), "Run a command"))

        @play(size=(80, 24))
        async def app(tui):
            await tui.submit("/resume")
            await tui.sees("in login · asks you elsewhere")
            assert "Start a new session" in tui.text and "in unused" in tui.text
            await tui.press(*"footer")
            await tui.sees("> now the [b]footer")
            assert "It was off by 1." in tui.text and "write docs" not in tui.text
            await tui.press("enter")
            await tui.idle()
            assert tui.runtime.session.id == "one"
            await do(tui, "/resume four")
            await tui.sees("Session four is open in another sayso")
            await tui.submit("/resume three")
            await tui.until(lambda: tui.app.return_value)

    assert isinstance(left := app.return_value, SessionElsewhere)
    assert (left.folder, left.id) == (other, "three")


def test_diff_shows_only_what_is_still_in_the_files(play, server, project):
    lines = [f"line {n}\n" for n in range(30)]
    (project / "a").write_text("".join(lines))
    committed(project)
    edits = (("line 1\n", "FIRST\n"), ("line 28\n", "LAST\n"))
    calls = (call("edit_file", path="a", old_text=old, new_text=new) for old, new in edits)
    server.script(reply(call("read_file", path="a")), reply(*calls), "Done.")

    @play("--mode", "edits", size=(160, 48))
    async def _(tui):
        def hunks():
            diffs = tui.app.view.panes.changes.view.choices.diffs
            return [d.new_lines[n] for d in diffs for h in d.hunks for run in h for n in run.new]

        await do(tui, "edit")
        await tui.sees("changes 1 file")
        await tui.until(lambda: hunks() == ["FIRST\n", "LAST\n"])
        (project / "a").write_text(
            "".join([lines[0], "FIRST\n", *lines[2:14], "mine\n", *lines[14:]])
        )
        await tui.until(lambda: hunks() == ["FIRST\n"])
        git(project, "checkout", ".")
        await do(tui, "/diff")
        await tui.sees("None of this session's changes is in the files now.")
        await tui.until(lambda: not tui.app.view.panes.changes.display)


def test_the_count_of_drafts_follows_another_window(play, configure):
    configure('[drafts]\nbackend = "copy"')

    @play()
    async def _(tui):
        drafts = tui.runtime.drafts
        first, second = drafts.create("one", "other"), drafts.create("two", "other")
        first.close()
        await tui.sees("1 draft waits")  # The second is still being worked on.
        second.close()
        await tui.sees("2 drafts wait")
        drafts.discard(first.id)
        drafts.discard(second.id)
        await tui.until(lambda: "/review" not in tui.text)


def test_plan_and_status_and_a_users_own_command_of_such_a_name(play, server, project, home):
    (own := home / "sayso/commands/clear.md").parent.mkdir(parents=True)
    own.write_text("Empty the cache")
    server.script("## Answer\nIt pages.", "## Answer\nEmptied.")

    @play()
    async def _(tui):
        await do(tui, "/plan explain page()", "/rename pager", "/status")
        await tui.sees("Mode     plan")
        assert "Session  pager (" in tui.text and "explain page()" in str(server.requests[0])
        await do(tui, "/clear")
        assert "Empty the cache" in str(server.requests[1])
        await do(tui, "/bye")
        await tui.sees("Did you mean /quit?")


def test_a_name_may_be_short_or_in_quotes(play, server, project):
    other = add_worktree(committed(project), "login").folder
    store(other, "far", "add a form").close()
    name_session(log_path(other, "far"), "ui")
    server.script("Hello.")

    @play()
    async def app(tui):
        await do(tui, "hi", '/rename "Pager work"', "/fork 'Second try'", '/resume "pager work"')
        assert titles(project) == ["Pager work", "Second try"] and "a fork" not in tui.text
        await tui.submit("/resume ui")
        await tui.until(lambda: tui.app.return_value)

    assert app.return_value.id == "far"


def test_what_was_rewound_is_in_neither_the_list_nor_the_status(play, server, project):
    server.script(reply("Small.", usage=(2000, 0)), reply("Large.", usage=(9000, 0)))

    @play()
    async def _(tui):
        await do(tui, "apples", "pears")
        await tui.submit("/rewind")
        for title in ("Rewind to before", "Rewind what?"):
            await tui.sees(title)
            await tui.press("enter")
        await tui.until(lambda: tui.app.prompt.text == "pears")
        await tui.press("ctrl+u")
        await do(tui, "/status")
        await tui.sees("Context  2.0k")
        assert "11.0k in" in tui.text
        await do(tui, "/new")
        await tui.submit("/resume")
        await tui.sees("1 prompt ·")
        assert "pears" not in tui.text and "Large." not in tui.text


def test_the_list_keeps_its_details_and_its_choice_in_a_narrower_window(play, project):
    for id in ("one", "two"):
        store(project, id, f"{id} " * 40).close()

    @play(size=(160, 30))
    async def _(tui):
        await tui.submit("/resume")
        await tui.sees("…  now")
        await tui.press("down")
        await tui.pilot.resize_terminal(60, 24)
        await tui.sees("…  now")
        await tui.press("enter")
        await tui.idle()
        assert tui.runtime.session.id == "one"


def test_an_export_goes_into_a_folder_or_to_a_path_in_quotes(play, server, project):
    (project / "docs").mkdir()
    server.script("Hello.")

    @play()
    async def app(tui):
        await do(tui, "/export")
        await tui.sees("nothing to export")
        await do(tui, "hi", "/export docs", "/export new/", '/export "my notes.md"')

    name = f"sayso-{app.view.runtime.session.id}.md"
    made = {str(path.relative_to(project)) for path in project.rglob("*.md")}
    assert made == {f"docs/{name}", f"new/{name}", "my notes.md"}


def test_an_export_stays_in_shape_after_code_that_was_left_open(play, server, project):
    server.script("Here:\n\n```py\nx = 1", stalled("Well"))

    @play()
    async def _(tui):
        await do(tui, "why?\n~~~~\nTraceback")
        await tui.submit("go on")
        await tui.sees("Well")
        await tui.press("escape")
        await tui.idle()
        await do(tui, "/export out.md")

    page = MarkdownIt().render((project / "out.md").read_text())
    assert page.count("<h2>You</h2>") == page.count("<h2>sayso</h2>") == 2
    assert "<p>Interrupted.</p>" in page
