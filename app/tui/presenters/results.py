"""Fetches what the panes cannot get from events: a call's diff, and the output of jobs."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from textual.timer import Timer

from ....agent.events import Event, LiveEvent
from ....agent.log.masked import masked_diff
from ....widgets.conversation.calls import ShownCall
from ....widgets.conversation.excerpt import Excerpt
from ....workspace.cancel import CancelToken, in_background
from ....workspace.changeset import Changeset
from ....workspace.diff import diff_changeset
from ....workspace.errors import SaysoError
from ....workspace.processes.shell import Job
from ..session_view import Presenter, SessionView

JOB_SECONDS = 1


class Excerpts(Presenter):
    """Only for the calls that come into view, so a long session costs no more to open."""

    def __init__(self, view: SessionView) -> None:
        super().__init__(view)
        view.panes.excerpt_wanted.subscribe(
            view, lambda call: in_background(partial(self._load, call), "diffs"), immediate=True
        )

    def _load(self, call: ShownCall) -> None:
        from ....workspace.folds.renames import join_renames

        if not self.view.controller.is_open:
            return  # The call is of the preview, and is asked for again.
        workspace, mask = self.view.runtime.workspace, self.view.runtime.session.mask
        with suppress(SaysoError, OSError):  # Its saved copies may have been pruned.
            diffs = diff_changeset(Changeset(call.changes), workspace.blobs, workspace.project)
            named = len(diffs) > 1 or not call.text_of("path")
            shown = [
                masked_diff(replace(diff, name=f"{old.name} → {diff.name}") if old else diff, mask)
                for diff, old in join_renames(diffs, {}, workspace.blobs, CancelToken())
            ]
            self.view.call_later(self.view.panes.show_excerpt, call, Excerpt.of(shown, named=named))


class Jobs(Presenter):
    """Keeps the jobs that run in the tool log."""

    def __init__(self, view: SessionView) -> None:
        super().__init__(view)
        self._shown: dict[Job, ShownCall] = {}
        self._timer: Timer | None = None

    def take(self, events: Sequence[Event]) -> None:
        if not all(isinstance(event, LiveEvent) for event in events):
            self._look()

    def _look(self) -> None:
        runtime = self.view.runtime
        shells = dict.fromkeys((runtime.workspace.shell, runtime.agent.workspace.shell))
        jobs = {job: n for shell in shells for n, job in shell.jobs().items() if not job.tree.gone}
        if not (jobs or self._shown):
            return
        self._shown = {job: self._shown.get(job) or self._new(job, n) for job, n in jobs.items()}
        if jobs and not self._timer:
            self._timer = self.view.set_interval(JOB_SECONDS, self._look)
        elif self._timer and not jobs:
            self._timer.stop()
            self._timer = None
        in_background(partial(self._read, self._shown), "jobs")

    def _new(self, job: Job, number: int) -> ShownCall:
        runtime, started = self.view.runtime, time.time() - (time.monotonic() - job.started)
        arguments = {"command": runtime.session.mask.text(job.command.line)}
        return ShownCall("exec", arguments, started, str(runtime.project), "job", job=number)

    def _read(self, jobs: dict[Job, ShownCall]) -> None:
        for job, call in jobs.items():
            call.output = job.tail() or call.output  # The model may just have taken it all.
        self.view.call_later(lambda: self.view.panes.show_jobs([*self._shown.values()]))
