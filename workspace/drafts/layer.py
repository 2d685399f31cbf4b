"""The interface of a draft's back ends, and the file helpers that they share.

A *name* is a path from the project, such as `src/a.py`.
"""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ..errors import SaysoError
from ..files.tree import Tree, link_loop
from ..network.addresses import HostGate
from ..processes.shell import Launcher

_MAX_LINKS = 40


class DraftTree(Tree):
    """The Tree of a draft: the user's paths, with the draft's bytes."""

    def __init__(self, project: Path, root: Path, temporary: Path | None = None) -> None:
        """`root` holds the draft's project, and `temporary` what its commands see as /tmp."""
        self.project = project
        self.root = root
        self.closed = False
        self.outside: dict[Path, Path] = {}
        """Folders outside the project of which the draft has its own view, the innermost first."""
        self._temporary = temporary
        self._prefix = os.path.join(project, "")

    def check_open(self) -> None:
        if self.closed:
            raise SaysoError("This draft has been closed.")

    def locate(self, path: Path) -> Path:
        self.check_open()
        text = str(path)
        if f"{text}/".startswith(self._prefix):
            return Path(f"{self.root}/{text[len(self._prefix) :]}")
        for place, view in self.outside.items():
            if f"{text}/".startswith(f"{place}/"):
                return view / path.relative_to(place)
        if self._temporary and text.startswith("/tmp/") and not self.project.is_relative_to(path):
            private = self._temporary / text.removeprefix("/tmp/")
            # A folder that both have may be no more than a mount point there.
            # A link must be seen as one, or what lies below it would pass the guard as /tmp's.
            shared = private.is_dir() and not private.is_symlink() and path.is_dir()
            if os.path.lexists(private) and not shared:
                return private
        return path

    def realpath(self, path: Path) -> Path:
        """The kernel would follow an absolute link out of the draft, to the real file."""
        done, links = Path("/"), 0
        left = list(reversed(path.absolute().parts[1:]))
        while left:
            name = left.pop()
            step = done.parent if name == ".." else done / name
            if step == self.root:  # Commands in a copy print its paths.
                step = self.project
            elif step == self._temporary:
                step = Path("/tmp")
            try:
                target = Path(os.readlink(self.locate(step)))
            except OSError:
                done = step
                continue
            links += 1
            if links > _MAX_LINKS:
                raise link_loop(path)
            if target.is_absolute():
                done = Path("/")
            left += reversed(target.parts[target.is_absolute() :])
        return done


@dataclass(frozen=True, slots=True)
class Grants:
    """Openings in the confinement. What passes through one is real, and cannot be discarded."""

    network: bool = False
    """The host's network, in place of the draft's own loopback."""
    ports: tuple[int, ...] = ()
    """TCP ports of the host's loopback, reached at the same port of 127.0.0.1."""
    folders: tuple[Path, ...] = ()
    """Writable folders outside the project, such as caches."""
    uncovered: tuple[Path, ...] = ()
    """Blocked paths that can be used after all, such as a program's own login."""
    read_only: tuple[Path, ...] = ()
    """What stays read-only within `folders`, if it exists."""
    covered: tuple[Path, ...] = ()
    """Paths to hide as if they were blocked."""
    hosts: HostGate | None = None
    """Gives the command a proxy, which leads to the hosts that this allows."""

    def __post_init__(self) -> None:
        for port in self.ports:
            if not 0 < port < 65536:
                raise SaysoError(f"{port} is not a port: use a number from 1 to 65535.")
        for folder in self.folders:
            if not folder.is_absolute() or "\0" in str(folder):
                raise SaysoError(f"A granted folder needs an absolute path, not {str(folder)!r}.")

    def __or__(self, other: "Grants") -> "Grants":
        return Grants(
            self.network or other.network,
            tuple(dict.fromkeys(self.ports + other.ports)),
            tuple(dict.fromkeys(self.folders + other.folders)),
            self.uncovered + other.uncovered,
            self.read_only + other.read_only,
            self.covered + other.covered,
            self.hosts or other.hosts,
        )


NO_GRANTS = Grants()


class Layer(Protocol):
    tree: DraftTree
    confines: bool
    snapshot: Path | None
    """The files as the draft began with them. None if it lies over the live project."""

    def refresh(self) -> None:
        """Show the user's latest saves, if this back end can."""

    def touched(self) -> dict[str, bool]:
        """Each name that may have changed, and whether it hides all that the project has below."""
        ...

    def launcher(self, grants: Grants, wanted: Callable[[], bool]) -> Launcher:
        """The grants last for as long as `wanted` says."""
        ...

    def written_at_home(self) -> list[str]:
        """The paths in its private home folder that commands changed, caches aside."""
        ...

    def carry_caches(self) -> None:
        """Leave the caches of its private home folder to later drafts. Call it after `close`."""

    def servers(self) -> dict[int, int | None]:
        """The ports of its own loopback that commands listen on, each with the host's if opened."""
        ...

    def open_servers(self) -> None:
        """Lead the host's loopback to each of them, until the draft is closed."""

    def close(self) -> None: ...


def walk(
    root: Path, below: str = "", enter: Callable[[str], bool] = lambda _: True
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Names and entries, each folder before what it holds. No link is followed."""
    folders = [f"{below}/" if below else ""]
    while folders:
        prefix = folders.pop()
        try:
            entries = list(os.scandir(f"{root}/{prefix}"))
        except OSError:
            continue
        for entry in entries:
            name = prefix + entry.name
            yield name, entry
            if entry.is_dir(follow_symlinks=False) and enter(name):
                folders.append(f"{name}/")


def folders_above(name: str) -> Iterator[str]:
    while name := name.rpartition("/")[0]:
        yield name


class Lookup:
    """One look at a folder, in which nothing lies below a link."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._folders = {"": True}

    def status(self, name: str) -> os.stat_result | None:
        if self.is_folder(name.rpartition("/")[0]):
            with suppress(FileNotFoundError, NotADirectoryError):
                return os.lstat(f"{self.root}/{name}")
        return None

    def is_folder(self, name: str) -> bool:
        if name not in self._folders:
            status = self.status(name)
            self._folders[name] = status is not None and stat.S_ISDIR(status.st_mode)
        return self._folders[name]


def is_opaque(folder: str) -> bool:
    """Whether a folder of an overlay's upper layer hides the one below it."""
    try:
        return os.getxattr(folder, "user.overlay.opaque") == b"y"
    except OSError:
        return False


def remove_tree(folder: Path) -> None:
    """Whatever modes a command has left in it."""
    folders = [str(folder)] if folder.exists() else []
    for path in folders:
        os.chmod(path, stat.S_IRWXU)
        for entry in list(os.scandir(path)):
            if entry.is_dir(follow_symlinks=False):
                folders.append(entry.path)
            else:
                os.unlink(entry.path)
    for path in reversed(folders):
        os.rmdir(path)
