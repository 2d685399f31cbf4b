"""Starts a hook where the agent's work is: in its draft, or on the real files."""

import json
from collections.abc import Generator, Iterable, Mapping
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, cast

from ...agent.events import MAIN, ChangesApplied, TurnEnded
from ...agent.messages import Json
from ...agent.state import AgentState
from ...workspace.cancel import CancelToken
from ...workspace.changeset import Change, Changeset, Entry, File
from ...workspace.errors import SaysoError
from ...workspace.git.repository import head_of
from ...workspace.processes.piped import Piped, in_bash, run_piped
from ...workspace.processes.shell import Launch
from ...workspace.wording import short_line
from ...workspace.workspace import Workspace
from .settings import HookCommand

if TYPE_CHECKING:
    from ...workspace.drafts import DraftWorkspace

MAX_OUTPUT_BYTES = 100_000


def run_hook(
    hook: HookCommand,
    fields: Json,
    environment: Mapping[str, str],
    workspace: Workspace,
    cancel: CancelToken,
    *,
    in_draft: bool,
) -> Piped:
    """Raises SaysoError if it cannot start, or times out."""

    def seen(path: Path) -> str:
        return str(workspace.path_for_commands(path) if in_draft else path)

    fields = fields | {"cwd": seen(workspace.project)}
    given = cast(Json, fields.get("tool_input", {}))
    if isinstance(path := given.get("file_path"), str):
        fields["tool_input"] = given | {"file_path": seen(Path(path))}
    data = f"{json.dumps(fields, ensure_ascii=False)}\n".encode(errors="replace")
    folder, ran = (workspace.project / hook.folder).resolve(), list[Piped]()
    places = dict.fromkeys(("SAYSO_PROJECT_DIR", "CLAUDE_PROJECT_DIR"), seen(folder))

    def attend(launch: Launch, cancel: CancelToken) -> int:
        argv, cwd, env = launch
        ran.append(
            run_piped(
                argv,
                data,
                folder=cwd,
                env=env,
                timeout=hook.timeout,
                limit=MAX_OUTPUT_BYTES,
                cancel=cancel,
            )
        )
        return ran[0].status

    program = in_bash(hook.command), folder, {**environment, **places}
    if in_draft:
        draft, name = cast("DraftWorkspace", workspace), f"hook: {short_line(hook.command, 80)}"
        draft.host(name, program, draft.grants, attend, lambda _: None, cancel, is_hook=True)
    else:
        attend(program, cancel)
    return ran[0]


def changes_of_turn(agent: AgentState) -> list[ChangesApplied]:
    """To the real files. A turn may have several prompts, and commands before its first."""
    events = reversed(agent.session.events)
    turn = takewhile(lambda e: not (isinstance(e, TurnEnded) and e.agent == MAIN), events)
    return [e for e in turn if isinstance(e, ChangesApplied) and e.source in ("tool", "command")]


@contextmanager
def noting_rewrites(agent: AgentState, call_id: str | None) -> Generator[None]:
    """What hooks do to the files that a call or the turn wrote, as when they format them, is
    logged with the turn. Else undo would take it for the user's work, and leave those files."""
    workspace, ids = agent.workspace, (call_id,) if call_id else ()
    turn = () if workspace.is_draft else changes_of_turn(agent)
    works = (e for e in turn if {*ids} <= {*e.call_ids})
    before = _entries({c.path for e in works for c in e.shown if type(c.after) is File}, workspace)
    try:
        yield
    finally:
        after = _entries(before, workspace)
        if changes := Changeset.of(Change(path, before[path], now) for path, now in after.items()):
            workspace.checkpoints.note_applied(changes)
            agent.emit(ChangesApplied(changes, ids, "command", head=head_of(workspace.project)))


def _entries(paths: Iterable[str], workspace: Workspace) -> dict[str, Entry]:
    found: dict[str, Entry] = {}
    for path in paths:
        with suppress(SaysoError, OSError):
            found[path] = workspace.tree.entry(Path(path), workspace.blobs)
    return found
