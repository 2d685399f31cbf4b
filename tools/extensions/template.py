"""The text of a command or a skill, with its arguments, variables and embedded commands."""

import re
import secrets
import shlex
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, cast

from ...agent.calls.runner import CallRunner
from ...agent.conversation.history import message_of
from ...agent.drafting.mode import enter_draft
from ...agent.events import BY_USER, ApprovalDecided, CallFinished, NoteAdded
from ...agent.loop import Agent
from ...agent.messages import ToolCall
from ...agent.state import AgentState
from ...workspace.cancel import CancelToken
from ...workspace.errors import SaysoError
from ...workspace.files import frontmatter
from ...workspace.processes.command import Command
from ...workspace.wording import short_line

MAX_COMMANDS = 20
MAX_PROMPT_CHARS = 1_000_000

_WORD = re.compile(r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)""")
_BLOCK = r"^```![ \t]*\n(?P<block>(?:(?!```).*\n)*)```[ \t]*$"
_ZERO = re.compile(r"(?<!\\)\$0(?!\d|[.,]\d)")
_STATUS = re.compile(r"^\[exit \d+.*\]$", re.MULTILINE)
_DRAFT_DIR = {"": '"$DRAFT_DIR"', '"': "${DRAFT_DIR}", "'": """'"$DRAFT_DIR"'"""}
"""By the quote that it stands in."""
# In a script, `$0` is the shell's or awk's own.
_SCRIPT = re.compile(
    r"^```\w*\n#!.*?^```|awk\b[^'\n]*'[^']*'|(?:dirname|basename) \S+", re.M | re.S
)


def variables(file: Path, agent: AgentState) -> dict[str, str]:
    return {
        "CLAUDE_SKILL_DIR": str(file.parent),
        "CLAUDE_PROJECT_DIR": str(project_of(file, agent.workspace.guard.repository.folders)),
        "CLAUDE_SESSION_ID": agent.session.id,
    }


def project_of(file: Path, folders: tuple[Path, ...]) -> Path:
    """The nearest of the project's `folders` that holds `file`, or else the starting one."""
    return next(filter(file.is_relative_to, reversed(folders)), folders[-1])


def words(value: object) -> str:
    if isinstance(value, list):  # YAML reads the hint `[message]` as a list.
        value = f"[{', '.join(map(str, cast(list[object], value)))}]"
    return " ".join(str(value or "").split())


