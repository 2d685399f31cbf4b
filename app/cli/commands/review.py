"""Open, list, accept, discard or export the drafts that wait."""

import argparse
import sys
from dataclasses import asdict
from pathlib import Path

from ....agent.drafting.manager import DraftManager
from ....session.options import UsageError
from ....session.project import make_verifier, open_workspace
from ....widgets.text.sanitize import one_line
from ....workspace.cancel import CancelToken
from ....workspace.drafts import Record, as_patch
from ....workspace.wording import short_line
from ...config.load import load_and_warn
from ...waiting_drafts import settle, tell_its_session
from .sessions import iso_time, print_rows


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        choices=["open", "list", "accept", "discard", "export"],
        default="open",
        help="export prints a patch for git apply",
    )
    parser.add_argument("id", nargs="?", metavar="ID", help="by default, the newest draft")
    parser.add_argument(
        "--packages", action="store_true", help="with accept, also keep the installed packages"
    )
    parser.add_argument("--json", action="store_true", help="print a JSON list, the newest first")


def main(parsed: argparse.Namespace) -> None:
    if parsed.id == "":  # A script's empty variable must not stand for some other run's draft.
        raise UsageError("The draft's ID is empty. Leave it out to mean the newest draft.")
    project = Path.cwd()
    settings = load_and_warn(project).settings
    with open_workspace(project, settings.tools) as workspace:
        drafts = DraftManager(workspace, settings.drafts)
        on_terminal = sys.stdin.isatty() and sys.stdout.isatty()
        if parsed.action == "open" and on_terminal and not parsed.json and drafts.waiting():
            from ...tui.review_app import review_drafts

            records = [drafts.find(parsed.id)] if parsed.id else drafts.waiting()
            for line in review_drafts(make_verifier(drafts, settings), records, settings.theme):
                print(one_line(line))
        elif parsed.action in ("open", "list"):
            _list(drafts.waiting(), as_json=parsed.json)
        else:
            _act(parsed.action, drafts, drafts.find(parsed.id), with_packages=parsed.packages)


def _act(action: str, drafts: DraftManager, record: Record, *, with_packages: bool) -> None:
    real = drafts.real
    if action == "accept":
        decision = settle(drafts, record, None, CancelToken(), with_packages=with_packages)
        print(*map(one_line, [decision.summary, *decision.report.splitlines()[1:]]), sep="\n")
    elif action == "discard":
        drafts.discard(record.id)
        tell_its_session(real.project, record, "The user discarded the draft and all its changes.")
        print(one_line(f"Discarded draft {record.id}: {short_line(record.title, 60)}"))
    else:
        with drafts.open(record.id) as draft:
            outcome = draft.collect()
        sys.stdout.buffer.write(as_patch(outcome.changeset, real.blobs, real.project))
        sys.stdout.flush()
        unheld = ["A patch holds no commit, branch, tag or stash."] * bool(outcome.repository)
        unheld += ["A patch holds no installed packages."] * bool(outcome.installed)
        for note in (*outcome.notes, *unheld):
            print(f"sayso: {one_line(note)}", file=sys.stderr)


def _list(records: list[Record], *, as_json: bool) -> None:
    fields = ("id", "title", "session", "backend", "commands")
    rows = [{k: asdict(r)[k] for k in fields} | {"created": iso_time(r.created)} for r in records]
    print_rows(rows, "created", "No draft waits.", as_json=as_json)
