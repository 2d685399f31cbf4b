"""/new, /clear, /resume, /fork, /rename and /delete, and the list of sessions to choose from."""

import json
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ...agent import events as ev
from ...agent.conversation.history import without_rewound
from ...agent.log.session import SessionBusy
from ...agent.review.requests import Action, Request
from ...agent.review.undo import list_turns
from ...session.commands.base import Invocation, SlashCommand
from ...session.frontend import Choice, FrontendKind
from ...session.options import SessionElsewhere
from ...session.stored import (
    StoredSession,
    as_title,
    delete,
    find_session,
    fork,
    log_path,
    name_session,
    new_session_path,
    paths_only_it_can_undo,
    stored_session,
    stored_sessions,
    unquoted,
)
from ...workspace.cancel import wait_for
from ...workspace.diff import name_some
from ...workspace.errors import SaysoError
from ...workspace.folders import project_state
from ...workspace.git.repository import Repository, worktrees
from ...workspace.processes.locks import is_locked
from ...workspace.records import from_plain
from ...workspace.wording import count

MAX_PREVIEWED = 300
"""In each folder. Older sessions are listed and found by their titles alone."""
_MAX_TEXT = 2000
_SKIMMED: dict[str, type[ev.Event]] = {
    "prompt_submitted": ev.PromptSubmitted,
    "conversation_rewound": ev.ConversationRewound,
    "conversation_restored": ev.ConversationRestored,
}


@dataclass(frozen=True, slots=True)
class _Row:
    folder: Path
    session: StoredSession | None
    """None stands for a new session in that folder."""
    choice: Choice
    preview: str


def _rows_of(project: Path, current: str, *, with_worktrees: bool) -> list[_Row]:
    """Each with what waits in it, and a preview.

    This folder's come first, then the other worktrees', each with the latest first.
    """
    rows = [*_rows_in(project, "", current)]
    for tree in worktrees(project) if with_worktrees else ():
        if tree.root != Repository.around(project).root:
            rows += _rows_in(tree.folder, tree.branch or tree.root.name, current)
    return rows


def _rows_in(folder: Path, worktree: str, current: str) -> Iterator[_Row]:
    drafts, sessions = _drafts_by_session(folder), stored_sessions(folder)
    where, listed = [f"in {worktree}"] * bool(worktree), False
    for index, session in enumerate(sessions):
        state, lines = _skim(session.path) if index < MAX_PREVIEWED else ("open", [])
        waits = _waiting(drafts.pop(session.id, 0))
        if session.id == current:
            waits.append("this one")
        elif is_locked(session.path):
            waits = [f"{state} elsewhere", *waits * (state == "open")]
        detail = " · ".join([*where, *waits, _age(session.updated)])
        prompts = sum(line.startswith("> ") for line in lines)
        head = (count(prompts, "prompt") if prompts else "", session.id, worktree and str(folder))
        preview, listed = "\n".join([" · ".join(filter(None, head)), *lines]), True
        yield _Row(folder, session, (session.title or "(no prompt)", detail), preview)
    if worktree and (drafts or not listed):
        detail = " · ".join([*where, *_waiting(drafts.total())])
        yield _Row(folder, None, ("Start a new session", detail), str(folder))


def _waiting(drafts: int) -> list[str]:
    return [f"{count(drafts, 'draft')} wait{'s' * (drafts == 1)}"] * bool(drafts)


def _drafts_by_session(folder: Path) -> Counter[str | None]:
    from ...workspace.drafts.store import records_in

    return Counter(record.session for record in records_in(project_state(folder) / "drafts"))


def _skim(log: Path) -> tuple[str, list[str]]:
    """What it is doing, if it is open; and its prompts and its last reply.

    Only those lines are parsed, since a log is mostly the output of tools.
    """
    events, replies, working, asking = list[ev.Event](), dict[int, bytes](), False, False
    with suppress(OSError), log.open("rb") as file:
        for line in file:
            head = line[:100].split(b'"', 8)  # {"type":"KIND","agent":"ID",…
            kind, is_main = b"".join(head[3:4]).decode(errors="replace"), head[7:8] == [b"main"]
            if kind in ("approval_requested", "approval_decided"):
                asking = kind == "approval_requested"
            elif is_main and kind == "turn_ended":
                working = asking = False
            elif is_main and kind in _SKIMMED:
                with suppress(ValueError, LookupError, TypeError):
                    events.append(from_plain(_SKIMMED[kind], json.loads(line)))
                working = kind == "prompt_submitted"
            elif is_main and kind == "reply_received" and events:
                replies[id(events[-1])] = line
    prompts = [e for e in without_rewound(events) if isinstance(e, ev.PromptSubmitted)]
    said = [f"> {' '.join(prompt.text[:_MAX_TEXT].split())}" for prompt in prompts]
    with suppress(ValueError, LookupError, TypeError):
        blocks = json.loads(replies[id(prompts[-1])])["reply"]["blocks"]
        text = "".join(block["text"] for block in blocks if block["kind"] == "text")
        said += (f"  {line}" for line in text[:_MAX_TEXT].splitlines() if line.strip())
    return "asks you" if asking else "working" if working else "open", said


def _age(moment: float) -> str:
    minutes = max(int(time.time() - moment), 0) // 60
    if minutes >= 24 * 60:
        return time.strftime("%b %d %H:%M", time.localtime(moment))
    return f"{minutes // 60} h ago" if minutes >= 60 else f"{minutes} min ago" if minutes else "now"


