"""What folds, what is left to read, and that the two together are the whole change."""

import ast
import contextlib
import itertools
import random
import re
import textwrap

import pytest

from sayso.workspace.cancel import Cancelled, CancelToken
from sayso.workspace.diff import without_hunks
from sayso.workspace.folds import fold_diffs, heading_of, passages, switches
from support.folding import changes, fold, replay, summaries, to_read

PARSE = """\
def parse(text, limit):
    words = text.split(" ")
    if len(words) < limit:
        raise ValueError("too few words")
    total = sum(map(len, words))
    report(words, total)
    return total + 1
"""
OTHER = "".join(f"SETTING_{n} = {n}\n" for n in range(12))
USES = "".join(f"row_{n} = load_user(key, {n})\n" for n in range(5))


def renamed(text):
    return text.replace("load_user", "fetch_account")


def test_a_renamed_file_leaves_only_its_edits():
    folded = fold({"a.py": PARSE}, {"b.py": PARSE.replace("<", "<=")})
    assert summaries(folded) == ["renamed: a.py → b.py, with edits"]
    assert to_read(folded) == ["-    if len(words) < limit:", "+    if len(words) <= limit:"]
    assert (folded.changed_lines, folded.lines_to_read) == (14, 2)
    assert folded.summary == "1 file, 2 changed lines, 2 to read"


def test_binary_and_empty_files_are_renamed_only_on_good_evidence():
    before = {"a.png": b"\0\1", "old/__init__.py": "", "gone": ""}
    folded = fold(before, {"b.png": b"\0\1", "new/__init__.py": "", "come": ""})
    assert summaries(folded) == [
        "renamed: a.png → b.png",
        "renamed: old/__init__.py → new/__init__.py",
    ]


def test_a_moved_block_says_where_it_went_and_shows_its_edit_at_the_new_place():
    before = {"a.py": OTHER + PARSE, "b.py": "import os\n"}
    folded = fold(before, {"a.py": OTHER, "b.py": "import os\n" + PARSE.replace("few", "many")})
    assert summaries(folded) == ["moved: 6 lines, a.py:13 → b.py:2"]
    shown = {file.diff.name: found for file, found in passages(folded, 1)}
    assert shown["a.py"] == []
    (passage,) = shown["b.py"]
    assert [row.kind for row in passage.rows] == ["folded", "removed", "added", "folded"]
    assert (passage.heading, folded.name(passage.moved_from)) == ("parse", "a.py")


def test_a_moved_line_that_is_changed_into_a_copy_of_a_later_one_is_to_be_read():
    block = PARSE + "if unix:\n    cut(text, 1)\nelif dos:\n    cut(text, 2)\nelse:\n    pass\n"
    moved = block.replace("cut(text, 1)", "cut(text, 2)")
    folded = fold({"a.py": OTHER + block, "b.py": "\n"}, {"a.py": OTHER, "b.py": "\n" + moved})
    assert sorted(to_read(folded)) == ["+    cut(text, 2)", "-    cut(text, 1)"]


def test_a_swapped_line_does_not_pair_with_its_twin_further_down_a_moved_block():
    before = {"a.py": OTHER + PARSE + "first()\nsecond()\nother()\nfirst()\n", "b.py": "\n"}
    folded = fold(before, {"a.py": OTHER, "b.py": "\n" + PARSE + "second()\nfirst()\n"})
    assert {"+first()", "+second()"} & {*to_read(folded)}


def test_a_swapped_line_does_not_pair_with_its_twin_above_a_moved_block():
    loop = ["for (Part part : allParts) {\n", "  out.newLine();\n", "  part.writeTo(output);\n"]
    before = {"a.java": OTHER + loop[1] + "unrelated();\n" + "".join(loop)}
    folded = fold(before, {"a.java": OTHER, "b.java": loop[1] + loop[0] + loop[2]})
    assert "+  out.newLine();" in to_read(folded)


def test_a_changed_line_of_a_long_move_does_not_pass_for_a_part_of_a_short_one():
    head, short = "select(the_first_token)\nexpect(the_next_token)\n", "case(2)\nother()\n"
    before = {"a.py": OTHER + head + "case(1)\n" + PAYS, "b.py": USES + head + short}
    folded = fold(before, {"a.py": OTHER, "b.py": USES, "c.py": head + "case(2)\n" + PAYS})
    assert "+case(2)" in to_read(folded)


def test_two_moved_blocks_do_not_take_turns_in_one_place():
    one, two = ([f"{name}_the_{n}(account, amount)\n" for n in "abc"] for name in ("pay", "log"))
    mixed = [one[0], two[0], one[1], two[1], one[2], two[2]]
    first = [one[0], "a()\n", one[1], "b()\n", one[2]]
    second = [two[0], one[1], two[1], one[2], two[2]]
    before = {"a.py": OTHER + "".join(first), "b.py": USES + "".join(second)}
    folded = fold(before, {"a.py": OTHER, "b.py": USES, "c.py": "".join(mixed)})
    assert any(line.startswith("+") for line in to_read(folded))


def test_a_python_block_that_moves_to_another_depth_shows_its_first_line():
    method = "class Reader:\n" + re.sub("(?m)^(?=.)", "    ", PARSE)
    folded = fold({"a.py": PARSE + OTHER}, {"a.py": OTHER + method})
    assert summaries(folded) == ["moved: 6 lines, a.py:1 → a.py:14, indented more"]
    assert "+    def parse(text, limit):" in to_read(folded)


def test_an_edited_first_line_goes_with_its_moved_block():
    after = {"a.py": OTHER, "b.py": "import os\n" + PARSE.replace("def parse", "def _parse")}
    folded = fold({"a.py": OTHER + PARSE, "b.py": "import os\n"}, after)
    [(_, []), (_, [passage])] = passages(folded, 0)
    assert [(row.kind, folded.text(row.line)[:10]) for row in passage.rows] == [
        ("removed", "def parse("),
        ("added", "def _parse"),
    ]


def function(name, *calls):
    return (
        f"fn {name}() {{\n" + "".join(f"    {call}(account, amount);\n" for call in calls) + "}\n"
    )


