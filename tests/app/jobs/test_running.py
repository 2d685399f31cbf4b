import contextlib
import json
import re
import subprocess
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from sayso.tools.schedules.heartbeat import heartbeat_prompt
from sayso.tools.schedules.wakeup import database, wakeup_folder
from sayso.workspace.errors import SaysoError
from sayso.workspace.folders import project_state, sessions_folder
from support.model_server import call, failure, stalled
from support.sayso import SAYSO, Tui
from support.sessions.serving import ended_runs, serving, session_calls, store_of
from support.waiting import until


@pytest.fixture
def add(cli, server, project):
    def add(*flags, due=False):
        when = [] if "--at" in flags else ["--every", "1h"]
        ran = cli(
            "cron", "add", "Work.", "--name=job", "--yes", *when, *server.flags("chat"), *flags
        )
        assert ran.status == 0, ran.err
        if due:
            store = store_of(project)
            store.change(store.find("job").id, lambda job: replace(job, due=time.time()))
        return ran.out

    return add


@contextlib.contextmanager
def real_servers(project, count):
    command = [*SAYSO, "serve"]
    servers = [subprocess.Popen(command, cwd=project, stderr=subprocess.PIPE) for _ in range(count)]
    try:
        assert all(b"Serving" in process.stderr.readline() for process in servers)
        yield servers
    finally:
        for process in servers:
            process.terminate()
            process.communicate()


def test_with_two_servers_a_job_from_a_third_process_runs_exactly_once(project, server, add):
    server.script("Once.")
    with real_servers(project, 2) as servers:
        at = datetime.now(UTC) + timedelta(seconds=3)
        assert "Nothing runs jobs" not in add("--at", at.isoformat())
        (run,) = ended_runs(project)
    assert (run.status, run.text, len(server.requests)) == ("finished", "Once.", 1)
    assert run.started >= at.timestamp()
    assert len(store_of(project).runs(None, 10)) == 1
    assert [process.returncode for process in servers] == [0, 0]
    assert "Nothing runs jobs here just now" in add()


def test_a_job_that_is_killed_mid_run_is_recorded_and_retried(project, server, add):
    server.script(stalled("Work"), "Second time lucky.")
    add("--max-retries", 1, due=True)
    with real_servers(project, 1) as (process,):
        assert server.holding.wait(60)
        with serving(project, server) as log:
            process.kill()
            runs = ended_runs(project, 2)
    assert [(run.status, run.wish.attempt) for run in runs] == [("killed", 1), ("finished", 2)]
    assert "Job “job” was killed." in log[1]
    assert "An earlier attempt did not finish" in server.prompts()[0]


def test_a_jobs_changes_wait_for_review_and_can_be_undone(project, server, add, cli):
    server.script(call("write_file", path="new.txt", content="new\n"), "Written.")
    add()
    assert "wait as draft" in cli("cron", "run", "job").out
    assert not (project / "new.txt").exists()
    (row,) = json.loads(cli("cron", "runs", "--json").out)
    assert cli("review", "accept", row["draft"]).status == 0
    assert (project / "new.txt").read_text() == "new\n"
    assert cli("undo", "--yes").status == 0
    assert not (project / "new.txt").exists()


def test_a_jobs_drafts_carry_its_name_and_the_same_one_waits_once(server, add, cli):
    add()
    for content in ("one", "one", "two"):
        server.script(call("write_file", path="new.txt", content=content), "Written.")
        assert cli("cron", "run", "job").status == 0
    other, same, first = (row["draft"] for row in json.loads(cli("cron", "runs", "--json").out))
    waiting = json.loads(cli("review", "list", "--json").out)
    assert same == first and [row["id"] for row in waiting] == [other, first]
    assert all(row["title"].startswith("job: Work.") for row in waiting)


def test_a_jobs_own_turn_limit_counts_and_is_not_retried(project, server, add, cli, configure):
    configure("max_turns = 1")
    server.script(call("list_dir"), call("glob", pattern="*"))
    add("--max-turns", 2, "--max-retries", 1)
    assert cli("cron", "run", "job").status == 3
    assert len(server.requests) == 2 and store_of(project).find("job").wish is None


