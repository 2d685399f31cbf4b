"""A draft's evidence: attached to its review, and told first to the model and to reports."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from ...workspace.diff import FileDiff
from ..calls.untrusted_text import from_outside
from ..events import NoticeRaised
from ..review.approvals import Approval
from ..review.requests import Request
from ..verify.evidence import Evidence, LeftOut
from ..verify.subject import Subject
from ..verify.verification import Verification
from .choices import ReviewChoices
from .packages import Packages

if TYPE_CHECKING:
    from ...workspace.drafts import Draft
    from ...workspace.folds import Finding

MAX_SENT_BACK = 2
"""How often in one turn the model is sent back to mend new failures."""

_SENT_BACK = (
    "sayso ran the project's verify commands on your draft, and there are new failures. Mend the "
    "code, or stop and say what fails and why. Reporting a failure is better than deleting, "
    "skipping or loosening a test, and the user is shown any such change."
)


@dataclass(frozen=True, slots=True)
class TurnEnd:
    """A review at the end of a turn, before which the draft is verified."""

    is_attended: bool
    """If not, the draft is only verified, and then waits."""
    times_sent_back: int


class DraftProof:
    """For one review. Where the session has no Verifier, it adds nothing."""

    def __init__(
        self, draft: "Draft", approval: Approval, choices: ReviewChoices, packages: Packages
    ) -> None:
        self._approval, self._choices, self._packages = approval, choices, packages
        self._blobs = draft.workspace.blobs
        self._verifier = verifier = approval.approvals.verifier
        ran = draft.record.commands_in(draft.workspace.project)
        self._verification = verifier and Verification(verifier, ran)
        self._starts_unasked = approval.approvals.policy.mode == "draft"
        self._found: tuple[Finding, ...] = ()
        self._held: Evidence | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._verification:
            self._verification.close()

    def attach(self, request: Request, whole: tuple[FileDiff, ...] | None = None) -> Request:
        """Like `ReviewChoices.restored`, and with the evidence."""
        request, self._held = self._choices.restored(request, whole), None
        diffs = request.subject if whole is None else whole
        if not (self._verification and diffs and isinstance(diffs, tuple)):
            return request
        self._verification.on_whole = self._choices.on_whole
        self._show(diffs, request.left_out)
        return replace(request, evidence=self._verification)

    def hold(self) -> None:
        """Keep the evidence as it stands. Writing the draft's own files would make it stale."""
        self._held = self._verification.now if self._verification else None

    @property
    def report(self) -> str:
        """For the model, if there is anything to say."""
        now = self._held or (self._verification.now if self._verification else Evidence())
        ran = tuple(check for check in now.checks if check.after)
        lines = Evidence(ran, (*self._found, *now.findings)).lines()
        return "\n".join(["sayso's own evidence on the draft:", *lines]) if lines else ""

    def gather(self, read_diffs: Callable[[], tuple[FileDiff, ...]], turn_end: TurnEnd) -> str:
        """Wait for the verdict before the review. Returns what the model must hear, if anything."""
        verifier, verification, approval = self._verifier, self._verification, self._approval
        if not (verifier and verification):
            return ""
        is_watched = turn_end.is_attended and verifier.is_watched
        if (is_watched and not verifier.commands) or not (diffs := read_diffs()):
            return ""
        self._show(diffs, self._choices.restored(Request("", diffs)).left_out)
        if verification.now.is_busy:
            approval.emit(NoticeRaised(f"Verifying: {', '.join(verifier.commands)}"))
        if is_watched:
            evidence = verification.wait_for_verdict(verifier.settings.wait, approval.cancel)
            evidence = Evidence(evidence.checks)  # The review shows the rest as it comes.
        else:
            evidence = verification.wait(approval.cancel)
            self._found = Evidence().with_findings_of(diffs).findings
            evidence = replace(evidence, findings=(*self._found, *evidence.findings))
        if evidence.findings or any(check.after for check in evidence.checks):
            approval.emit(evidence.as_event())
        is_worse = any(check.is_newly_failing for check in evidence.checks)
        if is_worse and turn_end.times_sent_back < MAX_SENT_BACK:
            return f"{_SENT_BACK}\n{self.report}\n{from_outside(evidence.failing_output())}"
        return ""

    def _show(self, diffs: tuple[FileDiff, ...], left_out: LeftOut) -> None:
        assert self._verification
        subject = Subject(diffs, self._blobs, self._packages.to_keep)
        is_news = self._verification.show(subject, self._choices.on_whole(left_out))
        if is_news and self._starts_unasked:
            self._verification.start_unasked()
