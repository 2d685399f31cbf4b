"""The one place to type in a review: a message, a comment, a search, a rule, or a whole file.

It never has the focus. Its owner hands it each key, so that keys typed in one burst with the key
that opens or closes it cannot arrive out of order, or be taken for an answer.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from textual import events
from textual.app import ComposeResult
from textual.content import Content
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Static, TextArea

from ..prompt import EDITING_KEYS, tidy
from .bar import Hint

_MAX_ROWS = 6


@dataclass(slots=True)
class _Purpose:
    hints: Sequence[Hint] = ()
    keys: Mapping[str, Callable[[], object]] = field(
        default_factory=dict[str, Callable[[], object]]
    )
    changed: Callable[[str], object] | None = None
    closed: Callable[[], object] | None = None
    first_text: str = ""
    whole: bool = False
    warned: bool = False


class _Area(TextArea, can_focus=False):
    def type(self, text: str) -> None:
        done = self.replace(text, *self.selection, maintain_selection_offset=False)
        self.move_cursor(done.end_location)


class Field(Widget):
    DEFAULT_CSS = """
    Field {
        height: auto;
        & > Static { padding: 0 1; color: $accent; text-style: bold; }
        & > TextArea { height: auto; max-height: 6; padding: 0 1; background: $surface; }
        &.-whole, &.-whole > TextArea { height: 1fr; max-height: 100%; }
    }
    """

    class Changed(Message):
        """It opened, closed, or may need another height."""

    def __init__(self) -> None:
        super().__init__()
        self.display = False
        self._label, self._title = Static(), ""
        self._area: _Area | None = None
        self._purpose = _Purpose()

    def compose(self) -> ComposeResult:
        self._area = _Area(compact=True, highlight_cursor_line=False)
        self._area.cursor_blink = False
        yield self._label
        yield self._area

    @property
    def area(self) -> _Area:
        assert self._area, "a field is opened by a key, and so after it is composed"
        return self._area

    @property
    def text(self) -> str:
        return self.area.text

    @property
    def hints(self) -> Sequence[Hint]:
        return self._purpose.hints

    @property
    def is_whole(self) -> bool:
        return self.display and self._purpose.whole

    def open(
        self,
        label: str,
        text: str = "",
        *,
        done: Callable[[str], object] | None = None,
        verb: str = "",
        hints: Sequence[Hint] = (),
        keys: Mapping[str, Callable[[], object]] | None = None,
        changed: Callable[[str], object] | None = None,
        closed: Callable[[], object] | None = None,
        fault: Callable[[str], str] = lambda _: "",
        line: int | None = None,
    ) -> None:
        """With `line`, it is an editor for a whole file, with the cursor on that line.

        It stays open while `fault` has something to say about its text.
        """
        whole, keys, area = line is not None, dict(keys or {}), self.area
        if done:
            finish = "ctrl+s" if whole else "enter"
            keys[finish] = keys["ctrl+s"] = lambda: self._finish(done, fault)
            breaks = [] if whole else [("ctrl+j", "new line")]
            hints = [(finish, verb), *hints, *breaks, ("escape", "cancel")]
        self._purpose = _Purpose(hints, keys, changed, closed, text, whole)
        self.relabel(label)
        self.set_class(whole, "-whole")
        self.display = True
        area.show_line_numbers, area.soft_wrap, area.has_focus = whole, not whole, True
        area.load_text(text)
        area.move_cursor(area.document.end if line is None else (line - 1, 0))
        self.call_after_refresh(area.scroll_cursor_visible, center=whole)
        self.post_message(self.Changed())

    def out_of_view(self) -> str:
        """For a text that is taller than the field."""
        lines = self.area.document.line_count
        return f"{lines:,} lines: ↑ ↓ show them all" if lines > _MAX_ROWS else ""

    def relabel(self, label: str) -> None:
        self._title = label
        self._show_label(label)

    def _show_label(self, label: str, problem: str = "") -> None:
        self._label.update(Content.assemble(label, (problem and f"\n{problem}", "$error")))
        self.post_message(self.Changed())

    def close(self) -> None:
        self.display = False
        if self._purpose.closed:
            self._purpose.closed()
        self.post_message(self.Changed())

    def wanted_height(self, width: int, limit: int) -> int:
        if self.is_whole:
            return limit
        label = self._label.get_content_height(self.size, self.size, width - 2)
        return label + min(Content(self.text + " ").get_height({}, width - 3), _MAX_ROWS)

    async def take(self, event: events.Key | events.Paste) -> bool:
        """Whether it had a use for the event."""
        purpose, area, before = self._purpose, self.area, self.text
        warned, purpose.warned = purpose.warned, False
        if warned:
            self._show_label(self._title)
        if isinstance(event, events.Paste):
            area.type(tidy(event.text))
        elif action := purpose.keys.get(event.key):
            action()
        elif event.key == "escape":
            if purpose.whole and before != purpose.first_text and not warned:
                purpose.warned = True
                self._show_label("Press Esc again to lose your edits, or ctrl+s to review them")
            else:
                self.close()
        elif event.key in ("enter", "shift+enter", "ctrl+j"):
            area.type("\n" + self._indentation() * purpose.whole)
        elif event.key == "tab":
            area.type(("\t" if "\n\t" in before else "    ") * purpose.whole)
        elif event.is_printable and event.character:
            area.type(event.character)
        elif event.key in EDITING_KEYS:
            await area.run_action(EDITING_KEYS[event.key])
        else:
            return False
        if self.display and self.text != before:
            if purpose.changed:
                purpose.changed(self.text)
            self.post_message(self.Changed())
        return True

    def on_text_area_changed(self, event: Message) -> None:
        event.stop()

    def on_text_area_selection_changed(self, event: Message) -> None:
        event.stop()

    def _indentation(self) -> str:
        row, column = self.area.cursor_location
        line = self.area.document[row][:column]
        return line[: len(line) - len(line.lstrip())]

    def _finish(self, done: Callable[[str], object], fault: Callable[[str], str]) -> None:
        if problem := fault(self.text):
            self._show_label(self._title, problem)
        else:
            self.close()
            done(self.text)
