"""A sub-agent with a draft of its own."""

import subprocess
from contextlib import closing

import pytest

from sayso.agent.events import ChangesApplied, NoticeRaised
from sayso.agent.review.requests import Comment, Verdict
from sayso.workspace.cancel import CancelToken
from support.harness import APPROVE, REJECT, tool_call
from support.sessions.team import Gate, check, spawn
from support.sessions.workers import DraftingTeam
from support.waiting import until

LATER = Verdict("reject", stop_turn=True)


def write(name):
    return tool_call("write_file", path=name, content=f"{name}\n")


def files(project):
    return sorted(path.name for path in project.iterdir())


def shown(request):
    return [diff.name for diff in request.subject]


def heard(team, task):
    return "\n".join(message.text for message in team.model.requests[task][-1].messages)


@pytest.fixture
def team(project):
    with closing(DraftingTeam(project, "copy")) as team:
        yield team


@pytest.mark.parametrize("backend", ["auto", "copy"])
def test_its_work_comes_back_as_one_review(project, backend):
    with closing(DraftingTeam(project, backend)) as team:
        team.script([spawn("fix", draft=True)], fix=[write("a"), write("b"), "Fixed."])
        team.answers = [lambda _: REJECT if files(project) else APPROVE]
        team.turn()
        [request] = team.asked
        assert (request.asker, shown(request)) == ("fix", ["a", "b"])
        assert files(project) == ["a", "b"] and not team.drafts.waiting()
        assert "kept the draft's changes to a, b" in team.reports()[0]
        assert len(team.events(ChangesApplied)) == 1


def test_a_rejected_draft_is_gone_and_the_parent_knows(team, project):
    team.script([spawn("fix", draft=True)], fix=[write("a")])
    team.answers = [REJECT]
    team.turn()
    assert not files(project) and not team.drafts.waiting()
    assert "discarded the draft" in team.reports()[0]


def test_a_draft_of_one_ignored_file_waits(team, project):
    (project / ".gitignore").write_text(".env\n")
    team.script([spawn("fix", draft=True)], fix=[tool_call("exec", command="echo KEY= > .env")])
    team.agent.approvals.policy.mode = "auto"
    team.turn()
    assert len(team.drafts.waiting()) == 1 and "changes to .env" in team.reports()[0]


def test_a_draft_of_one_commit_is_put_to_the_user_and_kept(team, project):
    commit = "git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m"
    subprocess.run(f"git init -q && {commit} first", shell=True, cwd=project, check=True)
    team.script([spawn("fix", draft=True)], fix=[tool_call("exec", command=f"{commit} second")])
    team.answers = [APPROVE, APPROVE]
    team.turn()
    assert "    second" in team.asked[-1].details
    assert subprocess.check_output(["git", "log", "--format=%s"], cwd=project) == b"second\nfirst\n"


def test_comments_go_back_to_it_and_its_parent_hears_them(team, project):
    team.script([spawn("fix", draft=True)], fix=[write("a"), "One.", write("b"), "Two."])
    team.answers = [Verdict("reject", comments=(Comment("a", 1, "a", "Add b."),))]
    team.turn()
    assert [shown(request) for request in team.asked] == [["a"], ["a", "b"]]
    assert "Add b." in heard(team, "fix") and "Add b." in team.reports()[0]
    assert files(project) == ["a", "b"] and "Changed since" not in heard(team, "fix")


def test_after_a_yes_with_a_message_it_goes_on_in_a_new_draft(team, project):
    team.script([spawn("fix", draft=True)], fix=[write("a"), "One.", write("b"), "Two."])
    team.answers = [Verdict("approve", "Now b."), REJECT]
    team.turn()
    assert [shown(request) for request in team.asked] == [["a"], ["b"]]
    assert files(project) == ["a"]
    assert "kept the draft's changes to a" in team.reports()[0]
    assert "discarded" in team.reports()[0]


