"""The loop: ask the model, run its calls, record, repeat."""

from collections.abc import Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from ..workspace.cancel import Cancelled, CancelToken
from ..workspace.errors import SaysoError, explain
from ..workspace.wording import count
from .calls.jobs import job_notes
from .calls.runner import CallRunner
from .conversation.compactor import Compactor
from .conversation.notes import Notes, Repeats
from .events import (
    MAIN,
    AgentStarted,
    Event,
    NoteAdded,
    NoticeRaised,
    PromptSubmitted,
    ReplyReceived,
    ReplyRequested,
    ReplyStreamed,
    StepBegun,
    TurnEnded,
)
from .hooks import Hook, despite_failure
from .log.meter import with_spending
from .messages import Reply, Text
from .provider import BadCall, DeltaKind, ModelError, ModelRequest
from .state import AgentState

MAX_SLIPS = 3
"""Replies in a row that are empty or malformed."""
_CALL_AGAIN = "No tool ran. Make the call again as a real tool call, with valid arguments."


class LimitReached(SaysoError):
    """Raised before a request, it ends the turn as stopped at a limit."""


@dataclass(eq=False)
class Agent(AgentState):
    """An agent that can take a turn: its state, its hooks and the loop."""

    max_turns: int = 100
    hooks: Sequence[Hook] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.compactor = Compactor(self, self._before_compaction)
        self._has_begun_step = False

    def _before_compaction(self, focus: str | None, cancel: CancelToken) -> None:
        for hook in self.hooks:
            hook.before_compaction(self, focus, cancel)

    def reload(self) -> None:
        super().reload()
        self._notes, self._repeats = Notes(self.approvals.policy), Repeats()

    def emit(self, event: Event) -> None:
        self._repeats.take(event)
        super().emit(event)

    @contextmanager
    def making_prompt(self, title: str) -> Generator[None]:
        """What the block does belongs to the next turn. If it fails, it is undone by itself."""
        self.emit(StepBegun(title))
        self._before_turn(title)
        yield
        self._has_begun_step = True

    def _before_turn(self, title: str = "") -> None:
        for hook in self.hooks:
            hook.before_turn(self, title)

    def run_turn(self, cancel: CancelToken) -> TurnEnded:
        """Answer what is queued. Whatever goes wrong, the turn ends with a TurnEnded."""
        earlier = len(self.session.events)
        try:
            ended = self._converse(cancel)
        except Cancelled:
            ended = TurnEnded("interrupted")
        except LimitReached as limit:
            ended = TurnEnded("limit", str(limit))
        except Exception as error:
            ended = TurnEnded("failed", explain(error))
        except BaseException as error:  # Such as Ctrl+C in a program that uses the library.
            outcome = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
            self._end(TurnEnded(outcome, explain(error)), earlier)
            raise
        return self._end(ended, earlier)

    def _end(self, ended: TurnEnded, earlier: int) -> TurnEnded:
        if self.id == MAIN:
            self.approvals.further_edits = self._has_begun_step = False
        for hook in self.hooks:
            with despite_failure(hook, self.emit):
                hook.after_turn(self, ended)
        ended = with_spending(ended, self.id, self.session.events[earlier:])
        self.emit(ended)
        return ended

    def offer_tools(self) -> None:
        """Logs the prompt and tools: anew only for another kind of model, which has no cache."""
        if not ((start := self.history.start) and self.tools.is_of_kind(start.tools)):
            self.emit(AgentStarted(self.system, self.tools.offered()))

    def _converse(self, cancel: CancelToken) -> TurnEnded:
        self.offer_tools()
        self._before_turn()
        slips = 0
        for _ in range(self.max_turns):
            reply = self._next_reply(cancel)
            slips = slips + 1 if (slip := _slip_in(reply)) else 0
            if reply.stop == "refusal":
                return _ending(reply)
            if slip:
                fault, advice = slip
                if slips == MAX_SLIPS:
                    return TurnEnded(
                        "failed", f"The model's reply {fault}, {slips} times in a row."
                    )
                self.emit(NoticeRaised(f"The model's reply {fault}. Asking again."))
                self.emit(NoteAdded(f"Your reply {fault}. {advice}"))
            elif reply.calls:
                CallRunner(self, self.hooks, reply.calls, cancel).run()
                cancel.check()
                if any(hook.has_concluded(self) for hook in self.hooks):
                    return TurnEnded("finished")
            elif reply.stop != "pause":
                for hook in self.hooks:
                    hook.before_ending(self, cancel)
                if not self._inbox:
                    return _ending(reply)
        made = count(self.max_turns, "model request")
        return TurnEnded("limit", f"Stopped after {made} (max_turns).")

    def _next_reply(self, cancel: CancelToken) -> Reply:
        self._catch_up(cancel)
        if self.compactor.make_room(cancel):
            self._catch_up(cancel)  # What was told only in the compacted part is due again.
        refusals = 0
        while True:
            try:
                return self.retries.run(lambda: self._request(cancel), self.emit, cancel)
            except ModelError as error:
                if not error.overflow:
                    raise
                refusals += 1
                self.compactor.recover(error, refusals, cancel)
                self._catch_up(cancel)

    def _catch_up(self, cancel: CancelToken) -> None:
        """Add to the history what has come up since the last request."""
        for note in job_notes(self):
            self.emit(note)
        if self._inbox:  # The user's words come last.
            for note in self._notes.due(self.history, self.workspace):
                self.emit(note)
        while self._inbox:
            event = self._inbox.popleft()
            if isinstance(event, PromptSubmitted):
                for hook in self.hooks:
                    event = hook.on_prompt(self, event, cancel)
                event = replace(event, joins_step=self._has_begun_step)
            self.emit(event)
        self._has_begun_step = False
        if stuck := self._repeats.reason_to_stop():
            raise LimitReached(stuck)
        for hook in self.hooks:
            hook.before_request(self, cancel)
        for note in (*self._notes.due(self.history, self.workspace), *self._repeats.warnings()):
            self.emit(note)

    def _request(self, cancel: CancelToken) -> Reply:
        cancel.check()
        start, model, text = self.history.start, self.provider.name, list[str]()
        assert start

        def on_delta(kind: DeltaKind, piece: str) -> None:
            if kind == "text":
                text.append(piece)
            self.session.emit(ReplyStreamed(kind, piece, agent=self.id))

        self.emit(ReplyRequested(model))
        request = ModelRequest(start.system, start.tools, self.history.messages(), self.cache_key)
        try:
            reply = self.history.with_sound_ids(self.ask_model(request, on_delta, cancel))
        except Cancelled:
            if text:  # What the user has read stays part of the conversation.
                self.emit(ReplyReceived(Reply((Text("".join(text)),)), model))
            raise
        except BadCall as error:  # The next attempt is told why.
            self.emit(NoteAdded(f"{error} {_CALL_AGAIN}"))
            raise
        if reply.stop == "refusal":  # What a refused reply had begun must not run.
            reply = replace(reply, blocks=(Text(reply.text),) if reply.text else ())
        model = reply.model or model
        self.emit(ReplyReceived(reply, model, self.price and self.price(model, reply.usage)))
        return reply


def _slip_in(reply: Reply) -> tuple[str, str] | None:
    """What keeps a reply from being either a step or an answer, and what to do about it."""
    if reply.stop == "malformed" and not reply.calls:
        return "held a tool call that cannot be read", _CALL_AGAIN
    if reply.stop == "done" and not reply.calls and not reply.text:
        return "was empty", "Go on with the task. If it is done, say so."
    return None


def _ending(reply: Reply) -> TurnEnded:
    if reply.stop == "length":
        return TurnEnded("limit", "The reply was cut off at the model's output limit.")
    if reply.stop == "refusal":
        return TurnEnded("failed", "The model declined to go on.")
    return TurnEnded("finished")
