"""The real app under Textual's pilot, with the real SDKs."""

import asyncio
import subprocess
import sys
import threading

import pytest
from textual import events

from sayso.app.tui.app import SaysoApp
from sayso.session.grants import GrantStore
from support.model_server import PROTOCOLS, call, held, reply, stalled
from support.sayso import Tui

EDIT = call("edit_file", path="a.py", old_text="1", new_text="2")


@pytest.fixture
def file(project):
    (project / "a.py").write_text("n = 1\n")
    return project / "a.py"


@pytest.fixture
def play(project, server):
    """A decorator that plays its story at once."""

    def with_flags(*flags, protocol="chat", **options):
        return lambda story: Tui.play(project, [*server.flags(protocol), *flags], story, **options)

    return with_flags


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_main_job(play, server, project, file, protocol):
    server.script(call("read_file", path="a.py"), EDIT, call("exec", command="cp a.py b"), "Fixed.")

    @play(protocol=protocol, size=(160, 48) if protocol == "chat" else (80, 24))
    async def story(tui):
        await tui.submit("Make it 2")
        await tui.answer("enter")
        assert "n = 2" in tui.text and file.read_text() == "n = 1\n"
        await tui.press("y")
        await tui.sees("cp a.py b")
        await tui.request()
        assert file.read_text() == "n = 2\n" and not (project / "b").exists()
        await tui.press("y")
        await tui.sees("Fixed.")
        await tui.sees("2 files")

    assert (project / "b").read_text() == "n = 2\n"


def test_keys_typed_ahead_approve_nothing_and_stay_whole(play, server, file):
    second_key = threading.Event()
    server.script(held(EDIT, second_key))

    @play("Go", arm_delay=30)
    async def story(tui):
        for count, character in enumerate("yes and a 1\r", 1):
            key = {" ": "space", "\r": "enter"}.get(character, character)
            tui.app.post_message(events.Key(key, character))
            await asyncio.sleep(0.08)
            if count == 2:
                second_key.set()
            if count == 4:
                await tui.sees("Edit a.py")
        (queued,) = await tui.until(tui.app.view.controller.queued)
        assert (queued.text, len(tui.app.view.requests)) == ("yes and a 1", 1)

    assert file.read_text() == "n = 1\n"


def test_escape_interrupts_and_hands_back_what_was_queued(play, server):
    server.script(stalled("Thinking about"))

    @play("Go")
    async def story(tui):
        await tui.sees("Thinking about")
        await tui.submit("and this")
        await tui.sees("queued: and this")
        await tui.press("escape")
        await tui.sees("Interrupted")
        await tui.until(lambda: tui.app.prompt.text == "and this")


def test_a_command_that_escape_stops_keeps_its_output_and_is_no_failure(play, server):
    server.script(call("exec", command="echo so$((0))far; sleep 600"))

    @play("--mode", "auto", "Go")
    async def story(tui):
        await tui.sees("so0far")
        await tui.press("escape")
        await tui.sees("Interrupted")
        assert "stopped" in tui.text and "so0far" in tui.text
        assert "✗" not in tui.text and "The user" not in tui.text


def test_an_unsent_prompt_comes_back_after_a_recalled_one_is_cleared(play, server):
    server.script("Done.")

    @play()
    async def story(tui):
        await tui.submit("first")
        await tui.sees("Done.")
        for keys in (["down"], ["up", "down"]):
            tui.app.prompt.text = "half a thought"
            await tui.press("up")
            await tui.until(lambda: tui.app.prompt.text == "first")
            await tui.press("ctrl+u", *keys)
            await tui.until(lambda: tui.app.prompt.text == "half a thought")


def test_a_queued_message_reaches_the_model_at_its_next_step(play, server):
    typed = threading.Event()
    server.script(held(reply("Looking.", call("list_dir")), typed), "Both done.")

    @play("Go")
    async def story(tui):
        await tui.sees("Looking.")
        await tui.submit("and this")
        typed.set()
        await tui.sees("Both done.")

    assert server.prompts() == ["Go", "and this"]


