"""The lines of a call's diffs that the conversation shows, kept without the files around them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple, Self

from rich.segment import Segment

from ...themes import Palette
from ...workspace.diff import FileDiff
from ..review.choices import bare
from ..review.words import changed_words
from ..text.rows import BOLD, PLAIN, Row, Span, wrap

MAX_LINES = 300
MAX_LINE_LENGTH = 1000
_CONTEXT = 2


class ExcerptLine(NamedTuple):
    kind: Literal["+", "-", " ", "file", "note", "gap"]
    text: str
    number: int = 0
    words: Sequence[tuple[int, int]] = ()


@dataclass(frozen=True, slots=True)
class Excerpt:
    lines: tuple[ExcerptLine, ...] = ()
    added: int = 0
    removed: int = 0
    names: tuple[str, ...] = ()

    @classmethod
    def of(cls, diffs: Sequence[FileDiff], *, named: bool) -> Self:
        """With `named`, each file has a heading. It can be slow: not for the screen's thread."""
        lines = (line for diff in diffs for line in _lines(diff, named))
        added, removed = sum(d.added for d in diffs), sum(d.removed for d in diffs)
        return cls(tuple(islice(lines, MAX_LINES)), added, removed, tuple(d.name for d in diffs))

    @property
    def totals(self) -> str:
        added, removed = f"+{self.added:,}", f" −{self.removed:,}"
        return (added * bool(self.added) + removed * bool(self.removed)).strip()

    def beyond(self, lines: Sequence[ExcerptLine]) -> int:
        """How many changed lines there are besides these."""
        return self.added + self.removed - sum(line.kind in ("+", "-") for line in lines)


def _lines(diff: FileDiff, named: bool) -> Iterator[ExcerptLine]:
    if named:
        yield ExcerptLine("file", diff.name)
    if not (diff.hunks and None in (diff.change.before, diff.change.after)):
        yield from (ExcerptLine("note", note) for note in diff.notes)
    shown = 0
    runs = [run for hunk in diff.hunks for run in hunk]
    for run, following in zip(runs, [*runs[1:], None], strict=False):
        start = max(run.new.start - _CONTEXT, shown)
        if shown and start > shown:
            yield ExcerptLine("gap", "")
        yield from _same(diff, start, run.new.start)
        olds = [cut_line(bare(diff.old_lines[index])) for index in run.old[:MAX_LINES]]
        news = [cut_line(bare(diff.new_lines[index])) for index in run.new[:MAX_LINES]]
        pairs = [*map(changed_words, olds, news)] if len(run.old) == len(run.new) else []
        for at, text in enumerate(olds):
            yield ExcerptLine("-", text, run.old[at] + 1, pairs[at][0] if pairs else ())
        for at, text in enumerate(news):
            yield ExcerptLine("+", text, run.new[at] + 1, pairs[at][1] if pairs else ())
        shown = min(
            run.new.stop + _CONTEXT, following.new.start if following else len(diff.new_lines)
        )
        yield from _same(diff, run.new.stop, shown)


def _same(diff: FileDiff, start: int, stop: int) -> Iterator[ExcerptLine]:
    return (ExcerptLine(" ", cut_line(bare(diff.new_lines[n])), n + 1) for n in range(start, stop))


def cut_line(text: str) -> str:
    return text[:MAX_LINE_LENGTH] + "…" * (len(text) > MAX_LINE_LENGTH)


def excerpt_rows(line: ExcerptLine, width: int, palette: Palette) -> list[Row]:
    margin = Segment("  ")
    if line.kind == "gap":
        return [Row([Segment("     ⋯", palette.muted)])]
    if line.kind in ("file", "note"):
        style = BOLD if line.kind == "file" else palette.muted
        return wrap(line.text, width, style=style, gutter=[margin], words=False)
    ink, fill, mark = {
        "+": (palette.ok, palette.added_line, palette.added_word),
        "-": (palette.error, palette.removed_line, palette.removed_word),
    }.get(line.kind, (palette.muted, PLAIN, PLAIN))
    number = f"{line.number:>4}"
    return wrap(
        line.text,
        width,
        [Span(*span, mark + BOLD) for span in line.words],
        style=fill,
        fill=fill,
        gutter=[margin, Segment(f"{number} {line.kind} ", ink + fill)],
        hanging=[margin, Segment(f"{'↪':>{len(number)}} {line.kind} ", ink + fill)],
        words=False,
    )
