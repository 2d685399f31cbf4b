"""Lays out Markdown: its blocks, and the styled text within them.

What looks like code stays as typed.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, emphasis
from markdown_it.token import Token
from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from ...themes import Palette
from ..text.highlight import highlight, lexer_for_fence
from ..text.links import links_in
from ..text.rows import BOLD, PLAIN, Piece, Row, Span, wrap
from ..text.sanitize import sanitize

MAX_NESTING = 40
_EMPHASIS = {"strong": BOLD, "em": Style(italic=True), "s": Style(strike=True)}

MIN_COLUMN_WIDTH = 6
MIN_NESTED_WIDTH = 12
"""Nesting stops indenting when it would leave less room than this."""
_GAP = "  "
_LINE_BREAK, _CELL_BREAK = re.compile(r" {0,2}\n"), re.compile(r"<br ?/?> *", re.IGNORECASE)


class _Parser(MarkdownIt):
    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


def _emphasis(state: StateInline, silent: bool) -> bool:
    """CommonMark wants a space after **注意：**, which East Asian scripts do not write."""
    start, known = state.pos, len(state.delimiters)
    if not emphasis.tokenize(state, silent):
        return False
    before, after = (state.src[at : at + 1].strip() for at in (start - 1, state.pos))
    if before and after and cell_len(before + after) > 2 and state.src[start] == "*":
        for delimiter in state.delimiters[known:]:
            delimiter.open = delimiter.close = True
    return True


_PARSER = (
    _Parser("commonmark", {"html": False, "maxNesting": MAX_NESTING})
    .enable(["table", "strikethrough"])
    # Each of these would swallow or rewrite characters.
    .disable(["normalize", "reference", "entity", "image", "autolink", "text_join", "newline"])
)
_PARSER.inline.ruler.at("emphasis", _emphasis)


@dataclass(slots=True)
class _StyledText:
    text: str = ""
    spans: list[Span] = field(default_factory=list[Span])

    def add(self, text: str, style: Style) -> None:
        if style:
            self.spans.append(Span(len(self.text), len(self.text) + len(text), style))
        self.text += text

    def put_before(self, text: str, style: Style) -> None:
        moved = (Span(start + len(text), end + len(text), look) for start, end, look in self.spans)
        self.text, self.spans = text + self.text, [Span(0, len(text), style), *moved]

    def rows(self, width: int, style: Style) -> list[Row]:
        return wrap(self.text, width, self.spans + links_in(self.text), style=style)


def _inline_lines(inline: Token, palette: Palette, breaks: re.Pattern[str]) -> list[_StyledText]:
    """Line breaks and indents are kept, since models mean them."""
    lines = [_StyledText()]
    opened = [(PLAIN, "")]  # The style within each open tag, and the text that closes it.
    tokens = inline.children or []
    # Beside a backslash that escapes nothing, as in C:\Users\.config, none is meant to.
    as_typed = any(t.type == "text_special" and t.content == t.markup for t in tokens)
    for index, token in enumerate(tokens):
        line, style = lines[-1], opened[-1][0]
        if token.nesting > 0:
            before, look, after = _tag(token, line.text[-1:], tokens[index + 1].content, palette)
            line.add(before, style)
            opened.append((style + look, after))
        elif token.nesting < 0:
            after = opened.pop()[1]
            if not (after.startswith(" (") and line.text.endswith(after[2:-1])):
                line.add(after, opened[-1][0] + (palette.muted if after[:1] == " " else PLAIN))
        elif token.type == "hardbreak":
            lines.append(_StyledText())
        elif token.type == "code_inline":
            line.add(token.content, style + palette.syntax["builtin"])
        else:
            text = token.markup if as_typed and token.markup else token.content
            first, *rest = breaks.split(text)
            line.add(first, style)
            for part in rest:
                lines.append(_StyledText())
                lines[-1].add(part, style)
    return lines


def _tag(token: Token, previous: str, within: str, palette: Palette) -> tuple[str, Style, str]:
    """The text before, the style within and the text after."""
    in_word = previous.isascii() and (previous.isalnum() or previous in ("_", "]", ")"))
    if token.tag == "a":
        address = token.attrs["href"]
        if in_word:  # handlers[name](event)
            return "[", PLAIN, f"]({address})"
        return "", palette.accent, f" ({address})"
    in_word |= within.startswith((".", "/")) and (previous == "/" or token.markup == "*")
    if token.markup == "__" or (token.markup in ("*", "**") and in_word):  # __init__, 2*x*y, *.py
        return token.markup, PLAIN, token.markup
    return "", _EMPHASIS[token.tag], ""


@dataclass(slots=True)
class Section:
    """An outermost block, or an item of an outermost list. Later text cannot change it."""

    line: int
    gap: bool
    """Whether an empty row sets it off from the section before."""
    rows: list[Row] = field(default_factory=list[Row])
    fence: Token | None = None


@dataclass(slots=True)
class _Indent:
    """What a list item or a quote puts before its next row, and before those after that."""

    shown: Segment
    source: str
    later: tuple[Segment, str]
    begun: bool = False


def render(text: str, width: int, palette: Palette) -> list[Row]:
    return joined(sections_of(text, width, palette))


def joined(sections: Iterable[Section]) -> list[Row]:
    return [
        row
        for section in sections
        for row in ([Row(), *section.rows] if section.gap else section.rows)
    ]


def sections_of(text: str, width: int, palette: Palette) -> list[Section]:
    tokens, lines = _PARSER.parse(text), text.split("\n")
    if any(token.level >= MAX_NESTING - 1 for token in tokens):  # The parser has dropped the rest.
        return [Section(0, False, [row for line in lines for row in wrap(line, width)])]
    return _Layout(lines, width, palette).run(tokens)


def code_of(block: Token, palette: Palette) -> tuple[list[str], list[list[Span]]]:
    lines = block.content.removesuffix("\n").split("\n")
    # Until there is code, the language's name may be only half there.
    return lines, highlight(lines, lexer_for_fence(block.info) if block.content else None, palette)


def code_rows(
    lines: Sequence[str], spans: Sequence[Sequence[Span]], width: int, palette: Palette
) -> list[Row]:
    surface = palette.surface
    gutter, hanging = [Segment("  ", surface)], [Segment("↪ ", surface + palette.muted)]
    return [
        row
        for line, marks in zip(lines, spans, strict=True)
        for row in wrap(
            line,
            width,
            marks,
            style=surface,
            fill=surface,
            gutter=gutter,
            hanging=hanging,
            words=False,
        )
    ]


class _Layout:
    def __init__(self, lines: Sequence[str], width: int, palette: Palette) -> None:
        self._lines, self._width, self._palette = lines, width, palette
        self._sections: list[Section] = []
        self._indents: list[_Indent] = []

    @property
    def _room(self) -> int:
        return self._width - sum(len(indent.shown.text) for indent in self._indents)

    def run(self, tokens: Sequence[Token]) -> list[Section]:
        index = 0
        while index < len(tokens):
            token, end = tokens[index], index + 1
            if token.type == "table_open":
                end = next(i for i in range(index, len(tokens)) if tokens[i].type == "table_close")
            if token.map and token.type != "inline" and not token.type.endswith("list_open"):
                self._begin(token, token.map[0], tokens[index - 1])
            self._lay(tokens[index:end], tokens[index - 1])
            index = end
        return self._sections

    def _begin(self, token: Token, line: int, previous: Token) -> None:
        spaced = line > 0 and not self._lines[line - 1].strip("> \t")
        if not self._indents:
            gap = spaced or previous.type != "list_item_close"
            fence = token if token.type == "fence" else None
            self._sections.append(Section(line, gap and bool(self._sections), fence=fence))
        elif spaced and all(indent.begun for indent in self._indents):
            self._add([Row()])

    def _lay(self, tokens: Sequence[Token], previous: Token) -> None:
        token, palette = tokens[0], self._palette
        match token.type:
            case "inline":
                style = BOLD if previous.type == "heading_open" else PLAIN
                if previous.tag in ("h1", "h2"):
                    style += palette.accent
                for line in _inline_lines(token, palette, _LINE_BREAK):
                    self._add(line.rows(self._room, style))
            case "fence" | "code_block":
                self._add(code_rows(*code_of(token, palette), self._room, palette))
            case "hr":
                self._add([Row([Segment("─" * self._room, palette.faint)])])
            case "table_open":
                self._table(tokens)
            case "list_item_open":
                source = f"{token.info}{token.markup} "
                shown, blank = source if token.info else "• ", " " * len(source)
                self._indent(Segment(shown, palette.muted), source, (Segment(blank), blank))
            case "blockquote_open":
                bar = Segment("│ ", palette.muted)
                self._indent(bar, "> ", (bar, "> "))
            case "list_item_close" | "blockquote_close":
                if previous.nesting > 0:
                    self._add([Row()])
                self._indents.pop()
            case _:
                pass

    def _indent(self, shown: Segment, source: str, later: tuple[Segment, str]) -> None:
        if self._room - len(shown.text) < MIN_NESTED_WIDTH:
            shown = Segment("")
            later = shown, later[1]
        self._indents.append(_Indent(shown, source, later))

    def _table(self, tokens: Sequence[Token]) -> None:
        lines = self._lines[slice(*tokens[0].map or ())]
        columns = sum(token.type == "th_open" for token in tokens)
        # The parser drops surplus cells, as come from a bare | in code.
        whole = all(len(re.findall(r"(?<!\\)\|", line.strip("> |"))) < columns for line in lines)
        rows = table_rows(tokens, self._room, self._palette) if whole else None
        self._add(rows or [row for line in lines for row in wrap(line.strip(), self._room)])

    def _add(self, rows: Sequence[Row]) -> None:
        if not self._indents:
            self._sections[-1].rows += rows
            return
        starts_line = True
        for row in rows:
            lead = [indent.shown for indent in self._indents]
            shown = "".join(segment.text for segment in lead)
            pieces = [piece._replace(x=piece.x + len(shown)) for piece in row.pieces]
            if starts_line and not row.fill:  # Code is copied without the list's indent.
                pieces.insert(0, Piece(0, shown, "".join(i.source for i in self._indents)))
            self._sections[-1].rows.append(Row([*lead, *row.segments], pieces, row.end, row.fill))
            starts_line = bool(row.end)
            for indent in self._indents:
                (indent.shown, indent.source), indent.begun = indent.later, True


def table_rows(tokens: Sequence[Token], width: int, palette: Palette) -> list[Row]:
    records: list[list[list[_StyledText]]] = []
    for token in tokens:
        if token.type == "tr_open":
            records.append([])
        elif token.type == "inline":
            records[-1].append(_inline_lines(token, palette, _CELL_BREAK))
    aligns = [str(token.attrs.get("style", "")) for token in tokens if token.type == "th_open"]
    columns = [
        [sanitize(line.text).expandtabs(4) for cell in column for line in cell]
        for column in zip(*records, strict=True)
    ]
    if not (widths := _widths(columns, width - len(_GAP) * (len(columns) - 1))):
        return _stacked(records, width)
    rows: list[Row] = []
    for index, record in enumerate(records):
        style = PLAIN if index else BOLD
        cells = [
            [row for line in cell for row in line.rows(size, style)]
            for cell, size in zip(record, widths, strict=True)
        ]
        rows += (_join(across, widths, aligns) for across in zip_longest(*cells, fillvalue=Row()))
        if not index:
            rows.append(Row([Segment(_GAP.join("─" * w for w in widths), palette.faint)], end=""))
    return rows


def _stacked(records: Sequence[list[list[_StyledText]]], width: int) -> list[Row]:
    """Where the columns cannot fit, each cell follows its heading on a line of its own."""
    headings, *body = records
    rows: list[Row] = []
    for record in body or [[[_StyledText()] for _ in headings]]:
        rows += [Row()] * bool(rows)
        for heading, (first, *rest) in zip(headings, record, strict=True):
            label = " ".join(line.text for line in heading)
            first.put_before(f"{label}: " if label else "", BOLD)
            rows += (row for line in (first, *rest) for row in line.rows(width, PLAIN))
    return rows


def _widths(columns: Sequence[Sequence[str]], room: int) -> list[int] | None:
    """A name or a path is split only if the prose beside it would get too narrow."""
    wanted = [max(2, *map(cell_len, column)) for column in columns]
    words = [max(map(len, re.split("[^!-~]", " ".join(column)))) for column in columns]
    for whole, least in ((words, 2 * MIN_COLUMN_WIDTH), ([0] * len(words), MIN_COLUMN_WIDTH)):
        for limit in range(max(room, least), least - 1, -1):
            widths = [min(want, max(word, limit)) for want, word in zip(wanted, whole, strict=True)]
            if sum(widths) <= room:
                return widths
    return None


def _join(cells: Sequence[Row], widths: Sequence[int], aligns: Sequence[str]) -> Row:
    segments: list[Segment] = []
    pieces: list[Piece] = []
    x = 0
    for cell, width, align in zip(cells, widths, aligns, strict=True):
        spare = max(width - Segment.get_line_length(list(cell.segments)), 0)
        lead = spare if align.endswith("right") else spare // 2 if align.endswith("center") else 0
        padded = [Segment(" " * lead), *cell.segments]
        segments += *Segment.adjust_line_length(padded, width), Segment(_GAP)
        pieces += (piece._replace(x=piece.x + x + lead) for piece in cell.pieces)
        pieces.append(Piece(x + width, _GAP, "\t"))
        x += width + len(_GAP)
    return Row(segments, pieces[:-1])
