"""An agent's tools: the everyday ones in each request, and the rest behind `load_tools`.

A small model gets only a few, made plainer.
"""

import difflib
import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Protocol, cast

from ...workspace.cancel import CancelToken
from ...workspace.changeset import File
from ...workspace.errors import SaysoError
from ...workspace.files.staging import Files
from ..messages import Json, ToolCall, ToolSpec
from .mending import mend
from .tool import Effect, FunctionTool, Tool, ToolContext

_FOR_SMALL_MODELS = {
    "read_file": ("Read a file.", ("path",)),
    "write_file": ("Create a file.", ("path", "content")),
    "edit_file": ("Replace text in a file.", ("path", "old_text", "new_text")),
    "exec": ("Run a shell command.", ("command",)),
}


def schema_text(spec: ToolSpec) -> str:
    described = {"name": spec.name, "description": spec.description, "input": spec.input_schema}
    return json.dumps(described, separators=(",", ":"), ensure_ascii=False)


def name_of(tool: Tool) -> str:
    """Without building a declared tool's schema."""
    return tool.name if isinstance(tool, FunctionTool) else tool.spec.name


class ToolSource(Protocol):
    """Tools that come and go, such as a server's. All of their names start with `prefix`."""

    @property
    def prefix(self) -> str: ...

    def menu(self) -> str:
        """A few words for the first request. It never waits."""
        ...

    def find(self, name: str, cancel: CancelToken) -> Tool:
        """May wait for the source to start. Raises SaysoError."""
        ...

    def describe(self, name: str, cancel: CancelToken) -> str:
        """What `load_tools` answers: a tool's schema, or a list for a name that covers several."""
        ...


