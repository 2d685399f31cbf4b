"""A server's tools as the agent meets them: in the menu, through `load_tools`, and in a call."""

import difflib
import json
import re
from collections.abc import Generator, Iterable
from concurrent.futures import wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, cast

from ...agent.calls.tool import BadArguments, Result, ToolContext
from ...agent.calls.toolbox import schema_text
from ...agent.messages import Json, ToolSpec
from ...agent.review.requests import Action, ProgramCall
from ...workspace.cancel import CancelToken
from ...workspace.errors import SaysoError
from ...workspace.wording import clipped
from .names import server_names
from .results import from_server, result_of
from .run import ArgumentsRefused, Host
from .server import LoopThread, Server
from .settings import Definition

MAX_DESCRIPTION_CHARS = 4000
MAX_SCHEMA_CHARS = 40_000
MAX_LISTED = 150
FEW_SCHEMAS_CHARS = 5000
"""Up to this much, a list comes as whole schemas, which saves the model a request."""
_HOW_TO_LOAD = "MCP; load this name to list its tools, add words to search"
MENU_BYTES = 2000
"""For all servers together, in the first request."""
SECONDS_TO_END = 3


def gist(description: str, room: int = 100) -> str:
    return clipped(" ".join(description[: room * 4].split()).partition(". ")[0], room)


@dataclass(frozen=True, slots=True)
class ServerTool:
    source: "ServerSource"
    spec: ToolSpec

    def invoke(self, arguments: Json, context: ToolContext) -> Result:
        server = self.source.server
        # A pinned tool's own spec is from an earlier run.
        name, spec = self.source.look_up(self.spec.name, context.cancel)
        shown = _as_text(arguments)
        if lacking := [key for key in _required(spec) if key not in arguments]:
            raise BadArguments(f"Missing: {', '.join(lacking)}.")
        detail = f"Server: {server.name} (from {server.definition.origin})\nTool: {name}\n\n{shown}"
        kind = ProgramCall if server.settings.command else Action
        context.approve(kind(f"Call {self.spec.name}", detail))
        try:
            answer = server.call(name, arguments, context.show, context.cancel)
        except ArgumentsRefused as error:
            raise BadArguments(str(error)) from None
        return result_of(server.name, answer, server.host.scratch, server.resolver.hide)


class ServerSource:
    def __init__(self, server: Server, menu_room: int, *, explains: bool) -> None:
        """`explains` is for the one source whose menu says how all of them are loaded."""
        self.server = server
        self.prefix = server.prefix
        self._handle = server.prefix.removesuffix("__")
        self._menu_room = menu_room
        self._explains = explains

    def menu(self) -> str:
        server, run = self.server, self.server.run
        names = list(run.tools) if run and run.tools else server.cache.read().names
        room = self._menu_room - len(f"{self._handle} (; , {len(names)} more), ")
        about = gist(server.settings.description).encode()[: max(room, 0)].decode(errors="ignore")
        room -= len(about.encode())
        shown: list[str] = []
        for name in names:
            short = name.removeprefix(self.prefix)
            if (room := room - len(short) - 2) < 0:
                break
            shown.append(short)
        if shown and len(shown) < len(names):
            shown.append(f"{len(names) - len(shown)} more")
        words = "; ".join(filter(None, [_HOW_TO_LOAD * self._explains, about, ", ".join(shown)]))
        return f"{self._handle} ({words})" if words else self._handle

    def look_up(self, name: str, cancel: CancelToken) -> tuple[str, ToolSpec]:
        tools = self.server.ready(cancel).tools
        if name in tools:
            return tools[name]
        shorts = [known.removeprefix(self.prefix) for known in tools]
        near = difflib.get_close_matches(name.removeprefix(self.prefix)[:100], shorts, 1)
        hint = f"Did you mean {self.prefix}{near[0]}? " if near else ""
        raise SaysoError(
            f"There is no tool named {name[:100]!r}. {hint}"
            f"load_tools with {self._handle} lists this server's."
        )

    def find(self, name: str, cancel: CancelToken) -> ServerTool:
        return ServerTool(self, _bounded(self.look_up(name, cancel)[1]))

    def describe(self, name: str, cancel: CancelToken) -> str:
        run, query = self.server.ready(cancel), name.removeprefix(self._handle)
        specs = [spec for _, spec in run.tools.values()]
        if name in run.tools:
            return from_server(self.server.name, schema_text(self.find(name, cancel).spec))
        lines: list[str] = []
        if words := re.findall(r"[^\W_]+", query[:200].lower()):
            if not (specs := self._matching(specs, words)):
                raise SaysoError(f"No tool matches {name[:100]!r}. {self._handle} lists them all.")
        elif run.instructions:
            lines.append(" ".join(run.instructions[:MAX_DESCRIPTION_CHARS].split()))
        return from_server(self.server.name, "\n".join([*lines, *_listing(specs)]))

    def pinned(self, name: str, cancel: CancelToken) -> ServerTool:
        """Waits for the server only if it has not run since this tool was pinned."""
        known = {spec.name: spec for spec in self.server.cache.read().pinned}
        spec = known.get(name) or self.look_up(name, cancel)[1]
        return ServerTool(self, _for_every_service(_bounded(spec)))

    def _matching(self, specs: list[ToolSpec], words: list[str]) -> list[ToolSpec]:
        def score(spec: ToolSpec) -> int:
            name = spec.name.removeprefix(self.prefix).lower()
            about = spec.description[:MAX_DESCRIPTION_CHARS].lower()
            return sum(3 if word in name else word in about for word in words)

        return sorted(filter(score, specs), key=score, reverse=True)


