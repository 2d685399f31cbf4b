import os
import shutil
import threading
import time
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.agent.policy.places import targets_of
from sayso.workspace.blobs import blob_id
from sayso.workspace.cancel import Cancelled, CancelToken
from sayso.workspace.changeset import Change, File, Folder, Link
from sayso.workspace.checkpoints import Budget, pruning, scan, watching
from sayso.workspace.git.repository import head_of
from sayso.workspace.processes.command import Command
from support.sessions.undoing import GIT, Story, picture
from support.waiting import until

DAY = 24 * 3600


@pytest.fixture(params=["small tree", "large tree"])
def story(project, request, monkeypatch):
    if request.param == "large tree":
        monkeypatch.setattr(scan, "LARGE", 0)
    return Story(project)


@pytest.fixture
def settled(monkeypatch):
    """Files that were just written count as long at rest."""
    monkeypatch.setattr(scan, "_racy", lambda stamp, now: False)


def saved(story, data):
    return story.blobs.path_of(blob_id(data)).exists()


def age(story, data, days):
    os.utime(story.blobs.path_of(blob_id(data)), (time.time() - days * DAY,) * 2)


def test_every_kind_of_change_is_seen(story, project):
    story.shell("umask 22; printf a >edited; printf b >gone; printf c >marked; printf d >same")
    watch = story.run(
        "umask 22; printf A >edited; rm gone; chmod 700 marked; touch same; mkdir empty;"
        "ln -s nowhere link"
    )
    a, new_a, b, c = (blob_id(data) for data in (b"a", b"A", b"b", b"c"))
    assert list(watch.changeset) == [
        Change(f"{project}/edited", File(a, 0o644), File(new_a, 0o644)),
        Change(f"{project}/empty", None, Folder(0o755)),
        Change(f"{project}/gone", File(b, 0o644), None),
        Change(f"{project}/link", None, Link("nowhere")),
        Change(f"{project}/marked", File(c, 0o644), File(c, 0o700)),
    ]
    assert watch.uncovered == ()


def test_what_the_user_did_before_the_command_is_not_put_down_to_it(story):
    story.run("echo 1 >a")
    story.shell("echo mine >a; echo mine >b")
    assert story.names(story.run("echo 2 >c").changeset) == ["c"]


def test_a_rewrite_within_one_tick_of_a_coarse_clock_is_seen(story, monkeypatch):
    tick = time.time_ns() + 600 * 10**9
    monkeypatch.setattr(scan, "stamp_of", lambda s: (s.st_mode, s.st_ino, s.st_size, tick, tick))
    story.shell("echo 1 >a")
    assert story.names(story.run("echo 2 >a").changeset) == ["a"]


def test_a_rewrite_that_keeps_the_size_and_the_time_is_seen(story):
    story.shell("echo 1 >a; touch -t 202001010000 a; sleep 0.1")
    assert story.names(story.run("echo 2 >a; touch -t 202001010000 a").changeset) == ["a"]


def test_changes_deep_in_folders_long_at_rest_are_seen(story):
    story.shell("mkdir -p a/d/e b/d/e c/d; echo 1 >a/d/e/f; echo 2 >b/d/e/f; echo 3 >c/d/f")
    story.shell("sleep 0.2; touch newest; sleep 0.1")
    story.run("true")
    assert story.names(story.run("echo 4 >c/d/f").changeset) == ["c/d/f"]
    assert story.names(story.run("mv a t; mv b a; mv t b").changeset) == ["a/d/e/f", "b/d/e/f"]


def test_an_interrupted_command_is_still_checkpointed(story):
    cancel = CancelToken()
    with pytest.raises(Cancelled), story.checkpoints.watching(cancel) as watch:
        story.shell("touch half")
        cancel.cancel()
        cancel.check()
    assert story.names(watch.changeset) == ["half"]
    with pytest.raises(Cancelled), story.checkpoints.watching(cancel):
        pytest.fail("a cancelled command was started")
    assert story.names(story.run("touch next").changeset) == ["next"]


def test_ignored_output_is_named_and_never_copied(story):
    story.shell("printf 'build/\\n*.log\\n' >.gitignore; mkdir -p build/deep; touch build/deep/o")
    watch = story.run(
        "echo out >build/deep/o; echo out >run.log; mkdir cache; echo '*' >cache/.gitignore"
    )
    assert not watch.changeset
    assert watch.uncovered == ("Ignored, so not saved: cache/.gitignore, run.log.",)
    assert not saved(story, b"out\n")
    assert story.run("true").uncovered == ()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_ignore_file_saved_on_windows_works(story, project, encoding):
    (project / ".gitignore").write_bytes("*.log\r\n\r\nout/\r\n".encode(encoding))
    assert story.names(story.run("touch a.log b; mkdir out").changeset) == ["b"]


