"""Input past each limit, most of it far past, and words that its refusal must hold."""

import io
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stderr
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PIL import Image

from sayso.agent import events as ev
from sayso.agent.policy import Policy
from sayso.app import cli
from sayso.app.config.theme_files import read_themes
from sayso.tools.extensions.template import Template
from sayso.tools.mcp.settings import read_servers
from sayso.tools.schedules.heartbeat import heartbeat_prompt
from sayso.tools.vault.store import Vault
from sayso.workspace.cancel import CancelToken
from sayso.workspace.errors import SaysoError
from sayso.workspace.files import frontmatter
from sayso.workspace.files.guard import PathGuard
from sayso.workspace.processes.command import Command
from support.model_server import call, chunk, raw, raw_call, reply

from .targets import EVERY_TOOL, Model, session

MB = 1 << 20
Feed = Callable[[], str]
Content = str | int
"""A number stands for a sparse file of that size, larger than the child's memory."""
HUGE = 4096 * MB


def _put(files: dict[str, Content]) -> None:
    for name, content in files.items():
        (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else "")
        if isinstance(content, int):
            os.truncate(path, content)


def raising(act: Callable[[], object], files: dict[str, Content] | None = None) -> Feed:
    def feed() -> str:
        _put(files or {})
        try:
            return str(act())
        except SaysoError as error:
            return str(error)

    return feed


def line(text: str) -> Feed:
    def judge() -> str:
        decision = Policy(PathGuard(Path.cwd())).judge_command("exec", Command(text, Path.cwd()))
        return decision.reason * (decision.kind == "deny")

    return judge


def sayso(*arguments: str, files: dict[str, Content] | None = None) -> Feed:
    def feed() -> str:
        _put(files or {})
        with open("/dev/zero") as sys.stdin, redirect_stderr(told := io.StringIO()):
            return "" if cli.main(arguments) == 0 else told.getvalue()

    return feed


@dataclass
class Turn:
    """All the complaints of a whole session in which the model answers with `step`."""

    step: Callable[[], object]
    files: dict[str, Content] | None = None
    prompt: str = ""

    def __call__(self, model: Model) -> str:
        _put(self.files or {})
        model.script(self.step())
        with session(model, **EVERY_TOOL) as runtime:
            runtime.agent.queue(ev.PromptSubmitted(f"Go on. {self.prompt}", typed=self.prompt))
            ended, events = runtime.agent.run_turn(CancelToken()), runtime.session.events
        said = [e.text for e in events if isinstance(e, ev.NoticeRaised)]
        said += [e.text for e in events if isinstance(e, ev.CallFinished) and e.is_error]
        return "\n".join([*runtime.warnings, *said, ended.detail])


def tool(name: str, files: dict[str, Content] | None = None, /, **arguments: object) -> Turn:
    return Turn(lambda: reply(call(name, **arguments), piece=MB), files)


def _config(content: Content) -> Feed:
    return sayso("trust", files={".sayso/config.toml": content})


def _theme(content: Content) -> Feed:
    return raising(lambda: read_themes()[1], {"../sayso/themes/a.toml": content})


def _servers(content: Content) -> Feed:
    return raising(partial(read_servers, Path("a"), mcporter=False), {"a": content})


def _header(text: str) -> Feed:
    return raising(partial(frontmatter.parse, f"---\n{text}\n---\n".encode()))


def _policy(**lists: list[str]) -> Feed:
    return raising(lambda: Policy(PathGuard(Path.cwd()), **lists))


def _fill_vault(entries: int, value: str) -> None:
    vault = Vault(Path("vault").absolute())
    for number in range(entries):
        vault.set(f"KEY_{number}", value)


def _large_picture() -> object:
    Image.new("1", (10_000, 10_000)).save("a.png")
    return reply(call("read_file", path="a.png"))


def _many(
    name: str, count: int, content: str = "---\ndescription: a\n---\nb"
) -> dict[str, Content]:
    return {name.format(number): content for number in range(count)}