def test_a_moved_block_takes_its_last_bracket_along_although_the_line_diff_kept_it():
    pay, short = function("pay", "check", "charge", "record"), function("log", "write")
    folded = fold({"a.rs": OTHER + pay}, {"a.rs": OTHER + short, "b.rs": pay})
    assert summaries(folded) == ["moved: 5 lines, a.rs:13 → b.rs:1"]
    assert to_read(folded) == ["+fn log() {", "+    write(account, amount);"]
    assert replay(folded) == {"a.rs": OTHER + short, "b.rs": pay}


def test_a_move_that_opens_with_a_kept_sign_switches_off_no_hunk_above_it():
    block = "/**\n * Pays what is owed.\n */\n" + function("pay", "check", "charge")
    before = {"a.rs": "first = 1\n" + OTHER + block}
    folded = fold(before, {"a.rs": "first = 2\n" + OTHER + "/**\n **/\n", "b.rs": block})
    assert "+/**" not in to_read(folded)
    assert switches(folded, folded.folds[0]) == {"/project/a.rs": {1}, "/project/b.rs": {0}}


@pytest.mark.parametrize("sign", ["/**", "}"])
def test_a_sign_that_a_moved_block_leaves_behind_is_read(sign):
    block = "/**\n * Pays what is owed.\n */\n" + function("pay", "check", "charge")
    folded = fold({"a.rs": USES + block + OTHER}, {"a.rs": f"{USES}{sign}\n{OTHER}", "b.rs": block})
    assert to_read(folded) == [f"+{sign}"]


def test_a_moved_line_at_a_new_depth_is_read_although_the_line_diff_kept_it():
    dedented = PARSE.replace("    report(", "report(")
    before = {"a.py": OTHER + PARSE, "b.py": USES + "report(words, total)\n"}
    after = {"a.py": OTHER, "b.py": USES + dedented}
    folded = fold(before, after)
    assert "+report(words, total)" in to_read(folded) and replay(folded) == after


def test_a_line_of_signs_that_a_substitution_made_is_not_taken_for_an_unchanged_one():
    uses = "".join(f"send(\n    key_{n},\n).unwrap();\n" for n in range(3))
    block = "check(account).unwrap();\ncharge(account).unwrap();\nrecord(\n    sum,\n).unwrap();\n"
    before = {"a.rs": uses + OTHER + block, "b.rs": USES + "legacy(\n    thing,\n);\n"}
    after = {"a.rs": uses + OTHER, "b.rs": USES + block, "c.rs": "fresh(\n    other,\n);\n"}
    after = {name: text.replace(".unwrap()", "") for name, text in after.items()}
    assert replay(fold(before, after)) == after


LOADS = "".join(f"part_{n} = load_user(other_key, {n})\n" for n in range(4))


def moved_and_renamed(change=lambda text: text):
    before = {"a.py": USES + OTHER + LOADS, "b.py": PARSE}
    after = {"a.py": renamed(USES) + OTHER, "b.py": PARSE + change(renamed(LOADS))}
    folded = fold(before, after)
    assert replay(folded) == after
    return folded


def test_a_moved_block_folds_although_a_substitution_changed_every_line_of_it():
    folded = moved_and_renamed()
    assert summaries(folded) == [
        "moved: 4 lines, a.py:18 → b.py:8",
        "repeated: load_user → fetch_account, 9 times in 2 files",
    ]
    assert to_read(folded) == []
    assert switches(folded, folded.folds[0]) == {"/project/a.py": {1}, "/project/b.py": {0}}


@pytest.mark.parametrize(
    ("old", "new", "read"),
    [
        (", 2)", ", 3)", "+part_2 = fetch_account(other_key, 3)"),
        ("other_key, 1", "1, other_key", "+part_1 = fetch_account(1, other_key)"),
        ("part_3", "    part_3", "+    part_3 = fetch_account(other_key, 3)"),
        ("part_", "    part_", "+    part_0 = fetch_account(other_key, 0)"),
    ],
)
def test_what_else_differs_in_a_moved_and_renamed_block_is_read(old, new, read):
    assert read in to_read(moved_and_renamed(lambda text: text.replace(old, new)))


@pytest.mark.parametrize("at", range(3))
def test_swapped_lines_in_a_moved_and_renamed_block_are_read(at):
    lines = renamed(LOADS).splitlines(keepends=True)
    lines[at : at + 2] = lines[at + 1], lines[at]
    read = to_read(moved_and_renamed(lambda _: "".join(lines)))
    assert {f"+{line.rstrip()}" for line in lines[at : at + 2]} & {*read}


def test_a_long_rewrite_that_is_made_twice_is_read_once_and_a_short_one_twice():
    def twice(old, new, other=None):
        before = {"a.py": OTHER + old, "b.py": USES + old}
        return fold(before, {"a.py": OTHER + new, "b.py": USES + (other or new)})

    old = "if path.exists():\n    text = path.read_text()\n"
    new = "with suppress(OSError), path.open() as file:\n    lines = list(file)\n"
    folded = twice(old, new)
    assert summaries(folded) == ["repeated: 4 lines changed at b.py:6, as at a.py:13"]
    assert {folded.name(line) for line in folded.to_read} == {"a.py"} and len(folded.to_read) == 4
    assert not twice(old, new, new.replace("OSError", "Exception")).folds
    assert not twice("text = path.read_text()\n", "lines = list(file)\n").folds


def test_a_summary_names_what_is_put_at_the_end_of_lines():
    before = "".join(f"x = a_{n}\n" for n in range(10))
    folded = fold({"a.txt": before}, {"a.txt": before.replace("\n", ";\n")})
    assert summaries(folded) == ["repeated: “;” put at a line's end, 10 times in 1 file"]


def test_a_copy_says_where_it_came_from_and_a_paragraph_that_differs_is_read():
    near = PARSE.replace("+ 1", "+ 2")
    after = {"a.py": PARSE + "last = 1\n", "b.py": PARSE + "\n" + near, "c.py": PARSE}
    folded = fold({"a.py": PARSE + "last = 0\n"}, after)
    assert summaries(folded) == ["copied: 14 lines, a.py:1 → b.py:1 and 1 more place"]
    assert to_read(folded)[3:] == [f"+{line}" for line in near.splitlines()]


