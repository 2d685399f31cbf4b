import json
import threading
from dataclasses import asdict

import psutil
import pytest

from sayso.agent import events as ev
from sayso.agent.hooks import Hook
from sayso.agent.log.resume import closing_events
from sayso.agent.log.session import Session
from sayso.agent.provider import ModelError
from sayso.workspace.cancel import CancelToken
from sayso.workspace.errors import SaysoError
from support.harness import APPROVE, error_of, tool_call
from support.sessions.team import Gate, check, once, spawn
from support.waiting import PATIENCE, until


def test_a_report_reaches_the_parent_unasked_and_the_turn_waits_for_it(team):
    gate = Gate("Found three.")
    team.script([spawn("look", label="scout"), "Waiting.", "All in."], look=[gate])
    turn = team.begin()
    until(lambda: len(team.model.requests.get("Go.", ())) == 2)
    assert not turn.done()
    gate.opened.set()
    assert turn.result(PATIENCE).outcome == "finished"
    told = team.model.requests["Go."][-1].messages[-1].text
    assert "a1 (scout) finished" in told
    assert told.endswith("Found three.")
    assert [m.text for m in team.model.requests["look"][0].messages] == ["look"]


def test_spawn_is_terse_and_introduces_its_companion_once(team):
    team.script([[spawn("one"), spawn("two")]])
    team.turn()
    assert ["check_subagents" in result.text for result in team.results()] == [True, False]
    spec = team.agent.tools.find("spawn", team.cancel).spec
    assert "explore" in spec.description
    assert len(json.dumps(asdict(spec))) <= 450


def test_a_report_that_was_waited_for_is_not_told_again(team):
    one, two = Gate("First."), Gate("Second.")
    team.script([[spawn("one"), spawn("two"), check("list"), check("wait")]], one=[one], two=[two])
    turn = team.begin()
    until(lambda: len(team.results()) == 3)
    one.opened.set()
    two.opened.set()
    turn.result(PATIENCE)
    listed, waited = (result.text for result in team.results()[2:])
    assert listed.count("is working") == 2
    assert "First." in waited
    assert "Second." in waited
    assert team.reports() == []


@pytest.mark.parametrize("waiting", ["I shall wait.", check("wait", id="a1")])
def test_a_prompt_reaches_a_parent_that_only_waits(team, waiting):
    team.script([spawn("slow"), waiting], slow=[Gate()])
    team.begin()
    until(lambda: len(team.model.requests.get("Go.", ())) == 2)
    team.agent.queue(ev.PromptSubmitted("How is it going?"))
    until(lambda: len(team.model.requests["Go."]) == 3)
    assert team.model.requests["Go."][-1].messages[-1].text == "How is it going?"
    assert not team.member("a1").ended


def test_a_message_makes_one_that_has_ended_go_on_with_its_history(team):
    team.script(
        [[spawn("look"), check("wait"), check("message", id="look", text="And tests?")]],
        look=["Three.", "Two tests."],
    )
    team.turn()
    history = team.model.requests["look"][-1].messages
    assert [message.text for message in history] == ["look", "Three.", "And tests?"]
    assert [report.splitlines()[-1] for report in team.reports()] == ["Two tests."]


def test_a_report_is_not_lost_when_the_user_writes_before_it_is_delivered(team):
    gate = Gate()
    team.script([spawn("look"), gate], look=["The findings.", "You are welcome."])
    turn = team.begin()
    gate.await_model()
    until(lambda: team.has_ended("a1") or team.reports())
    team.subagents.send(team.agent, team.member("a1"), "Thanks", by_user=True)
    gate.opened.set()
    turn.result(PATIENCE)
    told = "\n".join(team.reports())
    assert told.count("The findings.") == told.count("You are welcome.") == 1
    assert "The user wrote to it: Thanks" in told


def test_a_later_report_holds_only_what_is_news(make_team):
    team = make_team(mode="edits")
    team.script([spawn("look")], look=["Seen.", tool_call("write_file", path="f", content="x")])
    team.turn()
    for text in ("Write f", "Thanks"):
        team.subagents.send(team.agent, team.member("a1"), text, by_user=True)
        team.subagents.attend(team.agent, CancelToken())
        team.turn()
    _, second, third = team.reports()
    assert "wrote to it: Write f" in second and "It changed f." in second
    assert "wrote to it: Thanks" in third and "Write f" not in third and "changed" not in third


