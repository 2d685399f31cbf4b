"""The OpenAI Responses protocol, with nothing stored at the service."""

from ..agent.messages import Image, Json, Reasoning, Reply, Text, ToolCall, ToolResult, Usage
from ..agent.provider import DeltaKind, ModelRequest
from .adapter import (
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
    mend,
    mended,
    prompt_cache_key,
    read_call,
    written,
)
from .choice import ModelChoice
from .failures import Refusal
from .quirks import Quirk, Quirks, reasons, refused_fields

_DELTAS: dict[str, tuple[str, DeltaKind | None]] = {
    "response.output_text.delta": ("message", "text"),
    "response.refusal.delta": ("message", "text"),
    "response.reasoning_summary_text.delta": ("reasoning", "reasoning"),
    "response.reasoning_text.delta": ("reasoning", "reasoning"),
    "response.function_call_arguments.delta": ("function_call", None),
}


class Responses(Adapter):
    protocol = "responses"
    path = "/responses"

    def __init__(self, model: str, choice: ModelChoice, quirks: Quirks) -> None:
        # Here `reasoning` is the user's effort, which is never dropped in silence.
        self._refused = refused_fields(quirks) - {"reasoning"}
        self.headers: dict[str, str] = {}
        self._fields: Json = {"model": model, "stream": True, "store": False}
        if choice.max_output_tokens:
            self._fields["max_output_tokens"] = choice.max_output_tokens
        if reasons(model) or choice.effort:
            effort = {"effort": choice.effort} if choice.effort else {}
            summary = {} if Quirk.NO_SUMMARIES in quirks else {"summary": "auto"}
            self._fields["reasoning"] = summary | effort
            self._fields["include"] = ["reasoning.encrypted_content"]

    def render_inputs(self, inputs: Inputs) -> list[Json]:
        items: list[Json] = []
        for message in inputs:
            content = [{"type": "input_text", "text": message.text}, *map(_image, message.images)]
            if isinstance(message, ToolResult):
                output = content if message.images else message.text
                item = {"type": "function_call_output", "call_id": message.call_id}
                items.append({**item, "output": output})
            else:
                items.append({"type": "message", "role": "user", "content": content})
        return items

    def render_reply(self, reply: Reply) -> list[Json]:
        return [_item(block) for block in reply.blocks]

    def body(self, request: ModelRequest, turns: list[bytes]) -> bytes:
        fields = dict(self._fields)
        if request.system:
            fields["instructions"] = request.system
        if request.cache_key:
            fields["prompt_cache_key"] = prompt_cache_key(request.cache_key)
        if request.tools:
            # Strict mode would demand that every argument be required.
            fields["tools"] = [
                {
                    "type": "function",
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.input_schema,
                    "strict": False,
                }
                for tool in request.tools
            ]
            if not request.may_call_tools:
                fields["tool_choice"] = "none"
        return body_with(
            {k: v for k, v in fields.items() if k not in self._refused}, "input", turns
        )

    def reader(self) -> "ResponsesReader":
        return ResponsesReader()


def _image(image: Image) -> Json:
    return {"type": "input_image", "image_url": data_url(image), "detail": "auto"}


def _item(block: Text | Reasoning | ToolCall) -> Json:
    if isinstance(block, Reasoning):
        return block.native
    if isinstance(block, ToolCall):
        return {"type": "function_call", **block.native, "call_id": block.id, **as_function(block)}
    message: Json = {"type": "message", "role": "assistant", **block.native}
    if "id" not in message:
        return message | {"content": block.text}
    part: Json = {"type": "output_text", "text": block.text, "annotations": []}
    return message | {"status": "completed", "content": [part]}


class ResponsesReader(Reader):
    def __init__(self) -> None:
        self._items: list[tuple[Json, list[str]]] = []
        self._open: dict[object, tuple[Json, list[str]]] = {}
        self._response: Json = {}
        self._cut = False

    def feed(self, event: Json) -> Deltas | None:
        name, index = event.get("type", ""), event.get("output_index")
        if name in _DELTAS:
            if not (text := event.get("delta")):
                return None
            item_type, kind = _DELTAS[name]
            (self._open.get(index) or self._add(index, {"type": item_type}))[1].append(text)
            return [(kind, text)] if kind else ()
        match name:
            case "response.output_item.added":
                item, _ = self._add(index, event["item"])
                if item["type"] == "function_call":
                    return [("call", str(item.get("name") or ""))]
            case "response.output_item.done":
                (self._open.get(index) or self._add(index, {}))[0].update(event["item"])
                del self._open[index]
            case "response.reasoning_summary_part.added" if event.get("summary_index"):
                return [("reasoning", "\n\n")]
            case "response.completed" | "response.incomplete":
                self._response = event["response"]
                self._cut = name == "response.incomplete"
                self.whole = self.ended = True
            case "response.failed":
                raise Refusal(event["response"].get("error"))
            case _:
                return None
        return ()

    def _add(self, index: object, item: Json) -> tuple[Json, list[str]]:
        self._items.append((item, []))
        self._open[index] = self._items[-1]
        return self._items[-1]

    def reply(self) -> Reply:
        stop: Stop = (
            "length" if self._cut or self._response.get("status") == "incomplete" else "done"
        )
        if reason := as_object(self._response.get("incomplete_details")).get("reason"):
            stop = "refusal" if reason == "content_filter" else "length"
        output: list[Json] = self._response.get("output") or []
        items = self._items
        if len(output) > len(items):  # Some servers stream only part of what they return.
            items = [(item, list[str]()) for item in output]
        blocks: list[Text | Reasoning | ToolCall] = []
        for item, pieces in items:
            streamed = "".join(pieces)
            native = mended({name: item[name] for name in ("id", "phase") if item.get(name)})
            if item["type"] == "message":
                if text := mend(_texts(item.get("content"), "") or streamed):
                    blocks.append(Text(text, native))
            elif item["type"] == "reasoning":
                text = _texts(item.get("summary") or item.get("content"), "\n\n") or streamed
                # An id alone points to nothing, as nothing is stored.
                replayable = item.get("encrypted_content") or item.get("content")
                kept = {k: v for k, v in item.items() if k != "status" and v is not None}
                blocks.append(Reasoning(mend(text), mended(kept) if replayable else {}))
            elif item["type"] == "function_call":
                text = item.get("arguments") or streamed
                cut = stop != "done" and item is items[-1][0]
                blocks.append(
                    read_call(item.get("call_id"), item.get("name"), text, native, cut=cut)
                )
        tokens = self._response.get("usage")
        usage = Usage(
            count(tokens, "input_tokens"),
            written(tokens, "input_tokens", "output_tokens"),
            count(tokens, "input_tokens_details", "cached_tokens"),
            count(tokens, "input_tokens_details", "cache_write_tokens"),
        )
        return Reply(tuple(blocks), usage=usage, stop=stop)


def _texts(parts: list[Json] | None, separator: str) -> str:
    return separator.join(part.get("text") or part.get("refusal") or "" for part in parts or ())
