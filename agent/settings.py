"""The base of every config table, and the `[drafts]`, `[verify]` and `[subagents]` tables."""

from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
)


class Section(BaseModel):
    """A table of the config file. The docstring below a field is its line in the manual.

    As a default, make one with `model_construct`: calling it would build a validator at the start.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, defer_build=True)


def _checked_host(entry: str) -> str:
    from ..workspace.network.addresses import HostEntry

    HostEntry.parse(entry)
    return entry


ListedHost = Annotated[str, AfterValidator(_checked_host)]


class DraftSettings(Section):
    backend: Literal["auto", "landlock", "copy"] = "auto"
    """`landlock` never uses the overlay. `copy` uses neither, and so confines nothing."""
    allow_hosts: list[ListedHost] = []
    """Hosts that drafted commands reach unasked. A private address must be spelt out."""
    allow_ports: list[Annotated[int, Field(gt=0, lt=65536)]] = []
    """Loopback ports for drafted commands, such as a database's. The effects are real."""
    allow_folders: list[str] = []
    """Folders that drafted commands may write to. The effects are real."""


class VerifySettings(Section):
    commands: list[Annotated[str, Field(pattern=r"\S")]] = []
    """Commands that show whether a change works, such as the tests."""
    timeout: PositiveFloat = 600
    """Seconds that each may run."""
    wait: NonNegativeFloat = 60
    """Seconds that a draft's review waits for them, so that the model hears of a failure first."""
    hunk_seconds: PositiveFloat = 120
    """Seconds for leaving hunks out in turn. No new run starts after that."""


class SubagentSettings(Section):
    max_running: PositiveInt = 16
    """Sub-agents that may work at one time."""
    max_depth: PositiveInt = 2
    """How far they nest. With 1, only the main agent starts any."""
    max_turns: PositiveInt = 50
    """Model requests for each task or message that a sub-agent gets."""
    max_cost: PositiveFloat | None = None
    """US dollars that a sub-agent may spend, together with those that it starts."""
    models: dict[str, str] = {}
    """For an agent file's `model`, such as `haiku`, the PROVIDER/NAME that it stands for."""
    worker_silence: PositiveFloat = 900
    """Seconds for which another coding agent may print nothing before it is ended."""
    worker_timeout: PositiveFloat = 3600
    """Seconds that another coding agent gets for each task or message."""
    worker_keys: dict[Literal["claude", "codex", "kimi"], list[str]] = {}
    """For each of those programs, more variables with keys that it gets."""
