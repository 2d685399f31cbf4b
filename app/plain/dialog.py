"""The set-up of a model as numbered lists. It is driven from a thread, and its methods block."""

from collections.abc import Callable
from typing import TypeVar

from ...session.frontend import Frontend
from ...widgets.setup.page import Page
from ...workspace.cancel import Cancelled, CancelToken, wait_for
from ..models.dialog import Back, PickDialog
from .console import ConsoleQueue

T = TypeVar("T")


class LineDialog(PickDialog):
    """A Dialog of numbered lists, which can also take a key or an address."""

    def __init__(self, frontend: Frontend, queue: ConsoleQueue, cancel: CancelToken) -> None:
        super().__init__(frontend, cancel)
        self._queue = queue

    def choose(self, page: Page) -> int:
        title = _heading(page)
        return self._answer(
            page, lambda stop: self._queue.console.choose(title, page.choices, stop)
        )

    def ask(self, page: Page) -> str:
        console, secret = self._queue.console, page.entry == "secret"

        def question(stop: CancelToken) -> str | None:
            console.out.line(_heading(page))
            prompt = "Key, or Enter to go back: " if secret else "Answer, or Enter to go back: "
            return console.ask(prompt, stop, secret=secret) or None

        return self._answer(page, question)

    def _answer(self, page: Page, question: Callable[[CancelToken], T | None]) -> T:
        answer = wait_for(self._queue.ask(question, None, page.title), self._cancel)
        if answer is None:
            raise Back if page.can_go_back else Cancelled
        return answer


def _heading(page: Page) -> str:
    return "\n".join(filter(None, (page.error and f"Error: {page.error}", page.title, *page.text)))
