"""Runs each kind of fold over the lines that the kinds before it have left."""

from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby

from ..blobs import BlobStore
from ..cancel import CancelToken
from ..diff import FileDiff
from ..wording import count
from .blocks.coincidences import give_back_strays, unkeep_new_depths
from .blocks.copies import fold_copies
from .blocks.moves import fold_moves
from .findings import diff_findings
from .imports import fold_imports
from .layout import blank_lines, give_back_lone, layout_fold, same_tokens
from .missed import missed_renames
from .order import reading_order, role_of
from .renames import join_renames
from .repeats import commonest, fold_repeats
from .result import (
    SIDES,
    Fold,
    Folded,
    FoldedFile,
    Line,
    LinesOf,
    Piece,
    Search,
    Side,
    give_back,
    is_unfolded,
    take,
)
from .substituted import substituted_moves
from .tokens import Tokens, indentation_is_free, is_known, tokenize


def fold_diffs(
    diffs: Sequence[FileDiff],
    blobs: BlobStore,
    cancel: CancelToken,
    *,
    search: Search | None = None,
    partial: Mapping[str, str] = {},
) -> Folded:
    """Changes nothing, and so can run on any thread. Raises Cancelled.

    `search` looks for old names beyond the changed files. `partial` has the files whose text is
    known only in places, each with the name that it had. There nothing tells whether a line is
    inside a string, and too little is known to find a rename.
    """
    files = [_unfolded(*pair) for pair in join_renames(diffs, partial, blobs, cancel)]
    files.sort(key=lambda file: reading_order(file.diff.name))

    @lru_cache(512)
    def tokens_of(index: int, side: Side) -> Tokens:
        cancel.check()
        file = files[index]
        return tokenize(file.name(side), file.text(side))

    source = [
        (index, file)
        for index, file in enumerate(files)
        if is_known(file.diff.name) and file.diff.name not in partial
    ]
    generated = [*_generated(files)]
    spacing: list[Piece] = []
    for index, file in source:
        cancel.check()
        spacing += same_tokens(file, index, tokens_of) if file.unfolded["old"] else ()
    spaced = [*take(files, spacing)]
    moves = fold_moves(files, tokens_of, cancel)

    def repeats_with(moves: Sequence[Fold]) -> list[Fold]:
        places = [*(edit for move in moves for edit in move.edits), *_cut_at(spacing, _runs(files))]
        shifted = _edits_at_new_depth(files, moves)
        return fold_repeats(files, places, shifted, dict(source), tokens_of, cancel)

    repeats = repeats_with(moves)
    known = commonest(piece for fold in repeats for piece in fold.pieces)
    if known and (more := [*substituted_moves(files, known, moves, tokens_of, cancel)]):
        give_back(files, (line for fold in repeats for line in fold.lines))
        moves = sorted([*moves, *more], key=lambda move: move.example)
        repeats = repeats_with(moves)
    # Only now is it known what is read beside them, and a copy must be free to take them.
    spacing, spaced = give_back_lone(files, spacing, spaced)
    left_out = {fold.pieces[0].new_file for fold in generated}
    whole = [n for n, f in enumerate(files) if n not in left_out and f.diff.name not in partial]
    copies = fold_copies(files, whole, moves, tokens_of, cancel)
    imports = fold_imports(files, whole, [*moves, *copies], tokens_of, cancel)
    blanks = [piece for index, file in source for piece in blank_lines(file, index, tokens_of)]
    spaced += take(files, blanks)
    moves = [*give_back_strays(files, moves)]
    unkeep_new_depths(files, moves)
    layout = [layout_fold(files, spacing + blanks, spaced)] if spaced else []
    folds = (*_renamed(files), *moves, *copies, *repeats, *imports, *layout, *generated)
    findings = (*diff_findings(diffs, cancel), *missed_renames(files, repeats, search, cancel))
    to_read = (line for run in _runs(files) for line in run.lines() if is_unfolded(files, line))
    return Folded(tuple(files), folds, findings, tuple(to_read))


def _runs(files: Sequence[FoldedFile]) -> Iterator[Piece]:
    return (Piece(n, run.old, n, run.new) for n, file in enumerate(files) for run in file.runs())


def _cut_at(spacing: Sequence[Piece], runs: Iterator[Piece]) -> Iterator[Piece]:
    """The runs' parts between the pieces of layout alone, so that no line pairs across one."""
    by_file = {file: [*pieces] for file, pieces in groupby(spacing, lambda piece: piece.old_file)}
    for file, old, _, new, _ in runs:
        pieces = by_file.get(file, [])
        at = bisect(pieces, False, key=lambda p: p.old.stop > old.start or p.new.stop > new.start)
        while at < len(pieces) and (old or new):
            piece, at = pieces[at], at + 1
            before_old = old[: max(piece.old.start - old.start, 0)]
            before_new = new[: max(piece.new.start - new.start, 0)]
            yield Piece(file, before_old, file, before_new)
            old = old[max(piece.old.stop - old.start, 0) :]
            new = new[max(piece.new.stop - new.start, 0) :]
        yield Piece(file, old, file, new)


def _edits_at_new_depth(
    files: Sequence[FoldedFile], moves: Sequence[Fold]
) -> dict[Line, tuple[str, str]]:
    """In a block that changes depth, a line that keeps its own has changed its meaning."""
    return {
        line: move.indent
        for move in moves
        for edit in move.edits
        if any(move.indent) and not indentation_is_free(files[edit.new_file].diff.name)
        for line in edit.lines()
    }


def _unfolded(diff: FileDiff, deletion: FileDiff | None) -> FoldedFile:
    file = FoldedFile(diff, deletion, {side: set() for side in SIDES})
    for run in file.runs():
        file.unfolded["old"].update(run.old)
        file.unfolded["new"].update(run.new)
    return file


def _renamed(files: Sequence[FoldedFile]) -> Iterator[Fold]:
    for index, file in enumerate(files):
        if not file.renamed_from:
            continue
        pieces: list[Piece] = []
        old = new = 0
        for run in file.runs():
            pieces.append(Piece(index, range(old, run.old.start), index, range(new, run.new.start)))
            old, new = run.old.stop, run.new.stop
        old_end, new_end = (len(file.text(side)) for side in SIDES)
        pieces.append(Piece(index, range(old, old_end), index, range(new, new_end)))
        summary = f"{file.old_name} → {file.diff.name}" + ", with edits" * bool(file.diff.hunks)
        yield Fold("renamed", summary, LinesOf(tuple(pieces)), tuple(pieces))


def _generated(files: Sequence[FoldedFile]) -> Iterator[Fold]:
    for index, file in enumerate(files):
        if file.diff.hunks and role_of(file.diff.name) == role_of(file.old_name) == "generated":
            pieces = tuple(Piece(index, run.old, index, run.new) for run in file.runs())
            lines = take(files, pieces)
            summary = f"{file.diff.name}, {count(len(lines), 'line')}, unproved: folded by its name"
            yield Fold("generated", summary, lines, pieces)