def test_what_the_user_wrote_reaches_the_parent_after_a_restart(make_team, team):
    team.script([spawn("look")])
    team.turn()
    team.subagents.send(team.agent, team.member("a1"), "Only the tests", by_user=True)
    team.subagents.attend(team.agent, CancelToken())
    log = team.state / "copy.jsonl"
    log.write_bytes((team.state / "session.jsonl").read_bytes())

    later = make_team(session=Session.open(log, team.project))
    later.turn("And?")
    assert "The user wrote to it: Only the tests" in later.reports()[-1]


def test_a_message_that_was_never_read_is_given_back_to_the_user(team):
    gate = Gate()
    team.script([spawn("slow")], slow=[gate])
    turn = team.begin()
    gate.await_model()
    team.subagents.send(team.agent, team.member("a1"), "Only the tests", by_user=True)
    team.subagents.cancel("a1")
    turn.result(PATIENCE)
    [notice] = team.events(ev.NoticeRaised)
    assert notice.text == "slow ended before it read your message: Only the tests"
    assert "wrote to it" not in team.reports()[0]


def test_a_label_that_is_cut_shows_it(team):
    assert team.subagents.spawn(team.agent, "Look at the\nauthentication").label == (
        "Look at the authenticat…"
    )


def test_an_interrupt_ends_children_grandchildren_and_their_processes(make_team, project):
    team = make_team(mode="auto")
    sleep = tool_call("exec", command="echo $$ > pid.new; mv pid.new pid; exec sleep 60")
    team.script([spawn("child")], child=[spawn("grandchild")], grandchild=[sleep])
    turn = team.begin()
    until((project / "pid").exists)
    process = psutil.Process(int((project / "pid").read_text()))
    team.cancel.cancel()
    assert turn.result(PATIENCE).outcome == "interrupted"
    assert [event.agent for event in team.events(ev.TurnEnded)][-1] == "main"
    assert {team.member(a).ended.outcome for a in ("a1", "a2")} == {"interrupted"}
    assert not {"a1", "a2"} & {thread.name for thread in threading.enumerate()}
    until(lambda: not process.is_running())


def test_one_that_fails_or_is_cancelled_leaves_the_others_working(team):
    def refuse(_cancel):
        raise ModelError("The key is wrong.")

    good = Gate("Good.")
    calls = [spawn("bad"), spawn("slow"), spawn("good"), check("cancel", id="a2")]
    team.script([calls], bad=[refuse], slow=[Gate()], good=[good])
    turn = team.begin()
    until(lambda: team.has_ended("a1") and team.has_ended("a2"))
    good.opened.set()
    assert turn.result(PATIENCE).outcome == "finished"
    assert "a2 (slow) was cancelled" in team.results()[-1].text
    failed, finished = team.reports()
    assert "failed. The key is wrong." in failed
    assert finished.endswith("Good.")


def test_a_child_in_plan_mode_cannot_write(make_team, project):
    team = make_team(mode="plan")
    calls = [tool_call("write_file", path="f", content="x"), tool_call("exec", command="touch g")]
    team.script([spawn("write")], write=[calls])
    team.turn()
    assert ["plan" in error_of(result) for result in team.results("a1")] == [True, True]
    assert (list(project.iterdir()), team.asked) == ([], [])


def test_rules_carry_down_and_a_request_names_its_asker(make_team, project):
    (project / "secret").write_text("x")
    team = make_team(deny=["read_file(secret)"])
    calls = [tool_call("read_file", path="secret"), tool_call("write_file", path="f", content="x")]
    team.script([[spawn("idle", label="same"), spawn("work", label="same")]], work=[calls])
    team.turn()
    assert "deny rule" in error_of(team.results("a2")[0])
    assert [request.asker for request in team.asked] == ["same 2"]
    assert any("It changed f." in report for report in team.reports())


@pytest.mark.parametrize("mode", ["edits", "ask"])
def test_eight_children_editing_one_file_lose_no_line(make_team, project, mode):
    text = "".join(f"line {n}\n\n\n" for n in range(8))
    (project / "f").write_text(text)
    team, together = make_team(mode=mode), threading.Barrier(8)

    class Together(Hook):
        def before_review(self, context):
            together.wait(PATIENCE)  # Each has now staged its edit on the same bytes.
            return []

    team.agent.hooks.append(Together())
    edits = {
        f"t{n}": [tool_call("edit_file", path="f", old_text=f"line {n}", new_text=f"LINE {n}")]
        for n in range(8)
    }
    team.script([[spawn(task) for task in edits]], **edits)
    team.turn()
    written = (project / "f").read_text()
    results = [team.results(f"a{n + 1}")[0] for n in range(8)]
    assert [f"LINE {n}" in written for n in range(8)] == [not r.is_error for r in results]
    assert written.lower() == text
    assert written.count("LINE") == 8


