import os
import subprocess

import pytest

from sayso.agent.messages import Reply, Text
from sayso.agent.review.requests import Verdict
from sayso.agent.review.undo import plan_undo
from sayso.tools.commit.feature import COMMANDS
from sayso.workspace.errors import SaysoError
from sayso.workspace.git.runner import Git
from support.harness import APPROVE, REJECT

(COMMIT,) = COMMANDS
LINES = "".join(f"line {letter}\n" for letter in "abcdefghijklmnopqrst")
FORMATS = "grep -q '  ' a.txt || exit 0; sed -i.bak 's/  / /' a.txt; echo formatted; exit 1"


@pytest.fixture
def git(project, home):
    (home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")

    def run(*arguments):
        return subprocess.check_output(["git", *arguments], cwd=project).decode()

    run("init", "-q")
    return run


@pytest.fixture
def file(project, git):
    (project / "a.txt").write_text(LINES)
    (project / "b.txt").write_text("b\n")
    git("add", ".")
    git("commit", "-qm", "Start")
    return project / "a.txt"


def by_user(file, old, new):
    file.write_text(file.read_text().replace(old, new))


def by_agent(harness, old, new):
    assert not harness.call("edit_file", path="a.txt", old_text=old, new_text=new).is_error


def changed(git, *arguments):
    return [line for line in git(*arguments).splitlines() if line.startswith("+line")]


def add_hook(project, line):
    (hook := project / ".git/hooks/pre-commit").write_text(f"#!/bin/sh\n{line}\n")
    hook.chmod(0o755)


def test_the_users_work_stays_as_it_was_even_in_the_same_file(harness, front, git, file, project):
    by_user(file, "line a", "line staged")
    (project / "mine.txt").write_text("mine\n")
    git("add", ".")
    by_agent(harness, "line f", "line agent")
    by_user(file, "line k", "line unstaged")
    by_agent(harness, "line p", "line again")
    harness.call("delete_file", path="b.txt")
    working = file.read_bytes()
    harness.model.replies = [Reply((Text("```\nProposed\n```"),))]
    harness.answers = [Verdict("revise", message="Mine\n\n#1 is why."), APPROVE]
    front.run(COMMIT)
    assert harness.asked[-2].commit_message == "Proposed"
    assert "unstaged" not in harness.model.requests[-1].messages[0].text
    assert git("log", "-1", "--format=%B").strip() == "Mine\n\n#1 is why."
    assert changed(git, "show") == ["+line agent", "+line again"]
    assert changed(git, "diff", "--cached") == ["+line staged"]
    assert changed(git, "diff") == ["+line unstaged"]
    assert git("status", "--short") == "MM a.txt\nA  mine.txt\n" and file.read_bytes() == working


def test_files_that_did_not_change_are_not_read_again(harness, front, git, file, project):
    (project / ".git/info/attributes").write_text("b.txt filter=noted\n")
    git("config", "filter.noted.clean", "touch .git/was-read; cat")
    os.utime(project / "b.txt", (1, 1))  # Git distrusts a time as late as its index's.
    git("status")
    (project / ".git/was-read").unlink()
    by_agent(harness, "line f", "line agent")
    front.run(COMMIT, "Mine")
    assert changed(git, "show") == ["+line agent"] and not (project / ".git/was-read").exists()


def test_each_version_of_a_file_is_read_or_stored_once(harness, front, file, monkeypatch):
    ran, run = [], Git.run
    monkeypatch.setattr(Git, "run", lambda git, *a, **k: ran.append(a[0]) or run(git, *a, **k))
    by_agent(harness, "line f", "line agent")
    front.run(COMMIT, "Mine")
    assert (ran.count("cat-file"), ran.count("hash-object")) == (2, 1)


@pytest.mark.parametrize(
    "marking",
    [
        "git rm -q --cached empty; git add --intent-to-add empty",
        "git update-index --skip-worktree b.txt; rm b.txt",
        "git update-index --assume-unchanged a.txt; git add --renormalize b.txt",
        "echo 1 > b.txt; git add b.txt; git update-index --assume-unchanged b.txt; echo 22 > b.txt",
        "echo 1 > b.txt; git stash -q; echo 2 > b.txt; git commit -qam 2; ! git stash pop",
        "git config core.splitIndex true; git update-index --split-index",
        "git sparse-checkout set --cone --sparse-index other",
        "git config submodule.recurse true; git rm -q b.txt",
    ],
)
def test_nothing_of_the_users_index_gets_into_the_commit(harness, front, git, file, marking):
    start = f"mkdir d; touch empty d/e; git add .; git commit -qm Empty; {marking}"
    subprocess.run(["sh", "-ec", start], cwd=file.parent, check=True)
    before = git("status", "--short")
    harness.call("write_file", path="new.txt", content="1\n")
    front.run(COMMIT, "Mine")
    assert git("show", "--name-status", "--format=") == "A\tnew.txt\n"
    assert git("status", "--short") == before


def test_a_first_commit_leaves_out_what_is_ignored(harness, front, git, project):
    (project / ".gitignore").write_text("*.log\n")
    for name in ("new/é *.txt", "run.log"):
        harness.call("write_file", path=name, content="1\n")
    front.run(COMMIT, "First")
    assert git("ls-tree", "-rz", "--name-only", "HEAD") == "new/é *.txt\0"
    assert git("status", "--short") == "?? .gitignore\n"


def test_hunks_left_out_and_later_changes_go_into_the_next_commit(harness, front, git, file):
    by_user(file, "line t", "line mine")
    by_agent(harness, "line a", "line one")
    by_agent(harness, "line k", "line later")
    harness.answers = [Verdict("approve", left_out={str(file): frozenset({1})})]
    front.run(COMMIT, "One")
    assert changed(git, "show") == ["+line one"]
    by_agent(harness, "line one", "line two")
    front.run(COMMIT, "Two")
    assert changed(git, "show") == ["+line two", "+line later"]
    front.run(COMMIT, "Three")
    assert "no changes" in front.said[-1] and changed(git, "diff") == ["+line mine"]


def test_a_change_on_top_of_the_users_own_is_left_out_and_named(harness, front, git, file):
    by_user(file, "line a", "line mine")
    by_agent(harness, "line mine", "line ours")
    front.run(COMMIT, "No")
    assert "cannot be parted from your uncommitted work: a.txt" in front.said[-1]
    assert git("log", "--format=%s") == "Start\n"


def test_line_ends_are_converted_as_git_would(harness, front, git, file):
    git("config", "core.autocrlf", "true")
    file.write_bytes(LINES.replace("\n", "\r\n").encode())
    by_agent(harness, "line a", "line new")
    front.run(COMMIT, "Change")
    assert git("show", "HEAD:a.txt") == LINES.replace("line a", "line new")


def test_a_rejection_or_a_failing_hook_commits_nothing(harness, front, git, file, project):
    by_agent(harness, "line a", "line new")
    index = (project / ".git/index").read_bytes()
    harness.answers = [REJECT]
    front.run(COMMIT, "Change")
    add_hook(project, "echo lint failed; exit 1")
    with pytest.raises(SaysoError, match="lint failed"):
        front.run(COMMIT, "Change")
    assert front.drafts == ["/commit Change"] and git("log", "--format=%s") == "Start\n"
    assert (project / ".git/index").read_bytes() == index


def test_what_a_hook_adds_needs_approval_too(harness, front, git, file, project):
    by_agent(harness, "line a", "line new")
    by_user(file, "line k", "line mine")
    add_hook(project, "git add a.txt")
    harness.answers = [APPROVE, REJECT]
    with pytest.raises(SaysoError, match="hook changed"):
        front.run(COMMIT, "Change")
    assert "+line mine" in harness.asked[-1].subject.detail
    assert git("log", "--format=%s") == "Start\n"
    front.run(COMMIT, "Change")
    assert git("log", "--format=%s") == "Change\nStart\n" and not git("status", "--short")


def test_what_a_refusing_hook_formats_can_be_undone(harness, front, file, project):
    by_agent(harness, "line a", "line  new")
    add_hook(project, FORMATS)
    with pytest.raises(SaysoError, match="formatted"):
        front.run(COMMIT, "Change")
    titles = []
    while plan := plan_undo(harness.session.events, project, harness.workspace.blobs):
        titles.append(plan.title)
        harness.workspace.apply(plan.changeset)
        harness.agent.emit(plan.record(plan.changeset))
    assert titles[0] == "Undo “Changes by git's hooks”" and file.read_text() == LINES


def test_what_a_refusing_hook_formats_goes_into_the_next_try(harness, front, git, file, project):
    by_agent(harness, "line a", "line  new")
    by_user(file, "line k", "line mine")
    add_hook(project, FORMATS)
    with pytest.raises(SaysoError, match="formatted"):
        front.run(COMMIT, "Change")
    front.run(COMMIT, "Change")
    assert changed(git, "show") == ["+line new"] and changed(git, "diff") == ["+line mine"]


def test_a_merge_under_way_is_not_concluded(front, git, project):
    (project / ".git/MERGE_HEAD").touch()
    with pytest.raises(SaysoError, match="A merge is under way"):
        front.run(COMMIT)


@pytest.mark.parametrize("line", ["mv a.txt c.txt", "git mv a.txt c.txt; echo line new >> c.txt"])
def test_a_rename_is_committed_without_the_users_lines(harness, front, git, file, line):
    by_user(file, "line a", "line mine")
    by_agent(harness, "line k", "line agent")
    harness.call("exec", command=line)
    harness.answers = [APPROVE]
    front.run(COMMIT, "Rename")
    expected = LINES.replace("line k", "line agent") + "line new\n" * ("echo" in line)
    assert git("ls-tree", "--name-only", "HEAD").split() == ["b.txt", "c.txt"]
    assert git("show", "HEAD:c.txt") == expected and harness.asked[-1].title == "Commit c.txt"
    assert changed(git, "diff", "HEAD") == ["+line mine"]
    assert not any("Changed since" in warning for warning in harness.asked[-1].warnings)


def test_an_untracked_file_of_the_users_is_not_committed_for_being_moved(harness, front, git, file):
    file.with_name("notes").write_text("mine\n")
    by_agent(harness, "line k", "line agent")
    harness.call("exec", command="mv notes kept")
    harness.answers = [APPROVE]
    front.run(COMMIT, "Edit")
    assert git("show", "--name-only", "--format=").split() == ["a.txt"]
    assert harness.asked[-1].warnings[0].endswith("your uncommitted work: kept, notes.")


@pytest.mark.parametrize(
    "line",
    [
        "mv a.txt c.txt; echo stub > a.txt",
        "head -n 5 a.txt > c.txt; sed -i.bak 1,5d a.txt; rm *.bak",
        "mv a.txt b.txt",
    ],
)
def test_no_half_of_a_move_of_the_users_lines_is_committed(harness, front, git, file, line):
    by_user(file, "line a", "line mine")
    harness.call("exec", command=f"{line}; echo other > d.txt")
    harness.answers = [APPROVE]
    front.run(COMMIT, "Split")
    assert git("show", "--name-only", "--format=").split() == ["d.txt"]


def test_a_copy_of_the_users_lines_is_pointed_out(harness, front, git, file):
    by_user(file, "line a", "line mine")
    harness.call("exec", command="cp a.txt c.txt; cp b.txt d.txt")
    harness.answers = [REJECT]
    front.run(COMMIT, "Copy")
    assert harness.asked[-1].warnings[0].endswith("not committed in another file: c.txt.")


def test_a_change_in_a_repository_within_is_named_as_left_out(harness, front, git, file):
    git("init", "-q", "library")
    harness.call("write_file", path="library/new.txt", content="new\n")
    by_agent(harness, "line k", "line agent")
    harness.answers = [REJECT]
    front.run(COMMIT, "Edit")
    assert harness.asked[-1].warnings == (
        "Left out, as they lie in another repository: library/new.txt.",
    )
