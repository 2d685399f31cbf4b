"""What the controller needs of a front end: to show things, and to answer requests."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from enum import IntEnum
from typing import Literal

from ..agent.review.requests import Request, Verdict
from ..workspace.cancel import CancelToken
from ..workspace.errors import SaysoError
from .options import SessionElsewhere
from .runtime import Runtime

Level = Literal["info", "warning", "error"]
Choice = tuple[str, str]
"""A label, and a detail to show beside it."""


class FrontendKind(IntEnum):
    """How much a front end can do. Each can do all that the ones before it can."""

    UNATTENDED = 0
    """`sayso run`, jobs, chat and the library, whose limits no slash command may lift."""
    EDITOR = 1
    TERMINAL = 2
    SCREEN = 3


class Frontend:
    """The base of every front end. By itself it shows nothing, and has nobody to ask."""

    kind = FrontendKind.UNATTENDED
    can_ask = False
    interrupt_key = "Esc"

    def ask(self, request: Request) -> Future[Verdict]:
        """Put a request to the user without blocking. Take it away if its future is cancelled, or
        is settled because the user has granted it meanwhile."""
        raise NotImplementedError

    def has_begun_on(self, request: Request) -> bool:
        """If so, only the user can settle it, whatever they grant for another meanwhile."""
        return request.follows is not None

    def show(self, text: str, level: Level) -> None:
        """Tell the user something that is not stored."""

    def pick(self, title: str, choices: Sequence[Choice], cancel: CancelToken) -> int:
        """Wait for the index of the user's choice. Raises Cancelled if they make none."""
        raise SaysoError("Nobody can be asked here.")

    def hold_keys(self) -> Callable[[], object]:
        """A list is about to open. Keys wait until it has, or until the result is called."""
        return lambda: None

    def browse(
        self, title: str, choices: Sequence[Choice], previews: Sequence[str], cancel: CancelToken
    ) -> int:
        """Like `pick`, with more on each choice, for a front end that has room to show it."""
        return self.pick(title, choices, cancel)

    def opened(self, runtime: Runtime) -> None:
        """A session is open, in place of any earlier one."""
        for warning in runtime.warnings:
            self.show(runtime.session.mask.text(warning), "warning")

    def replay(self) -> None:
        """Show the session afresh from its events."""

    def draft_prompt(self, text: str) -> None:
        """Put `text` in the prompt, for the user to change or send."""

    def quit(self) -> None:
        pass

    def leave_for(self, elsewhere: SessionElsewhere) -> None:
        """End by raising `elsewhere`, so that the command line starts again in that folder."""
        raise elsewhere

    def call_soon(self, work: Callable[[], None]) -> None:
        """Do `work` on the front end's own thread, if it has one."""
        work()

    def work_ended(self, outcome: Future[object], *, interrupted: bool) -> None:
        """Something that the controller started has ended. It comes through `call_soon`."""