def _own_log(invocation: Invocation) -> Path:
    return log_path(invocation.runtime.project, invocation.runtime.session.id)


def _new(invocation: Invocation) -> None:
    _open(invocation, new_session_path(invocation.runtime.project))


def _open(invocation: Invocation, path: Path) -> None:
    invocation.controller.open(invocation.runtime.settings, invocation.runtime.model, path)


def _browse(invocation: Invocation, title: str, rows: list[_Row]) -> _Row:
    choices, previews = [row.choice for row in rows], [row.preview for row in rows]
    return rows[invocation.frontend.browse(title, choices, previews, invocation.cancel)]


def _resume(invocation: Invocation) -> None:
    project = invocation.runtime.project
    try:
        path = find_session(project, invocation.argument) if invocation.argument else None
        path = path or _pick_to_resume(invocation)
    except SessionElsewhere as elsewhere:
        if Repository.around(elsewhere.folder).main != Repository.around(project).main:
            raise
        if elsewhere.id:  # Once this session has ended, there would be no way back to it.
            _check_closed(log_path(elsewhere.folder, elsewhere.id))
        elsewhere.at_start = False
        return invocation.frontend.leave_for(elsewhere)
    if path and path != _own_log(invocation):
        _open(invocation, path)
    return None


def _pick_to_resume(invocation: Invocation) -> Path | None:
    project, current = invocation.runtime.project, invocation.runtime.session.id
    rows = _rows_of(project, current, with_worktrees=True)
    if not (rows := [row for row in rows if not row.session or row.session.id != current]):
        return invocation.say("This project has no other session.")
    row = _browse(invocation, "Resume a session", rows)
    if row.folder != project or not row.session:
        raise SessionElsewhere(row.folder, row.session.id if row.session else None)
    return row.session.path


def _check_closed(path: Path) -> None:
    if is_locked(path):
        raise SessionBusy.at(path)


def _fork(invocation: Invocation) -> None:
    runtime, log = invocation.runtime, _own_log(invocation)
    session, new = runtime.session, new_session_path(runtime.project)
    if not list_turns(session.events):
        raise SaysoError("There is nothing to fork yet.")
    session.ensure_stored()
    name = as_title(unquoted(invocation.argument)) or f"{stored_session(log).title[:60]} (fork)"
    told = f"This is a fork, which works on the same files.\nTo go back: /resume {session.id}"
    events = [*session.events]
    if _drafts_by_session(runtime.project)[session.id]:
        told += "\nThe draft that waits stays with that session."
        note = "Your draft stays with another session. Its changes are not in your files."
        events.append(ev.NoteAdded(note))
    fork(log, events, new, runtime.project, name)
    _open(invocation, new)
    invocation.runtime.session.emit(ev.NoticeRaised(told))


def _rename(invocation: Invocation) -> None:
    if not (name := as_title(unquoted(invocation.argument))):
        raise SaysoError("/rename takes the session's new name.")
    name_session(_own_log(invocation), name)
    invocation.say(f"This session is now “{name}”.")


def deletion_request(path: Path, project: Path, *, is_own: bool = False) -> Request:
    """Says what goes with the session. Raises SessionBusy if it is open elsewhere."""
    if not is_own:
        _check_closed(path)
    warnings = ["It cannot be brought back."]
    with suppress(SaysoError):  # One that cannot be read can still be deleted.
        if changed := name_some(paths_only_it_can_undo(path), project):
            warnings.append(f"Its changes stay, and lose their undo: {changed}.")
    if _drafts_by_session(project)[path.stem]:
        warnings.append("Its draft goes on waiting, and /review opens it.")
    title, about = "Delete this session", f"{stored_session(path).title}\n{path.stem}"
    return Request(title, Action(title, about), warnings=tuple(warnings), in_turn=False)


def _delete(invocation: Invocation) -> None:
    project, own = invocation.runtime.project, _own_log(invocation)
    if invocation.argument:
        path = find_session(project, invocation.argument, to_resume=False)
    elif rows := _rows_of(project, own.stem, with_worktrees=False):
        chosen = _browse(invocation, "Delete a session", rows).session
        assert chosen, "only another worktree has a row without one"
        path = chosen.path
    else:
        return invocation.say("This project has no session to delete.")
    answer = invocation.frontend.ask(deletion_request(path, project, is_own=path == own))
    if wait_for(answer, invocation.cancel).decision == "approve":
        title = stored_session(path).title
        if path == own:
            _new(invocation)
        delete(path, project)
        invocation.say(f"Deleted “{title[:60]}”.")
    return None


_in_terminal = partial(SlashCommand, needs=FrontendKind.TERMINAL)

COMMANDS = (
    _in_terminal("new", "start a new session", _new),
    _in_terminal("clear", "start a new session, as /new does", _new, yields=True),
    _in_terminal(
        "resume", "go on with an earlier session, in any worktree", _resume, "[ID]", opens_list=True
    ),
    _in_terminal("fork", "go on in a copy of this session", _fork, "[NAME]", yields=True),
    _in_terminal("delete", "delete a session for good", _delete, "[ID]", yields=True),
    SlashCommand("rename", "name this session", _rename, "NAME", during_turn=True, yields=True),
)
