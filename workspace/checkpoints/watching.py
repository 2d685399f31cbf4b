"""Checkpoints around commands. A checkpoint that fails says so, and never stops the command."""

import hashlib
import os
import threading
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from ..apply import SPARE
from ..blobs import BlobStore
from ..cancel import CancelToken
from ..changeset import Change, Changeset, Entry, File
from ..diff import name_some
from ..errors import SaysoError, explain
from ..files.guard import PathGuard
from ..files.tree import Tree
from ..git.ignore import is_ignored
from ..git.repository import head_of, root_of
from ..merge import merge_change
from . import pruning
from .borrowed import Borrowed
from .compare import Start, compare, stamps_of
from .concurrent_writes import ConcurrentWrites
from .manifest import Manifest, load, save
from .moves import find_copies, read_sources
from .scan import Scan
from .scope import Budget, Forecast, Scope, Targets, copy_files, forecast, uncopied

NO_TARGETS = Targets()
_PREVIEW_SECONDS = 0.3
"""How long a request waits for copies. The rest are made while the user reads it."""
_SLOW_FILES, _SLOW_BYTES = 10_000, 200 << 20
"""With more than this left to copy, the time may not be enough."""
_AT_HOME = "This folder holds your whole home, so undo does not cover commands here."


@dataclass(slots=True, eq=False)
class Watch:
    """What changed while a command ran. It is filled in when the block ends."""

    changeset: Changeset = field(default_factory=Changeset)
    uncovered: tuple[str, ...] = ()
    head: str | None = None
    """The project's commit when the command started."""
    warnings: tuple[str, ...] = ()
    """What undo will not cover. Unlike the rest, this is known before the command runs."""
    copied: tuple[tuple[str, str], ...] = ()
    """Each unsaved file that it copied from, with a blob of the lines that it took."""
    told_by_earlier: set[Change] = field(default_factory=set[Change])
    """By watches that began before this one and ended during it."""


