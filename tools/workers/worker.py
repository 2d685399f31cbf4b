"""Runs other coding agents as sub-agents: the user's approval, their runs, and their drafts."""

import os
import selectors
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import cast

from ...agent.calls.context import CallContext
from ...agent.calls.tool import Result, ToolContext
from ...agent.conversation.sizes import clip
from ...agent.drafting.manager import backend_for
from ...agent.drafting.subagent_draft import SubagentDraft, reviews_at_once
from ...agent.events import ChangesApplied, NoticeRaised, PromptSubmitted, ReplyStreamed
from ...agent.loop import Agent
from ...agent.messages import ToolCall
from ...agent.review.approvals import drafts_of
from ...agent.review.requests import Action
from ...agent.settings import SubagentSettings
from ...agent.subagents.children import Assignment
from ...agent.subagents.registry import Subagents
from ...agent.subagents.states import SubagentState, ending
from ...workspace.cancel import CancelToken
from ...workspace.checkpoints import Watch
from ...workspace.drafts import DraftWorkspace
from ...workspace.errors import SaysoError
from ...workspace.processes.command import describe_status
from ...workspace.processes.shell import Launch
from ...workspace.processes.supervised import SupervisedProcess
from .programs import UNCONFINED, Access
from .streams import STREAMS, Stream

MAX_LINE_BYTES = 16_000_000
KEPT_ERROR_BYTES = 2_000
_POLL_SECONDS = 0.25

MAX_TASK_BYTES = 50_000

# Being first, it also keeps a task that starts with "/" from being read as a command.
_PREFACE = (
    "Nobody can answer a question. Work in the current folder, by relative paths, and make no "
    "commit. End with a short report."
)

WorkerJob = tuple[Access, str]
"""A worker and its task."""


class WorkerProcess:
    """One run of a worker's program, read line by line. Nothing that it started outlives it."""

    def __init__(self, on_line: Callable[[bytes], None], limits: SubagentSettings) -> None:
        self._on_line = on_line
        self._limits = limits
        self._line = bytearray()
        self._errors = b""

    @property
    def errors(self) -> str:
        """The end of its stderr."""
        return self._errors.decode(errors="replace").strip()

    def run(self, launch: Launch, given: str, cancel: CancelToken) -> int:
        """Its exit status. It is ended if it passes a limit, or if `on_line` raises."""
        argv, cwd, env = launch
        cancel.check()
        with tempfile.TemporaryFile() as stdin:
            stdin.write(given.encode())
            stdin.seek(0)
            pipe = subprocess.PIPE
            tree = SupervisedProcess(argv, cwd=cwd, env=env, stdin=stdin, stdout=pipe, stderr=pipe)
        assert tree.stdout and tree.stderr
        with tree.stdout, tree.stderr:
            try:
                with tree, cancel.calling(tree.end):
                    self._follow(tree, tree.stdout.fileno(), tree.stderr.fileno(), cancel)
            finally:
                os.set_blocking(tree.stderr.fileno(), False)
                self._take_errors(tree.stderr.read() or b"")
        cancel.check()
        assert tree.status is not None
        if tree.status == 0:  # After a crash, half a line is no news.
            self._on_line(bytes(self._line))
        return tree.status

    def _follow(
        self, tree: SupervisedProcess, output: int, errors: int, cancel: CancelToken
    ) -> None:
        started = heard = time.monotonic()
        with selectors.DefaultSelector() as selector:
            for pipe in (output, errors):
                selector.register(pipe, selectors.EVENT_READ)
            while selector.get_map() or tree.wait(_POLL_SECONDS) is None:
                if over := tree.status is not None:
                    tree.close()  # What it left running may hold the pipes open.
                ready = selector.select(0 if over or not selector.get_map() else _POLL_SECONDS)
                if over and not ready:
                    return
                for key, _ in ready:
                    if data := os.read(key.fd, 1 << 16):
                        heard = time.monotonic()
                        (self._take_output if key.fd == output else self._take_errors)(data)
                    else:
                        selector.unregister(key.fd)
                cancel.check()
                self._check_time(started, heard)

    def _check_time(self, started: float, heard: float) -> None:
        now, limits = time.monotonic(), self._limits
        if now - heard > (limit := limits.worker_silence):
            raise SaysoError(
                f"was silent for {limit:g} s (subagents.worker_silence), and was ended"
            )
        if now - started > (limit := limits.worker_timeout):
            raise SaysoError(f"ran for {limit:g} s (subagents.worker_timeout), and was ended")

    def _take_output(self, data: bytes) -> None:
        *ends, rest = data.split(b"\n")
        for end in ends:
            line, self._line = bytes(self._line) + end, bytearray()
            self._on_line(line)
        self._line += rest
        if len(self._line) > MAX_LINE_BYTES:
            raise SaysoError(f"printed a line of over {MAX_LINE_BYTES:,} bytes")

    def _take_errors(self, data: bytes) -> None:
        self._errors = (self._errors + data)[-KEPT_ERROR_BYTES:]


