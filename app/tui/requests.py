"""Shows requests one at a time, in the order in which they came, from whichever thread."""

import contextlib
import importlib
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from textual.app import App, SuspendNotSupported
from textual.widget import Widget

from ...agent.review.remarks import Adviser
from ...agent.review.requests import Request, Verdict
from ...widgets.conversation.call_screen import CallScreen
from ...widgets.keys_screen import KeysScreen
from ...widgets.text.sanitize import sanitize
from ...workspace.cancel import settle
from ...workspace.diff import FileDiff
from ...workspace.errors import SaysoError
from ..terminal.editor import edit_text, editor_command
from .terminal_app import PromptApp

if TYPE_CHECKING:
    from ...widgets.review.modal import ReviewModal

_NAME = "request"
_REMEMBERED = 8
_USEFUL_ROWS = 4


@dataclass(slots=True, eq=False)
class _Pending:
    request: Request
    answer: Future[Verdict]
    touched: bool = False
    """The user has begun on it, or on the one that it revises. Then only they can settle it."""


class RequestQueue:
    def __init__(
        self, app: PromptApp, panes: Widget, on_change: Callable[[], None], adviser: Adviser
    ) -> None:
        self._app = app
        self._adviser = adviser
        self._panes = panes
        self._on_change = on_change
        self._pending: list[_Pending] = []
        self._shown: tuple[_Pending, ReviewModal] | None = None
        self._shown_after_key = 0.0
        self._closed = deque[tuple[_Pending, "ReviewModal"]](maxlen=_REMEMBERED)
        """Other agents' requests may come between one and its revision."""
        self.tucked = False

    def __len__(self) -> int:
        return len(self._pending)

    def ask(self, request: Request) -> Future[Verdict]:
        """The Answerer. Any thread may call it."""
        importlib.import_module("sayso.widgets.modals")  # Here, so that the screen need not wait.
        pending = _Pending(request, Future())
        self._app.call_later(self._add, pending)
        pending.answer.add_done_callback(lambda _: self._app.call_later(self.update))
        return pending.answer

    def answer(self, request: Request, verdict: Verdict) -> None:
        """A verdict counts only for the very request that was on the screen."""
        for pending in self._pending:
            if pending.request is request:
                pending.touched = True
                settle(pending.answer, verdict)

    def is_touched(self, request: Request) -> bool:
        """Whether the user has begun on it, or on the one that it revises. Any thread may ask."""
        shown = self._shown
        known = [*self._pending, *(p for p, _ in (*self._closed.copy(), *filter(None, [shown])))]
        in_hand = shown and self._app.keyboard.last > self._shown_after_key and shown[0]
        related = (p for p in known if p.request is request or p.request is request.follows)
        return any(pending.touched or pending is in_hand for pending in related)

    def edit(self, request: Request, diff: FileDiff, line: int) -> None:
        if verdict := revise_in_editor(self._app, diff, line):
            if self._shown and self._shown[0].request is request:
                verdict = self._shown[1].with_choices(verdict)
            self.answer(request, verdict)

    def make_room(self, covered: int) -> None:
        """Lift the panes above the modal, so that the model's reason for it stays in view."""
        if self._app.size.height - covered >= _USEFUL_ROWS:
            lift = self._panes.region.bottom - (self._app.size.height - covered)
            shown = self._shown and not self.tucked
            self._panes.styles.padding = (0, 0, max(lift, 0) if shown else 0, 0)

    def tuck(self) -> None:
        if self._shown and self._app.screen is self._shown[1]:
            self.tucked = True
            self._app.pop_screen()
            self.make_room(0)
            self._on_change()

    def untuck(self) -> bool:
        if not (self.tucked and self._shown):
            return False
        self.tucked = False
        self._app.push_screen(self._shown[1])
        self._on_change()
        return True

    def _add(self, pending: _Pending) -> None:
        """A revision takes up where the user was, unless they have begun on another request."""
        self._note_touch()
        place = len(self._pending)
        if previous := self._revised_by(pending):
            pending.touched = previous[0].touched
            if self._shown and not self._shown[0].touched:
                self._close(*self._shown)
            place = 1 if self._shown else 0
        self._pending.insert(place, pending)
        self.update()

    def _revised_by(self, pending: _Pending) -> "tuple[_Pending, ReviewModal] | None":
        earlier = [*self._closed, *filter(None, [self._shown])]
        return next((p for p in reversed(earlier) if p[0].request is pending.request.follows), None)

    def _note_touch(self) -> None:
        if self._shown and self._app.keyboard.last > self._shown_after_key:
            self._shown[0].touched = True

    def update(self) -> None:
        self._pending = [pending for pending in self._pending if not pending.answer.done()]
        if self._shown and self._shown[0] not in self._pending:
            self._close(*self._shown)
        if self._pending and not self._shown and self._may_cover_screen():
            self._open(self._pending[0])
        if self._shown:
            self._shown[1].set_waiting(len(self._pending) - 1)
        else:
            self.make_room(0)
        self._on_change()

    @property
    def held_back(self) -> bool:
        return bool(self._pending) and not self._shown

    def screen_changed(self, _screen: object) -> None:
        if self.held_back:
            self.update()

    def _may_cover_screen(self) -> bool:
        """Not a picker or a form: what the user types there, a key perhaps, must stay there."""
        app = self._app
        return len(app.screen_stack) == 1 or isinstance(app.screen, CallScreen | KeysScreen)

    def _open(self, pending: _Pending) -> None:
        from ...widgets.modals import modal_for

        app = self._app
        modal = modal_for(pending.request)(
            pending.request, keyboard=app.keyboard, external_editor=bool(editor_command())
        )
        modal.set_adviser(self._adviser)
        if previous := self._revised_by(pending):
            modal.carry_over(previous[1])
        self._shown, self._shown_after_key = (pending, modal), app.keyboard.last
        app.install_screen(modal, _NAME)  # pyright: ignore[reportUnknownMemberType]
        app.push_screen(modal)

    def _close(self, pending: _Pending, modal: "ReviewModal") -> None:
        app = self._app
        self._note_touch()
        self._closed.append((pending, modal))
        self._shown = None
        while modal in app.screen_stack:
            app.pop_screen()
        if self.tucked:
            self.tucked = False
            app.prompt.focus()
        app.uninstall_screen(_NAME)  # pyright: ignore[reportUnknownMemberType]
        modal.remove()


def revise_in_editor(app: App[Any], diff: FileDiff, line: int) -> Verdict | None:
    failure = text = None
    # App.suspend does not resume if its body raises.
    with contextlib.suppress(SuspendNotSupported), app.suspend():
        try:
            text = edit_text("".join(diff.new_lines), diff.name, line)
        except SaysoError as error:
            failure = error
    if failure:
        app.notify(sanitize(str(failure)), severity="error", markup=False)
    changed = text is not None and text != "".join(diff.new_lines)
    return Verdict("revise", texts={diff.change.path: text or ""}) if changed else None
