"""Follows what a draft does to the project's git repository, and brings the new objects out.

The draft's `.git` is the model's work. Its refs are read as plain files. Git reads its index and
objects only inside the confinement or, where there is none, from a repository made for the moment,
which has none of its settings. Objects leave as a pack that `git index-pack --strict` has checked.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Generator, Iterable
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..changeset import Changeset
from ..errors import SaysoError, explain
from ..git.changes import GitChanges, between, inverse, name_head, net, split_head
from ..git.history import History, index_value, read_history
from ..git.moving import UNMERGED, object_format, plain_git, read_index, write_index
from ..git.pointers import lacking_submodules, lfs_files
from ..git.refs import Refs, read_refs
from ..git.repository import GitFolders
from ..git.runner import Git
from ..records import replace_file, to_json
from ..workspace import Workspace
from .layer import NO_GRANTS, Layer, Lookup, remove_tree, walk
from .record import VERSION, load

MAX_PACK_BYTES = 512 << 20
_TIMEOUT_SECONDS = 120
_SPARSE = "info/sparse-checkout"
_ROUTINE = re.compile(
    r"objects/(?!info/alternates).*|refs/(heads/.*|tags/.*|stash)|packed-refs|info/refs|lfs/.*|"
    r"(worktrees/[^/]+/)?"
    r"(logs/.*|(ORIG_|FETCH_)?HEAD|index|sharedindex\.\w+|COMMIT_EDITMSG|AUTO_MERGE|MERGE_RR)"
)
"""Files of a git folder whose meaning is kept, or which have none worth a word."""


@dataclass(frozen=True, slots=True)
class GitOutcome:
    """What a draft did to the repository."""

    changes: GitChanges = ()
    history: History = field(default_factory=History)
    pack: bytes = b""
    """The objects that `changes` need."""
    error: str = ""
    """Why none of it can be kept."""
    notes: tuple[str, ...] = ()
    overruled: frozenset[str] = frozenset()
    """Files that the user has edited in a review, and whose staged version lacks that."""
    lfs: dict[Path, Path] = field(default_factory=dict[Path, Path])
    """The Git LFS files that `changes` need: where each goes, and where it lies in the draft."""
    lacking: tuple[str, ...] = ()
    """A sentence on each thing that `changes` need, and that cannot be kept."""

    def __bool__(self) -> bool:
        return bool(self.changes or self.error)


@dataclass(frozen=True, slots=True)
class _Stored:
    seen: Refs
    """The draft's refs when they were last read."""
    first_head: str
    """The user's HEAD when the draft began."""
    changes: GitChanges = ()
    """All but those to the index, which are found by comparing it with a copy of its base."""
    index_stamp: tuple[int, ...] | None = None
    """Of the index when that copy was taken."""
    version: int = VERSION
    edited: tuple[str, ...] = ()
    """The files that the user has edited in a review."""


