"""Closes what a killed session left open. Nothing is ever run again."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ...workspace.changeset import Changeset
from ...workspace.errors import SaysoError
from ...workspace.wording import short_line
from ...workspace.workspace import Workspace
from ..conversation.history import error_text, without_rewound
from ..events import (
    MAIN,
    ApprovalDecided,
    ApprovalRequested,
    CallFinished,
    CallStarted,
    ChangesApplied,
    ChangesBegun,
    ConversationRestored,
    ConversationRewound,
    Event,
    PromptSubmitted,
    ReplyReceived,
    SubagentSpawned,
    TurnEnded,
)
from .session import read_events

STOPPED = "sayso was stopped"
LATEST_BYTES = 100_000


def killed_during(line: str, call_id: str, agent: str) -> ChangesApplied:
    """What stands in the log for a command's changes if sayso does not live to see its end."""
    gap = f"{STOPPED} while `{short_line(line, 60)}` ran, so what that changed was not recorded."
    return ChangesApplied(Changeset(), (call_id,), "command", (gap,), agent=agent)


def latest_events(path: Path) -> list[Event]:
    """The end of a stored conversation, at a cost that does not grow with it. Only for a first
    look: what is wrong with the log is told when it is opened."""
    latest: list[Event] = []
    with suppress(SaysoError, OSError):
        for event in filter(None, list(read_events(path, LATEST_BYTES))):
            if isinstance(event, ConversationRewound | ConversationRestored):
                latest.clear()  # Only the whole log says what they cut or brought back.
            elif event.agent == MAIN:
                latest.append(event)
    return latest


def closing_events(events: Sequence[Event], workspace: Workspace) -> list[Event]:
    """The events that end each agent's open turn, with the truth about its calls."""
    open_turns: dict[str, list[Event]] = {}
    for event in without_rewound(events):
        if isinstance(event, TurnEnded):
            open_turns.pop(event.agent, None)
        elif isinstance(event, PromptSubmitted | SubagentSpawned) or event.agent in open_turns:
            open_turns.setdefault(event.agent, []).append(event)
    closing = (e for agent, turn in open_turns.items() for e in _close(agent, turn, workspace))
    return [*_written_but_not_logged(events, workspace), *closing]


def _written_but_not_logged(events: Sequence[Event], workspace: Workspace) -> list[Event]:
    """Of an undo and its like, a kept draft, or a command."""
    begun: dict[str, ChangesApplied] = {}
    for event in events:
        match event:
            case ChangesBegun():
                begun[event.agent] = event.outcome
            case ApprovalDecided(call_ids=(), changeset=changeset) if changeset:
                begun[event.agent] = ChangesApplied(changeset, agent=event.agent, time=event.time)
            case ChangesApplied() | CallFinished() | PromptSubmitted():
                begun.pop(event.agent, None)
            case _:
                pass
    return [outcome for outcome in begun.values() if workspace.has_applied(outcome.changeset)]


def _close(agent: str, turn: list[Event], workspace: Workspace) -> Iterator[Event]:
    calls = [call for e in turn if isinstance(e, ReplyReceived) for call in e.reply.calls]
    finished = {e.call_id for e in turn if isinstance(e, CallFinished)}
    started = {e.call_id for e in turn if isinstance(e, CallStarted)}
    latest = {
        call_id: event
        for event in turn
        if isinstance(event, ApprovalRequested | ApprovalDecided | ChangesApplied)
        for call_id in event.call_ids
    }
    for call in calls:
        if call.id in finished:
            continue
        last = latest.get(call.id)
        approved = last.changeset if isinstance(last, ApprovalDecided) else None
        if last and approved and workspace.has_applied(approved):
            last = ChangesApplied(approved, last.call_ids, agent=agent)
            latest |= dict.fromkeys(last.call_ids, last)
            yield last
        if call.id not in started:
            yield CallStarted(call.id, call.name, call.arguments, agent=agent)
        text = error_text(_account(last, started=call.id in started))
        yield CallFinished(call.id, text, is_error=True, agent=agent)
    yield TurnEnded("interrupted", f"{STOPPED} during this turn.", agent=agent)


def _account(last: Event | None, *, started: bool) -> str:
    match last:
        case ChangesApplied(source="tool"):
            return f"{STOPPED} just after the approved changes were written. Read the files again."
        case ApprovalDecided(changeset=changeset) if changeset:
            return f"{STOPPED} while writing this, or the files changed since. Read them again."
        case ApprovalRequested() | ApprovalDecided(approved=False):
            return f"Not run: {STOPPED} before this was approved."
        case _ if started:
            return f"Interrupted: {STOPPED} while this ran. It may have had some effect."
        case _:
            return f"Not run: {STOPPED} before this call."
