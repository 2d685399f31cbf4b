"""`code_with_agent` and `code_with_team`: Claude Code, Codex and Kimi Code as workers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ...agent.calls.tool import FunctionTool, Result, ToolContext
from ...agent.messages import ToolSpec
from ...agent.settings import SubagentSettings
from ...agent.subagents.registry import Subagents
from ...session.features import FeatureRegistry, Finding
from ...session.settings import Settings
from ...workspace.errors import SaysoError
from .programs import PROGRAMS, Access, Program, installed

MAX_TEAM = 8

_TOOLS = {"code_with_agent": "have {} do a task", "code_with_team": "several of them at once"}


@dataclass(frozen=True, slots=True)
class WorkerTask:
    agent: str
    task: str


class Workers:
    def __init__(
        self,
        installed: Mapping[Program, str],
        limits: SubagentSettings,
        subagents: Callable[[], Subagents],
    ) -> None:
        self._installed = {program.name: (program, path) for program, path in installed.items()}
        self._limits = limits
        self._subagents = subagents
        self.names = ", ".join(self._installed)

    def code_with_agent(self, context: ToolContext, agent: str, task: str) -> Result:
        """Have another coding agent do a task, which is all that it knows. It works in a draft,
        which the user reviews. Returns its report, and what the user kept."""
        return self._run(context, [WorkerTask(agent, task)])

    def code_with_team(self, context: ToolContext, jobs: list[WorkerTask]) -> Result:
        """Have several coding agents work at once. Each knows only its task, and works in its
        own draft, which the user reviews. Give them different files. Returns all reports."""
        if not 0 < len(jobs) <= MAX_TEAM:
            raise SaysoError(f"A team has 1 to {MAX_TEAM} jobs.")
        return self._run(context, jobs)

    def _run(self, context: ToolContext, jobs: Sequence[WorkerTask]) -> Result:
        from .worker import WorkerJob, run_workers

        work: list[WorkerJob] = []
        keys = {str(name): more for name, more in self._limits.worker_keys.items()}
        for job in jobs:
            name = job.agent.strip().lower()
            if not (found := self._installed.get(name)):
                raise SaysoError(f"{job.agent[:40]!r} is not installed. Use one of: {self.names}.")
            work.append((Access(*found, keys.get(name, ())), job.task))
        return run_workers(context, self._subagents(), work, self._limits)


class WorkerTool(FunctionTool):
    """A method of Workers, whose description names the programs that are there."""

    def __init__(self, workers: Workers, name: str) -> None:
        super().__init__(getattr(workers, name), name, "other")
        self._names = f"agent is one of: {workers.names}."

    @property
    def spec(self) -> ToolSpec:
        return replace(super().spec, description=f"{super().spec.description} {self._names}")


def register(registry: FeatureRegistry) -> None:
    if not (found := installed()):
        names = ", ".join(program.name for program in PROGRAMS)
        registry.missing |= dict.fromkeys(_TOOLS, f"None of these programs is on PATH: {names}.")
        return
    workers = Workers(found, registry.settings.subagents, lambda: Subagents.of(registry.agent))
    for name, purpose in _TOOLS.items():
        registry.on_demand.append(
            (WorkerTool(workers, name), purpose.format("/".join(p.name for p in found)))
        )


def findings(project: Path, settings: Settings) -> Iterator[Finding]:
    found = installed()
    for program in PROGRAMS:
        subject = f"{program.title} as a worker"
        if path := found.get(program):
            yield Finding(subject, "ok", path)
        else:
            mend = f"npm install -g {program.package}"
            yield Finding(subject, "absent", f"{program.name} is not on PATH", mend)