class DraftRepository:
    """One draft's view of the repository, for one thread at a time.

    It does nothing if there is no repository, or if the draft has run commands without one.
    """

    def __init__(self, real: Workspace, layer: Layer, folder: Path, *, is_new: bool) -> None:
        self._project, self._guard = real.project, real.guard
        self._layer = layer
        self._folder = folder
        self._file = folder / "git.json"
        self._base_index = folder / "base-index"
        self._is_live = layer.snapshot is None
        self._last: tuple[object, GitOutcome] | None = None
        self._stored: _Stored | None = None
        self._real = GitFolders.around(real.project) or GitFolders(*[real.project / ".git"] * 3)
        if self._file.exists():
            self._stored = load(_Stored, self._file)
        elif is_new and self._view != self._real and (refs := read_refs(self._view)):
            self._store(_Stored(refs, refs.head))
            if not self._is_live:
                self._copy_index(self._view)
                self._skip_blocked()

    def before_work(self, *, unread: bool) -> None:
        """Take in what the user has done. `unread` says that the draft may have changed too."""
        if not (self._stored and self._is_live):
            return
        if unread:
            self.after_work()
        self._layer.refresh()
        seen = read_refs(self._view) or self._stored.seen
        self._store(replace(self._stored, seen=seen))
        if _index_stamp(self._real) == self._stored.index_stamp:
            return
        if self._stored.index_stamp is None or not self._has_own_index():
            self._copy_index(self._real)
            self._skip_blocked()
        elif (real := read_refs(self._real)) and real.head == seen.head:
            with suppress(SaysoError, OSError):  # As when a job holds the index's lock.
                self._follow_index()
                self._skip_blocked()

    def after_work(self) -> None:
        """Enter what has changed since the last look, unless it is the user's own."""
        stored = self._stored
        if not stored or read_refs(self._view) in (None, stored.seen):
            return
        self._layer.refresh()
        seen = read_refs(self._view) or stored.seen
        real = read_refs(self._real) if self._is_live else None
        known = {(change.kind, change.name) for change in stored.changes}
        users = stored.seen.changes_to(real) if real else ()
        own = (
            change
            for change in stored.seen.changes_to(seen)
            if (change.kind, change.name) in known or change not in users
        )
        changes = net([*stored.changes, *own])
        self._store(replace(stored, seen=seen, changes=changes))
        if self._is_live and any(change.kind == "head" for change in changes):
            self._pin(split_head(seen.head)[0])

    def note_edited(self, paths: Iterable[str]) -> None:
        if self._stored:
            edited = tuple(sorted({*self._stored.edited, *paths}))
            self._store(replace(self._stored, edited=edited))

    def collect(self, changeset: Changeset) -> GitOutcome:
        """`changeset` is what the review shows of the draft's files."""
        stored = self._stored
        if not stored:
            return GitOutcome()
        real = read_refs(self._real)
        key = stored.changes, _index_stamp(self._view), stored.index_stamp, real, changeset
        if not self._last or self._last[0] != key:
            try:
                outcome = self._extract(stored, changeset)
            except (SaysoError, OSError) as error:
                why = f"What it did in git cannot be kept: {explain(error).rstrip('.')}."
                return GitOutcome(error=why, notes=(why,))
            if real and real.head != stored.first_head and (changeset or outcome):
                way = f"from {name_head(stored.first_head)} to {name_head(real.head)}"
                moved = f"HEAD has moved {way} since the draft began."
                outcome = replace(outcome, notes=(moved, *outcome.notes))
            self._last = key, outcome
        return self._last[1]

    def unkept(self, paths: Iterable[str]) -> list[str]:
        """Of the changed `paths` under any `.git`, those worth naming; and likewise the settings
        and hooks of a git folder outside the project."""
        if not self._stored:
            return [*paths]
        common, prefix = self._real.common, f"{self._real.common}/"
        found = [path for path in paths if not _ROUTINE.fullmatch(path.removeprefix(prefix))]
        if not common.is_relative_to(self._project):
            view, real = Lookup(self._view.common), Lookup(common)
            hooks = (name for name, _ in walk(view.root, "hooks") if view.is_folder("hooks"))
            for name in ("config", "info/exclude", "objects/info/alternates", *hooks):
                ours, theirs = view.status(name), real.status(name)
                # A copy's alternates are sayso's own.
                counts = self._is_live or not name.startswith("objects/")
                if counts and ours and (not theirs or ours.st_mtime_ns > theirs.st_mtime_ns):
                    found.append(prefix + name)
        return found

    @property
    def _view(self) -> GitFolders:
        real, locate = self._real, self._layer.tree.locate
        return GitFolders(real.root, locate(real.own), locate(real.common))

    def _store(self, stored: _Stored) -> None:
        if stored != self._stored:
            replace_file(self._file, to_json(stored).encode())
            self._stored = stored

    def _has_own_index(self) -> bool:
        if not self._is_live:
            return bool(self._stored and _index_stamp(self._view) != self._stored.index_stamp)
        return _index_stamp(self._view) != _index_stamp(self._real)

    def _copy_index(self, source: GitFolders) -> None:
        assert self._stored
        stamp = _index_stamp(source)
        self._base_index.unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.copyfile(source.own / "index", self._base_index)
        self._store(replace(self._stored, index_stamp=stamp))

    def _skip_blocked(self) -> None:
        """Git would take a tracked file that the draft hides for deleted, or fail on its cover."""
        if not self._guard.may_object_in(self._project):
            return
        git = plain_git(self._project if self._is_live else self._layer.tree.root)
        with suppress(SaysoError, OSError):  # The draft is of use without git too.
            if self._is_live:
                git.launcher = self._layer.launcher(NO_GRANTS, bool)
            # A new copy holds nothing of the model's yet, but may link to the real `.git`.
            elif git.index_path().resolve() == (self._real.own / "index").resolve():
                return
            rows = os.fsdecode(git.output("ls-files", "-tz")).split("\0")
            names = (row[2:] for row in rows if row.startswith("H "))
            if not (blocked := [name for name in names if self._guard.block(self._project / name)]):
                return
            subfolder = self._project.relative_to(self._real.root)
            if subfolder.parts and not self._is_live:  # Its sparse checkout would bring them back.
                with (self._view.own / _SPARSE).open("ab") as file:
                    file.writelines(b"!/%s\n" % _literal(subfolder / name) for name in blocked)
            data = os.fsencode("".join(f"{name}\0" for name in blocked))
            git.output("update-index", "--skip-worktree", "-z", "--stdin", data=data)

    def _follow_index(self) -> None:
        """Stage in the draft what the user has staged or committed. With a stale index,
        `git checkout -- .` or a commit would take their work back."""
        git = plain_git(self._real.root)
        format = object_format(git)
        of_base = replace(git, env=git.env | {"GIT_INDEX_FILE": str(self._base_index)})
        unfollowed: GitChanges = ()
        if users := between("index", read_index(of_base, format), read_index(git, format)):
            with self._draft_git(format) as drafted:
                index = read_index(drafted, format)
                merged = [c for c in users if UNMERGED not in (c.before, c.after)]
                write_index(drafted, (c for c in merged if index.get(c.name) == c.before))
            unfollowed = tuple(c for c in merged if index.get(c.name) not in (c.before, c.after))
        self._copy_index(self._real)
        if unfollowed:  # With the user's version as its base, the draft's would replace it.
            write_index(of_base, inverse(unfollowed))

    def _pin(self, branch: str) -> None:
        """Give the draft its own copies, so that the user's next checkout does not show through."""
        view = Lookup(self._view.common)
        own = self._real.own.relative_to(self._real.common)
        for name in (str(own / "HEAD"), str(own / "index"), branch):
            with suppress(OSError):
                if status := view.status(name):
                    times = status.st_atime_ns, status.st_mtime_ns
                    os.utime(view.root / name, ns=times, follow_symlinks=False)

    def _extract(self, stored: _Stored, changeset: Changeset) -> GitOutcome:
        has_index = stored.index_stamp is not None and self._has_own_index()
        if not (stored.changes or has_index):
            return GitOutcome()
        git = plain_git(self._real.root)
        format = object_format(git)
        changes, notes = stored.changes, ()
        with self._draft_git(format) as drafted:
            if has_index:
                base = read_index(git, format, {"GIT_INDEX_FILE": str(self._base_index)})
                staged = between("index", base, read_index(drafted, format))
                merged = tuple(c for c in staged if UNMERGED not in (c.before, c.after))
                changes += merged
                if len(merged) < len(staged):
                    notes = (
                        "A merge with conflicts is under way. Git's record of it is not kept.",
                    )
            if not changes:
                return GitOutcome(notes=notes)
            real = read_refs(self._real) or stored.seen
            known = {*real.refs.values(), *real.stash, *_objects(changes, after=False)}
            wanted = _objects(changes, after=True)
            revisions = "".join([*(f"{id}\n" for id in wanted), *(f"^{id}\n" for id in known)])
            options = ("--objects", "--ignore-missing", "--stdin")
            listed = drafted.output("rev-list", *options, data=revisions.encode())
            pack = drafted.output("pack-objects", "--stdout", "--quiet", data=listed)
        with self._quarantine(git) as checked:
            checked.output("index-pack", "--strict", "--stdin", data=pack)
            history = read_history(checked, changes, real, changeset)
            lfs, lost = lfs_files(history.files, checked, self._real, self._layer.tree)
        lacking = (*lost, *lacking_submodules(history.files, self._real))
        index = {str(self._real.root / c.name): c.after for c in changes if c.kind == "index"}
        agreed = {c.path for c in changeset if index.get(c.path, "") == index_value(c.after)}
        overruled = frozenset(stored.edited) - agreed
        pack = pack if listed else b""
        return GitOutcome(changes, history, pack, "", notes, overruled, lfs, lacking)

    @contextmanager
    def _draft_git(self, format: str) -> Generator[Git]:
        """Git on the draft's index and objects."""
        git = replace(plain_git(self._project), timeout=_TIMEOUT_SECONDS, max_bytes=MAX_PACK_BYTES)
        if self._is_live:
            git.env |= {"GIT_DIR": str(self._real.own), "GIT_WORK_TREE": str(self._real.root)}
            yield replace(
                git, folder=self._real.root, launcher=self._layer.launcher(NO_GRANTS, bool)
            )
            return
        if self._layer.confines:
            git.env |= {"GIT_DIR": str(self._view.own), "GIT_WORK_TREE": str(self._layer.tree.root)}
            yield replace(git, launcher=self._layer.launcher(NO_GRANTS, bool))
            return
        with self._scratch() as scratch:
            path = git.env.get("PATH", os.defpath)
            git.folder = scratch
            git.env = {"PATH": path, "GIT_DIR": str(scratch), "GIT_CONFIG_NOSYSTEM": "1"}
            git.output("init", "--bare", "--template=", f"--object-format={format}", "--quiet")
            (scratch / "objects/pack").rmdir()
            view = self._view
            for found in (*view.common.glob("objects/??"), view.common / "objects/pack"):
                (scratch / "objects" / found.name).symlink_to(found)
            for found in (*view.own.glob("*index*"), *view.common.glob("shallow")):
                (scratch / found.name).symlink_to(found)
            _borrow(scratch / "objects", self._real)
            yield git

    @contextmanager
    def _quarantine(self, git: Git) -> Generator[Git]:
        """Git on the user's repository, with new objects going elsewhere."""
        with self._scratch() as objects:
            _borrow(objects, self._real)
            env = git.env | {"GIT_OBJECT_DIRECTORY": str(objects)}
            yield replace(git, env=env, timeout=_TIMEOUT_SECONDS, max_bytes=MAX_PACK_BYTES)

    @contextmanager
    def _scratch(self) -> Generator[Path]:
        folder = Path(tempfile.mkdtemp(prefix="git-", dir=self._folder))
        try:
            yield folder
        finally:
            remove_tree(folder)


