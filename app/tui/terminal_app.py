"""The bases of the full-screen apps: their driver, signals, keyboard, themes and first paint."""

import asyncio
import contextlib
import os
import signal
import tomllib
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from textual import events
from textual.app import App
from textual.message import Message
from textual.theme import Theme

from ...session.options import Options
from ...themes import ABOUT, THEMES, adopt
from ...widgets.prompt import Prompt
from ...widgets.review.guard import Keyboard
from ...widgets.status import StatusLine
from ...workspace.folders import config_file
from ..terminal.signals import STOP_SIGNALS
from .driver import TerminalDriver, driver_of

if TYPE_CHECKING:
    from ...agent.events import PromptSubmitted

T = TypeVar("T")

PLACEHOLDER = "Ask, or describe a change    @ file  / command  ! shell"


class TerminalApp(App[T]):
    ENABLE_COMMAND_PALETTE = False

    def __init__(self) -> None:
        if os.environ.get("NO_COLOR") == "":  # Textual would take that for a yes.
            del os.environ["NO_COLOR"]
        # Without ansi_color, Textual would paint shades of grey.
        super().__init__(TerminalDriver, ansi_color=True if "NO_COLOR" in os.environ else None)
        self.keyboard = Keyboard()
        self._own_themes: set[str] = set()
        for theme in THEMES:
            self.add_theme(theme)

    def add_theme(self, theme: Theme) -> None:
        self.register_theme(theme)
        if theme.name in self._own_themes and theme.name == self.theme:
            self.mutate_reactive(App.theme)  # Its file may have changed.
        self._own_themes.add(theme.name)

    def use_theme(self, name: str) -> None:
        known = name if name in self._own_themes else THEMES[0].name
        self.theme = "terminal" if self.no_color else known

    def use_any_theme(self, name: str) -> None:
        """Also one of the user's own, which is read from the disk."""
        if name and name not in ABOUT:
            from ..config.theme_files import read_themes

            if own := read_themes()[0].get(name):
                self.add_theme(adopt(name, own))
        self.use_theme(name)

    def copy_to_clipboard(self, text: str) -> None:
        super().copy_to_clipboard(text.encode(errors="replace").decode())

    def run_to_end(self) -> T | None:
        """A hang-up can be signalled more than once, and must not cut short what follows."""
        try:
            return self.run()
        finally:
            signal.signal(signal.SIGHUP, lambda _number, _frame: None)

    def on_ready(self) -> None:
        if not self.is_headless:
            for number in STOP_SIGNALS:
                asyncio.get_running_loop().add_signal_handler(number, self._end_by_signal, number)

    def _end_by_signal(self, number: int) -> None:
        self.exit(return_code=128 + number)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            self.keyboard.stamp()
        await super().on_event(event)


@dataclass
class KeyHandled(Message):
    """It follows a key through every queue on the way up, so it comes once the key has acted."""

    then: Callable[[], object]


class PromptApp(TerminalApp[Exception | None]):
    """An App with what the first paint shows. Its result is the error, if it cannot start.

    Textual sends each key to what has the focus as the key arrives. So those behind a key that
    opens a list or moves the focus wait here, and go on one at a time.
    """

    max_hold = 1.0
    """Seconds for which anything may keep keys waiting."""

    def __init__(self, options: Options, first_prompt: "str | PromptSubmitted") -> None:
        super().__init__()
        self.options = options
        self.prompt = Prompt(PLACEHOLDER)
        self.status_line = StatusLine()
        is_blank = isinstance(first_prompt, str) and not first_prompt.strip()
        self.early_prompts: list[str | PromptSubmitted] = [] if is_blank else [first_prompt]
        """Sent before there was a controller to take them."""
        self.has_mouse = True
        self.leads_elsewhere: Callable[[events.Key], bool] = lambda _: False
        """Whether a key may change where the next one belongs."""
        self.holds: set[object] = set()
        self._held = deque[events.Key | events.Paste]()

    def hold_keys(self) -> Callable[[], object]:
        """Until the result is called, which any thread may do, and more than once."""
        self.holds.add(hold := object())

        async def end() -> None:
            timer.stop()
            self.holds.discard(hold)
            await self._pass_on()

        release = partial(self.call_later, end)
        timer = self.set_timer(self.max_hold, release)
        return release

    async def on_event(self, event: events.Event) -> None:
        must_wait = self.holds or (isinstance(event, events.Key) and self.leads_elsewhere(event))
        if must_wait and isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            self.keyboard.stamp()
            self._held.append(event)
            await self._pass_on()
        else:
            await super().on_event(event)

    async def _pass_on(self) -> None:
        if self._held and not self.holds:
            release, receiver = self.hold_keys(), self.focused or self.screen
            await super().on_event(self._held.popleft())

            def follow(then: Callable[[], object]) -> None:
                if not receiver.post_message(KeyHandled(then)):
                    release()

            # Once behind the key, and once behind what it has posted, such as a sent prompt.
            follow(partial(follow, release))

    def on_key_handled(self, message: KeyHandled) -> None:
        message.then()

    def write(self, codes: str) -> None:
        """Send control codes to the terminal, in order with the painting."""
        if driver := driver_of(self):
            driver.write(codes)

    def set_mouse(self, captured: bool) -> None:
        self.has_mouse = captured
        if isinstance(driver := driver_of(self), TerminalDriver):
            driver.set_mouse(captured)


def configured_theme() -> str:
    """A glance for the first paint. The config is checked, and its errors told, afterwards."""
    with contextlib.suppress(OSError, ValueError, RecursionError):
        return str(tomllib.loads(config_file().read_text("utf-8-sig")).get("theme", "")).lower()
    return ""
