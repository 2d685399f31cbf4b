"""/export."""

import json
from collections.abc import Iterable, Iterator

from ...agent.conversation.history import without_rewound
from ...agent.events import (
    BY_USER,
    MAIN,
    CallFinished,
    CallStarted,
    ChangesApplied,
    Event,
    NoticeRaised,
    PromptSubmitted,
    ReplyReceived,
    TurnEnded,
)
from ...agent.log.masked import masked_diff
from ...agent.log.session import Session
from ...agent.review.approvals import Approval
from ...agent.review.changes import ChangeReview
from ...agent.review.requests import Request
from ...session.commands.base import Invocation, SlashCommand
from ...workspace.diff import diff_changeset
from ...workspace.errors import SaysoError, explain
from ...workspace.masking import Mask
from ...workspace.wording import code_block
from ...workspace.workspace import Workspace


def as_markdown(session: Session, workspace: Workspace) -> str:
    own = (event for event in without_rewound(session.events) if event.agent == MAIN)
    sections = _sections(own, workspace, session.mask)
    return "\n\n".join([f"# sayso session {session.id}", *sections]) + "\n"


def _sections(events: Iterable[Event], workspace: Workspace, mask: Mask) -> Iterator[str]:
    calls: dict[str, CallStarted] = {}
    for event in events:
        match event:
            case PromptSubmitted():
                yield f"## You\n\n{event.text}\n\n## sayso"
            case ReplyReceived() if event.reply.text:
                yield event.reply.text
            case CallStarted():
                calls[event.call_id] = event
            case CallFinished() if call := calls.get(event.call_id):
                arguments = json.dumps(call.arguments, ensure_ascii=False)
                yield code_block(f"{call.name} {arguments}\n\n{event.text}", "text")
            case ChangesApplied():
                yield from _diffs(event, workspace, mask)
            case NoticeRaised(text=text) | TurnEnded(detail=text) if text:
                yield "> " + text.replace("\n", "\n> ")
            case _:
                pass


def _diffs(event: ChangesApplied, workspace: Workspace, mask: Mask) -> Iterator[str]:
    from .review_lines import every_line

    try:
        for diff in diff_changeset(event.shown, workspace.blobs, workspace.project):
            yield code_block("\n".join(every_line([masked_diff(diff, mask)])), "diff")
    except (SaysoError, OSError) as error:
        yield f"> {explain(error)}"


def _export(invocation: Invocation) -> None:
    runtime = invocation.runtime
    session, files = runtime.session, runtime.workspace.files()
    path = files.resolve(invocation.argument or f"sayso-{session.id}.md", write=True, hidden=True)
    files.write(path, as_markdown(session, runtime.workspace).encode(errors="replace"))
    approval = Approval(runtime.agent.approvals, (), lambda _: None, invocation.cancel)
    review = ChangeReview(runtime.workspace, approval, files.staged())
    if any(change.before for change in files.staged()):
        review.ask(Request(f"Overwrite {files.name(path)}", (), in_turn=False))
    else:
        review.apply_unasked(BY_USER)
    if review.applied or not files.staged():
        invocation.say(f"Exported to {files.name(path)}")


COMMANDS = (SlashCommand("export", "save the session as Markdown", _export, "[PATH]"),)