def copy_worktree(real: Workspace, root: Path, target: Path) -> None:
    """Give the copy at `root` of a linked worktree, or of the repository around a subfolder, a
    repository of its own, at `target`. Otherwise git would work on the user's, or find none."""
    folders = GitFolders.around(real.project)
    if not folders or (folders.root == real.project and folders.own == folders.common):
        return
    if real.guard.block(folders.common):
        return

    def passed_over(folder: str, names: list[str]) -> list[str]:
        heavy = ("objects", "lfs", "modules") if folder == str(folders.common) else ()
        paths = (Path(folder, name) for name in names)
        return [
            path.name
            for path in paths
            if path.name in heavy or path.is_socket() or real.guard.block(path)
        ]

    shutil.copytree(folders.common, target, symlinks=True, ignore=passed_over)
    _borrow(target / "objects", folders)
    own = target / folders.own.relative_to(folders.common)
    if own != target:
        (own / "gitdir").write_bytes(bytes(root / ".git") + b"\n")
        (own / "commondir").write_text("../..\n")
    (root / ".git").unlink(missing_ok=True)
    (root / ".git").write_bytes(b"gitdir: %s\n" % bytes(own))
    if folders.root != real.project:
        _check_out_only(real.project.relative_to(folders.root), root, own, target / "config")


