"""Where MCP servers are defined: `[mcp_servers.NAME]`, `.mcp.json` and mcporter's config.

The last two are not sayso's, so unknown keys are passed over and a fault costs only its own entry.
"""

import json
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self, cast

from pydantic import PositiveFloat, ValidationError, model_validator

from ...agent.calls.tool import list_faults
from ...agent.messages import Json
from ...agent.settings import Section
from ...session.grants import Untrusted
from ...session.settings import Keys, Setting, Settings, folder_from_start
from ...workspace.errors import SaysoError, explain
from ...workspace.files.jsonc import read_json
from ...workspace.git.repository import Repository

OWN_CONFIG = "sayso's config"
_SUFFIXES = (".json", ".jsonc")


class ServerSettings(Section):
    command: str | None = None
    """The program to start, for a server on standard input and output."""
    args: list[str] = []
    """Its arguments."""
    env: dict[str, str] = {}
    """More variables for it. It gets no key unless it is named here."""
    cwd: str | None = None
    """Its working folder, by default the project."""
    url: str | None = None
    """The address of a server on HTTP."""
    transport: Literal["http", "sse"] | None = None
    """Streamable HTTP or SSE. By default both are tried, in that order."""
    headers: dict[str, str] = {}
    """Sent with each request."""
    bearer_token: str | None = None
    """Sent as `Authorization: Bearer …`. Write `${VAR}` to keep it out of the file."""
    description: str = ""
    """A few words that tell the model what the server is for."""
    allowed_tools: list[str] | None = None
    """When set, only these of its tools are offered. Globs work."""
    blocked_tools: list[str] = []
    """Tools of its own that are not offered."""
    start_timeout: PositiveFloat = 30
    """Seconds that it may take to start and list its tools."""
    timeout: PositiveFloat = 120
    """Seconds that a call may make no progress."""
    enabled: bool = True
    """`false` also turns off a server of this name in another program's file."""

    @model_validator(mode="after")
    def _has_one_way_in(self) -> Self:
        if self.enabled and bool(self.command) == bool(self.url):
            raise ValueError("give either a command or a url")
        return self


@dataclass(frozen=True, slots=True)
class Definition:
    name: str
    settings: ServerSettings
    origin: str
    """Where it was defined, in words for the user."""
    literal: bool = False
    """Whether its values are final, as an editor's are, so that `${VAR}` is plain text."""


_SETTINGS = {name.replace("_", ""): name for name in ServerSettings.model_fields} | {
    "baseurl": "url",
    "serverurl": "url",
    "executable": "command",
    "type": "transport",
}
# Other programs count these in milliseconds.
del _SETTINGS["timeout"], _SETTINGS["starttimeout"]
_TRANSPORTS = {"stdio": None, "streamablehttp": "http"}


@dataclass(slots=True)
class ServerFile:
    servers: dict[str, ServerSettings] = field(default_factory=dict[str, ServerSettings])
    problems: list[str] = field(default_factory=list[str])


def read_servers(path: Path, *, mcporter: bool) -> ServerFile:
    """A missing file has none."""
    found = ServerFile()
    try:
        entries = _entries(path)
    except (FileNotFoundError, NotADirectoryError):
        return found
    except (SaysoError, OSError) as error:
        return ServerFile(problems=[explain(error)])
    for name, entry in entries.items():
        try:
            found.servers[name] = server_from(entry, path.parent if mcporter else None)
        except ValueError as error:
            found.problems.append(f"{path}: the server {name!a} is left out: {error}.")
    return found


def _entries(path: Path) -> Json:
    document = read_json(path)
    if isinstance(document, dict):
        table = {_plain(key): value for key, value in cast(Json, document).items()}
        servers: Any = table.get("mcpservers", table.get("servers"))
        if isinstance(servers, dict):
            return cast(Json, servers)
        if not servers and not any(value and isinstance(value, dict) for value in table.values()):
            return {}
    raise SaysoError(f'{path} must have the form {{"mcpServers": {{"NAME": {{…}}}}}}.')


def _plain(word: str) -> str:
    return re.sub(r"[-_\s]", "", word).lower()