def test_a_number_that_makes_part_of_a_copy_match_another_block_is_read():
    before = PARSE + "\n" + PARSE.replace("parse", "scan").replace("+ 1", "+ 2")
    folded = fold(
        {"a.py": before}, {"a.py": before + "end()\n", "b.py": PARSE.replace("+ 1", "+ 2")}
    )
    assert "+    return total + 2" in to_read(folded)


def test_a_copy_says_when_its_origin_is_no_longer_at_that_line():
    folded = fold({"a.py": PARSE}, {"a.py": OTHER + PARSE, "b.py": PARSE})
    assert summaries(folded) == ["copied: 7 lines, old a.py:1 → b.py:1"]


def test_a_block_that_is_added_or_removed_twice_is_read_once():
    plain, longer = ({"a.py": OTHER + text, "b.py": USES + text} for text in ("", PARSE))
    added, removed = fold(plain, longer), fold(longer, plain)
    assert summaries(added) == ["copied: 7 lines, a.py:13 → b.py:6"]
    assert summaries(removed) == ["copied: 7 lines removed at b.py:6, the same as at a.py:13"]
    assert to_read(added) == [f"+{line}" for line in PARSE.splitlines()]
    assert to_read(removed) == [f"-{line}" for line in PARSE.splitlines()]


def test_a_removal_is_read_although_a_twin_of_it_stays():
    assert not fold({"a.py": PARSE + OTHER + PARSE}, {"a.py": PARSE + OTHER}).folds


def test_a_copy_is_not_folded_where_a_string_in_it_is_indented_anew():
    text = f'query = """\n{USES}"""\n'
    assert not fold({"a.py": text}, {"a.py": text + "if a:\n" + textwrap.indent(text, "  ")}).folds


CHECKS = "".join(f"check_the_{name}(account, amount)\n" for name in ("a", "b", "c", "d", "e"))
PAYS = CHECKS.replace("check", "pay")


def deeper(text):
    return textwrap.indent(text, "    ")


@pytest.mark.parametrize(
    ("copy", "read"),
    [
        ("if ok:\n" + deeper(CHECKS + "log()\n") + PAYS, "+pay_the_a"),
        ("def f():\n" + deeper("if ok:\n" + deeper(CHECKS + "log()\n") + PAYS), "+    pay_the_a"),
        ("if ok:\n" + deeper(PAYS + "\n" + CHECKS), "+    pay_the_a"),
        (deeper(PAYS + "\n" + CHECKS), "+    check_the_a"),
        ("if ok:\n" + deeper(CHECKS + PAYS), "+    pay_the_a"),
    ],
    ids=["dedented", "left behind", "swapped", "deeper", "left out"],
)
def test_a_copy_that_is_changed_in_its_middle_is_read_there(copy, read):
    block = "if ok:\n" + deeper(CHECKS + "log()\n" + PAYS)
    folded = fold({"a.py": block}, {"a.py": block + "end()\n", "b.py": copy})
    assert f"{read}(account, amount)" in to_read(folded)


def test_a_copy_at_another_depth_says_so_and_follows_a_line_to_read():
    before = CHECKS + "if ok:\n    log()\n"
    assert not fold({"a.py": before}, {"a.py": before + deeper(CHECKS)}).folds
    folded = fold({"a.py": before}, {"a.py": before + "else:\n\n" + deeper(CHECKS)})
    assert summaries(folded) == ["copied: 5 lines, a.py:1 → a.py:10, indented more"]


def test_a_block_that_is_dedented_in_place_is_no_copy_of_its_twin():
    top = PAYS + OTHER + "if ok:\n    log()\n"
    assert not fold({"a.py": top + deeper(PAYS)}, {"a.py": top + PAYS}).folds


@pytest.mark.parametrize(
    ("rest", "read"),
    [("load_user(1)\n", "+    fetch_account(1)"), (PAYS, "+    pay_the_a(account, amount)")],
    ids=["a renamed line", "a block"],
)
def test_what_keeps_its_depth_while_its_moved_block_goes_deeper_is_read(rest, read):
    head = "if ok:\n" + deeper(CHECKS)
    before = {"a.py": OTHER + head + deeper(rest) + CHECKS.upper(), "b.py": "\n", "c.py": USES}
    moved = "def f():\n" + deeper(head + renamed(rest) + CHECKS.upper())
    assert read in to_read(fold(before, {"a.py": OTHER, "b.py": moved, "c.py": renamed(USES)}))


@pytest.mark.parametrize(
    ("name", "line", "formatted"),
    [
        ("a.py", "all = load_user(a, 'b c')\n", "all = fetch_account(\n    a,\n    'b c',\n)\n"),
        ("a.go", "load_user  = 'b c'\n", "fetch_account = 'b c'\n"),
        ("a.rs", '  load_user("b c");\n', '    fetch_account("b c");\n'),
    ],
)
def test_a_substitution_folds_with_what_a_formatter_then_did(name, line, formatted):
    before, after = {name: USES + line}, renamed(USES) + formatted
    assert summaries(fold(before, {name: after})) == [
        "repeated: load_user → fetch_account, 6 times in 1 file"
    ]
    assert any("b  c" in row for row in to_read(fold(before, {name: after.replace("b c", "b  c")})))


def test_a_substitution_folds_and_the_line_that_differs_stands_out():
    after = renamed(USES).replace("key, 3", "3, key")
    folded = fold({"a.py": USES, "b.py": USES}, {"a.py": renamed(USES), "b.py": after})
    assert summaries(folded) == ["repeated: load_user → fetch_account, 9 times in 2 files"]
    assert to_read(folded) == ["-row_3 = load_user(key, 3)", "+row_3 = fetch_account(3, key)"]
    assert (folded.changed_lines, folded.lines_to_read) == (20, 4)


