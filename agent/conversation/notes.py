"""Notes for the model: a new mode, files that changed, or a call that is made over and over."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ...workspace.blobs import blob_id
from ...workspace.diff import display_name
from ...workspace.errors import SaysoError
from ...workspace.files.tree import Stamp, stamp_of
from ...workspace.workspace import Workspace
from ..events import (
    CallFinished,
    CallStarted,
    ChangesApplied,
    Event,
    NoteAdded,
    PromptSubmitted,
    ReplyReceived,
    TurnEnded,
)
from ..policy import Policy
from .history import History

WARN_AT = 3
STOP_AT = 5
STOP_SUCCESSES_AT = 8

MAX_NAMES = 30

_MODES = {
    "ask": "The mode is ask: the user approves each write and command.",
    "edits": "The mode is edits: writes in the project go through, and commands are asked for.",
    "plan": "The mode is plan: change nothing. Read and search. If the user wants a change, give"
    " a plan that starts with the line `## Plan`, and they are asked to approve it. Start any other"
    " final reply with `## Answer`.",
    "draft": "The mode is draft: you work in a private view of the project,"
    " and the user reviews all changes when the turn ends.",
    "auto": "The mode is auto: writes and commands go through unasked.",
}


class _Failure(NamedTuple):
    name: str
    arguments: str
    result: str
    ran: bool
    """A command ran and failed. That may be a wait for something, with a pause in between."""


class Repeats:
    """Counts the replies in which a call failed in the same way, while no file changed, and those
    in which one gave the same result, while no call gave a new one."""

    def __init__(self) -> None:
        self._counts = Counter[_Failure]()
        self._calls: dict[str, CallStarted] = {}
        self._latest: set[_Failure] = set()
        self._known: set[int] = set()
        """The hash of each call of the turn with its result."""
        self._successes = Counter[tuple[str, int]]()
        self._latest_successes: set[tuple[str, int]] = set()

    def take(self, event: Event) -> None:
        match event:
            case PromptSubmitted() | TurnEnded() | ChangesApplied(source="tool"):
                self._counts.clear()
                self._successes.clear()
                if not isinstance(event, ChangesApplied):
                    self._known.clear()
            case ReplyReceived():
                self._calls, self._latest, self._latest_successes = {}, set(), set()
            case CallStarted():
                self._calls[event.call_id] = event
            case CallFinished() if call := self._calls.get(event.call_id):
                self._count(call, event)
            case _:
                pass

    def reason_to_stop(self) -> str | None:
        for failure in self._latest:
            if self._counts[failure] >= STOP_AT:
                return (
                    f"Stopped: the model made the same failing {failure.name} call {STOP_AT} times."
                )
        for (name, _), times in self._successes.items():
            if times >= STOP_SUCCESSES_AT:
                return f"Stopped: the model made the same {name} call {times} times, to no effect."
        return None

    def warnings(self) -> Iterator[NoteAdded]:
        latest, self._latest = self._latest, set()
        for name in sorted({f.name for f in latest if self._counts[f] == WARN_AT}):
            yield NoteAdded(
                f"That {name} call has now failed {WARN_AT} times in the same way."
                " Try something else, or tell the user what is in your way."
            )
        again, self._latest_successes = self._latest_successes, set()
        for name in sorted({key[0] for key in again if self._successes[key] == WARN_AT}):
            yield NoteAdded(
                f"That {name} call has now given the same result {WARN_AT} times."
                " Use that result and take the next step, or answer the user."
            )

    def _count(self, call: CallStarted, end: CallFinished) -> None:
        arguments = json.dumps(call.arguments, sort_keys=True)
        key = call.name, hash((call.name, arguments, end.text, end.images))
        if key[1] not in self._known or _waits(call):
            self._known.add(key[1])
            self._successes.clear()
        if end.is_error or end.trouble:
            failure = _Failure(call.name, arguments, end.text, ran=not end.is_error)
            self._counts[failure] += failure not in self._latest
            self._latest.add(failure)
            return
        self._successes[key] += key not in self._latest_successes
        self._latest_successes.add(key)
        for failure in list(self._counts):
            if failure.ran or failure[:2] == (call.name, arguments):
                del self._counts[failure]


def _waits(call: CallStarted) -> bool:
    command = str(call.arguments.get("command"))
    return call.name in ("process", "check_subagents") or bool(re.search(r"\bsleep\s", command))


class Notes:
    """The notes on the mode and on changed files. History only grows, so they are messages."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        mode = policy.mode
        # A model works alike in these, so the one that a new conversation starts in goes unsaid.
        self._unsaid = mode if mode in ("edits", "auto") else "ask"
        self._blobs: dict[str, tuple[Stamp, str]] = {}
        self._stale: set[tuple[str, str]] = set()

    def due(self, history: History, workspace: Workspace) -> Iterator[NoteAdded]:
        mode = _MODES[self._policy.mode]
        assumed = "" if "mode" in history.lapsed else _MODES[self._unsaid]
        if history.told.get("mode", assumed) != mode:
            yield NoteAdded(mode, "mode")
        if names := self._newly_changed(history.seen, workspace):
            more = f" and {len(names) - MAX_NAMES} more" if len(names) > MAX_NAMES else ""
            listed = ", ".join(names[:MAX_NAMES]) + more
            yield NoteAdded(f"Changed since you last saw them, so read before editing: {listed}.")

    def _newly_changed(self, seen: dict[str, str], workspace: Workspace) -> list[str]:
        """A file is named once, however often it is saved, until the model knows it again."""
        stale = {(path, blob) for path, blob in seen.items() if self._blob(path, workspace) != blob}
        new, self._stale = stale - self._stale, stale
        return [
            display_name(path, workspace.project) + ("" if self._blobs[path][0] else " (deleted)")
            for path, _ in sorted(new)
        ]

    def _blob(self, path: str, workspace: Workspace) -> str:
        """A file is only read when its stamp is new."""
        place = Path(path)
        stamp = stamp_of(workspace.tree.locate(place))
        if path not in self._blobs or self._blobs[path][0] != stamp:
            try:
                self._blobs[path] = stamp, blob_id(workspace.files().read(place))
            except (OSError, SaysoError):
                self._blobs[path] = stamp, ""
        return self._blobs[path][1]
