"""The list of sessions: those of every worktree, each with what waits in it and a preview."""

import json
import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...session.frontend import Choice
from ...session.stored import StoredSession, stored_sessions
from ...workspace.folders import project_state
from ...workspace.git.repository import worktrees
from ...workspace.processes.locks import is_locked
from ...workspace.wording import count

MAX_PREVIEWED = 300
"""In each folder. Older sessions are listed and found by their titles alone."""
_MAX_TEXT = 2000


@dataclass(frozen=True, slots=True)
class Row:
    folder: Path
    session: StoredSession | None
    """None stands for a new session in that folder."""
    choice: Choice
    preview: str


def rows_of(project: Path, current: str, *, with_worktrees: bool) -> list[Row]:
    """This folder's come first, then the other worktrees', each with the latest first."""
    rows = [*_rows_in(project, "", current)]
    for tree in worktrees(project) if with_worktrees else ():
        if not project.is_relative_to(tree.root) or _is_nested(project, tree.root):
            rows += _rows_in(tree.folder, tree.branch or tree.root.name, current)
    return rows


def _is_nested(project: Path, root: Path) -> bool:
    """Whether `project` lies in a worktree that is itself inside `root`."""
    folders = (project, *project.parents)
    return any(os.path.lexists(folder / ".git") for folder in folders[: folders.index(root)])


def _rows_in(folder: Path, worktree: str, current: str) -> Iterator[Row]:
    drafts, sessions = drafts_by_session(folder), stored_sessions(folder)
    where, listed = [f"in {worktree}"] * bool(worktree), False
    for index, session in enumerate(sessions):
        state, lines = _skim(session.path) if index < MAX_PREVIEWED else ("open", [])
        waits = _waiting(drafts.pop(session.id, 0))
        if session.id == current:
            waits.append("this one")
        elif is_locked(session.path):
            waits = [f"{state} elsewhere", *waits * (state == "open")]
        detail = " · ".join([*where, *waits, _age(session.updated)])
        head = " · ".join([session.id, *[str(folder)] * bool(worktree)])
        listed = True
        yield Row(folder, session, (session.title or "(no prompt)", detail), _preview(head, lines))
    if worktree and (drafts or not listed):
        detail = " · ".join([*where, *_waiting(drafts.total())])
        yield Row(folder, None, ("Start a new session", detail), str(folder))


def _waiting(drafts: int) -> list[str]:
    return [f"{count(drafts, 'draft')} wait{'s' * (drafts == 1)}"] * bool(drafts)


def drafts_by_session(folder: Path) -> Counter[str | None]:
    from ...workspace.drafts.store import records_in

    return Counter(record.session for record in records_in(project_state(folder) / "drafts"))


def _skim(log: Path) -> tuple[str, list[str]]:
    """What it is doing, if it is open; and its prompts and its last reply.

    Only those lines are parsed, since a log is mostly the output of tools.
    """
    said, reply, working, asking = list[str](), b"", False, False
    with suppress(OSError), log.open("rb") as file:
        for line in file:
            head = line[:100].split(b'"', 8)  # {"type":"KIND","agent":"ID",…
            kind, is_main = b"".join(head[3:4]).decode(errors="replace"), head[7:8] == [b"main"]
            if kind in ("approval_requested", "approval_decided"):
                asking = kind == "approval_requested"
            elif is_main and kind == "turn_ended":
                working = asking = False
            elif is_main and kind == "prompt_submitted":
                with suppress(ValueError, LookupError, TypeError):
                    said.append(f"> {' '.join(json.loads(line)['text'][:_MAX_TEXT].split())}")
                reply, working = b"", True
            elif is_main and kind == "reply_received":
                reply = line
    with suppress(ValueError, LookupError, TypeError):
        blocks = json.loads(reply)["reply"]["blocks"]
        text = "".join(block["text"] for block in blocks if block["kind"] == "text")
        said += (f"  {line}" for line in text[:_MAX_TEXT].splitlines() if line.strip())
    return "asks you" if asking else "working" if working else "open", said


def _preview(head: str, lines: list[str]) -> str:
    prompts = sum(line.startswith("> ") for line in lines)
    return "\n".join([" · ".join([*[count(prompts, "prompt")] * bool(prompts), head]), *lines])


def _age(moment: float) -> str:
    minutes = max(int(time.time() - moment), 0) // 60
    if minutes >= 24 * 60:
        return time.strftime("%b %d %H:%M", time.localtime(moment))
    return f"{minutes // 60} h ago" if minutes >= 60 else f"{minutes} min ago" if minutes else "now"