@pytest.mark.parametrize(
    ("old", "new", "summary"),
    [
        ("(key", "(db, key", "“load_user(” → “load_user(db, ”"),
        ("load_user", "store.load_user", "load_user → store.load_user"),
        ("row_", "line_", "row_ → line_"),
    ],
)
def test_insertions_and_parts_of_names_are_substitutions(old, new, summary):
    folded = fold({"a.py": USES}, {"a.py": USES.replace(old, new)})
    assert summaries(folded) == [f"repeated: {summary}, 5 times in 1 file"]


NAMES = ("alpha", "beta.gamma", "delta", "omega")


def test_a_call_that_is_wrapped_alike_in_many_places_folds_whatever_its_names():
    before = "".join(f"\t{name} = to_{name}(text)\n" for name in NAMES)
    after = "".join(f"\tif {name}, err = to_{name}(text); err != nil {{\n" for name in NAMES)
    assert to_read(fold({"a.go": before}, {"a.go": after})) == []
    folded = fold({"a.go": before}, {"a.go": after.replace("!=", "==", 1)})
    assert to_read(folded)[1:] == ["+\tif alpha, err = to_alpha(text); err == nil {"]


def checked_calls(depths, check="if err != nil {\n\treturn err\n}\n"):
    """Before and after: each call gains a result, and the check of it below."""
    calls = [(f"next({n})\n", "\t" * depth, name) for n, (depth, name) in enumerate(depths)]
    before = "".join(f"{tabs}{name} := read(x)\n{end}" for end, tabs, name in calls)
    after = "".join(
        textwrap.indent(f"{name}, err := read(x)\n{check}", tabs) + end for end, tabs, name in calls
    )
    return before, after


def test_lines_that_are_added_below_each_substitution_fold_at_any_depth():
    before, after = checked_calls(enumerate("abcd"))
    folded = fold({"a.go": before}, {"a.go": after})
    assert "repeated: “if err != nil { return err }” added, 4 times in 1 file" in summaries(folded)
    assert (to_read(folded), replay(folded)) == ([], {"a.go": after})
    folded = fold({"a.go": before}, {"a.go": after.replace("!=", "==", 1)})
    assert to_read(folded) == ["+if err == nil {", "+\treturn err", "+}"]


def test_an_added_line_that_stands_on_the_other_side_of_its_substitution_is_read():
    before, after = checked_calls([(0, name) for name in "abcd"], "check(err)\n")
    call = "d, err := read(x)\n"
    after = after.replace(call + "check(err)\n", "check(err)\n" + call)
    assert to_read(fold({"a.go": before}, {"a.go": after})) == ["+check(err)"]


@pytest.mark.parametrize(("name", "around"), [("a.py", "{}"), ("a.go", "s := `\n{}`\n")])
def test_an_added_line_at_another_depth_is_read_where_depth_has_a_meaning(name, around):
    before, after = checked_calls(zip((1, 1, 1, 2), "abcd", strict=True), "check(err)\n")
    folded = fold({name: around.format(before)}, {name: around.format(after)})
    assert to_read(folded) == ["+\t\tcheck(err)"]


@pytest.mark.parametrize(
    ("above", "below"),
    [("if ok:\n", "    b()\n"), ("if ok:\n    a()\n", "b()\n"), ("if ok:\n", "b()\n")],
)
def test_a_line_that_is_added_outside_its_block_is_read_although_others_got_it_there(above, below):
    before = {f"{n}.py": "a()\nb()\n" for n in range(3)} | {"odd.py": above + below}
    after = {f"{n}.py": "a()\nlog()\nb()\n" for n in range(3)} | {
        "odd.py": f"{above}log()\n{below}"
    }
    folded = fold(before, after)
    assert [folded.name(line) for line in folded.to_read] == ["odd.py"]


def test_a_line_that_is_added_inside_a_moved_block_is_read_although_others_got_it_too():
    before = {f"{n}.py": "a()\nb()\n" for n in range(3)}
    after = {name: text.replace("b", "log()\nb") for name, text in before.items()}
    moved = PAYS.replace("pay_the_c", "log()\npay_the_c")
    folded = fold(before | {"x.py": OTHER + PAYS}, after | {"x.py": OTHER, "y.py": moved})
    assert [(folded.name(line), line.at) for line in folded.to_read] == [("y.py", 2)]


def test_a_lone_line_that_is_added_at_several_depths_is_read():
    before = "".join(f"next({n})\n" for n in range(4))
    after = "".join(f"next({n})\n" + "\t" * n + "return nil\n" for n in range(4))
    assert not fold({"a.go": before}, {"a.go": after}).folds


def test_a_word_that_is_put_before_different_calls_folds():
    before = "".join(f"{name}()\n" for name in NAMES)
    folded = fold({"a.py": before}, {"a.py": textwrap.indent(before, "await ")})
    assert summaries(folded) == ["repeated: “await ” put at a line's start, 4 times in 1 file"]
    assert replay(folded) == {"a.py": textwrap.indent(before, "await ")}


@pytest.mark.parametrize(
    ("name", "around", "folds"),
    [
        ("a.rs", "{}", True),
        ("a.py", "{}", False),
        ("a.txt", "{}", False),
        ("a.rs", '"\n{}"\n', False),
    ],
)
def test_a_substitution_folds_at_a_new_depth_only_where_depth_means_nothing(name, around, folds):
    folded = fold({name: around.format(USES)}, {name: around.format(deeper(renamed(USES)))})
    assert len(folded.to_read) == (0 if folds else 10)


def test_a_substitution_folds_in_a_python_block_that_moves_to_another_depth():
    block = CHECKS + USES + PAYS
    moved = "def f():\n" + deeper(renamed(block))
    folded = fold({"a.py": OTHER + block, "b.py": "\n"}, {"a.py": OTHER, "b.py": "\n" + moved})
    assert [row for row in to_read(folded) if row[0] == "+"] == [
        "+def f():",
        "+    check_the_a(account, amount)",
    ]


def test_a_copy_may_open_with_signs_alone():
    header = "/*\n" + textwrap.indent(CHECKS, " * ") + " */\n"
    folded = fold({}, {"A.java": header + "int a;\n", "B.java": header + "int b;\n"})
    assert summaries(folded) == ["copied: 7 lines, A.java:1 → B.java:1"]


