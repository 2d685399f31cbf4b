import difflib
import random

import pytest

from sayso.agent.calls.toolbox import Toolbox
from sayso.agent.hooks import Hook
from sayso.session.features import writes_patches
from sayso.tools.commands import exec_tool
from sayso.tools.files.writing import apply_patch
from sayso.workspace.errors import SaysoError
from sayso.workspace.files import patch
from sayso.workspace.files.textfile import decode
from support.harness import REJECT, Harness, error_of

TWO_FUNCTIONS = "def a():\n    return 1\n\ndef b():\n    return 1\n"
ALL_KINDS = """\
*** Add File: new/n.txt
+hello
*** Update File: src/a.txt
@@
-one
+ONE
*** Update File: run.sh
*** Move to: bin/run.sh
*** Delete File: old.txt"""


def wrapped(body):
    return f"*** Begin Patch\n{body}\n*** End Patch\n"


def patched(data, hunks):
    (file,) = patch.parse(wrapped(f"*** Update File: f\n{hunks}"))
    new = patch.apply(decode(data if isinstance(data, bytes) else data.encode()), file.hunks)
    return new.bom + new.body


@pytest.fixture
def harness(project, put):
    put("src/a.txt", "one\ntwo\n"), put("old.txt", "old\n"), put("run.sh", "ls\n").chmod(0o755)
    made = []

    def make(**policy):
        made.append(Harness(project, tools=[apply_patch], **policy))
        return made[-1]

    yield make
    for each in made:
        each.close()


def test_a_patch_adds_changes_moves_and_deletes_in_one_review(harness, project):
    h = harness()
    finished = h.call("apply_patch", input=wrapped(ALL_KINDS))
    assert finished.text == "Patched:\nA new/n.txt\nM src/a.txt\nM bin/run.sh\nD old.txt"
    (request,) = h.asked
    assert {rule.partition("(")[0] for rule in request.rules} <= {
        "write_file",
        "edit_file",
        "delete_file",
    }
    files = {str(p.relative_to(project)): p.read_text() for p in project.rglob("*") if p.is_file()}
    assert files == {"new/n.txt": "hello\n", "src/a.txt": "ONE\ntwo\n", "bin/run.sh": "ls\n"}
    assert (project / "bin/run.sh").stat().st_mode & 0o777 == 0o755


@pytest.mark.parametrize(
    "last",
    [
        "*** Update File: src/a.txt\n-three\n+3",
        "*** Delete File: missing.txt",
        "*** Update File: src/a.txt\n*** Move to: new/n.txt",
        "*** Rename File: x",
    ],
)
def test_one_bad_part_changes_nothing(harness, project, last):
    h = harness()
    assert h.call("apply_patch", input=wrapped(f"{ALL_KINDS}\n{last}")).is_error
    assert not h.asked and (project / "old.txt").exists()


@pytest.mark.parametrize(
    "rule",
    [
        "edit_file(src/**)",
        "Edit(new/**)",
        "write_file",
        "delete_file(run.sh)",
        "Write(bin/**)",
        "read_file(run.sh)",
        "delete_file",
        "apply_patch",
        "apply_patch(old.txt)",
    ],
)
def test_a_deny_rule_for_any_of_its_files_refuses_it(harness, project, rule):
    h = harness(mode="auto", deny=[rule])
    assert h.call("apply_patch", input=wrapped(ALL_KINDS)).refused
    assert (project / "src/a.txt").read_text() == "one\ntwo\n"


@pytest.mark.parametrize(
    ("allow", "asks"),
    [
        (["edit_file", "write_file"], True),
        (["edit_file", "delete_file"], True),
        (["edit_file(src/**)", "write_file", "delete_file"], False),
        (["apply_patch"], False),
    ],
)
def test_each_file_needs_the_rule_of_the_tool_that_would_do_it(harness, allow, asks):
    h = harness(allow=allow)
    h.answers = [REJECT]
    h.call("apply_patch", input=wrapped(ALL_KINDS))
    assert bool(h.asked) == asks


def test_hooks_see_each_file_as_a_call_of_a_file_tool(harness):
    seen = []

    class Watch(Hook):
        def before_call(self, context):
            seen.append((context.call.name, *context.call.arguments.values()))

    h = harness()
    h.agent.hooks = [Watch()]
    h.call("apply_patch", input=wrapped(ALL_KINDS))
    assert seen == [
        ("write_file", "new/n.txt", "hello\n"),
        ("edit_file", "src/a.txt", [{"old_text": "one", "new_text": "ONE"}]),
        ("write_file", "bin/run.sh", "ls\n"),
        ("delete_file", "run.sh"),
        ("delete_file", "old.txt"),
        ("apply_patch", wrapped(ALL_KINDS)),
    ]


def test_a_patch_sent_as_a_command_is_reviewed_as_a_patch(harness, project):
    h = harness()
    line = f"apply_patch <<'EOF'\n{wrapped('*** Delete File: old.txt')}EOF\n"
    h.call("exec", command=line)
    assert [request.title for request in h.asked] == ["Delete old.txt"]
    h.agent.tools = Toolbox([exec_tool(5)])
    h.answers = [REJECT]
    assert error_of(h.call("exec", command=line))
    assert h.asked[-1].subject.line == line


