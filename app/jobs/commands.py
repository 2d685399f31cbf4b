"""What each action of `sayso cron` does."""

import argparse
import json
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from pydantic import ValidationError

from ...agent.calls.tool import list_faults
from ...agent.review.requests import Action, Request
from ...session.grants import GrantStore
from ...session.options import Exit, Options, UsageError
from ...tools.schedules.editor import JobEditor
from ...tools.schedules.job import (
    HEARTBEAT,
    Job,
    RunRecord,
    announcement,
    job_in_full,
    job_line,
    run_line,
)
from ...tools.schedules.limits import check_rules, own_tool_names, permissions_of
from ...tools.schedules.settings import JobSpec
from ...tools.schedules.store import JobStore
from ...widgets.text.sanitize import one_line, sanitize
from ...workspace.cancel import in_background
from ...workspace.errors import SaysoError
from ...workspace.folders import project_state
from ..cli.tool_list import open_registry
from ..config.load import load_config
from ..terminal.progress import warn
from ..terminal.review_lines import confirm
from ..terminal.signals import cancelled_by_signals


class _Declined(Exception):
    """The user said no."""


class CronCommands:
    def __init__(self, parsed: argparse.Namespace) -> None:
        self._parsed, self._options = parsed, Options.of(parsed)
        self._project = self._options.project
        self._store = JobStore(project_state(self._project))
        self._editor = JobEditor(self._store, self._project, self._approve)
        self._store.bury_the_killed(time.time())

    def list(self) -> int:
        jobs = self._store.jobs()
        above = (p for p in self._project.parents if not jobs and JobStore(project_state(p)).jobs())
        hint = next((f" There are some in {one_line(str(folder))}." for folder in above), "")
        return self._print(map(_job_row, jobs), map(job_line, jobs), f"No jobs.{hint}")

    def runs(self) -> int:
        runs = self._store.runs(self._parsed.job, max(self._parsed.limit, 0))
        return self._print(map(_run_row, runs), map(run_line, runs), "No runs.")

    def show(self) -> int:
        job = self._store.find(self._parsed.job)
        details = () if job.id == HEARTBEAT else job_in_full(job)
        print(sanitize("\n".join([job_line(job), *details]), strict=True))
        return Exit.FINISHED

    def add(self) -> int:
        parsed, options = self._parsed, self._options
        check_rules(options)
        if (options.base_url or options.api) and not options.model:
            raise UsageError("Beside --base-url or --api, give --model PROVIDER/NAME.")
        parsed.message = " ".join(filter(None, [parsed.message, *parsed.words])) or None
        config = load_config(self._project)
        warn(config.warnings)
        maker = permissions_of(replace(options, mode=options.mode or "draft"), config.settings)
        return self._change(lambda: self._editor.add(self._spec(), maker))

    def update(self) -> int:
        return self._change(lambda: self._editor.update(self._parsed.job, self._spec(), None))

    def renew(self) -> int:
        trusted = GrantStore(self._project).read().trusted
        return self._change(lambda: self._editor.renew(self._parsed.job, trusted))

    def remove(self) -> int:
        return self._change(lambda: self._editor.remove(self._parsed.job))

    def run(self) -> int:
        from .job_run import carry_out

        store, job = self._store, self._store.find(self._parsed.job)
        with cancelled_by_signals() as cancel:
            if not (claim := store.claim(time.time(), unscheduled=job.id)):
                raise SaysoError(f"{job.name} is running already.")
            run, report = in_background(
                lambda: carry_out(store, claim, self._options, None, cancel), "scheduled"
            ).result()
        warn(report.warnings if report else ())
        print(sanitize(announcement(run)))
        for file in report.files if report else ():
            print(one_line(f"Attached: {file.copy}"), file=sys.stderr)
        return Exit.of(run.status)

    def _spec(self) -> JobSpec:
        if self._parsed.tools:
            with open_registry(self._project) as registry:
                self._parsed.tools, unknown = own_tool_names(self._parsed.tools, registry)
            # A job whose tools match nothing would run with none, and still finish.
            warn(f"There is no tool {it} here. `sayso tools list` names them." for it in unknown)
        if any({"*", "?"} & {*path} for path in self._parsed.paths or ()):
            raise UsageError("--path takes a file or a folder, not a pattern.")
        try:
            return JobSpec(
                **{k: v for k, v in vars(self._parsed).items() if k in JobSpec.model_fields}
            )
        except ValidationError as error:
            raise UsageError(list_faults(error)) from None

    def _change(self, change: Callable[[], str]) -> int:
        try:
            print(sanitize(change()))
        except _Declined:
            print("Nothing was changed.")
            return Exit.FAILED
        except SaysoError as error:
            raise UsageError(str(error)) from None
        return Exit.FINISHED

    def _approve(self, action: Action) -> None:
        """A removal is shown, so that the job can be made again, but not asked about."""
        sure = action.subject == "remove" or self._parsed.yes
        if not confirm(Request(action.title, action, in_turn=False), assume_yes=sure):
            raise _Declined

    def _print(self, rows: Iterable[object], lines: Iterable[str], if_none: str) -> int:
        if self._parsed.json:
            print(json.dumps([*rows], indent=2))
        else:
            print("\n".join(map(one_line, lines)) or if_none)
        return Exit.FINISHED


def _job_row(job: Job) -> dict[str, object]:
    timing = job.timing
    return {
        "id": job.id,
        "name": job.name,
        "message": job.message,
        "every_seconds": timing.every_seconds,
        "cron_expr": timing.cron_expr,
        "at": _iso(timing.at, timing.zone),
        "zone": timing.zone,
        "next_run": _iso(job.next_run, timing.zone),
        "enabled": job.enabled,
        "running": job.running is not None,
        "delete_after_run": job.delete_after_run,
        "max_retries": job.max_retries,
        "timeout_secs": job.timeout_secs,
        "session_mode": job.session_mode,
        "mode": job.mandate.mode,
    }


def _run_row(run: RunRecord) -> dict[str, object]:
    return {
        "job_id": run.job,
        "name": run.name,
        "status": run.status,
        "attempt": run.wish.attempt,
        "started": _iso(run.started),
        "ended": _iso(run.ended),
        "session": run.session,
        "draft": run.draft,
        "cost": run.cost,
        "text": run.text,
        "refused": run.refused,
    }


def _iso(moment: float | None, zone: str | None = None) -> str | None:
    if moment is None:
        return None
    time = datetime.fromtimestamp(moment, UTC).astimezone(ZoneInfo(zone) if zone else None)
    return time.isoformat(timespec="seconds")
