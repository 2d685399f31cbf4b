"""Which hosts may be reached. Connect to the addresses that it returns, never to the name."""

import re
import socket
import threading
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import NamedTuple, Self

from ..errors import SaysoError

Address = IPv4Address | IPv6Address
Resolver = Callable[[str], Iterable[str]]

_LOOPBACK = (IPv4Address("127.0.0.1"), IPv6Address("::1"))
_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
# Not every Python that sayso runs on knows this whole range to be reserved.
_PROTOCOL_ASSIGNMENTS = IPv4Network("192.0.0.0/24")
_ENTRY = re.compile(r"(?:\[(?P<six>[^\]]+)\]|(?P<other>[^:]+))(?::(?P<port>\d{1,5}))?")

MAX_NOTES = 10
_SETTING = "allow_hosts under [drafts]"


class Endpoint(NamedTuple):
    """A host and a port. Make one with `at`, which gives each host one spelling for rules."""

    host: str
    port: int

    @classmethod
    def at(cls, host: str, port: int) -> Self:
        name = host.lower().removesuffix(".")
        return cls(str(_numeric(name) or name), port)

    @property
    def is_local(self) -> bool:
        """Whether the host, as it is written, means this machine."""
        if address := _numeric(self.host):
            return address.is_loopback
        return self.host == "localhost" or self.host.endswith(".localhost")

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True, slots=True)
class HostEntry:
    """An entry of `allow_private_hosts` or `allow_hosts`."""

    hosts: str | IPv4Network | IPv6Network
    port: int | None

    @classmethod
    def parse(cls, entry: str) -> Self:
        text = entry.strip().lower()
        form = _ENTRY.fullmatch(text)
        host = (form["six"] or form["other"]) if form else text
        port = int(form["port"]) if form and form["port"] else None
        with suppress(ValueError):
            return cls(ip_network(host, strict=False), port)
        if not re.fullmatch(r"[a-z0-9_*.-]+", host):
            raise ValueError(
                "write a name, an address or a range, as in localhost:3000 or 10.0.0.0/8"
            )
        return cls(host.removesuffix("."), port)

    @property
    def is_address(self) -> bool:
        return not isinstance(self.hosts, str) or self.hosts == "localhost"

    def names(self, endpoint: Endpoint) -> bool:
        """Whether it lists `endpoint` as that is written."""
        if isinstance(self.hosts, str) and self.port in (None, endpoint.port):
            return fnmatchcase(endpoint.host, self.hosts)
        return any(self.covers(endpoint, address) for address in _written(endpoint))

    def covers(self, endpoint: Endpoint, address: Address) -> bool:
        if self.port not in (None, endpoint.port):
            return False
        if isinstance(self.hosts, str):
            same_machine = self.hosts == "localhost" and endpoint.is_local and address in _LOOPBACK
            return same_machine or fnmatchcase(endpoint.host, self.hosts)
        # Anybody can point a name of theirs at 127.0.0.1, and so read a development server.
        return address in self.hosts and (endpoint.is_local or not address.is_loopback)


