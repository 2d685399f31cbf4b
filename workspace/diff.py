"""The diff of a Change: its lines, its hunks, and what lines cannot show."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .blobs import BlobStore
from .changeset import Change, Changeset, Entry, File, Folder, Link
from .files.textfile import EMPTY, TextFile, decode
from .folders import state_folder

JOINING_GAP = 2
"""Runs of changed lines with at most this many lines between them are one hunk."""

ONLY_SPACING = "only white space changes"

_EXACT_CELLS = 200_000_000
"""The shortest diff takes a bit of memory for each pair of lines. Past this, a near one does."""

_MAX_SLIDE = 100
_NOTE = re.compile(r"(projects/[^/]+/)?((?:memory|kb)/.+)")
_NAMED = 8
_PLAIN = b"\t\n\r" + bytes(range(0x20, 0x7F))


@dataclass(frozen=True, slots=True)
class LineChange:
    """Old lines that give way to new lines. Both count from 0, and either may be empty."""

    old: range
    new: range


Hunk = tuple[LineChange, ...]


def find_hunks(old: Sequence[bytes], new: Sequence[bytes]) -> tuple[Hunk, ...]:
    if old == new:
        return ()
    if not (old and new):
        return ((LineChange(range(len(old)), range(len(new))),),)
    hunks: list[list[LineChange]] = []
    for run in _settled(list(_runs(old, new)), old, new):
        if hunks and run.old.start - hunks[-1][-1].old.stop <= JOINING_GAP:
            hunks[-1].append(run)
        else:
            hunks.append([run])
    return tuple(map(tuple, hunks))


def _runs(old: Sequence[bytes], new: Sequence[bytes]) -> Iterator[LineChange]:
    next_old = next_new = 0
    for at_old, at_new in (*_kept_lines(old, new), (len(old), len(new))):
        if at_old > next_old or at_new > next_new:
            yield LineChange(range(next_old, at_old), range(next_new, at_new))
        next_old, next_new = at_old + 1, at_new + 1


def _kept_lines(old: Sequence[bytes], new: Sequence[bytes]) -> Iterator[tuple[int, int]]:
    from rapidfuzz.distance import Indel, Levenshtein

    # The common ends go first, or a blank line among the changes could pair with one far away.
    most = min(len(old), len(new))
    head = next((n for n in range(most) if old[n] != new[n]), most)
    tail = next((n for n in range(most - head) if old[~n] != new[~n]), most - head)
    old_end, new_end = len(old) - tail, len(new) - tail
    # A line that only one side has cannot be kept, so a rewrite leaves little to compare.
    shared = set(old[head:old_end]).intersection(new[head:new_end])
    numbers = {line: n for n, line in enumerate(shared)}  # rapidfuzz would compare only hashes.
    olds = [n for n in range(head, old_end) if old[n] in shared]
    news = [n for n in range(head, new_end) if new[n] in shared]
    sides = [numbers[old[n]] for n in olds], [numbers[new[n]] for n in news]
    exact = len(olds) * len(news) <= _EXACT_CELLS
    steps = Indel.opcodes(*sides) if exact else Levenshtein.opcodes(*sides, score_hint=64)

    yield from zip(range(head), range(head), strict=True)
    for step in steps:
        if step.tag == "equal":
            kept = olds[step.src_start : step.src_end], news[step.dest_start : step.dest_end]
            yield from zip(*kept, strict=True)
    yield from zip(range(old_end, len(old)), range(new_end, len(new)), strict=True)


def _settled(
    runs: list[LineChange], old: Sequence[bytes], new: Sequence[bytes]
) -> list[LineChange]:
    """Lines added or removed among their like fit in several places. Takes the best of them."""
    settled: list[LineChange] = []
    for index, run in enumerate(runs):
        following = runs[index + 1] if index + 1 < len(runs) else None
        while True:  # Joined to the run above, it may slide further, as across two blank lines.
            if not (run.old and run.new):
                above = run.old.start - (settled[-1].old.stop if settled else 0)
                below = (following.old.start if following else len(old)) - run.old.stop
                lines, block = (new, run.new) if run.new else (old, run.old)
                shifts = _shifts(lines, block, above, below)
                if settled and -above in shifts:
                    shift = -above
                elif following and below in shifts:
                    shift = below
                else:
                    shift = min(shifts, key=lambda n: (_awkwardness(lines, _moved(block, n)), -n))
                run = LineChange(_moved(run.old, shift), _moved(run.new, shift))
            if not (settled and settled[-1].old.stop == run.old.start):
                break
            last = settled.pop()
            run = LineChange(
                range(last.old.start, run.old.stop), range(last.new.start, run.new.stop)
            )
        settled.append(run)
    return settled


def _shifts(lines: Sequence[bytes], block: range, above: int, below: int) -> range:
    up = down = 0
    above, below = min(above, _MAX_SLIDE), min(below, _MAX_SLIDE)
    while up < above and lines[block.start - up - 1] == lines[block.stop - up - 1]:
        up += 1
    while down < below and lines[block.start + down] == lines[block.stop + down]:
        down += 1
    return range(-up, down + 1)


def _moved(block: range, shift: int) -> range:
    return range(block.start + shift, block.stop + shift)


def _awkwardness(lines: Sequence[bytes], block: range) -> int:
    """Lowest where both edges of a block follow a blank line and precede a shallow one."""
    cost = 0
    for edge in (block.start, block.stop):
        if 0 < edge < len(lines):
            line = lines[edge]
            cost += len(line) - len(line.lstrip()) + (2 if lines[edge - 1].strip() else 0)
    return cost


_NO_SPACE = str.maketrans("", "", " \t\r\n")


@dataclass(frozen=True, slots=True)
class FileDiff:
    change: Change
    name: str
    old_lines: Sequence[str]
    """The whole file; each line has its end. Empty for what is not text."""
    new_lines: Sequence[str]
    hunks: tuple[Hunk, ...]
    notes: tuple[str, ...]
    """What the lines do not show: a mode, a link's target, binary content, an encoding."""
    binary: bool = False
    line_ends_changed: bool = False

    @property
    def added(self) -> int:
        return sum(len(run.new) for hunk in self.hunks for run in hunk)

    @property
    def removed(self) -> int:
        return sum(len(run.old) for hunk in self.hunks for run in hunk)


