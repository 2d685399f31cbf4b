"""The terminal as lines in and lines out. Nothing typed before a question can answer it."""

import os
import re
import select
import sys
import termios
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeVar

from ...session.options import UsageError
from ...widgets.text.sanitize import one_line, sanitize
from ...workspace.cancel import Cancelled, CancelToken, settle
from ...workspace.files.textfile import decode
from .line_editor import LineEditor, typed_text

MAX_WAITING_BYTES = 4 * 1024 * 1024
_SECONDS_OF_A_PASTE = 0.02
_LINE_END = re.compile(rb"\r\n?|\n")
_LOCAL_MODES, _CHARACTERS = 3, 6

T = TypeVar("T")


class Stdin:
    """Standard input, with waits that a cancel token ends."""

    def __init__(self) -> None:
        self._fd = sys.stdin.fileno()
        self.is_terminal = os.isatty(self._fd)
        self._unread = bytearray()
        self._kept = bytearray()
        """What a pipe had sent before a question. Only messages are read from it."""

    @property
    def echoes(self) -> bool:
        return self.is_terminal and bool(termios.tcgetattr(self._fd)[_LOCAL_MODES] & termios.ECHO)

    def line(self, stop: CancelToken, *, fresh: bool) -> str:
        """Raises EOFError at the end. If `fresh`, it passes over what was set aside."""
        if not fresh:
            if b"\n" in self._kept:
                return self._take_line(self._kept)
            self._unread[:0] = self._kept
            self._kept.clear()
        while b"\n" not in self._unread:
            if not self._receive(stop, None):
                if not self._unread:
                    raise EOFError
                break
        lines = [self._take_line(self._unread)]
        # Lines that come at once were pasted. One by one, a `!` or `/` among them would run.
        while self.is_terminal and not fresh and self._receive(CancelToken(), _SECONDS_OF_A_PASTE):
            lines.append(self._take_line(self._unread))
        return "\n".join(lines)

    def set_aside(self, stop: CancelToken, quiet: float) -> str:
        """Take in all that comes until a pause of `quiet` seconds. Returns what a person typed."""
        with self.without(termios.ICANON | termios.ECHO):
            while self._receive(stop, quiet):
                pass
        early, self._unread = self._unread, bytearray()
        if self.is_terminal:
            return early.decode(sys.stdin.encoding, "replace")
        self._kept += early
        return ""

    @contextmanager
    def without(self, modes: int) -> Generator[None]:
        if not self.is_terminal:
            yield
            return
        usual, changed = termios.tcgetattr(self._fd), termios.tcgetattr(self._fd)
        changed[_LOCAL_MODES] &= ~modes
        if modes & termios.ICANON:
            changed[_CHARACTERS][termios.VMIN], changed[_CHARACTERS][termios.VTIME] = 1, 0
        termios.tcsetattr(self._fd, termios.TCSANOW, changed)
        try:
            yield
        finally:
            with suppress(termios.error):  # The terminal has been closed.
                termios.tcsetattr(self._fd, termios.TCSANOW, usual)

    def _receive(self, stop: CancelToken, seconds: float | None) -> bool:
        """False if nothing came in that time, or the input has ended."""
        woken, wake = os.pipe()
        # A file object, since a late `close` of a bare number could hit another file.
        with open(woken, "rb", 0), open(wake, "wb", 0) as waker, stop.calling(waker.close):
            ready = select.select([self._fd, woken], [], [], seconds)[0]
        stop.check()
        self._unread += (data := os.read(self._fd, 65536) if ready else b"")
        if len(self._unread) + len(self._kept) > MAX_WAITING_BYTES:
            raise UsageError(
                f"The waiting input is over the limit of {MAX_WAITING_BYTES >> 20} MB."
            )
        return bool(data)

    def _take_line(self, source: bytearray) -> str:
        end = match.end() if (match := _LINE_END.search(source)) else len(source)
        data = bytes(source[:end])
        del source[:end]
        if self.is_terminal:
            return data.decode(sys.stdin.encoding, "replace").rstrip("\r\n")
        if b"\0" in data or (file := decode(data)) is None:
            raise UsageError("The input is binary or UTF-16. Send lines of text, as UTF-8.")
        return file.text.rstrip("\r\n")