@pytest.mark.parametrize(
    ("before", "hunks", "after"),
    [
        (
            TWO_FUNCTIONS,
            "@@ def a():\n-    return 1\n+    pass",
            TWO_FUNCTIONS.replace("return 1", "pass", 1),
        ),
        (TWO_FUNCTIONS, "@@ def b\n def b():\n-    return 1", TWO_FUNCTIONS[:-13]),
        (TWO_FUNCTIONS, "@@\n-    return 1\n*** End of File", TWO_FUNCTIONS[:-13]),
        (
            "class A:\n f\n  x\nclass B:\n f\n  x\n",
            "@@ class B:\n@@ f\n-  x",
            "class A:\n f\n  x\nclass B:\n f\n",
        ),
        ("x\nx\n", "@@\n-x\n+1\n\n@@\n-x\n+2", "1\n2\n"),
        ("a\n\nb\n", "@@ -1,3 +1,3 @@\n a\n\n-b\n+c", "a\n\nc\n"),
        ("a  \nb\n", " a\n-b\n+c", "a  \nc\n"),
        ("a\nb\n", "@@\n+c", "a\nb\nc\n"),
        ("a\nb\n", "@@ a\n+c", "a\nc\nb\n"),
        ("a\r\nb", " b\n+c", "a\r\nb\r\nc"),
        ("a\rb\r", "-a\n+c", "c\rb\r"),
        ("", "+a", "a\n"),
        (
            "\ufeffä\r\nb\r\n".encode("utf-16-le"),
            " ä\n+ö",
            "\ufeffä\r\nö\r\nb\r\n".encode("utf-16-le"),
        ),
    ],
)
def test_hunks_apply(before, hunks, after):
    assert patched(before, hunks) == (after if isinstance(after, bytes) else after.encode())


@pytest.mark.parametrize(
    ("before", "hunks", "message"),
    [
        (TWO_FUNCTIONS, "@@\n-    return 1\n+    pass", "Hunk 1 fits at lines 2, 5"),
        (TWO_FUNCTIONS, "@@ def\n-    return 1", "fits at lines 2, 5"),
        ("def a():\n x\n x\n", "@@ def a():\n- x", "fits at lines 2, 3"),
        (TWO_FUNCTIONS, "@@ def c():\n-    return 1", "was not found: 'def c"),
        (TWO_FUNCTIONS, "-\treturn 1", "a space where the hunk has a tab"),
        ("a\nb\n", "@@\n-b\n@@\n-a", "precedes"),
        ("a\n", "a\n-a", "Line 3 of the patch"),
    ],
)
def test_hunks_that_fit_no_one_place_are_refused(before, hunks, message):
    with pytest.raises(SaysoError, match=message):
        patched(before, hunks)


def test_a_real_diff_gives_its_new_text_or_is_refused():
    chance, applied = random.Random(1), 0
    for _ in range(300):
        old = chance.choices(["a", "b", " c", "", "d", "e"], k=chance.randint(1, 25))
        new = [chance.choice(["x", "a"]) if chance.random() < 0.1 else line for line in old]
        new = [line for line in new if chance.random() > 0.05]
        hunks = "\n".join(list(difflib.unified_diff(old, new, n=2, lineterm=""))[2:])
        try:
            result = patched("".join(f"{line}\r\n" for line in old), hunks)
        except SaysoError as error:
            assert old == new or "fits at lines" in str(error)
        else:
            assert result.decode() == "".join(f"{line}\r\n" for line in new)
            applied += 1
    assert applied > 200


def test_only_models_that_know_it_get_it_at_once():
    knowing = ["openai/gpt-5.2", "openrouter/openai/gpt-4.1", "azure/gpt-5-codex", "openai/o3"]
    others = ["anthropic/claude-opus-4", "openai/gpt-4o", "openai/qwen3", "openai/olmo3"]
    assert list(filter(writes_patches, knowing + others)) == knowing


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_lone_return_at_the_end_of_a_file_stays(end):
    assert patched(f"a{end}b\r", "-a\n+A") == f"A{end}b\r".encode()
    assert patched(f"a{end}b\r", "-b\n+B") == f"a{end}B\r".encode()


@pytest.mark.parametrize(
    "opening", ["@@ ... @@", "@@ @@", "@@ def a(): @@", "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@"]
)
def test_the_trimmings_of_a_unified_diff_are_passed_over(opening):
    hunk = f"{opening}\n def a():\n-    return 1\n+    return 2"
    assert patched(TWO_FUNCTIONS, hunk).decode() == TWO_FUNCTIONS.replace("1", "2", 1)


@pytest.mark.parametrize(("source", "target"), [("old.txt", "new/"), ("link", "moved")])
def test_a_move_never_makes_another_kind_of_thing(harness, project, source, target):
    (project / "link").symlink_to("old.txt")
    text = wrapped(f"*** Update File: {source}\n*** Move to: {target}")
    assert harness().call("apply_patch", input=text).is_error and not (project / target).exists()
