"""What the model puts to the user: a question by `ask_user`, and its plan in plan mode."""

import re
from dataclasses import replace
from itertools import takewhile
from typing import Any, cast

from ..agent.calls.tool import BadArguments, Result, ToolContext
from ..agent.events import BY_USER, MAIN, NoteAdded, PromptSubmitted
from ..agent.hooks import Hook
from ..agent.messages import Json, ToolSpec
from ..agent.policy import Mode
from ..agent.review.approvals import Approval
from ..agent.review.requests import PlanProposal, Question, Request
from ..agent.state import AgentState
from ..session.features import FeatureRegistry
from ..workspace.cancel import CancelToken, wait_for
from ..workspace.errors import SaysoError

MAX_OPTIONS = 9
MAX_OPTION_CHARS = 300
MAX_QUESTION_CHARS = 4000

_MARK = re.compile(r"(?im)^(?:#{1,3} |\*\*)(?:(?:implementation|revised|updated) )?(plan|answer)\b")
_STEP = re.compile(r"^\s*(?:\d+[.)]|[-*]) ", re.MULTILINE)
_ASKS = re.compile(r"\s*(?:what|why|where|which|who|when|explain|describe)\b", re.IGNORECASE)
_SKIPPED = "The user chose not to answer. Do not ask this again."
_QUESTION_MARKS = ("?", "\N{FULLWIDTH QUESTION MARK}", "\N{ARABIC QUESTION MARK}")


class Planning(Hook):
    """Ends a turn in plan mode by putting the plan, if there is one, to the user."""

    def __init__(self, then: Mode) -> None:
        """`then` is the mode in which an approved plan is carried out."""
        self._then: Mode = then

    def before_ending(self, agent: AgentState, cancel: CancelToken) -> None:
        approvals = agent.approvals
        if agent.id != MAIN or approvals.policy.mode != "plan" or not approvals.answerer:
            return
        reply = agent.latest_reply()
        if agent.has_queued or reply.stop == "length" or not (proposed := reply.text.strip()):
            return
        if not _is_plan(proposed, agent.history.prompts[-1].text):
            return
        title, plan = f"Carry out this plan, in {self._then} mode?", proposed
        approval = Approval(approvals, (), agent.emit, cancel)
        request = Request(title, PlanProposal(title, plan))
        while (verdict := wait_for(approval.ask(request), cancel)).decision == "revise":
            plan = verdict.message.strip() or plan
            request = replace(request, subject=PlanProposal(title, plan), follows=request)
        approval.record(approved=verdict.decision == "approve", by=BY_USER)
        version = "" if plan == proposed else f"My version of the plan:\n\n{plan}"
        # As prompts, the user's words are on the screen, and compaction keeps them whole.
        if verdict.decision == "approve":
            approval.obey(verdict)
            approvals.policy.mode = self._then
            said = ["Carry out the plan.", verdict.message, version]
        elif verdict.message and not verdict.stop_turn:
            said = [verdict.message, version]
        else:
            agent.emit(NoteAdded(f"The user did not approve that plan.\n{version}".strip()))
            return
        agent.queue(PromptSubmitted("\n\n".join(filter(None, said)), typed=verdict.message))


def _is_plan(reply: str, prompt: str) -> bool:
    """The note on the mode has the model mark its reply. Where it has not, a reply counts as a plan
    unless it answers a question or, with no steps, asks one."""
    if marks := {mark.lower() for mark in _MARK.findall(reply)}:
        return "plan" in marks
    asks_back = reply.endswith(_QUESTION_MARKS) and not _STEP.search(reply)
    return not (asks_back or _ASKS.match(prompt) or prompt.rstrip().endswith(_QUESTION_MARKS))


class AskUserTool:
    spec = ToolSpec(
        "ask_user",
        "Ask the user what only they can decide. They pick an option or answer freely.",
        {
            "type": "object",
            "properties": {
                "question": {"type": "string"},
                "options": {"type": "array", "items": {"type": "string"}},
            },
            "required": ["question"],
        },
    )

    def invoke(self, arguments: Json, context: ToolContext) -> Result:
        several: Any = arguments.get("questions")  # As Claude Code has it.
        listed = cast(list[Any], several) if several and isinstance(several, list) else [arguments]
        questions = [*map(_question, listed)]
        if not context.can_ask:
            raise SaysoError(
                "Nobody can be asked in this run. Choose what is safest, and say what you assumed."
            )
        if not (answers := [*takewhile(bool, map(context.ask, questions))]):
            raise SaysoError(_SKIPPED)
        rows = [*(f"The user answers: {answer}" for answer in answers), _SKIPPED]
        named = len(questions) > 1
        texts = (f"{q.text}\n" * named + row for q, row in zip(questions, rows, strict=False))
        return Result("\n".join(texts), "; ".join(answers)[:MAX_OPTION_CHARS])


def _question(entry: Any) -> Question:
    arguments = cast(Json, entry) if isinstance(entry, dict) else {"question": entry}
    text, given = arguments.get("question"), cast(object, arguments.get("options") or [])
    if not isinstance(text, str) or not text.strip():
        raise BadArguments("question must be text.")
    if len(text) > MAX_QUESTION_CHARS:
        raise BadArguments(f"The question is over the limit of {MAX_QUESTION_CHARS} characters.")
    if not isinstance(given, list) or len(entries := cast(list[Any], given)) > MAX_OPTIONS:
        raise BadArguments(f"options must be a list of at most {MAX_OPTIONS} texts.")
    options = [*map(_option, entries)]
    # The screen numbers them.
    if all(option.startswith((f"{n}. ", f"{n}) ")) for n, option in enumerate(options, 1)):
        options = [option[3:] for option in options]
    return Question(text.strip(), tuple(dict.fromkeys(options)))


def _option(entry: Any) -> str:
    if isinstance(entry, dict):  # The shape that models know from other assistants.
        parts = (cast(Json, entry).get(key) for key in ("label", "description"))
        entry = ": ".join(str(part) for part in parts if part)
    text = " ".join(str(entry).split()) if isinstance(entry, str | int | float) else ""
    if not 0 < len(text) <= MAX_OPTION_CHARS:
        raise BadArguments(f"Each option must be a text of 1 to {MAX_OPTION_CHARS} characters.")
    return text


def register(registry: FeatureRegistry) -> None:
    registry.everyday.append(AskUserTool())
    # Never `auto`: to approve a plan is not to approve every command.
    registry.hooks.append(Planning("edits" if registry.settings.mode == "edits" else "ask"))
