"""/undo, /redo and /rewind. They keep to their own session."""

from ...agent.conversation.history import without_rewound
from ...agent.events import (
    ChangesApplied,
    ConversationRewound,
    Event,
    NoteAdded,
    NoticeRaised,
    PromptSubmitted,
)
from ...agent.review.undo import UndoPlan, find_undo, list_turns, plan_redo, plan_rewind
from ...workspace.diff import name_some
from ..runtime import Runtime
from ..stored import log_path, undoable
from .base import Invocation, SlashCommand


def _undoable(runtime: Runtime) -> list[Event]:
    return undoable(log_path(runtime.project, runtime.session.id), runtime.session.events)


def _undo(invocation: Invocation) -> None:
    runtime = invocation.runtime
    runtime.workspace.record_jobs()
    plan, skipped = find_undo(_undoable(runtime), runtime.project, runtime.workspace.blobs)
    lines = ["This session has nothing to undo.", *(turn.warning for turn in skipped)]
    _carry_out(invocation, plan, "\n".join(lines))
    _mention_draft(invocation)


def _mention_draft(invocation: Invocation) -> bool:
    """Undo works on the user's files, and a draft's changes are not there yet."""
    runtime = invocation.runtime
    waits = any(draft.session == runtime.session.id for draft in runtime.drafts.waiting())
    if waits:
        invocation.say("The draft that waits is untouched. /review can discard it.")
    return waits


def _redo(invocation: Invocation) -> None:
    runtime = invocation.runtime
    plan = plan_redo(runtime.session.events, runtime.project, runtime.workspace.blobs)
    approved = _carry_out(invocation, plan, "This session has nothing to redo.")
    if approved and plan and plan.conversation:
        runtime.agent.reload()
        invocation.frontend.replay()


def _carry_out(invocation: Invocation, plan: UndoPlan | None, if_none: str) -> bool:
    if plan is None:
        invocation.say(if_none)
        return True
    invocation.runtime.session.ensure_stored()
    return invocation.runtime.reverter(invocation.cancel).carry_out(plan) != "rejected"


def _rewind(invocation: Invocation) -> None:
    runtime, frontend = invocation.runtime, invocation.frontend
    runtime.workspace.record_jobs()
    events = runtime.session.events
    standing = {id(e) for e in without_rewound(events) if isinstance(e, PromptSubmitted)}
    turns = [
        turn for turn in reversed(list_turns(_undoable(runtime))) if id(turn.prompt) in standing
    ]
    if not turns:
        return invocation.say("There is no prompt to go back to.")
    choices = [
        (t.prompt.text, name_some(t.paths, runtime.project) if t.paths else "") for t in turns
    ]
    turn = turns[invocation.pick("Rewind to before which prompt?", choices)]
    scopes = [
        ("Both", "the files and the conversation"),
        ("Files", "the conversation stays"),
        ("Conversation", "the files stay"),
    ]
    parts = [(True, True), (True, False), (False, True)]
    files, conversation = parts[invocation.pick("Rewind what?", scopes)]
    if files:
        blobs = runtime.workspace.blobs
        plan = plan_rewind(_undoable(runtime), turn.number, runtime.project, blobs)
        if not _carry_out(invocation, plan, "No file has changed since then."):
            return None
    if conversation:
        since = runtime.session.events[len(events) :]
        undid = any(isinstance(e, ChangesApplied) and (e.changeset or e.git) for e in since)
        runtime.session.emit(ConversationRewound(turn.number - 1, with_files=undid))
        # What the files' rewind left out would go with the rewound part of the conversation.
        for event in since:
            if isinstance(event, NoticeRaised) and event.level == "warning":
                runtime.session.emit(NoticeRaised(event.text, "warning"))
        runtime.agent.reload()
        later = list_turns(_undoable(runtime))[turn.number - 1 :]
        if kept := {path for later_turn in later for path in later_turn.paths}:
            names = name_some(kept, runtime.project)
            runtime.agent.emit(NoteAdded(f"These files have changed since you saw them: {names}."))
        frontend.replay()
        frontend.draft_prompt(turn.prompt.text)
    if _mention_draft(invocation) and conversation:
        note = "A draft waits. It may hold changes from turns that the user has taken back."
        runtime.agent.emit(NoteAdded(note))
    return None


COMMANDS = (
    SlashCommand("undo", "take back the file changes of the latest turn", _undo),
    SlashCommand("redo", "bring back what was undone", _redo),
    SlashCommand(
        "rewind",
        "go back to an earlier prompt: files, conversation or both",
        _rewind,
        opens_list=True,
    ),
)