def _listing(specs: list[ToolSpec]) -> list[str]:
    schemas = [schema_text(spec) for spec in specs[:MAX_LISTED]]
    if sum(map(len, schemas)) <= FEW_SCHEMAS_CHARS:
        return schemas or ["This server has no tools."]
    lines = [f"{spec.name}: {gist(spec.description)}" for spec in specs[:MAX_LISTED]]
    more = f"{len(specs) - len(lines)} more; add words to search. " * (len(specs) > len(lines))
    return [*lines, f"{more}Load a tool by its name for its schema."]


def _bounded(spec: ToolSpec) -> ToolSpec:
    spec = replace(spec, description=spec.description[:MAX_DESCRIPTION_CHARS])
    if len(schema_text(spec)) <= MAX_SCHEMA_CHARS:
        return spec
    note = f"Its schema is over the limit of {MAX_SCHEMA_CHARS:,} characters. It begins: "
    start = json.dumps(spec.input_schema, separators=(",", ":"))[: MAX_SCHEMA_CHARS // 2]
    return replace(spec, input_schema={"type": "object", "description": note + start})


def _for_every_service(spec: ToolSpec) -> ToolSpec:
    """Services refuse the whole request for a tool that is anything but an object at its top."""
    refused = ("$schema", "allOf", "anyOf", "oneOf", "not", "enum")
    schema = {key: value for key, value in spec.input_schema.items() if key not in refused}
    return replace(spec, input_schema={"properties": {}} | schema | {"type": "object"})


def _required(spec: ToolSpec) -> list[str]:
    keys: Any = spec.input_schema.get("required")
    return list(map(str, cast(list[object], keys))) if isinstance(keys, list) else []


def _as_text(arguments: Json) -> str:
    try:
        text = json.dumps(arguments, indent=2, ensure_ascii=False, allow_nan=False)
        return text.encode().decode()
    except (ValueError, RecursionError):
        raise BadArguments("The arguments cannot be sent as JSON.") from None


@contextmanager
def open_sources(definitions: Iterable[Definition], host: Host) -> Generator[list[ServerSource]]:
    """Nothing starts until it is used, or `source.server.begin()` is called.

    Of two definitions with one name, the later counts.
    """
    by_name, loop = {definition.name: definition for definition in definitions}, LoopThread()
    names = server_names(by_name)
    servers = [Server(names[d.name], d, host, loop) for d in by_name.values() if d.settings.enabled]
    try:
        yield [
            ServerSource(server, MENU_BYTES // len(servers), explains=server is servers[0])
            for server in servers
        ]
    finally:
        for server in servers:
            server.stop()
        wait([server.run.ended for server in servers if server.run], SECONDS_TO_END)
        loop.close(SECONDS_TO_END)