class Template:
    def __init__(
        self,
        text: str,
        fields: Mapping[str, Any],
        variables: Mapping[str, str],
        *,
        is_skill: bool = False,
    ) -> None:
        """A skill is often full of sample code, so less in it counts as a place or a command."""
        self._text, self._variables, self._is_skill = text.strip(), variables, is_skill
        listed = frontmatter.texts(fields.get("arguments"))
        # Some files describe each argument in a table, which names no place.
        self._names = [] if "{" in listed else re.findall(r"[^\W\d]\w*", listed)
        self._first = 0 if _ZERO.search(_SCRIPT.sub("", text)) else 1
        self._place = (
            rf"(?P<escape>(?<!\\)\\)?\$(?:ARGUMENTS\[(?P<index>\d{{1,3}})\]|ARGUMENTS\b"
            rf"|(?P<number>[{self._first}-9])(?!\d|[.,]\d)"
            rf"|(?P<name>{'|'.join(self._names) or '(?!)'})\b)"
        )
        self._any = rf"{self._place}|\$\{{(?P<variable>{'|'.join(variables) or '(?!)'})\}}"
        start = r"(?<!\S)" if is_skill else r"(?<![\w`])"
        self._part = re.compile(rf"{_BLOCK}|{start}!`(?P<line>[^`\n]+)`|{self._any}", re.MULTILINE)
        if sum(bool(p["line"] or p["block"]) for p in self._part.finditer(text)) > MAX_COMMANDS:
            raise SaysoError(f"It embeds over {MAX_COMMANDS} commands.")

    def filled(
        self,
        arguments: str,
        run: Callable[[str], str],
        in_copy: Callable[[str, str], str | None] = lambda _line, _path: None,
    ) -> str:
        """`run` gives the output of an embedded command, and `in_copy` is as `place_in_copy`."""
        text, arguments = self._text, arguments.strip()
        given = ["".join(parts) for parts in _WORD.findall(arguments)]
        places = sum(not place["escape"] for place in re.finditer(self._place, text))
        if len(text) + places * len(arguments) > MAX_PROMPT_CHARS:
            raise SaysoError(f"The prompt is over the limit of {MAX_PROMPT_CHARS:,} characters.")
        if arguments and not places:
            text += "\n\nARGUMENTS: $ARGUMENTS"

        def fill(part: re.Match[str]) -> str:
            if line := part["line"] or part["block"]:
                with_values = partial(self._filled_line, line.strip(), arguments, given)
                return run(with_values(partial(in_copy, with_values(lambda _: None))))
            if part["escape"]:
                return part[0][1:]
            if part["block"] is not None:
                return ""
            value = self._value(part, arguments, given)
            return part[0] * self._is_skill if value is None else value

        return self._part.sub(fill, text)

    def _value(self, place: re.Match[str], arguments: str, given: list[str]) -> str | None:
        """None for a word that was not given."""
        if place["variable"]:
            return self._variables[place["variable"]]
        if place["name"]:
            return "".join(given[self._names.index(place["name"]) :][:1])
        if not (place["index"] or place["number"]):
            return arguments
        index = int(place["index"]) if place["index"] else int(place["number"]) - self._first
        return given[index] if index < len(given) else None

    def _filled_line(
        self, line: str, arguments: str, given: list[str], in_copy: Callable[[str], str | None]
    ) -> str:
        """Values are quoted to suit where they stand, so that they stay words."""
        quote = start = ""

        def fill(part: re.Match[str]) -> str:
            nonlocal quote, start
            if part[0] in ("'", '"') and quote in ("", part[0]):
                quote = "" if quote else part[0]
            if part[0][0] != "$" or (quote == "'" and part["number"]):  # As in awk '{print $1}'.
                return part[0]
            value = self._value(part, arguments, given) or ""
            root = ""
            if part["variable"] and (rest := in_copy(value)) is not None:
                # A command starts in the copy, whose own path no command may name.
                start, root, value = "DRAFT_DIR=$PWD; ", _DRAFT_DIR[quote], rest
            if quote == '"':
                return root + re.sub(r'[\\"$`]', r"\\\g<0>", value)
            if quote:
                return root + value.replace("'", "'\\''")
            return root + shlex.join(given if part[0] == "$ARGUMENTS" else filter(None, [value]))

        filled = re.sub(rf"""\\.|['"]|{self._any}""", fill, line)
        return start + filled


def place_in_copy(agent: Agent, line: str, path: str) -> str | None:
    """What follows the project's folder in `path`, if the command `line` is to find it in a draft
    that is a copy, and so lies elsewhere."""
    enter_draft(agent)
    workspace, place = agent.workspace, Path(path)
    if not (workspace.is_copy and place.is_relative_to(workspace.project)):
        return None
    decision = agent.approvals.policy.judge_command(
        "exec", Command(line, workspace.project), drafted=True, confined=workspace.confines
    )
    # Deny rules name the real path, and a host command must never see a draft.
    if decision.kind == "deny" or decision.host or not workspace.tree.locate(place).exists():
        return None
    return path.removeprefix(str(workspace.project))


def output_of(agent: Agent, cancel: CancelToken, line: str) -> str:
    """As a call of the model's would run: past the policy, the hooks and the user."""
    call = ToolCall(f"own_{secrets.token_hex(6)}", "exec", {"command": line})
    CallRunner(agent, agent.hooks, [call], cancel).run()
    cancel.check()
    results = (event for event in reversed(agent.session.events) if isinstance(event, CallFinished))
    result = next(result for result in results if result.call_id == call.id)
    if result.is_error:
        rejected = any(
            call.id in event.call_ids and event.by == BY_USER and not event.approved
            for event in agent.session.events
            if isinstance(event, ApprovalDecided)
        )
        raise SaysoError("You rejected a command." if rejected else message_of(result))
    output, remarks = _apart(result)
    if remarks:
        agent.emit(NoteAdded(f"About the embedded command `{short_line(line, 80)}`:\n{remarks}"))
    return output


def _apart(result: CallFinished) -> tuple[str, str]:
    """The output, with its status if it failed, and what sayso, hooks and the user have added."""
    text = result.text.removeprefix("".join(f"{remark}\n" for remark in result.remarks))
    statuses = [*_STATUS.finditer(text)] if "exit " in result.summary else []
    end = statuses[-1].end() if statuses else len(text)
    remarks = "\n".join([*result.remarks, text[end:].strip()]).strip()
    return text[:end].removesuffix("[exit 0]").rstrip(), remarks
