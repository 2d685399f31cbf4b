"""The diff comes first where rows and columns are few."""

import pytest

from sayso.agent.review.requests import Request
from support.review import diff_of, ten_files

from .test_modal import Review, story

COMMANDS = ("✗ exit 1: pytest", *(f"✓ exit 0: make {n} " + "long " * 50 for n in range(8)))


def draft(warnings=0):
    notes = tuple(f"Note {n}." for n in range(warnings))
    summary = "Pages hold **25** items."
    return Request("Keep", ten_files(), "", notes, details=COMMANDS, draft="waits", summary=summary)


@pytest.mark.parametrize("warnings", [0, 3, 5])
@story
async def test_a_drafts_diff_has_fourteen_rows_and_its_warnings_stay(warnings):
    async with Review(draft(warnings)) as review:
        await review.until_armed()
        assert review.app.modal.view.size.height >= 14
        assert review.text.count("! Note") == warnings and "1 with ✗" in review.text
        assert ("make 7" in review.text) == (warnings < 5)


@pytest.mark.parametrize(("words", "is_in_view"), [(20, True), (200, False)])
@story
async def test_all_of_a_long_command_is_in_view_or_one_named_key_away(words, is_in_view):
    details = (f"✓ exit 0: make {'long ' * words}the-end",)
    async with Review(Request("Keep", ten_files(), details=details, draft="waits")) as review:
        await review.until_armed()
        assert ("the-end" in review.text) == is_in_view != ("w shows all" in review.text)
        await review.press("w")
        assert "the-end" in review.text


@story
async def test_the_models_summary_is_one_key_away():
    async with Review(draft()) as review:
        await review.until_armed()
        assert "m summary" in review.text
        await review.press("m")
        assert "Pages hold 25 items." in review.text
        await review.press("escape")
        assert "hunk 1/1" in review.text and not review.app.verdicts


@pytest.mark.parametrize("columns", [130, 179, 180])
@story
async def test_code_of_eighty_columns_is_never_wrapped(columns):
    old = "x\n" * 1000
    diff = diff_of("a.py", old + "a" * 80 + "\n", old + "b" * 80 + "\n")
    async with Review(Request("Edit", (diff,)), (columns, 24)) as review:
        assert "a" * 80 in review.text and "b" * 80 in review.text
        beside = any("aaa" in line and "bbb" in line for line in review.text.split("\n"))
        assert beside == (columns >= 180)


@story
async def test_the_commands_give_way_to_the_list_of_keys():
    async with Review(draft()) as review:
        await review.until_armed()
        await review.press("?")
        assert "Warnings and commands in full" in review.text and "below" not in review.text
