import json
import shlex
import threading

import psutil
import pytest

from sayso.agent.events import NoticeRaised
from sayso.agent.review.requests import Verdict
from sayso.tools.extensions.hooks import MAX_RETURNS, UserHooks
from sayso.tools.extensions.settings import HookSettings
from sayso.workspace.processes.environment import child_environment
from support.harness import APPROVE, REJECT, Harness, error_of, tool_call
from support.waiting import until


@pytest.fixture
def hooked(project):
    harness = Harness(project)

    def make(point, command, **more):
        settings = HookSettings.model_validate({point: [{"command": command, **more}]})
        harness.agent.hooks = [UserHooks(settings, child_environment)]
        return harness

    yield make
    harness.close()


def says(**fields):
    return f"echo {shlex.quote(json.dumps(fields))}"


def write(harness):
    return harness.call("write_file", path="a.txt", content="é\n")


def sent(harness):
    return "\n".join(message.text for message in harness.model.requests[-1].messages)


def test_a_hook_gets_the_call_as_claude_code_would_send_it_and_no_key(hooked, project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    line = 'cat > "$CLAUDE_PROJECT_DIR/call"; env > env'
    harness = hooked("before_tool", line, matcher="Edit|Write")
    assert not harness.call("list_dir").is_error and not (project / "call").exists()
    assert not write(harness).is_error
    given = json.loads((project / "call").read_bytes())
    assert (given["hook_event_name"], given["tool_name"]) == ("PreToolUse", "Write")
    path = str(project / "a.txt")
    assert given["tool_input"] == {"path": "a.txt", "file_path": path, "content": "é\n"}
    assert "OPENAI_API_KEY" not in (project / "env").read_text()


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("echo not there >&2; exit 2", "not there"),
        (says(hookSpecificOutput={"permissionDecision": "deny"}, reason="no"), "call. no"),
        (says(decision="blok"), "is not known"),
        (says(hookSpecificOutput={"updatedInput": {"path": "b"}}), "not supported"),
        ("echo '{\"decision\":'", "not JSON"),
        ("no-such-hook", "not found"),
        ("exit 1", "exit 1"),
        ("yes", "timed out"),
    ],
)
def test_a_hook_that_objects_or_gives_no_answer_blocks(hooked, project, line, why):
    harness = hooked("before_tool", line, timeout=0.2 if line == "yes" else 20)
    assert why in error_of(write(harness))
    assert not harness.asked and not (project / "a.txt").exists()


def test_a_hook_can_ask_but_cannot_approve(hooked):
    harness = hooked("before_tool", says(decision="approve"))
    harness.answers = [REJECT, REJECT]
    assert write(harness).is_error
    hooked("before_tool", says(permissionDecision="ask", reason="Sure?"))
    assert harness.call("list_dir").is_error and harness.asked[1].warnings == ("Sure?",)


@pytest.mark.parametrize("mode", ["ask", "auto"])
def test_a_hook_asks_once_and_in_the_usual_review(hooked, project, mode):
    harness = hooked("before_tool", says(permissionDecision="ask", reason="Sure?"))
    harness.agent.approvals.policy.mode = mode
    harness.answers = [REJECT, REJECT, APPROVE, APPROVE]
    for _ in range(2):
        assert not [*project.iterdir()]
        write(harness), harness.call("exec", command="touch b.txt")
    assert (project / "a.txt").exists() and (project / "b.txt").exists()
    _, _, edit, command = harness.asked
    assert edit.subject[0].new_lines == ["é\n"] and command.subject.line == "touch b.txt"
    assert {(asked.warnings, asked.rules) for asked in harness.asked} == {
        (("A hook asks: Sure?",), ())
    }


def test_a_hooks_question_outlasts_an_edit_of_the_command(hooked):
    harness = hooked("before_tool", says(decision="ask"))
    harness.answers = [Verdict("revise", command="touch b"), REJECT]
    harness.call("exec", command="touch a")
    # With rules, a grant made elsewhere could answer it.
    assert (harness.asked[1].warnings, harness.asked[1].rules) == (("A hook asks about this.",), ())


def test_approving_commands_together_does_not_answer_a_hook(hooked, project):
    harness = hooked("before_tool", f"grep -q doubted || exit 0; {says(decision='ask')}")
    harness.agent.approvals.asks_together = True
    harness.answers = [APPROVE, REJECT]
    harness.calls(*(tool_call("exec", command=f"touch {name}") for name in ("a", "doubted")))
    assert "A hook asks about this." in harness.asked[1].warnings
    assert [path.name for path in project.iterdir()] == ["a"]


def test_an_after_hook_adds_to_the_result_and_its_failure_loses_nothing(hooked):
    result = write(hooked("after_tool", "cat a.txt >&2; exit 2"))
    assert result.text == "Created: 1 line.\nThe user's hook says: é"
    harness = hooked("after_tool", "exit 1")
    assert harness.call("read_file", path="a.txt").text.endswith("é")
    assert "failed: exit 1" in harness.events(NoticeRaised)[0].text


def test_a_hook_can_stop_the_turn(hooked):
    harness = hooked("after_tool", says(**{"continue": False}))
    assert not write(harness).is_error
    assert harness.ended.outcome == "interrupted" and len(harness.model.requests) == 1


def test_a_prompt_hook_blocks_or_adds_a_bounded_text(hooked):
    harness = hooked("on_prompt", "grep -q password && exit 2; echo On main; seq 900000")
    assert "blocked" in harness.turn("my password").detail and not harness.model.requests
    harness.turn("Hello")
    assert sent(harness).startswith("Hello\n[sayso] The user's hook says: On main")
    assert len(sent(harness)) < 11_000


def test_a_hook_sends_the_model_back_but_not_for_ever(hooked):
    harness = hooked("turn_end", "grep -q '_active\": true' || { echo Run tests >&2; exit 2; }")
    harness.turn()
    assert len(harness.model.requests) == 2 and "Run tests" in sent(harness)
    assert hooked("turn_end", "exit 2").turn().outcome == "finished"
    assert len(harness.model.requests) == 2 + 1 + MAX_RETURNS


def test_an_interrupt_ends_a_hook(hooked, project):
    harness = hooked("before_tool", "echo $$ > next; mv next pid; sleep 600")

    def interrupt():
        until(lambda: (project / "pid").exists())
        harness.cancel.cancel()

    threading.Thread(target=interrupt, daemon=True).start()
    assert "interrupted" in error_of(write(harness))
    assert not psutil.pid_exists(int((project / "pid").read_text()))
