"""Folds, findings and read marks in the approval modal."""

import threading
from dataclasses import replace

from hypothesis import example, given, settings
from hypothesis import strategies as st

from sayso.agent.review.requests import Request
from sayso.widgets.review import modal
from sayso.widgets.review.choices import Choices
from sayso.widgets.review.hunks import CHANGES, FILES, Hunks
from sayso.widgets.review.outline import lines_on, outline
from sayso.widgets.review.reading import Reading
from sayso.workspace.cancel import CancelToken
from sayso.workspace.folds import Finding
from sayso.workspace.folds.marks import ReadMarks
from sayso.workspace.git.own_changes import fold_own
from support.folding import changes
from support.repositories import committed
from support.waiting import until_async

from .test_modal import Review, story


def module(n, name, end=""):
    return f"def f{n}():\n    a = {name}({n})\n    return {name}.of(a)\n{end}"


BEFORE = {f"m{n}.py": module(n, "OldName") for n in range(15)}
RENAMED = {f"m{n}.py": module(n, "NewName") for n in range(15)}
ODD = RENAMED | {"m7.py": module(7, "NewName").replace("(7)", "(8)")}
BLOCK = [f"    total_{n} = compute(value_{n}, {n})\n" for n in range(8)]


def request(before, after):
    return Request("Edit", changes(before, after)[0])


def reading(before, after):
    diffs = changes(before, after)[0]
    return Reading(Choices(diffs), Hunks(fold_own(diffs, CancelToken())))


@story
async def test_a_rename_across_fifteen_files_and_their_move_fit_on_one_screen():
    moved = {f"new/{n}.txt": f"text {n}\n" for n in range(15)}
    before = BEFORE | {name.replace("new", "old"): text for name, text in moved.items()}
    async with Review(request(before, RENAMED | moved)) as review:
        await review.until_armed()
        assert "OldName → NewName, 30 times in 15 files" in review.text
        assert "old/ → new/, 15 files" in review.text
        assert "below" not in review.text
        await review.press("j", "enter")
        assert "m1.py" in review.text and "below" in review.text
        await review.press(*" y")
        assert set(review.verdict.left_out) == {f"/project/{name}" for name in BEFORE}


@story
async def test_the_line_that_differs_is_shown_and_keeps_its_own_switch():
    async with Review(request(BEFORE, ODD)) as review:
        await review.until_armed()
        assert "+     a = NewName(8)" in review.text
        assert "~     return NewName.of(a)" in review.text
        await review.press(*" j  F")
        assert "repeated" not in review.text and "F fold" in review.text
        await review.press("y")
        assert review.verdict.left_out == {"/project/m7.py": {0}}


@story
async def test_late_folds_wait_for_their_key_and_an_answer_to_what_shifted_is_asked_again(
    monkeypatch,
):
    may_fold = threading.Event()
    monkeypatch.setattr(modal, "fold_own", lambda *given: may_fold.wait() and fold_own(*given))
    async with Review(request(BEFORE, RENAMED), delay=0.01) as review:
        shown = review.app.modal
        await until_async(lambda: shown.armed)
        await review.press("j")
        before = review.text.split("\n")[:-3]
        may_fold.set()
        await review.until_armed()
        assert review.text.split("\n")[:-3] == before and "F fold" in review.text
        shown.arm_delay = 600
        shown.show_findings([Finding("untested_hunk", "m9.py", 2, "No test notices this.")])
        await review.press("y")
        assert "has just changed" in review.text and not review.app.verdicts
        shown.arm_delay = 0
        await review.press("g", "enter")
        rows = review.text.split("\n")
        at = next(n for n, row in enumerate(rows) if "! No test notices this." in row)
        assert "a = NewName(9)" in rows[at - 1]


def test_an_old_name_is_found_in_a_file_that_has_not_changed(project):
    (committed(project) / "other.py").write_text("\nOldName()\n")
    diffs = [
        replace(diff, change=replace(diff.change, path=f"{project}/{diff.name}"))
        for diff in changes(BEFORE, RENAMED)[0]
    ]
    (finding,) = fold_own(diffs, CancelToken()).findings
    assert (finding.path, finding.line, finding.quote) == ("other.py", 2, "OldName()")


def test_both_ends_of_a_move_are_switched_together():
    edited = [*BLOCK[:4], "    total_4 = compute(value_4, 40)\n", *BLOCK[5:]]
    shown = reading(
        {"a.py": "def a():\n    pass\n" + "".join(BLOCK), "b.py": "def b():\n    pass\n"},
        {"a.py": "def a():\n    pass\n", "b.py": "def b():\n    pass\n" + "".join(edited)},
    )
    assert "changed in the move from a.py:7" in [item.text for item in outline(shown, False)]
    assert "Both ends" in shown.switch(shown.parts[0])
    assert shown.choices.left_out() == {"/project/a.py": {0}, "/project/b.py": {0}}


def test_a_renamed_file_s_new_encoding_is_not_folded_away():
    shown = reading({"a.txt": "é\nb\n"}, {"b.txt": "é\nb\n".encode("utf-8-sig")})
    assert "encoding or byte order mark changed" in [item.text for item in outline(shown, False)]


def test_what_is_read_stays_so_only_while_it_is_the_same():
    body = "def a():\n    return {}\n\n\n\n\ndef b():\n    return {}\n"

    def read(above, a, b):
        shown = reading({"f.py": above + body.format(0, 0)}, {"f.py": above + body.format(a, b)})
        shown.marks.load()
        return shown, [shown.is_read(part) for part in shown.parts]

    first, _ = read("", 1, 1)
    first.set_read(first.parts[:1], read=True)
    other = ReadMarks()
    other.set(["another window's"], read=True)
    first.marks.save(), other.save()
    assert read("import os\n\n", 1, 2)[1] == [True, False]
    assert read("", 2, 1)[1] == [False, False]


PIECES = st.lists(
    st.sampled_from(
        [
            *(
                "".join(BLOCK),
                "".join(BLOCK).replace("_4, 4", "_4, 5"),
                "\n",
                "x = 1\n",
                "x  = 1\n",
            ),
            *(f"{name}({n})\n" * 2 for name in ("old_name", "new_name") for n in (1, 2)),
        ]
    ),
    max_size=7,
).map("".join)
LOADS = "".join(f"load(key_{n})\n" for n in range(3))
INDENTED = [f"  part_{n} = load(other_key, {n})\n" for n in range(3)]
MOVED = "".join(line[2:] for line in INDENTED).replace("load", "get")
TREES = st.dictionaries(st.sampled_from(["a.py", "b.py", "c.js", "x.lock"]), PIECES, min_size=1)


@settings(max_examples=80, derandomize=True, deadline=None)
@given(before=TREES, after=TREES, split=st.booleans())
@example(  # A move all of whose lines are to be read, since .vue is not a known language.
    before={"a.vue": LOADS + "".join(BLOCK) + "  must_stay()\n".join(INDENTED)},
    after={"a.vue": LOADS.replace("load", "get") + "".join(BLOCK), "b.js": MOVED},
    split=False,
)
def test_every_line_to_read_is_shown_once_and_every_other_in_its_fold(before, after, split):
    shown = reading(before, after)
    items, folded = outline(shown, split), shown.hunks.folded
    changed = (item for item in items if item.kind in CHANGES and item.part.section == FILES)
    assert sorted(line for item in changed for line in lines_on(item)) == sorted(folded.to_read)
    assert [item.part for item in items] == sorted(item.part for item in items)
    for part in shown.parts:
        if shown.state(part) != "off":
            shown.switch(part)
    assert shown.choices.total_on == 0
