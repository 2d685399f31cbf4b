"""Separates the agent's changes from the user's, by replaying them onto the last commit."""

from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ...agent.events import ChangesApplied, Event
from ...workspace.blobs import BlobStore
from ...workspace.cancel import CancelToken
from ...workspace.changeset import Change, Changeset, Entry, File
from ...workspace.diff import diff_change, name_some
from ...workspace.errors import SaysoError
from ...workspace.folds.renames import find_renames
from ...workspace.git.commit import Committer, as_git_keeps
from ...workspace.merge import merge_change
from ...workspace.workspace import Workspace

MAX_FILES = 300
_MAX_OTHERS = 100
"""Of the user's own uncommitted files, so many are compared with what commands wrote."""
_MIN_LINE = 6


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
    uncommitted, head, blobs = git.uncommitted(), git.head(), workspace.blobs
    every = _steps(events)
    steps = {path: each for path, each in every.items() if path in uncommitted}
    if len(steps) > MAX_FILES:
        raise SaysoError(f"{len(steps):,} files have changed, and /commit takes {MAX_FILES}.")
    moves = _moves(every, steps, head, workspace)
    committed, changes = git.committed(head, {*steps, *moves.values()}), list[Change]()
    tangled, doubtful, overwritten, by_commands = (list[str]() for _ in range(4))
    bases = dict(committed)
    for new, old in moves.items():
        # The user's own lines go along with a moved file, so it is replayed from its old name.
        (*earlier, gone), (come, *later) = every[old], steps[new]
        joint = replace(come, change=Change(new, gone.change.before, come.change.after))
        if gone.change.before == committed.get(old):
            continue
        if _replays(chain := [*earlier, joint, *later], committed.get(old), head, blobs):
            steps[new], bases[new] = chain, committed[old]
            steps[old] = [replace(gone, change=Change(old, committed[old], None))]
        else:
            tangled += old, new
            steps = {path: each for path, each in steps.items() if path not in (old, new)}
    for path, its_steps in steps.items():
        start, now = committed.get(path), as_git_keeps(workspace.tree.entry(Path(path), blobs))
        if now == start:
            continue
        try:
            after, skipped = _replay(its_steps, bases.get(path), head, blobs)
        except SaysoError:
            tangled.append(path)
            continue
        doubtful += [path] * (skipped and after != now)
        if after != start:
            changes.append(Change(path, start, after))
            overwritten += [path] * (not _is_in(now, Change(path, bases.get(path), after), blobs))
            by_commands += [path] * any(s.by_command and s.head == head for s in its_steps)
    holders = [change for change in changes if change.path in by_commands]
    own_lines = _users_lines(every, uncommitted, head, workspace, git) if holders else {}
    carrying: list[str] = []
    for change in holders:
        added = _lines(change.after, blobs) - _lines(bases.get(change.path), blobs)
        sources = {path for path, lines in own_lines.items() if not added.isdisjoint(lines)}
        if not sources.isdisjoint(tangled):  # Else half of a move would be committed.
            tangled.append(change.path)
            changes.remove(change)
            by_commands.remove(change.path)
        elif sources - {change.path}:
            carrying.append(change.path)
    warnings = (
        ("These hold lines that you have not committed in another file", carrying),
        ("Left out, as the changes cannot be parted from your uncommitted work", tangled),
        ("Changes from before the last commit no longer fit, and are left out", doubtful),
        ("Changed since in the same places, and committed as the agent left them", overwritten),
        ("Changed while a command ran, perhaps by you", by_commands),
    )
    said = (f"{what}: {name_some(paths, workspace.project)}." for what, paths in warnings if paths)
    return OwnChanges(head, Changeset.of(changes), tuple(said))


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


def _moves(
    every: Mapping[str, Sequence[_Step]],
    uncommitted: Container[str],
    head: str | None,
    workspace: Workspace,
) -> dict[str, str]:
    """By new path the old one, of the files that the agent has moved since the last commit."""

    def is_saved(entry: Entry) -> bool:
        return isinstance(entry, File) and workspace.blobs.has_bytes(entry.blob)

    lasts, firsts = ([each[n] for each in every.values() if each[n].head == head] for n in (-1, 0))
    gone = [s.change for s in lasts if not s.change.after and is_saved(s.change.before)]
    come = [s.change for s in firsts if not s.change.before and s.change.path in uncommitted]
    if not (gone and come):
        return {}
    diffs = {c.path: diff_change(c, workspace.blobs, Path()) for c in come}
    found = find_renames(
        [*(diff_change(c, workspace.blobs, Path()) for c in gone), *diffs.values()],
        {},
        CancelToken(),
    )
    return {path: found[d.name].change.path for path, d in diffs.items() if d.name in found}


def _users_lines(
    every: Mapping[str, Sequence[_Step]],
    uncommitted: set[str],
    head: str | None,
    workspace: Workspace,
    git: Committer,
) -> dict[str, set[bytes]]:
    """By file, the lines that were neither committed nor the agent's. A command may copy them."""
    firsts = {path: each[0].change.before for path, each in every.items() if each[0].head == head}
    found = {path: _lines(entry, workspace.blobs) for path, entry in firsts.items()}
    for path in sorted(uncommitted - every.keys())[:_MAX_OTHERS]:
        with suppress(SaysoError, OSError):
            if not workspace.guard.objection(Path(path)):
                found[path] = _telling(workspace.tree.read(Path(path)))
    committed = git.committed(head, [path for path in found if path in uncommitted])
    known = set[bytes]().union(*(_lines(entry, workspace.blobs) for entry in committed.values()))
    return {path: lines - known for path, lines in found.items() if path in uncommitted}


def _lines(entry: Entry, blobs: BlobStore) -> set[bytes]:
    with suppress(SaysoError):
        return _telling(blobs.get(entry.blob)) if isinstance(entry, File) else set()
    return set()


def _telling(data: bytes) -> set[bytes]:
    return {line for line in map(bytes.strip, data.splitlines()) if len(line) >= _MIN_LINE}


def _replays(steps: Sequence[_Step], start: Entry, head: str | None, blobs: BlobStore) -> bool:
    with suppress(SaysoError):
        return bool(start and _replay(steps, start, head, blobs))
    return False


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
