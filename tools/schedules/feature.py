"""Registers the tools for scheduled jobs and the heartbeat."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from ...agent.calls.tool import ToolContext, tool
from ...agent.events import MAIN
from ...agent.policy import Mode
from ...session.features import FeatureRegistry, Finding
from ...session.grants import GrantStore
from ...session.settings import Settings
from ...workspace.errors import SaysoError
from ...workspace.folders import project_state
from .settings import (
    HEARTBEAT_SETTINGS,
    JobSpec,
    Message,
    Name,
    Places,
    Retries,
    RunSeconds,
    SessionMode,
    ToolNames,
)

if TYPE_CHECKING:
    from .editor import JobEditor
    from .permissions import JobPermissions


class JobTools:
    """The `cron` and `heartbeat_wake` tools of one session."""

    def __init__(self, registry: FeatureRegistry) -> None:
        self._registry = registry
        self._grants = GrantStore(registry.options.project).read()

    def cron(
        self,
        context: ToolContext,
        action: Literal["add", "list", "remove", "update", "run", "runs"],
        name: Name | None = None,
        job_id: str | None = None,
        message: Message | None = None,
        every_seconds: int | None = None,
        cron_expr: Annotated[
            str | None, Field(description="5 fields, or 6 with seconds first")
        ] = None,
        at: Annotated[str | None, Field(description="ISO 8601")] = None,
        enabled: bool | None = None,
        delete_after_run: bool | None = None,
        max_retries: Retries | None = None,
        timeout_secs: RunSeconds | None = None,
        session_mode: SessionMode | None = None,
        mode: Mode | None = None,
        tools: ToolNames | None = None,
        paths: Places | None = None,
        max_turns: PositiveInt | None = None,
        max_cost: PositiveFloat | None = None,
        command_timeout: RunSeconds | None = None,
        limit: PositiveInt = 10,
    ) -> str:
        """Scheduled jobs. add needs a message and one of every_seconds, cron_expr and at, in the
        user's zone. A job sees only its message, and its changes wait as a draft. mode, tools,
        paths and the limits can only narrow what you may do. runs shows the history."""
        from .job import job_line, run_line
        from .limits import own_tool_names

        cron_expr, at = cron_expr or None, at or None
        tools = tools and own_tool_names(tools, self._registry)[0]
        given = {key: value for key, value in locals().items() if key in JobSpec.model_fields}
        editor, wanted = self._editor(context), job_id or name
        if action == "add":
            return editor.add(JobSpec.model_validate(given), self._permissions(context))
        if action == "list":
            lines = (f"{job_line(job)}\n  {job.message[:200]!r}" for job in editor.store.jobs())
            return "\n".join(lines) or "No jobs."
        if action == "runs":
            runs = editor.store.runs(wanted, min(limit, 100))
            return "\n".join(map(run_line, runs)) or "No runs."
        if not wanted:
            raise SaysoError(f"{action} needs job_id. The action list shows them.")
        if action == "update":
            spec = JobSpec.model_validate(given | {"name": name if job_id else None})
            return editor.update(wanted, spec, self._permissions(context))
        if action == "run":
            return editor.run_soon(wanted, self._permissions(context))
        return editor.remove(wanted)

    def heartbeat_wake(
        self, context: ToolContext, mode: Literal["now", "next"], message: Message | None = None
    ) -> str:
        """Bring the heartbeat forward (now), or leave a message for the next one."""
        if mode == "next" and not message:
            raise SaysoError("next needs a message.")
        return self._editor(context).wake_heartbeat(
            at_once=mode == "now", message=message, asker=self._permissions(context)
        )

    def _editor(self, context: ToolContext) -> JobEditor:
        from .editor import JobEditor
        from .store import JobStore

        store = JobStore(self._registry.workspace.state)
        return JobEditor(store, context.project, context.approve, by_model=True)

    def _permissions(self, context: ToolContext) -> JobPermissions:
        """All that the calling session may do at this moment."""
        from .limits import session_permissions

        if context.agent_id != MAIN:
            raise SaysoError("A sub-agent cannot schedule work. Say in your report what you need.")
        agent, options = self._registry.agent, self._registry.options
        return session_permissions(agent, options, self._registry.settings, self._grants)


def register(registry: FeatureRegistry) -> None:
    tools = JobTools(registry)
    registry.on_demand.append((tool()(tools.cron), "schedule jobs"))
    if registry.settings.get(HEARTBEAT_SETTINGS).every_seconds:
        registry.on_demand.append((tool()(tools.heartbeat_wake), "wake it early"))
    else:
        registry.missing["heartbeat_wake"] = "every_seconds is not set under [heartbeat]"


def findings(project: Path, settings: Settings) -> Iterator[Finding]:
    from .store import JobStore

    store = JobStore(project_state(project))
    try:
        waiting = sum(bool(job.next_run) for job in store.jobs())
    except SaysoError as error:
        yield Finding("jobs", "broken", str(error))
        return
    if waiting and store.wake_servers():
        yield Finding("jobs", "ok", f"{waiting} scheduled, and served")
    elif waiting:
        yield Finding("jobs", "absent", f"{waiting} scheduled, and not served", "sayso serve")
