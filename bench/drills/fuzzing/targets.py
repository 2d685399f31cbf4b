"""One function for each kind of input. It returns whether sayso accepted the case."""

import json
import os
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from itertools import chain, count
from pathlib import Path
from random import Random

import tomlkit
import yaml

from sayso.agent import events as ev
from sayso.agent.calls.toolbox import name_of
from sayso.agent.log.session import event_line, header_line, read_events
from sayso.agent.messages import Usage
from sayso.agent.policy import Policy
from sayso.agent.review.requests import Action, Question, Verdict
from sayso.agent.state import Retries
from sayso.app.config.files import all_settings
from sayso.app.config.theme_files import read_themes
from sayso.app.models.opening import open_model
from sayso.app.terminal.export import as_markdown
from sayso.app.terminal.review_lines import request_lines
from sayso.session.options import Options
from sayso.session.stored import new_session_path
from sayso.tools.memory.notes import note_bytes, parse_note
from sayso.tools.workers.streams import STREAMS as WORKERS
from sayso.widgets.conversation.entries import ReplyEntry
from sayso.workspace.cancel import CancelToken
from sayso.workspace.errors import SaysoError
from sayso.workspace.files.guard import PathGuard
from sayso.workspace.folders import config_file, config_folder
from sayso.workspace.processes.command import Command
from sayso.workspace.processes.output import Terminal
from support import desk
from support.model.steps import as_step
from support.model.streams import STREAMS, error_body, frame
from support.model_server import PROTOCOLS, ModelServer, call, failure, raw, raw_call, reply
from support.sayso import Tui
from support.sessions.opening import open_runtime

from . import mutate, samples
from .screens import PALETTE, Fault, check, check_foreseen, check_rows, paint, sayso, show

RECORDED = Path(__file__).parents[3] / "tests/tools/workers/recorded"
_SERVICE = "https://a.invalid"
EVERY_TOOL = {
    "heartbeat": {"every_seconds": 3600},
    "tools": {
        "restrict_to_workspace": True,
        "web": {
            "brave_api_key": "stand-in",
            "brave_base_url": _SERVICE,
            "firecrawl_api_key": "stand-in",
            "firecrawl_base_url": _SERVICE,
        },
    },
}


class Model(ModelServer):
    """Takes any history, as a spoilt signature comes back in it. Sub-agents only say "Done"."""

    def step_for(self, protocol, body):
        self.requests.clear(), self.headers.clear()
        is_main = self._steps and "Go on." in json.dumps(body)
        return as_step(self._steps.popleft() if is_main else "Done.")

    def script(self, *steps):
        self._steps.clear()
        super().script(*steps)


def _answer(request) -> Future:
    """Approves all but commands."""
    check("\n".join(request_lines(request)), "a request")
    future = Future()
    refuses = isinstance(request.subject, Command | Question)
    future.set_result(Verdict("reject" if refuses else "approve"))
    return future


@contextmanager
def session(model: Model, protocol: str = "chat", path: Path | None = None, **settings):
    choice = model.choice(protocol)
    options, settings = Options(model=choice.pop("name"), **choice), all_settings()(**settings)
    path = path or new_session_path(options.project)
    with ExitStack() as stack:
        opened = stack.enter_context(closing(open_model(options, settings)))
        runtime = stack.enter_context(
            closing(open_runtime(options, settings, opened, path, _answer))
        )
        runtime.agent.retries = Retries(attempts=1)
        yield runtime
    if path.exists() and not runtime.session.warnings and None in read_events(path):
        raise Fault("sayso cannot read its own log")


def _turn(runtime, rng: Random) -> list[ev.Event]:
    events = []
    runtime.session.listen(events.append)
    runtime.agent.queue(ev.PromptSubmitted("Go on."))
    runtime.agent.run_turn(CancelToken())
    for event in events:
        if isinstance(event, ev.CallFinished) and event.is_error:
            check_foreseen(event.text)
    show(events, runtime.workspace, rng.randint(20, 120))
    return events


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def _file(rng: Random, valid, dump) -> bytes:
    if rng.random() < 0.6:
        with suppress(ValueError, TypeError):  # TOML has no null.
            return dump(mutate.value(rng, valid)).encode(errors="surrogatepass")
    return mutate.data(rng, dump(valid))


def _lines(rng: Random, records: list) -> list[bytes]:
    lines = [json.dumps(record).encode() for record in mutate.value(rng, records)]
    if lines and rng.random() < 0.2:
        at = rng.randrange(len(lines))
        lines[at] = mutate.data(rng, lines[at].decode())
    return lines


