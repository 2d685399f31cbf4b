"""Reads and changes one config file, by its schema. An error names the file and the line."""

import difflib
import importlib
import json
import re
import tomllib
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from pydantic import Field, ValidationError, create_model
from pydantic_core import ErrorDetails

from ...agent.messages import Json
from ...agent.policy.patterns import AllowPattern, DenyPattern
from ...agent.policy.rules import Rule
from ...agent.settings import Section
from ...session.options import UsageError
from ...session.settings import FORMAT_VERSION, Keys, Setting, Settings
from ...workspace.errors import SaysoError, explain
from ...workspace.files.guard import PathGuard
from ...workspace.files.tree import Tree
from ...workspace.records import changing, replace_file

S = TypeVar("S", bound=Section)

_OF_THE_APP = ("app.config.screen", "app.chat.settings")

MAX_CONFIG_BYTES = 1024 * 1024
MAX_KEY_PARTS = 32

# tomllib's time and memory grow with the square of a dotted key's parts.
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_ENDLESS_KEY = re.compile(rf"(?:\.{_KEY_PART}){{{MAX_KEY_PARTS}}}")

_ENTRY_READERS: dict[str, Callable[[str], object]] = {
    "permissions.allow": lambda entry: Rule(entry, Path()),
    "permissions.deny": lambda entry: Rule(entry, Path(), denies=True),
    "tools.allow_paths": lambda entry: PathGuard(Path("/"), allow_paths=[entry]),
    "tools.block_paths": lambda entry: PathGuard(Path("/"), block_paths=[entry]),
    "tools.exec.allow_patterns": AllowPattern,
    "tools.exec.deny_patterns": lambda entry: DenyPattern(entry, entry),
}


@cache
def declared() -> dict[Keys, Setting[Any]]:
    """Those in the `settings.py` of each package in `tools/`, and the app's own."""
    folder = Path(importlib.import_module("sayso.tools").__path__[0])
    names = sorted(f"tools.{path.parent.name}.settings" for path in folder.glob("*/settings.py"))
    modules = (importlib.import_module(f"sayso.{name}") for name in (*_OF_THE_APP, *names))
    found: list[Any] = [value for module in modules for value in vars(module).values()]
    settings: list[Setting[Any]] = [value for value in found if type(value) is Setting]
    return {tuple(setting.key.split(".")): setting for setting in settings}


def declared_at(keys: Keys) -> tuple[Setting[Any], Keys] | None:
    """The feature's setting that `keys` lead into, and the keys below it."""
    for own, setting in declared().items():
        if keys[: len(own)] == own:
            return setting, keys[len(own) :]
    return None


@cache
def all_settings() -> type[Settings]:
    """The schema: the core settings, and those that the features declare."""
    return _extended(Settings, declared())


def _extended(section: type[S], settings: dict[Keys, Setting[Any]]) -> type[S]:
    fields: dict[str, Any] = {}
    for name in dict.fromkeys(keys[0] for keys in settings):
        if setting := settings.get((name,)):
            kind, about = setting.kind, setting.about
        else:
            table: Any = section.model_fields[name].annotation
            below = {keys[1:]: inner for keys, inner in settings.items() if keys[0] == name}
            kind, about = _extended(table, below), ""
        fields[name] = kind, Field(default_factory=kind, description=about)
    # Under its old name, which error messages give.
    return create_model(section.__name__, __base__=section, __module__="sayso", **fields)


def read_config(path: Path) -> Json:
    """The file's valid settings, as they are written. A missing file has none."""
    if not (values := read_toml(path)):
        return {}
    if isinstance(version := values.get("version"), int) and version > FORMAT_VERSION:
        raise UsageError(f"{path} was written for a newer sayso. Upgrade to read it.")
    try:
        all_settings().model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        line = _line_of(path, fault["loc"][: -1 if fault["type"] == "missing" else None])
        keys = [key for key in fault["loc"] if isinstance(key, str)]
        problem = f"{'.'.join(keys)[:200]}: {_problem(fault, keys)}"
        raise UsageError(f"{path}, line {line}: {problem}") from None
    return values


def check_entries(path: Path, keys: Keys, entries: Any) -> None:
    """Names the line of a bad rule, pattern or path. Once files are merged, it is unknown."""
    if read := _ENTRY_READERS.get(".".join(keys)):
        for entry in entries:
            try:
                read(entry)
            except SaysoError as error:
                raise UsageError(f"{path}, line {_line_of(path, keys, entry)}: {error}") from None


def read_toml(path: Path, limit: int = MAX_CONFIG_BYTES) -> Json:
    """A missing file counts as empty."""
    try:
        return parse_toml(_text_of(path, limit))
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None


def parse_toml(text: str) -> Json:
    """Raises ValueError, with words that read well after the file's name."""
    try:
        if _ENDLESS_KEY.search(text):
            raise RecursionError
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        where = str(error).replace("(at end of document)", f"(at line {len(text.splitlines())})")
        raise ValueError(where) from None
    except ValueError:
        raise ValueError("a number has too many digits.") from None
    except RecursionError:
        raise ValueError("values are nested too deeply.") from None


def change_config(path: Path, change: Callable[[Any], object]) -> None:
    """Let `change` alter the document, and save it with its comments. A broken file stays."""
    with changing(path):
        replace_file(path, changed_config(path, change)[1].encode())


