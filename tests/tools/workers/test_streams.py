"""The readers, on what Claude Code 2.1.358, Codex 0.177.3 and Kimi Code 2.1.0 really printed."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.agent.events import CallFinished, CallStarted
from sayso.agent.log.meter import Meter
from sayso.agent.log.session import event_line
from sayso.tools.workers.streams import STREAMS
from sayso.workspace.errors import SaysoError
from support.sessions.workers import RECORDED


def lines(name, run):
    return (RECORDED / f"{name}-{run}.jsonl").read_bytes().splitlines()


def read(name, *runs, ending=b""):
    events = []
    stream = STREAMS[name]("a1", events.append)
    for run in runs:
        stream.begin()
        for line in lines(name, run):
            stream.take(line + ending)
            stream.take(ending)
    return stream, events


@pytest.mark.parametrize("ending", [b"", b"\r"])
@pytest.mark.parametrize(
    ("name", "calls"),
    [
        ("claude", [("Read", False), ("Bash", True), ("Edit", False)]),
        ("codex", [("shell", True), ("patch", False)]),
        ("kimi", [("Read", False), ("Bash", False), ("Edit", False)]),
    ],
)
def test_a_run_gives_its_calls_its_report_and_its_session(name, calls, ending):
    stream, events = read(name, "edit", ending=ending)
    names = {e.call_id: e.name for e in events if isinstance(e, CallStarted)}
    results = [e for e in events if isinstance(e, CallFinished)]
    assert [(names[e.call_id], e.is_error) for e in results] == calls
    assert any("missing: No such file" in e.text for e in results)
    assert (stream.said, stream.complete, stream.failure) == ("Fixed the slice.", True, "")
    assert len(stream.session) >= 36


@pytest.mark.parametrize(
    ("name", "spent"), [("claude", (500, 100, 0.004)), ("codex", (400, 80, None))]
)
def test_a_second_run_is_not_charged_for_the_first(name, spent):
    total = Meter(read(name, "edit", "resume")[1]).total
    assert (total.usage.input, total.usage.output, total.cost) == pytest.approx(spent)


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_refusal_by_its_service_is_a_failure(name):
    assert "No such model" in read(name, "refused")[0].failure


def test_a_session_that_looks_like_an_option_is_not_used():
    stream, _ = read("codex", "edit")
    stream.take(b'{"type": "thread.started", "thread_id": "--trust"}')
    assert stream.session == ""


@pytest.mark.parametrize("name", STREAMS)
def test_unknown_events_are_ignored_and_other_lines_are_errors(name):
    stream, events = read(name)
    stream.take(b'{"type": "new", "role": "new"}')
    assert not events
    for line in (b"Welcome!", b"[]", b"\xff", b"[" * 100_000):
        with pytest.raises(SaysoError, match="not one of its events"):
            stream.take(line)


def slots(node):
    for key in range(len(node)) if isinstance(node, list) else node:
        yield node, key
        if isinstance(node[key], list | dict):
            yield from slots(node[key])


@pytest.mark.parametrize("name", STREAMS)
@given(data=st.data())
def test_a_field_of_another_type_gives_an_error_or_sound_events(name, data):
    recorded = [json.loads(line) for line in lines(name, "edit")]
    node, key = data.draw(st.sampled_from(list(slots(recorded))))
    node[key] = data.draw(st.sampled_from([None, 1, float("inf"), "x", [], [1], {}]))
    stream, events = read(name)
    with suppress(SaysoError):
        for event in recorded:
            stream.take(json.dumps(event).encode())
    stream.end()
    assert isinstance(stream.said, str) and all(map(event_line, events))
    started, finished = (
        sorted(e.call_id for e in events if isinstance(e, kind))
        for kind in (CallStarted, CallFinished)
    )
    assert started == finished
