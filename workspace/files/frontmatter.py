"""Markdown that opens with YAML between two `---` lines, as people really write it."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, cast

from ..errors import SaysoError
from .textfile import plain_text

MAX_FILE_BYTES = 1024 * 1024
MAX_HEADER_CHARS = 32 * 1024
MAX_DEPTH = 16

_OPENING = re.compile(r"\s*---[ \t]*(?:\n|\Z)")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.MULTILINE)
_ENTRY_START = re.compile(r"^(?=[\w-]+:(?:\s|\Z))", re.MULTILINE)
_ONE_LINE_ENTRY = re.compile(r"([\w-]+):[ \t]+(?![|>][+-]?\s)(\S.*)", re.DOTALL)
_LOOSE_LIST = re.compile(r"([\w-]+):[ \t]*\n((?:[ \t]*- .*\n|[ \t]*\n)+)")
_PLAIN_ENTRY = re.compile(r"([A-Za-z][\w-]{3,}): +([A-Za-z](?:[^\n\t#:]|:(?=\S))*+)\n+")
_YAML_WORDS = frozenset({"true", "false", "yes", "no", "on", "off", "null"})
_CODE = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|`[^`\n]*`", re.MULTILINE | re.DOTALL)
MAX_FOLDERS = 500


def parse(
    data: bytes, only: Collection[str] = (), *, has_fields: bool = True
) -> tuple[dict[str, Any], str]:
    """The fields, empty if there are none, and the text below them, with line feeds.

    `only` names the wanted fields as `plain_keys` does, and saves the time to read the others.
    Raises SaysoError with a sentence that reads well after the file's name and a colon.
    """
    if len(data) > MAX_FILE_BYTES:
        raise SaysoError(f"It is over the limit of {MAX_FILE_BYTES >> 20} MB.")
    if (text := plain_text(data)) is None:
        raise SaysoError("It is not text.")
    if not has_fields or not (opening := _OPENING.match(text)):
        return {}, text
    if not (closing := _CLOSING.search(text, opening.end())):
        raise SaysoError("Its front matter has no closing --- line.")
    header = text[opening.end() : closing.start()].replace(":\xa0", ": ")
    if len(header) > MAX_HEADER_CHARS:
        raise SaysoError(f"Its front matter is over the limit of {MAX_HEADER_CHARS >> 10} kB.")
    return _fields(header, opening[0].count("\n") + 1, only), text[closing.end() :].lstrip("\n")


def plain_keys(fields: dict[str, Any]) -> dict[str, Any]:
    """With `allowed-tools`, `allowed_tools` and `allowedTools` all as `allowedtools`."""
    return {_plain_key(key): value for key, value in fields.items()}


def _plain_key(key: str) -> str:
    return re.sub("[-_]", "", key.lower())


def is_on(value: object, *, default: bool = False) -> bool:
    return default if value is None else str(value).lower() in ("true", "yes", "on", "1")


def texts(value: object) -> str:
    """A field that is a list, or text with commas, as the latter."""
    if isinstance(value, list):
        return ",".join(map(str, cast(list[object], value)))
    return re.sub(r"^\[(.*)\]$", r"\1", str(value or "").strip())


def without_code(text: str) -> str:
    return _CODE.sub(" ", text)


def markdown_files(
    folder: Path, suffixes: tuple[str, ...] = (".md",), *, readme: bool = False
) -> Iterator[Path]:
    """At any depth and through links, the nearest first."""
    waiting, real = [folder], set[str]()
    for each in waiting:
        try:
            with os.scandir(each) as listing:
                entries = sorted((e for e in listing if e.name[0] != "."), key=lambda e: e.name)
        except OSError:
            continue
        if (place := os.path.realpath(each)) in real:
            continue
        real.add(place)
        for entry in entries:
            name = entry.name.lower()
            if name.endswith(suffixes) and os.path.isfile(entry):
                if readme or name != "readme.md":
                    yield each / entry.name
            elif len(waiting) < MAX_FOLDERS and os.path.isdir(entry):
                waiting.append(each / entry.name)


def _fields(header: str, line: int, only: Collection[str]) -> dict[str, Any]:
    """Each field is read alone, so that a loose one does not spoil the others."""
    fields: dict[str, Any] = {}
    for entry in _ENTRY_START.split(header):
        name = re.match(r"([\w-]+):", entry)
        if not (only and name) or _plain_key(name[1]) in only:
            fields |= _read_entry(entry, line)
        line += entry.count("\n")
    return fields


def _read_entry(entry: str, line: int) -> dict[str, Any]:
    # Hundreds of files are read at a start, and YAML is slow for what is nearly always plain text.
    plain = _PLAIN_ENTRY.fullmatch(entry)
    if plain and _YAML_WORDS.isdisjoint(part.strip().lower() for part in plain.groups()):
        return {plain[1]: plain[2].rstrip(" ")}
    if not entry.strip():
        return {}
    import yaml

    try:
        _check_shape(entry, line)
        value: object = yaml.load(entry, _loader())
        str(value)  # Fails for a number of thousands of digits.
    # PyYAML lets the last three out for a value that does not fit its tag, as in `!!bool 2`.
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, OverflowError) as error:
        # Such as `description: Use when: …`, which other tools take as the text that it is.
        if loose := _ONE_LINE_ENTRY.fullmatch(entry):
            return {loose[1]: " ".join(loose[2].split())}
        if loose := _LOOSE_LIST.fullmatch(entry):  # Such as the item `- **/*.ts`.
            return {loose[1]: re.findall(r"- +(.*\S)", loose[2])}
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise SaysoError(f"Its front matter is not YAML, from line {line}: {problem}.") from None
    if value is not None and not isinstance(value, dict):
        raise SaysoError(f"Its front matter needs `name: value` lines, from line {line}.")
    return {str(key): item for key, item in cast(dict[object, Any], value or {}).items()}


def _loader() -> Any:
    """The safe one, in C where that was built."""
    import yaml

    return getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def _check_shape(entry: str, line: int) -> None:
    """Aliases and deep nesting let a few bytes cost any amount of memory."""
    import yaml

    # The one in C reads far ahead in brackets, and fails before the depth can be told.
    loader = yaml.SafeLoader if entry.count("[") + entry.count("{") > MAX_DEPTH else _loader()
    depth, aliased = 0, False
    for event in cast(list[object], yaml.parse(entry, loader)):  # pyright: ignore[reportUnknownMemberType]
        aliased |= isinstance(event, yaml.AliasEvent)
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise SaysoError(f"Its front matter nests over {MAX_DEPTH} deep, from line {line}.")
    if aliased:
        raise SaysoError(f"Its front matter has a YAML alias, from line {line}. Write it out.")
