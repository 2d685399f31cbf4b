"""Turns a session's events, live or stored, into the editor's updates."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, assert_never

from acp import schema

from ...agent import events as ev
from ...agent.conversation.history import subject_of, without_rewound
from ...agent.log.masked import masked_diff
from ...agent.log.meter import Meter
from ...agent.messages import Reasoning, Reply
from ...agent.subagents.states import SubagentState, SubagentStates, ending
from ...session.runtime import Runtime
from ...widgets.text.sanitize import one_line
from ...workspace.changeset import Changeset
from ...workspace.diff import FileDiff, diff_changeset, name_some
from ...workspace.errors import SaysoError
from ..terminal.progress import result_of
from .connection import Update
from .content import (
    Content,
    diff_contents,
    escaped,
    fenced,
    locations,
    markdown,
    message,
    notice,
    text_block,
)

MAX_TITLE = 200
MAX_RESULT = 20_000

_KINDS: dict[str, schema.ToolKind] = {
    "read_file": "read",
    "list_dir": "read",
    "write_file": "edit",
    "edit_file": "edit",
    "apply_patch": "edit",
    "delete_file": "delete",
    "glob": "search",
    "grep": "search",
    "exec": "execute",
    "web_fetch": "fetch",
    "web_search": "fetch",
    "todo": "think",
}
_STEPS: dict[str, Literal["pending", "in_progress", "completed"]] = {
    "pending": "pending",
    "active": "in_progress",
    "done": "completed",
}


def card_id(agent: str, call: str) -> str:
    """A call's id is unique only within its agent."""
    return call if agent == ev.MAIN else f"{agent}/{call}"


def title_of(text: str, asker: str = "") -> str:
    text = f"{asker}: {text}" if asker else text
    return one_line(text[:MAX_TITLE], strict=True) + "…" * (len(text) > MAX_TITLE)


def progress(id: str, **fields: Any) -> schema.ToolCallProgress:
    return schema.ToolCallProgress(session_update="tool_call_update", tool_call_id=id, **fields)


def card(id: str, title: str, **fields: Any) -> schema.ToolCallStart:
    return schema.ToolCallStart(session_update="tool_call", tool_call_id=id, title=title, **fields)


