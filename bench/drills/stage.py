"""Where the drills play: real sessions with every feature, in forks that can be disturbed.

The model is a script, and the user approves everything.
"""

import functools
import importlib.metadata
import os
import pickle
import signal
import sys
import tempfile
import traceback
from concurrent.futures import Future
from contextlib import closing, contextmanager
from pathlib import Path

from sayso.agent import events
from sayso.agent.log.session import read_events
from sayso.agent.messages import Reply, Text, ToolCall
from sayso.agent.review.requests import Verdict
from sayso.agent.settings import DraftSettings
from sayso.app.models.opening import ConfiguredModel
from sayso.session.options import Options
from sayso.session.settings import ModelFacts, Settings
from sayso.session.stored import new_session_path, session_paths
from sayso.workspace.cancel import CancelToken
from sayso.workspace.errors import SaysoError

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))

from support.sessions.opening import open_runtime

OPERATIONS = ("open", "os.", "fcntl.", "sqlite3.", "subprocess.", "shutil.", "drill.")

# Every start looks for plugins, which here would be a fifth of the work.
importlib.metadata.entry_points = functools.cache(importlib.metadata.entry_points)


def call(name, /, **arguments):
    return ToolCall("", name, arguments)


def approve(request):
    answer = Future()
    answer.set_result(Verdict("approve"))
    return answer


class Script:
    name = "scripted/model"

    def __init__(self):
        self.replies = []

    def complete(self, request, on_delta, cancel):
        for _ in range(10):
            sys.audit("drill.delta")
            on_delta("text", "word ")
        return self.replies.pop(0) if self.replies else Reply((Text("word " * 10),))


class Stage:
    """A project, a home and a folder for temporary files, which this process now uses."""

    def __init__(self, root, backend="auto"):
        self.settings = Settings(drafts=DraftSettings(backend=backend))
        self.project = (root / "project").resolve()
        for name in ("project", "home", "tmp"):
            (root / name).mkdir(parents=True, exist_ok=True)
        tempfile.tempdir = os.path.realpath(root / "tmp")
        os.environ.update(
            HOME=str(root / "home"),
            SAYSO_HOME=os.path.realpath(root / "home/sayso"),
            TMPDIR=tempfile.tempdir,
            PYTHON_KEYRING_BACKEND="keyring.backends.fail.Keyring",
        )
        os.chdir(self.project)

    @contextmanager
    def session(self, path=None):
        path = path or next(iter(session_paths(self.project)), new_session_path(self.project))
        model = ConfiguredModel(
            Script(), ModelFacts(context_window=200_000, input_price=0, output_price=0)
        )
        options = Options(self.project, mode="auto")
        with closing(open_runtime(options, self.settings, model, path, approve)) as runtime:
            yield runtime
            runtime.session.ensure_stored()

    def logged(self, kind=events.Event):
        logs = reversed(session_paths(self.project))
        return [event for log in logs for event in read_events(log) if isinstance(event, kind)]


def turn(runtime, *calls):
    """Raises what the user would be shown if the turn or a call fails."""
    runtime.model.provider.replies = [Reply(calls)] if calls else []
    start = len(runtime.session.events)
    runtime.agent.queue(events.PromptSubmitted("Go."))
    ended = runtime.agent.run_turn(CancelToken())
    for event in runtime.session.events[start:]:
        if isinstance(event, events.CallFinished) and (event.is_error or event.trouble):
            raise SaysoError(event.text)
    if ended.outcome != "finished":
        raise SaysoError(str(ended))


def at_operation(number, action):
    """Call `action` just before that operation of this process. Returns the running count."""
    count = [0]

    def hook(event, _):
        if event.startswith(OPERATIONS):
            count[0] += 1
            if count[0] == number:
                action()

    def audited(function):
        return lambda *arguments: sys.audit("drill.write") or function(*arguments)

    os.write, os.fsync = audited(os.write), audited(os.fsync)
    sys.addaudithook(hook)
    return count


def start(work):
    """Run `work` in a fork. Gives its id, and what waits for its result: None if it was killed.

    What `work` raises is its result.
    """
    reading, writing = os.pipe()
    if not (pid := os.fork()):
        try:
            try:
                result = work()
            except BaseException:
                result = RuntimeError(traceback.format_exc(-4))
            with open(writing, "wb") as pipe:
                pickle.dump(result, pipe)
        finally:
            os._exit(0)
    os.close(writing)

    def wait():
        with open(reading, "rb") as pipe:
            data = pipe.read()
        if status := os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]):
            return None if status == -signal.SIGKILL else RuntimeError(f"exit status {status}")
        return pickle.loads(data)

    return pid, wait


def forked(work):
    return start(work)[1]()