@pytest.mark.parametrize("why", ["auto", "headless", "later"])
def test_an_unreviewed_draft_waits_and_both_are_told(team, project, why):
    team.script([spawn("fix", draft=True)], fix=[write("a")])
    team.answers = [LATER]
    if why == "auto":
        team.agent.approvals.policy.mode = "auto"
    if why == "headless":
        team.agent.approvals.answerer = None
    assert team.turn().outcome == "finished"
    assert len(team.asked) == (why == "later")
    assert not files(project) and team.drafted() == [["a"]]
    id = team.drafts.waiting()[0].id
    assert f"wait in draft {id}" in team.reports()[0]
    assert id in team.events(NoticeRaised)[-1].text


@pytest.mark.parametrize("steps", [[write("a")], []], ids=["changes", "none"])
@pytest.mark.parametrize("end", ["cancelled", "crashed"])
def test_a_draft_outlasts_a_bad_end_only_if_it_holds_changes(team, project, steps, end):
    gate = Gate()
    last = gate if end == "cancelled" else lambda _: 1 / 0
    team.script([spawn("fix", draft=True)], fix=[*steps, last])
    turn = team.begin()
    if end == "cancelled":
        gate.await_model()
        team.subagents.cancel("a1")
    turn.result(30)
    assert team.drafted() == [["a"]] * len(steps) and not files(project)
    assert ("wait in draft" in team.reports()[0]) == bool(steps)


def test_an_interrupt_during_the_review_loses_nothing(team):
    team.script([spawn("fix", draft=True)], fix=[write("a")])
    team.answers = [lambda _: None]
    turn = team.begin()
    until(lambda: team.asked)
    team.cancel.cancel()
    assert turn.result(30).outcome == "interrupted"
    assert team.drafted() == [["a"]]


def test_a_message_makes_it_go_on_in_the_draft_that_it_left(team, project):
    main = [spawn("fix", draft=True), check("wait"), check("message", id="a1", text="More.")]
    team.script(main, fix=[write("a"), "One.", write("b")])
    team.answers = [LATER]
    team.turn()
    assert shown(team.asked[1]) == files(project) == ["a", "b"]
    assert "Changed since" not in heard(team, "fix")
    assert not team.drafts.waiting()


def test_in_draft_mode_one_that_is_written_to_between_turns_gets_a_draft(team, project):
    team.script([spawn("look")], look=["Seen.", write("a"), write("b"), "Written."])
    team.turn()
    team.agent.approvals.policy.mode = "draft"
    team.subagents.send(team.agent, team.member("a1"), "Write", by_user=True)
    team.subagents.attend(team.agent, CancelToken())
    assert [shown(request) for request in team.asked] == [["a", "b"]]


def test_the_user_hears_why_a_draft_that_clashes_now_waits(team, project):
    def meanwhile(_):
        (project / "a").write_text("the user's\n")
        return APPROVE

    team.script([spawn("fix", draft=True)], fix=[write("a")])
    team.answers = [meanwhile]
    team.turn()
    why, waits = (notice.text for notice in team.events(NoticeRaised))
    assert "changed" in why and "wait in draft" in waits


def test_drafts_do_not_nest(team, project):
    team.script([spawn("fix", draft=True)], fix=[spawn("deep", draft=True)], deep=[write("a")])
    team.turn()
    assert "do not nest" in team.results("a1")[0].text
    assert [(request.asker, shown(request)) for request in team.asked] == [("fix", ["a"])]
    team.script([check("message", id="a2", text="More.")])
    team.turn()
    assert "fix's draft" in team.results()[-1].text


def test_a_draft_gives_no_more_authority(team, project):
    steps = [tool_call("exec", command="touch a"), write("b")]
    team.script([spawn("fix", draft=True)], fix=steps)

    def refuse_and_plan(_request):
        team.agent.approvals.policy.mode = "plan"
        return REJECT

    team.answers = [refuse_and_plan]
    team.turn()
    assert [result.is_error for result in team.results("a1")] == [True, True]
    assert not files(project) and not team.drafts.waiting()
