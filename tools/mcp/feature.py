"""Registers the user's MCP servers, /mcp and their doctor lines. Light while there are none."""

import shutil
from collections.abc import Iterator
from concurrent.futures import wait
from pathlib import Path

from ...session.commands.base import Invocation, SlashCommand
from ...session.features import FeatureRegistry, Finding
from ...session.settings import Settings
from ...workspace.errors import SaysoError
from .names import server_names
from .settings import Definition, configured_servers

_ACTIONS = {
    "log": "what it last wrote",
    "tools": "list its tools",
    "restart": "start it afresh",
    "login": "in your browser",
    "logout": "forget its tokens",
}
_FOR_URLS = ("login", "logout")
_SECONDS_TO_START = 2
"""Most servers need less, and the list would show them as starting for as long as it is open."""


def _mcp(invocation: Invocation) -> None:
    from . import wiring

    sources, say, cancel = invocation.runtime.sources, invocation.say, invocation.cancel
    if not (servers := wiring.servers_of(sources)):
        return say("There are no MCP servers. `sayso tools install` adds one.")
    action, _, name = invocation.argument.partition(" ")
    if (action := action.lower()) and action not in _ACTIONS:
        raise SaysoError(f"/mcp takes one of {', '.join(_ACTIONS)}, and a server's name.")
    for server in servers:
        server.begin()
    if name.strip():
        server = wiring.server_named(sources, name.strip())
    else:
        wait([server.run.settled for server in servers if server.run], _SECONDS_TO_START)
        choices = [(server.name, wiring.state_of(server)) for server in servers]
        server = servers[invocation.pick("MCP servers", choices)]
    if not action:
        offered = [a for a in _ACTIONS.items() if server.settings.url or a[0] not in _FOR_URLS]
        action = offered[invocation.pick(f"{server.name}: {wiring.state_of(server)}", offered)][0]
    if action in _FOR_URLS:
        return (wiring.log_in if action == "login" else wiring.log_out)(server, say, cancel)
    if action == "restart":
        server.restart()
        server.settled(cancel)
    lines = server.log.lines() if action == "log" else []
    if action == "tools":
        lines = list(server.ready(cancel).tools)
    return say("\n".join([f"{server.name}: {wiring.state_of(server)}", *lines]))


COMMANDS = (
    SlashCommand(
        "mcp", "MCP servers: state, log, restart", _mcp, "[ACTION NAME]", during_turn=True
    ),
)


def editors_servers(registry: FeatureRegistry) -> list[Definition]:
    """For `registry.shared`: the servers that a front end brings, to join the configured ones."""
    return []


def register(registry: FeatureRegistry) -> None:
    found = configured_servers(registry.workspace.project, registry.settings)
    registry.warnings += found.problems
    for given, name in server_names(found.definitions).items():
        if not (definition := found.definitions[given]).settings.enabled:
            registry.missing[f"mcp__{name}__*"] = f"It is turned off in {definition.origin}."
    brought = registry.shared(editors_servers)
    if found.definitions or brought:
        from .wiring import add_servers

        add_servers(registry, found.definitions, brought)


def findings(project: Path, settings: Settings) -> Iterator[Finding]:
    """No server is started: `sayso tools list` does that."""
    from .target import Program, Resolver

    found = configured_servers(project, settings)
    for problem in found.problems:
        yield Finding("MCP", "broken", problem, "correct that file")
    for name, definition in found.definitions.items():
        if not definition.settings.enabled:
            continue
        try:
            if isinstance(target := Resolver(definition, project).target(), Program):
                program = target.argv[0]
                path = target.cwd / program if "/" in program else program
                if not shutil.which(str(path), path=target.env.get("PATH")):
                    raise SaysoError(f"{program} is not installed, or not on PATH.")
        except SaysoError as error:
            yield Finding("MCP", "broken", f"{name}: {error}", f"see {definition.origin}")
        else:
            yield Finding("MCP", "ok", f"{name} is defined in {definition.origin}")
