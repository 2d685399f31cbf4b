"""The screen as the controller's Frontend. Worker threads call it, and it may block them.

It imports no pane, so a prompt that waits at the start can go to the model before they load.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar

from textual.screen import Screen

from ...agent.events import Event, NoticeRaised, PromptSubmitted
from ...agent.log.masked import masked_diff
from ...agent.log.resume import latest_events
from ...agent.review.requests import Answerer, Comment, Request, Verdict
from ...session.controller import split_command
from ...session.frontend import Choice, Frontend, FrontendKind, Level
from ...session.options import SessionElsewhere
from ...session.runtime import Runtime
from ...themes import ABOUT, Palette, adopt
from ...workspace.cancel import Cancelled, CancelToken, settle, wait_for
from ...workspace.errors import SaysoError
from ..config.theme_files import read_themes, remember_theme
from ..startup import new_controller, start
from ..terminal.commands import is_own_command
from .event_batcher import EventBatcher
from .lexers import load_for_events, load_for_request
from .terminal_app import PromptApp

if TYPE_CHECKING:
    from ...agent.review.remarks import Adviser
    from ...workspace.git.source import Source
    from .requests import RequestQueue

T = TypeVar("T")


class View(Protocol):
    """What the front end needs of the SessionView. Only `call_later` is safe on any thread."""

    adviser: "Adviser"
    requests: "RequestQueue"

    def call_later(self, callback: Callable[..., object], *args: object) -> bool: ...
    def preview(self, events: Sequence[Event]) -> None: ...
    def work_ended(self, error: BaseException | None) -> None: ...
    def put_in_prompt(self, text: str) -> None: ...
    def show_keys(self) -> None: ...
    def show_changes(self) -> None: ...


class ScreenFrontend(Frontend):
    kind = FrontendKind.SCREEN
    can_ask = True

    def __init__(self, app: PromptApp) -> None:
        self.app = app
        self.batcher = EventBatcher()
        self.controller = new_controller(app.options, self)
        self.controller.subscribe(self.batcher.put)
        self.answerer: Answerer | None = None
        """Set by the chat relay, which puts itself in front of the view's requests."""
        self.view = Future[View]()
        self.needs_view = Future[None]()
        """Done once the start has got as far as it can without the view."""
        self._on_next_screen: Callable[[], object] = lambda: None
        """Called once a screen that was asked for can take keys."""

    def boot(self) -> None:
        """Open the session. What that raises ends sayso, with its message."""

        def work(cancel: CancelToken) -> None:
            def open_dialog():
                from .setup import ScreenDialog

                self._await_view()
                return closing(ScreenDialog(self.app, self.controller, cancel))

            start(self.controller, cancel, open_dialog, self._preview)

        self.controller.start(work)

    def _preview(self, log: Path) -> None:
        """A resumed session shows its end while the model and the rest of the log load."""
        if self._has_view and (events := latest_events(log)):
            load_for_events(events)
            self._tell_view(lambda view: view.preview(events))

    def shut_down(self) -> str | None:
        """End all work and every child process. Returns the session's id, if it holds anything."""
        self.controller.interrupt()
        self.view.cancel()  # Releases work that waits for it.
        self.controller.close()
        session = self.controller.runtime.session if self.controller.is_open else None
        return session.id if session and session.events else None

    def prompt_waits(self) -> bool:
        """Whether the next early prompt is plainly for the model. Others need the view."""
        return any(
            not isinstance(early, str)
            or not (split_command(_as_prompt(early)) or is_own_command(early))
            for early in self.app.early_prompts[:1]
        )

    def send_early_prompts(self, submit: Callable[[str], None] | None = None) -> None:
        """In their order. Without the view's `submit`, only up to the first that needs it."""
        while self.app.early_prompts and (submit or self.prompt_waits()):
            early = self.app.early_prompts.pop(0)
            if submit and isinstance(early, str):
                submit(early)
            else:
                self.controller.send(_as_prompt(early))

    @property
    def _has_view(self) -> bool:
        return self.view.done() and not self.view.cancelled()

    def _await_view(self) -> View:
        settle(self.needs_view, None)
        return self.view.result()

    def _tell_view(self, work: Callable[[View], object]) -> None:
        def post(loaded: Future[View]) -> None:
            if not loaded.cancelled():
                loaded.result().call_later(work, loaded.result())

        self.view.add_done_callback(post)

    def show(self, text: str, level: Level) -> None:
        self.batcher.put(NoticeRaised(text, level))

    def pick(self, title: str, choices: Sequence[Choice], cancel: CancelToken) -> int:
        from ...widgets.picker import Picker

        if (index := self.show_screen(partial(Picker, title, choices), cancel)) is None:
            raise Cancelled
        return index

    def hold_keys(self) -> Callable[[], object]:
        """Only on the screen's thread."""
        self._on_next_screen = self.app.hold_keys()
        return self._on_next_screen

    def browse(
        self, title: str, choices: Sequence[Choice], previews: Sequence[str], cancel: CancelToken
    ) -> int:
        from ...widgets.picker import PreviewPicker

        index = self.show_screen(partial(PreviewPicker, title, choices, previews), cancel)
        if index is None:
            raise Cancelled
        return index

    def show_screen(self, make: Callable[[], Screen[T]], cancel: CancelToken) -> T | None:
        """Wait for the screen's result. Cancelling takes the screen away."""
        app, result = self.app, Future[T | None]()

        def close(screen: Screen[T]) -> None:
            if result.cancelled() and screen.is_active:
                screen.dismiss()

        def show() -> None:
            screen = make()
            app.push_screen(screen, partial(settle, result))
            screen.call_after_refresh(self._on_next_screen)
            result.add_done_callback(lambda _: app.call_later(close, screen))

        app.call_later(show)
        return wait_for(result, cancel)

    def opened(self, runtime: Runtime) -> None:
        self.replay()
        super().opened(runtime)

    def ask(self, request: Request) -> Future[Verdict]:
        requests = self._await_view().requests
        load_for_request(request)
        return (self.answerer or requests.ask)(request)

    def has_begun_on(self, request: Request) -> bool:
        return self._has_view and self.view.result().requests.is_touched(request)

    def call_soon(self, work: Callable[[], None]) -> None:
        (self.view.result() if self._has_view else self.app).call_later(work)

    def work_ended(self, outcome: Future[object], *, interrupted: bool) -> None:
        if self._has_view:
            return self.view.result().work_ended(outcome.exception())
        if self.controller.is_open and not outcome.exception():
            self.send_early_prompts()
        self._tell_view(lambda view: view.work_ended(outcome.exception()))
        return settle(self.needs_view, None)

    def replay(self) -> None:
        self.batcher.restart(self.controller.runtime.session)

    def draft_prompt(self, text: str) -> None:
        self._tell_view(lambda view: view.put_in_prompt(text))

    def show_keys(self) -> None:
        self._tell_view(lambda view: view.show_keys())

    def show_changes(self) -> None:
        self._tell_view(lambda view: view.show_changes())

    def view_change(self, source: "Source", cancel: CancelToken) -> list[tuple[str, Comment]]:
        from ...widgets.viewer import ChangeViewer, Step
        from ..terminal.changes import as_markdown

        mask = self.controller.runtime.session.mask
        first = Step(source, cancel, partial(masked_diff, mask=mask))
        shown: list[ChangeViewer] = []

        def make() -> ChangeViewer:
            shown.append(ChangeViewer(first, self.view.result().adviser, in_session=True))
            return shown[0]

        try:
            left = self.show_screen(make, cancel)
        except Cancelled:  # Ctrl+C sends nothing, but must not lose what was written.
            if shown and (comments := shown[0].closing().comments):
                self.controller.say(f"These were not sent.\n\n{as_markdown(source, comments)}")
            raise
        return left.comments if left else []

    def capture_mouse(self, captured: bool | None) -> None:
        captured = not self.app.has_mouse if captured is None else captured
        self.app.call_later(self.app.set_mouse, captured)
        self.controller.say(
            "sayso has the mouse: click, scroll, and drag to select."
            if captured
            else "Your terminal has the mouse, and selects as usual. /mouse takes it back."
        )

    def copy(self, text: str) -> None:
        self.app.call_later(self.app.copy_to_clipboard, text)

    def quit(self) -> None:
        self.app.call_later(self.app.exit)

    def leave_for(self, elsewhere: SessionElsewhere) -> None:
        self.app.call_later(self.app.exit, elsewhere)

    def use_theme(self, name: str) -> None:
        """For the name in the config. An unknown one gets a warning."""
        name = name.lower()
        own, problems = ({}, {}) if name in ABOUT else self._read_themes()
        if name in (*ABOUT, *own):
            self.app.call_later(self.app.use_theme, name)
        else:
            self.controller.say(problems.get(name) or _unknown(name), "warning")

    def choose_theme(self, name: str, cancel: CancelToken) -> None:
        """Without a name, the user picks one."""
        from ...widgets.picker import ThemePicker

        app, name = self.app, name.strip().lower()
        if app.no_color:
            raise SaysoError("NO_COLOR is set, so sayso shows no colours. Unset it to use a theme.")
        own, problems = self._read_themes()
        names, before = [*ABOUT, *own], app.theme
        if name and name not in names:
            raise SaysoError(problems.get(name) or _unknown(name))
        if not name:
            for problem in problems.values():
                self.controller.say(problem, "warning")
            choices = [(each, ABOUT.get(each, "your own")) for each in names]
            start = names.index(before) if before in names else 0
            picker = partial(ThemePicker, choices, start, lambda index: app.use_theme(names[index]))
            try:
                index = self.show_screen(picker, cancel)
                name = "" if index is None else names[index]
            finally:
                if not name:
                    app.call_later(app.use_theme, before)
        if name:
            app.call_later(app.use_theme, name)
            remember_theme(name)
            self.controller.say(f"The theme is {name} from now on.")

    def _read_themes(self) -> tuple[dict[str, Palette], dict[str, str]]:
        """The user's own, which the app gets to know, and the problem with each that is faulty."""
        own, problems = read_themes()
        for name, palette in own.items():
            self.app.call_later(self.app.add_theme, adopt(name, palette))
        return own, problems


def _as_prompt(early: str | PromptSubmitted) -> PromptSubmitted:
    return PromptSubmitted(early, typed=early) if isinstance(early, str) else early


def _unknown(name: str) -> str:
    return f"There is no theme {name}. /theme lists them."