def test_an_ignore_rule_of_many_stars_does_not_hang_a_command(story, project):
    (project / ".gitignore").write_text("*a" * 40 + "b\n")
    name = "a" * 100
    assert story.names(story.run(f"touch {name} {name}b").changeset) == [name]


def test_changing_the_rules_neither_hides_work_nor_makes_old_files_new(story):
    story.shell("echo .env >.gitignore; echo key >.env; mkdir d; echo 1 >d/f; echo 1 >d/g")
    watch = story.run("echo d >.gitignore; echo 2 >d/f")
    assert story.names(watch.changeset) == [".gitignore", "d/f"]
    assert story.names(story.run("echo 3 >d/f; echo other >.env").changeset) == [".env"]


@pytest.mark.parametrize("make", ["ln", "ln -s"])
def test_rules_that_change_under_another_name_are_read_again(story, settled, make):
    story.shell(f"echo a >../rules; {make} ../rules .gitignore; mkdir -p d/e; touch d/a")
    made = time.time()
    until(lambda: time.time() > made + 0.1)
    story.shell("touch d/e/later")  # Only what is older than the latest change can be passed over.
    story.run("true")
    story.shell("echo b >../rules")
    assert story.names(story.run("echo 1 | tee d/a d/b").changeset) == ["d/a"]


@pytest.mark.parametrize("move", ["mv .env kept", "mv out kept", "mv out/f kept"])
def test_something_ignored_that_was_moved_goes_back(story, move):
    story.shell("printf '.env\\nout\\n' >.gitignore; echo key >.env; mkdir out; echo x >out/f")
    before = picture(story.project)
    story.prompt()
    assert story.run(move).uncovered == ()
    story.undo()
    assert picture(story.project) == before


def test_tracked_files_are_covered_even_if_ignored(story, settled):
    story.shell(
        "git init -q; echo dist >.gitignore; mkdir dist; touch dist/in dist/late dist/out;"
        "git add -f dist/in"
    )
    assert story.names(story.run("echo 1 | tee dist/*").changeset) == ["dist/in"]
    story.run("true")
    story.shell("git add -f dist/late")
    assert story.names(story.run("rm dist/*").changeset) == ["dist/in", "dist/late"]


def test_an_ignored_file_is_covered_once_a_tool_has_written_it(story):
    story.shell("echo out >.gitignore; mkdir out; touch out/other")
    story.write("out/f", b"1")
    assert story.names(story.run("echo 2 | tee out/*").changeset) == ["out/f"]


def test_rules_come_from_above_the_project_but_stop_at_a_nested_repository(story):
    story.shell("git init -q ..; echo '*.log' >../.gitignore; echo '*.o' >../.git/info/exclude")
    story.shell("git init -q sub")
    assert story.names(story.run("touch a.log a.o sub/a.log").changeset) == ["sub/a.log"]


def test_a_project_that_the_repository_around_it_ignores_is_covered(story):
    story.shell("git init -q ..; echo '*' >../.gitignore")
    assert story.names(story.run("touch a").changeset) == ["a"]


PATTERNS = st.builds(
    "{}{}{}".format,
    st.sampled_from(["", "", "!", "/", "!/", "**/"]),
    st.sampled_from(["a", "b", "*", "*.o", "a/b", "a/*", "a/**", "a/**/x.o", "[ab]", "?.o", "["]),
    st.sampled_from(["", "", "/", " "]),
)


@settings(max_examples=40)
@given(top=st.lists(PATTERNS, max_size=4), inner=st.lists(PATTERNS, max_size=2))
def test_the_files_covered_are_those_that_git_would_add(tmp_path_factory, top, inner):
    project = tmp_path_factory.mktemp("rules").resolve() / "project"
    (project / "a").mkdir(parents=True)
    (project / ".gitignore").write_text("\n".join(top))
    (project / "a/.gitignore").write_text("\n".join(inner))
    story = Story(project)
    watch = story.run("mkdir -p a/b b/a; touch x.o c a/a a/x.o a/b/x.o a/b/c b/b b/a/b b/x.o")
    addable = story.shell("git init -q; git ls-files -o --exclude-standard").decode().split()
    files = story.names(c for c in watch.changeset if isinstance(c.after, File))
    assert files == sorted(name for name in addable if not name.endswith(".gitignore"))


