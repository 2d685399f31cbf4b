"""/commit: proposes a message, asks, and commits the agent's changes but none of the user's."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ...agent.conversation.sizes import clip
from ...agent.drafting.mode import attached_draft
from ...agent.events import NoteAdded, NoticeRaised, ReplyStreamed
from ...agent.hooks import noting_rewrites
from ...agent.loop import Agent
from ...agent.messages import UserMessage
from ...agent.provider import ModelError, ModelRequest
from ...agent.review.feedback import quote_hunks
from ...agent.review.requests import Action, Request, Verdict
from ...session.commands.base import Invocation, SlashCommand
from ...workspace.cancel import CancelToken, wait_for
from ...workspace.changeset import Changeset
from ...workspace.diff import FileDiff, diff_changeset, name_some, without_hunks
from ...workspace.errors import SaysoError
from ...workspace.processes.environment import child_environment

if TYPE_CHECKING:
    from ...workspace.git.commit import Committer


MAX_DIFF_CHARS = 12_000
MAX_PROMPTS_CHARS = 2000

_BY_HOOKS = "Changes by git's hooks"
_DRAFT_WAITS = "Its draft is not in your files yet: /review opens it."
_SYSTEM = """\
Write the git commit message for the diff, and nothing else: a subject of at most 60 characters, \
in the style of the earlier subjects, and a short body that says why, if that is not obvious."""


def propose_message(
    agent: Agent, diffs: Sequence[FileDiff], subjects: str, cancel: CancelToken
) -> str:
    prompts = "\n".join(prompt.text for prompt in agent.history.prompts[-5:])
    readable = [d for d in diffs if not agent.workspace.guard.objection(Path(d.change.path))]
    share = max(MAX_DIFF_CHARS // len(diffs), 200)
    files = (
        f"{d.name} {', '.join(d.notes)}\n{clip(quote_hunks(d, d.hunks), share)}" for d in readable
    )
    parts = (
        f"Earlier subjects:\n{subjects[:1000] or '(none)'}",
        f"What was asked for:\n{clip(prompts, MAX_PROMPTS_CHARS)}",
        "The diff:\n" + clip("\n".join(files), MAX_DIFF_CHARS),
    )
    request = ModelRequest(_SYSTEM, (), [UserMessage("\n\n".join(parts))])
    agent.emit(ReplyStreamed("status", "writing the commit's message"))
    try:
        reply = agent.ask_aside(request, cancel)
    finally:
        agent.emit(ReplyStreamed("status", ""))
    return re.sub(r"\A```\w*\n|\n```\Z", "", reply.strip()).strip()


def _commit(invocation: Invocation) -> None:
    from ...workspace.folds.renames import join_renames
    from ...workspace.git.commit import Committer
    from .agent_changes import own_changes

    runtime, say = invocation.runtime, invocation.say
    blobs, env = runtime.workspace.blobs, child_environment(runtime.settings.tools.exec.pass_env)
    git = Committer(runtime.project, blobs, env, invocation.cancel)
    git.check_idle()
    own = own_changes(runtime.session.events, runtime.workspace, git)
    if not own.changeset:
        waiting = [_DRAFT_WAITS] if attached_draft(runtime.agent) else []
        return say("\n".join(["The agent has no changes to commit.", *own.warnings, *waiting]))
    diffs = diff_changeset(own.changeset, blobs, runtime.project)
    message = invocation.argument.strip() or _proposed_message(invocation, diffs, git.subjects(8))
    names = [diff.name for diff, _ in join_renames(diffs, {}, blobs, invocation.cancel)]
    title = f"Commit {names[0] if len(names) == 1 else f'{len(names)} files'}"
    request = Request(title, diffs, warnings=own.warnings, in_turn=False, commit_message=message)
    while (verdict := _ask(invocation, request)).decision == "revise":
        message = verdict.message.strip() or message
        request = replace(request, commit_message=message, follows=request)
    left_out = verdict.left_out
    chosen = Changeset.of(without_hunks(d, left_out.get(d.change.path, ()), blobs) for d in diffs)
    if verdict.decision != "approve" or not chosen:
        return say("Nothing was committed.")
    try:
        commit = _make(invocation, git, chosen, own.head, message)
    except SaysoError as error:
        invocation.frontend.draft_prompt(f"/commit {message}")
        raise SaysoError(f"Nothing was committed. {error}") from None
    _catch_up_index(invocation, git, own.head, commit)
    named = f"{commit[:8]} {message.splitlines()[0]}"
    runtime.agent.emit(NoticeRaised(f"Committed {named}"))
    runtime.agent.emit(NoteAdded(f"The user committed your changes: {named}"))
    return None


def _catch_up_index(
    invocation: Invocation, git: "Committer", parent: str | None, commit: str
) -> None:
    say = invocation.say
    try:
        clashes = git.catch_up_index(parent, commit)
    except SaysoError as error:
        say(f"Your index lacks the commit, so git shows its reverse as staged. {error}", "warning")
        return
    if clashes:
        names = name_some(clashes, invocation.runtime.project)
        say(f"What you had staged overlaps the commit, and is as it was: {names}.", "warning")


def _proposed_message(invocation: Invocation, diffs: Sequence[FileDiff], subjects: str) -> str:
    message = ""
    try:
        message = propose_message(invocation.runtime.agent, diffs, subjects, invocation.cancel)
    except ModelError as error:
        invocation.say(f"The model proposed no message. {error}", "warning")
    paths = [diff.change.path for diff in diffs]
    return message or f"Change {name_some(paths, invocation.runtime.project)}"


def _make(
    invocation: Invocation, git: "Committer", changes: Changeset, parent: str | None, message: str
) -> str:
    """A hook may add to the commit, even the user's own work. That needs approval too."""
    runtime = invocation.runtime
    with noting_rewrites(runtime.workspace, changes, runtime.agent.emit, step=_BY_HOOKS):
        commit, by_hooks = git.commit(changes, parent, message)
    if by_hooks:
        git.move_head(commit, parent)
        title = "Also commit what a git hook changed"
        request = Request(title, Action(title, by_hooks), in_turn=False)
        if _ask(invocation, request).decision != "approve":
            raise SaysoError("A git hook changed the commit.")
        git.move_head(parent, commit)
    return commit


def _ask(invocation: Invocation, request: Request) -> Verdict:
    if not (answerer := invocation.runtime.agent.approvals.answerer):
        raise SaysoError("A commit needs approval, and nobody can be asked in this run.")
    return wait_for(answerer(request), invocation.cancel)


COMMANDS = (
    SlashCommand("commit", "commit the agent's changes, and only those", _commit, "[MESSAGE]"),
)
