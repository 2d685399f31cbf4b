"""`draft` mode: the main agent works in a draft, which is reviewed once, at the turn's end."""

import shlex
import textwrap
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from ...workspace.cancel import Cancelled, CancelToken
from ...workspace.changeset import Changeset
from ...workspace.errors import Refused, SaysoError, explain
from ...workspace.processes.command import Command
from ..calls.context import CallContext
from ..calls.tool import Result
from ..events import MAIN, NoteAdded, NoticeRaised, PromptSubmitted, ReplyReceived, TurnEnded
from ..hooks import Hook
from ..loop import Agent
from ..review.approvals import Approval
from ..review.requests import Request
from ..state import AgentState
from .manager import DraftManager, backend_for
from .proof import TurnEnd
from .review import DraftDecision, DraftReview, draft_request
from .servers import ServerWatch

if TYPE_CHECKING:
    from ...workspace.drafts import Draft

_CONFINED = (
    "In the draft, commands run unasked. They can write to the project and to a private home and "
    "/tmp; only the project's changes are kept. HTTP(S) works through a proxy, once the user "
    "allows each host."
)
_CONFINED_COPY = (
    "The draft is a copy at another path, where commands run unasked. Use relative paths: in a "
    "command, the project's absolute path is the real files, read-only. Commands can write to the "
    "copy, to $TMPDIR (not /tmp) and to new files and caches in $HOME; only the copy's changes are "
    "kept. HTTP(S) works through a proxy, once the user allows each host."
)
_COPY = (
    "The draft is a copy at another path, so commands are asked for. Use relative paths: an "
    "absolute one reaches the real files."
)
_STILL_WAITS = (
    "Your draft still waits for the user's review, with all its work. You now see the real files, "
    "without it. Do not make its changes again unless you are asked to."
)
_GIT = "Commits, branches, tags, stashes and staging are kept, but not git's config or hooks."
_HOST_COMMANDS = (
    'Host commands (gh, git fetch/pull/push, ssh, docker, or any other with needs=["host"]) use '
    "the user's logins and see only the real files, never the draft or its /tmp. Give each a call "
    "of its own; filters on its output are fine. One that publishes or uses the project's files "
    "first has the user review the draft, so finish the work before it."
)