class UpdateRenderer:
    """Turns events into the editor's updates. One thread feeds it at a time."""

    def __init__(self, runtime: Runtime, past: list[ev.Event]) -> None:
        self._runtime = runtime
        self._meter, self._subagent_states = Meter(past), SubagentStates(past)
        self._streamed: set[str] = set()
        self._spoke_last = False
        self._files: dict[str, Path | None] = {}
        """By card, the file that each unfinished call names."""
        self._changes: dict[str, list[FileDiff]] = {}
        self._rejected: set[str] = set()

    def replay(self, past: list[ev.Event]) -> Iterator[Update]:
        subagent_states = SubagentStates()
        for event in without_rewound(past):
            is_main = event.agent == ev.MAIN
            if is_main and isinstance(event, ev.PromptSubmitted):
                yield from _prompt(event)
            elif is_main and isinstance(event, ev.TurnEnded) and event.outcome == "failed":
                yield notice(event.detail, "error")  # At the time, it was the prompt's error.
            yield from self._tell(event, subagent_states.take(event))
        yield from self._usage()

    def take(self, event: ev.Event) -> Iterator[Update]:
        self._meter.take(event)
        yield from self._tell(event, self._subagent_states.take(event))
        if event.agent == ev.MAIN and isinstance(event, ev.ReplyReceived | ev.HistoryCompacted):
            yield from self._usage()

    def _tell(self, event: ev.Event, member: SubagentState | None) -> Iterator[Update]:
        match event:
            case ev.CallStarted():
                yield self._started(event, member.label if member else "")
            case ev.OutputStreamed():
                id = card_id(event.agent, event.call_id)
                yield progress(id, content=[markdown(fenced(event.text))])
            case ev.ApprovalDecided(approved=True, changeset=Changeset() as changeset):
                self._share_out(changeset, [card_id(event.agent, id) for id in event.call_ids])
            case ev.ApprovalDecided(approved=False, by=ev.BY_USER):
                self._rejected.update(card_id(event.agent, id) for id in event.call_ids)
            case ev.CallFinished():
                yield self._finished(event)
            case ev.JobEnded():
                if event.trouble and event.call_id:
                    id = card_id(event.agent, event.call_id)
                    yield progress(id, status="failed", content=_result(event.text))
                yield notice(event.headline, "error" if event.trouble else "info")
            case ev.NoticeRaised():
                yield notice(f"{member.label}: {event.text}" if member else event.text, event.level)
            case ev.ChangesApplied(source="command"):
                if event.changeset:
                    names = name_some([c.path for c in event.changeset], self._runtime.project)
                    yield notice(f"Changed while the command ran: {names}")
                yield from (notice(f"No undo. {gap}", "warning") for gap in event.uncovered)
            case _ if member:
                yield from _of_subagent(event, member)
            case _ if event.agent == ev.MAIN:
                yield from self._of_main(event)
            case _:
                pass

    def _of_main(self, event: ev.Event) -> Iterator[Update]:
        event = ev.narrowed(event)
        match event:
            case ev.ReplyRequested():
                self._streamed.clear()
            case ev.ReplyStreamed(kind="text" | "reasoning"):
                yield self._words(event.kind, event.text)
            case ev.ReplyStreamed(kind="status") if event.text:
                yield _thought(f"{escaped(event.text)}\n\n")
            case ev.ReplyReceived():
                yield from self._unstreamed(event.reply)
                self._streamed.clear()
            case ev.RetryScheduled():
                void = " The unfinished reply above does not count." * ("text" in self._streamed)
                again = f"Trying again in {event.seconds:.0f} s."
                yield notice(f"{event.reason} {again}{void}", "warning")
            case ev.TodosUpdated():
                yield _plan(event.items)
            case ev.HistoryCompacted():
                yield notice(f"Compacted from {event.before:,} tokens to about {event.after:,}.")
            case ev.FileAttached():
                yield notice(f"Attached {event.name}: {event.copy}")
            case ev.TurnEnded():
                self._spoke_last = False
                if event.detail and event.outcome != "failed":
                    yield notice(event.detail, "warning")
            case (
                ev.AgentStarted()
                | ev.PromptSubmitted()
                | ev.NoteAdded()
                | ev.ReplyStreamed()
                | ev.CallStarted()
                | ev.OutputStreamed()
                | ev.ApprovalRequested()
                | ev.ApprovalDecided()
                | ev.ChangesApplied()
                | ev.ChangesBegun()
                | ev.CallFinished()
                | ev.JobEnded()
                | ev.SummaryReceived()
                | ev.SubagentSpawned()
                | ev.DraftNoted()
                | ev.ReportDelivered()
                | ev.ConversationRewound()
                | ev.ConversationRestored()
                | ev.StepBegun()
                | ev.NoticeRaised()
            ):
                pass
            case _:
                assert_never(event)

    def _words(self, kind: str, text: str) -> Update:
        """An editor joins chunks that follow each other, even those of two replies."""
        gap = "\n\n" * (kind == "text" and kind not in self._streamed and self._spoke_last)
        self._streamed.add(kind)
        self._spoke_last = kind == "text"
        return message(gap + text) if kind == "text" else _thought(text)

    def _unstreamed(self, reply: Reply) -> Iterator[Update]:
        thoughts = (block.text for block in reply.blocks if isinstance(block, Reasoning))
        for kind, text in (("reasoning", "\n\n".join(thoughts)), ("text", reply.text)):
            if text.strip() and kind not in self._streamed:
                yield self._words(kind, text)

    def _started(self, call: ev.CallStarted, asker: str) -> Update:
        id, kind = card_id(call.agent, call.call_id), _KINDS.get(call.name, "other")
        subject = subject_of(call.name, call.arguments)
        file = self._files[id] = self._file_of(call)
        self._spoke_last = False
        return card(
            id,
            title_of(subject if kind == "execute" else f"{call.name} {subject}".strip(), asker),
            kind=kind,
            status="in_progress",
            locations=[schema.ToolCallLocation(path=str(file))] if file else None,
            raw_input=json.loads(text_block(json.dumps(call.arguments, ensure_ascii=False)).text),
        )

    def _file_of(self, call: ev.CallStarted) -> Path | None:
        """The editor opens it, so it must be one that the guard lets the call reach."""
        if call.name.endswith("_file") and isinstance(name := call.arguments.get("path"), str):
            with suppress(SaysoError, OSError):
                return self._runtime.workspace.files().resolve(text_block(name).text)
        return None

    def _share_out(self, changeset: Changeset, cards: list[str]) -> None:
        """Of the calls that were reviewed together, the last to name a file shows its diff."""
        if not cards:
            return
        workspace = self._runtime.workspace
        owners = {self._files.get(id): id for id in cards}
        for id in cards:
            self._changes[id] = []
        with suppress(SaysoError):  # An old session's blobs may have been pruned.
            for diff in diff_changeset(changeset, workspace.blobs, workspace.project):
                owner = owners.get(Path(diff.change.path), cards[-1])
                self._changes[owner].append(masked_diff(diff, self._runtime.session.mask))

    def _finished(self, call: ev.CallFinished) -> Update:
        id = card_id(call.agent, call.call_id)
        self._files.pop(id, None)
        diffs = self._changes.pop(id, [])
        status = "failed" if call.is_error or call.trouble else "completed"
        if diffs and not call.is_error:
            return progress(
                id, status=status, content=diff_contents(diffs), locations=locations(diffs)
            )
        text = "You rejected this." if call.refused and id in self._rejected else result_of(call)
        return progress(id, status=status, content=_result(text))

    def _usage(self) -> Iterator[Update]:
        if self._meter.context and (size := self._runtime.model.context_window()):
            cost = self._meter.total.cost
            yield schema.UsageUpdate(
                session_update="usage_update",
                used=self._meter.context,
                size=size,
                cost=None if cost is None else schema.Cost(amount=cost, currency="USD"),
            )


