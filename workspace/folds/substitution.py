"""One text put for another wherever it stands in a line, and the ones that could explain a line."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from .tokens import indentation

_TOKEN = re.compile(r"\w+|[ \t]+|.", re.DOTALL)
_WORD = re.compile(r"\w+")
_WORD_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|.")
_MAX_EDITS = 12
_MAX_CONTEXT = 4
_MAX_PARTS = 12
_MIN_PART = 3


class Substitution(NamedTuple):
    old: str
    new: str
    in_words: bool = False
    """Whether it also applies to a part of a longer name."""
    at_start: bool = False
    """Whether it only puts `new` before a line's first word or sign."""

    def places(self, text: str) -> Iterator[int]:
        if self.at_start:
            yield len(indentation(text))
            return
        if not self.old:
            yield from [] if text else [0]
            return
        at = text.find(self.old)
        while at >= 0:
            end = at + len(self.old)
            fits = self.in_words or not (_splits_word(text, at) or _splits_word(text, end))
            if fits:
                yield at
            at = text.find(self.old, end if fits else at + 1)

    @property
    def net(self) -> tuple[tuple[str, ...], ...]:
        """The tokens that it takes out and those that it puts in, wherever they stand."""
        old, new = (Counter(filter(str.strip, _TOKEN.findall(text))) for text in self[:2])
        return tuple(tuple(sorted(more.elements())) for more in (old - new, new - old))

    @property
    def is_rename(self) -> bool:
        return self.old.isidentifier() and self.new.isidentifier()


def substitute(text: str, substitutions: Iterable[Substitution]) -> str | None:
    """Makes them all at once, in every place. None if two of them overlap."""
    parts: list[str] = []
    done = 0
    for at, (old, new, *_) in sorted((at, s) for s in substitutions for at in s.places(text)):
        if at < done:
            return None
        parts += text[done:at], new
        done = at + len(old)
    return "".join(parts) + text[done:]


def _splits_word(text: str, at: int) -> bool:
    return 0 < at < len(text) and bool(_WORD.fullmatch(text, at - 1, at + 1))


_Edit = tuple[int, int, int, int]
"""Where it starts and stops among the old tokens, and among the new."""

Options = tuple[Substitution, ...]
"""Substitutions of which each would make one edit, the plainest first."""


def explanations(old: str, new: str) -> list[list[Options]]:
    """Ways to get from one line to the other: edit by edit, and as one long edit."""
    from rapidfuzz.distance import Indel

    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    edits: list[_Edit] = []
    at_old = at_new = 0
    for kept in Indel.editops(before, after).as_matching_blocks():
        if kept.a > at_old or kept.b > at_new:
            edits.append((at_old, kept.a, at_new, kept.b))
        at_old, at_new = kept.a + kept.size, kept.b + kept.size

    def options(start: int, stop: int, new_start: int, new_stop: int) -> Options:
        left = _context(before[max(start - _MAX_CONTEXT, 0) : start][::-1])
        right = _context(before[stop : stop + _MAX_CONTEXT])
        gone, come = "".join(before[start:stop]), "".join(after[new_start:new_stop])
        found = _options(left, gone, come, right)
        if not gone and "".join(before[:start]) == indentation(old):
            return *found, Substitution("", come, at_start=True)
        return found

    ways = [[options(*edit) for edit in edits]] if 0 < len(edits) <= _MAX_EDITS else []
    joined = _joined(edits, before, after) if len(edits) <= _MAX_EDITS else edits
    if joined != edits:
        ways.insert(0, [options(*edit) for edit in joined])
    if len(joined) > 1:
        ways.append([options(edits[0][0], edits[-1][1], edits[0][2], edits[-1][3])])
    return ways


def _joined(edits: Sequence[_Edit], before: Sequence[str], after: Sequence[str]) -> list[_Edit]:
    """Any space matches any other, and so cuts what was typed as one edit into several."""
    joined: list[_Edit] = []
    for start, stop, new_start, new_stop in edits:
        if joined and "".join(before[joined[-1][1] : start]).isspace():
            start, _, new_start, _ = joined.pop()
            while start < stop and new_start < new_stop and before[stop - 1] == after[new_stop - 1]:
                stop, new_stop = stop - 1, new_stop - 1
        joined.append((start, stop, new_start, new_stop))
    return joined


def _context(tokens: Sequence[str]) -> tuple[str, ...]:
    """Outwards from an edit, as far as the first word."""
    words = (n for n, token in enumerate(tokens, 1) if _WORD.match(token))
    return tuple(tokens[: next(words, len(tokens))])


def _options(left: tuple[str, ...], old: str, new: str, right: tuple[str, ...]) -> Options:
    found = [*_bare(old, new)]
    for size in range(_MAX_CONTEXT, 0, -1):
        head, tail = "".join(left[:size][::-1]), "".join(right[:size])
        found += Substitution(head + old, head + new), Substitution(old + tail, new + tail)
    return tuple(dict.fromkeys(option for option in found if option.old))


@lru_cache(4096)
def _bare(old: str, new: str) -> Options:
    """The edit itself, and for a name each shorter stretch of its parts that holds the edit."""
    found = [Substitution(old, new)]
    before, after = _WORD_PART.findall(old), _WORD_PART.findall(new)
    if not found[0].is_rename or len(before) > _MAX_PARTS:
        return tuple(found)
    most = min(len(before), len(after))
    head = next((n for n in range(most) if before[n] != after[n]), most)
    tail = next((n for n in range(most - head) if before[~n] != after[~n]), most - head)
    for start in range(head + 1):
        for cut in range(tail + 1):
            gone, come = ("".join(parts[start : len(parts) - cut]) for parts in (before, after))
            if len(gone) >= _MIN_PART:
                found.append(Substitution(gone, come, in_words=True))
    return (found[0], *sorted(found[1:], key=lambda option: -len(option.old)))
