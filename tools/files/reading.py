"""read_file: a page of numbered lines, a picture, or the text of a PDF."""

import io
import json
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...agent.calls.tool import Result, ToolContext, tool
from ...workspace.blobs import MAX_BLOB_BYTES, blob_id
from ...workspace.cancel import CancelToken
from ...workspace.errors import SaysoError
from ...workspace.files.textfile import NotText, decode, line_feeds, utf8_blocks
from ...workspace.processes.piped import run_piped
from ...workspace.wording import count
from .images import read_image
from .messages import existing, size

USUAL_LINES = 2000
USUAL_BYTES = 100_000
MAX_BYTES = 1_000_000
WIDTH = 2000

_FOOTER_BYTES = 200

MAX_PDF_SECONDS = 30


@tool("read")
def read_file(path: str, context: ToolContext, offset: int = 1, limit: int | None = None) -> Result:
    """Read a text file as numbered lines, an image or a PDF. offset is the first line (PDF: page),
    limit how many (default 2000). Paths are relative to the project, or absolute."""
    if offset < 0 or (limit is not None and limit < 1):
        raise SaysoError("offset and limit count lines, from 1.")
    first = max(offset, 1)
    files = context.files
    place = existing(path, context)
    with files.open(place) as stream:
        if (length := files.tree.locate(place).stat().st_size) > MAX_BLOB_BYTES:
            if is_pdf(stream.read(100)):
                raise SaysoError(f"The PDF is over the limit of {MAX_BLOB_BYTES >> 20} MB.")
            stream.seek(0)
            try:
                return _page(utf8_blocks(stream), first, limit, None, context.cancel)
            except NotText:
                return _binary(length)
    data = files.read(place)
    context.saw(place, blob_id(data))
    if is_pdf(data):
        room = (MAX_BYTES if limit else USUAL_BYTES) - _FOOTER_BYTES
        return read_pdf(data, first, limit, room, context.cancel)
    if (file := decode(data)) is None:
        return read_image(data) or _binary(len(data))
    if not file.text:
        return Result("The file is empty.", "empty")
    text = line_feeds(file.text).encode(errors="replace")
    total = text.count(b"\n") + (not text.endswith(b"\n"))
    return _page([text], first, limit, total, context.cancel)


def _binary(length: int) -> Result:
    return Result(f"A binary file of {size(length)}.", "binary")


def _page(
    blocks: Iterable[bytes], first: int, limit: int | None, total: int | None, cancel: CancelToken
) -> Result:
    rows: list[str] = []
    room = (MAX_BYTES if limit else USUAL_BYTES) - _FOOTER_BYTES
    for number, line in enumerate(_lines_from(first, blocks, cancel), first):
        row = f"{number}\t{line}"
        room -= len(row.encode()) + 1
        if room < 0 or len(rows) == (limit or USUAL_LINES):
            of = f" of {total}" if total else ""
            rows.append(f"[Lines {first}-{number - 1}{of}. Continue with offset={number}.]")
            return Result("\n".join(rows), f"lines {first}-{number - 1}{of}")
        rows.append(row)
    whole = count(len(rows), "line")
    return Result("\n".join(rows), f"lines {first}-{first + len(rows) - 1}" if first > 1 else whole)


def _lines_from(first: int, blocks: Iterable[bytes], cancel: CancelToken) -> Iterator[str]:
    """Clipped lines. One may span many blocks."""
    ended, head, length = 0, b"", 0
    for block in blocks:
        cancel.check()
        if ended + (ends := block.count(b"\n")) < first - 1:
            ended, length = ended + ends, int(not block.endswith(b"\n"))
            continue
        for piece in io.BytesIO(block):
            length += len(piece)
            if ended >= first - 1:
                head += piece[: 4 * WIDTH + 4 - len(head)]
            if piece.endswith(b"\n"):
                ended += 1
                if ended >= first:
                    yield _clip(head.removesuffix(b"\n"), length - 1)
                head, length = b"", 0
    if (total := ended + bool(length)) < first:
        raise SaysoError(f"offset is past the end: the file has {count(total, 'line')}.")
    if length:
        yield _clip(head, length)


def _clip(head: bytes, length: int) -> str:
    line = head.decode(errors="replace")
    if len(line) <= WIDTH:
        return line
    return f"{line[:WIDTH]}… [clipped: the line has {size(length)}; grep shows other parts]"


def is_pdf(data: bytes) -> bool:
    return data[:100].removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"%PDF-")


def read_pdf(data: bytes, first: int, limit: int | None, room: int, cancel: CancelToken) -> Result:
    """From page `first`, as many as fit in `room` bytes and in the time.

    A process of its own reads them, since a small file can take without end.
    """
    pages, total, stopped = _extract_pages(data, first, limit, room, cancel)
    if first > total:
        raise SaysoError(f"offset is past the end: the PDF has {count(total, 'page')}.")
    if not pages:
        raise SaysoError(f"Page {first} of {total} cannot be read: {stopped}. Try another offset.")
    last, empty = first + len(pages) - 1, "(No text. It may be a scan, or a picture.)"
    rows = [f"[Page {n}]\n{text.strip() or empty}" for n, text in enumerate(pages, first)]
    if last < total:
        rows.append(f"[Pages {first}-{last} of {total}. Continue with offset={last + 1}.]")
    summary = count(total, "page") if len(pages) == total else f"pages {first}-{last} of {total}"
    return Result("\n".join(rows), summary + ", no text" * (not "".join(pages).strip()))


def _extract_pages(
    data: bytes, first: int, limit: int | None, room: int, cancel: CancelToken
) -> tuple[list[str], int, str]:
    """The pages' texts, how many pages there are, and why there may be fewer texts than asked."""
    script = Path(__file__).with_name("pdf_process.py")
    ran = run_piped(
        [sys.executable, "-P", str(script), *map(str, (first, limit or 0, room, MAX_PDF_SECONDS))],
        data,
        folder=script.parent,
        env=os.environ,
        timeout=MAX_PDF_SECONDS * 2,
        limit=room * 10,
        cancel=cancel,
    )
    told = [json.loads(line) for line in ran.output.split(b"\n")[:-1]]
    why = next((each["error"] for each in told if "error" in each), "it takes too long")
    if not told or "pages" not in told[0]:
        raise SaysoError(f"The PDF cannot be read: {why}.")
    return [each["text"] for each in told if "text" in each], told[0]["pages"], why
