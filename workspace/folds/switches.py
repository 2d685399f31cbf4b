"""Which of a review's own hunks hold some lines, so that a fold can be switched off whole."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

from .imports import imports_for
from .result import Fold, Folded, Line

_Switch = tuple[str, int]


def switches(folded: Folded, what: Fold | Iterable[Line]) -> dict[str, frozenset[int]]:
    """By path, indexes into the hunks of the diffs that were folded, as in `Verdict.left_out`.

    A hunk goes whole, with any other lines in it. Both ends of a move or a rename go together,
    since taking only the removal would lose the code. Code that stays keeps its folded imports.
    """
    found = _of_fold(folded, what) if isinstance(what, Fold) else _of_lines(folded, what)
    moves = [_of_fold(folded, fold) for fold in folded.folds if fold.kind == "moved"]
    size = 0
    while size < len(found):
        size = len(found)
        found.update(*(move for move in moves if found & move))
        found |= _of_lines(folded, _imports_of(folded, found))
    hunks: dict[str, set[int]] = defaultdict(set)
    for path, hunk in found:
        hunks[path].add(hunk)
    return {path: frozenset(indexes) for path, indexes in hunks.items()}


def _imports_of(folded: Folded, hunks: set[_Switch]) -> Iterator[Line]:
    """The folded imports that go, and whose names the hunks' old lines use."""
    removed: dict[int, list[int]] = defaultdict(list)
    for piece in (p for fold in folded.folds if fold.kind == "imports" for p in fold.pieces):
        removed[piece.old_file] += piece.old
    for index, imports in removed.items():
        file = folded.files[index]
        own = (
            hunk for n, hunk in enumerate(file.diff.hunks) if (file.diff.change.path, n) in hunks
        )
        if uses := [at for hunk in own for run in hunk for at in run.old]:
            yield from (Line(index, "old", at) for at in imports_for(file, imports, uses))


def _of_fold(folded: Folded, fold: Fold) -> set[_Switch]:
    if fold.kind == "renamed":  # It may have no lines.
        return _of_lines(folded, {Line(piece.new_file, "new", 0) for piece in fold.pieces})
    if fold.kind == "repeated":  # Some of its lines may count for another fold.
        return _of_lines(folded, (line for piece in fold.pieces for line in piece.lines()))
    return _of_lines(folded, chain(fold.lines, *(edit.lines() for edit in fold.edits)))


def _of_lines(folded: Folded, lines: Iterable[Line]) -> set[_Switch]:
    found: set[_Switch] = set()
    for line in lines:
        file = folded.files[line.file]
        if file.renamed_from:
            found.update((diff.change.path, 0) for diff in (file.diff, file.renamed_from))
        else:
            found.add((file.diff.change.path, file.hunk_at(line.side, line.at)))
    return found
