"""A rule: `TOOL`, `TOOL(GLOB)` or a set such as `@read-only`, as sayso or Claude Code spells it.

A deny rule holds in every sense that its author may have meant. An allow rule holds in one.
"""

import difflib
import os
import re
from collections.abc import Collection
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from ...workspace.errors import SaysoError
from ...workspace.files.pathpattern import BlockPattern, PathPattern, alternatives, path_doubt
from ...workspace.shellparse import Call, Word
from ..calls.foreign_tools import foreign_tool, server_globs
from ..messages import ToolCall
from .anchors import split_anchor
from .open_ended import reads_program_from_stdin
from .patterns import MAX_RULE_CHARS, CommandGlob, DenyPattern, command_fault

READERS = ("read_file", "list_dir", "glob", "grep", "attach")
PATCH = "apply_patch"
WRITERS = ("write_file", "edit_file", "delete_file", PATCH)
NETWORK = "network"
"""No tool: a rule of this name is about the hosts that drafted commands reach."""
COMMANDS_IN = "commands_in"
"""No tool: a rule of this name lets the rules for commands hold in a folder beside the project."""
FETCHERS = ("web_fetch", "http_request", "firecrawl_scrape", "browser", NETWORK)
SEARCHERS = ("web_search", "firecrawl_search")

NAMING_ARGUMENTS = {"spawn": "agent", "skill": "name", "env_get": "key"}
"""These tools may ask nobody, so a deny rule is matched against this argument of the call."""
_UNNAMED_AGENT = "general-purpose"

_CHOICES = {
    "memory": ("project", "user"),
    "kb": ("store", "sync"),
    "cron": ("add", "update", "renew", "remove", "run"),
    "heartbeat_wake": ("now", "next"),
}
_WITHOUT_SUBJECT = ("todo", "ask_user", "process", "check_subagents", "load_tools")
WITH_SUBJECT = frozenset(
    {"exec", "code_with_agent", "code_with_team", *READERS, *WRITERS, *FETCHERS, *SEARCHERS}
).union(NAMING_ARGUMENTS, _CHOICES)
BUILT_IN = WITH_SUBJECT.union(_WITHOUT_SUBJECT, [COMMANDS_IN])

READ_ONLY = "@read-only"
REMOTE_READS = "@remote-reads"
NAMED_SETS = (READ_ONLY, REMOTE_READS)

_FORM = re.compile(r"([\w*?.-]+)(?:\((.*)\))?", re.DOTALL)


def name_in(call: ToolCall) -> str:
    """The agent, skill or variable that the call names."""
    name = call.arguments.get(NAMING_ARGUMENTS[call.name])
    unnamed = _UNNAMED_AGENT if call.name == "spawn" else ""
    return _plain_name(name) if name and isinstance(name, str) else unnamed


def _plain_name(name: str) -> str:
    return re.sub(r"[^\w*?[\]]+", "-", name).strip("-")


def _is_path(tool: str, glob: str) -> bool:
    """These two also write files, a skill or a screenshot, and a rule may be about those."""
    is_address = re.match(r"[^/]*(:|[\w*]\.\w)", glob)
    return tool in ("skill", "browser") and "/" in glob and not is_address


def subject_glob(tool: str, glob: str) -> str:
    """`glob`, in the spelling that the tool's subjects have."""
    if _is_path(tool, glob):
        return glob
    if tool in NAMING_ARGUMENTS:
        return re.sub(r"\s+", "-", re.sub(r"(?<=\w)[ :]\*$", "", glob))
    if tool not in FETCHERS + SEARCHERS:
        return glob
    host = re.sub(r"(?i)^domain:\s*", "", glob)
    if address := re.fullmatch(r"\[([\da-fA-F]*:[\da-fA-F:.]+)\]", host):
        return address[1]
    with suppress(UnicodeError):
        host = host.encode("idna").decode()
    return host


def subject_fault(tool: str, glob: str) -> str:
    """Why no call of `tool` can match `glob`, if that is certain."""
    if glob == "*" or _is_path(tool, glob):
        return ""
    if tool in _WITHOUT_SUBJECT or tool.startswith("mcp__"):
        return f"{tool} has nothing for a glob to match, so write it without brackets"
    if tool in _CHOICES and not any(fnmatchcase(c, glob.lower()) for c in _CHOICES[tool]):
        return f"in the brackets, write one of {', '.join(_CHOICES[tool])}"
    if tool in NAMING_ARGUMENTS and re.search(r"[^\w*?[\]-]", glob):
        return f"in the brackets, write only the {NAMING_ARGUMENTS[tool]}"
    if tool in FETCHERS + SEARCHERS:
        host = glob.removesuffix(" evaluate").removesuffix(" *") if tool == "browser" else glob
        has_port = host.count(":") == 1 and "*" not in host.partition(":")[0][-1:]
        if has_port or host.startswith(".") or not re.fullmatch(r"[\w*?[\]!.:-]+", host):
            return f"name a host alone, as in {tool}(docs.python.org) or {tool}(*.python.org)"
    return ""


