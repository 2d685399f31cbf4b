"""Opens a change for review: uncommitted work, revisions, a pull request or a patch.

Nothing here writes to the working tree, the index, the refs or the repository's objects.
"""

import math
import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import takewhile
from pathlib import Path
from typing import Self

from ..cancel import CancelToken
from ..changeset import Change, Changeset, Entry, File, Link
from ..errors import SaysoError
from ..processes.environment import child_environment
from ..processes.piped import run_piped
from ..processes.programs import find_program, outside_path
from .checkout import Checkout
from .objects import HeldBlobs, NoRepository, ObjectReader
from .patch_source import commits_apart, patch_source
from .patches import MAX_PATCH_BYTES
from .runner import Git
from .source import Commit, Source, narrowed, path_in

_PATCHES = (".patch", ".diff", ".mbox", ".eml")
_UNSHALLOW = "This is a shallow clone: `git fetch --unshallow` brings the rest of its history."


class Sources:
    """What it opens can be read until it is closed. Every method may wait on git."""

    def __init__(self, folder: Path, cancel: CancelToken) -> None:
        self._folder, self._cancel = folder, cancel
        self._scratch = tempfile.TemporaryDirectory(prefix="sayso-diff-")
        self._ids = cache(self._find_ids)
        self.has_strangers = False
        """Whether it has opened a pull request or a patch, whose code may be anybody's."""

    def close(self) -> None:
        self._scratch.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def _reader(self) -> ObjectReader:
        return ObjectReader(self._folder, Path(self._scratch.name), self._cancel)

    def uncommitted(self) -> Source:
        """New files too, unless git ignores them."""
        return self._to_working_tree("Uncommitted work", self._head())

    def staged(self) -> Source:
        return self._between("Staged changes", self._head(), self._reader.staged_tree())

    def named(self, words: Sequence[str], paths: Sequence[str] = ()) -> Source:
        """`words` are as for `git diff`: up to two revisions, and then more of the `paths`."""
        revisions = [*takewhile(self._ids, words[:2])]
        if words and not revisions and not self._is_path(words[0]):
            revisions = [words[0]]
        source = self.revisions("..".join(revisions)) if revisions else self.uncommitted()
        return self.narrowed(source, [*words[len(revisions) :], *paths])

    def narrowed(self, source: Source, paths: Sequence[str]) -> Source:
        return narrowed(source, paths, self._folder)

    def _is_path(self, word: str) -> bool:
        is_there = os.path.lexists(self._folder / word) and not word.lower().endswith(_PATCHES)
        return is_there or "*" in word or word.startswith(":")

    def _find_ids(self, what: str) -> list[str]:
        ran = None if what.startswith("-") else self._reader.git.run("rev-parse", what, "--")
        return ran.output.decode().split()[:-1] if ran and not ran.status else []

    def revisions(self, what: str) -> Source:
        """As for `git diff`: a lone revision is compared with the working tree."""
        ids = self._ids(what)
        tips = [id for id in ids if not id.startswith("^")]
        bases = [id[1:] for id in ids if id.startswith("^")]
        if not tips:
            is_file = os.path.isfile(self._folder / what)
            hint = f" To read a patch, use `sayso diff - < {what}`." if is_file else ""
            raise self._lacking(f"Unknown revision: {what}.{hint}")
        if bases:
            source = self._between(what, bases[0], tips[0])
            return replace(source, commits=cache(partial(self._commits, tips[0], bases)))
        if len(tips) > 1:
            raise self._lacking(f"The two sides of {what} have no commit in common.")
        if what.endswith("^!"):
            return self._commit(what, tips[0], "")
        source = self._to_working_tree(f"Changes since {what}", tips[0])
        return replace(source, commits=cache(partial(self._commits, "HEAD", tips)))

    def pull_request(self, number: int) -> Source:
        self.has_strangers = True
        title, git = f"Pull request {number}", self._reader.git
        try:
            patch = patch_from_gh(self._reader.root, number, self._cancel)
        except SaysoError as without_gh:
            try:
                base, tip = _fetch_pull_request(git, number)
            except SaysoError as error:
                raise SaysoError(f"{error}\n{without_gh}") from None
            if git.run("merge-base", base, tip).status:
                raise self._lacking(f"{title} has no commit in common with its base.") from None
            source = replace(self.revisions(f"{base}...{tip}"), title=title)
            merged = () if source.changeset else ("Its base already has all of it.",)
            return replace(source, notes=merged)

        def commits() -> Sequence[Commit]:
            series = patch_from_gh(self._reader.root, number, self._cancel, "--patch")
            return commits_apart(series, self._reader.root, self._reader)

        return replace(self.patch(patch), title=title, commits=cache(commits))

    def patch(self, data: bytes) -> Source:
        """It needs no repository, and no base. Where there is one, it shows whole files."""
        self.has_strangers = True
        try:
            return patch_source(data, self._reader.root, self._reader)
        except NoRepository:
            return patch_source(data, self._folder, None)

    def from_working_tree(self, source: Source) -> Changeset:
        """What makes the working tree into the one that `source` starts from. A patch has none."""
        if not source.base:
            return Changeset()
        return self._between("", self._reader.working_tree()[0], source.base).changeset

    def checkout(self, source: Source) -> Checkout:
        try:
            reader = self._reader
        except NoRepository:
            reader = None
        return Checkout(source, reader, is_strangers=self.has_strangers)

    def _lacking(self, message: str) -> SaysoError:
        return SaysoError(f"{message} {_UNSHALLOW}" if self._reader.shallow_commits() else message)

    def _head(self) -> str:
        return self._reader.head() or self._reader.empty_tree()

    def _to_working_tree(self, title: str, base: str) -> Source:
        tree, notes = self._reader.working_tree()
        return replace(self._between(title, base, tree), notes=tuple(notes), ends_on_disk=True)

    def _commits(self, tip: str, bases: Sequence[str]) -> list[Commit]:
        span = "--reverse", "--topo-order", tip, "--not", *bases, "--"
        listed = self._reader.git.text("rev-list", "--format=%H %P%x00%s", *span)
        commits: list[Commit] = []
        for ids, _, subject in (row.partition("\0") for row in listed.split("\n") if "\0" in row):
            id, parent, *_ = ids.split(" ")
            commits.append(Commit(id, subject, partial(self._commit, subject, id, parent)))
        return commits

    def _commit(self, title: str, id: str, parent: str) -> Source:
        if not parent and id in self._reader.shallow_commits():
            raise self._lacking(f"The parent of {id[:8]} is missing.")
        return self._between(title, parent or self._reader.empty_tree(), id)

    def _between(self, title: str, base: str, tip: str) -> Source:
        reader, blobs = self._reader, HeldBlobs(self._reader)
        flags = "-r", "-z", "--no-renames", "--ignore-submodules=none"
        ran = reader.git.run("diff-tree", *flags, base, tip, "--")
        if ran.status or ran.errors.startswith("error:"):
            raise self._lacking(f"Unknown revision in {title}. Git says: {ran.errors}")
        fields = os.fsdecode(ran.output).split("\0")
        rows = [(fields[n + 1], *fields[n][1:].split()) for n in range(0, len(fields) - 1, 2)]
        blobs.expect(row[n + 2] for row in rows for n in (1, 2) if row[n] == "120000")
        changes = (
            Change(path_in(reader.root, name), _entry(a, old, blobs), _entry(b, new, blobs))
            for name, a, b, old, new, _ in rows
        )
        search = partial(reader.search, tip)
        source = Source(title, reader.root, Changeset.of(changes), blobs, search=search, base=base)
        entries = (entry for _, change in source.files() for entry in (change.before, change.after))
        blobs.expect(entry.blob for entry in entries if isinstance(entry, File))
        return source


