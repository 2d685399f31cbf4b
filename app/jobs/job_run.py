"""Carries out one run of a job, or one chat prompt, in a session with nobody at a terminal."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...agent.events import (
    MAIN,
    ChangesApplied,
    ChangesVerified,
    Event,
    FileAttached,
    NoteAdded,
    NoticeRaised,
    Outcome,
    PromptSubmitted,
    ReplyReceived,
)
from ...agent.review.requests import Answerer, Request, Verdict
from ...agent.review.undo import net_changes
from ...session.frontend import Frontend
from ...session.options import Options
from ...session.settings import Settings
from ...session.stored import log_path
from ...tools.schedules.heartbeat import heartbeat_prompt, is_quiet, keep_in_step
from ...tools.schedules.job import HEARTBEAT, MAX_REFUSALS, RunRecord
from ...tools.schedules.limits import JobLimits, configured_permissions, permissions_of, strays
from ...tools.schedules.permissions import JobPermissions
from ...tools.schedules.settings import HEARTBEAT_SETTINGS
from ...tools.schedules.store import RUNS_KEPT, Claim, JobStore
from ...workspace.cancel import Cancelled, CancelToken
from ...workspace.diff import name_some
from ...workspace.errors import SaysoError, explain
from ..config.load import load_config
from ..models.opening import open_model
from ..startup import new_controller
from ..terminal.progress import call_line, failed_commands, refused_calls
from ..waiting_drafts import give_way_to_twin

_MAX_FAILED = 3


@dataclass(slots=True)
class Report:
    """How a run ended, and what it left behind."""

    outcome: Outcome = "failed"
    detail: str = ""
    answer: str = ""
    files: list[FileAttached] = field(default_factory=list[FileAttached])
    draft: str | None = None
    """The id of the draft that it left waiting."""
    repeated: bool = False
    """Whether that is an earlier run's, which has the same changes."""
    changed: bool = False
    cost: float | None = None
    warnings: list[str] = field(default_factory=list[str])
    """Those that a terminal shows when a session opens."""
    refused: tuple[str, ...] = ()
    """A line for each call that was not allowed, and for changes that could not be kept."""
    unkept: str = ""
    """The last of those, if it is about changes."""
    strayed: str = ""
    """Names what commands changed in the real files, outside the run's paths."""
    failed: tuple[str, ...] = ()
    """A line for each of the latest commands that failed, whatever the answer says of them."""
    evidence: str = ""
    """What the verify commands and the findings say of its draft."""

    @property
    def text(self) -> str:
        repeated = "An earlier run made the same changes." * self.repeated
        parts = [self.answer, self.detail, *self.failed, self.strayed, self.evidence, repeated]
        return "\n".join(filter(None, parts))

    def take(self, event: Event) -> None:
        if isinstance(event, ReplyReceived) and event.agent == MAIN:
            self.answer = "" if event.reply.calls else event.reply.text
            self.evidence = "" if event.reply.calls else self.evidence  # The draft may change.
        elif isinstance(event, ChangesVerified) and event.agent == MAIN:
            self.evidence = event.text
        elif isinstance(event, FileAttached):
            self.files.append(event)
        elif isinstance(event, ChangesApplied):
            self.changed = True


@dataclass(frozen=True, slots=True)
class JobRun:
    """One prompt to answer unattended, in a session of its own."""

    host: Options
    """The flags of the process that runs it. They can narrow it, and lend it a model."""
    permissions: JobPermissions
    session: str
    prompt: PromptSubmitted
    answerer: Answerer | None
    warn: Callable[[str], None] = lambda _: None
    """Hears warnings as they arise, such as of what undo will not cover."""
    notes: Sequence[NoteAdded] = ()
    name: str = ""
    """The job's, for its drafts."""

    @property
    def log(self) -> Path:
        return log_path(self.host.project, self.session)

    def run(self, cancel: CancelToken) -> Report:
        try:
            return self._run(cancel)
        except Cancelled:
            return Report("interrupted")
        except Exception as error:
            return Report("failed", explain(error))

    def _run(self, cancel: CancelToken) -> Report:
        project, report, turn = self.host.project, Report(), CancelToken()
        config = load_config(project)
        settings = config.settings
        limits = JobLimits(self._todays_permissions(settings), project)
        options, settings = limits.options(), limits.settings(settings)
        controller = new_controller(options, _Unattended(self.answerer))
        controller.open(settings, open_model(options, settings, lambda _: None), self.log)
        # Setting a draft aside cancels the turn, too.
        with closing(controller), cancel.calling(turn.cancel):
            runtime = controller.runtime
            limits.impose(runtime)
            runtime.drafts.label = self.name
            runtime.agent.approvals.has_fixed_rules = True
            # Only for the log: `sayso serve` tells them once, and a chat would at each message.
            for warning in runtime.warnings:
                runtime.session.emit(NoticeRaised(warning, "warning"))
            earlier = len(runtime.session.events)
            controller.subscribe(report.take)
            controller.subscribe(self._pass_on_warning)
            report.warnings = [*runtime.warnings, *config.warnings]
            told = {e.text for e in runtime.session.events if isinstance(e, NoticeRaised)}
            for warning in config.warnings:
                if warning not in told:  # A chat opens its session anew for each prompt.
                    runtime.session.emit(NoticeRaised(warning, "warning"))
            ended = controller.answer(self.prompt, turn, self.notes)
            waiting, events = runtime.drafts.waiting(), runtime.session.events[earlier:]
        report.refused = tuple(call_line(*call) for call in refused_calls(events))
        report.failed = failed_commands(events)[-_MAX_FAILED:]
        if limits.left_out:
            names = name_some(limits.left_out, project)
            report.unkept = f"✗ Not kept, as outside the paths of this run: {names}"
            report.refused += (report.unkept,)
        if paths := strays((c.path for c in net_changes(events)), runtime.workspace.guard):
            names = name_some(paths, project)
            report.strayed = (
                f"Changed outside the paths of this run, while it ran commands: {names}."
            )
        report.outcome, report.detail, report.cost = ended.outcome, ended.detail, ended.cost
        if ended.outcome == "interrupted" and not cancel.cancelled:
            report.outcome = "finished"
        report.draft = next((r.id for r in waiting if r.session == self.session), None)
        return report

    def _pass_on_warning(self, event: Event) -> None:
        if type(event) is NoticeRaised and event.level != "info":
            self.warn(event.text)
        elif isinstance(event, ChangesApplied) and event.uncovered:
            self.warn(f"No undo. {' '.join(event.uncovered)}")

    def _todays_permissions(self, settings: Settings) -> JobPermissions:
        """What has been forbidden or revoked since holds. What has been granted since does not."""
        permissions = self.permissions
        today = permissions_of(self.host, settings)
        new = [name for name, digest in today.trusted if (name, digest) not in permissions.trusted]
        if new:
            raise SaysoError(
                f"Not run: {', '.join(new)} was trusted after this job was made, and may let it do "
                "more. `sayso cron renew` extends that trust to the job."
            )
        if not permissions.model:
            permissions = replace(
                permissions, model=today.model, base_url=today.base_url, api=today.api
            )
        own = (rule for rule in permissions.allow if rule not in permissions.standing)
        # The config's mode and max_turns are only where a session starts, and forbid nothing.
        today = replace(
            today, mode=self.host.mode or permissions.mode, max_turns=self.host.max_turns
        )
        return permissions.within(replace(today, allow=(*today.allow, *own)))


