"""The editor as a front end: it is shown notices, and asked one request or choice at a time."""

import asyncio
import secrets
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

import acp
from acp import schema
from pydantic import ValidationError

from ...agent.events import ApprovalRequested, Event
from ...agent.review.requests import Action, Commands, PlanProposal, Question, Request, Verdict
from ...session.approvals import relayed
from ...session.commands.base import SlashCommand
from ...session.frontend import Choice, Frontend, FrontendKind, Level
from ...session.runtime import Runtime
from ...widgets.text.sanitize import one_line, sanitize
from ...workspace.cancel import Cancelled, CancelToken, wait_for
from ...workspace.processes.command import Command
from .buffers import with_unsaved_warnings
from .connection import EditorConnection
from .content import Content, diff_contents, escaped, fenced, locations, markdown, notice
from .renderer import UpdateRenderer, card, card_id, progress, title_of

_IN_THE_CHAT = "(The answer is in my next message.)"
_ONLY_OPTIONS = "(Here I can only choose among options. Give some, or report what you need.)"


@dataclass(frozen=True, slots=True)
class PermissionChoice:
    """An option that the editor shows, and the verdict that it stands for."""

    id: str
    name: str
    kind: schema.PermissionOptionKind
    verdict: Verdict


class EditorFrontend(Frontend):
    """Asks through the protocol's permission requests, on the connection's event loop."""

    kind = FrontendKind.EDITOR
    can_ask = True

    def __init__(
        self,
        connection: EditorConnection,
        runtime: Callable[[], Runtime],
        on_cancel: Callable[[], None],
    ) -> None:
        self._connection, self._runtime, self._on_cancel = connection, runtime, on_cancel
        self._one_at_a_time = asyncio.Lock()
        self._on_this_thread = threading.local()

    def take(self, event: Event) -> None:
        """A request does not name its calls, but the event just before it on its thread does."""
        if isinstance(event, ApprovalRequested) and len(event.call_ids) == 1:
            self._on_this_thread.call = card_id(event.agent, event.call_ids[0])

    def ask(self, request: Request) -> Future[Verdict]:
        call: str | None = vars(self._on_this_thread).pop("call", None)
        if isinstance(request.subject, Question):
            call = None  # On a card of its own, it can still be read once the call has a result.
        granted = threading.Event()
        asking = self._ask(request, call, granted)
        shown = asyncio.run_coroutine_threadsafe(asking, self._connection.loop)
        # First, since the callback that `relayed` adds takes the request away.
        answer = Future[Verdict]()
        answer.add_done_callback(lambda _: answer.cancelled() or granted.set())
        return relayed(shown, lambda verdict: verdict, answer)

    def show(self, text: str, level: Level) -> None:
        self._connection.send(notice(text, level))

    def pick(self, title: str, choices: Sequence[Choice], cancel: CancelToken) -> int:
        picking = asyncio.run_coroutine_threadsafe(
            self._pick(title, choices), self._connection.loop
        )
        if (index := wait_for(picking, cancel)) is None:
            raise Cancelled
        return index

    def opened(self, runtime: Runtime) -> None:
        """Its warnings wait for the first prompt: the editor may not know the session yet."""
        self.renderer = UpdateRenderer(runtime, runtime.session.events)

    def replay(self) -> None:
        text = "The conversation is rewound. The editor shows the rest until it is reloaded."
        self.show(text, "info")

    def draft_prompt(self, text: str) -> None:
        self.show(f"To change or send again:\n{text}", "info")

    async def _ask(self, request: Request, call: str | None, granted: threading.Event) -> Verdict:
        async with self._one_at_a_time:
            runtime = self._runtime()
            answers = {answer.id: answer for answer in _answers_to(request)}
            options = [
                schema.PermissionOption(option_id=answer.id, name=answer.name, kind=answer.kind)
                for answer in answers.values()
            ]
            request = await asyncio.to_thread(with_unsaved_warnings, request, runtime.workspace)
            about = await asyncio.to_thread(_shown, request, call or _new_id())
            chosen = await self._put(about, options, has_card=bool(call), granted=granted)
        unanswered = Verdict("reject", stop_turn=request.draft == "waits")  # Its work is kept.
        return answers[chosen].verdict if chosen in answers else unanswered

    async def _pick(self, title: str, choices: Sequence[Choice]) -> int | None:
        indexes = {str(index): index for index in range(len(choices))}
        names = (title_of(" · ".join(filter(None, choice))) for choice in choices)
        options = [
            schema.PermissionOption(option_id=id, name=name, kind="allow_once")
            for id, name in zip(indexes, names, strict=True)
        ]
        options.append(schema.PermissionOption(option_id="none", name="Cancel", kind="reject_once"))
        about = schema.ToolCallUpdate(tool_call_id=_new_id(), title=title_of(title), kind="other")
        async with self._one_at_a_time:
            return indexes.get(await self._put(about, options, has_card=False))

    async def _put(
        self,
        about: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        *,
        has_card: bool,
        granted: threading.Event | None = None,
    ) -> str:
        """The id that the editor answers with, whatever it is. Empty if it gives none."""
        connection, id = self._connection, about.tool_call_id
        if not has_card:
            connection.send(card(id, about.title or "", kind=about.kind, status="pending"))
        chosen = ""
        try:
            await connection.flushed()
            answer = await connection.client.request_permission(
                session_id=connection.session, tool_call=about, options=options
            )
            if isinstance(answer.outcome, schema.AllowedOutcome):  # A rejection is one too.
                chosen = answer.outcome.option_id
            else:
                self._on_cancel()
        except (acp.RequestError, ValidationError, ConnectionError) as error:
            connection.send(
                notice(f"The editor gave no answer, which counts as no: {error}", "warning")
            )
        except asyncio.CancelledError:
            if granted and granted.is_set():
                connection.send(progress(id, status="in_progress" if has_card else "completed"))
            elif not has_card:
                connection.send(progress(id, status="failed", title=f"Withdrawn: {about.title}"))
            raise
        allowed = any(o.option_id == chosen and o.kind.startswith("allow") for o in options)
        if not has_card:
            connection.send(progress(id, status="completed" if allowed else "failed"))
        elif allowed:
            connection.send(progress(id, status="in_progress"))
        return chosen


