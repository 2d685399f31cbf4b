"""Cursor's and Copilot's settings."""

import re

from .found import Decision, Found, mcp_rule, read_object, table, take, with_glob
from .restrictions import listed
from .servers import add_servers

_GUARDS = {
    "beforeshellexecution": "Bash",
    "beforemcpexecution": "mcp__*",
    "pretooluse": "*",
}
_DECISIONS: tuple[Decision, ...] = ("allow", "deny")


def read_servers(found: Found) -> None:
    settings = read_object(found.path)
    add_servers(found, take(settings, "mcpServers", "servers"))
    take(settings, "inputs")
    found.leave_rest(settings)


def read_hooks(found: Found) -> None:
    for event in table(read_object(found.path).get("hooks"), "hooks"):
        guarded = listed(_GUARDS.get(event.lower()))
        found.leave(
            f"a hook on {event}", f"it expects {found.assistant}'s own input", narrows=guarded
        )


def read_cursor(found: Found) -> None:
    settings = read_object(found.path)
    table(settings.get("permissions"), "permissions")
    for decision in _DECISIONS:
        for rule in listed(take(settings, f"permissions.{decision}")):
            found.decide(_from_cursor(rule), decision)
    found.allow += (
        _from_cursor(f"Shell({x})") for x in listed(take(settings, "terminalAllowlist"))
    )
    found.allow += (_from_cursor(f"Mcp({x})") for x in listed(take(settings, "mcpAllowlist")))
    found.leave_rest(settings)


def _from_cursor(rule: str) -> str:
    tool, _, glob = rule.removesuffix(")").partition("(")
    if tool == "Shell":
        # `git:push*` is the program and then its arguments.
        line = re.sub(r"^([\w./-]+):(?=.)", r"\1 ", glob).replace("**", "*")
        return with_glob("Bash", line if line.endswith("*") or not line else f"{line} *")
    if tool == "Mcp":
        server, name, *_ = [*re.split(r"[:,]\s*", glob or "*"), "*"]
        return mcp_rule(server, name)
    if tool in ("Read", "Write"):
        return with_glob(tool.replace("Write", "Edit"), "/" * glob.startswith("/") + glob)
    return rule


def read_vscode(found: Found) -> None:
    """The rest of this file is the editor's own."""
    settings = read_object(found.path)
    add_servers(found, take(settings, "mcp.servers"))
    for start, given in table(take(settings, "chat.tools.terminal.autoApprove")).items():
        approves = given if isinstance(given, bool | None) else table(given, start).get("approve")
        if re.fullmatch(r"/.*/\w*", start):
            why = "rules take globs, and not regular expressions"
            found.leave(start, why, narrows=["Bash"] * (approves is False))
        elif approves is not None:
            found.decide(f"Bash({start} *)", "allow" if approves is True else "ask")
    for glob, approves in table(take(settings, "chat.tools.edits.autoApprove")).items():
        found.decide(with_glob("Edit", glob), "allow" if approves is True else "ask")
    prefixes = ("chat.", "github.copilot.chat.")
    found.leave_rest({key: value for key, value in settings.items() if key.startswith(prefixes)})
