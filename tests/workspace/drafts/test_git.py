"""What a draft does in git is shown, kept with its files and taken back with them."""

import hashlib
import itertools
import subprocess
import tempfile
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from sayso.agent.drafting.git_review import GitReview
from sayso.agent.drafting.review import DraftReview, draft_request
from sayso.agent.events import PromptSubmitted
from sayso.agent.policy import Policy
from sayso.agent.review.approvals import Approval, ApprovalContext
from sayso.agent.review.requests import Verdict
from sayso.agent.review.reverting import Reverter
from sayso.agent.review.undo import plan_redo, plan_undo
from sayso.workspace.cancel import CancelToken

LINES = "".join(f"{number}\n" for number in range(1, 21))
COMMIT = "git checkout -qb f && sed -i 's/^2$/two/; s/^19$/late/' a && git commit -qam 'Spell two'"
YES = Verdict("approve")


@pytest.fixture(autouse=True)
def one_author_and_time(monkeypatch):
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "t")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "t@example.com")
        monkeypatch.setenv(f"GIT_{role}_DATE", "2024-01-01T00:00:00Z")


class User:
    """Works in a repository, reviews its drafts and undoes them."""

    def __init__(self, site, init=True):
        self.site, self.events, self.asked = site, [PromptSubmitted("Work")], []
        if init:
            site.write({"a": LINES, "b": "b\n", "d/c": "c\n"})
            self.sh("git init -qb main --template= && git add -A && git commit -qm first")

    def sh(self, line, check=True):
        options = {"cwd": self.site.project, "capture_output": True, "text": True}
        ran = subprocess.run(["bash", "-c", line], **options)
        assert not (check and ran.returncode), ran.stderr
        return ran.stdout.rstrip()

    def state(self):
        git = self.sh(
            "git for-each-ref; git symbolic-ref HEAD; git rev-parse HEAD; git ls-files --stage;"
            "git stash list --format='%H %gs'; git fsck --no-dangling --no-progress"
        )
        return git, {k: v for k, v in self.site.picture().items() if k.split("/")[0] != ".git"}

    def approvals(self, verdict):
        def answer(request):
            self.asked.append(request)
            future = Future()
            future.set_result(verdict)
            return future

        return ApprovalContext(Policy(self.site.real.guard), answer)

    def reviewer(self, draft, verdict=YES):
        approval = Approval(self.approvals(verdict), (), self.events.append, CancelToken())
        return DraftReview(draft, self.site.real, approval)

    def review(self, draft, verdict=YES):
        return self.reviewer(draft, verdict).review(draft_request(draft, in_turn=False))

    def drafts(self, line):
        draft = self.site.draft()
        self.site.do(draft, line)
        return draft

    def undo(self, verdict=YES, planner=plan_undo):
        real = self.site.real
        plan = planner(self.events, real.project, real.blobs)
        reverter = Reverter(real, self.approvals(verdict), self.events.append, CancelToken())
        return plan and reverter.carry_out(plan)

    def redo(self):
        return self.undo(planner=plan_redo)

    @property
    def shown(self):
        return "\n".join([*self.asked[-1].warnings, *self.asked[-1].details])


@pytest.fixture
def user(site):
    return User(site)


OPERATIONS = [
    "echo {1} >> {0}",
    "echo {1} >> {0}; git add {0}",
    "echo {1} >> {0}; git add -A; git commit -m {1}",
    "git rm -rf {0}",
    "git mv {0} moved-{1}",
    "git commit --amend -m {1}",
    "git checkout -b {1}",
    "git checkout {1}",
    "git checkout --detach",
    "git branch -D {1}",
    "git merge --ff-only {1}",
    "git tag -f v-{1}",
    "git tag -fam {1} v-{1}",
    "git reset --hard HEAD~",
    "git reset --soft HEAD~",
    "echo {1} >> {0}; git stash -u -m {1}",
    "git stash drop",
    "git pack-refs --all",
]
operations = st.builds(
    str.format,
    st.sampled_from(OPERATIONS),
    st.sampled_from(["a", "b", "d/c", "n"]),
    st.sampled_from(["main", "old", "f"]),
)
scripts = st.lists(operations, min_size=1, max_size=4).map("; ".join)
EARLIER = "git branch old; echo 1 >> b; git commit -qam second; echo 2 >> b; git stash -q"