def test_an_argument_that_is_added_in_another_place_than_usual_is_read():
    others = "".join(f"call_{n}(a)\n" for n in range(12))
    before = others + "".join(f"save(b{n})\n" for n in range(4))
    after = others.replace(")", ", _)") + "".join(f"save(_, b{n})\n" for n in range(3))
    folded = fold({"a.py": before}, {"a.py": after + "save(b3, _)\n"})
    assert to_read(folded) == ["-save(b3)", "+save(b3, _)"]


def test_a_block_that_moves_to_a_file_with_other_line_ends_folds_but_for_its_strings():
    block = CHECKS + 'text = """\n"""\n' + PAYS
    before = {"a.py": (OTHER + block).replace("\n", "\r\n")}
    after = {"a.py": OTHER.replace("\n", "\r\n"), "b.py": block}
    folded = fold(before, after)
    assert summaries(folded) == ["moved: 11 lines, a.py:13 → b.py:1, CRLF → LF"]
    assert to_read(folded) == ['-text = """\r', '+text = """']
    assert replay(folded) == after


IMPORTS = {
    "py": ("from pkg import {}\n", "{}.run()\n"),
    "ts": ("import {{ {0} }} from 'pkg/{0}';\n", "{}.run();\n"),
    "java": ("import pkg.{};\n", "{}.run();\n"),
    "rs": ("use pkg::{};\n", "{}::run();\n"),
    "go": ('import "pkg/{}"\n', "{}.Run()\n"),
}


def moved_with_imports(suffix, change=lambda text: text):
    """The uses of two names go to a new file. One of them is also used where they came from."""
    head, use = ({n: form.format(n) for n in ("aa", "bb", "cc")} for form in IMPORTS[suffix])
    block, rest = CHECKS + use["aa"] + use["bb"], OTHER + use["bb"] + use["cc"]
    before = {f"old/a.{suffix}": "".join(head.values()) + "\n" + rest + block}
    return before, {
        f"old/a.{suffix}": head["bb"] + head["cc"] + "\n" + rest,
        f"new/b.{suffix}": change(head["aa"] + head["bb"] + "\n" + block),
    }


@pytest.mark.parametrize("suffix", IMPORTS)
def test_imports_that_follow_moved_code_fold(suffix):
    before, after = moved_with_imports(suffix)
    folded = fold(before, after)
    assert "imports: 3 imports that came or went with their uses, in 2 files" in summaries(folded)
    assert (to_read(folded), replay(folded)) == ([], after)


@pytest.mark.parametrize("suffix", IMPORTS)
@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("pkg", "elsewhere", 1),
        lambda text: re.sub(r"\A(.*\n)(.*\n)", r"\2\1", text),
        lambda text: re.sub(r"(?m)^aa.*\n", "", text),
    ],
    ids=["from another place", "in another order", "unused"],
)
def test_an_import_that_does_more_than_follow_its_uses_is_read(suffix, change):
    read = to_read(fold(*moved_with_imports(suffix, change)))
    assert any(re.match(r"\+(from|import|use) .*aa", row) for row in read)


def test_an_import_that_leaves_a_package_is_read_since_others_may_take_it_from_there():
    before, after = (
        {name.replace("a.py", "__init__.py"): text for name, text in side.items()}
        for side in moved_with_imports("py")
    )
    assert "-from pkg import aa" in to_read(fold(before, after))


def test_a_relative_import_is_read_in_another_folder():
    before, after = (
        {name: text.replace("pkg", ".pkg") for name, text in side.items()}
        for side in moved_with_imports("py")
    )
    assert "+from .pkg import aa" in to_read(fold(before, after))
    after["old/b.py"] = after.pop("new/b.py")
    assert to_read(fold(before, after)) == []


def test_a_removed_import_is_read_if_its_name_is_still_there_or_never_was():
    names = ["aa", "bb", "cc", "in_a_string", "never_used"]
    head = "".join(f"import {name}\n" for name in names)
    stays = OTHER + 'f"{in_a_string.x}"\n'
    folded = fold({"a.py": head + stays + "aa(bb, cc, in_a_string)\n"}, {"a.py": stays})
    assert to_read(folded)[:-1] == ["-import in_a_string", "-import never_used"]


def test_an_import_is_read_if_the_changed_files_have_its_name_from_two_places():
    before, after = moved_with_imports("py")
    before["c.py"], after["c.py"] = ("from other import aa\n" + text for text in ("", "aa()\n"))
    assert "+from pkg import aa" in to_read(fold(before, after))


@pytest.mark.parametrize("is_copy", [False, True])
@pytest.mark.parametrize(
    ("was", "now"),
    [
        ("", "from gzip import open\n"),
        ("def open(): ...\n", "from gzip import open\n"),
        ("from lzma import (\n    open,\n)\n", "from gzip import open\n"),
        ("from .files import open\n", "from .files import open\n"),
        ("from os import popen as open\n", "from os import fdopen as open\n"),
    ],
)
def test_an_import_that_gives_a_name_in_a_moved_block_another_meaning_is_read(was, now, is_copy):
    head, block = "import aa\nimport bb\nimport cc\n", CHECKS + "open(aa, bb, cc)\n"
    stays = was + "open()\n" + OTHER
    before = {"old/a.py": head + stays + block, "new/c.py": now}
    after = {
        "old/a.py": before["old/a.py"] + "more()\n" if is_copy else stays,
        "new/b.py": head + now + "\n" + block,
        "new/c.py": now + "more()\n",
    }
    assert to_read(fold(before, after)).count("+" + now.strip()) == 1
    assert "+import aa" not in to_read(fold(before, after))


def test_an_import_that_its_moved_uses_leave_behind_is_read():
    before, after = moved_with_imports("py", lambda text: text.partition("\n")[2])
    before["c.py"], after["c.py"] = "import x\nimport y\nimport z\n" + PAYS + "x(y, z)\n", PAYS
    read = to_read(fold(before, after))
    assert "-from pkg import aa" in read and "-import x" not in read


