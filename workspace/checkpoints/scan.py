"""One walk over the project. It finds the files whose stamps changed since the last."""

import os
import stat
import subprocess
import tempfile
import time
from collections import defaultdict, deque
from collections.abc import Callable, Container, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Literal, NamedTuple

from ..cancel import in_background
from ..changeset import File, Folder, Link
from ..files.disposable import is_cache_name, is_generated_itself
from ..git.ignore import EVERYTHING, Rules, inherited_rules, read_rules, repository_rules
from ..git.repository import Tracked, root_of
from ..processes.programs import PARALLEL, find_program
from .borrowed import Indexed
from .manifest import EMPTY, FolderSample, Found, Gap, Listing, Manifest, Stamp, stamp_of
from .scope import Scope, Uncopied

LARGE = 10_000
"""With fewer entries than this, starting processes saves nothing."""
_BATCH = 500


@contextmanager
def _unchanged_folders(last: Manifest) -> Generator[Callable[[str], bool]]:
    """Tells whether nothing in a folder has changed since `last`. Any doubt counts as a change.

    The finds go in the order of the last walk, and so run ahead of this one.
    """
    asked: dict[str, Future[set[str]]] = {}
    is_large = last.since and sum(len(each.names) for each in last.listings.values()) >= LARGE
    folders = list(last.listings) if is_large else []
    with ExitStack() as stack:
        with suppress(OSError):
            if folders:
                marker = stack.enter_context(tempfile.NamedTemporaryFile()).name
                os.utime(marker, ns=(last.since, last.since))
                pool = ThreadPoolExecutor(PARALLEL)
                stack.callback(pool.shutdown, cancel_futures=True)
                for start in range(0, len(folders), _BATCH):
                    batch = folders[start : start + _BATCH]
                    asked |= dict.fromkeys(batch, pool.submit(_unchanged_among, marker, batch))
        answer = cache(Future[set[str]].result)  # Each call would take the future's lock.
        yield lambda folder: folder in asked and folder in answer(asked[folder])


def _unchanged_among(marker: str, folders: list[str]) -> set[str]:
    find = find_program("find") or "/usr/bin/find"
    command = [find, *folders, "-maxdepth", "1", "-cnewer", marker, "-print0"]
    try:
        # Its own session, so that an interrupt meant for the command does not reach it.
        run = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, start_new_session=True
        )
    except OSError:
        return set()
    if run.returncode:
        return set()
    changed = {os.path.normpath(path) for path in os.fsdecode(run.stdout).split("\0")}
    changed |= {os.path.dirname(path) for path in changed}
    return {folder for folder in folders if (folder[:-1] or "/") not in changed}


Purpose = Literal["baseline", "before", "after"]
"""A baseline is a session's first scan, which doubts what an earlier session stored."""

_GLIMPSE = 1_000
"""How many entries of one ignored folder are looked at, to tell whether it changed."""
_ALL_GLIMPSES = 4_000
_AT_ONCE = 50_000_000
"""Nanoseconds within which two writes may get the same time, on a file system with fine times."""


class _Place(NamedTuple):
    folder: str
    rules: Rules
    repository: str | None
    """The folder from which its repository is asked what it tracks."""
    moved: bool = False
    """Whether it may be another folder than the one that had this path last time."""


