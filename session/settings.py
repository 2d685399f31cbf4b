"""The core settings with their defaults, and `Setting`, by which a feature declares its own."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import AfterValidator, NonNegativeFloat, PositiveFloat, PositiveInt

from ..agent.messages import Json
from ..agent.policy import Mode
from ..agent.settings import DraftSettings, Section, SubagentSettings, VerifySettings
from ..workspace.processes.environment import is_key
from .grants import Untrusted

FORMAT_VERSION = 1

T = TypeVar("T")
Keys = tuple[str, ...]
"""A dotted key in its parts."""
WireProtocol = Literal["chat", "responses", "messages"]


@dataclass(frozen=True, slots=True)
class Setting(Generic[T]):
    """A feature's own table or key in the config, which `Settings.get` reads.

    Assign one to a name in the feature's `settings.py`, and it is found there. In a project's
    config it needs the user's trust. The functions get the keys below `key`, and the value.
    """

    key: str
    """Such as `hooks` or `tools.web`."""
    kind: Callable[[], T]
    """Its type, which gives the default when it is called."""
    about: str = ""
    """Its line in the manual."""
    from_start: Callable[[Keys, Any, str], Any] = lambda keys, value, way_up: value
    """Restates the paths in a value that the config of the folder at `way_up` holds."""
    narrows: Callable[[Keys, Any], bool] = lambda keys, value: False
    """Whether a value only restricts, and so needs no trust."""
    merges_entries: bool = True
    """If not, a project's table below `key` replaces the user's whole."""
    other_files: Callable[[Path], Iterable[Untrusted]] = lambda project: ()
    """The project's files, besides the config, that hold such settings and are not trusted."""


def _hidden_from_commands(variable: str) -> str:
    if not is_key(variable):
        raise ValueError("the name must end in _API_KEY, which keeps the key from commands")
    return variable


class ProviderSettings(Section):
    base_url: str | None = None
    """The server. Only a built-in provider can do without."""
    protocol: WireProtocol | None = None
    """What the server speaks; Chat Completions unless the provider is built in."""
    key_variable: Annotated[str, AfterValidator(_hidden_from_commands)] | None = None
    """The environment variable with the key, by default `NAME_API_KEY`."""
    api_key_command: str | None = None
    """A command that prints the key. It runs again after five minutes, or if the key is refused."""
    headers: dict[str, str] = {}
    """Sent with each request. `${VAR}` stands for a variable."""
    query: dict[str, str] = {}
    """Parameters for each request's URL, likewise."""


class Permissions(Section):
    allow: list[str] = []
    """Rules for what goes through unasked."""
    deny: list[str] = []
    """Rules for what is refused in every mode."""
    _origins: dict[str, str] = {}

    @property
    def origins(self) -> dict[str, str]:
        """For each deny rule from another assistant's settings, the name of that file."""
        return self._origins


class Exec(Section):
    timeout: PositiveFloat = 60
    """Seconds that a command may run, unless the model asks for more. If neither sets it, a
    command on the full screen then goes on as a job."""
    max_output_chars: PositiveInt = 10_000
    """How much of a command's output the model gets."""
    deny_patterns: list[str] = []
    """Commands to refuse, besides the built-in ones."""
    allow_patterns: list[str] = []
    """When set, no other command runs."""
    pass_env: list[str] = []
    """Keys in the environment that commands may see after all."""


class Tools(Section):
    restrict_to_workspace: bool = False
    """Keep tools to the project and `allow_paths`."""
    allow_paths: list[str] = []
    """More places that restricted tools may use."""
    block_paths: list[str] = []
    """Places that no tool may use, besides the built-in ones."""
    block_home_keys: bool = True
    """Block the usual homes of keys, such as `~/.ssh`."""
    pin: list[str] = []
    """Tools to offer in every request, which would otherwise be loaded when wanted."""
    exec: Exec = Exec.model_construct()


class ModelFacts(Section):
    small: bool | None = None
    """Give this model a shorter prompt and fewer tools."""
    context_window: PositiveInt | None = None
    """In tokens, for a model that sayso does not know."""
    input_price: NonNegativeFloat | None = None
    """US dollars for a million tokens read."""
    output_price: NonNegativeFloat | None = None
    """US dollars for a million tokens written."""


class Settings(Section):
    """What every session needs. `app/config/files.py` adds each feature's `Setting`."""

    version: PositiveInt = FORMAT_VERSION
    """Of this file's format. It may be left out."""
    model: str | None = None
    """PROVIDER/NAME."""
    fallback_model: str | None = None
    """PROVIDER/NAME, to use for a while when `model` is overloaded."""
    base_url: str | None = None
    """Another server that speaks the protocol of `model`'s provider."""
    api: Literal["responses", "chat"] | None = None
    """Which OpenAI protocol to speak."""
    effort: str | None = None
    """How hard the model reasons, such as `low` or `high`."""
    max_output_tokens: PositiveInt | None = None
    """The longest reply."""
    stall_timeout: PositiveFloat = 300
    """Seconds that a reply may make no progress."""
    mode: Mode = "ask"
    """The mode to start in."""
    max_turns: PositiveInt = 100
    """Model requests for each prompt."""
    max_cost: PositiveFloat | None = None
    """US dollars that a session may spend each time it is opened, sub-agents included."""
    theme: str = "dark"
    """The colours."""
    permissions: Permissions = Permissions.model_construct()
    subagents: SubagentSettings = SubagentSettings.model_construct()
    drafts: DraftSettings = DraftSettings.model_construct()
    verify: VerifySettings = VerifySettings.model_construct()
    tools: Tools = Tools.model_construct()
    providers: dict[str, ProviderSettings] = {}
    models: dict[str, ModelFacts] = {}

    def get(self, setting: Setting[T]) -> T:
        try:
            return attrgetter(setting.key)(self)
        except AttributeError:  # These were not read from a config, as in the library.
            return setting.kind()


def path_from_start(written: str, way_up: str) -> str:
    """An empty one stays empty, to be refused as it is in the config's own folder."""
    is_absolute = os.path.expanduser(os.path.expandvars(written)).startswith(("/", "${"))
    return written if is_absolute or not written.strip() else f"{way_up}/{written}"


def folder_from_start(table: Json, key: str, way_up: str) -> Json:
    """`key` names the folder in which a program runs, by default that of the config."""
    return table | {key: path_from_start(table[key], way_up) if table.get(key) else way_up}
