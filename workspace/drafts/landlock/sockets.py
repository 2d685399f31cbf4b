"""Binds and connects for a command, which shares the machine's network.

The command gets a new socket in place of its own. If its call were checked and then let through,
another of its threads could change the address in between.
"""

import errno
import os
import socket
import sys
from collections.abc import Iterator
from socket import AF_INET, AF_INET6, AF_UNIX

from .caller import WORKING_FOLDER, Caller, refusal
from .kernel import is_inside

_CONNECT_SECONDS = 5
_LISTENING = b"0A"
_MAPPED = "::ffff:"
_OWN = {"0.0.0.0": "127.0.0.1", "::": f"{_MAPPED}127.0.0.1"}


def listening(tables: str) -> Iterator[tuple[str, int, int]]:
    """The address, port and inode of each TCP server. `tables` is a folder such as /proc/net."""
    for table, family in (("tcp", AF_INET), ("tcp6", AF_INET6)):
        if not os.path.exists(f"{tables}/{table}"):  # A kernel without IPv6.
            continue
        with open(f"{tables}/{table}", "rb") as file:
            rows = [row.split() for row in file]
        for row in rows:
            if row[3] == _LISTENING:
                digits, port = row[1].split(b":")
                # An address is printed as 32-bit numbers in the machine's byte order.
                words = (int(digits[at : at + 8], 16) for at in range(0, len(digits), 8))
                packed = b"".join(word.to_bytes(4, sys.byteorder) for word in words)
                yield socket.inet_ntop(family, packed), int(port, 16), int(row[9])


def own_servers(register: bytes) -> list[tuple[str, int]]:
    """`register` has a line for each socket that was bound for a draft: its port and inode."""
    rows = set(register.splitlines())
    found = listening("/proc/net") if rows else ()
    return [(host, port) for host, port, inode in found if b"%d %d" % (port, inode) in rows]


class Sockets:
    def __init__(self, folders: list[str], ports: list[int], register: int) -> None:
        """`folders` are the draft's own, and `ports` those of the loopback that are granted."""
        self._folders = folders
        self._ports = ports
        self._register = register
        self._only_ipv6: dict[int, bool] = {}
        """By the inode of a command's own socket."""

    def note_families(self, caller: Caller) -> None:
        """A server that sets IPV6_V6ONLY may bind the same port for IPv4 too."""
        self._only_ipv6[_inode(caller)] = any(caller.read(caller.words[3], 4))

    def serve(self, caller: Caller) -> bool:
        """Returns whether the kernel is to make the call after all."""
        descriptor, _, size, *_ = caller.ints
        address = caller.read(caller.words[1], max(0, min(size, 128)))
        family, is_bind = int.from_bytes(address[:2], sys.byteorder), caller.call == "bind"
        if family == socket.AF_NETLINK and is_bind:
            return True  # Whatever gets bound in its place cannot listen.
        if family not in (AF_UNIX, AF_INET, AF_INET6):
            raise refusal()
        with socket.socket(family) as ours:
            ours.settimeout(_CONNECT_SECONDS)
            if family == AF_UNIX:
                self._open_path(caller, ours, address[2:].partition(b"\0")[0])
            else:
                ours.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                host = socket.inet_ntop(
                    family, address[4:8] if family == AF_INET else address[8:24]
                )
                port = int.from_bytes(address[2:4])
                if self._only_ipv6.pop(_inode(caller), False) and host == "::":
                    host = "::1"
                (self._bind if is_bind else self._connect)(ours, host, port)
            if is_bind:
                ours.listen(socket.SOMAXCONN)
            caller.replace(descriptor, ours.fileno())
        return False

    def _open_path(self, caller: Caller, ours: socket.socket, path: bytes) -> None:
        if not path:  # An abstract name, which the whole machine shares.
            raise refusal()
        if caller.call == "bind":
            os.chdir(caller.find(WORKING_FOLDER, b""))
            ours.bind(path)  # Landlock holds for this process too.
            return
        found = caller.find(WORKING_FOLDER, path)
        if not is_inside(os.readlink(found), self._folders):
            raise refusal()
        ours.connect(found)

    def _bind(self, ours: socket.socket, host: str, port: int) -> None:
        """A server that asks for every address gets the loopback alone."""
        if not _is_loopback(host):
            raise refusal(errno.EADDRNOTAVAIL)
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if ours.family == AF_INET6:
            ours.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        ours.bind((_OWN.get(host, host).encode(), port))
        inode = os.fstat(ours.fileno()).st_ino
        os.write(self._register, b"%d %d\n" % (ours.getsockname()[1], inode))

    def _connect(self, ours: socket.socket, host: str, port: int) -> None:
        if not _is_loopback(host):
            raise refusal(errno.ENETUNREACH)
        host = _OWN.get(host, host).removeprefix(_MAPPED)
        if not (port in self._ports and host in ("127.0.0.1", "::1")):
            hosts = self._hosts_at(port)
            if host == "::1" and host not in hosts:
                host = "127.0.0.1"  # Where a server that asked for `::` is.
            if host not in hosts:
                raise refusal(errno.ECONNREFUSED)
        is_mapped = ours.family == AF_INET6 and host != "::1"
        ours.connect(((_MAPPED * is_mapped + host).encode(), port))

    def _hosts_at(self, port: int) -> set[str]:
        rows = os.pread(self._register, os.fstat(self._register).st_size, 0).splitlines()
        servers = own_servers(b"\n".join(row for row in rows if row.startswith(b"%d " % port)))
        return {host.removeprefix(_MAPPED) for host, _ in servers}


def _inode(caller: Caller) -> int:
    return os.stat(caller.find(caller.ints[0], b"")).st_ino


def _is_loopback(host: str) -> bool:
    return host in (*_OWN, "::1") or host.removeprefix(_MAPPED).startswith("127.")
