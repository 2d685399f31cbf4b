"""The blocks of a conversation. One whose text is empty takes no room."""

from collections.abc import Sequence
from typing import Literal

from rich.segment import Segment
from rich.style import Style

from ...themes import Palette
from ...workspace.wording import count
from ..markdown.blocks import render
from ..markdown.stream import MarkdownStream
from ..text.links import links_in
from ..text.rows import BOLD, PLAIN, Row, wrap
from ..text.viewport import Block
from .calls import clip

Level = Literal["info", "warning", "error"]

_GAP = Row()
_HEAD_LINES, _HEAD_CHARACTERS = 6, 400


class Entry(Block):
    unfolded = False

    def __init__(self, text: str = "") -> None:
        self.text = text
        self.gap = True

    def estimate(self, width: int) -> int:
        return self.text.count("\n") + len(self.text) // (2 * width) + 2 if self.text else 0

    def paint(self, width: int, palette: Palette) -> Sequence[Row]:
        rows = self.body(width, palette) if self.text else ()
        return [_GAP, *rows] if rows and self.gap else rows

    def body(self, width: int, palette: Palette) -> Sequence[Row]:
        raise NotImplementedError

    def lines(self) -> list[str]:
        return self.text.replace("\r\n", "\n").strip("\n").split("\n")


class Greeting(Entry):
    """What heads the screen until the first prompt. Its text is the project's folder."""

    keys: Sequence[tuple[str, str]] = ()

    def body(self, width: int, palette: Palette) -> Sequence[Row]:
        name = [Segment("sayso  ", palette.accent + BOLD)]
        rows = [Row(), *wrap(self.text, width, gutter=name)]
        rows += *wrap("Nothing changes without your say-so.", width, style=palette.muted), Row()
        room = max((len(key) for key, _ in self.keys), default=0) + 2
        for key, does in self.keys:
            rows += wrap(does, width, style=palette.muted, gutter=[Segment(key.ljust(room))])
        return rows


class PromptEntry(Entry):
    """A prompt. A long one, such as a pasted log, is folded below its first lines."""

    @property
    def folds(self) -> bool:
        return len(self.text) > 3 * _HEAD_CHARACTERS or self.text.count("\n") > 2 * _HEAD_LINES

    def estimate(self, width: int) -> int:
        return _HEAD_LINES + 2 if self.folds and not self.unfolded else super().estimate(width)

    def body(self, width: int, palette: Palette) -> Sequence[Row]:
        surface = palette.surface
        lines, handle = self._shown()
        mark, blank = Segment("> ", surface + palette.accent + BOLD), [Segment("  ", surface)]
        rows = _after_mark(mark, lines, width, surface, fill=surface)
        if handle:
            rows += wrap(handle, width, style=surface + palette.muted, fill=surface, gutter=blank)
        return rows

    def _shown(self) -> tuple[list[str], str]:
        lines = self.lines()
        if self.unfolded or not self.folds:
            return lines, "▾ fold" if self.folds else ""
        head = "\n".join(lines[:_HEAD_LINES])
        if len(head) > _HEAD_CHARACTERS:
            rest = count(len(self.text) - _HEAD_CHARACTERS, "more character")
            return head[:_HEAD_CHARACTERS].split("\n"), f"▸ {rest}"
        left = len(lines) - _HEAD_LINES
        return lines[:_HEAD_LINES], f"▸ {count(left, 'more line')}" if left > 0 else ""


class ReplyEntry(Entry):
    streaming = False
    _stream: MarkdownStream | None = None

    def body(self, width: int, palette: Palette) -> Sequence[Row]:
        text = self.text.replace("\r\n", "\n")
        stream = self._stream
        if not stream or (stream.width, stream.palette) != (width, palette):
            stream = None
        if not self.streaming:
            self._stream = None
            return stream.finish(text) if stream else render(text, width, palette)
        self._stream = stream or MarkdownStream(width, palette)
        return self._stream.render(text.removesuffix("\r"))


class ReasoningEntry(Entry):
    streaming = False
    _wrapped: dict[tuple[str, int, Palette], list[Row]] | None = None

    def estimate(self, width: int) -> int:
        return super().estimate(width) if self.unfolded else 2

    def body(self, width: int, palette: Palette) -> Sequence[Row]:
        label = "thinking" if self.streaming else "thought"
        if not self.unfolded:
            # While it streams, the latest whole line is the news, and seldom needs a repaint.
            text = self.text[: self.text.rfind("\n") + 1].rstrip() if self.streaming else ""
            gist = (text.rpartition("\n")[2] or self.text.lstrip().partition("\n")[0]).strip("*# ")
            return [Row([Segment(clip(f"▸ {label} · {gist}", min(width, 100)), palette.muted)])]
        bar, style = [Segment("│ ", palette.faint)], palette.muted + Style(italic=True)
        known, keys = self._wrapped or {}, [(line, width, palette) for line in self.lines()]
        wrapped = {
            key: known.get(key) or wrap(key[0], width, style=style, gutter=bar, hanging=bar)
            for key in keys
        }
        self._wrapped = wrapped if self.streaming else None
        return [Row([Segment(f"▾ {label}", palette.muted)]), *(r for k in keys for r in wrapped[k])]


class Notice(Entry):
    def __init__(self, text: str, level: Level = "info", mark: str = "") -> None:
        super().__init__(text)
        self._level = level
        self._mark = mark or {"info": "·", "warning": "!", "error": "✗"}[level]

    def body(self, width: int, palette: Palette) -> Sequence[Row]:
        style = {"warning": palette.warning, "error": palette.error}.get(self._level, palette.muted)
        return _after_mark(Segment(f"{self._mark} ", style), self.lines(), width, style)


class Footnote(Entry):
    """One quiet line at the right edge, such as what a turn cost."""

    def estimate(self, width: int) -> int:
        return 1

    def body(self, width: int, palette: Palette) -> Sequence[Row]:
        return [Row([Segment(clip(self.text, width).rjust(width), palette.muted)])]


class Feedback(Entry):
    """What the user said or left out in a review."""

    def body(self, width: int, palette: Palette) -> Sequence[Row]:
        mark, style = Segment("» ", palette.accent), palette.accent
        return [row for line in self.lines() for row in _after_mark(mark, [line], width, style)]


def _after_mark(
    mark: Segment, lines: Sequence[str], width: int, style: Style, fill: Style = PLAIN
) -> list[Row]:
    rows, blank = list[Row](), [Segment("  ", fill)]
    for line in lines:
        lead, links = blank if rows else [mark], links_in(line)
        rows += wrap(line, width, links, style=style, fill=fill, gutter=lead, hanging=blank)
    return rows
