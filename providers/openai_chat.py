"""The Chat Completions protocol, in the form that most compatible servers accept."""

import hashlib
import itertools
import json
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import cast

from ..agent.messages import Json, Reasoning, Reply, Text, ToolCall, ToolResult, Usage
from ..agent.provider import DeltaKind, ModelRequest
from .adapter import (
    DONE,
    Adapter,
    Deltas,
    Inputs,
    Reader,
    Stop,
    as_function,
    as_object,
    body_with,
    count,
    data_url,
    dump,
    mend,
    mended,
    prompt_cache_key,
    read_call,
    safe_name,
    with_cache_mark,
    written,
)
from .choice import Endpoint, ModelChoice
from .failures import Refusal
from .quirks import Quirk, Quirks, reasons, refused_fields

_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_text")
_STOPS: dict[Stop, str] = {
    "malformed": Quirk.BAD_CALL.value.says,
    "length": "length|max_.*tokens|context_window",
    "refusal": "content_filter|safety|sensitive|recitation|prohibited|blocklist|refusal",
}
"""Patterns of the reasons that services give. Gateways pass on those of the model's maker."""
_BROKEN = re.compile("error|insufficient_system_resource|abort")
_NUMBERED_ID = re.compile(r"\s*[\w.-]+:\d+")
_BRIDGE = {"role": "assistant", "content": "I have the results."}
# Google's documented stand-in, for a call that its model did not make.
_UNSIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}


@dataclass(slots=True)
class _Call:
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list[str])
    native: Json = field(default_factory=Json)
    named_again: bool = False

    def is_whole(self) -> bool:
        if not self.pieces or not self.pieces[-1].rstrip().endswith("}"):
            return False
        try:
            json.loads("".join(self.pieces))
        except (ValueError, RecursionError):
            return False
        return True


