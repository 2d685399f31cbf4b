"""Events as lines, for runs without a screen."""

import contextlib
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import assert_never

from ...agent import events as ev
from ...agent.calls.untrusted_text import unframed
from ...agent.conversation.history import message_of, subject_of
from ...agent.events import MAIN, Event
from ...agent.log.meter import spending_line
from ...agent.log.session import event_line
from ...agent.subagents.states import SubagentStates, ending
from ...widgets.text.sanitize import one_line, sanitize
from ...workspace.cancel import CancelToken


def print_event(cancel: CancelToken, event: Event) -> None:
    """As a line of JSON."""
    try:
        print(event_line(event), flush=True)
    except OSError:  # The reader has gone, so nobody would learn what was done.
        cancel.cancel()


class Progress:
    """Prints calls and notices to stderr, and keeps the answer for stdout."""

    def __init__(self) -> None:
        self.answer = ""
        self._calls: dict[tuple[str, str], ev.CallStarted] = {}
        self._subagent_states = SubagentStates()

    def take(self, event: Event) -> None:
        member = self._subagent_states.take(event)
        # One that was started before a resume is known only by its id.
        name = member.label if member else event.agent
        who = "" if event.agent == MAIN else f"[{one_line(name)}] "
        event = ev.narrowed(event)
        match event:
            case ev.SubagentSpawned():
                _tell(f"{who}started")
            case ev.TurnEnded() if who:
                _tell(f"{who}{ending(member) if member else event.outcome}. {event.detail}".strip())
            case ev.ReplyReceived(reply=reply) if event.agent == MAIN:
                self.answer = "" if reply.calls else reply.text
                if reply.calls and reply.text:
                    _tell(reply.text)
            case ev.ReplyStreamed(kind="status") if event.text:
                _tell(who + event.text)
            case ev.CallStarted():
                self._calls[event.agent, event.call_id] = event
            case ev.CallFinished():
                _tell(who + call_line(self._calls.pop((event.agent, event.call_id)), event))
            case ev.JobEnded():
                _tell(f"{who}{'✗' if event.trouble else '✓'} {one_line(event.headline)}")
            case ev.ChangesApplied():
                for gap in event.uncovered:
                    _tell(f"sayso: {who}No undo. {gap}")
            case ev.RetryScheduled():
                _tell(f"{who}{event.reason} Trying again in {event.seconds:.0f} s.")
            case ev.NoticeRaised():
                _tell(f"sayso: {who}{event.text}")
            case ev.TurnEnded() if event.detail or event.outcome != "finished":
                _tell(f"sayso: {event.detail or 'Interrupted.'}")
            case (
                ev.AgentStarted()
                | ev.PromptSubmitted()
                | ev.NoteAdded()
                | ev.ReplyRequested()
                | ev.ReplyStreamed()
                | ev.ReplyReceived()
                | ev.OutputStreamed()
                | ev.ApprovalRequested()
                | ev.ApprovalDecided()
                | ev.ChangesBegun()
                | ev.TodosUpdated()
                | ev.SummaryReceived()
                | ev.HistoryCompacted()
                | ev.DraftNoted()
                | ev.ReportDelivered()
                | ev.ConversationRewound()
                | ev.ConversationRestored()
                | ev.StepBegun()
                | ev.FileAttached()
                | ev.TurnEnded()
            ):
                pass
            case _:
                assert_never(event)

    def print_spending(self, ended: ev.TurnEnded) -> None:
        if ended.usage.input:
            _tell(spending_line(ended.usage, ended.cost))

    def print_answer(self) -> None:
        if self.answer:
            text = sanitize(self.answer) if sys.stdout.isatty() else self.answer
            sys.stdout.buffer.write(f"{text}\n".encode(errors="replace"))
            sys.stdout.flush()


def _calls(events: Iterable[Event]) -> Iterator[tuple[ev.CallStarted, ev.CallFinished]]:
    started: dict[tuple[str, str], ev.CallStarted] = {}
    for event in events:
        if isinstance(event, ev.CallStarted):
            started[event.agent, event.call_id] = event
        elif isinstance(event, ev.CallFinished):
            yield started[event.agent, event.call_id], event


def refused_calls(events: Iterable[Event]) -> Iterator[tuple[ev.CallStarted, ev.CallFinished]]:
    return (call for call in _calls(events) if call[1].refused)


def failed_commands(events: Sequence[Event]) -> tuple[str, ...]:
    """A line for each command whose latest run failed, and for each job that did."""
    latest: dict[str, tuple[ev.CallStarted, ev.CallFinished]] = {}
    for started, finished in _calls(events):
        if started.name == "exec" and not finished.is_error:
            command = str(started.arguments.get("command"))
            latest.pop(command, None)  # So that they come in the order of their latest runs.
            latest[command] = started, finished
    jobs = (f"✗ {one_line(e.headline)}" for e in events if isinstance(e, ev.JobEnded) and e.trouble)
    return (*(call_line(*call) for call in latest.values() if call[1].trouble), *jobs)


def result_of(call: ev.CallFinished) -> str:
    """For people, who need no manual for a new job."""
    text = unframed(message_of(call))
    if call.job is None:
        return text
    from ...tools.commands import introduce_process

    return text.replace(f"\n{introduce_process()}", "")


def call_line(started: ev.CallStarted, finished: ev.CallFinished) -> str:
    outcome = result_of(finished) if finished.is_error else finished.summary
    mark = "✗" if finished.is_error or finished.trouble else "✓"
    line = f"{mark} {started.name} {subject_of(started.name, started.arguments)[:120]}".rstrip()
    return one_line(f"{line}: {outcome[:400]}" if outcome else line)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        _tell(f"sayso: {warning}")


def _tell(text: str) -> None:
    with contextlib.suppress(OSError):
        print(sanitize(text), file=sys.stderr, flush=True)
