"""`local/` models as the app uses them: where they are kept, and fetching with plain progress."""

import os
from collections.abc import Callable
from pathlib import Path

from ...providers.local.catalog import look_up
from ...providers.local.planning import Plan, plan
from ...providers.local.preparing import prepare
from ...providers.local.progress import Progress, size_text
from ...session.options import UsageError, as_usage_error
from ...workspace.cancel import CancelToken
from ...workspace.folders import state_folder
from .services import with_variables


def local_folder() -> Path:
    return state_folder() / "local"


def plan_for(name: str) -> Plan:
    """Blocks while it asks the hub about a model that is not on disk."""
    expanded = with_variables(name, name)
    with as_usage_error():
        meant = look_up(expanded, 0)
    if isinstance(meant, Path) and not os.path.exists(meant):
        raise UsageError(f"There is no model file {meant}.")
    return plan(expanded, local_folder())


def amount_text(progress: Progress) -> str:
    return f"{size_text(progress.done)} of {size_text(progress.total)}" if progress.total else ""


def fetch_plainly(wanted: Plan, tell: Callable[[str], None]) -> Plan:
    """A line for each step, and for each tenth of a long one."""
    if not (wanted.ready or wanted.obstacles):
        tell(f"{wanted.title} is not set up yet. {'. '.join(wanted.steps)}.")
    told: set[tuple[str, int]] = set()

    def report(progress: Progress) -> None:
        stage = progress.step, progress.done * 10 // (progress.total or 1)
        if stage not in told:
            told.add(stage)
            tell(": ".join(filter(None, (progress.step, amount_text(progress)))))

    return prepare(wanted, report, CancelToken())
