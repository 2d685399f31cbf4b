"""Encodes a conversation for a request. Bytes that were sent once are reused, so none drift."""

from collections.abc import Sequence
from dataclasses import replace

from ..agent.messages import (
    Image,
    Message,
    Reasoning,
    Reply,
    Text,
    ToolCall,
    ToolResult,
    UserMessage,
)
from .adapter import Adapter, dump

IMAGE_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")
MAX_IMAGE_BASE64 = 10_000_000
IMAGE_NOTE = "[An image was left out: the model service does not accept it.]"

# Services refuse a history that starts or ends with a reply, or has two in a row.
_CONTINUE = UserMessage("Continue.")

Block = Text | Reasoning | ToolCall


class HistoryEncoder:
    def __init__(self, name: str) -> None:
        self._name = name
        self._adapter: Adapter | None = None
        self._no_native_before = 0
        self._no_images_before = 0
        self._forget()

    def _forget(self) -> None:
        self._settled: list[Message] = []
        self._turns: list[bytes] = []
        self._ids: dict[str, str] = {}
        """By a call's own id, the one under which it is sent."""

    @property
    def origin(self) -> str:
        return f"{self._adapter and self._adapter.protocol}:{self._name}"

    def encode(self, adapter: Adapter, messages: Sequence[Message]) -> list[bytes]:
        if list(messages[: len(self._settled)]) != self._settled:
            self._forget()
            self._no_native_before = self._no_images_before = 0
        if adapter is not self._adapter:
            self._forget()
            self._adapter = adapter
        inputs: list[UserMessage | ToolResult] = []
        for at in range(len(self._settled), len(messages)):
            message = messages[at]
            if isinstance(message, ToolResult):
                sent_id = self._ids.get(message.call_id, message.call_id)
                if sent_id != message.call_id:
                    message = replace(message, call_id=sent_id)
            if not isinstance(message, Reply):
                inputs.append(_sendable(message, at >= self._no_images_before))
                continue
            own = message.origin == self.origin and at >= self._no_native_before
            if blocks := [self._with_sent_id(adapter, b) for b in _replayable(message, own)]:
                reply = dump(adapter.render_reply(Reply(tuple(blocks))))[1:-1]
                self._turns += _encoded(adapter, inputs), reply
                self._settled += messages[len(self._settled) : at + 1]
                inputs = []
        return [*self._turns, _encoded(adapter, inputs)]

    def _with_sent_id(self, adapter: Adapter, block: Block) -> Block:
        if not isinstance(block, ToolCall):
            return block
        sent_id = self._ids[block.id] = adapter.call_id(block, self._ids.values())
        return block if sent_id == block.id else replace(block, id=sent_id)

    def drop_native(self, messages: Sequence[Message]) -> bool:
        """From now on, send these messages without their reasoning. False if they have none."""
        replies = (m for m in messages[self._no_native_before :] if isinstance(m, Reply))
        found = any(b.native for r in replies if r.origin == self.origin for b in r.blocks)
        if found:
            self._forget()
            self._no_native_before = len(messages)
        return found

    def drop_images(self, messages: Sequence[Message]) -> bool:
        """From now on, send these messages without their images. False if they have none."""
        rest = messages[self._no_images_before :]
        found = any(m.images for m in rest if not isinstance(m, Reply))
        if found:
            self._forget()
            self._no_images_before = len(messages)
        return found


def _encoded(adapter: Adapter, inputs: list[UserMessage | ToolResult]) -> bytes:
    return dump(adapter.render_inputs(inputs or [_CONTINUE]))[1:-1]


def _sendable(message: UserMessage | ToolResult, with_images: bool) -> UserMessage | ToolResult:
    if not message.images and message.text.strip():
        return message
    images = tuple(image for image in message.images if with_images and _acceptable(image))
    text = message.text
    if len(images) < len(message.images):
        text = f"{text}\n{IMAGE_NOTE}".lstrip("\n")
    elif not text.strip():
        text = "(see the image)" if images else "(empty)"
    return replace(message, text=text, images=images)


def _acceptable(image: Image) -> bool:
    return image.media_type in IMAGE_TYPES and 0 < len(image.base64) <= MAX_IMAGE_BASE64


def _replayable(reply: Reply, own: bool) -> list[Block]:
    blocks = [
        block
        for block in (reply.blocks if own else (replace(b, native={}) for b in reply.blocks))
        if not (isinstance(block, Text) and not block.text.strip())
        and not (isinstance(block, Reasoning) and not block.native)
    ]
    while blocks and isinstance(blocks[-1], Reasoning):
        blocks.pop()
    return blocks