def _check_out_only(subfolder: Path, root: Path, own: Path, config: Path) -> None:
    """Make it a sparse checkout, or git would take the files that were not copied for deleted."""
    git, before = plain_git(root), config.stat()
    git.env |= {"GIT_DIR": str(own), "GIT_WORK_TREE": str(root)}
    git.run("config", "--file", str(config), "--unset", "core.worktree")  # A submodule has one.
    for name, value in (("core.sparseCheckout", "true"), ("core.sparseCheckoutCone", "false")):
        git.output("config", "--file", str(config), name, value)
    os.utime(config, ns=(before.st_atime_ns, before.st_mtime_ns))  # It is not the draft's change.
    (own / "info").mkdir(exist_ok=True)
    (own / _SPARSE).write_bytes(b"/%s/\n" % _literal(subfolder))
    names = git.output("ls-files", "-z").split(b"\0")[:-1]
    outside = b"".join(
        name + b"\0" for name in names if not name.startswith(bytes(subfolder) + b"/")
    )
    git.run("update-index", "--skip-worktree", "-z", "--stdin", data=outside)


def _literal(path: Path) -> bytes:
    return re.sub(rb"[\\*?[]", rb"\\\g<0>", bytes(path))


def _borrow(objects: Path, lender: GitFolders) -> None:
    (objects / "info").mkdir(parents=True, exist_ok=True)
    (objects / "info/alternates").write_bytes(bytes(lender.common / "objects") + b"\n")


def _index_stamp(folders: GitFolders) -> tuple[int, ...]:
    try:
        status = (folders.own / "index").lstat()
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _objects(changes: GitChanges, *, after: bool) -> set[str]:
    return {id for change in changes if (id := change.object(after=after))}
