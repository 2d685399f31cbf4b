"""Adds and changes jobs, for the `cron` tool and `sayso cron`. Each change is approved first."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from ...agent.review.requests import Action
from ...workspace.errors import SaysoError
from .job import (
    HEARTBEAT,
    MAX_NOTES,
    NOBODY_SERVES,
    Job,
    RunRequest,
    job_in_full,
    job_line,
    read_timing,
)
from .permissions import JobPermissions, narrower
from .settings import JobSpec
from .store import JobStore

_PLAIN_FIELDS = {
    "name",
    "message",
    "enabled",
    "delete_after_run",
    "max_retries",
    "timeout_secs",
    "session_mode",
}


@dataclass(frozen=True, slots=True)
class JobEditor:
    store: JobStore
    project: Path
    approve: Callable[[Action], None]
    """Raises unless the user agrees."""
    by_model: bool = False
    """Whether the changes come from a model, and not from the user."""

    def add(self, spec: JobSpec, maker: JobPermissions) -> str:
        if not spec.message:
            raise SaysoError("A job needs a message: what the agent is to do.")
        timing = read_timing(time.time(), spec.every_seconds, spec.cron_expr, spec.at)
        mode = spec.mode or narrower("draft", maker.mode)
        permissions = maker.limited(spec.model_copy(update={"mode": mode}), self.project)
        name = " ".join(spec.message.split())[:40]
        job = Job(
            secrets.token_hex(3), name, "", timing, permissions, timing.next_after(time.time())
        )
        job = self._with_fields(job, spec)
        self._ask("Schedule", job, "add")
        self.store.change(job.id, lambda _: job)
        return self._served(f"Added {job_line(job)}")

    def update(self, wanted: str, spec: JobSpec, changer: JobPermissions | None) -> str:
        """What a session changes is from then on no wider than that session."""
        old = self._own(wanted)
        if old.mandate.would_cut(spec, self.project):
            raise SaysoError("A job can only be narrowed. To widen it, remove it and add it again.")
        job = self._with_fields(old, spec)
        if (spec.every_seconds, spec.cron_expr, spec.at) != (None, None, None):
            timing = read_timing(time.time(), spec.every_seconds, spec.cron_expr, spec.at)
            job = replace(job, timing=timing)
        only_stops = spec.model_dump(exclude_none=True) == {"enabled": False}
        permissions = old.mandate.within(changer) if changer and not only_stops else old.mandate
        job = replace(job, mandate=permissions.limited(spec, self.project))
        # The times that pass while a job is off are not owed.
        restarts = job.timing != old.timing or job.enabled > old.enabled
        if restarts:
            job = replace(job, due=job.timing.next_after(time.time()))
        self._ask("Change", job, "update")
        return self._served(f"Changed {job_line(self._save(old, job, restarts=restarts))}")

    def renew(self, wanted: str, trusted: tuple[tuple[str, str], ...]) -> str:
        old = self._own(wanted)
        job = replace(old, mandate=replace(old.mandate, trusted=trusted))
        self._ask("Renew", job, "renew")
        return self._served(f"Renewed {job_line(self._save(old, job, restarts=False))}")

    def remove(self, wanted: str) -> str:
        job = self._own(wanted)
        self._ask("Remove", job, "remove")
        self.store.change(job.id, lambda _: None)
        return f"Removed {job.id} ({job.name})."

    def run_soon(self, wanted: str, asker: JobPermissions) -> str:
        job = self._own(wanted)
        self._ask("Run", replace(job, mandate=job.mandate.within(asker)), "run")
        self.store.change(
            job.id, lambda now: now and now.with_request(RunRequest(time.time(), bound=asker))
        )
        return self._served(f"Queued {job.id} ({job.name}). The action runs shows how it ends.")

    def wake_heartbeat(self, *, at_once: bool, message: str | None, asker: JobPermissions) -> str:
        def woken(job: Job | None) -> Job:
            if not job:
                raise SaysoError(f"The heartbeat has not started. {NOBODY_SERVES}")
            notes = (message,) if message else ()
            job = job.with_request(
                RunRequest(time.time() if at_once else None, bound=asker, notes=notes)
            )
            if job.wish and len(job.wish.notes) > MAX_NOTES:
                raise SaysoError(f"{MAX_NOTES} messages wait for the heartbeat already.")
            return job

        title = "Wake the heartbeat now" if at_once else "Leave a message for the next heartbeat"
        self.approve(Action(title, message or "(no message)", "now" if at_once else "next"))
        self.store.change(HEARTBEAT, woken)
        return self._served(job_line(self.store.find(HEARTBEAT)))

    def _with_fields(self, job: Job, spec: JobSpec) -> Job:
        new = replace(job, **spec.model_dump(include=_PLAIN_FIELDS, exclude_none=True))
        return new if new.message == job.message else replace(new, by_model=self.by_model)

    def _save(self, old: Job, new: Job, *, restarts: bool) -> Job:
        """Runs may have come and gone while the user was asked."""

        def merged(now: Job | None) -> Job:
            if not now or _definition(now) != _definition(old):
                raise SaysoError("The job was changed or removed in the meantime. Look again.")
            due, request = new.due if restarts else now.due, now.wish if new.enabled else None
            return replace(new, due=due, wish=request, session=now.session, running=now.running)

        self.store.change(old.id, merged)
        return self.store.find(old.id)

    def _own(self, wanted: str) -> Job:
        if (job := self.store.find(wanted)).id == HEARTBEAT:
            raise SaysoError("The heartbeat is set under [heartbeat] in the config.")
        return job

    def _ask(self, verb: str, job: Job, action: str) -> None:
        self.approve(Action(f"{verb} the job “{job.name}”", "\n".join(job_in_full(job)), action))

    def _served(self, text: str) -> str:
        return text if self.store.wake_servers() else f"{text}\n{NOBODY_SERVES}"


def _definition(job: Job) -> Job:
    return replace(job, due=None, wish=None, session=None, running=None)
