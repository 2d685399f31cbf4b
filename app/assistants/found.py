"""What one file of another assistant holds, in sayso's terms. Rules are spelt as Claude Code's."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path
from typing import Any, Literal, cast

from ...agent.messages import Json
from ...agent.policy.rules import Rule
from ...session.settings import Keys
from ...tools.mcp.names import server_names, tool_names
from ...workspace.errors import SaysoError
from ...workspace.files.jsonc import MAX_FILE_BYTES, read_json
from ...workspace.files.textfile import plain_text
from ...workspace.files.tree import Tree
from ..config.files import parse_toml

Decision = Literal["allow", "ask", "deny"]
NO_SETTING = "sayso has no such setting"
NO_MODE = "a mode that asks less is yours to choose, with --mode or /mode"
NO_SANDBOX = "draft mode is sayso's sandbox, and has its own settings"
NO_ASK_RULES = "sayso has no ask rules. It asks for writes and commands that no rule allows"
FOR_INSTRUCTIONS = "import those files from AGENTS.md, each with an @"


@dataclass(frozen=True, slots=True)
class Narrowing:
    """A restriction that cannot be carried, so that the allow rules which it touches are not."""

    rule: str
    words: str
    for_all: bool = False
    """Whether it also touches other assistants' rules, which end up in the same config."""


@dataclass(slots=True)
class Found:
    assistant: str
    path: Path
    folder: Path | None
    """The project's folder that it is for. None for the user's own."""
    earlier: Sequence["Found"] = field(default=(), compare=False)
    """The same assistant's files that were read before it."""
    entries: list[tuple[Keys, Any]] = field(default_factory=list[tuple[Keys, Any]])
    """For the config. A list adds to the one that is there."""
    allow: list[str] = field(default_factory=list[str])
    narrowings: list[Narrowing] = field(default_factory=list[Narrowing])
    left: dict[str, list[str]] = field(default_factory=dict[str, list[str]])
    """By the reason, what is not carried."""

    def add(self, key: str, value: object, *below: str) -> None:
        if value not in (None, "", [], {}):
            self.entries.append(((*key.split("."), *below), value))

    def leave(self, what: str, why: str, *, narrows: Sequence[str] = ()) -> None:
        self.left.setdefault(why, []).append(what)
        self.narrowings += (Narrowing(rule, what) for rule in narrows)

    def leave_rest(self, settings: Json, above: str = "") -> None:
        for key, value in settings.items():
            if isinstance(value, dict) and not above and len(cast(Json, value)) < 4:
                self.leave_rest(cast(Json, value), f"{key}.")
            elif value not in (None, [], {}) and key not in ("$schema", "version"):
                self.leave(above + key, NO_SETTING)

    def decide(self, rule: str, decision: Decision) -> None:
        if decision == "allow":
            self.allow.append(rule)
        elif decision == "deny":
            self.add("permissions.deny", [rule])
        else:
            self.leave(f"ask {rule}", NO_ASK_RULES)
            self.narrowings.append(Narrowing(rule, f"asking for {rule}", for_all=True))

    def decide_in_order(self, rules: Sequence[tuple[str, Decision]]) -> None:
        """A later rule overrides an earlier one. In sayso a deny rule always wins."""
        for index, (rule, decision) in enumerate(rules):
            later = [r for r, d in rules[index + 1 :] if d != "deny" and overlap(r, rule)]
            if decision == "ask" and "(" not in rule:  # As sayso does anyway.
                self._ask_for(rule)
            elif decision == "deny" and rule == "Bash" and later and "Bash" not in later:
                self.add("tools.exec.allow_patterns", [r[5:-1] for r in later])
            elif decision == "deny" and rule in ("Edit", "Write") and later:
                self._ask_for(rule)
                self.leave(f"deny {rule}", "a deny rule has no exceptions, so sayso asks instead")
            else:
                self.decide(rule, decision)
                within = (r for r in later if fnmatchcase(r, f"{rule.removesuffix(')')}*"))
                for exception in within if decision == "deny" else ():
                    self.leave(f"{exception} over {rule}", "in sayso a deny rule always wins")

    def _ask_for(self, rule: str) -> None:
        for file in (*self.earlier, self):
            for wider in [other for other in file.allow if overlap(other, rule)]:
                file.allow.remove(wider)
                file.leave(f"allow {wider}", f"it would be wider without asking for {rule}")

    def server_rules(self, name: str) -> list[str]:
        """All that `SERVER_TOOL`, or a glob of that, can mean among this assistant's servers."""
        entries = (keys for file in (*self.earlier, self) for keys, _ in file.entries)
        rules: list[str] = []
        for server in (keys[1] for keys in entries if keys[0] == "mcp_servers"):
            for start in (server, server_names([server])[server]):
                if name.startswith((f"{start}_", f"{start}*")):
                    rules.append(mcp_rule(server, name.removeprefix(start).lstrip("_")))
                elif name[1:].endswith("*") and fnmatchcase(f"{start}_", name):
                    rules.append(mcp_rule(server, "*"))
        return list(dict.fromkeys(rules))


