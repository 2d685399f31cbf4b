"""Settles a draft from outside its session. What is kept can still be undone."""

import contextlib
import re
from collections.abc import Collection, Generator
from functools import cache
from pathlib import Path

from ..agent.drafting.manager import DraftManager
from ..agent.drafting.review import DraftDecision, DraftReview, draft_request
from ..agent.events import (
    ApprovalDecided,
    ChangesApplied,
    Event,
    NoteAdded,
    PromptSubmitted,
    StepBegun,
    TurnEnded,
)
from ..agent.log.resume import closing_events
from ..agent.log.session import Session, SessionBusy
from ..agent.policy import Policy
from ..agent.review.approvals import Approval, ApprovalContext
from ..agent.review.requests import Answerer
from ..agent.verify.verifier import Verifier
from ..session.approvals import MaskedAnswerer
from ..session.project import open_workspace
from ..session.stored import new_session_path
from ..tools.vault.store import vault_mask
from ..workspace.cancel import CancelToken
from ..workspace.drafts import Record
from ..workspace.errors import SaysoError
from ..workspace.folders import sessions_folder
from .config.load import load_config

MAX_TWINS_TRIED = 10


def settle(
    drafts: DraftManager,
    record: Record,
    answerer: Answerer | None,
    cancel: CancelToken,
    *,
    with_packages: bool = False,
    verifier: Verifier | None = None,
) -> DraftDecision:
    """Put the draft to `answerer`; with none, keep all of it."""
    answerer = answerer and MaskedAnswerer(answerer, vault_mask())
    with drafts.open(record.id) as draft, contextlib.ExitStack() as stack:
        session = cache(lambda: stack.enter_context(_session_for(drafts, record)))

        def log(event: Event) -> None:
            if isinstance(event, StepBegun | ChangesApplied) or (
                isinstance(event, ApprovalDecided) and event.changeset
            ):
                session().emit(event)
                session().ensure_stored()

        approvals = ApprovalContext(Policy(drafts.real.guard), answerer, verifier=verifier)
        approval = Approval(approvals, (), log, cancel)
        review = DraftReview(draft, drafts.real, approval, in_turn=False)
        decision = (
            review.review(draft_request(draft, in_turn=False))
            if answerer
            else review.accept(with_packages=with_packages)
        )
    if decision.kind in ("kept", "discarded"):
        tell_its_session(drafts.real.project, record, decision.report)
    return decision


def give_way_to_twin(project: Path, id: str, earlier: Collection[str | None]) -> str | None:
    """Discard a draft if one of `earlier` still waits with the same work, and return that one.

    The older stays, as the user may have begun to review it.
    """
    with contextlib.suppress(SaysoError, OSError), contextlib.ExitStack() as stack:
        settings = load_config(project).settings
        real = stack.enter_context(open_workspace(project, settings.tools))
        drafts = DraftManager(real, settings.drafts)
        others = [r.id for r in drafts.waiting() if r.id in earlier and r.id != id]
        if not others or (work := _work_in(drafts, id)) is None:
            return None
        for other in others[:MAX_TWINS_TRIED]:
            with contextlib.suppress(SaysoError, OSError):  # It may be open just now.
                if _work_in(drafts, other) == work:
                    record = drafts.find(id)
                    drafts.discard(id)
                    note = f"Your draft was discarded: draft {other} waits with the same changes."
                    tell_its_session(project, record, note)
                    return other
    return None


def _work_in(drafts: DraftManager, id: str) -> object:
    """Equal for drafts that do the same. None if it holds something that cannot be compared."""
    with drafts.open(id) as draft:
        outcome = draft.collect()
    git = outcome.repository
    shown = {change.path for change in outcome.changeset}
    if outcome.excluded_work or git.error or not git.history.paths <= shown:
        return None
    # The same commit has another id each time that it is made.
    history = [re.sub(r"\b[0-9a-f]{8}\b", "", text) for text in git.history.details]
    moved = {(c.kind, c.name, c.before, c.kind == "index" and c.after) for c in git.changes}
    return outcome.changeset, history, moved


def tell_its_session(project: Path, record: Record, report: str) -> None:
    with _its_session(project, record) as session:
        if session:
            session.emit(NoteAdded(report))


@contextlib.contextmanager
def _session_for(drafts: DraftManager, record: Record) -> Generator[Session]:
    """The draft's own session, or else a new one."""
    project = drafts.real.project
    with _its_session(project, record) as session:
        if session:
            for event in closing_events(session.events, drafts.real):
                session.emit(event)
            yield session
            return
    with contextlib.closing(Session.open(new_session_path(project), project)) as session:
        session.emit(PromptSubmitted(f"Keep the draft: {record.title}"))
        yield session
        session.emit(TurnEnded("finished"))


@contextlib.contextmanager
def _its_session(project: Path, record: Record) -> Generator[Session | None]:
    """None if it has gone, or is open elsewhere."""
    path, session = sessions_folder(project) / f"{record.session}.jsonl", None
    with contextlib.suppress(SessionBusy):
        session = Session.open(path, project) if path.exists() else None
    try:
        yield session
    finally:
        if session:
            session.close()
