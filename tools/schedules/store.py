"""A project's jobs and their history, shared by any number of processes.

A run is claimed in the transaction that moves its job's time on, so only one server gets it. Its
server holds a lock that the system releases at its death, which is how a killed run is known.
"""

import json
import secrets
import sqlite3
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ...agent.log.session import new_session_id
from ...workspace.errors import SaysoError
from ...workspace.processes.locks import FileLock, is_locked
from ...workspace.records import from_plain, to_json
from .job import Job, RunRecord, RunRequest
from .wakeup import database, wake_all, wakeup_folder

FORMAT_VERSION = 1
MAX_JOBS = 100
RUNS_KEPT_OF_A_JOB = 100
RUNS_KEPT = 5000
MAX_STORED_TEXT = 2000

_TABLES = (
    "CREATE TABLE jobs (id TEXT PRIMARY KEY, body TEXT NOT NULL)",
    "CREATE TABLE runs (id TEXT PRIMARY KEY, job TEXT NOT NULL, body TEXT NOT NULL)",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
_KILLED = "The process that ran it died."


@dataclass(frozen=True, slots=True)
class Claim:
    """A run that this process has taken on, with the lock that shows it to be alive."""

    job: Job
    run: RunRecord
    lock: FileLock


class JobStore:
    def __init__(self, state: Path) -> None:
        self._state = state
        self._path = database(state)

    def jobs(self) -> list[Job]:
        if not self._path.exists():
            return []
        with self._transaction() as db:
            return _jobs(db)

    def find(self, wanted: str) -> Job:
        """By its id or its name."""
        jobs = self.jobs()
        found = [job for job in jobs if job.id == wanted]
        found = found or [job for job in jobs if job.name.casefold() == wanted.casefold()]
        if len(found) != 1:
            known = ", ".join(f"{job.id} ({job.name})" for job in found or jobs) or "none"
            fault = "Several jobs are named" if found else "There is no job"
            raise SaysoError(f"{fault} {wanted[:100]!r}. There are: {known}.")
        return found[0]

    def runs(self, wanted: str | None, limit: int) -> list[RunRecord]:
        """The latest first, of a job by its id or name. They outlast the job."""
        if not self._path.exists():
            return []
        with self._transaction() as db:
            rows = db.execute(
                "SELECT body FROM runs WHERE :job IS NULL OR job = :job"
                " OR json_extract(body, '$.name') = :job COLLATE NOCASE OR job IN"
                " (SELECT id FROM jobs WHERE json_extract(body, '$.name') = :job COLLATE NOCASE)"
                " ORDER BY rowid DESC LIMIT :limit",
                {"job": wanted, "limit": min(limit, RUNS_KEPT)},
            )
            return [from_plain(RunRecord, json.loads(body)) for (body,) in rows]

    def change(self, id: str, change: Callable[[Job | None], Job | None]) -> None:
        """Add, alter or remove a job, and tell the servers."""
        with self._transaction() as db:
            jobs = {job.id: job for job in _jobs(db)}
            job = change(jobs.get(id))
            if job and id not in jobs and len(jobs) >= MAX_JOBS:
                raise SaysoError(f"A project has at most {MAX_JOBS} jobs. Remove one first.")
            _put(db, id, job)
        self.wake_servers()

    def wake_servers(self) -> bool:
        """Whether there are any."""
        return wake_all(wakeup_folder(self._state))

    def claim(self, now: float, *, unscheduled: str | None = None) -> Claim | None:
        """The run that is longest due, or one of the job `unscheduled` whether it is due or not."""
        with ExitStack() as on_failure:
            with self._transaction() as db:
                idle = [job for job in _jobs(db) if not job.running]
                if unscheduled:
                    ready = [job for job in idle if job.id == unscheduled]
                else:
                    ready = [job for job in idle if job.next_run and job.next_run <= now]
                if not ready:
                    return None
                job, run = _started(min(ready, key=lambda job: job.next_run or 0), now)
                run = replace(run, by_hand=bool(unscheduled))
                lock = on_failure.enter_context(FileLock(self._lock_file(run)))
                _put(db, job.id, replace(job, running=run))
                _record(db, run)
            on_failure.pop_all()
        self.wake_servers()
        return Claim(job, run, lock)

    def finish(self, claim: Claim, run: RunRecord) -> None:
        with claim.lock, self._transaction() as db:
            self._end(db, run)
        self.wake_servers()

    def bury_the_killed(self, now: float) -> list[RunRecord]:
        """Record each run whose process has died, and see to its retry."""
        if not self._path.exists():
            return []
        with self._transaction() as db:
            rows = db.execute("SELECT body FROM runs WHERE json_extract(body, '$.ended') IS NULL")
            open_runs = [from_plain(RunRecord, json.loads(body)) for (body,) in rows]
            killed = [
                replace(run, status="killed", ended=now, text=_KILLED)
                for run in open_runs
                if not is_locked(self._lock_file(run))
            ]
            for run in killed:
                self._end(db, run)
        return killed

    def _end(self, db: sqlite3.Connection, run: RunRecord) -> None:
        _record(db, replace(run, text=run.text[:MAX_STORED_TEXT]))
        for job in _jobs(db):
            if job.running and job.running.id == run.id:
                _put(db, job.id, job.after(run))
        self._lock_file(run).unlink(missing_ok=True)

    def _lock_file(self, run: RunRecord) -> Path:
        return self._path.with_name(f"{run.id}.lock")

    @contextmanager
    def _transaction(self) -> Generator[sqlite3.Connection]:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self._path, timeout=30, isolation_level=None)) as db:
                db.execute("BEGIN IMMEDIATE")
                (version,) = db.execute("PRAGMA user_version").fetchone()
                if version > FORMAT_VERSION:
                    raise SaysoError(f"{self._path} was written by a newer sayso. Upgrade.")
                for statement in () if version else _TABLES:
                    db.execute(statement)
                yield db
                db.execute("COMMIT")
        except (sqlite3.Error, ValueError) as error:
            raise SaysoError(
                f"The jobs in {self._path} cannot be used: {error}. If the file is damaged, move "
                "it away to start afresh."
            ) from None


