"""Lists a bash line's pipelines, so that their exit statuses can be put down to programs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from .grammar import Parser
from .lexer import Block, Command
from .script import Reading

_RESPELT = re.compile(r"""\$[('"]|[<>=]\(|[`\\\n]""")
"""From here on, bash may spell a command otherwise than the line does."""


@dataclass(frozen=True, slots=True)
class Stage:
    text: str
    start: str | None
    """How `$BASH_COMMAND` begins for it. None for a loop, a group and their like."""


@dataclass(frozen=True, slots=True)
class Pipeline:
    stages: tuple[Stage, ...]
    """A command by itself is a pipeline of one."""
    tested: bool
    """The line acts on its failure, with `||`, `!`, `if` or `while`."""


def list_pipelines(line: str) -> Iterator[Pipeline]:
    """All but those that `&` leaves to themselves. Raises SaysoError for a line past a limit."""
    return _pipelines(Parser(line, Reading()).block(), tested=False)


def _pipelines(block: Block, *, tested: bool) -> Iterator[Pipeline]:
    chain: Block = []
    for last in block:
        chain.append(last)
        if last.joint == ";":
            last_or = max((i for i, part in enumerate(chain) if part.joint == "||"), default=-1)
            for index, part in enumerate(chain):
                is_tested = tested or part.negated or index <= last_or
                yield Pipeline(tuple(map(_stage, part.commands)), is_tested)
                for command in part.commands:
                    yield from _within(command, tested=is_tested)
        if last.joint in (";", "&"):
            chain = []


def _within(command: Command, *, tested: bool) -> Iterator[Pipeline]:
    for token in (*command.assignments, *command.words, *(t for _, t in command.redirects)):
        for block in token.substitutions:
            yield from _pipelines(block, tested=tested)
    is_loop = command.kind in ("for", "select", "while", "until")
    for index, block in enumerate(command.blocks):
        has_body = index % 2 == 0 and index + 1 < len(command.blocks)
        is_condition = has_body and command.kind != "case"
        yield from _pipelines(block, tested=is_condition or (tested and not is_loop))


def _stage(command: Command) -> Stage:
    if command.kind != "simple":
        return Stage(command.text, None)
    text = " ".join(token.text for token in (*command.assignments, *command.words))
    return Stage(text, _RESPELT.split(text)[0][:80])
