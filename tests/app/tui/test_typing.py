"""The comforts of the prompt, in the real app."""

import base64
import contextlib
import io
import threading

import pytest
from PIL import Image
from textual import events

from sayso.agent.hooks import Hook
from sayso.app.tui.presenters.recall import PromptHistory
from support.model_server import call, stalled
from support.waiting import PATIENCE

LOG = "".join(f"line {number}\n" for number in range(40))


def burst(tui, text):
    """Keys as a terminal sends them, with no pause in which the screen could catch up."""
    names = {" ": "space", "\r": "enter", "\t": "tab", "@": "at", "/": "slash"}
    names |= {"\x10": "ctrl+p", "\x12": "ctrl+r", "\x7f": "backspace", "\x0e": "down"}
    for character in text:
        tui.app.post_message(events.Key(names.get(character, character), character))


def test_files_and_commands_are_completed(play, server, project):
    (project / "src").mkdir()
    (project / "src/my pager.py").write_text("the contents\n")
    server.script("Seen.", "Again.")

    @play(size=(80, 24))
    async def story(tui):
        prompt = tui.app.prompt
        burst(tui, "fix @pgr\t")
        await tui.until(lambda: prompt.text == 'fix @"src/my pager.py" ')
        burst(tui, "\r")
        await tui.sees("Seen.")
        assert "the contents" in server.prompts()[-1] and "the contents" not in tui.text
        burst(tui, "/\r")
        await tui.until(lambda: prompt.text.endswith(" "))
        await tui.press("ctrl+u", "at")
        await tui.sees("▸ src/")
        await tui.press("escape")
        assert "▸" not in tui.text and prompt.text == "@"
        await tui.press("ctrl+u")
        burst(tui, "/dif\r")
        await tui.sees("Nothing has changed yet.")
        await tui.press("ctrl+p")
        await tui.sees("Type to search")
        await tui.press(*"keys", "enter")
        await tui.sees("Take back a queued message")


def test_the_users_own_command_runs_unasked_and_the_model_hears_of_it(play, server, project):
    server.script("Heard.")

    @play("--mode", "plan")
    async def story(tui):
        await tui.submit("!echo $((6 * 7)) | tee made; exit 3")
        await tui.sees("[exit 3]")
        assert "! $ echo" in tui.text
        assert (project / "made").exists() and not server.requests
        await tui.submit("!echo got-$((5 * 5)); sleep 600")
        await tui.sees("got-25")
        await tui.press("escape")
        await tui.sees("[interrupted")
        await tui.idle()
        await tui.submit("And?")
        await tui.sees("Heard.")

    told = "".join(server.prompts())
    assert "42\n[exit 3]" in told and "25\n[interrupted" in told


def test_a_command_goes_to_the_background_and_a_queued_message_is_taken_back(play, server):
    server.script(call("exec", command="echo got-$((6 * 7)); sleep 600"), "Moving on.")

    @play("--mode", "auto", "Go", size=(80, 24))
    async def story(tui):
        await tui.sees("got-42")  # The project's path is on the screen too, and has numbers.
        await tui.submit("never mind")
        await tui.sees("up take back  ctrl+b background")
        assert tui.text.count("take back") == 1
        await tui.press("up", "ctrl+b")
        await tui.sees("Moving on.")
        assert tui.app.prompt.text == "never mind"

    assert "sent it to the background" in server.results()[0]
    assert "never mind" not in str(server.requests)


def test_earlier_prompts_are_recalled_and_searched(play, project):
    for text in ("about apples", "two\nlines", "/diff"):
        PromptHistory(project).add(text)

    @play()
    async def story(tui):
        prompt, shown = tui.app.prompt, []
        await tui.press("d")
        for key in ("up", "up", "up", "down", "down", "down"):
            await tui.press(key)
            shown.append(prompt.text)
        assert shown == ["/diff", "two\nlines", "about apples", "two\nlines", "/diff", "d"]
        PromptHistory(project).add("from another window")
        await tui.press("ctrl+u", "ctrl+r")
        await tui.sees("Earlier prompts")
        await tui.press(*"win", "enter")
        await tui.until(lambda: prompt.text == "from another window")
        await tui.press("ctrl+u")
        await tui.submit("/keys")

    assert PromptHistory(project).read()[-1] == "/keys"


