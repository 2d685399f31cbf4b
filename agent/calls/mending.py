"""Puts a call that was written for another assistant's tools into sayso's words.

Only what has one meaning is mended. The rest is left for the tool to refuse.
"""

import json
import re
import shlex
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

from ..messages import Json, ToolCall
from .foreign_tools import foreign_tool

_TOOLS = {
    "exec": "shell exec_command shell_command run_shell_command run_terminal_cmd execute_command",
    "process": "write_stdin",
    "edit_file": "replace str_replace",
    "write_file": "create_file write_to_file",
    "list_dir": "list_directory",
    "glob": "find",
    "grep": "search_file_content grep_search grep_files",
    "apply_patch": "applypatch",
    "todo": "update_plan write_todos",
}
"""Beside Claude Code's names, which pi and opencode write in lower case."""

_PATH = "file_path filePath absolute_path target_file filename file"
_FOLDER = "dir_path directory"
_EDIT = {
    "old_text": "old_string oldString oldText old_str",
    "new_text": "new_string newString newText new_str",
    "replace_all": "replaceAll allow_multiple",
}
_ARGUMENTS = {
    "read_file": {"path": _PATH, "offset": "start_line"},
    "write_file": {"path": _PATH, "content": "contents file_text text"},
    "edit_file": {"path": _PATH, **_EDIT},
    "delete_file": {"path": _PATH},
    "apply_patch": {"input": "patch patchText command"},
    "list_dir": {"path": _FOLDER},
    "glob": {"path": _FOLDER, "pattern": "glob glob_pattern", "limit": "head_limit"},
    "grep": {
        "path": f"{_FOLDER} {_PATH}",
        "pattern": "query regex",
        "glob": "include include_pattern",
        "ignore_case": "-i ignoreCase case_insensitive",
        "context": "-C",
        "before": "-B",
        "after": "-A",
        "limit": "head_limit",
    },
    "exec": {
        "command": "cmd",
        "workingDir": f"workdir cwd working_dir working_directory {_FOLDER}",
        "run_in_background": "background is_background",
    },
    "process": {"id": "session_id job_id", "text": "chars"},
    "spawn": {"task": "prompt", "label": "description", "agent": "subagent_type"},
    "skill": {"name": "skill", "arguments": "args"},
    "todo": {"items": "plan"},
}
"""For each argument of a tool, the names that it has elsewhere."""

_IDLE = {"description", "explanation", "justification", "instruction", "max_output_tokens", "-n"}
"""These explain a call, or size its result, and change nothing that it does."""
_IDLE_IN_EXEC = ("yield_time_ms", "prefix_rule", "login")
_UNGRANTED = {
    "tty": "There is no terminal.",
    "sandbox_permissions": "To reach beyond a draft, use needs.",
    "with_escalated_permissions": "To reach beyond a draft, use needs.",
    "dangerouslyDisableSandbox": "To reach beyond a draft, use needs.",
}
_FILE_TYPES = {
    "c": "c,h",
    "cpp": "cpp,cc,cxx,hpp,hh,hxx,h",
    "js": "js,jsx,mjs,cjs,vue",
    "ts": "ts,tsx,mts,cts",
    "yaml": "yaml,yml",
    **dict.fromkeys(("py", "python"), "py,pyi"),
    **dict.fromkeys(("md", "markdown"), "md,mdx,markdown"),
    "rust": "rs",
    "ruby": "rb",
    "kotlin": "kt,kts",
    "csharp": "cs",
    "sh": "sh,bash,zsh",
    **{name: name for name in ("go", "java", "json", "toml", "html", "css", "php", "swift", "sql")},
}
_PATCH_COMMAND = re.compile(
    r"""\s*apply_?patch\s*<<\s*(['"]?)(\w+)\1\n(\*\*\* Begin Patch\n.*\*\*\* End Patch)\n\2\s*""",
    re.DOTALL,
)