def check_task(task: str) -> None:
    if not task.strip():
        raise SaysoError("The task is empty.")
    if "\0" in task or any("\ud800" <= char <= "\udfff" for char in task):
        raise SaysoError("A task cannot hold a NUL or half of a surrogate pair.")
    if len(task.encode()) > MAX_TASK_BYTES:
        raise SaysoError(f"The task is over {MAX_TASK_BYTES:,} bytes. Put the details in a file.")


class Worker:
    """A program as a sub-agent's function. It is called again if a message comes as it ends."""

    def __init__(
        self, access: Access, limits: SubagentSettings, call: ToolCall, *, confined: bool
    ) -> None:
        """`confined` is what the user was told when they approved the task."""
        self._access = access
        self._limits = limits
        self._call = call
        self._confined = confined
        self._stream: Stream | None = None
        self._task = ""
        self._draft_id = ""

    def __call__(self, job: Assignment) -> str:
        if self._stream:
            self._allow(job, job.task, by_user=job.by_user)
        else:
            self._stream = STREAMS[self._access.program.name](job.id, job.emit)
            self._task = job.task
        stream, text, parents = self._stream, job.task, job.parent.workspace
        draft = SubagentDraft(job.parent, job.label, self._task, job.emit, self._draft_id)
        try:
            while text:
                workspace = (
                    cast(DraftWorkspace, parents) if parents.is_draft else draft.open().workspace
                )
                if self._confined and not workspace.confines:
                    self._confined = False
                    self._ask_again(job, text)
                if draft.id != self._draft_id and not workspace.confines:
                    stream.session = ""  # A session belongs to a path, and a new copy has another.
                self._draft_id = draft.id
                self._run(job, workspace, stream, text)
                text = self._messages(job)
                if not text and (text := draft.review(job.cancel)):
                    job.emit(PromptSubmitted(text))
        finally:
            draft.set_aside()
        return stream.said

    def _allow(self, job: Assignment, text: str, *, by_user: bool) -> None:
        check_task(text)
        if not by_user:
            self._ask_again(job, text)

    def _ask_again(self, job: Assignment, text: str) -> None:
        asker = replace(job.parent, id=job.id, label=job.label)
        context = CallContext(asker, self._call, job.cancel, {})
        _ask(context, asker, "Go on with", [(self._access, text)], confined=self._confined)

    def _messages(self, job: Assignment) -> str:
        """What was written to it while it ran. A program takes none before its end."""
        texts: list[str] = []
        while job.inbox:
            prompt = job.inbox.popleft()
            try:
                self._allow(job, prompt.text, by_user=bool(prompt.typed))
            except SaysoError as error:
                job.emit(NoticeRaised(f"A message was not passed on. {error}", "warning"))
            else:
                job.emit(prompt)
                texts.append(prompt.text)
        return "\n\n".join(texts)

    def _run(self, job: Assignment, workspace: DraftWorkspace, stream: Stream, text: str) -> None:
        access, program = self._access, self._access.program
        lost = [self._task] * (not stream.session and text != self._task)
        text = job.parent.session.mask.text(text)  # The user's words have passed no mask yet.
        prompt = "\n\n".join([_PREFACE, *lost, clip(text, MAX_TASK_BYTES)])
        arguments, given = program.start(prompt, stream.session, workspace.confines)
        process, setup = WorkerProcess(stream.take, self._limits), access.setup_files()

        def record(watch: Watch) -> None:
            job.emit(ChangesApplied(watch.changeset, (), "command", watch.uncovered, watch.head))

        stream.begin()
        job.emit(ReplyStreamed("status", f"{program.title} is working"))
        job.parent.session.ensure_stored()
        try:
            status = workspace.host(
                program.name,
                ([access.path, *arguments], workspace.project, access.environment()),
                access.grants(),
                lambda launch, cancel: process.run(launch, given, cancel),
                record,
                job.cancel,
            )
            _check_ending(stream, status)
        except SaysoError as error:
            errors = f"\nThe end of its stderr:\n{process.errors}" * bool(process.errors)
            raise SaysoError(f"{program.title}: {error}{errors}") from None
        finally:
            stream.end()
            for path in sorted(access.setup_files() - setup):
                warning = f"{path} appeared while {job.label} ran. {program.title} will obey it."
                job.parent.session.emit(NoticeRaised(warning, "warning"))


