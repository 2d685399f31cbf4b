"""Which paths tools may touch. The block list always wins."""

import copy
import os
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from ..errors import Refused, SaysoError, explain
from ..git.repository import Repository
from .pathpattern import PathPattern, fold, is_glob, readings
from .patterns import PathRules
from .textfile import plain_text
from .tree import Tree

DEFAULT_BLOCKED = (
    "~/.ssh",
    "~/.gnupg",
    "~/.aws",
    "~/.azure",
    "~/.kube",
    "~/.config/gcloud",
    "~/.config/gh/hosts.yml",
    "~/.config/git/credentials",
    "~/.docker/config.json",
    "~/.git-credentials",
    "~/.netrc",
    "~/.npmrc",
    "~/.pypirc",
    "~/.pgpass",
    "~/.vault-token",
    "~/.cargo/credentials",
    "~/.cargo/credentials.toml",
    "~/.gem/credentials",
    "~/.terraform.d/credentials.tfrc.json",
    "~/.cache/huggingface/token",
    "~/.claude/.credentials.json",
    "~/.claude.json",
    "~/.codex/auth.json",
    "~/.kimi-code/credentials",
    "~/.mcporter",
    "~/.password-store",
    "~/.local/share/keyrings",
    "~/Library/Keychains",
    # Keys that are kept from commands are still in the environment of the process that has them.
    "/proc/*/environ",
    "/proc/*/task/*/environ",
    "/proc/*/mem",
    "/proc/*/task/*/mem",
)

HIDING_FILES = (".cursorignore", ".geminiignore")


class _Veto(NamedTuple):
    reason: Callable[[Path], str | None]
    reaches_into: Callable[[Path], bool]
    rules: Callable[[], object]


class PathGuard:
    def __init__(
        self,
        project: Path,
        *,
        restrict_to_workspace: bool = False,
        allow_paths: Iterable[str] = (),
        block_paths: Iterable[str] = (),
        scratch: Path | None = None,
    ) -> None:
        """`scratch` may be read even when tools are kept to the project."""
        self.project = Path(os.path.realpath(project))
        self.restricted = restrict_to_workspace
        self._scratch = Path(os.path.realpath(scratch)) if scratch else None
        self.suggests_names = True
        """Whether an error may name files that were not asked for."""
        self._vetoes: list[_Veto] = []
        self.limits: list[tuple[str, ...]] = []
        """Each lists absolute places, and keeps the work in the project to those."""
        self._limits_reads = True

        allowed, blocked = _entries(allow_paths, "allow"), _entries(block_paths, "block")
        blocked = [reading for entry in blocked for reading in readings(os.path.expandvars(entry))]
        self._allowed = [self.project, *map(self._place, allowed)]
        self._allowed_globs = [
            PathPattern(entry, self.project, contents=True) for entry in allowed if is_glob(entry)
        ]
        self.blocked = [self._place(entry) for entry in blocked if not is_glob(entry)]
        """The entries that are not globs. Only `objection` knows the whole list."""
        # Blocking ignores letter case everywhere, since any one folder may be on a disk that does.
        self._blocked_prefixes = tuple(map(_folded, self.blocked))
        self._blocked_globs = [
            PathPattern(entry, self.project, any_case=True, contents=True, anywhere=True)
            for entry in blocked
            if is_glob(entry)
        ]

    @cached_property
    def repository(self) -> Repository:
        return Repository.around(self.project)

    def check_instructions(self, found: Path, real: Path) -> None:
        """For a skill, command or agent that was `found`, perhaps as a link to `real`.

        Those of the folders above the project are read even when tools are kept to it.
        """
        inherited = not self.in_project(found) and _within(real, self.repository.root)
        if objection := self.block(real) if inherited else self.objection(real):
            raise SaysoError(objection)

    def _place(self, configured: str) -> Path:
        expanded = os.path.expanduser(os.path.expandvars(configured))
        return Path(os.path.realpath(self.project / expanded))

    def add_veto(
        self,
        veto: Callable[[Path], str | None],
        reaches_into: Callable[[Path], bool] = lambda _: True,
        rules: Callable[[], object] = lambda: None,
    ) -> None:
        """Also object to each path for which `veto` gives a reason, in the folders it reaches.

        If its answers can change, so must the value of `rules`.
        """
        self._vetoes.append(_Veto(veto, reaches_into, rules))

    def rules_now(self) -> list[object]:
        """While this stays equal, so does each answer of `block`."""
        return [veto.rules() for veto in self._vetoes]

    def may_object_in(self, folder: Path) -> bool:
        """If not, all that this folder of the project holds, at any depth, may be read."""
        is_limited = self._limits_reads and bool(self.limits)
        reached = (veto.reaches_into(folder) for veto in self._vetoes)
        return is_limited or self.blocks_below(folder) or any(reached)

    def for_commands(self) -> "PathGuard":
        """The same guard, but `limits` hold only for writes: a linter needs its config."""
        guard = copy.copy(self)
        guard._limits_reads = False
        return guard

    def without_limits(self) -> "PathGuard":
        guard = copy.copy(self)
        guard.limits = []
        return guard

    def objection(self, path: Path, *, write: bool = False) -> str | None:
        """Why `path`, which is absolute and has its links resolved, may not be used."""
        if reason := self.block(path):
            return reason
        if (write or self._limits_reads) and (reason := self.outside(path, self.limits)):
            return reason
        if not self.restricted or any(_within(path, place) for place in self._allowed):
            return None
        if any(glob.matches(path) for glob in self._allowed_globs):
            return None
        if self._scratch and not write and _within(path, self._scratch):
            return None
        return f"{path} is outside the project (restrict_to_workspace)."

    def outside(self, path: Path, limits: Iterable[Iterable[str]]) -> str | None:
        """The objection of `limits` to a path in the project. The folders above a place pass."""
        for places in limits:
            passes = any(path.is_relative_to(p) or Path(p).is_relative_to(path) for p in places)
            if not passes and self.in_project(path):
                return f"{path} is outside the paths of this run."
        return None

    def check(self, path: Path, *, write: bool = False) -> None:
        if objection := self.objection(path, write=write):
            raise Refused(objection)

    def block(self, path: Path) -> str | None:
        """The objection to `path`, leaving `restrict_to_workspace` aside."""
        if _folded(path).startswith(self._blocked_prefixes) or any(
            glob.matches(path) for glob in self._blocked_globs
        ):
            return f"{path} is blocked (block_paths)."
        return next((reason for veto in self._vetoes if (reason := veto.reason(path))), None)

    def blocks_below(self, folder: Path) -> bool:
        """Whether the block list might name anything that `folder` holds."""
        inside = _folded(folder)
        return any(prefix.startswith(inside) for prefix in self._blocked_prefixes) or any(
            glob.reaches_into(folder) for glob in self._blocked_globs
        )

    def in_project(self, path: Path) -> bool:
        return _within(path, self.project)


