"""List this project's sessions, or rename or delete one."""

import argparse
import json
from datetime import datetime
from pathlib import Path
from typing import Any

from ....session.options import Exit
from ....session.stored import delete, find_session, name_session, stored_sessions
from ....widgets.text.sanitize import one_line


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print a JSON list, the latest first")
    actions = parser.add_subparsers(dest="action", metavar="ACTION")
    rename = actions.add_parser("rename", help="give a session a name")
    rename.add_argument("id", metavar="ID", help="its id or name")
    rename.add_argument("name", nargs="+", metavar="NAME", help="its new name")
    delete = actions.add_parser("delete", help="delete a session for good; your files stay")
    delete.add_argument("id", metavar="ID", help="its id or name")
    delete.add_argument("--yes", action="store_true", help="do not ask")


def main(parsed: argparse.Namespace) -> int | None:
    if not parsed.action:
        rows = [
            {"id": s.id, "updated": iso_time(s.updated), "title": s.title, "path": str(s.path)}
            for s in stored_sessions(Path.cwd())
        ]
        return print_rows(rows, "updated", "This project has no sessions yet.", as_json=parsed.json)
    from ...terminal.review_lines import confirm
    from ...terminal.sessions import deletion_request

    project = Path.cwd()
    path = find_session(project, parsed.id, to_resume=False)
    if parsed.action == "rename":
        return name_session(path, " ".join(parsed.name))
    if not confirm(deletion_request(path, project), assume_yes=parsed.yes):
        return Exit.FAILED
    delete(path, project)
    return print("Deleted.")


def iso_time(moment: float) -> str:
    return datetime.fromtimestamp(moment).astimezone().isoformat("T", "seconds")


def print_rows(rows: list[dict[str, Any]], time_key: str, if_none: str, *, as_json: bool) -> None:
    """Whole as JSON, or else each row's id, time and title on a line."""
    if as_json:
        print(json.dumps(rows, indent=2))
        return
    for row in rows:
        when = row[time_key][:16].replace("T", " ")
        print(row["id"], when, one_line(row["title"][:70]) or "(no prompt)", sep="  ")
    if not rows:
        print(if_none)
