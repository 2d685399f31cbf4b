"""Turns one agent's events into the entries and calls that the panes show. It paints nothing."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TypeVar, assert_never

from ...agent import events as ev
from ...agent.log.meter import spending_line, token_count
from ...agent.messages import Reasoning, Reply, Text
from ...workspace.changeset import Changeset
from ...workspace.diff import display_name, worth_showing
from .calls import ShownCall, clip
from .entries import (
    Entry,
    Feedback,
    Footnote,
    Greeting,
    Level,
    Notice,
    PromptEntry,
    ReasoningEntry,
    ReplyEntry,
)
from .results import READS, CallEntry, CallsEntry, ReadsEntry

_E = TypeVar("_E", bound=Entry)
_ENDINGS: dict[ev.Outcome, tuple[str, Level]] = {
    "finished": ("", "info"),
    "interrupted": ("Interrupted.", "warning"),
    "limit": ("Stopped at a limit.", "warning"),
    "failed": ("The turn failed.", "error"),
}


class Transcript:
    """One agent's entries. The list only grows: an entry taken back is emptied."""

    def __init__(
        self, project: str = "", want_excerpt: Callable[[ShownCall], object] = lambda _: None
    ) -> None:
        """`want_excerpt` hears of each call whose diff comes into view."""
        self._want_excerpt = want_excerpt
        self._greeting = Greeting()
        self._greeting.gap = False
        self.entries: list[Entry] = [self._greeting]
        self.queued: dict[str, ShownCall] = {}
        """The calls of the latest reply that have not begun."""
        self.unfolded = False
        self._changed: set[Entry] = set()
        self._open: dict[str, ShownCall] = {}
        self._jobs: dict[str, ShownCall] = {}
        self._entry_of: dict[ShownCall, CallsEntry] = {}
        self._left_out: set[ShownCall] = set()
        self._streamed: list[ReplyEntry | ReasoningEntry] = []
        self._pending: Notice | None = None
        self._prompts: list[str] = []
        self.greet(project, ())

    def greet(self, project: str, keys: Sequence[tuple[str, str]]) -> None:
        self._project, self._greeting.keys = os.path.expanduser(project), keys
        if not self._prompts:
            self._set(self._greeting, project)

    def take(self, event: ev.Event) -> None:
        event = ev.narrowed(event)
        match event:
            case ev.ReplyStreamed():
                self._stream(event)
            case ev.PromptSubmitted(text=text, images=images):
                self._end_turn()
                self._prompts.append(text)
                self._set(self._greeting, "")
                self._add(
                    PromptEntry(text + "".join(f"\n[{image.media_type}]" for image in images))
                )
            case ev.ReplyRequested():
                self._void_stream()
                self._await("waiting for the model")
            case ev.ReplyReceived(reply=reply):
                self._receive(reply)
                self.queued = {
                    call.id: ShownCall(call.name, call.arguments, 0, self._project, "queued")
                    for call in reply.calls
                }
            case ev.RetryScheduled():
                self._void_stream()
                when = f"Trying again in {event.seconds:.0f} s ({event.attempt}/{event.attempts})."
                self._add(Notice(f"{event.reason.rstrip('. ')}. {when}", "warning", "↻"))
            case ev.JobEnded():
                self._end_job(event)
            case ev.NoticeRaised():
                self._add(Notice(event.text, event.level))
            case ev.TurnEnded(outcome=outcome, detail=detail):
                self._end_turn()
                text, level = _ENDINGS[outcome]
                self._add(Notice(detail or text, level))
                if event.usage.input:
                    self._add(Footnote(spending_line(event.usage, event.cost)))
            case ev.HistoryCompacted(before=before, after=after):
                self._await("")
                sizes = f"{token_count(before)} to about {token_count(after)} tokens"
                self._add(Notice(f"Compacted the model's context from {sizes}.", mark="≡"))
            case ev.ConversationRewound(prompt=index) if 0 <= index < len(self._prompts):
                self._add(Notice(f"Rewound to before “{clip(self._prompts[index], 50)}”", mark="↶"))
            case (
                ev.CallStarted()
                | ev.OutputStreamed()
                | ev.ApprovalRequested()
                | ev.ApprovalDecided()
                | ev.ChangesApplied()
                | ev.CallFinished()
            ):
                self._take_call_event(event)
            case (
                ev.AgentStarted()
                | ev.NoteAdded()
                | ev.ChangesBegun()
                | ev.TodosUpdated()
                | ev.SummaryReceived()
                | ev.SubagentSpawned()
                | ev.DraftNoted()
                | ev.ReportDelivered()
                | ev.ConversationRewound()
                | ev.ConversationRestored()
                | ev.StepBegun()
                | ev.FileAttached()
            ):
                pass
            case _:
                assert_never(event)

    def take_changed(self) -> set[Entry]:
        """The entries that would paint differently since this was last asked."""
        changed, self._changed = self._changed, set()
        return changed

    def mark_changed(self, call: ShownCall) -> None:
        if entry := self._entry_of.get(call):
            self._changed.add(entry)

    @property
    def unfinished(self) -> list[ShownCall]:
        return list(self._open.values())

    def tick(self) -> bool:
        """Move the spinner and the clocks on. False if nothing runs, or the user is being asked."""
        calls = self.unfinished
        runs = bool(calls) and all(call.state != "waiting" for call in calls)
        for call in calls:
            call.spins = runs and call is calls[-1]
            self.mark_changed(call)
        return runs

    def unfold(self, unfolded: bool) -> None:
        self.unfolded = unfolded
        for entry in self.entries:
            if isinstance(entry, PromptEntry | ReasoningEntry | CallsEntry):
                entry.unfolded = unfolded
                self._changed.add(entry)

    def _take_call_event(self, event: ev.Event) -> None:
        match event:
            case ev.CallStarted():
                self.queued.pop(event.call_id, None)
                call = ShownCall(event.name, event.arguments, event.time, self._project)
                self._open[event.call_id] = call
                self._place(call)
            case ev.OutputStreamed():
                for call in self._touch([event.call_id]):
                    call.output = event.text
            case ev.ApprovalRequested():
                for call in self._touch(event.call_ids):
                    call.state = "waiting"
            case ev.ApprovalDecided():
                self._decide(event)
            case ev.ChangesApplied(source="command"):
                project, shown = Path(self._project), worth_showing(event.changeset)
                for call in self._touch(event.call_ids):
                    call.changed += tuple(display_name(c.path, project) for c in shown)
                    call.changes += tuple(shown)
                    call.uncovered += event.uncovered
            case ev.CallFinished():
                for call in self._touch([event.call_id]):
                    self._finish(call, event)
                self._open.pop(event.call_id, None)
            case _:
                pass

    def _place(self, call: ShownCall) -> None:
        entry = self._last()
        if call.name in READS and isinstance(entry, ReadsEntry):
            entry.calls.append(call)
            self._changed.add(entry)
        else:
            entry = ReadsEntry(call) if call.name in READS else CallEntry(call, self._want_excerpt)
            self._add(entry)
        self._entry_of[call] = entry

    def _decide(self, event: ev.ApprovalDecided) -> None:
        calls = list(self._touch(event.call_ids))
        for call in calls:
            call.state = "running" if event.approved else "refused"
            call.decided_by, call.started = event.by, event.time
            call.has_feedback = bool(event.feedback)
        if event.changeset is not None and calls:
            self._share_out(event.changeset, calls)
        if event.feedback:
            self._add(Feedback("\n".join(event.feedback)))

    def _share_out(self, changeset: Changeset, calls: list[ShownCall]) -> None:
        """Calls reviewed together have one Changeset. A file goes to the first that names it."""
        paths = {
            call: os.path.normpath(os.path.join(self._project, call.text_of("path")))
            for call in calls
        }
        owners = {path: call for call, path in reversed(paths.items())}
        files = worth_showing(changeset)
        strays = tuple(change for change in files if change.path not in owners)
        pathless = next((call for call in reversed(calls) if not call.text_of("path")), None)
        changed = {change.path for change in files}
        unmatched = [call for call in calls if paths[call] not in changed]
        heir = pathless or next(reversed(unmatched), calls[-1])
        for call in calls:
            call.changes = tuple(change for change in files if owners.get(change.path) is call)
            call.changes += strays if call is heir else ()
            call.shown_above = paths[call] in changed and not call.changes
        self._left_out = {call for call in unmatched if not call.changes}

    def _finish(self, call: ShownCall, event: ev.CallFinished) -> None:
        call.result, call.in_log, call.job = event, False, event.job
        call.output = call.output if event.interrupted else ""
        if call.state == "refused":
            return
        if event.is_error:
            left_out = call in self._left_out and call.decided_by == ev.BY_USER
            stopped = event.interrupted or call.state == "waiting"
            call.state = "stopped" if stopped else "left out" if left_out else "failed"
            call.changes = call.changes if call.prints else ()
        elif event.job is not None and not event.trouble:
            call.state, self._jobs[event.call_id] = "job", call
        else:
            call.state, call.job = "trouble" if event.trouble else "done", None
            if call.shown_above and not event.trouble:
                self._set(self._entry_of[call], "")

    def _end_job(self, event: ev.JobEnded) -> None:
        """Its own line changes, and since that may be far above, a new one has its last words."""
        result = ev.CallFinished("", "", summary=f"job {event.job}: {event.summary}", time=0)
        state = "trouble" if event.trouble else "stopped" if event.stopped else "done"
        if call := self._jobs.pop(event.call_id, None):
            call.state, call.result = state, replace(call.result or result, summary=result.summary)
            self.mark_changed(call)
            is_awaited = any(
                c.prints and c.arguments.get("id") == event.job for c in self.unfinished
            )
            if is_awaited:
                return
            if self._last() is self._entry_of[call]:
                call.output = event.text
                return
        ended = ShownCall("exec", {"command": event.command}, 0, self._project, state, event.text)
        ended.result, ended.job = result, event.job
        self._place(ended)

    def _touch(self, call_ids: Sequence[str]) -> Iterator[ShownCall]:
        for call_id in call_ids:
            if call := self._open.get(call_id):
                self.mark_changed(call)
                yield call

    def _stream(self, event: ev.ReplyStreamed) -> None:
        if event.kind == "status":
            self._await(event.text)
        elif event.kind == "call":
            self._await(f"preparing {event.text or 'a call'}")
        elif event.text:
            self._await("")
            kind = ReplyEntry if event.kind == "text" else ReasoningEntry
            if not self._streamed or type(self._streamed[-1]) is not kind:
                self._streamed.append(self._add(kind()))
                self._streamed[-1].streaming = True
            self._set(self._streamed[-1], self._streamed[-1].text + event.text)

    def _receive(self, reply: Reply) -> None:
        """The entries that were streamed are reused, so a reader within them is not moved."""
        spare = self._end_stream()
        blocks = (b for b in reply.blocks if isinstance(b, Text | Reasoning) and b.text.strip())
        for name, group in groupby(blocks, key=lambda block: block.kind):
            kind = ReplyEntry if name == "text" else ReasoningEntry
            if entry := next((entry for entry in spare if type(entry) is kind), None):
                spare.remove(entry)
            self._set(entry or self._add(kind()), "\n\n".join(block.text for block in group))
        for entry in spare:
            self._set(entry, "")

    def _await(self, text: str) -> None:
        """Say what the model is doing while there is nothing to read."""
        if text and not self._pending:
            self._pending = self._add(Notice("", mark="…"))
        if self._pending:
            self._set(self._pending, text)
        if not text:
            self._pending = None

    def _end_stream(self) -> list[ReplyEntry | ReasoningEntry]:
        self._await("")
        streamed, self._streamed = self._streamed, []
        for entry in streamed:
            entry.streaming = False
        self._changed.update(streamed)
        return streamed

    def _void_stream(self) -> None:
        for entry in self._end_stream():
            self._set(entry, "")

    def _end_turn(self) -> None:
        self._end_stream()
        for call in self._touch(list(self._open)):
            call.state, call.in_log = "stopped", False
        self._open, self.queued = {}, {}

    def _last(self) -> Entry | None:
        return next((entry for entry in reversed(self.entries) if entry.text), None)

    def _add(self, entry: _E) -> _E:
        above = self._last()
        together = isinstance(above, CallsEntry | ReasoningEntry) and isinstance(entry, CallsEntry)
        together |= isinstance(above, CallsEntry) and isinstance(entry, Feedback)
        entry.unfolded = self.unfolded and not isinstance(entry, PromptEntry)
        entry.gap = above is not None and not together and not isinstance(entry, Footnote)
        self.entries.append(entry)
        return entry

    def _set(self, entry: Entry, text: str) -> None:
        if text != entry.text:
            entry.text = text
            self._changed.add(entry)
