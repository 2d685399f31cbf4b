"""Background jobs, through the real loop and policy."""

from contextlib import ExitStack, closing

import pytest

from sayso.agent.events import CallFinished, ChangesApplied, JobEnded, NoteAdded, OutputStreamed
from sayso.agent.review.undo import plan_undo
from sayso.tools.commands import exec_tool
from sayso.workspace.cancel import CancelToken
from sayso.workspace.checkpoints import job_watch
from support.harness import REJECT, Harness, error_of
from support.waiting import until

GATE = "until [ -e ../go ]; do sleep 0.02; done"


@pytest.fixture
def harness(project, request):
    with closing(Harness(project, **getattr(request, "param", {"mode": "auto"}))) as harness:
        yield harness


def start(harness, command):
    return harness.call("exec", command=command, run_in_background=True)


def process(harness, action, **arguments):
    arguments = {"action": action, "id": 1, **arguments}
    return harness.call("use_tool", name="process", arguments=arguments)


def job_notes(harness):
    return [note.text for note in harness.events(NoteAdded) if note.text.startswith("Job")]


def test_a_jobs_end_is_logged_at_once_and_told_to_the_model_once(harness, project):
    started = start(harness, f"{GATE}; sh -c 'echo broken; exit 2' | cat")
    assert (started.job, started.trouble) == (1, False)
    (project.parent / "go").touch()
    (ended,) = until(lambda: harness.events(JobEnded))
    assert (ended.call_id, ended.text, ended.trouble) == (started.call_id, "broken", True)
    harness.turn()
    harness.turn()
    assert job_notes(harness) == [f"{ended.headline}\nIts last lines:\nbroken"]


def test_even_the_quickest_job_ends_after_its_call(harness):
    start(harness, "exit 2")
    until(lambda: harness.events(JobEnded))
    assert [type(e) for e in harness.events(CallFinished | JobEnded)] == [CallFinished, JobEnded]


def test_waiting_for_the_end_gives_the_true_status_and_no_second_note(harness, project):
    start(harness, f"echo up; {GATE}; ls missing 2>/dev/null | cat")
    harness.session.listen(
        lambda event: isinstance(event, OutputStreamed) and (project.parent / "go").touch()
    )
    waited = process(harness, "wait")
    assert waited.trouble and waited.summary.startswith("ls failed")
    assert not job_notes(harness)


def test_waiting_for_a_line_finds_it_amid_a_flood_and_else_runs_out(harness):
    start(harness, "seq 9000; echo ready; seq 9000; echo done; sleep 100")
    until(lambda: harness.shell.find(1).tail().endswith("done\n"))
    assert process(harness, "wait", text="ready").text.endswith("done\n[running]")
    late = process(harness, "wait", text="never", timeout=0.05)
    assert (late.text, late.trouble) == ("[running]\n[That text has not come after 0.05 s]", False)


def test_an_interrupt_ends_the_wait_and_not_the_job(harness):
    start(harness, "echo up; sleep 100")
    harness.session.listen(lambda e: isinstance(e, OutputStreamed) and harness.cancel.cancel())
    assert "interrupted" in error_of(process(harness, "wait"))
    assert harness.shell.find(1).state == "running"


@pytest.mark.parametrize(
    "harness", [{"allow": ["exec", "process"], "deny": ["exec(touch *)"]}], indirect=True
)
def test_input_asks_and_meets_the_deny_rules_whatever_allowed_the_job(harness, project):
    start(harness, "cat > got")  # It runs nothing that it is sent.
    asked = len(harness.asked)
    assert process(harness, "input", text="touch x").refused
    assert len(harness.asked) == asked
    harness.answers = [REJECT]
    assert process(harness, "input", text="no").refused
    assert harness.asked[-1].title == "Send input to job 1" and not harness.asked[-1].rules
    assert not process(harness, "input", text="tou\\").is_error
    assert process(harness, "input", text="ch x").refused
    harness.agent.approvals.policy.mode = "plan"
    assert process(harness, "input", text="ls").refused
    harness.agent.approvals.policy.mode = "auto"
    process(harness, "input", text="\x04")
    assert process(harness, "wait").summary == "exit 0"
    assert (project / "got").read_text() == "tou\\\n" and len(harness.asked) == asked + 2
    assert "has ended" in error_of(process(harness, "input", text="more"))


@pytest.fixture
def patient(harness):
    harness.agent.tools = type(harness.agent.tools)([exec_tool(0.2, becomes_job=True)])
    return harness


def test_only_a_command_with_no_time_out_of_its_own_becomes_a_job(patient):
    assert patient.call("exec", command="sleep 100", timeout=0.2).summary == "timed out"
    went_on = patient.call("exec", command="sleep 100")
    assert (went_on.job, went_on.trouble) == (1, False) and "still running" in went_on.text


def test_undo_covers_all_that_it_writes_before_and_after(patient, project):
    (project / "log").write_text("old\n")
    writes = "until [ -e ../go ]; do echo $RANDOM >> log; done; echo late > late"
    patient.call("exec", command=writes)
    patient.workspace.record_jobs()
    (project.parent / "go").touch()
    until(lambda: patient.events(JobEnded))
    patient.workspace.record_jobs()
    plan = plan_undo(patient.session.events, project, patient.blobs)
    patient.workspace.apply(plan.changeset)
    assert {path.name: path.read_text() for path in project.iterdir()} == {"log": "old\n"}
    until(lambda: not patient.workspace._job_watches)


def test_a_write_while_one_watch_hands_over_to_the_next_is_told_once(harness, project):
    (log := project / "log").write_text("old\n")
    watching = harness.workspace.checkpoints.watching
    with ExitStack() as earlier:
        first = earlier.enter_context(watching(CancelToken()))
        log.write_text("old\na\n")
        with watching(CancelToken()) as second:
            log.write_text("old\na\nb\n")
            earlier.close()
    assert first.changeset and not second.changeset


def test_the_watch_on_a_server_ends_and_says_so(patient, monkeypatch):
    monkeypatch.setattr(job_watch, "MAX_MINUTES", 0.001)
    patient.call("exec", command="sleep 100")
    (applied,) = until(lambda: patient.events(ChangesApplied))
    assert "not recorded" in applied.uncovered[0]
