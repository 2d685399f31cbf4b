"""Screens on which to choose one of a list, narrowing it by typing."""

import re
from collections.abc import Callable, Sequence
from typing import ClassVar

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, OptionList, Static

from ..themes import Palette
from .text.lines import Block, LineView, Row
from .text.rows import fit_label
from .text.sanitize import one_line

MAX_SHOWN = 200
MAX_WIDTH = 100


class Picker(ModalScreen[int | None]):
    """A list of choices, each a label and a detail. The result is an index, or None."""

    DEFAULT_CSS = """
    Picker { align: center top; background: $background 60%; }
    Picker > Vertical {
        width: 1fr; max-width: 100; height: auto; margin: 2 2 0 2;
        border: round $accent; background: $background;
    }
    Picker Static { padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }
    Picker #title { text-style: bold; }
    Picker #hint { color: $text-muted; }
    Picker Input, Picker Input:focus {
        height: 1; border: none; padding: 0 1; background: $surface; background-tint: 0%;
    }
    Picker OptionList {
        height: auto; border: none; padding: 0 1; background: $background;
        text-wrap: nowrap; text-overflow: ellipsis; scrollbar-size-vertical: 1;
    }
    Picker OptionList > .option-list--option-highlighted {
        background: $input-selection-background; color: $foreground; text-style: bold;
    }
    Picker OptionList:ansi > .option-list--option-highlighted {
        background: ansi_default; color: $accent; text-style: bold underline;
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss"),
        Binding("down", "move('cursor_down')"),
        Binding("up", "move('cursor_up')"),
        Binding("pagedown", "move('page_down')"),
        Binding("pageup", "move('page_up')"),
    ]

    rows_besides = 8
    """What the screen needs besides the list."""

    def __init__(self, title: str, choices: Sequence[tuple[str, str]], start: int = 0) -> None:
        """`start` is the choice that is highlighted until something is typed."""
        super().__init__()
        self._start = start
        self._choices = [(_line(label), _line(detail)) for label, detail in choices]
        self._searched = [" ".join(choice).casefold() for choice in choices]
        self._heading = Static(Content(one_line(title)), id="title")
        self._search = Input(placeholder="Type to search")
        self._search.cursor_blink = False
        self._list = OptionList()
        self._list.can_focus = False
        self._hint = Static(id="hint")
        self._shown: list[int] = []

    def compose(self) -> ComposeResult:
        yield Vertical(self._heading, self._search, self._list, *self.below_list(), self._hint)

    def below_list(self) -> Sequence[Widget]:
        return ()

    def on_mount(self) -> None:
        self._narrow()

    def on_resize(self) -> None:
        for index, row in enumerate(self._rows()):
            self._list.replace_option_prompt_at_index(index, row)
        self._limit_height()

    def _limit_height(self) -> None:
        # With a max-height, the box would still be as tall as the whole list.
        room = min(self.size.height - self.rows_besides, self.size.height * 3 // 5)
        self._list.styles.height = min(len(self._shown), max(room, 1))

    def on_input_changed(self, message: Input.Changed) -> None:
        message.stop()
        if message.value != (safe := one_line(message.value)):
            self._search.value = safe
        self._narrow()

    def on_input_submitted(self, message: Input.Submitted) -> None:
        message.stop()
        # Not by a message of the list's, ahead of which a later key could narrow it anew.
        self._choose(self._list.highlighted)

    def on_option_list_option_selected(self, message: OptionList.OptionSelected) -> None:
        message.stop()
        if message.option in self._list.options:
            self._choose(message.option_index)

    def _choose(self, place: int | None) -> None:
        if self.is_active and place is not None:
            self.dismiss(self._shown[place])

    async def action_move(self, how: str) -> None:
        await self._list.run_action(how)

    def _narrow(self) -> None:
        words = self._search.value.casefold().split()
        found = [
            index for index, text in enumerate(self._searched) if all(w in text for w in words)
        ]
        # What the label itself matches comes first.
        found.sort(key=lambda index: _distance(self._choices[index][0].casefold(), words))
        self._shown = found[:MAX_SHOWN]
        self._list.set_options(self._rows())
        self._limit_height()
        self._list.highlighted = (0 if words else self._start) if found else None
        more = f" · {len(found) - MAX_SHOWN:,} more: type to narrow" * (len(found) > MAX_SHOWN)
        hint = (
            f"↑↓ move · enter choose · esc close{more}" if found else "Nothing matches · esc close"
        )
        self._hint.update(Content(hint))

    def _rows(self) -> list[Content]:
        choices = [self._choices[index] for index in self._shown]
        room = min(self.size.width - 4, MAX_WIDTH) - 7
        details = min(max((cell_len(detail) for _, detail in choices), default=0), room // 2)
        width = min(max((cell_len(label) for label, _ in choices), default=0), room - details)
        return [
            Content.assemble(fit_label(label, width), "  ", (detail, "not bold $text-muted"))
            for label, detail in choices
        ]


def _distance(label: str, words: Sequence[str]) -> tuple[bool, bool]:
    starts = label.lstrip("/").startswith(" ".join(words).lstrip("/"))
    return not all(word in label for word in words), not starts


def _line(text: str) -> str:
    return one_line(" ".join(text[:500].split()))


class PreviewPicker(Picker):
    """A Picker that shows more of the highlighted choice, and searches in that too."""

    DEFAULT_CSS = """
    PreviewPicker #preview { border-top: solid $border-blurred; }
    """

    def __init__(
        self, title: str, choices: Sequence[tuple[str, str]], previews: Sequence[str]
    ) -> None:
        """The first line of a preview is its heading."""
        super().__init__(title, choices)
        self._previews, self._preview = previews, Static(id="preview")
        pairs = zip(self._searched, previews, strict=True)
        self._searched = [f"{text} {preview.casefold()}" for text, preview in pairs]

    def below_list(self) -> Sequence[Widget]:
        return [self._preview]

    def _limit_height(self) -> None:
        self._preview.styles.height = self._room + 2
        self.rows_besides = Picker.rows_besides + self._room + 2
        super()._limit_height()

    @property
    def _room(self) -> int:
        return max(self.size.height // 4, 1)

    def _narrow(self) -> None:
        super()._narrow()
        self.on_option_list_option_highlighted()

    def on_option_list_option_highlighted(self) -> None:
        place, words = self._list.highlighted, self._search.value.casefold().split()
        text = "" if place is None else self._previews[self._shown[place]]
        head, *lines = text.split("\n")
        hits = [n for n, line in enumerate(lines) if any(w in line.casefold() for w in words)]
        prompts = [n for n, line in enumerate(lines) if line.startswith("> ")]
        # From the first match, or else the latest prompt; and earlier lines if there is room.
        first = max(min([*(hits[:1] or prompts[-1:]), len(lines) - self._room]), 0)
        rows = [Content.styled(_line(head), "$text-muted")]
        rows += (_marked(line, words) for line in lines[first : first + self._room])
        self._preview.update(Content("\n").join(rows))


def _marked(line: str, words: Sequence[str]) -> Content:
    """With the words picked out, and cut so that the first of them is in view."""
    style = "bold" if line.startswith("> ") else ""
    if not words:
        return Content.styled(_line(line), style)
    pattern = re.compile("|".join(map(re.escape, words)), re.IGNORECASE)
    if (match := pattern.search(line)) and match.start() > 50:
        line = f"{line[:2] * bool(style)}…{line[match.start() - 30 :]}"
    return Content.styled(_line(line), style).highlight_regex(pattern, style="$accent underline")


class ThemePicker(Picker):
    """A Picker that shows the whole screen, and a sample, in the highlighted theme."""

    DEFAULT_CSS = """
    ThemePicker { background: transparent; }
    ThemePicker LineView { height: 6; background: $background; }
    """
    rows_besides = Picker.rows_besides + 6

    def __init__(
        self, choices: Sequence[tuple[str, str]], start: int, preview: Callable[[int], object]
    ) -> None:
        super().__init__("Theme", choices, start)
        self._preview = preview

    def below_list(self) -> Sequence[Widget]:
        sample = LineView()
        sample.can_focus = False
        sample.set_blocks([_Sample()])
        return [sample]

    def on_option_list_option_highlighted(self, message: OptionList.OptionHighlighted) -> None:
        if self.is_active and message.option_index < len(self._shown):
            self._preview(self._shown[message.option_index])


class _Sample(Block):
    def paint(self, width: int, palette: Palette) -> Sequence[Row]:
        syntax = palette.syntax

        def changed(sign: str, ink: Style, line: Style, word: Style, end: str) -> Row:
            segments = [
                Segment(f"{sign}     ", ink),
                Segment("return", syntax["keyword"]),
                Segment(" items[:"),
                Segment(end, word + Style(bold=True)),
                Segment("]"),
            ]
            return Row(list(Segment.apply_style(segments, line)), fill=line)

        signature = [
            Segment("  def ", syntax["keyword"]),
            Segment("page", syntax["function"]),
            Segment("(items: "),
            Segment("list", syntax["builtin"]),
            Segment(", end="),
            Segment("10", syntax["number"]),
            Segment("):  "),
            Segment("# the first page", syntax["comment"]),
        ]
        states = [
            Segment("  ✓ done", palette.ok),
            Segment("  ? waiting", palette.warning),
            Segment("  ✗ failed", palette.error),
        ]
        return [
            Row(),
            Row(signature),
            changed("-", palette.error, palette.removed_line, palette.removed_word, "end - 1"),
            changed("+", palette.ok, palette.added_line, palette.added_word, "end"),
            Row(states),
        ]
