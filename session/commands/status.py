"""/status."""

from ...agent.log.meter import Meter, spending_line, token_count
from ...workspace.git.repository import worktrees
from ...workspace.wording import count
from ..options import ABOUT_MODES
from ..stored import log_path
from ..stored.labels import read_label
from .base import Invocation, SlashCommand


def _status(invocation: Invocation) -> None:
    runtime = invocation.runtime
    session, policy, project = runtime.session, runtime.policy, runtime.project
    meter, window = Meter(session.events), runtime.agent.compactor.window()
    name = read_label(log_path(project, session.id)).name
    branch = next((tree.branch for tree in worktrees(project) if tree.folder == project), "")
    drafts = runtime.drafts_to_review()
    room = f" of {token_count(window)}" if window else ""
    rows = {
        "Session": f"{name} ({session.id})" if name else session.id,
        "Folder": str(project),
        "Branch": branch,
        "Model": runtime.model.provider.name,
        "Mode": f"{policy.mode}: {ABOUT_MODES[policy.mode]}",
        "Rules": f"{len({*policy.allow})} allow, {len({*policy.deny})} deny (/permissions)",
        "Context": f"{token_count(meter.context)}{room} tokens",
        "Used": spending_line(meter.total.usage, meter.total.cost),
        "Waiting": f"{count(drafts, 'draft')} (/review)" if drafts else "",
    }
    invocation.say("\n".join(f"{label:<8} {value}" for label, value in rows.items() if value))


COMMANDS = (
    SlashCommand(
        "status", "show the session, folder, model and mode", _status, during_turn=True, yields=True
    ),
)
