"""Folds lines whose tokens are the same, and whose layout alone differs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, groupby

from ..diff import LineChange, find_hunks
from ..wording import count
from .result import SIDES, Fold, FoldedFile, Line, Piece, Side, give_back
from .tokens import Tokens

TokensOf = Callable[[int, Side], Tokens]

_MAX_RUNS_JOINED = 50
_MAX_EXAMPLE = 8
WINDOW = 300
"""Tokens are compared so many lines at a time, since the cost is their number squared."""
_MAX_TOKENS = 50_000


def any_in_string(tokens_of: TokensOf, lines: Iterable[Line]) -> bool:
    return any(line.at in tokens_of(line.file, line.side).in_string for line in lines)


def same_tokens(file: FoldedFile, index: int, tokens_of: TokensOf) -> Iterator[Piece]:
    runs = file.runs()
    if not _may_have_layout(file, runs):
        return
    old, new = (tokens_of(index, side).by_line for side in SIDES)
    runs, at = _across_blank_lines(runs, old, new), 0
    while at < len(runs):
        if joined := _equal_runs(runs[at : at + _MAX_RUNS_JOINED], old, new):
            first, last = runs[at], runs[at + joined - 1]
            spans = range(first.old.start, last.old.stop), range(first.new.start, last.new.stop)
            run = LineChange(*spans)
        else:
            run = runs[at]
        at += joined or 1
        size = max(len(run.old), len(run.new)) if joined else WINDOW
        while run.old and run.new:
            done = window = LineChange(run.old[:size], run.new[:size])
            for done in equal_lines(window, old, new):
                yield Piece(index, done.old, index, done.new)
            if window == run:
                break
            run = LineChange(range(done.old.stop, run.old.stop), range(done.new.stop, run.new.stop))


def _across_blank_lines(
    runs: Sequence[LineChange], old: list[list[str]], new: list[list[str]]
) -> list[LineChange]:
    """In code that is indented anew, the line diff keeps any blank line as any other."""
    joined = [runs[0]]
    for run in runs[1:]:
        last = joined[-1]
        if any(old[last.old.stop : run.old.start]) or any(new[last.new.stop : run.new.start]):
            joined.append(run)
        else:
            spans = range(last.old.start, run.old.stop), range(last.new.start, run.new.stop)
            joined[-1] = LineChange(*spans)
    return joined


def _may_have_layout(file: FoldedFile, runs: Sequence[LineChange]) -> bool:
    """A quick look that spares most files the tokenizer: a line that lies within the other side."""
    old, new = (
        ["".join(file.text(side)[at].split()) for at in file.unfolded[side]] for side in SIDES
    )
    if not set(filter(None, old)).isdisjoint(new):
        return True
    return any(
        (bool(run.old and run.new) or len(runs) > 1)
        and may_overlap(
            file.diff.old_lines[run.old.start : run.old.stop],
            file.diff.new_lines[run.new.start : run.new.stop],
        )
        for run in runs
    )


def may_overlap(old: Sequence[str], new: Sequence[str]) -> bool:
    """Whether a line lies within the other side, but for its layout."""
    if max(len(old), len(new)) > _MAX_RUNS_JOINED:
        return True
    old, new = (["".join(line.split()).removesuffix(",") for line in side] for side in (old, new))
    sides = (old, "".join(new)), (new, "".join(old))
    return any(line and line in theirs for ours, theirs in sides for line in ours)


def _equal_runs(runs: Sequence[LineChange], old: list[list[str]], new: list[list[str]]) -> int:
    """How many runs it takes for the tokens to come out the same, or 0 if they never do.

    Where code is indented anew, the line diff keeps a bracket of one depth as that of another.
    """
    before: list[str] = []
    after: list[str] = []
    old_at, new_at = runs[0].old.start, runs[0].new.start
    for number, run in enumerate(runs, 1):
        before += (token for line in old[old_at : run.old.stop] for token in line)
        after += (token for line in new[new_at : run.new.stop] for token in line)
        old_at, new_at = run.old.stop, run.new.stop
        shared = min(len(before), len(after))
        if before[:shared] != after[:shared]:
            break
        if len(before) == len(after):
            return number
        del before[:shared], after[:shared]
    return 0


def equal_lines(
    run: LineChange, old: list[list[str]], new: list[list[str]]
) -> Iterator[LineChange]:
    """The shortest stretches of whole lines that have the same tokens on both sides, in order."""
    sides = [(old, run.old), (new, run.new)]
    before, after = ([t.encode() for at in span for t in lines[at]] for lines, span in sides)
    if max(len(before), len(after)) > _MAX_TOKENS and before != after:
        return
    starts: list[dict[int, int]] = []
    ends: list[dict[int, int]] = []
    for lines, span in sides:
        filled = [at for at in span if lines[at]]
        offsets = [*accumulate((len(lines[at]) for at in filled), initial=0)]
        starts.append(dict(zip(offsets, filled, strict=False)))
        ends.append(dict(zip(offsets[1:], filled, strict=True)))
    edits = [edit for hunk in find_hunks(before, after) for edit in hunk]
    last = LineChange(range(len(before), len(before)), range(len(after), len(after)))
    at = 0
    for edit in (*edits, last):
        shift = edit.new.start - edit.old.start
        first: tuple[int, int] | None = None
        for offset in range(at, edit.old.start + 1):
            if first and offset in ends[0] and offset + shift in ends[1]:
                stops = ends[0][offset] + 1, ends[1][offset + shift] + 1
                yield LineChange(range(first[0], stops[0]), range(first[1], stops[1]))
                first = None
            if offset in starts[0] and offset + shift in starts[1]:
                first = starts[0][offset], starts[1][offset + shift]
        at = edit.old.stop


def give_back_lone(
    files: Sequence[FoldedFile], pieces: list[Piece], lines: list[Line]
) -> tuple[list[Piece], list[Line]]:
    """The rest of both. One line between two that are read may match its old line by chance."""
    lone = {
        piece
        for piece in pieces
        if len(piece.old) == len(piece.new) == 1
        and {piece.new.start - 1, piece.new.stop} <= files[piece.new_file].unfolded["new"]
    }
    given = {line for piece in lone for line in piece.lines()}.intersection(lines)
    give_back(files, given)
    return [p for p in pieces if p not in lone], [line for line in lines if line not in given]


def blank_lines(file: FoldedFile, index: int, tokens_of: TokensOf) -> Iterator[Piece]:
    """Those that touch no line to read. The others belong to what is read."""
    for side in SIDES:
        text = file.text(side)
        for _, group in groupby(enumerate(sorted(file.unfolded[side])), lambda n: n[1] - n[0]):
            lines = [at for _, at in group]
            if any(text[at].strip() for at in lines):
                continue
            if not any(tokens_of(index, side).by_line[at] for at in lines):
                yield Piece.of(Line(index, side, lines[0]), len(lines))


def layout_fold(files: Sequence[FoldedFile], pieces: list[Piece], lines: list[Line]) -> Fold:
    def differs(piece: Piece) -> bool:
        old, new = files[piece.old_file].diff.old_lines, files[piece.new_file].diff.new_lines
        return [old[at] for at in piece.old] != [new[at] for at in piece.new]

    short = (p for p in pieces if p.old and p.new and len(p.old) + len(p.new) <= _MAX_EXAMPLE)
    example = next(filter(differs, short), None)
    what = "Layout" if any(p.old and p.new for p in pieces) else "Blank lines"
    spread = count(len({line.file for line in lines}), "file")
    summary = f"{what} alone, {count(len(lines), 'line')} in {spread}"
    return Fold("layout", summary, (*lines,), (*pieces,), (*example.lines(),) if example else ())
