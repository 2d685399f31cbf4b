"""Sub-agents in a session: `spawn`, `check_subagents`, and the models that agent files name."""

import threading
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

from ..agent.calls.tool import FunctionTool, Result, ToolContext
from ..agent.calls.toolbox import schema_text
from ..agent.conversation.sizes import within
from ..agent.drafting.subagent_draft import reviews_at_once
from ..agent.events import NoticeRaised
from ..agent.log.session import Session
from ..agent.loop import Agent
from ..agent.messages import ToolSpec
from ..agent.subagents.children import OwnModel
from ..agent.subagents.named import NamedAgent, read_catalog
from ..agent.subagents.registry import Subagents
from ..agent.subagents.states import ending, status_line
from ..session.features import FeatureRegistry, Finding
from ..session.options import provider_of
from ..session.project import make_guard
from ..session.runtime import Model
from ..session.settings import Settings
from ..session.system_prompt import system_prompt
from ..workspace.errors import SaysoError
from ..workspace.folders import config_folder

MAX_DESCRIPTION_CHARS = 160
MAX_MENU_CHARS = 12_000
"""Of all the descriptions together."""
FAMILIES = {"haiku": "claude-haiku-5-5", "sonnet": "claude-sonnet-5-5", "opus": "claude-opus-5-5"}


class SpawnTool(FunctionTool):
    """`spawn`. Its description lists the named agents, which are read at the first request."""

    def __init__(self, subagents: Subagents, session: Session) -> None:
        super().__init__(self._spawn, "spawn", "other")
        self._subagents = subagents
        self._session = session

    @property
    def spec(self) -> ToolSpec:
        return replace(super().spec, description=f"{super().spec.description} {self._menu}.")

    @cached_property
    def _menu(self) -> str:
        catalog = self._subagents.catalog()
        for problem in catalog.problems:
            self._session.emit(NoticeRaised(problem, "warning"))
        agents = catalog.agents.values()
        texts = within([a.description[:MAX_DESCRIPTION_CHARS] for a in agents], MAX_MENU_CHARS)
        return ", ".join(f"{a.name} ({text})" for a, text in zip(agents, texts, strict=True))

    def _spawn(
        self,
        context: ToolContext,
        task: str,
        label: str | None = None,
        agent: str | None = None,
        draft: bool | None = None,
    ) -> Result:
        """Start a background sub-agent that knows only task. Its report comes to you unasked.
        draft: its edits stay apart, for one review. Optional agent:"""
        parent, subagents = self._subagents.caller_of(context), self._subagents
        member = subagents.spawn(parent, task, label or "", agent or "", draft=bool(draft))
        text = f"Started {member.id} ({member.label})."
        if draft and parent.workspace.is_draft:
            text += " Drafts do not nest, so it works in yours, and you see its changes at once."
        elif draft and not reviews_at_once(parent.approvals):
            text += (
                " Its draft will wait for the user, so you will not see its changes in this turn."
            )
        if subagents.states.below(parent.id)[0] is member:
            text += (
                " Go on with other work, or end your reply to wait for it. To look after it, "
                f"call this with use_tool: {schema_text(CheckTool(subagents).spec)}"
            )
        return Result(text, "started")


