"""The feature registry: what a feature is given when a session opens, and what it adds."""

import re
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, Self, TypeVar

from ..agent.calls.tool import Tool
from ..agent.calls.toolbox import Toolbox, ToolSource, name_of, simplified
from ..agent.drafting.manager import DraftManager
from ..agent.hooks import Hook
from ..agent.log.session import Session
from ..agent.loop import Agent
from ..workspace.errors import SaysoError
from ..workspace.workspace import Workspace
from .commands.base import SlashCommand
from .grants import Untrusted
from .options import Options
from .runtime import Model
from .settings import Settings

T = TypeVar("T")


def writes_patches(model: str) -> bool:
    """Whether the model of this name was trained on `apply_patch`."""
    return bool(re.search(r"(?i)\b(gpt-(4\.1|[5-9]|oss)|codex|o[34]\b)", model))


@dataclass(frozen=True, slots=True)
class Finding:
    """A line of `sayso doctor`."""

    subject: str
    state: Literal["ok", "absent", "broken"]
    """"absent" is for something optional."""
    detail: str
    mend: str = ""
    """The command, or the step, that mends it."""


def _no_other_model(name: str) -> Model:
    raise SaysoError(f"This session cannot open {name}.")


@dataclass
class FeatureRegistry:
    """What features are given as a session opens, and the lists to which they add."""

    options: Options
    settings: Settings
    workspace: Workspace
    session: Session
    cleanup: ExitStack
    """Unwound when the session closes."""
    interactive: bool
    """Whether anybody can be asked."""
    on_screen: bool = False
    """Whether the user has the full screen, which shows what goes on in the background."""

    everyday: list[Tool] = field(default_factory=list[Tool])
    on_demand: list[tuple[Tool, str]] = field(default_factory=list[tuple[Tool, str]])
    """Each with a few words on what it is for."""
    sources: list[ToolSource] = field(default_factory=list[ToolSource])
    missing: dict[str, str] = field(default_factory=dict[str, str])
    """By name, why a tool is not offered."""
    instructions: list[str] = field(default_factory=list[str])
    """Paragraphs for the system prompt."""
    hooks: list[Hook] = field(default_factory=list[Hook])
    commands: list[SlashCommand] = field(default_factory=list[SlashCommand])
    """Slash commands of this session, such as the user's own. A later one replaces an earlier."""
    built_in: list[SlashCommand] = field(default_factory=list[SlashCommand])
    """sayso's own. Only one that `yields` can be replaced."""
    warnings: list[str] = field(default_factory=list[str])
    """For the user, at the start."""
    agent: Agent = field(init=False, repr=False)
    """The main agent. It is made from all of the above, so only a call or a command can use it."""
    providers: list[str] = field(default_factory=list[str])
    """The names of the model providers. The app sets these, and `open_model`."""
    open_model: Callable[[str], Model] = _no_other_model
    """Opens another model by its PROVIDER/NAME. The caller closes it."""
    _shared: dict[object, Any] = field(default_factory=dict[object, Any])

    @cached_property
    def drafts(self) -> DraftManager:
        return DraftManager(self.workspace, self.settings.drafts)

    def shared(self, make: Callable[[Self], T]) -> T:
        """What `make` gives, made once in a session, for features that work together."""
        if make not in self._shared:
            self._shared[make] = make(self)
        return self._shared[make]

    def register(self, features: "Iterable[Feature]") -> Self:
        features = list(features)
        self.built_in += (command for feature in features for command in feature.commands)
        for step in (*(f.register for f in features), *(f.register_last for f in features)):
            if step:
                step(self)
        return self

    def all_commands(self) -> dict[str, SlashCommand]:
        fixed = (command for command in self.built_in if not command.yields)
        return dict(sorted({c.name: c for c in (*self.built_in, *self.commands, *fixed)}.items()))

    def toolbox(self, *, small: bool, model: str = "") -> Toolbox:
        pin = [*self.settings.tools.pin, *["apply_patch"] * (writes_patches(model) and not small)]
        pinned = [tool for tool, _ in self.on_demand if name_of(tool) in pin]
        if small:
            return Toolbox([*simplified(self.everyday), *pinned])
        rest = [pair for pair in self.on_demand if pair[0] not in pinned]
        return Toolbox([*self.everyday, *pinned], rest, self.sources, self.missing)


@dataclass(frozen=True, slots=True)
class Feature:
    """One feature's share of every session. A module is one if it has any of these names, with
    `commands` in capitals."""

    register: Callable[[FeatureRegistry], None] | None = None
    """It runs at every start, and so must be quick."""
    register_last: Callable[[FeatureRegistry], None] | None = None
    """For what depends on all that the other features have registered."""
    commands: Iterable[SlashCommand] = ()
    findings: Callable[[Path, Settings], Iterable[Finding]] | None = None
    """Its lines for `sayso doctor`."""
    name: str = ""
    awaits_trust: Callable[[Path, Settings], Iterable[Untrusted]] | None = None
    """What `sayso trust` asks about besides the config. No start waits for these."""

    @classmethod
    def of(cls, module: ModuleType) -> Self:
        own = vars(module).get
        name = module.__name__.split(".")[2]
        return cls(
            own("register"),
            own("register_last"),
            own("COMMANDS", ()),
            own("findings"),
            name,
            own("awaits_trust"),
        )
