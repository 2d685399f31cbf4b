"""The Runtime: the parts of an open session, such as its agent, model and budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ..agent.calls.toolbox import ToolSource
from ..agent.drafting.manager import DraftManager
from ..agent.drafting.mode import attached_draft
from ..agent.events import Event
from ..agent.hooks import Hook
from ..agent.log.meter import charge_of, dollars
from ..agent.loop import Agent, LimitReached
from ..agent.messages import Usage
from ..agent.provider import Provider
from ..agent.review.reverting import Reverter
from ..agent.state import AgentState
from ..workspace.cancel import CancelToken
from ..workspace.errors import SaysoError
from ..workspace.processes.locks import is_locked
from .options import Options
from .settings import Settings


class Model(Protocol):
    """A provider, with what is known of the model behind it."""

    @property
    def provider(self) -> Provider: ...

    @property
    def small(self) -> bool:
        """Whether it gets a shorter system prompt and fewer tools."""
        ...

    def context_window(self) -> int | None: ...

    def price(self, name: str, usage: Usage) -> float | None: ...

    def close(self) -> None: ...


def unknown_price(model: str) -> str:
    return (
        f"The price of {model} is unknown, so max_cost cannot be kept. Set input_price and"
        f' output_price under [models."{model}"] in the config, or go without the limit.'
    )


class Budget(Hook):
    """The `max_cost` limit on what a session spends. All of the session's agents share it."""

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self.spent = 0.0
        self._uncounted: set[str] = set()

    def take(self, event: Event) -> None:
        if charge := charge_of(event):
            model, usage, cost = charge
            self.spent += cost or 0
            # An interrupted reply has neither counts nor a cost, through no fault of the service.
            if bool(usage.input) == (cost is None):
                self._uncounted.add(model)

    def before_request(self, agent: AgentState, cancel: CancelToken) -> None:
        if self.spent >= self.limit:
            raise LimitReached(
                f"Stopped after spending {dollars(self.spent)}: the limit is {dollars(self.limit)}"
                " (max_cost). Resuming the session allows as much again."
            )
        model = agent.provider.name
        if not agent.price or agent.price(model, Usage()) is None:
            raise SaysoError(unknown_price(model))
        if (fallback := agent.latest_reply().model) in self._uncounted:
            raise SaysoError(unknown_price(fallback))
        if model in self._uncounted:
            raise SaysoError(f"{model} sent no usable token counts, so max_cost cannot be kept.")


@dataclass
class Runtime:
    """The parts of an open session. The model is not its to close: that outlives a session."""

    options: Options
    settings: Settings
    model: Model
    agent: Agent
    warnings: list[str] = field(default_factory=list[str])
    """For the user, at the start."""
    budget: Budget | None = None
    sources: Sequence[ToolSource] = ()
    """Where more tools come from, such as MCP servers."""
    close: Callable[[], None] = lambda: None

    def __post_init__(self) -> None:
        self.project = self.options.project
        self.session = self.agent.session
        self.policy = self.agent.approvals.policy
        self.workspace = self.agent.workspace
        """The user's real files, also while the agent works in a draft."""

    @property
    def drafts(self) -> DraftManager:
        assert self.agent.approvals.drafts, "only the library has none"
        return self.agent.approvals.drafts

    def drafts_to_review(self) -> int:
        """How many /review could open: not those that another window has open."""
        own, folder = attached_draft(self.agent), self.workspace.state / "drafts"
        ids = (record.id for record in self.drafts.waiting())
        return sum((own is not None and id == own.id) or not is_locked(folder / id) for id in ids)

    def reverter(self, cancel: CancelToken) -> Reverter:
        return Reverter(self.workspace, self.agent.approvals, self.agent.emit, cancel)
