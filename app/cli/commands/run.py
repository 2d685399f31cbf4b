"""Do one task without a screen.

The answer goes to stdout and progress to stderr. Nobody is asked: what would ask is refused.
"""

import argparse
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ....session.options import Exit, Options, UsageError, add_agent_flags, add_worktree_flag
from ....workspace.errors import SaysoError

if TYPE_CHECKING:
    from ....agent.events import Event, PromptSubmitted, TurnEnded
    from ....session.runtime import Runtime


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("prompt", nargs="*", metavar="PROMPT", help="the task; - reads stdin")
    parser.add_argument("-p", "--print", action="store_true", help="add piped input to the prompt")
    form = parser.add_mutually_exclusive_group().add_argument
    form("--json", action="store_true", help="print one event a line")
    form("--output", choices=["text", "json"], help="print the answer, or one object that sums up")
    parser.add_argument(
        "--schema", metavar="FILE", type=Path, help="answer in JSON that fits this JSON Schema"
    )
    parser.add_argument("--strict", action="store_true", help="exit with 4 if a call was refused")
    add_agent_flags(parser)
    add_worktree_flag(parser)


def main(parsed: argparse.Namespace) -> int:
    from ....agent.events import NoticeRaised
    from ....agent.log.session import header_line
    from ....session.frontend import Frontend
    from ....session.stored import session_path
    from ....workspace.cancel import in_background
    from ....workspace.records import to_json
    from ...config.load import load_config
    from ...models.opening import open_model
    from ...startup import new_controller
    from ...terminal.piped import warn_if_unread
    from ...terminal.progress import Progress, print_event, refused_calls
    from ...terminal.signals import cancelled_by_signals
    from ..schema_answer import SchemaAnswer

    shaped = SchemaAnswer(parsed.schema) if parsed.schema else None
    options, prompt = Options.of(parsed), _prompt_of(parsed.prompt, with_piped=parsed.print)
    warned = warn_if_unread()
    config, path = load_config(options.project), session_path(options)
    controller = new_controller(options, Frontend())
    controller.open(config.settings, open_model(options, config.settings), path)
    with closing(controller), cancelled_by_signals() as cancel:
        runtime, progress = controller.runtime, Progress()
        if parsed.json:
            print(header_line(runtime.session.id, options.project), flush=True)
        past = runtime.session.events
        controller.subscribe(partial(print_event, cancel) if parsed.json else progress.take)
        for warning in (*runtime.warnings, *config.warnings):
            progress.take(NoticeRaised(warning, "warning"))
        if shaped:
            runtime.agent.hooks = [*runtime.agent.hooks, shaped]
        notes = [shaped.note] if shaped else []
        # On a thread, so that a signal's handler never breaks into the turn's own locks.
        ended = in_background(lambda: controller.answer(prompt, cancel, notes), "turn").result()
        events = runtime.session.events[len(past) :]
        if not warned:
            warn_if_unread()  # A slow command may have written to the pipe by now.
        if parsed.json:
            progress.take(ended)
        elif parsed.output == "json":
            summary = _summary(runtime, events, ended, progress.answer)
            print(to_json(summary | ({"result": shaped.value} if shaped else {})))
        elif shaped:
            print(to_json(shaped.value) + "\n" if ended.outcome == "finished" else "", end="")
        else:
            progress.print_answer()
        progress.print_spending(ended)
        if ended.outcome == "finished":
            runtime.session.ensure_stored()
    if parsed.strict and ended.outcome == "finished" and any(refused_calls(events)):
        return Exit.REFUSED
    return Exit.of(ended.outcome)


def _summary(
    runtime: "Runtime", events: "list[Event]", ended: "TurnEnded", answer: str
) -> dict[str, object]:
    """The object of `--output json`, for the turn that `events` make up."""
    from ....agent.conversation.history import message_of
    from ....agent.drafting.mode import attached_draft
    from ....agent.events import MAIN, CallStarted, ChangesVerified, DraftNoted
    from ....agent.review.undo import net_changes
    from ....workspace.diff import display_name, worth_showing
    from ...terminal.progress import refused_calls

    draft, changes = attached_draft(runtime.agent), worth_showing(net_changes(events))
    if draft:
        with suppress(SaysoError, OSError):  # `sayso review` says what is wrong with it.
            changes += worth_showing(draft.collect().changeset)
    noted = {event.draft for event in events if isinstance(event, DraftNoted)}
    # After another call the draft may hold other bytes than those that were verified.
    steps = [e for e in events if isinstance(e, ChangesVerified | CallStarted) and e.agent == MAIN]
    last = steps[-1] if steps and draft else None
    proof = last if isinstance(last, ChangesVerified) else ChangesVerified("")
    refused = [
        {"tool": call.name, "arguments": call.arguments, "reason": message_of(result)}
        for call, result in refused_calls(events)
    ]
    return {
        "text": answer,
        "outcome": ended.outcome,
        "detail": runtime.session.mask.text(ended.detail),
        "session": runtime.session.id,
        "folder": str(runtime.project),
        "draft": draft.id if draft else None,
        "subagent_drafts": [r.id for r in runtime.drafts.waiting() if r.id in noted],
        "changed": sorted({display_name(change.path, runtime.project) for change in changes}),
        "refused": refused,
        "verify": proof.verify,
        "findings": proof.findings,
        "usage": ended.usage,
        "cost": ended.cost,
    }


def _prompt_of(words: list[str], *, with_piped: bool) -> "PromptSubmitted":
    """Stdin by itself is the user's prompt. Beside other words it is material, such as a diff."""
    from ....agent.events import PromptSubmitted
    from ...terminal.piped import read_if_piped, read_stdin

    text = " ".join(read_stdin() if word == "-" else word for word in words)
    typed = text if words == ["-"] else " ".join("\n" if word == "-" else word for word in words)
    if with_piped and "-" not in words and (piped := read_if_piped()):
        text, typed = (f"{text}\n\n{piped}", typed) if words else (piped, piped)
    if not text.strip():
        raise UsageError("The prompt is empty.")
    return PromptSubmitted(text, typed=typed)
