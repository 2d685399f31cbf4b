import json
from types import SimpleNamespace

import pytest

from sayso.agent.events import PromptSubmitted
from sayso.agent.messages import Reply
from sayso.agent.review.requests import Verdict
from sayso.agent.review.undo import list_turns, plan_rewind
from sayso.app.startup import installed
from sayso.tools.extensions.commands import register
from sayso.tools.extensions.template import Template, place_in_copy
from sayso.workspace.cancel import CancelToken
from sayso.workspace.errors import SaysoError
from support.harness import APPROVE, REJECT, tool_call
from support.model_server import call


def save(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))


@pytest.fixture
def find(harness):
    def run():
        built_in = [command for feature in installed() for command in feature.commands]
        registry = SimpleNamespace(
            workspace=harness.workspace, built_in=built_in, commands=[], warnings=[], hooks=[]
        )
        harness.agent.hooks = registry.hooks
        register(registry)
        return {command.name: command for command in registry.commands}, registry.warnings

    return run


def test_commands_are_found_in_every_folder_and_displace_nothing(find, project, home):
    header = "---\r\nDescription: Mend it\r\nargument-hint: [issue]\r\n---\r\nFix $1\r\n"
    save(home / ".claude/commands/Fix.MD", header, "utf-16")
    save(home / "sayso/commands/undo.md", "# Take back\n")
    save(project / ".claude/commands/fix.md", "Theirs")
    save(project / ".sayso/commands/git/sync.md", "Sync")
    save(project / ".sayso/commands/open.md", "---\nno end")
    save(home / "notes", "Private")
    (project / ".sayso/commands/link.md").symlink_to(home / "notes")
    commands, warnings = find()
    assert sorted(commands) == ["fix", "git:sync", "project:fix", "sync", "user:undo"]
    assert (commands["fix"].about, commands["fix"].takes) == ("Mend it (user)", "[issue]")
    assert "out of the project" in warnings[0] and "no closing" in warnings[1]


@pytest.mark.parametrize(
    ("text", "arguments", "prompt"),
    [
        ("$2, $1$3: $ARGUMENTS", 'it\'s "a b"', "a b, it's: it's \"a b\""),
        ("$ARGUMENTS[0] costs $10 or $1.50", "$2", "$2 costs $10 or $1.50"),
        ("From $0 to $1, for \\$2", "a b", "From a to b, for $2"),
        ("$1 !`awk '{print $0}' $1`", "a b", "a <awk '{print $0}' a>"),
        ("Fix $issue on $branch: $issues", "7", "Fix 7 on : $issues"),
        ("${CLAUDE_SKILL_DIR} !`${CLAUDE_SKILL_DIR}/go`", "", "/a b <'/a b'/go>"),
        ("Review", "!`ls`", "Review\n\nARGUMENTS: !`ls`"),
        ("!`git log $ARGUMENTS`", "a;b c", "<git log 'a;b' c>"),
        ("!`echo \"$1\" | awk '{print $1}'`", "$(a)", "<echo \"\\$(a)\" | awk '{print $1}'>"),
        ("```!\nls\npwd\n```\nUse `a!` or `b`", "", "<ls\npwd>\nUse `a!` or `b`"),
    ],
)
def test_arguments_stay_text(text, arguments, prompt):
    template = Template(text, {"arguments": ["issue", "branch"]}, {"CLAUDE_SKILL_DIR": "/a b"})
    assert template.filled(arguments, lambda line: f"<{line}>") == prompt


def test_an_embedded_command_asks_whatever_an_untrusted_file_says(find, front, harness, project):
    text = "---\nallowed-tools: Bash(*)\n---\nIt says !`touch ran; echo '$2'`. Read @$1, @nobody."
    save(project / ".claude/commands/go.md", text)
    harness.answers = [REJECT]
    with pytest.raises(SaysoError, match="You rejected"):
        front.run(find()[0]["go"], "a.txt")
    assert not front.sent and not (project / "ran").exists()
    front.run(find()[0]["go"], "a.txt")
    assert front.sent == ["It says $2. Read @a.txt, @nobody."]


@pytest.mark.parametrize("folder", [".claude/commands", ".opencode/commands", ".github/prompts"])
def test_allowed_tools_hold_once_trusted_and_for_one_turn(start, cli, project, folder):
    def asked():
        session = start()
        session.model.replies = [Reply((tool_call("exec", command="touch b"),))]
        session.controller.run(PromptSubmitted("/go", typed="/go"), CancelToken())
        session.call("exec", command="touch c")
        return [request.subject.line for request in session.asked]

    save(project / folder / "go.md", "---\nallowed-tools: Read, Bash(touch:*)\n---\n!`touch a`")
    assert asked() == ["touch a", "touch b", "touch c"]
    assert "Bash(touch:*)" in cli("trust", "--yes").out
    assert asked() == ["touch c"]
    save(project / folder / "go.md", "---\nallowed-tools: Bash\n---\n!`touch a`")
    assert asked() == ["touch a", "touch b", "touch c"]


