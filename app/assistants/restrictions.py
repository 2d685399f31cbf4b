"""The deny rules in Claude Code's settings. They only narrow, so they hold with no import and no
trust. This runs at every start."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from ...agent.calls.foreign_tools import foreign_tool
from ...agent.messages import Json
from ...agent.policy.anchors import anchored
from ...agent.policy.rules import READERS, Rule
from ...workspace.diff import name_for_people
from ...workspace.errors import SaysoError, explain
from ...workspace.files.jsonc import read_json
from ...workspace.folders import claude_folder
from ...workspace.git.repository import Repository

MANAGED_FOLDERS = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")

_ONE_FOLDER = re.compile(r"(?!\.\.?/|~|\*\*)[^/]+/\*\*")


@dataclass(frozen=True, slots=True)
class SettingsFile:
    path: Path
    folder: Path | None
    """The project's folder that it is for. None for the user's own, and an administrator's."""


def settings_files(repository: Repository) -> Iterator[SettingsFile]:
    """Those that exist, from the one that Claude Code prefers to the one that it overrides."""
    own = claude_folder() / "settings.json"
    for managed in filter(os.path.isdir, map(Path, MANAGED_FOLDERS)):
        for pattern in ("managed-settings.json", "managed-settings.d/*.json"):
            yield from (SettingsFile(path, None) for path in sorted(managed.glob(pattern)))
    for folder in reversed(repository.folders):
        for name in (".claude/settings.local.json", ".claude/settings.json"):
            # A file that git does not track is missing from a new worktree.
            places = (folder / name, repository.in_main(folder) / name)
            if (path := next(filter(os.path.lexists, places), own)) != own:
                yield SettingsFile(path, folder)
    if os.path.lexists(own):
        yield SettingsFile(own, None)


def restrict(values: Json, repository: Repository, warnings: list[str]) -> dict[str, str]:
    """Adds to the config's `values`, and to `warnings` each restriction that does not hold.
    Returns the file of each rule."""
    start, origins = repository.folders[-1], dict[str, str]()
    for file in settings_files(repository):
        try:
            settings = _object(read_json(file.path), file.path)
            permissions = _object(settings.get("permissions") or {}, f"permissions in {file.path}")
        except (SaysoError, OSError) as error:
            warnings.append(f"Claude Code's deny rules do not hold. {explain(error)}")
            continue
        way_up, lost = os.path.relpath(file.folder or start, start), dict[str, list[str]]()
        denied = listed(permissions.get("deny")) + listed(settings.get("deny"))
        for text in denied:
            if text.startswith(("Grep(", "Glob(")) and f"Read{text[4:]}" in denied:
                continue  # That one keeps the path out of every search.
            try:
                rules = [anchored(rule, way_up) for rule in denials(text, file)]
            except SaysoError as error:
                lost.setdefault(str(error), []).append(text)
            else:
                values.setdefault("permissions", {}).setdefault("deny", []).extend(rules)
                origins |= dict.fromkeys(rules, name_for_people(str(file.path), start))
        settled = {None, *map(_what_is_read, values.get("permissions", {}).get("deny", ()))}
        for text in (t for t in listed(permissions.get("ask")) if _what_is_read(t) not in settled):
            lost.setdefault("sayso never asks before a read, so deny it", []).append(f"ask {text}")
        warnings += (
            f"Not in force from {file.path}: {', '.join(texts)[:400]} ({why})."
            for why, texts in lost.items()
        )
        for name in listed(settings.get("disabledMcpjsonServers")):
            values.setdefault("mcp_servers", {}).setdefault(name, {"enabled": False})
    return origins


def denials(text: str, file: SettingsFile) -> list[str]:
    """One of Claude Code's deny rules, as all that it means. Raises SaysoError with a clause."""
    text = re.sub(r"^NotebookEdit(?=\(|$)", "Edit", text) + "(*.ipynb)" * (text == "NotebookEdit")
    check_rule(text, denies=True)
    tool, _, glob = text.removesuffix(")").partition("(")
    if tool not in ("Read", "Edit", "Write", "MultiEdit"):
        return [text]
    if _ONE_FOLDER.fullmatch(glob):
        return [text, f"{tool}(**/{glob})"]
    if file.folder is None and re.match("/(?!/)", glob):
        return [text, f"{tool}(/{file.path.parent}{glob})"]
    return [text]


def check_rule(text: str, *, denies: bool) -> Rule:
    """A rule in Claude Code's spelling. Raises SaysoError with a clause if it has no meaning."""
    name = text.partition("(")[0]
    foreign = foreign_tool(name, any_case=denies)
    is_pattern = name.startswith("mcp__") or (denies and "*" in name)
    if re.fullmatch(r"\w+", name) and not (is_pattern or (foreign and foreign.tool)):
        raise SaysoError("sayso has no such tool")
    try:
        return Rule(text, Path(), denies=denies)
    except SaysoError as error:
        raise SaysoError(str(error).partition(" is ill formed: ")[2].rstrip(".")) from None


def listed(value: object) -> list[str]:
    """A lone value counts as a list of one. What is not text becomes text, to be named later."""
    items = cast(list[object], value) if isinstance(value, list) else [value]
    return [str(item).strip() for item in items if item not in (None, "")]


def _what_is_read(rule: str) -> str | None:
    """The paths of a rule for reading, in either assistant's spelling. None for another rule."""
    name, _, glob = rule.removesuffix(")").partition("(")
    foreign = foreign_tool(name, any_case=True)
    return glob.removeprefix("./") if (foreign.tool if foreign else name) in READERS else None


def _object(value: Any, name: object) -> Json:
    if not isinstance(value, dict):
        raise SaysoError(f"{name} must be a JSON object.")
    return cast(Json, value)
