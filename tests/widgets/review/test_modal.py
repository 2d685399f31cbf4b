import asyncio
import functools
import re
from pathlib import Path

import pytest
from textual import events

from sayso.agent.review.requests import Action, Comment, Request, Verdict
from sayso.widgets.review import guard
from sayso.workspace.processes.command import Command
from support.review import FIXED_PAGER, Host, diff_of, pager, screen_text, ten_files
from support.waiting import until_async

PATH = "/project/src/pager.py"
EDIT = Request("Edit", (pager(),), rules=("edit_file(src/**)",))
RUN = Request("Run", Command("make test", Path("/project"), 90))


def story(test):
    @functools.wraps(test)
    def run(*args, **kwargs):
        asyncio.run(test(*args, **kwargs))

    return run


class Review:
    """Opens a request, and sends keys in one burst, as a fast typist over ssh would."""

    def __init__(self, request, size=(80, 24), **options):
        self.app = Host(request, **options)
        self._running = self.app.run_test(size=size)

    async def __aenter__(self):
        self.pilot = await self._running.__aenter__()
        await self.settle()
        return self

    async def __aexit__(self, *error):
        return await self._running.__aexit__(*error)

    async def settle(self):
        for _ in range(3):
            await self.pilot.pause()

    async def until_armed(self):
        await until_async(lambda: self.app.modal.armed and not self.app.modal.is_folding)
        await self.settle()

    async def press(self, *keys):
        if not self.app.delay and self.app.screen is self.app.modal and not self.app.verdicts:
            await self.until_armed()
        for key in keys:
            self.app.post_message(events.Key(*(("space", " ") if key == " " else (key, None))))
        await self.settle()

    async def paste(self, text):
        self.app.post_message(events.Paste(text))
        await self.settle()

    async def click(self, words):
        assert words in self.text, self.text
        y, line = next((y, line) for y, line in enumerate(self.text.split("\n")) if words in line)
        await self.pilot.click(offset=(line.index(words), y))
        await self.settle()

    @property
    def text(self):
        return screen_text(self.app)

    @property
    def verdict(self):
        (verdict,) = self.app.verdicts
        return verdict


@pytest.mark.parametrize(
    ("keys", "verdict"),
    [
        (["enter", "y", "n"], Verdict("approve")),
        (["n", "y"], Verdict("reject")),
        (["escape"], Verdict("reject")),
        (["x"], Verdict("reject", stop_turn=True)),
        (["Y"], Verdict("approve", further_edits=True)),
        ([*"fyes nx", "backspace", "o", "enter"], Verdict("reject", message="yes no")),
        ([*"fno", "escape", "y"], Verdict("approve")),
        ([*"j y"], Verdict("approve", left_out={PATH: {1}})),
        ([*" jj k  y"], Verdict("approve", left_out={PATH: {0, 2}})),
        ([*"oj y"], Verdict("approve", left_out={PATH: {0, 2}})),
        (["a", "enter"], Verdict("approve", rules=("edit_file(src/**)",))),
        (
            ["a", "left", "backspace", *".py", "tab", "enter"],
            Verdict("approve", rules=("edit_file(src/*.py)",), scope="project"),
        ),
        (["?", "y", "n"], Verdict("reject")),
    ],
)
@story
async def test_keys_give_one_verdict(keys, verdict):
    async with Review(EDIT) as review:
        await review.press(*keys)
        assert review.verdict == verdict


@pytest.mark.parametrize("answer", "yn")
@story
async def test_comments_travel_with_their_file_line_and_text(answer):
    async with Review(EDIT) as review:
        await review.press(*"cbig", "enter", "j", *["down"] * 4, *"cwhy?", "enter")
        assert "» why?" in review.text
        await review.press(answer)
        assert review.verdict.comments == (
            Comment("src/pager.py", 9, "    size: int = 25", "big"),
            Comment("src/pager.py", 19, "        return self.items[start : end - 1]", "why?", True),
        )


@story
async def test_an_undo_offers_nothing_that_needs_a_model():
    async with Review(Request("Undo", (pager(),), rules=("x",), in_turn=False)) as review:
        await review.press(*"fcxYa")
        assert not review.app.verdicts
        assert "comment" not in review.text
        await review.press("y")
        assert review.verdict == Verdict("approve")


@story
async def test_a_change_without_lines_can_be_left_out():
    async with Review(Request("Edit", ten_files())) as review:
        await review.press(*"]] [[[oy")
        assert review.verdict.left_out == {
            "/project/docs/logo.png": {0},
            "/project/scripts/release": {0},
        }


@story
async def test_the_mouse_alone_reviews():
    async with Review(Request("Edit", ten_files())) as review:
        await review.until_armed()
        await review.click("pager.py")
        await review.click("5 unchanged lines")
        assert "Cuts a list" in review.text
        await review.click("[✓] hunk 1/3")
        await review.click("names.json")
        assert '"n": 25' in review.text
        await review.click("[✓]Makefile")
        await review.click("approve 10/12")
        assert review.verdict.left_out == {PATH: {0}, "/project/Makefile": {0}}