class _Unattended(Frontend):
    """The front end of a job. It asks in chat, if there is one."""

    def __init__(self, answerer: Answerer | None) -> None:
        self._answerer, self.can_ask = answerer, answerer is not None

    def ask(self, request: Request) -> Future[Verdict]:
        """A draft is set aside at once, so that no run is held up by its review."""
        if self._answerer and request.draft != "waits":
            return self._answerer(request)
        later = Future[Verdict]()
        later.set_result(Verdict("reject", stop_turn=True))
        return later


def carry_out(
    store: JobStore, claim: Claim, host: Options, answerer: Answerer | None, cancel: CancelToken
) -> tuple[RunRecord, Report | None]:
    """There is no report if there is nothing to tell."""
    seconds, late = claim.job.timeout_secs, threading.Event()
    timer = threading.Timer(seconds, lambda: (late.set(), cancel.cancel()))
    timer.daemon = True
    timer.start()
    try:
        report = _work(store, claim, host, answerer, cancel)
    except Exception as error:
        report = Report("failed", explain(error))
    finally:
        timer.cancel()
    if report and report.draft and claim.job.session_mode == "fresh":
        earlier = {run.draft for run in store.runs(claim.job.id, RUNS_KEPT)}
        if twin := give_way_to_twin(host.project, report.draft, earlier):
            report.draft, report.repeated = twin, True
    run = replace(claim.run, status="finished", ended=time.time())
    if report:
        run = replace(
            run,
            status=report.outcome,
            text=report.text,
            draft=report.draft,
            cost=report.cost,
            refused=report.refused[:MAX_REFUSALS],
        )
    if run.status == "interrupted" and late.is_set():
        run = replace(run, status="timed out", text=f"It was stopped after {seconds:g} s.")
    store.finish(claim, run)
    return run, report


def _work(
    store: JobStore, claim: Claim, host: Options, answerer: Answerer | None, cancel: CancelToken
) -> Report | None:
    job, run = claim.job, claim.run
    if job.id != HEARTBEAT:
        permissions = job.mandate
        prompt = f"{job.message}\n\n(A scheduled job, run at {job.timing.show(run.started)}.)"
    else:
        settings = load_config(host.project).settings
        keep_in_step(store, heartbeat := settings.get(HEARTBEAT_SETTINGS))
        if not heartbeat.every_seconds:
            return Report("interrupted", "The config in force no longer sets a heartbeat.")
        if not (prompt := heartbeat_prompt(host.project, run.wish.notes)):
            return None
        limits = heartbeat.model_copy(update={"mode": heartbeat.mode or "draft"})
        permissions = configured_permissions(host, settings, limits)
    if run.wish.attempt > 1:
        prompt += "\nAn earlier attempt did not finish, and may have done a part."
    permissions = permissions.within(run.wish.bound or permissions)
    typed = "" if job.id == HEARTBEAT or job.by_model else job.message
    notes: list[NoteAdded] = []
    if job.by_model is None:
        typed = typed.lstrip().lstrip("/")
    elif typed.startswith("/"):  # What is said of the run must not become a command's argument.
        prompt, notes = typed, [NoteAdded(prompt.removeprefix(typed).strip())]
    submitted = PromptSubmitted(prompt, typed=typed)
    job_run = JobRun(
        host, permissions, run.session, submitted, answerer, notes=notes, name=job.name
    )
    report = job_run.run(cancel)
    eventful = report.outcome != "finished" or report.draft or report.files or report.changed
    if job.id == HEARTBEAT and not (eventful or report.refused) and is_quiet(report.answer):
        job_run.log.unlink(missing_ok=True)
        return None
    return report
