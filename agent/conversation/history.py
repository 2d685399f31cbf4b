"""What the model is sent, folded from one agent's events.

Whatever the events, even with some lost, the messages are valid: each call is followed by
exactly one result, and nothing comes between them.
"""

import json
import re
import secrets
from collections.abc import Iterable
from dataclasses import replace
from typing import assert_never

from ...workspace.files.patch import gist
from ...workspace.processes.command import without_cd
from .. import events as ev
from ..events import MAIN, Event
from ..messages import Json, Message, Reply, ToolCall, ToolResult, UserMessage
from .sizes import NOTE_MARK, clip_result, detached, text_tokens, tokens, tool_tokens

MAX_RESULT_CHARS = 200_000
SKILL_TOPIC = "skill "
"""With a name, the topic of a note that holds a skill. Compaction keeps those."""
_LIMIT_THEIR_OWN_RESULTS = ("read_file", "exec", "process")
_SUBJECTS = ("action", "command", "pattern", "path", "url", "query", "label", "question", "name")
_MAX_SUBJECT = 800
_CALL_ID = re.compile(r"[a-zA-Z0-9_-]{1,40}")


def error_text(message: str) -> str:
    return json.dumps({"error": message}, ensure_ascii=False)


def message_of(call: ev.CallFinished) -> str:
    """Its text, without the JSON that an error is wrapped in."""
    return json.loads(call.text)["error"] if call.is_error else call.text


