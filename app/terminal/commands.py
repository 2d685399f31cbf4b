"""Commands for a person at a terminal: `!`, /help, /diff, /copy, and those of the screen."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from ...agent.calls.jobs import follow_job
from ...agent.conversation.history import without_rewound
from ...agent.events import MAIN, NoteAdded, NoticeRaised, ReplyReceived
from ...agent.log.masked import masked_diff
from ...agent.review.requests import Comment
from ...agent.review.undo import as_it_stands, net_changes
from ...session.commands.base import Invocation, SlashCommand
from ...session.controller import Controller
from ...session.frontend import FrontendKind
from ...workspace.cancel import Cancelled, CancelToken
from ...workspace.changeset import Changeset
from ...workspace.diff import diff_changeset, worth_showing
from ...workspace.errors import SaysoError
from ...workspace.processes.command import Command
from ...workspace.processes.pseudo_terminal import Lend, PseudoTerminal
from . import clipboard
from .signals import STDIN, STDOUT

if TYPE_CHECKING:
    from ...workspace.git.source import Source

MAX_SECONDS = 24 * 60 * 60


def is_own_command(text: str) -> bool:
    """Whether what the user typed is for the shell."""
    return text.startswith("!")


def run_own_command(
    controller: Controller,
    line: str,
    on_output: Callable[[str], None],
    cancel: CancelToken,
    *,
    during_turn: bool = False,
    lend: Lend | None = None,
) -> None:
    """Tell both the user and the model what it printed. What it changes is not the agent's work.

    With `lend`, the command gets the real terminal if it turns to the keyboard.
    """
    runtime = controller.runtime
    command = Command(line, runtime.project, MAX_SECONDS)
    terminal = PseudoTerminal(lend) if lend and os.isatty(STDIN) and os.isatty(STDOUT) else None
    try:
        ran = runtime.workspace.shell.run(command, on_output, cancel, terminal=terminal)
        report, job, failed = ran.report, ran.job, ran.failed
    except Cancelled as interrupted:
        report, job, failed = str(interrupted), None, False
    if runtime.agent.workspace.is_draft:
        report += "\nThis ran on the real files, without the draft's changes."
    runtime.session.emit(NoticeRaised(f"$ {line}\n{report}", "warning" if failed else "info"))
    note = f"The user ran a command of their own.\n$ {line}\n{report}"
    if during_turn:
        controller.tell_model(note)
    else:
        runtime.agent.emit(NoteAdded(note))
    if job is not None:
        follow_job(runtime.agent, job)


@runtime_checkable
class FullScreen(Protocol):
    """What only the full-screen front end can do."""

    def show_keys(self) -> None: ...

    def show_changes(self) -> None: ...

    def view_change(self, source: "Source", cancel: CancelToken) -> list[tuple[str, Comment]]:
        """Waits for the user's comments, each with the id of the commit that it was made in."""
        ...

    def choose_theme(self, name: str, cancel: CancelToken) -> None:
        """Without a name, the user picks one."""

    def capture_mouse(self, captured: bool | None) -> None:
        """None switches it over."""

    def copy(self, text: str) -> None: ...


def _screen(invocation: Invocation) -> FullScreen:
    assert isinstance(invocation.frontend, FullScreen), "the command needs SCREEN"
    return invocation.frontend


def _help(invocation: Invocation) -> None:
    known = list(invocation.controller.commands().values())
    choices = [(f"/{command.name} {command.takes}".rstrip(), command.about) for command in known]
    invocation.frontend.draft_prompt(f"/{known[invocation.pick('Commands', choices)].name} ")