def test_markup_is_shown_letter_for_letter_everywhere(play, server, monkeypatch):
    odd = "[red]x list[int] [/x] [/"
    name = "[red]x list[int]["
    server.script(
        call("write_file", path=name, content=odd), call("exec", command=f"echo '{odd}'"), odd
    )
    monkeypatch.setenv("EDITOR", "[/x]")

    @play(size=(160, 48))
    async def story(tui):
        await tui.submit(odd)
        await tui.request()
        assert f"Create {name}" in tui.text
        await tui.press("y")
        await tui.sees("Run a command")
        await tui.answer("y")
        await tui.idle()
        assert tui.text.count(odd) >= 5
        await tui.submit("/mode [/x]")
        await tui.sees("There is no mode [/x].")


def test_a_request_can_be_tucked_away_and_brought_back(play, server, file):
    server.script(EDIT, "Done.")

    @play("Go")
    async def story(tui):
        await tui.answer("z")
        await tui.sees("a request waits")
        await tui.press("y", "z")
        await tui.request()
        assert file.read_text() == "n = 1\n"
        await tui.press("y")
        await tui.sees("Done.")


def test_a_project_rule_lasts_until_it_is_removed(play, server, project):
    server.script(*[call("exec", command="touch m"), "Done."] * 2)

    @play("Go")
    async def grant(tui):
        await tui.answer("a", "tab", "enter")
        await tui.sees("Allowed in this project")
        await tui.idle()

    @play("Go")
    async def use_and_remove(tui):
        await tui.sees("Done.")
        await tui.sees("exec(touch m")
        await tui.submit("/permissions")
        await tui.sees("this project")
        await tui.press("enter")
        await tui.sees("Remove this rule")
        await tui.press("enter")
        await tui.sees("Removed")
        assert not tui.runtime.policy.allow

    assert GrantStore(project).read().allow == ()


def test_removing_an_allow_rule_leaves_the_deny_rule_of_the_same_words(play, configure):
    configure('[permissions]\ndeny = ["exec(git push*)"]')

    @play("--allow", "exec(git push*)")
    async def story(tui):
        await tui.submit("/permissions")
        for shown in ("allow exec(git push*)", "Remove this rule"):
            await tui.sees(shown)
            await tui.press("enter")
        await tui.sees("Removed: allow")
        assert (tui.runtime.policy.allow, tui.runtime.policy.deny) == ([], ["exec(git push*)"])
        assert "It returns" not in tui.text


def test_edits_mode_then_a_hunk_is_commented_on_and_reverted(play, server, file):
    server.script(EDIT, "Done.", "Noted.")

    @play()
    async def story(tui):
        await tui.press("shift+tab")
        await tui.sees("edits ·")
        await tui.submit("Go")
        await tui.sees("1 file")
        await tui.idle()
        tui.app.view.panes.changes.focus()
        await tui.press("c", *"why", "enter")
        await tui.sees("Noted.")
        await tui.idle()
        await tui.press("r")
        await tui.answer("y")
        await tui.until(lambda: "1 file" not in tui.text)
        await tui.sees("Reverted a hunk of a.py.")

    assert "a.py:1" in server.prompts()[-1] and server.prompts()[-1].endswith("why")
    assert file.read_text() == "n = 1\n"


def test_undo_redo_and_rewind(play, server, file):
    server.script("Hello.", EDIT, "Edited.", "Afresh.")

    @play("--mode", "auto", "First")
    async def story(tui):
        await tui.sees("Hello.")
        await tui.submit("Second")
        await tui.sees("Edited.")
        for command, text in (("/undo", "n = 1\n"), ("/redo", "n = 2\n")):
            await tui.idle()
            await tui.submit(command)
            await tui.answer("y")
            await tui.idle()
            assert file.read_text() == text
        await tui.submit("/rewind")
        await tui.sees("which prompt")
        await tui.press("enter")
        await tui.sees("Rewind what")
        await tui.press("enter")
        await tui.answer("y")
        await tui.until(lambda: tui.app.prompt.text == "Second")
        assert "Edited." not in tui.text and file.read_text() == "n = 1\n"
        await tui.idle()
        await tui.press("enter")
        await tui.sees("Afresh.")

    assert server.results() == [] and server.prompts().count("Second") == 1