def test_a_removed_import_that_hands_its_attribute_to_the_next_is_read():
    rest = "use x::kept;\nuse y::bb;\nuse y::cc;\nuse y::dd;\n" + OTHER + "aa(bb, cc, dd);\n"
    before, after = "#[cfg(test)]\nuse x::aa;\n" + rest, "#[cfg(test)]\nuse x::kept;\n" + OTHER
    assert to_read(fold({"a.rs": before}, {"a.rs": after})) == ["-use x::aa;", "-aa(bb, cc, dd);"]


def test_a_line_that_keeps_one_of_its_old_names_is_read():
    before = USES + "pair = load_user(1), load_user(2)\n"
    folded = fold({"a.py": before}, {"a.py": renamed(before[:-14]) + before[-14:]})
    assert to_read(folded)[1] == "+pair = fetch_account(1), load_user(2)"


def test_a_few_like_changes_of_an_operator_are_each_read():
    before = "".join(f"{name} < {name}_limit\n" for name in "abcd")
    assert not fold({"a.py": before}, {"a.py": before.replace("<", "<=")}).folds
    assert not fold({"a.py": before}, {"a.py": before.replace(" <", ", _ <")}).folds


def test_a_few_like_changes_of_an_operator_are_read_although_each_follows_one_name():
    before = "".join(f"if err := step{n}(); err != nil {{\n}}\n" for n in range(3))
    assert not fold({"a.go": before}, {"a.go": before.replace("!=", "==")}).folds


def test_the_old_name_is_found_where_it_is_still_used():
    def search(words):
        assert [*words] == ["load_user"]
        return [("far.py", 7, "load_user(1)"), ("CHANGELOG.md", 1, "Add load_user")]

    stale = "preload_user()\nhook = load_user\n"
    folded = fold({"a.py": USES + stale}, {"a.py": renamed(USES) + stale}, search=search)
    assert [(f.kind, f.path, f.line) for f in folded.findings] == [
        ("missed_rename", "a.py", 7),
        ("missed_rename", "far.py", 7),
    ]


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.py", "x=f(a,b)\n", "x = f(\n    a,\n    b\n)\n"),
        ("a.py", "x = f(a)\n", "x = f(\n    a,\n)\n"),
        ("a.ts", "x = [{a}]\n", "x = [\n  {\n    a,\n  },\n]\n"),
        ("a.py", "a = 1\nb = 2\n", "a = 1\n\n\nb = 2   \n"),
        ("a.py", "a = 'x'\nb = 2\n", "a = 'x'\r\nb = 2\r\n"),
        ("a.js", "if (a) {\n  if (b) {\n    c()\n  }\n}\n", None),
        ("a.go", "type A struct {\n\tb int\n}\n", "type A struct {\n\tb    int\n}\n"),
        ("a.rs", "fn f<'a>(x:&'a str) {}\n", "fn f<'a>(\n    x: &'a str\n) {\n}\n"),
        ("A.java", "/**\n * Adds.\n */\nint a;\n", "  /**\n   * Adds.\n   */\n  int a;\n"),
        ("a.json", '{"a":[1,2]}\n', '{\n  "a": [1, 2]\n}\n'),
    ],
)
def test_layout_alone_folds(name, before, after):
    folded = fold({name: before}, {name: after or before.replace("  ", "    ")})
    assert ([fold.kind for fold in folded.folds], to_read(folded)) == (["layout"], [])


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.py", "if a:\n    b()\n    c()\n", "if a:\n    b()\nc()\n"),
        (
            "a.py",
            "if a:\n    b()\n" + re.sub("(?m)^(?=.)", "    ", USES),
            "if a:\n    b()\n" + USES,
        ),
        ("a.py", "a = 'x y'\n", "a = 'x  y'\n"),
        ("a.py", 'a = """\nx = 1\n"""\n', 'a = """\nx  = 1\n"""\n'),
        ("a.py", 'a = """\nx\ny\n"""\n', 'a = """\nx\n\ny\n"""\n'),
        ("a.py", 'a = f"{b["x y"]}"\n', 'a = f"{b["x  y"]}"\n'),
        ("a.py", "a\n(b)\n", "a(b)\n"),
        ("a.py", "a = (b)\n", "a = (\nb,\n)\n"),
        ("a.py", "return(b)\n", "return(\nb,\n)\n"),
        ("a.py", "a = c[b]\n", "a = c[\nb,\n]\n"),
        ("a.js", "a = [b,]\n", "a = [\nb,,\n]\n"),
        ("a.json", "[1]\n", "[\n1,\n]\n"),
        ("a.rs", "type A = &'a(B);\n", "type A = &'a(\nB,\n);\n"),
        ("a.rs", "quote! {\n  a: b,\n}\n", "quote! {\n  a: b\n}\n"),
        ("a.py", "a = 1  # b\nc\n", "a = 1  # b c\n"),
        ("a.py", "a()  # noqa\nb()\n", "a()\n# noqa\nb()\n"),
        ("a.yaml", "a:\n  b: 1\n  c: 2\n", "a:\n  b: 1\nc: 2\n"),
        ("Makefile", "a:\n\tb\n", "a:\n    b\n"),
        ("a.sh", "rm -r /tmp/a\n", "rm -r / tmp/a\n"),
        ("a.js", "return a\n", "return\na\n"),
        ("a.js", "a = /x y/\n", "a = /x  y/\n"),
        ("a.js", "a = b / c + '/ d'\n", "a = b / c + '/  d'\n"),
        ("a.js", "a = `${b ? `x y` : c}`\n", "a = `${b ? `x  y` : c}`\n"),
        ("a.jsx", "a = <b>x</b>\n", "a = <b> x</b>\n"),
        ("a.c", "a = b - -c;\n", "a = b --c;\n"),
        ("a.c", "#define A (x)\n", "#define A(x)\n"),
        ("a.go", "a := `\n x\n`\n", "a := `\n  x\n`\n"),
        ("a.rs", 'let a = r#"x " y z"#;\n', 'let a = r#"x " y  z"#;\n'),
    ],
)
def test_white_space_with_a_meaning_is_read(name, before, after):
    assert not fold({name: before}, {name: after}).folds


