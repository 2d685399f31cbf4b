"""What a person is asked to approve, and what they can answer."""

from collections.abc import Callable, Container, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Literal

from ...workspace.diff import FileDiff
from ...workspace.processes.command import Command
from ..events import BY_USER
from ..verify.evidence import LiveEvidence


@dataclass(frozen=True, slots=True)
class Action:
    """Something with effects that is neither a write nor a command."""

    title: str
    detail: str
    """Everything that will be sent or done."""
    subject: str = ""
    """What the glob of a rule `TOOL(GLOB)` is matched against, such as a host."""
    reads_only: bool = False
    always_asks: bool = False
    """No mode and no allow rule answers for the user."""
    warning: str = ""
    """Shown if the user is asked."""


@dataclass(frozen=True, slots=True)
class ProgramCall(Action):
    """A call of a program on this machine, which can change the real files as a command can."""


@dataclass(frozen=True, slots=True)
class PlanProposal(Action):
    """A plan, as Markdown in `detail`. Any front end can put it as the Action that it is.

    A "revise" verdict has the user's own version in `message`.
    """


@dataclass(frozen=True, slots=True)
class Question:
    """A question for the user, who picks an option or answers in their own words.

    The answer is the `message` of an "approve" verdict, and "reject" declines to answer.
    """

    text: str
    options: tuple[str, ...] = ()

    def answer_for(self, typed: str) -> str:
        """A number stands for that option, unless it is an option itself."""
        typed = typed.strip()
        numbered = {str(number): option for number, option in enumerate(self.options, 1)}
        return typed if typed in self.options else numbered.get(typed, typed)


@dataclass(frozen=True, slots=True)
class Commands:
    """Several commands to decide at once, each as the request that it would be by itself."""

    requests: "tuple[Request, ...]"

    @property
    def commands(self) -> list[Command]:
        return [each.subject for each in self.requests if isinstance(each.subject, Command)]

    def rules(self, off: Container[int] = ()) -> tuple[str, ...]:
        """What `a` offers for those that are on."""
        on = (request for index, request in enumerate(self.requests) if index not in off)
        return tuple(dict.fromkeys(rule for request in on for rule in request.rules))


@dataclass(frozen=True, slots=True)
class Offer:
    """A further answer that one request takes. The verdict is "offer", with the key as message."""

    key: str
    label: str
    about: str
    in_bar: bool = True
    """If not, a line of the request's `details` names it."""


@dataclass(frozen=True, slots=True)
class Request:
    """One thing that is put to the user: diffs, commands, an action or a question."""

    title: str
    subject: tuple[FileDiff, ...] | Command | Commands | Action | Question
    asker: str = ""
    """A sub-agent's label; empty for the main agent and for the user's own undo."""
    warnings: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()
    """The narrowest rules that would allow this from now on. Without any, `a` is not offered."""
    in_turn: bool = True
    """Whether a model waits for the answer. If not, there is no one to give feedback to."""
    follows: "Request | None" = None
    """The request that this one revises, after an edit by the user or a save under the modal."""
    details: tuple[str, ...] = ()
    """Lines to show beside the diffs: the commands that made them, or a tried one's output."""
    offers: tuple[Offer, ...] = ()
    draft: Literal["", "tried", "waits"] = ""
    """The diffs are a draft's. One that "waits" outlasts a rejection that has `stop_turn`, and
    is worked on further after one that has a message or comments."""
    commit_message: str = ""
    """Makes the diffs a commit. A "revise" verdict has the user's own version in `message`."""
    left_out: Mapping[str, frozenset[int]] = field(
        default_factory=dict[str, frozenset[int]], hash=False
    )
    comments: "tuple[Comment, ...]" = ()
    """With `left_out`, what the user chose when they last saw this draft, as in a Verdict. Every
    verdict on a draft has both, whatever its decision."""
    summary: str = ""
    """What the model last said while it worked on this draft, as Markdown."""
    evidence: LiveEvidence | None = field(default=None, compare=False, repr=False)
    """What the verify commands show about the diffs, for as long as the request is open."""


@dataclass(frozen=True, slots=True)
class Comment:
    name: str
    line: int
    """From 1, in the new file, or in the old one for a removed line. 0 is the whole file."""
    quote: str
    text: str
    removed: bool = False


@dataclass(frozen=True, slots=True)
class Verdict:
    """The user's answer to a Request."""

    decision: Literal["approve", "reject", "revise", "offer"]
    """"revise" takes `texts` or `command` in, and asks again."""
    message: str = ""
    comments: tuple[Comment, ...] = ()
    left_out: Mapping[str, frozenset[int]] = field(default_factory=dict[str, frozenset[int]])
    """By `Change.path`, the hunks that are off. A diff with no hunks has the one index 0."""
    texts: Mapping[str, str] = field(default_factory=dict[str, str])
    """By `Change.path`, the whole new text as the user rewrote it."""
    command: str | None = None
    stop_turn: bool = False
    further_edits: bool = False
    """Also approve the rest of this turn's edits in the project."""
    rules: tuple[str, ...] = ()
    scope: Literal["session", "project"] = "session"
    """How long `rules` last."""
    by: str = BY_USER
    """Who decided, for the log: the user, or a rule that settled the request while it waited."""
    switched_off: frozenset[int] = frozenset()
    """Of several Commands, the indexes of those that must not run."""
    edited: int = 0
    """Of several Commands, the index of the one that `command` replaces."""


Answerer = Callable[[Request], Future[Verdict]]
"""Puts a request to the user without blocking. The asker may cancel the future to withdraw it."""
