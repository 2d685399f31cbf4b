"""The folder, resources and tools that a caller grants, and the checks that hold calls to them."""

import copy
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol, cast, overload

from ..agent.calls.context import CallContext
from ..agent.calls.tool import FunctionTool, Tool, ToolContext
from ..agent.calls.tool import tool as declare_tool
from ..agent.hooks import Hook
from ..agent.messages import Json, ToolSpec
from ..tools.commands import exec_tool, process_tool
from ..tools.extensions.own_tool import Awaiter, OwnTool
from ..tools.files import FILE_TOOLS
from ..tools.files.finding import grep, list_dir
from ..tools.files.reading import read_file
from ..workspace.changeset import Changeset
from ..workspace.errors import SaysoError
from ..workspace.files.guard import PathGuard
from ..workspace.files.pathpattern import BlockPattern
from ..workspace.files.staging import Files
from ..workspace.files.tree import Tree
from ..workspace.processes.shell import Shell


class FolderGrant:
    def __init__(
        self,
        path: str | os.PathLike[str],
        allow: Iterable[str],
        deny_globs: Iterable[str],
        operations: Collection[str],
    ) -> None:
        if isinstance(allow, str) or isinstance(deny_globs, str):
            raise TypeError('allow and deny_globs each take a set of strings, such as {"read"}.')
        self.path = Path(path).expanduser().resolve()
        self.allow = frozenset(allow)
        self.deny_globs = frozenset(deny_globs)
        if unknown := sorted(self.allow - set(operations)):
            raise ValueError(f"{unknown[0]!r} is not one of {', '.join(operations)}.")
        if not self.path.is_dir():
            raise NotADirectoryError(f"{self.path} is not a folder.")


class DirectoryWorkspace(FolderGrant):
    """The one folder that an agent may change. It takes a tool, such as Editor, to do so."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        allow: Iterable[str],
        deny_globs: Iterable[str] = (),
        draft: bool = False,
    ) -> None:
        """`allow` is any of list, read, create, edit and delete. With `draft`, the folder stays
        as it is until `Execution.apply`."""
        super().__init__(path, allow, deny_globs, ("list", "read", "create", "edit", "delete"))
        self.draft = draft


def guard_for(grant: FolderGrant, scratch: Path | None = None) -> PathGuard:
    guard = PathGuard(grant.path, restrict_to_workspace=True, scratch=scratch)
    guard.suggests_names = "list" in grant.allow
    denied = BlockPattern(grant.deny_globs, grant.path)
    guard.add_veto(lambda path: "That path is denied." * denied.matches(path))
    return guard


def check_path_argument(arguments: Json, guard: PathGuard) -> None:
    """The name as it is written must be allowed, as well as what it leads to."""
    if isinstance(name := arguments.get("path"), str) and "\0" not in name:
        if name.startswith(("/", "~")):
            raise SaysoError("Give a path that is relative to the folder.")
        guard.check(Path(os.path.normpath(guard.project / name)))


def check_changes(changes: Changeset, allow: Collection[str]) -> None:
    for change in changes:
        needed = "create" if change.before is None else "edit" if change.after else "delete"
        if needed not in allow:
            raise SaysoError(f"This workspace does not allow {needed}.")


class HoldToGrant(Hook):
    """A hook that refuses changes that are not allowed, and `needs` that nobody can approve."""

    def __init__(self, allow: Collection[str]) -> None:
        self._allow = allow

    def before_call(self, context: CallContext) -> None:
        agent, call = context.agent, context.call
        opens = call.name == "exec" and call.arguments.get("needs") and agent.workspace.confines
        if opens and agent.approvals.answerer is None:
            raise SaysoError("needs is not allowed: nobody can approve it in this run.")

    def before_review(self, context: CallContext) -> list[str]:
        check_changes(context.files.staged(), self._allow)
        return []


class Resource(Protocol):
    @property
    def description(self) -> str: ...

    @property
    def allow(self) -> Collection[str]:
        """The operations that the model may ask for. No other reaches `perform`."""
        ...

    @property
    def parameters(self) -> dict[str, Any]:
        """By name, the JSON schema of each argument besides `operation`."""
        ...

    def perform(self, operation: str, arguments: dict[str, Any], context: ToolContext) -> object:
        """Return anything that JSON can hold."""
        ...


_OPERATIONS = {"list": list_dir, "read": read_file, "search": grep}
_PARAMETERS: dict[str, Json] = {
    "list": {"path": {"type": "string"}},
    "read": {
        "path": {"type": "string"},
        "offset": {"type": "integer"},
        "limit": {"type": "integer"},
    },
    "search": {"path": {"type": "string"}, "pattern": {"type": "string", "description": "a regex"}},
}


class DirectoryResource(FolderGrant):
    """A folder that can be consulted and never changed."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        allow: Iterable[str],
        deny_globs: Iterable[str] = (),
        description: str = "A read-only folder. Paths are relative to it.",
    ) -> None:
        """`allow` is any of list, read and search."""
        super().__init__(path, allow, deny_globs, _OPERATIONS)
        self.description = description
        self.parameters = {k: v for op in sorted(self.allow) for k, v in _PARAMETERS[op].items()}
        self._guard = guard_for(self)

    def perform(self, operation: str, arguments: dict[str, Any], context: ToolContext) -> object:
        check_path_argument(arguments, self._guard)
        inside = cast(CallContext, copy.copy(context))
        inside.files, inside.newly_seen = Files(Tree(), self._guard, context.files.blobs), {}
        wanted = {name: arguments.get(name) for name in _PARAMETERS[operation]}
        return _OPERATIONS[operation].invoke(wanted, inside)


