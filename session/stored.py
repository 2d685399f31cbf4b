"""A project's stored sessions, which it finds, names, forks, moves and deletes.

A fork shares its earlier turns, and their file changes, with its relatives. Any of them can undo
such a turn, but only the first that does: from then on the turn is that session's alone.
"""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..agent import events as ev
from ..agent.log.session import SessionLog, new_session_id, read_events
from ..agent.review.undo import list_turns
from ..workspace.blobs import BlobStore
from ..workspace.changeset import Changeset, File
from ..workspace.errors import SaysoError
from ..workspace.folders import project_state, sessions_folder
from ..workspace.records import changing, read_versioned, replace_file, to_json
from .options import Options, SessionElsewhere, UsageError

FORMAT_VERSION = 1
"""Of the labels."""
_LABEL_SUFFIX = ".label.json"

MAX_TITLE = 200

_UNATTENDED = ("job-", "telegram-", "discord-")
"""How the ids of the sessions of jobs and chats begin."""


@dataclass(frozen=True, slots=True)
class Label:
    """Lies beside a session's log. It can change even while another sayso has the log open."""

    version: int = FORMAT_VERSION
    name: str = ""
    family: str = ""
    """The same for a session and all of its forks."""
    undone: tuple[float, ...] = ()
    """The times of its changes that were undone in a relative which has since gone."""


def _label_path(log: Path) -> Path:
    return log.with_name(log.stem + _LABEL_SUFFIX)


def read_label(log: Path) -> Label:
    mend = "Delete it: the session itself is whole."
    return read_versioned(Label, _label_path(log), FORMAT_VERSION, mend) or Label()


def _change_label(log: Path, **fields: Any) -> None:
    with changing(log.with_name("labels")):
        replace_file(_label_path(log), to_json(replace(read_label(log), **fields)).encode())


@dataclass(frozen=True, slots=True)
class StoredSession:
    id: str
    path: Path
    updated: float
    title: str
    """Its name, or else its first prompt, on one line."""


def log_path(project: Path, id: str) -> Path:
    return sessions_folder(project) / f"{id}.jsonl"


def as_title(text: str) -> str:
    return " ".join(text[:1000].split())[:MAX_TITLE]


def unquoted(text: str) -> str:
    """A slash command needs no quotes around a name or a path, but people write them."""
    return match[2] if (match := re.fullmatch(r"""(["'])((?:(?!\1).)*)\1""", text)) else text


def session_paths(project: Path) -> list[Path]:
    """The latest first."""
    dated: list[tuple[int, Path]] = []
    for path in sessions_folder(project).glob("*.jsonl"):
        with suppress(FileNotFoundError):  # Another window may be deleting it.
            dated.append((path.stat().st_mtime_ns, path))
    return [path for _, path in sorted(dated, reverse=True)]


def stored_session(path: Path) -> StoredSession:
    try:
        prompts = (e.text for e in read_events(path) if isinstance(e, ev.PromptSubmitted))
        title = as_title(read_label(path).name or next(prompts, ""))
    except (SaysoError, OSError):
        title = "(cannot be read)"
    return StoredSession(path.stem, path, path.stat().st_mtime, title)


def name_session(path: Path, name: str) -> None:
    _change_label(path, name=as_title(name))


def stored_sessions(project: Path) -> Iterator[StoredSession]:
    for path in session_paths(project):
        with suppress(FileNotFoundError):
            yield stored_session(path)


def new_session_path(project: Path) -> Path:
    return log_path(project, new_session_id())


def find_session(project: Path, wanted: str, *, to_resume: bool = True) -> Path:
    """By its name, or by its id, which may be cut short at either end.

    One that is to be resumed is brought along, if its own folder has become `project`.
    """
    found = _matching(session_paths(project), wanted)
    if not found and (away := _find_elsewhere(project, wanted)):
        log, folder = away
        if folder.is_dir():
            raise SessionElsewhere(folder, log.stem)
        if to_resume and (brought := bring_along(log, folder, project)):
            return brought
        raise UsageError(
            f"Session {log.stem} belongs to {folder}, which is no longer there. If that was"
            " moved, resume it in its new place."
        )
    if len(found) != 1:
        many = f"{len(found)} sessions match" if found else "No session here matches"
        raise UsageError(f"{many} {wanted!r}. `sayso sessions` lists them.")
    return found[0]


def _find_elsewhere(project: Path, wanted: str) -> tuple[Path, Path] | None:
    """The log and the folder of the only session of any project that matches, if it is not ours."""
    own = sessions_folder(project)
    found = _matching([*own.parent.glob("*/*.jsonl")], wanted)
    # So few characters of an id would match by chance.
    found = [path for path in found if len(wanted) >= 4 or _is_named(path, wanted)]
    if len(found) == 1 and found[0].parent != own:
        with suppress(OSError, ValueError, LookupError, TypeError), found[0].open("rb") as file:
            return found[0], Path(json.loads(file.readline())["project"])
    return None


