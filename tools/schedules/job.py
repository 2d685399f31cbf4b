"""A job, its timing and its runs, as they are stored and as they are shown.

Field names are a stored format: add fields with defaults, and rename none.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from ...workspace.errors import SaysoError
from .permissions import JobPermissions
from .settings import MAX_INTERVAL

_MAX_TEXT = 200
_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}

HEARTBEAT = "heartbeat"
"""The id of the job that the `[heartbeat]` table stands for."""
FIRST_RETRY_SECONDS = 10
MAX_RETRY_SECONDS = 600
MAX_NOTES = 20
MAX_REFUSALS = 10

Status = Literal["running", "finished", "limit", "failed", "timed out", "interrupted", "killed"]
NOBODY_SERVES = (
    "Nothing runs jobs here just now: start `sayso serve` in this project, or open sayso."
)


@dataclass(frozen=True, slots=True)
class Timing:
    """When a job is due. It keeps its zone, so a server in another zone agrees with it."""

    zone: str
    every_seconds: int | None = None
    cron_expr: str | None = None
    at: float | None = None

    def next_after(self, moment: float, last_due: float | None = None) -> float | None:
        """An interval keeps the beat of `last_due`, however late that run was."""
        if self.every_seconds:
            return (
                moment + self.every_seconds - (moment - (last_due or moment)) % self.every_seconds
            )
        if self.cron_expr:
            times = CronSim(self.cron_expr, datetime.fromtimestamp(moment, ZoneInfo(self.zone)))
            # Within a repeated hour, the first of these may lie in its earlier pass.
            return next((due for time in times if (due := time.timestamp()) > moment), None)
        return self.at if self.at and self.at > moment else None

    def show(self, moment: float) -> str:
        return datetime.fromtimestamp(moment, ZoneInfo(self.zone)).strftime("%Y-%m-%d %H:%M:%S %Z")

    def __str__(self) -> str:
        if self.every_seconds:
            units = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))
            unit, size = next(pair for pair in units if not self.every_seconds % pair[1])
            return f"every {self.every_seconds // size} {unit}"
        return f"{self.cron_expr or f'once at {self.show(self.at or 0)}'} ({self.zone})"


def read_timing(
    now: float, every_seconds: int | None, cron_expr: str | None, at: str | None
) -> Timing:
    if [every_seconds, cron_expr, at].count(None) != 2:
        raise SaysoError("Give exactly one of an interval, a cron expression and a time.")
    if len(cron_expr or at or "") > _MAX_TEXT:
        raise SaysoError(f"A schedule has at most {_MAX_TEXT} characters.")
    zone = users_zone()
    if every_seconds is not None:
        if not 1 <= every_seconds <= MAX_INTERVAL:
            raise SaysoError("An interval lies between one second and a year.")
        return Timing(zone, every_seconds)
    if cron_expr is not None:
        return _of_expression(" ".join(cron_expr.split()), zone, now)
    return _of_time(at or "", zone, now)


def users_zone() -> str:
    import tzlocal

    with suppress(LookupError, ValueError, OSError):
        tzlocal.reload_localzone()
        named, now = ZoneInfo(tzlocal.get_localzone_name() or "UTC"), datetime.now(UTC)
        # A zone file that was copied has no name, and the one that is found is then another's.
        if now.astimezone(named).utcoffset() == now.astimezone(tzlocal.get_localzone()).utcoffset():
            return named.key
    raise SaysoError("The time zone is unknown. Set TZ to a name like Europe/Paris.")


def _of_expression(text: str, zone: str, now: float) -> Timing:
    timing = Timing(zone, cron_expr=_SHORTHANDS.get(text.lower(), text))
    try:
        if timing.next_after(now):
            return timing
        fault = "it never comes due"
    except (CronSimError, ValueError) as error:
        fault = str(error).lower()
    raise SaysoError(
        f"{text!r} is no schedule: {fault}. Write minute, hour, day, month and weekday, as in "
        "'0 9 * * MON-FRI'. A sixth field, for seconds, comes first."
    )


def _of_time(text: str, zone: str, now: float) -> Timing:
    try:
        time = datetime.fromisoformat(text.strip().upper())
        timing = Timing(zone, at=time.replace(tzinfo=time.tzinfo or ZoneInfo(zone)).timestamp())
        timing.show(timing.at or 0)
    except (ValueError, OverflowError):
        raise SaysoError(
            f"{text!r} is no time. Write it as 2030-01-31T09:00. Now is {Timing(zone).show(now)}."
        ) from None
    if not timing.next_after(now):
        raise SaysoError(f"{text} has passed: it is now {timing.show(now)}.")
    return timing


@dataclass(frozen=True, slots=True)
class RunRequest:
    """What is asked of the next run, beyond the schedule."""

    at: float | None = None
    """None waits for the schedule."""
    attempt: int = 1
    bound: JobPermissions | None = None
    """The permissions of those who asked, which that run may not exceed."""
    notes: tuple[str, ...] = ()

    def joined(self, other: "RunRequest") -> "RunRequest":
        bound = self.bound.within(other.bound) if self.bound and other.bound else None
        return RunRequest(
            min(filter(None, (self.at, other.at)), default=None),
            min(self.attempt, other.attempt),
            bound or self.bound or other.bound,
            (*self.notes, *other.notes),
        )


@dataclass(frozen=True, slots=True)
class RunRecord:
    id: str
    job: str
    name: str
    started: float
    session: str
    wish: RunRequest
    status: Status = "running"
    ended: float | None = None
    text: str = ""
    """The answer, or what went wrong."""
    draft: str | None = None
    cost: float | None = None
    refused: tuple[str, ...] = ()
    """A line for each of the first things that it was not allowed to do."""
    by_hand: bool = False
    """Whether `sayso cron run` started it, and so only the user interrupts it."""


@dataclass(frozen=True, slots=True)
class Job:
    id: str
    name: str
    message: str
    timing: Timing
    mandate: JobPermissions
    due: float | None
    enabled: bool = True
    delete_after_run: bool = False
    max_retries: int = 0
    timeout_secs: float = 600
    session_mode: Literal["fresh", "continue"] = "fresh"
    session: str | None = None
    """That of its latest run."""
    wish: RunRequest | None = None
    running: RunRecord | None = None
    by_model: bool | None = None
    """A model wrote the message, so `@` and `/` in it do nothing. None if an earlier release
    stored the job: then `@` works as it did, and `/` does not."""

    @property
    def next_run(self) -> float | None:
        times = (self.due if self.enabled else None, self.wish and self.wish.at)
        return min(filter(None, times), default=None)

    def with_request(self, request: RunRequest) -> "Job":
        return replace(self, wish=self.wish.joined(request) if self.wish else request)

    def after(self, run: RunRecord) -> "Job | None":
        """The job once `run` has ended, or None if it is done with."""
        job = replace(self, running=None)
        if run.status == "finished" and self.delete_after_run:
            return None
        if run.status in ("finished", "limit") or run.wish.attempt > self.max_retries:
            return job
        if not self.enabled or (run.by_hand and run.status == "interrupted"):
            return job
        # Only a failure suggests that waiting will help.
        wait = FIRST_RETRY_SECONDS * 2 ** (run.wish.attempt - 1) if run.status == "failed" else 0
        at = (run.ended or run.started) + min(wait, MAX_RETRY_SECONDS)
        return job.with_request(replace(run.wish, at=at, attempt=run.wish.attempt + 1))


def job_line(job: Job) -> str:
    if job.running:
        state = "running"
    elif job.next_run:
        state = f"next {job.timing.show(job.next_run)}"
    else:
        state = "no more runs" if job.enabled else "off"
    return f"{job.id}  {job.name}  {job.timing}  {state}"


def job_in_full(job: Job) -> Iterator[str]:
    yield job.message
    yield ""
    yield f"When: {job.timing}{'' if job.enabled else ', but switched off'}"
    if job.due and job.enabled:
        yield f"Next: {job.timing.show(job.due)}"
    session = "a fresh session each run" if job.session_mode == "fresh" else "one session for all"
    ending = ", deleted once it has finished" if job.delete_after_run else ""
    yield f"Runs: up to {job.timeout_secs:g} s, {job.max_retries} retries, {session}{ending}"
    yield from job.mandate.lines()


def run_line(run: RunRecord) -> str:
    started = time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(run.started))
    parts = [started, run.job, run.name, _ending(run, run.status)]
    parts += [f"draft {run.draft}"] * bool(run.draft)
    return "  ".join([*parts, " ".join(run.text.split())[:200]]).rstrip()


def announcement(run: RunRecord) -> str:
    endings = {"limit": "stopped at a limit", "killed": "was killed", "interrupted": "was stopped"}
    ending = _ending(run, endings.get(run.status, run.status))
    lines = [f"Job “{run.name}” {ending}.", *run.refused, run.text]
    if run.draft:
        lines.append(f"Its changes wait as draft {run.draft} in `sayso review`.")
    return "\n".join(filter(None, lines))


def _ending(run: RunRecord, status: str) -> str:
    if run.refused and run.status == "finished":
        status = "ended with part of its work refused"
    return f"{status} (attempt {run.wish.attempt})" if run.wish.attempt > 1 else status
