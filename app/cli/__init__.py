"""The `sayso` command. Arguments are parsed before anything slow is imported."""

import argparse
import importlib
import os
import sys
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from itertools import takewhile
from pathlib import Path
from typing import NoReturn

from ...providers.sdks import defer_sdk_types
from ...session.options import (
    Exit,
    Options,
    SessionElsewhere,
    UsageError,
    add_agent_flags,
    add_worktree_flag,
)
from ...workspace.errors import SaysoError, explain
from ..terminal import tuning
from ..terminal.signals import STDERR, STDIN, STDOUT, end_with_terminal

_SUBCOMMANDS = f"{__package__}.commands"
_SHORT = {"-c": "--continue", "-m": "--model", "-r": "--resume", "-v": "--version"}
"""As in other assistants. Given to argparse, they would claim a prompt such as "-r is broken"."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        from ...widgets.text.sanitize import sanitize

        super().error(sanitize(message))


def main(arguments: Sequence[str] | None = None) -> int:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # Closed, as by `>&-`. A file must not get its number.
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: SIM115
    defer_sdk_types()
    tuning.without_screen()
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")
    try:
        try:
            with ExitStack() as starting:
                return _dispatch(list(sys.argv[1:] if arguments is None else arguments), starting)
        finally:
            _flush()
    except BrokenPipeError:
        return Exit.FAILED
    except (SaysoError, OSError) as error:
        from ...widgets.text.sanitize import sanitize

        print(f"sayso: {sanitize(explain(error))}", file=sys.stderr)
        return Exit.USAGE if isinstance(error, UsageError) else Exit.FAILED
    except KeyboardInterrupt:
        return Exit.INTERRUPTED


def _flush() -> None:
    """A reader that has gone, or a full disk, is noticed here and not again at the exit."""
    try:
        print(end="", flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def _before_dashes(arguments: list[str]) -> list[str]:
    return [*takewhile(lambda word: word != "--", arguments)]


def _spelt_out(arguments: list[str]) -> list[str]:
    """What people type from habit, as sayso's own flags."""
    names = subcommand_names()
    match arguments:
        case ["help" | "version" as word]:
            return [f"--{word}"]
        case ["help", name] if name in names:
            return [name, "--help"]
        case [name, *_] if name in names and name != "run":
            return arguments
        case _:
            own = _before_dashes(arguments)
    before = deque[str](maxlen=3)
    for at, word in enumerate(own):
        # Within an unquoted prompt, as in `how do I use wc -c`, it is no flag of sayso's.
        if len(before) < 2 or any(each.startswith("-") for each in before):
            own[at] = _SHORT.get(word, word)
        if word not in ("run", "-p", "--print", "--plain"):
            before.append(word)
    if own[-1:] == ["--resume"] and len(own) == len(arguments):
        others = main_parser().parse_known_args(own[:-1])[0]
        if not (others.prompt or others.print):
            return [*own[:-1], "/resume"]
    return own + arguments[len(own) :]


def _dispatch(arguments: list[str], starting: ExitStack) -> int:
    arguments = _spelt_out(arguments)
    flags = set(_before_dashes(arguments))
    if {"-p", "--print"} & flags and arguments[0] != "run":
        arguments.insert(0, "run")
    if name := _subcommand_in(arguments):
        arguments.remove(name)
        parsed = _parse(subcommand_parser(name), arguments)
        end_with_terminal(STDOUT, STDERR)
        if notice := _enter_worktree(parsed, starting):
            print(notice, file=sys.stderr)
        return parsed.main(parsed) or Exit.FINISHED
    parsed = main_parser().parse_args(arguments)
    if parsed.help:
        print(full_help())
        return Exit.FINISHED
    if parsed.version:
        from importlib.metadata import version

        print(f"sayso {version('sayso')}")
        return Exit.FINISHED
    end_with_terminal(STDIN, STDOUT, STDERR)
    on_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    if on_terminal and arguments == parsed.prompt and len(arguments) == 1:
        _refuse_mistyped(arguments[0])
    if parsed.plain or (on_terminal and os.environ.get("TERM") == "dumb"):
        from ..plain.frontend import run_plain as run
    elif on_terminal:
        tuning.before_start()
        from ..tui.app import run_app as run
    else:
        raise UsageError(
            "The screen needs a terminal. In a script, use `sayso run PROMPT`, or --plain."
        )
    parsed.notice = _enter_worktree(parsed, starting)
    options, prompt = Options.of(parsed), " ".join(parsed.prompt)
    while True:
        try:
            return run(options, prompt)
        except SessionElsewhere as elsewhere:
            from .worktrees import follow

            starting.close()  # The worktree may have been used by now, and so stays.
            options, prompt = follow(elsewhere, options), prompt * elsewhere.at_start


