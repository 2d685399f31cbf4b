"""Runs the user's hooks, by Claude Code's conventions. A guard that gives no answer blocks."""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Literal, cast

from ...agent.calls.context import CallContext
from ...agent.calls.foreign_tools import FOREIGN_TOOLS
from ...agent.calls.tool import Result
from ...agent.conversation.sizes import clip
from ...agent.drafting.mode import enter_draft
from ...agent.events import (
    MAIN,
    NoteAdded,
    NoticeRaised,
    PromptSubmitted,
    SubagentSpawned,
    TurnEnded,
)
from ...agent.hooks import Hook
from ...agent.log.masked import masked
from ...agent.messages import Json, ToolCall
from ...agent.policy.rules import WRITERS
from ...agent.review.requests import Action
from ...agent.state import AgentState
from ...workspace.cancel import CancelToken
from ...workspace.changeset import Changeset
from ...workspace.errors import Refused, SaysoError, explain
from ...workspace.processes.piped import Piped
from ...workspace.wording import short_line
from .hook_matchers import is_covered, names_for
from .hook_process import MAX_OUTPUT_BYTES, changes_of_turn, noting_turns_files, run_hook
from .settings import HookCommand, HookSettings, ToolHookCommand

MAX_TEXT_CHARS = 10_000
MAX_RETURNS = 5
"""How often, for one prompt, hooks can send the model back to work."""

_GUARDS = ("PreToolUse", "UserPromptSubmit")
_AFTER_WORK = ("PostToolUse", "Stop", "SubagentStop")
"""These look at the agent's work, or change it. So they must run where it is."""
_BLOCKS = 2
_OUTSIDE = "With host = true it runs outside drafts, on your real files."


@dataclass(frozen=True, slots=True)
class Answer:
    decision: Literal["pass", "ask", "block", "stop"] = "pass"
    reason: str = ""
    for_model: str = ""
    for_user: str = ""


def tool_input(call: ToolCall, name: str, project: Path) -> Json:
    """The arguments, with Claude Code's names too. The model cannot set those itself."""
    given = dict(call.arguments)
    if isinstance(path := given.get("path"), str) and "\0" not in path:
        given["file_path"] = os.path.normpath(project / os.path.expanduser(path))
    if call.name == "delete_file" and name == "Write":
        given["content"] = ""
    names = next((f.arguments for f in FOREIGN_TOOLS.values() if f.tool == call.name), None)
    if not names:
        return given
    given = _with_names(given, names)
    if call.name == "edit_file" and isinstance(listed := given.get("edits"), list) and listed:
        edits = [cast(Json, edit) for edit in cast(list[object], listed) if isinstance(edit, dict)]
        given["edits"] = edits = [_with_names(edit, names) for edit in edits]
        # A hook for Edit knows of one replacement, so it is shown all of them as one.
        for key in names.values():
            texts = (part.get(key) for part in (given, *edits))
            given[key] = "\n".join(text for text in texts if isinstance(text, str))
    elif name == "MultiEdit":
        given["edits"] = [{key: given.get(key) for key in names.values()}]
    return given


def _with_names(arguments: Json, names: Mapping[str, str]) -> Json:
    return arguments | {
        theirs: arguments[ours] for ours, theirs in names.items() if arguments.get(ours) is not None
    }


def read_answer(ran: Piped, *, text_counts: bool) -> Answer:
    """Raises SaysoError if there is none. With `text_counts`, plain output is for the model."""
    output = ran.output.decode("utf-8-sig", "replace").strip()
    if ran.status == _BLOCKS:
        return Answer("block", _text(ran.errors or output))
    if ran.status:
        raise SaysoError(ran.failure)
    if not output.startswith("{"):
        return _objection_after_text(output) or Answer(for_model=_text(output) * text_counts)
    if ran.cut:
        raise SaysoError(f"its JSON is over the limit of {MAX_OUTPUT_BYTES:,} bytes")
    try:
        fields: Json = json.loads(output)
    except (ValueError, RecursionError) as error:
        raise SaysoError(f"its output is not JSON: {error}") from None
    return _of_fields(fields)