class Checkpoints:
    """A project's checkpoints. Safe for threads, and processes that share `blobs` and `folder`.

    `folder` keeps the manifest between sessions. `private` names more of sayso's own data, which
    must be passed over if it happens to lie in the project.
    """

    def __init__(
        self,
        project: Path,
        blobs: BlobStore,
        folder: Path,
        guard: PathGuard,
        *,
        private: Iterable[Path] = (),
        budget: Budget | None = None,
    ) -> None:
        project = Path(os.path.realpath(project))
        own = tuple(f"{os.path.realpath(path)}/" for path in (blobs.folder, folder, *private))
        own = tuple(path for path in own if path.startswith(os.path.join(project, "")))
        self._scope = Scope(
            project, blobs, guard, own, budget or Budget(), Borrowed(project, blobs)
        )
        self._file = folder / f"manifest-{hashlib.sha256(bytes(project)).hexdigest()[:16]}.jsonl"
        self.concurrent_writes = ConcurrentWrites(folder / "watching")
        self._scanning = threading.Lock()  # Guards the manifest. Taken before `_lock`.
        self._manifest = Manifest()
        self._behind = False
        """Whether the time ran out with files still to copy."""
        self._unsaved = False
        self._lock = threading.Lock()  # Guards the rest, and is never held for long.
        self._waiting = 0
        """How many wait to scan. Copying in the background gives way to them."""
        self._noted: dict[Watch, list[Change]] = {}
        self._written: set[str] = set()
        self._told: set[str] = set()
        self._versions = pruning.PassingVersions(blobs, self._scope.budget.passing_bytes)
        self._at_home = holds_home(project)

    def preview(self, targets: Targets, cancel: CancelToken) -> tuple[str, ...]:
        """What undo would not cover of a command, for its request. This starts the first copy."""
        if self._at_home:
            return (_AT_HOME,)
        try:
            with self._turn_to_scan(cancel), pruning.holding(self._scope.blobs) as epoch:
                self._catch_up(epoch, cancel.check, _timer(_PREVIEW_SECONDS, cancel), targets)
                sentences = self._forecast(targets).sentences
                left = uncopied(self._manifest) if self._behind else []
        except OSError as error:
            return (_no_checkpoint(error),)
        self._go_on_copying()
        if len(left) > _SLOW_FILES or sum(file.size for file in left) > _SLOW_BYTES:
            slow = f"Undo is still copying the project, and may not cover {len(left):,} files yet."
            return (*sentences, slow)
        return sentences

    def look_ahead(self) -> None:
        """A turn begins. In a large repository, make the first scan while the model thinks."""
        with self._lock:
            self._versions.begin_turn()

        def scan() -> None:
            with self._scanning, suppress(OSError), pruning.holding(self._scope.blobs) as epoch:
                if not self._manifest.listings:
                    self._catch_up(epoch, lambda: None, lambda: False, NO_TARGETS)

        if not (self._at_home or self._manifest.listings) and self._scope.borrowed.is_worthwhile:
            threading.Thread(target=scan, name="copy", daemon=True).start()

    @contextmanager
    def watching(
        self, cancel: CancelToken, targets: Targets = NO_TARGETS, *, tells: bool = True
    ) -> Generator[Watch]:
        """Cancelling raises on the way in, but never cuts short the scan on the way out.

        Some warnings are given once. Unless the caller `tells` them, they stay for the next.
        """
        cancel.check()
        watch = Watch(head=head_of(self._scope.project))
        if self._at_home:
            watch.uncovered = (_AT_HOME,)
            watch.warnings = watch.uncovered * (_AT_HOME not in self._told)
            if tells:
                self._told.add(_AT_HOME)
            yield watch
            return
        with ExitStack() as stack:
            with self._lock:
                self._noted[watch] = []
            stack.callback(self._trim, watch)
            stack.callback(self._forget, watch)
            try:
                epoch = stack.enter_context(pruning.holding(self._scope.blobs))
            except OSError as error:
                watch.uncovered = watch.warnings = (_no_checkpoint(error),)
            else:
                by_others = stack.enter_context(self.concurrent_writes.listening())
                with self._turn_to_scan(cancel):
                    start = self._start(watch, epoch, targets, cancel, tells=tells)
                stack.callback(self._go_on_copying)
                stack.callback(self._finish, watch, start, by_others)
            yield watch

    def note_applied(self, changeset: Changeset) -> None:
        """Keep a Changeset from being put down to the commands that are running.

        Its files are covered from now on, even if they are ignored.
        """
        paths: set[str] = set()
        for path in (change.path for change in changeset):
            while path not in paths:
                paths.add(path)
                path = os.path.dirname(path)
        with self._lock:
            self._written |= paths
            self._versions.note_applied(changeset)
            for noted in self._noted.values():
                noted += changeset

    def copied_into(
        self, changeset: Changeset, paths: Iterable[str]
    ) -> tuple[tuple[str, str], ...]:
        """As `Watch.copied`, for a kept draft whose commands named `paths`."""
        scope, changed = self._scope, {change.path for change in changeset}
        root = root_of(scope.project) or scope.project
        unsaved = (
            str(path)
            for path in map(Path, {*paths} - changed)
            if not path.is_relative_to(scope.project) or is_ignored(path, root)
        )
        return find_copies(changeset, read_sources(unsaved, scope), scope.blobs)

    def uncover(self, folders: Iterable[str]) -> None:
        """What was applied in these folders is not worth a look after every command."""
        if inside := tuple(f"{folder}/" for folder in folders):
            with self._lock:
                self._written = {p for p in self._written if not f"{p}/".startswith(inside)}

    def prune(self) -> None:
        """Prune the store, at most once a day. It may take seconds, so give it a thread."""
        blobs = self._scope.blobs
        with suppress(OSError):
            if pruning.due(blobs):
                manifest = self._manifest if self._manifest.listings else load(self._file)
                pruning.prune(blobs, keep=manifest.blobs())

    def _start(
        self, watch: Watch, epoch: str, targets: Targets, cancel: CancelToken, *, tells: bool
    ) -> Start:
        self._catch_up(epoch, cancel.check, _timer(self._scope.budget.seconds, cancel), targets)
        self._save()
        self._scope.borrowed.secure_against(targets.named, cancel.check)
        manifest, coming = self._manifest, self._forecast(targets)
        if tells:
            self._told |= coming.told
        watch.warnings = coming.sentences
        if self._behind:
            left = name_some((f.folder + f.name for f in uncopied(manifest)), self._scope.project)
            watch.warnings += (f"Undo will not cover what it has not yet copied: {left}.",)
        unsaved = stamps_of(path for path in targets.named if not manifest.covers(path))
        sources = read_sources((p for p in targets.read if not manifest.covers(p)), self._scope)
        return Start(manifest, time.time_ns(), unsaved, targets.only_copies, sources)

    def _forecast(self, targets: Targets) -> Forecast:
        return forecast(self._manifest, self._scope, targets, self._told, copying=self._behind)

    def _catch_up(
        self, epoch: str, check: Callable[[], object], in_time: Callable[[], bool], targets: Targets
    ) -> None:
        """Scan, and copy all that has no copy."""
        is_first = not self._manifest.listings
        last = load(self._file) if is_first else self._manifest
        purpose = "baseline" if is_first else "before"
        scan = Scan(self._scope, last, purpose, epoch, self._wanted(), check)
        found = scan.run()
        self._manifest, finished = copy_files(
            found, uncopied(found), self._scope, in_time, changed=scan.changed, first=targets.named
        )
        if is_first or self._behind:
            self._unsaved |= (epoch, self._manifest.listings) != (last.epoch, last.listings)
        self._behind = not finished

    def _save(self) -> None:
        """For the next session, which then need not copy again."""
        if self._unsaved:
            self._unsaved = False
            with suppress(OSError):
                save(self._manifest, self._file, self._scope.borrowed.sizes)

    def _go_on_copying(self) -> None:
        def copy() -> None:
            with self._scanning, suppress(OSError), pruning.holding(self._scope.blobs) as epoch:
                if self._behind and not self._waiting:
                    self._catch_up(epoch, lambda: None, lambda: not self._waiting, NO_TARGETS)
                if not self._behind:
                    self._save()

        if self._behind:
            threading.Thread(target=copy, name="copy", daemon=True).start()

    @contextmanager
    def _turn_to_scan(self, cancel: CancelToken) -> Generator[None]:
        with self._lock:
            self._waiting += 1
        try:
            while not self._scanning.acquire(timeout=0.05):
                cancel.check()
        finally:
            with self._lock:
                self._waiting -= 1
        try:
            yield
        finally:
            self._scanning.release()

    def _wanted(self) -> frozenset[str]:
        with self._lock:
            return frozenset(self._written)

    def _scan_after(self, before: Manifest) -> Manifest:
        scope = self._scope
        scan = Scan(scope, before, "after", before.epoch, self._wanted(), lambda: None)
        found, in_time = scan.run(), _timer(scope.budget.seconds, CancelToken())
        # A file that had a copy comes first: without its new state, its old one cannot come back.
        saved = frozenset(p for f in scan.changed if before.covers(p := f.folder + f.name))
        self._manifest, finished = copy_files(
            found, [*scan.changed], scope, in_time, changed=scan.changed, first=saved
        )
        self._behind |= not finished
        return self._manifest

    def _finish(self, watch: Watch, start: Start, by_others: Callable[[], list[Change]]) -> None:
        project, blobs = self._scope.project, self._scope.blobs
        with self._turn_to_scan(CancelToken()):
            after = self._scan_after(start.manifest)
            steps = by_others()
            with self._lock:
                steps += self._noted[watch]
            noted: dict[str, list[Change]] = {}
            for step in steps:
                noted.setdefault(step.path, []).append(step)
            net = {change.path: change for change in Changeset.of(steps)}
            seen, watch.uncovered = compare(start, after, self._scope, net)
            with suppress(SaysoError):  # What is not saved is named below.
                self._scope.borrowed.fetch(c.before.blob for c in seen if type(c.before) is File)
            latest = (steps[-1] for steps in noted.values() if steps[-1] in watch.told_by_earlier)
            settled = {(step.path, step.after) for step in latest}
            watch.changeset = Changeset.of(
                _subtract(change, _between(change, noted.get(change.path, [])), blobs)
                for change in seen
                if not SPARE.search(change.path) and (change.path, change.after) not in settled
            )
            with self._lock:  # Commands that overlap this one have seen its changes too.
                for others in self._noted.values():
                    others += watch.changeset
                watches = [*self._noted]
                for later in watches[watches.index(watch) + 1 :]:
                    later.told_by_earlier.update(watch.changeset)
        watch.copied = find_copies(watch.changeset, start.sources, blobs)
        # `has` also marks these copies as used, so that they last as long as the new ones.
        if lost := [c.path for c in watch.changeset if not _is_saved(c.before, blobs)]:
            watch.uncovered += (f"The saved copy has gone: {name_some(lost, project)}.",)

    def _trim(self, watch: Watch) -> None:
        with self._lock:
            self._versions.note(watch.changeset)
        if self._versions.is_full:
            with self._turn_to_scan(CancelToken()), self._lock, suppress(OSError):
                self._versions.trim(keep=self._manifest.blobs())

    def _forget(self, watch: Watch) -> None:
        with self._lock:
            del self._noted[watch]


