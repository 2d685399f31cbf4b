"""Carries out undo, redo and rewind, and takes back single hunks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from ...workspace.cancel import CancelToken
from ...workspace.changeset import Change, Changeset, Folder
from ...workspace.diff import FileDiff, name_for_people, name_some, without_hunks
from ...workspace.git.changes import GitChanges, describe
from ...workspace.workspace import Workspace
from ..events import (
    ApprovalDecided,
    ChangesApplied,
    ChangesBegun,
    ConversationRestored,
    Event,
    NoteAdded,
    NoticeRaised,
)
from .approvals import Approval, ApprovalContext
from .changes import ChangeReview
from .feedback import quote_hunks
from .requests import Request
from .undo import GIT_STAYS, UndoPlan

Extent = Literal["done", "partial", "rejected"]
""""partial" is for whatever the plan could not do. Hunks that the user switches off don't count."""
_MAX_TOLD = 20
_PACKAGES = "The packages in {} go with it, unless you switch a hunk off."


@dataclass(frozen=True, slots=True)
class Reverter:
    """Takes changes back through a review, like any other change, and tells the model of it."""

    workspace: Workspace
    approvals: ApprovalContext
    emit: Callable[[Event], None]
    cancel: CancelToken

    def carry_out(self, plan: UndoPlan) -> Extent:
        project = self.workspace.project
        omissions = (
            *(skipped.warning for skipped in plan.skipped),
            *(
                f"Left as it is: {name_for_people(c.change.path, project)}: {c.reason}."
                for c in plan.conflicts
            ),
            *plan.uncovered,
            *plan.git_left,
        )
        warnings = (*omissions, *plan.warnings, *describe(plan.git))
        if plan.git and not plan.changeset and not self._confirm(plan.title, warnings):
            return "rejected"
        if plan.changeset.outside(plan.packages) != plan.changeset:
            warnings += (_PACKAGES.format(name_some(plan.packages, project)),)
        applied = self._review(plan.title, plan.changeset, warnings, plan.record, plan.packages)
        if applied is None:
            return "rejected"
        record = plan.record(applied)
        moved, failure = self._move(plan.git, whole=not record.remaining)
        omissions += (failure,) * bool(failure)
        if plan.turns:
            self.emit(replace(record, git=moved))
        if plan.conversation:
            self.emit(ConversationRestored())
            self.emit(NoticeRaised("The conversation is back."))
        for omission in omissions:
            self.emit(NoticeRaised(omission, "warning"))
        self._report(plan, applied, omissions)
        for line in describe(moved):
            self.emit(NoteAdded(f"With the user's {plan.source}: {line}"))
            self.emit(NoticeRaised(line))
        return "partial" if plan.partial or (failure and not record.remaining) else "done"

    def _confirm(self, title: str, warnings: tuple[str, ...]) -> bool:
        """For a plan that changes no file."""
        approval = Approval(self.approvals, (), lambda _: None, self.cancel)
        request = Request(title, (), warnings=warnings, in_turn=False)
        return approval.verdict_on(request).decision == "approve"

    def _move(self, changes: GitChanges, *, whole: bool) -> tuple[GitChanges, str]:
        """What was done in the repository, and a sentence if that is not all."""
        if not (changes and whole):
            return (), GIT_STAYS * bool(changes)
        from ...workspace.git.moving import fit, move

        fitted = fit(changes, self.workspace.project)  # It may have changed during the review.
        moved, error = move(fitted.changes, self.workspace.project)
        failure = [f"Not all could be done in git: {error}"] * bool(error)
        return moved, " ".join([*fitted.notes, *failure])

    def _report(self, plan: UndoPlan, applied: Changeset, omissions: tuple[str, ...]) -> None:
        did, done = ("undid", "undone") if plan.source == "undo" else ("brought back", "redone")
        if applied:
            shown = applied.outside(plan.packages)
            paths = [c.path for c in shown if not isinstance(c.after or c.before, Folder)]
            paths += plan.packages * (shown != applied)
            names = name_some(paths or [c.path for c in applied], self.workspace.project)
            told = [f"The user {did} earlier changes to: {names}.", *omissions[:_MAX_TOLD]]
            self.emit(NoteAdded(" ".join(told)))
            word = f"Partly {done}" if plan.conflicts or plan.uncovered else done.capitalize()
            self.emit(NoticeRaised(f"{word}: {names}"))
        elif plan.partial and not (plan.changeset or plan.git):
            further = " The next undo goes further back." * (plan.source == "undo")
            self.emit(NoticeRaised(f"{plan.title}: nothing could be {done}.{further}", "warning"))

    def revert_hunk(self, diff: FileDiff, index: int) -> None:
        rest = without_hunks(diff, {index}, self.workspace.blobs)
        back = Changeset.of([Change(rest.path, diff.change.after, rest.after)])
        record = partial(ChangesApplied, source="user")
        if applied := self._review(f"Revert a hunk of {diff.name}", back, (), record):
            self.emit(record(applied))
            hunk = quote_hunks(diff, diff.hunks[index : index + 1]) or ", ".join(diff.notes)
            self.emit(
                NoteAdded(f"The user reverted this part of the change to {diff.name}:\n{hunk}")
            )
            self.emit(NoticeRaised(f"Reverted a hunk of {diff.name}."))

    def _review(
        self,
        title: str,
        changes: Changeset,
        warnings: tuple[str, ...],
        record: Callable[[Changeset], ChangesApplied],
        packages: tuple[str, ...] = (),
    ) -> Changeset | None:
        def announce(event: Event) -> None:
            """These reviews belong to no call, so only what they write is logged."""
            if isinstance(event, ApprovalDecided) and event.changeset:
                self.emit(ChangesBegun(record(event.changeset)))

        approval = Approval(self.approvals, (), announce, self.cancel)
        review = ChangeReview(self.workspace, approval, changes, packages)
        verdict = review.ask(Request(title, (), warnings=warnings, in_turn=False))
        return review.applied if verdict.decision == "approve" else None
