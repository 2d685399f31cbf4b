"""What a slash command is, what it is given when it runs, and which one a wrong name means."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ...agent.events import PromptSubmitted
from ...agent.messages import Image
from ...agent.policy import Mode
from ...workspace.cancel import CancelToken
from ..frontend import Choice, Frontend, FrontendKind, Level
from ..runtime import Model, Runtime
from ..settings import Settings


class SessionControl(Protocol):
    """The part of the Controller that commands use."""

    frontend: Frontend

    @property
    def runtime(self) -> Runtime: ...

    def commands(self) -> "Mapping[str, SlashCommand]": ...

    def say(self, text: str, level: Level = "info") -> None: ...

    def send(self, prompt: PromptSubmitted) -> None: ...

    def tell_model(self, note: str) -> None: ...

    def set_mode(self, mode: Mode) -> None: ...

    def switch_model(self, model: Model, settings: Settings) -> None: ...

    def open(self, settings: Settings, model: Model, path: Path) -> None: ...


@dataclass(frozen=True, slots=True)
class Invocation:
    """One run of a command. It has a thread of its own, so it may block."""

    controller: SessionControl
    cancel: CancelToken
    argument: str = ""
    typed: str = ""
    """The part of `argument` that the user wrote, without what was pasted, piped or embedded."""
    images: tuple[Image, ...] = ()

    @property
    def runtime(self) -> Runtime:
        return self.controller.runtime

    @property
    def frontend(self) -> Frontend:
        return self.controller.frontend

    def say(self, text: str, level: Level = "info") -> None:
        self.controller.say(text, level)

    def pick(self, title: str, choices: Sequence[Choice]) -> int:
        return self.frontend.pick(title, choices, self.cancel)

    def send_prompt(self, text: str, typed: str) -> None:
        """Send `text` to the model once the command has ended. The user wrote `typed` of it."""
        self.controller.send(PromptSubmitted(text, self.images, typed))


@dataclass(frozen=True, slots=True)
class SlashCommand:
    """A command that the user types after `/`."""

    name: str
    about: str
    run: Callable[[Invocation], None]
    takes: str = ""
    """Its argument, as the help shows it."""
    during_turn: bool = False
    """Whether it may run while the model works."""
    needs: FrontendKind = FrontendKind.EDITOR
    """UNATTENDED is for a command that does nothing but send a prompt."""
    yields: bool = False
    """Whether the user's own command or skill of this name takes its place. Set it for each new
    command, or it would take a name that somebody already uses."""
    opens_list: bool = False
    """Whether, without an argument, it opens a list that takes the keys typed ahead. Never set it
    for a question: a second Enter would answer that unseen."""


_CALLED_ELSEWHERE = {
    "quit": ("exit", "q", "bye"),
    "clear": ("reset", "cls"),
    "resume": ("continue", "sessions", "history", "chat"),
    "fork": ("branch", "clone"),
    "rename": ("name", "title"),
    "delete": ("remove", "rm", "archive"),
    "cost": ("usage", "stats", "tokens"),
    "compact": ("compress", "summarize", "summarise"),
    "permissions": ("approvals", "allowed-tools", "rules"),
    "rewind": ("checkpoint", "restore"),
    "undo": ("revert",),
    "export": ("save", "share"),
    "model": ("login", "connect"),
    "status": ("about", "info"),
    "keys": ("keybindings", "hotkeys", "shortcuts"),
}
"""What other assistants call each command."""


def meant_by(name: str, known: Collection[str]) -> list[str]:
    """The likeliest commands, at most three. None is better than a wrong one."""
    from rapidfuzz.distance import OSA

    if same := [each for each in known if name in _CALLED_ELSEWHERE.get(each, ())]:
        return same
    slips = {each: OSA.distance(name, each) for each in known}
    fewest = min(slips.values(), default=0)
    nearest = [each for each in known if slips[each] == fewest <= 1 + (len(name) > 5)]
    begun = [each for each in known if each.startswith(name) or each.endswith(f":{name}")]
    return (begun or nearest or [each for each in known if name.startswith(each)])[:3]
