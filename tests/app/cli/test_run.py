import json
import re
import signal
import subprocess

import pytest

from sayso.session.stored import session_paths
from support.model_server import PROTOCOLS, call, failure, reply, thought
from support.processes import running
from support.sayso import SAYSO, run_sayso
from support.waiting import until

EDIT = call("edit_file", path="a.py", old_text="1", new_text="2")


@pytest.fixture
def file(project):
    (project / "a.py").write_text("n = 1\n")
    return project / "a.py"


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_auto_mode_does_the_job_and_prints_only_the_answer(cli, server, file, protocol):
    server.script(reply("Looking.", EDIT, call("exec", command="cat a.py")), "It is 2 now.")
    ran = cli("run", *server.flags(protocol), "--mode", "auto", "Make it 2")
    assert (ran.status, ran.out) == (0, "It is 2 now.\n")
    assert "✓ edit_file a.py" in ran.err and "n = 2" in server.results()[1]


def test_with_nobody_to_ask_a_write_is_refused_and_the_run_goes_on(cli, server, file):
    server.script(reply(EDIT, call("exec", command="echo hi")), "I could not.")
    assert cli(*server.flags(), "--allow", "exec(echo *)", "run", "Go").status == 0
    refused, ran = server.results()
    assert "nobody can be asked" in json.loads(refused)["error"] and "hi" in ran
    assert file.read_text() == "n = 1\n"


def test_json_is_one_event_a_line_and_holds_all_that_the_log_does(cli, server, file, home):
    server.script(call("read_file", path="a.py"), "Done.")
    lines = cli("run", "--json", *server.flags(), "Go").out.splitlines()
    (log,) = home.glob("sayso/sessions/**/*.jsonl")
    stored = log.read_text().splitlines()
    assert [line for line in lines if line in stored] == stored
    events = [json.loads(line) for line in lines]
    assert (events[0]["version"], events[0]["id"]) == (1, log.stem)
    assert events[-1]["outcome"] == "finished"
    assert "reply_streamed" in {event["type"] for event in events}


def test_exit_statuses(cli, server):
    server.script(failure(400, "No good"), call("list_dir"))
    failed = cli("run", *server.flags(), "Go")
    assert (failed.status, failed.out) == (1, "") and "No good" in failed.err
    assert cli("run", *server.flags(), "--max-turns", 1, "Go").status == 3
    for bad in (["--max-turns", 0], ["--allow", "exec("], ["--resume", "none"], ["--model", "x/y"]):
        assert cli("run", *server.flags(), *bad, "Go").status == 2
    assert cli("run", *server.flags(), " ").status == 2
    assert len(server.requests) == 2


def test_a_dash_reads_the_prompt_from_stdin(project, server):
    server.script("Read.")
    ran = run_sayso(project, "run", *server.flags("chat"), "-", stdin="two\r\nlines\n")
    assert (ran.stdout, server.prompts()) == ("Read.\n", ["two\nlines"])


def test_saysos_own_files_are_out_of_reach(cli, server, configure):
    path = configure("# private")
    server.script(
        reply(call("read_file", path=str(path)), call("exec", command=f"cat {path}")), "Hm."
    )
    cli("run", *server.flags(), "--mode", "auto", "Go")
    assert all("blocked" in result for result in server.results())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_during_the_first_of_two_calls_and_then_a_resume(cli, project, server, number):
    first = call("exec", command="echo ran >> count; echo $$ > pid; sleep 60")
    server.script(reply(first, call("exec", command="touch second")), "Resumed.")
    flags = ["run", *server.flags("chat"), "--mode", "auto"]
    with subprocess.Popen([*SAYSO, *flags, "Go"], cwd=project) as process:
        pid = until(lambda: (project / "pid").exists() and (project / "pid").read_text())
        assert "open in another sayso" in cli(*flags, "--continue", "Again").err
        process.send_signal(number)
    assert process.returncode == (130 if number == signal.SIGINT else -number)
    until(lambda: not running(pid))
    assert cli("run", *server.flags(), "--mode", "auto", "--continue", "Again").out == "Resumed.\n"
    stopped, never = (json.loads(result)["error"].lower() for result in server.results())
    assert "interrupted" in stopped and never.startswith("not run")
    assert (project / "count").read_text() == "ran\n" and not (project / "second").exists()


def test_a_resume_sends_the_same_request_again_and_no_thinking_to_others(cli, server):
    thoughts = thought("Secret plan"), thought("hidden", redacted=True)
    server.script(reply(*thoughts, "Hm.", thought(""), call("list_dir")), "One.", "Two.", "Three.")
    cli("run", *server.flags(), "Go")
    (listed,) = json.loads(cli("sessions", "--json").out)
    assert listed["title"] == "Go" and listed["id"] in cli("sessions").out
    cli("run", *server.flags(), "--resume", listed["id"], "More")
    before, after = server.requests[1:]
    assert (after["system"], after["tools"]) == (before["system"], before["tools"])
    kinds = [block["type"] for block in after["messages"][1]["content"]]
    assert kinds == ["thinking", "redacted_thinking", "text", "thinking", "tool_use"]
    assert after["messages"][1] == before["messages"][1]
    assert cli("run", *server.flags("chat"), "--continue", "Elsewhere").out == "Three.\n"
    assert "Secret plan" not in json.dumps(server.requests[-1])


