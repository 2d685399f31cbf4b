"""/new, /clear, /resume, /fork, /rename and /delete."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from ...agent.events import NoteAdded, NoticeRaised
from ...agent.log.session import SessionBusy
from ...agent.review.requests import Action, Request
from ...agent.review.undo import list_turns
from ...session.commands.base import Invocation, SlashCommand
from ...session.frontend import FrontendKind
from ...session.options import SessionElsewhere
from ...session.stored import (
    as_title,
    delete,
    find_session,
    fork,
    log_path,
    name_session,
    new_session_path,
    paths_only_it_can_undo,
    stored_session,
)
from ...workspace.cancel import wait_for
from ...workspace.diff import name_some
from ...workspace.errors import SaysoError
from ...workspace.git.repository import Repository
from ...workspace.processes.locks import is_locked
from .session_list import Row, drafts_by_session, rows_of


def _own_log(invocation: Invocation) -> Path:
    return log_path(invocation.runtime.project, invocation.runtime.session.id)


def _new(invocation: Invocation) -> None:
    _open(invocation, new_session_path(invocation.runtime.project))


def _open(invocation: Invocation, path: Path) -> None:
    invocation.controller.open(invocation.runtime.settings, invocation.runtime.model, path)


def _browse(invocation: Invocation, title: str, rows: list[Row]) -> Row:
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
    rows = rows_of(project, current, with_worktrees=True)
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
    name = as_title(invocation.argument) or f"{stored_session(log).title[:60]} (fork)"
    told = f"This is a fork, which works on the same files.\nTo go back: /resume {session.id}"
    added = [NoticeRaised(told)]
    if drafts_by_session(runtime.project)[session.id]:
        added = [
            NoticeRaised(f"{told}\nThe draft that waits stays with that session."),
            NoteAdded("Your draft stays with another session. Its changes are not in your files."),
        ]
    fork(log, [*session.events, *added], new, runtime.project, name)
    _open(invocation, new)


def _rename(invocation: Invocation) -> None:
    if not (name := as_title(invocation.argument)):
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
    if drafts_by_session(project)[path.stem]:
        warnings.append("Its draft goes on waiting, and /review opens it.")
    title, about = "Delete this session", f"{stored_session(path).title}\n{path.stem}"
    return Request(title, Action(title, about), warnings=tuple(warnings), in_turn=False)


def _delete(invocation: Invocation) -> None:
    project, own = invocation.runtime.project, _own_log(invocation)
    if invocation.argument:
        path = find_session(project, invocation.argument, to_resume=False)
    elif rows := rows_of(project, own.stem, with_worktrees=False):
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
