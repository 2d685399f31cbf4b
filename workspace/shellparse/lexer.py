"""Cuts a bash line into operators, words and here-documents, by bash's own rules.

Each pattern lists what bash is certain to read one way. Anything else fails `require`, which makes
the line unreadable. Reading goes on all the same, so that deny rules see the rest.
"""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from .script import MAX_CHARACTERS, Reading
from .words import NAME, QUOTE, UNKNOWN, protect, unescape_ansi

MAX_PARTS = 20_000

_INDEX = r"(?:\$\{\w+\}|[\w$@*+.:/-])*+"
SUBSCRIPT = rf"""\[(?:{_INDEX}|"{_INDEX}"|'{_INDEX}')\]"""
WORD_END = r"(?=(?:\\\n)?[ \t\n]|[;&|()]|[<>](?!\()|\Z)"
# bash drops `\` with its line end before all else, so only here can the pair not join two tokens.
_BLANKS = re.compile(
    r"(?:[ \t]|(?<=[ \t\n])\\\n|\\\n(?=[ \t\n])|(?<=[;&|])\\\n(?=\w))*+(?:#[^\n]*)?"
)
_AHEAD = re.compile(rf";;&|;[;&]?|&&|&(?!>)|\|[|&]?|[()\n]|\Z|[][a-z!{{}}-]{{1,8}}{WORD_END}")
_PIECE = re.compile(
    r"""(?P<bare>[^ \t\n;&|<>()`'"\\$]+) | '(?P<single>[^']*)' | \$'(?P<ansi>(?:[^'\\]|\\.)*+)'
    | \\(?P<escaped>[^\n]|\Z) | (?P<double>\$?") | (?P<opener>[$`]|[<>]\() | '|\\\n(?![ \t\n])""",
    re.VERBOSE | re.DOTALL,
)
_IN_QUOTES = re.compile(r'\\([$`"\\\n])|[^$`"\\]+|[$`\\]')
_IN_DOCUMENT = re.compile(r"\\([$`\\\n])|[^$`\\]+|[$`\\]")
# Between brackets, single quotes may or may not protect, so they must hold nothing that needs it.
_IN_BRACKETS = re.compile(r"""'[^][(){}'"`$\\]*'|\$'(?:\\[nrt])+'|\\.|\w+|.""", re.DOTALL)
_SCANNED_OTHERWISE = re.compile(r"""[`\n]|\$["\\]|\\[$']|\s#|\bcase\s|@P""")
"""bash scans what brackets hold several times, and over these the scans disagree."""
_VARIABLE = re.compile(rf"({NAME})|\{{({NAME})\}}|[0-9@*#?$!-]")
_GOES_ON = re.compile(r"\\\n[\w\\]")
_PARAMETER = re.compile(rf"\{{(?=[#!]?(\w+({SUBSCRIPT})?|[@*#?$!-])[}}:=?+#%/^,@*-])", re.ASCII)
_HOME_OR = re.compile(r"\{HOME:?[-?]")
_ARITHMETIC = re.compile(r"\(\(")
_BACKTICKS = re.compile(r"(?:[^`\\]|\\.)*+", re.DOTALL)
_DELIMITER = re.compile(r"""\\?[\w.-]+|'[\w. -]+'|"[\w. -]+\"""")
_LINE = re.compile(r".*\n|.+")
_CLOSING = re.compile(r"\s*\)")
_CAT = re.compile(r"\(cat << ?'(?P<end>\w+)'\n(?P<body>.*)\n(?P=end)\n *\)", re.DOTALL)


@dataclass(slots=True)
class Token:
    """A word, or the text of a here-document."""

    text: str = ""
    marked: str = ""
    """In the form that `words.expand` takes."""
    quoted: bool = False
    substitutions: "list[Block]" = field(default_factory=list["Block"])


@dataclass(slots=True)
class Command:
    kind: str
    """`simple`, `function`, `array`, or what opens it: `(`, `{`, `((`, `[`, `[[`, `if` …"""
    text: str = ""
    name: str = ""
    """Of a function, or of a loop's variable."""
    assignments: list[Token] = field(default_factory=list[Token])
    words: list[Token] = field(default_factory=list[Token])
    redirects: list[tuple[str, Token]] = field(default_factory=list[tuple[str, Token]])
    blocks: "list[Block]" = field(default_factory=list["Block"])