def _new_id() -> str:
    return f"request-{secrets.token_hex(6)}"


def offered(commands: Iterable[SlashCommand]) -> schema.AvailableCommandsUpdate:
    available = [
        {"name": c.name, "description": c.about, "input": {"hint": c.takes} if c.takes else None}
        for c in commands
    ]
    return schema.AvailableCommandsUpdate.model_validate(
        {"sessionUpdate": "available_commands_update", "availableCommands": available}
    )


def _answers_to(request: Request) -> list[PermissionChoice]:
    """Some editors show only the first of each kind, so the plainest come first."""
    if isinstance(request.subject, Question):
        return _replies(request.subject, request.asker)
    yes, no = ("Keep", "Discard") if request.draft else ("Approve", "Reject")
    answers = [PermissionChoice("approve", yes, "allow_once", Verdict("approve"))]
    if request.in_turn and isinstance(request.subject, tuple) and not request.draft:
        verdict = Verdict("approve", further_edits=True)
        answers.append(
            PermissionChoice("edits", "Approve this turn's edits", "allow_once", verdict)
        )
    if request.in_turn and request.rules:
        rules = one_line(", ".join(request.rules), strict=True)
        for scope in ("session", "project"):
            verdict = Verdict("approve", rules=request.rules, scope=scope)
            answers.append(
                PermissionChoice(scope, f"Allow in this {scope}: {rules}", "allow_always", verdict)
            )
    for offer in request.offers:
        verdict = Verdict("offer", offer.key)
        answers.append(PermissionChoice(f"offer-{offer.key}", offer.about, "allow_once", verdict))
    stop = Verdict("reject", stop_turn=True)
    if request.draft == "waits":
        answers.append(PermissionChoice("later", "Let it wait", "reject_once", stop))
    answers.append(PermissionChoice("reject", no, "reject_once", Verdict("reject")))
    is_plan = isinstance(request.subject, PlanProposal)
    if request.in_turn and request.draft != "waits" and not is_plan:
        answers.append(PermissionChoice("stop", f"{no} and stop", "reject_once", stop))
    return answers


def _replies(question: Question, asker: str) -> list[PermissionChoice]:
    """The protocol has no box to type in, so the user's own words come as the next prompt."""
    answers = [
        PermissionChoice(
            f"option-{number}", one_line(option), "allow_once", Verdict("approve", option)
        )
        for number, option in enumerate(question.options, 1)
    ]
    if asker:
        verdict = Verdict("approve", _ONLY_OPTIONS)
        answers.append(PermissionChoice("other", "Ask for other options", "allow_once", verdict))
    else:
        verdict = Verdict("approve", _IN_THE_CHAT, stop_turn=True)
        answers.append(PermissionChoice("chat", "Answer in the chat", "allow_once", verdict))
    return [*answers, PermissionChoice("reject", "Do not answer", "reject_once", Verdict("reject"))]


def _shown(request: Request, id: str) -> schema.ToolCallUpdate:
    subject, title = request.subject, request.title
    contents = [markdown(f"**Warning:** {escaped(warning)}") for warning in request.warnings]
    kind: schema.ToolKind = "other"
    if isinstance(subject, Command):
        kind, title = "execute", subject.line
        contents.append(_command(subject))
    elif isinstance(subject, PlanProposal):
        kind = "switch_mode"
        contents.append(markdown(sanitize(subject.detail)))
    elif isinstance(subject, Action):
        contents.append(markdown(fenced(subject.detail, strict=True)))
    elif isinstance(subject, Question):
        contents.append(markdown(sanitize(subject.text)))
    elif isinstance(subject, Commands):
        kind = "execute"
        contents += map(_command, subject.commands)
    else:
        kind = "edit"
        if request.commit_message:
            contents.append(markdown(fenced(request.commit_message, strict=True)))
        contents += diff_contents(subject)
    if request.details:
        contents.append(markdown(fenced("\n".join(request.details), strict=True)))
    return schema.ToolCallUpdate(
        tool_call_id=id,
        title=title_of(title, request.asker),
        kind=kind,
        status="pending",
        content=contents,
        locations=locations(subject) if isinstance(subject, tuple) else None,
    )


def _command(command: Command) -> Content:
    lasting = "in the background" if command.background else f"for {command.timeout:g} s at most"
    folder = escaped(one_line(str(command.folder), strict=True))
    return markdown(f"{fenced(command.line, 'sh', strict=True)}\n\nRuns in {folder}, {lasting}.")
