"""The best back end: an overlay mount, with bubblewrap around each command."""

import socket
import threading
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from ..errors import SaysoError
from ..git.repository import GitFolders
from ..network import http_proxy
from ..network.addresses import Endpoint, HostGate
from ..network.relay import CONNECT_SECONDS, Relay, Route, connect_to
from ..processes.shell import Launch, Launcher
from ..workspace import Workspace
from . import sandbox
from .backend import Backend, Mount
from .home import PrivateHome
from .landlock.sockets import listening
from .layer import DraftTree, Grants, is_opaque, walk
from .sandbox import BlockedPaths

_OWN_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Overlay:
    confines = True
    snapshot: Path | None = None

    def __init__(
        self, real: Workspace, folder: Path, backend: Backend, blocked: BlockedPaths
    ) -> None:
        self._real = real
        self._folder = folder
        self._backend = backend
        self._blocked = blocked
        (folder / "tmp").mkdir(exist_ok=True)
        self._mount = Mount(real.project, folder)
        self._ports = _Ports(self._mount)
        self.tree = DraftTree(real.project, self._mount.root, folder / "tmp")
        try:
            carried = real.state / "draft-caches"
            self._home = PrivateHome(self._mount, real.guard, folder / "home", carried)
            self._views = self._home.views | self._cover_repository()
        except BaseException:
            self._mount.close()
            raise
        for place, view in reversed(self._views.items()):
            self.tree.outside[place] = self._mount.seen_here(view)

    def written_at_home(self) -> list[str]:
        return self._home.written()

    def carry_caches(self) -> None:
        self._home.carry_caches()

    def servers(self) -> dict[int, int | None]:
        return self._ports.servers()

    def open_servers(self) -> None:
        self._ports.open_servers()

    def refresh(self) -> None:
        self._mount.refresh()

    def touched(self) -> dict[str, bool]:
        return {
            name: not entry.is_dir(follow_symlinks=False) or is_opaque(entry.path)
            for name, entry in walk(self._folder / "upper")
        }

    def launcher(self, grants: Grants, wanted: Callable[[], bool]) -> Launcher:
        def launch(argv: list[str], cwd: Path, env: dict[str, str]) -> Launch:
            self.refresh()  # First, or a blocked file that is new would seem to need no cover.
            if not self.tree.locate(cwd).is_dir():
                raise SaysoError(f"The working folder {cwd} does not exist.")
            real, drafts = self._real, self._folder.parent
            blocked = self._blocked.find() | {drafts}
            temporary, views = self._folder / "tmp", self._views
            mounts = sandbox.mounts(
                self.tree, real.guard, temporary, blocked, real.private, grants, env, views
            )
            self._ports.grant(() if grants.network else grants.ports, wanted)
            if grants.hosts and not grants.network:
                env = http_proxy.with_proxy(env, self._ports.start_proxy(grants.hosts, wanted))
            entering = self._mount.entering(own_network=not grants.network)
            options = [*sandbox.ISOLATION, *mounts, "--chdir", str(cwd)]
            confined = [self._backend.nsenter, *entering, self._backend.bwrap, *options, "--"]
            env = env | {name: "/tmp" for name in ("TMP", "TEMP") if name in env}
            # `git status` would give the draft an index of its own, and the project is a mount.
            env |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_DISCOVERY_ACROSS_FILESYSTEM": "1"}
            return [*confined, *argv], Path("/"), env | {"TMPDIR": "/tmp"}

        return launch

    def close(self) -> None:
        self.tree.closed = True
        self._ports.close()
        self._mount.close()

    def _cover_repository(self) -> dict[Path, Path]:
        """A linked worktree, or a project in a subfolder, has its git folder outside itself."""
        folders, guard = GitFolders.around(self._real.project), self._real.guard
        if not folders or guard.in_project(folders.common) or guard.block(folders.common):
            return {}
        layer = self._folder / "repository"
        (layer / "upper").mkdir(parents=True, exist_ok=True)
        try:
            return {folders.common: self._mount.add_overlay(layer, [folders.common])}
        except SaysoError:  # The draft is of use without git too.
            return {}


class _Ports:
    """The ways between a draft's loopback and the host's: granted ports, proxies, opened servers.

    Safe for many threads. A way that no command wants any more is closed by the next `grant`.
    """

    def __init__(self, mount: Mount) -> None:
        self._mount = mount
        self._lock = threading.Lock()
        self._granted: dict[int, Relay] = {}
        self._proxies: dict[int, Relay] = {}
        self._opened: dict[int, Relay] = {}

    def grant(self, ports: tuple[int, ...], wanted: Callable[[], bool]) -> None:
        """Lead these ports of the draft to the same ports of the host."""
        with self._lock:
            for relays in (self._granted, self._proxies):
                for port in [port for port, relay in relays.items() if not relay.is_wanted()]:
                    relays.pop(port).close()
            for port in ports:
                if port in self._granted:
                    self._granted[port].share(wanted)
                    continue
                try:
                    listener = self._mount.listen(port)
                except SaysoError as error:
                    raise SaysoError(f"Port {port} cannot be granted: {error}.") from None
                self._granted[port] = Relay(listener, partial(_to_host, port), wanted)

    def start_proxy(self, gate: HostGate, wanted: Callable[[], bool]) -> int:
        """Each command has its own, so that a question can name the command and stop its clock."""
        with self._lock:
            relay = Relay(self._mount.listen(0), partial(http_proxy.route, gate), wanted)
            self._proxies[relay.port] = relay
        return relay.port

    def servers(self) -> dict[int, int | None]:
        """The ports that commands listen on, each with the host's port if it has been opened."""
        with self._lock:
            ports = {port for _, port in self._listening()} - {*self._granted, *self._proxies}
            opened = {port: relay.port for port, relay in self._opened.items()}
        return {port: opened.get(port) for port in sorted(ports)}

    def open_servers(self) -> None:
        """Lead the host's loopback to each of them: at the same port, if that is free."""
        ports = self.servers()
        with self._lock:
            for port in [port for port in ports if port not in self._opened]:
                try:
                    listener = socket.create_server(("127.0.0.1", port))
                except OSError:
                    listener = socket.create_server(("127.0.0.1", 0))
                self._opened[port] = Relay(listener, partial(self._to_draft, port))

    def close(self) -> None:
        with self._lock:
            for relays in (self._granted, self._proxies, self._opened):
                while relays:
                    relays.popitem()[1].close()

    def _listening(self) -> Iterator[tuple[str, int]]:
        return ((host, port) for host, port, _ in listening(str(self._mount.network)))

    def _to_draft(self, port: int, _: socket.socket) -> Route:
        for address in [address for address, own in self._listening() if own == port]:
            server = self._mount.new_socket(ipv6=":" in address)
            server.settimeout(CONNECT_SECONDS)
            if server.connect_ex((_OWN_ADDRESS.get(address, address), port)) == 0:
                return Route(server)
            server.close()
        raise ConnectionRefusedError


def _to_host(port: int, _: socket.socket) -> Route:
    return Route(connect_to(Endpoint("localhost", port), ["localhost"]))
