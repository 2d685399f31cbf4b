"""The Workspace that an agent gets in a draft, and the journal of the work done through it."""

import re
import threading
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..apply import Applier
from ..cancel import Cancelled, CancelToken
from ..changeset import Changeset, Entry
from ..checkpoints import Watch
from ..diff import display_name
from ..errors import SaysoError
from ..files.staging import Files
from ..network.addresses import HostGate
from ..processes.command import Command, CommandResult, check_line, describe_status
from ..processes.job import Job
from ..processes.shell import Launch
from ..records import replace_file, to_json
from ..workspace import Workspace
from .draft_repository import DraftRepository
from .layer import NO_GRANTS, Grants, Layer
from .merge_bases import MergeBases
from .record import RECORD_FILE, RUNNING, CommandRecord, Record


@dataclass(eq=False, slots=True)
class RunningCommand:
    number: int
    cancel: CancelToken = field(default_factory=CancelToken)
    returned: threading.Event = field(default_factory=threading.Event)
    job: Job | None = None

    def is_going(self) -> bool:
        return not self.returned.is_set() or (self.job is not None and not self.job.tree.gone)


class Journal:
    """Keeps a draft's record and merge bases up to date. Whoever uses the bases holds `lock`."""

    def __init__(
        self, record: Record, folder: Path, layer: Layer, bases: MergeBases, git: DraftRepository
    ) -> None:
        self._git = git
        self.lock = threading.RLock()
        self.record = record
        self._file = folder / RECORD_FILE
        self._layer = layer
        self._bases = bases
        self._runs: list[RunningCommand] = []
        self._ending = False

    def store(self, record: Record) -> None:
        with self.lock:
            replace_file(self._file, to_json(record).encode())
            self.record = record

    def note(
        self, number: int, ending: str, status: int | None = None, failed: bool | None = None
    ) -> None:
        with self.lock:
            commands = list(self.record.commands)
            commands[number] = replace(
                commands[number], ending=ending, status=status, failed=failed
            )
            self.store(replace(self.record, commands=tuple(commands)))

    @contextmanager
    def running(self, command: CommandRecord) -> Generator[RunningCommand]:
        with self.lock:
            self._layer.tree.check_open()
            self.expect_changes()
            run = RunningCommand(len(self.record.commands))
            self.store(replace(self.record, commands=(*self.record.commands, command)))
            self._runs.append(run)
            if self._ending:
                run.cancel.cancel()
        try:
            yield run
        finally:
            with self.lock:
                run.returned.set()
                self.catch_up()

    def expect_changes(self) -> None:
        """The time is saved first, so that a crash leaves enough to go on."""
        self._git.before_work(unread=self._bases.stored.since is not None)
        if self._bases.stored.since is None:
            self._bases.stored.since = time.time_ns()
            self._bases.save()

    def catch_up(self, *, fully: bool = False) -> None:
        """Note the jobs that have ended, and save merge bases before the project moves on.

        A copy has its bases already, and is scanned only `fully`.
        """
        with self.lock:
            stored, started = self._bases.stored, time.time_ns()
            for run in [run for run in self._runs if not run.is_going()]:
                self._runs.remove(run)
                if run.job:
                    end = run.job.ending
                    state = f"{run.job.state}, in the background"
                    self.note(run.number, state, end and end.status, end and end.failed)
            is_live = self._layer.snapshot is None
            if stored.since is not None and (is_live or fully):
                self._bases.enter_changes(stored.since)
                self._git.after_work()
                if is_live:
                    stored.since = started if self._runs else None
                self._bases.save()

    def end_all(self) -> None:
        """End the draft's commands and jobs, and wait until they have gone."""
        with self.lock:
            self._ending = True
            runs = list(self._runs)
        for run in runs:
            run.cancel.cancel()
        for run in runs:
            run.returned.wait()
            if run.job:
                run.job.end("stopped")
        for run in runs:
            if run.job:
                run.job.tree.close()


_SYMPTOMS = {
    re.compile(r"cross-device link|EXDEV", re.IGNORECASE): (
        "In a draft, rename(2) fails with EXDEV for a folder that existed before, and between "
        "the project and /tmp. mv and shutil.move cope. In place of git mv on a folder, run "
        "`mv OLD NEW && git add -A OLD NEW`."
    ),
    re.compile(r"Read-only file system|EROFS", re.IGNORECASE): (
        "A drafted command can write only to the project, a private home folder and /tmp."
    ),
}
_SYMPTOMS_IN_A_COPY = {
    re.compile(r"Permission denied|EACCES"): (
        "A drafted command can write only below its working folder, $TMPDIR and $HOME, but not to "
        "/tmp, the project's real path or what the user's home folder held before. It has no UDP."
    ),
    re.compile(r"SemLock|sem_open|shm_open"): (
        'Shared memory, which Python\'s multiprocessing uses, takes needs = ["/dev/shm"].'
    ),
}
_OFFLINE = re.compile(r"Network is unreachable|name resolution|not resolve host|EAI_AGAIN")
_NO_NETWORK = "A drafted command has no network. If it must, ask with needs."
_ONLY_BY_PROXY = (
    "A drafted command reaches the network only through the proxy in HTTPS_PROXY. For a program "
    'that ignores it, ask with needs = ["network"].'
)


