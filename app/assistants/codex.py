"""Codex's config, rules and hooks."""

import ast
import shlex
from itertools import islice, product
from typing import Any

from ...agent.messages import Json
from ...workspace.errors import SaysoError
from ...workspace.processes.environment import is_key
from .found import (
    NO_MODE,
    NO_SANDBOX,
    Decision,
    Found,
    read_object,
    read_text,
    read_toml,
    table,
    take,
)
from .hooks import add_hooks
from .restrictions import listed
from .servers import add_servers

_MAX_SPELLINGS = 200
_DECISIONS: dict[str, Decision] = {"allow": "allow", "prompt": "ask", "forbidden": "deny"}


def read_config(found: Found) -> None:
    settings = read_toml(found.path)
    if profile := take(settings, "profile"):
        settings |= table(table(settings.get("profiles")).pop(str(profile), None), "a profile")
    _add_model(found, settings)
    add_servers(found, take(settings, "mcp_servers"))
    add_hooks(found, take(settings, "hooks"))
    sandbox, approval = take(settings, "sandbox_mode"), take(settings, "approval_policy")
    if (sandbox, approval) == ("read-only", "never"):
        found.add("mode", "plan")
    else:
        if sandbox not in (None, "read-only"):
            found.leave(f"sandbox_mode {sandbox}", NO_SANDBOX)
        if approval not in (None, "untrusted"):
            found.leave("approval_policy", NO_MODE)
    if take(settings, "web_search", "tools.web_search") in ("disabled", False):
        found.decide("WebSearch", "deny")
    if name := take(settings, "default_permissions"):
        _deny_paths(found, table(take(settings, f"permissions.{name}.filesystem")))
    take(settings, "projects", "notice")  # Its own memory of trust and of what it has said.
    found.leave_rest(settings)


def _deny_paths(found: Found, paths: Json, above: str = "") -> None:
    for path, access in paths.items():
        if isinstance(access, dict):
            _deny_paths(found, table(paths[path]), "" if path.startswith(":") else f"{path}/")
        elif access in ("deny", "none") and not path.startswith(":"):
            found.decide(f"Read({'/' * (above + path).startswith('/')}{above}{path})", "deny")
        else:
            found.leave(f"{access} for {above}{path}", NO_SANDBOX)


def _add_model(found: Found, settings: Json) -> None:
    provider = str(take(settings, "model_provider") or "openai")
    if given := table(take(table(settings.get("model_providers")), provider), provider):
        headers = table(take(given, "http_headers"))
        headers |= {h: f"${{{name}}}" for h, name in table(take(given, "env_http_headers")).items()}
        variable, auth = take(given, "env_key"), table(take(given, "auth"))
        if variable and not is_key(variable):
            headers["Authorization"], variable = f"Bearer ${{{variable}}}", None
        server = {
            "base_url": take(given, "base_url"),
            "protocol": take(given, "wire_api") or "responses",
            "key_variable": variable,
            "api_key_command": shlex.join(listed(auth.get("command")) + listed(auth.get("args"))),
            "headers": headers,
            "query": take(given, "query_params"),
        }
        found.add("providers", {key: value for key, value in server.items() if value}, provider)
        take(given, "name")
        found.leave_rest(given, f"model_providers.{provider}.")
    elif url := take(settings, "openai_base_url"):
        found.add("providers", {"base_url": url, "protocol": "responses"}, "openai")
    if model := take(settings, "model"):
        found.add("model", f"{provider}/{model}")
    found.add("effort", take(settings, "model_reasoning_effort"))


def read_hooks(found: Found) -> None:
    add_hooks(found, read_object(found.path).get("hooks"))


def read_rules(found: Found) -> None:
    """They are Starlark, which parses as Python. Nothing in them is run."""
    try:
        statements = ast.parse(read_text(found.path)).body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise SaysoError(f"it cannot be parsed: {error}") from None
    for statement in statements:
        try:
            fields = _prefix_rule(statement)
            decision = _DECISIONS[fields.get("decision", "allow")]
            choices = [listed(word) for word in fields["pattern"]]
            spellings = [*islice(product(*choices), _MAX_SPELLINGS + 1)]
            if not 0 < len(spellings) <= _MAX_SPELLINGS or not choices:
                raise ValueError
        except (ValueError, KeyError, TypeError):
            why = "only a prefix_rule of plain words can be carried"
            found.leave(f"line {statement.lineno}", why, narrows=["Bash"])
        else:
            for words in spellings:
                found.decide(f"Bash({shlex.join(words)} *)", decision)


def _prefix_rule(statement: ast.stmt) -> dict[str | None, Any]:
    match statement:
        case ast.Expr(ast.Call(ast.Name("prefix_rule"), [], keywords)):
            return {keyword.arg: ast.literal_eval(keyword.value) for keyword in keywords}
        case _:
            raise ValueError
