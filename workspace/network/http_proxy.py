"""The HTTP proxy that is a drafted command's only way out.

A connection leads to the one host that was judged for it, whatever the client sends afterwards.
"""

import re
import socket
from base64 import b64encode
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import h11

from ..errors import SaysoError
from .addresses import Endpoint, HostGate, NameNotFound
from .relay import CONNECT_SECONDS, Route, connect_to

_REQUEST_SECONDS = 60
_FORBIDDEN = 403
_NOT_PASSED_ON = {b"host", b"connection", b"proxy-connection", b"proxy-authorization"}
_OWN_LOOPBACK = "localhost,127.0.0.1,::1,0.0.0.0"
_PROXY_VARIABLE = re.compile(r"(?i)(npm_config_|yarn_|pip_)?(https?_|all_|no_?)?proxy")

Headers = list[tuple[bytes, bytes]]


class _Hiccup(SaysoError):
    """A host that answered before does not now, so it is worth the client's trying again."""


def with_proxy(env: Mapping[str, str], port: int) -> dict[str, str]:
    """`env`, with the proxy at this port of the loopback in place of the user's own."""
    url = f"http://127.0.0.1:{port}"
    ours = {"http_proxy": url, "https_proxy": url, "no_proxy": _OWN_LOOPBACK}
    kept = {name: value for name, value in env.items() if not _PROXY_VARIABLE.fullmatch(name)}
    return kept | ours | {name.upper(): value for name, value in ours.items()}


def route(gate: HostGate, client: socket.socket) -> Route:
    """Read one request, and connect it or tell the client why not."""
    client.settimeout(_REQUEST_SECONDS)
    incoming, status = h11.Connection(h11.SERVER), b"403 Forbidden"
    try:
        request = _next_event(incoming, client)
        if not isinstance(request, h11.Request):
            raise ConnectionError
        if request.method == b"CONNECT":
            return _tunnel(gate, request, incoming, client)
        return _forward(gate, request, incoming, client)
    except (h11.ProtocolError, ValueError):
        reason = "The draft's proxy got a request that it cannot read."
    except _Hiccup as error:
        reason, status = str(error), b"502 Bad Gateway"
    except SaysoError as error:
        reason = str(error)
    gate.note(reason)
    # Package managers retry after a 5xx for a minute or more, and give up at once on a 403.
    body = f"sayso: {reason}\n".encode()
    head = b"HTTP/1.1 %s\r\nConnection: close\r\nContent-Length: %d\r\n\r\n"
    client.sendall(head % (status, len(body)) + body)
    raise SaysoError(reason)


def _tunnel(
    gate: HostGate, request: h11.Request, incoming: h11.Connection, client: socket.socket
) -> Route:
    endpoint = _endpoint(urlsplit(f"//{request.target.decode()}"), 443)
    proxy = _users_proxy("https", endpoint)
    addresses = _checked(gate, endpoint, proxy)
    server = _through(proxy, endpoint, addresses) if proxy else _connect(gate, endpoint, addresses)
    with _closed_on_error(server):
        client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
        server.sendall(incoming.trailing_data[0])
    return Route(server)


def _forward(
    gate: HostGate, request: h11.Request, incoming: h11.Connection, client: socket.socket
) -> Route:
    """Only this request goes on: the user's proxy would take a second one to any host."""
    url = urlsplit(request.target.decode())
    if url.scheme != "http":
        raise SaysoError("The draft's proxy takes only CONNECT, and addresses that start http://.")
    endpoint = _endpoint(url, 80)
    proxy = _users_proxy("http", endpoint)
    addresses = _checked(gate, endpoint, proxy)
    host = str(endpoint).removesuffix(":80")
    target = (url.path or "/") + f"?{url.query}" * bool(url.query)
    is_chunked = any(name == b"transfer-encoding" for name, _ in request.headers)
    dropped = _NOT_PASSED_ON | ({b"content-length"} if is_chunked else set[bytes]())
    headers = [(b"Host", host.encode()), (b"Connection", b"close")]
    headers += [pair for pair in request.headers.raw_items() if pair[0].lower() not in dropped]
    if proxy:
        target, headers = f"http://{host}{target}", headers + _login(proxy)
    server = _connect_to_proxy(proxy) if proxy else _connect(gate, endpoint, addresses)
    with _closed_on_error(server):
        server.settimeout(_REQUEST_SECONDS)
        outgoing = h11.Connection(h11.CLIENT)
        event: object = h11.Request(method=request.method, target=target, headers=headers)
        while isinstance(event, h11.Request | h11.Data):
            server.sendall(outgoing.send(event) or b"")
            event = _next_event(incoming, client)
        server.sendall(outgoing.send(h11.EndOfMessage()) or b"")
    return Route(server, two_way=False)


