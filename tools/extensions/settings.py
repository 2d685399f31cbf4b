"""The config tables that name the user's own programs: formatters, checkers and hooks."""

import re
from typing import Literal

from pydantic import Field, PositiveFloat, field_validator

from ...agent.messages import Json
from ...agent.settings import Section
from ...session.settings import Keys, Setting, folder_from_start, path_from_start


class FileCommand(Section):
    glob: str = Field(min_length=1)
    """The project's files that it is for, such as `*.{ts,tsx}`."""
    command: str = Field(min_length=1)
    """A bash line. `$FILE` is the file; for a formatter, a copy of it."""
    timeout: PositiveFloat = 20
    """Seconds that it may take."""
    folder: str = "."
    """Where it runs, from the folder whose config names it. `glob` starts there too."""


class HookCommand(Section):
    command: str = Field(pattern=r"\S")
    """A bash line, which gets JSON on stdin."""
    timeout: PositiveFloat = 60
    """Seconds that it may take."""
    folder: str = "."
    """Where it runs, from the folder whose config names it."""
    host: bool = False
    """Whether it gets your real files, home and network even during a draft, as a notifier must."""


class EventHookCommand(HookCommand):
    matcher: str = ""
    """A regular expression for the occasion, such as `resume`, or the agent. Empty is every one."""

    @field_validator("matcher")
    @classmethod
    def _compiles(cls, matcher: str) -> str:
        try:
            return re.compile("" if matcher.strip() == "*" else matcher.strip()).pattern
        except re.error as error:
            raise ValueError(f"it is not a regular expression: {error}") from None

    def is_for(self, occasion: str) -> bool:
        return not self.matcher or bool(re.fullmatch(self.matcher, occasion, re.IGNORECASE))


class ToolHookCommand(EventHookCommand):
    matcher: str = ""
    """Tools' names, or a regular expression for a whole name. Empty or `*` is every tool."""
    tool_names: Literal["sayso", "claude"] | None = None
    """Whether it gets `exec` or `Bash`. By default, the name that its matcher or script holds."""
    only: str = ""
    """A rule, such as `Bash(git push *)`. The hook then runs only for the calls that it covers."""


class HookSettings(Section):
    before_tool: list[ToolHookCommand] = []
    """Run before a tool, and can block the call."""
    after_tool: list[ToolHookCommand] = []
    """Run after a call that worked, and can add to its result."""
    on_prompt: list[HookCommand] = []
    """Run on each prompt, and can block it or add to it."""
    turn_end: list[HookCommand] = []
    """Run when the model is done, and can send it back to work."""
    subagent_end: list[EventHookCommand] = []
    """Run when a sub-agent is done, and can send it back to work."""
    session_start: list[EventHookCommand] = []
    """Run before a session's first prompt and after a compaction. The model gets their output."""
    session_end: list[HookCommand] = []
    """Run when a session that had a prompt closes."""
    before_compact: list[EventHookCommand] = []
    """Run before a compaction, and can block it."""
    notification: list[EventHookCommand] = []
    """Run when sayso waits for you."""


def _from_start(keys: Keys, commands: list[Json], way_up: str) -> list[Json]:
    return [folder_from_start(command, "folder", way_up) for command in commands]


FORMATTERS = Setting(
    "formatters",
    list[FileCommand],
    "Format what the model writes, before you see the diff.",
    _from_start,
)
CHECKERS = Setting(
    "checkers",
    list[FileCommand],
    "Run on each file that the model has written. Their findings go back to it.",
    _from_start,
)
HOOKS = Setting("hooks", HookSettings, from_start=_from_start)
PLUGINS = Setting(
    "tools.plugins",
    list[str],
    "Python files that hold tools of your own.",
    lambda _, paths, way_up: [path_from_start(path, way_up) for path in paths],
)
