"""Reads the themes that the user keeps as TOML files, and saves their choice of theme."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, cast

from rich.style import Style

from ...themes import BUILT_IN, PALETTES, Palette
from ...workspace.errors import SaysoError
from ...workspace.folders import config_file, config_folder
from .files import change_config, nearest, read_toml

MAX_BYTES = 64 * 1024

_INKS = ("text", "muted", "faint", "accent", "ok", "warning", "error")
_PAPERS = (
    *("background", "surface", "selection"),
    *("added_line", "added_word", "removed_line", "removed_word"),
)


def read_themes() -> tuple[dict[str, Palette], dict[str, str]]:
    """By name: the themes, and what is wrong with each file that gave none."""
    palettes: dict[str, Palette] = {}
    problems: dict[str, str] = {}
    for path in sorted((config_folder() / "themes").glob("[!.]*.[tT][oO][mM][lL]")):
        name = path.stem.lower()
        try:
            if name in BUILT_IN:
                raise ValueError("a built-in theme has this name. Rename the file.")
            palettes[name] = _palette_from(read_toml(path, MAX_BYTES))
        except SaysoError as error:
            problems[name] = str(error)
        except ValueError as error:
            problems[name] = f"{path}: {error}"
    return palettes, problems


def remember_theme(name: str) -> None:
    change_config(config_file(), lambda document: document.update(theme=name))


def _palette_from(values: Mapping[str, Any]) -> Palette:
    """A built-in one, with the colours of a theme file. Raises ValueError if one does not fit."""
    rest = dict(values)
    base = PALETTES[_one_of(str(rest.pop("base", "dark")).lower(), PALETTES, "base theme")]
    if not isinstance(tokens := rest.pop("syntax", {}), dict):
        raise ValueError("syntax must be a table.")
    syntax: dict[Any, Style] = dict(base.syntax)
    for name, value in cast(dict[str, object], tokens).items():
        syntax[_one_of(name, syntax, "kind of syntax")] += Style(color=_colour(name, value))
    styles: dict[str, Any] = {}
    for name, value in rest.items():
        is_ink = _one_of(name, (*_INKS, *_PAPERS), "colour") in _INKS
        colour = _colour(name, value)
        styles[name] = Style(color=colour) if is_ink else Style(bgcolor=colour)
    return replace(base, syntax=syntax, **styles)


def _one_of(name: str, known: Collection[str], kind: str) -> str:
    if name not in known:
        raise ValueError(f"there is no {kind} {name}. {nearest(name, known)}")
    return name


def _colour(name: str, value: object) -> str:
    if not (isinstance(value, str) and re.fullmatch("#[0-9a-fA-F]{6}", value)):
        raise ValueError(f'{name} must be a colour such as "#7fb4f5".')
    return value
