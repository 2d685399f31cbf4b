"""Trust what this project's own config asks for."""

import argparse
from pathlib import Path

from ....session.grants import Untrusted
from ....session.options import Exit
from ...config.load import load_and_warn
from ...terminal.review_lines import confirm


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--yes", action="store_true", help="do not ask")


def main(parsed: argparse.Namespace) -> int:
    from ...startup import installed

    project = Path.cwd()
    config = load_and_warn(project)
    groups = [[untrusted] for untrusted in config.untrusted]
    askers = filter(None, (feature.awaits_trust for feature in installed()))
    if others := [each for ask in askers for each in ask(project, config.settings)]:
        groups.append(others)
    if not groups:
        print("Nothing in this project waits for your trust.")
    for group in groups:
        shown = group[0]
        if group is others:
            content = "\n".join(each.content for each in group)
            shown = Untrusted(
                ".", "what the project's instructions, skills and commands ask for", content
            )
        if not confirm(shown.request(), assume_yes=parsed.yes):
            return Exit.FAILED
        for untrusted in group:
            untrusted.trust(project)
        print("Trusted, until that content changes.")
    return Exit.FINISHED
