"""Puts a draft to the user, and brings what they keep into the project."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Literal

from ...workspace.changeset import Changeset
from ...workspace.diff import FileDiff, diff_changeset, display_name, name_some, worth_showing
from ...workspace.errors import SaysoError
from ...workspace.files.disposable import is_generated
from ...workspace.git.repository import head_of
from ...workspace.merge import rebase, with_markers
from ...workspace.processes.command import Command, CommandResult, without_cd
from ...workspace.workspace import Workspace
from ..events import BY_USER, BY_USER_IN_DRAFT, ChangesApplied, StepBegun
from ..log.session import Session
from ..policy.places import targets_of
from ..review.approvals import Approval
from ..review.changes import ChangeReview
from ..review.feedback import remarks
from ..review.requests import Offer, Request, Verdict
from ..verify.evidence import LeftOut
from ..verify.subject import Subject
from .choices import ReviewChoices
from .git_review import GitKept, GitReview
from .manager import DraftManager, backend_for, in_words
from .packages import Packages
from .proof import DraftProof, TurnEnd
from .servers import about_servers

if TYPE_CHECKING:
    from ...workspace.drafts import Draft, Outcome
    from ...workspace.drafts.record import CommandRecord


_ADD_IGNORED = Offer("i", "ignored too", "Add the ignored output")
_DROP_IGNORED = Offer("i", "no ignored", "Leave the ignored output out")
_ONLY_NEW = Offer("v", "only new", "Show what changed since last time")
_ALL = Offer("v", "all", "Show the whole draft")
_OPEN_SERVERS = Offer("b", "open port", "Open its servers to this machine")
_STILL_RUNS = "A job still runs. It ends with the draft, and its later writes are not kept."
_MARKED = "Conflict in {}: both versions are between <<<<<<< and >>>>>>>. e edits them."

TRY = Offer("t", "try", "Try it in a draft, then decide")
_FOR_REAL = Offer("r", "back", "Discard, and go back to the request")
_SHOWN_LINES = 200


@dataclass(frozen=True, slots=True)
class DraftDecision:
    """What became of a draft in a review, and what to tell the model and the user."""

    kind: Literal["kept", "discarded", "goes on", "waits", "empty", "other"]
    """After "goes on" and "waits" the draft is still open. "other" is a key of the caller's."""
    report: str = ""
    """For the model."""
    said: str = ""
    """The user's message and comments, which call for an answer."""
    summary: str = ""
    """For the user."""
    approved: bool = False
    is_sent_back: bool = False
    """The user has not seen it: `said` tells the model of new failures."""


