"""Shows above the prompt what is still to come: queued prompts, and the to-do list."""

from collections.abc import Sequence

from textual.content import Content
from textual.widgets import Static

from ....agent.events import MAIN, Event, TodosUpdated
from ....widgets.status import Status
from ....widgets.text.sanitize import one_line
from ....widgets.todo import TodoList
from ..session_view import Presenter, SessionView

_QUEUED_ROWS = 3


class QueuedLines(Static):
    DEFAULT_CSS = """
    QueuedLines {
        display: none; height: auto; padding: 0 1; color: $text-muted;
        text-wrap: nowrap; text-overflow: ellipsis;
    }
    """


class Queued(Presenter):
    def __init__(self, view: SessionView) -> None:
        super().__init__(view)
        self._text = ""
        self._lines = QueuedLines()
        view.mount(self._lines)

    def report(self, status: Status) -> Status:
        prompts, hide = self.view.controller.queued(), self.view.runtime.session.mask.text
        lines = [one_line(hide(self.view.pastes.with_tokens(p.text))[:300]) for p in prompts]
        if len(lines) > _QUEUED_ROWS:  # The latest stays in view, since Up takes that back.
            lines[: 1 - _QUEUED_ROWS] = [f"{len(lines) + 1 - _QUEUED_ROWS} earlier messages"]
        text = "\n".join(f"queued: {line}" for line in lines)
        if text != self._text:
            self._text, self._lines.display = text, bool(text)
            self._lines.update(Content(text))
        hint = self.view.shortcuts.keymap.hint("earlier", "take back")
        return status.stressing(hint) if prompts else status


class Todos(Presenter):
    def __init__(self, view: SessionView) -> None:
        super().__init__(view)
        self._list = TodoList()
        view.mount(self._list)

    def reset(self) -> None:
        self._list.show(())

    def take(self, events: Sequence[Event]) -> None:
        for event in events:
            if isinstance(event, TodosUpdated) and event.agent == MAIN:
                self._list.show(event.items)