@dataclass(slots=True)
class Pipeline:
    commands: list[Command]
    negated: bool = False
    timer: list[Token] = field(default_factory=list[Token])
    """The `time` before it, with its options."""
    joint: str = ";"
    """What follows it: `;`, `&`, `&&` or `||`."""


Block = list[Pipeline]


class Lexer(ABC):
    def __init__(self, text: str, reading: Reading) -> None:
        self._text, self._at, self._reading = text, 0, reading
        self._require = reading.require
        self._in_substitution = False
        self._documents: list[tuple[Token, bool, int]] = []
        """Those that start on the next line: delimiter, whether tabs go, and where it ends."""

    @abstractmethod
    def block(self, *closers: str) -> Block:
        """The commands up to one of `closers`, or to the end."""

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self._at):
            self._at = found.end()
        return found

    def _ahead(self) -> str:
        """The next operator or short bare word. It is empty at the end, and `?` for all else."""
        self._match(_BLANKS)
        found = _AHEAD.match(self._text, self._at)
        return found[0] if found else "?"

    def _take(self, *expected: str) -> str:
        if (found := self._ahead()) not in expected:
            return ""
        self._at += len(found)
        if found == "\n" and self._documents:
            self._here_documents()
        return found

    def _after_lines(self) -> str:
        while self._take("\n"):
            pass
        return self._ahead()

    def _word(self) -> Token | None:
        self._match(_BLANKS)
        token, start, marked = Token(), self._at, list[str]()
        while piece := self._match(_PIECE):
            kind = piece.lastgroup
            token.quoted |= kind in ("single", "ansi", "double")
            if kind == "bare":
                marked.append(piece[0])
            elif kind == "single":
                marked += QUOTE, protect(piece[kind])
            elif kind == "ansi":
                self._require(self._reading.is_bash)
                marked += QUOTE, protect(unescape_ansi(piece[kind]))
            elif kind == "escaped":
                # A last `\` is itself, though bash may drop it after several lines.
                self._require(piece[kind] or "\n" not in self._text)
                marked += QUOTE, protect(piece[kind] or "\\")
            elif kind == "double":
                marked += QUOTE, self.quoted(token, '"')
            elif kind == "opener":
                marked.append(self._expansion(token, piece[0], ""))
            else:
                self._require(False)
        token.text, token.marked = self._text[start : self._at], "".join(marked)
        self._reading.spend("parts", bool(token.text), MAX_PARTS)
        return token if token.text else None

    def quoted(self, token: Token, closer: str = "") -> str:
        """Reads to the closing `"`, or else all the text, as in a here-document."""
        start, marked = self._at, list[str]()
        while piece := self._match(_IN_QUOTES if closer else _IN_DOCUMENT):
            if piece[0] in ("$", "`"):
                marked.append(self._expansion(token, piece[0], closer or "\n"))
            else:
                marked.append(protect(piece[1].strip("\n") if piece[1] else piece[0]))
        return "".join(marked) if self._closes(closer, start) else ""

    def _closes(self, closer: str, start: int) -> bool:
        if not self._text.startswith(closer, self._at):
            self._give_up(start)
            return False
        self._at += len(closer)
        return True

    def _give_up(self, start: int) -> None:
        """Goes back, to read as commands what may be no quoted text after all."""
        self._require(False)
        self._reading.spend("characters", self._at - start, MAX_CHARACTERS)
        self._at = start

    def _expansion(self, token: Token, opener: str, quote: str) -> str:
        """Reads what `opener` has begun, and returns it marked. `quote` is `"`, empty outside
        quotes, and a line end within a here-document or brackets."""
        self._reading.spend("parts", 1, MAX_PARTS)
        start, following = self._at, self._text[self._at : self._at + 2]
        if opener == "`" and (found := self._match(_BACKTICKS)):
            self._reading.script.plain = False
            unsure = '"' if quote == '"' else '\\"'
            self._require(unsure not in found[0] and "\\\n" not in found[0])
            line = re.sub(r"\\([`$\\])", r"\1", found[0])
            token.substitutions.append(type(self)(line, self._reading).block())
            return UNKNOWN if self._closes("`", start) else ""
        if opener != "$":
            token.substitutions.append(self._substitution())
        elif variable := self._match(_VARIABLE):
            self._require(not (quote and _GOES_ON.match(self._text, self._at)))
            name = variable[1] or variable[2]
            return UNKNOWN if not name else f"${{{name}}}" if quote else f"${variable[0]}"
        elif self._match(_PARAMETER):
            self._brackets(token, "}", start)
            return "${HOME}" if _HOME_OR.match(self._text, start) else UNKNOWN
        elif not following.startswith("("):
            # Braces could put a name after this `$`, and `$[` is arithmetic of old.
            self._require(not re.match(r"[{\[]|\\\n" if quote else r"[{,}'\[\\]", following))
            return protect("$")
        elif not self._arithmetic(token):
            self._at += 1
            block = self._substitution()
            if quote == '"' and (text := _only_text(self._text[start : self._at])) is not None:
                return protect(text)
            token.substitutions.append(block)
        return UNKNOWN

    def _substitution(self) -> Block:
        self._require(not self._text.startswith("(", self._at))
        outer = self._documents, self._in_substitution
        self._documents, self._in_substitution = [], True
        block = self.block(")")
        self._require(self._take(")") and not self._documents)
        self._documents, self._in_substitution = outer
        return block

    def _arithmetic(self, token: Token) -> bool:
        """Reads `((…))` if that is next. To bash, `((a); b)` is commands."""
        start = self._at
        return bool(self._match(_ARITHMETIC)) and self._brackets(token, "))", start)

    def _brackets(self, token: Token, closer: str, start: int) -> bool:
        """Reads the rest of `${…}` or of arithmetic."""
        self._reading.script.plain, depth = False, 0
        with self._reading.nested():
            while depth or not self._text.startswith(closer[0], self._at):
                if not (piece := self._match(_IN_BRACKETS)):
                    break
                if piece[0] in ("$", "`"):
                    self._expansion(token, piece[0], "\n")
                elif piece[0] == '"':
                    self.quoted(token, '"')
                elif piece[0] in ("(", ")") and closer == "))":
                    self._reading.spend("parts", 1, MAX_PARTS)
                    depth += 1 if piece[0] == "(" else -1
                else:
                    self._require(piece[0] not in ("'", "(", ")", "{", "}"))
        self._require(not _SCANNED_OTHERWISE.search(self._text, start, self._at))
        return self._closes(closer, start)

    def _here_documents(self) -> None:
        """Puts each one's text in the token that held its delimiter."""
        documents, self._documents = self._documents, []
        rest = self._text[documents[0][2] : self._at - 1]
        # In a substitution, bash may garble the commands that follow a here-document.
        self._require(not re.search(r"[\n;]|[^>]&|\|\|" if self._in_substitution else "\n", rest))
        for token, strips_tabs, _ in documents:
            delimiter = re.sub(r"""\$?['"]|\\""", "", token.text)
            start, body = self._at, self._lines_before(delimiter, "\t" * strips_tabs)
            if not _DELIMITER.fullmatch(token.text):
                self._give_up(start)
            self._reading.script.plain &= not self._in_substitution or _is_balanced(body)
            if delimiter != token.text:
                token.marked = protect(body)
            else:
                self._require("\\\n" not in body)
                self._reading.script.plain &= not re.search(r"`|\$[({]", body)
                token.marked = type(self)(body, self._reading).quoted(token)
        self._require(not self._in_substitution or _CLOSING.match(self._text, self._at))

    def _lines_before(self, delimiter: str, indent: str) -> str:
        lines: list[str] = []
        while found := self._match(_LINE):
            lines.append(line := found[0].lstrip(indent))
            if line.removesuffix("\n") == delimiter:
                return "".join(lines[:-1])
            if self._in_substitution and line.startswith(delimiter) and ")" in line:
                self._at -= len(line) - len(delimiter)  # There some versions end it at `EOF)`.
                break
        self._require(False)
        return "".join(lines)


def _only_text(substitution: str) -> str | None:
    """What `$(cat <<'EOF' … EOF)` stands for, if it is certain to be only that text."""
    match = _CAT.fullmatch(substitution)
    if not match or f"\n{match['end']}" in f"\n{match['body']}" or not _is_balanced(match["body"]):
        return None
    return match["body"].rstrip("\n")


def _is_balanced(body: str) -> bool:
    """bash 3, which macOS has, looks for a substitution's end without regard to here-documents."""
    return not re.search(r"[()]", re.sub(r"""(?<!\\)\([^()'"`\\#\n]*\)""", "", body))
