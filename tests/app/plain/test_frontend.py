"""The real program, on terminals and on a pipe."""

import os
import subprocess
import sys
import threading

import pytest

from support.model_server import ModelServer, call, cut, held, stalled
from support.programs import missing
from support.sayso import SAYSO, run_sayso
from support.terminal import Terminal

WRITE = call("write_file", path="a.txt", content="new\n")


@pytest.mark.parametrize("term", ["xterm-256color", "dumb"])
def test_typing_ahead_answers_nothing_and_ctrl_c_interrupts(project, server, term):
    go = threading.Event()
    server.script(held(WRITE, go), "Written.", stalled("Half a reply "))
    command = [*SAYSO, "--plain", *server.flags("chat"), "Go"]
    with Terminal(command, project, (100, 50), {"TERM": term}) as terminal:
        terminal.until(server.holding.is_set)
        terminal.type("y\rand th")
        terminal.sees("Queued")
        go.set()
        terminal.sees("Approve?")
        assert "+new" in terminal.text and not (project / "a.txt").exists()
        terminal.type("y\r")
        terminal.sees("> and th")
        assert (project / "a.txt").read_text() == "new\n"
        terminal.type("en\r")
        terminal.sees("Half a reply")
        terminal.type("\x03")
        terminal.sees("Interrupted.")
        terminal.type("!echo $((6 * 7))th\r")
        terminal.until(lambda: "\n>" in terminal.text.partition("42th")[2])
        terminal.type("/quit\r")
        assert terminal.ended() == 0 and terminal.modes == terminal.modes_at_start
    assert {"y", "and then"} <= set(server.prompts())
    assert (b"\x1b" in terminal.output) == (term != "dumb")


def test_a_pipe_sends_a_prompt_a_line_grants_nothing_and_loads_no_textual(project, server):
    (project / ".sayso").mkdir()
    (project / ".sayso/config.toml").write_text('mode = "auto"')
    server.script(WRITE, "Refused \x1b[2J then.", WRITE, "Written.")
    result = run_sayso(
        project,
        "--plain",
        *server.flags("chat"),
        stdin="\ufeffGo\r\n\r\n/mode edits\ry",
        env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"},
    )
    assert result.returncode == 0 and "textual" not in result.stderr
    assert result.stdout.count("Not answered, since the input ended") == 2
    assert "Refused ␛[2J then." in result.stdout
    assert "Changed: a.txt (+1 -0, new file)\n@@ line 1\n+new" in result.stdout
    assert "rejected" in server.results()[0] and (project / "a.txt").exists()


def test_a_memory_has_a_short_name_and_a_fork_says_how_to_go_back(project, server, home):
    put = {"action": "put", "key": "tests", "content": "Run make."}
    server.script(call("memory", **put), call("memory", **put, scope="user"), "Noted.")
    flags = *server.flags("chat"), "--mode=auto"
    said = run_sayso(project, "--plain", *flags, stdin="Go\n/fork\n/diff").stdout
    assert "Changed: (project) memory/tests.md" in said and str(home) not in said
    assert "Changed: (user) memory/tests.md" in said and "To go back: /resume" in said


@pytest.mark.parametrize("word", ["exit", "/exit", " :q "])
def test_a_lone_exit_leaves_and_is_not_sent(project, server, word):
    server.script("It is 0.", "Too late.")
    typed = f"exit status?\n/doctor\n{word}\nMore"
    result = run_sayso(project, "--plain", *server.flags("chat"), stdin=typed)
    assert server.prompts() == ["exit status?"]
    assert "Run `sayso doctor`" in result.stdout + result.stderr


def test_short_flags_go_on_with_a_session_and_leave_a_prompt_alone(project, server):
    server.script("One.", "Two.")
    flags = ["-m" if flag == "--model" else flag for flag in server.flags("chat")]
    run_sayso(project, "run", *flags, "-r is broken")
    run_sayso(project, "-p", "-c", *flags, "Still?")
    assert "-r is broken" in str(server.requests[1])
    with Terminal([*SAYSO, "--plain", *flags, "-r"], project, (100, 50)) as terminal:
        terminal.sees("Resume a session")
        terminal.sees("-r is broken")


@pytest.mark.parametrize("words", [["help"], ["help", "diff"], ["version"], ["-v"]])
def test_help_and_version_are_no_prompts(cli, words):
    flag = "--help" if words[0] == "help" else "--version"
    assert cli(*words).out == cli(*words[1:], flag).out != ""


def test_a_mistyped_command_is_not_sent_to_the_model(project):
    with Terminal([*SAYSO, "doctr"], project) as terminal:
        terminal.sees("Did you mean `sayso doctor`?")
    with Terminal([*SAYSO, "--", "doctr"], project, (100, 50), {"TERM": "dumb"}) as terminal:
        terminal.sees("Number, or Enter")


@pytest.mark.parametrize("words", ["run Go >&-", "run Go 2>&-", "--plain Go <&-"])
def test_a_closed_stream_counts_as_an_empty_one(project, server, words):
    server.script("Done.")
    command = ["sh", "-c", f'"$@" {words}', "sh", *SAYSO, *server.flags("chat")]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True, check=False)
    assert (done.returncode, server.prompts()) == (0, ["Go"]), done.stderr


def test_a_full_disk_behind_stdout_is_one_plain_failure(project):
    if not os.path.exists("/dev/full"):
        missing("There is no /dev/full")
    command = ["sh", "-c", 'unset PYTHONUNBUFFERED; "$@" >/dev/full', "sh", *SAYSO, "--help"]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True, check=False)
    assert done.returncode == 1 and done.stderr.count("No space left") == 1


