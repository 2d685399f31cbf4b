"""Runs the user's hooks for what lies outside a turn's steps: a session's start and end, a
compaction, and a wait for the user."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from ...agent import events as ev
from ...agent.drafting.mode import DraftMode
from ...agent.hooks import Hook
from ...agent.messages import Json
from ...agent.state import AgentState
from ...session.features import FeatureRegistry
from ...workspace.cancel import Cancelled, CancelToken, in_background
from ...workspace.errors import Refused
from ...workspace.processes.environment import child_environment
from .hooks import Answer, UserHooks, from_hooks
from .settings import HOOKS, EventHookCommand, HookSettings

SECONDS_UNTIL_IDLE = 60


class SessionHooks(Hook):
    """The start is the first prompt, so that no hook holds up the screen."""

    def __init__(self, registry: FeatureRegistry, runner: UserHooks) -> None:
        self._hooks, self._runner = registry.settings.get(HOOKS), runner
        self._interactive = registry.interactive
        self._main: AgentState | None = None
        self._has_started = self._compacted = False
        self._idle: threading.Timer | None = None
        self._closing = CancelToken()
        registry.session.listen(self._take)
        registry.cleanup.callback(self._close)

    def on_prompt(
        self, agent: AgentState, prompt: ev.PromptSubmitted, cancel: CancelToken
    ) -> ev.PromptSubmitted:
        if agent.id == ev.MAIN and not self._has_started:
            self._main = agent
            self._start("resume" if agent.history.prompts else "startup", agent, cancel)
            self._has_started = True  # Only now, so that an interrupted hook runs again.
        return prompt

    def before_request(self, agent: AgentState, cancel: CancelToken) -> None:
        if agent.id == ev.MAIN and self._compacted:
            self._start("compact", agent, cancel)
            self._compacted = False

    def before_compaction(self, agent: AgentState, focus: str | None, cancel: CancelToken) -> None:
        trigger = "auto" if focus is None else "manual"
        fields = {"trigger": trigger, "custom_instructions": focus or ""}
        hooks = self._hooks.before_compact
        for answer in self._run(hooks, "PreCompact", trigger, fields, agent, cancel):
            if answer.decision == "block":
                raise Refused(f"A hook blocked the compaction. {answer.reason}".strip())

    def _start(self, source: str, agent: AgentState, cancel: CancelToken) -> None:
        fields = {"source": source, "model": agent.provider.name.partition("/")[2]}
        hooks = self._hooks.session_start
        for answer in self._run(hooks, "SessionStart", source, fields, agent, cancel):
            if answer.for_model:
                agent.emit(ev.NoteAdded(from_hooks([answer.for_model])))
            if answer.reason:
                agent.emit(ev.NoticeRaised(answer.reason, "warning"))

    def _take(self, event: ev.Event) -> None:
        if isinstance(event, ev.HistoryCompacted) and event.agent == ev.MAIN:
            self._compacted = True
        if not (self._hooks.notification and self._interactive):
            return
        if isinstance(event, ev.ApprovalRequested):
            message = f"sayso needs your permission: {event.title}"
            in_background(partial(self._notify, "permission_prompt", message), "notification")
        elif isinstance(event, ev.PromptSubmitted | ev.TurnEnded) and event.agent == ev.MAIN:
            self._stop_waiting()
            if isinstance(event, ev.TurnEnded):
                notify = partial(self._notify, "idle_prompt", "sayso is waiting for your input")
                self._idle = threading.Timer(SECONDS_UNTIL_IDLE, notify)
                self._idle.daemon = True
                self._idle.start()

    def _notify(self, kind: str, message: str) -> None:
        fields = {"notification_type": kind, "message": message, "title": "sayso"}
        with suppress(Cancelled):
            if self._main:
                self._run(
                    self._hooks.notification,
                    "Notification",
                    kind,
                    fields,
                    self._main,
                    self._closing,
                )

    def _stop_waiting(self) -> None:
        if self._idle:
            self._idle.cancel()

    def _close(self) -> None:
        self._stop_waiting()
        self._closing.cancel()
        if agent := self._main:
            for hook in self._hooks.session_end:
                self._runner.run(hook, "SessionEnd", {"reason": "other"}, agent, CancelToken())

    def _run(
        self,
        hooks: Sequence[EventHookCommand],
        event: str,
        occasion: str,
        fields: Json,
        agent: AgentState,
        cancel: CancelToken,
    ) -> list[Answer]:
        due = (hook for hook in hooks if hook.is_for(occasion))
        return [self._runner.run(hook, event, fields, agent, cancel) for hook in due]


def register(registry: FeatureRegistry) -> None:
    if (hooks := registry.settings.get(HOOKS)) != HookSettings():
        runner = UserHooks(hooks, partial(child_environment, registry.settings.tools.exec.pass_env))
        # After the wait for sub-agents, but a draft is reviewed only once these are content.
        later = (n for n, hook in enumerate(registry.hooks) if isinstance(hook, DraftMode))
        at = next(later, len(registry.hooks))
        registry.hooks[at:at] = SessionHooks(registry, runner), runner
