"""The permissions of a job, the heartbeat or a chat. Once recorded, they can only be narrowed."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, TypeVar

from ...agent.policy import Mode
from ...workspace.errors import SaysoError
from .settings import LimitSettings

N = TypeVar("N", int, float)
Names = tuple[str, ...]

# Neither ask nor draft changes a file that the user has not seen.
_REACH: dict[Mode, int] = {"plan": 0, "ask": 1, "draft": 1, "edits": 2, "auto": 3}
_MODES: dict[Mode, str] = {
    "plan": "it changes nothing",
    "ask": "it asks in chat, or is refused",
    "draft": "its changes wait for your review",
    "edits": "it changes the project's files unasked",
    "auto": "it changes files and runs commands unasked",
}


@dataclass(frozen=True, slots=True)
class JobPermissions:
    mode: Mode = "draft"
    model: str | None = None
    base_url: str | None = None
    api: Literal["responses", "chat"] | None = None
    allow: Names = ()
    standing: Names = ()
    """The allow rules that came from the config or a grant, and so end with it."""
    deny: Names = ()
    tools: Names | None = None
    places: Names | None = None
    """Absolute. None is wherever nothing is blocked."""
    only_commands: Names | None = None
    block_home_keys: bool = True
    openings: dict[str, Names] = field(default_factory=dict[str, Names])
    """By setting, the entries of the lists that grant something."""
    closings: dict[str, Names] = field(default_factory=dict[str, Names])
    """Likewise, of those that forbid something."""
    trusted: tuple[tuple[str, str], ...] = ()
    max_turns: int | None = None
    max_cost: float | None = None
    command_timeout: float | None = None

    def within(self, other: "JobPermissions") -> "JobPermissions":
        """What both allow. The model stays."""
        return replace(
            self,
            mode=narrower(self.mode, other.mode),
            allow=_shared(self.allow, other.allow),
            standing=_joined(self.standing, other.standing),
            deny=_joined(self.deny, other.deny),
            tools=_overlap(self.tools, other.tools, names_tool),
            places=_overlap(self.places, other.places, holds),
            only_commands=_overlap(self.only_commands, other.only_commands, str.__eq__),
            block_home_keys=self.block_home_keys or other.block_home_keys,
            openings={k: _shared(v, other.openings.get(k, ())) for k, v in self.openings.items()},
            closings={
                key: _joined(self.closings.get(key, ()), other.closings.get(key, ()))
                for key in self.closings | other.closings
            },
            trusted=tuple(entry for entry in self.trusted if entry in other.trusted),
            max_turns=_least(self.max_turns, other.max_turns),
            max_cost=_least(self.max_cost, other.max_cost),
            command_timeout=_least(self.command_timeout, other.command_timeout),
        )

    def limited(self, limits: LimitSettings, project: Path) -> "JobPermissions":
        """Raises SaysoError for a mode that is wider. Other limits are cut down to fit."""
        mode = limits.mode or self.mode
        if narrower(mode, self.mode) != mode:
            raise SaysoError(f"A job cannot be given {mode} mode from {self.mode} mode.")
        places = limits.paths and [place_of(path, project) for path in limits.paths]
        asked = replace(
            self,
            mode=mode,
            tools=None if limits.tools is None else tuple(limits.tools),
            places=None if places is None else tuple(places),
            max_turns=limits.max_turns,
            max_cost=limits.max_cost,
            command_timeout=limits.command_timeout,
        )
        return asked.within(self)

    def would_cut(self, limits: LimitSettings, project: Path) -> bool:
        """Whether `limited` would give less than `limits` ask for."""
        given = self.limited(limits, project)
        places = {place_of(path, project) for path in limits.paths or ()}
        return not (
            {*(limits.tools or ())} <= {*(given.tools or ())}
            and places <= {*(given.places or ())}
            and limits.max_turns in (None, given.max_turns)
            and limits.max_cost in (None, given.max_cost)
            and limits.command_timeout in (None, given.command_timeout)
        )

    def lines(self) -> Iterator[str]:
        yield f"Mode: {self.mode} ({_MODES[self.mode]})"
        server = f" at {self.base_url}" if self.base_url else ""
        yield f"Model: {self.model or 'that of whatever runs it'}{server}"
        yield f"Tools: {_listed(self.tools, 'all')}"
        yield f"Paths: {_listed(self.places, 'any that is not blocked')}"
        yield f"Allowed unasked: {_listed(self.allow)}"
        yield f"Denied: {_listed(self.deny)}"
        if self.only_commands is not None:
            yield f"Only these commands: {_listed(self.only_commands)}"
        if not self.block_home_keys:
            yield "Keys in the home folder, such as ~/.ssh, are not blocked"
        for setting, entries in (self.openings | self.closings).items():
            if entries:
                yield f"{setting}: {_listed(entries)}"
        yield f"Trusted project files: {_listed(tuple(name for name, _ in self.trusted))}"
        cost = f"${self.max_cost:g}" if self.max_cost else "any cost"
        seconds = f"{self.command_timeout:g} s" if self.command_timeout else "no cap"
        yield f"Each run: {self.max_turns} model requests, {cost}, {seconds} for a command"


def narrower(first: Mode, second: Mode) -> Mode:
    return min(first, second, key=_REACH.__getitem__)


def names_tool(pattern: str, name: str) -> bool:
    return name.startswith(pattern[:-1]) if pattern.endswith("*") else name == pattern


def holds(place: str, path: str) -> bool:
    return Path(path).is_relative_to(place)


def place_of(written: str, project: Path) -> str:
    return os.path.realpath(project / os.path.expanduser(os.path.expandvars(written)))


def _overlap(a: Names | None, b: Names | None, covers: Callable[[str, str], bool]) -> Names | None:
    if a is None or b is None:
        return b if a is None else a
    return _joined(
        tuple(x for x in a if any(covers(y, x) for y in b)),
        tuple(y for y in b if any(covers(x, y) for x in a)),
    )


def _shared(a: Names, b: Names) -> Names:
    return tuple(entry for entry in a if entry in b)


def _joined(a: Names, b: Names) -> Names:
    return tuple(dict.fromkeys((*a, *b)))


def _least(a: N | None, b: N | None) -> N | None:
    return min(a, b) if a and b else a or b


def _listed(names: Names | None, unlimited: str = "") -> str:
    return unlimited if names is None else ", ".join(names) or "none"
