"""The protocol's content blocks, both ways: a prompt from the editor, and text and diffs for it.

An editor renders Markdown, so what is not must be quoted.
"""

import base64
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal
from urllib.parse import unquote, urlsplit

from acp import schema
from pydantic import Field

from ...agent.events import NoteAdded, PromptSubmitted
from ...agent.messages import Image
from ...tools.files.images import read_image
from ...tools.files.reading import USUAL_BYTES, is_pdf, read_pdf
from ...tools.mentions import spelled
from ...widgets.text.sanitize import one_line, sanitize, stand_ins
from ...workspace.cancel import CancelToken
from ...workspace.changeset import File
from ...workspace.diff import FileDiff, display_name
from ...workspace.errors import SaysoError
from ...workspace.wording import code_block
from ..terminal.review_lines import every_line, heading

MAX_DIFF_CHARACTERS = 2_000_000
"""The protocol's diff is both whole texts. Past this, only the hunks are sent."""

Content = (
    schema.ContentToolCallContent
    | schema.FileEditToolCallContent
    | schema.TerminalToolCallContent
    | schema.ToolCallContentSession
)

MAX_PROMPT_CHARACTERS = 4_000_000
MAX_IMAGES = 20

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)


class _NewFile(schema.FileEditToolCallContent):
    """A diff with `"oldText": null`, without which some editors show no content.

    The library leaves out every null, but always sends a field that has one possible value.
    """

    old_text: Literal[None] = Field(None, alias="oldText")  # pyright: ignore[reportIncompatibleVariableOverride]


def text_block(text: str) -> schema.TextContentBlock:
    # Half a surrogate pair makes a strict parser refuse the whole message.
    return schema.TextContentBlock(type="text", text=text.encode(errors="replace").decode())


def markdown(text: str) -> Content:
    return schema.ContentToolCallContent(type="content", content=text_block(text))


def escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&~|#$]", r"\\\g<0>", one_line(text))


def fenced(text: str, language: str = "", *, strict: bool = False) -> str:
    return code_block(sanitize(text, strict=strict), language)


def notice(text: str, level: str = "info") -> schema.AgentMessageChunk:
    """sayso's own words, set apart from the model's."""
    label = "sayso" if level == "info" else f"sayso, {level}"
    body = f"\n\n{fenced(text)}" if "\n" in text else f" {escaped(text)}"
    return message(f"\n\n**{label}:**{body}\n\n")


def message(text: str) -> schema.AgentMessageChunk:
    return schema.AgentMessageChunk(session_update="agent_message_chunk", content=text_block(text))


def diff_contents(diffs: Iterable[FileDiff]) -> list[Content]:
    """Whatever two texts cannot show is said in words."""
    contents: list[Content] = []
    for diff in diffs:
        old, new = "".join(diff.old_lines), "".join(diff.new_lines)
        if diff.notes not in ((), ("new file",)) or not diff.hunks:
            contents.append(markdown(escaped(heading(diff))))
        if hidden := _hidden_in(diff):
            words = f"New lines of {diff.name} hold characters that may not show: {hidden}"
            contents.append(markdown(escaped(words)))
        if len(old) + len(new) > MAX_DIFF_CHARACTERS:
            contents.append(markdown(fenced("\n".join(every_line([diff])), "diff")))
        elif diff.hunks:
            path = text_block(diff.change.path).text
            if isinstance(diff.change.before, File):
                contents.append(
                    schema.FileEditToolCallContent(path=path, old_text=old, new_text=new)
                )
            else:
                contents.append(_NewFile(path=path, new_text=new, oldText=None))
    return contents


def locations(diffs: Iterable[FileDiff]) -> list[schema.ToolCallLocation]:
    return [
        schema.ToolCallLocation(
            path=text_block(diff.change.path).text,
            line=diff.hunks[0][0].new.start + 1 if diff.hunks else None,
        )
        for diff in diffs
    ]


def _hidden_in(diff: FileDiff) -> str:
    added = (diff.new_lines[index] for hunk in diff.hunks for run in hunk for index in run.new)
    lines = (line.removesuffix("\n").removesuffix("\r") for line in added)
    return " ".join(sorted({shown for line in lines for _, shown in stand_ins(line, strict=True)}))


def read_prompt(
    blocks: list[Block], project: Path, cancel: CancelToken
) -> tuple[PromptSubmitted, list[NoteAdded]]:
    """A linked file becomes a mention. An embedded one is a note, so no `@` in it is followed."""
    text, notes, pictures = list[str](), list[NoteAdded](), list[str]()
    typed: list[str] = []
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                text.append(block.text)
                typed.append(block.text)
            case schema.ImageContentBlock():
                pictures.append(block.data)
            case schema.ResourceContentBlock():
                name, lines = _file_in(block.uri, project)
                text.append(f"{spelled(name)}{lines}" if name else block.uri)
                typed.append(text[-1] if name else "\n")
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as it):
                text.append(name := "".join(_file_in(it.uri, project)) or it.uri)
                typed.append("\n")
                notes.append(NoteAdded(f"The user attached {name}:\n{it.text}"))
            case schema.EmbeddedResourceContentBlock(resource=schema.BlobResourceContents() as it):
                if not is_pdf(data := _decoded(it.blob)):
                    pictures.append(it.blob)
                    continue
                text.append(name := _file_in(it.uri, project)[0] or it.uri)
                typed.append("\n")
                pages = read_pdf(data, 1, None, USUAL_BYTES, cancel).text
                notes.append(NoteAdded(f"The user attached {name}:\n{pages}"))
            case _:
                raise SaysoError("A prompt can hold text, files and images, but no audio.")
    if sum(map(len, text)) + sum(len(note.text) for note in notes) > MAX_PROMPT_CHARACTERS:
        raise SaysoError(f"The prompt is over the limit of {MAX_PROMPT_CHARACTERS:,} characters.")
    if len(pictures) > MAX_IMAGES:
        raise SaysoError(f"A prompt takes {MAX_IMAGES} images at most.")
    words = _joined(text).strip() or "(See the image.)" * bool(pictures)
    if not words:
        raise SaysoError("The prompt is empty.")
    return PromptSubmitted(words, tuple(map(_image, pictures)), _joined(typed).strip()), notes


def _joined(pieces: list[str]) -> str:
    """With a space between any two that have none, so that a mention stands alone."""
    pieces = [piece for piece in pieces if piece]
    return "".join(
        piece + " " * bool(piece[-1].strip() and following[0].strip())
        for piece, following in zip(pieces, [*pieces[1:], " "], strict=False)
    )


def _file_in(uri: str, project: Path) -> tuple[str, str]:
    """The file's name, and its lines as a mention has them. Both empty for another kind of URI."""
    if not uri.startswith(("file:///", "file://localhost/")):
        return "", ""
    parts = urlsplit(uri)
    lines = f"#{parts.fragment.replace(':', '-')}" if parts.fragment.startswith("L") else ""
    return display_name(unquote(parts.path), project), lines


def _decoded(encoded: str) -> bytes:
    try:
        return base64.b64decode(encoded)
    except ValueError:
        raise SaysoError("An attachment is not valid base64.") from None


def _image(encoded: str) -> Image:
    if not (picture := read_image(_decoded(encoded))):
        raise SaysoError("An attachment is neither text nor a PDF, PNG, JPEG, GIF or WebP.")
    return picture.images[0]
