"""Reads and applies the patches that OpenAI's models write, by the grammar of Codex's apply_patch.

Codex puts a hunk at the first place that fits. Here it must have only one.
"""

import re
from dataclasses import dataclass, field
from itertools import accumulate

from ..errors import SaysoError
from . import splice
from .splice import describe_nearest
from .textfile import TextFile, line_feeds

_BEGIN, _END = "*** Begin Patch", "*** End Patch"
_HEADER = re.compile(r"\*\*\* (Add|Delete|Update) File: +(\S.*)")
_WRAPPED = re.compile(r"""(?:apply_patch )?<<(['"]?)EOF\1\n(.*)\nEOF""", re.DOTALL)
_TRIMMINGS = re.compile(r"^(-\d+(,\d+)? \+\d+(,\d+)? |\.\.\. )?@@| @@$")
"""What a unified diff has on an @@ line."""


@dataclass(slots=True)
class Hunk:
    anchors: list[str] = field(default_factory=list[str])
    """The lines after `@@`, such as a class and then its method."""
    lines: list[str] = field(default_factory=list[str])
    """Each starts with a space, `-` or `+`, or is empty."""
    at_end: bool = False

    def side(self, sign: str) -> list[str]:
        """The old lines for `-`, and the new ones for `+`."""
        return [line[1:] for line in self.lines if line[:1] in ("", " ", sign)]


@dataclass(slots=True)
class FilePatch:
    action: str
    """Add, Delete or Update."""
    path: str
    move_to: str = ""
    hunks: list[Hunk] = field(default_factory=list[Hunk])


def gist(text: str) -> str:
    """To name a call: the files of a patch, and any other text as it is."""
    if not text.startswith(_BEGIN):
        return text
    return ", ".join(re.findall(r"(?m)^\*\*\* (?:\w+ File|Move to): +(.*\S)", text)) or text


def parse(text: str) -> list[FilePatch]:
    text = text.replace("\r\n", "\n").strip()
    lines = (wrapped[2].strip() if (wrapped := _WRAPPED.fullmatch(text)) else text).split("\n")
    if lines[0].strip() != _BEGIN or lines[-1].strip() != _END:
        raise SaysoError(f"A patch starts with the line `{_BEGIN}` and ends with `{_END}`.")
    files: list[FilePatch] = []
    for number, line in enumerate(lines[1:-1], 2):
        # In an update, a header after a space is a line of context.
        is_updating = bool(files) and files[-1].action == "Update"
        if header := _HEADER.fullmatch(line.rstrip() if is_updating else line.strip()):
            files.append(FilePatch(header[1], header[2]))
        elif not (files and _take(files[-1], line)) and line.strip():
            raise SaysoError(
                f"Line {number} of the patch is out of place: {line[:100]!r}. A file starts with"
                " `*** Add File: PATH` (then + lines), `*** Delete File: PATH` or `*** Update File:"
                " PATH` (then @@, and lines that start with a space, - or +)."
            )
    for file in files:
        for hunk in file.hunks:
            while hunk.lines[-1:] == [""]:  # These only set the parts of the patch apart.
                hunk.lines.pop()
        file.hunks = [hunk for hunk in file.hunks if hunk.lines]
        if file.action == "Update" and not (file.hunks or file.move_to):
            raise SaysoError(f"The patch has no hunk for {file.path}.")
    if not files:
        raise SaysoError("The patch names no file.")
    return files


def _take(file: FilePatch, line: str) -> bool:
    """Add a line to the file's part of the patch, if it can stand there."""
    hunks = file.hunks
    if file.action == "Delete" or (file.action == "Add" and line[:1] not in ("", "+")):
        return False
    if line.startswith("*** Move to: ") and not hunks:
        file.move_to = line.partition(":")[2].strip()
    elif line.rstrip() == "*** End of File" and hunks:
        hunks[-1].at_end = True
    elif line.startswith("@@"):
        header = rf"--- (a/)?{re.escape(file.path)}\n\+\+\+ (b/)?{re.escape(file.path)}"
        if len(hunks) == 1 and re.fullmatch(header, "\n".join(hunks[0].lines)):
            hunks.clear()
        if not hunks or hunks[-1].lines:
            hunks.append(Hunk())
        hunks[-1].anchors += filter(None, [_TRIMMINGS.sub("", line[2:].strip()).strip()])
    elif line[:1] in ("", " ", "-", "+") and not (hunks and hunks[-1].at_end):
        if line and not hunks:
            hunks.append(Hunk())
        if hunks:
            hunks[-1].lines.append(line)
    else:
        return False
    return True