def _refuse_mistyped(word: str) -> None:
    if not word.isalpha():
        return
    from difflib import get_close_matches

    if near := get_close_matches(word, subcommand_names(), 1, cutoff=0.8):
        raise UsageError(f"Did you mean `sayso {near[0]}`? To send it as a prompt: sayso -- {word}")


def _parse(parser: argparse.ArgumentParser, arguments: list[str]) -> argparse.Namespace:
    """argparse forgets where `--` stood, so a command that must know asks for `after_dashes`."""
    if parser.get_default("after_dashes") is None:
        return parser.parse_args(arguments)
    before = _before_dashes(arguments)
    rest = argparse.Namespace(after_dashes=arguments[len(before) + 1 :])
    return parser.parse_intermixed_args(before, rest)


def _enter_worktree(parsed: argparse.Namespace, starting: ExitStack) -> str:
    if (name := getattr(parsed, "worktree", None)) is None:
        return ""
    from .worktrees import entered

    return starting.enter_context(entered(name))


def _subcommand_in(arguments: list[str]) -> str | None:
    """The first word that is neither a flag nor its value, if it names a command."""
    names = set(subcommand_names())
    if "import" in arguments and not all(
        w.startswith("-") for w in arguments[arguments.index("import") + 1 :]
    ):
        names.remove("import")  # `sayso import the CSV file` has always been a prompt.
    if names.isdisjoint(arguments[:1]):
        if "--" in arguments or names.isdisjoint(arguments):
            return None
        words = main_parser().parse_known_args(arguments)[0].prompt
    else:
        words = arguments
    name = words[0] if words and words[0] in names else None
    if name == "permissions":  # `sayso permissions are broken` is a prompt too.
        after = [*takewhile(lambda word: not word.startswith("-"), words[1:])]
        return None if len(after) > 1 and after[0] != "check" else name
    return None if name == "diff" and _is_a_sentence_about_diff(arguments) else name


def _is_a_sentence_about_diff(arguments: list[str]) -> bool:
    """`sayso diff the two files` has always been a prompt. Git tells it from `diff main topic`."""
    after = arguments[arguments.index("diff") + 1 :]
    words = [*takewhile(lambda word: not word.startswith("-"), after)]
    if len(words) < 2 or "--" in after:
        return False
    from ...workspace.git.runner import query

    with suppress(SaysoError, OSError):
        if not query(Path.cwd(), "rev-parse", *words)[0]:
            return all(map(os.path.isfile, words))  # `diff a.py b.py` asks to have them compared.
        # After a revision, one word or some paths are a slip, and no sentence.
        is_terse = len(words) == 2 or all({*"./"} & {*word} for word in words[1:])
        return not is_terse or bool(query(Path.cwd(), "rev-parse", words[0], "--")[0])
    return True


def main_parser(*, takes_prompt: bool = True) -> argparse.ArgumentParser:
    parser = _Parser(
        prog="sayso",
        usage="sayso [OPTIONS] [PROMPT]\n       sayso COMMAND …",
        description="A coding assistant for the terminal. Nothing changes without your say-so.",
        allow_abbrev=False,
        add_help=False,
    )
    if takes_prompt:
        parser.add_argument("prompt", nargs="*", metavar="PROMPT", help="is sent at once")
    parser.add_argument("-h", "--help", action="store_true", help="show this help")
    parser.add_argument("--version", action="store_true", help="show the version (or -v)")
    parser.add_argument(
        "--plain", action="store_true", help="line by line, for screen readers and dumb terminals"
    )
    parser.add_argument(
        "-p", "--print", action="store_true", help="as `sayso run`, with piped input added"
    )
    add_agent_flags(parser)
    add_worktree_flag(parser)
    return parser


def subcommand_names() -> list[str]:
    """Found by their files, without importing any."""
    files = os.listdir(importlib.import_module(_SUBCOMMANDS).__path__[0])
    return sorted(name[:-3] for name in files if name.endswith(".py") and name[0].isalpha())


def subcommand_parser(name: str) -> argparse.ArgumentParser:
    module = importlib.import_module(f"{_SUBCOMMANDS}.{name}")
    parser = _Parser(
        f"sayso {name}",
        description=module.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.set_defaults(main=module.main, subcommand=name)
    module.configure(parser)
    return parser


def full_help() -> str:
    about = {name: subcommand_parser(name).description or "" for name in subcommand_names()}
    lines = [f"  sayso {name:<12}{text.splitlines()[0]}" for name, text in about.items()]
    return "\n".join([main_parser().format_help(), "commands:", *lines])
