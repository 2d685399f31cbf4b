"""How tools reach files: reads pass the guard, and writes are only staged."""

import os
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from ..blobs import MAX_BLOB_BYTES, BlobStore
from ..changeset import Change, Changeset, Entry, File, Folder
from ..diff import display_name
from ..errors import Refused, SaysoError
from .guard import HiddenPaths, PathGuard
from .tree import Tree

MAX_PATH_CHARS = 4096


def _read_umask() -> int:
    """Linux tells it. Elsewhere it must be set to be read, which other threads can notice."""
    with suppress(OSError):
        if told := re.search(rb"^Umask:\s*(\d+)", Path("/proc/self/status").read_bytes(), re.M):
            return int(told[1], 8)
    os.umask(mask := os.umask(0o077))
    return mask


UMASK = _read_umask()  # Once, before any thread of sayso's writes.


class Files:
    """One call's view of a tree, with the writes of earlier calls in its batch on top.

    Every method but `resolve` takes a path that `resolve` returned.
    """

    def __init__(
        self, tree: Tree, guard: PathGuard, blobs: BlobStore, earlier: Changeset | None = None
    ) -> None:
        self.tree = tree
        self.guard = guard
        self.blobs = blobs
        self._entries = {change.path: change.after for change in earlier or ()}
        self._staged: list[Change] = []

    def resolve(
        self, name: str, *, write: bool = False, follow: bool = True, hidden: bool = False
    ) -> Path:
        """The absolute path for what a model wrote, once the guard has agreed to it.

        Links are resolved; with `follow` off, all but the last part. `hidden` is for what is no
        file tool, and may use a path that is hidden from those.
        """
        if len(name) > MAX_PATH_CHARS:
            raise SaysoError(f"The path is over the limit of {MAX_PATH_CHARS:,} characters.")
        if "\0" in name:
            raise SaysoError("A path cannot hold a NUL character.")
        try:
            os.fsencode(name)
        except UnicodeEncodeError:
            raise SaysoError("The path is not valid Unicode.") from None
        path = self.guard.project / os.path.expanduser(name)
        if follow or path.name in ("", ".."):
            path = self.tree.realpath(path)
        else:
            path = self.tree.realpath(path.parent) / path.name
        self.guard.check(path, write=write)
        if not hidden and self.hidden and (by := self.hidden_by(path)):
            raise Refused(f"{self.name(path)} is hidden from the file tools by {by}.")
        return path

    @cached_property
    def hidden(self) -> HiddenPaths:
        return HiddenPaths(self.guard.repository.folders)

    def hidden_by(self, path: Path) -> str:
        """The name of the ignore file that hides `path`, if one does. The project never is."""
        if self.guard.project.is_relative_to(path):
            return ""
        return self.hidden.hidden_by(str(path), is_folder=os.path.isdir(self.tree.locate(path)))

    def name(self, path: Path) -> str:
        return display_name(path, self.guard.project)

    def entry(self, path: Path) -> Entry:
        """What is at `path`. This copies a file into the blob store: it is for writers.

        Call it before `read`. The first answer stands, so that a write's before is what it was
        made from, and a save in between is merged and not overwritten.
        """
        self.guard.check(path)
        if str(path) not in self._entries:
            self._entries[str(path)] = self.tree.entry(path, self.blobs)
        return self._entries[str(path)]

    def open(self, path: Path) -> BinaryIO:
        """The file in the tree, for readers. Nothing is staged while they run."""
        self.guard.check(path)
        return self.tree.open(path)

    def read(self, path: Path) -> bytes:
        self.guard.check(path)
        if str(path) not in self._entries:
            return self.tree.read(path)
        if isinstance(entry := self._entries[str(path)], File):
            return self.blobs.get(entry.blob)
        raise SaysoError(f"{self.name(path)} is not a file.")

    def write(self, path: Path, data: bytes, mode: int | None = None) -> None:
        """Stage `data` as the file's bytes, with the folders that it needs."""
        if len(data) > MAX_BLOB_BYTES:
            raise SaysoError(f"The new content is over the limit of {MAX_BLOB_BYTES >> 20} MB.")
        before = self.entry(path)
        if isinstance(before, Folder):
            raise SaysoError(f"{self.name(path)} is a folder, not a file.")
        if before is None:
            self._make_folder(path.parent)
        if mode is None:
            mode = before.mode if isinstance(before, File) else 0o666 & ~UMASK
        self._stage(path, before, File(self.blobs.put(data), mode))

    def delete(self, path: Path) -> None:
        """Stage the removal of a file, a link, or a folder that is empty by then."""
        before = self.entry(path)
        if before is None:
            raise SaysoError(f"{self.name(path)} does not exist.")
        if isinstance(before, Folder) and self._holds_anything(path):
            raise SaysoError(f"{self.name(path)} is a folder that is not empty.")
        self._stage(path, before, None)

    def staged(self) -> Changeset:
        """What this call would change."""
        return Changeset.of(self._staged)

    def _make_folder(self, path: Path) -> None:
        if str(path) not in self._entries and self.tree.locate(path).is_dir():
            return
        if (entry := self.entry(path)) is None:
            self._make_folder(path.parent)
            self._stage(path, None, Folder(0o777 & ~UMASK))
        elif not isinstance(entry, Folder):
            raise SaysoError(f"{self.name(path)} is not a folder.")

    def _holds_anything(self, folder: Path) -> bool:
        place = self.tree.locate(folder)
        names = os.listdir(place) if place.is_dir() else []
        present = {str(folder / name): True for name in names}
        inside = (path for path in self._entries if os.path.dirname(path) == str(folder))
        present |= {path: self._entries[path] is not None for path in inside}
        return any(present.values())

    def _stage(self, path: Path, before: Entry, after: Entry) -> None:
        self.guard.check(path, write=True)
        self._check_writable(path, keeps_file=isinstance(before, File) and after is not None)
        self._entries[str(path)] = after
        self._staged.append(Change(str(path), before, after))

    def _check_writable(self, path: Path, *, keeps_file: bool) -> None:
        """Spare the user a review of a write that the system would refuse."""
        for needed in (path, path.parent) if keeps_file else (path.parent,):
            place = self.tree.locate(needed)
            if place.exists() and not os.access(place, os.W_OK):
                name = "The project folder" if needed == self.guard.project else self.name(needed)
                raise SaysoError(f"{name} is read-only.")