def test_a_rejection_is_told_without_the_words_that_are_for_the_model(project, server):
    server.script(WRITE, "Very well.")
    with Terminal([*SAYSO, "--plain", *server.flags("chat"), "Go"], project, (100, 50)) as terminal:
        terminal.sees("Approve?")
        terminal.type("n\r")
        terminal.sees("Very well.")
        assert "Rejected: write_file" in terminal.text and "The user" not in terminal.text


def test_the_first_run_asks_by_numbers_and_hides_the_key(project):
    with Terminal([*SAYSO, "Hi"], project, (100, 50), {"TERM": "dumb"}) as terminal:
        terminal.sees("Number, or Enter")
        terminal.type("1\r")
        terminal.until(lambda: terminal.text.count("Number, or Enter") == 2)
        terminal.type("1\r")
        terminal.sees("Key, or Enter")
        terminal.type("sk-hush\x03")
        assert terminal.ended() == 130 and terminal.modes == terminal.modes_at_start
    assert b"hush" not in terminal.output


def answer(terminal, *steps):
    """Each step is the words of a prompt, and what to type at it."""
    for words, typed in steps:
        terminal.until(lambda w=words: w.encode() in terminal.output.rpartition(b"\n")[2])
        before = terminal.output.count(b"\n")
        terminal.type(f"{typed}\r")
        terminal.until(lambda n=before: terminal.output.count(b"\n") > n)


def test_model_takes_an_address_and_a_key(project, server):
    program = (
        "from sayso.providers.local.discovery import USUAL_PORTS; USUAL_PORTS.clear(); "
        "from sayso.app.cli import main; main()"
    )
    command = [sys.executable, "-c", program, "--plain", *server.flags("chat")]
    with (
        ModelServer(key="sk-hush") as other,
        Terminal(command, project, (100, 80), {"TERM": "dumb"}) as terminal,
    ):
        other.script("From the other.")
        answer(terminal, ("> ", "/model"), *[("Number, or", "2")] * 3, ("Answer, or", other.url))
        answer(terminal, ("Key, or", "sk-hush"), ("Number, or", "1"), ("> ", "Hi"))
        terminal.sees("From the other.")
    assert b"hush" not in terminal.output


def test_a_draft_is_commented_on_edited_and_kept(project, server, tmp_path):
    (editor := tmp_path / "editor").write_text('#!/bin/sh\nfor f; do :; done; echo mine >> "$f"')
    editor.chmod(0o755)
    (project / "f").write_text("a\n1\n2\n3\n4\nb\n")
    edits = [{"old_text": letter, "new_text": letter.upper()} for letter in "ab"]
    near = call("edit_file", path="f", old_text="1\n2\n3\n5", new_text="")
    server.script(near, call("edit_file", path="f", edits=edits), "Drafted.", "Noted.")
    command = [*SAYSO, "--plain", "--mode", "draft", *server.flags("chat"), "Go"]
    with Terminal(command, project, (200, 90), {"TERM": "dumb", "EDITOR": str(editor)}) as terminal:
        for question, answer in [
            ("Keep?", "c"),
            ("Comment, or", "why?"),
            ("with your answer", "e"),
            ("+mine", "y"),
        ]:
            terminal.sees(question)
            terminal.until(lambda: terminal.text.rstrip().endswith(("help)", "none:")))
            terminal.type(f"{answer}\r")
        terminal.sees("Noted.")
        assert "The nearest text" in terminal.text and "␊" not in terminal.text
    assert (project / "f").read_text() == "A\n1\n2\n3\n4\nB\nmine\n"
    assert "comment on f: why?" in "".join(server.prompts())


@pytest.mark.parametrize("words", [["--plain"], ["run"]])
def test_a_call_is_named_by_its_file_whichever_argument_comes_first(project, server, words):
    server.script(call("write_file", content="new\n", path="a.txt"), "Written.")
    result = run_sayso(project, *words, "--mode", "edits", *server.flags("chat"), "Go")
    assert "write_file a.txt" in result.stdout + result.stderr


def test_a_job_a_retry_and_a_compaction_are_told_without_noise(project, server):
    job = call("exec", command="sleep 60", run_in_background=True)
    server.script(job, cut("Half"), "Started.", "More.", "A summary.")
    flags = "--plain", "--mode", "auto", *server.flags("chat")
    told = run_sayso(project, *flags, stdin="Go\nOn\n/compact\n").stdout
    assert "Started job 1" in told and "use_tool" not in told
    assert "Starting again" in told and " 1 seconds" not in told
    assert "compacting" in told and "\n\n" not in told


@pytest.mark.parametrize("term", ["xterm-256color", "dumb"])
def test_a_paste_during_a_turn_is_one_prompt_and_runs_nothing(project, server, term):
    go = threading.Event()
    server.script(held("Wait.", go), stalled("Read. "))
    command = [*SAYSO, "--plain", *server.flags("chat"), "Go"]
    with Terminal(command, project, (100, 50), {"TERM": term}) as terminal:
        terminal.until(server.holding.is_set)
        terminal.type("My .gitignore:\r!touch ran\r\r/quit\r")
        terminal.sees("Queued")
        go.set()
        terminal.sees("Read.")
        terminal.type("\x03")
        terminal.sees("\nInterrupted.")
    assert server.prompts()[-1] == "My .gitignore:\n!touch ran\n\n/quit"
    assert not (project / "ran").exists()
