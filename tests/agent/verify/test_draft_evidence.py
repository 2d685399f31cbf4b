"""A drafted turn is verified before its review, and the model hears of new failures first."""

import json
from contextlib import closing

import pytest

from sayso.session.grants import GrantStore
from sayso.workspace.cancel import CancelToken
from support.harness import APPROVE, REJECT
from support.model_server import call, reply
from support.repositories import git
from support.sessions.drafting import User
from support.sessions.verifying import ADD_TEST, BREAK_ADD, CALC, FIX_HALF, MEND_ADD, READ, TESTS
from support.waiting import until


def looking(seen, verdict=REJECT, *, start=False, hunks=False):
    def look(request):
        if start or hunks:
            request.evidence.start(hunks=hunks)
        seen.append(request.evidence.wait(CancelToken()))
        return verdict

    return look


def said(evidence):
    return [str(check).split(": ", 1)[1] for check in evidence.checks]


def test_a_good_turn_passes_on_exactly_this_and_the_project_is_untouched(user, server, project):
    server.script(reply(*READ, FIX_HALF, ADD_TEST), "Done.")
    user.turn(looking(seen := []))
    assert said(seen[0]) == ["passed on exactly this"] and not seen[0].findings
    assert git(project, "status", "--porcelain", "--ignored") == ""
    assert not [*user.runtime.drafts.real.state.glob("drafts/????????")]


def test_the_model_hears_first_and_mends_it(user, server, project):
    server.script(reply(*READ, BREAK_ADD), "All tests pass.", reply(MEND_ADD), "Mended.")
    user.turn(looking(seen := [], APPROVE))
    told = json.dumps(server.requests[2])
    assert "1 failed on exactly this (passed before): test_add" in told and "-1 != 3" in told
    assert said(seen[0]) == ["passed on exactly this"]
    assert "b + a" in (project / "calc.py").read_text()


def test_the_model_is_sent_back_twice_and_the_user_then_sees_the_failure(user, server):
    server.script(reply(*READ, BREAK_ADD), "All pass.", "They do.", "Really.")
    user.turn(looking(seen := []))
    assert len(server.requests) == 4
    assert said(seen[0])[0].startswith("1 failed on exactly this (passed before): test_add")


def test_a_failure_that_was_there_before_sends_nobody_back(user, server, project):
    (project / "test_calc.py").write_text(TESTS.replace("3)", "4)"))
    server.script(reply(*READ, FIX_HALF), "Done.")
    user.turn(looking(seen := []))
    assert said(seen[0])[0].startswith("1 failed on exactly this (as before)")


def test_an_idle_test_and_an_unnoticed_hunk_are_marked(user, server):
    idle = TESTS + "\n    def test_half(self):\n        self.assertTrue(calc.half(4))\n"
    server.script(
        reply(*READ, FIX_HALF, call("write_file", path="test_calc.py", content=idle)), "Done."
    )
    user.turn(looking(seen := [], hunks=True))
    assert [(f.kind, f.path, f.line) for f in seen[0].findings] == [
        ("test_passes_without_change", "test_calc.py", 10),
        ("untested_hunk", "calc.py", 13),
    ]


def test_a_test_that_was_bent_to_fit_is_marked(user, server):
    bend = call("edit_file", path="test_calc.py", old_text="3)", new_text="-1)")
    server.script(reply(*READ, BREAK_ADD, bend), "Done.")
    user.turn(looking(seen := []))
    (finding,) = seen[0].findings
    assert (finding.kind, finding.path, finding.line) == ("test_changed_to_pass", "test_calc.py", 8)


def test_a_switch_or_a_save_makes_it_stale_and_a_key_runs_what_is_on(user, server, project):
    def look(request):
        live = request.evidence
        live.wait(CancelToken())
        live.choose({str(project / "calc.py"): frozenset([0])})
        assert said(live.now) == ["stale: 1 file changed since"]
        live.start()
        assert said(live.wait(CancelToken()))[0].startswith("1 failed on exactly this")
        live.choose({})
        until(lambda: said(live.now) == ["passed on exactly this"])
        (project / "other.py").write_text("")
        until(lambda: live.now.checks[0].state == "stale")
        return REJECT

    server.script(reply(*READ, FIX_HALF, ADD_TEST), "Done.")
    user.turn(look)


def test_proposed_commands_wait_for_one_key_and_are_then_the_projects(
    calc, configure, project, server
):
    configure("")
    (project / "Makefile").write_text("test:\n\tgrep -q ' / ' calc.py\n")
    server.script(reply(*READ, FIX_HALF), "Done.", reply(*READ, FIX_HALF), "Done.")
    with closing(User(project, server, "draft")) as user:
        user.turn(looking(seen := [], start=True))
    assert GrantStore(project).read().verify == ("make test",)
    with closing(User(project, server, "draft")) as user:
        user.turn(looking(seen))
    assert [said(each) for each in seen] == [["passed on exactly this (failed before)"]] * 2


def test_a_proposed_command_that_cannot_start_does_not_become_the_projects(
    calc, configure, project, server
):
    configure("")
    server.script(reply(*READ, FIX_HALF), reply(call("exec", command="gone/pytest")), "Done.")
    with closing(User(project, server, "draft")) as user:
        user.turn(looking(seen := [], start=True))
    assert said(seen[0])[0].startswith("could not start")
    assert GrantStore(project).read().verify == ()


def test_tests_that_the_model_ran_in_a_subfolder_are_listed_proposed_and_run_there(
    calc, configure, project, server
):
    def look(request):
        assert request.details == ("✓ exit 0: (in my api) make test",)
        return looking(seen, start=True)(request)

    configure("")
    (project / "my api").mkdir()
    (project / "my api/Makefile").write_text("test:\n\tgrep -q ' / ' ../calc.py\n")
    tests, seen = call("exec", command="make test", workingDir="my api"), []
    server.script(reply(*READ, FIX_HALF), reply(tests), "Done.")
    with closing(User(project, server, "draft")) as user:
        user.turn(look)
    assert GrantStore(project).read().verify == ("cd 'my api' && make test",)
    assert said(seen[0]) == ["passed on exactly this (failed before)"]


@pytest.mark.parametrize("start", [False, True])
def test_outside_draft_mode_nothing_runs_without_the_key(calc, project, server, start):
    server.script(reply(*READ), reply(BREAK_ADD), "Done.")
    with closing(User(project, server, "ask")) as user:
        user.runtime.agent.approvals.verifier.is_watched = True
        user.turn(looking(seen := [], start=start))
    assert seen[0].checks[0].state == ("failed" if start else "not run")
    assert (project / "calc.py").read_text() == CALC


def test_a_headless_run_carries_the_evidence(calc, cli, server):
    skip = call(
        "write_file",
        path="test_calc.py",
        content=TESTS.replace("    def", "    @unittest.skip('x')\n    def"),
    )
    server.script(reply(*READ, BREAK_ADD, skip), "Done.")
    ran = cli("run", *server.flags(), "--mode", "draft", "--output", "json", "Go")
    summary = json.loads(ran.out)
    assert [(c["before"], c["after"]) for c in summary["verify"]] == [("passed", "passed")]
    assert [finding["kind"] for finding in summary["findings"]] == ["test_weakened"]