def _check_ending(stream: Stream, status: int) -> None:
    if stream.failure:
        raise SaysoError(clip(stream.failure, 2000))
    if status:
        raise SaysoError(describe_status(status))
    if not stream.complete:
        raise SaysoError("ended before it had finished")


def run_workers(
    context: ToolContext, subagents: Subagents, work: Sequence[WorkerJob], limits: SubagentSettings
) -> Result:
    parent = subagents.caller_of(context)
    for _, task in work:
        check_task(task)
    subagents.check_room(parent, len(work))
    confined = _will_be_confined(parent)
    _ask(context, parent, "Start", work, confined=confined)

    members: list[SubagentState] = []
    for access, task in work:
        name, worker = access.program.name, Worker(access, limits, context.call, confined=confined)
        members.append(subagents.start(parent, task, name, name, worker))
    subagents.wait(parent, members, context.cancel)
    parts = [subagents.read_report(parent, member) for member in members]
    if any(map(subagents.is_running, members)):
        parts.append("The wait ended early, because a message has come for you. Reports follow.")
    elif parent.workspace.is_draft:
        parts.append("Drafts do not nest, so any changes were made in yours. Read them there.")
    failed = [member.outcome == "failed" for member in members]
    if all(failed):
        raise SaysoError("\n\n".join(parts))
    summary = ", ".join(f"{member.label} {ending(member)}" for member in members)
    return Result("\n\n".join(parts), summary, trouble=any(failed))


def _will_be_confined(parent: Agent) -> bool:
    if parent.workspace.is_draft:
        return parent.workspace.confines
    return backend_for(drafts_of(parent.approvals).settings).confines


def _ask(
    context: ToolContext, agent: Agent, verb: str, work: Sequence[WorkerJob], *, confined: bool
) -> None:
    accesses = {access.program.name: access for access, _ in work}
    titles = ", ".join(access.program.title for access in accesses.values())
    title = f"{verb} {titles if len(work) == len(accesses) else f'{len(work)} workers'}"
    paragraphs = [
        *[UNCONFINED] * (not confined),
        *(access.in_words() for access in accesses.values()),
        "A worker edits and runs commands without asking, and your rules for commands do not "
        f"hold for it. {_where_changes_go(agent)}",
        *(f"Task for {access.program.title}:\n{task}" for access, task in work),
    ]
    action = Action(
        title + ", NOT CONFINED" * (not confined),
        "\n\n".join(paragraphs),
        " ".join(sorted(accesses)),
    )
    # A program that a rule forbids must not come in as one of a team.
    for name in accesses:
        for tool in (context.call.name, "code_with_agent"):
            decision = agent.approvals.policy.judge_action(tool, replace(action, subject=name))
            if decision.kind == "deny":
                raise SaysoError(decision.reason)
    if not confined:  # A rule, or the mode, may let it through with no request to say this.
        agent.session.emit(NoticeRaised(UNCONFINED, "warning"))
    context.approve(action)


def _where_changes_go(agent: Agent) -> str:
    if agent.workspace.is_draft:
        return "Its file changes go into the draft that is open."
    when = "review when it ends" if reviews_at_once(agent.approvals) else "review later"
    return f"Its file changes go into a draft of its own, which you {when}."
