"""Warns of each rule, blocked path, hook and config that may do less than its author meant."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from ...agent.calls.context import CallContext
from ...agent.calls.toolbox import name_of
from ...agent.conversation.sizes import clip
from ...agent.events import NoticeRaised
from ...agent.hooks import Hook
from ...agent.policy.rules import BUILT_IN, COMMANDS_IN, NAMED_SETS, NETWORK, WITH_SUBJECT, Rule
from ...agent.state import AgentState
from ...agent.subagents.registry import Subagents
from ...session.features import FeatureRegistry, Finding
from ...session.grants import GrantStore
from ...session.options import as_usage_error
from ...session.settings import Settings
from ...tools.extensions.feature import sources
from ...tools.extensions.settings import HOOKS, PLUGINS
from ...tools.instructions.feature import reached_folders
from ...workspace.cancel import CancelToken
from ...workspace.errors import SaysoError
from ...workspace.files.pathpattern import path_doubt
from ...workspace.folders import PROJECT_CONFIG, config_file


def register(registry: FeatureRegistry) -> None:
    registry.hooks.append(_ConfigsBelow())


class _ConfigsBelow(Hook):
    """Warns when the work reaches a folder whose own config is not read from above."""

    def __init__(self) -> None:
        self._told: set[Path] = {config_file()}

    def before_request(self, agent: AgentState, cancel: CancelToken) -> None:
        for folder in reached_folders(agent):
            path = folder / PROJECT_CONFIG
            if path not in self._told and os.path.lexists(path):
                self._told.add(path)
                text = f"{path} is not read: it holds only when sayso starts in or below {folder}."
                agent.emit(NoticeRaised(text, "warning"))


def register_last(registry: FeatureRegistry) -> None:
    tools = [*registry.everyday, *(tool for tool, _ in registry.on_demand)]
    known = {"load_tools", NETWORK, COMMANDS_IN, *map(name_of, tools), *registry.missing}
    settings, options, project = registry.settings, registry.options, registry.workspace.project
    granted = GrantStore(project).read().allow
    allow = _rules([*settings.permissions.allow, *granted, *options.allow], project, denies=False)
    deny = _rules([*settings.permissions.deny, *options.deny], project, denies=True)
    registry.warnings += _doubts(allow + deny, settings, known)
    registry.warnings += _hook_doubts(settings, known, project)
    for hook in registry.hooks:
        if isinstance(hook, Subagents):
            registry.warnings += (
                d for a in hook.catalog().agents.values() for d in a.doubts(known)
            )
    for rule in deny:
        if rule.tool in known - WITH_SUBJECT and not rule.total:
            registry.warnings.append(
                f"The rule {rule.text} holds only for files that {rule.tool} writes through sayso. "
                f"To refuse its calls, deny {rule.tool}."
            )
    # A server's tools are known only once it runs.
    of_servers = [rule for rule in deny if rule.tool.startswith("mcp__")]
    servers = [*(source.prefix for source in registry.sources), *registry.missing]
    hooks = settings.get(HOOKS)
    matchers = [hook.matcher for hook in (*hooks.before_tool, *hooks.after_tool)]
    named = [(f"rule {rule.text}", rule.tool.replace(".", "_")) for rule in of_servers]
    strays: dict[str, list[str]] = {}
    for what, text in (*named, *((f"hook matcher {text}", text) for text in matchers)):
        starts = re.findall(r"mcp__([\w-]+?)(?:__|$|[|, ])", text.lower())
        if any(not any(s.lower().startswith(f"mcp__{n}__") for s in servers) for n in starts):
            strays.setdefault(" ".join(starts), []).append(what)
    for first, *others in strays.values():
        more = f" So do {len(others)} more." * bool(others)
        registry.warnings.append(f"The {first} names no MCP server that is offered.{more}")
    if of_servers:
        registry.hooks.append(_ServerRules(of_servers))


def findings(project: Path, settings: Settings) -> Iterator[Finding]:
    for doubt in doubts(project, settings, settings.permissions.allow, settings.permissions.deny):
        yield Finding("rule", "absent", doubt, "correct it in the config")


class _ServerRules(Hook):
    """Checks the tool in each deny rule for a server, at the first call to that server."""

    def __init__(self, rules: list[Rule]) -> None:
        self._unchecked = {r.text: r for r in rules if not {"*", "?"} & {*r.text}}

    def before_call(self, context: CallContext) -> None:
        server = "__".join(context.call.name.lower().split("__")[:2])
        for rule in [*self._unchecked.values()]:
            if rule.tool.startswith(f"{server}__") and self._unchecked.pop(rule.text, None):
                try:
                    context.agent.tools.find(rule.text, context.cancel)
                except SaysoError:
                    text = f"The rule {rule.text} names no tool that its server offers."
                    context.agent.session.emit(NoticeRaised(text, "warning"))


def _rules(texts: Iterable[str], project: Path, *, denies: bool) -> list[Rule]:
    with as_usage_error():
        rules = [Rule(text, project, denies=denies) for text in dict.fromkeys(texts)]
    return [rule for rule in rules if rule.text not in NAMED_SETS]


def doubts(project: Path, settings: Settings, allow: list[str], deny: list[str]) -> Iterator[str]:
    """Warnings for use outside a session, where the names of plug-ins' tools are unknown."""
    rules = _rules(allow, project, denies=False) + _rules(deny, project, denies=True)
    has_plugins = any(sources(project, settings.get(PLUGINS)))
    return _doubts(rules, settings, () if has_plugins else BUILT_IN)


def _doubts(rules: list[Rule], settings: Settings, tools: Collection[str]) -> Iterator[str]:
    for rule in rules:
        if tools and (doubt := rule.without_tool(tools)):
            yield doubt
        if doubt := rule.doubt():
            yield f"Check the rule {rule.text}. {doubt}"
    for entry in settings.tools.block_paths:
        if doubt := path_doubt(entry):
            yield f"Check {entry} in block_paths. {doubt}"


def _hook_doubts(settings: Settings, known: set[str], project: Path) -> Iterator[str]:
    hooks = settings.get(HOOKS)
    for listed, before in (hooks.before_tool, True), (hooks.after_tool, False):
        for hook in listed:
            from ...tools.extensions.hook_matchers import doubt_about

            if doubt := doubt_about(hook, known, project, before=before):
                yield f"Check the hook `{clip(hook.command, 80)}`. {doubt}"