SchemaOf = Callable[[str], Json | None]
"""A tool's schema by its name, or None if the agent has no such tool."""


def mend(call: ToolCall, schema_of: SchemaOf) -> tuple[ToolCall, list[str]]:
    """The call, and what the model is to be told of how it was taken."""
    name = call.name if schema_of(call.name) is not None else _our_name(call.name)
    if (schema := schema_of(name)) is None:
        return call, []
    known: Json = schema.get("properties", {})
    given, remarks = dict(call.arguments), list[str]()
    if name in _ARGUMENTS:
        given = _renamed(given, _ARGUMENTS[name], known)
        given = {key: value for key, value in given.items() if key in known or key not in _IDLE}
    given = decoded(given, schema)
    if name in _HABITS and _HABITS[name][0] in known:
        remarks += _HABITS[name][1](given) or ()
    if str(known.get("timeout", {}).get("description")).startswith("seconds"):
        remarks += _timeout_in_seconds(given, is_likely_ms=call.name == "Bash")
    if name == "exec" and schema_of("apply_patch") and (patch := _patch_in(given)):
        name, given = "apply_patch", {"input": patch}
    return replace(call, name=name, arguments=given), remarks


def decoded(arguments: Json, schema: Json) -> Json:
    """Without a stray empty key, and with JSON text read wherever the schema wants no text."""
    kept = {key: value for key, value in arguments.items() if key or value}
    # A server's schema may be ill formed.
    with suppress(RecursionError, TypeError, AttributeError):
        return _decode(kept, schema)
    return kept


_KINDS: dict[object, str] = {
    list: "array",
    dict: "object",
    bool: "boolean",
    int: "integer",
    float: "number",
}


def _decode(value: Any, schema: Any) -> Any:
    if not isinstance(schema, dict):
        return value
    node = cast(Json, schema)
    choices: list[Any] = node.get("anyOf") or node.get("oneOf") or [node]
    by_kind: dict[object, Any] = {}
    for choice in choices:
        kinds = choice.get("type")
        by_kind |= dict.fromkeys(cast(Any, kinds) if isinstance(kinds, list) else [kinds], choice)
    if "number" in by_kind:
        by_kind.setdefault("integer", by_kind["number"])
    if isinstance(value, str) and not by_kind.keys() & {"string", None}:
        with suppress(ValueError):
            # Models leave real line ends in the strings of the inner JSON.
            parsed = json.loads(value, strict=False, parse_constant=str)
            value = parsed if _KINDS.get(type(cast(object, parsed))) in by_kind else value
    if isinstance(value, list) and "array" in by_kind:
        return [_decode(item, by_kind["array"].get("items")) for item in cast(list[Any], value)]
    if isinstance(value, dict) and "object" in by_kind:
        parts: Json = by_kind["object"].get("properties") or {}
        return {key: _decode(item, parts.get(key)) for key, item in cast(Json, value).items()}
    return cast(Any, value)


def _our_name(name: str) -> str:
    name = name.removeprefix("functions.")
    if foreign := foreign_tool(name, any_case=True):
        return foreign.tool
    return next((ours for ours, theirs in _TOOLS.items() if name in theirs.split()), name)


def _renamed(given: Json, names: dict[str, str], known: Collection[str] = ()) -> Json:
    """Two names with different values both stay, which is an error."""
    ours = {other: name for name, others in names.items() for other in others.split()}
    renamed: Json = {}
    for key, value in given.items():
        name = key if key in known else ours.get(key, key)
        taken = renamed.get(name, given.get(name))
        if name == key and value is None:
            renamed.setdefault(name, None)
        elif name == key or taken is None or taken == value:
            renamed[name] = value
        else:
            renamed[key] = value
    return renamed


