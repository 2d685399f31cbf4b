"""Writes out a line's `if`s and its loops over given words, so that allow rules can cover them.

This assumes more than `parse` does, and so it never takes the place of that.
"""

import os
import re
from pathlib import Path

from ..errors import SaysoError
from .lexer import Block, Command
from .script import Call, Folders, Script
from .walk import Ends, Reader
from .words import Word
from .wrappers import EVALUATORS

MAX_LOOP_TURNS = 100

_FILE_TEST = re.compile(r"\[\[? (! )?-[defLrswx] ")
_NAME = re.compile(r"(?!histchars|auto_resume|.*_proxy|npm_)[a-z][a-z0-9_]*")
"""Of a variable that neither the shell nor the programs that it starts take notice of."""
_VALUE = re.compile(r"[\w./@%+:-]+", re.ASCII)
_SET_VARIABLES = (EVALUATORS - {"test"}) | frozenset(
    {"", ".", "source", "eval", "trap", "mapfile", "readarray", "getopts", "wait"}
)


def written_out(line: str, folder: Path) -> Script | None:
    """The plain script that the line amounts to, if that is certain."""
    reader = _LoopReader(str(folder))
    try:
        reader.line(line, reader.start)
    except SaysoError:
        return None
    script = reader.script
    is_certain = script.plain and not any(call.program in _SET_VARIABLES for call in script.calls)
    return script if is_certain else None


class _LoopReader(Reader):
    def _compound(self, command: Command, here: Folders) -> Ends:
        # A wrapper may be another shell: to zsh, `path` is PATH.
        if self._wrapper or command.kind not in ("if", "for", "[", "[["):
            return super()._compound(command, here)
        if command.kind == "if":
            self._stay(command.blocks, here)
        elif command.kind == "for":
            self._loop(command, here)
        else:
            self._file_test(command, here)
        return here, here

    def _stay(self, blocks: list[Block], here: Folders) -> None:
        """Reads parts that may run or not, and so must leave the shell where it is."""
        for block in blocks:
            passed, failed = self._block(block, here)
            self.script.plain &= passed | failed <= here

    def _loop(self, loop: Command, here: Folders) -> None:
        name, values = loop.name, [word.value for word in self._words(loop.words, here)]
        is_inert = _NAME.fullmatch(name) and name not in os.environ and name not in self._values
        if not (is_inert and values and all(map(_VALUE.fullmatch, values))):
            self.script.plain = False
            return
        for value in values:
            self.spend("turns of its loops", 1, MAX_LOOP_TURNS)
            self._values[name] = value
            self._stay(loop.blocks, here)
        del self._values[name]

    def _file_test(self, test: Command, here: Folders) -> None:
        """Reads `[ -f name ]` as `test -f name`."""
        found = _FILE_TEST.match(test.text)
        if not found or len(test.words) != 2 + bool(found[1]):
            self.script.plain = False
            return
        words = (Word.literal("test"), *self._words(test.words[-2:], here))
        self._call(Call((), words, here or self.start), here, None)
