"""The set-up's dialog on the full screen. It is driven from a thread, and its methods block."""

import contextlib
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from functools import partial
from time import monotonic
from typing import TypeVar

from ...providers.local.progress import Progress
from ...session.controller import Controller
from ...widgets.setup.page import Page
from ...widgets.setup.screen import PageAnswer, SetupScreen
from ...workspace.cancel import Cancelled, CancelToken, in_background, settle, wait_for
from ..models.dialog import Back, PickDialog, Work
from ..models.local import amount_text
from .terminal_app import PromptApp

T = TypeVar("T")

_SECONDS_UNSEEN = 0.2
"""Work that ends sooner gets no page, which would only flash."""
_SECONDS_BETWEEN_PAINTS = 0.1


class ScreenDialog:
    """A Dialog on a SetupScreen, which comes with the first page and stays until `close`."""

    def __init__(self, app: PromptApp, controller: Controller, cancel: CancelToken) -> None:
        self._app, self._controller, self._cancel = app, controller, cancel
        self._screen: SetupScreen | None = None

    def choose(self, page: Page) -> int:
        return int(self._answer_to(page))

    def ask(self, page: Page) -> str:
        return str(self._answer_to(page))

    def search(self, title: str, choices: Sequence[tuple[str, str]]) -> int:
        self._show(Page("", can_go_back=False), lambda _: None)
        return PickDialog(self._controller.frontend, self._cancel).search(title, choices)

    def wait(self, title: str, work: Work[T]) -> T:
        stop, latest = CancelToken(), [Progress("")]

        def report(progress: Progress) -> None:
            latest[0] = progress

        future = in_background(partial(work, report, stop), "set-up")
        shown, patience = None, monotonic() + _SECONDS_UNSEEN
        with self._cancel.calling(stop.cancel), contextlib.suppress(Cancelled):
            while not stop.cancelled:
                if wait([future], _SECONDS_BETWEEN_PAINTS).done:
                    return future.result()
                if monotonic() >= patience and latest[0] != shown:
                    shown = latest[0]
                    self._show(_working(title, shown), lambda _: stop.cancel())
        self._cancel.check()
        raise Back

    def close(self) -> None:
        self._app.call_later(self._take_away)

    def _answer_to(self, page: Page) -> int | str:
        future = Future[PageAnswer]()
        self._show(page, partial(settle, future))
        if (answer := wait_for(future, self._cancel)) is None:
            raise Back
        return answer

    def _show(self, page: Page, reply: Callable[[PageAnswer], object]) -> None:
        def show() -> None:
            if self._screen is None:
                unasked = not self._controller.is_open
                prompt = self._app.prompt if unasked else None
                self._screen = SetupScreen(prompt, self._app.keyboard.last)
                self._app.push_screen(self._screen)
            self._screen.show(page, reply)

        self._app.call_later(show)

    def _take_away(self) -> None:
        while self._screen in self._app.screen_stack:
            self._app.pop_screen()


def _working(title: str, progress: Progress) -> Page:
    share = progress.done / progress.total if progress.total else None
    text = tuple(filter(None, (progress.step, amount_text(progress))))
    return Page(f"{title}…", text, share=share)
