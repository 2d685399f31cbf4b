"""The set-up of a model as numbered lists. It is driven from a thread, and its methods block."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from ...providers.local.progress import Progress
from ...widgets.setup.page import Page
from ...workspace.cancel import Cancelled, CancelToken, in_background, wait_for
from ..models.dialog import Back, Work
from .console import ConsoleQueue

T = TypeVar("T")


class LineDialog:
    """A Dialog of numbered lists."""

    def __init__(self, queue: ConsoleQueue, cancel: CancelToken) -> None:
        self._queue, self._cancel = queue, cancel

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

    def search(self, title: str, choices: Sequence[tuple[str, str]]) -> int:
        return self.choose(Page(title, choices=tuple(choices)))

    def wait(self, title: str, work: Work[T]) -> T:
        told = {title, ""}
        self._queue.say(title)

        def report(progress: Progress) -> None:
            tenths = int(10 * progress.done / progress.total) if progress.total else 0
            line = f"{progress.step}: {tenths}0%" if tenths else progress.step
            if line not in told:
                told.add(line)
                self._queue.say(line)

        return wait_for(in_background(lambda: work(report, self._cancel), "set-up"), self._cancel)

    def _answer(self, page: Page, question: Callable[[CancelToken], T | None]) -> T:
        answer = wait_for(self._queue.ask(question, None, page.title), self._cancel)
        if answer is None:
            raise Back if page.can_go_back else Cancelled
        return answer


def _heading(page: Page) -> str:
    return "\n".join(filter(None, (page.error and f"Error: {page.error}", page.title, *page.text)))
