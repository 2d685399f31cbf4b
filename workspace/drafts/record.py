"""A draft's stored record: its title, back end and commands. Reading it opens no draft."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ..errors import SaysoError
from ..processes.command import Command
from ..records import from_plain
from .backend import Kind

VERSION = 1
RECORD_FILE = "record.json"
RUNNING = "running"
"""The `ending` of a command that has none yet. It is stored, so it never changes."""

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class CommandRecord:
    line: str
    ending: str = RUNNING
    """A few words, such as "exit 1" or "timed out"."""
    status: int | None = None
    failed: bool | None = None
    """Its true status, where more is known than `status` says."""
    folder: str = "."
    """Where it started: relative inside the project, absolute outside it."""
    is_hook: bool = False
    """Whether it is one of the user's hooks or checkers, and not the model's."""

    @property
    def passed(self) -> bool:
        return self.status == 0 if self.failed is None else not self.failed

    @property
    def is_running(self) -> bool:
        return self.ending == RUNNING


@dataclass(frozen=True, slots=True)
class Record:
    id: str
    title: str
    created: float
    session: str | None
    backend: Kind
    commands: tuple[CommandRecord, ...] = ()
    reviewed: int | None = None
    """How many commands had run at the last review. None before the first."""
    version: int = VERSION
    limits: tuple[tuple[str, ...], ...] = ()
    """The guard's limits when it was made. They hold for whoever reviews it."""
    left_out: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """By path, digests of the hunks that the user has switched off in a review."""

    def commands_in(self, project: Path) -> list[Command]:
        return [Command(ran.line, project / ran.folder) for ran in self.commands if not ran.is_hook]

    def worth_listing(self) -> list[CommandRecord]:
        """The model's commands, and each hook whose latest run failed."""
        hooks = {ran.line: ran for ran in self.commands if ran.is_hook}
        own = (ran for ran in self.commands if not ran.is_hook)
        return [*own, *(ran for ran in hooks.values() if not ran.passed)]


def load(kind: type[T], file: Path) -> T:
    try:
        plain = json.loads(file.read_bytes())
        if plain["version"] > VERSION:
            raise SaysoError(f"Draft {file.parent.name} was made by a newer sayso. Use that one.")
        return from_plain(kind, plain)
    except (ValueError, KeyError, TypeError, RecursionError):
        raise SaysoError(f"{file} is damaged, so the draft can only be discarded.") from None