@story
async def test_a_command_is_edited_in_place():
    async with Review(RUN, external_editor=True) as review:
        assert "in /project · times out after 90 s" in review.text
        await review.press(*"e -j2", "enter")
        assert review.verdict == Verdict("revise", command="make test -j2")


@story
async def test_the_editor_is_asked_for_at_the_current_hunk():
    async with Review(EDIT, external_editor=True) as review:
        await review.press(*"jje")
        assert (review.app.edits, review.app.verdicts) == ([("src/pager.py", 30)], [])


@story
async def test_editing_in_the_modal_keeps_every_other_byte():
    new = "a\r\n\x0c\x1b[2J\nB\x1b\r\nend"
    async with Review(Request("Edit", (diff_of("f", new.replace("B", "b"), new),))) as review:
        await review.press("e", "X", "escape")
        assert "Esc again" in review.text
        assert "\x1b" not in review.text
        await review.press("right")
        assert "Esc again" not in review.text and "Edit f" in review.text
        await review.press("ctrl+s")
        assert review.verdict == Verdict("revise", texts={"/project/f": new.replace("B", "XB")})


@story
async def test_a_revision_keeps_comments_and_the_off_hunks_that_are_unchanged():
    revised = "import os\n" + FIXED_PAGER.replace("= 25", "= 30")
    async with Review(EDIT) as review:
        await review.press(*" jj chm", "enter")
        await review.app.ask(Request("Edit", (pager(revised),), follows=EDIT))
        await review.until_armed()
        assert "Revised" in review.text
        assert "1 of the hunks that you left out changed" in review.text
        await review.press("y")
        assert review.verdict.left_out == {PATH: {3}}
        assert [(c.line, c.text) for c in review.verdict.comments] == [(31, "hm")]


@story
async def test_search_reaches_other_files_and_n_does_not_reject_meanwhile():
    async with Review(Request("Edit", ten_files())) as review:
        await review.press(*"/ITEMS[")
        assert "no match" in review.text
        await review.press("ctrl+u", *"n items", "enter", "up")
        assert "match 1 of 2" in review.text
        await review.press("escape", *" y")
        assert review.verdict.left_out == {"/project/src/legacy.py": {0}}


@story
async def test_the_cursor_comes_along_when_the_view_scrolls():
    async with Review(Request("Edit", ten_files())) as review:
        await review.press(*"G y")
        assert review.verdict.left_out == {"/project/docs/logo.png": {0}}


@story
async def test_a_command_that_ends_out_of_view_says_so():
    command = Command("echo hi" + "\n" * 135 + "echo end", Path("/project"), background=True)
    async with Review(Request("Run", command)) as review:
        assert "119 more lines below" in review.text
        assert "background" in review.text
        await review.press("G")
        assert "echo end" in review.text


@story
async def test_warnings_that_do_not_fit_are_a_key_away():
    request = Request("Undo", (pager(),), warnings=tuple(f"warning {n}" for n in range(19)))
    async with Review(request) as review:
        assert "all 19 warnings" in review.text
        await review.press("w")
        assert "warning 17" in review.text


@pytest.mark.parametrize("kind", ["diff", "command", "action"])
@story
async def test_text_stays_text(kind):
    odd = "[/x][red]\x1b\u202e"
    subject = {
        "diff": (diff_of(odd, "", odd), diff_of("b", "", "b")),
        "command": Command(odd, Path(odd)),
        "action": Action("a" + odd, odd),
    }[kind]
    async with Review(Request(odd, subject, asker=odd, warnings=(odd,)), (100, 24)) as review:
        assert review.text.count("[/x][red]␛‹U+202E›") == 5
        assert not {"\x1b", "\u202e"} & set(review.text)


@pytest.mark.parametrize("size", [(10, 4), (30, 8), (200, 6)])
@story
async def test_a_tiny_terminal_still_answers(size):
    async with Review(Request("Edit", ten_files()), size) as review:
        await review.press(*"j]s+", "down", "pagedown", *"/a", "escape", "c", "escape", "n")
        assert review.verdict == Verdict("reject")


@story
async def test_only_lines_in_view_are_painted_and_a_resize_keeps_the_hunk():
    old = "".join(f"line = {n}\n" for n in range(20_000))
    diff = diff_of(
        "big.txt", old, re.sub(r"\d*0\n", lambda n: f"{n[0].strip()} + {n.start()}\n", old)
    )
    async with Review(Request("Edit", (diff,))) as review:
        await review.press(*"jjjjj")
        await review.pilot.resize_terminal(190, 48)
        await review.settle()
        assert any(row.count("line = 50") == 2 for row in review.text.split("\n"))
        assert len(review.app.modal.view.viewport._painted) < 150
        await review.press(*" y")
        assert review.verdict.left_out == {"/project/big.txt": {5}}


# The guard. Its clock is moved by hand, so a slow machine changes nothing.


