"""Folds blocks that left one place and came to another. What differs inside stays to be read."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import groupby, pairwise

from ...cancel import CancelToken
from ...wording import count
from ..layout import TokensOf
from ..result import SIDES, Fold, FoldedFile, Line, Piece, Side, place_of, take
from ..tokens import indentation_is_free
from .shifts import describe_shift, indent_shift, is_shifted

MIN_LINES = 3
"""That say something. A shorter move is as quick to read as its fold, and is often a swap."""
MIN_CHARACTERS = 40

_MAX_GAP = 8
_MAX_ORIGINS = 12
_MIN_LIKENESS = 70
_MAX_LINE = 1_000
says_something = re.compile(r"\w").search

_Pair = tuple[int, int]
_Seed = tuple[int, int, int, int]
"""The old and the new file, and a line of each."""


def fold_moves(
    files: Sequence[FoldedFile],
    tokens_of: TokensOf,
    cancel: CancelToken,
    *,
    earlier: Sequence[Fold] = (),
    guessed: bool = False,
) -> list[Fold]:
    """`guessed` is for old lines that were first rewritten, to match new ones."""
    moved = {line for move in earlier for line in move.lines}
    origins: dict[str, list[_Pair]] = defaultdict(list)
    for index, file in enumerate(files):
        for at in sorted(file.unfolded["old"]):
            origins[file.diff.old_lines[at].strip()].append((index, at))
    seeds = [
        (len(origins[text]), index, at)
        for index, file in enumerate(files)
        for at in file.unfolded["new"]
        if 0 < len(origins.get(text := file.diff.new_lines[at].strip(), ())) <= _MAX_ORIGINS
        and says_something(text)
    ]

    @cache
    def kept(index: int, side: Side) -> list[int]:
        text = files[index].text(side)
        return [n for n in files[index].unchanged(side) if says_something(text[n])]

    def blocks_at(index: int, at: int, sizes: dict[_Seed, int]) -> list[_Block]:
        """Those that have no size yet, the longest first."""
        cancel.check()
        blocks = [
            _Block(files, tokens_of, moved, old_file, index, (old, at))
            for old_file, old in origins[files[index].diff.new_lines[at].strip()]
            if old in files[old_file].unfolded["old"] and (old_file, index, old, at) not in sizes
        ]
        for block in blocks:
            size = len(block.telling())
            sizes.update(((block.old_file, index, *pair), size) for pair in block.pairs)
        return sorted(blocks, key=lambda block: -len(block.pairs))

    # A long block goes first, or a changed line of it could pass for a part of a short one.
    # Of its lines, the rarest are the surest of where they came from.
    sizes: dict[_Seed, int] = {}
    for _, index, at in sorted(seeds):
        blocks_at(index, at, sizes)
    longest = {seed[1::2]: size for seed, size in sorted(sizes.items(), key=lambda item: item[1])}
    found: list[tuple[_Block, Fold]] = []
    tried: dict[_Seed, int] = {}
    for _, index, at in sorted(seeds, key=lambda seed: (-longest.get(seed[1:], 0), seed)):
        blocks = blocks_at(index, at, tried) if at in files[index].unfolded["new"] else []
        if block := next((block for block in blocks if block.is_move(kept, guessed)), None):
            found.append((block, fold := block.fold()))
            moved.update(fold.lines)
    claimed = {line for _, fold in found for edit in fold.edits for line in edit.lines()}
    folds: list[Fold] = []
    for block, fold in found:
        edits = *block.edge(-1, claimed), *fold.edits, *block.edge(1, claimed)
        folds.append(replace(fold, edits=edits))
    return sorted(folds, key=lambda fold: fold.example)


class _Block:
    """The pairs of like lines around one pair, in order on both sides and indented alike."""

    def __init__(
        self,
        files: Sequence[FoldedFile],
        tokens_of: TokensOf,
        moved: Container[Line],
        old_file: int,
        new_file: int,
        seed: _Pair,
    ) -> None:
        self._files, self._tokens_of, self._moved = files, tokens_of, moved
        self.old_file, self.new_file = old_file, new_file
        self._source, self._target = files[old_file], files[new_file]
        self._old, self._new = self._source.diff.old_lines, self._target.diff.new_lines
        self._indent = indent_shift(self._old[seed[0]], self._new[seed[1]])
        self.pairs: list[_Pair] = []
        if self._matches(*seed):
            self.pairs = self._around(seed)

    def _around(self, seed: _Pair) -> list[_Pair]:
        passed: set[str] = set()
        above, below = ([*self._grow(seed, step, passed)] for step in (-1, 1))
        pairs = [*above[::-1], seed, *below]
        # A lone line beyond a gap, whose twin the block passes over, has hopped out of it.
        for end, inner in ((0, 1), (-1, -2)):
            is_lone = pairs[1:] and abs(sum(pairs[end]) - sum(pairs[inner])) > 2
            text = self._new[pairs[end][1]].strip()
            if is_lone and text in passed and says_something(text):
                del pairs[end]
        return pairs

    def _is_free(self, old: int, new: int) -> bool:
        return old in self._source.unfolded["old"] and new in self._target.unfolded["new"]

    def _matches(self, old: int, new: int) -> bool:
        return (self._is_free(old, new) or self._is_shared(old, new)) and is_shifted(
            self._files, self._tokens_of, *self._lines(old, new), self._indent
        )

    def _is_shared(self, old: int, new: int) -> bool:
        """The line diff keeps any bracket as any other, and so may take a block's own end."""
        is_read = old in self._source.unfolded["old"] or new in self._target.unfolded["new"]
        is_there = 0 <= old < len(self._old) and 0 <= new < len(self._new)
        return is_read and is_there and not says_something(self._new[new])

    def _grow(self, pair: _Pair, step: int, passed: set[str]) -> Iterator[_Pair]:
        old, new = pair
        while True:
            if self._matches(old + step, new + step):
                old, new = old + step, new + step
            elif (later := self._after_gap(old, new, step)) and self._shows((old, new), later):
                # A line that was passed over and turns up later has moved within the block.
                if says_something(text := self._new[later[1]].strip()) and text in passed:
                    return
                passed.update(self._old[n].strip() for n in range(old + step, later[0], step))
                passed.update(self._new[n].strip() for n in range(new + step, later[1], step))
                old, new = later
            else:
                return
            yield old, new

    def _after_gap(self, old: int, new: int, step: int) -> _Pair | None:
        olds, news = (
            [n for n in range(at + step, at + step * (_MAX_GAP + 2), step) if n in free]
            for at, free in (
                (old, self._source.unfolded["old"]),
                (new, self._target.unfolded["new"]),
            )
        )
        ahead = {self._old[n].strip(): n for n in reversed(olds)}
        found = (
            (ahead[text], n)
            for n in news
            if (text := self._new[n].strip()) in ahead
            and (says_something(text) or (text and ahead[text] - old == n - new))
            and self._matches(ahead[text], n)
        )
        # Of two as near, keep in step: a line changed into a copy of a later one is still an edit.
        return min(
            found,
            key=lambda pair: (step * sum(pair), abs(pair[0] - old - (pair[1] - new))),
            default=None,
        )

    def _shows(self, one: _Pair, other: _Pair) -> bool:
        """Whether all that differs in a gap is to be read. Else a line could hop over it unseen."""
        low, high = sorted((one[1], other[1]))
        between = (at for at in range(low + 1, high) if says_something(self._new[at]))
        if any(Line(self.new_file, "new", at) in self._moved for at in between):
            return False  # Two blocks that interleave could make any mixture of their lines.
        gaps: list[list[tuple[str, bool]]] = []
        for file, side, *ends in zip((self._source, self._target), SIDES, one, other, strict=True):
            texts = ((file.text(side)[n].strip(), n) for n in range(min(ends) + 1, max(ends)))
            gaps.append([(text, n in file.unfolded[side]) for text, n in texts if text])
        if not any(is_read for gap in gaps for _, is_read in gap):
            return gaps[0] == gaps[1]
        return all(
            is_read or text in dict(opposite) or not says_something(text)
            for gap, opposite in (gaps, gaps[::-1])
            for text, is_read in gap
        )

    def telling(self) -> list[_Pair]:
        return [pair for pair in self.pairs if says_something(self._new[pair[1]])]

    @cached_property
    def _changes_depth(self) -> bool:
        """Also if it keeps its own, and the line that it stood under comes along to another."""
        if indentation_is_free(self._target.diff.name):
            return False
        old, new = map(_line_above, (self._old, self._new), self.pairs[0])
        return any(self._indent) or (old.strip() == new.strip() and any(indent_shift(old, new)))

    def is_move(self, kept: Callable[[int, Side], list[int]], guessed: bool) -> bool:
        telling = self.telling()
        size = sum(len(self._new[new].strip()) for _, new in telling)
        if size < MIN_CHARACTERS or len(telling) < MIN_LINES + self._changes_depth:
            return False
        if guessed and self._changes_depth:
            return False  # Its first line may fold as a substitution, and then shows no depth.
        if self.old_file != self.new_file or not (self._changes_depth or guessed):
            return True
        # Lines that stay where they are, and change their depth or their words, have not moved.
        old, new = telling[0]
        return bisect(kept(self.old_file, "old"), old) != bisect(kept(self.new_file, "new"), new)

    def fold(self) -> Fold:
        first = self.telling()[0]
        # Where depth is meaning, the first line shows how deep the block now is.
        pairs = [pair for pair in self.pairs if pair != first or not self._changes_depth]
        pieces: list[Piece] = []
        for _, group in groupby(enumerate(pairs), lambda n: (n[1][0] - n[0], n[1][1] - n[0])):
            (old, new), *rest = (pair for _, pair in group)
            size = len(rest) + 1
            pieces.append(self._piece(range(old, old + size), range(new, new + size)))
        edits = [
            self._piece(range(a.old.stop, b.old.start), range(a.new.stop, b.new.start))
            for a, b in pairwise(pieces)
        ]
        if self._changes_depth and first == self.pairs[0]:
            edits.insert(0, self._piece(*(range(at, at + 1) for at in first)))
        source, target = self._lines(*first)
        way = f"{place_of(self._files, source)} → {place_of(self._files, target, source)}"
        summary = f"{count(len(pairs), 'line')}, {way}"
        summary += describe_shift(self._files, source, target, self._indent)
        example = () if self._changes_depth else (target,)
        lines = take(self._files, pieces)
        return Fold("moved", summary, lines, (*pieces,), example, self._indent, (*edits,))

    def edge(self, step: int, claimed: set[Line]) -> list[Piece]:
        """The edited lines that came along at one end, such as a function's changed first line."""
        from rapidfuzz import fuzz

        old, new = last = self.pairs[0 if step < 0 else -1]
        while self._is_free(old + step, new + step):
            lines = self._lines(old + step, new + step)
            before, after = self._old[old + step][:_MAX_LINE], self._new[new + step][:_MAX_LINE]
            if (
                claimed.intersection(lines)
                or fuzz.ratio(before.strip(), after.strip()) < _MIN_LIKENESS
            ):
                break
            claimed.update(lines)
            old, new = old + step, new + step
        spans = (
            range(a + 1, b + 1) if step > 0 else range(b, a)
            for a, b in zip(last, (old, new), strict=True)
        )
        return [self._piece(*spans)] if old != last[0] else []

    def _lines(self, old: int, new: int) -> tuple[Line, Line]:
        return Line(self.old_file, "old", old), Line(self.new_file, "new", new)

    def _piece(self, old: range, new: range) -> Piece:
        return Piece(self.old_file, old, self.new_file, new)


def _line_above(lines: Sequence[str], at: int) -> str:
    return next(filter(str.strip, reversed(lines[max(at - _MAX_GAP, 0) : at])), "")
