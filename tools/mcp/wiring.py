"""Adds MCP servers to a session, and has what `/mcp` and `sayso tools` share."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial

from ...agent.calls.toolbox import ToolSource
from ...agent.events import CallStarted, Event, NoticeRaised, ReplyReceived, ReplyStreamed
from ...session.features import FeatureRegistry
from ...workspace.cancel import CancelToken, in_background
from ...workspace.errors import SaysoError
from ...workspace.folders import state_folder
from ...workspace.processes.environment import child_environment
from ...workspace.processes.programs import outside_path
from ...workspace.wording import count
from .names import server_names
from .run import Host
from .server import Server
from .settings import Definition
from .source import ServerSource, open_sources


def add_servers(
    registry: FeatureRegistry, configured: Mapping[str, Definition], brought: list[Definition]
) -> None:
    """`brought` are those of the front end."""
    definitions = [*configured.values(), *_not_taken(brought, configured, registry.warnings)]
    host = Host(
        registry.workspace.project,
        state_folder() / "mcp",
        registry.workspace.scratch,
        lambda text: registry.session.emit(NoticeRaised(text, "warning")),
        registry.settings.tools.pin,
    )
    sources = registry.cleanup.enter_context(open_sources(definitions, host))
    registry.sources += sources
    waiting = [source.server for source in sources]
    # By then the model's own SDK is loaded, and a script that calls no tool pays nothing.
    cue = (ReplyStreamed, ReplyReceived) if registry.interactive else CallStarted

    def start_on_cue(event: Event) -> None:
        while waiting and isinstance(event, cue) and getattr(event, "kind", "") != "status":
            waiting.pop(0).begin()

    registry.session.listen(start_on_cue)
    registry.cleanup.callback(waiting.clear)
    for source in sources:
        for name in dict.fromkeys(pin for pin in host.pins if pin.startswith(source.prefix)):
            try:
                registry.on_demand.append((source.pinned(name, CancelToken()), "pinned"))
            except SaysoError as error:
                registry.warnings.append(f"{name} is not pinned. {error}")


def _not_taken(
    brought: list[Definition], configured: Iterable[str], warnings: list[str]
) -> Iterator[Definition]:
    """Rules go by name, so a name that sayso's own config has, even turned off, stays its own."""
    taken = server_names(configured).values()
    for server in brought:
        if server_names([server.name])[server.name] in taken:
            reason = "sayso's own config has one of that name"
            warnings.append(f"The editor's MCP server {server.name} is left out: {reason}.")
        else:
            yield server


def servers_of(sources: Sequence[ToolSource]) -> list[Server]:
    return [source.server for source in sources if isinstance(source, ServerSource)]


def server_named(sources: Sequence[ToolSource], name: str) -> Server:
    servers = servers_of(sources)
    if server := next((s for s in servers if name in (s.name, s.definition.name)), None):
        return server
    known = ", ".join(server.name for server in servers) or "none"
    raise SaysoError(f"There is no MCP server named {name}. There are: {known}.")


def state_of(server: Server) -> str:
    if not (run := server.run):
        return "not started yet"
    if run.state == "ready":
        return f"ready, {count(len(run.tools), 'tool')}"
    return f"{run.state}: {run.reason}" if run.state in ("failed", "stopped") else run.state


def log_in(server: Server, say: Callable[[str], object], cancel: CancelToken) -> None:
    def visit(address: str) -> None:
        say(f"Log in to {server.name} in your browser. If none opens, go to {address}")
        # Without TERM, no text browser is chosen, which would take over the terminal.
        env = {k: v for k, v in child_environment().items() if k != "TERM"}
        env["PATH"] = outside_path()
        argv, nowhere = [sys.executable, "-I", "-m", "webbrowser", address], subprocess.DEVNULL
        run = partial(subprocess.run, stdin=nowhere, stdout=nowhere, stderr=nowhere, cwd=os.sep)
        in_background(partial(run, argv, env=env, start_new_session=True), "browser")

    server.log_in(visit, cancel)
    server.ready(cancel)
    say(f"{server.name}: {state_of(server)}")


def log_out(server: Server, say: Callable[[str], object], cancel: CancelToken) -> None:
    server.log_out(cancel)
    say(f"Logged out of {server.name}.")