@dataclass(frozen=True, slots=True)
class DraftReview:
    """One review of a draft. It discards the draft, unless the decision leaves that open."""

    draft: "Draft"
    real: Workspace
    approval: Approval
    in_turn: bool = True
    """Outside a turn, what is kept is a step of undo by itself."""

    def review(
        self, template: Request, *, title_if_empty: str = "", turn_end: TurnEnd | None = None
    ) -> DraftDecision:
        """Without that title, a draft that changed nothing is not put to the user."""
        choices, packages = ReviewChoices(self.draft), Packages(self.draft, self.real)
        with DraftProof(self.draft, self.approval, choices, packages) as proof:
            if turn_end and (decision := self._verify_first(turn_end, proof, packages)):
                return decision
            decision = self._show_until_decided(template, title_if_empty, choices, packages, proof)
        if decision.kind not in ("kept", "goes on", "waits"):
            return decision
        lines = [decision.report, *choices.rewrites, proof.report]
        return replace(decision, report="\n".join(filter(None, lines)))

    def subject(self) -> tuple[Subject, LeftOut]:
        """What `y` would write now, and the hunks that the user has switched off."""
        packages = Packages(self.draft, self.real)
        diffs = self._diffs(packages)
        left_out = ReviewChoices(self.draft).restored(Request("", diffs)).left_out
        return Subject(diffs, self.real.blobs, packages.to_keep), left_out

    def _diffs(self, packages: Packages) -> tuple[FileDiff, ...]:
        outcome = self._collect()
        packages.look_at(outcome)
        return diff_changeset(self._onto_today(outcome)[0], self.real.blobs, self.real.project)

    def _verify_first(
        self, turn_end: TurnEnd, proof: DraftProof, packages: Packages
    ) -> DraftDecision | None:
        """None if the draft is to be put to the user now."""
        if told := proof.gather(partial(self._diffs, packages), turn_end):
            return DraftDecision("goes on", said=told, is_sent_back=True)
        return None if turn_end.is_attended else DraftDecision("waits", proof.report)

    def _show_until_decided(
        self,
        template: Request,
        title_if_empty: str,
        choices: ReviewChoices,
        packages: Packages,
        proof: DraftProof,
    ) -> DraftDecision:
        ignored = recent = False
        while True:
            self.approval.cancel.check()
            outcome = self._collect(ignored=ignored)
            packages.look_at(outcome)
            request = self._with_commands(template)
            changes, conflicts, stuck = self._onto_today(outcome)
            has_work = bool(changes or stuck or outcome.excluded_work or outcome.repository)
            servers = self.draft.servers()
            if not (has_work or title_if_empty or servers):
                notes = " ".join([*outcome.notes, *self._discard()])
                return DraftDecision("empty", notes, summary=notes)
            offers = [_DROP_IGNORED] if ignored else [_ADD_IGNORED] * bool(outcome.ignored)
            offers += packages.offers
            offers += [_OPEN_SERVERS] * (None in servers.values())
            if self.draft.record.reviewed is not None and outcome.since_review:
                offers.append(_ALL if recent else _ONLY_NEW)
            notes = (*packages.notes, *about_servers(servers, _OPEN_SERVERS.key), *outcome.notes)
            shown = replace(
                request,
                title=request.title if has_work else title_if_empty or request.title,
                warnings=(*conflicts, *notes, *request.warnings),
                offers=(*request.offers, *offers),
            )
            shown = GitReview(self.draft.id, outcome, self.real).added_to(shown)
            review = ChangeReview(self.real, self.approval, changes)
            review.before_applying = proof.hold
            if recent and not conflicts and not outcome.raced:
                verdict = self._ask_about_the_new(shown, outcome, changes, review, choices, proof)
            else:
                attach = proof.attach
                verdict = review.ask(shown, attach) if changes else self._ask(attach(shown))
                choices.remember(verdict)
                if verdict.decision != "approve":
                    choices.take_edits(review, onto_today=True)
            if outcome.repository and review.is_moot:
                continue  # Nobody has answered, and what it did in git is still to be decided.
            if verdict.decision in ("approve", "reject"):
                return self._settle(verdict, outcome, review, stuck, packages)
            if any(offer.key == verdict.message for offer in request.offers):
                self.draft.discard()
                return DraftDecision("other", said=remarks(replace(verdict, message="")))
            ignored ^= verdict.message == "i"
            recent ^= verdict.message == "v"
            packages.wanted ^= verdict.message == "p"
            if verdict.message == _OPEN_SERVERS.key:
                self.draft.open_servers()

    def accept(self, *, with_packages: bool = False) -> DraftDecision:
        """Keep all of it unseen, or nothing if any of it needs a person's eye."""
        outcome = self._collect()
        rebased = rebase(outcome.changeset, self.real.tree, self.real.blobs)
        if doubtful := [*(c.change.path for c in rebased.conflicts), *outcome.raced]:
            raise SaysoError(
                f"Nothing was changed: you changed {name_some(doubtful, self.real.project)} too, "
                "in a way that conflicts with the draft. Open it with `sayso review`."
            )
        if off := [path for path, _ in self.draft.record.left_out]:
            raise SaysoError(
                f"Nothing was changed: you left out parts of {name_some(off, self.real.project)}. "
                "Open it with `sayso review`."
            )
        if error := outcome.repository.error:
            raise SaysoError(f"Nothing was changed. {error} Open it with `sayso review`.")
        packages = Packages(self.draft, self.real)
        packages.look_at(outcome, read=with_packages)
        if with_packages and outcome.installed and not packages.wanted:
            raise SaysoError(f"Nothing was changed. {packages.doubt} Open it with `sayso review`.")
        review = ChangeReview(self.real, self.approval, rebased.changeset)
        review.apply_unasked(BY_USER)
        return self._settle(Verdict("approve"), outcome, review, (), packages)

    def _collect(self, *, ignored: bool = False) -> "Outcome":
        """Where ignored files such as `.env` are all that changed, they are what is offered. So is
        a module that an install wrote among the sources, as many do with their version."""
        outcome, project = self.draft.collect(), self.real.project
        if ignored and not outcome.installed:
            return self.draft.collect(ignored=True)
        wanted = outcome.ignored
        if outcome.changeset and not ignored:
            wanted = [path for path in wanted if outcome.installed and path.endswith(".py")]
        wanted = [path for path in wanted if ignored or not is_generated(path, project)]
        return self.draft.collect(also=wanted) if wanted else outcome

    def _with_commands(self, template: Request) -> Request:
        record, workspace = self.draft.record, self.draft.workspace
        lines = [_listed(ran, str(self.real.project)) for ran in record.worth_listing()]
        real = in_words(workspace.grants) if record.commands and workspace.confines else ""
        running = _STILL_RUNS * bool(self._jobs())
        warnings = (*template.warnings, *filter(None, [running, real]))
        return replace(template, details=template.details or tuple(lines), warnings=warnings)

    def _jobs(self) -> list[str]:
        return [ran.line for ran in self.draft.record.commands if ran.is_running]

    def _discard(self) -> list[str]:
        """Returns a line for each job that this stops."""
        stopped = [f"Stopped with the draft: {line}" for line in self._jobs()]
        self.draft.discard()
        return stopped

    def _onto_today(self, outcome: "Outcome") -> tuple[Changeset, list[str], tuple[str, ...]]:
        """The changes, a warning for each conflict, and the files that cannot be merged at all."""
        blobs = self.real.blobs
        rebased = rebase(outcome.changeset, self.real.tree, blobs)
        changes, warnings, stuck = [*rebased.changeset], list[str](), list[str]()
        for conflict in rebased.conflicts:
            name = display_name(conflict.change.path, self.real.project)
            if marked := with_markers(conflict, blobs):
                changes.append(marked)
                warnings.append(_MARKED.format(name))
            else:
                stuck.append(name)
                warnings.append(f"Conflict in {name}: {conflict.reason}. It stays in the draft.")
        return Changeset.of(changes), warnings, tuple(stuck)

    def _ask(self, request: Request) -> Verdict:
        verdict = self.approval.verdict_on(request)
        if verdict.decision in ("approve", "reject"):
            self.approval.record_answer(request, verdict)
            self.approval.obey(verdict)
        return verdict

    def _ask_about_the_new(
        self,
        shown: Request,
        outcome: "Outcome",
        changes: Changeset,
        review: ChangeReview,
        choices: ReviewChoices,
        proof: DraftProof,
    ) -> Verdict:
        """The rest was seen last time, so yes keeps it all. To pick among it takes the whole."""
        new, whole = (
            diff_changeset(part, self.real.blobs, self.real.project)
            for part in (outcome.since_review, changes)
        )
        note = "This is only what changed since your last review. y keeps the whole draft."
        request = replace(shown, subject=new, warnings=(note, *shown.warnings))
        verdict = self._ask(proof.attach(request, whole))
        choices.remember(verdict)
        if verdict.decision == "revise":
            edited = ChangeReview(self.real, self.approval, outcome.since_review)
            edited.rewrite(verdict.texts)
            choices.take_edits(edited, onto_today=False)
        if verdict.decision == "revise" or (verdict.decision == "approve" and choices.leaves_out):
            return Verdict("offer", "v")
        if verdict.decision == "approve":
            review.apply_unasked(BY_USER)
        return verdict

    def _settle(
        self,
        verdict: Verdict,
        outcome: "Outcome",
        review: ChangeReview,
        stuck: tuple[str, ...],
        packages: Packages,
    ) -> DraftDecision:
        said = remarks(verdict)
        if verdict.decision == "approve":
            return self._keep(review, outcome, stuck, said, packages)
        if not (said or verdict.stop_turn):
            ends = "".join(f"\n{line}" for line in self._discard())
            report = "The user discarded the draft. None of its changes are in the project."
            return DraftDecision("discarded", report + ends, summary=f"Discarded the draft.{ends}")
        self.draft.mark_reviewed(outcome)
        report = "The user has kept nothing yet. The changes are still only in the draft."
        return DraftDecision("waits" if verdict.stop_turn else "goes on", report, said)

    def _keep(
        self,
        review: ChangeReview,
        outcome: "Outcome",
        stuck: tuple[str, ...],
        said: str,
        packages: Packages,
    ) -> DraftDecision:
        applied, project = review.applied, self.real.project
        installed, of_packages = packages.keep(applied, self.approval)
        written = Changeset.of([*applied, *installed])
        head = head_of(project)
        git = GitKept() if stuck else GitReview(self.draft.id, outcome, self.real).keep()
        if applied or git.changes:
            if not self.in_turn:
                self.approval.emit(StepBegun(f"Keep the draft: {self.draft.record.title}"))
            event = ChangesApplied(written, self.approval.call_ids, head=head, git=git.changes)
            event = replace(event, packages=packages.folders * bool(installed))
            self.approval.emit(replace(event, copied=self._copied_into(applied)))
        names = name_some([change.path for change in worth_showing(applied)], project)
        summary = f"Kept: {names}." if applied else "Kept nothing."
        summary = " ".join([summary] * bool(applied or not git.changes) + [*git.lines])
        differences = [note for notes in review.differences.values() for note in notes]
        lines = [f"The user kept the draft's changes to {names}." if applied else summary]
        lines[0] = " ".join([lines[0], *git.lines]) if applied else lines[0]
        lines += [*differences, *outcome.notes, *of_packages]
        summary = " ".join([summary, *of_packages])
        if applied or git.changes:
            self.draft.keep_caches()
        if not (stuck or git.failed):
            stopped = self._discard()
            report, summary = "\n".join([*lines, *stopped]), "\n".join([summary, *stopped])
            return DraftDecision("kept", report, said, summary, approved=True)
        self.draft.kept(written.outside(packages.at_home))
        if stuck:
            names = ", ".join(stuck)
            lines.append(
                f"These conflict with the user's own changes, and stay in the draft: {names}."
            )
            summary += f" Not merged: {names}."
        return DraftDecision("waits", "\n".join(lines), said, summary, approved=True)

    def _copied_into(self, applied: Changeset) -> tuple[tuple[str, str], ...]:
        """So that undo spares the copy of an ignored file, should the file itself go."""
        project = self.real.project
        commands = self.draft.record.commands_in(project)
        read = (path for command in commands for path in targets_of(command, str(project)).read)
        with suppress(SaysoError, OSError):  # The files are written, and must be logged.
            return self.real.checkpoints.copied_into(applied, read)
        return ()