def rules(rng: Random, model: Model) -> bool:
    kind = rng.choice(["allow", "deny", "deny_patterns", "allow_patterns", "block_paths", "line"])
    valid = {"allow": samples.RULES, "deny": samples.RULES, "line": samples.LINES}
    spoil = mutate.argument if kind == "block_paths" else mutate.text
    text, project = spoil(rng, rng.choice(valid.get(kind, samples.PATTERNS))), Path.cwd()
    try:
        guard = PathGuard(project, block_paths=[text] * (kind == "block_paths"))
        own = {"allow": samples.RULES} if kind in ("line", "block_paths") else {kind: [text]}
        policy = Policy(guard, **own)
    except SaysoError:
        return False
    for line in [text] if kind == "line" else samples.LINES:
        policy.judge_command("exec", Command(line, project))
    policy.judge_action("web_fetch", Action("Fetch", "", "b.a.invalid"))
    guard.objection(project / "src/a.py")
    return True


def model_streams(rng: Random, model: Model) -> bool:
    protocol, ids = rng.choice(PROTOCOLS), count()
    step = reply("It is **so**.", call("list_dir", path="src"), reasoning="Hm.", usage=(9, 2, 1))
    events = [event for event, _ in STREAMS[protocol](step, lambda kind: f"{kind}_{next(ids)}")]
    if (roll := rng.random()) < 0.15:
        status = rng.choice([400, 401, 404, 413, 429, 500])
        step = failure(status, body=mutate.value(rng, error_body(protocol, status, "No.", "a")))
    elif roll < 0.3:
        step = raw(mutate.data(rng, b"".join(map(frame, events)).decode()))
    else:
        step = raw(
            *(
                b"data: %s\n\n" % line.replace(b'"[DONE]"', b"[DONE]")
                for line in _lines(rng, events)
            )
        )
    model.script(step)
    with session(model, protocol) as runtime:
        return _turn(runtime, rng)[-1].outcome == "finished"


def tool_arguments(rng: Random, model: Model) -> bool:
    name = rng.choice([*samples.CALLS])
    valid = samples.CALLS[name]
    earlier = [call("read_file", path="src/a.py")]
    if name in ("memory", "kb", "skill", "cron") and rng.random() < 0.5:
        earlier = [call(name, **valid[0])]
    elif name == "check_subagents":
        earlier = [call("spawn", task="Look.")]
    spoilt = json.dumps(mutate.value(rng, rng.choice(valid)))
    spoilt = mutate.text(rng, spoilt) if rng.random() < 0.05 else spoilt
    model.script(reply(*earlier, raw_call(name, spoilt), piece=10_000))
    with session(model, **EVERY_TOOL) as runtime:
        for tool in runtime.agent.tools.declared():
            given = samples.CALLS[name_of(tool)]  # A new tool needs a sample.
            if given is valid and {*chain(*given)} - {*tool.spec.input_schema["properties"]}:
                raise Fault(f"a sample of {name} does not fit its schema")
        events = _turn(runtime, rng)
    results = [e for e in events if isinstance(e, ev.CallFinished) and e.agent == ev.MAIN]
    if len(results) != 2:
        raise Fault(f"two calls got {len(results)} results")
    return not results[1].is_error


def worker_streams(rng: Random, model: Model) -> bool:
    path, events = rng.choice(sorted(RECORDED.glob("*.jsonl"))), []
    stream = WORKERS[path.stem.partition("-")[0]]("worker", events.append)
    with suppress(SaysoError):
        for line in _lines(rng, [*map(json.loads, path.read_bytes().splitlines())]):
            stream.take(line)
    stream.end()
    show(events, None, rng.randint(20, 120))
    return stream.complete


def _spoilt_log(rng: Random) -> Path:
    events = [
        ev.AgentStarted("Be brief.", ()),
        *desk.session(),
        ev.SubagentSpawned(ev.MAIN, "look", agent="a1"),
        ev.TurnEnded("failed", "No.", agent="a1"),
        ev.TodosUpdated((ev.Todo("Fix it"),)),
        ev.RetryScheduled("Busy.", 1, 2, 5),
        ev.FileAttached("a.txt", "text/plain", 1, "a.txt"),
        ev.TurnEnded("finished", usage=Usage(9, 2), cost=0.1),
        ev.HistoryCompacted("Digest", "Summary", 2, 200, 900, 100),
        ev.PromptSubmitted("Again"),
        ev.ConversationRewound(1),
        ev.NoticeRaised("Note", "warning"),
    ]
    path = new_session_path(Path.cwd())
    lines = [header_line(path.stem, Path.cwd()), *map(event_line, events)]
    records = [json.loads(line.replace("/home/dev/pager", os.getcwd())) for line in lines]
    _write(path, b"\n".join(_lines(rng, records)))
    return path


