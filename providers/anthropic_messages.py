"""The Anthropic Messages protocol, and the settings that each generation of Claude accepts."""

import json
import re

from ..agent.messages import Image, Json, Reasoning, Reply, Text, ToolCall, ToolResult, Usage
from ..agent.provider import DeltaKind, ModelError, ModelRequest
from .adapter import (
    CACHE_MARK,
    Adapter,
    Deltas,
    Inputs,
    Reader,
    Stop,
    as_object,
    body_with,
    count,
    mend,
    mended,
    read_call,
    safe_name,
    with_cache_mark,
)
from .choice import ModelChoice
from .quirks import Quirk, Quirks

_BINDING_BETA = "thinking-binding-controls-2026-08-01"
_BUDGETS = {"low": 2048, "medium": 8192, "high": 16_384, "xhigh": 24_576, "max": 32_768}
_LEAST_BUDGET = 1024


def settings_for(model: str, choice: ModelChoice, quirks: Quirks) -> tuple[Json, dict[str, str]]:
    """The fields and the headers that every request to this model carries."""
    version = _version(model)
    limit = choice.max_output_tokens or _output_limit(version)
    fields: Json = {"model": model, "max_tokens": limit, "stream": True}
    effort = "low" if choice.effort in ("none", "minimal") else choice.effort
    if version and version < (4, 6):
        budget = min(_BUDGETS.get(effort or "", 0), limit * 3 // 4)
        if version >= (3, 7) and choice.effort != "none" and budget >= _LEAST_BUDGET:
            fields["thinking"] = {"type": "enabled", "budget_tokens": budget}
        return fields, {}
    if effort:
        fields["output_config"] = {"effort": effort}
    if not version:
        return fields, {}
    thinking: Json = {"type": "adaptive", "display": "summarized"}
    fields["thinking"] = thinking
    binds = version >= ((5, 1) if re.search("fable|mythos", model) else (5, 5))
    if not binds or Quirk.NO_THINKING_BINDING in quirks:
        return fields, {}
    # Here a signature covers all that came before it, so a compacted history would be refused.
    thinking["block_binding"] = {"prefix_mismatch_behavior": "drop_block"}
    return fields, {"anthropic-beta": _BINDING_BETA}


def _version(model: str) -> tuple[int, int] | None:
    """From claude-opus-5-6, claude-3-7-sonnet or claude-sonnet-4-20250514 alike."""
    found = re.search(r"claude-(?:[a-z]+-)?(\d\d?)(?!\d)(?:[-.](\d\d?)(?!\d))?", model)
    return (int(found[1]), int(found[2] or 0)) if found else None


def _output_limit(version: tuple[int, int] | None) -> int:
    if version is None or version < (3, 7):
        return 8192
    return 32_000 if version < (4, 5) else 64_000


_CACHE_LOOKBACK_BLOCKS = 20
_STOPS: dict[str, Stop] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
    "pause_turn": "pause",
}
_DELTAS: dict[str, tuple[str, DeltaKind | None]] = {
    "text_delta": ("text", "text"),
    "thinking_delta": ("thinking", "reasoning"),
    "input_json_delta": ("partial_json", None),
}


class Messages(Adapter):
    protocol = "messages"
    path = "/v1/messages"

    def __init__(self, model: str, choice: ModelChoice, quirks: Quirks) -> None:
        self._fields, self.headers = settings_for(model, choice, quirks)
        self._quirks = quirks

    def render_inputs(self, inputs: Inputs) -> list[Json]:
        blocks: list[Json] = []
        for message in inputs:
            content = [{"type": "text", "text": message.text}, *map(_image, message.images)]
            if isinstance(message, ToolResult):
                result: Json = {"type": "tool_result", "tool_use_id": message.call_id}
                result["content"] = content if message.images else message.text
                blocks.append(result | {"is_error": True} if message.is_error else result)
            else:
                blocks += content
        return [{"role": "user", "content": blocks}]

    def render_reply(self, reply: Reply) -> list[Json]:
        return [{"role": "assistant", "content": [_block(block) for block in reply.blocks]}]

    def body(self, request: ModelRequest, turns: list[bytes]) -> bytes:
        fields = dict(self._fields)
        if request.tools:
            fields["tools"] = [
                {"name": t.name, "description": t.description, "input_schema": t.input_schema}
                for t in request.tools
            ]
            if not request.may_call_tools:
                fields["tool_choice"] = {"type": "none"}
        marks = Quirk.NO_CACHE_MARKS not in self._quirks
        if request.system.strip():
            # A mark of its own lets new sessions and compacted ones reuse this much.
            mark = {"cache_control": CACHE_MARK} if marks else {}
            fields["system"] = [{"type": "text", "text": request.system, **mark}]
        if marks and len(turns) > 2 and _new_blocks(request) >= _CACHE_LOOKBACK_BLOCKS:
            # The last request's end is out of the service's sight, so point to it.
            turns = [*turns[:-3], with_cache_mark(turns[-3]), *turns[-2:]]
        if marks and Quirk.CACHE_MARK_ON_BLOCK in self._quirks:
            turns = [*turns[:-1], with_cache_mark(turns[-1])]
        elif marks:
            fields["cache_control"] = CACHE_MARK
        return body_with(fields, "messages", turns)

    def reader(self) -> "MessagesReader":
        return MessagesReader()


