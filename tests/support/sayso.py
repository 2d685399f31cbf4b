"""The real program: as a process, and as the Textual app under its pilot."""

import asyncio
import contextlib
import subprocess
import sys
from time import monotonic

from sayso.app.cli import main_parser
from sayso.app.tui.app import SaysoApp
from sayso.session.options import Options
from sayso.widgets.review.modal import ReviewModal
from support.desk import settle, strips_of
from support.waiting import PATIENCE, until_async

SAYSO = [sys.executable, "-m", "sayso.app"]


def run_sayso(project, *arguments, stdin="", **options):
    command = [*SAYSO, *map(str, arguments)]
    return subprocess.run(
        command, cwd=project, input=stdin, capture_output=True, text=True, timeout=120, **options
    )


class Tui:
    """A test is an `async def story(tui)`, played by `Tui.play(project, flags, story)`."""

    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    @staticmethod
    def make_app(project, flags):
        parsed = main_parser().parse_args([*map(str, flags)])
        parsed.project = project
        return SaysoApp(Options.of(parsed), " ".join(parsed.prompt))

    @classmethod
    def play(cls, project, flags, story, *, size=(100, 30), arm_delay=0.02, wait_until_open=True):
        app = cls.make_app(project, flags)

        async def play():
            async with app.run_test(size=size) as pilot:
                tui = cls(app, pilot)
                if wait_until_open:
                    await tui.until(lambda: app.view and app.view.is_open)
                await story(tui)

        with cls.running(app, arm_delay):
            asyncio.run(play())
        return app

    @staticmethod
    @contextlib.contextmanager
    def running(app, arm_delay=0.02):
        usual, ReviewModal.arm_delay = ReviewModal.arm_delay, arm_delay
        app.max_hold = PATIENCE
        try:
            yield
        finally:
            ReviewModal.arm_delay = usual
            app.shut_down()

    @property
    def text(self):
        """All that is on the screen."""
        return "\n".join(strip.text for strip in strips_of(self.app))

    @property
    def runtime(self):
        return self.app.view.runtime

    async def until(self, condition):
        return await until_async(condition, lambda: self.text)

    async def sees(self, text):
        """What changed with it has been painted too, when this returns."""
        await self.until(lambda: text in self.text)
        await settle(self.app)

    async def press(self, *keys):
        await self.pilot.press(*keys)
        await self.until(lambda: not self.app.holds)

    async def submit(self, text):
        self.app.prompt.focus()
        self.app.prompt.insert(text)
        await self.press("enter")

    async def request(self):
        """Wait for a request to be armed, and return it."""
        await self.until(lambda: isinstance(self.app.screen, ReviewModal) and self.app.screen.armed)
        await self.until(lambda: not self.app.screen.is_folding)
        shifted = self.app.screen._panel.shifted_at
        await self.until(lambda: monotonic() > shifted + ReviewModal.arm_delay)
        await self.until(lambda: self.app.screen.armed)
        return self.app.screen.request

    async def answer(self, *keys):
        request = await self.request()
        await self.press(*keys)
        return request

    async def idle(self):
        await self.pilot.pause()
        await self.until(
            lambda: not self.app.view.controller.busy and len(self.app.screen_stack) == 1
        )
        await self.pilot.pause()
