"""One story through every front end: a user's command with a mention, a prompt that is queued
meanwhile, an approval, and an interrupt. Each front end plays the parts that it has."""

import asyncio
import contextlib
import json
import signal
import subprocess
import threading
from concurrent.futures import Future

import pytest
from acp import schema

from sayso import sdk
from sayso.agent.events import TurnEnded
from sayso.agent.log.session import read_events
from sayso.session.stored import session_paths
from sayso.workspace.cancel import in_background
from support.editor import Editor
from support.model_server import call, held, stalled
from support.sayso import SAYSO, run_sayso
from support.servers.chat import TOKEN, DiscordServer
from support.sessions.serving import serving
from support.terminal import Terminal
from support.waiting import PATIENCE, until

USER = 7
COMMAND = "/fix @notes.txt"


class User:
    """Someone at a front end. `open` sends the first prompt."""

    expands = True
    queued_prompt_joins = None
    """ "this turn" or "the next"; None where no second prompt can be sent."""
    approve = None

    def __init__(self, project, server, stack):
        self.project, self.server, self.stack = project, server, stack
        self.flags = server.flags("chat")

    def outcomes(self):
        events = (e for path in session_paths(self.project) for e in read_events(path))
        return [event.outcome for event in events if isinstance(event, TurnEnded)]


class AtScreen(User):
    queued_prompt_joins = "this turn"
    arguments, queued, asking, yes, stop = (), "queued: ", "+ fixed", "y", "\x1b"

    def open(self, text):
        command = [*SAYSO, *self.arguments, *self.flags, text]
        self.terminal = self.stack.enter_context(Terminal(command, self.project, (100, 40)))

    def until(self, condition):
        return self.terminal.until(condition)

    def send(self, text):
        self.terminal.type(f"{text}\r")
        self.terminal.sees(self.queued)

    def approve(self):
        self.terminal.sees(self.asking)
        # The modal takes no key until there has been a pause in the typing.
        self.terminal.until(lambda: "y approve" in " ".join(self.terminal.text.split()))
        self.terminal.read(1)
        self.terminal.type(self.yes)

    def interrupt(self):
        self.terminal.type(self.stop)


class InPlainMode(AtScreen):
    arguments, queued, asking, yes, stop = ("--plain",), "Queued", "Approve?", "y\r", "\x03"

    def approve(self):
        self.terminal.sees(self.asking)
        self.terminal.type(self.yes)


class InEditor(User):
    queued_prompt_joins = "the next"

    def open(self, text):
        ready, done, self.approved = Future(), threading.Event(), threading.Event()

        async def story(editor):
            await editor.new()
            editor.answers.append(self._answer)
            ready.set_result((editor, asyncio.get_running_loop()))
            await asyncio.to_thread(done.wait)

        playing = in_background(lambda: Editor.play(self.project, self.flags, story), "editor")
        self.stack.callback(playing.result, PATIENCE)
        self.stack.callback(done.set)
        self.editor, self.loop = ready.result(PATIENCE)
        self.send(text)

    async def _answer(self):
        await asyncio.to_thread(self.approved.wait, PATIENCE)
        return "approve"

    def send(self, text):
        asyncio.run_coroutine_threadsafe(
            self.editor.say(schema.TextContentBlock(text=text)), self.loop
        )

    def approve(self):
        until(lambda: self.editor.requests)
        self.approved.set()

    def interrupt(self):
        cancel = self.editor.agent.cancel(session_id=self.editor.session)
        asyncio.run_coroutine_threadsafe(cancel, self.loop)


class InChat(User):
    queued_prompt_joins = "the next"

    def open(self, text):
        self.chat = self.stack.enter_context(DiscordServer())
        self.stack.enter_context(pytest.MonkeyPatch.context()).setenv("DISCORD_BOT_TOKEN", TOKEN)
        table = f'[chat.discord]\nusers = [{USER}]\nbase_url = "{self.chat.url}"\nmode = "ask"'
        self.configure(table)
        self.stack.enter_context(serving(self.project, self.server))
        self.chat.write(USER, text)

    def send(self, text):
        self.chat.write(USER, text)
        self.chat.message("Queued")

    def approve(self):
        self.chat.press(USER, self.chat.request(), "Approve")

    def interrupt(self):
        self.chat.write(USER, "/stop")


