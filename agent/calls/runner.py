"""Runs the calls of one reply. Whatever happens, each of them gets exactly one result."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

from ...workspace.cancel import Cancelled, CancelToken, in_background, wait_for
from ...workspace.changeset import Changeset, File, Folder
from ...workspace.diff import diff_changeset, display_name
from ...workspace.errors import Refused, SaysoError, explain
from ...workspace.git.repository import head_of
from ...workspace.processes.command import Command, CommandResult
from ..conversation.history import error_text
from ..events import CallFinished, CallStarted, ChangesApplied
from ..hooks import Hook, despite_failure
from ..log.masked import masked
from ..messages import ToolCall
from ..policy import PolicyDecision
from ..review.approvals import Approval
from ..review.changes import ChangeReview
from ..review.command_batch import CommandBatch
from ..review.feedback import rejection, remarks
from ..review.requests import Request, Verdict
from ..state import AgentState
from ..verify.verification import Verification
from .context import CallContext, unless_denied
from .jobs import follow_job
from .mending import decoded
from .tool import BadArguments, Result
from .toolbox import schema_text

MAX_PARALLEL_READS = 8


@dataclass(frozen=True, slots=True)
class _Done:
    """A call whose tool has returned. What it staged is not yet reviewed."""

    context: CallContext
    result: Result
    changes: Changeset
    decision: PolicyDecision
    warnings: list[str]


class _Foreseen(Exception):
    def __init__(self, command: Command) -> None:
        self.command = command


class _Foresight(CallContext):
    """Stops `exec` where it would run its command, to learn what that is."""

    def run(self, command: Command) -> CommandResult:
        raise _Foreseen(command)


@dataclass
class CallRunner:
    agent: AgentState
    hooks: Sequence[Hook]
    calls: Sequence[ToolCall]
    cancel: CancelToken

    def __post_init__(self) -> None:
        mended = [self.agent.tools.mend(call) for call in self.calls]
        self.calls = [call for call, _ in mended]
        self._remarks = {call.id: remarks for call, remarks in mended}
        self._started: set[str] = set()
        self._unfinished = {call.id: call for call in self.calls}
        self._batch = CommandBatch(self._commands_after)

    def run(self) -> None:
        try:
            for effect, neighbours in groupby(self.calls, self.agent.tools.effect_of):
                calls = list(neighbours)
                size = {"read": MAX_PARALLEL_READS, "write": len(calls), "other": 1}[effect]
                for start in range(0, len(calls), size):
                    run = self._run_together if effect == "read" else self._run_in_order
                    run(calls[start : start + size])
        except Cancelled as cancelled:
            self._abandon(f"The user interrupted this call. {cancelled}".strip(), cancelled)
            raise
        except BaseException as error:
            self._abandon(f"The turn failed. {explain(error)}")
            raise

    def _run_together(self, calls: list[ToolCall]) -> None:
        contexts = [self._start(call, self.agent.history.seen) for call in calls]
        running = [in_background(partial(self._invoke, context), "read") for context in contexts]
        for call, context, future in zip(calls, contexts, running, strict=True):
            try:
                self._conclude([wait_for(future, self.cancel)])
            except Exception as error:
                self._fail(call, "\n".join([*context.remarks, explain(error)]), error)

    def _run_in_order(self, calls: list[ToolCall]) -> None:
        """Each call sees what the ones before it staged, and all of it is reviewed at once."""
        batch: list[_Done] = []
        staged, seen = Changeset(), dict(self.agent.history.seen)
        for call in calls:
            context = self._start(call, seen, staged)
            try:
                done = self._invoke(context)
            except Exception as error:
                self._fail(call, "\n".join([*context.remarks, explain(error)]), error)
            else:
                batch.append(done)
                staged = Changeset.of([*staged, *done.changes])
                known = seen | _now_known(done.changes, seen)
                seen = {path: blob for path, blob in known.items() if blob}
        self._conclude(batch)

    def _start(
        self, call: ToolCall, seen: dict[str, str], staged: Changeset | None = None
    ) -> CallContext:
        self.cancel.check()
        self._started.add(call.id)
        self.agent.emit(CallStarted(call.id, call.name, call.arguments))
        self.agent.session.ensure_stored()
        context = CallContext(self.agent, call, self.cancel, seen, staged)
        context.batch = self._batch
        context.remarks += self._remarks[call.id]
        return context

    def _commands_after(self, call_id: str) -> Iterator[tuple[str, Command]]:
        """Up to the next call with another effect: a command may run what a write has written."""
        tools, index = self.agent.tools, [call.id for call in self.calls].index(call_id)
        if self.calls[index].name != "exec" or not self.agent.approvals.asks_together:
            return
        for call in self.calls[index + 1 :]:
            if tools.effect_of(call) == "read":
                continue
            if call.name != "exec" or call.problem:
                return
            try:
                context = _Foresight(self.agent, call, self.cancel, {})
                tools.find(call.name, self.cancel).invoke(call.arguments, context)
            except _Foreseen as foreseen:
                yield call.id, foreseen.command
            except (SaysoError, OSError, ValueError):
                return  # Its folder may not be there yet. If it is at fault, its own turn says so.

    def _invoke(self, context: CallContext) -> _Done:
        call, tools, approvals = context.call, self.agent.tools, self.agent.approvals
        if call.problem:
            raise SaysoError(call.problem)
        tool = tools.find(call.name, self.cancel)
        # A server's schema is known only now.
        call = replace(call, arguments=decoded(call.arguments, tool.spec.input_schema))
        decision = unless_denied(approvals.policy.judge_call(call))
        context.parts = tools.parts(call, context.files)
        for part in context.parts:
            unless_denied(approvals.policy.judge_call(part))
        context.check_not_refused()
        for each in (*context.parts, call):
            context.call = each
            for hook in self.hooks:
                hook.before_call(context)
        try:
            with context.during_call:
                result = _as_result(tool.invoke(call.arguments, context))
        except BadArguments as error:
            schema = f" {schema_text(tool.spec)}" if tools.is_on_demand(call.name) else ""
            raise SaysoError(f"{error}{schema}") from None
        hooks = self.hooks if context.files.staged() else ()
        warnings = [warning for hook in hooks for warning in hook.before_review(context)]
        warnings += filter(None, [result.warning])
        if changes := context.files.staged():
            decision = context.judge_staged()
            if caution := getattr(tool, "caution", ""):
                decision = _with_caution(decision, caution)
        return _Done(context, result, changes, unless_denied(decision), warnings)

    def _conclude(self, batch: list[_Done]) -> None:
        proposed = Changeset.of(change for done in batch for change in done.changes)
        for done in batch:
            if not (proposed and done.changes):
                self._finish(done, done.result, Changeset())
        if proposed:
            self._review([done for done in batch if done.changes], proposed)

    def _review(self, batch: list[_Done], proposed: Changeset) -> None:
        agent, ids = self.agent, tuple(done.context.call.id for done in batch)
        approval = Approval(agent.approvals, ids, agent.emit, self.cancel)
        review, said = ChangeReview(agent.workspace, approval, proposed), ""
        try:
            if all(done.decision.kind == "allow" for done in batch):
                review.apply_unasked(", ".join(dict.fromkeys(d.decision.reason for d in batch)))
            elif (
                verdict := self._ask(review, self._request(proposed, batch))
            ).decision == "approve":
                said = remarks(verdict)
            else:
                raise Refused(rejection(verdict, "Nothing was changed."))
        except (SaysoError, OSError) as error:
            self._fail(batch[0].context.call, "\n".join([explain(error), *review.rewrites]), error)
            for done in batch[1:]:
                self._fail(
                    done.context.call, "Not applied either: it was in the same review.", error
                )
            return
        if review.applied and not agent.workspace.is_draft:
            agent.emit(ChangesApplied(review.applied, ids, head=head_of(agent.workspace.project)))
        for done in batch:
            self._report(done, review, said if done is batch[-1] else "")

    def _ask(self, review: ChangeReview, request: Request) -> Verdict:
        verifier = self.agent.approvals.verifier
        if not (verifier and verifier.is_watched) or self.agent.workspace.is_draft:
            return review.ask(request)
        with Verification(verifier) as verification:
            return review.ask(request, verification.attach)

    def _request(self, changes: Changeset, batch: list[_Done]) -> Request:
        decisions = [done.decision for done in batch if done.decision.kind == "ask"]
        warnings = dict.fromkeys(decision.reason for decision in decisions if decision.reason)
        warnings |= dict.fromkeys(warning for done in batch for warning in done.warnings)
        rules = dict.fromkeys(rule for decision in decisions for rule in decision.rules)
        if any(done.context.doubts for done in batch):
            rules.clear()  # With any, a grant made elsewhere could answer it.
        title = _title(changes, self.agent, self.cancel)
        return Request(title, (), self.agent.label, tuple(warnings), tuple(rules))

    def _report(self, done: _Done, review: ChangeReview, said: str) -> None:
        paths = {change.path for change in done.changes}
        notes = [note for path in sorted(paths) for note in review.differences.get(path, ())]
        applied = Changeset(tuple(change for change in review.applied if change.path in paths))
        done.context.newly_seen |= _now_known(applied, self.agent.history.seen)
        text = "\n".join(filter(None, [*(notes or [done.result.text]), said]))
        if notes and all(isinstance(change.after, Folder) for change in applied):
            self._fail(done.context.call, text)
        else:
            summary = "written with changes" if notes else done.result.summary
            self._finish(done, replace(done.result, text=text, summary=summary), applied)

    def _finish(self, done: _Done, result: Result, applied: Changeset) -> None:
        context = done.context
        for hook in self.hooks:
            # The call is done, and its result must say so.
            with despite_failure(hook, self.agent.emit):
                result = hook.after_call(context, result, applied)
        del self._unfinished[context.call.id]
        finished = CallFinished(
            context.call.id,
            "\n".join([*context.remarks, result.text]),
            summary=result.summary,
            trouble=result.trouble,
            failures=result.failures,
            job=result.job,
            images=result.images,
            seen=tuple(context.newly_seen.items()),
            remarks=tuple(context.remarks),
        )
        # Masked before the history has it, which may cut it in the middle of a value.
        self.agent.emit(masked(finished, self.agent.session.mask))
        if result.job is not None:
            follow_job(self.agent, result.job, context.call.id)

    def _fail(self, call: ToolCall, message: str, cause: BaseException | None = None) -> None:
        del self._unfinished[call.id]
        text = error_text(self.agent.session.mask.text(message))
        refused, interrupted = isinstance(cause, Refused), isinstance(cause, Cancelled)
        self.agent.emit(CallFinished(call.id, text, True, refused=refused, interrupted=interrupted))

    def _abandon(self, reason: str, cause: Cancelled | None = None) -> None:
        for call in list(self._unfinished.values()):
            if call.id in self._started:
                self._fail(call, reason, cause)
            else:
                self.agent.emit(CallStarted(call.id, call.name, call.arguments))
                self._fail(call, "Not run: the turn was interrupted before this call.", cause)


def _with_caution(decision: PolicyDecision, caution: str) -> PolicyDecision:
    """The writes of a tool with a `caution` are more than edits: `edits` mode asks for them."""
    if decision.as_edit:
        return PolicyDecision("ask", caution)
    return (
        replace(decision, reason=decision.reason or caution) if decision.kind == "ask" else decision
    )


def _as_result(value: object) -> Result:
    if isinstance(value, Result):
        return value
    return Result(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _now_known(changes: Changeset, seen: dict[str, str]) -> dict[str, str]:
    """A model knows what it wrote, unless it wrote onto a version that it has not seen."""
    return {
        change.path: change.after.blob if isinstance(change.after, File) else ""
        for change in changes
        if not isinstance(change.before, File)
        or change.after is None
        or seen.get(change.path) in (None, change.before.blob)
    }


def _title(changes: Changeset, agent: AgentState, cancel: CancelToken) -> str:
    files = [change for change in changes if not isinstance(change.after, Folder)] or [*changes]
    workspace, renames = agent.workspace, {}
    if any(c.after is None for c in files) and any(c.before is None for c in files):
        from ...workspace.folds.renames import find_renames

        diffs = diff_changeset(changes, workspace.blobs, workspace.project)
        renames = find_renames(diffs, {}, cancel)
    if (number := len(files) - len(renames)) > 1:
        return f"Change {number} files"
    for name, old in renames.items():
        return f"Rename {old.name} to {name}"
    verb = "Create" if files[0].before is None else "Delete" if files[0].after is None else "Edit"
    return f"{verb} {display_name(files[0].path, workspace.project)}"
