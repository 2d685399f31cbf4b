"""Gemini CLI's settings and policies."""

from ...agent.messages import Json
from .found import (
    FOR_INSTRUCTIONS,
    NO_MODE,
    NO_SANDBOX,
    Decision,
    Found,
    mcp_rule,
    read_object,
    read_toml,
    table,
    tables,
    take,
)
from .hooks import add_hooks
from .restrictions import listed
from .servers import add_servers

_TOOLS = {
    name: ours
    for ours, names in {
        "Bash": "run_shell_command ShellTool Shell",
        "Read": "read_file read_many_files ReadFileTool ReadManyFilesTool ReadFile",
        "Write": "write_file WriteFileTool WriteFile",
        "MultiEdit": "replace edit EditTool Edit",
        "Glob": "glob GlobTool",
        "Grep": "search_file_content grep_search GrepTool",
        "LS": "list_directory LSTool",
        "WebFetch": "web_fetch WebFetchTool WebFetch",
        "WebSearch": "google_web_search WebSearchTool",
    }.items()
    for name in names.split()
}
_DECISIONS: dict[str, Decision] = {"allow": "allow", "ask_user": "ask", "deny": "deny"}
_PLAIN_KEYS = {"toolName", "commandPrefix", "mcpName", "decision", "priority"}
_WORDS_ONLY = {"denyMessage", "deny_message", "name", "description"}
_NO_TOOL = "sayso has no such tool"


def read_settings(found: Found) -> None:
    settings = read_object(found.path)
    servers = table(take(settings, "mcpServers"), "mcpServers")
    allowed = take(settings, "mcp.allowed", "allowMCPServers")
    off = listed(take(settings, "mcp.excluded", "excludeMCPServers"))
    off += (name for name in servers if allowed is not None and name not in listed(allowed))
    add_servers(found, servers, off)
    found.allow += _rules(found, take(settings, "tools.allowed", "allowedTools"), denies=False)
    for rule in _rules(found, take(settings, "tools.exclude", "excludeTools"), denies=True):
        found.decide(rule, "deny")
    if (core := take(settings, "tools.core", "coreTools")) is not None:
        _deny_all_but(found, _rules(found, core, denies=True))
    add_hooks(found, take(settings, "hooks"))
    if isinstance(model := take(settings, "model.name") or settings.get("model"), str):
        take(settings, "model" * (settings.get("model") == model))
        if model.startswith("gemini-"):
            found.add("model", f"gemini/{model}")
        else:
            found.leave(f"the model {model}", "sayso needs its full name. /model lists them")
    names = listed(take(settings, "context.fileName", "contextFileName"))
    if {*names} - {"AGENTS.md", "GEMINI.md", "CLAUDE.md", ".gemini/GEMINI.md"}:
        found.leave("context.fileName", FOR_INSTRUCTIONS)
    if take(settings, "tools.sandbox", "sandbox"):
        found.leave("the sandbox", NO_SANDBOX, narrows=["Bash"])
    if (mode := take(settings, "general.defaultApprovalMode")) == "plan":
        found.add("mode", "plan")
    if take(settings, "tools.autoAccept", "autoAccept") or mode not in (None, "default", "plan"):
        found.leave("the approval mode", NO_MODE)
    found.leave_rest(settings)


def _rules(found: Found, entries: object, *, denies: bool) -> list[str]:
    rules: list[str] = []
    for entry in listed(entries):
        name, _, prefix = entry.removesuffix(")").partition("(")
        if tool := _TOOLS.get(name):
            rules.append(
                f"{tool}({prefix.removesuffix('*').strip()}{' *' * (tool == 'Bash')})"
                if prefix
                else tool
            )
        elif of_servers := found.server_rules(entry.removeprefix("mcp_")):
            rules += of_servers
        else:
            found.leave(entry, _NO_TOOL, narrows=["mcp__*"] * denies)  # It may be a server's tool.
    return rules


def _deny_all_but(found: Found, rules: list[str]) -> None:
    commands = [rule[5:-1] for rule in rules if rule.startswith("Bash(")]
    if "Bash" not in rules and commands:
        found.add("tools.exec.allow_patterns", commands)
    for tool in ("Bash", "Write", "MultiEdit", "WebFetch", "WebSearch"):
        if not any(rule.startswith(tool) for rule in rules):
            found.decide(tool, "deny")


def read_policy(found: Found) -> None:
    ordered: list[tuple[str, Decision]] = []
    rules = tables(read_toml(found.path).get("rule"), "the rules")
    for rule in sorted(rules, key=lambda rule: (rule.get("priority", 0), rule.get("decision"))):
        decision, covered = _DECISIONS.get(str(rule.get("decision"))), _covered_by(found, rule)
        if decision and covered and "*" not in covered and rule.keys() - _WORDS_ONLY <= _PLAIN_KEYS:
            ordered.extend((each, decision) for each in covered)
        else:
            what = f"{rule.get('decision')} for {', '.join(listed(rule.get('toolName'))) or 'all'}"
            why = "only a rule for a tool or a command's prefix can be carried"
            narrows = (covered or ["mcp__*"]) * (decision != "allow")
            found.leave(what, why if covered else _NO_TOOL, narrows=narrows)
    found.decide_in_order(ordered)


def _covered_by(found: Found, rule: Json) -> list[str]:
    names = listed(rule.get("toolName")) or ["*"]
    if server := rule.get("mcpName"):
        return [mcp_rule(server, name) for name in names]
    if prefixes := listed(rule.get("commandPrefix")):
        return [f"Bash({prefix} *)" for prefix in prefixes]
    own = [_TOOLS.get(name, name) for name in names if name in _TOOLS or name == "*"]
    return own + [rule for name in names for rule in found.server_rules(name.removeprefix("mcp_"))]
