"""An editor's content blocks as a prompt, and the notes that go with it."""

import base64
from pathlib import Path
from urllib.parse import unquote, urlsplit

from acp import schema

from ...agent.events import NoteAdded, PromptSubmitted
from ...agent.messages import Image
from ...tools.files.images import read_image
from ...tools.files.reading import USUAL_BYTES, is_pdf, read_pdf
from ...tools.mentions import spelled
from ...workspace.cancel import CancelToken
from ...workspace.diff import display_name
from ...workspace.errors import SaysoError

MAX_CHARACTERS = 4_000_000
MAX_IMAGES = 20

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)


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
    if sum(map(len, text)) + sum(len(note.text) for note in notes) > MAX_CHARACTERS:
        raise SaysoError(f"The prompt is over the limit of {MAX_CHARACTERS:,} characters.")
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
