"""Forks and deletes sessions.

A fork shares its earlier turns, and their file changes, with its relatives. Any of them can undo
such a turn, but only the first that does: from then on the turn is that session's alone.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from ...agent.events import MAIN, ChangesApplied, Event, PromptSubmitted
from ...agent.log.session import SessionLog, read_events
from ...agent.review.undo import list_turns
from ...workspace.errors import SaysoError
from .labels import LABEL_SUFFIX, change_label, label_path, read_label


def fork(log: Path, events: Iterable[Event], new: Path, project: Path, name: str) -> None:
    label = read_label(log)
    family = label.family or log.stem
    change_label(log, family=family)
    change_label(new, name=name, family=family, undone=label.undone)
    write_log(new, events, project)


def write_log(path: Path, events: Iterable[Event], project: Path) -> None:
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
        remove(log)


def remove(log: Path) -> None:
    """For a log that the caller has locked. Its relatives go on knowing what it has undone."""
    for relative in _relatives(log):
        with suppress(SaysoError):
            events = [*filter(None, read_events(relative))]
            change_label(relative, undone=tuple(sorted(undone_elsewhere(relative, events))))
    log.unlink(missing_ok=True)
    label_path(log).unlink(missing_ok=True)


def undoable(log: Path, events: Sequence[Event]) -> list[Event]:
    """The events to plan an undo from: without the changes that a relative has undone."""
    gone = undone_elsewhere(log, events)
    return [e for e in events if not (isinstance(e, ChangesApplied) and e.time in gone)]


def paths_only_it_can_undo(log: Path) -> set[str]:
    def turns(path: Path) -> Iterator[tuple[float, str]]:
        events = undoable(path, [*filter(None, read_events(path))])
        return ((turn.prompt.time, name) for turn in list_turns(events) for name in turn.paths)

    return {name for _, name in set(turns(log)).difference(*map(turns, _relatives(log)))}


def undone_elsewhere(log: Path, events: Sequence[Event]) -> set[float]:
    """The times of those changes. A fork's copy of an event keeps its time."""
    own = {event.time for event in events if isinstance(event, ChangesApplied)}
    gone = set(read_label(log).undone)
    for relative in _relatives(log):
        turns: list[list[float]] = [[]]
        for event in read_events(relative):
            if isinstance(event, PromptSubmitted) and event.agent == MAIN:
                turns.append([])
            elif not isinstance(event, ChangesApplied):
                continue
            elif event.source in ("tool", "command"):
                turns[-1].append(event.time)
            elif event.source == "undo" and event.time not in own:
                gone.update(time for n in event.turns if n < len(turns) for time in turns[n])
    return gone & own


def _relatives(log: Path) -> Iterator[Path]:
    family = read_label(log).family
    for file in log.parent.glob(f"*{LABEL_SUFFIX}") if family else ():
        other = file.with_name(file.name.removesuffix(LABEL_SUFFIX) + log.suffix)
        with suppress(SaysoError):
            if other != log and other.exists() and read_label(other).family == family:
                yield other