def _objection_after_text(output: str) -> Answer | None:
    """A stray line, from a shell's profile or a package runner, must not void a refusal."""
    with suppress(ValueError, RecursionError):
        fields, _ = json.JSONDecoder().raw_decode(output, output.rindex("\n{") + 1)
        if (answer := _of_fields(fields)).decision != "pass":
            return answer
    return None


def _of_fields(fields: Json) -> Answer:
    if isinstance(specific := fields.get("hookSpecificOutput"), dict):
        fields = fields | cast(Json, specific)
    texts = _text(fields.get("additionalContext")), _text(fields.get("systemMessage"))
    reason = _text(fields.get("permissionDecisionReason") or fields.get("reason"))
    said = {_text(fields.get(key)).lower() for key in ("decision", "permissionDecision")}
    if fields.get("continue") is False:
        return Answer("stop", _text(fields.get("stopReason")), *texts)
    if said & {"block", "deny"}:
        return Answer("block", reason, *texts)
    if unknown := said - {"", "allow", "approve", "ask"}:
        raise SaysoError(f"its decision {min(unknown)[:40]!r} is not known")
    if fields.get("updatedInput"):  # To go on would run what the hook meant to replace.
        raise SaysoError("updatedInput is not supported")
    return Answer("ask" if "ask" in said else "pass", reason, *texts)


def _text(value: object) -> str:
    return "" if value is None else clip(str(value).strip(), MAX_TEXT_CHARS)


