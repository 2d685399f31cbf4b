"""The ignore rules in force in one folder, gathered on the way down to it."""

import hashlib
import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from ..errors import SaysoError
from ..files.patterns import PathRules
from ..files.textfile import plain_text
from ..files.tree import Tree


@dataclass(frozen=True, slots=True)
class Rules:
    files: tuple[tuple[str, bytes], ...] = ()
    """Each ignore file's folder, ending in a slash, and its bytes. The nearest comes first."""
    key: str = ""
    """Differs whenever the rules do."""

    def with_file(self, folder: str, name: str) -> "Rules":
        return self.with_bytes(folder, read_rules(folder, name))

    def with_bytes(self, folder: str, data: bytes | None) -> "Rules":
        if self is EVERYTHING or data is None:
            return self
        key = hashlib.sha256(os.fsencode(f"{self.key}\0{folder}\0") + data).hexdigest()[:16]
        return Rules(((folder, data), *self.files), key)

    def ignores(self, path: str, *, is_folder: bool) -> bool:
        """For a path directly in this folder."""
        for folder, data in self.files:
            verdict = _compiled(data).verdict(path[len(folder) :], folder=is_folder)
            if verdict is not None:
                return verdict
        return self is EVERYTHING


EVERYTHING = Rules(key="everything")
"""The rules inside an ignored folder, where no pattern can bring a file back."""


def read_rules(folder: str, name: str) -> bytes | None:
    try:
        return Tree().read(Path(folder, name))
    except (OSError, SaysoError):
        return None


def repository_rules(root: str) -> Rules:
    """A repository starts afresh: the rules of one around it do not reach in."""
    return Rules().with_file(root, ".git/info/exclude")


def inherited_rules(root: Path, project: Path) -> Rules:
    """What a repository at `root` lays on a project below it, unless it ignores all of it."""
    folder = os.path.join(root, "")
    rules = repository_rules(folder)
    for name in project.relative_to(root).parts:
        rules = rules.with_file(folder, ".gitignore")
        if rules.ignores(folder + name, is_folder=True):
            return Rules()
        folder += f"{name}/"
    return rules


def is_ignored(file: Path, root: Path) -> bool:
    """For a file below `root`. What git keeps for itself counts as ignored."""
    folder, names = os.path.join(root, ""), file.relative_to(root).parts
    rules = repository_rules(folder)
    for index, name in enumerate(names, 1):
        rules = rules.with_file(folder, ".gitignore")
        if name.lower() == ".git" or rules.ignores(folder + name, is_folder=index < len(names)):
            return True
        folder += f"{name}/"
    return False


@lru_cache(maxsize=1024)
def _compiled(data: bytes) -> PathRules:
    try:
        return PathRules((plain_text(data) or "").split("\n"))
    except SaysoError:
        return PathRules(())  # Too large to compile. Covering too much loses nothing.
