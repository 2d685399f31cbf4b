"""Calls that were written for other assistants' tools."""

import json

import pytest

from sayso.agent.calls.tool import tool
from sayso.agent.calls.toolbox import Toolbox
from sayso.agent.events import CallStarted
from sayso.agent.messages import ToolSpec
from support.harness import Harness, error_of, tool_call


@pytest.fixture
def h(project):
    (project / "a.py").write_text("one\ntwo\nthree\n")
    harness = Harness(project, deny=["edit_file(locked.py)"])
    yield harness
    harness.close()


EDIT = {"path": "a", "old_text": "x", "new_text": "y"}
EDITS = {"path": "a", "edits": [{"old_text": "x\n", "new_text": "y"}]}
LS = {"command": "ls"}
CASES = [
    ("Edit", {"file_path": "a", "old_string": "x", "new_string": "y"}, "edit_file", EDIT),
    ("edit", {"path": "a", "oldText": "x", "newText": "y", "": ""}, "edit_file", EDIT),
    ("edit_file", {**EDIT, "file_path": "a"}, "edit_file", EDIT),
    ("edit_file", {"file_path": "a", **EDIT, "path": None}, "edit_file", EDIT),
    ("edit_file", {"path": "a", "edits": json.dumps(EDITS["edits"])}, "edit_file", EDITS),
    ("edit", {"path": "a", "edits": '[{"oldText": "x\n", "newText": "y"}]'}, "edit_file", EDITS),
    ("edit", {"path": "a", "edits": [json.dumps(EDITS["edits"][0])]}, "edit_file", EDITS),
    ("write", {"path": "a", "content": "[1]"}, "write_file", {"path": "a", "content": "[1]"}),
    ("Read", {"start_line": "3", "end_line": 4}, "read_file", {"offset": 3, "limit": 2}),
    ("Grep", {"-i": True, "-n": True, "-A": 3}, "grep", {"ignore_case": True, "after": 3}),
    ("grep", {"type": "rust", "multiline": False}, "grep", {"glob": "*.rs"}),
    ("grep", {"pattern": "f(", "literal": True}, "grep", {"pattern": r"f\("}),
    ("Bash", {**LS, "description": "List"}, "exec", LS),
    ("Bash", {**LS, "timeout": 2000}, "exec", {**LS, "timeout": 2}),
    ("exec", {**LS, "timeout": "120000"}, "exec", {**LS, "timeout": 120}),
    ("exec", {**LS, "timeout": 7200}, "exec", {**LS, "timeout": 7200}),
    (
        "shell",
        {"command": ["bash", "-lc", "ls"], "timeout_ms": 500},
        "exec",
        {**LS, "timeout": 0.5},
    ),
    ("shell", {"command": ["ls", "a; b"]}, "exec", {"command": "ls 'a; b'"}),
    (
        "exec_command",
        {"cmd": "ls", "workdir": "d", "tty": False},
        "exec",
        {**LS, "workingDir": "d"},
    ),
    ("exec", {**LS, "sandbox_permissions": "require_escalated"}, "exec", LS),
    (
        "write_stdin",
        {"session_id": 1, "chars": "", "yield_time_ms": 30000},
        "process",
        {"id": 1, "text": "", "action": "wait", "timeout": 30},
    ),
    (
        "use_tool",
        {"name": "process", "arguments": '{"id": "2", "action": "stop"}'},
        "process",
        {"id": 2, "action": "stop"},
    ),
]


@pytest.mark.parametrize(("name", "given", "ours", "meant"), CASES)
def test_a_habit_is_understood(h, name, given, ours, meant):
    call, _ = h.agent.tools.mend(tool_call(name, **given))
    assert (call.name, call.arguments) == (ours, meant)


@pytest.mark.parametrize(
    ("name", "given", "fault"),
    [
        ("read_file", {"path": "a.py", "file_path": "b.py"}, "file_path"),
        ("write_file", {"path": "a.py", "content": "", "append": True}, "append"),
        ("write_file", {"path": "a.py", "content": "", "overwrite": False}, "overwrite"),
        ("grep", {"pattern": "a", "multiline": True}, "multiline"),
        ("exec", {"command": "true", "shell": "fish"}, "shell"),
        ("edit_file", {"path": "a.py", "edits": "[{"}, "edits"),
        ("edit_file", {"path": "a.py", "edits": "[" * 100_000}, "edits"),
    ],
)
def test_what_might_mean_something_else_is_an_error(h, name, given, fault):
    assert fault in error_of(h.call(name, **given))
    assert not h.asked


def test_the_policy_and_the_log_see_the_mended_call(h):
    finished = h.call("Edit", file_path="locked.py", old_string="a", new_string="b")
    assert "deny rule" in error_of(finished)
    (started,) = h.events(CallStarted)
    assert (started.name, started.arguments["path"]) == ("edit_file", "locked.py")


def test_milliseconds_are_remarked_on(h):
    finished = h.call("exec", command="true", timeout=120000)
    assert h.asked[0].subject.timeout == 120
    assert finished.text.startswith("[timeout is in seconds: 120000 was taken as 120 s.]")


def test_a_program_s_own_tool_keeps_its_name_and_arguments():
    @tool(name="read")
    def read(file_path: str, timeout: int, description: str) -> str: ...

    call = tool_call("read", file_path="a", timeout=120000, description="d")
    assert Toolbox([read]).mend(call) == (call, [])


def test_a_server_s_tool_gets_its_json_decoded(h):
    class Server:
        prefix = "mcp__s__"
        properties = {"ids": {"type": "array"}, "note": {"type": ["string", "array"]}, "any": {}}
        spec = ToolSpec("mcp__s__t", "", {"type": "object", "properties": properties})

        def menu(self):
            return ""

        def find(self, name, cancel):
            return self

        def invoke(self, arguments, context):
            return arguments

    h.agent.tools = Toolbox([], [], [Server()])
    finished = h.call("mcp__s__t", ids="[1]", note="[2]", any="[3]")
    assert json.loads(finished.text) == {"ids": [1], "note": "[2]", "any": "[3]"}
