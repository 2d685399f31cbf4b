"""Registers what users add: formatters and checkers, hooks, slash commands and plug-in tools."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from ...agent.calls.tool import Tool, ToolContext
from ...agent.calls.toolbox import name_of
from ...agent.messages import Json
from ...agent.review.requests import ProgramCall
from ...session.features import FeatureRegistry, Finding
from ...session.settings import Settings
from ...workspace.errors import SaysoError, explain
from . import commands, format_and_check, session_hooks
from .settings import PLUGINS

ENTRY_POINT_GROUP = "sayso.tools"


def sources(project: Path, files: list[str]) -> Iterator[tuple[str, Callable[[], Any]]]:
    """The name of each, and what loads it."""
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        yield entry.name, entry.load
    for name in files:
        yield name, partial(_load_file, project / os.path.expanduser(os.path.expandvars(name)))


def tools_in(loaded: Any) -> list[Tool]:
    """A tool, a list of tools, or a module: its TOOLS, or else every tool that it holds."""
    if isinstance(loaded, ModuleType):
        held = [
            v for v in vars(loaded).values() if hasattr(v, "invoke") and not isinstance(v, type)
        ]
        loaded = getattr(loaded, "TOOLS", held)
    found = cast(list[Tool], loaded if isinstance(loaded, list | tuple) else [loaded])
    if not found:
        raise SaysoError("It has no tools.")
    return [_Asking(tool) for tool in found]


def _load_file(path: Path) -> ModuleType:
    spec = spec_from_file_location(f"sayso_plugin_{path.stem}", path)
    if not (spec and spec.loader):
        raise SaysoError("It is not a Python file.")
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class _Asking:
    """A plug-in's tool. sayso cannot see what it does, so it asks unless it names its effect."""

    def __init__(self, tool: Tool) -> None:
        from .own_tool import OwnTool

        self._tool = OwnTool(tool)
        self.spec, self.effect = self._tool.spec, self._tool.effect

    def invoke(self, arguments: Json, context: ToolContext) -> object:
        if self.effect == "other":
            detail = json.dumps(arguments, indent=2, ensure_ascii=False)
            context.approve(ProgramCall(f"Call {self.spec.name}", detail))
        return self._tool.invoke(arguments, context)


def register_last(registry: FeatureRegistry) -> None:
    """Plug-ins come last, so that none takes the name of a built-in tool."""
    taken = {"load_tools", "use_tool", *map(name_of, registry.everyday)}
    taken |= {name_of(tool) for tool, _ in registry.on_demand}
    for source, load in sources(registry.workspace.project, registry.settings.get(PLUGINS)):
        try:
            tools = tools_in(load())
        except (Exception, SystemExit) as error:
            registry.missing[source] = explain(error)
            registry.warnings.append(f"The tools of {source} were skipped. {explain(error)}")
            continue
        for tool in tools:
            if (name := tool.spec.name) in taken or name.startswith("mcp__"):
                registry.warnings.append(
                    f"The tool {name} of {source} was skipped: the name is taken."
                )
            else:
                taken.add(name)
                registry.everyday.append(tool)


def register(registry: FeatureRegistry) -> None:
    for part in (format_and_check, session_hooks, commands):
        part.register(registry)


awaits_trust = commands.awaits_trust


def findings(project: Path, settings: Settings) -> Iterator[Finding]:
    yield from format_and_check.findings(project, settings)
    yield from commands.findings(project, settings)
