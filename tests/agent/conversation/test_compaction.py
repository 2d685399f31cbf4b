"""The real loop, with a model that has a window."""

import itertools
import json
from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.agent.calls.tool import tool
from sayso.agent.conversation.history import MAX_RESULT_CHARS, History
from sayso.agent.events import (
    ConversationRewound,
    HistoryCompacted,
    NoteAdded,
    NoticeRaised,
    PromptSubmitted,
)
from sayso.agent.log.session import Session
from sayso.agent.messages import Reasoning, Reply, Text, ToolResult, Usage
from sayso.agent.provider import ModelError
from sayso.tools.todo import TodoTool
from sayso.workspace.cancel import Cancelled, CancelToken
from support.harness import Harness, tool_call

SERIAL = itertools.count()
FIRST = "Rename Pager to Paginator, and never touch vendor/ (señal 中)."


@tool("read")
def noise(size: int, fails: bool = False) -> str:
    text = f"HEAD{next(SERIAL) % 1000:03}{'x' * (size - 3)}TAIL"  # The same twice would be a loop.
    if fails:
        raise ValueError(text)
    return text


def noisy(size, **more):
    return Reply((Reasoning("Hm.", {"signature": "s"}), tool_call("noise", size=size, **more)))


def texts(request):
    return "\n".join(message.text for message in request.messages)


