"""Claude Code's settings. Its deny rules are not carried, since they are read at every start."""

import re
from pathlib import Path

from ...agent.messages import Json
from ...tools.agents import FAMILIES
from ...workspace.errors import SaysoError
from .found import NO_MODE, NO_SANDBOX, Found, read_object, table, take
from .hooks import add_hooks
from .restrictions import SettingsFile, denials, listed
from .servers import add_servers

_MAX_STATE_BYTES = 64 * 1024 * 1024
_CLOUDS = {"BEDROCK": "bedrock", "VERTEX": "vertex", "FOUNDRY": "azure"}


def read_settings(found: Found) -> None:
    settings = read_object(found.path)
    table(settings.get("permissions"), "permissions")
    for rule in listed(take(settings, "permissions.allow")):
        if found.folder is None:  # There, `/x` starts beside the settings.
            rule = re.sub(r"^(Edit|Write)\(/(?!/)", lambda m: f"{m[1]}(/{found.path.parent}/", rule)
        found.decide(rule, "allow")
    for rule in listed(take(settings, "permissions.ask")):
        found.decide(rule, "ask")
    for rule in listed(take(settings, "permissions.deny")) + listed(take(settings, "deny")):
        try:
            denials(rule, SettingsFile(found.path, found.folder))
        except SaysoError as error:
            found.leave(f"deny {rule}", str(error), narrows=re.findall(r"^[\w*-]+", rule) or ["*"])
    if (mode := take(settings, "permissions.defaultMode")) == "plan":
        found.add("mode", "plan")
    elif mode not in (None, "default"):
        found.leave(f"defaultMode {mode}", NO_MODE)
    if table(take(settings, "sandbox"), "sandbox").get("enabled"):
        found.leave("the sandbox", NO_SANDBOX, narrows=["Bash"])
    hooks = take(settings, "hooks")
    if take(settings, "disableAllHooks"):
        found.leave("hooks", "disableAllHooks turns them off")
    else:
        add_hooks(found, hooks)
    add_servers(found, take(settings, "mcpServers"))
    _add_model(found, settings)
    take(settings, "disabledMcpjsonServers", "enabledMcpjsonServers", "enableAllProjectMcpServers")
    if take(settings, "enabledPlugins"):
        found.leave(
            "enabledPlugins", "sayso does not load plug-ins. Link a skill into .agents/skills"
        )
    found.leave_rest(settings)


def _add_model(found: Found, settings: Json) -> None:
    env = table(settings.get("env"), "env")
    clouds = [
        c
        for name, c in _CLOUDS.items()
        if str(take(env, f"CLAUDE_CODE_USE_{name}")) in ("1", "true", "True")
    ]
    provider = clouds[0] if clouds else "anthropic"
    server: Json = {
        "base_url": take(env, "ANTHROPIC_BASE_URL"),
        "api_key_command": take(settings, "apiKeyHelper"),
    }
    lines = str(take(env, "ANTHROPIC_CUSTOM_HEADERS") or "").split("\n")
    server["headers"] = {n.strip(): v.strip() for n, _, v in (x.partition(":") for x in lines) if v}
    found.add("providers", {key: value for key, value in server.items() if value}, provider)
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        if take(env, name):
            found.leave(name, "keys stay out of the config, so set that variable")
    chosen = take(settings, "model")
    alias = str(take(env, "ANTHROPIC_MODEL") or chosen or "").removesuffix("[1m]")
    if alias in ("", "default"):
        alias = "sonnet" if clouds or server["base_url"] else ""
    alias = alias.removesuffix("plan")
    model = take(env, f"ANTHROPIC_DEFAULT_{alias.upper()}_MODEL") or FAMILIES.get(alias, alias)
    if alias and (not re.search(r"[\d/-]", model) or (clouds and model in FAMILIES.values())):
        found.leave(f"the model {alias}", "sayso needs its full name. /model lists them")
    elif alias:
        found.add("model", f"{provider}/{model}")
    found.add("effort", take(settings, "effortLevel"))


def read_state(found: Found) -> None:
    """`claude mcp add` keeps its servers among much else, which is no setting."""
    state = read_object(found.path, _MAX_STATE_BYTES)
    off: list[str] = []
    if found.folder:
        projects = table(state.get("projects"), "projects").items()
        state = table(next((value for key, value in projects if Path(key) == found.folder), None))
        off = listed(state.get("disabledMcpServers")) + listed(state.get("disabledMcpjsonServers"))
        found.allow += listed(state.get("allowedTools"))
    add_servers(found, state.get("mcpServers"), off)
