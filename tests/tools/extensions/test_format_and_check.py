import pytest

from sayso.agent.calls.tool import ToolContext, tool
from sayso.agent.events import NoticeRaised
from sayso.agent.review.requests import Verdict
from sayso.tools.extensions.format_and_check import FormatAndCheck
from sayso.tools.extensions.settings import FileCommand
from sayso.workspace.processes.environment import child_environment
from support.harness import APPROVE, REJECT, Harness, tool_call

SPACING = "sed 's/ *= */ = /'"


@pytest.fixture
def proofed(project):
    made = []

    def make(formatter=None, checker=None, timeout=20, **policy):
        made.append(harness := Harness(project, **policy))
        commands = [
            [FileCommand(glob="*.{py,txt}", command=line, timeout=timeout)] if line else []
            for line in (formatter, checker)
        ]
        harness.agent.hooks = [FormatAndCheck(*commands, child_environment)]
        return harness

    yield make
    for harness in made:
        harness.close()


def edit(old, new):
    return tool_call("edit_file", path="a.py", old_text=old, new_text=new)


@pytest.mark.parametrize("line", [SPACING, "sed -i.old 's/ *= */ = /' \"$FILE\"; echo 1 file"])
def test_the_diff_is_final_and_nothing_is_written_before_approval(proofed, project, line):
    harness = proofed(line)
    harness.answers = [REJECT, APPROVE]
    harness.call("write_file", path="$(touch b) A.PY", content="n=1\n")
    assert harness.asked[0].subject[0].new_lines == ["n = 1\n"]
    assert not list(project.iterdir())
    result = harness.call("write_file", path="a.py", content="n=1\n")
    assert (project / "a.py").read_text() == "n = 1\n"
    assert "a.py was formatted" in result.text and "-n=1\n+n = 1" in result.text
    assert not harness.call("write_file", path="a.py", content="n = 2\n").is_error


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig", "utf-16"])
def test_encoding_and_line_ends_stay(proofed, project, encoding):
    text = "# Le café est très chaud, à côté de la fenêtre.\r\nn = 1\r\n"
    (project / "a.py").write_bytes(text.encode(encoding))
    proofed(SPACING).calls(edit("n = 1", "n=2"))
    assert (project / "a.py").read_bytes() == text.replace("1", "2").encode(encoding)


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("echo no config >&2; exit 3", "exit 3: no config"),
        ("no-such-formatter", "not found"),
        ("sleep 60", "timed out"),
        ("true", "lacks most of the text"),
        ("echo 1 file left unchanged", "syntax error"),
    ],
)
def test_a_formatter_that_fails_is_only_a_warning(proofed, project, line, why):
    harness = proofed(line, timeout=0.2 if "sleep" in line else 20)
    result = harness.call("write_file", path="a.py", content="n=1\n")
    assert why in harness.asked[0].warnings[0] and why in result.text
    assert (project / "a.py").read_text() == "n=1\n"


@pytest.mark.parametrize("mode", ["ask", "edits"])
def test_a_formatters_failure_is_shown_once(proofed, mode):
    harness = proofed("exit 3", mode=mode)
    harness.call("write_file", path="a.py", content="n=1\n")
    warnings = [warning for request in harness.asked for warning in request.warnings]
    assert len([*warnings, *harness.events(NoticeRaised)]) == 1


def test_a_formatters_failure_is_shown_once_for_an_allowed_write_beside_an_asked_one(proofed):
    harness = proofed("exit 3", allow=["write_file(a.py)"])
    harness.calls(*(tool_call("write_file", path=p, content="n=1\n") for p in ("a.py", "b.py")))
    shown = [*harness.asked[0].warnings, *(notice.text for notice in harness.events(NoticeRaised))]
    assert sorted(shown) == [f"The formatter failed on {p}: exit 3" for p in ("a.py", "b.py")]


def test_no_formatter_runs_for_other_files_or_for_a_refused_write(proofed, project):
    assert not proofed("touch ran").call("write_file", path="a.md", content="n=1\n").is_error
    assert proofed("touch ran", mode="plan").call("write_file", path="a.py", content="1").is_error
    assert not (project / "ran").exists()


def test_a_file_is_judged_after_the_last_edit_of_a_batch(proofed, project):
    (project / "a.py").write_text("n = 1\n")
    harness = proofed(SPACING)
    results = harness.calls(edit("n = 1", "n=(2"), edit("n=(2", "n=(2,)"))
    assert (project / "a.py").read_text() == "n = (2,)\n"
    assert not harness.asked[0].warnings and not any(result.trouble for result in results)


def test_a_new_syntax_error_warns_the_user_and_the_model(proofed, project):
    (project / "a.py").write_text("n = 1\n")
    harness = proofed()
    broke, missed = harness.calls(edit("1", "(1"), edit("absent", ""))
    assert missed.is_error and broke.trouble
    assert harness.asked[0].warnings[0].startswith("New syntax error in a.py, line 1")
    assert harness.asked[0].warnings[0] in broke.text
    assert not harness.calls(edit("n", "m"))[0].trouble and not harness.asked[1].warnings


def test_a_checkers_findings_go_back_with_the_result(proofed):
    harness = proofed(checker='! grep -n TODO "$FILE"')
    assert "1:# TODO" in harness.call("write_file", path="it's.py", content="# TODO\n").text
    assert harness.call("write_file", path="b.py", content="pass\n").text == "Created: 1 line."


def test_a_checker_that_cannot_run_is_the_users_business(proofed):
    harness = proofed(checker="no-such-checker")
    assert not harness.call("write_file", path="a.py", content="pass\n").trouble
    assert "not found" in harness.events(NoticeRaised)[0].text


def test_the_warning_follows_the_users_own_edit(proofed, project):
    harness, path = proofed(), str(project / "a.py")
    mended, broken = (Verdict("revise", texts={path: text}) for text in ("n = 1\n", "\nn = = 1\n"))
    harness.answers = [mended, broken, REJECT]
    harness.call("write_file", path="a.py", content="n = (\n")
    faults = [[w[:32] for w in asked.warnings if "syntax" in w] for asked in harness.asked]
    assert faults == [
        ["New syntax error in a.py, line 1"],
        [],
        ["New syntax error in a.py, line 2"],
    ]


def test_a_plugin_that_writes_the_same_file_runs_once(proofed, project):
    runs = []

    @tool("write")
    def stamp(context: ToolContext, path: str) -> str:
        runs.append(path)
        file = context.files.resolve(path, write=True)
        context.files.write(file, context.files.read(file) + b"m=2\n")
        return "Stamped."

    write = tool_call("write_file", path="a.py", content="n=1\n")
    proofed(SPACING, tools=[stamp]).calls(write, tool_call("stamp", path="a.py"))
    assert (runs, (project / "a.py").read_text()) == (["a.py"], "n = 1\nm = 2\n")


def test_the_calls_line_shows_what_the_checker_found(proofed):
    harness = proofed(checker="printf '\\na.py:1: unused\\n'; exit 1")
    result = harness.call("write_file", path="a.py", content="import os\n")
    assert result.summary == "checker: a.py:1: unused [exit 1]"