@pytest.fixture
def wait(monkeypatch):
    clock = [1000.0]
    monkeypatch.setattr(guard, "monotonic", lambda: clock[0])
    monkeypatch.setattr("textual._time.get_time", lambda: clock[0])

    async def wait(review, seconds):
        clock[0] += seconds
        review.app.modal._guard._check()
        await review.settle()

    return wait


@story
async def test_typing_that_a_request_interrupts_goes_on_into_the_prompt(wait):
    async with Review(EDIT, delay=0.5) as review:
        for key in [*"yes a", "escape"]:
            await wait(review, 0.4)
            await review.press(key)
        await review.paste("y")
        await review.click("[✓] hunk 1/3")
        assert "Not taking keys yet" in review.text
        *keys, paste = review.app.typed
        assert [key.key for key in keys] == [*"yes", "space", "a", "escape"]
        assert paste.text == "y"
        await wait(review, 0.5)
        assert "y approve" in review.text
        await review.paste("n")
        await review.press(*"jky")
        assert review.verdict == Verdict("approve")


@story
async def test_a_key_that_waited_in_the_queue_does_not_answer(wait):
    async with Review(EDIT, delay=0.5) as review:
        early = events.Key("y", "y")
        await wait(review, 0.6)
        review.app.post_message(early)
        await review.settle()
        assert (len(review.app.typed), review.app.verdicts) == (1, [])


@story
async def test_a_held_key_does_not_approve_the_next_request(wait):
    async with Review(EDIT, delay=0.5) as review:
        await wait(review, 0.5)
        await review.press("y")
        await review.app.ask(RUN)
        await review.settle()
        for pause in (0.66, 0.04, 0.04):
            await wait(review, pause)
            await review.press("y")
        assert len(review.app.verdicts) == 1
        await wait(review, 0.51)
        assert review.app.modal.armed


@pytest.mark.parametrize("typed", [False, True])
@story
async def test_a_tucked_modal_keeps_its_state_and_rearms_only_after_typing(wait, typed):
    async with Review(EDIT, delay=0.5) as review:
        await wait(review, 0.5)
        await review.press(*"j z")
        await wait(review, 1)
        assert "hunk" not in review.text
        await review.press(*"h" * typed)
        await review.app.push_screen(review.app.modal)
        await review.settle()
        assert review.app.modal.armed is not typed
        await wait(review, 0.5)
        await review.press("y")
        assert review.verdict.left_out == {PATH: {1}}


@story
async def test_it_arms_by_itself():
    async with Review(RUN, delay=0.05) as review:
        await review.until_armed()
        review.app.modal.set_waiting(2)
        await review.settle()
        assert "2 more waiting" in review.text


@story
async def test_j_reads_on_through_a_tall_hunk_unless_it_is_off():
    tall = diff_of("a.txt", None, "".join(f"row{n}.\n" for n in range(50)))
    async with Review(Request("Edit", (tall, pager()))) as review:
        seen = ""
        while review.app.modal.view.stop == 0:
            seen += review.text
            await review.press("j")
        assert [n for n in range(50) if f"row{n}." not in seen] == []
        await review.press("k", " ", "j")
        assert review.app.modal.view.stop == 1


@story
async def test_every_answer_is_on_show_and_clickable_at_80_columns():
    async with Review(Request("Edit", ten_files(), rules=EDIT.rules)) as review:
        await review.press(" ")
        assert "y approve 11/12" in review.text and "z hide" in review.text
        await review.click("x stop")
        assert review.verdict.stop_turn


@story
async def test_an_ill_formed_rule_can_be_mended_before_anything_is_approved():
    async with Review(EDIT) as review:
        await review.press("a", "backspace", "enter")
        assert "is ill formed" in review.text and not review.app.verdicts
        await review.press(")", "enter")
        assert review.verdict.rules == EDIT.rules


@story
async def test_a_misspelt_tool_can_be_mended_though_it_is_a_plugins():
    async with Review(Request("Edit", EDIT.subject, rules=("ticket",))) as review:
        await review.press("a", "backspace", "enter")
        assert "Did you mean ticket?" in review.text and not review.app.verdicts
        await review.press("t", "enter")
        assert review.verdict.rules == ("ticket",)


@story
async def test_always_says_so_where_it_has_no_rule_to_offer():
    async with Review(Request("Edit", EDIT.subject)) as review:
        await review.press("a")
        assert "No rule is offered" in review.text and not review.app.verdicts


@story
async def test_a_try_that_changed_nothing_shows_its_output_from_the_end():
    output = tuple(f"row{n}." for n in range(50))
    async with Review(Request("Tried", (), details=output, draft="tried")) as review:
        await review.until_armed()
        assert "row35." in review.text and "row49." in review.text and "y go on" in review.text
        await review.press("g")
        assert "row0." in review.text


@story
async def test_a_search_follows_a_deletion_too():
    async with Review(EDIT) as review:
        await review.press(*"/startq")
        assert "no match" in review.text
        await review.press("backspace")
        assert "match 1 of" in review.text
