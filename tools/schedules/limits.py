"""Records a job's permissions from settings or a session, and holds its runs to them."""

from collections.abc import Iterable
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import TypeVar

from ...agent.calls.context import CallContext
from ...agent.calls.foreign_tools import foreign_tool
from ...agent.calls.toolbox import name_of
from ...agent.drafting.mode import attached_draft
from ...agent.events import MAIN
from ...agent.hooks import Hook
from ...agent.loop import Agent
from ...agent.policy import Policy
from ...agent.settings import Section
from ...agent.state import AgentState
from ...session.features import FeatureRegistry
from ...session.grants import Grants, GrantStore
from ...session.options import Options, UsageError, provider_of
from ...session.runtime import Runtime
from ...session.settings import Settings
from ...workspace.cancel import CancelToken
from ...workspace.errors import Refused, SaysoError
from ...workspace.files.disposable import is_disposable
from ...workspace.files.guard import PathGuard
from .permissions import JobPermissions, names_tool, narrower, place_of
from .settings import LimitSettings

S = TypeVar("S", bound=Section)

OPENINGS = (
    "tools.exec.pass_env",
    "tools.web.allow_private_hosts",
    "drafts.allow_hosts",
    "drafts.allow_ports",
    "drafts.allow_folders",
)
CLOSINGS = ("tools.block_paths", "tools.exec.deny_patterns")
_LOADERS = ("load_tools", "use_tool")


class JobLimits(Hook):
    """Holds a session to a job's permissions.

    Open it with `options` and `settings`, then `impose` the rest before any turn.
    """

    def __init__(self, permissions: JobPermissions, project: Path) -> None:
        self.permissions = permissions
        self._project = project
        self._main: Agent
        self.left_out: list[str] = []
        """What commands changed in the draft outside the places of the run."""

    def options(self) -> Options:
        permissions = self.permissions
        return Options(
            self._project,
            permissions.model,
            permissions.base_url,
            permissions.api,
            mode=permissions.mode,
            allow=permissions.allow,
            deny=(*permissions.deny, *["exec"] * (permissions.only_commands == ())),
            max_turns=permissions.max_turns,
            max_cost=permissions.max_cost,
        )

    def settings(self, settings: Settings) -> Settings:
        permissions, usual = self.permissions, settings.tools.exec.timeout
        changes: dict[str, object] = {key: [*permissions.closings.get(key, ())] for key in CLOSINGS}
        for key in OPENINGS:
            granted = permissions.openings.get(key, ())
            changes[key] = [entry for entry in attrgetter(key)(settings) if str(entry) in granted]
        changes |= {
            "tools.restrict_to_workspace": permissions.places is not None,
            "tools.allow_paths": [*(permissions.places or ())],
            "tools.block_home_keys": permissions.block_home_keys,
            "tools.exec.allow_patterns": [*(permissions.only_commands or ())],
            "tools.exec.timeout": min(usual, permissions.command_timeout or usual),
        }
        for key, value in changes.items():
            settings = _with(settings, key, value)
        return settings

    def impose(self, runtime: Runtime) -> None:
        policy, agent = runtime.policy, runtime.agent
        for rule in {*policy.allow} - {*self.permissions.allow}:
            policy.remove_allowed(rule)
        if self.permissions.places is not None:
            runtime.workspace.guard.limits.append(self.permissions.places)
        agent.tools = agent.tools.only(self._may_offer)
        agent.hooks = [self, *agent.hooks]
        self._main = agent

    def before_call(self, context: CallContext) -> None:
        call, longest = context.call, self.permissions.command_timeout
        if call.name not in _LOADERS and not self._may_call(call.name):
            raise Refused(f"{call.name} is not among the tools of this run.")
        if longest and call.name == "exec" and _outlasts(call.arguments, longest):
            raise Refused(
                f"In this run a command may take {longest:g} s, and not go to the background."
            )

    def before_ending(self, agent: AgentState, cancel: CancelToken) -> None:
        """Later, a draft with nothing to keep is gone."""
        guard = agent.workspace.guard
        if agent.id == MAIN and guard.limits and (draft := attached_draft(self._main)):
            self.left_out = strays((path for path, _ in draft.collect().left_out), guard)

    def _may_call(self, name: str) -> bool:
        tools = self.permissions.tools
        return tools is None or any(names_tool(pattern, name) for pattern in tools)

    def _may_offer(self, name: str) -> bool:
        """`name` may be the prefix of a server's tools."""
        some = name.endswith("__") and any(t.startswith(name) for t in self.permissions.tools or ())
        return some or self._may_call(name)


