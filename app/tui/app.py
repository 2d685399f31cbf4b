"""The App. It paints the prompt first, loads the rest on a thread, and then only routes."""

import asyncio
import contextlib
import gc
import importlib
import sys
import time
from typing import TYPE_CHECKING, ClassVar

from rich.cells import cell_len
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from ...session.options import Exit, Options
from ...widgets.prompt import Prompt
from ...widgets.status import Status
from .driver import paint_promptly
from .terminal_app import PromptApp, configured_theme

if TYPE_CHECKING:
    from ...agent.events import PromptSubmitted
    from ...widgets.review.modal import ReviewModal
    from .frontend import ScreenFrontend
    from .session_view import SessionView

SECONDS_TO_CONFIRM_QUIT = 2
SECONDS_OF_HEAD_START = 0.05
"""For the first request, which would otherwise share the interpreter with the panes' imports."""


class SaysoApp(PromptApp):
    """The full-screen session. It passes keys and the modals' messages to its SessionView."""

    AUTO_FOCUS = "Prompt, Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c", "stop", priority=True, id="stop"),
        Binding("ctrl+q", "quit", priority=True, id="quit"),
        Binding("ctrl+z", "suspend_process", priority=True, id="suspend"),
        Binding("z", "untuck"),
    ]
    """The ways out, which work from the first paint. Other keys come from `keymap.ACTIONS`."""

    def __init__(self, options: Options, first_prompt: "str | PromptSubmitted" = "") -> None:
        super().__init__(options, first_prompt)
        self.frontend: ScreenFrontend | None = None
        self.view: SessionView | None = None
        self._stage = Vertical()
        self._typed_early: list[str] = []
        self._stopped_at = -float("inf")
        self.use_theme(configured_theme())

    def copy_to_clipboard(self, text: str) -> None:
        super().copy_to_clipboard(text)
        if self.view:
            self.view.copy_by_program(text)

    def compose(self) -> ComposeResult:
        yield self._stage
        yield self.prompt
        yield self.status_line

    def on_ready(self) -> None:
        self.status_line.show(Status(activity="starting"))
        self.run_worker(self._load())

    async def _load(self) -> None:
        """A prompt that waits is sent first, and the panes load while the model thinks."""
        frontend = self.frontend = await asyncio.to_thread(self._new_frontend)
        if prompt_first := frontend.prompt_waits():
            frontend.boot()
            await asyncio.wrap_future(frontend.needs_view)
            await asyncio.sleep(SECONDS_OF_HEAD_START)
        await asyncio.to_thread(_load_panes)
        from .presenters import PRESENTERS
        from .session_view import SessionView

        view = SessionView(frontend)
        if self._stage.is_attached:
            await self._stage.mount(view)
        if not view.is_attached:  # The user has quit, before the mount or during it.
            return
        self.view = view
        view.start(PRESENTERS)
        for text in self._typed_early:
            view.note_typed(text)
        if not prompt_first:
            frontend.boot()

    def _new_frontend(self) -> "ScreenFrontend":
        from .frontend import ScreenFrontend

        return ScreenFrontend(self)

    def shut_down(self) -> str | None:
        """Once the screen has gone. Returns the session's id, if it holds anything."""
        if self.view:
            self.view.cleanup.close()
        return self.frontend.shut_down() if self.frontend else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "untuck" and not (self.view and self.view.requests.tucked):
            return False
        return len(self.screen_stack) == 1 or action in ("stop", "quit", "suspend_process")

    def on_key(self, event: events.Key) -> None:
        # While a request is tucked away, a letter may be meant as its answer.
        view = self.view
        if view and view.shortcuts.in_pane(event, may_type=not view.requests.tucked):
            event.prevent_default()

    def on_paste(self, event: events.Paste) -> None:
        if len(self.screen_stack) == 1:
            self.prompt.focus()
            self.prompt.paste(event.text)

    def on_prompt_submitted(self, message: Prompt.Submitted) -> None:
        if self.view:
            self.view.typed(message.text)
        else:
            self.early_prompts.append(message.text)
            self._typed_early.append(message.text)

    def on_review_modal_answered(self, message: "ReviewModal.Answered") -> None:
        if self.view:
            self.view.requests.answer(message.request, message.verdict)

    def on_review_modal_fitted(self, message: "ReviewModal.Fitted") -> None:
        if self.view:
            self.view.requests.make_room(message.height)

    def on_review_modal_tucked(self) -> None:
        if self.view:
            self.view.requests.tuck()
            self.view.panes.conversation.focus()

    def on_review_modal_editor_requested(self, message: "ReviewModal.EditorRequested") -> None:
        if self.view:
            self.view.requests.edit(message.request, message.diff, message.line)

    def on_review_modal_typed_ahead(self, message: "ReviewModal.TypedAhead") -> None:
        if self.view and isinstance(message.event, events.Key) and message.event.key == "escape":
            self.view.interrupt()
        else:
            self.prompt.post_message(message.event.stop())

    def action_stop(self) -> None:
        now = time.monotonic()
        if selected := self.screen.get_selected_text() or self.prompt.selected_text:
            self.copy_to_clipboard(selected)
            self.screen.clear_selection()
        elif now - self._stopped_at < SECONDS_TO_CONFIRM_QUIT:
            self.exit(return_code=Exit.INTERRUPTED)
        else:
            self._stopped_at = now
            if not (self.frontend and self.frontend.controller.interrupt()):
                self.prompt.clear()
            self.notify("Press it again to quit", timeout=SECONDS_TO_CONFIRM_QUIT)

    def action_untuck(self) -> None:
        if self.view:
            self.view.untuck()


def _load_panes() -> None:
    gc.collect()  # The imports so far leave megabytes behind, which the panes can then use.
    importlib.import_module(".presenters", __package__)
    cell_len("✓·日")  # Loads the widths of characters, which the screen would wait for.


def run_app(options: Options, first_prompt: "str | PromptSubmitted") -> int:
    paint_promptly()
    app = SaysoApp(options, first_prompt)
    try:
        failure = app.run_to_end()
    finally:
        session = app.shut_down()
    if failure:
        raise failure
    if session:
        with contextlib.suppress(OSError):
            print(f"To go on: sayso --resume {session}", file=sys.stderr)
    return app.return_code or Exit.FINISHED
