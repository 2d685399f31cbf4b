"""Commits a Changeset to the user's repository, through an index of its own.

The working files are never written, and what the user has staged stays staged.
"""

import os
import shutil
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from pathlib import Path

from ..blobs import MAX_BLOB_BYTES, BlobStore
from ..cancel import CancelToken
from ..changeset import Change, Changeset, Entry, File, Link
from ..errors import SaysoError
from ..folders import temporary_folder
from ..merge import merge_change
from .runner import Git

TIMEOUT = 600

_UNDER_WAY = {
    "MERGE_HEAD": "A merge",
    "CHERRY_PICK_HEAD": "A cherry-pick",
    "REVERT_HEAD": "A revert",
    "rebase-merge": "A rebase",
    "rebase-apply": "A rebase",
    "index.lock": "Another git command",
}
_LINK, _SUBMODULE = "120000", "160000"


def as_git_keeps(entry: Entry) -> File | Link | None:
    """Git keeps no folders, and one bit of a mode."""
    if isinstance(entry, File):
        return File(entry.blob, 0o755 if entry.mode & 0o100 else 0o644)
    return entry if isinstance(entry, Link) else None


class Committer:
    """Makes commits. Paths are absolute, and entries hold a file as a checkout would write it."""

    def __init__(
        self, project: Path, blobs: BlobStore, env: Mapping[str, str], cancel: CancelToken
    ) -> None:
        self._blobs = blobs
        self._git = Git(
            project, dict(env), timeout=TIMEOUT, max_bytes=MAX_BLOB_BYTES, cancel=cancel
        )
        self.root = self._git.folder = Path(self._git.text("rev-parse", "--show-toplevel"))
        # Each starts git for one file, and most files are asked about several times.
        self._entry, self._index_row = cache(self._read_entry), cache(self._write_row)

    def head(self) -> str | None:
        return self._git.text("rev-list", "-1", "--ignore-missing", "HEAD", "--") or None

    def check_idle(self) -> None:
        folder = Path(self._git.text("rev-parse", "--absolute-git-dir"))
        for name, what in _UNDER_WAY.items():
            if (folder / name).exists():
                raise SaysoError(f"{what} is under way ({folder / name}). Finish it first.")

    def uncommitted(self) -> set[str]:
        """Without what is ignored, or lies in another repository."""
        flags = "--porcelain", "-z", "--untracked-files=all", "--no-renames"
        records = self._git.text("--no-optional-locks", "status", *flags).split("\0")
        return {str(self.root / record[3:]) for record in records if record}

    def subjects(self, count: int) -> str:
        flags = "--format=%s", "--no-show-signature", "--ignore-missing"
        return self._git.text("log", f"-{count}", *flags, "HEAD", "--")

    def committed(self, commit: str | None, paths: Collection[str]) -> dict[str, Entry]:
        if not (commit and paths):
            return {}
        rows = self._rows(paths, "ls-tree", "-r", "-z", commit)
        return {path: self._entry(path, mode, oid) for path, (mode, _, oid) in rows}

    def commit(self, changes: Changeset, parent: str | None, message: str) -> tuple[str, str]:
        """Runs git's hooks. Returns the commit, and as a diff what a hook changed in it."""
        self.check_idle()
        if self.head() != parent:
            raise SaysoError("HEAD has moved in the meantime.")
        with temporary_folder("sayso-commit-") as scratch:
            index = {"GIT_INDEX_FILE": f"{scratch}/index"}
            if parent:
                self._fill(index, parent)
            self._stage(changes, index)
            tree = self._git.text("write-tree", env=index)
            # Housekeeping goes on in the background, where it would be ended half done.
            no_gc = "-c", "gc.auto=0", "-c", "maintenance.auto=false"
            text = message.encode(errors="replace")
            try:
                self._git.output(*no_gc, "commit", "--quiet", "--file=-", data=text, env=index)
            except BaseException:
                # Interrupted in a post-commit hook, git has already made the commit.
                self._git.cancel = CancelToken()
                if (made := self.head()) == parent or self._tree_of(made) != tree:
                    raise
        self._git.cancel = CancelToken()  # What is left is short, and must not be left half done.
        made = self._git.text("rev-parse", "HEAD")
        return made, self._git.output("diff-tree", "-p", tree, made).decode(errors="replace")

    def move_head(self, old: str | None, new: str | None) -> None:
        """Fails unless HEAD is still at `old`."""
        target = ("HEAD", new) if new else ("-d", "HEAD")
        self._git.output("update-ref", "-m", "sayso: /commit", *target, old or "")

    def catch_up_index(self, parent: str | None, commit: str) -> list[str]:
        """Merge the commit into the user's index. Returns the paths where the two clash."""
        flags = "-r", "-z", "--root", "--name-only", "--no-commit-id"
        names = self._git.text("diff-tree", *flags, commit).split("\0")
        paths = [str(self.root / name) for name in names if name]
        old, new = self.committed(parent, paths), self.committed(commit, paths)
        rows = self._rows(paths, "ls-files", "--stage", "-z")
        staged = {path: self._entry(path, mode, oid) for path, (mode, oid, _) in rows}
        merged, clashes = list[Change](), list[str]()
        for path in paths:
            before, now = old.get(path), staged.get(path)
            if before is None and isinstance(now, File) and not self._blobs.get(now.blob):
                before = now  # What `git add --intent-to-add` leaves.
            try:
                after = merge_change(Change(path, before, new.get(path)), now, self._blobs)
                merged.append(Change(path, now, after))
            except SaysoError:
                clashes.append(path)
        self._stage(Changeset.of(merged), {})
        return clashes

    def _fill(self, index: Mapping[str, str], commit: str) -> None:
        """From a copy of the user's index, without whose file times git would read every file."""
        git, own = self._git, self._git.index_path()
        if own.exists():
            shutil.copy2(own, index["GIT_INDEX_FILE"])
            # An empty file would keep the mark of `git add --intent-to-add`, and so be deleted.
            flags = "--cached", "--ita-invisible-in-index", "--diff-filter=D", "--name-only", "-z"
            marked = git.output("diff-index", *flags, commit, "--", env=index)
            git.output("update-index", "--force-remove", "-z", "--stdin", data=marked, env=index)
        git.output("read-tree", "--reset", "-i", "--no-recurse-submodules", commit, env=index)

    def _tree_of(self, commit: str | None) -> str:
        return self._git.text("rev-parse", f"{commit}^{{tree}}")

    def _stage(self, changes: Changeset, env: Mapping[str, str]) -> None:
        gone = (self._name(change.path) for change in changes if change.after is None)
        if names := "".join(f"{name}\0" for name in gone):
            flags = "--force-remove", "-z", "--stdin"
            self._git.output("update-index", *flags, data=os.fsencode(names), env=env)
        rows = "".join(self._index_row(c.path, c.after) for c in changes if c.after)
        self._git.output("update-index", "-z", "--index-info", data=os.fsencode(rows), env=env)

    def _write_row(self, path: str, after: Entry) -> str:
        name = self._name(path)
        if isinstance(after, File):
            mode, data = f"100{after.mode:o}", self._blobs.get(after.blob)
            filters = f"--path={name}"
        else:
            assert isinstance(after, Link)
            mode, data, filters = _LINK, os.fsencode(after.target), "--no-filters"
        oid = self._git.text("hash-object", "-w", "--stdin", filters, data=data)
        return f"{mode} {oid}\t{name}\0"

    def _rows(self, paths: Collection[str], *command: str) -> Iterable[tuple[str, list[str]]]:
        listed = self._git.text("--literal-pathspecs", *command, "--", *map(self._name, paths))
        for record in filter(None, listed.split("\0")):
            fields, _, name = record.partition("\t")
            if (path := str(self.root / name)) in paths and not fields.startswith(_SUBMODULE):
                yield path, fields.split()

    def _read_entry(self, path: str, mode: str, oid: str) -> Entry:
        if mode == _LINK:
            return Link(os.fsdecode(self._git.output("cat-file", "blob", oid)))
        data = self._git.output("cat-file", "--filters", f"--path={self._name(path)}", oid)
        return as_git_keeps(File(self._blobs.put(data), int(mode, 8)))

    def _name(self, path: str) -> str:
        return str(Path(path).relative_to(self.root))
