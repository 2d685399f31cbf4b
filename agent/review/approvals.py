"""Puts requests to the user, and does what an answer says about later ones."""

import shlex
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ...workspace.cancel import CancelToken, wait_for
from ...workspace.changeset import Changeset
from ...workspace.errors import Refused, SaysoError
from ..events import ApprovalDecided, ApprovalRequested, Event, NoticeRaised
from ..policy import Policy
from ..policy.rules import BUILT_IN, READ_ONLY, Rule
from .feedback import for_the_screen
from .requests import Answerer, Offer, Request, Verdict

if TYPE_CHECKING:
    from ..drafting.manager import DraftManager
    from ..verify.verifier import Verifier

LET_READS_THROUGH = Offer("R", "reads", "Let read-only commands through", in_bar=False)
WORK_IN_DRAFTS = Offer("D", "drafts", "Work in drafts: one review a turn", in_bar=False)


def offer_lines(offers: tuple[Offer, ...]) -> tuple[str, ...]:
    return tuple(f"{offer.key}  {offer.about}, from now on" for offer in offers)


def rules_in(text: str) -> tuple[str, ...]:
    return tuple(line.strip() for line in text.split("\n") if line.strip())


def fault_in(rules: tuple[str, ...], offered: Sequence[str]) -> str:
    """What is wrong with the first that is of no use, while the user can still mend it."""
    known = BUILT_IN.union(rule.partition("(")[0] for rule in offered)
    try:
        return next(filter(None, (Rule(rule, Path()).without_tool(known) for rule in rules)), "")
    except SaysoError as error:
        return str(error)


@dataclass(slots=True)
class ApprovalContext:
    """The policy and the way to ask the user, which all the agents of a session share."""

    policy: Policy
    answerer: Answerer | None = None
    """None where nobody can be asked."""
    save_rule: Callable[[str], None] | None = None
    """Keeps an allow rule for this project."""
    drafts: "DraftManager | None" = None
    """Without it, a command cannot be tried."""
    further_edits: bool = False
    """The user has approved the rest of this turn's edits."""
    on_granted: Callable[[], None] = lambda: None
    """Called when an answer has allowed more than its own request."""
    agreed_hosts: set[str] = field(default_factory=set[str])
    """The hosts that the user has let drafted commands reach in this session."""
    job_questions: ExitStack = field(default_factory=ExitStack)
    """Lets the main agent's drafted jobs ask about hosts, until it is closed with the turn."""
    save_draft_mode: Callable[[], None] | None = None
    """Makes `draft` this project's mode. With it, the first command offers ways to ask less."""
    verifier: "Verifier | None" = None
    has_asked_to_run: bool = False
    has_fixed_rules: bool = False
    """No command or skill may add allow rules, as in a job."""
    asks_together: bool = False
    """The front end can show several Commands in one request."""


def drafts_of(approvals: ApprovalContext) -> "DraftManager":
    if not approvals.drafts:
        raise SaysoError("This session has no drafts.")
    return approvals.drafts


@dataclass(frozen=True, slots=True)
class Approval:
    """One call's, or one batch's, dealings with the user."""

    approvals: ApprovalContext
    call_ids: tuple[str, ...]
    emit: Callable[[Event], None]
    cancel: CancelToken

    def ask(self, request: Request) -> Future[Verdict]:
        self.cancel.check()
        if self.approvals.answerer is None:
            self.record(approved=False, by="nobody to ask")
            allow = " ".join(f"--allow {shlex.quote(rule)}" for rule in request.rules)
            raise Refused(
                "Refused: this needs the user's approval, and nobody can be asked in this run. "
                f"The user can rerun with {allow + ' or ' if allow else ''}--mode auto."
            )
        self.emit(ApprovalRequested(self.call_ids, request.title))
        return self.approvals.answerer(request)

    def verdict_on(self, request: Request) -> Verdict:
        """Ask, and wait for the answer."""
        return wait_for(self.ask(request), self.cancel)

    def record(
        self,
        *,
        approved: bool,
        by: str,
        changeset: Changeset | None = None,
        feedback: tuple[str, ...] = (),
    ) -> None:
        self.emit(ApprovalDecided(self.call_ids, approved, by, changeset, feedback))

    def record_answer(self, request: Request, verdict: Verdict) -> None:
        """To leave a draft waiting is not to reject it, and a job does so with nobody there."""
        approved = verdict.decision == "approve"
        waits = request.draft == "waits" and verdict.stop_turn and not approved
        feedback = () if waits else for_the_screen(verdict)
        self.record(
            approved=approved, by="left waiting" if waits else verdict.by, feedback=feedback
        )

    def obey(self, verdict: Verdict) -> None:
        """Carry out what a final verdict says beyond yes or no."""
        if verdict.stop_turn:
            self.cancel.cancel()
        if verdict.decision == "approve":
            self.approvals.further_edits |= verdict.further_edits
            for rule in verdict.rules:
                self._remember(rule, verdict.scope)
            if verdict.rules or verdict.further_edits:
                self.approvals.on_granted()

    def offers_to_ask_less(self) -> tuple[Offer, ...]:
        """For a session's first command in `ask` mode, until the user has taken one."""
        approvals, policy = self.approvals, self.approvals.policy
        if approvals.has_asked_to_run or not (approvals.save_draft_mode and policy.mode == "ask"):
            return ()
        approvals.has_asked_to_run = True
        if READ_ONLY in policy.allow:
            return ()
        confines = approvals.drafts is not None and approvals.drafts.confines
        return (LET_READS_THROUGH, *[WORK_IN_DRAFTS] * confines)

    def ask_less(self, key: str) -> None:
        """Carry out one of those offers, and remember it."""
        if key == LET_READS_THROUGH.key:
            self._remember(READ_ONLY, "project")
            self.approvals.on_granted()
            return
        self.approvals.policy.mode = "draft"
        try:
            if self.approvals.save_draft_mode:
                self.approvals.save_draft_mode()
        except (SaysoError, OSError) as error:
            self.emit(NoticeRaised(f"Draft mode is on for this session only. {error}", "warning"))
        else:
            self.emit(NoticeRaised("This project now starts in draft mode. /mode ask goes back."))

    def _remember(self, rule: str, scope: Literal["session", "project"]) -> None:
        try:
            self.approvals.policy.add_allowed(rule)
            if scope == "project" and self.approvals.save_rule:
                self.approvals.save_rule(rule)
        except (SaysoError, OSError) as error:
            self.emit(NoticeRaised(f"The rule {rule} was not kept. {error}", "warning"))
        else:
            self.emit(NoticeRaised(f"Allowed in this {scope}: {rule}"))
