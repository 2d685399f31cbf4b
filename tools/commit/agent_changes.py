"""Separates the agent's changes from the user's, by replaying them onto the last commit."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from ...agent.events import ChangesApplied, Event
from ...workspace.blobs import BlobStore
from ...workspace.cancel import CancelToken
from ...workspace.changeset import Change, Changeset, Entry, File
from ...workspace.diff import diff_change, name_some
from ...workspace.errors import SaysoError
from ...workspace.folds.renames import find_renames
from ...workspace.git.commit import Committer, as_git_keeps
from ...workspace.git.repository import root_of
from ...workspace.merge import merge_change
from ...workspace.workspace import Workspace

MAX_FILES = 300
_MAX_OTHERS = 100
"""Of the user's own uncommitted files, so many are compared with what commands wrote."""
_MIN_LINE = 6

_CARRYING = "These hold lines that you have not committed in another file"
_TANGLED = "Left out, as the changes cannot be parted from your uncommitted work"
_NESTED = "Left out, as they lie in another repository"
_DOUBTFUL = "Changes from before the last commit no longer fit, and are left out"
_OVERWRITTEN = "Changed since in the same places, and committed as the agent left them"
_BY_COMMANDS = "Changed while a command ran, perhaps by you"
_WARNINGS = _CARRYING, _TANGLED, _NESTED, _DOUBTFUL, _OVERWRITTEN, _BY_COMMANDS


@dataclass(frozen=True, slots=True)
class _Step:
    change: Change
    head: str | None
    by_command: bool


@dataclass(frozen=True, slots=True)
class OwnChanges:
    head: str | None
    changeset: Changeset
    """From the files as `head` has them."""
    warnings: tuple[str, ...]


def own_changes(events: Iterable[Event], workspace: Workspace, git: Committer) -> OwnChanges:
    return _Separation(_steps(events), workspace, git).run()


class _Separation:
    def __init__(self, every: dict[str, list[_Step]], workspace: Workspace, git: Committer) -> None:
        self._every, self._workspace, self._git = every, workspace, git
        self._uncommitted, self._head, self._blobs = git.uncommitted(), git.head(), workspace.blobs
        self._steps = {path: each for path, each in every.items() if path in self._uncommitted}
        if (size := len(self._steps)) > MAX_FILES:
            raise SaysoError(f"{size:,} files have changed, and /commit takes {MAX_FILES}.")
        self._old_names = self._moves()
        self._committed = git.committed(self._head, {*self._steps, *self._old_names.values()})
        self._bases = dict(self._committed)
        """What each file's steps are replayed on."""
        self._changes: dict[str, Change] = {}
        self._named: dict[str, list[str]] = {warning: [] for warning in _WARNINGS}

    def run(self) -> OwnChanges:
        for new, old in self._old_names.items():
            self._follow_move(old, new)
        for path, steps in self._steps.items():
            self._replay_file(path, steps)
        self._look_for_users_lines()
        root, root_at = self._git.root, cache(root_of)
        recent = (path for path, steps in self._every.items() if steps[-1].head == self._head)
        self._named[_NESTED] += (
            p for p in recent if root in (root_at(Path(p).parent) or root).parents
        )
        project = self._workspace.project
        said = (
            f"{what}: {name_some(paths, project)}." for what, paths in self._named.items() if paths
        )
        return OwnChanges(self._head, Changeset.of(self._changes.values()), tuple(said))

    def _moves(self) -> dict[str, str]:
        """By new path the old one, of the files that the agent has moved since the last commit."""
        lasts = (each[-1] for each in self._every.values())
        firsts = (each[0] for each in self._steps.values())
        gone = [
            step.change
            for step in lasts
            if step.head == self._head and not step.change.after
            if isinstance(before := step.change.before, File) and self._blobs.has_bytes(before.blob)
        ]
        come = [s.change for s in firsts if s.head == self._head and not s.change.before]
        diffs = (
            [diff_change(c, self._blobs, Path()) for c in (*gone, *come)] if gone and come else []
        )
        found = find_renames(diffs, {}, CancelToken())
        return {d.change.path: found[d.name].change.path for d in diffs if d.name in found}

    def _follow_move(self, old: str, new: str) -> None:
        """The user's own lines go along with a moved file, so it is replayed from its old name."""
        (*earlier, gone), (come, *later) = self._every[old], self._steps[new]
        if gone.change.before == (base := self._committed.get(old)):
            return
        joint = replace(come, change=Change(new, gone.change.before, come.change.after))
        chain = [*earlier, joint, *later]
        with suppress(SaysoError):
            if base and _replay(chain, base, self._head, self._blobs):
                self._steps[new], self._bases[new] = chain, base
                self._steps[old] = [replace(gone, change=Change(old, base, None))]
                return
        self._named[_TANGLED] += old, new
        self._steps.pop(old, None)
        del self._steps[new]

    def _replay_file(self, path: str, steps: Sequence[_Step]) -> None:
        start, base, blobs = self._committed.get(path), self._bases.get(path), self._blobs
        if (now := as_git_keeps(self._workspace.tree.entry(Path(path), blobs))) == start:
            return
        try:
            after, skipped = _replay(steps, base, self._head, blobs)
        except SaysoError:
            self._named[_TANGLED].append(path)
            return
        if skipped and after != now:
            self._named[_DOUBTFUL].append(path)
        if after != start:
            self._changes[path] = Change(path, start, after)
            if not _is_in(now, Change(path, base, after), blobs):
                self._named[_OVERWRITTEN].append(path)
            if any(step.by_command and step.head == self._head for step in steps):
                self._named[_BY_COMMANDS].append(path)

    def _look_for_users_lines(self) -> None:
        """A command may have copied them to another file, or moved them."""
        written, tangled = [*self._named[_BY_COMMANDS]], {*self._named[_TANGLED]}
        users = self._users_lines() if written else {}
        for path in written:
            before, after = self._bases.get(path), self._changes[path].after
            added = _lines(after, self._blobs) - _lines(before, self._blobs)
            sources = {other for other, lines in users.items() if not added.isdisjoint(lines)}
            if sources & tangled:  # Else half of a move would be committed.
                del self._changes[path]
                self._named[_BY_COMMANDS].remove(path)
                self._named[_TANGLED].append(path)
            elif sources - {path}:
                self._named[_CARRYING].append(path)

    def _users_lines(self) -> dict[str, set[bytes]]:
        """By file, the lines that were neither committed nor the agent's."""
        firsts = {p: each[0] for p, each in self._every.items() if p in self._uncommitted}
        found = {
            p: _lines(s.change.before, self._blobs)
            for p, s in firsts.items()
            if s.head == self._head
        }
        others = sorted(self._uncommitted - self._every.keys())[:_MAX_OTHERS]
        for path in others:
            with suppress(SaysoError, OSError):
                if not self._workspace.guard.objection(Path(path)):
                    found[path] = _telling(self._workspace.tree.read(Path(path)))
        committed = self._committed | self._git.committed(self._head, others)
        known = set[bytes]().union(*(_lines(entry, self._blobs) for entry in committed.values()))
        return {path: lines - known for path, lines in found.items()}


