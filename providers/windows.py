"""Learns a server's window, and keeps it from dropping the start of a prompt in silence."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from ..agent.conversation.sizes import detached, text_tokens, tokens, tool_tokens
from ..agent.messages import Json, Reply
from ..agent.provider import ModelError, ModelRequest, OnDelta
from ..workspace.cancel import CancelToken, in_background, wait_for
from .adapter import as_object, count
from .catalog import stated_window
from .choice import Endpoint
from .client import ModelClient
from .failures import Refusal
from .quirks import Quirk, known_quirks
from .service import HttpProvider

CRAMPED = 16_384
_ASK_SECONDS = 3
_KEPT_CONVERSATIONS = 40
# Numbered lines of code take this many tokens for each that sayso estimates, and no text so few.
_DENSEST, _SPARSEST = 1.6, 1 / 8


def _listed(entries: object, model: str) -> Iterator[Json]:
    for entry in map(as_object, entries if isinstance(entries, list) else ()):  # pyright: ignore
        names = (str(entry.get(key)).lower() for key in ("id", "name", "key"))
        if {model.lower(), f"{model.lower()}:latest"} & set(names):
            yield entry


@dataclass(frozen=True, slots=True)
class _Server:
    title: str
    path: str
    windows: Callable[[Json, str], Iterator[int]]
    """From the answer at `path`, and the model's name."""
    to_raise: str
    cuts: bool = False
    """It drops messages that do not fit, where others refuse the request."""


_IN_LM_STUDIO = "load the model with a Context Length of 32768"
_SERVERS = (
    _Server(
        "Ollama",
        "/api/ps",
        lambda said, model: (count(e, "context_length") for e in _listed(said["models"], model)),
        "restart Ollama with OLLAMA_CONTEXT_LENGTH=32768 (Context length in its app's settings)",
        cuts=True,
    ),
    _Server(
        "llama.cpp",
        "/props",
        lambda said, _: iter([count(said, "default_generation_settings", "n_ctx")]),
        "restart llama-server with --ctx-size 32768",
    ),
    _Server(
        "LM Studio",
        "/api/v1/models",
        lambda said, model: (
            count(loaded, "config", "context_length")
            for entry in _listed(said["models"], model)
            for loaded in entry["loaded_instances"]
        ),
        _IN_LM_STUDIO,
        cuts=True,
    ),
    _Server(
        "LM Studio",
        "/api/v0/models",
        lambda said, model: (
            count(e, "loaded_context_length") for e in _listed(said["data"], model)
        ),
        _IN_LM_STUDIO,
        cuts=True,
    ),
    _Server(
        "The server",
        "/v1/models",
        lambda said, model: map(stated_window, _listed(said["data"], model)),
        "restart it with a longer context (in vLLM, --max-model-len 32768)",
    ),
)


def _ask(endpoint: Endpoint) -> tuple[_Server, int] | None:
    root = endpoint.url.rstrip("/").removesuffix("/v1")
    with closing(ModelClient(endpoint)) as client:
        for server in _SERVERS:
            try:
                said = as_object(client.get(root + server.path, _ASK_SECONDS).json())
                if window := max(server.windows(said, endpoint.model), default=0):
                    return server, window
            except (Refusal, ValueError, LookupError, TypeError):
                continue  # It is another kind of server.
            except ModelError:
                break
    return None


class _Count(NamedTuple):
    estimated: int
    read: int
    messages: int


class WatchedProvider:
    """A model on a server whose window depends on how it was started.

    The server is asked after the first reply, since only then has it loaded the model. A prompt
    that it would cut, or has cut, is an overflow, so the history is compacted instead.
    """

    def __init__(self, inner: HttpProvider) -> None:
        self.name, self.close, self._inner = inner.name, inner.close, inner
        self._endpoint = inner.endpoint
        self.window: int | None = None
        self.to_raise = "give the model a longer context on its server"
        self.cuts = self._has_asked = False
        self._counts: dict[str, tuple[_Count, _Count]] = {}
        """By conversation, its first request and the largest since it was last compacted."""

    def complete(self, request: ModelRequest, on_delta: OnDelta, cancel: CancelToken) -> Reply:
        size = text_tokens(request.system) + tool_tokens(request.tools)
        size += tokens(map(detached, request.messages))
        messages = len(request.messages)
        first, base = self._counts.get(request.cache_key, (None, None))
        if base and (size < base.estimated or messages <= base.messages):
            base = first
        if base:
            most = base.read + max(size - base.estimated, 0) * _DENSEST
        else:  # A lone message that is cut shows in the count, so it may be tried.
            most = size * 1.2 if messages > 1 else size / 1.2
        self._check(most)
        reply = self._inner.complete(request, on_delta, cancel)
        self._learn(request, cancel)
        now = _Count(size, reply.usage.input, messages)
        self._check(max(most, now.read + 1))
        has_images = any(m.images for m in request.messages if not isinstance(m, Reply))
        if base and not has_images and self._has_stopped_growing(base, now):
            request.tell(f"The server dropped part of the prompt. To stop that, {self.to_raise}.")
            raise self._overflow()
        if now.read:
            largest = base if base and base.read >= now.read else now
            self._counts.pop(request.cache_key, None)  # So that the longest unused goes first.
            self._counts[request.cache_key] = first or now, largest
            for key in list(self._counts)[:-_KEPT_CONVERSATIONS]:
                self._counts.pop(key, None)
        return reply

    def _learn(self, request: ModelRequest, cancel: CancelToken) -> None:
        if self._has_asked:
            return
        model = self._endpoint.model
        found = wait_for(in_background(lambda: _ask(self._endpoint), "window"), cancel)
        self._has_asked = True
        if found:
            server, self.window = found
            self.to_raise, self.cuts = server.to_raise, server.cuts
            if self.window < CRAMPED:
                request.tell(
                    f"{server.title} gives {model} a window of only {self.window:,} tokens, so the "
                    f"conversation will be compacted often. To raise it, {self.to_raise}. Then "
                    "start sayso again with --continue."
                )

    def _check(self, size: float) -> None:
        if self.cuts and self.window and size > self.window:
            raise self._overflow()

    def _has_stopped_growing(self, base: _Count, now: _Count) -> bool:
        # A gateway's counts may leave out what it has cached, so only a likely server is judged.
        is_plain = self._endpoint.url.startswith("http:")
        quirks = known_quirks(self._endpoint.model)
        may_cut = is_plain and not self.window and Quirk.NEVER_CUT not in quirks
        if not (self.cuts or may_cut):
            return False
        added = now.estimated - base.estimated
        lags = added > 500 and now.read - base.read < added * _SPARSEST
        return lags and 1024 <= now.read < now.estimated * 0.9

    def _overflow(self) -> ModelError:
        window = f"window of {self.window:,} tokens" if self.window else "window"
        message = f"The prompt does not fit the server's {window}. To raise it, {self.to_raise}."
        return ModelError(message, overflow=True)