class ChatReader(Reader):
    """Reads a stream by what it holds, since servers get indexes, ids and reasons wrong."""

    def __init__(self, keeps_ids: bool) -> None:
        self._keeps_ids = keeps_ids
        self._text: list[str] = []
        self._shown_reasoning: list[str] = []
        self._reasoning: dict[str, list[str]] = {}
        self._details: list[Json] = []
        self._extra: Json = {}
        self._calls: list[_Call] = []
        self._by_index: dict[object, _Call] = {}
        self._usage: Json = {}
        self._stop: Stop = "done"

    def feed(self, event: Json) -> Deltas | None:
        if event.get("type") == DONE:
            self.whole = self.whole or bool(self._text or self._calls)
            self.ended = True
            return ()
        self._usage = (
            event.get("usage") or as_object(event.get("x_groq")).get("usage") or self._usage
        )
        deltas: list[tuple[DeltaKind, str]] = []
        if total := count(event, "prompt_progress", "total"):
            share = count(event, "prompt_progress", "processed") / total
            deltas.append(("status", f"reading the prompt, {share:.0%}"))
        if not event.get("choices"):
            return deltas or None
        choice: Json = event["choices"][0]
        self._usage = choice.get("usage") or self._usage
        if reason := choice.get("finish_reason"):
            said = f"{reason} {choice.get('native_finish_reason')}".lower()
            stops: list[Stop] = [stop for stop, words in _STOPS.items() if re.search(words, said)]
            self._stop = stops[0] if stops else "done"
            if self._stop == "done" and _BROKEN.search(reason):
                raise Refusal(choice.get("error") or reason)
            self.whole = True
        delta: Json = choice.get("delta") or choice.get("message") or {}
        if thought := self._think(delta):
            self._shown_reasoning.append(thought)
            deltas.append(("reasoning", thought))
        if text := _text_of(delta.get("content")) or delta.get("refusal"):
            self._text.append(text)
            deltas.append(("text", text))
        for entry in delta.get("tool_calls") or ():
            if name := self._take_call(entry):
                deltas.append(("call", name))
        if extra := delta.get("extra_content"):
            self._extra = {"extra_content": extra}
        progress = deltas or reason or delta.get("tool_calls") or delta.get("reasoning_details")
        return deltas if progress else None

    def _think(self, delta: Json) -> str:
        """Keeps every reasoning field, but returns the text once: servers send it in several."""
        shown = ""
        for name in _REASONING_FIELDS:
            if isinstance(text := delta.get(name), str):
                self._reasoning.setdefault(name, []).append(text)
                shown = shown or text
        details: list[Json] = delta.get("reasoning_details") or []
        self._details += details
        if isinstance(parts := delta.get("content"), list):  # Mistral's form.
            shown += "".join(_text_of(part.get("thinking")) for part in cast(list[Json], parts))
        return shown or "".join(d.get("text") or d.get("summary") or "" for d in details)

    def _take_call(self, entry: Json) -> str:
        """Returns the tool's name if a call begins here."""
        function = as_object(entry.get("function"))
        id, name = str(entry.get("id") or ""), str(function.get("name") or "")
        arguments = function.get("arguments")
        piece = arguments if isinstance(arguments, str | None) else json.dumps(arguments)
        call = self._continued(entry.get("index"), id, name)
        if call and call.name and name:
            call.named_again = True
        if call and call.named_again and piece and piece.lstrip()[:1] == "{" and call.is_whole():
            id, name, call = id or call.id, call.name, None
        if call is None:
            call = _Call()
            self._calls.append(call)
        self._by_index[entry.get("index")] = call
        begins = "" if call.name else name
        call.id, call.name = call.id or id, call.name or name
        if piece:
            call.pieces.append(piece)
        if extra := entry.get("extra_content"):
            call.native = {"extra_content": extra}
        return begins

    def _continued(self, index: object, id: str, name: str) -> _Call | None:
        call = self._by_index.get(index)
        if call is None:
            return self._calls[-1] if self._calls and not id and not name else None
        if id and call.id and id != call.id:
            if name:
                return None
            return next((other for other in reversed(self._calls) if other.id == id), call)
        return None if name and call.name and name != call.name else call

    def reply(self) -> Reply:
        stop = self._stop
        blocks: list[Text | Reasoning | ToolCall] = []
        native: Json = {name: "".join(pieces) for name, pieces in self._reasoning.items()}
        if self._details:
            native["reasoning_details"] = _joined(self._details)
        if native or self._extra or self._shown_reasoning:
            shown = mend("".join(self._shown_reasoning))
            blocks.append(Reasoning(shown, mended(native | self._extra)))
        if self._text:
            blocks.append(Text(mend("".join(self._text))))
        for call in self._calls:
            if (call.name or call.pieces) and stop != "malformed":
                cut = stop != "done" and call is self._calls[-1]
                if call.id and (self._keeps_ids or _NUMBERED_ID.fullmatch(call.id)):
                    call.native["id"] = call.id  # The loop may give it another.
                text = "".join(call.pieces)
                blocks.append(read_call(call.id, call.name, text, call.native, cut=cut))
        usage = Usage(
            count(self._usage, "prompt_tokens"),
            written(self._usage, "prompt_tokens", "completion_tokens"),
            count(self._usage, "prompt_tokens_details", "cached_tokens")
            or count(self._usage, "prompt_cache_hit_tokens")
            or count(self._usage, "cached_tokens"),
            count(self._usage, "prompt_tokens_details", "cache_write_tokens")
            or count(self._usage, "cache_creation_input_tokens"),
        )
        return Reply(tuple(blocks), usage=usage, stop=stop)


def _text_of(content: str | list[Json] | None) -> str:
    if isinstance(content, str):
        return content
    return "".join(part.get("text") or "" for part in content or ())


def _joined(fragments: list[Json]) -> list[Json]:
    """OpenRouter streams each reasoning block in fragments, and checks it as a whole."""
    blocks: list[Json] = []
    for fragment in fragments:
        last = blocks[-1] if blocks else {}
        name = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(
            fragment.get("type", "")
        )
        same = all(last.get(key) == fragment.get(key) for key in ("type", "index"))
        if name and same and not last.get("signature"):
            text = (last.get(name) or "") + (fragment.get(name) or "")
            last |= {key: value for key, value in fragment.items() if value} | {name: text}
        else:
            blocks.append(dict(fragment))
    return blocks


