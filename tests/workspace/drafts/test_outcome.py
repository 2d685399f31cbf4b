"""What comes out of a draft, and keeping it."""

import errno
import itertools
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from sayso.workspace.changeset import Change, Changeset, File
from sayso.workspace.drafts import as_patch
from sayso.workspace.errors import SaysoError
from sayso.workspace.merge import rebase
from support.waiting import until

LINES = "".join(f"{number}\n" for number in range(1, 10))
START = {"a": "a\n", "b": "b\n", "d/a": "da\n", "d/e/a": "dea\n", "d/e/b": "deb\n"}
OPERATIONS = [
    "echo {1} >> {0}",
    r"printf '\0\377' > {0}",
    "rm -rf {0}",
    "mkdir -p {0}",
    "rm -rf {0}; mkdir {0}",
    "rm -rf {0}; echo file > {0}",
    "rm -rf {0}; ln -s e {0}",
    "mv {0} {1}",
    "cp -R {0} {1}",
    "chmod 750 {0}",
    "touch {0}",
]
names = st.sampled_from([*START, "d", "d/e", "n", "n/a"])
operations = st.builds(str.format, st.sampled_from(OPERATIONS), names, names)
scripts = st.lists(operations, min_size=2, max_size=6).map("; ".join)


def test_keeping_equals_doing_it_directly_and_discarding_changes_nothing(site, tmp_path):
    count = itertools.count()

    @settings(max_examples=12, phases=[Phase.explicit, Phase.generate])  # Shrinking takes minutes.
    @example(["echo x >> d/a", "rm -rf d"], False)
    @given(st.lists(scripts, min_size=1, max_size=3), st.booleans())
    def check(lines, keep_midway):
        direct, drafted = (site.beside(tmp_path / str(next(count)) / "p") for _ in range(2))
        for each in (direct, drafted):
            each.write(START)
        draft = drafted.draft()
        for line in lines:
            before = drafted.picture()
            subprocess.run(["bash", "-c", line], cwd=direct.project, capture_output=True)
            drafted.run(draft, line)
            assert drafted.picture() == before
            if keep_midway:
                draft.kept(drafted.keep(draft.collect().changeset))
        before, changeset = drafted.picture(), draft.collect().changeset
        draft.discard()
        assert drafted.picture() == before
        drafted.keep(changeset)
        assert drafted.picture() == direct.picture()

    check()


def test_a_file_that_was_only_touched_or_came_and_went_is_no_change(site):
    site.write({"a": "a"})
    draft = site.draft()
    site.do(draft, "touch a b")
    site.do(draft, "rm b")
    site.write({"a": "mine", "b": "mine"})
    assert draft.collect().changeset == Changeset()


@pytest.mark.parametrize("user_first", [True, False])
def test_the_users_saves_are_merged_with_the_draft(site, user_first):
    site.write({"a": LINES})
    draft = site.draft()
    site.do(draft, "cat a")
    steps = [
        lambda: site.do(draft, "echo ten >> a"),
        lambda: site.write({"a": LINES.replace("1", "one")}),
    ]
    for step in reversed(steps) if user_first else steps:
        step()
    outcome = draft.collect()
    site.keep(outcome.changeset)
    assert (site.read("a"), outcome.raced) == (LINES.replace("1", "one") + "ten\n", ())


def test_a_conflict_loses_neither_side(site):
    site.write({"a": "old\n"})
    draft = site.draft()
    site.do(draft, "echo theirs > a; echo theirs > new")
    site.write({"a": "mine\n", "new": "mine\n"})
    rebased = rebase(draft.collect().changeset, site.real.tree, site.real.blobs)
    assert site.names(conflict.change for conflict in rebased.conflicts) == ["a", "new"]
    assert (site.read("a"), site.do(draft, "cat a")) == ("mine\n", "theirs")


def test_a_file_put_later_in_a_folder_that_the_draft_deleted_stays(site):
    site.write({"d/old": "x"})
    draft = site.draft()
    site.do(draft, "rm -r d")
    site.write({"d/mine": "mine"})
    site.keep(draft.collect().changeset)
    assert os.listdir(site.project / "d") == ["mine"]


def test_a_save_during_a_command_is_flagged_or_merged(site):
    site.write({"a": LINES})
    draft = site.draft()
    view = draft.workspace.tree.locate(site.project)
    line = "echo ten >> a; touch up; until [ -e go ]; do sleep 0.05; done; rm up go"
    with ThreadPoolExecutor() as pool:
        running = pool.submit(site.do, draft, line)
        until((view / "up").exists)
        site.write({"a": LINES.replace("1", "one")})
        (view / "go").touch()
        running.result()
    outcome = draft.collect()
    if draft.workspace.confines:
        assert outcome.raced == (str(site.project / "a"),)
        assert "may take that save back: a." in outcome.notes[0]
    else:
        site.keep(outcome.changeset)
        assert site.read("a") == LINES.replace("1", "one") + "ten\n"