def _timeout_in_seconds(given: Json, *, is_likely_ms: bool) -> list[str]:
    if given.get("timeout") is None and _is_number(given.get("timeout_ms")):
        given["timeout"] = given.pop("timeout_ms") / 1000
    elif _is_number(timeout := given.get("timeout", "")):
        # Hours in seconds, such as 7200, are seldom as round as 5000 or 120000.
        is_round = timeout >= 5000 and timeout % 500 == 0
        if is_round or timeout > 24 * 3600 or (is_likely_ms and timeout >= 1000):
            given["timeout"] = timeout / 1000
            return [f"[timeout is in seconds: {timeout:.0f} was taken as {timeout / 1000:g} s.]"]
    return []


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e15


def _read_file(given: Json) -> None:
    first, last = given.get("offset") or 1, given.get("end_line")
    if type(first) is int and type(last) is int and given.get("limit") is None:
        given["limit"] = given.pop("end_line") - first + 1


def _edit_file(given: Json) -> None:
    if given.get("expected_replacements") == 1:
        del given["expected_replacements"]
    edits: Any = given.get("edits")
    if isinstance(edits, list | dict):
        listed = cast(list[Any], edits if isinstance(edits, list) else [edits])
        given["edits"] = [
            _renamed(cast(Json, e), _EDIT) if isinstance(e, dict) else e for e in listed
        ]


def _grep(given: Json) -> None:
    for key in ("multiline", "literal", "fixed_strings", "-F", "-o"):
        if given.get(key) is False:
            del given[key]
    for key in ("literal", "fixed_strings", "-F"):
        if given.get(key) is True and isinstance(given.get("pattern"), str):
            del given[key]
            given["pattern"] = re.escape(given["pattern"])
    if isinstance(given.get("case_sensitive"), bool) and given.get("ignore_case") is None:
        given["ignore_case"] = not given.pop("case_sensitive")
    if not given.get("glob") and (ends := _FILE_TYPES.get(str(given.get("type")))):
        del given["type"]
        given["glob"] = f"*.{{{ends}}}" if "," in ends else f"*.{ends}"


def _exec(given: Json) -> list[str]:
    for key in _IDLE_IN_EXEC:
        given.pop(key, None)
    if given.get("shell") in ("bash", "/bin/bash", "/usr/bin/bash"):
        del given["shell"]
    match given.get("command"):
        case ["bash" | "/bin/bash", "-c" | "-lc", str(line)]:
            given["command"] = line
        case ["apply_patch", str(patch)]:
            given["command"] = f"apply_patch <<'EOF'\n{patch.strip()}\nEOF"
        case [*words] if all(isinstance(word, str) for word in words):
            given["command"] = shlex.join(words)
        case _:
            pass
    asked = {key: given.pop(key) for key in _UNGRANTED if key in given}
    return [
        f"[{key} was left out. {_UNGRANTED[key]}]"
        for key, value in asked.items()
        if value and value != "use_default"
    ]


def _process(given: Json) -> None:
    """Codex has one call to send text to a job and, with no text, to wait for it."""
    pause = given.pop("yield_time_ms", None)
    if "action" in given or "id" not in given:
        return
    if given.get("text") == "\x03":
        given["action"], given["text"] = "stop", None
    elif given.get("text"):
        given["action"] = "input"
    else:
        given |= {"action": "wait", "timeout_ms": pause}


def _skill(given: Json) -> None:
    if given.keys() <= {"name", "arguments"} and "name" in given:
        given["action"] = "activate"


def _patch_in(given: Json) -> str:
    """The patch of a command that is only `apply_patch` with a here-document."""
    found = _PATCH_COMMAND.fullmatch(str(given.get("command")))
    return found[3] if found and given.get("workingDir") in (None, "", ".") else ""


_HABITS: dict[str, tuple[str, Callable[[Json], list[str] | None]]] = {
    "read_file": ("offset", _read_file),
    "edit_file": ("edits", _edit_file),
    "grep": ("output_mode", _grep),
    "exec": ("workingDir", _exec),
    "process": ("action", _process),
    "skill": ("action", _skill),
}
"""Each with an argument that tells sayso's tool from a program's own of the same name."""
