"""The back end that confines without namespaces: a copy, with Landlock around each command."""

import os
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from ..errors import SaysoError
from ..network import http_proxy
from ..network.addresses import HostGate
from ..network.relay import Relay
from ..processes.locks import FileLock
from ..processes.shell import Launch, Launcher
from ..workspace import Workspace
from . import sandbox
from .copy import Copy, duplicate
from .home import CACHES
from .landlock.launch import confining
from .landlock.sockets import own_servers
from .layer import Grants, folders_above, remove_tree, walk
from .sandbox import BlockedPaths

_OWN = {".config", ".local/state", *(above for name in CACHES for above in folders_above(name))}
"""Real folders in which, as in the home folder itself, new entries can be made."""
_MAX_COPIED_FILES = 20_000
_MAX_COPIED_BYTES = 1 << 30


class ConfinedCopy(Copy):
    confines = True

    def __init__(self, real: Workspace, folder: Path, abi: int, blocked: BlockedPaths) -> None:
        self._temporary, home = folder / "tmp", folder / "home"
        for place in (self._temporary, home):
            place.mkdir(exist_ok=True)
        super().__init__(real.project, folder, self._temporary)
        self._real = real
        self._drafts = folder.parent
        self._abi = abi
        self._blocked = blocked
        carried = real.state / "draft-caches" / "linked"
        self._home = _LinkedHome(home, carried)
        self._register = folder / "servers"
        self._register.write_bytes(b"")
        self._short = Path("/tmp", f"sayso-{folder.name}")
        """A link to the temporary folder, whose own path leaves a socket's name no room."""
        self._lock = threading.Lock()
        self._proxies: list[Relay] = []

    def launcher(self, grants: Grants, wanted: Callable[[], bool]) -> Launcher:
        in_copy = super().launcher(grants, wanted)

        def launch(argv: list[str], cwd: Path, env: dict[str, str]) -> Launch:
            argv, place, env = in_copy(argv, cwd, env)
            if not place.is_dir():
                raise SaysoError(f"The working folder {cwd} does not exist.")
            real, ports = self._real, [*grants.ports]
            granted = [sandbox.granted(folder, real.guard) for folder in grants.folders]
            hidden = sandbox.shared_folders(real.project, env)
            shown = sandbox.shown_in(hidden, real.guard, real.private, grants, env)
            blocked = {*self._blocked.find(), self._drafts, *grants.covered} - {*grants.uncovered}
            blocked = [path for path in blocked if not real.project.is_relative_to(path)]
            if grants.hosts and not grants.network:
                ports.append(self._start_proxy(grants.hosts, wanted))
                env = http_proxy.with_proxy(env, ports[-1])
            confined = confining(
                abi=[self._abi],
                folder=[place],
                own=[self.tree.root, self._repository, self._temporary, self._home.folder],
                granted=granted,
                readable=["/", real.project, *shown, *self._above_project()],
                # The user's terminals are in /dev.
                hidden=[*hidden, "/dev", *filter(os.path.exists, blocked)],
                read_only=filter(os.path.exists, map(os.path.realpath, grants.read_only)),
                port=ports,
                network=["yes"] * grants.network,
                register=[self._register],
            )
            temporary = ["TMPDIR", *(name for name in ("TMP", "TEMP") if name in env)]
            env = self._home.enter(env) | dict.fromkeys(temporary, self._temporary_name())
            return [*confined, *argv], Path("/"), env

        return launch

    def written_at_home(self) -> list[str]:
        return self._home.written()

    def carry_caches(self) -> None:
        self._home.carry_caches()

    def servers(self) -> dict[int, int | None]:
        ports = {port for _, port in own_servers(self._register.read_bytes())}
        return {port: port for port in sorted(ports)}

    def close(self) -> None:
        super().close()
        with suppress(OSError):
            self._short.unlink()
        with self._lock:
            while self._proxies:
                self._proxies.pop().close()

    def _start_proxy(self, gate: HostGate, wanted: Callable[[], bool]) -> int:
        listener = socket.create_server(("127.0.0.1", 0))
        relay = Relay(listener, partial(http_proxy.route, gate), wanted)
        with self._lock:
            for old in [old for old in self._proxies if not old.is_wanted()]:
                self._proxies.remove(old)
                old.close()
            self._proxies.append(relay)
        return relay.port

    def _temporary_name(self) -> str:
        with suppress(OSError):
            self._short.symlink_to(self._temporary)
        with suppress(OSError):
            is_ours = self._short.lstat().st_uid == os.geteuid()
            if is_ours and self._short.readlink() == self._temporary:
                return str(self._short)
        return str(self._temporary)

    def _above_project(self) -> list[Path]:
        """Git's files in the copy of a repository whose subfolder the project is."""
        return [self._top] * (self._top != self.tree.root)


