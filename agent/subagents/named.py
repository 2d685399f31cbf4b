"""Named agents, from Markdown files. A file can narrow what a sub-agent has, and no more."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import cast

from ...workspace.errors import SaysoError, explain
from ...workspace.files import frontmatter
from ...workspace.files.guard import PathGuard
from ...workspace.folders import claude_folder
from ..calls.foreign_tools import foreign_tool, server_globs

PROJECT_FOLDERS = (".claude/agents", ".sayso/agents")
MAX_FILES = 1000
"""In each folder."""


@dataclass(frozen=True, slots=True)
class NamedAgent:
    name: str = ""
    description: str = ""
    instructions: str = ""
    model: str = ""
    tools: tuple[str, ...] = ("*",)
    without: tuple[str, ...] = ()
    max_turns: int | None = None
    from_project: bool = False
    ignored: tuple[str, ...] = ()
    """What its file says to restrict it, and is not obeyed."""

    def may_call(self, tool: str) -> bool:
        return _matches(tool, self.tools) and not _matches(tool, self.without)

    def doubts(self, tools: Collection[str]) -> Iterator[str]:
        """Where it has more than its file says. `tools` are all that the session knows of."""
        for text in self.ignored:
            yield f"The agent {self.name} is not held to `{text}`. Use deny rules for that."
        for name in self.without:
            if not name.startswith("mcp__") and not any(fnmatchcase(t, name) for t in tools):
                yield f"The agent {self.name} disallows {name}, which is no tool that is offered."

    def may_load(self, name: str) -> bool:
        """For a tool's name, or for the prefix of a server's tools."""
        is_prefix = name.endswith("_") and any(tool.startswith(name) for tool in self.tools)
        return is_prefix or self.may_call(name)


EXPLORE = NamedAgent(
    "explore",
    "read-only search",
    "You only read and search. Give the paths and lines on which your findings rest.",
    tools=("read_file", "list_dir", "glob", "grep"),
)


@dataclass(slots=True)
class AgentCatalog:
    agents: dict[str, NamedAgent] = field(default_factory=lambda: {EXPLORE.name: EXPLORE})
    problems: list[str] = field(default_factory=list[str])

    def find(self, name: str) -> NamedAgent:
        if not (agent := self.agents.get(_plain_name(name))):
            known = ", ".join(self.agents)
            raise SaysoError(f"There is no agent {name[:64]!r}. Leave it out, or use: {known}.")
        return agent


def read_catalog(user_folder: Path, guard: PathGuard) -> AgentCatalog:
    """The nearest agent wins, over the user's too, but `explore` stays what the user expects."""
    catalog = AgentCatalog()
    projects = (above / name for above in guard.repository.folders for name in PROJECT_FOLDERS)
    own = claude_folder().resolve() / "agents", user_folder
    for folder in dict.fromkeys((*own, *projects)):
        from_project = folder not in own
        files = frontmatter.markdown_files(folder)
        for path in islice(files, MAX_FILES):
            try:
                if from_project:  # It may be a link to something that the model must not read.
                    guard.check_instructions(path, path.resolve())
                agent = read_agent(path, from_project=from_project)
                if from_project and agent.name == EXPLORE.name:
                    raise SaysoError("A project cannot replace `explore`. Give it another name.")
                catalog.agents[agent.name] = agent
            except (SaysoError, OSError) as error:
                catalog.problems.append(f"Skipped the agent in {path}: {explain(error)}")
        if next(files, None):
            catalog.problems.append(f"Only the first {MAX_FILES} agents in {folder} were read.")
    return catalog


def read_agent(path: Path, *, from_project: bool) -> NamedAgent:
    with path.open("rb") as file:
        given, body = frontmatter.parse(file.read(frontmatter.MAX_FILE_BYTES + 1))
    fields = frontmatter.plain_keys(given)
    if not (description := _text(fields, "description")):
        raise SaysoError("It needs front matter with a description.")
    if not (name := _plain_name(_text(fields, "name") or path.stem)):
        raise SaysoError("Its name needs a letter or a digit.")
    turns = _text(fields, "maxturns")
    if turns and not re.fullmatch("[1-9][0-9]{0,8}", turns):
        raise SaysoError("max_turns must be a whole number above 0.")
    listed = fields.get("allowedtools") if fields.get("tools") is None else fields["tools"]
    tools = _tool_names(listed)
    ignored = re.findall(r"[\w*-]+\((?!\*\))[^)]*\)", str(listed))
    ignored += ["hooks"] * bool(fields.get("hooks"))
    ignored += ["permissionMode: plan"] * (fields.get("permissionmode") == "plan")
    return NamedAgent(
        name,
        description,
        body.strip(),
        _text(fields, "model"),
        ("*",) if listed is None else tools,
        _tool_names(fields.get("disallowedtools")),
        int(turns) if turns else None,
        from_project,
        tuple(ignored),
    )


def _text(fields: Mapping[str, object], key: str) -> str:
    if isinstance(value := fields.get(key), list | dict):
        raise SaysoError(f"Its {key} must be text. Put it in quotes.")
    return "" if value is None else " ".join(str(value).split())


def _plain_name(name: str) -> str:
    return re.sub(r"[^\w]+", "-", name.lower()).strip("-")[:64]


def _tool_names(value: object) -> tuple[str, ...]:
    """`Bash(git diff:*)` counts as all of `exec`: which commands may run is for the policy."""
    if not isinstance(value, str | list | None):
        raise SaysoError("Its tools must be a list of names.")
    text = " ".join(map(str, cast(list[object], value))) if isinstance(value, list) else value
    names: list[str] = []
    for word in re.findall(r"([\w*.-]+)(?:\([^)]*\)?)?", text or ""):
        if word.startswith("mcp__"):
            names += server_globs(word)
        elif foreign := foreign_tool(word, any_case=True):
            names += filter(None, (foreign.tool, *foreign.listed))
        else:
            names.append(word.lower())
    return tuple(dict.fromkeys(names))


def _matches(tool: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(tool, pattern) for pattern in patterns)
