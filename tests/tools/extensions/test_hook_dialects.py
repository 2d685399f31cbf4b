"""A hook works whether it was written for Claude Code or for sayso."""

import json
import sys

import pytest

from sayso.agent.calls.toolbox import Toolbox
from sayso.tools.extensions.hooks import UserHooks
from sayso.tools.extensions.settings import HookSettings
from sayso.tools.files.writing import apply_patch
from sayso.workspace.processes.environment import child_environment
from support.harness import Harness, error_of

SCRIPT = """\
'''Read JSON, and guard Bash commands.'''
import json, sys
# Read | Bash: the call comes on stdin.
call = json.load(sys.stdin)
name, given = call["tool_name"], call["tool_input"]
open("log", "a").write(name + " ")
sys.exit(2 if {test} else 0)
"""


@pytest.fixture
def hooked(project):
    harness = Harness(project)
    (project / "a.txt").write_text("one two\n")

    def make(test="False", *, command=None, point="before_tool", **more):
        (project / "guard.py").write_text(SCRIPT.format(test=test))
        command = command or f'{sys.executable} -S "$CLAUDE_PROJECT_DIR"/guard.py'
        settings = HookSettings.model_validate({point: [{"command": command, **more}]})
        harness.agent.hooks = [UserHooks(settings, child_environment)]
        return harness

    yield make
    harness.close()


def is_blocked(result):
    return result.is_error and "hook blocked this call" in error_of(result)


@pytest.mark.parametrize("matcher", ["", "*", ".*"])
@pytest.mark.parametrize("names", [("Read", "Bash"), ("read_file", "exec")])
def test_a_guard_for_every_tool_gets_the_names_that_it_tests_for(hooked, project, names, matcher):
    harness = hooked(f"name in {names}", matcher=matcher)
    assert is_blocked(harness.call("read_file", path="a.txt"))
    assert is_blocked(harness.call("exec", command="true"))
    assert not harness.call("list_dir").is_error
    assert (project / "log").read_text().split() == [*names, "list_dir"]


@pytest.mark.parametrize(
    "line",
    [
        'grep -q \'"tool_name": "Bash"\' && exit 2; exit 0',
        "exec 3<&0; case $(cut -d'\"' -f24) in Read|Bash) exit 2;; esac",
    ],
)
def test_a_guard_in_the_line_itself_gets_them_too(hooked, line):
    assert is_blocked(hooked(command=line).call("exec", command="true"))


def test_a_guard_that_lists_what_may_run_is_not_shown_the_other_name(hooked):
    for name in ("Read", "read_file"):
        assert not hooked(f"name != {name!r}").call("read_file", path="a.txt").is_error


def test_a_script_that_holds_both_names_is_asked_under_each(hooked):
    for test in ("name == 'Bash' or given == 'exec'", "name == 'exec' or given == 'Bash'"):
        assert is_blocked(hooked(test).call("exec", command="true"))


@pytest.mark.parametrize("point", ["before_tool", "after_tool"])
def test_a_hook_that_only_logs_runs_once_a_call_with_our_names(hooked, project, point):
    (project / "calls").write_text('{"tool_name": "Read"}\n')
    hooked(command="tee -a calls >/dev/null", point=point).call("read_file", path="a.txt")
    calls = map(json.loads, (project / "calls").read_text().splitlines())
    assert [call["tool_name"] for call in calls] == ["Read", "read_file"]


def test_the_config_can_say_which_names_a_hook_gets(hooked):
    assert is_blocked(hooked("name[0] == 'B'", tool_names="claude").call("exec", command="true"))


@pytest.mark.parametrize(
    ("matcher", "text"),
    [
        ("Edit", "given['new_string']"),
        ("Write, Edit", "given['new_string']"),
        ("^Ed", "given['new_string']"),
        ("MultiEdit", "' '.join(edit['new_string'] for edit in given['edits'])"),
    ],
)
def test_a_guard_on_edits_sees_the_new_text_in_either_form(hooked, matcher, text):
    harness = hooked(f"'KEY' in {text}", matcher=matcher)
    fine, bad = {"old_text": "one", "new_text": "1"}, {"old_text": "two", "new_text": "KEY"}
    assert is_blocked(harness.call("edit_file", path="a.txt", edits=[fine, bad]))
    assert is_blocked(harness.call("edit_file", path="a.txt", **bad))
    assert not harness.call("edit_file", path="a.txt", edits=[fine]).is_error


def test_a_guard_on_writes_also_sees_a_deletion(hooked, project):
    harness = hooked("given['file_path'].endswith('a.txt')", matcher="Edit|Write")
    assert is_blocked(harness.call("delete_file", path="a.txt"))
    assert (project / "a.txt").exists()


def test_a_stray_line_before_the_json_does_not_void_a_refusal(hooked):
    harness = hooked(command="""echo Welcome; echo '{"decision": "block"}'""")
    assert is_blocked(harness.call("list_dir"))


@pytest.mark.parametrize("point", ["before_tool", "after_tool"])
def test_a_hook_for_the_file_tools_sees_each_file_of_a_patch(hooked, project, point):
    harness = hooked('given["file_path"].endswith("/a.txt")', matcher="Edit|Write", point=point)
    harness.agent.tools = Toolbox([apply_patch])
    parts = "*** Add File: b.txt\n+b\n*** Update File: a.txt\n-one two"
    result = harness.call("apply_patch", input=f"*** Begin Patch\n{parts}\n*** End Patch")
    assert (project / "log").read_text().split() == ["Write", "Edit"]
    assert is_blocked(result) == (point == "before_tool") != (project / "b.txt").exists()