def _matching(paths: list[Path], wanted: str) -> list[Path]:
    """A whole name comes before a part of an id."""
    return (
        [path for path in paths if path.stem == wanted]
        or [path for path in paths if _is_named(path, wanted)]
        or [p for p in paths if wanted and (p.stem.startswith(wanted) or p.stem.endswith(wanted))]
    )


def _is_named(log: Path, wanted: str) -> bool:
    with suppress(SaysoError):
        return "" != unquoted(read_label(log).name).casefold() == unquoted(wanted).casefold()
    return False


def session_path(options: Options) -> Path:
    """The session that the flags ask for."""
    if options.resume is not None:
        return find_session(options.project, options.resume)
    if not options.continue_last:
        return new_session_path(options.project)
    for path in session_paths(options.project):
        if not path.stem.startswith(_UNATTENDED):
            return path
    raise UsageError("This project has no session to continue.")


def fork(log: Path, events: Iterable[ev.Event], new: Path, project: Path, name: str) -> None:
    label = read_label(log)
    family = label.family or log.stem
    _change_label(log, family=family)
    _change_label(new, name=name, family=family, undone=label.undone)
    write_log(new, events, project)


def write_log(path: Path, events: Iterable[ev.Event], project: Path) -> None:
    """Whole or not at all."""
    try:
        with closing(SessionLog(path, project)) as log:
            for event in events:
                log.append(event)
            log.flush()
    except BaseException:
        path.unlink(missing_ok=True)
        raise


def delete(log: Path, project: Path) -> None:
    """Raises SessionBusy if it is open."""
    with closing(SessionLog(log, project)):
        _remove(log)


def _remove(log: Path) -> None:
    """For a log that the caller has locked. Its relatives go on knowing what it has undone."""
    for relative in _relatives(log):
        with suppress(SaysoError):
            events = [*filter(None, read_events(relative))]
            _change_label(relative, undone=tuple(sorted(_undone_elsewhere(relative, events))))
    log.unlink(missing_ok=True)
    _label_path(log).unlink(missing_ok=True)


def undoable(log: Path, events: Sequence[ev.Event]) -> list[ev.Event]:
    """The events to plan an undo from: without the changes that a relative has undone."""
    gone = _undone_elsewhere(log, events)
    return [e for e in events if not (isinstance(e, ev.ChangesApplied) and e.time in gone)]


def paths_only_it_can_undo(log: Path) -> set[str]:
    def turns(path: Path) -> Iterator[tuple[float, str]]:
        events = undoable(path, [*filter(None, read_events(path))])
        return ((turn.prompt.time, name) for turn in list_turns(events) for name in turn.paths)

    return {name for _, name in set(turns(log)).difference(*map(turns, _relatives(log)))}


def _undone_elsewhere(log: Path, events: Sequence[ev.Event]) -> set[float]:
    """The times of those changes. A fork's copy of an event keeps its time."""
    own = {event.time for event in events if isinstance(event, ev.ChangesApplied)}
    gone = set(read_label(log).undone)
    for relative in _relatives(log):
        turns: list[list[float]] = [[]]
        for event in filter(None, read_events(relative)):
            if ev.starts_step(event):
                turns.append([])
            elif not isinstance(event, ev.ChangesApplied):
                continue
            elif event.source in ("tool", "command"):
                turns[-1].append(event.time)
            elif event.source == "undo" and event.time not in own:
                gone.update(time for n in event.turns if n < len(turns) for time in turns[n])
    return gone & own


def _relatives(log: Path) -> Iterator[Path]:
    family = read_label(log).family
    for file in log.parent.glob(f"*{_LABEL_SUFFIX}") if family else ():
        other = file.with_name(file.name.removesuffix(_LABEL_SUFFIX) + log.suffix)
        with suppress(SaysoError):
            if other != log and other.exists() and read_label(other).family == family:
                yield other


def bring_along(log: Path, old: Path, project: Path) -> Path | None:
    """Moves a session after its project's folder was renamed or moved, and returns its new log.

    None if `project` has none of the files that the session knew.
    """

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
        label, undone = read_label(log), tuple(_undone_elsewhere(log, events))
        _change_label(new, name=label.name, family=label.family, undone=undone)
        told = f"The project's folder has moved from {old} to {project}."
        stay = " Drafts that waited there did not come along: move it back to review them."
        stay *= any(project_state(old).glob("drafts/*"))
        write_log(new, [*events, ev.NoteAdded(told), ev.NoticeRaised(told + stay)], project)
        _remove(log)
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
