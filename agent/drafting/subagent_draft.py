"""A draft that a sub-agent has to itself. One that holds changes goes only at the user's word."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from ...workspace.cancel import CancelToken
from ...workspace.diff import name_some, worth_showing
from ...workspace.errors import SaysoError, explain
from ...workspace.workspace import Workspace
from ..calls.context import CallContext
from ..events import DraftNoted, Event, NoteAdded, NoticeRaised, TurnEnded
from ..hooks import Hook
from ..review.approvals import Approval, ApprovalContext, drafts_of
from ..state import AgentState
from .proof import TurnEnd
from .review import DraftReview, draft_request

if TYPE_CHECKING:
    from ...workspace.drafts import Draft

_IN_A_DRAFT = (
    "You work in a private draft of the project. Your edits go into it unasked, and the user "
    "reviews them all when you end."
)


def reviews_at_once(approvals: ApprovalContext) -> bool:
    """Whoever chose `auto` expects no question to hold the work up."""
    return approvals.answerer is not None and approvals.policy.mode != "auto"


class SubagentDraft:
    """Opens, reviews and sets aside one sub-agent's draft. Only its own thread may use it."""

    def __init__(
        self,
        parent: AgentState,
        label: str,
        task: str,
        emit: Callable[[Event], None],
        earlier: str = "",
    ) -> None:
        """`earlier` is the id of the draft that it last had, which may still wait."""
        self._parent = parent
        self._drafts = drafts_of(parent.approvals)
        self._label = label
        self._title = f"{label}: {task}"
        self._emit = emit
        self.id = earlier
        self._draft: Draft | None = None
        self._times_sent_back = 0
        self._past: list[str] = []
        """What the user has said and decided so far, which the parent must hear too."""

    def open(self) -> "Draft":
        """The one that it is in, or that it left waiting, or a new one."""
        if not self._draft:
            if self.id and any(record.id == self.id for record in self._drafts.waiting()):
                self._draft = self._drafts.open(self.id)
            else:
                # With no session, so that the main agent's draft mode does not take it up.
                self._draft = self._drafts.create(self._title, None)
            self.id = self._draft.id
            self._note(f"What it has changed is in draft {self.id}, and not in the project.")
        return self._draft

    def holding(self, workspace: Workspace) -> "Draft | None":
        """The open draft, if that is its workspace. Any thread may ask."""
        draft = self._draft
        return draft if draft and draft.workspace is workspace else None

    def review(self, cancel: CancelToken) -> str:
        """Put it to the user, or leave it to wait. Returns what the sub-agent must answer."""
        approvals, draft = self._parent.approvals, self._draft
        if not draft:
            return ""
        approval = Approval(approvals, (), self._emit, cancel)
        request = draft_request(draft, in_turn=True, asker=self._label)
        turn_end = TurnEnd(reviews_at_once(approvals), self._times_sent_back)
        try:
            decision = DraftReview(draft, self._drafts.real, approval).review(
                replace(request, warnings=draft.warnings), turn_end=turn_end
            )
        except SaysoError as error:
            self._tell_user(explain(error))
            self.set_aside(explain(error))
            return ""
        if decision.is_sent_back:
            self._times_sent_back += 1
            return decision.said
        told = "\n".join(filter(None, [decision.report, decision.said]))
        if decision.summary:
            self._tell_user(decision.summary)
        if decision.kind == "waits":
            self.set_aside(told)
            return ""
        if decision.kind == "goes on":
            self._past.append(decision.said)
        elif decision.kind == "empty":
            self._note_empty(told)
        else:
            self._past.append(told)
            self._note("")
        if decision.kind != "goes on":
            self._draft = None
        return told if decision.said else ""

    def set_aside(self, why: str = "") -> None:
        """Close it. It waits for the user, unless it holds nothing."""
        draft, self._draft = self._draft, None
        if not draft:
            return
        try:
            with draft:
                outcome = draft.collect()
                if not outcome.holds_work:
                    draft.discard()
                    self._note_empty(" ".join(outcome.notes))
                    return
            paths = [change.path for change in worth_showing(outcome.changeset)]
            paths = paths or outcome.excluded_work
            names = name_some(paths, self._drafts.real.project) if paths else "the repository"
            what = f"changes to {names}"
        except (SaysoError, OSError) as error:
            what, why = "changes", explain(error)
        how = f"{'/' if self._parent.approvals.answerer else 'sayso '}review"
        self._note(
            f"Its {what} are not in the project. They wait in draft {draft.id}, which the user "
            f"can open with `{how}`. Say so, and do not make them again. {why}".strip()
        )
        self._tell_user(f"Its {what} wait in draft {draft.id}: `{how}` opens it.")

    def _note_empty(self, notes: str) -> None:
        self._note(f"Its draft ended with no {'further ' * bool(self._past)}changes. {notes}")

    def _note(self, latest: str) -> None:
        self._emit(DraftNoted(self.id, "\n".join([*self._past, latest]).strip()))

    def _tell_user(self, text: str) -> None:
        """In the main conversation, which is the one that they are sure to see."""
        self._parent.session.emit(NoticeRaised(f"{self._label}: {text}"))


class SubagentDraftHook(Hook):
    """Keeps one agent in its draft. Those that it starts share that, and inherit this hook."""

    def __init__(self, agent: AgentState, draft: SubagentDraft) -> None:
        self._agent = agent
        self._draft = draft

    def enter(self, agent: AgentState) -> None:
        """Before a turn's first notes, which must speak of the draft's files."""
        if agent is self._agent:
            with suppress(SaysoError, OSError):  # The request tries again, and fails the turn.
                agent.workspace = self._draft.open().workspace

    def before_request(self, agent: AgentState, cancel: CancelToken) -> None:
        if agent is self._agent:
            agent.workspace = self._draft.open().workspace
            if "draft" not in agent.history.told:
                agent.emit(NoteAdded(_IN_A_DRAFT, "draft"))

    def before_call(self, context: CallContext) -> None:
        context.draft = self._draft.holding(context.agent.workspace) or context.draft

    def before_ending(self, agent: AgentState, cancel: CancelToken) -> None:
        if agent is self._agent and not agent.has_queued:
            said = self._draft.review(cancel)
            self._leave()
            if said:
                agent.queue(NoteAdded(said))
                self.enter(agent)

    def after_turn(self, agent: AgentState, ended: TurnEnded) -> None:
        if agent is self._agent:
            self._draft.set_aside()
            self._leave()

    def _leave(self) -> None:
        """A closed draft cannot be read. No call comes before the next request opens one."""
        self._agent.workspace = drafts_of(self._agent.approvals).real