def test_keeping_equals_doing_it_directly_and_undo_takes_it_back(site, tmp_path):
    count = itertools.count()

    @settings(max_examples=5, phases=[Phase.explicit, Phase.generate])  # Shrinking takes minutes.
    @example(["git stash pop; git commit -am x; git branch -m new", "git gc -q; git tag -am v v"])
    @given(st.lists(scripts, min_size=1, max_size=3))
    def check(lines):
        direct, drafted = (User(site.beside(tmp_path / str(next(count)) / "p")) for _ in range(2))
        for each in (direct, drafted):
            each.sh(EARLIER)
        state, files, draft = drafted.state(), drafted.site.picture(), drafted.site.draft()
        for line in lines:
            direct.sh(line, check=False)
            drafted.site.run(draft, line)
        draft.collect()
        assert drafted.site.picture() == files
        drafted.review(draft)
        assert drafted.state() == direct.state()
        drafted.undo()
        assert drafted.state() == state
        drafted.redo()
        assert drafted.state() == direct.state()

    check()


def test_a_branch_and_its_commit_are_shown_and_kept(user):
    decision = user.review(user.drafts(f"{COMMIT} -m 'It reads better.'"))
    assert "new branch f" in user.shown and "It reads better." in user.shown
    assert "does not show" not in user.shown and ".git" not in user.shown
    assert "new branch f" in decision.report
    assert user.sh("git status -sb; git log --format=%s") == "## f\nSpell two\nfirst"


def test_discarding_leaves_the_repository_byte_for_byte(user):
    before = user.site.picture()
    user.review(user.drafts(COMMIT), Verdict("reject"))
    assert user.site.picture() == before


def test_a_stash_is_kept_and_can_be_popped(user):
    user.site.write({"b": "my work\n"})
    user.review(user.drafts("git stash"))
    assert user.site.read("b") == "b\n" and "+my work" in user.shown
    user.sh("git stash pop")
    assert user.site.read("b") == "my work\n"


def test_what_only_a_commit_or_the_index_holds_is_shown(user):
    user.review(
        user.drafts(
            "echo hunter2 > key; git add key; git commit -qm Add; git rm -q key; git commit -qm Rm;"
            "git checkout -qb side; echo elsewhere > b; git commit -qam Side; git checkout -q main;"
            "echo staged > n; git add n; rm n"
        )
    )
    assert user.asked[-1].subject == ()
    assert "does not show: b, key, n." in user.shown
    assert {"+hunter2", "+elsewhere", "+staged"} <= {*user.asked[-1].details}


@pytest.mark.one_backend
def test_commits_that_a_branch_gives_up_are_counted(user):
    user.sh("git checkout -qb side; git commit -q --allow-empty -m only; git checkout -q main")
    user.review(user.drafts("git branch -D side"))
    assert "The branch side gives up 1 commit" in user.shown


@pytest.mark.parametrize("line", ["git checkout -q main", "git commit -q --allow-empty -m more"])
@pytest.mark.one_backend
def test_commits_that_a_detached_head_gives_up_are_counted(user, line):
    user.sh("git checkout -q --detach; git commit -q --allow-empty -m only")
    user.review(user.drafts(line))
    assert ("The detached HEAD gives up 1 commit" in user.shown) == ("checkout" in line)


@pytest.mark.parametrize("first", ["git status", "touch a; git diff", "echo n > n; git add n"])
def test_the_users_commit_is_not_taken_back_by_a_stale_index(user, first):
    draft = user.drafts(first)
    user.site.write({"b": "b\nmine\n"})
    user.sh("git commit -qam mine")
    user.site.do(draft, "git checkout -- .")
    user.review(draft)
    assert user.site.read("b") == "b\nmine\n"
    assert user.sh("git status -s") == ("A  n" if "add" in first else "")


