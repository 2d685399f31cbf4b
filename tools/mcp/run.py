"""The state of an MCP server and of each of its runs, shared between the SDK's thread and ours."""

import hashlib
import json
import threading
from collections import deque
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal, Protocol

from ...agent.messages import Json, ToolSpec
from ...workspace.errors import SaysoError
from ...workspace.records import replace_file, to_json
from .names import tool_names
from .settings import Definition
from .target import Resolver

MAX_MESSAGE_BYTES = 32 * 1024 * 1024
MAX_TOOLS = 5000
LOG_LINES = 200
LOG_LINE_CHARS = 500
State = Literal["idle", "starting", "ready", "stopped", "failed", "needs a login"]
""""stopped" is a server that ran and then went away. Its next use starts it again."""
FORMAT_VERSION = 1


@dataclass(frozen=True, slots=True)
class Host:
    """What servers need from the session around them."""

    project: Path
    state: Path
    """A folder for what is remembered between sessions."""
    scratch: Path
    """Where the whole of a long result is saved."""
    warn: Callable[[str], object] = lambda _: None
    """Tells the user of a server that failed. Called from any thread."""
    pins: Collection[str] = ()


class ArgumentsRefused(SaysoError):
    """The server answered that the arguments are wrong."""


class SessionLost(SaysoError):
    """The server has forgotten this client, so it did not run the call."""


class Link(Protocol):
    async def call(self, tool: str, arguments: Json, show: Callable[[str], None]) -> Json:
        """The result as it is on the wire. Raises SaysoError."""
        ...

    def stop(self) -> None:
        """On the loop's thread."""


class ServerLog:
    """The last lines that a server wrote. Safe for any thread."""

    def __init__(self) -> None:
        self._lines: deque[str] = deque(maxlen=LOG_LINES)
        self._lock = threading.Lock()

    def add(self, text: str) -> None:
        lines = [line[:LOG_LINE_CHARS] for line in text.splitlines() if line.strip()]
        with self._lock:
            self._lines.extend(lines)

    def lines(self) -> list[str]:
        with self._lock:
            return list(self._lines)


def _uncancellable() -> Future[None]:
    """Many wait on it, and one who gives up must not end the others' wait."""
    future = Future[None]()
    future.set_running_or_notify_cancel()
    return future


@dataclass(eq=False, slots=True)
class ServerRun:
    """One run of a server, from its start to its end."""

    state: State = "starting"
    reason: str = ""
    """Why it is not ready."""
    wanted: bool = True
    link: Link | None = None
    instructions: str = ""
    tools: dict[str, tuple[str, ToolSpec]] = field(default_factory=dict[str, tuple[str, ToolSpec]])
    """By full name, each with the server's own name for it."""
    withheld: tuple[str, ...] = ()
    """The full names of the tools that its settings hold back."""
    settled: Future[None] = field(default_factory=_uncancellable)
    """Done once it is no longer starting."""
    ended: Future[None] = field(default_factory=_uncancellable)


@dataclass(frozen=True, slots=True)
class CachedTools:
    names: tuple[str, ...] = ()
    pinned: tuple[ToolSpec, ...] = ()
    version: int = FORMAT_VERSION


class ToolCache:
    """The tools that a server last offered. A file that is damaged or newer counts as none."""

    def __init__(self, folder: Path, name: str, definition: Definition) -> None:
        self._folder = folder
        self._name = name
        self._definition = definition

    def read(self) -> CachedTools:
        with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
            plain = json.loads(self._path().read_bytes())
            if plain["version"] == FORMAT_VERSION:
                pinned = tuple(ToolSpec(**spec) for spec in plain["pinned"])
                return CachedTools(tuple(map(str, plain["names"])), pinned)
        return CachedTools()

    def write(self, remembered: CachedTools) -> None:
        if remembered != self.read():
            with suppress(OSError):
                replace_file(self._path(), to_json(remembered).encode())

    def _path(self) -> Path:
        identity = [self._definition.origin, self._definition.settings.model_dump()]
        digest = hashlib.sha256(json.dumps(identity).encode()).hexdigest()
        return self._folder / f"{self._name}-{digest[:16]}.json"


class ServerState:
    """What is known of one server. Its connection keeps that up to date, on the loop's thread."""

    def __init__(self, name: str, definition: Definition, host: Host) -> None:
        self.name = name
        self.prefix = f"mcp__{name}__"
        self.definition = definition
        self.settings = definition.settings
        self.host = host
        self.log = ServerLog()
        self.cache = ToolCache(host.state, name, definition)
        self.resolver = Resolver(definition, host.project)
        self.challenge: object = None
        """How the server last asked for a login."""
        self._warned = ""

    def trouble(self, run: ServerRun) -> str:
        if run.state == "needs a login":
            return (
                f"The MCP server {self.name} needs a login: "
                f"/mcp login {self.name}, or `sayso tools login {self.name}`."
            )
        what = "did not start" if run.state == "failed" else "has stopped"
        return f"The MCP server {self.name} {what}. {run.reason}".strip()

    def take_tools(self, run: ServerRun, listed: Sequence[ToolSpec]) -> None:
        self._warned = ""
        names = tool_names(self.prefix, (spec.name for spec in listed))
        run.tools = {
            names[spec.name]: (spec.name, replace(spec, name=names[spec.name]))
            for spec in listed
            if self._offers(spec.name)
        }
        run.withheld = tuple(name for name in names.values() if name not in run.tools)
        pinned = tuple(spec for name, (_, spec) in run.tools.items() if name in self.host.pins)
        self.cache.write(CachedTools(tuple(run.tools), pinned))

    def end_run(self, run: ServerRun, reason: str, *, needs_login: bool = False) -> None:
        if run.state not in ("starting", "ready"):
            return
        failed = run.state == "starting"
        run.reason = self.resolver.hide(reason)
        run.state = "needs a login" if needs_login else "failed" if failed else "stopped"
        if run.wanted:
            self.log.add(f"sayso: {run.reason}")
            if run.state != "stopped" and self._warned != self.trouble(run):
                self._warned = self.trouble(run)
                self.host.warn(self._warned)
        if failed:
            run.settled.set_result(None)

    def _offers(self, tool: str) -> bool:
        def among(patterns: list[str]) -> bool:
            return any(tool == glob or fnmatchcase(tool, glob) for glob in patterns)

        allowed = self.settings.allowed_tools
        return (allowed is None or among(allowed)) and not among(self.settings.blocked_tools)
