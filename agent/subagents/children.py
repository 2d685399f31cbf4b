"""How sub-agents run: each is the loop or any function, on a thread of its own."""

import threading
import time
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ...workspace.cancel import Cancelled, CancelToken
from ...workspace.errors import SaysoError, explain
from ..drafting.subagent_draft import SubagentDraftHook
from ..events import Event, PromptSubmitted, ReplyReceived, TurnEnded
from ..loop import Agent
from ..messages import Reply, Text
from ..provider import Provider
from ..state import Price
from .named import NamedAgent
from .states import SubagentState

SECONDS_TO_WIND_DOWN = 5
POLL_SECONDS = 0.05
"""An inbox cannot wake its reader, so a wait looks at it this often."""


class OwnModel(NamedTuple):
    provider: Provider
    price: Price | None
    window: Callable[[], int | None]
    brief: str = ""
    """The system prompt of a small model, which gets fewer tools too."""


ChooseModel = Callable[[Agent, NamedAgent], OwnModel | None]
"""The model for a named agent that the given agent starts. None is for the parent's."""


def take_turn(agent: Agent, cancel: CancelToken) -> bool:
    for hook in agent.hooks:
        if isinstance(hook, SubagentDraftHook):
            hook.enter(agent)
    return agent.run_turn(cancel).outcome in ("finished", "limit")


class Mailbox(deque[PromptSubmitted]):
    """The messages for a sub-agent that is a function."""

    def queue(self, prompt: PromptSubmitted) -> None:
        self.append(prompt)

    def queued_prompts(self) -> list[PromptSubmitted]:
        return list(self)

    @property
    def has_queued(self) -> bool:
        return bool(self)


@dataclass(frozen=True, slots=True)
class Assignment:
    """All that a function needs to be a sub-agent."""

    id: str
    label: str
    task: str
    by_user: bool
    parent: Agent
    cancel: CancelToken
    inbox: Mailbox
    """What is written to it meanwhile. What it leaves there becomes its next task."""

    def emit(self, event: Event) -> None:
        self.parent.session.emit(replace(event, agent=self.id))


Work = Callable[[Assignment], str]
"""Returns its report. It fails by raising, and raises Cancelled when told to stop."""


def do_work(
    work: Work, member: SubagentState, parent: Agent, inbox: Mailbox, cancel: CancelToken
) -> bool:
    prompt = inbox.popleft()
    by_user = bool(prompt.typed)
    assignment = Assignment(member.id, member.label, prompt.text, by_user, parent, cancel, inbox)
    assignment.emit(prompt)
    try:
        if (report := work(assignment)) != member.said:
            assignment.emit(ReplyReceived(Reply((Text(report),)), member.spawned.kind))
        ended = TurnEnded("finished")
    except Cancelled:
        ended = TurnEnded("interrupted")
    except Exception as error:
        ended = TurnEnded("failed", explain(error))
    assignment.emit(ended)
    return ended.outcome == "finished"


TakeTurn = Callable[[CancelToken], bool]
"""Does one turn, and says whether another may follow if messages have come meanwhile."""


@dataclass(eq=False, slots=True)
class _Thread:
    recipient: Agent | Mailbox
    thread: threading.Thread
    cancel: CancelToken = field(default_factory=CancelToken)


class SubagentThreads:
    def __init__(self, limit: int, on_unread: Callable[[str, PromptSubmitted], None]) -> None:
        self._limit, self._on_unread = limit, on_unread
        self._runs: dict[str, _Thread] = {}
        self._closed = False
        self.lock = threading.Condition()
        """While it is held, no run starts or ends."""

    def __contains__(self, agent: str) -> bool:
        return agent in self._runs

    def any_working(self) -> bool:
        """Whether any has not been told to stop. It never waits."""
        return any(not run.cancel.cancelled for run in self._runs.copy().values())

    def check_room(self, many: int = 1) -> None:
        if self._closed:
            raise SaysoError("The session is closing.")
        if len(self._runs) + many > self._limit:
            raise SaysoError(
                f"The limit of {self._limit} sub-agents at work is reached "
                "(subagents.max_running). Wait for one to end, or cancel one."
            )

    def start(self, agent: str, recipient: Agent | Mailbox, turn: TakeTurn) -> None:
        """Hold the lock from `check_room` until here."""
        thread = threading.Thread(target=self._work, args=(agent, turn), name=agent, daemon=True)
        self._runs[agent] = _Thread(recipient, thread)
        thread.start()

    def hand(self, agent: str, prompt: PromptSubmitted) -> bool:
        """Put `prompt` in the inbox of a sub-agent. False if it is not at work."""
        with self.lock:
            if run := self._runs.get(agent):
                if run.cancel.cancelled:
                    raise SaysoError(f"{agent} is being cancelled. Try again when it has ended.")
                run.recipient.queue(prompt)
                self.lock.notify_all()
            return run is not None

    def wait(self, done: Callable[[], object], cancel: CancelToken) -> None:
        with self.lock:
            while not (cancel.cancelled or done()):
                self.lock.wait(POLL_SECONDS)
        cancel.check()

    def cancel(self, agents: Collection[str]) -> list[threading.Thread]:
        """It never waits."""
        runs = [run for agent in agents if (run := self._runs.get(agent))]
        for run in runs:
            run.cancel.cancel()
        return [run.thread for run in runs]

    def stop(self, agents: Collection[str]) -> None:
        """Cancel, and wait for the end of all but those that are stuck."""
        deadline = time.monotonic() + SECONDS_TO_WIND_DOWN
        with self.lock:
            threads = self.cancel(agents)
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def close(self) -> None:
        with self.lock:
            self._closed = True
        self.stop(list(self._runs))

    def _work(self, agent: str, turn: TakeTurn) -> None:
        run, again = self._runs[agent], True
        while again:
            again = False
            try:
                again = turn(run.cancel) and not run.cancel.cancelled
                for prompt in () if again else run.recipient.queued_prompts():
                    self._on_unread(agent, prompt)
            finally:
                # Under the lock, so that a message comes either in time or to a run that is over.
                with self.lock:
                    again = again and run.recipient.has_queued and not run.cancel.cancelled
                    if not again:
                        del self._runs[agent]
                        self.lock.notify_all()
