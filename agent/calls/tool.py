"""What a tool is, and how a typed function becomes one. It can do only what its context lets it."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import MethodType
from typing import Any, Literal, Protocol, cast, get_type_hints

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from ...workspace.cancel import CancelToken
from ...workspace.changeset import Changeset
from ...workspace.errors import SaysoError
from ...workspace.files.staging import Files
from ...workspace.processes.command import Command, CommandResult, HiddenFailure
from ...workspace.workspace import Workspace
from ..events import Todo
from ..messages import Image, Json, ToolCall, ToolSpec
from ..policy import PolicyDecision
from ..review.requests import Action, Question

Effect = Literal["read", "write", "other"]
"""A tool's optional `effect`: neighbouring reads run together, and writes share a review."""


@dataclass(frozen=True, slots=True)
class Result:
    """What a tool returns when plain text is not enough."""

    text: str
    summary: str = ""
    """A few words for the screen, such as "3 files"."""
    images: tuple[Image, ...] = ()
    trouble: bool = False
    failures: tuple[HiddenFailure, ...] = ()
    job: int | None = None
    """A job that the call has started. Its end will be told."""
    warning: str = ""
    """For the review of what the call has staged."""


class ToolContext(Protocol):
    """What a tool is given for one call: its only way to files, commands and the user."""

    @property
    def project(self) -> Path: ...

    @property
    def cancel(self) -> CancelToken: ...

    @property
    def files(self) -> Files:
        """Writes staged here are reviewed and applied once the tool has returned."""
        ...

    @property
    def seen(self) -> Mapping[str, str]:
        """By path, the blob id of each file as the model last knew it."""
        ...

    def saw(self, path: Path, blob: str) -> None:
        """Record that the result shows the model this version of the file."""

    def run(self, command: Command) -> CommandResult:
        """Run a command if the policy or the user allows it; otherwise raise SaysoError."""
        ...

    def send_input(self, job: int, text: str) -> None:
        """Write to a background job if the policy or the user allows it, or raise SaysoError."""

    def approve(self, action: Action) -> None:
        """Return if the policy or the user allows it; otherwise raise SaysoError."""

    def show(self, output: str) -> None:
        """Show the user the output so far."""

    @property
    def call(self) -> ToolCall: ...

    @property
    def agent_id(self) -> str:
        """The agent that made the call: "main", or a sub-agent's id."""
        ...

    @property
    def can_ask(self) -> bool:
        """Whether anybody is there to answer."""
        ...

    def judge(self, action: Action) -> PolicyDecision:
        """What the policy says, asking nobody. Safe on any thread, and after the call has ended."""
        ...

    def ask(self, question: Question) -> str:
        """The user's answer, or nothing if they decline. Raises SaysoError unless `can_ask`."""
        ...

    def set_todos(self, items: tuple[Todo, ...]) -> None:
        """Replace the agent's to-do list."""

    def save(
        self,
        workspace: Workspace,
        changes: Changeset,
        action: Action,
        done: Result,
        *,
        is_edit: bool = False,
    ) -> Result:
        """Review and apply changes to a folder of the tool's own, or raise SaysoError.

        The policy judges them as `action`, and `is_edit` lets them through wherever edits to the
        project go through. `done` is the result if they are applied as proposed.
        """
        ...


class Tool(Protocol):
    @property
    def spec(self) -> ToolSpec: ...

    def invoke(self, arguments: Json, context: ToolContext) -> object:
        """Return text, a Result, or anything that JSON can hold. Raise to fail."""
        ...


class BadArguments(SaysoError):
    """A call's arguments do not fit its tool's schema."""


class FunctionTool:
    """A function as a tool, described by its docstring. A `context` parameter gets the context.

    Its schema and its validation come from its signature.
    """

    def __init__(self, function: Callable[..., object], name: str, effect: Effect) -> None:
        self.name = name
        self.effect: Effect = effect
        self._function = function
        self._parameters = inspect.signature(function).parameters

    def __get__(self, instance: object, _: object) -> "FunctionTool":
        """A method's tool belongs to its object, as the method would."""
        if instance is None or [*self._parameters][:1] != ["self"]:
            return self
        return FunctionTool(MethodType(self._function, instance), self.name, self.effect)

    @cached_property
    def _model(self) -> type[BaseModel]:
        hints = get_type_hints(self._function, include_extras=True)
        fields: Json = {
            name: (hints.get(name, Any), ... if p.default is p.empty else p.default)
            for name, p in self._parameters.items()
            if name != "context"
        }
        return create_model(self.name, __config__=ConfigDict(extra="forbid"), **fields)

    @property
    def spec(self) -> ToolSpec:
        return self._spec

    @cached_property
    def _spec(self) -> ToolSpec:
        description = " ".join((self._function.__doc__ or "").split())
        return ToolSpec(self.name, description, compact(self._model.model_json_schema()))

    def invoke(self, arguments: Json, context: ToolContext) -> object:
        # Models send null for an argument that they mean to leave out.
        needed = self.spec.input_schema.get("required", ())
        given = {k: v for k, v in arguments.items() if v is not None or k in needed}
        try:
            values = dict(self._model.model_validate(given))
        except ValidationError as error:
            takes = ", ".join(self.spec.input_schema["properties"]) or "no arguments"
            raise BadArguments(f"{list_faults(error)}. {self.name} takes {takes}.") from None
        if "context" in self._parameters:
            values["context"] = context
        return self._function(**values)


def tool(
    effect: Effect = "other", *, name: str | None = None
) -> Callable[[Callable[..., object]], FunctionTool]:
    return lambda function: FunctionTool(function, name or function.__name__, effect)


def list_faults(error: ValidationError) -> str:
    faults = error.errors(include_url=False, include_input=False)
    return "; ".join(f"{'.'.join(map(str, f['loc']))}: {f['msg']}" for f in faults[:8])


def compact(schema: Json) -> Json:
    """The schema without what costs tokens and tells a model nothing."""
    definitions: Json = schema.get("$defs", {})
    recursive: set[str] = set()

    def shrink(node: Any, within: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [shrink(item, within) for item in cast(list[Any], node)]
        if not isinstance(node, dict):
            return node
        rest = {k: v for k, v in cast(Json, node).items() if k not in ("title", "$defs")}
        name = rest.get("$ref", "").rpartition("/")[2]
        if name in within:
            recursive.add(name)
        elif name:
            del rest["$ref"]
            return shrink(definitions[name] | rest, (*within, name))
        if rest.get("default", ...) is None:
            del rest["default"]
            kinds = [kind for kind in rest.get("anyOf", ()) if kind != {"type": "null"}]
            if len(kinds) == 1:
                del rest["anyOf"]
                return shrink(kinds[0] | rest, within)
        if rest.get("additionalProperties") is False:
            del rest["additionalProperties"]
        for key in rest.keys() & {"items", "anyOf", "oneOf", "prefixItems", "additionalProperties"}:
            rest[key] = shrink(rest[key], within)
        if "properties" in rest:
            rest["properties"] = {k: shrink(v, within) for k, v in rest["properties"].items()}
        return rest

    small: Json = shrink(schema, ())
    return small | {"$defs": definitions} if recursive else small