def changed_config(path: Path, change: Callable[[Any], object]) -> tuple[str, str]:
    """The file's text, and what `change` would make of it."""
    import tomlkit

    read_config(path)
    document = tomlkit.parse(before := _text_of(path))
    change(document)
    after = document.as_string()
    # Among dotted keys, tomlkit may put a new table above other settings, which then join it.
    if tomllib.loads(after) != document.unwrap():
        raise UsageError(f"sayso cannot add to {path} safely. Write dotted keys as [tables].")
    if re.search("[\ud800-\udfff]", after):
        raise UsageError(f"{path} can hold only UTF-8 text, and a value is not that.")
    return before, after


def _text_of(path: Path, limit: int = MAX_CONFIG_BYTES) -> str:
    try:
        with Tree().open(path) as file:
            data = file.read(limit + 1)
        if len(data) > limit:
            size = f"{limit >> 20} MB" if limit >> 20 else f"{limit >> 10} kB"
            raise UsageError(f"{path} is over the limit of {size}.")
        return data.decode("utf-8-sig")
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8, as TOML must be. Save it as UTF-8.") from None
    except (OSError, SaysoError) as error:
        raise UsageError(explain(error)) from None


def _problem(fault: ErrorDetails, keys: Sequence[str]) -> str:
    """In the words of TOML, where pydantic's would be those of Python."""
    match fault["type"], fault["input"]:
        case "extra_forbidden", _:
            return _unknown(keys)
        case "list_type", dict():
            return f"there can be several, so head each with [[{'.'.join(keys)[:200]}]]."
        case "list_type", _:
            return "this is a list, so put its entries in square brackets."
        case "model_type" | "dict_type", _:
            return "this is a table, so give it keys and values."
        case "value_error", _:
            return str(fault.get("ctx", {}).get("error"))
        case _:
            return fault["msg"]


def _unknown(keys: Sequence[str]) -> str:
    *here, name = keys
    tables = dict(_tables(all_settings(), ()))
    homes = [table for table, known in tables.items() if name in known]
    if meant := [(*home, name) for home in homes if (*home, name) in tables]:
        return f"no such table here. Its full name is {'.'.join(meant[0])}."
    if () in homes:
        return "no such setting here. Put it above the first table."
    if heads := [f"[{'.'.join(home)}]" for home in homes]:
        return f"no such setting here. Put it under {' or '.join(heads)}."
    section: Any = all_settings()
    for key in here:
        entries = get_args(section)
        section = entries[-1] if entries else section.model_fields[key].annotation
        if get_origin(section) is list:
            section = get_args(section)[0]
    return f"no such setting. {nearest(name, section.model_fields)}"


def _tables(kind: Any, keys: Keys) -> Iterator[tuple[Keys, Collection[str]]]:
    """Each table at or below `keys`, but for `[[lists]]`, with the names of its settings."""
    if get_origin(kind) is dict:
        yield from _tables(get_args(kind)[1], (*keys, "NAME"))
    elif fields := getattr(kind, "model_fields", None):
        yield keys, fields
        for name, field in fields.items():
            yield from _tables(field.annotation, (*keys, name))


def nearest(name: str, known: Collection[str]) -> str:
    """A sentence for one who gave a `name` that is not known."""
    near = difflib.get_close_matches(name[:200].lower(), known, 1)
    return f"The nearest is {near[0]}." if near else f"There are: {', '.join(known)}."


def _line_of(path: Path, place: Sequence[str | int], entry: str | None = None) -> int:
    """Each key is looked for from where the one before it stands, and last a list's `entry`."""
    text, position = _text_of(path), 0
    for key in place:
        if isinstance(key, str):
            pattern = rf"""^(?:[^#\n]*?[\[.{{,])?[ \t"']*({re.escape(key[:200])})["' \t]*[=.\]]"""
            if match := re.compile(pattern, re.MULTILINE).search(text, position):
                position = text.rfind("\n", 0, match.start(1)) + 1
        elif head := re.compile(r"[ \t]*(\[\[[^\]\n]{1,200}\]\])").match(text, position):
            heads = re.compile(rf"^[ \t]*{re.escape(head[1])}", re.MULTILINE)
            position = [each.start() for each in heads.finditer(text, position)][: key + 1][-1]
    if entry is not None:
        spellings = json.dumps(entry, ensure_ascii=False), f"'{entry}'"
        found = (at for spelling in spellings if (at := text.find(spelling, position)) >= 0)
        position = min(found, default=position)
    return text.count("\n", 0, position) + 1


def remove_table(path: Path, parent: str, name: str) -> bool:
    """Take `[parent.name]` out, but for its comments. Returns whether it was there."""
    import tomlkit

    if not path.exists():
        return False
    with changing(path):
        if name not in read_config(path).get(parent, {}):
            return False
        before = _text_of(path)
        document: Any = tomlkit.parse(before)
        del document[parent][name]
        replace_file(path, _with_comments_of(before, document.as_string()).encode())
    return True


def _with_comments_of(before: str, after: str) -> str:
    """To tomlkit, the comments above the next table are part of the one that was removed."""
    import tomlkit

    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    lines: list[str] = []
    for kind, a, b, c, d in difflib.SequenceMatcher(None, old, new, False).get_opcodes():
        lines += new[c:d]
        lines += (line for line in old[a:b] if kind != "equal" and line.lstrip().startswith("#"))
    kept = "".join(lines)
    return kept if tomlkit.parse(kept).unwrap() == tomlkit.parse(after).unwrap() else after