def test_a_drafted_commit_goes_on_top_of_the_users(overlay):
    user = User(overlay)
    draft = user.drafts("echo n > n; git add n")
    user.sh("echo mine >> b; git commit -qam mine")
    overlay.do(draft, "git commit -qm theirs")
    user.review(draft)
    assert user.sh("git status -s; git log --format=%s") == "theirs\nmine\nfirst"


@pytest.mark.one_backend
def test_a_rejected_hunk_does_not_come_in_by_a_commit(user):
    draft, off = user.drafts(COMMIT), {str(user.site.project / "a"): frozenset({1})}
    decision = user.review(draft, Verdict("approve", left_out=off))
    assert user.sh("git status -sb") == "## main\n M a" and "late" not in user.site.read("a")
    assert user.sh("git branch --format='%(refname:short) %(subject)'").splitlines() == [
        "main first",
        f"sayso-{draft.id}/f Spell two",
    ]
    assert f"becomes branch sayso-{draft.id}/f" in decision.summary


@pytest.mark.parametrize("amends", [False, True])
@pytest.mark.one_backend
def test_nor_does_one_that_the_user_edited_away_in_an_earlier_review(user, amends):
    draft = user.drafts(COMMIT)
    (change,) = draft.collect().changeset
    mine = user.site.real.blobs.put(LINES.replace("19", "mine").encode())
    draft.take_edits([replace(change, after=replace(change.after, blob=mine))], rebased=True)
    user.site.do(draft, "git commit -qa --amend --no-edit" if amends else "true")
    user.review(draft)
    assert user.sh("git status -sb") == ("## f" if amends else "## main\n M a")
    assert "late" not in user.sh("git show HEAD:a")


@pytest.mark.one_backend
def test_rejecting_a_file_that_no_commit_holds_moves_the_refs_all_the_same(user):
    draft, off = user.drafts(f"{COMMIT}; echo x > n"), {str(user.site.project / "n"): {0}}
    user.review(draft, Verdict("approve", left_out=off))
    assert user.sh("git status -sb") == "## f"


def test_a_popped_stash_stays_if_its_changes_are_rejected(user):
    user.sh("echo work >> b; git stash -q")
    off = {str(user.site.project / "b"): {0}}
    user.review(user.drafts("git stash pop"), Verdict("approve", left_out=off))
    assert "+work" in user.sh("git stash show -p")


@pytest.mark.parametrize("start", ["true", "git checkout -q --detach"])
def test_no_commit_is_lost_when_the_user_has_committed_too(user, start):
    draft = user.drafts(f"{start}; echo theirs >> a; git commit -qam theirs")
    user.sh("echo mine >> b; git commit -qam mine")
    user.review(draft)
    assert f"becomes branch sayso-{draft.id}/" in user.shown
    assert user.sh("git status -sb; git log --format=%s") == "## main\n M a\nmine\nfirst"
    assert user.sh(f"git log --format=%s --branches=sayso-{draft.id}") == "theirs\nfirst"


def test_accepting_after_a_switch_of_branch_says_that_head_has_moved(user):
    draft = user.drafts("echo theirs >> a; git commit -qam theirs")
    user.sh("git checkout -qb other")
    user.site.do(draft, "git commit -q --allow-empty -m more")
    assert "HEAD has moved from main" in user.reviewer(draft).accept().report
    assert (
        user.sh("git status -sb; git log --format=%s main") == "## other\n M a\nmore\ntheirs\nfirst"
    )


def test_what_the_user_does_in_git_is_not_the_drafts(user):
    draft = user.drafts("git status")
    user.sh("git checkout -qb other; echo 1 >> b; git commit -qam b; echo 2 >> b; git stash -q")
    user.site.do(draft, "git log")
    assert not draft.collect().holds_work


