"""Loads the config files that bear on a folder, each laid over the user's.

What a project's file grants is held back until it is trusted. Look-alikes get a warning.
"""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any, cast

from ...agent.messages import Json
from ...agent.policy.anchors import anchored
from ...session.grants import Untrusted
from ...session.settings import Keys, Settings, path_from_start
from ...workspace.files.guard import HiddenPaths
from ...workspace.files.pathpattern import floats, is_glob, readings
from ...workspace.folders import PROJECT_CONFIG, config_file
from ...workspace.git.repository import Repository, is_foreign
from ..assistants.restrictions import restrict
from .files import all_settings, check_entries, declared, declared_at, read_config

ALLOW_PATTERNS = ("tools", "exec", "allow_patterns")
_GUARD_HOOKS = {("hooks", "before_tool"), ("hooks", "on_prompt")}
"""They restrict, but they are programs, and so need trust."""

# What is trusted is a digest of all other settings. A new entry here would void stored trust.
_HARMLESS: set[Keys] = {
    ("version",),
    ("theme",),
    ("permissions", "deny"),
    ("tools", "block_paths"),
    ("tools", "exec", "deny_patterns"),
}
_HARMLESS_IF_ON: set[Keys] = {("tools", "restrict_to_workspace"), ("tools", "block_home_keys")}

_LIMITS: set[Keys] = {
    ("max_turns",),
    ("max_cost",),
    *(("subagents", key) for key in ("max_running", "max_depth", "max_turns", "max_cost")),
}
# `draft` runs commands unasked, and `edits` writes unasked, so neither is within the other.
_MODES_WITHIN = {
    "plan": ("plan",),
    "ask": ("plan", "ask"),
    "draft": ("plan", "ask", "draft"),
    "edits": ("plan", "ask", "edits"),
    "auto": ("plan", "ask", "draft", "edits", "auto"),
}

_LIKE_CONFIG = re.compile(
    r"\.?(config|settings|permissions|sayso)([.-]local)?(\.(to?ml|ya?ml|jsonc?|ini|cfg|conf|txt))*",
    re.IGNORECASE,
)
# Looked up one by one, since listing a large folder would slow the start.
_MISPLACED = (
    *(f"{dot}sayso.{kind}" for dot in ("", ".") for kind in ("toml", "yaml", "yml", "json")),
    *(".saysorc", ".Sayso/config.toml", ".SAYSO/config.toml"),
)


@dataclass(frozen=True, slots=True)
class ConfigFile:
    path: Path
    way_up: str
    """From the starting folder to the one that its relative paths start from."""
    may_grant: bool
    """False for a file from outside the repository, which can only restrict."""


@dataclass(frozen=True, slots=True)
class Config:
    """The loaded settings, with the files that were left out of them."""

    settings: Settings
    untrusted: tuple[Untrusted, ...] = ()
    unread: tuple[str, ...] = ()
    """A warning for each file or setting that may be meant to restrict, and does not."""

    @property
    def warnings(self) -> list[str]:
        return [*self.unread, *(file.warning() for file in self.untrusted)]


def load_config(project: Path) -> Config:
    values, unread = read_config(config_file()), list[str]()
    for keys, value in _flatten(values):
        check_entries(config_file(), keys, value)
    repository = Repository.around(project)
    files = list(find_configs(repository, unread))
    asked = [_overlay_file(file, values, project, unread) for file in files]
    asked += (file for setting in declared().values() for file in setting.other_files(project))
    origins = restrict(values, repository, unread)
    unread += HiddenPaths(repository.folders).problems
    settings = all_settings().model_validate(values)
    settings.permissions.origins.update(origins)
    return Config(settings, tuple(filter(None, asked)), tuple(unread))


def load_and_warn(project: Path) -> Config:
    """For a command that opens no session. What is not read is said on stderr."""
    from ..terminal.progress import warn

    config = load_config(project)
    warn(config.unread)
    return config


def find_configs(repository: Repository, warnings: list[str]) -> Iterator[ConfigFile]:
    """The nearest last. The user's own file is not among them."""
    start, users = repository.folders[-1], config_file()
    warnings += _look_alikes(users)
    for folder in (*reversed(repository.root.parents), *repository.folders):
        path, way_up = folder / PROJECT_CONFIG, os.path.relpath(folder, start)
        inside = folder in repository.folders
        if not inside and not os.path.lexists(path.parent):
            continue
        # With SAYSO_HOME at ~/.sayso, the home folder's "project" config is the user's own.
        if os.path.realpath(path) == os.path.realpath(users):
            continue
        # A worktree that lies within the main one has its own copy of that one's files.
        if not inside and folder.is_relative_to(repository.main):
            continue
        if not inside and is_foreign(path.parent, start):
            warnings.append(f"{path} is not read: its folder belongs to another user.")
            continue
        warnings += _look_alikes(path)
        for name in _MISPLACED if inside else ():
            if os.path.lexists(f"{folder}/{name}") and not _is_same(folder / name, path):
                warnings.append(_not_read(folder / name, path))
        if inside and repository.main != repository.root and not os.path.lexists(path):
            # A file that git does not track is missing from a new worktree.
            yield ConfigFile(repository.in_main(folder) / PROJECT_CONFIG, way_up, may_grant=False)
        else:
            yield ConfigFile(path, way_up, inside)