class Scan:
    """One walk. `wanted` holds paths to cover even if they are ignored, and their folders.

    `check` is called often, and may raise to end the scan.
    """

    def __init__(
        self,
        scope: Scope,
        last: Manifest,
        purpose: Purpose,
        epoch: str,
        wanted: frozenset[str],
        check: Callable[[], object],
    ) -> None:
        self._scope = scope
        self._last = last
        self._purpose = purpose
        self._wanted = wanted
        self._check = check
        self.changed: set[Uncopied] = set()
        """The files that are new or different, and so have no copy yet."""
        self._new = Manifest(epoch=epoch)
        self._same_epoch = last.epoch == epoch
        self._entries = scope.budget.entries
        self._glimpses = _ALL_GLIMPSES
        self._refreshed: set[str] = set()
        self._newest = last.since
        self._clear: set[str] = set()
        self._indexed: Indexed = {}
        self._borrows: dict[str, Stamp] = {}

    def run(self) -> Manifest:
        borrowed = self._scope.borrowed
        if self._purpose == "baseline" or not self._same_epoch:
            self._indexed = borrowed.read_index(_AT_ONCE)
        if not self._indexed:
            return self._walk()
        asked = in_background(partial(borrowed.unusable, self._indexed), "git")
        manifest, unusable = self._walk(), asked.result()
        copies = defaultdict[str, dict[str, Found]](dict)
        for path in unusable & self._borrows.keys():
            folder, _, name = path.rpartition("/")
            copies[f"{folder}/"][name] = Gap.BUDGET
            self.changed.add(Uncopied(f"{folder}/", name, self._borrows[path]))
        for folder, found in copies.items():
            old = manifest.listings[folder]
            manifest.listings[folder] = replace(old, found=old.found | found)
        borrowed.secure()
        return manifest

    def _walk(self) -> Manifest:
        started = time.time_ns()
        project = self._scope.project
        top, root = os.path.join(project, ""), root_of(project)
        rules = inherited_rules(root, project) if root else Rules()
        queue = deque([_Place(top, rules, top if root else None)])
        with _unchanged_folders(self._last) as is_unchanged:
            while queue:
                place = queue.popleft()
                self._check()
                try:
                    queue += self._visit(place, is_unchanged=is_unchanged(place.folder))
                except OSError:
                    self._new.unlisted[place.folder] = Gap.UNREADABLE
        # A file server's clock may be behind this one, so go by the times seen on the disk too.
        since = min(started - _blur(self._newest), self._newest - _AT_ONCE)
        return replace(self._new, since=max(since, self._last.since))

    def _visit(self, place: _Place, *, is_unchanged: bool) -> list[_Place]:
        folder = place.folder
        last = self._last.listings.get(folder, EMPTY)
        if is_unchanged and not place.moved and len(last.names) <= self._entries:
            # A link's target can change unseen.
            is_plain = type(last.found.get(".gitignore")) is not Link
            entered = self._entered(place, last.found, self._last.ignore_files if is_plain else {})
            if not self._stale(last, entered):
                self._entries -= len(last.names)
                return self._keep(entered, last, last)
        # Without its slash, or a link that has just replaced the folder would be followed.
        handle = os.open(folder[:-1] or "/", os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            names = os.listdir(handle)
            if len(names) > self._entries:
                self._new.unlisted[folder] = Gap.BUDGET
                return []
            self._entries -= len(names)
            place = self._entered(place, names, {})
            now = time.time_ns()
            names, stamps = _stamps(handle, names)
            self._newest = max([self._newest, *(stamp[4] for stamp in stamps)])
            listing = last
            if (names, stamps) != (listing.names, listing.stamps) or self._stale(listing, place):
                listing = self._list(place, handle, dict(zip(names, stamps, strict=True)), now)
        finally:
            os.close(handle)
        return self._keep(place, listing, last)

    def _keep(self, place: _Place, listing: Listing, last: Listing) -> list[_Place]:
        """Put `listing` in the manifest, and give the folders to visit below it."""
        folder = place.folder
        self._new.listings[folder] = listing
        if Gap.IGNORED in listing.gaps:
            self._glimpse_ignored(folder, listing)
        if not listing.folders:
            return []
        is_same = listing is last
        old, new = ({}, {}) if is_same else (last.stamped(), listing.stamped())
        return [
            _Place(
                f"{folder}{name}/",
                EVERYTHING if name in listing.matched else place.rules,
                place.repository,
                place.moved or not (is_same or old.get(name) == new[name]),
            )
            for name in listing.folders
        ]

    def _entered(self, place: _Place, names: Container[str], known: dict[str, bytes]) -> _Place:
        """`known` has the bytes of `.gitignore` files that need not be read again, by folder."""
        folder = place.folder
        if ".git" in names:
            place = _Place(folder, repository_rules(folder), folder)
        if ".gitignore" in names:
            data = known[folder] if folder in known else read_rules(folder, ".gitignore")
            if data is not None:
                self._new.ignore_files[folder] = data
            place = _Place(folder, place.rules.with_bytes(folder, data), place.repository)
        return place

    def _stale(self, listing: Listing, place: _Place) -> bool:
        """Whether a listing whose stamps all still hold must be made again."""
        return (
            not self._same_epoch
            or bool(listing.doubtful)
            or listing.rules != place.rules.key
            or (bool(listing.matched) and listing.exceptions != self._exceptions(place))
            or (self._purpose == "baseline" and self._has_lapsed(listing))
        )

    def _has_lapsed(self, listing: Listing) -> bool:
        files = (found for found in listing.found.values() if type(found) is File)
        return Gap.BLOCKED in listing.gaps or not all(
            self._scope.blobs.has_bytes(file.blob) for file in files
        )

    def _list(self, place: _Place, handle: int, stamps: dict[str, Stamp], now: int) -> Listing:
        last = self._last.listings.get(place.folder, EMPTY)
        last_stamps = last.stamped()
        found: dict[str, Found] = {}
        matched: set[str] = set()
        doubtful: set[str] = set()
        may_exclude, sizes = self._may_exclude_in(place.folder), self._scope.borrowed.sizes
        for name, stamp in stamps.items():
            path = place.folder + name
            if (
                (entry := self._indexed.get(path))
                and entry[1:] == (stamp[4], stamp[1] & 0xFFFFFFFF, stamp[2])
                and stamp[2] <= self._scope.budget.file_bytes
                and not (may_exclude and self._scope.exclusion(path) is not None)
            ):
                found[name] = File(entry[0], stamp[0] & 0o7777)
                self._borrows[path], sizes[entry[0]] = stamp, stamp[2]
                continue
            known = last.found.get(name)
            same = last_stamps.get(name) == stamp and name not in last.doubtful
            if same and last.rules == place.rules.key:
                ignored = name in last.matched
            else:
                ignored = place.rules.ignores(path, is_folder=stat.S_ISDIR(stamp[0]))
            if ignored:
                matched.add(name)
                ignored = not self._excepted(place, path)
            if ignored and self._purpose == "after" and isinstance(known, File | Link | Folder):
                ignored = False  # A command cannot hide its work by changing the rules.
                doubtful.add(name)
            if same and known is not None and self._still_good(known, ignored=ignored):
                found[name] = known
            elif (may_exclude or name.lower() == ".git") and (
                gap := self._scope.exclusion(path)
            ) is not None:
                found[name] = gap
            elif ignored:
                found[name] = Gap.IGNORED
            else:
                found[name] = self._look(handle, Uncopied(place.folder, name, stamp))
                if found[name] is Gap.UNREADABLE or _racy(stamp, now):
                    doubtful.add(name)
        exceptions = self._exceptions(place) if matched else ""
        return Listing(
            found,
            list(stamps.values()),
            place.rules.key,
            frozenset(matched),
            exceptions,
            frozenset(doubtful),
        )

    def _may_exclude_in(self, folder: str) -> bool:
        """Asking about each file would be most of a first scan's time."""
        above = folder[: folder.rfind("/", 0, -1) + 1]
        if above in self._clear or not self._scope.may_exclude_in(folder):
            self._clear.add(folder)
        return folder not in self._clear

    def _still_good(self, known: Found, *, ignored: bool) -> bool:
        if ignored:
            return known is Gap.IGNORED
        if isinstance(known, File):
            trusted = self._same_epoch and self._purpose != "baseline"
            blobs = self._scope.blobs
            return trusted or (blobs.has(known.blob) and blobs.has_bytes(known.blob))
        return not isinstance(known, Gap) or known is Gap.BUDGET

    def _look(self, handle: int, entry: Uncopied) -> Found:
        mode = entry.stamp[0]
        if stat.S_ISDIR(mode):
            return Folder(stat.S_IMODE(mode))
        if stat.S_ISLNK(mode):
            try:
                return Link(os.readlink(entry.name, dir_fd=handle))
            except OSError:
                return Gap.UNREADABLE
        if not stat.S_ISREG(mode):
            return Gap.SPECIAL
        if entry.size > self._scope.budget.file_bytes:
            return Gap.LARGE
        self.changed.add(entry)
        return Gap.BUDGET

    def _excepted(self, place: _Place, path: str) -> bool:
        if path in self._wanted:
            return True
        top = place.repository
        return top is not None and self._tracked(top).holds(path[len(top) :])

    def _exceptions(self, place: _Place) -> str:
        tracked = self._tracked(place.repository).key if place.repository else ""
        return f"{tracked} {hash(self._wanted)}" if self._wanted else tracked

    def _tracked(self, top: str) -> Tracked:
        repositories = self._scope.repositories
        if top not in self._refreshed:
            self._refreshed.add(top)
            if top not in repositories:
                repositories[top] = Tracked(Path(top))
            repositories[top].refresh()
        return repositories[top]

    def _glimpse_ignored(self, folder: str, listing: Listing) -> None:
        for (name, found), stamp in zip(listing.found.items(), listing.stamps, strict=True):
            is_folder = found is Gap.IGNORED and stat.S_ISDIR(stamp[0])
            if is_folder and not is_generated_itself(folder + name, self._scope.project):
                glimpse = _glimpse(folder + name, min(_GLIMPSE, self._glimpses))
                self._glimpses -= len(glimpse.stamps)
                self._new.glimpses[folder + name] = glimpse


def _stamps(handle: int, names: list[str]) -> tuple[list[str], list[Stamp]]:
    """The names that still exist, and their stamps. Nearly all of a scan's time goes here."""
    lstat = partial(os.lstat, dir_fd=handle)
    try:
        return names, list(map(stamp_of, map(lstat, names)))
    except FileNotFoundError:
        stamps: dict[str, Stamp] = {}
        for name in names:
            with suppress(FileNotFoundError):
                stamps[name] = stamp_of(lstat(name))
        return list(stamps), list(stamps.values())


def _racy(stamp: Stamp, now: int) -> bool:
    """Whether another write, after `now`, could leave the stamp as it is."""
    return stamp[4] > now - _blur(stamp[4])


def _blur(changed: int) -> int:
    """How far behind the clock a file system that gave this time may be."""
    return _AT_ONCE + (2_000_000_000 if changed % 10_000_000 == 0 else 0)


def _glimpse(top: str, most: int) -> FolderSample:
    stamps: dict[str, Stamp] = {}
    queue, whole = deque([top]), True
    while queue:
        try:
            with os.scandir(queue.popleft()) as entries:
                for entry in (entry for entry in entries if not is_cache_name(entry.name)):
                    if len(stamps) >= most:
                        return FolderSample(stamps, whole=False)
                    stamps[entry.path] = stamp_of(entry.stat(follow_symlinks=False))
                    if entry.is_dir(follow_symlinks=False):
                        queue.append(entry.path)
        except OSError:
            whole = False
    return FolderSample(stamps, whole)