def test_a_run_is_stopped_at_its_timeout(project, server, add, cli):
    server.respond = lambda _: stalled("Work")
    add("--timeout", 1)
    assert cli("cron", "run", "job").status == 1
    assert ended_runs(project)[0].status == "timed out"


def test_a_failure_is_recorded_with_its_cause(server, add, cli):
    server.script(failure(400, "Bad shape"))
    add()
    assert cli("cron", "run", "job").status == 1
    assert "failed" in (line := cli("cron", "runs", "job").out) and "Bad shape" in line


def test_a_command_that_fails_again_is_among_the_latest_failures(server, add, cli):
    runs = [call("exec", command=f"exit {status}") for status in (1, 2, 3, 4, 1)]
    server.script(*runs, "All is well.")
    add("--mode", "auto")
    said = cli("cron", "run", "job").out
    assert re.findall(r"✗ exec exit (\d)", said) == ["3", "4", "1"]


def test_removing_a_job_stops_its_run(project, server, add, cli):
    server.script(stalled("Work"))
    add(due=True)
    with serving(project, server):
        assert server.holding.wait(60)
        assert cli("cron", "remove", "job").status == 0
        assert ended_runs(project)[0].status == "interrupted"


@pytest.mark.parametrize(("mode", "remembers"), [("fresh", False), ("continue", True)])
def test_a_continued_session_remembers_the_last_run(server, add, cli, mode, remembers):
    server.script("First answer.", "Second answer.")
    add("--session-mode", mode)
    cli("cron", "run", "job")
    cli("cron", "run", "job")
    assert ("First answer." in json.dumps(server.requests[1])) == remembers


def test_an_empty_list_names_the_folder_above_that_has_jobs(add, cli, project, monkeypatch):
    add()
    (project / "src").mkdir()
    monkeypatch.chdir(project / "src")
    assert cli("cron").out == f"No jobs. There are some in {project}.\n"


