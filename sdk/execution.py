"""A run's result: its Execution or its error, and the tool that takes a typed answer."""

import json
import sys
import typing
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from types import UnionType
from typing import Any, Generic, TypeVar

import typing_extensions
from pydantic import TypeAdapter, ValidationError

from ..agent.calls.tool import ToolContext, compact, list_faults
from ..agent.events import ChangesVerified, Event, NoteAdded, Outcome
from ..agent.hooks import Hook
from ..agent.messages import Json, ToolSpec, Usage
from ..agent.state import AgentState
from ..workspace.cancel import CancelToken
from ..workspace.changeset import Changeset
from ..workspace.diff import FileDiff
from ..workspace.errors import SaysoError

FINAL_RESULT = "final_result"
MAX_RETRIES = 3


class FinalResult(Hook):
    """The `final_result` tool. It is also the hook that keeps a turn going until it is called."""

    def __init__(self, returns: Any) -> None:
        self._adapter: TypeAdapter[Any] = TypeAdapter(_portable(returns, {}))
        schema = compact(self._adapter.json_schema())
        self._wrapped = "properties" not in schema
        if self._wrapped:
            definitions = {"$defs": schema.pop("$defs")} if "$defs" in schema else {}
            schema = {"type": "object", "properties": {"value": schema}, "required": ["value"]}
            schema |= definitions
        self.spec = ToolSpec(FINAL_RESULT, "Give your answer. This ends the task.", schema)
        self.values: list[Any] = []
        self._faults: list[str] = []

    def invoke(self, arguments: Json, context: ToolContext) -> str:
        try:
            given = arguments.get("value") if self._wrapped else arguments
            self.values.append(self._adapter.validate_json(json.dumps(given)))
        except ValidationError as error:
            self._faults.append(list_faults(error))
            raise SaysoError(f"{self._faults[-1]}. Call {FINAL_RESULT} again.") from None
        return "Accepted."

    def has_concluded(self, agent: AgentState) -> bool:
        return bool(self.values)

    def before_ending(self, agent: AgentState, cancel: CancelToken) -> None:
        self._faults.append(f"it did not call {FINAL_RESULT}")
        agent.queue(NoteAdded(f"Give your answer by calling {FINAL_RESULT}."))

    def before_request(self, agent: AgentState, cancel: CancelToken) -> None:
        if len(self._faults) > MAX_RETRIES:
            tries = len(self._faults)
            raise SaysoError(
                f"The model gave no valid answer in {tries} tries: {self._faults[-1]}."
            )


def _portable(kind: Any, twins: dict[Any, Any]) -> Any:
    """Before Python 3.12, pydantic takes a TypedDict only from typing_extensions."""
    if sys.version_info < (3, 12) and typing.is_typeddict(kind):
        if kind not in twins:  # It is filled in afterwards, since its fields may name it.
            make: Any = typing_extensions.TypedDict
            twin = twins[kind] = make(kind.__name__, {})
            hints = typing.get_type_hints(kind, include_extras=True)
            twin.__annotations__ = {name: _portable(hint, twins) for name, hint in hints.items()}
            twin.__required_keys__ = kind.__required_keys__
        return twins[kind]
    origin: Any = typing.get_origin(kind)
    arguments = typing.get_args(kind)
    if (changed := tuple(_portable(each, twins) for each in arguments)) == arguments:
        return kind
    if origin is UnionType:
        origin = typing.Union
    return origin[changed[0] if len(changed) == 1 else changed]


T_co = TypeVar("T_co", covariant=True)


@dataclass(frozen=True)
class Execution(Generic[T_co]):
    value: T_co
    events: tuple[Event, ...] = field(repr=False)
    usage: Usage
    changeset: Changeset
    """What changed in the workspace; for a draft, what `apply` would change."""
    diffs: tuple[FileDiff, ...] = field(repr=False)
    """The same, as lines and hunks."""
    _pending: list[Callable[[], None]] = field(repr=False, compare=False)
    evidence: ChangesVerified | None = None
    """With `verify`, what those commands and the diff itself show about the changes."""

    def apply(self) -> None:
        """Merge a draft onto today's files, all or nothing. A conflict raises SaysoError."""
        if not self._pending:
            raise SaysoError("There is no draft to apply: none was asked for, or it is settled.")
        self._pending[0]()
        self._pending.clear()

    def discard(self) -> None:
        """Drop a draft. So does never applying it."""
        self._pending.clear()


class AgentError(SaysoError):
    """The run gave no answer. `execution` has what it did until then."""

    def __init__(self, message: str, outcome: Outcome, execution: Execution[None]) -> None:
        super().__init__(message)
        self.outcome: Outcome = outcome
        self.execution = execution

    def __reduce__(self) -> tuple[Any, ...]:
        """So that it can come back from a process pool. A draft stays with its own process."""
        return type(self), (str(self), self.outcome, replace(self.execution, _pending=[]))
