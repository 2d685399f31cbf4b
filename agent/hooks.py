"""The points at which a feature can take part in a turn. Each does nothing by default."""

from collections.abc import Callable, Generator, Iterable
from contextlib import contextmanager, suppress
from pathlib import Path

from ..workspace.cancel import Cancelled, CancelToken
from ..workspace.changeset import Change, Changeset, Entry, File
from ..workspace.errors import SaysoError, explain
from ..workspace.git.repository import head_of
from ..workspace.workspace import Workspace
from .calls.context import CallContext
from .calls.tool import Result
from .conversation.history import History
from .events import ChangesApplied, Event, NoticeRaised, PromptSubmitted, StepBegun, TurnEnded
from .state import AgentState


class Hook:
    """The base of a feature's hooks. They are called on the agent's thread, for sub-agents too.

    One that raises before a call or its review fails that call, and one that raises before a
    request or the ending fails the turn. The failure of an `after_` method is only told.
    """

    def before_turn(self, agent: AgentState, title: str) -> None:
        """Before anything of a turn. A slash command that makes the prompt adds an earlier call,
        whose `title` is what the user typed."""

    def on_prompt(
        self, agent: AgentState, prompt: PromptSubmitted, cancel: CancelToken
    ) -> PromptSubmitted:
        """The prompt to send. Raising SaysoError ends the turn without it."""
        return prompt

    def before_request(self, agent: AgentState, cancel: CancelToken) -> None:
        pass

    def before_call(self, context: CallContext) -> None:
        """Raising SaysoError makes that the call's result."""

    def before_review(self, context: CallContext) -> list[str]:
        """A call has staged writes, which may still be changed. Returns warnings for the user."""
        return []

    def after_call(self, context: CallContext, result: Result, applied: Changeset) -> Result:
        """The result to send, for a call that did not fail."""
        return result

    def before_compaction(self, agent: AgentState, focus: str | None, cancel: CancelToken) -> None:
        """`focus` is None unless the user asked for it. Raising Refused prevents it."""

    def has_concluded(self, agent: AgentState) -> bool:
        """Asked after a reply's calls. True finishes the turn with no further request."""
        return False

    def before_ending(self, agent: AgentState, cancel: CancelToken) -> None:
        """The model has nothing more to do. Anything queued for it makes the turn go on."""

    def after_turn(self, agent: AgentState, ended: TurnEnded) -> None:
        """However the turn ended."""

    def in_context(self, history: History) -> Iterable[str]:
        """Its lines in `/context`. This alone is called on another thread."""
        return ()


@contextmanager
def despite_failure(hook: Hook, emit: Callable[[Event], None]) -> Generator[None]:
    """For a hook that comes after the fact: its failure is told, and stops nothing."""
    try:
        yield
    except Cancelled:
        pass
    except Exception as error:
        emit(NoticeRaised(f"The hook {type(hook).__name__} failed. {explain(error)}", "error"))


@contextmanager
def noting_rewrites(
    workspace: Workspace,
    written: Iterable[Change],
    emit: Callable[[Event], None],
    call_ids: tuple[str, ...] = (),
    step: str = "",
) -> Generator[None]:
    """Logs what the user's programs do to the real files that the agent has `written`, as when
    they format them. Else undo would take that for the user's work, and leave those files.

    Outside a turn, `step` is the title under which it is undone.
    """
    paths = {change.path for change in written if isinstance(change.after, File)}
    before = {} if workspace.is_draft else _entries(paths, workspace)
    head = head_of(workspace.project) if before else None
    try:
        yield
    finally:
        after = _entries(before, workspace)
        if changes := Changeset.of(Change(path, before[path], now) for path, now in after.items()):
            workspace.checkpoints.note_applied(changes)
            if step:
                emit(StepBegun(step))
            emit(ChangesApplied(changes, call_ids, "command", head=head))


def _entries(paths: Iterable[str], workspace: Workspace) -> dict[str, Entry]:
    found: dict[str, Entry] = {}
    for path in paths:
        with suppress(SaysoError, OSError):
            found[path] = workspace.tree.entry(Path(path), workspace.blobs)
    return found
