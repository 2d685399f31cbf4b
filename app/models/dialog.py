"""What the set-up asks of a front end, and a version of it for those that can only pick."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

from ...providers.local.progress import Progress
from ...session.frontend import Frontend
from ...widgets.setup.page import Page
from ...workspace.cancel import Cancelled, CancelToken, in_background, wait_for

T = TypeVar("T")
Work = Callable[[Callable[[Progress], None], CancelToken], T]


class Back(Exception):
    """The user wants the page before this one."""


class Dialog(Protocol):
    """Shows the set-up's pages. Each method blocks, and may raise Back."""

    def choose(self, page: Page) -> int: ...

    def ask(self, page: Page) -> str: ...

    def search(self, title: str, choices: Sequence[tuple[str, str]]) -> int: ...

    def wait(self, title: str, work: Work[T]) -> T: ...


class PickDialog:
    """A Dialog for a front end that can only pick from a list."""

    def __init__(self, frontend: Frontend, cancel: CancelToken) -> None:
        self._frontend, self._cancel = frontend, cancel

    def choose(self, page: Page) -> int:
        for line in filter(None, (*page.text, page.error)):
            self._frontend.show(line, "info")
        return self.search(page.title, page.choices)

    def ask(self, page: Page) -> str:
        instead = "the key's variable" if page.entry == "secret" else "the config"
        self._frontend.show(
            f"{page.title}: that needs sayso on a terminal, or {instead}.", "warning"
        )
        raise Back

    def search(self, title: str, choices: Sequence[tuple[str, str]]) -> int:
        try:
            return self._frontend.pick(title, choices, self._cancel)
        except Cancelled:
            self._cancel.check()
            raise Back from None

    def wait(self, title: str, work: Work[T]) -> T:
        told = {title, ""}
        self._frontend.show(title, "info")

        def report(progress: Progress) -> None:
            tenths = int(10 * progress.done / progress.total) if progress.total else 0
            line = f"{progress.step}: {tenths}0%" if tenths else progress.step
            if line not in told:
                told.add(line)
                self._frontend.show(line, "info")

        return wait_for(in_background(lambda: work(report, self._cancel), "set-up"), self._cancel)