def test_two_children_on_one_line_are_told_of_the_conflict(team, project):
    (project / "f").write_text("old\n")

    def after_the_other(_request):
        until(lambda: team.has_ended("a2"))
        return APPROVE

    team.answers = [after_the_other]
    one, two = (tool_call("edit_file", path="f", old_text="old", new_text=t) for t in "12")
    team.script([[spawn("one"), spawn("two")]], one=[one], two=[once(lambda: team.asked, two)])
    team.turn()
    assert (project / "f").read_text() == "2\n"
    assert "conflicts" in error_of(team.results("a1")[0])


def test_the_limits_on_number_and_depth_name_their_settings(make_team):
    team = make_team(limits={"max_running": 1, "max_depth": 1})
    team.script(
        [[spawn("one"), spawn("two"), spawn(" ")]],
        one=[once(lambda: len(team.results()) == 3, spawn("deeper"))],
    )
    team.turn()
    assert "subagents.max_running" in error_of(team.results()[1])
    assert "empty" in error_of(team.results()[2])
    assert "subagents.max_depth" in error_of(team.results("a1")[0])
    assert list(team.subagents.states.members) == ["a1"]


@pytest.mark.parametrize(
    ("limits", "words"), [({"max_turns": 2}, "max_turns"), ({"max_cost": 0.5}, "max_cost")]
)
def test_one_that_reaches_a_limit_stops_and_its_parent_hears_why(make_team, limits, words):
    team = make_team(limits=limits)
    team.agent.price = lambda _model, _usage: 0.3
    team.script([spawn("loop")], loop=[tool_call("glob", pattern=f"{n}*") for n in range(9)])
    assert team.turn().outcome == "finished"
    assert len(team.model.requests["loop"]) == 2
    assert "stopped at a limit" in team.reports()[0]
    assert words in team.reports()[0]


def test_an_agent_reaches_only_those_below_it(team):
    team.script([[spawn("one"), spawn("two")]], two=[[check("cancel", id="a1"), check("cancel")]])
    team.turn()
    assert "no sub-agent 'a1'" in error_of(team.results("a2")[0])
    assert "needs a sub-agent's id" in error_of(team.results("a2")[1])


def test_a_resume_says_who_was_cut_off_and_they_can_go_on(make_team, team):
    gate = Gate()
    team.script([spawn("slow")], slow=[tool_call("list_dir"), gate])
    team.begin()
    gate.await_model()
    until(lambda: team.results())
    log = team.state / "copy.jsonl"
    log.write_bytes((team.state / "session.jsonl").read_bytes())

    session = Session.open(log, team.project)
    for event in closing_events(session.events, team.workspace):
        session.emit(event)
    later = make_team(session=session)
    later.script([[check("message", id="a1", text="Go on."), spawn("new")]], slow=["Finished."])
    later.turn("And?")
    assert "a1 (slow) was cut off. sayso was stopped" in later.reports()[0]
    assert any(report.endswith("Finished.") for report in later.reports())
    assert later.model.requests["slow"][0].messages[1].calls[0].name == "list_dir"
    assert list(later.subagents.states.members) == ["a1", "a2"]


def test_a_rewind_forgets_the_agents_of_the_rewound_turn(team):
    team.script([spawn("one")])
    team.turn()
    team.agent.emit(ev.ConversationRewound(0))
    team.agent.reload()
    team.script([spawn("two")])
    team.turn()
    assert list(team.subagents.states.members) == ["a2"]


def test_any_function_can_be_a_sub_agent(team):
    def work(assignment):
        assignment.emit(ev.CallStarted("1", "exec", {"command": "make"}))
        assignment.emit(ev.CallFinished("1", "ok"))
        return f"Did {assignment.task}."

    def crash(_assignment):
        raise SaysoError("It crashed.")

    team.subagents.start(team.agent, "the build", "builder", "make", work)
    team.subagents.start(team.agent, "more", "", "other", crash)
    team.subagents.attend(team.agent, CancelToken())
    team.turn()
    assert team.reports()[0].endswith("Did the build.")
    assert "a2 (other) failed. It crashed." in team.reports()[1]
    assert len(team.results("a1")) == 1
    with pytest.raises(SaysoError, match="cannot go on"):
        team.subagents.send(team.agent, team.member("a1"), "Again")


def test_closing_leaves_no_thread_and_starts_no_more(team):
    team.script(slow=[Gate()])
    team.subagents.spawn(team.agent, "slow")
    team.subagents.close()
    assert "a1" not in {thread.name for thread in threading.enumerate()}
    with pytest.raises(SaysoError, match="closing"):
        team.subagents.spawn(team.agent, "late")