class CheckTool(FunctionTool):
    """The `check_subagents` tool."""

    def __init__(self, subagents: Subagents) -> None:
        super().__init__(self._check, "check_subagents", "other")
        self._subagents = subagents

    def _check(
        self,
        context: ToolContext,
        action: Literal["list", "check", "wait", "message", "cancel"],
        id: str | None = None,
        text: str | None = None,
    ) -> Result:
        """Look after your sub-agents. wait without an id is for all. A message to one that has
        ended makes it go on."""
        caller, subagents = self._subagents.caller_of(context), self._subagents
        if not id and action in ("message", "cancel"):
            raise SaysoError(f"{action} needs a sub-agent's id. The action list shows them.")
        below = subagents.states.below(caller.id)
        if action == "list" or (action == "check" and not id):
            lines = ["  " * (m.depth - below[0].depth) + status_line(m) for m in below]
            return Result("\n".join(lines) or "No sub-agents.", f"{len(lines)} listed")
        if id:
            members = [subagents.find(caller, id)]
        else:
            children = (member for member in below if member.parent == caller.id)
            members = [m for m in children if subagents.is_running(m) or m.unreported]
        if action == "message":
            if not (text and text.strip()):
                raise SaysoError("message needs text.")
            subagents.send(caller, members[0], text)
            return Result("Sent. Its report will come to you.", members[0].label)
        if action == "cancel":
            subagents.stop(members[0])
        elif action == "wait":
            subagents.wait(caller, members, context.cancel)
        parts = [subagents.read_report(caller, member) for member in members]
        if action == "wait" and any(map(subagents.is_running, members)):
            parts.append("The wait ended early, because a message has come for you.")
        summary = ", ".join(f"{member.label} {ending(member)}" for member in members)
        return Result("\n\n".join(parts) or "No sub-agent is at work.", summary)


class AgentModels:
    """Opens the models that agent files name. A project's file cannot lead to another server."""

    def __init__(self, registry: FeatureRegistry) -> None:
        self._registry = registry
        self._lock = threading.Lock()
        self._open: dict[str, Model] = {}
        self._warned: set[str] = set()

    def choose(self, parent: Agent, named: NamedAgent) -> OwnModel | None:
        name = self._full_name(named, parent.provider.name)
        if name == parent.provider.name:
            return None
        with self._lock:
            if name not in self._open:
                if provider_of(name) == "local":
                    raise SaysoError(
                        f"The agent {named.name} cannot have a local/ model of its own."
                    )
                self._open[name] = self._registry.open_model(name)
            model = self._open[name]
        brief = system_prompt(parent.workspace.project, [], small=True) if model.small else ""
        return OwnModel(model.provider, model.price, model.context_window, brief)

    def close(self) -> None:
        for model in self._open.values():
            model.close()

    def _full_name(self, named: NamedAgent, inherited: str) -> str:
        wanted, provider = named.model.removesuffix("[1m]"), provider_of(inherited)
        alias = wanted.lower().removesuffix("[1m]")
        for own, chosen in self._registry.settings.subagents.models.items():
            if chosen and own.lower() == alias:
                return chosen
        is_claude = inherited.startswith("anthropic/claude-")
        if alias in FAMILIES:
            other = is_claude and alias not in inherited
            return f"anthropic/{FAMILIES[alias]}" if other else inherited
        if alias in ("", "inherit") or (alias.startswith("claude-") and not is_claude):
            return inherited
        if provider_of(wanted) not in (*self._registry.providers, "local"):
            return inherited if provider == "local" else f"{provider}/{wanted}"
        if not named.from_project or provider_of(wanted) == provider != "local":
            return wanted
        if named.name not in self._warned:
            self._warned.add(named.name)
            text = (
                f"The project's agent {named.name} runs on {inherited}, not {wanted}: "
                "only your own files can choose another provider."
            )
            self._registry.session.emit(NoticeRaised(text, "warning"))
        return inherited


def register(registry: FeatureRegistry) -> None:
    models = AgentModels(registry)
    catalog = partial(read_catalog, config_folder() / "agents", registry.workspace.guard)
    subagents = Subagents(
        registry.session,
        registry.settings.subagents,
        lambda: registry.agent,
        catalog,
        models.choose,
    )
    registry.cleanup.callback(models.close)
    registry.cleanup.callback(subagents.close)
    registry.hooks.append(subagents)
    registry.everyday.append(SpawnTool(subagents, registry.session))
    registry.on_demand.append((CheckTool(subagents), "steer or await"))


def findings(project: Path, settings: Settings) -> Iterator[Finding]:
    catalog = read_catalog(config_folder() / "agents", make_guard(project, settings.tools))
    yield Finding("agents", "ok", ", ".join(catalog.agents))
    for problem in catalog.problems:
        yield Finding("agent file", "broken", problem, "correct or remove that file")