class _LinkedHome:
    """A private home folder without mounts: links to the real one's entries, and own caches."""

    def __init__(self, folder: Path, carried: Path) -> None:
        """`carried` holds the caches of the last draft that was kept."""
        self.folder = folder
        self._carried = carried
        self._real = Path.home()
        if not os.listdir(folder):
            with suppress(OSError, SaysoError), FileLock(carried.parent, os.O_RDONLY):
                self._take_caches()

    def enter(self, env: dict[str, str]) -> dict[str, str]:
        """Bring the links up to date, and return `env` with the home folder in this one."""
        with suppress(OSError):
            self._link("", os.open(self.folder, os.O_RDONLY))
        moved = {"HOME": str(self.folder)}
        for variable, value in env.items():
            name = value.removeprefix(f"{self._real}/").rstrip("/")
            is_own = name in _OWN or _is_cache(name)
            if is_own and value.startswith("/") and os.pathsep not in value:
                moved[variable] = str(self.folder / name)
        return env | moved

    def written(self) -> list[str]:
        """The files that commands made outside the caches."""
        return [
            str(self._real / name)
            for name, entry in walk(self.folder, enter=lambda name: name not in CACHES)
            if entry.is_file(follow_symlinks=False)
        ]

    def carry_caches(self) -> None:
        """Move the caches, and nothing else, to where the next draft finds them."""
        for name, entry in [*walk(self.folder, enter=_OWN.__contains__)]:
            if not entry.is_dir(follow_symlinks=False):
                os.unlink(entry.path)
            elif name not in _OWN and name not in CACHES:
                remove_tree(Path(entry.path))
        self._carried.parent.mkdir(mode=0o700, exist_ok=True)
        with FileLock(self._carried.parent, os.O_RDONLY):
            remove_tree(self._carried)
            self.folder.rename(self._carried)

    def _take_caches(self) -> None:
        """A copy leaves them warm if this draft is discarded. Large ones are moved instead."""
        found = [(name, entry.stat(follow_symlinks=False)) for name, entry in walk(self._carried)]
        if len(found) > _MAX_COPIED_FILES or sum(s.st_size for _, s in found) > _MAX_COPIED_BYTES:
            self._carried.rename(self.folder)
            return
        for name, status in found:
            duplicate(self._carried / name, self.folder / name, status.st_mode)

    def _link(self, prefix: str, folder: int) -> None:
        """By descriptor, since a command may have put a link in place of any folder here."""
        try:
            for name in set(_names_in(self._real / prefix)).difference(os.listdir(folder)):
                # What a tool hides in its own folder is a lock or a record that it must write.
                is_lock = bool(prefix) and name.startswith(".")
                if prefix + name in _OWN or prefix + name in CACHES:
                    os.mkdir(name, dir_fd=folder)
                elif not is_lock:
                    os.symlink(self._real / prefix / name, name, dir_fd=folder)
            for name in os.listdir(folder):
                if prefix + name in _OWN:
                    with suppress(OSError):
                        flags = os.O_DIRECTORY | os.O_NOFOLLOW
                        self._link(f"{prefix}{name}/", os.open(name, flags, dir_fd=folder))
        finally:
            os.close(folder)


def _names_in(folder: Path) -> list[str]:
    return os.listdir(folder) if os.path.isdir(folder) else []


def _is_cache(name: str) -> bool:
    return any(place in CACHES for place in (name, *folders_above(name)))