@pytest.fixture
def copied_image(program, monkeypatch):
    Image.new("RGB", (3, 2)).save(picture := io.BytesIO(), "PNG")
    program("powershell.exe", f"echo {base64.b64encode(picture.getvalue()).decode()}")
    monkeypatch.setenv("WSL_DISTRO_NAME", "Debian")


def test_pastes_and_images_are_tokens_until_they_are_sent(play, server, copied_image):
    server.script("Seen.")

    @play()
    async def story(tui):
        prompt = tui.app.prompt
        for text in (f"!touch ran\r{LOG}", LOG, "x" * 1_000_001):
            tui.app.post_message(events.Paste(text))
        await tui.sees("A paste may hold")
        assert prompt.text == "[paste 1: 41 lines][paste 2: 40 lines]"
        await tui.press("backspace", "ctrl+v")
        await tui.until(lambda: prompt.text == "[paste 1: 41 lines][image 1]")
        await tui.press("enter")
        await tui.sees("Seen.")

    assert server.prompts() == [f" !touch ran\n{LOG}[image 1]"]
    assert "data:image/png" in str(server.requests[-1])


def test_a_command_that_lies_folded_in_a_paste_is_only_a_prompt(play, server):
    server.script("Seen.")

    @play()
    async def story(tui):
        tui.app.post_message(events.Paste("/mode auto" + " " * 1000))
        await tui.sees("[paste 1: 1,010 characters]")
        await tui.press("enter")
        await tui.idle()
        assert tui.runtime.policy.mode == "ask"
        await tui.sees("Seen.")


def test_letters_go_from_a_pane_to_the_prompt_and_ctrl_d_quits_only_an_empty_one(play):
    @play()
    async def story(tui):
        prompt = tui.app.prompt
        await tui.press("tab", "r")
        assert not prompt.has_focus and not prompt.text
        await tui.press("z", "r", "question_mark", "home", "ctrl+d")
        assert prompt.text == "r?"
        await tui.press("ctrl+u", "ctrl+underscore")
        assert prompt.text == "r?" and tui.app.return_code is None
        await tui.press("ctrl+u", "ctrl+d")
        assert tui.app.return_code == 0


def test_keys_are_rebound_and_the_help_follows(play, server, configure):
    configure(
        "[keys]\nsend = 'Ctrl+S'\nnewline = 'enter'\nhelp = 'f5'\ninterrupt = 'f6'\nquit = 'f7'"
    )
    server.script(stalled("Thinking"))

    @play()
    async def story(tui):
        await tui.sees("f5 keys")
        await tui.press("question_mark", "enter", "b", "ctrl+q", "ctrl+s")
        await tui.sees("Thinking")
        await tui.press("f6", "f5")
        await tui.sees("ctrl+s  ")
        await tui.press("escape")
        await tui.sees("Interrupted")
        await tui.press("f7")
        assert tui.app.return_code == 0

    assert server.prompts() == ["?\nb"]


def test_no_shortcut_acts_while_a_request_is_shown(play, server):
    server.script(call("exec", command="true"))

    @play("Go", arm_delay=30)
    async def story(tui):
        await tui.sees("Run a command")
        await tui.press("ctrl+d", "ctrl+p", "ctrl+r", "shift+tab", "f1", "question_mark")
        await tui.until(lambda: tui.app.prompt.text == "?")
        assert len(tui.app.screen_stack) == 2 and tui.runtime.policy.mode == "ask"
        assert len(tui.app.view.requests) == 1 and tui.app.return_code is None


