"""Finds the files of instructions, and reads each with what it imports.

Until the user trusts more, a project's imports reach only its own files that are not ignored.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from ...session.grants import Untrusted
from ...workspace.diff import display_name
from ...workspace.errors import SaysoError, explain
from ...workspace.files import frontmatter
from ...workspace.files.frontmatter import markdown_files
from ...workspace.files.guard import HiddenPaths, PathGuard
from ...workspace.files.patterns import compile_glob
from ...workspace.files.textfile import plain_text
from ...workspace.files.tree import Stamp, Tree, stamp_of
from ...workspace.folders import claude_folder, codex_folder, config_folder, opencode_folder
from ...workspace.git.ignore import is_ignored

_AGENTS = ("AGENTS.md", "agents.md", "Agents.md", "AGENTS.MD")
_CLAUDE = ("CLAUDE.md", "claude.md", "Claude.md")
_USUAL_NAMES = (*_AGENTS, *_CLAUDE)
_FILES = (
    ("AGENTS.override.md", *_AGENTS),
    _CLAUDE,
    (".claude/CLAUDE.md",),
    ("GEMINI.md", "gemini.md", ".gemini/GEMINI.md"),
    (".cursorrules",),
    (".github/copilot-instructions.md",),
)
"""Of each group, the first that exists."""
_RULE_FOLDERS = {".claude/rules": True, ".cursor/rules": False, ".github/instructions": False}
"""With whether a rule there holds always, if its front matter does not say."""

MAX_CHARS = 32_000
MAX_BYTES = 1024 * 1024
MAX_HOPS = 4
MAX_IMPORTS = 50
"""For each file, with those of the files that it imports."""

_IMPORT = re.compile(r"(?<![^\s*(])@((?:\\ |[^\s`])+)")
_GLOB = re.compile(r"(?:\{[^{}]*\}|[^,])+")
_EVERY_FILE = {"*", "**", "**/*"}


@dataclass(frozen=True, slots=True)
class Source:
    path: Path
    folder: Path
    """Where its globs start."""
    is_users: bool = False
    is_rule: bool = False
    """Its front matter says when it holds."""
    always: bool = True


def users_sources(project: Path) -> Iterator[Source]:
    """sayso's own file comes last, and so wins."""
    claude, tree = claude_folder(), Tree()
    for folder, names in (
        (opencode_folder(), _AGENTS),
        (Path.home() / ".gemini", ("GEMINI.md",)),
        (Path.home() / ".copilot", ("copilot-instructions.md",)),
        (codex_folder(), _FILES[0]),
        (claude, _CLAUDE),
    ):
        yield from (Source(path, project, is_users=True) for path in _first(folder, names, tree))
    for path in markdown_files(claude / "rules"):
        yield Source(path, project, is_users=True, is_rule=True)
    for path in _first(config_folder(), _USUAL_NAMES, tree):
        yield Source(path, project, is_users=not path.is_relative_to(project))


def sources_in(folder: Path, tree: Tree) -> Iterator[Source]:
    for names in _FILES:
        yield from (Source(path, folder) for path in _first(folder, names, tree))
    for name, always in _RULE_FOLDERS.items():
        place = tree.locate(folder / name)
        for path in markdown_files(place, (".md", ".mdc"), readme=always):
            yield Source(folder / name / path.relative_to(place), folder, False, True, always)
    yield from (Source(path, folder) for path in _first(folder, ("CLAUDE.local.md",), tree))


def _is_blank(place: Path) -> bool:
    """An editor may leave a line end in a file that was emptied."""
    with suppress(OSError):
        text = plain_text(place.read_bytes()) if place.stat().st_size < 100 else None
        return text is not None and not text.strip()
    return False


def _first(folder: Path, names: tuple[str, ...], tree: Tree) -> Iterator[Path]:
    for name in names:
        if os.path.isfile(place := tree.locate(folder / name)) and not _is_blank(place):
            yield folder / name
            return


@dataclass(frozen=True, slots=True)
class Instructions:
    source: Source
    path: Path
    """With links resolved. It is not the source's own for an import."""
    name: str
    text: str
    globs: tuple[str, ...] = ()
    """If any, it holds only for those paths."""
    on_request: bool = False
    """The model reads it when its `about` fits, or when the user names it."""
    about: str = ""

    @property
    def always(self) -> bool:
        return not (self.globs or self.on_request)

    def is_for(self, path: Path) -> bool:
        if not self.globs or not path.is_relative_to(self.source.folder):
            return False
        name = str(path.relative_to(self.source.folder))
        return any(matches(name) for matches in _compiled(self.globs))


@lru_cache(maxsize=1024)
def _compiled(globs: tuple[str, ...]) -> list[Callable[[str], bool]]:
    """A glob for a folder is for all that it holds."""
    wanted = (glob.rstrip("/") for glob in globs if not glob.startswith("!"))
    return [compile_glob(glob + below) for glob in wanted for below in ("", "/**")]


