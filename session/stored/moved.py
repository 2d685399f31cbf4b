"""Brings a session along after its project's folder was renamed or moved."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from ...agent import events as ev
from ...agent.log.session import SessionLog, read_events
from ...workspace.blobs import BlobStore
from ...workspace.changeset import Changeset, File
from ...workspace.errors import SaysoError
from ...workspace.folders import project_state, sessions_folder
from .forks import remove, undone_elsewhere, write_log
from .labels import change_label, read_label


def bring_along(log: Path, old: Path, project: Path) -> Path | None:
    """The log's new place. None if `project` has none of the files that the session knew."""

    def moved(path: str) -> str:
        return (
            str(project / Path(path).relative_to(old)) if Path(path).is_relative_to(old) else path
        )

    new = sessions_folder(project) / log.name
    with closing(SessionLog(log, old)):
        events = [_with_paths(event, moved) for event in read_events(log) if event]
        known = [path for path in _paths(events) if Path(path).is_relative_to(project)]
        if new.exists() or (known and not any(map(os.path.lexists, known))):
            return None
        source, target = (BlobStore(project_state(each) / "objects") for each in (old, project))
        for blob in set(_blobs(events)):
            with suppress(SaysoError):  # Undo says so if it needs one that has been pruned.
                target.put(source.get(blob))
        label, undone = read_label(log), tuple(undone_elsewhere(log, events))
        change_label(new, name=label.name, family=label.family, undone=undone)
        told = f"The project's folder has moved from {old} to {project}."
        stay = " Drafts that waited there did not come along: move it back to review them."
        stay *= any(project_state(old).glob("drafts/*"))
        write_log(new, [*events, ev.NoteAdded(told), ev.NoticeRaised(told + stay)], project)
        remove(log)
    return new


def _with_paths(event: ev.Event, moved: Callable[[str], str]) -> ev.Event:
    """What the model was sent stays as it is, or its signed reasoning would be void."""

    def changes(changeset: Changeset) -> Changeset:
        return Changeset.of(replace(change, path=moved(change.path)) for change in changeset)

    match event:
        case ev.ChangesApplied():
            return replace(
                event,
                changeset=changes(event.changeset),
                remaining=changes(event.remaining),
                passed_over=tuple(map(moved, event.passed_over)),
                copied=tuple((moved(path), blob) for path, blob in event.copied),
                packages=tuple(map(moved, event.packages)),
            )
        case ev.ChangesBegun():
            return replace(event, outcome=_with_paths(event.outcome, moved))
        case ev.ApprovalDecided(changeset=Changeset() as changeset):
            return replace(event, changeset=changes(changeset))
        case ev.CallFinished():
            return replace(event, seen=tuple((moved(path), blob) for path, blob in event.seen))
        case _:
            return event


def _paths(events: list[ev.Event]) -> Iterator[str]:
    for event in events:
        if isinstance(event, ev.CallFinished):
            yield from (path for path, blob in event.seen if blob)
        elif isinstance(event, ev.ChangesApplied):
            yield from (change.path for change in event.changeset if change.after)


def _blobs(events: list[ev.Event]) -> Iterator[str]:
    for event in events:
        if isinstance(event, ev.ChangesApplied):
            yield from (blob for _, blob in event.copied)
            for change in (*event.changeset, *event.remaining):
                yield from (e.blob for e in (change.before, change.after) if isinstance(e, File))
