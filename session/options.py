"""The flags that every front end takes, and the exit statuses. Light to import."""

import argparse
import math
import shlex
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from ..workspace.errors import SaysoError

if TYPE_CHECKING:
    from ..agent.policy import Mode

MODES: "tuple[Mode, ...]" = ("ask", "edits", "plan", "draft", "auto")
ABOUT_MODES = {
    "ask": "approve each write and command",
    "edits": "writes in the project go through; commands ask",
    "plan": "nothing changes until you approve a plan",
    "draft": "work in a private view, and review it once at the end",
    "auto": "everything goes through unasked",
}


class Exit(IntEnum):
    FINISHED = 0
    FAILED = 1
    USAGE = 2
    LIMIT = 3
    REFUSED = 4
    INTERRUPTED = 130

    @classmethod
    def of(cls, outcome: str) -> "Exit":
        """For a turn or a job that ended so."""
        known = {"finished": cls.FINISHED, "limit": cls.LIMIT, "interrupted": cls.INTERRUPTED}
        return known.get(outcome, cls.FAILED)


class UsageError(SaysoError):
    """An error in the flags or the config. Nothing has run."""


class SessionElsewhere(UsageError):
    """The session belongs to another folder. Without an id, it is a new one there."""

    def __init__(self, folder: Path, id: str | None) -> None:
        flag = f" --resume {id}" if id else ""
        super().__init__(
            f"That session belongs to another folder: cd {shlex.quote(str(folder))} && sayso{flag}"
        )
        self.folder, self.id = folder, id
        self.at_start = True
        """Whether the flags asked for it, so that a first prompt has not been sent yet."""


@contextmanager
def as_usage_error() -> Generator[None]:
    """A foreseen failure within the block is the fault of the flags or the config."""
    try:
        yield
    except SaysoError as error:
        raise UsageError(str(error)) from None


@dataclass(frozen=True, slots=True)
class Options:
    project: Path = field(default_factory=Path.cwd)
    model: str | None = None
    base_url: str | None = None
    api: Literal["responses", "chat"] | None = None
    mode: "Mode | None" = None
    allow: Sequence[str] = ()
    deny: Sequence[str] = ()
    max_turns: int | None = None
    max_cost: float | None = None
    continue_last: bool = False
    resume: str | None = None
    notice: str = ""
    """What the flags have already done, for the user once a session is open."""

    @classmethod
    def of(cls, parsed: argparse.Namespace) -> Self:
        given = vars(parsed)
        return cls(**{f.name: given[f.name] for f in fields(cls) if f.name in given})


def add_agent_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", metavar="PROVIDER/NAME", help="anthropic/…, openai/… or local/… (or -m)")
    add("--base-url", metavar="URL", help="another server that speaks the provider's protocol")
    add("--api", choices=["responses", "chat"], help="which OpenAI protocol to speak")
    add("--mode", choices=MODES, help="what goes through unasked (default: ask)")
    add("--allow", metavar="RULE", action="append", default=[], help="such as 'exec(pytest*)'")
    add("--deny", metavar="RULE", action="append", default=[], help="wins in every mode")
    add("--max-turns", metavar="N", type=_positive, help="model requests for each prompt")
    add("--max-cost", metavar="USD", type=_dollars, help="stop once this much is spent")
    which = parser.add_mutually_exclusive_group().add_argument
    which(
        "--continue",
        dest="continue_last",
        action="store_true",
        help="resume the last session (or -c)",
    )
    which("--resume", metavar="ID", help="resume the session of that id or name (or -r)")


def add_worktree_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--worktree", metavar="NAME", help="work in that git worktree, which is made if need be"
    )


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _dollars(text: str) -> float:
    try:
        if 0 < (amount := float(text.removeprefix("$"))) < math.inf:
            return amount
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not an amount above 0, such as 2.50")


def provider_of(model: str) -> str:
    return model.partition("/")[0]
