"""Take back the file changes of this project's latest turn."""

import argparse
import sys
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from ....agent.events import Event
from ....agent.log.resume import closing_events
from ....agent.log.session import Session, read_events
from ....agent.policy import Policy
from ....agent.review.approvals import ApprovalContext
from ....agent.review.requests import Answerer, Request, Verdict
from ....agent.review.reverting import Extent, Reverter
from ....agent.review.undo import Skipped, UndoPlan, find_undo, plan_redo
from ....session.approvals import MaskedAnswerer
from ....session.options import Exit
from ....session.project import open_workspace
from ....session.stored import session_paths, undoable
from ....tools.vault.store import vault_mask
from ....workspace.cancel import CancelToken
from ....workspace.errors import SaysoError
from ....workspace.git.own_changes import fold_own
from ....workspace.workspace import Workspace
from ...config.load import load_and_warn
from ...terminal.progress import Progress
from ...terminal.review_lines import agrees, change_lines, request_lines


@dataclass(frozen=True, slots=True)
class _Latest:
    """The session whose turn, or whose undo, came last among those that can be taken back."""

    log: Path
    plan: UndoPlan
    events: int
    """How many the plan was made from."""
    skipped: tuple[Skipped, ...] = ()
    """The other sessions' later turns, which cannot be taken back."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--yes", action="store_true", help="do not ask")


def main(parsed: argparse.Namespace) -> int:
    project, verb = Path.cwd(), parsed.subcommand
    with open_workspace(project, load_and_warn(project).settings.tools) as workspace:
        latest = _latest_with(verb, workspace)
        with closing(Session.open(latest.log, project)) as session:
            extent = _carry_out(verb, session, workspace, latest, assume_yes=parsed.yes)
    return Exit.FINISHED if extent == "done" else Exit.FAILED


def _carry_out(
    verb: str, session: Session, workspace: Workspace, latest: _Latest, *, assume_yes: bool
) -> Extent:
    for event in closing_events(session.events, workspace):
        session.emit(event)
    plan = latest.plan
    if len(session.events) != latest.events:
        plan, _ = _find(verb, latest.log, session.events, workspace)
    if not plan:
        raise SaysoError(f"There is nothing to {verb}.")
    session.listen(Progress().take)
    session.ensure_stored()
    answerer = MaskedAnswerer(_answerer(assume_yes=assume_yes), vault_mask())
    approvals = ApprovalContext(Policy(workspace.guard), answerer)
    reverter = Reverter(workspace, approvals, session.emit, CancelToken())
    extent = reverter.carry_out(replace(plan, skipped=(*latest.skipped, *plan.skipped)))
    session.ensure_stored()
    return extent


def _answerer(*, assume_yes: bool) -> Answerer:
    """By hunk on a terminal. Elsewhere only --yes approves."""
    if sys.stdin.isatty() and not assume_yes:
        from ...plain.review import line_answerer

        return line_answerer()

    def answer(request: Request) -> Future[Verdict]:
        diffs = request.subject if isinstance(request.subject, tuple) else ()
        print("\n".join(request_lines(request, change_lines(fold_own(diffs, CancelToken())))))
        approved, future = agrees(assume_yes=assume_yes), Future[Verdict]()
        future.set_result(Verdict("approve" if approved else "reject"))
        return future

    return answer


def _find(
    verb: str, log: Path, events: list[Event], workspace: Workspace
) -> tuple[UndoPlan | None, tuple[Skipped, ...]]:
    if verb == "undo":
        return find_undo(undoable(log, events), workspace.project, workspace.blobs)
    return plan_redo(events, workspace.project, workspace.blobs), ()


def _latest_with(verb: str, workspace: Workspace) -> _Latest:
    best: _Latest | None = None
    passed: list[tuple[Path, Skipped]] = []
    for path in session_paths(workspace.project):
        if best and path.stat().st_mtime < best.plan.time:
            break
        events = [event for event in read_events(path) if event]
        plan, skipped = _find(verb, path, events + closing_events(events, workspace), workspace)
        passed += [(path, turn) for turn in skipped]
        # Of forks that share the turn, the one that was last used takes it back.
        if plan and not (best and best.plan.time >= plan.time):
            best = _Latest(path, plan, len(events))
    passed.sort(key=lambda pair: -pair[1].time)
    if not best:
        latest = (turn.warning for _, turn in passed[:3])
        raise SaysoError(" ".join([f"There is nothing to {verb}.", *latest]))
    later = (turn for path, turn in passed if path != best.log and turn.time > best.plan.time)
    return replace(best, skipped=tuple(later))