class WindowedModel:
    """It counts more tokens than sayso estimates, and refuses a history that is not valid."""

    name = "scripted/model"

    def __init__(self, window):
        self.window = window
        self.replies, self.requests, self.summaries, self.refused = [], [], [], 0
        self.summary = lambda: Reply((Text(f"Summary {len(self.summaries)}."),))

    def complete(self, request, on_delta, cancel):
        size, waiting = len(repr(request.tools)), []
        for message in request.messages:
            if isinstance(message, ToolResult):
                assert message.call_id == waiting.pop(0)
            else:
                assert not waiting
                waiting = [call.id for call in getattr(message, "calls", ())]
            size += 30 + len(message.text) + len(repr(getattr(message, "calls", "")))
        assert not waiting
        if (size := size // 3) > self.window:
            self.refused += 1
            raise ModelError("Too long.", overflow=True)
        if request.may_call_tools:
            self.requests.append(request)
            reply = self.replies.pop(0) if self.replies else Reply((Text("Done."),))
        else:
            self.summaries.append(request)
            reply = self.summary()
        return replace(reply, usage=Usage(size, 10))


@pytest.fixture
def harness(project):
    made = []

    def make(window, known=True, **options):
        model = WindowedModel(window)
        made.append(Harness(project, provider=model, tools=[noise, TodoTool()], **options))
        made[-1].agent.window = lambda: model.window if known else None
        return made[-1]

    yield make
    for one in made:
        one.close()


def work(h, prompt, *replies):
    h.model.replies = list(replies)
    ended = h.turn(prompt)
    assert ended.outcome == "finished", ended.detail


@pytest.mark.parametrize("known", [True, False], ids=["known", "unknown"])
def test_after_500_turns_in_32000_tokens_every_request_is_still_known(harness, known):
    h = harness(32_000, known)
    prompts = [FIRST, *(f"Now do step {n} of the work." for n in range(2, 501))]
    for prompt in prompts:
        work(h, prompt, noisy(1500))
    last = texts(h.model.requests[-1])
    assert all(last.count(prompt) == 1 for prompt in prompts)
    assert f"Summary {len(h.model.summaries)}." in last
    assert 5 < len(h.events(HistoryCompacted)) < 50
    assert h.model.refused == (0 if known else 1)
    assert not h.events(NoticeRaised)


def test_requests_that_outgrow_the_window_keep_the_first_and_latest_and_say_so_once(harness):
    h = harness(8000)
    prompts = [FIRST, *(f"Request {n}: {'words ' * 100}" for n in range(80))]
    for prompt in prompts:
        work(h, prompt)
    last = texts(h.model.requests[-1])
    assert FIRST in last and all(prompt in last for prompt in prompts[-5:])
    assert prompts[3] not in last and "Some requests are left out" in last
    [notice] = h.events(NoticeRaised)
    assert "no longer fit" in notice.text
    assert len(h.events(HistoryCompacted)) < 20


def test_the_list_schemas_and_mode_survive_and_thinking_does_not(harness):
    h = harness(8000, mode="plan")
    h.agent.queue(NoteAdded("The sky is green.", "sky"))
    listed = tool_call("todo", items=["[x] Read  it", "Fix the pager"])
    load = tool_call("load_tools", names=["process"])
    work(h, FIRST, Reply((listed, load)), *[noisy(300)] * 45)
    assert h.events(HistoryCompacted)[0].kept > 2
    request = next(r for r in h.model.requests if "compacted" in r.messages[0].text)
    digest = request.messages[0].text
    assert FIRST in digest and "- [done] Read it\n- [pending] Fix the pager" in digest
    assert '{"name":"process"' in digest
    assert texts(request).count("The mode is plan") == 1
    assert "sky" not in h.agent.history.told
    blocks = [block for m in request.messages if isinstance(m, Reply) for block in m.blocks]
    assert blocks and not any(block.native or block.kind == "reasoning" for block in blocks)


def test_the_summary_request_begins_like_the_others(harness):
    h = harness(8000)
    work(h, FIRST, *[noisy(3000)] * 7)
    asked, usual = h.model.summaries[0], h.model.requests[3]
    assert (asked.system, asked.tools) == (usual.system, usual.tools)
    assert asked.messages[: len(usual.messages)] == usual.messages


def test_a_resumed_session_has_the_same_history_and_a_rewound_one_its_old_one(harness, project):
    h = harness(8000)
    work(h, FIRST, noisy(3000))
    early = h.agent.history.messages()
    work(h, "More.", *[noisy(3000)] * 8, noisy(50_000))
    assert h.events(HistoryCompacted)[-1].longest
    h.session.close()
    with closing(Session.open(h.state / "session.jsonl", project)) as session:
        resumed = harness(8000, session=session)
        assert resumed.agent.history.messages() == h.agent.history.messages()
        session.emit(ConversationRewound(1))
        resumed.agent.reload()
        assert resumed.agent.history.messages() == early
        work(resumed, "Otherwise.", *[noisy(3000)] * 8)
        assert "More." not in texts(resumed.model.requests[-1])


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("fails", [True, False])
def test_one_result_larger_than_the_window_is_cut(harness, known, fails):
    h = harness(8000, known)
    work(h, FIRST, noisy(150_000, fails=fails))
    [result] = [m for m in h.model.requests[-1].messages if isinstance(m, ToolResult)]
    text = json.loads(result.text)["error"] if fails else result.text
    assert "HEAD" in text and "TAIL" in text and "characters cut" in text


def test_a_note_larger_than_the_window_is_cut(harness):
    h = harness(8000, known=False)
    h.agent.queue(NoteAdded(f"HEAD{'x' * 100_000}TAIL"))
    work(h, FIRST)
    assert all(text in texts(h.model.requests[-1]) for text in ("HEAD", "TAIL", FIRST))


def test_a_call_larger_than_the_window_is_summed_up(harness):
    h = harness(8000, known=False)
    work(h, FIRST, Reply((tool_call("write_file", path="big", content="y" * 60_000),)))
    assert "write_file" in texts(h.model.summaries[0])
    assert FIRST in texts(h.model.requests[-1])


def test_a_result_has_a_limit_in_any_window(harness):
    h = harness(10**7)
    work(h, "Go.", noisy(3 * MAX_RESULT_CHARS))
    assert MAX_RESULT_CHARS < len(h.model.requests[-1].messages[-1].text) < MAX_RESULT_CHARS + 99


def test_a_much_smaller_model_sums_up_in_a_bounded_number_of_parts(harness):
    h = harness(10**6)
    work(h, FIRST, *[noisy(20_000)] * 60)
    h.model.window = 8000
    work(h, "Go on.")
    assert 1 < len(h.model.summaries) < 30
    assert "Summary 1." in texts(h.model.summaries[1])
    assert FIRST in texts(h.model.requests[-1])


@pytest.mark.parametrize("known", [True, False])
def test_a_request_that_cannot_fit_fails_clearly_and_the_session_goes_on(harness, known):
    h = harness(8000, known)
    work(h, FIRST)
    ended = h.turn("z" * 100_000)
    assert ended.outcome == "failed" and "Send a shorter request" in ended.detail
    work(h, "A short one.")
    assert FIRST in texts(h.model.requests[-1])


def test_a_model_that_answers_with_a_call_gets_a_list_of_its_calls(harness):
    h = harness(8000)
    h.model.summary = lambda: Reply((Text("Let me look."), tool_call("exec", command="touch x")))
    work(h, FIRST, *[noisy(3000)] * 8)
    assert 'noise {"size": 3000}' in h.events(HistoryCompacted)[0].summary
    assert not h.asked


@pytest.mark.parametrize("error", [Cancelled(), ModelError("No key.")])
def test_a_summary_that_is_interrupted_or_fails_loses_nothing(harness, error):
    def fail():
        raise error

    h = harness(8000)
    work(h, FIRST, noisy(3000))
    before, h.model.summary = h.agent.history.messages(), fail
    with pytest.raises(type(error)):
        h.agent.compactor.compact_now("", CancelToken())
    assert h.agent.history.messages() == before


def test_a_sub_agent_compacts_its_own_history_alone(harness):
    h = harness(8000)
    work(h, FIRST)
    child, own = replace(h.agent, id="a1"), h.agent.history.messages()
    h.model.replies = [noisy(3000)] * 8
    child.queue(PromptSubmitted("Search."))
    assert child.run_turn(CancelToken()).outcome == "finished"
    [compacted] = h.events(HistoryCompacted)
    assert compacted.agent == "a1" and "Search." in compacted.digest
    h.agent.reload()
    assert h.agent.history.messages() == own


def test_the_window_is_not_looked_up_before_the_first_request(harness):
    h, asked_after = harness(8000), []
    h.agent.window = lambda: asked_after.append(len(h.model.requests))
    work(h, FIRST, noisy(1))
    assert asked_after == [1]


def test_with_any_event_lost_no_result_opens_the_kept_messages(harness):
    h = harness(8000)
    work(h, FIRST, *[noisy(900)] * 20)
    events, model = h.session.events, WindowedModel(10**6)
    assert h.events(HistoryCompacted)
    for lost in range(len(events)):
        messages = History(events[:lost] + events[lost + 1 :]).messages()
        model.complete(replace(h.model.requests[0], messages=messages), None, None)
    assert len(model.requests) == len(events)


def test_any_mix_of_sizes_ends_well(harness):
    sizes = st.lists(st.sampled_from([0, 500, 4000, 15_000, 90_000]), max_size=4)

    @settings(max_examples=12)
    @given(st.lists(st.lists(sizes, max_size=4), max_size=5), st.booleans())
    def check(turns, known):
        h = harness(6000, known)
        work(h, FIRST)
        for number, steps in enumerate(turns):
            calls = ([tool_call("noise", size=size) for size in step] for step in steps if step)
            work(h, f"Turn {number}.", *(Reply(tuple(step)) for step in calls))
            assert FIRST in texts(h.model.requests[-1])
            assert f"Turn {number}." in texts(h.model.requests[-1])

    check()