class Chat(Adapter):
    protocol = "chat"
    path = "/chat/completions"

    def __init__(self, model: str, choice: ModelChoice, endpoint: Endpoint, quirks: Quirks) -> None:
        self.headers: dict[str, str] = {}
        self._quirks, self._refused = quirks, refused_fields(quirks)
        self._is_official = endpoint.is_official
        self._fields: Json = {"model": model, "stream": True}
        self._fields["stream_options"] = {"include_usage": True}
        if endpoint.is_local:
            # llama.cpp then reports on a long prompt, which would otherwise look like a stall.
            self._fields["return_progress"] = True
        if choice.max_output_tokens:
            newer = endpoint.is_official or reasons(model) or Quirk.NEWER_OUTPUT_LIMIT in quirks
            limit = "max_completion_tokens" if newer else "max_tokens"
            self._fields[limit] = choice.max_output_tokens
        if choice.effort:
            self._fields["reasoning_effort"] = choice.effort

    def call_id(self, call: ToolCall, taken: Collection[str]) -> str:
        if Quirk.SHORT_IDS in self._quirks and not re.fullmatch("[a-zA-Z0-9]{9}", call.id):
            return hashlib.sha256(call.id.encode()).hexdigest()[:9]
        if (own := call.native.get("id")) and own not in taken:
            return own
        if not own and Quirk.NUMBERED_IDS not in self._quirks:
            return call.id
        ids = (f"functions.{safe_name(call.name)}:{n}" for n in itertools.count(len(taken)))
        return next(id for id in ids if id not in taken)

    def render_inputs(self, inputs: Inputs) -> list[Json]:
        messages: list[Json] = []
        parts: list[Json] = []
        for message in inputs:
            if not isinstance(message, ToolResult):
                parts.append({"type": "text", "text": message.text})
            else:
                result = {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
                messages.append(result)
                if message.images:  # A tool message holds text only.
                    parts.append({"type": "text", "text": f"From the call {message.call_id}:"})
            for image in message.images:
                parts.append({"type": "image_url", "image_url": {"url": data_url(image)}})
        if messages and parts and Quirk.REPLY_AFTER_RESULTS in self._quirks:
            messages.append(_BRIDGE)
        # Many chat templates refuse two user messages in a row, or a list where text would do.
        if any(message.images for message in inputs):
            messages.append({"role": "user", "content": parts})
        elif parts:
            messages.append({"role": "user", "content": "\n\n".join(p["text"] for p in parts)})
        return messages

    def render_reply(self, reply: Reply) -> list[Json]:
        message: Json = {"role": "assistant", "content": reply.text}
        if reply.calls:
            message["tool_calls"] = [self._call(call) for call in reply.calls]
        for block in reply.blocks:
            if isinstance(block, Reasoning):
                message |= block.native
        message["content"] = message.pop("thought", "") + reply.text
        if not message["content"] and Quirk.NO_EMPTY_CONTENT in self._quirks:
            message["content"] = None
        if reply.calls and Quirk.REASONED_CALLS in self._quirks:
            # Some take an empty one for none.
            message["reasoning_content"] = message.get("reasoning_content") or " "
        return [self._accepted(message)]

    def _call(self, call: ToolCall) -> Json:
        native = (_UNSIGNED if Quirk.SIGNED_CALLS in self._quirks else {}) | call.native
        fields = {"id": call.id, "type": "function", "function": as_function(call)}
        return self._accepted(native | fields)

    def _accepted(self, fields: Json) -> Json:
        return {name: value for name, value in fields.items() if name not in self._refused}

    def body(self, request: ModelRequest, turns: list[bytes]) -> bytes:
        fields = dict(self._fields)
        if self._is_official and request.cache_key:
            fields["prompt_cache_key"] = prompt_cache_key(request.cache_key)
        if request.tools:
            functions = [
                {"name": t.name, "description": t.description, "parameters": t.input_schema}
                for t in request.tools
            ]
            fields["tools"] = [{"type": "function", "function": f} for f in functions]
            if not request.may_call_tools:
                fields["tool_choice"] = "none"
            if self._quirks >= {Quirk.TOOLS_NEED_RESPONSES, Quirk.ONLY_CHAT}:
                fields["reasoning_effort"] = "none"
        system = [dump({"role": "system", "content": request.system})] if request.system else []
        turns = system + turns
        if Quirk.CACHES_ONLY_MARKED in self._quirks and Quirk.NO_CACHE_MARKS not in self._quirks:
            # The system prompt, the last request's end and this one's.
            marked = {0, max(len(turns) - 3, 0), len(turns) - 1}
            turns = [with_cache_mark(t) if at in marked else t for at, t in enumerate(turns)]
        return body_with(self._accepted(fields), "messages", turns)

    def reader(self) -> ChatReader:
        return ChatReader(keeps_ids=Quirk.NUMBERED_IDS in self._quirks)
