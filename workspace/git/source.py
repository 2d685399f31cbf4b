"""A change to review that sayso did not make, wherever it came from."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cache, partial
from pathlib import Path

from ..blobs import BlobStore
from ..cancel import CancelToken
from ..changeset import Change, Changeset
from ..diff import FileDiff, diff_change
from ..errors import SaysoError
from ..folds import Folded, Search, fold_diffs, reading_order

_MAGIC = re.compile(r"(?::(?:([/!^]++):?|\(((?:(?:top|exclude),?)++)\)))?(.*)", re.DOTALL)
_COMMITS_OPENED = 200
"""Of more than this, it takes too long to find those that change none of some paths."""


@dataclass(frozen=True, slots=True)
class Commit:
    id: str
    subject: str
    open: Callable[[], "Source"]
    """Its own change, against its first parent."""


@dataclass(frozen=True, slots=True)
class Source:
    """Only for showing: its names and texts may be a stranger's, and its blobs are in memory."""

    title: str
    root: Path
    changeset: Changeset
    blobs: BlobStore
    commits: Callable[[], Sequence[Commit]] = tuple
    """The oldest first."""
    notes: tuple[str, ...] = ()
    search: Search | None = None
    partial: Mapping[str, str] = field(default_factory=dict[str, str])
    """The files of which a patch gives only parts, each with the name that it had before.

    An unknown line is a line that says so.
    """
    base: str = ""
    """The tree that it starts from, if that is known."""
    ends_on_disk: bool = False
    """Whether its new side is the working tree."""

    def files(self) -> list[tuple[str, Change]]:
        """By name, in reading order. This reads no file's content."""
        start = len(path_in(self.root, "x")) - 1
        named = ((change.path[start:], change) for change in self.changeset)
        return sorted(named, key=lambda file: reading_order(file[0]))

    def diffs(self, cancel: CancelToken) -> Iterator[FileDiff]:
        """In reading order, each made only when it is asked for."""
        for _, change in self.files():
            cancel.check()
            yield diff_change(change, self.blobs, self.root)

    def fold(self, cancel: CancelToken, diffs: Sequence[FileDiff] | None = None) -> Folded:
        """Pass `diffs` if they have been made already."""
        diffs = [*self.diffs(cancel)] if diffs is None else diffs
        return fold_diffs(diffs, self.blobs, cancel, search=self.search, partial=self.partial)


def narrowed(source: Source, paths: Sequence[str], folder: Path) -> Source:
    """Only the files that `paths` name, from `folder`. Raises SaysoError for a misspelt one."""
    for path in paths:
        place, is_left_out = _pattern(path, folder, source.root)
        is_there = os.path.lexists(place) or any(_is_in(place, c) for c in source.changeset)
        if not (is_there or is_left_out or {*"*?["} & {*path}):
            raise SaysoError(f"Unknown revision or path: {path}.")
    return _narrowed(source, paths, folder) if paths else source


def _narrowed(source: Source, paths: Sequence[str], folder: Path) -> Source:
    patterns = [_pattern(path, folder, source.root) for path in paths]
    wanted = [pattern for pattern, is_left_out in patterns if not is_left_out]
    unwanted = [pattern for pattern, is_left_out in patterns if is_left_out]
    changeset = Changeset.of(
        change
        for change in source.changeset
        if not wanted or any(_is_in(pattern, change) for pattern in wanted)
        if not any(_is_in(pattern, change) for pattern in unwanted)
    )

    def open(commit: Commit) -> Source:
        return _narrowed(commit.open(), paths, folder)

    @cache
    def commits() -> list[Commit]:
        found = [replace(commit, open=partial(open, commit)) for commit in source.commits()]
        return [c for c in found if len(found) > _COMMITS_OPENED or c.open().changeset]

    title = f"{source.title} -- {' '.join(paths)}"
    return replace(source, title=title, changeset=changeset, commits=commits)


def _pattern(path: str, folder: Path, root: Path) -> tuple[str, bool]:
    """And whether it is left out, by git's `:!` or `:(exclude)`. `:/` starts from the root."""
    signs, words, path = next(_MAGIC.finditer(path)).groups("")
    start = root if "/" in signs or "top" in words else os.path.realpath(folder)
    return os.path.normpath(os.path.join(start, path)), bool(signs.strip("/")) or "exclude" in words


def _is_in(pattern: str, change: Change) -> bool:
    """As for git, `*` spans folders."""
    is_below = f"{change.path}/".startswith(os.path.join(pattern, ""))
    return is_below or fnmatchcase(change.path, pattern) or fnmatchcase(change.path, f"{pattern}/*")


def path_in(root: Path, name: str) -> str:
    if {"", ".", "..", ".git"} & {*name.lower().split("/")} or "\0" in name:
        raise SaysoError(f"The change names {name}, which is not a file of a project.")
    return f"{str(root).rstrip('/')}/{name}"