def test_the_list_has_next_times_with_their_zone(add, cli, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    add()
    assert cli("cron", "update", "job", "--cron", "0 9 * * *", "--yes").status == 0
    assert "0 9 * * * (Asia/Tokyo)" in (line := cli("cron").out) and "09:00:00 JST" in line
    assert json.loads(cli("cron", "list", "--json").out)[0]["next_run"].endswith("09:00:00+09:00")
    cli("cron", "update", "job", "--no-enabled", "--yes")
    assert cli("cron", "list").out.endswith("off\n")


@pytest.mark.parametrize(
    ("flags", "fault"),
    [
        (["x", "--every", "1h"], "Pass --yes"),
        (["x", "--yes"], "exactly one"),
        (["--every", "1h", "--yes"], "needs a message"),
        (["x", "--every", "soon"], "not a time"),
        (["x", "--every", "1h", "--yes", "--allow", "exec("], "ill formed"),
        (["x", "--every", "1h", "--yes", "--max-retries", "-1"], "max_retries"),
        (["x", "--every", "1h", "--yes", "--path", "src/*.py"], "not a pattern"),
    ],
)
def test_bad_usage_adds_nothing(cli, project, flags, fault):
    ran = cli("cron", "add", *flags)
    assert ran.status == 2 and fault in ran.err
    assert store_of(project).jobs() == []


def test_the_screen_idles_without_jobs_and_runs_one_that_is_added(project, server, add):
    server.script("All tidy.")
    state = project_state(project)

    async def story(tui):
        await tui.until(lambda: any(wakeup_folder(state).glob("[!.]*")))
        assert not database(state).exists()
        add(due=True)
        await tui.sees("All tidy.")

    Tui.play(project, server.flags("chat"), story)
    assert not store_of(project).wake_servers()


def test_the_heartbeat_is_silent_unless_it_has_something_to_say(project, server, configure):
    configure("[heartbeat]\nevery_seconds = 3600")
    (project / "HEARTBEAT.md").write_text("- Check the build.\n")

    def answer(body):
        return "The build is red." if "Look closely." in json.dumps(body) else "HEARTBEAT_OK"

    def wake(**arguments):
        assert not session_calls(project, server, "heartbeat_wake", arguments)[0].is_error

    with serving(project, server):
        wake(mode="next", message="Look closely.")
        assert store_of(project).find("heartbeat").next_run > time.time() + 3000
    server.respond, logs = answer, []
    for count in (1, 2):
        wake(mode="now")
        with serving(project, server) as log:
            run = ended_runs(project, count)[-1]
        logs.append(log[1:])
    assert logs == [["Job “heartbeat” finished.\nThe build is red."], []]
    assert "Check the build." in server.prompts()[0]
    assert not (sessions_folder(project) / f"{run.session}.jsonl").exists()


def test_a_heartbeat_with_nothing_to_do_asks_no_model(project, server, configure):
    configure("[heartbeat]\nevery_seconds = 1")
    (project / "HEARTBEAT.md").write_text("# Heartbeat\n\n- [ ]\n")
    with serving(project, server) as log:
        ended_runs(project)
    assert not server.requests and len(log) == 1
    configure("")
    with serving(project, server):
        until(lambda: not store_of(project).jobs())


@pytest.mark.parametrize(
    ("name", "encoding", "end"),
    [("HEARTBEAT.md", "utf-8-sig", "\r\n"), ("heartbeat.MD", "utf-16", "\r")],
)
def test_the_heartbeats_file_is_read_however_it_was_saved(project, name, encoding, end):
    (project / name).write_bytes(f"{end}# Tasks{end}- Visit the café.{end}".encode(encoding))
    assert heartbeat_prompt(project, ()).endswith(":\n# Tasks\n- Visit the café.")


def test_the_heartbeats_file_cannot_lead_elsewhere(project):
    (project.parent / "private").write_text("private")
    (project / "HEARTBEAT.md").symlink_to("../private")
    with pytest.raises(SaysoError, match="is a link"):
        heartbeat_prompt(project, ())


def test_tasks_that_are_commented_out_ask_no_model(project):
    (project / "HEARTBEAT.md").write_text("# Tasks\n<!--\n- Check the build.\n-->\n")
    assert heartbeat_prompt(project, ()) is None
    (project / "HEARTBEAT.md").write_text("<!-- One -->Check the build.<!-- Two -->\n")
    assert "Check the build." in heartbeat_prompt(project, ())


def test_a_heartbeat_that_is_taken_out_of_the_config_stops(project, server, configure):
    configure('[heartbeat]\nevery_seconds = 1\ntools = ["read_file"]')
    with serving(project, server) as log:
        configure("")
        (project / "HEARTBEAT.md").write_text("- Check the build.\n")
        until(lambda: "no longer" in str(log))
        assert not store_of(project).jobs()
    assert not server.requests


def test_a_renamed_job_keeps_its_history(server, add, cli):
    server.script("Under the old name.")
    add()
    cli("cron", "run", "job")
    cli("cron", "update", "job", "--name", "Other", "--yes")
    assert "Under the old name." in cli("cron", "runs", "other").out


def test_a_job_whose_only_run_failed_is_not_listed_as_done(project, server, add, cli):
    server.script(failure(400))
    add("--at", "2090-01-01T09:00", due=True)
    store = store_of(project)
    job = store.find("job")
    store.change(job.id, lambda _: replace(job, timing=replace(job.timing, at=job.due)))
    assert cli("cron", "run", "job").status == 1
    assert cli("cron").out.endswith("  no more runs\n")


def test_a_run_that_the_user_starts_and_stops_is_not_retried(project, server, add):
    server.script(stalled("Work"))
    add("--max-retries", 2)
    with subprocess.Popen([*SAYSO, "cron", "run", "job"], cwd=project) as process:
        assert server.holding.wait(60)
        process.terminate()
    assert ended_runs(project)[0].status == "interrupted"
    assert store_of(project).find("job").next_run > time.time() + 3000