def display_name(path: str | Path, project: Path) -> str:
    """Relative inside the project, absolute outside it."""
    name = str(Path(path))
    return "." if name == str(project) else name.removeprefix(os.path.join(project, ""))


def name_for_people(path: str, project: Path) -> str:
    """As `display_name`, but a note in the state folder goes by whose it is."""
    if os.path.isabs(name := display_name(path, project)):
        state = Path(os.path.realpath(state_folder()))
        if note := _NOTE.fullmatch(display_name(name, state)):
            return f"({'project' if note[1] else 'user'}) {note[2]}"
    return name


def name_some(paths: Iterable[str], project: Path) -> str:
    """The first few, and how many more there are."""
    ordered = sorted(paths)
    names = ", ".join(name_for_people(path, project) for path in ordered[:_NAMED])
    return f"{names} and {len(ordered) - _NAMED:,} more" if len(ordered) > _NAMED else names


def diff_changeset(changeset: Changeset, blobs: BlobStore, project: Path) -> tuple[FileDiff, ...]:
    return tuple(diff_change(change, blobs, project) for change in worth_showing(changeset))


def worth_showing(changeset: Changeset) -> list[Change]:
    """Every change, except for folders that only come or go with their contents."""
    holders = {os.path.dirname(change.path) for change in changeset}
    return [c for c in changeset if not (c.path in holders and _makes_or_removes_folder(c))]


