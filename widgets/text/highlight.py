"""Syntax colours, line by line. The language comes from a name and is never guessed from text."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import PurePath
from typing import TYPE_CHECKING

from pygments.token import Token
from rich.style import Style

from ...themes import Palette
from .rows import Span

if TYPE_CHECKING:
    from pygments.lexer import Lexer

MAX_LINE_LENGTH = 1000
"""Longer lines stay plain: they are seldom code, and some lexers are quadratic on them."""
_CHUNK = 40
_LOOK_BACK = 160


@lru_cache(256)
def lexer_for_file(name: str) -> "Lexer | None":
    from pygments.lexers import find_lexer_class_for_filename

    base = PurePath(name).name
    found = find_lexer_class_for_filename(base) or find_lexer_class_for_filename(base.lower())
    return found() if found else None


@lru_cache(256)
def lexer_for_language(language: str) -> "Lexer | None":
    from pygments.lexers import find_lexer_class_by_name
    from pygments.util import ClassNotFound

    try:
        return find_lexer_class_by_name(language)()
    except ClassNotFound:
        return None


def lexer_for_fence(info: str) -> "Lexer | None":
    """`info` is what follows a Markdown fence on its line."""
    language = re.split(r"[\s,:{]", info.strip())[0]
    return lexer_for_language(language) if language else None


def highlight(lines: Sequence[str], lexer: "Lexer | None", palette: Palette) -> list[list[Span]]:
    """The spans of each line. Lines are read as one text, and may come with their ends."""
    spans: list[list[Span]] = [[] for _ in lines]
    if lexer is None:
        return spans
    bodies = (line.rstrip("\r\n") if len(line) <= MAX_LINE_LENGTH else "" for line in lines)
    row = column = 0
    # `get_tokens` would strip and rewrite the text, and the columns would then be off.
    for _, token, text in lexer.get_tokens_unprocessed("\n".join(bodies) + "\n"):
        style = _style_of(token, palette)
        for index, part in enumerate(text.split("\n")):
            if index:
                row, column = row + 1, 0
            if style and part and row < len(spans):
                spans[row].append(Span(column, column + len(part), style))
            column += len(part)
    return spans


@cache
def _style_of(token: tuple[str, ...], palette: Palette) -> Style | None:
    syntax, name = palette.syntax, Token.Name
    kinds = (
        ((Token.Keyword.Type, name.Class, name.Exception), syntax["type"]),
        ((Token.Number, Token.Keyword.Constant, name.Constant), syntax["number"]),
        ((Token.Keyword, Token.Operator.Word, Token.Comment.Preproc), syntax["keyword"]),
        ((Token.Comment, Token.Generic.Prompt), syntax["comment"]),
        ((Token.String,), syntax["string"]),
        ((name.Function, name.Tag, Token.Generic.Heading), syntax["function"]),
        ((name.Builtin, name.Decorator, name.Attribute, name.Variable), syntax["builtin"]),
        ((Token.Generic.Subheading,), syntax["builtin"]),
        ((Token.Generic.Inserted,), palette.ok),
        ((Token.Generic.Deleted, Token.Generic.Error), palette.error),
    )
    lineage = {token[:length] for length in range(len(token) + 1)}
    return next((style for parents, style in kinds if not lineage.isdisjoint(parents)), None)


class Colours:
    """The colours of a long text, worked out only near the lines that are asked for."""

    def __init__(self, lines: Sequence[str], lexer: "Lexer | None", palette: Palette) -> None:
        self._lines, self._lexer, self._palette = lines, lexer, palette
        self._chunk = lru_cache(16)(self._highlight)

    def of(self, line: int) -> list[Span]:
        return self._chunk(line // _CHUNK)[line % _CHUNK]

    def _highlight(self, chunk: int) -> list[list[Span]]:
        first = chunk * _CHUNK
        # A lexer that starts inside a string or a comment gets everything after it wrong.
        earlier = range(first, max(first - _LOOK_BACK, -1), -1)
        start = 0 if first <= _CHUNK else next(filter(self._is_top_level, earlier), first)
        lines = self._lines[start : first + _CHUNK]
        return highlight(lines, self._lexer, self._palette)[first - start :]

    def _is_top_level(self, line: int) -> bool:
        return not line or (self._lines[line][:1].isalpha() and not self._lines[line - 1].strip())