def _started(job: Job, now: float) -> tuple[Job, RunRecord]:
    """However many times were missed, the next one lies ahead."""
    request, due = job.wish or RunRequest(), job.due
    if job.enabled and due and due <= now:
        request, due = replace(request, attempt=1), job.timing.next_after(now, due)
    goes_on = job.session if job.session_mode == "continue" else None
    session = goes_on or f"job-{new_session_id()}"
    run = RunRecord(secrets.token_hex(8), job.id, job.name, now, session, request)
    return replace(job, due=due, wish=None, session=session), run


def _jobs(db: sqlite3.Connection) -> list[Job]:
    rows = db.execute("SELECT body FROM jobs ORDER BY rowid")
    return [from_plain(Job, json.loads(body)) for (body,) in rows]


def _put(db: sqlite3.Connection, id: str, job: Job | None) -> None:
    if job is None:
        db.execute("DELETE FROM jobs WHERE id = ?", [id])
    else:
        db.execute(
            "INSERT INTO jobs VALUES (?, ?) ON CONFLICT DO UPDATE SET body = excluded.body",
            [id, to_json(job)],
        )


def _record(db: sqlite3.Connection, run: RunRecord) -> None:
    db.execute(
        "INSERT INTO runs VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET body = excluded.body",
        [run.id, run.job, to_json(run)],
    )
    db.execute(
        "DELETE FROM runs WHERE rowid IN"
        " (SELECT rowid FROM runs WHERE job = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
        [run.job, RUNS_KEPT_OF_A_JOB],
    )
    db.execute(
        "DELETE FROM runs WHERE rowid IN"
        " (SELECT rowid FROM runs ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
        [RUNS_KEPT],
    )
