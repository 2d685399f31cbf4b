"""The `[tools.browser]` table, and the program and profile that it names."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from ...agent.settings import Section
from ...session.settings import Keys, Setting, path_from_start
from ...workspace.errors import SaysoError
from ...workspace.processes import programs
from ...workspace.processes.extras import command_to_add

Pixels = Annotated[int, Field(ge=100, le=8000)]

_CHROMIUMS = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
)


class Viewport(Section):
    width: Pixels = 1280
    """In CSS pixels."""
    height: Pixels = 720
    """In CSS pixels."""


class BrowserSettings(Section):
    enabled: bool = True
    """Offer the browser tool."""
    browser_type: Literal["chromium", "firefox", "webkit"] = "chromium"
    """Which browser to drive."""
    headless: bool = True
    """Show no window."""
    timeout: Annotated[float, Field(gt=0, le=600)] = 30
    """Seconds that an action may take."""
    viewport: Viewport = Viewport.model_construct()
    slow_mo: Annotated[int, Field(ge=0, le=5000)] = 0
    """Milliseconds to pause at each step, for watching."""
    user_agent: str | None = None
    """What the browser calls itself."""
    executable: str | None = None
    """The browser's program. By default Playwright's own, or else a Chromium on PATH."""
    profile: str | None = None
    """A folder that keeps logins from one run to the next. By default nothing is kept."""
    allow_file: bool = False
    """Let the browser open `file://` addresses that tools may read."""
    sandbox: bool = True
    """Use Chromium's sandbox. It is always off for root."""
    idle_timeout: Annotated[float, Field(gt=0, le=86_400)] = 900
    """Seconds without a call after which `sayso browser` closes its browser."""


def profile_folder(settings: BrowserSettings, project: Path) -> Path | None:
    if not settings.profile:
        return None
    return (project / os.path.expanduser(os.path.expandvars(settings.profile))).resolve()


def find_program(settings: BrowserSettings, bundled: str) -> str:
    """`bundled` is where Playwright would have installed its own."""
    if configured := settings.executable:
        if found := shutil.which(os.path.expanduser(os.path.expandvars(configured))):
            return found
        raise SaysoError(f"The executable under [tools.browser], {configured}, is not a program.")
    name = settings.browser_type
    others = _CHROMIUMS if name == "chromium" else ()
    if found := next(
        filter(None, (shutil.which(bundled), *map(programs.find_program, others))), None
    ):
        return found
    raise SaysoError(
        f"No {name} is installed. The user can run `playwright install {name}`, "
        "or set executable under [tools.browser]."
    )


def why_missing(settings: BrowserSettings) -> str | None:
    if not settings.enabled:
        return "it is turned off under [tools.browser]"
    return None if find_spec("playwright") else f"it needs an extra: {command_to_add('browser')}"


def _from_start(keys: Keys, value: Any, way_up: str) -> Any:
    is_path = keys == ("profile",) or (keys == ("executable",) and "/" in value)
    return path_from_start(value, way_up) if is_path else value


def _narrows(keys: Keys, value: object) -> bool:
    return {"enabled": False, "allow_file": False, "sandbox": True}.get(keys[0]) is value


BROWSER = Setting("tools.browser", BrowserSettings, from_start=_from_start, narrows=_narrows)
