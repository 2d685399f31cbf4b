"""Finds what a draft's commits point at outside git's objects: LFS files and submodules' commits.

The draft's LFS store is the model's work. Only a regular file that a new commit, a stash or the
index points at leaves it, and only if its name is its SHA-256.
"""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from io import BufferedReader
from pathlib import Path
from typing import cast

from ..diff import name_some
from ..errors import SaysoError, explain
from ..files.tree import Tree
from .changes import GitChanges
from .moving import plain_git
from .objects import read_blobs
from .repository import GitFolders
from .runner import Git

MAX_LFS_BYTES = 2 << 30
_POINTER_SIZES = range(100, 1024)
_POINTER = re.compile(rb"version \S+\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\nsize \d+\n")


def lfs_files(
    files: GitChanges, checked: Git, real: GitFolders, tree: Tree
) -> tuple[dict[Path, Path], list[str]]:
    """Each file that the user's store lacks, with its place in the draft; and a warning of any
    that the draft lacks too. `checked` has the new objects."""
    ids = [*{file.object(after=True) for file in files} - {""}]
    small = [id for id, size in _sizes(checked, ids).items() if size in _POINTER_SIZES]
    blobs = read_blobs(checked, small).items()
    pointers = {id: found[1].decode() for id, data in blobs if (found := _POINTER.match(data))}
    if not pointers:
        return {}, []
    git = plain_git(real.root)
    setting = git.text("config", "--default=", "lfs.storage") or "lfs"
    store = Path(os.path.realpath(real.common / setting / "objects"))
    places = {id: store / oid[:2] / oid[2:4] / oid for id, oid in pointers.items()}
    wanted = {id: place for id, place in places.items() if not os.path.lexists(place)}
    sound = {place: tree.locate(place) for place in wanted.values() if _is_sound(place, tree)}
    # A pointer that the user has already, as from a merged branch, is their remote's to serve.
    lost = {id for id, place in wanted.items() if place not in sound} - {*_sizes(git, wanted)}
    names = name_some({file.name for file in files if file.object(after=True) in lost}, real.root)
    warning = (
        f"Git LFS content that its commits or index need is missing, damaged or too large, and is "
        f"not kept: {names}. A push of those versions will fail unless the remote has them."
    )
    return sound, [warning] * bool(lost)


def keep_lfs_files(files: Mapping[Path, Path]) -> str:
    """Copy what `lfs_files` gave. Returns any error."""
    try:
        for place, source in files.items():
            place.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=place.parent) as folder:
                copy = Path(folder, place.name)
                with Tree().open(source) as drafted, copy.open("wb") as file:
                    shutil.copyfileobj(drafted, file)
                if not _is_named_by_hash(copy):  # A job may have written to it since the review.
                    return f"The Git LFS file {place.name[:8]} has changed in the draft."
                copy.replace(place)
    except (OSError, SaysoError) as error:
        return explain(error)
    return ""


def lacking_submodules(files: GitChanges, real: GitFolders) -> Iterator[str]:
    """A warning for each submodule whose own repository lacks a commit that `files` point at."""
    wanted: dict[str, set[str]] = {}
    for file in files:
        if file.after and not file.object(after=True):
            wanted.setdefault(file.name, set()).add(file.after.rpartition(" ")[2])
    for name, ids in wanted.items():
        inner = GitFolders.around(real.root / name)
        # The name is the draft's, and must not lead git to a repository that the draft made.
        if inner and real.root in inner.root.parents and inner.root == real.root / name:
            with suppress(SaysoError):
                ids -= {*_sizes(plain_git(inner.root), ids)}
        if ids:
            yield (
                f"It points the submodule {name} at {', '.join(sorted(id[:8] for id in ids))}, "
                "which you do not have: a submodule's own commits are not kept. Unless its remote "
                "has that, nobody can check it out. Commit there again and amend before you push."
            )


def _sizes(git: Git, ids: Iterable[str]) -> dict[str, int]:
    """Of the objects that are there."""
    data = "".join(f"{id}\n" for id in ids).encode()
    rows = git.text("cat-file", "--batch-check=%(objectname) %(objectsize)", data=data)
    return {id: int(size) for id, size in map(str.split, rows.splitlines()) if size.isdigit()}


def _is_sound(place: Path, tree: Tree) -> bool:
    with suppress(OSError, SaysoError):
        if tree.realpath(place) == place and tree.locate(place).stat().st_size <= MAX_LFS_BYTES:
            return _is_named_by_hash(tree.locate(place))
    return False


def _is_named_by_hash(path: Path) -> bool:
    with Tree().open(path) as file:
        return hashlib.file_digest(cast(BufferedReader, file), "sha256").hexdigest() == path.name
