"""Resuming a long session: how soon its last reply shows, it is open, and the next reply comes.

python bench/resume.py
"""

import os
import tempfile
from contextlib import closing
from pathlib import Path

from on_screen import PROSE, Screen, model

from sayso.agent import events as ev
from sayso.agent.log.session import Session
from sayso.agent.messages import Reply, Text, ToolCall
from sayso.session.stored import new_session_path

TURNS = (1, 100, 1000, 10_000)
CONFIG = '[models."anthropic/{}"]\ncontext_window = 100_000_000\n'


def turn(number, last):
    made = ToolCall(f"call{number}", "read_file", {"path": f"module{number}.py"})
    return [
        ev.PromptSubmitted(f"Look at module {number}."),
        ev.ReplyReceived(Reply((made,)), "model"),
        ev.CallStarted(made.id, made.name, made.arguments),
        ev.CallFinished(made.id, "a line of the file\n" * 100, "100 lines"),
        ev.ReplyReceived(Reply((Text(PROSE * 3 + "TheLastWord" * last),)), "model"),
        ev.TurnEnded("finished"),
    ]


def measure(turns):
    with (
        model(lambda server: server.script("TheNextWord")) as flags,
        tempfile.TemporaryDirectory() as folder,
    ):
        (home := Path(folder, "home")).mkdir()
        name = flags[flags.index("--model") + 1].partition("/")[2]
        (home / "config.toml").write_text(CONFIG.format(name))
        os.environ["SAYSO_HOME"] = str(home)
        project = Path(folder, "project").resolve()
        with closing(Session.open(log := new_session_path(project), project)) as session:
            for number in range(1, turns + 1):
                for event in turn(number, number == turns):
                    session.emit(event)
        size = log.stat().st_size / 1e6
        with Screen(folder, *flags, "--continue") as screen:
            shown = screen.sees("TheLastWord")
            opened, memory = screen.sees("commands"), screen.memory()  # The status line's hint.
            screen.type("go\r")
            answered = screen.sees("TheNextWord")
        print(
            f"{turns:6,} turns, {size:4.1f} MB: shown in {shown:.2f} s,"
            f" open in {opened:.2f} s, {memory};"
            f" the next reply {answered - opened:.2f} s later"
        )


if __name__ == "__main__":
    for turns in TURNS:
        measure(turns)
