"""A session's sub-agents: starts them, carries messages and reports, and holds the limits.

None outlives its parent's turn: the turn waits for them, or cancels them if it ends early.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from ...workspace.cancel import CancelToken
from ...workspace.errors import SaysoError
from ...workspace.wording import count, short_line
from .. import events as ev
from ..calls.context import CallContext
from ..calls.tool import ToolContext
from ..calls.toolbox import Toolbox, simplified
from ..conversation.history import without_rewound
from ..drafting.subagent_draft import SubagentDraft, SubagentDraftHook
from ..hooks import Hook
from ..log.session import Session
from ..loop import Agent, LimitReached
from ..review.approvals import drafts_of
from ..settings import SubagentSettings
from ..state import AgentState
from .children import ChooseModel, Mailbox, OwnModel, SubagentThreads, Work, do_work, take_turn
from .named import AgentCatalog, NamedAgent
from .states import SubagentState, SubagentStates, report

MAX_LABEL_CHARS = 24

_ROLE = (
    "You are a sub-agent: another agent gave you a task and sees only your last message. "
    "Do that task alone, then report what you found, what you changed and what is left. "
    "Other agents may be changing the same files."
)


@dataclass(eq=False)
class Subagents(Hook):
    """A session's sub-agents. It works as a hook, and must be among the main agent's."""

    session: Session
    limits: SubagentSettings
    main: Callable[[], Agent]
    catalog: Callable[[], AgentCatalog] = AgentCatalog
    choose_model: ChooseModel = lambda _parent, _named: None

    def __post_init__(self) -> None:
        self._threads = SubagentThreads(self.limits.max_running, self._tell_of_unread)
        self._agents: dict[str, Agent] = {}
        self._named: dict[str, NamedAgent] = {}
        self._unpriced = False
        past = self.session.listen(self._take)
        self.states = SubagentStates(without_rewound(past))
        # Rewound ones count, so that an id means one agent throughout the log.
        self._numbers = itertools.count(
            1 + sum(isinstance(event, ev.SubagentSpawned) for event in past)
        )

    @classmethod
    def of(cls, agent: Agent) -> "Subagents":
        return next(hook for hook in agent.hooks if isinstance(hook, cls))

    def caller_of(self, context: ToolContext) -> Agent:
        return self.main() if context.agent_id == ev.MAIN else self._agents[context.agent_id]

    def spawn(
        self, parent: Agent, task: str, label: str = "", kind: str = "", *, draft: bool = False
    ) -> SubagentState:
        """Start the loop on `task`, as the named agent `kind` if given. With `draft` it gets its
        own, unless its parent is in one: drafts do not nest."""
        if draft:
            drafts_of(parent.approvals)
        named = self._named_agent(kind)
        self.choose_model(parent, named)  # It may be slow or fail: better now than in the lock.
        with self._threads.lock:
            member = self._add(parent, task, label, named.name, resumable=True)
            child = self._build(member, parent, named, task if draft else "")
            self._run(child, ev.PromptSubmitted(task))
        return member

    def start(self, parent: Agent, task: str, label: str, kind: str, work: Work) -> SubagentState:
        """Start any function as a sub-agent. Asking the user first is up to the caller."""
        inbox = Mailbox([ev.PromptSubmitted(task)])
        with self._threads.lock:
            member = self._add(parent, task, label, kind, resumable=False)
            self._threads.start(member.id, inbox, partial(do_work, work, member, parent, inbox))
        return member

    def check_room(self, parent: Agent, many: int = 1) -> None:
        """Raises SaysoError unless `parent` may start that many more."""
        if len(self.states.lineage(parent.id)) >= (limit := self.limits.max_depth):
            raise SaysoError(
                f"Sub-agents nest at most {limit} deep (subagents.max_depth). Do this yourself."
            )
        self._threads.check_room(many)

    def find(self, caller: Agent, name: str) -> SubagentState:
        """By id or label. An agent reaches only those below it."""
        below = self.states.below(caller.id)
        found = [m for m in below if m.id == name] or [m for m in below if m.label == name]
        if not found:
            known = ", ".join(member.id for member in below) or "none"
            raise SaysoError(f"There is no sub-agent {name[:40]!r}. Yours: {known}.")
        return found[0]

    def send(
        self, caller: Agent, member: SubagentState, text: str, *, by_user: bool = False
    ) -> None:
        """It gets `text` at its next step. One that has ended goes on from where it was."""
        prompt = ev.PromptSubmitted(text, typed=text if by_user else "")
        if not self._threads.hand(member.id, prompt):
            self._agents[caller.id] = caller
            child = self._rebuild(member)
            with self._threads.lock:
                if not self._threads.hand(member.id, prompt):
                    self._threads.check_room()
                    child.reload()
                    self._run(child, prompt)

    def is_running(self, member: SubagentState) -> bool:
        return member.id in self._threads

    def any_working(self) -> bool:
        return self._threads.any_working()

    def wait(self, caller: Agent, members: list[SubagentState], cancel: CancelToken) -> None:
        """Until all of them have ended, or somebody writes to the caller."""
        self._threads.wait(
            lambda: caller.queued_prompts() or not any(map(self.is_running, members)), cancel
        )

    def attend(self, main: AgentState, cancel: CancelToken) -> None:
        """Stand in for the main agent's turn while sub-agents work at the user's own word."""
        try:
            self._threads.wait(lambda: main.queued_prompts() or not self.any_working(), cancel)
        finally:
            main.approvals.further_edits = False
            if cancel.cancelled:
                self._threads.stop(self._ids_below(main.id))

    def cancel(self, agent: str) -> None:
        """With those below it. It never waits."""
        self._threads.cancel([agent, *self._ids_below(agent)])

    def stop(self, member: SubagentState) -> None:
        """Cancel, and wait for the end."""
        self._threads.stop([member.id, *self._ids_below(member.id)])

    def read_report(self, caller: Agent, member: SubagentState) -> str:
        """A report that its parent reads is not delivered again."""
        text = report(member, caller.workspace.project)
        if self._is_due(member, caller):
            caller.emit(ev.ReportDelivered(member.id))
        return text

    def close(self) -> None:
        self._threads.close()

    # The hooks

    def before_request(self, agent: AgentState, cancel: CancelToken) -> None:
        self._check_cost(agent)
        for event in self._due_reports(agent):
            agent.emit(event)

    def before_call(self, context: CallContext) -> None:
        """A toolbox is narrowed by whole servers, so single tools of theirs are held back here."""
        name = context.call.name
        for member in self.states.lineage(context.agent.id):
            named = self._named.get(member.id)
            if named and name not in ("load_tools", "use_tool") and not named.may_call(name):
                raise SaysoError(f"{name} is not among the tools of the agent {named.name}.")

    def before_ending(self, agent: AgentState, cancel: CancelToken) -> None:
        def running() -> int:
            return sum(map(self.is_running, self.states.below(agent.id)))

        def has_news() -> bool:
            return agent.has_queued or any(self._is_due(m, agent) for m in self.states.below())

        if (many := running()) and not has_news():
            agent.emit(ev.ReplyStreamed("status", f"waiting for {count(many, 'sub-agent')}"))
            self._threads.wait(lambda: has_news() or not running(), cancel)
        for due in self._due_reports(agent):
            agent.queue(due)

    def after_turn(self, agent: AgentState, ended: ev.TurnEnded) -> None:
        if ended.outcome != "finished":
            self._threads.stop(self._ids_below(agent.id))

    def _take(self, event: ev.Event) -> None:
        if isinstance(event, ev.ConversationRewound | ev.ConversationRestored):
            self.states = SubagentStates(without_rewound(self.session.events))
        else:
            self.states.take(event)

    def _run(self, child: Agent, prompt: ev.PromptSubmitted) -> None:
        self._agents[child.id] = child
        child.queue(prompt)
        self._threads.start(child.id, child, partial(take_turn, child))

    def _tell_of_unread(self, agent: str, prompt: ev.PromptSubmitted) -> None:
        if prompt.typed and (member := self.states.members.get(agent)):
            text = f"{member.label} ended before it read your message: {prompt.text}"
            self.session.emit(ev.NoticeRaised(text, "warning"))

    def _named_agent(self, kind: str) -> NamedAgent:
        return self.catalog().find(kind) if kind else NamedAgent()

    def _add(
        self, parent: Agent, task: str, label: str, kind: str, *, resumable: bool
    ) -> SubagentState:
        if not task.strip():
            raise SaysoError("The task is empty.")
        self.check_room(parent)
        self._agents[parent.id] = parent
        agent, label = f"a{next(self._numbers)}", self._free_label(label.strip() or kind or task)
        self.session.emit(ev.SubagentSpawned(parent.id, label, kind, resumable, agent=agent))
        return self.states.members[agent]

    def _free_label(self, wanted: str) -> str:
        """A request names its asker by label, so no two are alike."""
        label = short_line(wanted, MAX_LABEL_CHARS)
        taken = {ev.MAIN, *(member.label for member in self.states.below())}
        labels = (label if number == 1 else f"{label} {number}" for number in itertools.count(1))
        return next(label for label in labels if label not in taken)

    def _build(
        self, member: SubagentState, parent: Agent, named: NamedAgent, draft_for: str
    ) -> Agent:
        """It shares its parent's session, approvals and hooks. Its history is what the log has.

        `draft_for` is the task by which its own draft is known, if it is to have one.
        """
        inherited = OwnModel(parent.provider, parent.price, parent.window)
        model = self.choose_model(parent, named) or inherited
        shared = model.brief or parent.system.partition(f"\n\n{_ROLE}")[0]
        tools, max_turns = parent.tools.only(named.may_load), self.limits.max_turns
        child = replace(
            parent,
            id=member.id,
            label=member.label,
            provider=model.provider,
            price=model.price,
            window=model.window,
            tools=Toolbox(simplified(tools.declared())) if model.brief else tools,
            system="\n\n".join(filter(None, [shared, _ROLE, named.instructions])),
            max_turns=min(max_turns, named.max_turns or max_turns),
        )
        if draft_for and not parent.workspace.is_draft:
            earlier = member.draft.draft if member.draft else ""
            draft = SubagentDraft(parent, member.label, draft_for, child.emit, earlier)
            child.hooks = [*child.hooks, SubagentDraftHook(child, draft)]
        self._named[member.id] = named
        return child

    def _rebuild(self, member: SubagentState) -> Agent:
        if not member.spawned.resumable:
            raise SaysoError(f"{member.label} has ended, and cannot go on. Start a new one.")
        for above in self.states.lineage(member.parent):
            if above.draft and not self.is_running(above):
                raise SaysoError(
                    f"{member.label} worked in {above.label}'s draft. Write to that one."
                )
        parent = self._agents.get(member.parent)
        if not parent or (member.depth > 1 and member.parent not in self._threads):
            parent = self._rebuild(self.states.members[member.parent])
        named = self._named_agent(member.spawned.kind)
        # Between turns the main agent has no draft to share, whatever the mode.
        drafts = member.draft or parent.approvals.policy.mode == "draft"
        return self._build(member, parent, named, "more work" if drafts else "")

    def _ids_below(self, agent: str) -> list[str]:
        return [member.id for member in self.states.below(agent)]

    def _is_due(self, member: SubagentState, agent: AgentState) -> bool:
        return member.unreported and member.parent == agent.id and not self.is_running(member)

    def _due_reports(self, agent: AgentState) -> list[ev.Event]:
        events: list[ev.Event] = []
        for member in self.states.below(agent.id):
            if self._is_due(member, agent):
                text = report(member, agent.workspace.project)
                events += ev.NoteAdded(text), ev.ReportDelivered(member.id)
        return events

    def _check_cost(self, agent: AgentState) -> None:
        if (limit := self.limits.max_cost) is None:
            return
        for member in self.states.lineage(agent.id):
            costs = [each.cost for each in (member, *self.states.below(member.id))]
            if (spent := sum(filter(None, costs))) >= limit:
                raise LimitReached(
                    f"{member.label} has spent ${spent:.2f}, and its limit is ${limit:.2f} "
                    "(subagents.max_cost)."
                )
            if None in costs and not self._unpriced:
                self._unpriced = True
                text = "subagents.max_cost cannot hold: a model's price is unknown."
                self.session.emit(ev.NoticeRaised(text, "warning"))