def session_logs(rng: Random, model: Model) -> bool:
    path = _spoilt_log(rng)
    sayso("sessions"), sayso("undo")
    with suppress(SaysoError), session(model, rng.choice(PROTOCOLS), path) as runtime:
        paint(runtime.session.events, rng.randint(20, 120))
        as_markdown(runtime.session, runtime.workspace)
        _turn(runtime, rng)
        return not runtime.session.warnings
    return False


def front_matter(rng: Random, model: Model) -> bool:
    header = rng.choice(
        [_file(rng, samples.FIELDS, yaml.safe_dump), mutate.data(rng, samples.YAML)]
    )
    data = b"---\n%s\n---\nDo $1.\n" % header
    with suppress(SaysoError):
        note = parse_note(data)
        note_bytes(note.fields, str(note), data)
    for name in (".sayso/agents/a.md", ".sayso/commands/a.md", ".agents/skills/a/SKILL.md"):
        _write(Path(name), data)
    _write(Path("AGENTS.md"), data)
    with session(model) as runtime:
        _turn(runtime, rng)
        show([ev.NoticeRaised(warning) for warning in runtime.warnings], None, 80)
        return not runtime.warnings


def schedules(rng: Random, model: Model) -> bool:
    when, time = rng.choice(samples.SCHEDULES)
    flags = {when: time, "--name": "job", "--message": "Look."}
    spoilt = rng.choice([when] * 4 + ["--name", "--message", "--path", "--allow", "--model"])
    flags[spoilt] = mutate.argument(rng, flags.get(spoilt, "src"))
    added = sayso("cron", "add", "--yes", *(f"{flag}={text}" for flag, text in flags.items()))
    sayso("cron", "list"), sayso("cron", "show", flags["--name"])
    return added


def config(rng: Random, model: Model) -> bool:
    kind = rng.choice(["user", "user", "project", "mcp", "theme"])
    if kind == "theme":
        _write(config_folder() / "themes/a.toml", _file(rng, samples.THEME, tomlkit.dumps))
        return bool(read_themes()[0])
    if kind == "mcp":
        _write(Path(".mcp.json"), _file(rng, samples.MCP, partial(json.dumps, indent=1)))
    else:
        path = config_file() if kind == "user" else Path(".sayso/config.toml")
        _write(path, _file(rng, samples.CONFIG, tomlkit.dumps))
    sayso("trust", "--yes"), sayso("tools", "list")
    return sayso("run", "Go on.", *model.flags("chat"))


def arguments(rng: Random, model: Model) -> bool:
    words = rng.choice(samples.SUBCOMMANDS).split()
    at = rng.randrange(1, len(words))
    words[at] = mutate.argument(rng, words[at])
    return sayso(*words)


def markdown(rng: Random, model: Model) -> bool:
    text, width, answer = mutate.text(rng, samples.MARKDOWN), rng.randint(1, 120), ReplyEntry()
    answer.streaming = True
    while answer.text != text:
        answer.text = text[: len(answer.text) + rng.randint(1, len(text) // 6 + 1)]
        check_rows(answer.paint(width, PALETTE))
    answer.streaming = False
    check_rows(answer.paint(width, PALETTE))
    return True


def command_output(rng: Random, model: Model) -> bool:
    data, kept = mutate.data(rng, samples.OUTPUT), []
    terminal, size = Terminal(kept.append), rng.randint(1, len(data) + 1)
    for start in range(0, len(data) + size, size):
        terminal.feed(data[start : start + size])
    text = "".join(kept) + terminal.screen
    show(
        desk.call("exec", {}, ev.OutputStreamed("exec", text), text=text), None, rng.randint(5, 99)
    )
    return True


def whole_screen(rng: Random, model: Model) -> bool:
    """The real app resumes a spoilt log, and is asked about a spoilt edit and command."""

    def spoil(text: str) -> str:
        return mutate.text(rng, text)[:200] + rng.choice(mutate.ESCAPES[:6])

    async def story(tui: Tui) -> None:
        await tui.submit("Go on.")
        for _ in range(2000):
            await tui.pilot.pause(0.02)
            check(tui.text, "the screen")
            if getattr(tui.app.screen, "armed", False):
                await tui.press("n")
            elif not tui.app.view.controller.busy:
                return
        raise Fault("the turn does not end")

    calls = [
        call("todo", items=[{"text": spoil("Fix it"), "status": "active"}]),
        call("spawn", task=spoil("Look."), label=spoil("a")),
        call("write_file", path="b" + rng.choice(mutate.ESCAPES), content=spoil("a = 1\n")),
        call("exec", command=spoil("echo a")),
    ]
    model.script(reply(spoil(samples.MARKDOWN), *calls, reasoning=spoil("Hm.")))
    flags = [*model.flags("chat"), "--resume", _spoilt_log(rng).stem]
    Tui.play(Path.cwd(), flags, story, size=(rng.randint(60, 160), 40))
    return True
