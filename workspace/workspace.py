"""A project as agents work on it: where files are read, changes land and commands run."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from .apply import Applier, holds
from .blobs import BlobStore
from .cancel import CancelToken
from .changeset import Changeset
from .checkpoints import Checkpoints, Targets, Watch
from .checkpoints.job_watch import JobWatch
from .checkpoints.watching import NO_TARGETS
from .files.guard import PathGuard
from .files.staging import Files
from .files.tree import Tree
from .processes.command import Command, CommandResult
from .processes.programs import avoid_programs_in
from .processes.shell import Launcher, Shell, directly


class Workspace:
    is_draft = False
    """Whether changes land in a draft, and not in the user's files."""
    is_copy = False
    """Whether it is a draft that lies at another path than the project."""
    confines = False
    """Whether commands are kept from the user's files, the network and blocked paths."""

    def __init__(
        self,
        guard: PathGuard,
        blobs: BlobStore,
        state: Path,
        shell: Shell,
        private: Iterable[Path] = (),
    ) -> None:
        """`state` is this project's own folder under sayso's state; `private` is the rest of it."""
        avoid_programs_in(guard.project)
        self.project = guard.project
        self.guard = guard
        self.blobs = blobs
        self.shell = shell
        self.scratch = shell.scratch
        """For files that last as long as the session, and that tools may read."""
        self.state = state
        self.private = tuple(private)
        self.tree = Tree()
        self.applier = Applier(blobs, state)
        self.checkpoints = Checkpoints(
            self.project, blobs, state, guard.for_commands(), private=self.private
        )
        self._job_watches: set[JobWatch] = set()

    def files(self, earlier: Changeset | None = None) -> Files:
        return Files(self.tree, self.guard, self.blobs, earlier)

    def path_for_commands(self, path: Path) -> Path:
        """Where a command that runs here finds `path`."""
        return self.tree.locate(path) if self.is_copy else path

    def apply(self, changeset: Changeset) -> None:
        with self.checkpoints.concurrent_writes.telling(changeset):
            self.applier.apply(changeset)
            self.checkpoints.note_applied(changeset)

    def has_applied(self, changeset: Changeset) -> bool:
        return all(holds(self.tree, self.blobs, c.path, c.after) for c in changeset)

    def run(
        self,
        command: Command,
        on_output: Callable[[str], None],
        on_changed: Callable[[Watch], None],
        cancel: CancelToken,
    ) -> CommandResult:
        """`on_changed` hears what changed meanwhile, however the command ends."""
        return self.run_watched(command, on_output, on_changed, cancel)

    def run_check(
        self, name: str, command: Command, on_output: Callable[[str], None], cancel: CancelToken
    ) -> CommandResult:
        """Runs a checker, with no checkpoint. A draft's review lists it as `name` if it fails."""
        return self.shell.run(command, on_output, cancel)

    def run_watched(
        self,
        command: Command,
        on_output: Callable[[str], None],
        on_changed: Callable[[Watch], None],
        cancel: CancelToken,
        launcher: Launcher = directly,
        targets: Targets = NO_TARGETS,
        on_start: Callable[[Watch], None] = lambda _: None,
    ) -> CommandResult:
        """Like `run`. `on_start` hears what undo will not cover, just before the command starts."""
        watch: Watch | None = None
        try:
            with self.checkpoints.watching(cancel, targets) as watch:
                on_start(watch)
                result = self.shell.run(command, on_output, cancel, launcher)
                if result.job and result.status is None and not command.background:
                    rest = JobWatch(self.checkpoints, targets, on_changed)
                    self._job_watches.add(rest)
                    self.shell.after(self.shell.find(result.job), partial(self._end_watch, rest))
                return result
        finally:
            if watch and (watch.changeset or watch.uncovered):
                on_changed(watch)

    def record_jobs(self) -> None:
        """Have the commands that went on in the background tell what they have changed so far."""
        for watch in self._job_watches.copy():
            watch.catch_up()

    def _end_watch(self, watch: JobWatch) -> None:
        watch.end()  # First, so that an undo meanwhile still waits for what it has to tell.
        self._job_watches.discard(watch)
