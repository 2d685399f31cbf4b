"""Plain mode: reads a line, hands it to the controller, and tells what happens in lines."""

import signal
import sys
import termios
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import closing, nullcontext, suppress
from functools import partial
from math import inf
from time import monotonic

from ...agent.events import Event, PromptSubmitted, TurnEnded
from ...agent.review.requests import Request, Verdict
from ...session.frontend import Choice, Frontend, FrontendKind, Level
from ...session.options import Exit, Options, SessionElsewhere, UsageError
from ...session.runtime import Runtime
from ...widgets.text.sanitize import one_line
from ...workspace.cancel import Cancelled, CancelToken, wait_for
from ...workspace.errors import SaysoError, explain
from ...workspace.processes.command import check_line
from ..startup import new_controller, start
from ..terminal.commands import is_own_command, run_own_command
from ..terminal.signals import on_stop_signals
from .console import Console, ConsoleQueue
from .dialog import LineDialog
from .renderer import LEVELS, EventRenderer
from .review import Reviewer

SECONDS_TO_CONFIRM_QUIT = 2


def run_plain(options: Options, first_prompt: str) -> int:
    frontend = PlainFrontend(options)
    with on_stop_signals(frontend.signalled), closing(frontend):
        return frontend.run(first_prompt)


class PlainFrontend(Frontend):
    """The main thread runs its loop. What other threads show or ask waits in a queue."""

    kind = FrontendKind.TERMINAL
    can_ask = True
    interrupt_key = "Ctrl+C"

    def __init__(self, options: Options) -> None:
        self._console = Console()
        self._queue = ConsoleQueue(self._console, self._interrupt)
        self._reviewer = Reviewer(self._console)
        self._controller = new_controller(options, self)
        self._controller.subscribe(self.take)
        self._mode: str | None = None
        self._interrupted_at = -inf
        self._worst = Exit.FINISHED
        """The first trouble, which is a pipe's exit status."""
        self._status: int | None = None

    def run(self, first_prompt: str) -> int:
        self._controller.start(self._boot)
        while True:
            more = self._queue.work()
            if self._status is not None:
                return self._status
            try:
                if first_prompt.strip() and not self._controller.working:
                    self._submit(first_prompt)
                    first_prompt = ""
                else:
                    self._listen(more)
            except Cancelled:
                pass
            except KeyboardInterrupt:
                self._interrupt()
            except EOFError:
                self._console.out.end_line()
                self._quit()
            except (OSError, termios.error):
                if self._status is None:  # Or else the terminal has hung up.
                    raise

    def signalled(self, number: int) -> None:
        """The handler may break in anywhere, so it only leaves word."""
        if number != signal.SIGINT or not self._console.is_terminal:
            self._status = 128 + number
        else:
            self._queue.post(partial(self._console.out.echoed, "^C"))
        self._queue.post(self._interrupt)
        self._queue.break_off()
        self._controller.interrupt()

    def close(self) -> None:
        """End all work and every child process."""
        controller = self._controller
        controller.close()
        if controller.is_open and (session := controller.runtime.session).events:
            with suppress(OSError):
                print(f"To go on: sayso --plain --resume {session.id}", file=sys.stderr)

    def ask(self, request: Request) -> Future[Verdict]:
        unanswered = Verdict("reject", stop_turn=request.draft == "waits")  # Its work is kept.
        question = partial(self._reviewer.answer, request)
        return self._queue.ask(question, unanswered, one_line(request.title))

    def show(self, text: str, level: Level) -> None:
        self._queue.post(partial(self._console.out.line, LEVELS[level] + text))

    def pick(self, title: str, choices: Sequence[Choice], cancel: CancelToken) -> int:
        question = partial(self._console.choose, one_line(title), choices)
        if (index := wait_for(self._queue.ask(question, None, title), cancel)) is None:
            raise Cancelled
        return index

    def opened(self, runtime: Runtime) -> None:
        self._runtime, past = runtime, runtime.session.events
        self._renderer = EventRenderer(self._console.out, runtime.workspace)
        self.show(
            f"{'Resumed' if past else 'New'} session with {runtime.model.provider.name}, in "
            f"{runtime.policy.mode} mode. /help lists the commands.",
            "info",
        )
        self.replay()
        super().opened(runtime)

    def take(self, event: Event) -> None:
        self._queue.post(partial(self._renderer.take, event))

    def replay(self) -> None:
        self._queue.post(partial(self._renderer.replay, self._runtime.session.events))

    def draft_prompt(self, text: str) -> None:
        self._queue.post(partial(self._console.add_to_draft, text))

    def call_soon(self, work: Callable[[], None]) -> None:
        self._queue.post(work)

    def quit(self) -> None:
        self._queue.post(self._quit)

    def leave_for(self, elsewhere: SessionElsewhere) -> None:
        self._queue.post(partial(super().leave_for, elsewhere))

    def work_ended(self, outcome: Future[object], *, interrupted: bool) -> None:
        controller, error = self._controller, outcome.exception()
        if error and not controller.is_open:
            if interrupted:
                self._status = self._status or Exit.INTERRUPTED
                return
            if isinstance(error, Cancelled):
                raise UsageError("No model was chosen. Start again, or give --model PROVIDER/NAME.")
            raise error
        if isinstance(error, Exception):
            self._worst = self._worst or Exit.FAILED
            self._console.out.line(f"Error: {explain(error)}")
        elif not error and isinstance(ended := outcome.result(), TurnEnded):
            self._worst = self._worst or Exit.of(ended.outcome)
            self._mode = None
        # There is no status line, so a change of mode by a command is told.
        if self._mode not in (None, mode := controller.runtime.policy.mode):
            self._console.out.line(f"The mode is now {mode}.")
        self._mode = None

    def dialog(self, cancel: CancelToken) -> nullcontext[LineDialog]:
        return nullcontext(LineDialog(self, self._queue, cancel))

    def _boot(self, cancel: CancelToken) -> None:
        """On a terminal, a missing model is set up. A pipe gets a sentence on how to."""
        open_dialog = partial(self.dialog, cancel) if self._console.is_terminal else None
        start(self._controller, cancel, open_dialog)

    def _listen(self, more: CancelToken) -> None:
        if not self._controller.working:
            names = [f"/{name}" for name in self._controller.commands()]
            self._submit(self._console.message(more, names))
        elif self._controller.in_turn and self._console.is_terminal:
            with suppress(EOFError):  # A stray Ctrl+D must not end the turn.
                self._submit(self._console.interjection(more))
        else:
            wait_for(Future[None](), more)

    def _submit(self, text: str) -> None:
        controller, busy = self._controller, self._controller.busy
        if is_own_command(text) and self._console.is_terminal:  # Piped text must not run unasked.
            controller.start(partial(self._run_own, text[1:].strip(), busy), exclusive=not busy)
        elif text.strip():
            prompt, self._mode = PromptSubmitted(text, typed=text), controller.runtime.policy.mode
            try:
                is_prompt = controller.submit(prompt)
            except SaysoError as error:
                self._worst = self._worst or Exit.FAILED
                controller.say(str(error), "warning")
            else:
                if is_prompt and busy:
                    controller.say("Queued for the model's next step.")

    def _run_own(self, line: str, during_turn: bool, cancel: CancelToken) -> None:
        check_line(line)
        run_own_command(
            self._controller,
            line,
            lambda _: None,
            cancel,
            during_turn=during_turn,
            lend=self._queue.post,
        )

    def _interrupt(self) -> None:
        if self._status is not None:
            return
        if monotonic() - self._interrupted_at < SECONDS_TO_CONFIRM_QUIT:
            self._status = Exit.INTERRUPTED
        elif not self._controller.working:
            self._console.draft = ""
            self._console.out.line("Ctrl+C again, or Ctrl+D, quits.")
        self._interrupted_at = monotonic()
        self._controller.interrupt()

    def _quit(self) -> None:
        self._status = self._status or (Exit.FINISHED if self._console.is_terminal else self._worst)
        self._controller.interrupt()