def test_a_theme_is_previewed_and_only_kept_when_chosen(play, configure, home):
    config = configure("# mine\ntheme = 'sea'\n")
    (home / "sayso/themes").mkdir()
    (home / "sayso/themes/sea.toml").write_text("background = '#001020'")

    @play()
    async def story(tui):
        await tui.until(lambda: tui.app.theme == "sea")
        assert tui.app.view.panes.conversation.palette.background.bgcolor.name == "#001020"
        for key, theme in (("escape", "sea"), ("enter", "terminal")):
            await tui.submit("/theme")
            await tui.sees("your own")
            await tui.press("up")
            await tui.until(lambda: tui.app.theme == "terminal")
            await tui.press(key)
            await tui.until(lambda theme=theme: tui.app.theme == theme)
        await tui.sees("from now on")

    assert config.read_text() == "# mine\ntheme = 'terminal'\n"


def test_the_last_reply_or_its_code_is_copied(play, server):
    server.script(answer := "Run:\n\n```sh\nmake\ttest\n```")

    @play("Go")
    async def story(tui):
        await tui.sees("make")
        await tui.idle()
        for command, copied in (("/copy", answer), ("/copy code", "make\ttest")):
            await tui.submit(command)
            await tui.until(lambda copied=copied: tui.app.clipboard == copied)


def test_keys_right_behind_one_that_opens_a_list_wait_for_the_list(play, server, project):
    (project / "pager.py").write_text("")
    for text in ("apples, red", "apples, green", "pears"):
        PromptHistory(project).add(text)
    server.script("Seen.")

    @play()
    async def story(tui):
        prompt = tui.app.prompt
        burst(tui, "\x12apx\x7fples\x0e\r")
        await tui.until(lambda: prompt.text)
        await tui.idle()
        assert prompt.text == "apples, red"
        await tui.press("ctrl+u")
        burst(tui, "fix @pgr\tnow\r")
        await tui.sees("Seen.")
        assert server.prompts()[-1].startswith("fix @pager.py now")
        await tui.idle()
        burst(tui, "\x10keys\r")
        await tui.sees("Take back a queued message")

    assert len(server.requests) == 1


def test_keys_right_behind_a_command_that_opens_a_list_wait_for_the_list(play, server):
    server.script("Seen.")

    @play()
    async def story(tui):
        for mode in ("plan", "edits", "plan"):
            burst(tui, f"/mode\r{mode}\r")
            await tui.until(lambda mode=mode: tui.runtime.policy.mode == mode or server.requests)
            assert not server.requests
            await tui.until(lambda: not tui.app.holds)
        burst(tui, "/rewind\rhello")  # With nothing to list, they go on into the prompt.
        await tui.until(lambda: tui.app.prompt.text == "hello")


@pytest.mark.parametrize("is_open", [False, True])
def test_keys_right_behind_a_choice_leave_it_alone_and_go_to_the_prompt(play, is_open):
    @play()
    async def story(tui):
        if is_open:
            await tui.submit("/mode")
            await tui.sees("Type to search")
        burst(tui, "/mode\r" * (not is_open) + "plan\rhello")
        await tui.until(lambda: tui.app.prompt.text.endswith("o") and not tui.app.holds)
        await tui.until(lambda: tui.runtime.policy.mode == "plan")
        assert tui.app.prompt.text == "hello"


def test_keys_right_behind_tab_go_to_the_pane_that_it_leads_to(play, server):
    server.script("Seen.")

    @play("Go")
    async def story(tui):
        await tui.sees("Seen.")
        burst(tui, "\tjw")  # The conversation has a use for j, and passes w on.
        await tui.until(lambda: "w" in tui.app.prompt.text)
        assert tui.app.prompt.text == "w"


