"""Runs what follows `!` and shows it as it prints. Sends any running command to the background."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from textual.content import Content
from textual.widgets import Static

from ....agent import events as ev
from ....widgets.status import Status
from ....widgets.text.sanitize import one_line
from ....workspace.cancel import CancelToken
from ....workspace.errors import explain
from ....workspace.processes.command import check_line
from ...terminal.commands import is_own_command, run_own_command
from ..session_view import Presenter, SessionView

_LIVE_ROWS = 6


class LiveOutput(Static):
    DEFAULT_CSS = """
    LiveOutput { height: auto; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }
    """

    def __init__(self, line: str) -> None:
        self._heading = Content.styled(f"$ {one_line(line[:500])}", "bold")
        super().__init__(self._heading)

    def show(self, output: str) -> None:
        lines = output.rstrip().split("\n")[-_LIVE_ROWS:]
        tail = "".join(f"\n  {one_line(line[:500].expandtabs())}" for line in lines)
        self.update(Content.assemble(self._heading, (tail, "$text-muted")))


class UserShell(Presenter):
    def __init__(self, view: SessionView) -> None:
        super().__init__(view)
        self._running: set[object] = set()
        """The user's commands, and the model's by agent and call."""
        self._typing = False
        view.shortcuts.handlers["background"] = self._to_background
        view.host.prompt.on_change.append(self._notice_typing)

    def claims(self, text: str) -> bool:
        if not is_own_command(text):
            return False
        view, line = self.view, text[1:].strip()
        check_line(line)
        live = LiveOutput(view.runtime.session.mask.text(line))
        view.mount(live)
        self._running.add(live)
        busy = view.controller.busy
        view.controller.start(partial(self._run, line, live, busy), exclusive=not busy)
        view.show_status()
        return True

    def take(self, events: Sequence[ev.Event]) -> None:
        for event in events:
            if isinstance(event, ev.CallStarted) and event.name == "exec":
                self._running.add((event.agent, event.call_id))
            elif isinstance(event, ev.CallFinished):
                self._running.discard((event.agent, event.call_id))

    def report(self, status: Status) -> Status:
        if self._typing:
            return replace(status, hints=("runs in your shell, unasked", *status.hints))
        if self._running and not len(self.view.requests):
            hint = self.view.shortcuts.keymap.hint("background", "background")
            return status.stressing(hint)
        return status

    def _notice_typing(self) -> None:
        if (typing := is_own_command(self.view.host.prompt.text)) != self._typing:
            self._typing = typing
            self.view.show_status()

    def _run(self, line: str, live: LiveOutput, busy: bool, cancel: CancelToken) -> None:
        view = self.view

        def show(output: str) -> None:
            view.call_later(live.show, output)

        lend = None if view.host.is_headless else partial(view.call_later, self._step_aside)
        try:
            run_own_command(view.controller, line, show, cancel, during_turn=busy, lend=lend)
        finally:
            view.call_later(self._ended, live)

    def _step_aside(self, attend: Callable[[], None]) -> None:
        # App.suspend does not resume if its body raises.
        with self.view.host.suspend():
            try:
                attend()
            except Exception as error:
                self.view.controller.interrupt()
                self.view.controller.say(explain(error), "error")

    def _ended(self, live: LiveOutput) -> None:
        self._running.discard(live)
        live.remove()
        self.view.panes.conversation.action_last()

    def _to_background(self) -> None:
        view = self.view
        if not (view.is_open and view.runtime.workspace.shell.send_to_background()):
            view.host.notify("No command is running", timeout=2)
