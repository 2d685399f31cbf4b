"""The widget that shows a Controller's session. Only the screen's thread may touch it."""

import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.widget import Widget

from ...agent.events import MAIN, Event, PromptSubmitted, TurnEnded
from ...agent.review.feedback import comment_text
from ...agent.review.remarks import Adviser, AdvisingModel
from ...session.commands.base import SlashCommand
from ...session.controller import split_command
from ...session.options import MODES, Exit
from ...session.runtime import Runtime
from ...widgets.keys_screen import KeysScreen
from ...widgets.pane_layout import PaneLayout
from ...widgets.status import Status
from ...workspace.cancel import CancelToken, in_background
from ...workspace.errors import SaysoError, explain
from ...workspace.folders import config_file
from ..config.screen import KEYS, SCREEN
from ..terminal import clipboard, tuning
from ..terminal.commands import is_own_command
from .frontend import ScreenFrontend
from .pastes import Pastes
from .requests import RequestQueue
from .shortcuts import Shortcuts

if TYPE_CHECKING:
    from ...widgets.review.changes import ChangesPane

SECONDS_BETWEEN_LOOKS = 1
_IDLE_HINTS = {
    "help": "keys",
    "show_request": "unfold",
    "commands": "commands",
    "next_mode": "mode",
    "next_pane": "panes",
}


class Presenter:
    """Joins one concern to a mounted SessionView. Its methods run on the screen's thread."""

    def __init__(self, view: "SessionView") -> None:
        self.view = view

    def reset(self) -> None:
        """A session was opened or rewound. Its events follow."""

    def take(self, events: Sequence[Event]) -> None:
        pass

    def look_outside(self) -> None:
        """Called every second between turns, off the screen's thread, to notice what other
        programs have changed. It must cost next to nothing."""

    def claims(self, text: str) -> bool:
        """Whether this presenter has dealt with what the user submitted."""
        return False

    def report(self, status: Status) -> Status:
        """Called whenever anything may have changed. Returns the status line with its share."""
        return status


