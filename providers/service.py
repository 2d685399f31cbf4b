"""The provider for a model behind an HTTP API. Several agents may use one at the same time."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from queue import Empty, SimpleQueue
from typing import AnyStr

import httpx2

from ..agent.messages import Json, Reply
from ..agent.provider import BadCall, KeyRefused, ModelError, ModelRequest, OnDelta
from ..workspace.cancel import Cancelled, CancelToken
from .adapter import DONE, Adapter, Deltas, as_object, mend
from .choice import Endpoint, ModelChoice
from .client import ModelClient
from .failures import Refusal
from .history import HistoryEncoder
from .quirks import Quirk, Quirks, known_quirks
from .reply_text import ThoughtStream, has_stray_call, with_thought_apart

MAX_EVENT_BYTES = 32_000_000
MAX_REPLY_BYTES = 128_000_000
_DRAIN_SECONDS = 0.1
_GULP_SECONDS, _WAITED_SECONDS = 0.012, 0.0003
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


def _in_gulps(events: Iterator[Json]) -> Iterator[Json]:
    """Once the stream has run dry, let more gather: waking for each token costs twice as much."""
    asked = time.monotonic()
    for event in events:
        waited = time.monotonic() - asked
        yield event
        if _WAITED_SECONDS < waited < _GULP_SECONDS:
            time.sleep(_GULP_SECONDS)
        asked = time.monotonic()


class Exchange:
    """One request and its streamed reply, read on a thread that the caller can abandon."""

    def __init__(self, client: ModelClient, adapter: Adapter, on_delta: OnDelta, host: str) -> None:
        self._client = client
        self._adapter = adapter
        self._reader = adapter.reader()
        self._on_delta = ThoughtStream(on_delta)
        self._host = host
        self._outcomes: SimpleQueue[BaseException | None] = SimpleQueue()
        self._lock = threading.Lock()
        self._listening = True
        self._size = 0
        self._progressed = time.monotonic()
        self._has_shown = False
        self.client_is_free = False

    def run(self, body: bytes, stall_timeout: float, cancel: CancelToken) -> Reply:
        thread = threading.Thread(target=self._read, args=(body,), name="model", daemon=True)
        try:
            with cancel.calling(lambda: self._outcomes.put(Cancelled())):
                thread.start()
                failure = self._wait(stall_timeout)
            cancel.check()
            if isinstance(failure, Refusal):
                failure.is_late = self._has_shown
            if failure and not (self._reader.whole and isinstance(failure, ModelError)):
                raise failure
            # The connection serves again only if its last bytes are read.
            thread.join(_DRAIN_SECONDS)
        finally:
            with self._lock:
                self._listening = False
                if not self.client_is_free:
                    self._client.hang_up()
        if not self._reader.whole:
            raise ModelError(f"The reply from {self._host} ended early.", retryable=True)
        self._on_delta.flush()
        try:
            return with_thought_apart(
                self._reader.reply(), replayed=self._adapter.protocol == "chat"
            )
        except _MALFORMED:
            raise self._unreadable() from None

    def _wait(self, stall_timeout: float) -> BaseException | None:
        while (left := self._progressed + stall_timeout - time.monotonic()) > 0:
            with suppress(Empty):
                return self._outcomes.get(timeout=min(left, threading.TIMEOUT_MAX))
        return ModelError(
            f"The model at {self._host} made no progress for {stall_timeout:g} s. "
            "If it is only slow, raise the setting stall_timeout."
        )

    def _read(self, body: bytes) -> None:
        failure = None
        try:
            with self._client.post(self._adapter.path, body, self._adapter.headers) as response:
                for event in _in_gulps(self._events(response)):
                    self._take(event)
        except BaseException as error:  # Raised again on the caller's thread.
            failure = error
        with self._lock:
            self.client_is_free = self._listening
        if not self.client_is_free:
            self._client.close()
        self._outcomes.put(failure)

    def _events(self, response: httpx2.Response) -> Iterator[Json]:
        kind = response.headers.get("content-type", "")
        if kind.startswith("application/json"):  # The server does not stream.
            yield self._parse(b"".join(map(self._counted, response.iter_bytes())))
            yield {"type": DONE}
        elif kind.startswith("text/html"):
            raise ModelError(f"{self._host} answered with a web page. Check the base URL.")
        else:
            response.headers["content-type"] = "text/event-stream"  # Not every server says so.
            try:
                for event in httpx2.EventSource(response, max_event_size=MAX_EVENT_BYTES):
                    if data := self._counted(event.data).strip():
                        yield {"type": DONE} if data == DONE else self._parse(data)
            except httpx2.SSEError:
                raise self._too_large("An event", MAX_EVENT_BYTES) from None

    def _counted(self, piece: AnyStr) -> AnyStr:
        """A model that never stops would otherwise fill the memory."""
        self._size += len(piece)
        if self._size > MAX_REPLY_BYTES:
            raise self._too_large("The reply", MAX_REPLY_BYTES)
        return piece

    def _too_large(self, what: str, limit: int) -> ModelError:
        return ModelError(f"{what} from {self._host} is over the limit of {limit // 10**6} MB.")

    def _parse(self, data: str | bytes) -> Json:
        try:
            return as_object(json.loads(data))
        except _MALFORMED:
            raise self._unreadable() from None

    def _take(self, event: Json) -> None:
        with self._lock:
            if not self._listening or self._reader.ended:
                return
            if event.get("error") or event.get("type") == "error":
                raise Refusal(event)
            try:
                deltas = self._reader.feed(event)
                mended: Deltas = [(kind, mend(text)) for kind, text in deltas or ()]
            except _MALFORMED:
                raise self._unreadable() from None
            if deltas is not None:
                for kind, text in mended:
                    self._on_delta(kind, text)
                    self._has_shown |= kind != "status"
                self._progressed = time.monotonic()
        if self._reader.ended:
            self._outcomes.put(None)

    def _unreadable(self) -> ModelError:
        message = f"{self._host} sent a reply that does not follow its protocol."
        return ModelError(message, retryable=True)


_KEPT_ENCODERS = 40


class HttpProvider:
    def __init__(
        self, choice: ModelChoice, endpoint: Endpoint, adapter_for: Callable[[Quirks], Adapter]
    ) -> None:
        self.name, self._choice = choice.shown_name or choice.name, choice
        self.endpoint = endpoint
        self._adapter_for = cache(adapter_for)
        self._quirks = known_quirks(f"{choice.access.cloud}/{choice.name}")
        self._lock = threading.Lock()
        self._idle = [ModelClient(endpoint)]
        self._encoders: dict[str, HistoryEncoder] = {}

    def complete(self, request: ModelRequest, on_delta: OnDelta, cancel: CancelToken) -> Reply:
        with self._lock:
            encoder = self._encoders.pop(request.cache_key, None)
        encoder, quirks = encoder or HistoryEncoder(self._choice.name), self._quirks

        renewable = self.endpoint.access.key_command

        def body_for(quirks: Quirks) -> bytes:
            adapter = self._adapter_for(quirks)
            return adapter.body(request, encoder.encode(adapter, request.messages))

        try:
            while True:
                cancel.check()
                body = body_for(quirks)
                try:
                    reply = self._send(self._adapter_for(quirks), body, on_delta, cancel)
                    break
                except Refusal as refusal:
                    error = refusal.explain(self.endpoint)
                    if renewable and (isinstance(error, KeyRefused) or refusal.status == 403):
                        renewable.expire()
                        renewable = None
                        continue
                    if error.overflow or isinstance(error, BadCall) or not refusal.is_of_the_form:
                        raise error from None
                    guesses = (quirks | {q} for q in Quirk if q.fits(refusal.complaint))
                    # Each remedy works once, which bounds the attempts.
                    if better := next((g for g in guesses if body_for(g) != body), None):
                        quirks = better
                    elif not _leave_out(refusal, request, encoder, on_delta):
                        raise error from None
            if Quirk.ONLY_CHAT in quirks - self._quirks:
                request.tell(
                    f"The model works without reasoning: {self.endpoint.host} does not serve the "
                    "Responses protocol, which it needs to reason and call tools."
                )
            with self._lock:
                self._quirks |= quirks  # Only what has helped is kept.
            if reply.stop == "done" and has_stray_call(reply, request):
                reply = replace(reply, stop="malformed")
            return replace(reply, origin=encoder.origin)
        finally:
            with self._lock:
                self._encoders[request.cache_key] = encoder
                if len(self._encoders) > _KEPT_ENCODERS:
                    del self._encoders[next(iter(self._encoders))]

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()

    def _send(self, adapter: Adapter, body: bytes, on_delta: OnDelta, cancel: CancelToken) -> Reply:
        with self._lock:
            client = self._idle.pop() if self._idle else ModelClient(self.endpoint)
        exchange = Exchange(client, adapter, on_delta, self.endpoint.host)
        try:
            return exchange.run(body, self._choice.stall_timeout, cancel)
        finally:
            if exchange.client_is_free:
                with self._lock:
                    self._idle.append(client)


def _leave_out(
    refusal: Refusal, request: ModelRequest, encoder: HistoryEncoder, on_delta: OnDelta
) -> bool:
    """Drop the part of the history that was refused, since it would fail every later request."""
    if Quirk.BAD_IMAGE.fits(refusal.message) and encoder.drop_images(request.messages):
        on_delta("status", "images refused, sending without them")
        return True
    return Quirk.STALE_REASONING.fits(refusal.message) and encoder.drop_native(request.messages)