class DraftMode(Hook):
    """The hook behind `draft` mode. A draft that is not settled stays for the next turn."""

    def __init__(self, drafts: DraftManager) -> None:
        self.drafts = drafts
        self.draft: Draft | None = None
        self._servers: ServerWatch | None = None
        self._prompt = ""
        self._times_sent_back = 0
        self._may_have_left_one = True
        self._has_begun = False

    def before_turn(self, agent: AgentState, title: str) -> None:
        """A change of mode takes the agent out of its draft only here, between turns."""
        if agent.id != MAIN:
            return
        self._prompt = title or self._prompt
        if agent.approvals.policy.mode == "draft":
            self._take_up_again(agent)
        elif self.draft:
            self._detach(agent)
            self._may_have_left_one = True
            note = "Your draft was set aside, not kept. You now see the real files, without it."
            agent.emit(NoteAdded(note))

    def on_prompt(
        self, agent: AgentState, prompt: PromptSubmitted, cancel: CancelToken
    ) -> PromptSubmitted:
        if agent.id == MAIN:
            self._prompt, self._times_sent_back = prompt.text, 0
            if agent.approvals.policy.mode == "draft":
                self._take_up_again(agent)
            elif not self._has_begun and agent.history.prompts:
                self._tell_of_waiting(agent)
            self._has_begun = True
        return prompt

    def before_request(self, agent: AgentState, cancel: CancelToken) -> None:
        is_drafting = agent.id == MAIN and agent.approvals.policy.mode == "draft"
        if is_drafting and "draft" not in agent.history.told:
            kind = (
                self.draft.record.backend if self.draft else backend_for(self.drafts.settings).kind
            )
            about = {"overlay": _CONFINED, "landlock": _CONFINED_COPY, "copy": _COPY}[kind]
            lines = (about, _GIT, _HOST_COMMANDS)
            agent.emit(NoteAdded("\n".join(lines), "draft"))

    def before_call(self, context: CallContext) -> None:
        """Until something may change, the project is as good as an empty draft."""
        agent = context.agent
        if agent.id == MAIN and not self.draft:
            context.enter_draft = partial(self.before_call, context)
        may_change = agent.tools.effect_of(context.call) != "read" and not context.earlier
        if may_change and self.enter(agent):
            context.files = agent.workspace.files()
        if self.draft and self.draft.workspace is agent.workspace:
            context.draft = self.draft
            if agent.id == MAIN and context.can_ask:
                context.review_draft = partial(self._review_before, context, self.draft)
                self._servers = self._servers or ServerWatch(self.draft, agent.emit)
                self._servers.start()

    def enter(self, agent: AgentState) -> bool:
        """Start a draft, if the mode calls for one and there is none. Returns whether it did."""
        wanted = agent.id == MAIN and agent.approvals.policy.mode == "draft" and not self.draft
        if wanted:
            self._attach(agent, self.drafts.create(self._prompt, agent.session.id))
        return wanted

    def after_call(self, context: CallContext, result: Result, applied: Changeset) -> Result:
        news = self._servers.after_call() if self._servers and context.agent.id == MAIN else ""
        return replace(result, text=result.text + news) if news else result

    def before_ending(self, agent: AgentState, cancel: CancelToken) -> None:
        if agent.id == MAIN and self.draft and not agent.has_queued:
            turn_end = TurnEnd(agent.approvals.answerer is not None, self._times_sent_back)
            decision = self.review(agent, self.draft.id, cancel, turn_end=turn_end)
            self._times_sent_back += decision.is_sent_back
            if decision.said and not cancel.cancelled:
                agent.queue(NoteAdded(decision.said))

    def after_turn(self, agent: AgentState, ended: TurnEnded) -> None:
        if agent.id != MAIN:
            return None
        self._fall_silent(agent)
        if not (draft := self.draft):
            return None
        with suppress(SaysoError, OSError):
            outcome = draft.collect()
            if not (outcome.holds_work or any(draft.servers().values())):
                draft.discard()
                for note in outcome.notes:
                    agent.emit(NoticeRaised(note))
                return self._detach(agent)
        how = _how_to_open(agent, draft.id)
        return agent.emit(NoticeRaised(f"Draft {draft.id} waits, not yet in your files: {how}."))

    def review(
        self, agent: AgentState, id: str, cancel: CancelToken, *, turn_end: TurnEnd | None = None
    ) -> DraftDecision:
        """Any of the project's drafts. The model is told what became of its own."""
        draft = self.draft if self.draft and self.draft.id == id else self.drafts.open(id)
        is_own = draft.record.session == agent.session.id
        request = draft_request(draft, in_turn=turn_end is not None)
        decision = self._put(agent, draft, request, cancel, turn_end)
        if decision.report and (is_own or decision.approved):
            unanswered = decision.said if cancel.cancelled else ""
            agent.emit(NoteAdded(f"{decision.report}\n{unanswered}".strip()))
        return decision

    def _review_before(self, context: CallContext, draft: "Draft", command: Command) -> None:
        """The review that a host command waits for. The next call starts a new draft."""
        agent, line = context.agent, textwrap.shorten(command.line, 100, placeholder=" …")
        why = f"The model wants to run this on the real files, so the draft comes first: {line}"
        request = replace(draft_request(draft, in_turn=True), warnings=(why,))
        decision = self._put(agent, draft, request, context.cancel)
        context.files = agent.workspace.files()
        told = "\n".join(filter(None, [decision.report, decision.said]))
        if decision.kind in ("kept", "empty"):
            context.remarks += filter(None, [told])
            return
        told = f"Not run: it needs the draft to be kept first. {told or decision.summary}"
        raise Cancelled(told) if context.cancel.cancelled else Refused(told)

    def _put(
        self,
        agent: AgentState,
        draft: "Draft",
        request: Request,
        cancel: CancelToken,
        turn_end: TurnEnd | None = None,
    ) -> DraftDecision:
        attached = draft is self.draft
        self._fall_silent(agent)
        request = replace(request, summary=_last_words(agent) if attached else "")
        approval = Approval(agent.approvals, (), agent.emit, cancel)
        try:
            decision = DraftReview(draft, self.drafts.real, approval, request.in_turn).review(
                request, turn_end=turn_end
            )
        except (SaysoError, OSError) as error:
            decision = DraftDecision("waits", summary=explain(error))
        finally:
            if not attached:
                draft.close()
        if attached and decision.kind not in ("waits", "goes on"):
            self._detach(agent)
        if decision.summary:
            agent.emit(NoticeRaised(decision.summary))
        return decision

    def _fall_silent(self, agent: AgentState) -> None:
        """No job's question or port may come between the user and a review, or after the turn."""
        agent.approvals.job_questions.close()
        if self._servers:
            self._servers.stop()

    def close(self) -> None:
        if self._servers:
            self._servers.stop()
        self._servers = None
        if self.draft:
            self.draft.close()

    def _take_up_again(self, agent: AgentState) -> None:
        """Go on in the draft that this session left waiting."""
        if self._may_have_left_one and not self.draft:
            self._may_have_left_one = False
            if left := self._left_by(agent):
                with suppress(SaysoError):
                    self._attach(agent, self.drafts.open(left[0]))

    def _tell_of_waiting(self, agent: AgentState) -> None:
        """A session resumed in another mode would take its drafted files for deleted."""
        for id in self._left_by(agent):
            way = f"Draft mode goes on in it, and {_how_to_open(agent, id)}."
            agent.emit(NoticeRaised(f"This turn does not see draft {id}. {way}", "warning"))
            agent.queue(NoteAdded(_STILL_WAITS), first=True)

    def _left_by(self, agent: AgentState) -> list[str]:
        return [record.id for record in self.drafts.waiting() if record.session == agent.session.id]

    def _attach(self, agent: AgentState, draft: "Draft") -> None:
        self.draft, agent.workspace = draft, draft.workspace
        for warning in draft.warnings:
            agent.emit(NoticeRaised(f"{warning} So commands still ask.", "warning"))

    def _detach(self, agent: AgentState) -> None:
        self.close()
        self.draft, agent.workspace = None, self.drafts.real


def _how_to_open(agent: AgentState, id: str) -> str:
    """Without a screen, the reader may be in another folder or worktree, with other drafts."""
    if agent.approvals.answerer:
        return "/review opens it"
    return f"`cd {shlex.quote(str(agent.workspace.project))} && sayso review open {id}` opens it"


def _last_words(agent: AgentState) -> str:
    own = (event for event in reversed(agent.session.events) if event.agent == agent.id)
    texts = (event.reply.text.strip() for event in own if isinstance(event, ReplyReceived))
    return next(filter(None, texts), "")


def enter_draft(agent: AgentState) -> None:
    """Start the main agent's draft now, if the mode calls for one."""
    for hook in agent.hooks if isinstance(agent, Agent) else ():
        if isinstance(hook, DraftMode):
            hook.enter(agent)


def attached_draft(agent: Agent) -> "Draft | None":
    """The draft that the main agent works in, or that its last turn left waiting."""
    return next((hook.draft for hook in agent.hooks if isinstance(hook, DraftMode)), None)