def diff_change(change: Change, blobs: BlobStore, project: Path) -> FileDiff:
    old, new = _text_of(change.before, blobs), _text_of(change.after, blobs)
    notes = _entry_notes(change)
    binary, line_ends_changed = old is None or new is None, False
    if binary:
        sizes = (len(blobs.get(e.blob)) for e in (change.before, change.after) if type(e) is File)
        notes.append("binary, " + " → ".join(f"{size:,} bytes" for size in sizes))
    both_text = old and new and type(change.before) is type(change.after) is File
    old, new = old or EMPTY, new or EMPTY
    hunks = find_hunks(old.raw_lines(), new.raw_lines())
    if both_text:
        if bool(old.bom) != bool(new.bom):
            notes.append(f"byte order mark {'added' if new.bom else 'removed'}")
        if old.encoding != new.encoding and hunks and _recoded(old, new):
            notes.append(f"encoding {old.encoding} → {new.encoding}")
            # Taking only some of its hunks would leave the file in two encodings.
            hunks = (tuple(run for hunk in hunks for run in hunk),)
        before, after = _line_ends(old.text), _line_ends(new.text)
        line_ends_changed = bool(before and after and before != after)
        ends = [f"line ends {before} → {after}"] if line_ends_changed else []
        ends += _final_newline_notes(old.text, new.text)
        notes += ends or _spacing_notes(old.text, new.text)
    elif "\r\n" in new.text:
        notes.append(f"{_line_ends(new.text)} line ends")
    name = name_for_people(change.path, project)
    return FileDiff(
        change, name, old.lines(), new.lines(), hunks, tuple(notes), binary, line_ends_changed
    )


def without_hunks(diff: FileDiff, left_out: Collection[int], blobs: BlobStore) -> Change:
    """The change with the hunks at those indexes left out. With all of them, it is empty."""
    change = diff.change
    if not left_out:
        return change
    if len(set(left_out)) >= len(diff.hunks):
        return replace(change, after=change.before)
    old, new = _text_of(change.before, blobs), _text_of(change.after, blobs)
    assert old and new and isinstance(change.after, File), "only text has several hunks"
    old_lines, lines = old.raw_lines(), new.raw_lines()
    for index in sorted(set(left_out), reverse=True):
        for run in reversed(diff.hunks[index]):
            lines[run.new.start : run.new.stop] = old_lines[run.old.start : run.old.stop]
    blob = blobs.put(new.bom + b"".join(lines))
    return replace(change, after=replace(change.after, blob=blob))


def _text_of(entry: Entry, blobs: BlobStore) -> TextFile | None:
    if not isinstance(entry, File):
        return EMPTY
    data = blobs.get(entry.blob)
    # Plain ASCII reads the same in any encoding, and the detector is most of a diff's time.
    is_plain = not data.translate(None, _PLAIN)
    return TextFile(data.decode(), "utf-8", b"", data) if is_plain else decode(data)


def _makes_or_removes_folder(change: Change) -> bool:
    return {type(change.before), type(change.after)} == {Folder, type(None)}


def _entry_notes(change: Change) -> list[str]:
    before, after = change.before, change.after
    if before is None:
        return [f"new {_describe(after)}"]
    if after is None:
        return [f"deleted {_describe(before)}"]
    if isinstance(before, Link) or isinstance(after, Link) or before.kind != after.kind:
        return [f"{_describe(before)} → {_describe(after)}"]
    return [f"mode {before.mode:o} → {after.mode:o}"] if before.mode != after.mode else []


def _describe(entry: Entry) -> str:
    if isinstance(entry, Link):
        return f"link to {entry.target}"
    if isinstance(entry, File):
        return "executable file" if entry.mode & 0o111 else "file"
    return "folder"


def _recoded(old: TextFile, new: TextFile) -> bool:
    """Whether old lines would read differently among the new ones."""
    if not (old.bom or new.bom) and (old.body.isascii() or new.body.isascii()):
        return False
    # The guess for a legacy encoding can change with any edit, so go by the bytes that stay.
    kept = set(old.raw_lines()).intersection(new.raw_lines())
    if any(not line.isascii() for line in kept):
        return False
    return old.body.decode(new.encoding, "replace") != old.text


def _final_newline_notes(old: str, new: str) -> list[str]:
    if old and new and old.endswith("\n") != new.endswith("\n"):
        return ["final newline " + ("removed" if old.endswith("\n") else "added")]
    return []


def _spacing_notes(old: str, new: str) -> list[str]:
    only_spacing = old != new and old.translate(_NO_SPACE) == new.translate(_NO_SPACE)
    return [ONLY_SPACING] if only_spacing else []


def _line_ends(text: str) -> str:
    crlf = text.count("\r\n")
    counts = {"LF": text.count("\n") - crlf, "CRLF": crlf}
    return " and ".join(name for name, count in counts.items() if count)