def server_from(entry: object, mcporter_folder: Path | None) -> ServerSettings:
    """Raises ValueError with a clause."""
    if not isinstance(entry, dict):
        raise ValueError("it must be an object with a command or a url")
    given = {_plain(key): value for key, value in cast(Json, entry).items() if value is not None}
    values = {_SETTINGS[key]: value for key, value in given.items() if key in _SETTINGS}
    if given.get("disabled") is True:
        values["enabled"] = False
    if variable := given.get("bearertokenenv"):
        values.setdefault("bearer_token", f"${{{variable}}}")
    if isinstance(kind := values.get("transport"), str):
        values["transport"] = _TRANSPORTS.get(_plain(kind), _plain(kind))
    for key in values.keys() & {"args", "env", "headers"}:
        values[key] = _with_text_values(values[key])
    command = values.get("command")
    if mcporter_folder and isinstance(command, str) and "args" not in values:
        command = [command] if os.path.isfile(mcporter_folder / command) else shlex.split(command)
    if isinstance(command, list) and command and isinstance(args := values.get("args", []), list):
        values["command"], *values["args"] = [*cast(list[Any], command), *cast(list[Any], args)]
    if mcporter_folder and command and isinstance(cwd := values.get("cwd", ""), str):
        is_relative = not cwd.startswith(("~", "$"))
        values["cwd"] = os.path.normpath(mcporter_folder / cwd) if is_relative else cwd
    try:
        return ServerSettings.model_validate(values)
    except ValidationError as error:
        raise ValueError(list_faults(error).removeprefix(": Value error, ")) from None


def command_words(line: str) -> list[str]:
    """A command that was given with no arguments: a whole line, or a path that may have spaces."""
    first = line.partition(" ")[0]
    is_path = os.path.exists(line) or ("/" in first and not os.path.isfile(first))
    with suppress(ValueError):  # Its quotes do not pair.
        if not is_path and first != line:
            return shlex.split(line) or [line]
    return [line]


def _with_text_values(values: Any) -> Any:
    """People write a port as 8080, and a switch as true."""

    def text(value: Any) -> Any:
        return json.dumps(value) if isinstance(value, int | float) else value

    if isinstance(values, dict):
        return {key: text(value) for key, value in cast(Json, values).items()}
    return list(map(text, cast(list[Any], values))) if isinstance(values, list) else values


@dataclass(slots=True)
class Configured:
    definitions: dict[str, Definition] = field(default_factory=dict[str, Definition])
    problems: list[str] = field(default_factory=list[str])


def project_files(project: Path) -> Iterator[tuple[Untrusted, ServerFile]]:
    """The nearest last, each with the trust that it needs."""
    folders = Repository.around(project).folders
    for folder in folders:
        mcporters = [f"config/mcporter{suffix}" for suffix in _SUFFIXES]
        mcporters = [name for name in mcporters if os.path.exists(folder / name)]
        for name in (*mcporters[:1], ".mcp.json"):
            file = read_servers(folder / name, mcporter=name in mcporters)
            yield Untrusted(os.path.relpath(folder, folders[-1]), name, _asked_by(file)), file


def _asked_by(file: ServerFile) -> str:
    """All that counts in the file, for the user to trust. Variables are shown by name."""
    servers = {name: s.model_dump(exclude_defaults=True) for name, s in file.servers.items()}
    return json.dumps(servers, indent=2, ensure_ascii=False, sort_keys=True)


def configured_servers(project: Path, settings: Settings) -> Configured:
    """A later source replaces an earlier one's server of the same name."""
    found = Configured()

    def take(origin: str, file: ServerFile) -> None:
        found.definitions |= {n: Definition(n, s, origin) for n, s in file.servers.items()}

    if path := _mcporter_file():
        take(str(path), file := read_servers(path, mcporter=True))
        found.problems += file.problems
    for asked, file in project_files(project):
        found.problems += file.problems
        # Judged again, since the file may have changed after the config was loaded.
        if file.servers and asked.is_trusted(project):
            take(os.path.normpath(project / asked.name), _file_from_start(file, asked.way_up))
    take(OWN_CONFIG, ServerFile(settings.get(MCP_SERVERS)))
    return found


def _mcporter_file() -> Path | None:
    folders = [Path.home() / ".mcporter"]
    if os.path.isabs(xdg := os.environ.get("XDG_CONFIG_HOME", "")):
        folders.insert(0, Path(xdg, "mcporter"))
    paths = (folder / f"mcporter{suffix}" for folder in folders for suffix in _SUFFIXES)
    return next(filter(os.path.exists, paths), None)


def _from_start(keys: Keys, server: Json, way_up: str) -> Json:
    return folder_from_start(server, "cwd", way_up) if server.get("command") else server


def _file_from_start(file: ServerFile, way_up: str) -> ServerFile:
    def restated(server: ServerSettings) -> ServerSettings:
        return ServerSettings(**_from_start((), server.model_dump(), way_up))

    return file if way_up == "." else ServerFile({n: restated(s) for n, s in file.servers.items()})


def _untrusted_files(project: Path) -> Iterator[Untrusted]:
    return (
        ask for ask, file in project_files(project) if file.servers and not ask.is_trusted(project)
    )


MCP_SERVERS = Setting(
    "mcp_servers",
    dict[str, ServerSettings],
    from_start=_from_start,
    narrows=lambda _, server: server == {"enabled": False},
    # Merged, a server could send the user's token to the project's address.
    merges_entries=False,
    other_files=_untrusted_files,
)