def mcp_rule(server: str, tool: str = "*") -> str:
    """With the names that sayso gives them, or the rule would match nothing."""
    prefix = f"mcp__{server if '*' in server else server_names([server])[server]}__"
    return prefix + tool if "*" in tool else tool_names(prefix, [tool])[tool]


def read_object(path: Path, limit: int = MAX_FILE_BYTES) -> Json:
    return table(read_json(path, limit), "the file")


def read_text(path: Path) -> str:
    """In whatever encoding it was saved."""
    with Tree().open(path) as stream:
        data = stream.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES or (text := plain_text(data)) is None:
        raise SaysoError(f"it is not text, or is over the limit of {MAX_FILE_BYTES >> 20} MB")
    return text


def read_toml(path: Path) -> Json:
    try:
        return parse_toml(read_text(path))
    except ValueError as error:
        raise SaysoError(f"it is not valid TOML: {error}") from None


def take(settings: Json, *paths: str) -> Any:
    """Removes each dotted path, so that what is left can be named, and returns the first value."""
    values: list[Any] = []
    for path in paths:
        first, _, rest = path.partition(".")
        if path in settings:
            values.append(settings.pop(path))
        elif rest and isinstance(inner := settings.get(first), dict):
            values.append(take(cast(Json, inner), rest))
    return next((value for value in values if value is not None), None)


def table(value: object, name: str = "a setting") -> Json:
    if not isinstance(value, dict | None):
        raise SaysoError(f"{name} must be a table of names and values")
    return cast(Json, value or {})


def tables(value: object, name: str) -> Iterator[Json]:
    items = cast(list[object], value) if isinstance(value, list) else [value] * (value is not None)
    return (table(item, f"each of {name}") for item in items)


def with_glob(tool: str, glob: str) -> str:
    return tool if glob in ("", "*", "**", "**/*") else f"{tool}({glob})"


def overlap(allowed: str, narrower: str) -> bool:
    """Whether some call may be covered by both rules. In doubt, yes."""
    (tool, _, glob), (other, _, other_glob) = (
        rule.removesuffix(")").partition("(") for rule in (allowed, narrower)
    )
    try:
        first, second = Rule(tool, Path()), Rule(other, Path(), denies=True)
    except SaysoError:
        return True
    if not (second.names(first.tool) or first.names(second.tool)):
        return False
    is_path = first.tool.endswith("_file")
    spellings = (_spellings(text.lower() or "*", is_path=is_path) for text in (glob, other_glob))
    return any(_meet(one, two) for one, two in product(*spellings))


def _spellings(glob: str, *, is_path: bool) -> list[str]:
    glob = re.sub(r"\?|\[[^]]*\]|\{[^}]*\}", "*", glob)
    if not is_path:
        glob = re.sub(r" ?:\*$", " *", " ".join(glob.split()))
        return [glob, glob.removesuffix(" *")]
    if glob.startswith(("//", "~")):
        return ["*"]
    floats = "/" not in glob.removesuffix("/**")
    glob = re.sub(r"^\.?/", "", glob).replace("**/", "*").rstrip("/")
    return [above + glob + below for above in ("", "*/" * floats) for below in ("", "/*")]


def _meet(one: str, two: str) -> bool:
    if "*" not in one or "*" not in two:
        return fnmatchcase(one, two) or fnmatchcase(two, one)
    starts, ends = zip(
        *((g.partition("*")[0], g.rpartition("*")[2]) for g in (one, two)), strict=True
    )
    starts, ends = sorted(starts, key=len), sorted(ends, key=len)
    return starts[1].startswith(starts[0]) and ends[1].endswith(ends[0])
