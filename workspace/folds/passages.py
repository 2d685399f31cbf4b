"""The lines to read, in passages with a heading and a little context, for any front end."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, NamedTuple

from ..wording import count
from .headings import heading_of
from .result import Folded, FoldedFile, Line, Piece


class Row(NamedTuple):
    kind: Literal["same", "folded", "removed", "added"]
    """"same" and "folded" are context, as it reads after the change."""
    line: Line


@dataclass(frozen=True, slots=True)
class Passage:
    heading: str
    """Its function or class, if it has one."""
    rows: tuple[Row, ...]
    moved_from: Line | None
    """For an edit inside a moved block. Its removed lines are shown here, at the new place."""


def passages(folded: Folded, context: int) -> Iterator[tuple[FoldedFile, list[Passage]]]:
    """Each file, in reading order. Every line to read is in exactly one passage."""
    brought: dict[Line, list[Line]] = defaultdict(list)
    origins: dict[Line, Line] = {}
    elsewhere: set[Line] = set()
    unread = set(folded.to_read)
    for edit in (edit for fold in folded.folds for edit in fold.edits):
        for line in unread.intersection(edit.lines()) - elsewhere:
            origins[line] = Line(edit.old_file, "old", edit.old.start)
            if line.side == "old":
                brought[Line(edit.new_file, "new", edit.new.start)].append(line)
                elsewhere.add(line)
    wanted = {line.file for line in (*unread, *brought)}
    in_place = (p for f in folded.folds if f.kind in ("layout", "repeated") for p in f.pieces)
    pairs = {(p.new_file, p.new.stop): p for p in in_place if p.old and p.new}
    for index, file in enumerate(folded.files):
        rows: list[Row] = []
        for line, changed in _lines(index, file, pairs) if index in wanted else ():
            rows += (Row("removed", old) for old in sorted(brought.get(line, ())))
            if line.side == "new":
                rows.append(
                    Row("added" if line in unread else "folded" if changed else "same", line)
                )
            elif line in unread and line not in elsewhere:
                rows.append(Row("removed", line))
        yield file, [*_cut(folded, rows, context, origins)]


def gap_between(above: Line, below: Line) -> str:
    """What stands for a block that is left out between two removed lines, which has no new
    lines to mark its place. Without it they would read as neighbours."""
    size = below.at - above.at - 1
    is_block = above[:2] == below[:2] == (above.file, "old") and size > 2
    return f"⋯ {count(size, 'line')}" * is_block


def _lines(
    index: int, file: FoldedFile, pairs: dict[tuple[int, int], Piece]
) -> Iterator[tuple[Line, bool]]:
    """The whole file as a unified diff, and whether each line changed.

    A run is cut after each of the folded `pairs`, so that a removed line stays by its replacement.
    """
    done = 0
    for run in file.runs():
        yield from ((Line(index, "new", at), False) for at in range(done, run.new.start))
        old, new = run.old.start, run.new.start
        for piece in filter(None, [pairs.get((index, at + 1)) for at in run.new]):
            if piece.old_file == index and old < piece.old.stop <= run.old.stop:
                part = Piece(index, range(old, piece.old.stop), index, range(new, piece.new.stop))
                yield from ((line, True) for line in part.lines())
                old, new = piece.old.stop, piece.new.stop
        rest = Piece(index, range(old, run.old.stop), index, range(new, run.new.stop))
        yield from ((line, True) for line in rest.lines())
        done = run.new.stop
    yield from ((Line(index, "new", at), False) for at in range(done, len(file.diff.new_lines)))


def _cut(
    folded: Folded, rows: list[Row], context: int, origins: dict[Line, Line]
) -> Iterator[Passage]:
    changes = [n for n, row in enumerate(rows) if row.kind in ("removed", "added")]
    near = {at for n in changes for at in range(n - context, n + context + 1)}
    for is_shown, group in groupby(enumerate(rows), lambda numbered: numbered[0] in near):
        if is_shown:
            shown = tuple(row for _, row in group)
            lines = [row.line for row in shown if row.kind in ("removed", "added")]
            # The heading goes by the new text where it can, as the line's number does.
            filled = (line for line in lines if folded.text(line).strip())
            first = min(filled, key=lambda line: line.side == "old", default=lines[0])
            text = folded.files[first.file].text(first.side)
            moved_from = next((origins[line] for line in lines if line in origins), None)
            yield Passage(heading_of(folded.name(first), text, first.at), shown, moved_from)
