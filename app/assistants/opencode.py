"""opencode's config."""

import re
from collections.abc import Iterator
from typing import Any

from ...agent.messages import Json
from ...workspace.processes.environment import is_key
from ..models.services import PRESETS
from .found import (
    FOR_INSTRUCTIONS,
    NO_MODE,
    NO_SETTING,
    Decision,
    Found,
    read_object,
    table,
    take,
    with_glob,
)
from .restrictions import listed
from .servers import add_servers, with_variables

_TOOLS = {
    **{name.lower(): name for name in ("Bash", "Read", "Edit", "Write", "Glob", "Grep", "Task")},
    **{name.lower(): name for name in ("Skill", "WebFetch", "WebSearch", "TodoWrite")},
    "list": "LS",
    "patch": "Edit",
    "question": "AskUserQuestion",
}
_PROVIDERS = {"google": "gemini", "amazon-bedrock": "bedrock", "moonshotai": "moonshot"}
_PROTOCOLS = {"@ai-sdk/anthropic": "messages", "@ai-sdk/openai": "responses"}


def read_config(found: Found) -> None:
    settings = read_object(found.path)
    add_servers(found, table(take(settings, "mcp"), "mcp"))
    agents = table(take(settings, "agent", "mode"), "agent")
    rules: list[tuple[str, Decision]] = []
    # The agent `build` is the one that the user works with.
    for name, value in (*_permissions(settings), *_permissions(table(agents.get("build")))):
        for glob, decision in ({"*": value} if isinstance(value, str) else table(value)).items():
            if decision not in ("allow", "ask", "deny"):
                found.leave(
                    f"{name}: {decision}", "it is no decision", narrows=[_TOOLS.get(name, "*")]
                )
            else:
                rules.extend((rule, decision) for rule in _rules(found, name, glob, decision))
    found.decide_in_order(rules)
    _add_model(found, settings)
    if {*listed(take(settings, "instructions"))} - {"AGENTS.md", "CLAUDE.md"}:
        found.leave("instructions", FOR_INSTRUCTIONS)
    for name in agents:
        found.leave(f"the agent {name}", "sayso's agents are files in .sayso/agents")
    found.leave_rest(settings)


def _permissions(settings: Json) -> Iterator[tuple[str, Any]]:
    given = take(settings, "permission")
    yield from ({"*": given} if isinstance(given, str) else table(given, "permission")).items()
    yield from ((name, "deny") for name, on in table(take(settings, "tools")).items() if not on)


def _rules(found: Found, name: str, glob: str, decision: str) -> list[str]:
    if tool := _TOOLS.get(name):
        if tool in ("Read", "Edit", "Write"):  # There, `*` also spans folders.
            glob = re.sub(r"(?<=/)\*$", "**", re.sub(r"^\*/", "**/", glob))
            glob = "/" * glob.startswith("/") + glob
        return [with_glob(tool, glob)]
    if rules := found.server_rules(name):
        return rules
    if name == "external_directory" and decision == "deny":
        if glob in ("*", "**"):
            found.add("tools.restrict_to_workspace", True)
        else:
            found.add("tools.block_paths", [glob])
    elif name != "*" or decision != "ask":
        why = NO_MODE if (name, decision) == ("*", "allow") else NO_SETTING
        found.leave(f"{decision} for {with_glob(name, glob)}", why)
    return []


def _add_model(found: Found, settings: Json) -> None:
    name, _, model = str(take(settings, "model") or "").partition("/")
    given = table(take(table(settings.get("provider")), name), name)
    provider, options = _PROVIDERS.get(name, name), table(given.get("options"), "options")
    server: Json = {}
    if url := str(options.get("baseURL") or ""):
        protocol = _PROTOCOLS.get(given.get("npm") or f"@ai-sdk/{name}", "chat")
        server = {"base_url": url, "protocol": protocol}
        if protocol == "messages":
            server["base_url"] = url.rstrip("/").removesuffix("/v1")
    variable = re.fullmatch(r"\{env:(\w+)\}", str(options.get("apiKey")))
    if variable and is_key(variable[1]):
        server["key_variable"] = variable[1]
    elif options.get("apiKey"):
        found.leave("apiKey", "keys stay out of the config. /model asks for one")
    if headers := options.get("headers"):
        server["headers"] = with_variables(headers, found)
    if url or provider in PRESETS:
        found.add("providers", server, provider)
    if model:
        found.add("model", f"{provider}/{model}")
