"""Say what would happen to a command, and why. Nothing is run, and nothing is stored.

With `--json -`, each line of stdin is {"command": …, "cwd": …}, and gets one line in answer.
"""

import argparse
import json
import shlex
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ....session.options import MODES, Exit, Options, UsageError
from ....workspace.errors import SaysoError
from ....workspace.wording import short_line

if TYPE_CHECKING:
    from ....agent.policy import Policy, PolicyDecision

_WORDS = {"allow": "It would run", "ask": "You would be asked", "deny": "It would be refused"}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    add = actions.add_parser("check", help="judge a command", allow_abbrev=False).add_argument
    add("command", nargs="?", default="-", metavar="COMMAND", help="in quotes; - reads stdin")
    add("--mode", choices=MODES, help="judge as in this mode")
    add("--allow", metavar="RULE", action="append", default=[], help="with this rule too")
    add("--deny", metavar="RULE", action="append", default=[], help="and with this deny rule")
    add("--json", action="store_true", help="print decision, reason and rules as JSON")
    add("--learn", action="store_true", help="take the offered rules for the lines that follow")


def main(parsed: argparse.Namespace) -> int:
    from ....agent.drafting.manager import backend_for
    from ....session.project import make_guard, make_policy
    from ....widgets.text.sanitize import one_line
    from ...config.load import load_config
    from ...config.warnings import doubts
    from ...terminal.progress import warn

    options = Options.of(parsed)
    config = load_config(options.project)
    settings = config.settings
    try:
        policy = make_policy(options, settings, make_guard(options.project, settings.tools))
    except SaysoError as error:
        raise UsageError(str(error)) from None
    warn([*config.warnings, *doubts(options.project, settings, policy.allow, policy.deny)])
    confined = policy.mode == "draft" and backend_for(settings.drafts).confines
    for line, folder in _commands(parsed, options.project):
        decision = _judge(policy, line, folder, confined=confined)
        if parsed.json:
            answer = {"decision": decision.kind, "reason": decision.reason, "rules": decision.rules}
            print(json.dumps(answer), flush=True)
        else:
            print(one_line(": ".join(filter(None, [_WORDS[decision.kind], decision.cause]))))
            for rule in decision.rules:
                print(one_line(f"  Pressing a would allow {rule}"))
        for rule in decision.rules if parsed.learn else ():
            policy.add_allowed(rule)
    return Exit.FINISHED


def _judge(policy: "Policy", line: str, folder: Path, *, confined: bool) -> "PolicyDecision":
    from ....agent.policy import PolicyDecision
    from ....workspace.processes.command import Command, check_line
    from ....workspace.shellparse import parse

    try:
        check_line(line)
    except SaysoError as error:
        return PolicyDecision("deny", str(error))
    drafted = policy.mode == "draft"
    judge = partial(policy.judge_command, "exec", drafted=drafted, confined=confined)
    decision = judge(Command(line, folder))
    if decision.kind != "ask" or decision.reason or decision.rules:
        return decision
    calls = (call for call in parse(line, folder).calls if call.known and not call.wrapper)
    parts = (shlex.join(word.value for word in call.words) for call in calls)
    left = next((part for part in parts if judge(Command(part, folder)).kind != "allow"), "")
    what = f"`{short_line(left, 80)}`" if left else "all of this line"
    return replace(decision, reason=f"No allow rule covers {what}.")


def _commands(parsed: argparse.Namespace, project: Path) -> Iterator[tuple[str, Path]]:
    if parsed.command != "-":
        yield parsed.command, project
    elif not parsed.json:
        yield sys.stdin.read(), project
    else:
        for number, line in enumerate(sys.stdin.buffer, 1):
            if line.strip():
                yield _read_line(line, number, project)


def _read_line(line: bytes, number: int, project: Path) -> tuple[str, Path]:
    try:
        match json.loads(line):
            case {"command": str(command), **rest} if "\0" not in (rest.get("cwd") or ""):
                return command, project / (rest.get("cwd") or "")
            case _:
                pass
    except (ValueError, TypeError, RecursionError):
        pass
    raise UsageError(f'Line {number} is not {{"command": TEXT, "cwd": FOLDER}}.')
