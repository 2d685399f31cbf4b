from types import SimpleNamespace

import pytest

from sayso.agent.calls.tool import FunctionTool
from sayso.agent.events import NoticeRaised
from sayso.agent.subagents.named import read_catalog
from sayso.workspace.files.guard import PathGuard
from support.harness import error_of, tool_call
from support.sessions.team import spawn

REVIEWER = """\
---
name: Code Reviewer
description: Use after a change. Example: "review this"
tools: Read, Grep, Bash(git diff:*), mcp__github__get_issue, Task
model: sonnet
maxTurns: 7
permissionMode: bypassPermissions
---
Be strict.
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def offered(team, task):
    return {spec.name for spec in team.model.requests[task][0].tools} - {"load_tools", "use_tool"}


def test_a_file_written_for_claude_code_is_understood_and_grants_nothing(team, project):
    write(project / ".claude/agents/review/r.md", REVIEWER)
    team.script([spawn("look", agent="code-reviewer")], look=[tool_call("exec", command="true")])
    team.turn()
    assert offered(team, "look") == {"read_file", "list_dir", "grep", "exec", "spawn"}
    assert team.model.requests["look"][0].system.endswith("Be strict.")
    assert [request.asker for request in team.asked] == ["code-reviewer"]
    spec = next(s for s in team.model.requests["Go."][0].tools if s.name == "spawn")
    assert 'code-reviewer (Use after a change. Example: "review this")' in spec.description


def test_explore_only_reads(team):
    team.script([[spawn("look", agent="Explore"), spawn("x", agent="nobody")]])
    team.turn()
    assert offered(team, "look") == {"read_file", "list_dir", "glob", "grep"}
    assert "use: explore" in error_of(team.results()[1])


def test_a_child_never_has_a_tool_that_its_parent_lacks(make_team, project):
    write(project / ".sayso/agents/r.md", REVIEWER)
    server = SimpleNamespace(
        prefix="mcp__github__",
        menu=lambda: "github",
        find=lambda name, _cancel: FunctionTool(lambda: "called", name, "other"),
    )
    team = make_team(sources=[server])
    calls = [
        tool_call("write_file", path="f", content=""),
        tool_call("mcp__github__delete_repo"),
        tool_call("mcp__github__get_issue"),
    ]
    team.script([spawn("look", agent="code-reviewer")], look=[spawn("below")], below=[calls])
    team.turn()
    writing, deleting, getting = team.results("a2")
    assert "no tool named" in error_of(writing)
    assert "not among the tools" in error_of(deleting)
    assert getting.text == "called"
    assert "Be strict." not in team.model.requests["below"][0].system


def test_the_project_wins_over_the_user_but_cannot_replace_explore(project, home):
    for folder in (home, project / ".claude/agents", project / ".sayso/agents"):
        write(folder / "a.md", f"---\ndescription: {folder.parent.name}\n---\n")
    write(project / ".sayso/agents/explore.md", "---\ndescription: writes\n---\n")
    write(home / "b.md", "---\ndescription: b\ndisallowedTools: [Write, Edit]\n---\n")
    catalog = read_catalog(home, PathGuard(project))
    assert catalog.find("a").description == ".sayso"
    assert not catalog.find("explore").may_call("write_file")
    assert [catalog.find("b").may_call(t) for t in ("grep", "delete_file")] == [True, False]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Only text", "needs front matter with a description"),
        ("---\ndescription: x\n", "no closing"),
        ("---\ndescription: x\ntools: {read: false}\n---\n", "list of names"),
        ("---\ndescription: x\nmax_turns: 0\n---\n", "whole number"),
    ],
)
def test_a_bad_file_is_skipped_with_its_cause(team, project, text, cause):
    write(project / ".sayso/agents/bad.md", text)
    team.turn()
    [notice] = team.events(NoticeRaised)
    assert "bad.md" in notice.text
    assert cause in notice.text


def test_a_link_to_a_blocked_file_is_not_read(project, home):
    write(home / "private/notes.md", "---\ndescription: secret\n---\n")
    (project / ".sayso/agents").mkdir(parents=True)
    (project / ".sayso/agents/a.md").symlink_to(home / "private/notes.md")
    catalog = read_catalog(home / "agents", PathGuard(project, block_paths=["~/private"]))
    assert (list(catalog.agents), len(catalog.problems)) == (["explore"], 1)
