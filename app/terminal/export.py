"""/export."""

import json
import os
from collections.abc import Iterable, Iterator

from ...agent import events as ev
from ...agent.conversation.history import without_rewound
from ...agent.log.masked import masked_diff
from ...agent.log.session import Session
from ...agent.review.approvals import Approval
from ...agent.review.changes import ChangeReview
from ...agent.review.requests import Request
from ...session.commands.base import Invocation, SlashCommand
from ...session.stored import unquoted
from ...workspace.diff import diff_changeset
from ...workspace.errors import SaysoError, explain
from ...workspace.masking import Mask
from ...workspace.wording import code_block
from ...workspace.workspace import Workspace


def as_markdown(session: Session, workspace: Workspace) -> str:
    own = (event for event in without_rewound(session.events) if event.agent == ev.MAIN)
    sections = _sections(own, workspace, session.mask)
    return "\n\n".join([f"# sayso session {session.id}", *sections]) + "\n"


def _sections(events: Iterable[ev.Event], workspace: Workspace, mask: Mask) -> Iterator[str]:
    calls: dict[str, ev.CallStarted] = {}
    for event in events:
        match event:
            case ev.PromptSubmitted():
                yield f"## You\n\n{_closed(event.text)}\n\n## sayso"
            case ev.ReplyReceived() if event.reply.text:
                yield _closed(event.reply.text)
            case ev.CallStarted():
                calls[event.call_id] = event
            case ev.CallFinished() if call := calls.get(event.call_id):
                arguments = json.dumps(call.arguments, ensure_ascii=False)
                yield code_block(f"{call.name} {arguments}\n\n{event.text}", "text")
            case ev.ChangesApplied():
                yield from _diffs(event, workspace, mask)
            case ev.NoticeRaised(text=text) | ev.TurnEnded(detail=text) if text:
                yield "> " + text.replace("\n", "\n> ")
            case ev.TurnEnded(outcome="interrupted"):
                yield "> Interrupted."
            case _:
                pass


def _closed(text: str) -> str:
    """Code that was left open would run on through the rest of the file."""
    from markdown_it import MarkdownIt

    last = MarkdownIt("js-default").parse(f"{text}\n\nnext")[-1]
    return f"{text}\n{last.markup}" if last.type == "fence" else text


def _diffs(event: ev.ChangesApplied, workspace: Workspace, mask: Mask) -> Iterator[str]:
    from .review_lines import every_line

    try:
        for diff in diff_changeset(event.shown, workspace.blobs, workspace.project):
            yield code_block("\n".join(every_line([masked_diff(diff, mask)])), "diff")
    except (SaysoError, OSError) as error:
        yield f"> {explain(error)}"


def _export(invocation: Invocation) -> None:
    runtime = invocation.runtime
    session, files = runtime.session, runtime.workspace.files()
    if not session.events:
        raise SaysoError("There is nothing to export yet.")
    name = os.path.expanduser(unquoted(invocation.argument))
    if name.endswith("/") or os.path.isdir(runtime.project / name):
        name = os.path.join(name, f"sayso-{session.id}.md")
    path = files.resolve(name, write=True, hidden=True)
    files.write(path, as_markdown(session, runtime.workspace).encode(errors="replace"))
    approval = Approval(runtime.agent.approvals, (), lambda _: None, invocation.cancel)
    review = ChangeReview(runtime.workspace, approval, files.staged())
    if any(change.before for change in files.staged()):
        review.ask(Request(f"Overwrite {files.name(path)}", (), in_turn=False))
    else:
        review.apply_unasked(ev.BY_USER)
    if review.applied or not files.staged():
        invocation.say(f"Exported to {files.name(path)}")


COMMANDS = (SlashCommand("export", "save the session as Markdown", _export, "[PATH]"),)
