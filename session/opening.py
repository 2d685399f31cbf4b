"""Puts a Runtime together: the log, the workspace, the policy, the features and the agent."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path

from ..agent.log.resume import closing_events
from ..agent.log.session import Session
from ..agent.loop import Agent
from ..agent.messages import Usage
from ..agent.review.approvals import ApprovalContext
from ..workspace.workspace import Workspace
from .approvals import MaskedAnswerer, PendingRequests
from .features import Feature, FeatureRegistry
from .frontend import Frontend, FrontendKind
from .grants import GrantStore
from .options import Options, UsageError, as_usage_error
from .project import make_policy, make_verifier, open_workspace
from .runtime import Budget, Model, Runtime, unknown_price
from .settings import Settings
from .system_prompt import system_prompt


def open_runtime(
    options: Options,
    settings: Settings,
    model: Model,
    path: Path,
    frontend: Frontend,
    features: Iterable[Feature],
    make_workspace: Callable[..., Workspace],
) -> tuple[Runtime, FeatureRegistry]:
    project, grants = options.project, GrantStore(options.project)
    limit = options.max_cost or settings.max_cost
    if limit and model.price(model.provider.name, Usage()) is None:
        raise UsageError(unknown_price(model.provider.name))
    budget = Budget(limit) if limit else None
    with ExitStack() as stack:
        session = Session.open(path, project)
        stack.callback(session.close)
        with as_usage_error():
            workspace = stack.enter_context(open_workspace(project, settings.tools, make_workspace))
            policy = make_policy(options, settings, workspace.guard)
        for event in closing_events(session.events, workspace):
            session.emit(event)
        cleanup = stack.enter_context(ExitStack())
        registry = FeatureRegistry(options, settings, workspace, session, cleanup, frontend.can_ask)
        registry.on_screen = frontend.kind is FrontendKind.SCREEN
        registry.register(features)
        if budget:
            session.listen(budget.take)
            registry.hooks.insert(0, budget)
        approvals = ApprovalContext(policy, None, grants.add_rule, registry.drafts)
        verifier = approvals.verifier = make_verifier(registry.drafts, settings, approvals)
        if frontend.can_ask and frontend.kind >= FrontendKind.TERMINAL:
            verifier.is_watched = True
            approvals.save_draft_mode, approvals.asks_together = grants.choose_drafts, True
            if not options.mode and policy.mode == "ask" and grants.read().drafts:
                policy.mode = "draft"
        if frontend.can_ask:
            approvals.answerer = MaskedAnswerer(PendingRequests(frontend, approvals), session.mask)
        agent = registry.agent = Agent(
            session,
            model.provider,
            registry.toolbox(small=model.small, model=model.provider.name),
            workspace,
            approvals,
            system_prompt(project, registry.instructions, small=model.small),
            max_turns=options.max_turns or settings.max_turns,
            price=model.price,
            hooks=registry.hooks,
            window=model.context_window,
        )
        warnings = [*session.warnings, *registry.warnings]
        close = stack.pop_all().close
    runtime = Runtime(options, settings, model, agent, warnings, budget, registry.sources, close)
    return runtime, registry