class DraftWorkspace(Workspace):
    """A Workspace whose reads, changes and commands all go to the draft.

    Background jobs are numbered in the real workspace's shell, so whatever lists or stops those
    sees these too.
    """

    is_draft = True

    def __init__(
        self,
        real: Workspace,
        folder: Path,
        layer: Layer,
        bases: MergeBases,
        journal: Journal,
        grants: Grants,
        warnings: tuple[str, ...],
    ) -> None:
        super().__init__(real.guard, real.blobs, real.state, real.shell, real.private)
        self.confines = layer.confines
        self.is_copy = layer.snapshot is not None
        self.checkpoints = real.checkpoints
        self.tree = layer.tree
        self.applier = Applier(real.blobs, folder, layer.tree)
        self.grants = grants
        """What every command gets."""
        self._layer = layer
        self._bases = bases
        self._journal = journal
        self._untold = warnings
        self._gates_of_jobs: list[HostGate] = []
        """What these refuse later is told with the next command."""

    def files(self, earlier: Changeset | None = None) -> Files:
        self._layer.tree.check_open()
        self._layer.refresh()
        return _DraftFiles(self.tree, self.guard, self.blobs, earlier)

    def apply(self, changeset: Changeset) -> None:
        names = [name_in(self.project, Path(change.path)) for change in changeset]
        with self._journal.lock:
            self._layer.tree.check_open()
            self._journal.expect_changes()
            self._layer.refresh()
            try:
                # First, or a kill would leave an ignored file looking like a command's output.
                self._bases.note_written(names)
                self._bases.save()
                self.applier.apply(changeset)
            finally:
                self._journal.catch_up()

    def run(
        self,
        command: Command,
        on_output: Callable[[str], None],
        on_changed: Callable[[Watch], None],
        cancel: CancelToken,
        grants: Grants = NO_GRANTS,
    ) -> CommandResult:
        """`grants` are for this call. `on_changed` hears only of the user's real files, which a
        command can reach from a copy; what changed in the draft comes from `Draft.collect`."""
        grants |= self.grants
        record = CommandRecord(command.line, folder=display_name(command.folder, self.project))
        result = self._run(record, command, on_output, on_changed, cancel, grants)
        notes, self._untold = [*self._untold, *self._explain(result, grants)], ()
        return replace(result, report=result.report + "".join(f"\n[{note}]" for note in notes))

    def run_check(
        self, name: str, command: Command, on_output: Callable[[str], None], cancel: CancelToken
    ) -> CommandResult:
        record = CommandRecord(name, is_hook=True)
        return self._run(record, command, on_output, lambda _: None, cancel, self.grants)

    def _run(
        self,
        record: CommandRecord,
        command: Command,
        on_output: Callable[[str], None],
        on_changed: Callable[[Watch], None],
        cancel: CancelToken,
        grants: Grants,
    ) -> CommandResult:
        check_line(command.line)
        journal = self._journal
        with journal.running(record) as run, cancel.calling(run.cancel.cancel):
            launcher = self._layer.launcher(grants, run.is_going)
            try:
                if self.confines:
                    paused = grants.hosts.paused_seconds if grants.hosts else lambda: 0.0
                    result = self.shell.run(command, on_output, run.cancel, launcher, paused)
                else:
                    result = self.run_watched(command, on_output, on_changed, run.cancel, launcher)
            except BaseException as error:
                journal.note(run.number, "interrupted" if type(error) is Cancelled else "not run")
                raise
            if result.job is not None:
                run.job = self.shell.jobs()[result.job]
                run.job.confined = self.confines and not command.needs
            ending = RUNNING if run.job else result.summary
            # A check objects by any status, even one that is excused elsewhere, as grep's 1 is.
            failed = result.failed or bool(record.is_hook and result.status)
            journal.note(run.number, ending, result.status, failed)
        return result

    def host(
        self,
        name: str,
        program: Launch,
        grants: Grants,
        attend: Callable[[Launch, CancelToken], int],
        on_changed: Callable[[Watch], None],
        cancel: CancelToken,
        *,
        is_hook: bool = False,
    ) -> int:
        """Like `run`, for a program whose caller needs its pipes. `attend` starts what it is
        given, and returns the exit status once all of that has gone."""
        watch: Watch | None = None
        record = CommandRecord(name, is_hook=is_hook)
        with self._journal.running(record) as run, cancel.calling(run.cancel.cancel):
            try:
                launch = self._layer.launcher(grants | self.grants, run.is_going)(*program)
                unseen = nullcontext() if self.confines else self.checkpoints.watching(cancel)
                with unseen as watch:
                    status = attend(launch, run.cancel)
            except BaseException:
                self._journal.note(run.number, "cut short")
                raise
            finally:
                if watch and (watch.changeset or watch.uncovered):
                    on_changed(watch)
            self._journal.note(run.number, describe_status(status), status)
        return status

    def _explain(self, result: CommandResult, grants: Grants) -> list[str]:
        if not self.confines:
            return []
        symptoms = _SYMPTOMS_IN_A_COPY if self.is_copy else _SYMPTOMS
        notes = [note for sign, note in symptoms.items() if sign.search(result.report)]
        if not grants.network and _OFFLINE.search(result.report):
            notes.append(_ONLY_BY_PROXY if grants.hosts else _NO_NETWORK)
        if grants.hosts and result.job is not None:
            self._gates_of_jobs.append(grants.hosts)
        for gate in filter(None, (*self._gates_of_jobs, grants.hosts)):
            notes += gate.take_notes()
        return notes


class _DraftFiles(Files):
    def resolve(
        self, name: str, *, write: bool = False, follow: bool = True, hidden: bool = False
    ) -> Path:
        path = super().resolve(name, write=write, follow=follow, hidden=hidden)
        if write:
            name_in(self.guard.project, path)
        return path

    def _stage(self, path: Path, before: Entry, after: Entry) -> None:
        name_in(self.guard.project, path)
        super()._stage(path, before, after)


def name_in(project: Path, path: Path) -> str:
    if project not in path.parents or ".." in path.parts:
        raise SaysoError(f"{path} is outside the project, so a draft cannot hold a change to it.")
    return str(path.relative_to(project))