def test_redo_after_a_rewind_of_both_brings_both_back(play, server, file):
    server.script(EDIT, "Edited.", "Going on.")

    @play("--mode", "auto", "First")
    async def story(tui):
        await tui.sees("Edited.")
        await tui.idle()
        await tui.submit("/rewind")
        for question in ("which prompt", "Rewind what"):
            await tui.sees(question)
            await tui.press("enter")
        await tui.answer("y")
        await tui.until(lambda: tui.app.prompt.text == "First")
        await tui.idle()
        tui.app.prompt.clear()
        await tui.submit("/redo")
        await tui.answer("y")
        await tui.idle()
        assert file.read_text() == "n = 2\n" and "Edited." in tui.text
        await tui.submit("Next")
        await tui.sees("Going on.")

    assert len(server.results()) == 1 and "First" in server.prompts()


def test_new_resume_by_search_and_export(play, server, project, file):
    server.script(EDIT, "About apples.", "About pears.")

    @play("--mode", "auto", "apples")
    async def story(tui):
        for shown, next_prompt in (("About apples.", "pears"), ("About pears.", "/resume")):
            await tui.sees(shown)
            await tui.idle()
            await tui.submit("/new")
            await tui.idle()
            assert shown not in tui.text
            await tui.submit(next_prompt)
        await tui.sees("Resume a session")
        await tui.press(*"appl", "enter")
        await tui.sees("About apples.")
        await tui.idle()
        await tui.submit("/export out.md")
        await tui.sees("Exported")

    exported = (project / "out.md").read_text()
    assert "About apples." in exported and "-n = 1\n+n = 2" in exported


def test_a_projects_config_is_put_to_the_user_first(play, project):
    (project / ".sayso").mkdir()
    (project / ".sayso/config.toml").write_text("mode = 'auto'")
    for key, mode in (("n", "ask"), ("y", "auto")):

        @play(wait_until_open=False)
        async def story(tui, key=key, mode=mode):
            await tui.request()
            assert 'mode = "auto"' in tui.text
            await tui.press(key)
            await tui.sees(f"{mode} ·")


def test_the_first_paint_is_blank_above_the_prompt(project, monkeypatch):
    monkeypatch.setattr(SaysoApp, "_load", lambda self: asyncio.sleep(0))

    async def story(tui):
        await tui.sees("starting")
        assert not tui.text.partition("─")[0].strip()

    Tui.play(project, [], story, wait_until_open=False)


def test_the_first_paint_needs_nothing_slow(project):
    code = "import sys, sayso.app.cli, sayso.app.tui.app; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"pydantic", "openai", "anthropic", "chardet", "git", "sayso.agent.events"}


def test_a_rule_from_claude_code_is_listed_with_its_file(play, project):
    (project / ".claude").mkdir()
    (project / ".claude/settings.json").write_text('{"permissions": {"deny": ["Read(.env)"]}}')

    @play()
    async def story(tui):
        await tui.submit("/permissions")
        for shown in (".claude/settings.json", "Remove this rule"):
            await tui.sees(shown)
            await tui.press("enter")
        await tui.sees("Removed: deny")
        assert "the config file" not in tui.text


def test_a_renamed_file_counts_once(play, server, project):
    (project / "a.txt").write_text("one\ntwo\n")
    written = call("write_file", path="b.txt", content="one\ntwo\n")
    server.script(reply(written, call("delete_file", path="a.txt")), "Done.")

    @play("Go")
    async def story(tui):
        await tui.sees("Rename a.txt to b.txt")
        await tui.answer("y")
        await tui.sees("changes 1 file +0 −0")


def test_a_file_that_a_command_moved_shows_as_a_rename(play, server, project):
    (project / "a.txt").write_text("one\ntwo\n")
    server.script(call("exec", command="mv a.txt b.txt; echo three >> b.txt"), "Done.")

    @play("--mode", "auto", "Go")
    async def story(tui):
        await tui.sees("changed a.txt → b.txt +1")
