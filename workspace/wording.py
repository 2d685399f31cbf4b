"""Small ways to write things, for the user and the model: a count, a cut line, a code block."""

import re


def count(number: int, noun: str, plural: str = "") -> str:
    """Such as "3 files"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def short_line(text: str, length: int) -> str:
    """With each run of white space as one space."""
    return clipped(" ".join(text.split(maxsplit=length)), length)


def excerpt(line: str, column: int, width: int) -> str:
    """At most `width` characters around `column`, with a mark at each cut."""
    start = max(0, min(column - width // 3, len(line) - width))
    return "…" * (start > 0) + line[start : start + width] + "…" * (start + width < len(line))


def code_block(text: str, language: str = "") -> str:
    """As a Markdown code block that nothing in it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