class SessionView(Widget):
    DEFAULT_CSS = "SessionView { height: 1fr; }"

    def __init__(self, frontend: ScreenFrontend) -> None:
        super().__init__()
        self.frontend, self.controller = frontend, frontend.controller
        self.host = host = frontend.app
        self.panes = PaneLayout()
        self.adviser = Adviser(self._advising_model)
        self.requests = RequestQueue(host, self, self.show_status, self.adviser)
        self.batcher = frontend.batcher
        self.presenters: list[Presenter] = []
        self.is_open = False
        """Whether a session is there to take prompts."""
        self.shortcuts = Shortcuts(host)
        self.pastes = Pastes()
        self.on_typed: list[Callable[[str], None]] = []
        """These hear all that the user submits."""
        self.settled_text = ""
        """While the prompt holds just this, no completion is offered."""
        self.cleanup = ExitStack()
        """Unwound once the screen has gone."""
        self._has_ended = threading.Event()
        self.cleanup.callback(self._has_ended.set)

    @property
    def runtime(self) -> Runtime:
        return self.controller.runtime

    def _advising_model(self) -> AdvisingModel:
        agent = self.runtime.agent
        return AdvisingModel(agent.ask_aside, agent.workspace.guard, agent.window())

    def compose(self) -> ComposeResult:
        yield self.panes

    def start(self, presenters: Sequence[type[Presenter]]) -> None:
        host = self.host
        self.shortcuts.handlers |= {
            "undo_typing": host.prompt.undo,
            "leave": lambda: not host.prompt.text and host.exit(),
            "interrupt": self.interrupt,
            "next_mode": self._cycle_mode,
            "next_pane": host.action_focus_next,
            "page_up": partial(self.panes.conversation.action_page, -1),
            "page_down": partial(self.panes.conversation.action_page, 1),
            "agents": lambda: self.panes.agents.display and self.panes.agents.focus(),
            "show_request": self._show_more,
            "tool_log": self._toggle_log,
            "commands": lambda: self.open_list(self._pick_command),
            "help": lambda: self.call_later(self.show_keys),
        }
        host.screen_change_signal.subscribe(self, self.requests.screen_changed)  # pyright: ignore[reportUnknownMemberType]
        self.watch(self.screen, "focused", self._focus_moved, init=False)
        self.presenters = [presenter(self) for presenter in presenters]
        self.batcher.connect(self, self._reset, self._take)
        self.frontend.view.set_result(self)

    def _first_opened(self) -> None:
        self.is_open = True
        in_background(partial(self.frontend.use_theme, self.runtime.settings.theme), "theme")
        in_background(self._look_outside, "outside")
        tuning.after_start()

    def _look_outside(self) -> None:
        """A lock that another window lets go of sends no word, so no file watch would do."""
        while not self._has_ended.wait(SECONDS_BETWEEN_LOOKS):
            for presenter in () if self.controller.in_turn else self.presenters:
                with suppress(SaysoError, OSError):
                    presenter.look_outside()

    def on_unmount(self) -> None:
        self.controller.interrupt()

    def typed(self, shown: str) -> None:
        """Take what the prompt held."""
        self.note_typed(shown)
        if self.is_open:
            self.submit(shown)
        else:
            self.host.early_prompts.append(shown)

    def note_typed(self, shown: str) -> None:
        for listener in self.on_typed:
            listener(self._unfolded(shown))

    def submit(self, shown: str) -> None:
        """What lies folded in a paste must not run, neither as `/` nor as `!`."""
        text = self._unfolded(shown)
        self.panes.conversation.action_last()  # A command's answer comes there too.
        try:
            prompt = PromptSubmitted(
                text, self.pastes.images_in(text), self.pastes.with_tokens(text)
            )
            if split_command(prompt) or not any(
                presenter.claims(text) for presenter in self.presenters
            ):
                self.controller.submit(prompt)
                self.show_status()
        except SaysoError as error:
            self.controller.say(str(error), "warning")
            self.put_in_prompt(text)

    def run_beside(self, work: Callable[[CancelToken], object]) -> None:
        """Do what a key has asked for, whether or not a turn is under way."""
        if self.is_open:
            self.controller.start(work, exclusive=False)

    def open_list(self, work: Callable[[CancelToken], object]) -> None:
        """Like `run_beside`, for work that shows a list. Keys typed meanwhile wait for that."""
        if self.is_open:
            self.controller.start(work, exclusive=False, opens_list=True)

    def put_in_prompt(self, text: str) -> None:
        """Above whatever it holds."""
        prompt, text = self.host.prompt, self.pastes.refold(text)
        prompt.insert(f"{text}\n" if prompt.text else text, (0, 0))
        self.settled_text = prompt.text
        prompt.focus()

    def replace_prompt(self, text: str) -> None:
        prompt = self.host.prompt
        prompt.set_text(self.pastes.refold(text))
        self.settled_text = prompt.text
        prompt.focus()

    def interrupt(self) -> None:
        """First it leads back to the main agent's prompt: who only looks around stops nothing."""
        if self.panes.in_pane:
            self.host.prompt.focus()
        elif self.panes.agent != MAIN:
            self.panes.show_agent(MAIN)
        else:
            self.controller.interrupt()

    def interrupt_hint(self) -> str:
        goes_back = self.panes.in_pane or self.panes.agent != MAIN
        return self.shortcuts.keymap.hint("interrupt", "back" if goes_back else "interrupt")

    def _focus_moved(self) -> None:
        self.call_later(self.show_status)  # By then the panes know of it.

    def untuck(self) -> None:
        if self.requests.untuck():
            self.host.prompt.focus()

    def _show_more(self) -> None:
        if self.requests.tucked:
            self.untuck()
        else:
            self.panes.action_toggle_folds()

    def _toggle_log(self) -> None:
        self.panes.toggle_log()
        if not (self.panes.log_hidden or self.panes.tool_log.calls):
            self.host.notify("The tool log will show when something runs", timeout=2)

    def show_keys(self) -> None:
        footnote = (
            "A request lists its own keys. To rebind a key, put its action's name under [keys]"
            f' in {config_file()}, as in: editor = "ctrl+e"'
        )
        if len(self.host.screen_stack) == 1:
            self.host.push_screen(KeysScreen(self.shortcuts.keymap.sections(), footnote))

    def show_changes(self) -> None:
        if not self.panes.focus_changes():
            self.controller.say("Nothing has changed yet.")

    def copy_by_program(self, text: str) -> None:
        """Besides asking the terminal, which may not listen and never answers."""

        def copy() -> None:
            sure = not self.host.is_headless and clipboard.copy(text)
            told = "Copied" if sure else "Copied, if your terminal allows it. If not, see /mouse"
            self.host.notify(told, timeout=1.5 if sure else 4)

        in_background(copy, "copy")

    def _cycle_mode(self) -> None:
        """`auto` is left out: nobody should land there by one key too many."""
        if self.is_open:
            policy, cycle = self.runtime.policy, MODES[: MODES.index("auto")]
            index = cycle.index(policy.mode) + 1 if policy.mode in cycle else 0
            self.controller.set_mode(cycle[index % len(cycle)])
            self.show_status()

    def show_status(self) -> None:
        if not self.controller.is_open:
            return
        runtime, hint = self.runtime, self.shortcuts.keymap.hint
        if self.requests.tucked:
            activity, hints = "a request waits", (hint("show_request", "show it"),)
        elif self.requests.held_back:
            activity, hints = "a request waits", ()
        elif self.controller.busy:
            activity, hints = "working", (self.interrupt_hint(),)
        else:
            activity, hints = "", tuple(hint(*pair) for pair in _IDLE_HINTS.items())
        status = Status(
            runtime.policy.mode, runtime.model.provider.name, activity=activity, hints=hints
        )
        for presenter in self.presenters:
            status = presenter.report(status)
        self.host.status_line.show(status)

    def on_changes_pane_revert_requested(self, message: "ChangesPane.RevertRequested") -> None:
        diff, index = message.diff, message.hunk_index
        if self.controller.busy:
            self.controller.say("A hunk can be reverted once this turn has ended.", "warning")
        else:
            self.controller.start(
                lambda cancel: self.runtime.reverter(cancel).revert_hunk(diff, index)
            )

    def on_changes_pane_commented(self, message: "ChangesPane.Commented") -> None:
        text = comment_text(message.comment, by="My")
        self.controller.send(PromptSubmitted(text, typed=message.comment.text))
        self.show_status()

    def _unfolded(self, shown: str) -> str:
        text = self.pastes.unfold(shown)
        return f" {text}" if is_own_command(text) and not is_own_command(shown) else text

    def _pick_command(self, cancel: CancelToken) -> None:
        known = list(self.controller.commands().values())
        choices = [(f"/{command.name} {command.takes}", command.about) for command in known]
        self.call_later(self._start, known[self.frontend.pick("Commands", choices, cancel)])

    def _start(self, command: SlashCommand) -> None:
        if command.takes and not command.takes.startswith("["):
            self.put_in_prompt(f"/{command.name} ")
        else:
            try:
                self.controller.start_command(command)
            except SaysoError as error:
                self.controller.say(str(error), "warning")

    def work_ended(self, error: BaseException | None) -> None:
        self.batcher.flush()
        if error and not self.controller.is_open:
            if isinstance(error, Exception):
                self.host.exit(error)
            else:
                self.host.exit(return_code=Exit.INTERRUPTED)
            return
        if isinstance(error, Exception):
            self.controller.say(explain(error), "error")
        if not self.is_open:
            self._first_opened()
        self.frontend.send_early_prompts(self.submit)
        self.call_later(self.show_status)  # By then the controller has dealt with the queue.

    def preview(self, events: Sequence[Event]) -> None:
        """Until the session is open, and its replay takes their place."""
        self.panes.greet(_with_tilde(self.host.options.project), ())
        self.panes.take([*events, TurnEnded("finished")])  # No call of theirs still runs.

    def _reset(self) -> None:
        if not self.is_open:
            self.shortcuts.rebind(self.runtime.settings.get(KEYS))
            screen = self.runtime.settings.get(SCREEN)
            self.panes.log_rows, self.panes.log_hidden = screen.tool_log_rows, not screen.tool_log
            if not screen.mouse:
                self.host.set_mouse(False)
        self.panes.clear()
        keymap = self.shortcuts.keymap
        self.panes.agents_key = keymap.key("agents")
        self.panes.log_key = keymap.hint("tool_log", "hide")
        self.panes.greet(_with_tilde(self.runtime.project), keymap.for_newcomers())
        for presenter in self.presenters:
            presenter.reset()

    def _take(self, events: list[Event]) -> None:
        self.panes.take(events)
        for presenter in self.presenters:
            presenter.take(events)
        self.show_status()


def _with_tilde(path: Path) -> str:
    home = Path.home()
    return str("~" / path.relative_to(home) if path.is_relative_to(home) else path)
