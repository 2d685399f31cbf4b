"""`exec` runs a command through its context; `process` looks after background jobs."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from ..agent.calls.tool import Result, Tool, ToolContext, tool
from ..agent.events import MAIN, PromptSubmitted
from ..agent.hooks import Hook
from ..agent.state import AgentState
from ..session.commands.base import Invocation, SlashCommand
from ..session.features import FeatureRegistry
from ..workspace.cancel import CancelToken
from ..workspace.errors import SaysoError
from ..workspace.files.staging import Files
from ..workspace.processes.command import Command, check_line
from ..workspace.processes.job import END_OF_INPUT, Job
from ..workspace.processes.shell import Shell
from ..workspace.wording import count, short_line
from .files import FILE_TOOLS
from .files.writing import apply_patch

_SHOWN_LINES = 20


def _jobs(invocation: Invocation) -> None:
    runtime, say = invocation.runtime, invocation.say
    shell, hide = runtime.workspace.shell, runtime.session.mask.text
    if not (jobs := list(shell.jobs().items())[::-1]):
        return say("No command has gone to the background.")
    choices = [(hide(f"{number} {job.command.line}"), job.state) for number, job in jobs]
    number, job = jobs[index := invocation.pick("Jobs", choices)]
    actions = [("Show its latest output", ""), ("Stop it", "")]
    if not job.tree.gone and invocation.pick(choices[index][0], actions):
        job.end_is_told = True
        job.end("stopped")
        return invocation.controller.tell_model(f"The user stopped job {number}.")
    lines = job.tail().rstrip().split("\n")[-_SHOWN_LINES:]
    return say("\n".join(filter(None, [f"$ {job.command.line}", *lines, f"[{job.state}]"])))


COMMANDS = (SlashCommand("jobs", "see or stop background commands", _jobs, during_turn=True),)


JobAction = Literal["list", "output", "wait", "input", "stop"]
_NEEDS = "in a draft only: host (logins), network, a port, or a folder to write"
_SECONDS_TO_WAIT = 300
_SECONDS_FOR_A_REPLY = 1


def exec_tool(default_timeout: float, *, becomes_job: bool = False) -> Tool:
    """With `becomes_job`, a command that outlasts the default time-out goes on as a job."""

    @tool(name="exec")
    def execute(
        context: ToolContext,
        command: str,
        workingDir: str = ".",
        timeout: Annotated[float, Field(description="seconds")] = default_timeout,
        run_in_background: bool = False,
        needs: Annotated[list[str] | None, Field(description=_NEEDS)] = None,
    ) -> Result:
        """Run a command in a fresh bash, with no terminal or stdin. Long output is cut.
        Use run_in_background for servers."""
        check_line(command)
        _check_timeout(timeout)
        folder = _working_folder(context.files, workingDir)
        goes_on = becomes_job and context.call.arguments.get("timeout") is None
        ran = context.run(
            Command(command, folder, timeout, run_in_background, tuple(needs or ()), goes_on)
        )
        report = ran.report if ran.job is None else f"{ran.report}\n{introduce_process()}"
        return Result(report, ran.summary, trouble=ran.failed, failures=ran.failures, job=ran.job)

    return execute


def _check_timeout(seconds: float) -> None:
    if not 0 < seconds < float("inf"):
        raise SaysoError("timeout must be a number of seconds above 0.")


def process_tool(shell: Shell) -> Tool:
    def act(
        context: ToolContext,
        action: JobAction,
        number: int | None,
        text: str | None,
        timeout: float,
    ) -> Result:
        if action == "list":
            return _list_jobs(shell)
        if number is None:
            raise SaysoError(f"{action} needs the job's id. The action list shows them.")
        job, remark = shell.find(number), ""
        if action == "wait":
            _check_timeout(timeout)
            if not job.wait(text or "", timeout, context.show, context.cancel):
                remark = f"\n[{'That text has not come' if text else 'No end'} after {timeout:g} s]"
        elif action == "input":
            _send(context, number, job, text)
        report = shell.stop(number) if action == "stop" else shell.output(number)
        ending = job.ending
        failed, failures = (ending.failed, ending.failures) if ending else (False, ())
        return Result(report + remark, job.state, trouble=failed, failures=failures)

    return _declare_process(act)


def _send(context: ToolContext, number: int, job: Job, text: str | None) -> None:
    if text is None:
        raise SaysoError("input needs text.")
    if text.strip():
        check_line(text)
    context.send_input(number, text if text.endswith(("\n", END_OF_INPUT)) else f"{text}\n")
    job.wait("", _SECONDS_FOR_A_REPLY, context.show, context.cancel)


def _declare_process(act: Callable[..., object]) -> Tool:
    @tool()
    def process(
        context: ToolContext,
        action: JobAction,
        id: int | None = None,
        text: str | None = None,
        timeout: Annotated[float, Field(description="seconds to wait")] = _SECONDS_TO_WAIT,
    ) -> object:
        """List background jobs, read a job's new output, or stop it. Do not poll: wait returns when
        the job ends, or once its new output holds `text` (literal). input sends `text` as a line
        to its stdin; a final \\u0004 closes that."""
        return act(context, action, id, text, timeout)

    return process


def introduce_process() -> str:
    """`process` is not among the first tools, so its schema comes with a job."""
    spec = _declare_process(lambda: None).spec
    schema = json.dumps(spec.input_schema, separators=(",", ":"))
    return f"Tool `{spec.name}` (call it with use_tool): {spec.description} {schema}"


def _working_folder(files: Files, name: str) -> Path:
    folder = files.resolve(name, hidden=True)
    place = files.tree.locate(folder)
    if not os.path.isdir(place):
        fault = "is not a folder" if os.path.exists(place) else "does not exist"
        raise SaysoError(f"The working folder {folder} {fault}.")
    if not os.access(place, os.X_OK):
        raise SaysoError(f"The working folder {folder} cannot be entered: permission denied.")
    return folder


def _list_jobs(shell: Shell) -> Result:
    lines = [
        f"{number}  [{job.state}]  {short_line(job.command.line, 200)}"
        for number, job in shell.jobs().items()
    ]
    return Result("\n".join(lines) or "No jobs.", count(len(lines), "job"))


class _LookAhead(Hook):
    def on_prompt(
        self, agent: AgentState, prompt: PromptSubmitted, cancel: CancelToken
    ) -> PromptSubmitted:
        if agent.id == MAIN and agent.approvals.policy.mode != "draft":
            agent.workspace.checkpoints.look_ahead()
        return prompt


def register(registry: FeatureRegistry) -> None:
    settings = registry.settings.tools.exec
    becomes_job = registry.on_screen and "timeout" not in settings.model_fields_set
    registry.everyday[:0] = [*FILE_TOOLS, exec_tool(settings.timeout, becomes_job=becomes_job)]
    registry.hooks.append(_LookAhead())
    registry.on_demand.append((process_tool(registry.workspace.shell), "background commands"))
    registry.on_demand.append((apply_patch, "several files"))
