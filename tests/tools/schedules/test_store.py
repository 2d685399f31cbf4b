import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.tools.schedules.job import Job, Timing
from sayso.tools.schedules.permissions import JobPermissions, holds, names_tool
from sayso.tools.schedules.store import JobStore
from sayso.tools.schedules.wakeup import Wakeup, database, wakeup_folder
from sayso.workspace.errors import SaysoError

HOURLY = Job("a", "Tidy", "Tidy up.", Timing("UTC", 3600), JobPermissions(), due=1000)


@pytest.fixture
def store(tmp_path):
    return JobStore(tmp_path)


def add(store, **changes):
    store.change("a", lambda _: replace(HOURLY, **changes))


def run(store, now, status="finished"):
    claim = store.claim(now)
    store.finish(claim, replace(claim.run, status=status, ended=now))
    return claim.run


def test_of_many_servers_one_gets_the_run(store, tmp_path):
    add(store)
    with ThreadPoolExecutor(8) as pool:
        claims = list(pool.map(lambda _: JobStore(tmp_path).claim(1000), range(8)))
    assert sum(map(bool, claims)) == 1


def test_a_week_of_missed_runs_is_one_run_and_the_beat_is_kept(store):
    add(store)
    now = 1000 + 7 * 24 * 3600 + 5
    run(store, now)
    assert store.claim(now) is None
    assert store.find("tidy").next_run == now - 5 + 3600


def test_a_job_never_runs_beside_itself(store):
    add(store)
    assert store.claim(1000)
    assert store.claim(9000) is None
    assert store.claim(9000, unscheduled="a") is None
    assert store.bury_the_killed(9000) == []


def test_failures_are_retried_as_set_with_longer_waits(store):
    add(store, max_retries=2)
    run(store, 1000, "failed")
    assert store.claim(1009) is None
    assert run(store, 1010, "failed").wish.attempt == 2
    assert store.claim(1029) is None
    assert run(store, 1030, "failed").wish.attempt == 3
    assert store.find("a").next_run == 4600


def test_a_killed_run_without_retries_is_only_recorded(store):
    add(store)
    store.claim(1000).lock.release()
    assert [run.status for run in store.bury_the_killed(1001)] == ["killed"]
    assert store.claim(1002) is None


def test_a_job_is_deleted_only_after_a_run_that_finished_and_its_history_stays(store):
    add(store, delete_after_run=True)
    run(store, 1000, "failed")
    run(store, 4600)
    assert store.jobs() == []
    assert [run.status for run in store.runs("TIDY", 5)] == ["finished", "failed"]


def test_a_job_that_is_off_does_not_run(store):
    add(store, enabled=False)
    assert store.claim(5000) is None


def test_a_dead_server_is_not_taken_for_a_live_one(store, tmp_path):
    with closing(Wakeup(wakeup_folder(tmp_path))) as wakeup:
        add(store)
        assert wakeup.wait(0)
        assert store.wake_servers()
    os.mkfifo(wakeup.path)
    assert not store.wake_servers()
    assert not wakeup.path.exists()


def test_a_newer_or_damaged_store_is_named_and_left_alone(store, tmp_path):
    add(store)
    with closing(sqlite3.connect(database(tmp_path))) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(SaysoError, match="newer sayso"):
        store.jobs()
    database(tmp_path).write_bytes(b"junk" * 100)
    with pytest.raises(SaysoError, match="move it away"):
        add(store)
    assert database(tmp_path).read_bytes() == b"junk" * 100


def some(*names):
    return st.lists(st.sampled_from(names), unique=True).map(tuple)


TOOLS, PLACES = ("exec", "mcp__a__x", "mcp__b__x"), ("/p", "/p/a", "/p/a/b", "/p/ab", "/q")
MANDATES = st.builds(
    JobPermissions,
    mode=st.sampled_from(["plan", "draft", "edits", "auto"]),
    allow=some("a", "b"),
    deny=some("a", "b"),
    tools=st.none() | some(*TOOLS, "mcp__*", "mcp__a__*", "*"),
    places=st.none() | some(*PLACES),
    max_turns=st.none() | st.integers(1, 3),
)


def powers(mandate):
    modes = ["plan", "draft", "edits", "auto"]
    tools = ("*",) if mandate.tools is None else mandate.tools
    places = ("/",) if mandate.places is None else mandate.places
    return {
        *modes[: modes.index(mandate.mode) + 1],
        *(f"allow {rule}" for rule in mandate.allow),
        *(f"undenied {rule}" for rule in {"a", "b"} - {*mandate.deny}),
        *(name for name in TOOLS if any(names_tool(pattern, name) for pattern in tools)),
        *(path for path in PLACES if any(holds(place, path) for place in places)),
        *range(mandate.max_turns or 9),
    }


@given(MANDATES, MANDATES)
def test_one_mandate_within_another_allows_just_what_both_do(first, second):
    assert powers(first.within(second)) == powers(first) & powers(second)
