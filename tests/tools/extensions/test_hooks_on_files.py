"""Hooks that change or test the agent's work, in drafts and on the real files."""

import json
import shlex
from contextlib import closing

import pytest

from sayso.agent.events import NoticeRaised, PromptSubmitted
from sayso.agent.review.undo import plan_undo
from sayso.tools.extensions.hooks import MAX_RETURNS
from sayso.workspace.drafts import probe
from support.harness import APPROVE, REJECT
from support.model_server import call, reply
from support.programs import missing
from support.sessions.drafting import User

PATH_OF = "import json, sys; print(json.load(sys.stdin)['tool_input']['file_path'])"
TRIM = f"""sed -i.bak 's/ *$//' "$(python3 -c {shlex.quote(PATH_OF)})"; rm -f *.bak"""
WORK = reply(
    call("edit_file", path="old", old_text="a", new_text="b  "),
    call("write_file", path="new", content="c  \n"),
)


@pytest.fixture
def user(project, server, configure):
    (project / "old").write_text("a\nmine  \n")

    def make(mode, point, command, backend="auto", more=""):
        if mode == "draft" and backend != "copy":
            found = probe(overlay=backend == "auto")
            if not found.confines:
                missing(found.why)
        table = point if point == "checkers" else f"hooks.{point}"
        hook = f"[[{table}]]\ncommand = {json.dumps(command)}\n{more}"
        configure(f"drafts.backend = '{backend}'\n{hook}")
        return closing(User(project, server, mode))

    return make


def texts(project):
    return {path.name: path.read_text() for path in project.iterdir()}


def notices(user):
    return [e.text for e in user.runtime.session.events if isinstance(e, NoticeRaised)]


@pytest.mark.parametrize("backend", ["auto", "landlock"])
@pytest.mark.parametrize(
    ("answer", "left"),
    [(REJECT, {"old": "a\nmine  \n"}), (APPROVE, {"old": "b\nmine\n", "new": "c\n"})],
)
def test_in_a_draft_a_hook_changes_only_the_draft(user, server, project, backend, answer, left):
    server.script(WORK, "Done.")
    with user("draft", "after_tool", TRIM, backend) as drafter:
        drafter.turn(answer)
    assert texts(project) == left


@pytest.mark.parametrize("backend", ["auto", "landlock"])
def test_a_hook_at_the_turns_end_tests_the_draft(user, server, backend):
    server.script(WORK, "Done.")
    line = 'test -f new && test -f "$CLAUDE_PROJECT_DIR/new" || exit 2'
    with user("draft", "turn_end", line, backend) as drafter:
        drafter.turn(REJECT)
    assert len(server.requests) == 2


@pytest.mark.parametrize("point", ["after_tool", "turn_end"])
def test_a_turn_that_only_reads_has_no_hook_change_the_real_files(user, server, project, point):
    server.script(call("read_file", path="old"), "Read.")
    with user("draft", point, "touch ran") as drafter:
        drafter.turn()
        assert sum("no draft is open" in text for text in notices(drafter)) == 1
    assert not (project / "ran").exists()


@pytest.mark.parametrize("backend", ["auto", "landlock"])
def test_a_checker_gets_the_drafts_file(user, server, backend):
    server.script(WORK, "Done.")
    with user("draft", "checkers", '! grep b "$FILE"', backend, 'glob = "old"') as drafter:
        drafter.turn(REJECT)
    assert "The checker has findings in old" in server.results()[0]


@pytest.mark.parametrize(("point", "more"), [("after_tool", ""), ("checkers", 'glob = "*"')])
def test_a_draft_that_confines_nothing_runs_neither_and_says_so_once(
    user, server, project, point, more
):
    server.script(WORK, "Done.")
    with user("draft", point, f"touch {project}/ran", "copy", more) as drafter:
        drafter.turn(REJECT)
        assert sum(" skipped" in text for text in notices(drafter)) == 1
    assert texts(project) == {"old": "a\nmine  \n"}


@pytest.mark.parametrize("backend", ["auto", "copy"])
def test_a_host_hook_gets_the_real_home(user, server, home, backend):
    server.script(WORK, "Done.")
    with user("draft", "turn_end", "ls > ~/seen", backend, "host = true") as drafter:
        drafter.turn(REJECT)
    assert (home / "seen").read_text() == "old\n"


@pytest.mark.parametrize(
    ("point", "line", "more"),
    [
        ("after_tool", TRIM, ""),
        ("turn_end", "sed -i.bak 's/ *$//' *; rm *.bak", ""),
        ("checkers", "sed -i.bak 's/ *$//' $FILE; rm *.bak", 'glob = "*"'),
    ],
)
def test_undo_takes_back_what_a_hook_did_to_the_turns_files(
    user, server, project, point, line, more
):
    server.script(WORK, "Done.")
    with user("edits", point, line, more=more) as editor:
        editor.turn()
        assert texts(project) == {"old": "b\nmine\n", "new": "c\n"}
        workspace = editor.runtime.workspace
        workspace.apply(
            plan_undo(editor.runtime.session.events, project, workspace.blobs).changeset
        )
    assert texts(project) == {"old": "a\nmine  \n"}


def test_undo_takes_back_a_hooks_work_on_a_turn_with_a_queued_prompt(user, server, project):
    server.script(WORK, "Done.")
    with user("ask", "turn_end", "sed -i.bak 's/ *$//' *; rm *.bak") as asker:
        agent, workspace = asker.runtime.agent, asker.runtime.workspace
        asker.turn(lambda _: agent.queue(PromptSubmitted("And quickly")) or APPROVE)
        while plan := plan_undo(agent.session.events, project, workspace.blobs):
            workspace.apply(plan.changeset)
            agent.emit(plan.record(plan.changeset))
    assert texts(project) == {"old": "a\nmine  \n"}


def test_a_hook_at_the_turns_end_runs_though_the_draft_was_kept_earlier(user, server, project):
    on_host = call("exec", command="touch made", needs=["host"])
    server.script(WORK, on_host, *["Done."] * (MAX_RETURNS + 1))
    with user("draft", "turn_end", "if test -f new; then exit 2; fi") as drafter:
        drafter.turn(APPROVE)
        assert "A hook sent the model back to work: You are not done yet." in notices(drafter)
        assert not drafter.waiting


@pytest.mark.parametrize(
    ("point", "more", "line", "listed"),
    [
        ("after_tool", "", "true", []),
        ("after_tool", "", f"true\nfalse {'x' * 99}", [f"✗ exit 1: hook: true false {'x' * 68}…"]),
        (
            "checkers",
            'glob = "*"',
            "grep b $FILE",
            ["✗ exit 1, no match: checker on new: grep b $FILE"],
        ),
    ],
)
def test_a_review_lists_a_hook_only_if_it_failed_and_only_once(
    user, server, point, more, line, listed
):
    server.script(call("exec", command="echo mine"), WORK, "Done.")
    with user("draft", point, line, more=more) as drafter:
        drafter.turn(REJECT)
    first, *others = drafter.asked[0].details
    assert "echo mine" in first and others == listed