def _steps(events: Iterable[Event]) -> dict[str, list[_Step]]:
    """Changes that follow on from one another, under one HEAD, become one step."""
    steps: dict[str, list[_Step]] = {}
    head = None
    for event in events:
        if isinstance(event, ChangesApplied):
            head = head if event.source == "user" else event.head  # That kind records none.
            for change in event.shown:
                kept = Change(change.path, as_git_keeps(change.before), as_git_keeps(change.after))
                step = _Step(kept, head, event.source == "command")
                own = steps.setdefault(change.path, [])
                if own and own[-1].head == head and own[-1].change.after == kept.before:
                    last = own.pop()
                    joined = replace(kept, before=last.change.before)
                    step = _Step(joined, head, step.by_command or last.by_command)
                own.append(step)
    return steps


def _lines(entry: Entry, blobs: BlobStore) -> set[bytes]:
    with suppress(SaysoError):
        return _telling(blobs.get(entry.blob)) if isinstance(entry, File) else set()
    return set()


def _telling(data: bytes) -> set[bytes]:
    return {line for line in map(bytes.strip, data.splitlines()) if len(line) >= _MIN_LINE}


def _replay(
    steps: Sequence[_Step], start: Entry, head: str | None, blobs: BlobStore
) -> tuple[Entry, bool]:
    """The file with the steps in it, and whether any had to be skipped."""
    # Whatever came before a step that began from the committed file is dealt with.
    first = max((i for i, step in enumerate(steps) if step.change.before == start), default=0)
    entry, skipped = start, False
    for step in steps[first:]:
        try:
            if step.change.before != step.change.after:
                entry = merge_change(step.change, entry, blobs)
        except SaysoError:
            if step.head == head:
                raise
            skipped = True  # Most likely it was committed, and later built upon.
    return entry, skipped


def _is_in(entry: Entry, change: Change, blobs: BlobStore) -> bool:
    try:
        return merge_change(change, entry, blobs) == entry
    except SaysoError:
        return False
