"""The same evidence on the screen, in plain mode, for a sub-agent and in the library."""

import json
from contextlib import closing

from textual import events

from sayso import sdk
from sayso.agent.review.requests import Verdict
from sayso.agent.settings import VerifySettings
from sayso.agent.verify.verification import Verification
from sayso.agent.verify.verifier import Verifier
from sayso.workspace.cancel import CancelToken
from support.harness import APPROVE, REJECT, tool_call
from support.model_server import call, reply
from support.sayso import SAYSO, Tui, run_sayso
from support.sessions.drafting import User
from support.sessions.team import spawn
from support.sessions.verifying import ADD_TEST, BREAK_ADD, CALC, FIX_HALF, READ
from support.sessions.workers import DraftingTeam
from support.terminal import Terminal


def test_the_review_follows_a_switch_and_shows_the_output(calc, project, server):
    server.script(reply(*READ, FIX_HALF, ADD_TEST), "Done.")

    async def story(tui):
        await tui.request()
        await tui.sees("✓ python3 -S -m unittest: passed on exactly this")
        await tui.press("j", "space")
        await tui.sees("unittest: stale: 1 file changed since")
        await tui.press("t")
        await tui.sees("✓ python3 -S -m unittest: passed on exactly this")
        await tui.press("space", "k", "space", "t")
        await tui.sees("1 failed on exactly this (passed before): test_half")
        await tui.press("O")
        await tui.sees("1 != 1.5")
        await tui.press("escape", "n")
        await tui.idle()

    Tui.play(project, [*server.flags("chat"), "--mode", "draft", "Go"], story, size=(180, 30))


def test_a_save_shows_once_the_user_is_back_from_their_editor(calc, project, server, monkeypatch):
    monkeypatch.setattr("sayso.agent.verify.verification._LOOK_SECONDS", 600)
    server.script(reply(*READ, FIX_HALF), "Done.")

    async def story(tui):
        await tui.request()
        await tui.sees("passed on exactly this")
        await tui.until(lambda: not tui.app.screen.request.evidence.now.is_busy)
        (project / "saved.py").write_text("")
        for event in events.AppBlur(), events.AppFocus():
            tui.app.post_message(event)
        await tui.sees("stale: 1 file changed since")
        await tui.press("n")
        await tui.idle()

    Tui.play(project, [*server.flags("chat"), "--mode", "draft", "Go"], story, size=(180, 30))


def test_plain_mode_tests_an_edit_before_it_is_made(calc, project, server):
    server.script(reply(*READ), reply(BREAK_ADD), "Done.")
    with Terminal([*SAYSO, "--plain", *server.flags("chat"), "Go"], project, (120, 90)) as terminal:
        terminal.sees("Approve?")
        assert "not run" not in terminal.text
        terminal.type("t\r")
        terminal.sees("1 failed on exactly this (passed before): test_add")
        terminal.type("O\r")
        terminal.sees("-1 != 3")
    assert (project / "calc.py").read_text() == CALC


def test_a_proposed_command_is_shown_before_a_key_starts_it(calc, project, server):
    calc()
    (project / "Makefile").write_text("test:\n\ttrue\n")
    server.script(*[reply(*READ), reply(BREAK_ADD), "Done."] * 2)
    with Terminal([*SAYSO, "--plain", *server.flags("chat"), "Go"], project, (120, 90)) as terminal:
        terminal.sees("Approve?")
        terminal.type("t\r")
        terminal.sees("t runs that, now and for each draft.")
        assert "make test" in terminal.text and "Verifying" not in terminal.text
        terminal.type("n\r")
        terminal.sees("Done.")

    async def story(tui):
        live = (await tui.answer("t")).evidence
        await tui.sees("t runs make test, now and for each draft.")
        assert live.now.is_proposed and not live.now.is_busy
        await tui.answer("t")
        await tui.until(lambda: live.now.checks[0].after)

    Tui.play(project, [*server.flags("chat"), "Go"], story, size=(120, 30))


def test_the_verify_command_tests_uncommitted_work_and_tells_the_model(calc, project, server):
    (project / "calc.py").write_text(CALC.replace("+", "-"))
    server.script("I see.")
    out = run_sayso(project, "--plain", *server.flags("chat"), stdin="/verify\nWhy?\n").stdout
    verdict = "1 failed on exactly this (passed before)"
    assert verdict in out and verdict in json.dumps(server.requests[0])


def test_a_tried_command_is_verified_on_a_key(calc, project, server):
    server.script(reply(call("exec", command="sed -i s/+/-/ calc.py")), "Done.")

    def look(request):
        seen.append(request.evidence.wait(CancelToken()).checks[0].state)
        request.evidence.start()
        seen.append(request.evidence.wait(CancelToken()).checks[0].state)
        return REJECT

    seen = []
    with closing(User(project, server, "ask")) as user:
        user.turn(Verdict("offer", "t"), look)
    assert seen == ["not run", "failed"]


def test_the_library_gives_the_evidence(calc, project):
    edit = sdk.Call("edit_file", path="calc.py", old_text="a + b", new_text="a - b")
    ran = sdk.run_agent(
        "Go",
        model=sdk.ScriptedModel([sdk.Call("read_file", path="calc.py"), edit, "All is well."]),
        workspace=sdk.DirectoryWorkspace(project, allow={"read", "edit"}),
        tools=[sdk.Editor()],
        verify=["python3 -S -m unittest"],
    )
    (check,) = ran.evidence.verify
    assert (check["before"], check["after"], len(check["failures"])) == ("passed", "failed", 1)


def test_a_sub_agents_report_has_the_evidence(calc, project, monkeypatch):
    """Even if the watch for saves looks just as the kept files have been written."""
    close = Verification.close
    monkeypatch.setattr(Verification, "close", lambda v: (v._look(CancelToken()), close(v)))
    with closing(DraftingTeam(project, "auto")) as team:
        approvals = team.agent.approvals
        approvals.policy.mode = "draft"
        settings = VerifySettings(commands=["test ! -e a"])
        approvals.verifier = Verifier(team.drafts, approvals.policy, settings)
        write = tool_call("write_file", path="a", content="")
        team.script([spawn("fix", draft=True)], fix=[write, "Good.", "Yes.", "It is."])
        team.answers = [APPROVE] * 2
        team.turn()
        assert "test ! -e a: failed on exactly this (passed before)" in team.reports()[0]
