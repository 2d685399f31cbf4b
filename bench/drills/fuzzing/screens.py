"""Shows things as each front end would, and objects to what must never be seen."""

import io
import re
from collections.abc import Iterable
from contextlib import contextmanager, redirect_stderr, redirect_stdout

from sayso.agent.events import Event
from sayso.agent.log.session import event_line
from sayso.app import cli
from sayso.app.plain.console import Output
from sayso.app.plain.renderer import EventRenderer
from sayso.app.terminal.progress import Progress
from sayso.themes import PALETTES
from sayso.widgets.conversation.transcript import Transcript

PALETTE = PALETTES["dark"]
# Written apart from the sanitiser, which is under test.
_STEERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_UNFORESEEN = re.compile(r'\b[A-Z]\w+(?:Error|Exception|Group|URL|Iteration): |"error": "error: ')


class Fault(Exception):
    pass


def check(shown: str, where: str) -> None:
    if match := _STEERS.search(shown):
        near = shown[max(0, match.start() - 60) : match.end() + 20]
        raise Fault(f"a control character reached {where}: {near!a}")
    check_foreseen(shown)


def check_foreseen(message: str) -> None:
    """sayso turns any exception into a message, which then opens with the exception's name."""
    if match := _UNFORESEEN.search(message):
        raise Fault(f"unforeseen {message[match.start() :][:200]!a}")


def check_rows(rows: Iterable) -> None:
    for row in rows:
        if "\n" in (shown := "".join(segment.text for segment in row.segments)):
            raise Fault(f"a line feed within a row: {shown!a}")
        check(shown, "a row of the screen")


class _Terminal(io.TextIOWrapper):
    def isatty(self) -> bool:
        return True


@contextmanager
def terminal():
    written = io.BytesIO()
    out, err = (_Terminal(written, "utf-8", e) for e in ("surrogateescape", "backslashreplace"))
    try:
        with redirect_stdout(out), redirect_stderr(err):
            yield
    finally:
        out.detach(), err.detach()
    check(written.getvalue().decode(errors="surrogateescape"), "the terminal")


def sayso(*arguments: str) -> bool:
    """Runs a subcommand on a terminal. True if it succeeded."""
    with terminal():
        try:
            return cli.main(arguments) == 0
        except SystemExit:  # From argparse.
            return False


def paint(events: Iterable[Event], width: int) -> None:
    transcript = Transcript()
    for event in events:
        transcript.take(event)
    transcript.unfold(width % 2 == 0)
    for entry in transcript.entries:
        check_rows(entry.paint(width, PALETTE))


def show(events: list[Event], workspace, width: int) -> None:
    """On the screen, in plain mode, and as `sayso run` does with and without --json."""
    paint(events, width)
    with terminal():
        narrator, progress = EventRenderer(Output(), workspace), Progress()
        for event in events:
            narrator.take(event)
            progress.take(event)
            print(event_line(event))
        progress.print_answer()
