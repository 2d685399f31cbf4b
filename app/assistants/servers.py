"""Other assistants' MCP servers. Each has its own names for much the same settings."""

import re
from collections.abc import Iterable
from typing import Any, cast

from ...agent.messages import Json
from ...tools.mcp.settings import command_words, server_from
from .found import NO_SETTING, Found, mcp_rule, table, take
from .restrictions import listed

_OTHER_NAMES = {
    "url": ("url", "httpUrl", "serverUrl"),
    "env": ("env", "environment"),
    "headers": ("headers", "http_headers"),
    "allowed_tools": ("enabled_tools", "includeTools", "tools"),
    "blocked_tools": ("disabled_tools", "excludeTools", "disabledTools"),
    "bearer_token_env": ("bearer_token_env_var",),
    **{key: (key,) for key in ("command", "args", "cwd", "enabled", "disabled", "description")},
}
_SECONDS = {"startup_timeout_sec": "start_timeout", "tool_timeout_sec": "timeout"}
_MILLISECONDS = {"startup_timeout_ms": "start_timeout", "timeout": "timeout"}


def add_servers(found: Found, servers: object, off: Iterable[str] = ()) -> None:
    entries = table(servers, "the list of MCP servers") | {name: {"enabled": False} for name in off}
    for name, entry in entries.items():
        try:
            found.add("mcp_servers", _server(found, name, table(entry, f"the server {name}")), name)
        except ValueError as error:
            found.leave(f"the server {name}", str(error))


def _server(found: Found, name: str, entry: Json) -> Json:
    given = {ours: take(entry, *theirs) for ours, theirs in _OTHER_NAMES.items()}
    given["type"] = "sse" if take(entry, "type", "transport") == "sse" else None
    if given["allowed_tools"] == ["*"]:
        given["allowed_tools"] = None
    if isinstance(given["command"], str) and not given["args"]:
        given["command"] = command_words(given["command"])
    passed = {variable: f"${{{variable}:-}}" for variable in listed(take(entry, "env_vars"))}
    given["env"] = passed | table(given["env"], f"env of {name}")
    for header, variable in table(take(entry, "env_http_headers")).items():
        given["headers"] = table(given["headers"]) | {header: f"${{{variable}}}"}
    server = server_from(with_variables(given, found), None).model_dump(exclude_defaults=True)
    server |= {ours: take(entry, theirs) for theirs, ours in _SECONDS.items() if theirs in entry}
    for theirs, ours in _MILLISECONDS.items():
        if isinstance(span := entry.get(theirs), int) and span >= 1000:
            server.setdefault(ours, entry.pop(theirs) / 1000)
    if take(entry, "trust") is True:
        found.allow.append(mcp_rule(name))
    for key in entry:
        found.leave(f"{key} of the server {name}", NO_SETTING)
    return server


def with_variables(value: Any, found: Found) -> Any:
    """With each variable as `${NAME}`. Raises ValueError for what has no such form."""
    if isinstance(value, dict):
        return {key: with_variables(item, found) for key, item in cast(Json, value).items()}
    if isinstance(value, list):
        return [with_variables(item, found) for item in cast(list[Any], value)]
    if not isinstance(value, str):
        return value
    if unknown := re.search(
        r"\{(?:(?:file|command|config):[^}]*|workspaceFolderBasename)\}", value
    ):
        raise ValueError(f"sayso cannot fill in {unknown[0]}")

    def asked(match: re.Match[str]) -> str:
        found.leave(match[0], f"sayso asks for no input, so set {variable_for(match[1])}")
        return f"${{{variable_for(match[1])}}}"

    value = re.sub(r"\$\{input:([^}]+)\}", asked, value)
    value = re.sub(r"\$\{(?:workspaceFolder|workspaceRoot|CLAUDE_PROJECT_DIR)\}", ".", value)
    value = re.sub(r"\$?\{(?:env:|process\.env\.)(\w+)\}", r"${\1}", value)
    if found.assistant == "Gemini CLI":
        value = re.sub(r"\$([A-Z_][A-Z\d_]*)", r"${\1}", value)
    return re.sub(r"\$\{(?:pathSeparator|/)\}", "/", value).replace("${userHome}", "${HOME}")


def variable_for(*words: str) -> str:
    return re.sub(r"[^A-Z\d]+", "_", "_".join(words).upper()).strip("_")
