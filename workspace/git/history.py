"""Describes new commits, stashes and staged files for a review.

Whatever they hold that the review's Changeset does not show is written out as a diff.
"""

import difflib
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ..blobs import blob_id
from ..changeset import Changeset, Entry, File, Link
from ..errors import SaysoError
from ..wording import count
from .changes import HEAD, GitChange, GitChanges, name_ref, split_head
from .objects import read_blobs
from .refs import Refs
from .runner import Git

MAX_COMMITS_NAMED = 5
MAX_SHOWN_LINES = 5_000
_DIFF = ("--root", "-r", "--diff-merges=first-parent", "--ignore-submodules=none")


@dataclass(frozen=True, slots=True)
class History:
    summary: tuple[str, ...] = ()
    """A line for each commit, and for each thing that needs a look."""
    details: tuple[str, ...] = ()
    """Whole messages, and the diffs."""
    paths: frozenset[str] = frozenset()
    """The files that the commits or the index change. Stashes do not count."""
    files: GitChanges = ()
    """Each version of a file that a commit, a stash or the index brings."""


@dataclass(frozen=True, slots=True)
class _Commit:
    id: str
    message: str
    files: list[GitChange]
    """Against its first parent, in the form of changes to the index."""


def read_history(git: Git, changes: GitChanges, real: Refs, shown: Changeset) -> History:
    """`git` runs at the repository's root. Raises SaysoError if an object is missing."""
    require_objects(git, changes)
    tips = [id for c in changes if c.kind in ("ref", "head") and (id := c.object(after=True))]
    old = [id for c in changes if c.kind in ("ref", "head") and (id := c.object(after=False))]
    commits = _read_commits(git, tips, old)
    staged = [change for change in changes if change.kind == "index"]
    holders = [(f"Commit {commit.id[:8]}", commit.message, commit.files) for commit in commits]
    for stash in (c for c in changes if c.kind == "stash" and c.after is not None):
        parts = _read_commits(git, [stash.name], [*tips, *old, *real.stash.keys() - {stash.name}])
        files = dict.fromkeys(file for part in parts for file in part.files)
        holders.append((f"Stash {stash.name[:8]}", stash.after or "", [*files]))
    committed = {(file.name, file.after) for commit in commits for file in commit.files}
    holders.append(("The index", "", [c for c in staged if (c.name, c.after) not in committed]))

    summary = [f"Commit {c.id[:8]}: {c.message.partition(chr(10))[0]}" for c in commits]
    if len(summary) > MAX_COMMITS_NAMED:
        summary[MAX_COMMITS_NAMED:] = [
            f"And {count(len(summary) - MAX_COMMITS_NAMED, 'more commit')}."
        ]
    in_review = {
        GitChange(
            "index",
            os.path.relpath(c.path, git.folder),
            index_value(c.before),
            index_value(c.after),
        )
        for c in shown
    }
    details: list[str] = []
    beyond: list[GitChange] = []
    for title, message, files in holders:
        unseen = [file for file in files if file not in in_review]
        if unseen or title != "The index":
            details += [title, *(f"    {line}" for line in message.splitlines())]
        if unseen and len(details) < MAX_SHOWN_LINES:
            details += _diffs(git, unseen, MAX_SHOWN_LINES - len(details))
        elif unseen:
            details += (f"{file.name}: too much to show" for file in unseen)
        beyond += unseen
    if names := sorted({file.name for file in beyond}):
        some = ", ".join(names[:5]) + f" and {len(names) - 5:,} more" * (len(names) > 5)
        summary.append(f"Git also holds changes that the files' diff does not show: {some}.")
    summary += _left_behind(git, changes, real)
    paths = {file.name for file in (*staged, *(f for commit in commits for f in commit.files))}
    changed = frozenset(f"{git.folder / path}" for path in paths)
    brought = tuple(file for _, _, files in holders for file in files)
    return History(tuple(summary), tuple(details), changed, brought)