def test_a_branch_that_another_worktree_has_checked_out_does_not_move(user):
    user.sh("git branch side")
    draft = user.drafts("git checkout -q side; git commit -q --allow-empty -m x; git checkout main")
    user.sh("git worktree add -q ../other side")
    assert "another worktree" in user.review(draft).summary
    assert user.sh("git log --format=%s side") == "first"


@pytest.mark.one_backend
def test_a_draft_that_git_refuses_waits_and_can_be_kept_again(user):
    draft, lock = user.drafts(COMMIT), user.site.project / ".git/HEAD.lock"
    lock.touch()
    assert user.review(draft).kind == "waits"
    lock.unlink()
    draft.close()
    assert user.review(user.site.open(draft.id)).kind == "kept"
    assert user.sh("git status -sb") == "## f"
    user.undo()
    assert user.sh("git status -sb; git branch") == "## main\n* main"


@pytest.mark.one_backend
def test_undo_leaves_a_branch_on_which_the_user_has_committed(user):
    user.review(user.drafts(COMMIT))
    user.sh("echo mine >> b; git commit -qam mine")
    assert user.undo() == "partial"
    assert user.sh("git status -sb; git log --format=%s") == "## f\n M a\nmine\nSpell two\nfirst"


@pytest.mark.one_backend
def test_undo_drops_no_stash_whose_changes_it_did_not_bring_back(user):
    user.site.write({"b": "my work\n"})
    user.review(user.drafts("git stash"))
    user.undo(Verdict("approve", left_out={str(user.site.project / "b"): {0}}))
    assert "+my work" in user.sh("git stash show -p")
    user.undo()
    assert (user.sh("git stash list"), user.site.read("b")) == ("", "my work\n")


@pytest.mark.one_backend
def test_an_undo_that_changes_no_file_still_asks(user):
    user.review(user.drafts("git tag v1"))
    assert (user.undo(Verdict("reject")), user.sh("git tag")) == ("rejected", "v1")
    assert (user.undo(), user.sh("git tag")) == ("done", "")


@pytest.mark.unprivileged
def test_a_linked_worktree_has_its_own_view_of_the_repository(user, tmp_path):
    linked = User(user.site.beside(tmp_path / "linked" / "p"), init=False)
    user.sh(f"git worktree add -qb side {linked.site.project}")
    before, state = user.site.picture(), linked.state()
    draft = linked.drafts(f"{COMMIT}; echo n > n; git add n; git config a.b c")
    assert user.site.picture() == before
    linked.review(draft)
    assert ".git/config" in linked.shown
    assert (linked.sh("git status -sb"), user.sh("git status -sb")) == ("## f\nA  n", "## main")
    linked.undo()
    assert linked.state() == state


def test_so_has_one_whose_repository_lies_in_a_hidden_folder(confined):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        main = User(confined.beside(Path(folder, "main")))
        main.sh(f"git worktree add -qb side {confined.project}")
        linked = User(confined, init=False)
        linked.review(linked.drafts("echo n > n; git add n"))
        assert linked.sh("git status -s") == "A  n"


@pytest.mark.every_version
def test_a_project_in_a_subfolder_can_commit(site):
    top = User(site)
    site.project = site.project / "d"
    site.start()
    draft = top.drafts("echo more >> c; git stash -q; git stash pop; git commit -qam more")
    assert top.sh("git log --format=%s") == "first"
    top.review(draft)
    assert "does not show" not in top.shown and "not kept" not in top.shown
    assert top.sh("git status -s; git log --format=%s") == "more\nfirst"


def test_the_model_is_told_how_to_move_a_folder(overlay):
    user, draft = User(overlay), overlay.draft()
    assert "`mv OLD NEW && git add -A OLD NEW`" in overlay.run(draft, "git mv d other").report
    overlay.do(draft, "mv d other && git add -A d other")
    user.review(draft)
    assert user.sh("git status -s") == "R  d/c -> other/c"