class InScript(User):
    def arguments(self, text):
        return "run", *self.flags, "--allow", "write_file", text

    def open(self, text):
        process = subprocess.Popen([*SAYSO, *self.arguments(text)], cwd=self.project)
        self.process = self.stack.enter_context(process)
        self.stack.callback(process.kill)

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)


class ByJob(InScript):
    def arguments(self, text):
        job = ("cron", "add", text, "--name", "fix", "--every", "1h", "--mode", "edits", "--yes")
        made = run_sayso(self.project, *job, *self.flags)
        assert made.returncode == 0, made.stderr
        return "cron", "run", "fix"


class InProgram(User):
    expands = False

    def open(self, text):
        self.events, self.cancel = [], sdk.CancelToken()
        self.asked, self.approved = threading.Event(), threading.Event()
        choice = self.server.choice("chat")
        options = {
            "model": sdk.model(choice["name"], base_url=choice["base_url"], api="chat"),
            "workspace": sdk.DirectoryWorkspace(self.project, allow=["read", "create"]),
            "tools": [sdk.builtin("write_file")],
            "approve": lambda _: self.asked.set() or self.approved.wait(PATIENCE),
            "on_event": self.events.append,
        }
        in_background(lambda: sdk.agent(text, cancel=self.cancel, **options), "program")
        self.stack.callback(self.cancel.cancel)

    def approve(self):
        assert self.asked.wait(PATIENCE)
        self.approved.set()

    def interrupt(self):
        self.cancel.cancel()

    def outcomes(self):
        return [event.outcome for event in self.events if isinstance(event, TurnEnded)]


@pytest.mark.parametrize(
    "kind", [AtScreen, InPlainMode, InEditor, InChat, InScript, ByJob, InProgram]
)
def test_a_command_a_queued_prompt_an_approval_and_an_interrupt(kind, project, server, configure):
    (project / ".sayso/commands").mkdir(parents=True)
    (project / ".sayso/commands/fix.md").write_text("Fix what $ARGUMENTS describes.")
    (project / "notes.txt").write_text("The sky is green.\n")
    go, two_turns = threading.Event(), kind.queued_prompt_joins == "the next"
    write = call("write_file", path="sky.txt", content="fixed\n")
    server.script(held(write, go), *["Fixed."] * two_turns, stalled("Half a reply "))

    with contextlib.ExitStack() as stack:
        user = kind(project, server, stack)
        user.configure, wait = configure, getattr(user, "until", until)
        user.open(COMMAND)
        wait(server.holding.is_set)
        first = "\n".join(server.prompts())
        assert ("Fix what @notes.txt describes." in first) == kind.expands
        assert ("The sky is green." in first) == kind.expands
        assert (COMMAND in first) != kind.expands

        if kind.queued_prompt_joins:
            user.send("Be brief.")
        server.holding.clear()
        go.set()
        if user.approve:
            assert not (project / "sky.txt").exists()
            user.approve()
        wait(server.holding.is_set)
        assert (project / "sky.txt").read_text() == "fixed\n"
        assert ("Be brief." in server.prompts()) == bool(kind.queued_prompt_joins)

        user.interrupt()
        wait(lambda: "interrupted" in user.outcomes())
        assert user.outcomes() == ["finished"] * two_turns + ["interrupted"]


def test_a_script_or_a_chat_cannot_lift_its_limits_with_a_slash_command(cli, server, project):
    server.script(call("write_file", path="a", content=""), "No.")
    assert cli("run", *server.flags(), "/mode auto").status == 0
    assert "/mode auto" in server.prompts() and not (project / "a").exists()


def test_piped_text_stays_text_as_the_argument_of_a_command(project, server):
    (project / ".sayso/commands").mkdir(parents=True)
    (project / ".sayso/commands/look.md").write_text("Review $ARGUMENTS")
    (project / ".env").write_text("KEY=hunter2")
    server.script("Fine.")
    run_sayso(project, "run", *server.flags(), "/look", "-", stdin="+# see @.env")
    assert server.prompts() == ["Review +# see @.env"]


def test_a_command_that_cannot_make_its_prompt_fails_the_run(cli, server, project):
    (project / ".sayso/commands").mkdir(parents=True)
    (project / ".sayso/commands/look.md").write_text("Review !`touch a`")
    ran = cli("run", *server.flags(), "--output", "json", "/look")
    assert ran.status == 1 and json.loads(ran.out)["outcome"] == "failed"
    assert not server.requests and not (project / "a").exists()