def apply(file: TextFile, hunks: list[Hunk]) -> TextFile:
    """Lines of context keep their bytes, and a file with no last line end gains none."""
    text = line_feeds(file.text)
    if text and not text.endswith("\n"):
        stop = len(text.rstrip("\r"))  # A lone return would become part of the added line end.
        file = apply(splice.replace_spans(file, [(stop, len(text), "\n")]), hunks)
        end = len(line_feeds(file.text))
        return splice.replace_spans(file, [(end - 1, end, text[stop:])]) if end else file
    lines = text.split("\n")[:-1]
    offsets = [0, *accumulate(len(line) + 1 for line in lines)]
    spans: list[splice.Span] = []
    for hunk, row in zip(hunks, _rows(lines, hunks), strict=True):
        for line in hunk.lines:
            start, row = offsets[row], row + (line[:1] != "+")
            if line[:1] in ("-", "+"):
                new = f"{line[1:]}\n" * (line[0] == "+")
                if spans and spans[-1][1] == start:
                    start, _, earlier = spans.pop()
                    new = earlier + new
                spans.append((start, offsets[row], new))
    return splice.replace_spans(file, spans)


def _rows(lines: list[str], hunks: list[Hunk]) -> list[int]:
    """Where each hunk starts. They are in the file's order, which may be what tells two apart."""
    choices = [_places(lines, hunk, number) for number, hunk in enumerate(hunks, 1)]
    rows: list[int] = []
    least = 0
    for number, (hunk, places) in enumerate(zip(hunks, choices, strict=True), 1):
        if not (later := [place for place in places if place >= least]):
            raise SaysoError(f"Hunk {number} overlaps or precedes the one before it.")
        rows.append(later[0])
        least = later[0] + len(hunk.side("-"))
    limit = len(lines)
    for index in reversed(range(len(hunks))):
        last = limit - len(hunks[index].side("-"))
        if len(fitting := [row + 1 for row in choices[index] if rows[index] <= row <= last]) > 1:
            raise SaysoError(
                f"Hunk {index + 1} fits at lines {', '.join(map(str, fitting[:10]))}. Add lines of"
                " context, or name its function after @@."
            )
        limit = rows[index]
    return rows


def _places(lines: list[str], hunk: Hunk, number: int) -> list[int]:
    old = hunk.side("-")
    places = _runs(lines, old) if old else [len(lines)]
    places = places or _runs([line.rstrip() for line in lines], [line.rstrip() for line in old])
    if not places:
        hint = describe_nearest("\n".join(lines), "\n".join(old)).replace("old_text", "the hunk")
        raise SaysoError(f"Hunk {number} was not found. {hint}")
    if hunk.at_end:
        return [row for row in places if row + len(old) == len(lines)] or places
    blocks = [range(len(lines))]
    for anchor in hunk.anchors:
        rows = [row for row, line in enumerate(lines) if anchor in line]
        rows = [row for row in rows if row >= blocks[0].start]
        rows = [row for row in rows if any(row in block for block in blocks)] or rows
        if not (rows := [row for row in rows if lines[row].strip() == anchor] or rows):
            raise SaysoError(f"The line after the @@ of hunk {number} was not found: {anchor!r}.")
        blocks = [_block(lines, row) for row in rows]
    if not hunk.anchors:
        return places
    if not old:
        return [block.start + 1 for block in blocks]
    # Context may begin above the line that the hunk names.
    after = [row for row in places if row + len(old) > blocks[0].start]
    if not after:
        raise SaysoError(f"Hunk {number} is above the line that its @@ names.")
    first = next((i for i, line in enumerate(hunk.lines) if line[:1] in ("-", "+")), 0)
    return [row for row in after if any(row + first in block for block in blocks)] or after


def _runs(lines: list[str], run: list[str]) -> list[int]:
    starts = (row for row, line in enumerate(lines) if line == run[0])
    return [row for row in starts if lines[row : row + len(run)] == run]


def _block(lines: list[str], first: int) -> range:
    """A line, and what is indented below it, up to the start of the next such line."""
    depth = len(lines[first]) - len(lines[first].lstrip())
    for row in range(first + 1, len(lines)):
        text = lines[row].lstrip()
        if text[:1] not in "{})]" and len(lines[row]) - len(text) <= depth:
            return range(first, row + 1)
    return range(first, len(lines) + 1)