def test_undo_walks_back_over_sessions_and_redo_returns(cli, server, project, file):
    server.script(
        EDIT, "Done.", call("exec", command="mv a.py b.py; chmod +x b.py"), "Moved.", "Hi."
    )
    for prompt in ("Edit", "Move", "Only talk"):
        cli("run", *server.flags(), "--mode", "auto", prompt)
    unasked = cli("undo")
    assert unasked.status == 2 and "b.py" in unasked.out and not file.exists()
    assert cli("undo", "--yes").status == 0
    assert (file.read_text(), (project / "b.py").exists()) == ("n = 2\n", False)
    cli("undo", "--yes")
    assert file.read_text() == "n = 1\n"
    assert "nothing to undo" in cli("undo", "--yes").err
    cli("redo", "--yes")
    assert file.read_text() == "n = 2\n"
    cli("redo", "--yes")
    assert (project / "b.py").stat().st_mode & 0o100


def test_continue_passes_over_jobs_and_chats_and_the_cost_is_told(cli, server, project):
    server.script("One.", "Two.")
    assert re.search(r" in · \d+ out", cli("run", *server.flags(), "Mine").err)
    (own,) = session_paths(project)
    for stem in ("job-1", "telegram-7-1", "discord-7-1"):
        own.with_stem(stem).write_text(own.read_text().replace("Mine", "Theirs"))
    assert cli("run", *server.flags(), "--continue", "More").status == 0
    assert server.prompts()[0] == "Mine" and len(session_paths(project)) == 4


def test_saysos_own_process_loads_only_part_of_the_model_sdk(project, server):
    server.script("Hello.")
    code = (
        "import sys; from sayso.app.cli import main; main();"
        "print('OpenAI' in vars(sys.modules['openai']))"
    )
    command = [SAYSO[0], "-c", code, "run", *server.flags("chat"), "Hi"]
    assert subprocess.check_output(command, cwd=project, text=True) == "Hello.\nFalse\n"


def summary(cli, server, *flags):
    return json.loads(cli("run", "--output", "json", *server.flags("chat"), *flags, "Go").out)


def test_a_script_can_name_its_own_runs_draft(cli, server, file):
    server.script(EDIT, "Changed.", call("exec", command="true"), "Nothing to do.")
    first = summary(cli, server, "--mode", "draft", "--allow", "exec(true)")
    second = summary(cli, server, "--mode", "draft", "--allow", "exec(true)")
    assert (first["changed"], second["changed"], second["draft"]) == (["a.py"], [], None)
    patch = cli("review", "export", first["draft"]).out
    assert "+n = 2" in patch and cli("review", "export").out == patch

    server.script("Still there.", "Not in it.")
    resume = ["--resume", first["session"]]
    assert summary(cli, server, *resume, "--mode", "draft")["draft"] == first["draft"]
    assert summary(cli, server, *resume)["draft"] is None


@pytest.mark.parametrize("action", ["export", "accept", "discard"])
def test_an_empty_id_names_no_draft(cli, server, file, action):
    server.script(EDIT, "Changed.")
    cli("run", *server.flags("chat"), "--mode", "draft", "Go")
    ran = cli("review", action, "")
    assert (ran.status, ran.out) == (2, "") and len(json.loads(cli("review", "--json").out)) == 1


def test_the_json_result_sums_up_this_run_alone(cli, server, file, project):
    refused = [call("exec", command="touch x"), call("read_file", path="secret")]
    made = call("write_file", path="new/b.py", content="")
    server.script(reply(EDIT, made, *refused, call("read_file", path="gone")), "Partly.")
    result = summary(cli, server, "--mode", "edits", "--deny", "read_file(secret)")
    assert (result["text"], result["outcome"], result["draft"]) == ("Partly.", "finished", None)
    assert result["changed"] == ["a.py", "new/b.py"]
    assert [(r["tool"], r["arguments"]) for r in result["refused"]] == [
        ("exec", {"command": "touch x"}),
        ("read_file", {"path": "secret"}),
    ]
    assert "nobody can be asked" in result["refused"][0]["reason"]
    assert result["session"] == session_paths(project)[0].stem
    assert result["usage"]["input"] > 0 and result["cost"] is None

    server.script(failure(400, "No good"))
    later = summary(cli, server, "--continue")
    assert (later["outcome"], later["changed"], later["refused"]) == ("failed", [], [])
    assert "No good" in later["detail"]


def test_strict_tells_a_refusal_from_an_error(cli, server, file):
    server.script(EDIT, "Refused.", call("read_file", path="gone"), "Not found.")
    assert [cli("run", "--strict", *server.flags("chat"), "Go").status for _ in "12"] == [4, 0]


def test_a_command_that_needs_a_terminal_goes_as_text_with_a_warning(cli, server):
    server.script("Done.")
    ran = cli("run", *server.flags("chat"), "/undo")
    assert server.prompts() == ["/undo"] and "/undo needs a terminal" in ran.err


def test_a_session_that_is_resumed_without_its_draft_says_so(cli, server, file, project):
    server.script(EDIT, "Drafted.", "Fine.")
    first = cli("run", *server.flags("chat"), "--mode", "draft", "--output", "json", "Go")
    result = json.loads(first.out)
    assert f"`cd {result['folder']} && sayso review open {result['draft']}`" in first.err
    second = cli("run", *server.flags("chat"), "--continue", "More")
    assert f"This turn does not see draft {result['draft']}" in second.err
    assert "Your draft still waits" in str(server.requests[-1])
    assert cli("review", "discard").out == f"Discarded draft {result['draft']}: Go\n"


@pytest.mark.parametrize("words", ["-p how do I use wc -c", "run why grep -v", "explain wc -c"])
def test_a_short_flag_within_an_unquoted_prompt_is_not_taken(cli, words):
    ran = cli(*words.split())
    assert ran.status == 2 and f"unrecognized arguments: {words[-2:]}" in ran.err