@pytest.mark.parametrize("is_interrupted_too", [False, True])
def test_a_prompt_sent_while_an_interrupted_turn_ends_runs_next(play, server, is_interrupted_too):
    may_end = threading.Event()
    server.script(stalled("Thinking"), "Next one.")

    class SlowToEnd(Hook):
        def after_turn(self, agent, ended):
            may_end.wait(PATIENCE)

    @play("Go")
    async def story(tui):
        await tui.until(server.holding.is_set)
        tui.runtime.agent.hooks = [*tui.runtime.agent.hooks, SlowToEnd()]
        await tui.submit("before")
        await tui.sees("queued: before")
        tui.app.view.controller.interrupt()
        await tui.submit("after")
        await tui.until(lambda: len(tui.app.view.controller.queued()) == 2)
        if is_interrupted_too:
            tui.app.view.controller.interrupt()
        may_end.set()
        await tui.until(lambda: tui.app.prompt.text)
        assert tui.app.prompt.text == "before" + "\nafter" * is_interrupted_too
        if not is_interrupted_too:
            await tui.sees("Next one.")
            assert server.prompts()[-1].endswith("after")
            assert "before" not in server.prompts()


def test_a_long_queue_shows_its_latest_and_counts_the_rest(play, server):
    server.script(stalled("Thinking"))

    @play("Go", size=(80, 24))
    async def story(tui):
        await tui.sees("Thinking")
        for text in ("one", "two", "three", "four"):
            await tui.submit(text)
        tui.app.post_message(events.Paste(LOG))
        await tui.press(*"why", "enter")
        await tui.sees("queued: [paste 1: 40 lines]why")
        assert "queued: 3 earlier messages" in tui.text and "queued: four" in tui.text


def test_a_prompt_is_found_by_the_words_after_its_paste(play, project):
    PromptHistory(project).add(text := f"{LOG * 3}why so slow?")

    @play()
    async def story(tui):
        await tui.press("ctrl+r")
        await tui.sees("Earlier prompts")
        await tui.press(*"slow", "enter")
        await tui.until(lambda: tui.app.prompt.text == text)


@pytest.mark.parametrize("pasted", [f"see @a.txt\n{LOG}", f"  indented @a.txt\n{LOG}"])
def test_a_paste_is_still_a_paste_after_a_restart(play, server, project, pasted):
    (project / "a.txt").write_text("the contents\n")
    server.script("Seen.", "Again.")

    @play()
    async def first(tui):
        tui.app.post_message(events.Paste(pasted))
        await tui.press(*"why", "enter")
        await tui.sees("Seen.")

    @play()
    async def second(tui):
        await tui.press("up")
        assert tui.app.prompt.text == "[paste 1: 41 lines]why"
        await tui.press("enter")
        await tui.sees("Again.")

    assert server.prompts() == [f"{pasted}why"]


def test_a_paste_is_still_a_paste_after_the_editor(play, program, monkeypatch):
    program("ed-it", 'printf "why? %s\\n" "$(cat "$1")" > "$1"')
    monkeypatch.setenv("VISUAL", "ed-it")

    @play()
    async def story(tui):
        monkeypatch.setattr(tui.app, "suspend", contextlib.nullcontext)
        tui.app.post_message(events.Paste(LOG))
        await tui.press("ctrl+g")
        await tui.until(lambda: tui.app.prompt.text == "why? [paste 1: 40 lines]")


def test_a_recalled_image_that_is_gone_is_named(play, server, project, copied_image):
    PromptHistory(project).add("what is [image 1]?")
    server.script("Seen.")

    @play()
    async def story(tui):
        await tui.press("ctrl+v")
        await tui.until(lambda: tui.app.prompt.text)
        await tui.press("up", "enter")
        await tui.sees("Seen.")
        assert "data:image" not in str(server.requests)
        await tui.sees("No image was sent for [image 1]")


def test_code_right_below_a_tag_is_copied_as_it_is_shown(play, server):
    server.script("<details><summary>Fix</summary>\n```sh\nmake\n```\n</details>")

    @play("Go")
    async def story(tui):
        await tui.sees("make")
        await tui.idle()
        await tui.submit("/copy code")
        await tui.until(lambda: tui.app.clipboard == "make")