class UserHooks(Hook):
    def __init__(self, hooks: HookSettings, environment: Callable[[], Mapping[str, str]]) -> None:
        self._hooks, self._environment = hooks, environment
        self._returns = Counter[str]()
        self._skipped: set[str] = set()

    def on_prompt(
        self, agent: AgentState, prompt: PromptSubmitted, cancel: CancelToken
    ) -> PromptSubmitted:
        added: list[str] = []
        for hook in self._hooks.on_prompt if agent.id == MAIN else ():
            answer = self.run(hook, "UserPromptSubmit", {"prompt": prompt.text}, agent, cancel)
            if answer.decision != "pass":
                raise SaysoError(f"A hook blocked the prompt. {answer.reason}".strip())
            added += filter(None, [answer.for_model])
        if added:
            agent.queue(NoteAdded(from_hooks(added)), first=True)
        return prompt

    def before_call(self, context: CallContext) -> None:
        hooks, calls = self._hooks.before_tool, [context.call]
        for answer in self._run_for_calls(hooks, "PreToolUse", {}, calls, context):
            if answer.decision in ("block", "stop"):
                raise Refused(f"The user's hook blocked this call. {answer.reason}".strip())
            if answer.decision == "ask":
                _ask(context, answer.reason)
            if answer.for_model:
                context.remarks.append(from_hooks([answer.for_model]))

    def after_call(self, context: CallContext, result: Result, applied: Changeset) -> Result:
        fields = {"tool_response": result.text}
        hooks, calls = self._hooks.after_tool, [*context.parts, context.call]
        with noting_turns_files(context.agent, context.call.id) if hooks else nullcontext():
            answers = [*self._run_for_calls(hooks, "PostToolUse", fields, calls, context)]
        for answer in answers:
            objects = answer.decision == "block"
            if added := list(filter(None, [answer.reason * objects, answer.for_model])):
                text = f"{result.text}\n{from_hooks(added)}"
                result = replace(result, text=text, trouble=result.trouble or objects)
        return result

    def before_ending(self, agent: AgentState, cancel: CancelToken) -> None:
        event, hooks, fields = "Stop", self._hooks.turn_end, dict[str, object]()
        if agent.id != MAIN:
            spawns = (e for e in agent.session.events if isinstance(e, SubagentSpawned))
            kind = next((e.kind for e in spawns if e.agent == agent.id), "") or "general-purpose"
            hooks = [hook for hook in self._hooks.subagent_end if hook.is_for(kind)]
            event, fields = "SubagentStop", {"agent_type": kind}
        if agent.has_queued or not hooks:
            return
        fields = fields | {
            "stop_hook_active": self._returns[agent.id] > 0,
            "last_assistant_message": agent.latest_reply().text,
        }
        if changes_of_turn(agent) and not all(hook.host for hook in hooks):
            enter_draft(agent)  # The turn's work may have been kept already, as before a push.
        with noting_turns_files(agent, None):
            answers = [self.run(hook, event, fields, agent, cancel) for hook in hooks]
        if added := [answer.for_model for answer in answers if answer.for_model]:
            agent.emit(NoteAdded(from_hooks(added)))
        reasons = [a.reason or "You are not done yet." for a in answers if a.decision == "block"]
        if not reasons or any(answer.decision == "stop" for answer in answers):
            return
        why = clip(reasons[0], 300)
        if self._returns[agent.id] == MAX_RETURNS:
            text = f"The turn ends, though a hook still objects after {MAX_RETURNS} tries: {why}"
            agent.emit(NoticeRaised(text, "warning"))
        else:
            self._returns[agent.id] += 1
            agent.emit(NoticeRaised(f"A hook sent the model back to work: {why}"))
            agent.queue(NoteAdded(from_hooks(reasons)))

    def after_turn(self, agent: AgentState, ended: TurnEnded) -> None:
        del self._returns[agent.id]

    def _run_for_calls(
        self,
        hooks: Sequence[ToolHookCommand],
        event: str,
        more: Json,
        calls: list[ToolCall],
        context: CallContext,
    ) -> Iterator[Answer]:
        for call, hook in product(calls, hooks):
            for name in names_for(hook, call.name, context.project, before=event == "PreToolUse"):
                if hook.only and not is_covered(hook, call, context.project):
                    continue
                given = tool_input(call, name, context.project)
                fields = {"tool_name": name, "tool_input": given, "tool_use_id": call.id} | more
                answer = self.run(hook, event, fields, context.agent, context.cancel)
                if answer.decision == "stop":
                    notice = f"A hook stopped the turn. {answer.reason}".strip()
                    context.agent.emit(NoticeRaised(notice, "warning"))
                    context.cancel.cancel()
                yield answer

    def run(
        self, hook: HookCommand, event: str, fields: Json, agent: AgentState, cancel: CancelToken
    ) -> Answer:
        workspace, name = agent.workspace, f"The hook `{short_line(hook.command, 80)}`"
        is_drafting = workspace.is_draft or agent.approvals.policy.mode == "draft"
        in_draft = is_drafting and event in _AFTER_WORK and not hook.host
        if in_draft and not workspace.confines:
            # It could change the real files, or run a script that the model wrote and nobody saw.
            why = "this draft confines nothing" if workspace.is_draft else "no draft is open"
            if (notice := f"{name} is skipped, since {why}. {_OUTSIDE}") not in self._skipped:
                self._skipped.add(notice)
                agent.emit(NoticeRaised(notice, "warning" if workspace.is_draft else "info"))
            return Answer()
        fields = {
            "hook_event_name": event,
            "session_id": agent.session.id,
            "agent_id": agent.id,
            "cwd": str(workspace.project),
            "permission_mode": agent.approvals.policy.mode,
        } | masked(fields, agent.session.mask)
        try:
            ran = run_hook(hook, fields, self._environment(), workspace, cancel, in_draft=in_draft)
            answer = read_answer(ran, text_counts=event in ("UserPromptSubmit", "SessionStart"))
        except (SaysoError, OSError) as error:
            failure = f"{name} failed: {clip(explain(error), 500)}"
            failure += f"\nIt ran in the draft. {_OUTSIDE}" * in_draft
            answer = Answer("block", failure) if event in _GUARDS else Answer(for_user=failure)
        if answer.for_user:
            agent.emit(NoticeRaised(answer.for_user, "warning"))
        return answer


def from_hooks(texts: Sequence[str]) -> str:
    return "\n".join(f"The user's hook says: {text}" for text in texts)


def _ask(context: CallContext, reason: str) -> None:
    agent, call = context.agent, context.call
    if agent.approvals.answerer is None:
        raise SaysoError(f"The user's hook wants this approved, but nobody can be asked. {reason}")
    if call.name in ("exec", *WRITERS):  # These have a review of their own.
        context.doubts.append(f"A hook asks: {reason}" if reason else "A hook asks about this.")
        return
    title = f"A hook asks about {call.name}"
    detail = json.dumps(call.arguments, ensure_ascii=False, indent=2)
    # The question changes nothing, whatever the mode: the call itself is judged after it.
    context.approve(Action(title, detail, reads_only=True, always_asks=True, warning=reason))
