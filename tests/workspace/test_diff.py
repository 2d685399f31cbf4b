import codecs
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.workspace.blobs import BlobStore
from sayso.workspace.changeset import Change, File, Link
from sayso.workspace.diff import diff_change, find_hunks, without_hunks


@pytest.fixture(scope="module")
def blobs(tmp_path_factory):
    return BlobStore(tmp_path_factory.mktemp("blobs"))


def diff_of(blobs, old, new, mode=0o644):
    change = Change("/p/f", File(blobs.put(old), 0o644), File(blobs.put(new), mode))
    return diff_change(change, blobs, Path("/p"))


ENCODINGS = [
    (b"", "utf-8"),
    (b"", "cp1252"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
]


@given(
    edits=st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2), st.booleans()), max_size=6),
    encoding=st.sampled_from(ENCODINGS),
    ends=st.sampled_from([["\n"], ["\r\n"], ["\n", "\r\n"]]),
    final_newline=st.booleans(),
)
def test_any_subset_of_hunks_gives_exactly_those_changes(
    blobs, edits, encoding, ends, final_newline
):
    edits = [edit for edit in edits if edit[0] or edit[1]]

    def version(taken):
        lines = []
        for at, (removed, added, _) in enumerate(edits):
            lines += [f"el señor está aquí {at}.{n}" for n in range(3)]
            word, count = ("después", added) if at in taken else ("antes", removed)
            lines += [f"{word} {at}.{n}" for n in range(count)]
        text = "".join(line + ends[ord(line[-1]) % len(ends)] for line in lines)
        text += "fin" + (ends[0] if final_newline else "")
        return encoding[0] + text.encode(encoding[1])

    everything = set(range(len(edits)))
    taken = {at for at, edit in enumerate(edits) if edit[2]}
    diff = diff_of(blobs, version(set()), version(everything))
    assert len(diff.hunks) == len(edits)
    assert blobs.get(without_hunks(diff, everything - taken, blobs).after.blob) == version(taken)


LINES = st.lists(st.sampled_from([b"a\n", b"b\n", b"\n", b"  c\n", b"a\r\n"]), max_size=25)


@pytest.mark.parametrize("exact_cells", [0, 10_000])
@given(old=LINES, new=LINES)
def test_the_runs_turn_the_old_lines_into_the_new(exact_cells, old, new):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sayso.workspace.diff._EXACT_CELLS", exact_cells)
        runs = [run for hunk in find_hunks(old, new) for run in hunk]
    forwards, backwards = list(old), list(new)
    for run in reversed(runs):
        assert run.old or run.new
        forwards[run.old.start : run.old.stop] = new[run.new.start : run.new.stop]
        backwards[run.new.start : run.new.stop] = old[run.old.start : run.old.stop]
    assert (forwards, backwards) == (new, old)


def test_a_line_that_stays_is_not_shown_as_changed(blobs):
    diff = diff_of(blobs, b"gone\nstays\n", b"stays\nfresh\n")
    assert (diff.added, diff.removed) == (1, 1)


def test_a_new_function_is_shown_from_its_first_line(blobs):
    first, second, third = (b"@cache\ndef %c():\n    pass\n\n" % name for name in b"abc")
    diff = diff_of(blobs, first + third, first + second + third)
    ((run,),) = diff.hunks
    assert "".join(diff.new_lines[n] for n in run.new) == second.decode()


@pytest.mark.parametrize(
    ("old", "new", "note"),
    [
        (b"a\nb\n", b"a\r\nb\r\n", "line ends LF → CRLF"),
        (b"a\r\nb\r\n", b"a\r\nb\n", "line ends CRLF → LF and CRLF"),
        (b"a\n", b"a", "final newline removed"),
        (b"a", b"a\n", "final newline added"),
        (b"\ta\n", b"    a\n", "only white space changes"),
        (b"a\n", codecs.BOM_UTF8 + b"a\n", "byte order mark added"),
        (b"\0\1", b"\0\1\2", "binary, 2 bytes → 3 bytes"),
    ],
)
def test_what_lines_hardly_show_is_said_in_words(blobs, old, new, note):
    assert diff_of(blobs, old, new).notes == (note,)


def test_a_change_of_encoding_cannot_be_taken_in_part(blobs):
    text = "el señor está aquí\n" + "x\n" * 9 + "mañana será después\n"
    diff = diff_of(blobs, text.encode("cp1252"), text.encode())
    assert len(diff.hunks) == 1
    assert diff.notes[0].endswith("→ utf-8")


def test_a_change_without_hunks_is_taken_or_left_whole(blobs):
    diff = diff_of(blobs, b"a\n", b"a\n", mode=0o755)
    assert diff.notes == ("mode 644 → 755",)
    assert without_hunks(diff, (), blobs) == diff.change
    assert without_hunks(diff, {0}, blobs).after == diff.change.before


def test_a_link_shows_its_target(blobs):
    diff = diff_change(Change("/p/l", None, Link("../key")), blobs, Path("/p"))
    assert (diff.name, diff.notes) == ("l", ("new link to ../key",))


def test_an_edit_before_blank_lines_marks_none_of_them_though_the_file_has_other_changes(blobs):
    diff = diff_of(blobs, b"a\nb\nold\n\n\nc\nd\n", b"A\nb\none\n\ntwo\n\n\nc\nD\n")
    _, run, _ = (run for hunk in diff.hunks for run in hunk)
    assert (run.old, run.new) == (range(2, 3), range(2, 5))