def subject_of(name: str, arguments: Json, project: str = "") -> str:
    """What a call is about, for people, in whichever order the model gave its arguments."""

    def within(path: str) -> str:
        if not project:
            return path
        return "." if path == project else path.removeprefix(f"{project}/")

    texts = {key: value for key, value in arguments.items() if isinstance(value, str)}
    named = {key: texts.get(key, "")[:_MAX_SUBJECT] for key in _SUBJECTS}
    named["command"], named["path"] = without_cd(named["command"], project), within(named["path"])
    subject = " ".join(filter(None, named.values()))
    subject = subject or next(map(gist, texts.values()), "")[: _MAX_SUBJECT // 2]
    if (folder := within(texts.get("workingDir", ""))) not in ("", "."):
        return f"(in {folder}) {subject}"
    job = arguments.get("id") if name == "process" else None
    return subject if job is None else f"{subject} {job}"


def without_rewound(events: Iterable[Event]) -> list[Event]:
    """The events of the conversation as it now stands."""
    kept: list[Event] = []
    starts: list[int] = []
    cuts: list[tuple[int, list[Event]]] = []
    for event in events:
        if isinstance(event, ev.ConversationRewound):
            start = starts[event.prompt] if 0 <= event.prompt < len(starts) else len(kept)
            cuts.append((start, kept[start:]))
            del kept[start:]
        elif isinstance(event, ev.ConversationRestored):
            start, cut = cuts.pop() if cuts else (0, [])
            kept[start:start] = cut
        else:
            if isinstance(event, ev.PromptSubmitted) and event.agent == MAIN:
                starts.append(len(kept))
                cuts.clear()
            kept.append(event)
    return kept


class History:
    def __init__(self, events: Iterable[Event] = ()) -> None:
        self.start: ev.AgentStarted | None = None
        self.seen: dict[str, str] = {}
        self.told: dict[str, str] = {}
        """The latest note on each topic, for as long as it is among the messages."""
        self.lapsed: set[str] = set()
        """The topics that have lost a note to compaction."""
        self.prompts: list[UserMessage] = []
        """Every request of the user's, compacted or not."""
        self.todos: tuple[ev.Todo, ...] = ()
        self.schemas: list[str] = []
        """The lines that `load_tools` has returned, the latest last."""
        self.skills: dict[str, str] = {}
        """The text of each skill that has been activated, by name."""
        self.latest_calls: dict[str, ev.CallStarted] = {}
        """Those of the latest reply, until the turn ends."""
        self.compacted: ev.HistoryCompacted | None = None
        """If set, the first message is its digest."""
        self.settled = 0
        """The messages from this index on still wait for the model's answer."""
        self._messages: list[Message] = []
        self._estimate = 0
        self._correction = 0
        self._call_ids: set[str] = set()
        self._results: dict[str, ToolResult | None] = {}
        self._held_back: list[UserMessage] = []
        for event in events:
            self.take(event)

    def take(self, event: Event) -> None:
        event = ev.narrowed(event)
        match event:
            case ev.AgentStarted():
                self.start = event
            case ev.PromptSubmitted():
                self._close_calls()
                self.prompts.append(UserMessage(event.text, event.images))
                self._add(self.prompts[-1])
            case ev.NoteAdded():
                self.told[event.topic] = event.text
                if event.topic.startswith(SKILL_TOPIC):
                    self.skills[event.topic.removeprefix(SKILL_TOPIC)] = event.text
                self.seen.update(event.seen)
                self._note(event.text)
            case ev.TurnEnded():
                self._close_calls()
                self.settled, self.latest_calls = len(self._messages), {}
                if event.outcome == "interrupted":
                    self._note("The turn was interrupted here.")
            case ev.ReplyReceived():
                self._receive(event.reply)
            case ev.CallStarted():
                self.latest_calls[event.call_id] = event
            case ev.TodosUpdated():
                self.todos = event.items
            case ev.HistoryCompacted():
                self._compact(event)
            case ev.CallFinished():
                if event.call_id in self._results:
                    self._finish(event)
            case (
                ev.ReplyRequested()
                | ev.ReplyStreamed()
                | ev.RetryScheduled()
                | ev.OutputStreamed()
                | ev.ApprovalRequested()
                | ev.ApprovalDecided()
                | ev.ChangesApplied()
                | ev.ChangesBegun()
                | ev.JobEnded()
                | ev.SummaryReceived()
                | ev.SubagentSpawned()
                | ev.DraftNoted()
                | ev.ReportDelivered()
                | ev.ConversationRewound()
                | ev.ConversationRestored()
                | ev.StepBegun()
                | ev.FileAttached()
                | ev.NoticeRaised()
            ):
                pass
            case _:
                assert_never(event)

    def messages(self) -> list[Message]:
        self._close_calls()
        return self._messages.copy()

    @property
    def fixed_tokens(self) -> int:
        """An estimate of the system prompt and the tools."""
        return text_tokens(self.start.system) + tool_tokens(self.start.tools) if self.start else 0

    @property
    def estimate(self) -> int:
        """The tokens of the next request, going by its length alone."""
        return self.fixed_tokens + self._estimate

    @property
    def size(self) -> int:
        """Likewise, but raised to the service's last count. Some servers count too little."""
        return self.estimate + self._correction

    def with_sound_ids(self, reply: Reply) -> Reply:
        """The reply with call ids that are new to the conversation and valid on every service."""
        taken: set[str] = set()

        def sound(call: ToolCall) -> ToolCall:
            if call.id in taken or call.id in self._call_ids or not _CALL_ID.fullmatch(call.id):
                call = replace(call, id=f"call_{secrets.token_hex(8)}")
            taken.add(call.id)
            return call

        blocks = (sound(b) if isinstance(b, ToolCall) else b for b in reply.blocks)
        return replace(reply, blocks=tuple(blocks))

    def _note(self, text: str) -> None:
        note = UserMessage(NOTE_MARK + text)
        if self._results:
            self._held_back.append(note)
        else:
            self._add(note)

    def _add(self, *messages: Message) -> None:
        self._messages += messages
        self._estimate += tokens(messages)

    def _receive(self, reply: Reply) -> None:
        self._close_calls()
        if reply.usage.input:
            self._correction = max(reply.usage.input - self.estimate, 0)
        if reply.text or reply.calls:
            self._add(reply)
        self.settled = len(self._messages) - bool(reply.calls)
        self._results = {call.id: None for call in reply.calls}
        self._call_ids.update(self._results)  # `|=` with a view would copy the whole set.
        self.latest_calls = {}

    def _compact(self, event: ev.HistoryCompacted) -> None:
        messages = self.messages()
        tail = messages[max(len(messages) - event.kept, 0) :]
        while tail and isinstance(tail[0], ToolResult):  # Lost events have moved the cut.
            del tail[0]
        self.settled = max(self.settled - (len(messages) - len(tail)), 0) + 1
        self.compacted, self._messages, self._estimate, self._correction = event, [], 0, 0
        self._add(UserMessage(NOTE_MARK + event.digest))
        self._add(*(detached(message, event.longest) for message in tail))
        kept = {message.text for message in tail if isinstance(message, UserMessage)}
        gone = {topic for topic, text in self.told.items() if NOTE_MARK + text not in kept}
        self.told = {topic: text for topic, text in self.told.items() if topic not in gone}
        self.lapsed |= gone

    def _finish(self, event: ev.CallFinished) -> None:
        result = ToolResult(event.call_id, event.text, event.is_error, event.images)
        name = call.name if (call := self.latest_calls.get(event.call_id)) else ""
        if event.is_error or name not in _LIMIT_THEIR_OWN_RESULTS:
            result = clip_result(result, MAX_RESULT_CHARS)
        self._results[event.call_id] = result
        if name == "load_tools" and not event.is_error:
            lines = dict.fromkeys(result.text.split("\n"))
            self.schemas = [*(line for line in self.schemas if line not in lines), *lines]
        if call and name == "skill" and not event.is_error:
            given = call.arguments
            if given.get("action") == "activate" and not given.get("file"):
                self.skills[str(given.get("name"))] = result.text
        for path, blob in event.seen:
            if blob:
                self.seen[path] = blob
            else:
                self.seen.pop(path, None)
        if all(self._results.values()):
            self._close_calls()

    def _close_calls(self) -> None:
        for call_id, result in self._results.items():
            lost = error_text("The result of this call was lost. It may or may not have run.")
            self._add(result or ToolResult(call_id, lost, is_error=True))
        self._add(*self._held_back)
        self._results, self._held_back = {}, []