class Reader:
    """It reads each version of a file once."""

    def __init__(self) -> None:
        self.problems: dict[str, None] = {}
        """Sentences for the user, each once."""
        self.untrusted: dict[Untrusted, None] = {}
        self._read: dict[tuple[Source, Path, Stamp], tuple[Instructions | None, list[str]]] = {}

    def read(self, source: Source, guard: PathGuard, tree: Tree) -> list[Instructions]:
        """The file, and then its imports."""
        found: dict[Path, Instructions] = {}
        waiting = [(source.path, 0, source.is_users)]
        for path, hops, by_user in waiting:
            key = source, path, stamp_of(tree.locate(path))
            if key not in self._read:
                self._read[key] = self._load(source, path, by_user, guard, tree)
            file, names = self._read[key]
            if not file or file.path in found:
                continue
            first = next(iter(found.values()), file)
            found[file.path] = replace(file, globs=first.globs, on_request=first.on_request)
            # What lies outside the repository is not the project's doing.
            is_own = source.is_users or not file.path.is_relative_to(guard.repository.root)
            for target in () if first.on_request else self._imports(file, names, tree):
                if any(target == other for other, _, _ in waiting):
                    continue
                if hops == MAX_HOPS or len(waiting) > MAX_IMPORTS:
                    limit = f"{MAX_HOPS} deep" if hops == MAX_HOPS else f"at {MAX_IMPORTS} files"
                    self._note(f"Some imports of {file.name} are left out: they stop {limit}.")
                    break
                waiting.append((target, hops + 1, is_own))
        return [*found.values()]

    def _imports(self, file: Instructions, names: list[str], tree: Tree) -> Iterator[Path]:
        for name in names:
            bare = re.sub(r"#.*|(?<=\.md)[^\w./-].*|[.,;:!?)*]+$", "", name, flags=re.ASCII)
            bare = bare.replace("\\ ", " ")
            # Cursor's rules name files from the project's folder.
            starts = [file.path.parent, *[file.source.folder] * (not file.source.is_users)]
            paths = (start / os.path.expanduser(n) for start in starts for n in (name, bare))
            if path := next((p for p in paths if os.path.isfile(tree.locate(p))), None):
                yield Path(os.path.normpath(path))
            elif bare.lower().endswith(".md"):
                self._note(f"{file.name} imports {bare[:200]}, which is missing.")

    def _load(
        self, source: Source, path: Path, by_user: bool, guard: PathGuard, tree: Tree
    ) -> tuple[Instructions | None, list[str]]:
        """With the names that it imports."""
        name = display_name(path, guard.project)
        try:
            real = tree.realpath(path)
            if by_user:
                # sayso's own folder is closed to tools, and no project can put a file there.
                is_own = source.is_users and path.is_relative_to(config_folder())
                if not (is_own and path.suffix.lower() == ".md") and (why := guard.block(real)):
                    raise SaysoError(why)
            else:
                guard.check_instructions(source.path, real)
                is_link = real != path and path.name not in _USUAL_NAMES
                if is_link or path != source.path:
                    self._check_reach(real, source.folder, guard)
            with tree.open(real) as stream:
                data = stream.read(MAX_BYTES + 1)
            has_fields = source.is_rule and path == source.path
            fields, text = frontmatter.parse(data, has_fields=has_fields)
            file = Instructions(source, real, name, text.strip())
            if path == source.path:
                file = _with_condition(file, fields)
        except (OSError, SaysoError) as error:
            self._note(f"The model does not get {name}. {explain(error)}")
            return None, []
        if len(file.text) > MAX_CHARS and not file.on_request:
            self._note(f"The model gets only the first {MAX_CHARS:,} characters of {name}.")
            file = replace(file, text=f"{file.text[:MAX_CHARS]}\n[Cut here: the file is longer.]")
        is_prose = path == source.path or path.suffix.lower() in (".md", ".mdc", ".txt", "")
        names = _IMPORT.findall(frontmatter.without_code(file.text)) if is_prose else []
        return file, [*dict.fromkeys(names)]

    def _check_reach(self, path: Path, folder: Path, guard: PathGuard) -> None:
        repository = guard.repository
        if not path.is_relative_to(repository.root):
            why = "outside the project"
        elif is_ignored(path, repository.root) or HiddenPaths(repository.folders).hidden_by(
            str(path), is_folder=False
        ):
            why = "ignored"
        else:
            return
        name, way_up = (
            display_name(path, repository.root),
            os.path.relpath(repository.root, guard.project),
        )
        asked = Untrusted(way_up, f"@{name}", f"Send {name} to the model, as instructions")
        if not asked.is_trusted(guard.project):
            self.untrusted[asked] = None
            where = "" if guard.project.is_relative_to(folder) else f" in {folder}"
            raise SaysoError(f"It is {why}, so it needs your trust. Run `sayso trust`{where}.")

    def _note(self, problem: str) -> None:
        self.problems[problem] = None


def _with_condition(file: Instructions, given: dict[str, Any]) -> Instructions:
    """Claude Code says `paths`, Cursor `globs` and `alwaysApply`, and Copilot `applyTo`."""
    fields = frontmatter.plain_keys(given)
    written = ",".join(frontmatter.texts(fields.get(key)) for key in ("paths", "globs", "applyto"))
    trimmed = (match[0].strip(" '\"") for match in _GLOB.finditer(written))
    globs = tuple(glob for glob in trimmed if glob)
    if frontmatter.is_on(fields.get("alwaysapply")) or _EVERY_FILE.intersection(globs):
        return file
    _compiled(globs)  # A glob that is ill formed is told now.
    about = " ".join(str(fields.get("description") or "").split())
    return replace(file, globs=globs, on_request=not (globs or file.source.always), about=about)