def _entries(configured: Iterable[str], kind: str) -> list[str]:
    entries = list(configured)
    if any(not entry.strip() or "\0" in entry for entry in entries):
        raise SaysoError(f"An entry of {kind}_paths is empty or holds a NUL. Remove it.")
    return entries


def _folded(path: Path) -> str:
    return fold(str(path)).rstrip("/") + "/"


def _within(path: Path, place: Path) -> bool:
    if not _folded(path).startswith(_folded(place)):
        return False
    spelled = path.parts[: len(place.parts)]
    try:
        # Only the disk knows whether another spelling is the same folder.
        return spelled == place.parts or place.samefile(Path(*spelled))
    except OSError:
        return False


class HiddenPaths:
    """The paths that `.cursorignore` and `.geminiignore` hide from the file tools. False if empty.

    They are not blocked: such a file often lists `node_modules`, which commands need. The files
    are read from the real folders, so that a draft cannot unhide anything.
    """

    def __init__(self, folders: Iterable[Path]) -> None:
        self.problems: list[str] = []
        self._files: list[tuple[str, str, PathRules]] = []
        self._folders: dict[str, str] = {}
        for folder in folders:
            for name in HIDING_FILES:
                try:
                    if os.path.isfile(path := f"{folder}/{name}"):
                        rules = _compiled(Tree().read(Path(path).resolve()))
                        self._files.append((name, os.path.join(folder, ""), rules))
                except (OSError, SaysoError) as error:
                    self.problems.append(f"{folder / name} hides nothing. {explain(error)}")

    def __bool__(self) -> bool:
        return bool(self._files)

    def hidden_by(self, path: str, *, is_folder: bool) -> str:
        """The name of the file that hides `path` or a folder above it, if one does."""
        if not any(path.startswith(start) for _, start, _ in self._files):
            return ""
        line = [path]
        while (above := os.path.dirname(line[-1])) not in self._folders and above != line[-1]:
            line.append(above)
        found = self._folders.get(above, "")
        for folder in reversed(line[1:]):
            found = self._folders[folder] = found or self._naming(folder, is_folder=True)
        return found or self._naming(path, is_folder=is_folder)

    def _naming(self, path: str, *, is_folder: bool) -> str:
        for name, start, rules in self._files:
            below = path.startswith(start) and fold(path[len(start) :])
            if below and rules.verdict(below, folder=is_folder):
                return name
        return ""


@lru_cache(maxsize=32)
def _compiled(data: bytes) -> PathRules:
    """In any letter case, since the disk may ignore it."""
    if (text := plain_text(data)) is None:
        raise SaysoError("It is not text.")
    return PathRules(fold(text).split("\n"))