def strays(paths: Iterable[str], guard: PathGuard) -> list[str]:
    """Those of `paths` that lie outside the run's places, and are not caches."""
    outside = (path for path in paths if guard.outside(Path(path), guard.limits))
    return [path for path in outside if not is_disposable(path, guard.project)]


def _outlasts(arguments: dict[str, object], longest: float) -> bool:
    if arguments.get("run_in_background"):
        return True
    try:
        return float(str(arguments.get("timeout"))) > longest
    except ValueError:
        return False  # The default, or what the tool will refuse.


def _with(section: S, key: str, value: object) -> S:
    name, _, rest = key.partition(".")
    inner = _with(getattr(section, name), rest, value) if rest else value
    return section.model_copy(update={name: inner})


def permissions_of(
    options: Options, settings: Settings, grants: Grants | None = None
) -> JobPermissions:
    def entries(keys: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
        return {key: tuple(map(str, attrgetter(key)(settings))) for key in keys}

    tools, project = settings.tools, options.project
    grants = GrantStore(project).read() if grants is None else grants
    standing = (*settings.permissions.allow, *grants.allow)
    places = tuple(place_of(path, project) for path in (".", *tools.allow_paths))
    return JobPermissions(
        options.mode or settings.mode,
        options.model,
        options.base_url,
        options.api,
        allow=tuple(dict.fromkeys(rule.strip() for rule in (*standing, *options.allow))),
        standing=tuple(rule.strip() for rule in standing if rule not in options.allow),
        deny=tuple(dict.fromkeys((*settings.permissions.deny, *options.deny))),
        places=places if tools.restrict_to_workspace else None,
        only_commands=tuple(tools.exec.allow_patterns) or None,
        block_home_keys=tools.block_home_keys,
        openings=entries(OPENINGS),
        closings=entries(CLOSINGS),
        trusted=grants.trusted,
        max_turns=options.max_turns or settings.max_turns,
        max_cost=options.max_cost or settings.max_cost,
    )


def configured_permissions(
    options: Options, settings: Settings, limits: LimitSettings
) -> JobPermissions:
    """For the heartbeat and chat, whose limits are the user's own. Only a flag caps their mode."""
    mode = limits.mode or options.mode or settings.mode
    mode = narrower(mode, options.mode or mode)
    widest = replace(permissions_of(options, settings), mode=mode)
    return widest.limited(limits.model_copy(update={"mode": mode}), options.project)


def session_permissions(
    agent: Agent, options: Options, settings: Settings, grants: Grants
) -> JobPermissions:
    """`grants` has the trust with which the session opened."""
    policy, model = agent.approvals.policy, agent.provider.name
    permissions = replace(
        permissions_of(options, settings, grants),
        mode=policy.mode,
        allow=tuple(policy.allow),
        deny=tuple(policy.deny),
        model=model,
    )
    # After /model, the flags may speak of another provider's server.
    if provider_of(model) != provider_of(options.model or settings.model or ""):
        permissions = replace(permissions, base_url=None, api=None)
    for hook in agent.hooks:
        if isinstance(hook, JobLimits):
            permissions = permissions.within(hook.permissions)
    return permissions


def own_tool_names(names: list[str], registry: FeatureRegistry) -> tuple[list[str], list[str]]:
    """With sayso's names for those of other assistants, and then the names that match nothing."""
    known = {*map(name_of, (*registry.everyday, *(tool for tool, _ in registry.on_demand)))}
    own: list[str] = []
    for name in names:
        foreign = None if name in known else foreign_tool(name, any_case=True)
        own.append(foreign.tool if foreign and foreign.tool else name)
    local = (name for name in own if not name.startswith("mcp__"))
    return own, [name for name in local if not any(names_tool(name, each) for each in known)]


def check_rules(options: Options) -> None:
    """An ill-formed rule is refused now, and not at a run in the night."""
    try:
        Policy(PathGuard(options.project), allow=options.allow, deny=options.deny)
    except SaysoError as error:
        raise UsageError(str(error)) from None