_COLOURS = {"+": 32, "-": 31, "@": 36, "!": 33}
_MAX_WORD = 40
_WHOLE_WORDS = re.compile(r".*\s", re.DOTALL)


def is_capable_terminal() -> bool:
    return sys.stdout.isatty() and os.environ.get("TERM", "").lower() not in ("", "dumb", "unknown")


class Output:
    """Standard output that only grows: nothing is repainted, and colour adds no meaning."""

    def __init__(self) -> None:
        self._coloured = is_capable_terminal() and not os.environ.get("NO_COLOR")
        self._word = ""
        self._mid_line = False

    def stream(self, piece: str) -> None:
        """A word is held back until it is whole, or a screen reader would speak its halves."""
        text = self._word + piece
        whole = match.end() if (match := _WHOLE_WORDS.match(text)) else 0
        if len(text) - whole > _MAX_WORD:
            whole = len(text)
        self._word = text[whole:]
        self._write(sanitize(text[:whole]))

    def line(self, text: str = "") -> None:
        self.end_line()
        self._write(f"{sanitize(text)}\n")

    def diff(self, lines: Iterable[str]) -> None:
        self.end_line()
        self._write("".join(f"{self._paint(sanitize(line))}\n" for line in lines))

    def prompt(self, text: str) -> None:
        self.end_line()
        self._write(sanitize(text))

    def end_line(self) -> None:
        word, self._word = self._word, ""
        self._write(sanitize(word))
        if self._mid_line:
            self._write("\n")

    def echoed(self, typed: str) -> None:
        """The terminal has shown `typed` by itself."""
        self._mid_line = not typed.endswith("\n")

    def _paint(self, line: str) -> str:
        colour = self._coloured and _COLOURS.get(line[:1])
        return f"\x1b[{colour}m{line}\x1b[0m" if colour else line

    def _write(self, text: str) -> None:
        if text:
            self._mid_line = not text.endswith("\n")
            sys.stdout.write(text)
            sys.stdout.flush()


MAX_CHOICES_SHOWN = 40