def test_one_line_of_layout_between_two_that_are_read_is_read_too():
    before, after = "  name: a,\n  width: 1,\n  kind: B,\n", "name: c,\nwidth: 1,\nkind: D,\n"
    assert not fold({"a.rs": before}, {"a.rs": after}).folds


def test_a_changed_line_of_a_copy_does_not_pass_for_the_layout_of_a_removed_line():
    block = CHECKS + "width(0);\nend(block);\n"
    before = {"a.rs": block, "b.rs": "  gone();\n  width(1);\n  too();\n"}
    after = {"a.rs": block + "\nmore();\n", "b.rs": block.replace("(0)", "(1)")}
    assert "+width(1);" in to_read(fold(before, after))


def test_layout_is_not_folded_where_only_parts_of_a_file_are_known():
    assert not fold({"a.py": "a=1\n"}, {"a.py": "a = 1\n"}, partial={"a.py": "a.py"}).folds


def test_files_come_in_reading_order_and_generated_ones_are_marked_as_unproved():
    names = ["src/z.py", "a.test.js", "tests/a.py", "README.md", "docs/a.txt", "uv.lock"]
    folded = fold({}, {name: f"{name}\n" for name in sorted(names)})
    assert [file.diff.name for file in folded.files] == names
    assert summaries(folded) == ["generated: uv.lock, 1 line, unproved: folded by its name"]


def test_a_file_that_only_says_that_it_is_generated_is_read():
    header = "// Code generated by stringer. DO NOT EDIT.\n"
    assert not fold({"a.go": header + "a\n"}, {"a.go": header + "b\n"}).folds


def test_a_last_comma_folds_only_where_python_reads_the_same_program():
    openings = ["f(", "f (", "(", "not(", "f()(", "[", "f[", "f [", "'a'[", "f()[", "{", "1 in ["]
    items = ["a", "a, b", "*a", "lambda a, b: c", "a: b", "a=b"]
    folded_any = 0
    for opening, item in itertools.product(openings, items):
        closing = {"(": ")", "[": "]", "{": "}"}[opening[-1]]
        before, after = f"x = {opening}{item}{closing}\n", f"x = {opening}\n{item},\n{closing}\n"
        with contextlib.suppress(SyntaxError):
            programs = {ast.dump(ast.parse(text)) for text in (before, after)}
            if not fold({"a.py": before}, {"a.py": after}).to_read:
                folded_any += 1
                assert len(programs) == 1, after
    assert folded_any > 10


@pytest.mark.parametrize(
    ("name", "text", "heading"),
    [
        ("a.py", "class A:\n    def b(\n        c,\n    ):\n        if c:\n            d", "A.b"),
        ("a.py", "def a():\n    pass\nb = 1", ""),
        ("a.go", "func (s *Server) Run(a int) error {\n\tfor {\n\t\tb()", "Run"),
        (
            "a.rs",
            "impl<T> Show for Page<T> {\n    pub(crate) fn show(&self) {\n        a",
            "Page.show",
        ),
        ("A.java", "public class A {\n  List<B> all(int c) {\n    if (c) {\n      d();", "A.all"),
        ("a.ts", "export const run = async (a) => {\n  b()", "run"),
        ("a.ts", "class A {\n  b(c = 1): D {\n    call(e, {\n      f", "A.b"),
        ("A.java", "class A {\n  B run(\n      int c) {\n    return d(\n      e", "A.run"),
        ("a.py", "def a():\n    pass\n# About b", ""),
        ("a.md", "# One\n\n## Two\n\ntext", "Two"),
    ],
)
def test_a_heading_names_the_function_or_class(name, text, heading):
    lines = text.splitlines(keepends=True)
    assert heading_of(name, lines, len(lines) - 1) == heading


def test_a_passage_is_headed_by_the_name_that_its_function_now_has():
    folded = fold({"a.py": "def old():\n    a()\n"}, {"a.py": "def new(b):\n    a()\n"})
    [(_, [passage])] = passages(folded, 2)
    assert passage.heading == "new"


def test_a_removed_line_stays_beside_its_replacement_among_folded_lines():
    uses = "".join(f"a{n} = load_user({n})\n" for n in range(9))
    folded = fold({"a.py": uses + "x = 1\n"}, {"a.py": uses.replace("load", "get") + "x = 2\n"})
    [(_, [passage])] = passages(folded, 1)
    assert [row.kind for row in passage.rows] == ["folded", "removed", "added"]


def kept_without(before, after, kind):
    """The files as they would be with the fold of that kind switched off."""
    diffs, blobs = changes(before, after)
    folded = fold_diffs(diffs, blobs, CancelToken())
    off = switches(folded, next(fold for fold in folded.folds if fold.kind == kind))
    left = {d.name: without_hunks(d, off.get(d.change.path, ()), blobs).after for d in diffs}
    return {name: blobs.get(entry.blob).decode() for name, entry in left.items() if entry}


@pytest.mark.parametrize("suffix", IMPORTS)
def test_a_move_that_is_switched_off_keeps_the_imports_that_went_with_it(suffix):
    before, after = moved_with_imports(suffix)
    assert kept_without(before, after, "moved") == before


def test_a_fold_switches_off_whole_and_leaves_the_other_hunks_on():
    before = {"a.py": USES + OTHER, "old.png": "\0"}
    after = {"a.py": renamed(USES) + OTHER + "last = 1\n", "new.png": "\0"}
    assert kept_without(before, after, "repeated")["a.py"] == USES + OTHER + "last = 1\n"
    assert kept_without(before, after, "renamed") == {"a.py": after["a.py"], "old.png": "\0"}


def test_switching_off_one_end_of_a_move_never_loses_the_code():
    before = {"a.py": OTHER + PARSE, "b.py": USES}
    after = {"a.py": OTHER, "b.py": renamed(USES) + PARSE}
    assert kept_without(before, after, "repeated") == before


def test_folding_can_be_cancelled():
    cancel = CancelToken()
    cancel.cancel()
    with pytest.raises(Cancelled):
        fold_diffs(*changes({"a.py": USES}, {"a.py": renamed(USES)}), cancel)