class ResourceTool:
    def __init__(self, name: str, resource: Resource) -> None:
        self._resource = resource
        self._allowed = sorted(resource.allow)
        properties = {"operation": {"type": "string", "enum": self._allowed}} | resource.parameters
        schema = {"type": "object", "properties": properties, "required": ["operation"]}
        self.spec = ToolSpec(f"resource_{name}", resource.description, schema)

    def invoke(self, arguments: Json, context: ToolContext) -> object:
        rest = dict(arguments)
        if (operation := rest.pop("operation", None)) not in self._allowed:
            raise SaysoError(
                f"That operation is not allowed. Use one of: {', '.join(self._allowed)}."
            )
        return self._resource.perform(operation, rest, context)


_NEEDS: dict[str, list[set[str]]] = {
    "list_dir": [{"list"}],
    "glob": [{"list"}],
    "read_file": [{"read"}],
    "grep": [{"list", "read"}],
    "write_file": [{"create"}, {"edit"}],
    "edit_file": [{"edit"}],
    "delete_file": [{"delete"}],
    "exec": [set()],
    "process": [set()],
}
"""For each built-in tool, the sets of operations of which a workspace must allow one."""


@overload
def tool(function: Callable[..., Any], /) -> Tool: ...
@overload
def tool(
    *, name: str | None = None, effect: Literal["read", "write", "other"] = "other"
) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    effect: Literal["read", "write", "other"] = "other",
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """Make a tool of a typed function, which may be async. Its docstring is the description.

    A parameter named `context` gets the ToolContext. Calls of "read" tools may run together.
    """
    declare = declare_tool(effect, name=name)
    return declare(function) if function else declare


class Editor:
    """The built-in file tools, as far as the workspace allows them."""


@dataclass(frozen=True, slots=True)
class Builtin:
    name: str


def builtin(name: str) -> Builtin:
    """Grant one built-in tool. `exec` runs any command: the workspace does not limit that."""
    if name not in _NEEDS:
        raise ValueError(f"{name!r} is not one of {', '.join(_NEEDS)}.")
    return Builtin(name)


Grant = Tool | Editor | Builtin


class _FileTool:
    def __init__(self, whole: FunctionTool, allow: Collection[str]) -> None:
        self.spec, self.effect = whole.spec, whole.effect
        self._whole, self._allow = whole, allow

    def invoke(self, arguments: Json, context: ToolContext) -> object:
        check_path_argument(arguments, context.files.guard)
        try:
            return self._whole.invoke(arguments, context)
        except SaysoError:
            if self.spec.name == "edit_file" and "read" not in self._allow:
                # The usual error quotes the nearest text.
                raise SaysoError("The edit does not apply, and the file may not be read.") from None
            raise


def granted_tools(
    grants: Iterable[Grant],
    allow: Collection[str] | None,
    shell: Shell,
    awaiter: Awaiter,
) -> Iterator[Tool]:
    """`allow` is the workspace's, or None if there is no workspace."""
    for grant in grants:
        if not isinstance(grant, Editor | Builtin):
            yield OwnTool(grant, awaiter)
            continue
        if allow is None:
            raise ValueError("Editor and the built-in tools need a workspace.")
        tools: dict[str, Tool] = {whole.name: _FileTool(whole, allow) for whole in FILE_TOOLS}
        if isinstance(grant, Editor):
            yield from (tools[name] for name in tools if _is_allowed(name, allow))
        elif _is_allowed(grant.name, allow):
            yield (tools | {"exec": exec_tool(60), "process": process_tool(shell)})[grant.name]
        else:
            raise ValueError(f"The workspace does not allow what {grant.name} does.")


def _is_allowed(name: str, allow: Collection[str]) -> bool:
    return any(needed.issubset(allow) for needed in _NEEDS[name])