def _new_blocks(request: ModelRequest) -> int:
    blocks = 0
    for message in reversed(request.messages):
        if isinstance(message, Reply):
            return blocks + len(message.blocks)
        blocks += 1 + len(message.images)
    return blocks


def _image(image: Image) -> Json:
    source = {"type": "base64", "media_type": image.media_type, "data": image.base64}
    return {"type": "image", "source": source}


def _block(block: Text | Reasoning | ToolCall) -> Json:
    if isinstance(block, Text):
        return {"type": "text", "text": block.text}
    if isinstance(block, Reasoning):
        return block.native
    name = safe_name(block.name)
    return {"type": "tool_use", "id": block.id, "name": name, "input": block.arguments}


class MessagesReader(Reader):
    def __init__(self) -> None:
        self._blocks: list[tuple[Json, list[str]]] = []
        self._by_index: dict[object, tuple[Json, list[str]]] = {}
        self._usage: Json = {}
        self._stop = ""

    def feed(self, event: Json) -> Deltas | None:
        match event.get("type"):
            case "content_block_delta":
                return self._extend(event["delta"], *self._by_index[event.get("index")])
            case "content_block_start":
                return self._start(event.get("index"), event["content_block"])
            case "message_start":
                self._count(event["message"])
            case "message_delta":
                self._count(event)
                self._stop = as_object(event.get("delta")).get("stop_reason") or self._stop
                self.whole = bool(self._stop)
            case "message_stop":
                self.whole = self.whole or bool(self._blocks)
                self.ended = True
            case _:
                return None
        return ()

    def _start(self, index: object, block: Json) -> Deltas:
        text: str = block.get("text") or block.get("thinking") or ""
        self._blocks.append((block, [text]))
        self._by_index[index] = self._blocks[-1]
        if block["type"] == "tool_use":
            return [("call", str(block.get("name") or ""))]
        return [("text" if block["type"] == "text" else "reasoning", text)] if text else ()

    def _extend(self, delta: Json, block: Json, pieces: list[str]) -> Deltas | None:
        if delta["type"] == "signature_delta":
            block["signature"] = (block.get("signature") or "") + delta["signature"]
            return ()
        field, kind = _DELTAS.get(delta["type"], ("", None))
        if not (text := delta.get(field)):
            return None
        pieces.append(text)
        return [(kind, text)] if kind else ()

    def _count(self, holder: Json) -> None:
        self._usage |= {name: n for name, n in as_object(holder.get("usage")).items() if n}

    def reply(self) -> Reply:
        if self._stop == "schema_enforcement_failed":
            raise ModelError("The model's reply did not fit a tool's schema.", retryable=True)
        stop: Stop = _STOPS.get(self._stop, "done")
        blocks: list[Text | Reasoning | ToolCall] = []
        for block, pieces in self._blocks:
            text = mend("".join(pieces))
            if block["type"] == "text" and text:
                blocks.append(Text(text))
            elif block["type"] == "thinking":
                signature = block.get("signature")
                native = {"type": "thinking", "thinking": text, "signature": signature}
                blocks.append(Reasoning(text, mended(native) if signature else {}))
            elif block["type"] == "redacted_thinking":
                blocks.append(Reasoning("", mended(block)))
            elif block["type"] == "tool_use":
                text = text or (json.dumps(block["input"]) if block.get("input") else "")
                cut = stop in ("length", "refusal") and block is self._blocks[-1][0]
                blocks.append(read_call(block.get("id"), block.get("name"), text, {}, cut=cut))
        names = "input", "output", "cache_read_input", "cache_creation_input"
        fresh, output, read, cached = (count(self._usage, f"{name}_tokens") for name in names)
        usage = Usage(fresh + read + cached, output, read, cached)
        return Reply(tuple(blocks), usage=usage, stop=stop)