class Rule:
    def __init__(self, text: str, project: Path, *, denies: bool = False) -> None:
        """Raises SaysoError if it is ill formed, or if it denies and could never match."""
        self.text = text.strip()
        self.tool = ""
        """The tool that it is chiefly for, by sayso's name. It may hold wildcards."""
        self.glob: str | None = None
        self._tools: tuple[str, ...] = ()
        self._is_foreign = False
        self._bare, way_up = split_anchor(self.text)
        self.folder = Path(os.path.normpath(project / way_up))
        """Where its relative paths start."""
        self._denies = denies
        try:
            self._read()
        except SaysoError as error:
            raise SaysoError(f"The rule {text[:400]!r} is ill formed: {error}.") from None

    def _read(self) -> None:
        if len(self.text) > MAX_RULE_CHARS:
            raise SaysoError(f"it is over the limit of {MAX_RULE_CHARS:,} characters")
        if self.text in NAMED_SETS:
            if self._denies:
                raise SaysoError(f"{self.text} can only be allowed")
            return
        form = _FORM.fullmatch(self._bare)
        if not form or re.search("[\0\ud800-\udfff]", self.text):
            raise SaysoError(f"write TOOL, TOOL(GLOB) or {READ_ONLY}, as in exec(git status*)")
        self._read_tool(form[1])
        if self.tool == COMMANDS_IN and self._denies:
            raise SaysoError(f"{COMMANDS_IN} can only be allowed. Put the folder in block_paths")
        if form[2] is None:
            return
        self.glob = subject_glob(self.tool, form[2].strip())
        if not self.glob:
            raise SaysoError(f"for every call, write {form[1]} without brackets")
        if self.tool == "web_fetch" and "/" in self.glob and not self._is_foreign:
            raise SaysoError("name a host, as in web_fetch(docs.python.org)")
        if self._denies:
            alternatives(self.glob)
            if fault := self._fault():
                raise SaysoError(fault)
        elif self.tool == "exec" and self._is_foreign:
            # Not for `exec` itself, where `exec(rake db:*)` means the tasks that start so.
            self.glob = re.sub(r"(?<=\S) ?:\*$", " *", self.glob)
        elif self.names("exec") and self.tool != "*":
            CommandGlob(self.glob)

    def _read_tool(self, name: str) -> None:
        foreign = foreign_tool(name, any_case=self._denies)
        self.tool = name = name.lower() if self._denies else name
        self._tools = server_globs(name) if name.startswith("mcp__") else (name,)
        if foreign and foreign.tool:
            self.tool, self._is_foreign = foreign.tool, True
            self._tools += foreign.tool, *(foreign.denied if self._denies else foreign.allowed)

    def _fault(self) -> str:
        """Why it could never match."""
        glob = self.glob or "*"
        if re.match(r"[^('\"]*\)[\s,]*[\w-]+\(", glob):
            return "give each rule an entry, or a flag, of its own"
        if self.tool != "exec":
            return subject_fault(self.tool, glob)
        if not self._denies and not self.allowed_commands:
            return "close its quotes, and give each command of a line a rule of its own"
        return command_fault(glob, denies=self._denies)

    def doubt(self) -> str:
        """Why it may not do what its author meant, as a sentence."""
        if self.total or self.glob is None:
            return ""
        if fault := self._fault():
            return f"It covers nothing: {fault}."
        if self.tool in READERS + WRITERS and (doubt := path_doubt(self.glob)):
            return doubt
        if self.tool == "exec" and not self._denies:
            call = Call((), tuple(map(Word.literal, self.glob.split())), frozenset())
            return "It lets any program run, on stdin." * reads_program_from_stdin(call)
        if self._denies and self.tool in ("grep", "glob"):
            return f"It stops only a search that starts there. Deny read_file({self.glob})."
        if self.tool in SEARCHERS and "." not in self.glob:
            return "It is matched against the search service's host, and not the query."
        return ""

    def without_tool(self, known: Collection[str]) -> str:
        """A warning, if it names no `known` tool. A server's are known only once it runs."""
        if self.text in NAMED_SETS or self.tool.startswith("mcp__") or self.names(*known):
            return ""
        near = difflib.get_close_matches(self.tool.lower(), known, 1)
        hint = "".join(f" Did you mean {name}?" for name in near)
        return f"The rule {self.text} names no tool that is offered.{hint}"

    def names(self, *tools: str) -> bool:
        spell = str.lower if self._denies else str
        return any(fnmatchcase(spell(tool), own) for tool in tools for own in self._tools)

    @property
    def total(self) -> bool:
        """Whether it speaks of every call of its tool."""
        return self.glob in (None, "*")

    def matches_subject(self, subject: str) -> bool:
        if self.glob is None:
            return True
        if self._denies:
            return fnmatchcase(subject.lower().rstrip("."), self.glob.lower().rstrip("."))
        return fnmatchcase(subject, self.glob)

    @cached_property
    def paths(self) -> BlockPattern | PathPattern:
        glob = self.glob or "**"
        # For Claude Code, `/src` starts at the project and `//src` at the root.
        anchored = self._is_foreign and re.match("/(?!/)", glob)
        meant = f".{glob}" if anchored else re.sub("^/+", "/", glob)
        if self._denies:
            return BlockPattern([meant, glob] if anchored else [meant], self.folder)
        return PathPattern(meant, self.folder)

    @cached_property
    def allowed_commands(self) -> CommandGlob | None:
        try:
            return CommandGlob(self.glob or "*")
        except SaysoError:
            return None  # A path or a subject, for a tool that also runs commands.

    @cached_property
    def denied_commands(self) -> DenyPattern:
        return DenyPattern(self.glob or "*", f"the deny rule {self.text}", glob_only=True)
