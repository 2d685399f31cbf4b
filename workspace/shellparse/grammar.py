"""Parses a bash line's tokens into commands. What it does not expect makes the line unreadable."""

import re

from .lexer import SUBSCRIPT, WORD_END, Block, Command, Lexer, Pipeline, Token
from .words import NAME, UNKNOWN

ASSIGNMENT = re.compile(rf"{NAME}(?:\[.*\])?\+?=", re.DOTALL)
OPENERS = frozenset({"(", "{", "[[", "if", "while", "until", "for", "select", "case", "function"})
CLOSERS = frozenset({")", "}", "]]", "then", "elif", "else", "fi", "do", "done", "in", "esac"})
_DECLARERS = ("declare", "typeset", "local", "export", "readonly")
_CASE_ENDS = (";;", ";&", ";;&")
_JOINTS = ("&&", "||", ";", "&")
_STRAYS = CLOSERS | {*_CASE_ENDS, *_JOINTS, "|", "|&"}
_REDIRECT = re.compile(rf"([0-9]{{1,9}}|\{{{NAME}\}})?(<<[<-]?|<[>&]|>[>&|]|[<>](?!\())|&>>?")
_DESCRIPTOR = re.compile(rf"[ \t]*(?:-|[0-9]{{1,9}}-?{WORD_END})")
_PARENTHESES = re.compile(r"[ \t]*\([ \t]*\)")
_IN_TEST = re.compile(r"&&|\|\||[|()](\s*#)?|[<>](?![(<>&|])")


