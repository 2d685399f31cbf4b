"""Folds a block that is the same as one in the old text, or as one that is read earlier.

An added block may copy old text that stays or moves, or lines that are added above it. A removed
block must be the same as one that is seen to go: that a twin stays says nothing of the removal.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...cancel import CancelToken
from ...wording import count
from ..layout import TokensOf
from ..result import SIDES, Fold, FoldedFile, Line, Piece, Side, and_more_places, place_of, take
from ..tokens import indentation_is_free
from .moves import says_something
from .shifts import describe_shift, indent_shift, is_shifted

MIN_LINES = 4
"""That say something. More than for a move, since a few lines are often alike by chance."""
MIN_CHARACTERS = 80

_MAX_ORIGINS = 12

_Window = tuple[str, ...]


class _Copy(NamedTuple):
    origin: Line
    start: Line
    size: int
    indent: tuple[str, str]


def fold_copies(
    files: Sequence[FoldedFile],
    whole: Sequence[int],
    moves: Sequence[Fold],
    tokens_of: TokensOf,
    cancel: CancelToken,
) -> list[Fold]:
    """`whole` has the files whose text is all known, and is not generated."""
    moved = {line for move in moves for line in move.lines if line.side == "old"}
    windows: dict[Side, dict[Line, _Window]] = {side: {} for side in SIDES}
    for index in whole:
        cancel.check()
        found = [dict(_windows(files, index, side, to_read=True)) for side in SIDES]
        # A block that both goes and comes, and is no move, has changed its depth in place.
        in_place = {*found[0].values()} & {*found[1].values()}
        for side, own in zip(SIDES, found, strict=True):
            windows[side].update((n, window) for n, window in own.items() if window not in in_place)
    alike: dict[object, list[_Copy]] = defaultdict(list)
    for side in SIDES:
        for copy in _Finder(files, side, moved, tokens_of).copies(whole, windows[side], cancel):
            alike[side, copy.origin, copy.indent].append(copy)
    return [_fold(files, copies) for copies in alike.values()]


class _Finder:
    """Goes once through one side's lines to read, in reading order."""

    def __init__(
        self, files: Sequence[FoldedFile], side: Side, moved: set[Line], tokens_of: TokensOf
    ) -> None:
        self._files, self._tokens_of = files, tokens_of
        self._side: Side = side
        self._origins: dict[_Window, list[Line]] = defaultdict(list)
        self._seen = {*moved}
        """The lines that moved, and those so far that stay to be read."""

    def copies(
        self, whole: Sequence[int], windows: dict[Line, _Window], cancel: CancelToken
    ) -> Iterator[_Copy]:
        if not (wanted := {*windows.values()}):
            return
        for index in whole:
            cancel.check()
            for line, window in _windows(self._files, index, "old", to_read=False):
                if window in wanted and self._may_be_origin(line):
                    self._note(window, line)
        for index in whole:
            cancel.check()
            yield from self._copies_in(index, windows)

    def _copies_in(self, index: int, windows: dict[Line, _Window]) -> Iterator[_Copy]:
        file = self._files[index]
        done = 0
        above: _Copy | Line | None = None
        for at in sorted(file.unfolded[self._side]):
            if at < done:
                continue
            above = above if at == done else None
            line = Line(index, self._side, at)
            window = windows.get(line, ())
            found = (self._copy(origin, line) for origin in self._origins.get(window, ()))
            copy = max(filter(None, found), key=lambda copy: copy.size, default=None)
            if copy and self._may_follow(above, copy):
                above, done = copy, at + copy.size
                yield copy
            else:
                above, done = line if file.text(self._side)[at].strip() else above, at + 1
                self._seen.add(line)
                if window:
                    self._note(window, line)

    def _may_follow(self, above: _Copy | Line | None, copy: _Copy) -> bool:
        """`above` is the copy, or the line to read, that it touches but for blank lines.

        A line to read must show a new depth, and where two copies meet. Else a block could be
        copied with its end dedented, or its halves swapped, and leave nothing to read.
        """
        if self._side == "old" or isinstance(above, Line):
            return True
        if above:
            return (above.origin, above.indent) == (copy.origin, copy.indent)
        return not any(copy.indent) or indentation_is_free(self._files[copy.start.file].diff.name)

    def _note(self, window: _Window, line: Line) -> None:
        if len(origins := self._origins[window]) < _MAX_ORIGINS:
            origins.append(line)

    def _may_be_origin(self, line: Line) -> bool:
        if line in self._seen or self._side == "old" or line.side == "new":
            return line in self._seen
        file = self._files[line.file]
        return line.at < len(file.text("old")) and line.at not in file.unfolded["old"]

    def _copy(self, origin: Line, start: Line) -> _Copy | None:
        file, is_added = self._files[start.file], start.side == "new"
        # An added copy is whole paragraphs, so it leaves no hole in what is read. In a part of
        # one, a changed number may match some other block by chance.
        if is_added and _splits_paragraph(file, start.at):
            return None
        source, text = self._files[origin.file].text(origin.side), file.text(start.side)
        indent, size = indent_shift(source[origin.at], text[start.at]), 0
        while start.at + size in file.unfolded[start.side]:
            one, other = (line._replace(at=line.at + size) for line in (origin, start))
            if not self._may_be_origin(one):
                break
            if not is_shifted(self._files, self._tokens_of, one, other, indent):
                break
            size += 1
        while is_added and size and _splits_paragraph(file, start.at + size):
            size -= 1
        if not is_long_enough(text[start.at : start.at + size]):
            return None
        return _Copy(origin, start, size, indent)