class Console:
    """Reads messages and answers, and prints lines. For one thread at a time."""

    arm_delay = 0.5
    """The seconds for which the keyboard must be quiet before a request takes an answer."""

    def __init__(self) -> None:
        self.out = Output()
        self.draft = ""
        """The start of the next message."""
        self._stdin = Stdin()
        self.is_terminal = self._stdin.is_terminal
        self._editor = LineEditor() if self.is_terminal and is_capable_terminal() else None

    def add_to_draft(self, text: str) -> None:
        self.draft = "\n".join(filter(None, (text, self.draft)))

    def message(self, stop: CancelToken, commands: list[str]) -> str:
        self.out.end_line()
        if not self._editor:
            return self._simple_message(stop)
        draft, self.draft = self.draft.rstrip("\n"), ""
        try:
            return self._editor.read("> ", draft, stop, commands=commands)
        except Cancelled:
            self.draft = self._editor.unfinished
            raise

    def interjection(self, stop: CancelToken) -> str:
        """A line typed, with no prompt, while work goes on."""
        line = self._stdin.line(stop, fresh=False)
        if self._stdin.echoes:
            self.out.echoed("\n")
        return typed_text(line)

    def settle(self, stop: CancelToken) -> None:
        """Wait for a pause in typing."""
        self._set_aside(stop, self.arm_delay)

    def ask(self, prompt: str, stop: CancelToken, *, secret: bool = False) -> str:
        self._set_aside(stop, 0)
        if self._editor:
            return self._editor.read(prompt, "", stop, secret=secret).strip()
        with self._stdin.without(termios.ECHO if secret else 0):
            return self._line(prompt, stop, fresh=True, secret=secret).strip()

    def rewrite(self, text: str, stop: CancelToken) -> str:
        """`text` as the user changes it."""
        self._set_aside(stop, 0)
        if self._editor:
            self.out.line("Change the text. Enter ends, and Alt+Enter starts a new line.")
            return self._editor.read("", text, stop)
        self.out.line(f"It is now:\n{text}")
        self.out.line("Type the new text, then a line with only a dot. A dot alone keeps it.")
        lines = list(iter(lambda: self._line("", stop, fresh=True), "."))
        return "\n".join(lines) if lines else text

    def choose(
        self, title: str, choices: Sequence[tuple[str, str]], stop: CancelToken
    ) -> int | None:
        """The index of a choice, by its number or its label. Other words narrow the list."""
        labels = [one_line(": ".join(filter(None, choice)))[:200] for choice in choices]
        names = [name.casefold() for name, _ in choices]
        listed: Sequence[int] = range(len(choices))
        self.out.line(title)
        while True:
            for index in listed[:MAX_CHOICES_SHOWN]:
                self.out.line(f"{index + 1}. {labels[index]}")
            if (more := len(listed) - MAX_CHOICES_SHOWN) > 0:
                self.out.line(f"There are {more:,} more. Type a word to search.")
            if not (typed := self.ask("Number, or Enter for none: ", stop).casefold()):
                return None
            for known in ([str(index + 1) for index in range(len(choices))], names):
                if typed in known:
                    return known.index(typed)
            listed = [index for index, label in enumerate(labels) if typed in label.casefold()]
            if not listed:
                self.out.line(f"Nothing matches. The numbers go from 1 to {len(choices)}.")

    def _simple_message(self, stop: CancelToken) -> str:
        if not self.is_terminal and self.draft:  # A script cannot have meant to go on from it.
            self.out.line(f"Not sent: {self.draft}")
            self.draft = ""
        self.draft = self.draft.rstrip("\n")
        line = self._line(f"> {self.draft}", stop, fresh=False)
        draft, self.draft = self.draft, ""
        return draft + line

    def _line(self, prompt: str, stop: CancelToken, *, fresh: bool, secret: bool = False) -> str:
        self.out.prompt(prompt)
        line = self._stdin.line(stop, fresh=fresh)
        if self._stdin.echoes:
            self.out.echoed("\n")
        elif not (self.is_terminal or secret):
            self.out.stream(f"{line}\n")
        return line

    def _set_aside(self, stop: CancelToken, quiet: float) -> None:
        self.out.end_line()
        raw = self._stdin.set_aside(stop, quiet)
        text = (self._editor.surplus() if self._editor else "") + typed_text(raw)
        if text.strip():
            self.draft += text
            self.out.line("What you typed before this question does not answer it.")


class ConsoleQueue:
    """The lines and questions for the one thread that may use the console.

    It runs them in the order in which they came, so nothing is printed into a question.
    """

    def __init__(self, console: Console, on_interrupt: Callable[[], None]) -> None:
        self.console = console
        self._on_interrupt = on_interrupt
        self._tasks = deque[Callable[[], object]]()
        self._idle = CancelToken()
        self._asking = CancelToken()

    def post(self, task: Callable[[], object]) -> None:
        """From any thread, or a signal's handler."""
        self._tasks.append(task)
        self._idle.cancel()

    def ask(self, question: Callable[[CancelToken], T], otherwise: T, about: str) -> Future[T]:
        """Cancelling the future withdraws it. With no answer to be had, it is `otherwise`."""
        future = Future[T]()
        self.post(partial(self._put, question, otherwise, about, future))
        return future

    def break_off(self) -> None:
        """End the question that is being asked."""
        self._asking.cancel()

    def work(self) -> CancelToken:
        """Do all that has been posted. The token fires once there is more."""
        while True:
            self._idle = idle = CancelToken()
            if not self._tasks:
                return idle
            self._tasks.popleft()()

    def _put(
        self, question: Callable[[CancelToken], T], answer: T, about: str, future: Future[T]
    ) -> None:
        self._asking = stop = CancelToken()
        future.add_done_callback(lambda _: stop.cancel())
        if future.done():
            return
        out = self.console.out
        try:
            answer = question(stop)
        except KeyboardInterrupt:
            self._on_interrupt()
        except EOFError:
            out.line(f"Not answered, since the input ended: {about}")
        except Cancelled:
            pass
        if future.cancelled():
            out.line(f"Withdrawn: {about}")
        elif future.done():
            out.line(f"Allowed by your last answer: {about}")
        settle(future, answer)
