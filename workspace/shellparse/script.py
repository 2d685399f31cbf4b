"""The result of parsing a bash line: its calls and redirections, and where `cd` leads."""

import os
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..errors import SaysoError
from .words import UNKNOWN, Word

MAX_CHARACTERS = 128_000
MAX_DEPTH = 50

Folders = frozenset[str | None]
"""Where the shell may be at some point of a line. None is a folder that cannot be told."""


@dataclass(frozen=True, slots=True, eq=False)
class Call:
    """One simple command."""

    assignments: tuple[Word, ...]
    words: tuple[Word, ...]
    folders: Folders
    wrapper: "Call | None" = None
    """The command that starts this one, such as `sudo` or `bash -c`."""
    piped: bool = False
    """Whether it reads from the command before it."""
    fed: bool = False
    """Whether the line gives it input: a pipe, a file, a here-document or a here-string."""
    defaults: tuple[Word, ...] = ()
    """What its assignments and arguments become where each `${name:-text}` gives its text."""

    @property
    def program(self) -> str:
        """Without its folder, and in lower case: macOS finds `RM` too."""
        return self.words[0].program if self.words else ""

    @property
    def arguments(self) -> list[str]:
        return [word.value for word in self.words[1:]]

    @property
    def known(self) -> bool:
        return not any(UNKNOWN in word.value for word in (*self.assignments, *self.words))


@dataclass(frozen=True, slots=True)
class Redirect:
    """A redirection to or from a file. Copying or closing a descriptor is not one."""

    target: Word
    writes: bool
    folders: Folders


@dataclass(slots=True)
class Script:
    calls: list[Call] = field(default_factory=list[Call])
    redirects: list[Redirect] = field(default_factory=list[Redirect])
    plain: bool = True
    """The calls and redirects are all that the line does: no loop, function, arithmetic …"""
    readable: bool = True
    """If not, bash may read the line otherwise, and calls may be missing."""
    fork_bomb: bool = False


class Reading:
    """A script in the making, and what it has cost. The lines within a line share one."""

    def __init__(self) -> None:
        self.script = Script()
        self.is_bash = True
        """False within a line for another shell, which may lack bash's own syntax."""
        self._spent: dict[str, int] = {}

    def require(self, certain: object) -> None:
        if not certain:
            self.script.readable = self.script.plain = False

    def spend(self, what: str, amount: int, limit: int) -> None:
        self._spent[what] = self._spent.get(what, 0) + amount
        if self._spent[what] > limit:
            raise SaysoError(f"it has more than {limit:,} {what}")

    @contextmanager
    def nested(self) -> Generator[None]:
        self.spend("levels of nesting", 1, MAX_DEPTH)
        yield
        self.spend("levels of nesting", -1, MAX_DEPTH)


_MAX_FOLDERS = 16
LOST: Folders = frozenset([None])


def change_folder(words: Sequence[Word], here: Folders) -> Folders:
    """Where the shell is once this `cd`, `pushd` or `popd` has succeeded."""
    operands = [word for word in words[1:] if word.value not in ("--", "-L", "-P")]
    if not operands and words[0].value == "cd":
        return frozenset([os.path.expanduser("~")])
    if len(operands) != 1 or len(here) > _MAX_FOLDERS:
        return LOST
    target = operands[0].value
    if operands[0].glob or UNKNOWN in target or target.startswith(("-", "+")):
        return LOST
    places: set[str | None] = set()
    if os.environ.get("CDPATH") and not target.startswith(("/", "./", "../")):
        places.add(None)
    for folder in here:
        if folder is None and not target.startswith("/"):
            places.add(None)
            continue
        # After a link, `..` leads back or to the link's real parent, as options have it.
        joined = os.path.join(folder or "/", target)
        places |= {os.path.normpath(joined), os.path.realpath(joined)}
    return frozenset(places)


def can_enter(folders: Folders) -> bool:
    return all(f is not None and os.path.isdir(f) and os.access(f, os.X_OK) for f in folders)
