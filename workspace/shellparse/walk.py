"""Follows a parsed line, to list what it calls and where. Only some kinds of command are plain."""

import re
from collections.abc import Sequence
from pathlib import Path

from ..errors import SaysoError
from .grammar import ASSIGNMENT, CLOSERS, OPENERS, Parser
from .lexer import Block, Command, Pipeline, Token
from .script import (
    LOST,
    MAX_CHARACTERS,
    Call,
    Folders,
    Reading,
    Redirect,
    Script,
    can_enter,
    change_folder,
)
from .words import NAME, UNKNOWN, Word, expand, expand_whole
from .wrappers import EVALUATORS, inner_commands, moves

MAX_EXPANDED = 1_000_000
MAX_COMMANDS = 1000
MAX_WORDS = 10_000

Ends = tuple[Folders, Folders]
"""Where the shell may be after success, and after failure."""

_KEYWORDS = OPENERS | CLOSERS | {"!", "coproc"}
_NO_PATH = re.compile(r"-[a-z]{1,2}|-[A-Z]|[!=~]+|[0-9]+")
_DEFAULT = re.compile(rf"\$\{{\w++:?[-=+]((?:[^{{}}]|(?<=\$)\{{{NAME}\}})*+)\}}")


def parse(line: str, folder: Path) -> Script:
    """Raises SaysoError for a line past a limit."""
    reader = Reader(str(folder))
    try:
        if re.search("[\0\ud800-\udfff]", line):
            raise SaysoError("it holds a NUL or half a character")
        reader.line(line, reader.start)
    except SaysoError as error:
        raise SaysoError(
            f"The command cannot be checked: {error}. Split it up, or write a script and run that."
        ) from None
    return reader.script


def _either(*possible: Folders) -> Ends:
    anywhere = frozenset[str | None]().union(*possible)
    return anywhere, anywhere