_BIG, _URL, _DONE = "a" * MB, "https://a.invalid/", lambda: "Done."
_BACKTRACKS = r"^(\w+\s?)+!|a$"
_LAUGHS = "a:\n - &a0 [x, x]\n" + "".join(f" - &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
_JOB = {"action": "add", "name": "a", "message": "b", "every_seconds": 600}

LIGHT: dict[str, tuple[Feed | Turn, str]] = {
    "line: characters": (line(_BIG), "128,000 characters"),
    "line: words": (line("a " + "{b,c,d,e} " * 2600), "10,000 words"),
    "line: expanded": (line("a " + ("{b,c,d,e}" * 3 + "f" * 999 + " ") * 99), "once expanded"),
    "line: commands": (line("a;" * 2000), "1,000 commands"),
    "line: braces": (line("a " + "{b,c}" * 100), "1,000 words"),
    "line: pipes": (line("a|" * 50_000), "20,000 parts"),
    "line: dollars": (line("$(" * 50_000), "50 levels"),
    "line: syntax": (line("(" * 60_000 + ")" * 60_000), "20,000 parts"),
    "line: nesting": (line("a $(" * 1000 + ")" * 1000), "50 levels"),
    "line: wrappers": (line("env " * 100 + "a"), "50 levels"),
    "rule": (_policy(allow=[f"exec({_BIG})"]), "4,000 characters"),
    "blocked path": (
        raising(lambda: PathGuard(Path.cwd(), block_paths=["[" * 100_000])),
        "4,096 characters",
    ),
    "deny pattern": (_policy(deny_patterns=[_BIG]), "4,000 characters"),
    "deny pattern: backtracking": (
        lambda: (
            Policy(PathGuard(Path.cwd()), deny_patterns=[_BACKTRACKS])
            .judge_command("exec", Command("a" * 1000, Path.cwd()))
            .reason
        ),
        "forbidden",
    ),
    "config: size": (_config(HUGE), "1 MB"),
    "config: nesting": (_config("a = " + "[" * 500_000), "too deeply"),
    "config: dotted key": (_config("a." * 400_000 + "a = 1"), "too deeply"),
    "config: digits": (_config("max_turns = " + "9" * 500_000), "digits"),
    "config: long key": (_config("a" * 500_000 + " = 1"), "no such setting"),
    "config: long line": (_config("#\n" + " " * 500_000 + "theme = 'a'\nb = 1"), "no such setting"),
    "theme: size": (_theme(HUGE), "64 kB"),
    "theme: dotted key": (_theme("a." * 30_000 + "a = 1"), "too deeply"),
    "MCP config: size": (_servers(HUGE), "1 MB"),
    "MCP config: nesting": (_servers("[" * 500_000), "too deeply"),
    "front matter: size": (_header("a: b\n" * 100_000), "32 kB"),
    "front matter: nesting": (_header("a:\n " + "[" * 30_000), "16 deep"),
    "front matter: aliases": (_header(_LAUGHS), "alias"),
    "prompt on stdin": (sayso("run", "-"), "4 MB"),
    "command file: prompt": (
        raising(lambda: Template("$1 " * 9999, {}, {}).filled(_BIG, str)),
        "1,000,000",
    ),
    "command file: commands": (raising(lambda: Template("!`a`\n" * 9999, {}, {})), "20 commands"),
    "schedule": (sayso("cron", "add", "a", "--cron", "1," * 50_000), "200 characters"),
    "interval": (sayso("cron", "add", "a", "--every", "999999999d"), "a year"),
    "HEARTBEAT.md": (
        raising(lambda: heartbeat_prompt(Path.cwd(), ()), {"HEARTBEAT.md": HUGE}),
        "64 kB",
    ),
    "vault: value": (raising(partial(_fill_vault, 1, _BIG)), "32 kB"),
    "tool: edits": (
        tool("edit_file", {"a": "b"}, path="a", edits=[{"old_text": "b", "new_text": "c"}] * 9999),
        "200 edits",
    ),
}
HEAVY: dict[str, tuple[Feed | Turn, str]] = {
    "vault: entries": (raising(partial(_fill_vault, 201, "a value")), "200 entries"),
    "stream: event": (Turn(lambda: raw(b"data: " + b"a" * 40 * MB)), "32 MB"),
    "stream: endless": (Turn(lambda: raw(*[chunk() | {"a": _BIG}] * 2000)), "128 MB"),
    "stream: nesting": (Turn(lambda: raw("[" * MB)), "protocol"),
    "arguments: nesting": (
        Turn(lambda: reply(raw_call("grep", '{"a":' * 99 + "1" + "}" * 99))),
        "64",
    ),
    "AGENTS.md": (Turn(_DONE, {"AGENTS.md": HUGE}), "1 MB"),
    "agent: size": (Turn(_DONE, {".sayso/agents/a.md": HUGE}), "1 MB"),
    "agents": (Turn(_DONE, _many(".sayso/agents/a{}.md", 1500)), "first 1000"),
    "command file: size": (Turn(_DONE, {".sayso/commands/a.md": HUGE}), "1 MB"),
    "command files": (Turn(_DONE, _many(".sayso/commands/a{}.md", 1500)), "first 1000"),
    "skills": (Turn(_DONE, _many(".agents/skills/a{}/SKILL.md", 1500)), "first 1000"),
    "mentions": (Turn(_DONE, _many("a{}", 99), " ".join(_many("@a{}", 99))), "20 attachments"),
    "mentions: size": (
        Turn(_DONE, _many("a{}", 4, ("b" * 999 + "\n") * 90), "@a0 @a1 @a2 @a3"),
        "200,000",
    ),
    "tool: file size": (
        tool("edit_file", {"a": HUGE}, path="a", old_text="b", new_text=""),
        "64 MB",
    ),
    "tool: pixels": (Turn(_large_picture), "80,000,000 pixels"),
    "tool: grep": (tool("grep", pattern=_BIG), "10,000 characters"),
    "tool: grep repeats": (tool("grep", pattern="((a{999}){999}){999}"), "Bad pattern"),
    "tool: glob": (tool("glob", pattern="{a,b}" * 1000), "256 alternatives"),
    "tool: path": (tool("read_file", path="a/" * 500_000), "4,096"),
    "tool: exec": (tool("exec", command=_BIG), "100,000 bytes"),
    "tool: todo": (tool("todo", items=[{"text": "a"}] * 50_000), "50 items"),
    "tool: todo item": (tool("todo", items=[{"text": _BIG}]), "300 characters"),
    "tool: question": (tool("ask_user", question=_BIG), "4000 characters"),
    "tool: options": (tool("ask_user", question="a", options=["a"] * 50_000), "at most 9"),
    "tool: option": (tool("ask_user", question="a", options=[_BIG, "b"]), "300 characters"),
    "tool: attach": (tool("attach", {"a": HUGE}, path="a"), "20 MB"),
    "tool: attachments": (
        Turn(lambda: reply(*(call("attach", path=n) for n in _many("a{}", 11))), _many("a{}", 11)),
        "10 files",
    ),
    "tool: memory": (tool("memory", action="put", key="a", content=_BIG), "16 kB"),
    "tool: tags": (
        tool("memory", action="put", key="a", content="b", tags=[*_many("a{}", 9999)]),
        "16 tags",
    ),
    "tool: kb": (tool("kb", action="store", topic="a", title="b", content=_BIG), "128 kB"),
    "tool: skill": (
        tool("skill", action="create", name="a", description="b", body=_BIG),
        "100,000",
    ),
    "tool: job message": (tool("cron", **_JOB | {"message": _BIG}), "20000 characters"),
    "tool: jobs": (
        Turn(
            lambda: reply(
                *(call("cron", **_JOB | {"name": n}) for n in _many("a{}", 101)), piece=MB
            )
        ),
        "100 jobs",
    ),
    "tool: address": (tool("web_fetch", url=_URL + _BIG), "8,000 characters"),
    "tool: body": (tool("http_request", url=_URL, method="POST", body=_BIG * 8), "1 MB"),
    "tool: headers": (tool("http_request", url=_URL, headers={"a": _BIG}), "16,000 characters"),
    "tool: query": (tool("web_search", query=_BIG), "400 characters"),
    "tool: browser": (tool("browser", action="evaluate", expression=_BIG), "100,000 characters"),
    "tool: worker's task": (tool("code_with_agent", agent="claude", task=_BIG), "50,000 bytes"),
    "tool: team": (
        tool("code_with_team", jobs=[{"agent": "claude", "task": "a"}] * 9999),
        "8 jobs",
    ),
}
CASES = LIGHT | HEAVY
