"""Events as lines. Each starts with a word, since screen readers pass over symbols."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import assert_never

from ...agent import events as e
from ...agent.conversation.history import subject_of, without_rewound
from ...agent.log.masked import masked_diff
from ...agent.subagents.states import SubagentStates, ending
from ...widgets.text.sanitize import one_line
from ...workspace.diff import FileDiff, diff_change, name_for_people, worth_showing
from ...workspace.errors import SaysoError
from ...workspace.wording import count
from ...workspace.workspace import Workspace
from ..terminal.progress import result_of
from ..terminal.review_lines import heading, hunk_lines
from .console import Output

MAX_DIFF_LINES = 100
MAX_FILES = 20
OUTPUT_LINES = 5
REPLAYED_TURNS = 3
LEVELS = {"info": "", "warning": "Warning: ", "error": "Error: "}


class EventRenderer:
    """Prints one session's events."""

    def __init__(self, out: Output, workspace: Workspace) -> None:
        self._out, self._workspace = out, workspace
        self._subagent_states = SubagentStates()
        self._calls: dict[tuple[str, str], str] = {}
        self._reviewed: set[tuple[str, tuple[str, ...]]] = set()
        self._rejected: set[tuple[str, str]] = set()
        self._streamed = self._thinking = False

    def replay(self, events: list[e.Event]) -> None:
        """What was said in the latest turns. A whole session would take minutes to hear."""
        for event in events:
            self._subagent_states.take(event)
        said = [event for event in without_rewound(events) if event.agent == e.MAIN]
        starts = [n for n, event in enumerate(said) if isinstance(event, e.PromptSubmitted)]
        if len(starts) > REPLAYED_TURNS:
            self._out.line(
                f"The last {REPLAYED_TURNS} of {len(starts):,} turns. /export saves all."
            )
            said = said[starts[-REPLAYED_TURNS] :]
        for event in said:
            if isinstance(event, e.PromptSubmitted):
                self._out.line(f"You said: {event.text}")
            elif isinstance(event, e.ReplyReceived) and event.reply.text:
                self._out.line(event.reply.text)

    def take(self, event: e.Event) -> None:
        member = self._subagent_states.take(event)
        who = "" if event.agent == e.MAIN else one_line(member.label if member else event.agent)
        if isinstance(event, e.TurnEnded) and who:
            how = ending(member) if member else event.outcome
            self._out.line(f"Agent {who}: {how}. {event.detail}".rstrip())
        elif isinstance(event, e.ChangesApplied):
            self._changes(event)
        elif isinstance(event, e.ReplyRequested | e.ReplyStreamed | e.ReplyReceived):
            if not who:
                self._reply(event)
        else:
            for line in self._lines(event):
                self._out.line(f"Agent {who}: {line}" if who else line)

    def _reply(self, event: e.Event) -> None:
        match event:
            case e.ReplyRequested():
                self._streamed = self._thinking = False
            case e.ReplyStreamed(kind="text"):
                self._streamed = True
                self._out.stream(event.text)
            case e.ReplyStreamed(kind="status") if event.text:
                self._out.line(event.text)
            case e.ReplyStreamed(kind="reasoning") if not (self._thinking or self._streamed):
                self._thinking = True
                self._out.line("Thinking.")
            case e.ReplyReceived():
                self._out.stream("" if self._streamed else event.reply.text)
                self._out.end_line()
            case _:
                pass

    def _lines(self, event: e.Event) -> Iterator[str]:
        event = e.narrowed(event)
        match event:
            case e.SubagentSpawned():
                yield "started."
            case e.CallStarted():
                self._calls[event.agent, event.call_id] = event.name
                subject = _short(subject_of(event.name, event.arguments), 120)
                yield one_line(f"Call: {event.name} {subject}".rstrip())
            case e.CallFinished():
                yield from self._result(event)
            case e.JobEnded():
                yield one_line(event.headline)
                yield from _last_lines(event.text if event.trouble else "")
            case e.ApprovalDecided(approved=True, by=e.BY_USER):
                self._reviewed.add((event.agent, event.call_ids))
            case e.ApprovalDecided(approved=False, by=e.BY_USER):
                self._rejected.update((event.agent, id) for id in event.call_ids)
            case e.TodosUpdated():
                yield from (f"To do, {item.status}: {one_line(item.text)}" for item in event.items)
            case e.RetryScheduled():
                wait = count(round(event.seconds), "second")
                yield f"Warning: {event.reason} Starting again in {wait}."
            case e.HistoryCompacted():
                yield f"Compacted from {event.before:,} to about {event.after:,} tokens."
            case e.NoticeRaised():
                yield LEVELS[event.level] + event.text
            case e.TurnEnded():
                yield _turn_line(event)
            case (
                e.AgentStarted()
                | e.PromptSubmitted()
                | e.NoteAdded()
                | e.ReplyRequested()
                | e.ReplyStreamed()
                | e.ReplyReceived()
                | e.OutputStreamed()
                | e.ApprovalRequested()
                | e.ApprovalDecided()
                | e.ChangesApplied()
                | e.ChangesBegun()
                | e.SummaryReceived()
                | e.DraftNoted()
                | e.ReportDelivered()
                | e.ConversationRewound()
                | e.ConversationRestored()
                | e.StepBegun()
                | e.FileAttached()
            ):
                pass
            case _:
                assert_never(event)

    def _result(self, event: e.CallFinished) -> Iterator[str]:
        name = self._calls.pop((event.agent, event.call_id), "")
        if event.refused and (event.agent, event.call_id) in self._rejected:
            yield one_line(f"Rejected: {name}")  # Its text is for the model.
            return
        if event.interrupted:
            yield one_line(f"Stopped: {name}")
            return
        if name == "exec" and not event.is_error and event.agent == e.MAIN:
            yield from _last_lines(result_of(event))
        outcome = result_of(event) if event.is_error else event.summary
        word = "Failed" if event.is_error or event.trouble else "Done"
        first, *rest = _short(outcome, 400).split("\n")
        yield one_line(f"{word}: {name}" + (f", {first}" if first else ""))
        yield from (one_line(f"  {line.expandtabs(4)}") for line in rest)

    def _changes(self, event: e.ChangesApplied) -> None:
        """What the user has not read in a request is shown now."""
        changes, workspace = worth_showing(event.shown), self._workspace
        unread = event.source == "tool" and (event.agent, event.call_ids) not in self._reviewed
        verb = "Changed while it ran" if event.source == "command" else "Changed"
        for change in changes[:MAX_FILES]:
            try:
                diff = diff_change(change, workspace.blobs, workspace.project) if unread else None
            except (SaysoError, OSError):
                diff = None
            name = one_line(name_for_people(change.path, workspace.project))
            self._out.line(f"{verb}: {heading(diff) if diff else name}")
            self._out.diff(_first_lines(masked_diff(diff, workspace.shell.mask)) if diff else ())
        if len(changes) > MAX_FILES:
            self._out.line(f"{verb}: {len(changes) - MAX_FILES:,} more files.")
        for gap in event.uncovered:
            self._out.line(f"Warning: no undo. {one_line(gap)}")


def _last_lines(output: str) -> Iterator[str]:
    lines = output.splitlines()
    if len(lines) > OUTPUT_LINES:
        yield f"The last {OUTPUT_LINES} lines of its output:"
    yield from (f"  {_short(line, 400)}" for line in lines[-OUTPUT_LINES:])


def _first_lines(diff: FileDiff) -> Iterable[str]:
    lines = (line for hunk in diff.hunks for line in hunk_lines(diff, hunk))
    yield from islice(lines, MAX_DIFF_LINES)
    if rest := sum(1 for _ in lines):
        yield f"{rest:,} more lines are not shown."


def _short(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}..."


def _turn_line(event: e.TurnEnded) -> str:
    words = {"finished": "Finished", "failed": "Failed", "limit": "Stopped"}
    cost = f"Cost: ${event.cost:.3f}." if event.cost else ""
    return " ".join(
        filter(None, (f"{words.get(event.outcome, 'Interrupted')}.", event.detail, cost))
    )
