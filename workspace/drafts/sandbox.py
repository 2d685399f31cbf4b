"""What a confined command can see and write, as options for bubblewrap. Later mounts win."""

import os
import stat
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..errors import SaysoError, explain
from ..files.guard import PathGuard
from ..files.tree import Tree
from ..git.repository import GitFolders, root_of
from .layer import DraftTree, Grants

_LINKS_TO_SOURCE = ("*.pth", "*.egg-link", "__editable__*.py", "_editable_impl_*.py")


def _search_path(env: Mapping[str, str], name: str) -> list[Path]:
    return [Path(entry) for entry in env.get(name, "").split(os.pathsep) if os.path.isabs(entry)]


def python_prefixes(project: Path, env: Mapping[str, str]) -> list[Path]:
    """Virtual and conda environments."""
    named = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT")
    places = [project / name for name in (".venv", "venv", "env")]
    places += [place for name in named for place in _search_path(env, name)]
    places += [folder.parent for folder in _search_path(env, "PATH")]
    marks = ("pyvenv.cfg", "conda-meta")
    return [p for p in dict.fromkeys(places) if any(os.path.exists(p / mark) for mark in marks)]


def installations(project: Path, env: Mapping[str, str]) -> Iterator[Path]:
    yield from _search_path(env, "PATH")
    yield from _search_path(env, "PYTHONPATH")
    for prefix in python_prefixes(project, env):
        yield prefix
        yield Path(os.path.realpath(prefix / "bin/python")).parent.parent


def editable_install(project: Path, env: Mapping[str, str]) -> str | None:
    """Something that has Python import the project from its real path."""
    if any(entry.is_relative_to(project) for entry in _search_path(env, "PYTHONPATH")):
        return "PYTHONPATH"
    others = [Path.home() / ".local", *(entry.parent for entry in _search_path(env, "PATH"))]
    for prefix in dict.fromkeys([*python_prefixes(project, env), *others]):
        for pattern in _LINKS_TO_SOURCE:
            with suppress(OSError, SaysoError):
                for file in prefix.glob(f"lib/python*/*-packages/{pattern}"):
                    if bytes(project) in Tree().read(file):
                        return str(file)
    return None


MAX_OUTSIDE = 20_000
"""How many entries outside the project are tried against the patterns, shallowest first."""
_NEVER_SEEN = {"/proc", "/sys", "/dev", "/run", "/tmp", "/var/tmp"}
_CLOCK_STEP = 20_000_000


@dataclass(frozen=True, slots=True)
class _Listing:
    changed: int | None
    size: int
    folders: tuple[str, ...]
    blocked: tuple[str, ...]


class BlockedPaths:
    """Finds the blocked paths that exist, since a sandbox cannot cover a pattern.

    Safe for many threads. After the first search, each costs one `stat` a folder.
    """

    def __init__(self, guard: PathGuard) -> None:
        self._guard = guard
        self._lock = threading.Lock()
        self._listings: dict[str, _Listing] = {}
        self._rules = guard.rules_now()

    def find(self) -> set[Path]:
        guard, home = self._guard, os.path.realpath(Path.home())
        project = str(guard.project)
        # A pattern such as `*.pem` reaches everywhere. The system's own files are spared that.
        floats = guard.blocks_below(Path("/dev/null"))
        passed = {*_NEVER_SEEN, project, home}

        def enter(folder: str) -> bool:
            return folder not in passed and guard.blocks_below(Path(folder))

        def enter_own(folder: str) -> bool:
            return floats or guard.may_object_in(Path(folder))

        with self._lock:
            if (rules := guard.rules_now()) != self._rules:
                self._listings, self._rules = {}, rules
            found = self._search([project], enter_own, float("inf"))
            found += self._search([home] if floats else [home, "/"], enter, MAX_OUTSIDE)
        return {*map(Path, found), *filter(os.path.lexists, guard.blocked)}

    def _search(self, roots: list[str], enter: Callable[[str], bool], room: float) -> list[str]:
        found: list[str] = []
        queue = deque(roots)
        while queue and room > 0:
            try:
                listing = self._list(queue.popleft())
            except OSError:
                continue
            room -= listing.size
            found += listing.blocked
            queue.extend(filter(enter, listing.folders))
        return found

    def _list(self, folder: str) -> _Listing:
        changed = os.lstat(folder).st_ctime_ns
        if (known := self._listings.get(folder)) and known.changed == changed:
            return known
        # Another change within one step of the clock would leave the time as it is.
        settled = time.time_ns() - changed > _CLOCK_STEP
        entries, parent = list(os.scandir(folder)), Path(folder)
        blocked = {e.path for e in entries if self._guard.block(parent / e.name)}
        folders = (e.path for e in entries if e.is_dir(follow_symlinks=False))
        listing = self._listings[folder] = _Listing(
            changed if settled else None,
            len(entries),
            tuple(path for path in folders if path not in blocked),
            tuple(blocked),
        )
        return listing


MAX_COVERED = 2_000
"""bubblewrap takes 9,000 arguments."""

ISOLATION = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--cap-drop", "ALL"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)


