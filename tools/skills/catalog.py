"""Finds skills."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from ...workspace.errors import SaysoError, explain
from ...workspace.files import frontmatter
from ...workspace.files.guard import PathGuard
from ...workspace.files.tree import Tree
from ...workspace.folders import claude_folder, codex_folder
from ..extensions.turn_rules import ToolRules

FOLDERS = (
    *(".agents/skills", ".claude/skills", ".codex/skills", ".gemini/skills", ".cursor/skills"),
    *(".opencode/skills", ".github/skills", ".copilot/skills", ".config/opencode/skills"),
)
MAX_SKILLS = 1000
MAX_DESCRIPTION_CHARS = 1024
MAX_BODY_CHARS = 100_000

_FIELDS = frozenset(
    {"name", "description", "whentouse", "argumenthint", "arguments", "context", "agent", "hooks"}
    | {"disablemodelinvocation", "userinvocable", "allowedtools", "disallowedtools"}
)
_NAME = re.compile(r"[^\W_]+(?:-[^\W_]+)*")


@dataclass(frozen=True, slots=True)
class Skill:
    name: str
    description: str
    body: str
    file: Path
    """With links resolved."""
    folder: Path
    link: Path | None
    """The link by which it was found, if its folder lies elsewhere."""
    scope: str
    for_model: bool
    """If not, only the user's slash command starts it."""
    fields: dict[str, Any]
    """Its front matter."""

    @property
    def rules(self) -> ToolRules:
        return ToolRules.of(self.file, self.fields, from_project=self.scope == "project")


@dataclass(slots=True)
class SkillCatalog:
    skills: dict[str, Skill] = field(default_factory=dict[str, Skill])
    problems: list[str] = field(default_factory=list[str])
    overridden: list[tuple[Path, Skill]] = field(default_factory=list[tuple[Path, Skill]])
    """The files that give way to a skill of their name in another folder of skills."""

    def pass_over(self, file: Path, entry: Path, winner: Skill) -> None:
        """Within one folder of skills that is a mistake. Across folders it may well be meant."""
        if entry.parent == (winner.link or winner.folder).parent and (
            os.path.realpath(file) != str(winner.file)
        ):
            self.problems.append(name_taken(file, winner))
        else:
            self.overridden.append((file, winner))

    def find(self, name: str) -> Skill:
        if skill := self.skills.get(plain_name(name)):
            return skill
        by_folder = (
            s for s in self.skills.values() if plain_name(s.folder.name) == plain_name(name)
        )
        if skill := next(by_folder, None):
            return skill
        known = ", ".join(self.skills) or "none"
        raise SaysoError(f"There is no skill {name[:64]!r}. There are: {known}.")


def read_catalog(guard: PathGuard, tree: Tree) -> SkillCatalog:
    """Of two with one name, the nearest wins, and then the one in `.agents`."""
    catalog = SkillCatalog()
    scopes = {Path.home(): "user"} | dict.fromkeys(guard.repository.folders, "project")
    for root, scope in reversed(scopes.items()):
        folders = [root / name for name in FOLDERS]
        if scope == "user":  # A variable may have moved these.
            folders += (own / "skills" for own in (claude_folder(), codex_folder()))
        found = (
            f for each in dict.fromkeys(folders) for f in _files_in(each, tree, catalog.problems)
        )
        for file, entry in found:
            if winner := catalog.skills.get(file.parent.name):  # Often another assistant's copy.
                catalog.pass_over(file, entry, winner)
                continue
            try:
                skill = _read(file, entry, scope, guard, tree)
            except (SaysoError, OSError) as error:
                catalog.problems.append(f"Skipped the skill in {file}: {explain(error)}")
                continue
            if len(catalog.skills) == MAX_SKILLS:
                catalog.problems.append(f"Only the first {MAX_SKILLS} skills were read.")
                return catalog
            if (winner := catalog.skills.setdefault(skill.name, skill)) is not skill:
                catalog.pass_over(file, entry, winner)
    return catalog


def name_taken(file: Path, winner: Skill) -> str:
    return f"Skipped the skill in {file}: {winner.file} has the name {winner.name} too."


def plain_name(name: str) -> str:
    return re.sub(r"[\s_]+", "-", name.strip().lower())


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name) or len(name) > 64:
        raise SaysoError(f"The name {name[:70]!r} must be up to 64 letters, digits and hyphens.")


def check_readable(found: Path, real: Path, scope: str, guard: PathGuard) -> None:
    """A user's skill is read even when tools are kept to the project."""
    if scope == "project":
        guard.check_instructions(found, real)
    elif objection := guard.block(real):
        raise SaysoError(objection)


def _files_in(folder: Path, tree: Tree, problems: list[str]) -> Iterator[tuple[Path, Path]]:
    """Each SKILL.md as it is found, and its folder with the links above that resolved."""

    def listed(path: Path, resolve: Callable[[Path], Path]) -> list[str]:
        try:
            return sorted(os.listdir(tree.locate(resolve(path))))
        except (FileNotFoundError, NotADirectoryError):
            return []
        except (SaysoError, OSError) as error:
            problems.append(f"Skipped the skills in {path}: {explain(error)}")
            return []

    names = [name for name in listed(folder, tree.realpath) if not name.startswith(".")]
    real = tree.realpath(folder) if names else folder
    for name in names:
        files = listed(real / name, partial(_real, tree=tree))
        for file in [file for file in files if file.lower() == "skill.md"][:1]:
            yield folder / name / file, real / name


def _real(path: Path, tree: Tree) -> Path:
    """For a path with no link above its last part. It saves much, with hundreds of skills."""
    return tree.realpath(path) if os.path.islink(tree.locate(path)) else path


def _read(path: Path, entry: Path, scope: str, guard: PathGuard, tree: Tree) -> Skill:
    folder = _real(entry, tree)
    file = _real(folder / path.name, tree)
    # It may be a link to something that the model must not read.
    check_readable(path, file, scope, guard)
    with tree.open(file) as stream:
        given, body = frontmatter.parse(stream.read(frontmatter.MAX_FILE_BYTES + 1), _FIELDS)
    fields = frontmatter.plain_keys(given)
    if not _NAME.fullmatch(name := plain_name(_text(fields, "name"))):
        name = plain_name(path.parent.name)
    check_name(name)
    opening = " ".join(body.strip().partition("\n\n")[0].lstrip("# ").split())
    if not (description := _text(fields, "description") or opening):
        raise SaysoError("It has neither a description nor any text.")
    if len(body) > MAX_BODY_CHARS:
        raise SaysoError(f"Its text is over the limit of {MAX_BODY_CHARS:,} characters.")
    for_model = not frontmatter.is_on(fields.get("disablemodelinvocation"))
    when = " ".join(frontmatter.texts(fields.get("whentouse")).split())
    description = f"{description} {when}".strip()[:MAX_DESCRIPTION_CHARS]
    link = entry if entry != folder else None
    return Skill(name, description, body.strip(), file, folder, link, scope, for_model, fields)


def _text(fields: dict[str, object], key: str) -> str:
    if isinstance(value := fields.get(key), list | dict):
        raise SaysoError(f"Its {key} must be text. Put it in quotes.")
    return "" if value is None else " ".join(str(value).split())
