"""Shows what a move would hide, where the line diff keeps one of its lines as an unrelated one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from ...diff import LineChange
from ..result import SIDES, Fold, FoldedFile, Line, Piece, give_back
from ..tokens import indentation_is_free
from .shifts import indent_shift

_IN_SIGHT = 2


def _twins(files: Sequence[FoldedFile]) -> Callable[[Line], Line | None]:
    """Gives an unchanged line as it stands on the other side."""

    @cache
    def of_file(index: int) -> dict[Line, Line]:
        kept = ([Line(index, side, at) for at in files[index].unchanged(side)] for side in SIDES)
        return {a: b for pair in zip(*kept, strict=True) for a, b in (pair, pair[::-1])}

    return lambda line: of_file(line.file).get(line)


def give_back_strays(files: Sequence[FoldedFile], moves: Sequence[Fold]) -> Iterator[Fold]:
    """A block's sign that is still at its other end, as a `/**` that was left behind, is read.

    It is no stray if it now belongs to another move, or stands beside a line that is read.
    """
    moved = {line for move in moves for piece in move.pieces for line in piece.lines()}
    changed = {line for move in moves for line in move.lines}
    twin_of = _twins(files)

    def is_stray(line: Line) -> bool:
        if line in changed or not files[line.file].text(line.side)[line.at].strip():
            return False
        if not (twin := twin_of(line)):
            return True
        near = range(twin.at - _IN_SIGHT, twin.at + _IN_SIGHT + 1)
        return twin not in moved and files[twin.file].unfolded[twin.side].isdisjoint(near)

    for move in moves:
        strays: set[Line] = set()
        for old_file, old, new_file, new, _ in move.pieces:
            for a, b in zip(old, new, strict=True):
                pair = Line(old_file, "old", a), Line(new_file, "new", b)
                strays.update(pair if any(map(is_stray, pair)) else ())
        give_back(files, strays.intersection(move.lines))
        yield replace(move, lines=tuple(line for line in move.lines if line not in strays))


def unkeep_new_depths(files: list[FoldedFile], moves: Sequence[Fold]) -> None:
    """A line that leaves its moved block's depth has changed, whatever stood there before."""
    twin_of = _twins(files)
    found = (n for move in moves for edit in move.edits for n in _at_new_depth(files, move, edit))
    for old, new in {(twin, line) for line in found if (twin := twin_of(line))}:
        file = files[new.file]
        hunks = [*file.diff.hunks]
        number = file.hunk_at("new", new.at)
        run = LineChange(range(old.at, old.at + 1), range(new.at, new.at + 1))
        runs = sorted([*hunks[number], run], key=lambda run: run.old.start + run.new.start)
        hunks[number] = (*runs,)
        files[new.file] = replace(file, diff=replace(file.diff, hunks=(*hunks,)))
        give_back(files, (old, new))


def _at_new_depth(files: Sequence[FoldedFile], move: Fold, edit: Piece) -> Iterator[Line]:
    target = files[edit.new_file]
    olds = [files[edit.old_file].text("old")[at] for at in edit.old]
    for at in () if indentation_is_free(target.diff.name) else edit.new:
        text = target.text("new")[at]
        shifts = {indent_shift(old, text) for old in olds if old.strip() == text.strip() != ""}
        if shifts and move.indent not in shifts:
            yield Line(edit.new_file, "new", at)