def mounts(
    tree: DraftTree,
    guard: PathGuard,
    temporary: Path,
    blocked: Iterable[Path],
    readable: Iterable[Path],
    grants: Grants,
    env: Mapping[str, str],
    private: Mapping[Path, Path],
) -> list[str]:
    """`private` has the overlays of the home and git folders, by the place where each belongs."""
    project = tree.project
    temps = _folders("/tmp", "/var/tmp")
    hidden = shared_folders(project, env)
    emptied = [place for place in hidden if place not in temps]
    writable = [granted(folder, guard) for folder in grants.folders]
    # bubblewrap would follow a link that a command has left on the way to a mount.
    private = {place: view for place, view in private.items() if tree.realpath(place) == place}
    for place in writable:
        if _inside(place, private) and tree.realpath(place) != place:
            raise SaysoError(f"{place} cannot be granted: the draft has put a link in its way.")
    shown = shown_in(hidden, guard, readable, grants, env)
    bound = [*shown, *private, *writable, project]
    stubs = _stubs(bound, temps, temporary)

    options: list[str | Path] = []
    for place in temps:
        options += ["--bind", temporary, place]
    for place in (*emptied, *stubs):
        options += ["--tmpfs", place]
    for place in shown:
        options += ["--ro-bind", place, place]
    for place, view in private.items():
        options += ["--bind", view, place]
    for place in (*writable, project):
        options += ["--bind", place, place]
    for place in _outermost(Path(os.path.realpath(path)) for path in grants.read_only):
        if _inside(place, writable) and place.exists():
            options += ["--ro-bind", place, place]
    blocked = {*blocked, *grants.covered}.difference(grants.uncovered)
    # A socket in the project needs no cover: none can be reached through an overlay.
    sockets = (path for path in _host_sockets() if not path.is_relative_to(project))
    seen = (p for p in (*blocked, *sockets) if _inside(p, bound) or not _inside(p, hidden))
    covered = _outermost(p for p in seen if not project.is_relative_to(p))
    options += _covers(covered, tree, writable)
    for place in (*emptied, *stubs):
        options += ["--remount-ro", place]
    return [*map(str, options)]


def shared_folders(project: Path, env: Mapping[str, str]) -> list[Path]:
    """Where other programs keep temporary files and sockets. A command does not see into them."""
    temps = _folders("/tmp", "/var/tmp")
    others = _outermost(_folders("/run", "/var/run", env.get("XDG_RUNTIME_DIR", "")))
    return [*temps, *(place for place in others if not _inside(place, [*temps, project]))]


def shown_in(
    hidden: list[Path],
    guard: PathGuard,
    readable: Iterable[Path],
    grants: Grants,
    env: Mapping[str, str],
) -> list[Path]:
    """What a command needs of the `hidden` folders, the project aside."""
    project = guard.project
    needed = [*readable, *installations(project, env), Path.home(), root_of(project) or project]
    if folders := GitFolders.around(project):
        needed.append(folders.common)
    if grants.network:
        needed.append(Path("/etc/resolv.conf"))
    spellings = {Path(s) for p in needed for s in (os.path.normpath(p), os.path.realpath(p))}
    return _outermost(
        place
        for place in spellings
        if _inside(place, hidden)
        and not (place in hidden or place.is_relative_to(project))
        and os.path.exists(place)
        and not guard.block(Path(os.path.realpath(place)))
    )


def _stubs(bound: list[Path], temps: list[Path], temporary: Path) -> list[Path]:
    """The top folders on the way to what lies under /tmp. As mounts they cannot be swapped for
    links, which bubblewrap would follow when it next makes the folders below them."""
    tops = {
        temp / place.relative_to(temp).parts[0]
        for temp in temps
        for place in bound
        if temp in place.parents
    }
    for top in tops:
        if (temporary / top.name).is_symlink():
            (temporary / top.name).unlink()
    return sorted(top for top in tops if not _inside(top, bound))


def _covers(places: list[Path], draft: DraftTree, writable: list[Path]) -> Iterator[str | Path]:
    if len(places) > MAX_COVERED:
        raise SaysoError(
            f"A draft can hide {MAX_COVERED:,} blocked paths, and there are {len(places):,}. "
            "Block their folders instead."
        )
    for place in places:
        tree = Tree() if _inside(place, writable) else draft
        with suppress(OSError, SaysoError):
            # A link shows only its target, which is covered if that is blocked.
            if tree.realpath(place) == place:
                if stat.S_ISDIR(tree.locate(place).lstat().st_mode):
                    yield from ("--perms", "0000", "--tmpfs", place, "--remount-ro", place)
                else:
                    yield from ("--ro-bind", os.devnull, place)


def _host_sockets() -> Iterator[Path]:
    """A read-only mount does not stop a connection."""
    rows = (row.split(None, 7) for row in Path("/proc/net/unix").read_bytes().split(b"\n"))
    for name in {row[7] for row in rows if len(row) == 8 and row[7].startswith(b"/")}:
        with suppress(OSError):
            if stat.S_ISSOCK(os.stat(name).st_mode):
                path = Path(os.path.realpath(os.fsdecode(name)))
                if not path.is_relative_to("/dev"):
                    yield path


def granted(folder: Path, guard: PathGuard) -> Path:
    """The real place of a folder that may be granted. It is made if it is missing."""
    place = Tree().realpath(folder)
    if reason := guard.block(place):
        raise SaysoError(f"{reason} It cannot be granted.")
    if guard.in_project(place):
        raise SaysoError(f"{folder} cannot be granted: it is in the project, and so in the draft.")
    confined = (guard.project, "/tmp", "/var/tmp", "/run", "/proc")
    if any(Path(own).is_relative_to(place) for own in confined):
        raise SaysoError(f"{folder} cannot be granted whole. Name a folder in it.")
    try:
        place.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SaysoError(f"{folder} cannot be granted. {explain(error)}.") from None
    return place


def _folders(*names: str) -> list[Path]:
    return sorted({Path(os.path.realpath(name)) for name in names if os.path.isdir(name)})


def _inside(path: Path, places: Iterable[Path]) -> bool:
    return f"{path}/".startswith(tuple(f"{place}/" for place in places))


def _outermost(paths: Iterable[Path]) -> list[Path]:
    kept: list[Path] = []
    for path in sorted(paths):
        if not _inside(path, kept[-1:]):
            kept.append(path)
    return kept