def _look_alikes(path: Path) -> Iterator[str]:
    for link in (path.parent, path):
        if os.path.islink(link) and not os.path.exists(link):
            yield f"{link} is not read: it is a link to {os.readlink(link)}, which is missing."
    try:
        names = sorted(os.listdir(path.parent))
    except NotADirectoryError:
        yield _not_read(path.parent, path)
    except OSError:
        return  # There is no such folder, or reading the file will say what is wrong.
    else:
        for name in filter(_LIKE_CONFIG.fullmatch, names):
            if name != path.name and not _is_same(path.parent / name, path):
                yield _not_read(path.parent / name, path)


def _is_same(other: Path, path: Path) -> bool:
    """On a disk that ignores letter case, or through a link, another name is read after all."""
    return os.path.exists(other) and os.path.exists(path) and other.samefile(path)


def _not_read(other: Path, path: Path) -> str:
    return f"{other} is not read, so nothing in it holds. Settings go in {path}, as TOML."


def _overlay_file(
    file: ConfigFile, values: Json, project: Path, unread: list[str]
) -> Untrusted | None:
    """Lays what counts of `file` over `values`, and returns what it still waits for."""
    entries = dict(_flatten(read_config(file.path)))
    if not entries:
        return None
    asked = Untrusted(file.way_up, PROJECT_CONFIG, to_trust(entries))
    if not file.may_grant:
        entries.pop(("theme",), None)
    grants = [keys for keys, value in entries.items() if not narrows(keys, value, values)]
    if not file.may_grant:
        for keys in (keys for keys in grants if keys not in _GUARD_HOOKS):
            del entries[keys]
            if keys == ALLOW_PATTERNS:
                unread.append(f"allow_patterns in {file.path} is not read: it would add to yours.")
        grants = [keys for keys in grants if keys in entries]
    withheld = grants if grants and not asked.is_trusted(project) else []
    if not withheld and (model := entries.get(("model",))):
        _keep_server_with_its_provider(values, model)
    for keys, value in entries.items():
        # A hook from outside the repository runs beside its own scripts.
        beside = keys in _GUARD_HOOKS and not file.may_grant
        way_up = str(file.path.parents[1]) if beside else file.way_up
        if keys not in withheld:
            check_entries(file.path, keys, value)
            _overlay(values, keys, from_start(keys, value, way_up))
    return replace(asked, withheld=tuple(map(".".join, withheld))) if withheld else None


def _keep_server_with_its_provider(users: Json, model: str) -> None:
    """Left beside the project's `model`, the user's server would get another provider's key."""
    provider = users.get("model", model).partition("/")[0]
    if provider != model.partition("/")[0]:
        for key, key_in_table in (("base_url", "base_url"), ("api", "protocol")):
            if (value := users.pop(key, None)) and provider != "local":
                _overlay(users, ("providers", provider, key_in_table), value)


def _flatten(table: Json, above: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    found = declared_at(above)
    merges = not found or found[0].merges_entries
    for key, value in table.items():
        if isinstance(value, dict) and merges:
            yield from _flatten(cast(Json, value), (*above, key))
        else:
            yield (*above, key), value


def _overlay(values: Json, keys: Keys, value: Any) -> None:
    """Lists add up, so that a project cannot drop the user's deny rules."""
    for key in keys[:-1]:
        values = values.setdefault(key, {})
    is_list = isinstance(value, list)
    values[keys[-1]] = [*values.get(keys[-1], ()), *value] if is_list else value


def to_trust(entries: dict[Keys, Any]) -> str:
    """A config's settings as the user is shown them."""
    return "\n".join(
        f"{'.'.join(keys)} = {json.dumps(value, ensure_ascii=False)}"
        for keys, value in entries.items()
        if not _is_harmless(keys, value)
    )


def narrows(keys: Keys, value: Any, so_far: Json) -> bool:
    """Whether a setting allows nothing that the settings `so_far` do not."""
    if _is_harmless(keys, value):
        return True
    if found := declared_at(keys):
        setting, below = found
        return setting.narrows(below, value)
    if keys not in (("mode",), ALLOW_PATTERNS, *_LIMITS):
        return False
    now: Any = reduce(getattr, keys, all_settings().model_validate(so_far))
    if keys == ("mode",):
        return value in _MODES_WITHIN[now]
    if keys == ALLOW_PATTERNS:  # Lists add up, so only the first one narrows.
        return not now or {*value} <= {*now}
    return now is None or value <= now


def _is_harmless(keys: Keys, value: object) -> bool:
    return keys in _HARMLESS or (keys in _HARMLESS_IF_ON and value is True)


def from_start(keys: Keys, value: Any, way_up: str) -> Any:
    """`way_up` leads from the starting folder to the one whose config holds the setting."""
    if way_up == ".":
        return value
    if found := declared_at(keys):
        setting, below = found
        return setting.from_start(below, value, way_up)
    match keys:
        case ("permissions", _):
            return [anchored(rule, way_up) for rule in value]
        case ("tools", "block_paths"):
            meant = (one for entry in value for one in readings(os.path.expandvars(entry)))
            return [path for entry in meant for path in _blocked(entry, way_up)]
        case ("tools", "allow_paths") | ("drafts", "allow_folders"):
            return [path_from_start(entry, way_up) for entry in value]
        case _:
            return value


def _blocked(entry: str, way_up: str) -> list[str]:
    """A glob that matches in any folder must also match the folders down to the start."""
    if is_glob(entry) and floats(os.path.expanduser(entry)):
        return [entry, f"{way_up}/**/{entry.removeprefix('**/')}"]
    return [path_from_start(entry, way_up)]
