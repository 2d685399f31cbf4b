"""Bring over the settings of other assistants."""

import argparse
import difflib
import shutil
import textwrap
from functools import partial
from pathlib import Path

from ....session.options import Exit


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="show the changes, and make none")
    parser.add_argument("--yes", action="store_true", help="do not ask")


def main(parsed: argparse.Namespace) -> int:
    from ....widgets.text.sanitize import one_line
    from ....workspace.git.repository import Repository
    from ...assistants.plan import add_to, left_out, make_plan, short
    from ...config.files import change_config, changed_config
    from ...config.load import load_and_warn, load_config
    from ...terminal.review_lines import agrees

    project = Path.cwd()
    load_and_warn(project)
    plan, width = make_plan(project), max(shutil.get_terminal_size().columns, 40)
    changes = {path: partial(add_to, additions=added) for path, added in plan.additions.items()}
    for path, change in changes.items():
        name = short(path, project)
        before, after = map(str.splitlines, changed_config(path, change))
        for line in difflib.unified_diff(before, after, name, name, lineterm=""):
            print(one_line(plan.masked(line), strict=True))
        print()
    wrapper = textwrap.TextWrapper(
        width, "  - ", "    ", break_on_hyphens=False, break_long_words=False
    )
    for name, lines in left_out(plan, Repository.around(project)).items():
        print(one_line(f"Not carried from {name}" if name != "Other files" else "Not read"))
        print(*(wrapper.fill(one_line(line)) for line in lines), "", sep="\n")
    print("Instructions, skills, commands and Claude Code's deny rules need no import.")
    if not changes:
        print("There is nothing to import.")
    if not changes or parsed.dry_run:
        return Exit.FINISHED
    if not agrees(assume_yes=parsed.yes):
        return Exit.FAILED
    for path, change in changes.items():
        change_config(path, change)
        print(one_line(f"Changed {short(path, project)}."))
    if load_config(project).untrusted:
        print("What the project's settings grant waits for your trust: run `sayso trust`.")
    return Exit.FINISHED