def _entry(mode: str, id: str, blobs: HeldBlobs) -> Entry:
    if mode == "120000":
        return Link(os.fsdecode(blobs.get(id)))
    if mode == "160000":  # As git shows a submodule.
        return File(blobs.put(f"Subproject commit {id}\n".encode()), 0o644)
    return File(id, int(mode, 8) & 0o777) if int(mode) else None


def patch_from_gh(root: Path, number: int, cancel: CancelToken, *flags: str) -> bytes:
    env = {**child_environment(), "PATH": outside_path()}  # For the git that it runs.
    if not (gh := find_program("gh")):
        raise SaysoError("gh is not installed.")
    argv = [gh, "pr", "diff", str(number), "--color=never", *flags]
    limit = MAX_PATCH_BYTES + 1
    ran = run_piped(argv, b"", folder=root, env=env, timeout=math.inf, limit=limit, cancel=cancel)
    if ran.status:
        raise SaysoError(f"gh failed with {ran.failure}")
    return ran.output


def _fetch_pull_request(git: Git, number: int) -> tuple[str, str]:
    """The branch that it would go into, and its last commit. No ref is written."""
    remotes = git.text("remote").split()
    if not remotes:
        raise SaysoError("This repository has no remote to get a pull request from.")
    failures: list[str] = []
    # A fork's pull requests are those of the repository that it was forked from.
    for remote in [name for name in ("upstream", "origin") if name in remotes] or remotes:
        places = [f"refs/{kind}/{number}" for kind in ("pull", "merge-requests")]
        ran = git.run("ls-remote", "--", remote, "HEAD", *(f"{place}/*" for place in places))
        rows = (row.partition("\t") for row in ran.output.decode(errors="replace").splitlines())
        ids = {name: id for id, _, name in rows}
        if not (place := next((place for place in places if f"{place}/head" in ids), None)):
            unreached = f"Could not reach {remote}: {ran.errors}"
            failures.append(unreached if ran.status else f"{remote} has no pull request {number}.")
            continue
        # The service's trial merge names the true base, which need not be the default branch.
        base = f"{place}/merge" if f"{place}/merge" in ids else "HEAD"
        if base not in ids:
            raise SaysoError(f"{remote} has no default branch to compare the pull request with.")
        flags = "--quiet", "--no-write-fetch-head", "--no-tags", "--no-recurse-submodules"
        git.output("fetch", *flags, "--no-prune", "--refmap=", "--", remote, f"{place}/head", base)
        return ids[base] + ("" if base == "HEAD" else "^"), ids[f"{place}/head"]
    raise SaysoError(" ".join(failures))