def random_change(chance):
    names = ["load_user", "user", "user_id", "save", "total", "größe"]

    def line():
        a, b, c = chance.choices(names, k=3)
        shapes = [f"{a} = {b}({c}, {chance.randrange(99)})", f"{a}.{b}('{c} x')", "", "}", f"# {a}"]
        return "    " * chance.randrange(2) + chance.choices(shapes, [6, 3, 1, 1, 1])[0] + "\n"

    before = {
        f"{n}.{chance.choice(['py', 'js', 'txt'])}": [line() for _ in range(30)] for n in "abc"
    }
    after = {name: [*lines] for name, lines in before.items()}
    for _ in range(chance.randint(1, 4)):
        name, other = chance.choices([*after], k=2)
        at, step = chance.randrange(20), chance.randrange(8)
        if step == 0:
            after[f"new_{name}"] = after.pop(name)
        elif step == 1:
            block, after[name][at : at + 8] = after[name][at : at + 8], []
            indent = chance.choice(["", "  "])
            after[other][3:3] = [indent + text for text in block]
        elif step == 3:
            after[other][at:at] = after[name][2:12]
        elif step == 4:
            after[name] = [text.replace("user", "owner") for text in after[name]]
            after[name][at] = after[name][at].replace("(", "(\n").replace(")", ",\n)")
        elif step == 2:
            after[name][at : at + 2] = [line() for _ in range(chance.randrange(3))]
        else:
            swaps = [
                ("user", "owner"),
                ("(", "(db, "),
                (", ", ",\n  "),
                (" = ", "="),
                ("\n", "\r\n"),
                ("    user", "  await user"),
                (" = ", ", err = "),
            ]
            old, new = chance.choice(swaps)
            after = {n: [text.replace(old, new) for text in lines] for n, lines in after.items()}
    end = chance.choice([None, -1])
    return ({n: "".join(lines)[:end] for n, lines in side.items()} for side in (before, after))


def test_replaying_the_folds_and_the_lines_to_read_gives_the_after_bytes():
    kinds = set()
    for seed in range(150):
        before, after = random_change(random.Random(seed))
        folded = fold(before, after)
        kinds.update(fold.kind for fold in folded.folds)
        made = {name: text.encode() for name, text in replay(folded).items()}
        assert made == {name: after.get(name, "").encode() for name in made}, seed
        assert {name for name in after if after[name] != before.get(name)} <= made.keys()
        covered = [*folded.to_read, *(line for fold in folded.folds for line in fold.lines)]
        assert len(covered) == len({*covered})
        rows = [row for _, found in passages(folded, 2) for p in found for row in p.rows]
        shown = [row.line for row in rows if row.kind in ("removed", "added")]
        assert sorted(shown) == sorted(folded.to_read), seed
    assert kinds == {"renamed", "moved", "copied", "layout", "repeated"}


MECHANICAL = {
    "renamed": lambda text: {"b.py": OTHER + text},
    "moved": lambda text: {"a.py": OTHER, "b.py": text},
    "layout": lambda text: {"a.py": OTHER + text.replace("(", "( ").replace("\n", " \n")},
    "repeated": lambda text: {"a.py": OTHER + re.sub(r"(?<!w )\bwords\b", "parts", text)},
}
PLANTS = [
    ("< limit", "<= limit", "<= limit"),
    ("+ 1", "+ 2", "+ 2"),
    ("words, total", "total, words", "total, "),
    ("    report", "report", "+report"),
    ("few words", "few  words", "few  "),
    (
        "    total = sum(map(len, words))\n    report(words, total)\n",
        "    report(words, total)\n    total = sum(map(len, words))\n",
        "total",
    ),
]


@pytest.mark.parametrize("kind", MECHANICAL)
@pytest.mark.parametrize(("old", "new", "sign"), PLANTS)
def test_a_change_of_meaning_inside_a_fold_is_read(kind, old, new, sign):
    before = {"a.py": OTHER + PARSE}
    clean = fold(before, MECHANICAL[kind](PARSE))
    assert ([fold.kind for fold in clean.folds], to_read(clean)) == ([kind], [])
    planted = fold(before, MECHANICAL[kind](PARSE.replace(old, new)))
    assert any(sign in line for line in to_read(planted) if line[0] == "+")


STEPS = "open(door, key);\nenter(hall, slowly);\nswitchOn(light, dim);\nclose(door, key);\n"
CALLS = "".join(f"function f{n}() {{\n  old({n});\n}}\n" for n in range(3))


@pytest.mark.parametrize(
    ("before", "after", "read"),
    [
        (  # One line counts as layout, and the block around it as a move.
            {"a.rs": "knocks+=1\n", "b.rs": OTHER + STEPS},
            {"a.rs": STEPS.replace("\n", "\nknocks += 1\n", 1), "b.rs": OTHER},
            "+open(door, key);",
        ),
        (  # One counts as layout, and the other as a substitution.
            {"a.rs": CALLS + "let a=b+c;\nold(b)\n"},
            {"a.rs": CALLS.replace("old", "fresh") + "fresh(b)\nlet a = b + c;\n"},
            "+fresh(b)",
        ),
        (  # One counts as a substitution, inside a block that came from elsewhere.
            {"a.rs": CALLS + "old(b);\n", "b.rs": OTHER + STEPS},
            {
                "a.rs": CALLS.replace("old", "fresh") + STEPS.replace("\n", "\nfresh(b);\n", 1),
                "b.rs": OTHER,
            },
            "+fresh(b);",
        ),
    ],
)
def test_two_swapped_lines_do_not_hide_in_two_different_folds(before, after, read):
    assert read in to_read(fold(before, after))


def test_blank_lines_do_not_pair_indented_code_with_the_wrong_block():
    blocks = [f"run(step);\nexpect({n});\n" for n in (1, 2, 3)]
    before = "\n".join(blocks)
    after = "setUp\n\n" + textwrap.indent(before.replace("(2)", "(3)"), "  ")
    read = to_read(fold({"a.rs": before + "\nend\n"}, {"a.rs": after}))
    assert {"-expect(2);", "+  expect(3);"} <= {*read} and "+  run(step);" not in read
