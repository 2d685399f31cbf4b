"""The `browser` tool. The browser starts at its first use and ends with the session."""

import tempfile
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from ...agent.calls.tool import Result, Tool, ToolContext, tool
from ...agent.calls.untrusted_text import from_outside
from ...session.features import FeatureRegistry, Finding
from ...session.settings import Settings
from ...workspace.errors import SaysoError
from ...workspace.files.guard import PathGuard
from ...workspace.files.staging import Files
from ..files.images import read_image
from ..web.feature import web_for
from .settings import BROWSER, BrowserSettings, find_program, profile_folder, why_missing
from .steps import ActionName, Direction, State, Step

if TYPE_CHECKING:
    from .browser import Browser


class SharedBrowser:
    """The one browser of all the agents of a session, made when it is first wanted."""

    def __init__(self, make: "Callable[[], Browser]") -> None:
        self._make = make
        self._lock = threading.Lock()
        self._browser: Browser | None = None

    def get(self) -> "Browser":
        with self._lock:
            self._browser = self._browser or self._make()
            return self._browser

    def close(self) -> None:
        if self._browser:
            self._browser.close()


def browser_tool(shared: SharedBrowser, scratch: Path) -> Tool:
    @tool()
    def browser(
        context: ToolContext,
        action: ActionName,
        url: str = "",
        selector: str = "",
        text: str | None = None,
        value: str | None = None,
        expression: str = "",
        clear: bool = True,
        enter: bool = False,
        confirm: Annotated[bool, Field(description="accept a dialog")] = False,
        state: State = "visible",
        direction: Direction = "down",
        amount: Annotated[int, Field(description="pixels")] = 500,
        seconds: float = 1,
        limit: int = 20,
        offset: int = 0,
        full_page: bool = False,
        path: str = "",
        timeout: Annotated[float | None, Field(description="seconds")] = None,
    ) -> Result:
        """Drive a real browser; the page stays open between calls. navigate(url),
        click(selector, confirm?), type(selector, text, clear?, enter?), select(selector, value),
        hover(selector), scroll(selector | direction, amount), wait_for(selector | text, state?),
        wait(seconds), get_text(selector?, offset?), get_elements(selector, limit?),
        evaluate(expression), screenshot(selector?, full_page?, path?), snapshot(selector?,
        offset?) for the accessibility tree, console for errors and failed requests, close.
        A selector is CSS, text=Save, or aria-ref=e5 from the latest snapshot; add >> nth=0
        to pick among matches."""
        given: dict[str, Any] = {k: v for k, v in locals().items() if k in Step.__slots__}
        return _perform(Step(**given), shared.get(), scratch, context)

    return browser


def _perform(step: Step, browser: "Browser", scratch: Path, context: ToolContext) -> Result:
    target = screenshot_path(step, context.files)
    outcome = browser.perform(step, context, context.cancel)
    text = "\n".join(filter(None, [outcome.text and from_outside(outcome.text), outcome.notes]))
    if not (picture := outcome.png and read_image(outcome.png)):
        return Result(text or "Done.")
    if target:
        context.files.write(target, outcome.png)
    saved = context.files.name(target) if target else save_screenshot(outcome.png, scratch)
    return replace(picture, text=f"Saved {saved}: {picture.text}\n{text}".strip())


def screenshot_path(step: Step, files: Files) -> Path | None:
    if step.action != "screenshot" or not step.path:
        return None
    path = files.resolve(step.path, write=True)
    if path.suffix.lower() != ".png":
        raise SaysoError("A screenshot's path must end in .png.")
    return path


def save_screenshot(png: bytes, folder: Path | None) -> str:
    """Under a new name, and outside the project."""
    descriptor, name = tempfile.mkstemp(".png", "screenshot-", folder)
    with open(descriptor, "wb") as file:
        file.write(png)
    return name


def register(registry: FeatureRegistry) -> None:
    settings, guard = registry.settings.get(BROWSER), registry.workspace.guard
    block_profile(settings, guard)
    if reason := why_missing(settings):
        registry.missing["browser"] = reason
        return

    def make() -> "Browser":
        from .browser import Browser

        return Browser(settings, registry.shared(web_for).consent, guard)

    shared = SharedBrowser(make)
    registry.cleanup.callback(shared.close)
    scratch = registry.workspace.scratch
    registry.on_demand.append((browser_tool(shared, scratch), "drive pages"))


def block_profile(settings: BrowserSettings, guard: PathGuard) -> None:
    if profile := profile_folder(settings, guard.project):
        around = PathGuard(guard.project, block_paths=[str(profile)])
        guard.add_veto(around.block, around.blocks_below)


def findings(project: Path, settings: Settings) -> Iterator[Finding]:
    own = settings.get(BROWSER)
    if reason := why_missing(own):
        yield Finding("browser", "absent", "not offered", reason)
        return
    from playwright.sync_api import Error, sync_playwright

    try:
        with sync_playwright() as playwright:
            bundled = playwright[own.browser_type].executable_path
        yield Finding("browser", "ok", find_program(own, bundled))
    except SaysoError as error:
        yield Finding("browser", "broken" if own.executable else "absent", "not found", str(error))
    except Error as error:
        yield Finding("browser", "broken", error.message, "reinstall playwright")