def test_blocked_paths_are_never_copied(project):
    story = Story(project, block=["vault", "*.pem"])
    story.shell("mkdir vault; echo one >vault/key; echo two >a.pem")
    watch = story.run("echo three >a.pem")
    assert watch.uncovered == ("Blocked, so not saved: a.pem.",)
    assert not any(saved(story, data) for data in (b"one\n", b"two\n", b"three\n"))


def test_a_change_of_the_block_list_holds_for_the_stored_manifest(project, settled):
    Story(project, block=["b"]).run("touch a b")
    Story(project, block=["b"]).run("true")
    story = Story(project, block=["a"])
    assert story.names(story.run("rm a b").changeset) == ["b"]


def test_saysos_own_data_inside_the_project_is_passed_over(project):
    story = Story(project, store=project / "store", private=[project / "log"])
    story.run("true")
    watch = story.run("echo 1 >a; echo 1 >log")
    assert (story.names(watch.changeset), watch.uncovered) == (["a"], ())


def test_large_and_special_files_are_named(project):
    story = Story(project, budget=Budget(file_bytes=1 << 20))
    story.shell("head -c 2000000 /dev/zero | tee big >idle")
    watch = story.run("echo small >big; mkfifo pipe")
    assert not watch.changeset
    assert watch.uncovered == (
        "Over 1 MB, so not saved: big.",
        "A pipe, socket or device, so not saved: pipe.",
    )


def test_what_lies_past_the_budget_is_named(project):
    story = Story(project, budget=Budget(entries=4))
    story.shell("mkdir many; touch a many/1 many/2 many/3")
    watch = story.run("rm a many/1")
    assert story.names(watch.changeset) == ["a"]
    assert watch.uncovered == ("Past the first 4 files, so not watched: many.",)


def test_a_later_baseline_copies_what_an_earlier_one_had_no_room_for(project, settled):
    story = Story(project, budget=Budget(total_bytes=3))
    story.shell("echo first >a; echo second >b")
    assert story.run("rm a").uncovered == ("Past the checkpoint's budget, so not saved: a.",)
    assert story.names(Story(project).run("rm b").changeset) == ["b"]


def slow_store(story, monkeypatch):
    """A second passes for each kilobyte that is copied."""
    clock, put = [0.0], story.blobs.put

    def slowly(data):
        clock[0] += len(data) / 1000
        return put(data)

    monkeypatch.setattr(story.blobs, "put", slowly)
    monkeypatch.setattr(
        watching, "time", SimpleNamespace(monotonic=lambda: clock[0], time_ns=time.time_ns)
    )


def test_small_files_are_copied_first_and_the_rest_is_named(story, settled, monkeypatch):
    story.shell("mkdir -p src/app; echo main >src/app/main.py")
    story.shell("for n in $(seq 16); do head -c 100000 /dev/urandom >big$n; done")
    slow_store(story, monkeypatch)
    watch = story.run("rm -r src/app")
    assert story.names(watch.changeset) == ["src/app", "src/app/main.py"]
    (warning,) = watch.warnings
    assert warning.startswith("Undo will not cover what it has not yet copied: big")


def test_what_the_command_names_is_copied_before_all_else(story, settled, monkeypatch):
    story.shell("mkdir -p z/z; for n in $(seq 40) z/z/f; do head -c 1000 /dev/urandom >$n; done")
    slow_store(story, monkeypatch)
    targets = targets_of(Command("rm -r z", story.project), str(story.project))
    with story.checkpoints.watching(CancelToken(), targets) as watch:
        story.shell("rm -r z")
    assert watch.warnings and "z/z/f" in story.names(watch.changeset)


def test_the_copy_goes_on_after_a_command_that_could_not_wait(story, settled, monkeypatch):
    story.shell("for n in 1 2 3; do head -c 100000 /dev/urandom >big$n; done")
    slow_store(story, monkeypatch)
    story.run("true")
    until(lambda: all(saved(story, story.read(f"big{n}")) for n in "123"))
    watch = story.run("rm big*")
    assert (len(watch.changeset), watch.warnings) == (3, ())


def test_a_cache_in_an_ignored_folder_is_no_change_to_it(story):
    story.shell("echo scratch >.gitignore; mkdir -p scratch/deep; echo 1 >scratch/deep/try.py")
    assert story.run("mkdir scratch/__pycache__ scratch/deep/__pycache__").uncovered == ()


def test_an_ignored_file_in_a_source_folder_with_a_builds_name_is_named(story):
    story.shell("echo '*.db' >.gitignore; mkdir vendor; touch vendor/dev.db")
    watch = story.run("echo rows >vendor/dev.db")
    assert watch.warnings == ("Undo will not cover ignored files: vendor/dev.db.",)
    assert watch.uncovered == ("Ignored, so not saved: vendor/dev.db.",)


