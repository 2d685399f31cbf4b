"""Finds the lines of a text that match a pattern, with the lines around them."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ...cancel import CancelToken
from ...wording import excerpt
from ..patterns import LinePattern

WIDTH = 300


@dataclass(frozen=True, slots=True)
class FoundLine:
    number: int
    text: str
    """At most WIDTH characters, around the match."""
    matches: bool


def search(
    blocks: Iterable[bytes],
    pattern: LinePattern,
    context: int,
    cancel: CancelToken,
    after: int | None = None,
) -> Iterator[FoundLine]:
    """Each line comes once, in order. `blocks` are those of `utf8_blocks`.

    `context` lines come before a match, and as many after it unless `after` is given.
    """
    before: deque[FoundLine] = deque(maxlen=context)
    number, given, owed = 1, 0, 0
    passed = b""
    for block in blocks:
        cancel.check()
        number += passed.count(b"\n")  # Late, so that a file with no match is never counted.
        position = 0
        while position < len(block):
            hit = pattern.find(block, position)
            if hit == len(block) and block.endswith(b"\n"):
                hit = -1  # No line follows the last line end.
            start = len(block) if hit < 0 else max(position, block.rfind(b"\n", 0, hit) + 1)
            passed = block[position:start]
            if (context or owed) and passed:
                gap = passed.removesuffix(b"\n")
                for index, text in enumerate(gap.split(b"\n", owed)[:owed], number):
                    if index > given:
                        given, owed = index, owed - 1
                        yield _line(index, text)
                last = gap.rsplit(b"\n", context)[-context:] if context else []
                first = number + gap.count(b"\n") + 1 - len(last)
                before.extend(_line(index, text) for index, text in enumerate(last, first))
            if hit < 0:
                break
            number += passed.count(b"\n")
            position = block.find(b"\n", hit) + 1 or len(block)
            passed = b""
            if number > given:
                yield from (line for line in before if given < line.number < number)
                yield _line(number, block[start:position].removesuffix(b"\n"), hit - start)
                given, owed = number, context if after is None else after
            number += block.endswith(b"\n", 0, position)


def _line(number: int, text: bytes, hit: int | None = None) -> FoundLine:
    column = len(text[: hit or 0].decode(errors="replace"))
    return FoundLine(number, excerpt(text.decode(errors="replace"), column, WIDTH), hit is not None)
