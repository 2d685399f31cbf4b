"""An open draft: collecting its changes, going on after a review, and closing it."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

from ..changeset import Change, Changeset, Entry
from ..diff import name_some
from ..errors import SaysoError
from ..merge import merge_change, rebase
from ..processes.environment import child_environment
from ..processes.locks import FileLock
from ..workspace import Workspace
from .copy import remove_placed_copy
from .draft_repository import DraftRepository
from .draft_workspace import DraftWorkspace, Journal, name_in
from .home import is_bookkeeping, prune_caches
from .layer import Grants, Layer, Lookup, remove_tree
from .merge_bases import MergeBases
from .outcome import Outcome, collect, collect_packages
from .record import RECORD_FILE, Record
from .sandbox import editable_install


class Draft:
    """An open draft, made by a DraftStore. Safe for many threads; its methods wait on the disk.

    As a context manager it closes, and so keeps, the draft.
    """

    def __init__(
        self,
        real: Workspace,
        folder: Path,
        record: Record,
        layer: Layer,
        grants: Grants,
        why: str,
        lock: FileLock,
    ) -> None:
        self.id = record.id
        self._real = real
        self._folder = folder
        self._layer = layer
        self._lock = lock
        self._is_kept = False
        self._bases = MergeBases(real, layer, folder)
        self._git = DraftRepository(real, layer, folder, is_new=not record.commands)
        self._journal = Journal(record, folder, layer, self._bases, self._git)
        self.warnings = _warnings(real.project, why, layer) if layer.snapshot else ()
        """For the user, if this draft is a copy. The first command's report has them too."""
        self.workspace = DraftWorkspace(
            real, folder, layer, self._bases, self._journal, grants, self.warnings
        )
        """Give this to an agent in place of the real one."""
        if layer.snapshot and self._bases.stored.since is None:
            self._bases.stored.since = int(record.created * 1e9)
        self.workspace.applier.recover()
        self._journal.catch_up()
        for number, ran in enumerate(record.commands):
            if ran.is_running:
                self._journal.note(number, "cut short")

    @property
    def record(self) -> Record:
        """The ending of a background job is filled in by the next command or `collect`."""
        return self._journal.record

    def collect(self, *, ignored: bool = False, also: Iterable[str] = ()) -> Outcome:
        """What the draft changed. `ignored` brings in all ignored paths, and `also` just those."""
        names = [name_in(self._real.project, Path(path)) for path in also]
        with self._journal.lock:
            self._layer.tree.check_open()
            self._layer.refresh()
            self._journal.catch_up(fully=True)
            limits = {*self.record.limits, *self._real.guard.limits}
            tree, git = self._layer.tree, self._git
            outcome = collect(self._real, tree, self._bases, git, ignored, names, limits)
            return replace(outcome, notes=(*outcome.notes, *self._home_notes()))

    def packages(self, folders: Collection[str], most: int) -> Changeset:
        """What changed in folders that the last `collect` gave as `installed`."""
        with self._journal.lock:
            limits = {*self.record.limits, *self._real.guard.limits}
            tree = self._layer.tree
            return collect_packages(self._real, tree, self._bases, folders, limits, most)

    def servers(self) -> dict[int, int | None]:
        """The ports that its commands listen on, each with the host's port if it is open."""
        self._layer.tree.check_open()
        return self._layer.servers()

    def open_servers(self) -> None:
        self._layer.tree.check_open()
        self._layer.open_servers()

    def keep_caches(self) -> None:
        """The user has kept this draft, so its caches go to later ones when it is discarded."""
        self._is_kept = True

    def mark_reviewed(self, outcome: Outcome) -> None:
        """The user has seen `outcome`, so `since_review` starts from it."""
        with self._journal.lock:
            self._layer.tree.check_open()
            self._bases.stored.reviewed = {
                self._name(change): self._bases.retain(change.after) for change in outcome.changeset
            }
            self._bases.save()
            self._journal.store(replace(self.record, reviewed=len(self.record.commands)))

    def leave_out(self, hunks: dict[str, tuple[str, ...]]) -> None:
        with self._journal.lock:
            if (left_out := tuple(hunks.items())) != self.record.left_out:
                self._journal.store(replace(self.record, left_out=left_out))

    def take_edits(self, edits: list[Change], *, rebased: bool) -> None:
        """Hold the user's own versions. Those of `rebased` changes have the project's later
        changes in them already, so what they start from becomes the merge base."""
        with self._journal.lock:
            self._layer.tree.check_open()
            self._make_hold({self._name(edit): edit.after for edit in edits})
            self._git.note_edited(edit.path for edit in edits)
            self._journal.catch_up(fully=True)
            for edit in edits if rebased else ():
                self._bases.set_base(self._name(edit), edit.before)
            self._bases.save()

    def kept(self, applied: Changeset) -> None:
        """Go on after `applied` was written to the project. Only the rest is offered again."""
        with self._journal.lock:
            proposed = {change.path: change for change in self.collect().changeset}
            stored = self._bases.stored
            bases: dict[str, Entry] = {self._name(change): change.after for change in applied}
            targets = dict(bases)
            for change in applied:
                if change.path in proposed:
                    # The user's own edits are in the new base, so the draft must have them too.
                    with suppress(SaysoError):
                        merged = merge_change(
                            proposed[change.path], change.before, self._real.blobs
                        )
                        targets[self._name(change)] = merged
            self._make_hold(targets)
            for name, entry in bases.items():
                self._bases.set_base(name, entry)
                if stored.reviewed.pop(name, False) is not False and targets[name] != entry:
                    stored.reviewed[name] = self._bases.retain(targets[name])
            stored.raced = [name for name in stored.raced if name not in bases]
            self._bases.save()
            self._journal.catch_up()

    def close(self) -> None:
        """End its commands and unmount it. It waits in the store."""
        self._shut(self._journal.catch_up, lambda: None)

    def discard(self) -> None:
        """End its commands and delete it. For a closed one, use `DraftStore.discard`."""
        self._layer.tree.check_open()
        self._shut(lambda: None, self._delete)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _delete(self) -> None:
        if self._is_kept:
            with suppress(OSError):  # What is not carried is fetched again.
                self._layer.carry_caches()
        delete(self._folder)
        if self._is_kept:
            prune_caches(self._real.state)

    def _home_notes(self) -> list[str]:
        home = Path.home().resolve()
        written = [path for path in self._layer.written_at_home() if not is_bookkeeping(path, home)]
        names = name_some(written, home) if written else ""
        return [f"Written in the draft's own home folder, and not kept: {names}."] * bool(names)

    def _shut(self, before: Callable[[], None], after: Callable[[], None]) -> None:
        self._journal.end_all()
        with self._journal.lock:
            if self._layer.tree.closed:
                return
            try:
                try:
                    before()
                finally:
                    self._layer.close()
                after()
            finally:
                self._lock.release()

    def _make_hold(self, targets: dict[str, Entry]) -> None:
        tree, blobs, project = self._layer.tree, self._real.blobs, self._real.project
        view = Lookup(tree.root)
        changes = Changeset.of(
            Change(str(project / name), view.status(name) and tree.entry(project / name, blobs), to)
            for name, to in targets.items()
        )
        self._journal.expect_changes()
        self.workspace.applier.apply(rebase(changes, tree, blobs).changeset)

    def _name(self, change: Change) -> str:
        return name_in(self._real.project, Path(change.path))


def delete(folder: Path) -> None:
    (folder / RECORD_FILE).unlink(missing_ok=True)  # First, so that no half of a draft is listed.
    remove_placed_copy(folder)
    remove_tree(folder)


def _warnings(project: Path, why: str, layer: Layer) -> tuple[str, ...]:
    unconfined = (
        "This draft is a copy at another path, and confines nothing: a command can still change "
        f"real files and use the network. {why}"
    ).strip()
    warnings = [] if layer.confines else [unconfined]
    if source := editable_install(project, child_environment()):
        warnings.append(
            f"An editable install ({source}) points at the real project, so tests may run the "
            "real code and not the draft's."
        )
    return tuple(warnings)