def test_the_loss_of_a_build_folder_is_named_though_changes_to_it_are_not(story):
    story.shell("echo dist >.gitignore; mkdir dist")
    assert story.run("touch dist/app.js").uncovered == ()
    assert story.run("rm -r dist").uncovered == ("Ignored, so not saved: dist.",)


def test_a_store_that_cannot_be_written_does_not_stop_the_command(story, project):
    (project.parent / "store").write_text("in the way")
    (sentence,) = story.run("touch a").uncovered
    assert sentence.startswith("No checkpoint could be taken.")
    assert (project / "a").exists()


def test_edits_applied_meanwhile_are_subtracted(story):
    story.shell("printf '1\\n2\\n3\\n4\\n' >both")
    with story.watching() as watch:
        story.write("new/theirs", b"x")
        story.write("both", b"one\n2\n3\n4\n")
        story.shell("echo 5 >>both")
    (change,) = watch.changeset
    assert story.blobs.get(change.before.blob) == b"one\n2\n3\n4\n"
    assert story.blobs.get(change.after.blob) == b"one\n2\n3\n4\n5\n"


def test_overlapping_commands_report_each_change_once(story):
    together, watches = threading.Barrier(4), []

    def command(number):
        with story.watching() as watch:
            together.wait()
            (story.project / str(number)).touch()
        watches.append(watch)

    threads = [threading.Thread(target=command, args=(n,)) for n in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(name for w in watches for name in story.names(w.changeset)) == list("0123")


def test_the_next_session_reads_only_what_changed(story, project, settled):
    story.shell("mkdir d; echo 1 >d/old; ln -s d link; echo 1 >edited")
    story.run("true")
    story.shell("echo 22 >edited")
    later, copied = Story(project), []
    put = later.blobs.put
    later.blobs.put = lambda data: copied.append(data) or put(data)
    before = picture(project)
    later.prompt()
    later.run("rm -r d link")
    assert copied == [b"22\n"]
    later.undo()
    assert picture(project) == before


@pytest.mark.parametrize("stored", [b"", b"\xff", b'{"version": 99}\n', b'{"version":1}\n[1]\n'])
def test_a_damaged_or_newer_manifest_is_made_again(story, project, stored):
    story.run("echo 1 >a")
    (manifest,) = (project.parent / "store/scans").glob("manifest-*")
    manifest.write_bytes(stored)
    assert story.names(Story(project).run("rm a").changeset) == ["a"]


def test_pruning_goes_by_age_and_spares_what_the_project_holds(story):
    story.shell("echo held >a")
    story.run("true")
    for data, days in ((b"held\n", 90), (b"old", 31), (b"recent", 29)):
        story.blobs.put(data)
        age(story, data, days)
    Story(story.project).checkpoints.prune()
    assert [saved(story, data) for data in (b"held\n", b"old", b"recent")] == [True, False, True]


def test_pruning_by_size_takes_the_least_lately_used_but_nothing_of_todays(story):
    ages = {b"a": 3, b"b": 2, b"c": 0}
    for data, days in ages.items():
        size = story.blobs.path_of(story.blobs.put(data)).stat().st_size
        age(story, data, days)
    pruning.prune(story.blobs, (), max_bytes=2 * size)
    assert [saved(story, data) for data in ages] == [False, True, True]
    pruning.prune(story.blobs, (), max_bytes=0)
    assert [saved(story, data) for data in ages] == [False, False, True]


def test_nothing_is_pruned_while_a_command_runs(story):
    story.shell("echo 1 >a")
    with story.watching():
        age(story, b"1\n", 90)
        pruning.prune(story.blobs, ())
    assert saved(story, b"1\n")


@pytest.mark.parametrize("loss", ["pruned", "removed"])
def test_copies_lost_between_commands_are_made_again(story, settled, loss):
    story.shell("echo 1 >a")
    story.run("true")
    age(story, b"1\n", 90)
    pruning.prune(story.blobs, ()) if loss == "pruned" else shutil.rmtree(story.blobs.folder)
    assert not saved(story, b"1\n")
    (change,) = story.run("rm a").changeset
    assert story.blobs.get(change.before.blob) == b"1\n"


def test_head_is_the_commit_checked_out(story, project):
    assert head_of(project) is None
    story.shell("git init -q; mkdir d")
    assert head_of(project) is None
    commit = story.shell(f"{GIT} commit -q --allow-empty -m one; git rev-parse HEAD")
    assert head_of(project / "d") == commit.decode().strip()