@pytest.mark.parametrize(
    "ignores", ["node_modules/\n*.log\n", "\ufeff*.log\r\n\r\nnode_modules\r\n"]
)
def test_ignored_output_and_git_are_set_apart_until_asked_for(site, ignores):
    site.write({".gitignore": ignores, "tracked.log": "1\n", "node_modules/old": "1"})
    site.git("init", "-q", "--template=")
    site.git("add", "-f", "tracked.log")
    draft = site.draft()
    site.do(
        draft,
        "mkdir -p node_modules/x .cache; echo '*' > .cache/.gitignore; rm node_modules/old;"
        "echo 2 | tee node_modules/x/y package-lock.json tracked.log .git/new",
    )
    outcome = draft.collect()
    assert site.names(outcome.changeset) == ["package-lock.json", "tracked.log"]
    assert outcome.notes == ("Changed under .git, and not kept: .git/new.",)
    lock, packages = (str(site.project / name) for name in ("package-lock.json", "node_modules"))
    assert outcome.installed == ((lock, packages),)
    assert outcome.git == (str(site.project / ".git/new"),)
    site.keep(draft.collect(ignored=True).changeset)
    assert os.listdir(site.project / "node_modules") == ["x"]
    assert not (site.project / ".git/new").exists()


def test_an_ignored_file_is_kept_if_a_tool_wrote_it_but_never_over_the_users_save(site):
    site.write({".gitignore": "*.local\n", "a.local": "1", "b.local": "1"})
    draft = site.draft()
    files = draft.workspace.files()
    files.write(site.project / "a.local", b"2")
    draft.workspace.apply(files.staged())
    site.do(draft, "echo 2 > b.local")
    site.write({"b.local": "mine"})
    outcome = draft.collect(ignored=True)
    assert site.names(draft.collect().changeset) == site.names(outcome.changeset) == ["a.local"]
    assert [path for path, _ in outcome.left_out] == [str(site.project / "b.local")]


def test_the_new_mode_of_an_ignored_folder_is_named(site):
    site.write({".gitignore": "data/\n", "data/rows": "1"})
    site.do(draft := site.draft(), "chmod 700 data")
    assert draft.collect().excluded_work == (str(site.project / "data"),)


def test_what_no_changeset_can_hold_is_named(site):
    site.start(blocked=["*.key"])
    draft = site.draft()
    site.do(draft, "mkfifo pipe; echo x | tee new.key fine")
    outcome = draft.collect()
    assert site.names(outcome.changeset) == ["fine"]
    assert outcome.notes == (
        "Cannot be kept (blocked (block_paths)): new.key.",
        "Cannot be kept (a pipe, socket or device, not a file): pipe.",
    )


def test_the_next_review_can_show_only_what_changed_since(site):
    draft = site.draft()
    site.do(draft, "echo 1 | tee same grows goes")
    draft.mark_reviewed(draft.collect())
    site.do(draft, "echo 2 >> grows; rm goes")
    goes, grows = draft.collect().since_review
    assert (goes.after, site.real.blobs.get(grows.before.blob)) == (None, b"1\n")
    assert draft.record.reviewed == 1


def test_work_goes_on_after_a_part_was_kept(site):
    site.write({"a": LINES, "b": "b\n"})
    draft = site.draft()
    site.do(draft, "echo ten >> a; echo more >> b; echo new > c")
    site.write({"a": LINES.replace("1", "one")})
    outcome = draft.collect()
    draft.mark_reviewed(outcome)
    draft.kept(site.keep(outcome.changeset.changes[:1]))
    outcome = draft.collect()
    assert site.names(outcome.changeset) == ["b", "c"]
    assert outcome.since_review == Changeset()
    site.do(draft, "echo eleven >> a")
    site.keep(draft.collect().changeset)
    assert site.read("a") == LINES.replace("1", "one") + "ten\neleven\n"


def test_git_apply_takes_the_patch(site):
    site.write({"old": LINES, "crlf": "a\r\nb", "run": "x", "gone": "y", "d/a": "z", "kind": "k"})
    draft = site.draft()
    site.do(
        draft,
        r"mv old new; printf 'a\r\nc' > crlf; chmod +x run; rm -r gone d kind; echo f > d;"
        r"""ln -s run kind; printf '\0\377' > bin; touch empty $'a "b"\n\té' ./-x 'c\d'""",
    )
    changeset = draft.collect().changeset
    patch = as_patch(changeset, site.real.blobs, site.project)
    assert b"rename from old" in patch
    site.git("apply", "--whitespace=nowarn", input=patch)
    assert site.real.has_applied(changeset)


def test_a_patch_refuses_what_git_would_drop(site):
    change = Change(str(site.project / ".git/x"), None, File(site.real.blobs.put(b""), 0o644))
    with pytest.raises(SaysoError, match=r"under \.git"):
        as_patch(Changeset.of([change]), site.real.blobs, site.project)


def test_a_full_disk_does_not_make_a_draft_look_empty(site, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    site.do(draft := site.draft(), "echo work > file")
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space left"):
        patch.setattr("sayso.workspace.blobs._write", full)
        draft.collect()
    assert site.names(draft.collect().changeset) == ["file"]
