"""Finds the syntax error that a change brings into a file. Nothing in the file is run."""

import ast
import json
import os
import re
import sys
import tomllib
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from ..cancel import CancelToken
from ..errors import SaysoError
from ..processes.piped import run_piped
from ..processes.programs import need_program
from .textfile import plain_text

MAX_BYTES = 1024 * 1024
MAX_YAML_DEPTH = 200

_SOURCE = "<checked>"
_PYTHON = "Python {}.{}".format(*sys.version_info)
_SHEBANG = re.compile(rb"#![^\n]{0,100}?\b(python|bash|dash|sh|zsh|ksh|fish)[\d.]*\b")
_JSON_WITH_COMMENTS = re.compile(
    r"/(\.vscode/|\.devcontainer/|([tj]sconfig[^/]*|\.?devcontainer|\.eslintrc)\.json$)"
)
_TEMPLATE = re.compile(r"^\s*\{[{%]", re.MULTILINE)

# The parser's own warnings, as about an odd escape, would land on the screen.
warnings.filterwarnings("ignore", module=_SOURCE)


@dataclass(frozen=True, slots=True)
class Fault:
    language: str
    line: int
    reason: str

    def __str__(self) -> str:
        return f"line {self.line}: {self.reason[:200]} ({self.language})"


def new_fault(path: Path, old: bytes | None, new: bytes) -> Fault | None:
    """None also for a language that is not known here, and for a file that is too large."""
    if max(len(old or b""), len(new)) > MAX_BYTES or not (parse := _parser_for(path, new)):
        return None
    text = plain_text(new) or ""
    if not (fault := _fault(parse, text)):
        return None
    old_text = plain_text(old or b"") or ""
    if not (earlier := _fault(parse, old_text)):
        return fault
    # Parsers stop at the first fault, so in a broken file only one on a new line is surely new.
    on_old_line = set(text.split("\n")[fault.line - 1 : fault.line]) <= set(old_text.split("\n"))
    return None if on_old_line or fault.reason == earlier.reason else fault


_Parser = Callable[[str], Fault | None]


def _fault(parse: _Parser, text: str) -> Fault | None:
    try:
        return parse(text) if text.strip() else None
    except (RecursionError, MemoryError, ValueError, SaysoError):
        return None  # Past a limit of the parser's, which says nothing about the syntax.


def _parser_for(path: Path, data: bytes) -> _Parser | None:
    kind = path.suffix.lower()[1:]
    if kind in ("", "sh") and (shebang := _SHEBANG.match(data)):
        kind = shebang[1].decode()
    if kind == "json" and _JSON_WITH_COMMENTS.search(str(path).lower()):
        return None
    return _PARSERS.get(kind)


def _python(text: str) -> Fault | None:
    try:
        ast.parse(text, _SOURCE)
    except SyntaxError as error:
        return Fault(_PYTHON, error.lineno or 1, error.msg)
    return None


def _json(text: str) -> Fault | None:
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        return Fault("JSON", error.lineno, error.msg)
    return None


def _toml(text: str) -> Fault | None:
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        reason, _, place = str(error).rpartition(" (at ")
        line = re.match(r"line (\d+)", place)
        return Fault("TOML", int(line[1]) if line else text.rstrip().count("\n") + 1, reason)
    return None


def _yaml(text: str) -> Fault | None:
    """Parsed but not loaded, so that any tag will do and aliases cost nothing."""
    import yaml

    if _TEMPLATE.search(text):
        return None
    depth, loader = 0, getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        for event in cast(Any, yaml).parse(text, loader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_YAML_DEPTH:
                break
    except yaml.YAMLError as error:
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        return Fault("YAML", line, getattr(error, "problem", None) or str(error).split("\n")[0])
    return None


def _shell(text: str) -> Fault | None:
    ran = run_piped(
        [need_program("bash"), "--norc", "-n", "-O", "extglob"],
        text.encode(errors="replace"),
        folder=Path("/"),
        env={"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C"},
        timeout=10,
        limit=0,
        cancel=CancelToken(),
    )
    found = re.search(r"line (\d+): (?!warning)(.*)", ran.errors)
    return Fault("bash", int(found[1]), found[2]) if ran.status and found else None


_PARSERS: dict[str, _Parser] = {
    **dict.fromkeys(("py", "pyi", "pyw", "python"), _python),
    **dict.fromkeys(("json", "ipynb"), _json),
    **dict.fromkeys(("yaml", "yml"), _yaml),
    **dict.fromkeys(("sh", "bash", "dash"), _shell),
    "toml": _toml,
}
