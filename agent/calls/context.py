"""The ToolContext that calls get. Whatever has an effect passes the policy here."""

from collections.abc import Callable, Generator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

from ...workspace.cancel import Cancelled, CancelToken
from ...workspace.changeset import Changeset
from ...workspace.checkpoints import Targets, Watch, holds_home
from ...workspace.checkpoints.watching import saving_outside
from ...workspace.errors import Refused, SaysoError
from ...workspace.processes.command import Command, CommandResult
from ...workspace.workspace import Workspace
from ..drafting.hosts import HostQuestions
from ..drafting.manager import grants_of, in_words
from ..drafting.review import TRY, Trial
from ..events import (
    BY_USER,
    ChangesApplied,
    ChangesBegun,
    NoticeRaised,
    OutputStreamed,
    Todo,
    TodosUpdated,
)
from ..log.resume import killed_during
from ..messages import ToolCall
from ..policy import PolicyDecision
from ..policy.places import targets_of
from ..policy.policy import SPLIT
from ..review.approvals import Approval, drafts_of, offer_lines
from ..review.changes import ChangeReview
from ..review.command_batch import CommandBatch
from ..review.feedback import for_the_screen, rejection, remarks
from ..review.requests import Action, ProgramCall, Question, Request, Verdict
from ..state import AgentState
from .jobs import judge_input
from .tool import Result

if TYPE_CHECKING:
    from ...workspace.drafts import Draft, DraftWorkspace

_ON_HOST = "This runs outside the draft, with your logins, on the real files."
_BEYOND_DRAFT = "What this tool reads or writes by itself is outside the draft, on the real files."
_MAY_GO_ON = "The tool may still finish this call. Undo will not cover what it changes from now on."
_EDITED = "The user changed the command. This ran instead: "
_NOT_KEPT = (
    "Not run: this publishes or uses the project's real files, which lack the work in your draft, "
    "and the draft cannot be put to the user from here. Finish, and say what is left to run."
)


