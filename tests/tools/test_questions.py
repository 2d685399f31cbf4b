import pytest

from sayso.agent.review.requests import Question, Verdict
from sayso.tools.questions import AskUserTool
from support.harness import REJECT, Harness, error_of


@pytest.fixture
def harness(project):
    harness = Harness(project, tools=[AskUserTool()], mode="auto")
    yield harness
    harness.close()


def test_the_answer_is_the_result(harness):
    harness.answers = [Verdict("approve", message="Red"), REJECT]
    options = ["Red", {"label": "Blue", "description": "calm"}, "Red"]
    assert harness.call("ask_user", question="Which?", options=options).text.endswith(": Red")
    assert harness.asked[0].subject == Question("Which?", ("Red", "Blue: calm"))
    assert "not to answer" in error_of(harness.call("ask_user", question="Why?"))


def test_with_nobody_to_ask_it_says_so(harness):
    harness.agent.approvals.answerer = None
    assert "Nobody can be asked" in error_of(harness.call("ask_user", question="Which?"))


@pytest.mark.parametrize("bad", [{"question": " "}, {"options": "a"}, {"options": [None]}])
def test_bad_arguments_do_not_reach_the_user(harness, bad):
    assert "must be" in error_of(harness.call("ask_user", **{"question": "Which?"} | bad))
    assert not harness.asked


def test_a_number_is_an_options_text_before_it_is_its_place():
    question = Question("How many?", ("2", "4", "many"))
    assert [*map(question.answer_for, ["2", " 3", "7"])] == ["2", "many", "7"]


def test_questions_in_claude_codes_shape_are_asked_in_turn(harness):
    harness.answers = [Verdict("approve", message="Red"), REJECT]
    questions = [{"question": text, "options": [{"label": "Red"}]} for text in ("A?", "B?", "C?")]
    text = harness.call("AskUserQuestion", questions=questions).text
    assert [request.subject.text for request in harness.asked] == ["A?", "B?"]
    assert text.startswith("A?\nThe user answers: Red\n") and "not to answer" in text


@pytest.mark.parametrize(
    ("given", "shown"), [(["1. Red", "2) Blue"], ("Red", "Blue")), (["1. Mai", "3. Mai"], None)]
)
def test_options_are_not_numbered_twice(harness, given, shown):
    harness.call("ask_user", question="Which?", options=given)
    assert harness.asked[0].subject.options == (shown or tuple(given))