def _system_resolver(host: str) -> list[str]:
    return [str(found[4][0]) for found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


class NameNotFound(SaysoError):
    """The look-up of a host gave no address."""


class AddressGuard:
    def __init__(
        self,
        listed: Iterable[str] = (),
        resolver: Resolver = _system_resolver,
        *,
        setting: str = "allow_private_hosts under [tools.web]",
        by_address: bool = False,
    ) -> None:
        """A refusal points to `setting`, which with `by_address` takes no name for an address."""
        self._setting = setting
        self._by_address = by_address
        self.opened_ports: set[int] = set()
        """The ports of this machine that the user has agreed to."""
        self._listed = [HostEntry.parse(entry) for entry in listed]
        self._resolver = resolver

    def addresses(self, endpoint: Endpoint) -> list[str]:
        """Where `endpoint` may be reached just now. Raises SaysoError if that is nowhere."""
        found = _written(endpoint) or self._look_up(endpoint.host)
        if usable := [str(address) for address in found if self._allows(endpoint, address)]:
            return usable
        raise self._refusal(endpoint, found[0])

    def objection(self, endpoint: Endpoint) -> SaysoError | None:
        """What is known without a look-up, which would itself send the name out."""
        found = _written(endpoint)
        if not found or any(self._allows(endpoint, address) for address in found):
            return None
        return self._refusal(endpoint, found[0])

    def _allows(self, endpoint: Endpoint, address: Address) -> bool:
        return (
            _is_public(address)
            or (endpoint.is_local and endpoint.port in self.opened_ports)
            or any(entry.covers(endpoint, address) for entry in self._listed)
        )

    def _look_up(self, host: str) -> list[Address]:
        with suppress(OSError, ValueError):
            if found := list(dict.fromkeys(filter(None, map(_numeric, self._resolver(host))))):
                return found
        raise NameNotFound(f"The name {host} was not found. Check its spelling, and the network.")

    def _refusal(self, endpoint: Endpoint, address: Address) -> SaysoError:
        what = "is" if endpoint.host == str(address) else f"leads to {address}, which is"
        entry = Endpoint(str(address), endpoint.port) if self._by_address else endpoint
        return SaysoError(
            f"Refused: {endpoint.host} {what} a private address. To allow it, the user can add "
            f'"{entry}" to {self._setting} in config.toml.'
        )


def _numeric(host: str) -> Address | None:
    """The address that `host` spells, in any way that the system would read as one."""
    with suppress(ValueError):
        address = ip_address(host)
        return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address
    with suppress(OSError, ValueError):
        return IPv4Address(socket.inet_aton(host))
    return None


def _written(endpoint: Endpoint) -> list[Address]:
    if address := _numeric(endpoint.host):
        return [address]
    return list(_LOOPBACK) if endpoint.is_local else []


def _is_public(address: Address) -> bool:
    if isinstance(address, IPv4Address):
        special = address.is_multicast or address in _PROTOCOL_ASSIGNMENTS
        return address.is_global and not special
    if address in _NAT64:
        return _is_public(IPv4Address(address.packed[-4:]))
    return address in _GLOBAL_UNICAST and address.is_global and address.sixtofour is None


Admit = Callable[[Endpoint, bool], None]
"""Returns if a host may be reached, and otherwise raises SaysoError with the reason.

It is told whether `allow_hosts` lists the host. It may ask the user, and is called on many threads.
"""


class HostGate:
    """Decides which hosts one drafted command may reach. Safe for many threads.

    A name is looked up only once it is allowed.
    """

    def __init__(
        self, listed: Iterable[str], admit: Admit, resolver: Resolver = _system_resolver
    ) -> None:
        """`listed` is `allow_hosts`."""
        entries = {text: HostEntry.parse(text) for text in listed}
        self._listed = list(entries.values())
        # Whoever owns a name decides where it leads, so only an address opens a private one.
        spelt_out = [text for text, entry in entries.items() if entry.is_address]
        self._guard = AddressGuard(spelt_out, resolver, setting=_SETTING, by_address=True)
        self._admit = admit
        self._lock = threading.Lock()
        self._notes: dict[str, bool] = {}
        self._found: dict[Endpoint, list[str]] = {}
        self.reached: set[Endpoint] = set()
        self._paused = 0.0
        self._paused_since: float | None = None

    def addresses(self, endpoint: Endpoint) -> list[str]:
        """Where `endpoint` may be reached just now. Raises SaysoError if that is nowhere."""
        if objection := self._guard.objection(endpoint):
            raise objection
        self._admit(endpoint, any(entry.names(endpoint) for entry in self._listed))
        try:
            self._found[endpoint] = self._guard.addresses(endpoint)
        except NameNotFound:  # Of an install's hundreds of look-ups, one may get lost.
            if endpoint not in self._found:
                raise
        return self._found[endpoint]

    @contextmanager
    def pausing(self) -> Generator[None]:
        """Stops the command's clock, as while the user is asked. For one thread at a time."""
        since = self._paused_since = time.monotonic()
        try:
            yield
        finally:
            with self._lock:
                self._paused += time.monotonic() - since
                self._paused_since = None

    def paused_seconds(self) -> float:
        with self._lock:
            since = self._paused_since
            return self._paused + (0 if since is None else time.monotonic() - since)

    def note(self, text: str) -> None:
        with self._lock:
            if len(self._notes) < MAX_NOTES:
                self._notes.setdefault(text, False)

    def take_notes(self) -> list[str]:
        """Why connections have failed, each reason once."""
        with self._lock:
            untold = [text for text, is_told in self._notes.items() if not is_told]
            self._notes = dict.fromkeys(self._notes, True)
        return untold
