"""Starts a hook where the agent's work is: in its draft, or on the real files."""

import json
from collections.abc import Mapping
from contextlib import AbstractContextManager
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, cast

from ...agent.events import MAIN, ChangesApplied, TurnEnded
from ...agent.hooks import noting_rewrites
from ...agent.messages import Json
from ...agent.state import AgentState
from ...workspace.cancel import CancelToken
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


def noting_turns_files(agent: AgentState, call_id: str | None) -> AbstractContextManager[None]:
    """For hooks that may rewrite the files that a call, or else the turn, wrote."""
    ids = (call_id,) if call_id else ()
    works = (e for e in changes_of_turn(agent) if {*ids} <= {*e.call_ids})
    written = (change for work in works for change in work.shown)
    return noting_rewrites(agent.workspace, written, agent.emit, ids)
