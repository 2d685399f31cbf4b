import pytest

from sayso.agent.messages import Reply, Text
from sayso.agent.review.requests import Verdict
from sayso.tools.questions import Planning
from support.harness import APPROVE, REJECT, Harness, tool_call

PLAN = Reply((Text("1. Write a."),))
WRITE = Reply((tool_call("write_file", path="a", content="1"),))


@pytest.fixture
def harness(project):
    harness = Harness(project, mode="plan")
    harness.agent.hooks = [Planning("ask")]
    yield harness
    harness.close()


def test_an_edited_plan_is_carried_out_and_its_writes_still_ask(harness, project):
    harness.model.replies = [PLAN, WRITE]
    harness.answers = [Verdict("revise", message="1. Write a, briefly."), APPROVE]
    assert harness.turn().outcome == "finished"
    first, second, write = harness.asked
    assert (first.subject.detail, second.subject.detail) == (PLAN.text, "1. Write a, briefly.")
    assert write.title == "Create a" and (project / "a").exists()
    assert "briefly" in harness.agent.history.prompts[-1].text


def test_a_reply_gets_a_new_plan_and_a_refusal_ends_the_turn(harness):
    harness.model.replies = [PLAN, PLAN]
    harness.answers = [Verdict("reject", message="Shorter"), REJECT]
    assert harness.turn().outcome == "finished"
    assert [request.messages[-1].text for request in harness.model.requests][1:] == ["Shorter"]
    assert harness.agent.approvals.policy.mode == "plan"


def test_with_nobody_to_ask_the_plan_is_the_answer(harness):
    harness.model.replies, harness.agent.approvals.answerer = [PLAN], None
    assert harness.turn().outcome == "finished" and len(harness.model.requests) == 1
    assert harness.agent.approvals.policy.mode == "plan"


@pytest.mark.parametrize(
    ("prompt", "reply", "asks"),
    [
        ("Explain page()", "## Answer\n1. It slices.\n2. It returns.", False),
        ("What does page() do?", "1. It slices.\n2. It returns.", False),
        ("explain page()", "It slices.", False),
        ("Fix the pager", "There are two pagers. Which one?", False),
        ("Can you fix the pager?", "I have read it.\n\n## Plan\n1. Fix the slice.", True),
        ("Why not keep it?", "## Revised plan\n1. Keep the slice.", True),
        ("Fix the pager", "1. Fix the slice.\n\nShall I?", True),
    ],
)
def test_only_a_plan_is_put_to_the_user(harness, prompt, reply, asks):
    harness.model.replies, harness.answers = [Reply((Text(reply),))], [REJECT]
    assert harness.turn(prompt).outcome == "finished"
    assert bool(harness.asked) == asks and harness.agent.approvals.policy.mode == "plan"
