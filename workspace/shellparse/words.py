"""One word of a bash line: what its braces, `~` and variables make of it.

A word comes here marked: what was quoted is behind backslashes, QUOTE stands where a quote began,
UNKNOWN stands for a substitution, and a bare `$` starts a variable.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

from ..errors import SaysoError

UNKNOWN = "\0"
"""Stands for text that is known only when the line runs."""
MAX_BRACE_WORDS = 1000
NAME = "[A-Za-z_][A-Za-z0-9_]*+"

QUOTE, _HOME = "\ud801", "\ud800"  # No line holds these, since none with a lone surrogate is read.
# In some locales, a letter beyond ASCII goes on with the name.
_VARIABLE = re.compile(rf"\\.|\$(?:\{{({NAME})\}}|({NAME}[^\0-\x7f{QUOTE}]?))", re.DOTALL)
_ANSI = re.compile(
    r"(?s)\\(?:([0-7]{1,3})|(x#{1,2}|u#{1,4}|U#{1,8})|(.))".replace("#", "[0-9a-fA-F]")
)
_ANSI_LETTERS = dict(zip("abefnrtv\\'\"?", "\a\b\x1b\f\n\r\t\v\\'\"?", strict=True))
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_RANGE = re.compile(r"([-+]?\d+\.\.[-+]?\d+|[A-Za-z]\.\.[A-Za-z])(\.\.[-+]?\d+)?")


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    """Without its quotes. The home folder is `~`."""
    value: str
    """What the program gets, unless this is a glob that matches."""
    glob: str | None = None
    """The value with its quoted characters behind backslashes, if the rest holds a wildcard."""
    quoted: bool = False

    @classmethod
    def literal(cls, text: str) -> "Word":
        return cls(text, text)

    @property
    def program(self) -> str:
        return self.value.rpartition("/")[2].lower().removesuffix(".exe")


def expand(marked: str, values: Mapping[str, str], *, quoted: bool) -> list[Word]:
    """`values` are those of variables, and hold nothing that bash would split or expand."""
    return [expand_whole(word, values, quoted=quoted) for word in _expand_braces(marked) if word]


def unescape_ansi(text: str) -> str:
    """What `$'text'` stands for."""

    def character(match: re.Match[str]) -> str:
        if match[3]:
            return _ANSI_LETTERS.get(match[3], UNKNOWN)
        code = int(match[1], 8) if match[1] else int(match[2][1:], 16)
        return chr(code) if code < 128 else UNKNOWN

    return _ANSI.sub(character, text)


def protect(text: str) -> str:
    return re.sub(r"[\\*?[\]{},~$]", r"\\\g<0>", text)


def _expand_braces(marked: str) -> list[str]:
    done: list[str] = []
    pending, size = [marked], 0
    while pending:
        word = pending.pop()
        if not (choices := _open_braces(word)):
            done.append(word)
            continue
        pending += reversed(choices)
        size += sum(map(len, choices))
        if len(done) + len(pending) > MAX_BRACE_WORDS or size > 200 * MAX_BRACE_WORDS:
            raise SaysoError(f"its braces make more than {MAX_BRACE_WORDS:,} words")
    return done


def _open_braces(word: str) -> list[str]:
    """`word` with each choice of its first pair of braces that has any, the outermost first."""
    opened: list[list[int]] = []
    first: list[int] = []
    for mark in re.finditer(r"\\.|[{},]", word, re.DOTALL):
        if mark[0] == "{":
            opened.append([mark.start()])
        elif mark[0] == "," and opened:
            opened[-1].append(mark.start())
        elif mark[0] == "}" and opened:
            cuts = [*opened.pop(), mark.start()]
            if len(cuts) > 2 or _RANGE.fullmatch(word, cuts[0] + 1, cuts[1]):
                first = min(first or cuts, cuts)
            if first and not opened:
                break
    if len(first) > MAX_BRACE_WORDS:
        raise SaysoError(f"its braces make more than {MAX_BRACE_WORDS:,} words")
    choices = [word[a + 1 : b] for a, b in pairwise(first)] if len(first) != 2 else [UNKNOWN]
    return [word[: first[0]] + choice + word[first[-1] + 1 :] for choice in choices]


def expand_whole(marked: str, values: Mapping[str, str], *, quoted: bool = False) -> Word:
    """Without opening braces, as for a here-string."""

    def variable(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        return match[0] if not name else _HOME if name == "HOME" else values.get(name, UNKNOWN)

    if tilde := re.match(rf"({NAME}=)?(~[^/\\{QUOTE}]*)(?=/|\Z)", marked):
        place = _HOME if tilde[2] == "~" else _home_of(tilde[2])
        marked = (tilde[1] or "") + place + marked[tilde.end() :]
    marked = _VARIABLE.sub(variable, marked).replace(QUOTE, "")
    unquoted = _ESCAPE.sub("_", marked)
    is_stray = "}" in re.sub(r"\{(?:[^{},.]|\.(?!\.))*+\}", "", unquoted)
    if is_stray and re.search(r",|\.\.", unquoted.partition("{")[2]):
        marked = marked.replace("{", UNKNOWN + "{", 1)  # Bash pairs these by rules of its own.
    home = os.path.expanduser("~")
    text = _ESCAPE.sub(r"\1", marked)
    wild = "*" in unquoted or "?" in unquoted or "]" in unquoted.partition("[")[2]
    glob = marked.replace(_HOME, protect(home)) if wild else None
    return Word(text.replace(_HOME, "~"), text.replace(_HOME, home), glob, quoted)


def _home_of(tilde: str) -> str:
    place = os.path.expanduser(tilde) if re.fullmatch(r"~[\w.-]+", tilde) else tilde
    return UNKNOWN if place == tilde else protect(place)