@pytest.mark.every_version
def test_nothing_planted_in_the_drafts_repository_runs_or_is_kept(user, tmp_path):
    hooks = "reference-transaction post-index-change post-checkout pre-auto-gc"
    program, ran = tmp_path / "program", tmp_path / "ran"
    program.write_text(f"#!/bin/sh\ntouch {ran}\n")
    program.chmod(0o755)
    settings = "core.fsmonitor diff.external filter.x.clean core.alternateRefsCommand core.pager"
    config = user.site.read(".git/config")
    draft = user.drafts(
        f"{COMMIT}; echo x >> b; git stash -q; mkdir .git/hooks;"
        "echo '* filter=x' > .gitattributes;"
        f"for h in {hooks}; do ln -s {program} .git/hooks/$h; done;"
        f"for s in {settings}; do git config $s {program}; done;"
        f"echo {tmp_path} > .git/objects/info/alternates"
    )
    user.review(draft)
    assert "Changed under .git, and not kept: .git/config, .git/hooks/" in user.shown
    assert user.sh("git status -sb") == "## f\n?? .gitattributes"
    user.undo()
    assert not ran.exists() and user.site.read(".git/config") == config
    assert not {".git/hooks", ".git/objects/info/alternates"} & {*user.site.picture()}


@pytest.mark.one_backend
def test_the_users_own_hooks_do_not_run_when_refs_move(user):
    draft = user.drafts(COMMIT)
    for name in ("reference-transaction", "post-index-change"):
        user.site.write({f".git/hooks/{name}": "#!/bin/sh\ntouch ran\n"})
        (user.site.project / ".git/hooks" / name).chmod(0o755)
    assert user.review(draft).kind == "kept"
    assert not (user.site.project / "ran").exists()


def test_an_object_that_git_would_not_fetch_is_not_brought_out(user):
    draft = user.drafts(
        "t=$(printf '100644 blob %s\\t.git\\n' $(git rev-parse HEAD:b) | git mktree);"
        "git branch bad $(git commit-tree -m bad $t)"
    )
    assert "in git cannot be kept" in draft.collect().notes[-1]
    user.review(draft)
    assert user.sh("git branch") == "* main"


def test_what_the_user_staged_in_the_same_file_stays_though_the_draft_goes_on(user):
    draft = user.drafts("sed -i 's/^2$/two/' a && git add a")
    user.sh("sed -i 's/^19$/mine/' a && git add a && git show HEAD:a > a")
    user.site.do(draft, "true")
    user.review(draft)
    assert "mine" in user.sh("git show :a")
    assert "What you have staged since stays: a." in user.shown


@pytest.mark.one_backend
@pytest.mark.parametrize(("drafted", "own"), [("fix", "fix/a/b"), ("fix/a/b", "fix")])
def test_a_branch_whose_name_clashes_with_the_users_is_kept_under_another(user, drafted, own):
    draft = user.drafts(f"git branch {drafted}; git branch fixed")
    user.sh(f"git branch {own}")
    user.review(draft)
    assert f"its name clashes with branch {own}" in user.shown
    names = user.sh("git branch --format='%(refname:short)'").split()
    assert {*names} == {own, "fixed", "main", f"sayso-{draft.id}/{drafted}"}


def lfs_commit(text, store=".git/lfs", write="printf {text} > {place}"):
    """A line that commits `text` as Git LFS would, and the place of its content."""
    oid = hashlib.sha256(text.encode()).hexdigest()
    place = f"{store}/objects/{oid[:2]}/{oid[2:4]}/{oid}"
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(text)}\n"
    return (
        f"mkdir -p $(dirname {place}); {write.format(text=text, place=place)};"
        f"printf '{pointer}' > a.dat; git add a.dat; git commit -qm {text};"
    ), place