@contextmanager
def saving_outside(
    paths: Iterable[str], guard: PathGuard, blobs: BlobStore, on_changed: Callable[[Watch], None]
) -> Generator[None]:
    """Copy the files among `paths` that lie outside the project, and tell which have changed."""

    def entries(places: Iterable[Path]) -> dict[Path, Entry]:
        found: dict[Path, Entry] = {}
        for place in places:
            with suppress(SaysoError, OSError):
                found[place] = Tree().entry(place, blobs)
        return found

    outside = (p for p in map(Path, paths) if not (guard.in_project(p) or guard.objection(p)))
    before = {place: entry for place, entry in entries(outside).items() if isinstance(entry, File)}
    try:
        yield
    finally:
        changes = (Change(str(p), before[p], entry) for p, entry in entries(before).items())
        if changeset := Changeset.of(changes):
            on_changed(Watch(changeset))


def holds_home(folder: Path) -> bool:
    """Whether a copy of `folder` would take the user's logins, mail and all with it."""
    return Path(os.path.realpath(os.path.expanduser("~"))).is_relative_to(folder)


def _no_checkpoint(error: OSError) -> str:
    return f"No checkpoint could be taken. {explain(error)}."


def _timer(seconds: float, cancel: CancelToken) -> Callable[[], bool]:
    """Says whether there is still time, counted from when it is first asked."""
    deadline: float | None = None

    def in_time() -> bool:
        nonlocal deadline
        cancel.check()
        deadline = deadline or time.monotonic() + seconds
        return time.monotonic() < deadline

    return in_time


def _between(seen: Change, steps: list[Change]) -> Change | None:
    """The net of `steps`, less those that came before the first scan or after the second."""
    first = next((i for i, step in enumerate(steps) if step.before == seen.before), 0)
    last = max((i for i, step in enumerate(steps) if step.after == seen.after), default=-1)
    return next(iter(Changeset.of(steps[first : last + 1 if last >= first else None])), None)


def _subtract(seen: Change, noted: Change | None, blobs: BlobStore) -> Change:
    """The part of what was seen that the noted change does not explain."""
    if noted is None:
        return seen
    try:
        return Change(seen.path, merge_change(noted, seen.before, blobs), seen.after)
    except (SaysoError, OSError):
        if noted.after == seen.after:  # The command came first, and the other built on its work.
            return Change(seen.path, seen.before, noted.before)
        return Change(seen.path, noted.after, seen.after)


def _is_saved(entry: Entry, blobs: BlobStore) -> bool:
    return not isinstance(entry, File) or (blobs.has(entry.blob) and blobs.has_bytes(entry.blob))
