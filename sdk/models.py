"""The models that an agent can run on."""

import os
import threading
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal

from ..agent.messages import Reply, Text, ToolCall, ToolResult
from ..agent.provider import ModelError, ModelRequest, OnDelta, Provider
from ..providers.choice import SERVERS, Access, ModelChoice, key_variable
from ..providers.connect import connect
from ..tools.extensions.own_tool import Awaiter, awaited
from ..workspace.cancel import CancelToken
from ..workspace.folders import state_folder
from ..workspace.masking import Secret

Model = Provider


def model(
    name: str,
    *,
    base_url: str | None = None,
    api: Literal["responses", "chat"] | None = None,
    api_key: str | None = None,
    effort: str | None = None,
    max_output_tokens: int | None = None,
) -> Model:
    """PROVIDER/NAME, as for the command line. One model can serve many agents at once.

    Without `api_key`, the provider's environment variable is read. A `local/` model is
    downloaded here if it has to be, and its server ends with the process.
    """
    provider, _, rest = name.partition("/")
    if provider == "local":
        from ..providers.local.planning import plan
        from ..providers.local.preparing import prepare
        from ..providers.local.provider import LocalProvider

        wanted = plan(name, state_folder() / "local")
        return LocalProvider(prepare(wanted, lambda _: None, CancelToken()))
    choice = ModelChoice(name, base_url, api, None, effort, max_output_tokens, shown_name=name)
    advice = "Pass a valid api_key." if api_key else f"Set {key_variable(provider)} to a valid one."
    if provider in SERVERS:
        url = base_url or SERVERS[provider]
        choice = replace(choice, name=f"openai/{rest}", base_url=url, third_party=True)
        api_key = api_key or os.environ.get(key_variable(provider))
    key = Secret(api_key) if api_key else None
    connected = connect(replace(choice, key=key, access=Access(to_set_key=advice)))
    if provider in ("ollama", "lmstudio"):
        from ..providers.windows import WatchedProvider

        return WatchedProvider(connected)
    return connected


class AwaitedModel:
    """A caller's model, whose `complete` may be async."""

    def __init__(self, model: Model, awaiter: Awaiter) -> None:
        self._model, self._awaiter = model, awaiter

    @property
    def name(self) -> str:
        return self._model.name

    def complete(self, request: ModelRequest, on_delta: OnDelta, cancel: CancelToken) -> Reply:
        return self._awaiter.result(self._model.complete(request, on_delta, cancel), cancel)


class Call:
    """A tool call in a ScriptedModel's reply."""

    def __init__(self, name: str, /, **arguments: Any) -> None:
        self.name = name
        self.arguments = arguments


_Step = str | Call | Sequence[str | Call]


class ScriptedModel:
    """Gives its replies in turn, for testing an agent.

    A reply is a text, a Call, a list of those, or a function that makes one from `results`.
    """

    name = "scripted/model"

    def __init__(
        self, replies: Iterable[_Step | Callable[[list[str]], _Step | Awaitable[_Step]]]
    ) -> None:
        self._replies = iter(replies)
        self._lock = threading.Lock()
        self.results: list[str] = []
        """The text of every tool result that it has been sent."""
        self.offered: list[str] = []
        """The names of the tools in its latest request."""

    def complete(self, request: ModelRequest, on_delta: OnDelta, cancel: CancelToken) -> Reply:
        with self._lock:
            self.offered = [spec.name for spec in request.tools]
            self.results = [m.text for m in request.messages if isinstance(m, ToolResult)]
            if (step := next(self._replies, None)) is None:
                raise ModelError("The scripted model has no reply left.")
        reply: _Step = awaited(step(self.results), cancel) if callable(step) else step
        blocks = tuple(
            Text(part) if isinstance(part, str) else ToolCall("", part.name, part.arguments)
            for part in ([reply] if isinstance(reply, str | Call) else reply)
        )
        for block in blocks:
            if isinstance(block, Text):
                on_delta("text", block.text)
        return Reply(blocks)