def _endpoint(url: SplitResult, usual_port: int) -> Endpoint:
    if not re.fullmatch(r"[a-z0-9_.:-]{1,253}", url.hostname or ""):
        raise ValueError
    return Endpoint.at(url.hostname or "", url.port or usual_port)


def _checked(gate: HostGate, endpoint: Endpoint, proxy: SplitResult | None) -> list[str]:
    try:
        return gate.addresses(endpoint)
    except NameNotFound:
        if not proxy:
            raise
        return []  # On some networks only the proxy can look names up.


def _connect(gate: HostGate, endpoint: Endpoint, addresses: list[str]) -> socket.socket:
    try:
        server = connect_to(endpoint, addresses)
    except SaysoError as error:
        raise (_Hiccup(str(error)) if endpoint in gate.reached else error) from None
    gate.reached.add(endpoint)
    return server


def _users_proxy(scheme: str, endpoint: Endpoint) -> SplitResult | None:
    proxies = getproxies()
    address = proxies.get(scheme) or proxies.get("all")
    if not address or endpoint.is_local or proxy_bypass(str(endpoint)):
        return None
    proxy = urlsplit(address if "://" in address else f"http://{address}")
    if proxy.scheme != "http" or not proxy.hostname:
        raise SaysoError(
            f"The user's own proxy is a {proxy.scheme}:// one, and a draft can go only through "
            'http://. Ask with needs = ["network"].'
        )
    return proxy


def _connect_to_proxy(proxy: SplitResult) -> socket.socket:
    endpoint = Endpoint.at(proxy.hostname or "", proxy.port or 80)
    return connect_to(endpoint, [endpoint.host])


def _login(proxy: SplitResult) -> Headers:
    if proxy.username is None:
        return []
    pair = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
    return [(b"Proxy-Authorization", b"Basic " + b64encode(pair.encode()))]


def _through(proxy: SplitResult, endpoint: Endpoint, addresses: list[str]) -> socket.socket:
    """A tunnel to a checked address. A proxy that forbids bare addresses is given the name."""
    statuses: list[int] = []
    for host in dict.fromkeys([*addresses, endpoint.host]):
        if host not in addresses and set(statuses) - {_FORBIDDEN}:
            break
        target = str(Endpoint(host, endpoint.port)).encode()
        server, talk = _connect_to_proxy(proxy), h11.Connection(h11.CLIENT)
        with _closed_on_error(server):
            server.settimeout(3 * CONNECT_SECONDS)
            headers = [(b"Host", target), *_login(proxy)]
            request = h11.Request(method="CONNECT", target=target, headers=headers)
            server.sendall(talk.send(request) or b"")
            # A byte at a time, so that none of the tunnel's own is taken.
            answer = _next_event(talk, server, size=1)
        status = answer.status_code if isinstance(answer, h11.Response) else 0
        if 200 <= status < 300:
            return server
        server.close()
        statuses.append(status)
    raise SaysoError(f"The user's own proxy did not connect to {endpoint}: status {statuses[-1]}.")


def _next_event(talk: h11.Connection, source: socket.socket, size: int = 1 << 16) -> object:
    while (event := talk.next_event()) is h11.NEED_DATA:
        talk.receive_data(source.recv(size))
    return event


@contextmanager
def _closed_on_error(server: socket.socket) -> Generator[None]:
    try:
        yield
    except BaseException:
        server.close()
        raise