def require_objects(git: Git, changes: Iterable[GitChange]) -> None:
    wanted = "".join(f"{id}\n" for change in changes if (id := change.object(after=True)))
    found = git.text("cat-file", "--batch-check=%(objecttype)", data=wanted.encode())
    if set(found.splitlines()) - {"blob", "tree", "commit", "tag"}:
        raise SaysoError("some of the commits or files are missing from the repository")


def _read_commits(git: Git, tips: Iterable[str], known: Iterable[str]) -> list[_Commit]:
    """What `tips` lead to, and neither `known` nor any ref does. The oldest first."""
    revisions = "".join([*(f"{id}\n" for id in tips), *(f"^{id}\n" for id in known)])
    order = ("--reverse", "--topo-order", "--ignore-missing")
    ids = git.output("rev-list", *order, "--stdin", "--not", "--all", data=revisions.encode())
    form = ("--stdin", "--always", "-z", "--format=%H%x00%B")
    fields = git.text("diff-tree", *_DIFF, *form, data=ids).split("\0") if ids else []
    commits: list[_Commit] = []
    for first, second in zip(fields[::2], fields[1::2], strict=False):
        if first.lstrip().startswith(":"):
            old_mode, mode, old, new, _ = first.lstrip()[1:].split()
            before = f"{old_mode} {old}" if int(old_mode) else None
            after = f"{mode} {new}" if int(mode) else None
            commits[-1].files.append(GitChange("index", second, before, after))
        else:
            commits.append(_Commit(first.strip(), second.strip(), []))
    return commits


def _left_behind(git: Git, changes: GitChanges, real: Refs) -> Iterator[str]:
    """A line for each ref, or detached HEAD, that gives up commits which no other has."""
    refs = [change for change in changes if change.kind == "ref"]
    after = real.refs | {change.name: change.after for change in refs}
    leaving = [(f"The {name_ref(ref.name)}", ref.before, "") for ref in refs if ref.before]
    for head in (change for change in changes if change.kind == "head"):
        if split_head(head.before)[0] == HEAD:
            leaving.append(("The detached HEAD", head.object(after=False), head.object(after=True)))
    for name, old, new in leaving:
        others = "".join(f"^{id}\n" for id in (*after.values(), new) if id)
        revisions = f"{old}\n{others}".encode()
        if lost := int(
            git.text("rev-list", "--count", "--ignore-missing", "--stdin", data=revisions)
        ):
            yield f"{name} gives up {count(lost, 'commit')} that no other has."


def index_value(entry: Entry) -> str | None:
    """A file's mode and object, as the index would have them."""
    if isinstance(entry, File):
        return f"{'100755' if entry.mode & 0o100 else '100644'} {entry.blob}"
    return f"120000 {blob_id(os.fsencode(entry.target))}" if isinstance(entry, Link) else None


def _diffs(git: Git, files: Sequence[GitChange], room: int) -> list[str]:
    ids = {id for file in files for side in (False, True) if (id := file.object(after=side))}
    blobs = read_blobs(git, sorted(ids))
    lines: list[str] = []
    for file in files:
        old, new = (blobs.get(file.object(after=side), b"") for side in (False, True))
        old_mode, mode = ((side or "none").split()[0] for side in (file.before, file.after))
        lines.append(file.name + f" (mode {old_mode} to {mode})" * (old_mode != mode))
        if b"\0" in old or b"\0" in new:
            lines.append(f"Binary, {len(old):,} to {len(new):,} bytes")
        elif max(old.count(b"\n"), new.count(b"\n")) > MAX_SHOWN_LINES * 4 or len(lines) > room:
            lines.append("Too much to show")
        else:
            texts = (side.decode(errors="replace").splitlines() for side in (old, new))
            lines += [*difflib.unified_diff(next(texts), next(texts), lineterm="")][2:]
    return lines
