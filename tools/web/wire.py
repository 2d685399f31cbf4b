"""Reads a URL, and makes one HTTP request, bounded in time and size and open to cancelling."""

import re
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass

import httpx2
from httpx2 import URL, BaseTransport, InvalidURL, Request

from ...workspace.cancel import CancelToken, in_background
from ...workspace.errors import SaysoError
from ...workspace.network.addresses import AddressGuard, Endpoint
from ...workspace.network.connections import Hangup, tls_context

MAX_URL_CHARS = 8000

MAX_REPLY_BYTES = 10 << 20
"""After decompression."""
CONNECT_SECONDS = 10
HEADERS = {
    "User-Agent": "Mozilla/5.0 (compatible; sayso)",
    "Accept-Encoding": "gzip, deflate",
    "Accept": "*/*",
}

Connect = Callable[[httpx2.URL], BaseTransport]


def parse_url(text: str, *, base: URL | None = None) -> URL:
    if len(text) > MAX_URL_CHARS:
        raise SaysoError(f"The address is over the limit of {MAX_URL_CHARS:,} characters.")
    try:
        url = base.join(text.strip()) if base else URL(text.strip())
        named = url.host and re.fullmatch(rb"[\w.:-]{1,253}", url.raw_host)
    except (InvalidURL, ValueError) as error:
        raise SaysoError(f"{text[:200]!a} is not a valid address: {error}") from None
    if url.scheme not in ("http", "https"):
        raise SaysoError(f"The address must start with http:// or https://, unlike {text[:200]!a}.")
    if not named or not (url.port is None or 0 < url.port < 65536):
        raise SaysoError(f"{text[:200]!a} has no valid host and port.")
    return url


def endpoint_of(url: URL) -> Endpoint:
    return Endpoint.at(url.raw_host.decode(), url.port or (443 if url.scheme == "https" else 80))


@dataclass(frozen=True, slots=True)
class HttpResponse:
    response: httpx2.Response
    """Its status and headers. It is closed."""
    body: bytes
    cut: bool
    """Whether the body went on past the limit."""

    @property
    def status(self) -> str:
        code = self.response.status_code
        return f"{code} {httpx2.codes.get_reason_phrase(code)}".strip()


def direct(url: httpx2.URL) -> BaseTransport:
    return httpx2.HTTPTransport(verify=tls_context(plain=url.scheme == "http"))


def by_proxy_if_set(url: httpx2.URL) -> BaseTransport:
    """For a service that the user has configured, whose address needs no guard."""
    from urllib.request import getproxies, proxy_bypass

    proxy = getproxies().get(url.scheme)
    if not proxy or endpoint_of(url).is_local or proxy_bypass(url.host):
        return direct(url)
    return httpx2.HTTPTransport(proxy=proxy if "://" in proxy else f"http://{proxy}")


class GuardedTransport(BaseTransport):
    """A transport that looks a name up once and connects to that answer, which cannot change."""

    def __init__(self, guard: AddressGuard, inner: BaseTransport) -> None:
        self._guard = guard
        self._inner = inner

    def handle_request(self, request: Request) -> httpx2.Response:
        *others, last = self._guard.addresses(endpoint_of(request.url))
        for address in others:
            with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
                return self._send(request, address)
        return self._send(request, last)

    def close(self) -> None:
        self._inner.close()

    def _send(self, request: Request, address: str) -> httpx2.Response:
        name = request.url.raw_host.decode().removesuffix(".")
        pinned = Request(
            request.method,
            request.url.copy_with(host=address),
            headers=request.headers,
            stream=request.stream,
            extensions={**request.extensions, "sni_hostname": name},
        )
        return self._inner.handle_request(pinned)


def exchange(
    request: Request, connect: Connect, seconds: float, cancel: CancelToken
) -> HttpResponse:
    """Follows no redirect."""
    line, woken, host = Hangup(), threading.Event(), endpoint_of(request.url).host
    timeout = httpx2.Timeout(None, connect=min(seconds, CONNECT_SECONDS))
    request.extensions = {"trace": line.trace, "timeout": timeout.as_dict()}
    cancel.check()
    future = in_background(lambda: _receive(request, connect), "web")
    future.add_done_callback(lambda _: woken.set())
    try:
        with cancel.calling(woken.set):
            woken.wait(seconds)
        cancel.check()
        if not future.done():
            raise SaysoError(f"{host} did not finish its reply in {seconds:g} seconds.")
        return future.result()
    except httpx2.RequestError as error:
        raise SaysoError(_explain(endpoint_of(request.url), error)) from None
    finally:
        line.hang_up()


def _receive(request: Request, connect: Connect) -> HttpResponse:
    with connect(request.url) as transport, closing(transport.handle_request(request)) as response:
        response.request = request
        body = bytearray()
        for chunk in () if response.has_redirect_location else response.iter_bytes():
            body += chunk
            if len(body) > MAX_REPLY_BYTES:
                return HttpResponse(response, bytes(body[:MAX_REPLY_BYTES]), cut=True)
        return HttpResponse(response, bytes(body), cut=False)


def _explain(endpoint: Endpoint, error: httpx2.RequestError) -> str:
    host = endpoint.host
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return f"The certificate of {host} is not trusted: {error}"
    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
        return f"Cannot reach {endpoint}: " + re.sub(r"^\[Errno -?\d+\] ", "", str(error))
    if isinstance(error, httpx2.DecodingError):
        return f"The reply of {host} cannot be decompressed: {error}"
    if isinstance(error, httpx2.LocalProtocolError):
        return "The request is not valid HTTP. Check its headers."
    return f"The connection to {host} broke before the reply ended."