class CallContext:
    """One call's ToolContext. Hooks get it too, and may reach the agent through it."""

    def __init__(
        self,
        agent: AgentState,
        call: ToolCall,
        cancel: CancelToken,
        seen: Mapping[str, str],
        earlier: Changeset | None = None,
    ) -> None:
        self.agent = agent
        self.agent_id = agent.id
        self.call = call
        self.parts: list[ToolCall] = []
        """The calls that it stands for. Each is `call` in turn, for the hooks' `before_call`."""
        self.cancel = cancel
        self.project = agent.workspace.project
        self.files = agent.workspace.files(earlier)
        self.earlier = earlier
        self.seen = seen
        self.newly_seen: dict[str, str] = {}
        self.remarks: list[str] = []
        """What the user did or said, to go before the result."""
        self.doubts: list[str] = []
        """Why hooks want the user asked about this call's command or writes, whatever the mode."""
        self.draft: Draft | None = None
        """The draft that the agent works in. The hook that put it there sets this."""
        self.enter_draft: Callable[[], None] | None = None
        """Puts the main agent in a draft, if the mode has become `draft` during the call."""
        self.review_draft: Callable[[Command], None] | None = None
        """Puts that draft to the user ahead of a command, and raises unless they keep it."""
        self.batch = CommandBatch(lambda _: ())
        """What the user has said of this reply's commands. The runner shares one among them."""
        self.during_call = ExitStack()
        """The runner closes it when the tool returns."""
        self._warned: tuple[str, ...] = ()
        """What the user's request said that undo will not cover."""
        self._policy = agent.approvals.policy
        self._approval = Approval(agent.approvals, (call.id,), agent.emit, cancel)

    @property
    def can_ask(self) -> bool:
        return self.agent.approvals.answerer is not None

    def saw(self, path: Path, blob: str) -> None:
        self.newly_seen[str(path)] = blob

    def show(self, output: str) -> None:
        self.agent.emit(OutputStreamed(self.call.id, output))

    def set_todos(self, items: tuple[Todo, ...]) -> None:
        self.agent.emit(TodosUpdated(items))

    def ask(self, question: Question) -> str:
        request = Request("Question", question, self.agent.label)
        verdict = self._approval.verdict_on(request)
        answer = verdict.message.strip()
        self._approval.record(approved=bool(answer), by=BY_USER)
        self._approval.obey(verdict)
        return answer

    def judge(self, action: Action) -> PolicyDecision:
        return self._policy.judge_action(self.call.name, action)

    def judge_staged(self) -> PolicyDecision:
        further, drafted = self.agent.approvals.further_edits, self.agent.workspace.is_draft
        return self._with_doubts(
            self._policy.judge_changes(
                self.call.name, self.files.staged(), as_edits=further, drafted=drafted
            )
        )

    def _with_doubts(self, decision: PolicyDecision) -> PolicyDecision:
        if not self.doubts or decision.kind == "deny":
            return decision
        reason = " ".join([*dict.fromkeys(self.doubts), decision.warning]).strip()
        return PolicyDecision("ask", reason, host=decision.host)

    def approve(self, action: Action) -> None:
        is_beyond_draft = isinstance(action, ProgramCall) and self.agent.workspace.is_draft
        if is_beyond_draft:
            action = replace(action, warning=_BEYOND_DRAFT)
        elif isinstance(action, ProgramCall) and holds_home(self.project):
            uncovered = self.agent.workspace.checkpoints.preview(Targets(), self.cancel)
            action = replace(action, warning=" ".join(uncovered))
        self._approve(action, self.judge(action))
        if is_beyond_draft:
            self.remarks.append(f"[{_BEYOND_DRAFT}]")
        if isinstance(action, ProgramCall):
            self.during_call.enter_context(self._watching())

    @contextmanager
    def _watching(self) -> Generator[None]:
        workspace, watch = self.agent.workspace, Watch()
        real = drafts_of(self.agent.approvals).real if workspace.is_draft else workspace
        try:
            with real.checkpoints.watching(self.cancel, tells=False) as watch:
                try:
                    yield
                except Cancelled:
                    self.agent.emit(NoticeRaised(_MAY_GO_ON, "warning"))
                    raise
        finally:
            # Most such calls change no file, and must not each say what undo would not cover.
            if watch.changeset or not {*watch.uncovered} <= {*watch.warnings}:
                self.record(watch)

    def _approve(self, action: Action, decision: PolicyDecision) -> None:
        if not self._decided_by(decision):
            self._settle(self._approval.verdict_on(self._request(action.title, action, decision)))

    def save(
        self,
        workspace: Workspace,
        changes: Changeset,
        action: Action,
        done: Result,
        *,
        is_edit: bool = False,
    ) -> Result:
        decision = self.judge(action)
        if decision.kind == "deny":
            raise SaysoError(decision.reason)
        if not changes:
            return Result("Nothing changed: it is stored like this already.", "no change")
        review, said = ChangeReview(workspace, self._approval, changes), ""
        if decision.kind == "allow":
            review.apply_unasked(decision.reason)
        elif is_edit and (self._policy.mode == "edits" or self.agent.approvals.further_edits):
            review.apply_unasked("edits mode")
        else:
            verdict = review.ask(Request(action.title, (), self.agent.label, rules=decision.rules))
            if verdict.decision != "approve":
                raise SaysoError(rejection(verdict, "Nothing was changed."))
            said = remarks(verdict)
        notes = [note for notes in review.differences.values() for note in notes]
        text = "\n".join(filter(None, [*(notes or [done.text]), said]))
        if review.applied:
            self.agent.emit(ChangesApplied(review.applied, (self.call.id,)))
        elif notes:
            raise SaysoError(text)
        return Result(text, "saved with changes" if notes else done.summary)

    def check_not_refused(self) -> None:
        self.batch.check_not_refused(self._approval)

    def _ask_with_the_next(self, proposed: Command) -> Command:
        """The command as the user left it, if it was put to them together with others."""
        while not self.doubts and self.batch.ask(
            self._approval,
            proposed,
            self._judge_command,
            lambda command, decision: self._request_to_run(command, decision)[0],
            in_draft=self.agent.workspace.is_draft,
            may_offer=self.enter_draft is not None,
        ):
            if self.enter_draft:
                self.enter_draft()
            self.check_not_refused()
        self.check_not_refused()
        if (command := self.batch.as_edited(self.call.id, proposed)) != proposed:
            self.remarks.append(_EDITED + command.line)
        return command

    def run(self, command: Command) -> CommandResult:
        command = self._ask_with_the_next(command)
        decision = self._judge_command(command)
        if self._settle_draft_for(command, decision):
            decision = self._judge_command(command)  # The files that it names may have changed.
        if not self._decided_by(decision):
            approved = self._ask_to_run(command, decision)
            if isinstance(approved, CommandResult):
                return approved
            if approved != command:
                command, decision = approved, unless_denied(self._judge_command(approved))
                self._settle_draft_for(command, decision)
        self.agent.session.ensure_stored()
        workspace = self._workspace_for(decision)
        if workspace is not self.agent.workspace:
            self.remarks.append("[This ran outside the draft, on the real project and home.]")
        if workspace.is_draft:
            return self._run_in_draft(workspace, command, command.needs)
        targets, announce = self._targets(command), partial(self._announce, command)
        return workspace.run_watched(
            command, self.show, self.record, self.cancel, targets=targets, on_start=announce
        )

    def send_input(self, job: int, text: str) -> None:
        running = self.agent.workspace.shell.find(job)
        running.check_input()
        # Not a Command, which a rule for the same words in a shell would settle.
        detail = f"{text.rstrip()}\n\nJob {job} is: {running.command.line}"
        action = Action(f"Send input to job {job}", detail, always_asks=True)
        self._approve(action, judge_input(self._policy, self.call.name, running, text))
        self.agent.session.ensure_stored()
        running.send(text, self.cancel)

    def _workspace_for(self, decision: PolicyDecision) -> Workspace:
        """A host command never sees a draft: what was planted there would run unconfined."""
        workspace = self.agent.workspace
        if decision.host and workspace.is_draft:
            return drafts_of(self.agent.approvals).real
        return workspace

    def _settle_draft_for(self, command: Command, decision: PolicyDecision) -> bool:
        """A host command must not run on files that lack the draft's work. Returns whether the
        draft was settled, and raises Refused if it stands in the way."""
        workspace = self.agent.workspace
        if not workspace.is_draft or decision.host in ("", "alone"):
            return False
        holds_work = not self.draft or self.draft.collect().holds_work
        # A copy would not show what the command changes, so even an empty one makes way.
        makes_way = holds_work or workspace.is_copy
        if decision.host == "files" and makes_way and self.review_draft:
            self.review_draft(command)
            return True
        if holds_work:
            raise Refused(SPLIT if decision.host == "reads" else _NOT_KEPT)
        return False

    def _run_in_draft(
        self, draft: Workspace, command: Command, needs: tuple[str, ...] = ()
    ) -> CommandResult:
        """A copy does not confine: a command can move a real file into it, which would then go
        with the draft. So the files outside the project that it is known to change are saved."""
        if draft.confines:
            with ExitStack() as asking:
                questions = HostQuestions(self._approval, command.line, self.agent.label)
                asking.enter_context(questions)
                grants = replace(grants_of(needs, draft), hosts=questions.gate)
                drafted = cast("DraftWorkspace", draft)
                result = drafted.run(command, self.show, self.record, self.cancel, grants)
                if result.job is not None and self.review_draft:
                    self.agent.approvals.job_questions.push(asking.pop_all())
                return result
        written = self._targets(command).written
        with saving_outside(written, draft.guard, draft.blobs, self.record):
            return draft.run(command, self.show, self.record, self.cancel)

    def record(self, watch: Watch) -> None:
        """Log what changed in the user's files while a command ran."""
        ids = (self.call.id,)
        applied = ChangesApplied(watch.changeset, ids, "command", watch.uncovered, watch.head)
        self.agent.emit(replace(applied, copied=watch.copied))
        unsaid = [sentence for sentence in watch.uncovered if sentence not in watch.warnings]
        if unsaid:
            self.remarks.append(f"[Undo cannot restore all that this changed. {' '.join(unsaid)}]")

    def _trial(self, command: Command) -> Trial | None:
        """None if the command cannot be tried in a draft."""
        agent, drafts = self.agent, self.agent.approvals.drafts
        if not drafts or agent.workspace.is_draft or command.background:
            return None
        return Trial(
            drafts, self._approval, agent.session, agent.label, self._run_in_draft, self.remarks
        )

    def _targets(self, command: Command) -> Targets:
        return targets_of(command, str(self.project))

    def _announce(self, command: Command, watch: Watch) -> None:
        for warning in watch.warnings:
            self.remarks.append(f"[{warning}]")
            if warning not in self._warned:
                self.agent.emit(NoticeRaised(warning, "warning"))
        self.agent.emit(ChangesBegun(killed_during(command.line, self.call.id, self.agent.id)))
        self.agent.session.ensure_stored()

    def _judge_command(self, command: Command) -> PolicyDecision:
        workspace = self.agent.workspace
        decision = self._policy.judge_command(
            self.call.name, command, drafted=workspace.is_draft, confined=workspace.confines
        )
        decision = self._with_doubts(decision)
        if decision.kind == "deny" or not workspace.is_draft:
            return decision
        if decision.host:
            warning = f"{_ON_HOST} {decision.reason}".strip()
            return replace(decision, reason=warning) if decision.kind == "ask" else decision
        if not workspace.confines:
            warning = "This draft is only a copy: a command can still change real files."
            warning = f"{decision.warning} {warning}".strip()
            return replace(decision, reason=warning) if decision.kind == "ask" else decision
        if command.needs and self._policy.mode != "auto":
            # No rule was written with these openings in mind, so none covers them.
            return PolicyDecision(
                "ask", f"{in_words(grants_of(command.needs, workspace))} {decision.warning}"
            )
        return decision

    def _ask_to_run(self, proposed: Command, decision: PolicyDecision) -> Command | CommandResult:
        """The command that the user approves, which they may have rewritten; or, if they tried
        it in a draft, how that went."""
        possible = self._trial(proposed)
        easier = self._approval.offers_to_ask_less() if self.enter_draft else ()
        command, notice, request = proposed, "", None
        while True:
            trial = None if decision.host else possible
            fresh, self._warned = self._request_to_run(command, decision)
            warnings = (*filter(None, [notice]), *fresh.warnings)
            offers = (*[TRY] * bool(trial), *easier)
            request = replace(
                fresh,
                warnings=warnings,
                details=offer_lines(easier),
                offers=offers,
                follows=request,
            )
            verdict = self.batch.answer(self.call.id, command, request)
            if isinstance(verdict, Request):
                request = verdict
                verdict = self._approval.verdict_on(request)
            if verdict.decision == "revise":
                revised = replace(command, line=verdict.command or command.line)
                if (judged := self._judge_command(revised)).kind == "deny":
                    notice = f"Your edit was not taken in. {judged.reason}"
                else:
                    command, notice, decision = revised, "", replace(judged, reason=judged.warning)
            elif verdict.decision == "offer" and verdict.message in {o.key for o in easier}:
                self._approval.ask_less(verdict.message)
                if self.enter_draft:
                    self.enter_draft()
                outcome = self.run(command)
                break
            elif verdict.decision != "offer" or not trial:
                self._settle(verdict)
                outcome = command
                break
            elif isinstance(outcome := trial.run(command), str):
                notice = outcome
            else:
                break
        if command != proposed:
            self.remarks.append(_EDITED + command.line)
        return outcome

    def _request_to_run(
        self, command: Command, decision: PolicyDecision
    ) -> tuple[Request, tuple[str, ...]]:
        """The request, and those of its warnings that say what undo will not cover."""
        request = self._request("Run a command", command, decision)
        workspace = self._workspace_for(decision)
        if not self.can_ask or workspace.is_draft:
            return request, ()
        uncovered = workspace.checkpoints.preview(self._targets(command), self.cancel)
        return replace(request, warnings=(*request.warnings, *uncovered)), uncovered

    def _decided_by(self, decision: PolicyDecision) -> bool:
        if unless_denied(decision).kind == "allow":
            self._approval.record(approved=True, by=decision.reason)
        return decision.kind == "allow"

    def _request(self, title: str, subject: Command | Action, decision: PolicyDecision) -> Request:
        warnings = (decision.reason,) if decision.reason else ()
        return Request(title, subject, self.agent.label, warnings, decision.rules)

    def _settle(self, verdict: Verdict) -> None:
        approved = verdict.decision == "approve"
        self._approval.record(approved=approved, by=verdict.by, feedback=for_the_screen(verdict))
        self._approval.obey(verdict)
        if verdict.decision != "approve":
            raise Refused(rejection(verdict, "It did not run."))
        if said := remarks(verdict):
            self.remarks.append(said)


def unless_denied(decision: PolicyDecision) -> PolicyDecision:
    if decision.kind == "deny":
        raise Refused(decision.reason)
    return decision
