from contextlib import closing

import pytest

from sayso.agent.calls.toolbox import Toolbox, schema_text
from sayso.agent.events import Todo
from sayso.tools.todo import TodoTool
from support.harness import Harness, error_of, tool_call


@pytest.fixture
def h(project):
    with closing(Harness(project, tools=[TodoTool()], mode="plan")) as harness:
        yield harness


@pytest.mark.parametrize(
    "items",
    [
        [{"text": "a", "status": "done"}, {"text": "b", "status": "active"}, {"text": "c"}],
        [
            {"id": 1, "content": "a", "status": "completed", "activeForm": "Doing a"},
            {"step": "b", "status": "In Progress"},
            {"title": " c\n", "status": None},
        ],
        ["- [x] a", "[in_progress] b", "[ ] c"],
        '[{"task": "a", "done": true}, "[active] b", "c"]',
    ],
)
def test_each_likely_shape_gives_the_same_list_unasked(h, items):
    assert h.call("todo", items=items).text == "1 of 3 done."
    assert h.agent.history.todos == (Todo("a", "done"), Todo("b", "active"), Todo("c"))
    assert not h.asked


@pytest.mark.parametrize(
    ("items", "fault"),
    [
        (None, "must be a list"),
        ("a, b", "must be a list"),
        (["a", 7], "Item 2 has no text"),
        ([{"text": "a", "status": "soon"}], "pending, active or done"),
        (["a"] * 51, "at most 50"),
        (["a" * 301], "limit of 300"),
    ],
)
def test_a_bad_list_is_refused_and_the_old_one_stays(h, items, fault):
    h.call("todo", items=["[api] keep"])
    assert fault in error_of(h.call("todo", items=items))
    assert h.agent.history.todos == (Todo("[api] keep"),)


def test_its_spec_is_small():
    assert len(schema_text(TodoTool.spec)) < 350


def test_codexs_plan_is_a_to_do_list():
    plan = [{"step": "Read", "status": "in_progress"}]
    call, _ = Toolbox([TodoTool()]).mend(tool_call("update_plan", plan=plan, explanation="Why"))
    assert (call.name, call.arguments) == ("todo", {"items": plan})