class Toolbox:
    def __init__(
        self,
        everyday: Iterable[Tool],
        on_demand: Iterable[tuple[Tool, str]] = (),
        sources: Iterable[ToolSource] = (),
        missing: Mapping[str, str] | None = None,
    ) -> None:
        """Each tool in `on_demand` comes with a few words on what it is for. `missing` says why a
        tool is not offered, by its name or its source's `PREFIX*`."""
        self._missing = missing or {}
        self._given = list(everyday), list(on_demand)
        self._everyday = {name_of(tool): tool for tool in self._given[0]}
        self._on_demand = {name_of(tool): tool for tool, _ in self._given[1]}
        self._sources = list(sources)
        self._loads = bool(self._on_demand or self._sources)
        if self._loads:
            self._everyday["load_tools"] = FunctionTool(self._load_tools, "load_tools", "read")
            self._everyday["use_tool"] = FunctionTool(self._use_tool, "use_tool", "read")

    def declared(self) -> list[Tool]:
        """Every tool but those of the sources."""
        return [*self._given[0], *self._on_demand.values()]

    def only(self, wanted: Callable[[str], bool]) -> "Toolbox":
        """The tools whose names, and the sources whose prefixes, are wanted."""
        return Toolbox(
            [tool for tool in self._given[0] if wanted(name_of(tool))],
            [pair for pair in self._given[1] if wanted(name_of(pair[0]))],
            [source for source in self._sources if wanted(source.prefix)],
            self._missing,
        )

    def offered(self) -> tuple[ToolSpec, ...]:
        menu = [f"{name_of(tool)} ({words})" for tool, words in self._given[1]]
        menu += filter(None, (source.menu() for source in self._sources))
        return tuple(
            replace(tool.spec, description=f"{tool.spec.description} {', '.join(menu)}.")
            if name == "load_tools" and self._loads
            else tool.spec
            for name, tool in self._everyday.items()
        )

    def is_of_kind(self, offered: Iterable[ToolSpec]) -> bool:
        """Whether those were for a model of the same size, which edits in the same way."""
        names = {spec.name for spec in offered}
        return all((name in names) == (name in self._everyday) for name in ("grep", "apply_patch"))

    def find(self, name: str, cancel: CancelToken) -> Tool:
        if tool := self._own(name):
            return tool
        if source := self._source_of(name):
            return source.find(name, cancel)
        near = difflib.get_close_matches(name[:100], [*self._everyday, *self._on_demand], 1)
        hint = f"Did you mean {near[0]}?" if near else f"There are: {', '.join(self._everyday)}."
        server = "__".join(name.partition(" ")[0].split("__")[:2])  # As in mcp__SERVER__TOOL.
        hint = self._missing.get(name) or self._missing.get(f"{server}__*", hint)
        raise SaysoError(f"There is no tool named {name[:100]!r}. {hint}")

    def is_on_demand(self, name: str) -> bool:
        return name not in self._everyday

    def effect_of(self, call: ToolCall) -> Effect:
        return getattr(self._own(call.name), "effect", "other")

    def mend(self, call: ToolCall) -> tuple[ToolCall, list[str]]:
        """The call as the policy, the hooks and the screen see it, and remarks for the model.

        That is the one inside a `use_tool`, and in sayso's words.
        """
        # A plugin's tool may have no sound schema. That fails its own call, and no other.
        with suppress(Exception):
            if call.name == "use_tool" and self._loads:
                given = mend(call, self._schema_of)[0].arguments
                name, arguments = given.get("name"), cast(Any, given.get("arguments") or {})
                if isinstance(name, str) and name != "use_tool" and isinstance(arguments, dict):
                    call = replace(call, name=name, arguments=cast(Json, arguments))
            return mend(call, self._schema_of)
        return call, []

    def parts(self, call: ToolCall, files: Files) -> list[ToolCall]:
        """The calls that this one stands for, such as a patch's edits. Raises SaysoError."""
        parts = getattr(self._own(call.name), "parts", None)
        found: Iterable[tuple[str, Json]] = parts(call.arguments, files) if parts else ()
        return [replace(call, name=name, arguments=arguments) for name, arguments in found]

    def _own(self, name: str) -> Tool | None:
        return self._everyday.get(name) or self._on_demand.get(name)

    def _schema_of(self, name: str) -> Json | None:
        """A small model is shown fewer arguments than its tools take."""
        tool = self._own(name)
        return getattr(tool, "whole", tool).spec.input_schema if tool else None

    def _source_of(self, name: str) -> ToolSource | None:
        """`mcp__time`, alone or before other words, names the source of `mcp__time__…`."""
        start = f"{name.partition(' ')[0]}__"
        return next((source for source in self._sources if start.startswith(source.prefix)), None)

    def _load_tools(self, names: list[str], context: ToolContext) -> str:
        """Get the schemas of more tools, for use_tool:"""
        return "\n".join(
            source.describe(name, context.cancel)
            if (source := self._source_of(name))
            else schema_text(self.find(name, context.cancel).spec)
            for name in dict.fromkeys(names)
        )

    def _use_tool(self, name: str, arguments: Json) -> str:
        """Call a tool from load_tools."""
        raise SaysoError("use_tool cannot call itself.")


def simplified(tools: Iterable[Tool]) -> list[Tool]:
    """For a small model: with short descriptions, and no optional argument but one that an error
    asks for.
    """
    return [_simplified(tool) for tool in tools if name_of(tool) in _FOR_SMALL_MODELS]


@dataclass(frozen=True, slots=True)
class _Simplified:
    spec: ToolSpec
    effect: Effect
    whole: Tool

    def invoke(self, arguments: Json, context: ToolContext) -> object:
        if self.spec.name == "write_file" and isinstance(path := arguments.get("path"), str):
            _refuse_to_replace_unread(path, context)
        return self.whole.invoke(arguments, context)


def _refuse_to_replace_unread(path: str, context: ToolContext) -> None:
    """Asked to add to a file, a small model writes the addition as the whole file."""
    files = context.files
    place = files.resolve(path, write=True)
    if isinstance(files.entry(place), File) and str(place) not in context.seen:
        raise SaysoError(
            f"Nothing was written: {files.name(place)} exists, and its text would be lost. "
            "Call read_file on it now."
        )


def _simplified(tool: Tool) -> Tool:
    name = name_of(tool)
    description, required = _FOR_SMALL_MODELS[name]
    properties = {argument: {"type": "string"} for argument in required}
    if "path" in properties:
        properties["path"]["description"] = "A relative path, such as main.py"
    if name == "edit_file":
        properties["replace_all"] = {"type": "boolean"}
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return _Simplified(ToolSpec(name, description, schema), getattr(tool, "effect", "other"), tool)
