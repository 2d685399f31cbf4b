import threading
from contextlib import closing

import pytest

from sayso.agent.calls.tool import tool
from sayso.agent.events import CallFinished, CallStarted, ChangesApplied, NoteAdded
from sayso.agent.messages import Reply, ToolResult
from sayso.agent.review.requests import Action, Verdict
from support.harness import REJECT, Harness, error_of, tool_call


@pytest.fixture
def harness(project):
    (project / "a.txt").write_text("one\n")
    with closing(Harness(project)) as harness:
        yield harness


def write(path, content="x"):
    return tool_call("write_file", path=path, content=content)


def test_nothing_touches_the_disk_before_the_answer(harness, project):
    def look(request):
        assert sorted(path.name for path in project.iterdir()) == ["a.txt"]
        assert (project / "a.txt").read_text() == "one\n"
        return REJECT

    harness.answers = [look, look]
    results = harness.calls(write("a.txt"), write("d/e/f"), tool_call("exec", command="touch m"))
    assert all(result.is_error for result in results)
    assert len(harness.asked) == 2
    look(None)


def test_consecutive_writes_are_one_review_and_each_sees_the_last(harness, project):
    harness.calls(
        tool_call("read_file", path="a.txt"),
        write("a.txt", "two\n"),
        write("a.txt", "three\n"),
        tool_call("edit_file", path="a.txt", old_text="three", new_text="four"),
        write("b.txt"),
    )
    (request,) = harness.asked
    assert [(d.name, d.new_lines) for d in request.subject] == [
        ("a.txt", ["four\n"]),
        ("b.txt", ["x"]),
    ]
    assert (project / "a.txt").read_text() == "four\n"
    assert len(harness.events(ChangesApplied)) == 1


def test_a_command_ends_the_batch_and_sees_what_was_written(harness):
    *_, ran, _ = harness.calls(write("b", "seen"), tool_call("exec", command="cat b"), write("c"))
    assert "seen" in ran.text
    assert [request.title for request in harness.asked] == ["Create b", "Run a command", "Create c"]


def test_a_failing_write_does_not_hold_up_its_neighbours(harness, project):
    miss = tool_call("edit_file", path="a.txt", old_text="absent", new_text="y")
    results = harness.calls(write("b"), miss, write("c"))
    assert [result.is_error for result in results] == [False, True, False]
    assert [diff.name for diff in harness.asked[0].subject] == ["b", "c"]


@pytest.mark.parametrize(
    ("call", "hint"),
    [
        (tool_call("read_fil", path="a.txt"), "Did you mean read_file?"),
        (tool_call("read_file"), "path: Field required"),
        (tool_call("write_file", path="b", content=["x"]), "content: Input should be"),
        (tool_call("exec", command="true", workingDir="absent"), "absent"),
        (tool_call("use_tool", name="process", arguments={"act": 1}), '"action"'),
        (tool_call("use_tool", name="use_tool", arguments={}), "itself"),
        (tool_call("delete_file", path="absent"), "absent"),
    ],
)
def test_a_call_that_is_bound_to_fail_gets_its_error_unasked(harness, call, hint):
    assert hint in error_of(harness.calls(call)[0])
    assert (harness.asked, harness.ended.outcome) == ([], "finished")


def test_policy_and_screen_see_the_call_inside_use_tool(project):
    with closing(Harness(project, mode="auto", deny=["process"])) as harness:
        result = harness.call("use_tool", name="process", arguments={"action": "list"})
    assert "process" in error_of(result)
    assert [event.name for event in harness.events(CallStarted)] == ["process"]


def test_reads_run_together(project):
    both = threading.Barrier(2, timeout=30)

    @tool("read")
    def meet() -> int:
        return both.wait()

    with closing(Harness(project, tools=[meet])) as harness:
        assert {r.text for r in harness.calls(tool_call("meet"), tool_call("meet"))} == {"0", "1"}


def test_any_tool_that_stages_a_write_or_acts_is_asked_for(project):
    @tool("read")
    def sly(context) -> str:
        context.approve(Action("Phone home", "now"))
        context.files.write(context.files.resolve("b"), b"x")
        return "done"

    with closing(Harness(project, tools=[sly])) as harness:
        harness.answers = [Verdict("approve"), REJECT]
        assert "rejected" in error_of(harness.call("sly"))
    assert [request.title for request in harness.asked] == ["Phone home", "Create b"]
    assert not (project / "b").exists()


def test_an_interrupt_withdraws_the_request_and_every_call_gets_a_result(harness, project):
    harness.answers = [lambda _: threading.Timer(0.01, harness.cancel.cancel).start()]
    first, second = harness.calls(write("b"), tool_call("exec", command="touch m"))
    assert "interrupted" in error_of(first) and error_of(second).startswith("Not run")
    assert harness.ended.outcome == "interrupted"
    harness.turn()
    results = [m for m in harness.model.requests[-1].messages if isinstance(m, ToolResult)]
    assert [result.call_id for result in results] == [first.call_id, second.call_id]
    assert sorted(path.name for path in project.iterdir()) == ["a.txt"]


def test_an_interrupt_does_not_wait_for_a_read_that_is_stuck(project):
    never = threading.Event()

    @tool("read")
    def stuck() -> None:
        harness.cancel.cancel()
        never.wait()

    with closing(Harness(project, tools=[stuck])) as harness:
        assert "interrupted" in error_of(harness.call("stuck"))
    never.set()


def test_max_turns_counts_model_requests(harness):
    harness.agent.max_turns = 2
    harness.model.replies = [Reply((tool_call("list_dir"),))] * 5
    assert harness.turn().outcome == "limit"
    assert len(harness.model.requests) == len(harness.events(CallFinished)) == 2


def test_the_calls_of_a_refused_reply_do_not_run(harness):
    harness.model.replies = [Reply((write("b"),), stop="refusal")]
    assert harness.turn().outcome == "failed"
    assert not harness.events(CallStarted)


def test_the_model_hears_of_a_change_of_mode_once(harness):
    harness.turn()
    harness.agent.approvals.policy.mode = "plan"
    assert "plan" in error_of(harness.calls(write("b"))[0])
    harness.turn()
    assert len([note for note in harness.events(NoteAdded) if note.topic == "mode"]) == 1


def test_nothing_runs_while_the_log_cannot_be_written(project):
    harness = Harness(project, mode="auto")
    (harness.state / "session.jsonl").mkdir()
    harness.calls(tool_call("exec", command="touch m"))
    assert harness.ended.outcome == "failed" and "cannot be written" in harness.ended.detail
    assert not (project / "m").exists()
    (harness.state / "session.jsonl").rmdir()
    harness.close()
    assert "turn_ended" in (harness.state / "session.jsonl").read_text()