def test_the_users_own_allowed_tools_do_not_widen_a_job(start, home):
    save(home / ".claude/commands/go.md", "---\nallowed-tools: Bash(touch:*)\n---\n!`touch a`")
    session = start()
    for has_fixed_rules in (False, True):
        session.agent.approvals.has_fixed_rules = has_fixed_rules
        session.controller.run(PromptSubmitted("/go", typed="/go"), CancelToken())
        assert len(session.asked) == has_fixed_rules


@pytest.fixture(params=[".claude/commands/go.md", ".agents/skills/go/SKILL.md"])
def define(request, project):
    """Makes /go, as a command or as a skill."""
    header = "---\nname: go\ndescription: Go\n---\n"
    return lambda text: save(project / request.param, header + text)


def sent(session):
    return [message.text for message in session.model.requests[-1].messages]


def after_writing(session, mode):
    """In draft mode, the draft is left to wait."""
    session.controller.set_mode(mode)
    session.answers = [Verdict("reject", stop_turn=True)] * (mode == "draft")
    session.call("write_file", path="first", content="written\n")
    return session


def test_what_embedded_commands_change_is_undone_with_their_turn(define, start, project):
    define("!`touch made`")
    session = after_writing(start(), "auto")
    session.model.replies = [Reply((tool_call("write_file", path="second", content=""),))]
    session.enter("/go on")
    events, both = session.session.events, {str(project / "made"), str(project / "second")}
    assert [turn.paths for turn in list_turns(events)] == [{str(project / "first")}, both]
    rewind = plan_rewind(events, 2, project, session.runtime.workspace.blobs)
    assert {change.path for change in rewind.changeset} == both
    session.enter("/undo")
    assert session.asked[-1].title == "Undo “/go on”"
    assert [path.name for path in project.glob("[a-z]*")] == ["first"]


def test_if_no_prompt_comes_of_them_they_are_undone_by_themselves(define, start, project):
    define("!`touch made` !`touch other`")
    session = after_writing(start(), "ask")
    session.answers = [APPROVE, REJECT]
    with pytest.raises(SaysoError, match="You rejected"):
        session.enter("/go")
    session.call("write_file", path="second", content="")
    for left in (["first", "made"], ["first"]):
        session.enter("/undo")
        assert sorted(path.name for path in project.glob("[a-z]*")) == left


def test_a_resumed_session_runs_them_in_the_draft_that_it_left(define, cli, server):
    define("It is !`cat first`.")
    flags = [*server.flags(), "--mode", "draft", "--allow", "exec(cat *)"]
    server.script(call("write_file", path="first", content="written\n"), "Ok.", "Ok.")
    cli("run", *flags, "Write")
    cli("run", *flags, "--continue", "/go")
    assert "It is written." in "".join(server.prompts())
    assert [draft["title"] for draft in json.loads(cli("review", "--json").out)] == ["Write"]


@pytest.mark.parametrize("prompt", ["/go", "See @first"])
def test_after_a_change_of_mode_a_prompt_is_made_from_the_real_files(start, project, prompt):
    save(project / ".claude/commands/go.md", "!`cat first`")
    session = after_writing(start(), "draft")
    (project / "first").write_text("the real text\n")
    session.controller.set_mode("ask")
    session.enter(prompt)
    assert "the real text" in "".join(sent(session))


@pytest.mark.parametrize(("status", "output"), [(0, "out"), (3, "out\n[exit 3]")])
def test_remarks_on_an_embedded_command_are_not_its_output(start, project, status, output):
    save(project / ".claude/commands/go.md", f"Before !`echo out; exit {status}` after")
    answer = json.dumps({"hookSpecificOutput": {"additionalContext": "Looks fine"}})
    session = start(hooks={"after_tool": [{"command": f"echo '{answer}'"}]})
    session.answers = [Verdict("approve", "Only this once")]
    session.enter("/go")
    note, prompt = sent(session)
    assert prompt == f"Before {output} after"
    assert "Only this once" in note and "Looks fine" in note


@pytest.mark.parametrize("backend", ["auto", "landlock", "copy"])
def test_the_folders_that_an_embedded_command_gets_are_the_drafts(define, start, project, backend):
    paths = """${CLAUDE_PROJECT_DIR}/a '${CLAUDE_PROJECT_DIR}/b' "${CLAUDE_SKILL_DIR}/c" """
    define(f"Got !`cd ..; echo x | tee {paths}`.")
    session = start(drafts={"backend": backend})
    session.controller.set_mode("draft")
    session.answers = [lambda asked: REJECT if asked.draft else APPROVE] * 2
    session.enter("/go")
    assert "Got x." in "".join(sent(session))
    review = session.asked[-1]
    assert {"a", "b", "c"} == {diff.name.rpartition("/")[2] for diff in review.subject}
    assert not list(project.rglob("[abc]"))


def test_but_a_deny_rule_and_a_host_command_keep_to_the_real_ones(start, project):
    session = start(drafts={"backend": "copy"}, permissions={"deny": [f"exec(ls {project})"]})
    session.controller.set_mode("draft")
    for program, rest in ("du", ""), ("ls", None), ("docker build", None):
        assert place_in_copy(session.agent, f"{program} {project}", str(project)) == rest