def _diff(invocation: Invocation) -> None:
    from ...workspace.git.own_changes import fold_own
    from .review_lines import change_lines

    if invocation.argument.strip():
        return _diff_of(invocation)
    runtime = invocation.runtime
    tree, blobs = runtime.workspace.tree, runtime.workspace.blobs
    made = worth_showing(net_changes(runtime.session.events, blobs))
    changes = Changeset.of(as_it_stands(change, tree, blobs) for change in made)
    if made and not changes:
        return invocation.say("None of this session's changes is in the files now.")
    if isinstance(invocation.frontend, FullScreen):
        return invocation.frontend.show_changes()
    diffs = diff_changeset(changes, blobs, runtime.project)
    shown = [masked_diff(diff, runtime.session.mask) for diff in diffs]
    lines = change_lines(fold_own(shown, invocation.cancel)) if shown else ()
    return invocation.say("\n".join(lines) or "Nothing has changed yet.")


def _diff_of(invocation: Invocation) -> None:
    from ...workspace.git.sources import Sources
    from . import changes
    from .review_lines import folded_lines

    runtime, frontend, cancel = invocation.runtime, invocation.frontend, CancelToken()
    with (
        invocation.cancel.calling(cancel.cancel),
        Sources(runtime.project, cancel) as sources,
        ExitStack() as leaving,
    ):
        leaving.callback(cancel.cancel)  # Folding may outlast the viewer.
        source = changes.named_in(invocation.argument, sources)
        if not (source.changeset and isinstance(frontend, FullScreen)):
            lines = folded_lines(source.fold(cancel)) if source.changeset else ()
            return invocation.say("\n".join([*changes.opening(source), *lines]))
        comments = frontend.view_change(source, cancel)
    if comments:
        invocation.controller.send(changes.as_prompt(source, comments))
    return None


def _copy(invocation: Invocation) -> None:
    what, frontend = invocation.argument.lower(), invocation.frontend
    if what not in ("", "code"):
        raise SaysoError("/copy copies the last reply, and /copy code a block of code from it.")
    events = reversed(without_rewound(invocation.runtime.session.events))
    replies = (e.reply.text for e in events if isinstance(e, ReplyReceived) and e.agent == MAIN)
    if not (text := next(filter(None, replies), "")):
        raise SaysoError("There is no reply to copy yet.")
    if what:
        text = _code_in(text, invocation)
    if isinstance(frontend, FullScreen):
        frontend.copy(text)
    elif clipboard.copy(text):
        invocation.say("Copied.")
    else:
        raise SaysoError("No clipboard was found. Install wl-clipboard or xclip, or use tmux.")


def _code_in(reply: str, invocation: Invocation) -> str:
    from markdown_it import MarkdownIt

    tokens = MarkdownIt("js-default").parse(reply)  # As on the screen, a tag is only text.
    blocks = [token for token in tokens if token.type in ("fence", "code_block")]
    if not blocks:
        raise SaysoError("The last reply holds no block of code.")
    choices = [(block.content, block.info) for block in blocks]
    index = invocation.pick("Copy which block", choices) if len(blocks) > 1 else 0
    return blocks[index].content.removesuffix("\n")


def _theme(invocation: Invocation) -> None:
    _screen(invocation).choose_theme(invocation.argument, invocation.cancel)


def _mouse(invocation: Invocation) -> None:
    wishes = {"": None, "on": True, "off": False}
    if (wish := invocation.argument.lower()) not in wishes:
        raise SaysoError("/mouse takes on or off.")
    _screen(invocation).capture_mouse(wishes[wish])


_any_time = partial(SlashCommand, during_turn=True)
_in_terminal = partial(_any_time, needs=FrontendKind.TERMINAL)
_on_screen = partial(_any_time, needs=FrontendKind.SCREEN)

COMMANDS = (
    _in_terminal("help", "list the commands", _help, opens_list=True),
    _in_terminal("quit", "leave sayso", lambda invocation: invocation.frontend.quit()),
    _any_time(
        "diff", "show all that this session has changed, or review any change", _diff, "[WHAT]"
    ),
    _in_terminal("copy", "copy the last reply, or code from it", _copy, "[code]"),
    _on_screen("keys", "list the keys", lambda invocation: _screen(invocation).show_keys()),
    _on_screen("theme", "choose the colours", _theme, "[NAME]", opens_list=True),
    _on_screen("mouse", "leave the mouse to the terminal, or take it back", _mouse, "[on|off]"),
)
