"""Everything that happens in a session. The screen, the history and the log all read these.

Field names are a stored format: add fields with defaults, and never rename one.
"""

import time as clock
from dataclasses import dataclass, field
from typing import Final, Literal, cast

from ..workspace.changeset import Changeset
from ..workspace.git.changes import GitChange
from ..workspace.processes.command import HiddenFailure
from ..workspace.wording import short_line
from .messages import Image, Json, Reply, ToolSpec, Usage
from .provider import DeltaKind

MAIN = "main"
"""The id of the agent that the user talks to."""

# The values of `ApprovalDecided.by` that code tells apart. They are stored, so they never change.
BY_USER: Final = "you"
BY_USER_IN_DRAFT: Final = "you, in a draft"
BY_DRAFT: Final = "in a draft"

Outcome = Literal["finished", "failed", "limit", "interrupted"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    """A line of a session's log or of `--json`. Each has these fields, and its name as `type`."""

    agent: str = MAIN
    """`main`, or a sub-agent's id."""
    time: float = field(default_factory=clock.time)
    """Seconds since 1970."""


@dataclass(frozen=True, slots=True, kw_only=True)
class LiveEvent(Event):
    """Reaches the front end but is not stored: a later event holds all of it."""


@dataclass(frozen=True, slots=True)
class AgentStarted(Event):
    """Fixes the start of every request that this agent makes."""

    system: str
    tools: tuple[ToolSpec, ...]


@dataclass(frozen=True, slots=True)
class PromptSubmitted(Event):
    text: str
    images: tuple[Image, ...] = ()
    typed: str = ""
    """The part of `text` that the user wrote as a prompt. Only there do `@` and `/` expand."""
    joins_step: bool = False
    """Its turn began earlier, with the slash command that made it, so it starts no step of undo."""


@dataclass(frozen=True, slots=True)
class StepBegun(Event):
    """Starts a step of undo, as a prompt does: the changes that follow are taken back together."""

    title: str


@dataclass(frozen=True, slots=True)
class NoteAdded(Event):
    """Tells the model of something that happened outside its calls."""

    text: str
    topic: str = ""
    """A later note on the same topic supersedes this one."""
    seen: tuple[tuple[str, str], ...] = ()
    """Each file that it shows, with the blob of that version."""


@dataclass(frozen=True, slots=True)
class ReplyRequested(LiveEvent):
    model: str


@dataclass(frozen=True, slots=True)
class ReplyStreamed(LiveEvent):
    kind: DeltaKind
    text: str


@dataclass(frozen=True, slots=True)
class RetryScheduled(Event):
    """The attempt failed, so what it streamed is void."""

    reason: str
    seconds: float
    attempt: int
    attempts: int


@dataclass(frozen=True, slots=True)
class ReplyReceived(Event):
    """The whole reply, which replaces what was streamed."""

    reply: Reply
    model: str
    cost: float | None = None
    """In US dollars, if the model's price is known."""


@dataclass(frozen=True, slots=True)
class CallStarted(Event):
    """On disk before the call runs."""

    call_id: str
    name: str
    arguments: Json


@dataclass(frozen=True, slots=True)
class OutputStreamed(LiveEvent):
    """The end of a call's output as it stands, bounded. It replaces the previous one."""

    call_id: str
    text: str


@dataclass(frozen=True, slots=True)
class ApprovalRequested(Event):
    call_ids: tuple[str, ...]
    title: str


@dataclass(frozen=True, slots=True)
class ApprovalDecided(Event):
    """By the user, or, with no ApprovalRequested before it, by the policy."""

    call_ids: tuple[str, ...]
    approved: bool
    by: str
    """`you`, `nobody to ask`, `left waiting` (a draft), or the rule or mode that decided."""
    changeset: Changeset | None = None
    """What is about to be applied, so that a resumed session can tell whether it was."""
    feedback: tuple[str, ...] = ()
    """For the screen: the user's message and comments, and what they left out."""


@dataclass(frozen=True, slots=True)
class ChangesApplied(Event):
    """The user's files have changed."""

    changeset: Changeset
    call_ids: tuple[str, ...] = ()
    source: Literal["tool", "command", "undo", "redo", "user"] = "tool"
    """For "command", all that is known is that they changed while it ran."""
    uncovered: tuple[str, ...] = ()
    """What may have changed too, and cannot be restored, each with the reason."""
    head: str | None = None
    """The project's commit from before the change, if it has one."""
    turns: tuple[int, ...] = ()
    """For "undo" and "redo": the steps taken back or brought back. The first is 1."""
    remaining: Changeset = field(default_factory=Changeset)
    """For "undo" and "redo": the part that the user switched off."""
    passed_over: tuple[str, ...] = ()
    """For "undo": paths that conflicted or were already back. A later undo tries them again."""
    copied: tuple[tuple[str, str], ...] = ()
    """Each unsaved file that a command copied from, with a blob of the lines that it took."""
    git: tuple[GitChange, ...] = ()
    """What changed with them in the repository: refs, HEAD, the index and the stash."""
    packages: tuple[str, ...] = ()
    """Folders of installed packages, whose part of `changeset` is never shown as diffs."""

    @property
    def shown(self) -> Changeset:
        return self.changeset.outside(self.packages)


@dataclass(frozen=True, slots=True)
class ChangesBegun(Event):
    """An undo, a redo or a reverted hunk is about to be written, or a command to be run."""

    outcome: ChangesApplied
    """What a resumed session logs if sayso is killed meanwhile, and the files agree with it."""


@dataclass(frozen=True, slots=True)
class CallFinished(Event):
    """Every call gets exactly one, after its CallStarted."""

    call_id: str
    text: str
    is_error: bool = False
    summary: str = ""
    """A few words for the screen. For a command: "exit 1", "pytest failed (exit 1)", "job 2"."""
    trouble: bool = False
    """The call worked, but what it ran did not. For a command this is its true status, and all
    that a front end needs for ✓ or ✗: a failure in a pipeline counts, and "no match" does not."""
    images: tuple[Image, ...] = ()
    seen: tuple[tuple[str, str], ...] = ()
    """Paths whose content the model now knows, each with its blob id (empty if gone)."""
    refused: bool = False
    """The error is that the call was not allowed."""
    failures: tuple[HiddenFailure, ...] = ()
    """For a command: what failed without its exit status saying so."""
    job: int | None = None
    """The command goes on as this job, so it has neither passed nor failed until its JobEnded."""
    remarks: tuple[str, ...] = ()
    """The lines at the start of `text` that are not the tool's own, such as the user's words."""
    interrupted: bool = False
    """The error is that the user stopped the turn."""


@dataclass(frozen=True, slots=True)
class JobEnded(Event):
    """A background job has ended, in a turn or between turns. None comes if sayso ends it by
    closing, so a job of an earlier run that has none is not running."""

    job: int
    call_id: str
    """The call that started it, which has finished. Empty for the user's own command."""
    command: str
    text: str
    """The last lines of its output."""
    summary: str
    """As in CallFinished, or "stopped"."""
    trouble: bool = False
    """As in CallFinished. A job that was stopped is no trouble."""
    failures: tuple[HiddenFailure, ...] = ()

    @property
    def stopped(self) -> bool:
        return self.summary == "stopped"

    @property
    def headline(self) -> str:
        line = short_line(self.command, 80)
        return f"Job {self.job} {'failed' if self.trouble else 'ended'}, {self.summary}: {line}"


@dataclass(frozen=True, slots=True)
class Todo:
    text: str
    status: Literal["pending", "active", "done", "dropped"] = "pending"


@dataclass(frozen=True, slots=True)
class TodosUpdated(Event):
    """The agent's whole to-do list."""

    items: tuple[Todo, ...]


@dataclass(frozen=True, slots=True)
class SummaryReceived(Event):
    """What one request for a summary used."""

    usage: Usage
    model: str
    cost: float | None = None


@dataclass(frozen=True, slots=True)
class HistoryCompacted(Event):
    """From here on the model gets `digest` in place of all but the latest `kept` messages."""

    digest: str
    summary: str
    """The part of the digest that the model wrote."""
    kept: int
    longest: int | None
    """The characters to which each kept result is cut."""
    before: int
    after: int
    """An estimate, in tokens like `before`."""


@dataclass(frozen=True, slots=True)
class SubagentSpawned(Event):
    """The first event of a sub-agent, under its own id. Its task follows as a prompt."""

    parent: str
    label: str
    kind: str = ""
    """The named agent, or the program, that it is."""
    resumable: bool = True
    """Whether a message can start it again once it has ended."""


@dataclass(frozen=True, slots=True)
class DraftNoted(Event):
    """How the draft that a sub-agent has to itself stands."""

    draft: str
    report: str
    """For its parent."""


@dataclass(frozen=True, slots=True)
class ReportDelivered(Event):
    """This agent has been told how one of its sub-agents ended."""

    subagent: str


@dataclass(frozen=True, slots=True)
class ConversationRewound(Event):
    """The conversation goes on from just before an earlier prompt. No file changes by this."""

    prompt: int
    """Counts from 0 over all of the main agent's prompts in the log, rewound ones too."""
    with_files: bool = False
    """The undo just before this took the files back to the same point."""


@dataclass(frozen=True, slots=True)
class ConversationRestored(Event):
    """Takes back the latest rewind of the conversation. No prompt has come between the two."""


@dataclass(frozen=True, slots=True)
class FileAttached(Event):
    """A project file for the user, at the end of a reply."""

    name: str
    media_type: str
    size: int
    copy: str
    """Where its bytes are kept for a week."""


@dataclass(frozen=True, slots=True)
class NoticeRaised(Event):
    """For the user alone."""

    text: str
    level: Literal["info", "warning", "error"] = "info"


@dataclass(frozen=True, slots=True)
class ChangesVerified(NoticeRaised):
    """The evidence on a draft or on uncommitted work, with the parts of `sayso diff --json`."""

    verify: tuple[Json, ...] = ()
    findings: tuple[Json, ...] = ()


@dataclass(frozen=True, slots=True)
class TurnEnded(Event):
    outcome: Outcome
    detail: str = ""
    usage: Usage = field(default_factory=Usage)
    """Of the whole turn. The main agent's includes that of its sub-agents."""
    cost: float | None = 0.0
    """In US dollars. None if a price was unknown."""


AnyEvent = (
    AgentStarted
    | PromptSubmitted
    | StepBegun
    | NoteAdded
    | ReplyRequested
    | ReplyStreamed
    | RetryScheduled
    | ReplyReceived
    | CallStarted
    | OutputStreamed
    | ApprovalRequested
    | ApprovalDecided
    | ChangesApplied
    | ChangesBegun
    | CallFinished
    | JobEnded
    | TodosUpdated
    | SummaryReceived
    | HistoryCompacted
    | SubagentSpawned
    | DraftNoted
    | ReportDelivered
    | ConversationRewound
    | ConversationRestored
    | FileAttached
    | ChangesVerified
    | NoticeRaised
    | TurnEnded
)
"""Every kind of event. A test holds that none is missing."""


def starts_step(event: Event) -> bool:
    """Logs name the steps of undo by their count, so this must never change for stored events."""
    by_prompt = isinstance(event, PromptSubmitted) and not event.joins_step
    return event.agent == MAIN and (by_prompt or isinstance(event, StepBegun))


def narrowed(event: Event) -> AnyEvent:
    """For a match that ends in `assert_never`, so that pyright names it when an event is added."""
    return cast(AnyEvent, event)