class Reader(Reading):
    def __init__(self, folder: str) -> None:
        super().__init__()
        self.start: Folders = frozenset([folder])
        self._values: dict[str, str] = {}
        """The variables whose values are known here."""
        self._wrapper: Call | None = None
        self._piped = self._fed = self._folders_may_go = False

    def _parser(self, text: str) -> Parser:
        self.spend("characters", len(text), MAX_CHARACTERS)
        # bash marks quoted text with the last two, and mistakes them for its own.
        self.require(not re.search(f"[{UNKNOWN}\1\x7f]", text))
        return Parser(text.replace(UNKNOWN, "${_}"), self)

    def line(self, line: str, here: Folders) -> Ends:
        values, self._values = self._values, {}
        ends = self._block(self._parser(line).block(), here)
        self._values = values
        return ends

    def _block(self, block: Block, here: Folders) -> Ends:
        start, passed, failed, joint = here, here, here, ";"
        with self.nested():
            for pipeline in block:
                if joint in (";", "&"):
                    start, passed, failed = passed | failed, passed | failed, Folders()
                ends = self._pipeline(pipeline, failed if joint == "||" else passed)
                if joint == "||":
                    passed, failed = passed | ends[0], ends[1]
                else:
                    passed, failed = ends[0], failed | ends[1]
                if (joint := pipeline.joint) == "&":
                    passed, failed = _either(start, passed, failed)
        return passed, failed

    def _pipeline(self, pipeline: Pipeline, here: Folders) -> Ends:
        passed, failed, outer = here, here, self._fed
        for index, command in enumerate(pipeline.commands):
            self._piped |= index > 0
            self._fed = outer or self._piped or any("<" in sign for sign, _ in command.redirects)
            ends = self._command(command, here, [] if index else pipeline.timer)
            if len(pipeline.commands) == 1:
                passed, failed = ends
        self._fed = outer
        return (failed, passed) if pipeline.negated else (passed, failed)

    def _command(self, command: Command, here: Folders, timer: list[Token]) -> Ends:
        piped, self._piped = self._piped, False
        stdin = self._redirects(command, here)
        if command.kind != "simple":
            self._piped = piped
            ends = self._compound(command, here)
            self._piped = False
            return ends
        assignments = self._words(command.assignments, here)
        words = self._words(command.words, here)
        if timer:
            # It is judged like the program `time`, whose options the keyword would run.
            self.require(not (words and re.match(r"-|.*=", words[0].value)))
            assignments, words = (), self._words(timer, here) + assignments + words
        if not (assignments or words):
            return here, here
        defaults = self._defaults([*command.assignments, *command.words[1:]])
        folders = here or self.start
        call = Call(assignments, words, folders, self._wrapper, piped, self._fed, defaults)
        return self._call(call, here, stdin)

    def _compound(self, command: Command, here: Folders) -> Ends:
        if command.kind in ("(", "{"):
            ends = self._block(command.blocks[0], here)
            return ends if command.kind == "{" else (here, here)
        self.script.plain = False
        first, now = len(self.script.calls), here
        # The subject of a loop, a test or a case may well be a path.
        words = self._words([w for w in command.words if not _NO_PATH.fullmatch(w.text)], here)
        self._subscripts(words, here)
        paths = words + self._defaults(command.words)
        self.script.redirects += [Redirect(word, False, here or self.start) for word in paths]
        for block in command.blocks:
            now = now.union(*self._block(block, now))
        if command.kind == "function":
            own = [c for c in self.script.calls[first:] if c.program == command.name.lower()]
            detached = re.search(rf"(?<!\w){re.escape(command.name)}\s*&(?!&)", command.text)
            self.script.fork_bomb |= len(own) > 1 and bool(detached or own[1].piped)
        return (here, here) if now == here else _either(now, LOST)

    def _redirects(self, command: Command, here: Folders) -> str | None:
        """Returns the text that they feed in."""
        texts: list[str] = []
        for sign, token in command.redirects:
            if "<<" in sign:
                self._substitutions(token, here)
                texts.append(expand_whole(token.marked, self._values).value)
                continue
            for target in self._words([token], here) + self._defaults([token]):
                if not (sign.endswith("&") and re.fullmatch(r"[0-9]+|-", target.value)):
                    self.script.redirects.append(Redirect(target, ">" in sign, here or self.start))
                if sign.endswith(">&") and not re.fullmatch(r"[\w./-]+", target.value):
                    # Bash expands a file's name after `>&` twice, so quotes protect nothing.
                    self.require(False)
                    self._embedded(target.value, here)
        inputs = [sign for sign, _ in command.redirects if re.match(r"0+>|.*<", sign)]
        is_all = len(inputs) == 1 and inputs[0].startswith(("<", "0<"))
        return "\n".join(texts if is_all else [*texts, UNKNOWN]) if texts else None

    def _words(self, tokens: Sequence[Token], here: Folders) -> tuple[Word, ...]:
        words: list[Word] = []
        for token in tokens:
            self._substitutions(token, here)
            # Between `Z` and `a` lie a backslash and a backtick, which bash then acts on.
            self.require(not re.search(r"(?<!\\)\{([A-Z]\.\.[a-z]|[a-z]\.\.[A-Z])", token.marked))
            more = expand(token.marked, self._values, quoted=token.quoted)
            self.spend("words", len(more), MAX_WORDS)
            self.spend("characters once expanded", sum(len(w.text) for w in more), MAX_EXPANDED)
            words += more
        return tuple(words)

    def _defaults(self, tokens: Sequence[Token]) -> tuple[Word, ...]:
        """They may be paths, as in `${XDG_CONFIG_HOME:-~/.config}/gh`. They are never commands."""
        words: list[Word] = []
        for token in tokens:
            text = token.text
            while not token.substitutions and _DEFAULT.search(text):
                self.spend("characters once expanded", len(text), MAX_EXPANDED)
                text = _DEFAULT.sub(r"\1", text)
            if text != token.text and not self.script.plain:
                found = Parser(text, Reading()).words()
                words += self._words([word for word in found if not word.substitutions], Folders())
        return tuple(words)

    def _substitutions(self, token: Token, here: Folders) -> None:
        for block in token.substitutions:
            self._block(block, here)

    def _embedded(self, text: str, here: Folders) -> None:
        self.script.plain = False
        self._parser(text).quoted(token := Token())
        self._substitutions(token, here)

    def _subscripts(self, words: Sequence[Word], here: Folders) -> None:
        """Arithmetic, and whatever takes a variable's name, run the `b` in `'a[$(b)]'`."""
        for word in words:
            subscript = word.value.partition("[")[2]
            if "]" in subscript and re.search(r"`|\$\(", subscript):
                self._embedded(subscript, here)

    def _call(self, call: Call, here: Folders, stdin: str | None) -> Ends:
        self.spend("commands", 1, MAX_COMMANDS)
        self.script.calls.append(call)
        self._subscripts(call.assignments, here)
        if not call.words:
            return here, here
        name = call.words[0].value
        sets_variable = call.program == "printf" and "-v" in call.arguments
        if call.program in EVALUATORS or sets_variable or name in OPENERS:
            self._subscripts(call.words[1:], here)
        # Within a substitution, bash puts redirects last and reads again: `>f ! a` is `! a >f`.
        self.require(name not in _KEYWORDS)
        # The names that a glob finds would be read as commands.
        self.require(name != "eval" or not any(word.glob for word in call.words))
        self._folders_may_go |= call.program in ("rm", "rmdir", "mv", "chmod", "git", "find")
        if name in ("cd", "pushd", "popd"):
            there = change_folder(call.words, here)
            certain = can_enter(there) and not self._folders_may_go and name == "cd"
            # A failed redirect would keep the shell where it is.
            return there, frozenset() if certain and not self.script.redirects else here
        skips = name in _KEYWORDS - {"[[", "for", "select", "case", "function", "in"}
        inner = [call.words[1:]] if skips else inner_commands(call.words, stdin)
        after = here
        outer, self._wrapper = (self._wrapper, self.is_bash), call
        for command in filter(None, inner):
            start = LOST if moves(call.words) else here
            if isinstance(command, str):
                self.is_bash = call.program == "bash" or (outer[1] and name in ("eval", "trap"))
                passed, failed = self.line(command, start)
            else:
                self.spend("words", len(command), MAX_WORDS)
                sets = (i for i, word in enumerate(command) if not ASSIGNMENT.match(word.value))
                count = next(sets, len(command))
                self.require(not count or call.program in ("env", "sudo", "time"))
                assignments, words = tuple(command[:count]), tuple(command[count:])
                sub = Call(assignments, words, start or self.start, call, fed=call.fed)
                with self.nested():
                    passed, failed = self._call(sub, start, stdin)
            if name in ("eval", "command", "builtin", "time", *_KEYWORDS):
                after |= passed | failed
        self._wrapper, self.is_bash = outer
        if name in ("source", "."):
            after |= LOST
        return after, after