def _listed(ran: "CommandRecord", project: str) -> str:
    mark = "●" if ran.is_running else "✓" if ran.passed else "✗"
    line = without_cd(ran.line, project) if ran.folder == "." else f"(in {ran.folder}) {ran.line}"
    return f"{mark} {ran.ending}: {line}"


def draft_request(draft: "Draft", *, in_turn: bool, asker: str = "") -> Request:
    title = draft.record.title
    title = f"Keep the draft “{title if len(title) <= 50 else title[:49] + '…'}”"
    return Request(title, (), asker, in_turn=in_turn, draft="waits")


@dataclass
class Trial:
    """`t`: runs a command in a draft, then asks what to keep. On a copy, the first only warns."""

    drafts: DraftManager
    approval: Approval
    session: Session
    asker: str
    run_in: Callable[[Workspace, Command], CommandResult]
    remarks: list[str]
    """What the model is told of a try is added here."""
    _warned: bool = False

    def run(self, command: Command) -> CommandResult | str:
        """The result, or what to tell the user when the command is put to them again."""
        backend = backend_for(self.drafts.settings)
        if not (backend.confines or self._warned):
            return self._warn(backend.why)
        try:
            draft = self.drafts.create(command.line, None)
        except SaysoError as error:
            return str(error)
        left_to_wait = False
        try:
            if not (draft.workspace.confines or self._warned):
                return self._warn(" ".join(draft.warnings))
            self.session.ensure_stored()
            self.approval.record(approved=True, by=BY_USER_IN_DRAFT)
            result = self.run_in(draft.workspace, replace(command, may_become_job=False))
            request = Request(
                f"Keep what it changed ({result.summary})",
                (),
                self.asker,
                draft.warnings,
                details=(f"$ {command.line}", *result.report.splitlines()[-_SHOWN_LINES:]),
                offers=(_FOR_REAL,),
                draft="tried",
            )
            found = draft.collect()
            decision = DraftReview(draft, self.drafts.real, self.approval).review(
                request, title_if_empty=f"It changed no file ({result.summary})"
            )
            left_to_wait = decision.approved and decision.kind == "waits"
        finally:
            draft.close()
            if not left_to_wait:
                with suppress(SaysoError):  # It is gone already if it was settled.
                    self.drafts.discard(draft.id)
        if decision.kind == "other":
            self.remarks += filter(None, [decision.said])
            return "The try was discarded."
        if not (found.changeset or found.notes or found.repository):
            word, outcome = "tried", "It changed no file."
        elif decision.approved:
            word, outcome = "kept", decision.report
        else:
            word, outcome = "discarded", "The user discarded all that it changed."
        where = "a draft" if draft.workspace.confines else "a copy of the project"
        self.remarks += filter(None, [f"This was tried in {where}. {outcome}", decision.said])
        return replace(result, summary=f"{result.summary}, {word}", job=None)

    def _warn(self, why: str) -> str:
        self._warned = True
        return f"Here a try is not confined: real files may change. Press t again to go on. {why}"