class Parser(Lexer):
    def block(self, *closers: str) -> Block:
        block: Block = []
        with self._reading.nested():
            while (ahead := self._after_lines()) not in ("", *closers):
                if self._take(*_STRAYS):
                    self._require(False)
                    continue
                block.append(pipeline := self._pipeline())
                if joint := self._take(*_JOINTS):
                    pipeline.joint = joint
                self._require(joint or self._ahead() in ("", "\n", *closers))
        self._require(not block or block[-1].joint in (";", "&"))
        self._require(ahead or not self._documents)
        return block

    def words(self) -> list[Token]:
        """Those up to the first operator."""
        return [*iter(self._word, None)]

    def _body(self, command: Command, *closers: str) -> str:
        """Adds a block to the command, and returns what closed it."""
        command.blocks.append(block := self.block(*closers))
        closer = self._take(*closers)
        self._require(block and closer)
        return closer

    def _pipeline(self) -> Pipeline:
        pipeline = Pipeline([])
        while self._ahead() in ("!", "time"):
            pipeline.negated ^= bool(self._take("!"))
            if self._take("time"):
                words = ("time", self._take("-p"), self._take("--"))
                pipeline.timer += [Token(word, word) for word in words if word]
        pipeline.commands.append(first := self._command())
        if pipeline.timer and first.kind != "simple":
            self._reading.script.plain = False
            self._require(not self._in_substitution)  # There bash may not know `time`.
        while self._take("|", "|&"):
            self._after_lines()
            pipeline.commands.append(self._command())
        return pipeline

    def _command(self) -> Command:
        ahead, start = self._ahead(), self._at
        command = Command(ahead if ahead in OPENERS else "simple")
        if self._arithmetic(sum_ := Token()):
            self._require(self._reading.is_bash)
            command = Command("((", words=[sum_])
        elif self._take(*OPENERS):
            self._compound(command)
        else:
            self._simple(command)
        while self._redirect(command):
            pass
        command.text = self._text[start : self._at].strip()
        return command

    def _compound(self, command: Command) -> None:
        match command.kind:
            case "(" | "{":
                self._body(command, ")" if command.kind == "(" else "}")
            case "if":
                closer = "elif"
                while closer == "elif":
                    self._body(command, "then")
                    closer = self._body(command, "elif", "else", "fi")
                if closer == "else":
                    self._body(command, "fi")
            case "while" | "until":
                self._body(command, "do")
                self._body(command, "done")
            case "for" | "select":
                self._loop(command)
            case "case":
                self._case(command)
            case "[[":
                self._test(command)
            case _:
                name = self._word()
                self._match(_PARENTHESES)
                self._function(command, name or Token())

    def _simple(self, command: Command) -> None:
        words, in_subscript = command.words, False
        while True:
            if self._redirect(command):
                continue
            if not (word := self._word()):
                break
            if not (words or command.assignments) and self._match(_PARENTHESES):
                self._function(command, word)
                return
            if not words:
                in_subscript = self._opens_subscript(word, NAME)
            is_assignment = ASSIGNMENT.match(word.text)
            if is_assignment and word.text.endswith("=") and self._text.startswith("(", self._at):
                self._require(not words or words[0].text in _DECLARERS)
                self._array(word)
            words.append(word)
            if (is_assignment and len(words) == 1) or (in_subscript and "]=" in word.text):
                command.assignments += words
                words.clear()
        self._require(words or command.assignments or command.redirects)
        if words and (words[0].text, words[-1].text) == ("[", "]") and not command.assignments:
            command.kind, command.words = "[", words[1:-1]

    def _word(self) -> Token | None:
        word = super()._word()
        if word and self._text.startswith(("<", ">"), self._at):
            # To bash, this may be the descriptor of the redirect.
            self._require(not re.fullmatch(r"(?s)[0-9]+|\{.*\}", word.text))
        return word

    def _opens_subscript(self, word: Token, name: str) -> bool:
        """Where an assignment may stand, bash reads from `a[` to `]`, past blanks and operators."""
        if not re.match(rf"{name}\[", word.text):
            return False
        is_closed = re.match(rf"{name}{SUBSCRIPT}(\+?=|[^=]*\Z)", word.text)
        self._reading.script.plain = False
        self._require(is_closed)
        return not is_closed

    def _array(self, assignment: Token) -> None:
        self._reading.script.plain = False
        self._take("(")
        assignment.marked += UNKNOWN
        items = Command("array")
        assignment.substitutions.append([Pipeline([items])])
        while self._after_lines() and (word := self._word()):
            self._opens_subscript(word, f"(?:{NAME})?")
            items.words.append(word)
            assignment.marked += word.marked if "[" in word.marked and word.quoted else ""
        self._require(self._take(")") and self._match(re.compile(WORD_END)))

    def _redirect(self, command: Command) -> bool:
        self._ahead()
        if not (found := self._match(_REDIRECT)):
            return False
        operator = found[2] or found[0]
        is_named = found[0].startswith("{")  # `{name}>file` sets a variable.
        self._reading.script.plain &= not is_named
        self._require(self._reading.is_bash or not (is_named or operator.startswith("&")))
        if operator in (">&", "<&") and self._match(_DESCRIPTOR):
            target = Token("0", "0")
        else:
            target = self._word() or Token()
            self._require(target.text)
            if operator in ("<<", "<<-"):
                self._documents.append((target, operator == "<<-", self._at))
        command.redirects.append((found[0], target))
        return True

    def _function(self, command: Command, name: Token) -> None:
        command.kind, command.name = "function", name.text
        self._require(re.fullmatch(r"[\w:.-]+", name.text) and not command.redirects)
        self._require(self._after_lines() in OPENERS - {"function"})
        with self._reading.nested():
            command.blocks.append([Pipeline([self._command()])])

    def _loop(self, command: Command) -> None:
        self._ahead()
        if self._arithmetic(sum_ := Token()):
            command.words.append(sum_)
        else:
            command.name = (self._word() or Token()).text
            self._require(re.fullmatch(NAME, command.name))
            if self._take("in"):
                command.words += self.words()
        self._take(";")
        self._after_lines()
        self._require(self._take("do"))
        self._body(command, "done")

    def _case(self, command: Command) -> None:
        command.words += filter(None, [self._word()])
        self._after_lines()
        self._require(command.words and self._take("in"))
        while self._after_lines() not in ("esac", ""):
            self._take("(")
            self._pattern(command)
            while self._take("|"):
                self._pattern(command)
            self._require(self._take(")"))
            command.blocks.append(self.block("esac", *_CASE_ENDS))
            self._take(*_CASE_ENDS)
        self._require(self._take("esac"))

    def _pattern(self, command: Command) -> None:
        word = self._word()
        self._require(word and word.text != "esac")
        command.words.append(Token(substitutions=word.substitutions if word else []))

    def _test(self, command: Command) -> None:
        """Reads `[[ … ]]`. In a pattern, brackets and `|` are part of the word, and hide a `#`."""
        self._require(self._reading.is_bash)
        start, depth, is_pattern = self._at, 0, False
        while self._after_lines() != "]]":
            if operator := self._match(_IN_TEST):
                self._require(not operator[1])
                depth += operator[0].count("(") - operator[0].count(")")
                is_pattern &= operator[0] not in ("&&", "||")
            elif word := self._word():
                command.words.append(word)
                word.marked = "" if is_pattern else word.marked
                is_pattern |= word.text in ("=", "==", "!=", "=~")
            else:
                break
        written = self._text[start : self._at]
        is_closed = self._take("]]") and not depth and written.endswith((" ", "\t", "\n"))
        self._require(is_closed and not ("#" in written and "\n" in written))
