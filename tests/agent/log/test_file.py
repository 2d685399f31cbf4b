import json
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.agent.conversation.history import History, without_rewound
from sayso.agent.events import (
    ChangesApplied,
    ConversationRestored,
    ConversationRewound,
    NoteAdded,
    PromptSubmitted,
)
from sayso.agent.log.resume import LATEST_BYTES, closing_events, latest_events
from sayso.agent.log.session import Session, SessionBusy, event_line, read_events
from sayso.agent.messages import Reply, ToolResult
from sayso.workspace.errors import SaysoError
from support.harness import Harness, tool_call


@pytest.fixture
def played(project):
    with closing(Harness(project)) as harness:
        harness.calls(
            tool_call("write_file", path="d/é", content="x\u2028y"),
            tool_call("write_file", path="b", content="y"),
            tool_call("exec", command="echo 中文 > c"),
            tool_call("read_file", path="absent"),
        )
    return harness


def assert_valid(messages):
    owed = []
    for message in messages:
        if isinstance(message, ToolResult):
            assert message.call_id == owed.pop(0)
        else:
            assert not owed
            owed = [call.id for call in message.calls] if isinstance(message, Reply) else []
    assert not owed


def test_the_log_gives_back_the_very_events(played):
    assert list(read_events(played.state / "session.jsonl")) == played.session.events


@given(text=st.text(st.characters(exclude_categories=["Cs"]) | st.just("\udcff")))
def test_any_characters_survive(tmp_path, text):
    event = PromptSubmitted(text)
    (tmp_path / "log").write_text(event_line(event))
    assert list(read_events(tmp_path / "log")) == [event]


def test_a_kill_after_any_event_leaves_a_history_that_can_go_on(played):
    events = played.session.events
    for count in range(len(events) + 1):
        closed = [*events[:count], *closing_events(events[:count], played.workspace)]
        assert_valid(messages := History(closed).messages())
        assert "was lost" not in str(messages)
        assert not closing_events(closed, played.workspace)


def test_a_kill_between_writing_and_logging_still_records_the_change(played):
    events = played.session.events
    applied = played.events(ChangesApplied)[0]
    closing_ones = closing_events(events[: events.index(applied)], played.workspace)
    assert [e.changeset for e in closing_ones if isinstance(e, ChangesApplied)] == [
        applied.changeset
    ]


def test_the_loss_of_any_one_line_leaves_a_valid_history(played):
    events = played.session.events
    for lost in range(len(events)):
        assert_valid(History(events[:lost] + events[lost + 1 :]).messages())


@pytest.mark.parametrize(
    "tail", [b'{"type":"prompt_submitted","text":"\xe4\xb8', b"\0" * 9, b"[" * 9999]
)
def test_a_torn_log_loads_with_a_warning_and_keeps_new_turns(played, project, tail):
    path, earlier = played.state / "session.jsonl", played.session.events
    path.write_bytes(path.read_bytes() + tail)
    for text in ("first", "second"):
        with closing(Session.open(path, project)) as session:
            assert session.events == earlier
            assert session.warnings == ["Skipped 1 damaged line of the session log."]
            session.emit(PromptSubmitted(text))
            earlier = session.events


@pytest.mark.parametrize("time", [float("nan"), float("inf"), -1e308, 1e308])
def test_a_line_with_an_impossible_time_is_damaged(tmp_path, time):
    (log := tmp_path / "log").write_text(event_line(PromptSubmitted("Go", time=time)))
    assert list(read_events(log)) == [None]


@pytest.mark.parametrize("prompt", [-5, -1, 1])
def test_a_rewind_to_a_prompt_that_is_not_there_cuts_nothing(prompt):
    asked = PromptSubmitted("Go")
    assert without_rewound([asked, ConversationRewound(prompt)]) == [asked]


def test_a_session_has_one_writer(played, project):
    path = played.state / "session.jsonl"
    with closing(Session.open(path, project)), pytest.raises(SessionBusy):
        Session.open(path, project)
    Session.open(path, project).close()


def test_a_log_from_a_newer_version_is_refused_and_left_alone(tmp_path):
    (path := tmp_path / "log").write_text(text := json.dumps({"type": "session", "version": 99}))
    with pytest.raises(SaysoError, match="newer sayso"):
        Session.open(path, tmp_path)
    assert path.read_text() == text


def test_rewinding_twice_counts_the_prompts_that_were_rewound():
    a, b, c, d, e = map(PromptSubmitted, "abcde")
    events = [a, b, c, ConversationRewound(1), d, e, ConversationRewound(4)]
    assert without_rewound(events) == [a, d]


def test_a_restored_conversation_keeps_what_came_since_and_can_be_rewound_again():
    a, b, c = map(PromptSubmitted, "abc")
    note, back = NoteAdded("since"), ConversationRestored()
    events = [a, b, ConversationRewound(1), ConversationRewound(0), note, back, back]
    assert without_rewound(events) == [a, b, note]
    assert without_rewound([*events, c, ConversationRewound(1)]) == [a]
    assert without_rewound([a, b, ConversationRewound(1), c, back]) == [a, c]


def stored(path, *events):
    with closing(Session.open(path, path.parent)) as session:
        for event in events:
            session.emit(event)
    return path


def test_the_end_of_a_log_is_read_from_a_whole_line_wherever_the_cut_falls(tmp_path):
    prompts = [PromptSubmitted(text, time=0) for text in "abc"]
    path, line = stored(tmp_path / "log", *prompts), len(event_line(prompts[0])) + 1
    for size in range(1, path.stat().st_size + 2):
        assert list(read_events(path, size)) == prompts[max(3 - size // line, 0) :]


def test_a_first_look_has_only_the_main_agents_latest_events_that_still_stand(tmp_path):
    old, last = PromptSubmitted("x" * LATEST_BYTES), PromptSubmitted("last")
    assert latest_events(stored(tmp_path / "a", old, last, NoteAdded("x", agent="sub"))) == [last]
    rewound = PromptSubmitted("gone"), ConversationRewound(0)
    assert latest_events(stored(tmp_path / "b", *rewound, last)) == [last]


def test_a_first_look_shows_nothing_of_a_newer_log_and_passes_over_damage(tmp_path):
    last = PromptSubmitted("last")
    path = stored(tmp_path / "log", PromptSubmitted("x" * LATEST_BYTES), last)
    path.write_bytes(path.read_bytes() + b'{"type":"torn')
    assert latest_events(path) == [last]
    path.write_bytes(path.read_bytes().replace(b'"version":1', b'"version":2'))
    assert latest_events(path) == latest_events(tmp_path / "absent") == []
