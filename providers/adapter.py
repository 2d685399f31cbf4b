"""The interface of a protocol's adapter, and the forgiving JSON helpers that adapters share."""

import hashlib
import json
import re
from collections.abc import Collection, Sequence
from typing import Any, Literal, Protocol, cast

from ..agent.messages import Image, Json, Reply, ToolCall, ToolResult, UserMessage
from ..agent.provider import DeltaKind, ModelRequest

MAX_ARGUMENT_DEPTH = 64
CACHE_MARK = {"type": "ephemeral"}

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def mend(text: str) -> str:
    """Join surrogate pairs that arrived in halves, and replace the halves that stay alone."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def dump(value: object) -> bytes:
    text = _encode(value)
    try:
        return text.encode()
    except UnicodeEncodeError:
        return mend(text).encode()


def mended(native: Json) -> Json:
    return json.loads(dump(native))


def body_with(fields: Json, name: str, items: list[bytes]) -> bytes:
    """An object of `fields` and one more, a list whose items are already encoded."""
    return b'%s,"%s":[%s]}' % (dump(fields)[:-1], name.encode(), b",".join(items))


def with_cache_mark(turn: bytes) -> bytes:
    """Encoded messages, with the end of the last one marked for Claude's cache."""
    messages = json.loads(b"[%s]" % turn)
    last: Json = messages[-1]
    content = last["content"]
    blocks: list[Json] = (
        [{"type": "text", "text": content}] if isinstance(content, str) else content
    )
    last["content"] = [*blocks[:-1], {**blocks[-1], "cache_control": CACHE_MARK}]
    return dump(messages)[1:-1]


def as_object(value: object) -> Json:
    return cast(Json, value) if isinstance(value, dict) else {}


def count(usage: object, *path: str) -> int:
    """A number in a usage report, any part of which may be missing or null."""
    for name in path:
        usage = as_object(usage).get(name)
    return usage if type(usage) is int else 0


def written(usage: object, read: str, name: str) -> int:
    """Some services count the tokens of reasoning only in the total."""
    beyond = count(usage, "total_tokens") - count(usage, read) if count(usage, read) else 0
    return max(count(usage, name), beyond)


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.base64}"


def safe_name(name: str) -> str:
    """A model can call any name at all, but the services refuse most of them in a history."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", name)[:64] or "unnamed"


def prompt_cache_key(cache_key: str) -> str:
    """Within OpenAI's 64 characters, whatever the conversation's key is."""
    return hashlib.sha256(cache_key.encode(errors="replace")).hexdigest()[:32]


def as_function(call: ToolCall) -> Json:
    """A call's name and arguments, as both of OpenAI's protocols write them."""
    return {"name": safe_name(call.name), "arguments": _encode(call.arguments)}


def read_call(id: object, name: object, text: str, native: Json, *, cut: bool) -> ToolCall:
    """`cut` says that the reply was stopped during this call. Arguments are never repaired."""
    arguments: Json = {}
    problem = None
    try:
        arguments = _read_arguments(mend(text) if text.strip() or cut else "{}")
    except (ValueError, RecursionError) as error:
        if cut:
            problem = "The reply was cut off before the arguments ended. Send less in one call."
        else:
            problem = f"The arguments are cut short or not valid JSON ({error}). Send them again."
    return ToolCall(mend(str(id or "")), mend(str(name or "")), arguments, problem, mended(native))


def _read_arguments(text: str) -> Json:
    value: object = json.loads(text)
    if value is not None and not isinstance(value, dict):
        raise ValueError("they must be an object")
    arguments = as_object(cast(object, value))
    level: list[Any] = [arguments]
    for _ in range(MAX_ARGUMENT_DEPTH + 1):
        level = [child for node in level for child in _children(node)]
    if level:
        raise ValueError(f"they nest deeper than {MAX_ARGUMENT_DEPTH} levels")
    # Python reads NaN and lone surrogates, which no service would take back.
    json.dumps(arguments, ensure_ascii=False, allow_nan=False).encode()
    return arguments


def _children(node: object) -> list[Any]:
    if isinstance(node, list):
        return cast(list[Any], node)
    return list(as_object(node).values())


DONE = "[DONE]"
"""The type given to the closing line of a Chat Completions stream, which is not JSON."""

Stop = Literal["done", "length", "refusal", "pause", "malformed"]
Deltas = Sequence[tuple[DeltaKind, str]]
Inputs = Sequence[UserMessage | ToolResult]


class Reader(Protocol):
    whole: bool = False
    """The service has said why the reply stopped, so nothing of it is missing."""
    ended: bool = False
    """No further event matters."""

    def feed(self, event: Json) -> Deltas | None:
        """What the event adds for the screen, or None if it is no progress, as with a ping."""
        ...

    def reply(self) -> Reply: ...


class Adapter(Protocol):
    protocol: str
    path: str
    headers: dict[str, str]

    def call_id(self, call: ToolCall, taken: Collection[str]) -> str:
        """The id under which a call is sent, after those that are `taken`."""
        return call.id

    def render_inputs(self, inputs: Inputs) -> list[Json]:
        """All that lies between two replies: results first, then what the user said."""
        ...

    def render_reply(self, reply: Reply) -> list[Json]:
        """The reply ends in a text or a call, has no blank text, and no foreign native part."""
        ...

    def body(self, request: ModelRequest, turns: list[bytes]) -> bytes:
        """`turns` are the encoded inputs and replies in alternation, inputs first and last."""
        ...

    def reader(self) -> Reader: ...