@pytest.mark.parametrize("in_worktree", [False, True])
def test_the_lfs_files_of_every_commit_are_kept(user, tmp_path, in_worktree):
    main = user.site
    if in_worktree:
        user = User(main.beside(tmp_path / "other"), init=False)
        main.git("worktree", "add", "-q", user.site.project)
    store = "$(git rev-parse --git-common-dir)/lfs"
    user.review(user.drafts("".join(lfs_commit(text, store)[0] for text in ("one", "two"))))
    assert [main.read(lfs_commit(text)[1]) for text in ("one", "two")] == ["one", "two"]
    assert "not kept" not in user.shown


@pytest.mark.parametrize(
    "write",
    [
        "printf other > {place}",
        "printf {text} > x; ln -s $PWD/x {place}",
        "printf {text} > {place}; mv .git/lfs .git/x; ln -s x .git/lfs",
        "mkfifo {place}",
        "true",
    ],
)
def test_an_lfs_file_that_is_not_what_its_name_says_is_named_and_not_kept(user, write):
    decision = user.review(user.drafts(lfs_commit("one", write=write)[0]))
    for told in (user.shown, decision.summary, decision.report):
        assert "and is not kept: a.dat. A push of those versions will fail" in told
    assert not (user.site.project / ".git/lfs").exists()


def test_no_ref_moves_until_its_lfs_files_are_stored(user):
    line, place = lfs_commit("one")
    draft = user.drafts(line)
    outcome = draft.collect()
    user.site.do(draft, f"printf two > {place}")
    assert GitReview(draft.id, outcome, user.site.real).keep().failed
    assert user.sh("git log --format=%s; find .git/lfs -type f") == "first"


@pytest.mark.parametrize(
    ("inside", "is_lost"), [("commit -q --allow-empty -m new", True), ("checkout -q HEAD~", False)]
)
def test_a_commit_that_needs_a_submodules_new_commit_says_so(user, inside, is_lost):
    user.sh(
        "git init -q lib && git -C lib commit -qm 1 --allow-empty &&"
        "git -C lib commit -qm 2 --allow-empty && git add lib && git commit -qm lib"
    )
    decision = user.review(user.drafts(f"git -C lib {inside} && git commit -qam bump"))
    warning = f"points the submodule lib at {user.sh('git rev-parse HEAD:lib')[:8]}, which you do"
    assert [warning in told for told in (user.shown, decision.summary)] == [is_lost] * 2


@pytest.mark.parametrize("place", [".", "d", "../linked"])
def test_git_passes_over_a_tracked_file_that_is_blocked(user, site, place):
    site.write({"d/a": "a\n", "d/key.pem": "secret\n", "d/private/note": "secret\n"})
    user.sh("git add -A && git commit -qm keys && git worktree add -q ../linked")
    site.project = (site.project / place).resolve()
    site.start(blocked=["*.pem", "private"])
    draft = site.draft()
    assert site.do(draft, "git status --porcelain 2>/dev/null") == ""
    assert not draft.collect().holds_work
    site.do(draft, "echo x >> a; git stash -q && git stash pop && git add -A && git commit -am x")
    assert "secret" not in site.run(draft, "cat key.pem d/key.pem").report
    user.review(draft)
    assert user.sh("git show --format=%s --name-status --relative") == "x\n\nM\ta"
    assert user.sh("git status --porcelain; git ls-files -v | cut -c1 | sort -u") == "H"


@pytest.mark.parametrize("linked", [".git", ".git/index"])
def test_passing_over_a_blocked_file_never_marks_the_users_index(user, site, linked):
    user.sh(f"mv {linked} .store && ln -s $PWD/.store {linked}")
    site.start(blocked=["b"])
    site.do(site.draft(), "true")
    assert user.sh("git ls-files -v b") == "H b"


def test_git_passes_over_a_blocked_file_that_the_user_commits_meanwhile(user, overlay):
    overlay.start(blocked=["*.pem"])
    draft = user.drafts("true")
    for line in ("echo 1 > key.pem", "git checkout -qb other && echo 2 > key.pem"):
        user.sh(f"{line} && git add -A && git commit -qm key")
        assert overlay.do(draft, "git status --porcelain") == ""
        assert not draft.collect().holds_work