def is_long_enough(lines: Sequence[str]) -> bool:
    telling = [line.strip() for line in lines if says_something(line)]
    return len(telling) >= MIN_LINES and sum(map(len, telling)) >= MIN_CHARACTERS


def _windows(
    files: Sequence[FoldedFile], index: int, side: Side, *, to_read: bool
) -> Iterator[tuple[Line, _Window]]:
    """Each line where a block may start, with the first few from there that say something."""
    text, unfolded = files[index].text(side), files[index].unfolded[side]
    lines = sorted(unfolded) if to_read else (n for n in range(len(text)) if n not in unfolded)
    telling = [at for at in lines if says_something(text[at])]
    texts = [text[at].strip() for at in telling]
    windows = zip(*(texts[n:] for n in range(MIN_LINES)), strict=False)
    for at, window in zip(telling, windows, strict=False):
        yield Line(index, side, at), window
        # A comment or a table may open with signs alone.
        for above in reversed(range(at)):
            if not text[above].strip() or says_something(text[above]):
                break
            if (above in unfolded) == to_read:
                yield Line(index, side, above), window


def _splits_paragraph(file: FoldedFile, at: int) -> bool:
    """Whether a cut above this new line parts two lines to read. A comment's end is a break."""
    text = file.diff.new_lines
    is_filled = all(n in file.unfolded["new"] and text[n].strip() for n in (at - 1, at))
    return is_filled and text[at - 1].strip() != "*/"


def _fold(files: Sequence[FoldedFile], copies: Sequence[_Copy]) -> Fold:
    pieces = [Piece.of(copy.start, copy.size) for copy in copies]
    origin, first, size, indent = copies[0]
    lines = take(files, pieces)
    more = and_more_places(len(copies) - 1)
    if first.side == "new":
        file, span = files[origin.file], slice(origin.at, origin.at + size)
        is_still_there = file.text(origin.side)[span] == file.text("new")[span]
        source = "old " * (not is_still_there) + place_of(files, origin)
        summary = f"{count(len(lines), 'line')}, {source} → {place_of(files, first, origin)}{more}"
        summary += describe_shift(files, origin, first, indent)
    else:
        summary = f"{count(len(lines), 'line')} removed at {place_of(files, first)}{more}"
        summary += f", the same as at {place_of(files, origin, first)}"
    return Fold("copied", summary, lines, (*pieces,), (first,), indent, origin=origin)
