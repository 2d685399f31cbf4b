"""Every tool that a session here would have, found without a model."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ...agent.log.session import Session
from ...session.features import FeatureRegistry
from ...session.options import Options
from ...session.project import open_workspace
from ...tools.mcp.source import gist
from ...tools.mcp.wiring import servers_of
from ...workspace.cancel import CancelToken
from ..config.load import load_config
from ..startup import installed


@dataclass(frozen=True, slots=True)
class ToolRow:
    """A line of `sayso tools list`."""

    name: str
    available: bool
    about: str
    """What it does, or why it is missing."""


@contextmanager
def open_registry(project: Path, options: Options | None = None) -> Generator[FeatureRegistry]:
    config = load_config(project)
    with open_workspace(project, config.settings.tools) as workspace, ExitStack() as cleanup:
        options = options or Options(project)
        registry = FeatureRegistry(options, config.settings, workspace, Session(), cleanup, True)
        registry.warnings += config.warnings
        yield registry.register(installed())


def tool_rows(registry: FeatureRegistry, cancel: CancelToken) -> Iterator[ToolRow]:
    """Starts the servers, and waits for them. A pinned tool comes twice."""
    for server in servers_of(registry.sources):
        server.begin()
    for tool in (*registry.everyday, *(tool for tool, _ in registry.on_demand)):
        yield ToolRow(tool.spec.name, True, gist(tool.spec.description))
    for server in servers_of(registry.sources):
        if (run := server.settled(cancel)).state != "ready":
            yield ToolRow(f"{server.prefix}*", False, server.trouble(run))
            continue
        for name, (_, spec) in run.tools.items():
            yield ToolRow(name, True, gist(spec.description))
        for name in run.withheld:
            yield ToolRow(name, False, f"It is held back in {server.definition.origin}.")
    for name, reason in registry.missing.items():
        yield ToolRow(name, False, reason)
