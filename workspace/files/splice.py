"""Replaces text in a file's bytes, or says why it cannot. Every byte outside that text stays."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import replace

from ..errors import SaysoError
from ..wording import excerpt
from .textfile import TextFile, line_feeds

MAX_COUNTED = 1000
MAX_NAMED = 10

Span = tuple[int, int, str]
"""A start and a stop in `line_feeds(file.text)`, and the text to put there."""

MAX_SEARCHED = 4_000_000
MAX_LINES_SEARCHED = 50_000
MAX_COMPARED = 2000
MAX_LINES_SHOWN = 20
LEAST_LIKENESS = 60

_NO_HINT = "Read the file again and copy the text exactly."
_NAMES = {"\t": "a tab", " ": "a space", "\n": "a line end", "\r": "a carriage return"}


def edit(file: TextFile, old: str, new: str) -> TextFile:
    """Replace the only occurrence of `old`. It matches exactly, but for the kind of line end."""
    text = line_feeds(file.text)
    old = old.replace("\r\n", "\n")
    start = _only_match(text, old)
    return replace_spans(file, [(start, start + len(old), new)])


def edit_all(file: TextFile, old: str, new: str) -> tuple[TextFile, int]:
    """Replace every occurrence of `old`, from the left, and count them."""
    found = re.finditer(re.escape(old.replace("\r\n", "\n")), line_feeds(file.text))
    spans = [(*match.span(), new) for match in found] if old else []
    # With none, `edit` says why.
    return (replace_spans(file, spans), len(spans)) if spans else (edit(file, old, new), 1)


def overwrite(file: TextFile, new: str) -> TextFile:
    """Replace all of the text, keeping the encoding, the byte order mark and the line ends."""
    new = new.removeprefix("\ufeff") if file.bom else new
    new = _with_line_ends(new, file.text, _line_end(file.text, 0)[0])
    return file if new == file.text else replace(file, text=new, body=file.encode(new))


def _only_match(text: str, old: str) -> int:
    if text and not old:
        raise SaysoError("old_text is empty. To insert, quote a neighbouring line in both texts.")
    starts: list[int] = []
    start = text.find(old)
    while start >= 0 and len(starts) <= MAX_COUNTED:
        starts.append(start)
        start = text.find(old, start + 1)  # Matches that overlap are just as ambiguous.
    if not starts:
        raise SaysoError(f"old_text was not found. {describe_nearest(text, old)}")
    if len(starts) == 1:
        return starts[0]
    lines = dict.fromkeys(str(text.count("\n", 0, start) + 1) for start in starts[:MAX_NAMED])
    count = len(starts) if len(starts) <= MAX_COUNTED else f"over {MAX_COUNTED}"
    where = f"line{'s' * (len(lines) > 1)} {', '.join(lines)}{', …' * (len(starts) > MAX_NAMED)}"
    raise SaysoError(
        f"old_text has {count} matches, at {where}. Add neighbouring text to single one out,"
        " or set replace_all."
    )


def replace_spans(file: TextFile, spans: Iterable[Span]) -> TextFile:
    """The spans are in order, and do not overlap."""
    pairs = [pair.start() - n for n, pair in enumerate(re.finditer("\r\n", file.text))]
    texts: list[str] = []
    parts: list[bytes] = []
    done = offset = 0
    end, holds_until = "", -1
    for start, stop, new in spans:
        start, stop = start + bisect_left(pairs, start), stop + bisect_left(pairs, stop)
        if start > holds_until:  # Or each of many matches in a minified file would search it all.
            end, holds_until = _line_end(file.text, start)
        new = _with_line_ends(new, file.text[start:stop], end)
        if new != file.text[start:stop]:
            kept = len(file.encode(file.text[done:start]))
            texts += file.text[done:start], new
            parts += file.body[offset : offset + kept], file.encode(new)
            done, offset = stop, offset + kept + len(file.encode(file.text[start:stop]))
    if not texts:
        return file
    text, tail = "".join(texts) + file.text[done:], len(file.encode(file.text[done:]))
    body = b"".join(parts) + file.body[len(file.body) - tail :]
    # An encoding with shift states, such as ISO-2022, cannot be cut just anywhere.
    if body.decode(file.encoding, "replace") != text:
        raise SaysoError(
            f"In {file.encoding}, this edit would alter other text. Replace whole lines instead."
        )
    return replace(file, text=text, body=body)


def _line_end(text: str, start: int) -> tuple[str, int]:
    """How the line at `start` ends, or else the last that has an end; and where that line stops."""
    feed = text.find("\n", start)
    at = feed if feed >= 0 else text.rfind("\n")
    if at < 0:
        return "\r" * ("\r" in text), len(text)
    return "\r\n" if text.endswith("\r", 0, at) else "\n", feed if feed >= 0 else len(text)


def _with_line_ends(new: str, old: str, end: str) -> str:
    """`new`, to stand for `old`: each line ends like the one whose place it takes, or in `end`."""
    if not (end and "\n" in new):
        return new
    new = new.replace("\r\n", "\n")
    if old.count("\r\n") in (0, old.count("\n")):
        return new.replace("\n", end)

    from rapidfuzz.distance import Levenshtein

    old_ends = re.findall("\r?\n", old)
    *lines, last = new.split("\n")
    for step in Levenshtein.opcodes(line_feeds(old).split("\n")[:-1], lines, score_hint=64):
        for offset, index in enumerate(range(step.dest_start, step.dest_end)):
            if step.tag != "insert":
                end = old_ends[step.src_start + offset]
            lines[index] += end
    return "".join(lines) + last


def describe_nearest(text: str, wanted: str) -> str:
    """The part of `text` that is nearest to a failed match, and how the two differ.

    Both texts have line feeds for line ends.
    """
    unnumbered = re.sub(r"(?m)^ *\d+\t", "", wanted)
    if unnumbered.strip() and unnumbered in text:
        return "Leave out the line numbers: they are not part of the file."
    too_long = len(text) > MAX_SEARCHED or text.count("\n") > MAX_LINES_SEARCHED
    if too_long or not (found := _nearest_lines(text, wanted)):
        return _NO_HINT
    number, passage = found
    index, difference = _first_difference(passage, wanted)
    row = passage.count("\n", 0, index)
    column = index - passage.rfind("\n", 0, index)
    first = max(0, row - MAX_LINES_SHOWN // 2)
    shown = [
        f"{number + i}\t{excerpt(line, column if i == row else 0, 300)}"
        for i, line in enumerate(passage.split("\n")[first : first + MAX_LINES_SHOWN], first)
    ]
    how = f" Line {number + row} has {difference}." if difference else ""
    return f"The nearest text is below.{how}\n" + "\n".join(shown)


def _nearest_lines(text: str, wanted: str) -> tuple[int, str] | None:
    """The likest run of as many lines as `wanted` has, and the number of its first."""
    from rapidfuzz import fuzz, process

    lines, wanted_lines = text.split("\n"), wanted.removesuffix("\n").split("\n")
    longest = max(wanted_lines, key=lambda line: len(line.strip()))
    anchor = longest.strip()[:64]
    # A partial match would find every short line inside the anchor; padding prevents that.
    padded = [line.ljust(len(anchor), "\0") for line in lines]
    hits = process.extract(
        anchor, padded, scorer=fuzz.partial_ratio, score_cutoff=LEAST_LIKENESS, limit=50
    )
    starts = [max(0, index - wanted_lines.index(longest)) for _, _, index in hits]
    runs = [(start + 1, "\n".join(lines[start : start + len(wanted_lines)])) for start in starts]
    if len(wanted_lines) > 1:
        sample = wanted[:MAX_COMPARED]
        runs.sort(key=lambda run: -fuzz.ratio(sample, run[1][:MAX_COMPARED]))
    return runs[0] if runs else None


def _first_difference(passage: str, wanted: str) -> tuple[int, str]:
    from rapidfuzz import fuzz
    from rapidfuzz.distance import Hamming, Prefix

    # `wanted` may begin in the middle of a line.
    opening, line = wanted.partition("\n")[0], passage.partition("\n")[0]
    start = line.find(opening)
    if start < 0 and len(line) > len(opening) and not opening[0].isspace():
        aligned = fuzz.partial_ratio_alignment(opening[:64], line)
        near = aligned.dest_start if aligned else 0
        start = max(
            range(max(0, near - 4), min(len(line), near + 5)),
            key=lambda at: Hamming.similarity(opening[:16], line[at : at + 16]),
        )
    start = max(start, 0)
    same = Prefix.similarity(passage[start:], wanted)
    if same >= len(wanted.removesuffix("\n")) and start + same == len(passage):
        return start + same, "no line end where old_text has one"
    if same == len(wanted):
        return start, ""
    found = (passage + "\n")[start + same]
    return start + same, f"{_name(found)} where old_text has {_name(wanted[same])}"


def _name(character: str) -> str:
    if character in _NAMES:
        return _NAMES[character]
    if character.isascii() and character.isprintable():
        return f"`{character}`"
    return f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip()