def _of_subagent(event: ev.Event, member: SubagentState) -> Iterator[Update]:
    """A sub-agent is a call that lasts as long as it works. Its report is the result."""
    id = card_id(member.id, "")
    if isinstance(event, ev.SubagentSpawned):
        yield card(id, title_of(f"Sub-agent {member.label}"), kind="think", status="in_progress")
    elif isinstance(event, ev.PromptSubmitted):
        yield progress(id, status="in_progress", content=_result(event.text))
    elif isinstance(event, ev.TurnEnded):
        words = f"It {ending(member)}. {event.detail}\n\n{member.said}".strip()
        status = "completed" if event.outcome == "finished" else "failed"
        yield progress(id, status=status, content=_result(words))


def _result(text: str) -> list[Content]:
    if (more := len(text) - MAX_RESULT) > 0:
        half = MAX_RESULT // 2
        text = f"{text[:half]}\n[{more:,} characters are not shown]\n{text[-half:]}"
    return [markdown(fenced(text))] if text else []


def _thought(text: str) -> Update:
    return schema.AgentThoughtChunk(session_update="agent_thought_chunk", content=text_block(text))


def _prompt(prompt: ev.PromptSubmitted) -> Iterator[Update]:
    images = (
        schema.ImageContentBlock(type="image", data=image.base64, mime_type=image.media_type)
        for image in prompt.images
    )
    for block in (text_block(prompt.text), *images):
        yield schema.UserMessageChunk(session_update="user_message_chunk", content=block)


def _plan(items: Iterable[ev.Todo]) -> Update:
    entries = [
        schema.PlanEntry(content=escaped(item.text), priority="medium", status=_STEPS[item.status])
        for item in items
        if item.status in _STEPS
    ]
    return schema.AgentPlanUpdate(session_update="plan", entries=entries)
