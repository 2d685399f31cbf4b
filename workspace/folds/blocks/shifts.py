"""How a line may differ from the one that it was moved or copied from: in its depth and its end."""

from collections.abc import Sequence

from ..layout import TokensOf, any_in_string
from ..result import FoldedFile, Line
from ..tokens import indentation, is_known

Shift = tuple[str, str]
"""What is taken from a line's start or end, and what is put there."""


def indent_shift(old: str, new: str) -> Shift:
    gone, come = indentation(old), indentation(new)
    while gone and come and gone[-1] == come[-1]:
        gone, come = gone[:-1], come[:-1]
    return gone, come


def is_shifted(
    files: Sequence[FoldedFile], tokens_of: TokensOf, one: Line, other: Line, indent: Shift
) -> bool:
    """Whether `other` is `one` in its new place. In a string, both depth and ends are content."""
    old, new = (files[line.file].text(line.side)[line.at] for line in (one, other))
    if ends := _end_shift(files, one, other):
        following = (line._replace(at=line.at + 1) for line in (one, other))
        if not old.endswith(ends[0]) or any_in_string(tokens_of, following):
            return False
        old = old.removesuffix(ends[0]) + ends[1]
    if not (any(indent) and old.strip()):
        return old == new
    gone, come = indent
    is_alike = old.startswith(gone) and come + old[len(gone) :] == new
    return is_alike and not any_in_string(tokens_of, (one, other))


def describe_shift(files: Sequence[FoldedFile], one: Line, other: Line, indent: Shift) -> str:
    """For the end of a summary."""
    gone, come = (len(each.expandtabs(4)) for each in indent)
    words = (", indented less" if come < gone else ", indented more") * any(indent)
    if ends := _end_shift(files, one, other):
        words += ", LF → CRLF" if ends[0] == "\n" else ", CRLF → LF"
    return words


def _end_shift(files: Sequence[FoldedFile], one: Line, other: Line) -> Shift | None:
    """It goes by the files' first lines. Outside the known languages a line's end may matter."""
    old, new = (files[line.file].text(line.side)[0].endswith("\r\n") for line in (one, other))
    if old == new or not all(is_known(files[line.file].name(line.side)) for line in (one, other)):
        return None
    return ("\r\n", "\n") if old else ("\n", "\r\n")
