import json
import os
import shlex
import sys
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.agent.events import ChangesApplied, PromptSubmitted
from sayso.agent.review.undo import list_turns, net_changes, plan_rewind
from sayso.workspace.blobs import blob_id
from sayso.workspace.changeset import Changeset
from sayso.workspace.diff import diff_change, without_hunks
from sayso.workspace.errors import SaysoError
from sayso.workspace.files.tree import Tree
from sayso.workspace.merge import rebase
from sayso.workspace.records import from_plain, to_json
from support.sessions.undoing import GIT, Story, as_ordinary_user, picture


@pytest.fixture
def story(project):
    story = Story(project)
    (project / "a").write_bytes(text())
    story.prompt("first")
    return story


def text(top="top", middle="middle", end="end"):
    return f"{top}\n1\n2\n3\n4\n{middle}\n5\n6\n7\n8\n{end}\n".encode()


def save(story, **lines):
    (story.project / "a").write_bytes(text(**lines))


def first_hunk(story, plan):
    (change,) = plan.changeset
    diff = diff_change(change, story.blobs, story.project)
    return Changeset.of([without_hunks(diff, range(1, len(diff.hunks)), story.blobs)])


def test_only_the_agents_lines_go_back(story):
    story.shell("echo old >b")
    story.write("a", text(top="agent"))
    story.shell("echo new >n; echo mine >b")
    save(story, top="agent", end="mine")
    assert story.undo().title == "Undo “first”"
    assert [story.read(name) for name in "abn"] == [text(end="mine"), b"mine\n", b"new\n"]


def test_what_the_user_did_between_two_edits_of_a_turn_stays(story):
    story.write("a", text(top="agent"))
    save(story, top="agent", middle="mine")
    story.write("a", text(top="agent", middle="mine", end="agent"))
    (net,) = net_changes(story.events, story.blobs)
    assert story.blobs.get(net.before.blob) == text(middle="mine")
    story.undo()
    assert story.read("a") == text(middle="mine")
    assert not net_changes(story.events, story.blobs)


def test_every_git_folder_stays_byte_identical(story, project):
    story.shell(
        f"git init -q; git init -q sub; echo old >sub/f; (cd sub; git add f; {GIT} commit -qm one);"
        "echo '*.o' >.gitignore; touch a.o; git add a"
    )
    before = picture(project)
    story.write("sub/f", b"edited\n")
    story.run("echo more >>sub/f; touch sub/g")
    story.undo()
    assert picture(project) == before


def test_bytes_come_back_whatever_gits_settings_say(story, project):
    story.shell(
        "git init -q; git config core.autocrlf true; git config core.fileMode false;"
        r"echo '* text eol=lf ident' >.gitattributes; printf '$Id$\r\nb\n' >f; chmod 751 f"
    )
    before = picture(project)
    story.run("rm f")
    story.undo()
    assert picture(project) == before


@pytest.mark.parametrize("mode", [0o755, 0o600])
def test_modes_stay(story, project, mode):
    (project / "a").chmod(mode)
    before = picture(project)
    story.write("a", b"overwritten")
    story.undo()
    assert picture(project) == before


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS refuses names that are not UTF-8")
def test_odd_names_come_back_through_the_stored_forms(story, project):
    names = [os.fsdecode(b"caf\xe9"), "line\nbreak", "-rf", " ", "é*[x]\\"]
    for name in names:
        (project / name).write_text("x")
    before = picture(project)
    story.run("true")
    later = Story(project)
    later.run(shlex.join(["rm", "--", *names]))
    later.events = [from_plain(ChangesApplied, json.loads(to_json(e))) for e in later.events]
    later.undo()
    assert picture(project) == before


def test_an_edit_alone_scans_nothing_and_stores_only_itself(story, project, monkeypatch):
    with (project / "sparse").open("wb") as file:
        file.truncate(2 << 30)
    story.shell("echo a >.gitignore; mkdir many; cd many; seq 100000 | xargs touch")
    with monkeypatch.context() as patch:
        for walker in ("listdir", "scandir"):
            real = getattr(os, walker)

            def refuse_the_project(path=".", real=real):
                assert not isinstance(path, int) and not str(path).startswith(str(project))
                return real(path)

            patch.setattr(os, walker, refuse_the_project)
        story.write("a", b"edited")
        story.undo()
    assert story.read("a") == text()
    assert len(list(story.blobs.folder.glob("??/*"))) == 2


def test_undo_walks_back_past_turns_that_changed_nothing_and_redo_walks_on(story):
    story.write("a", b"1")
    story.prompt("second")
    story.events.append(PromptSubmitted("a sub-agent's task", agent="helper"))
    story.run("printf 2 >a")
    story.prompt("just talk")
    story.run("true")
    assert [len(turn.paths) for turn in list_turns(story.events)] == [1, 1, 0]
    steps = [story.undo, story.undo, story.redo, story.redo]
    assert [(step().title, story.read("a")) for step in steps] == [
        ("Undo “second”", b"1"),
        ("Undo “first”", text()),
        ("Redo “first”", b"1"),
        ("Redo “second”", b"2"),
    ]
    assert story.redo() is None


def test_new_work_ends_what_can_be_redone(story):
    story.write("a", b"1")
    story.undo()
    story.prompt()
    story.write("b", b"2")
    assert story.redo() is None


def test_a_turn_that_the_user_has_put_back_is_passed_over(story):
    story.write("a", b"1")
    story.prompt("second")
    story.write("a", b"2")
    story.shell("printf 1 >a")
    assert story.undo().title == "Undo “first”"
    assert story.undo() is None


def test_a_conflict_is_named_once_and_the_users_version_stays(story):
    story.write("b", b"1")
    story.prompt("second")
    story.write("a", text(top="agent"))
    save(story, top="mine")
    plan = story.undo()
    assert not plan.changeset
    assert story.names(conflict.change for conflict in plan.conflicts) == ["a"]
    assert story.undo().title == "Undo “first”"
    assert story.read("a") == text(top="mine")


def test_hunks_switched_off_are_offered_again_both_ways(story):
    story.write("a", text(top="agent", end="agent"))
    plan = story.plan_undo()
    story.log(plan.record(first_hunk(story, plan)))
    assert story.read("a") == text(end="agent")
    story.undo()
    assert story.read("a") == text()
    story.redo()
    story.redo()
    story.undo()
    plan = story.plan_redo()
    story.log(plan.record(first_hunk(story, plan)))
    assert story.read("a") == text(top="agent")
    story.undo()
    assert story.read("a") == text()
    story.redo()
    story.redo()
    assert story.read("a") == text(top="agent", end="agent")


def test_a_file_switched_off_in_a_rewind_keeps_its_turns(story):
    story.write("a", b"1")
    story.prompt("second")
    story.write("a", b"2")
    story.write("b", b"2")
    plan = plan_rewind(story.events, 1, story.project, story.blobs)
    story.log(plan.record(Changeset(plan.changeset.changes[1:])))
    assert story.undo().title == "Undo “second”"
    assert story.read("a") == b"1"


def test_a_save_during_the_review_is_not_taken_for_the_agents_work(story):
    story.write("a", text(top="agent"))
    plan = story.plan_undo()
    save(story, top="agent", end="mine")
    story.log(plan.record(rebase(plan.changeset, Tree(), story.blobs).changeset))
    assert story.undo() is None
    assert story.read("a") == text(end="mine")


def test_an_edit_on_top_of_a_running_commands_work_is_undone_with_it(story):
    with story.watching() as watch:
        save(story, top="command")
        story.write("a", text(top="edit"))
    story.log_watch(watch)
    assert not story.undo().conflicts
    assert story.read("a") == text()


def test_the_warnings_say_what_undo_cannot_know_or_do(story, project):
    story.shell(f"git init -q; echo out >.gitignore; git add .; {GIT} commit -qm one")
    story.write("edited", b"1")
    story.run(f"echo 1 >a; touch out; {GIT} commit -qam two")
    then, now = story.shell("git rev-parse HEAD~ HEAD").decode().split()
    plan = story.plan_undo()
    assert plan.warnings == (
        f"HEAD has moved from {then[:8]} to {now[:8]}. Only files change; commits stay.",
        "Changed while a command ran, perhaps by you: a.",
    )
    assert plan.uncovered == ("Ignored, so not saved: out.",)


def test_undo_of_git_mv_says_that_the_rename_stays_staged(story):
    story.shell(f"git init -q; echo 1 >old; git add .; {GIT} commit -qm one")
    story.run("git mv old new; echo 2 >unstaged")
    assert story.plan_undo().warnings[-1] == "What is staged in git stays staged: new, old."


def test_a_rewind_to_a_prompt_that_never_was_is_refused(story):
    with pytest.raises(SaysoError, match="no prompt 2"):
        story.rewind(2)


NAMES = st.sampled_from(["a", "b", "d", "d/a", "d/e", "d/e/a", "s p"])
COMMANDS = st.builds(
    lambda form, x, y: form.format(shlex.quote(x), shlex.quote(y)),
    st.sampled_from(
        [
            "echo more >>{0}",
            r"printf '\0\377\r\n' >{0}",
            ": >{0}",
            "rm -rf {0}",
            "mv -f {0} {1}",
            "cp -RP {0} copy && mv -f copy {1}",
            "mkdir -p {0}",
            "rm -rf {0}; mkdir {0}; echo in >{0}/a",
            "rm -rf {0}; echo file >{0}",
            "rm -rf {0}; ln -s {1} {0}",
            "chmod 700 {0}",
            "chmod -R go+w {0}",
        ]
    ),
    NAMES,
    NAMES,
)
EDITS = st.tuples(NAMES, st.sampled_from([b"", b"x\n", text(top="edit"), b"\xff\xfea\0"]))
TURNS = st.lists(st.lists(COMMANDS | EDITS, min_size=1, max_size=5), min_size=1, max_size=3)


@settings(max_examples=40)
@given(turns=TURNS, rewind_to=st.integers(0, 2))
def test_any_mix_of_edits_and_commands_is_undone_and_redone_exactly(
    tmp_path_factory, turns, rewind_to
):
    project = tmp_path_factory.mktemp("mix").resolve() / "project"
    project.mkdir()
    story = Story(project)
    story.shell("mkdir -p d/e; seq 9 >a; echo b >b; echo a >d/a; chmod 600 b; ln -s a 's p'")
    pictures = [picture(project)]
    for actions in turns:
        story.prompt()
        for action in actions:
            if isinstance(action, str):
                story.run(action, check=False)
            else:
                with suppress(SaysoError, OSError):  # It names a folder, or a loop of links.
                    story.write(*action)
        pictures.append(picture(project))
    states = [p for i, p in enumerate(pictures) if i == 0 or p != pictures[i - 1]]

    for step, expected in ((story.undo, states[-2::-1]), (story.redo, states[1:])):
        for state in expected:
            assert step().conflicts == ()
            assert picture(project) == state
        assert step() is None

    rewind_to %= len(turns)
    story.rewind(rewind_to + 1)
    assert picture(project) == pictures[rewind_to]
    story.redo()
    assert picture(project) == pictures[-1]


def test_a_merge_with_no_room_is_an_error_and_not_a_conflict_that_undo_passes(project, monkeypatch):
    (project / "file").write_text("a\nb\nc\n")
    (story := Story(project)).prompt()
    story.write("file", b"agent\nb\nc\n")
    (project / "file").write_text("agent\nb\nuser\n")
    with monkeypatch.context() as patch, pytest.raises(OSError, match="absent"):
        patch.setattr("tempfile.tempdir", str(project / "absent"))
        story.undo()
    story.undo()
    assert story.read("file") == b"a\nb\nuser\n"


def test_the_stashed_part_of_a_turn_is_named_and_stays_undoable(story, project):
    story.shell(f"git init -q; git add .; {GIT} commit -qm start")
    story.write("a", b"edited")
    story.write("new", b"made")
    story.shell(f"{GIT} stash -q")
    assert story.undo().warnings[0].startswith("Already as they were: a.")
    assert story.undo() is None
    story.shell("git stash pop -q")
    story.undo()
    assert story.read("a") == text() and not (project / "new").exists()


def test_a_conflict_can_be_undone_once_it_has_gone(story):
    story.write("b", b"1")
    story.prompt("second")
    story.write("a", text(top="agent"))
    save(story, top="another branch")
    assert story.undo().partial
    plan = story.undo()
    assert [turn.turn for turn in plan.skipped] == [2] and plan.partial
    save(story, top="agent")
    assert not story.undo().partial
    assert story.read("a") == text()


def test_a_skipped_deletion_does_not_bring_back_what_a_later_undo_removes(story, project):
    story.write("b", b"1")
    story.prompt("second")
    story.run("rm b")
    story.shell("printf 1 >b")
    story.undo()
    assert story.undo() is None and not (project / "b").exists()


def test_a_chain_of_moves_stays_whole_when_its_first_link_cannot_go_back(story):
    story.shell("echo one >1; echo two >2")
    story.run("mv 2 3; mv 1 2")
    story.shell("echo mine >1")
    assert len(story.undo().conflicts) == 3
    assert [story.read(name) for name in "123"] == [b"mine\n", b"one\n", b"two\n"]


def test_redo_deletes_no_last_copy_either(story):
    story.run("mv a b")
    story.undo()
    story.shell("echo mine >b")
    assert story.redo().partial
    assert story.read("a") == text()


def test_one_damaged_copy_does_not_hold_up_the_rest(story):
    story.shell("echo old >b")
    story.run("rm a b")
    path = story.blobs.path_of(blob_id(text()))
    path.write_bytes(path.read_bytes()[:-5])
    (conflict,) = story.undo().conflicts
    assert "damaged" in conflict.reason and story.read("b") == b"old\n"


@as_ordinary_user
def test_a_read_only_folder_is_opened_for_the_undo_and_closed_again(project):
    story = Story(project)
    story.shell("mkdir locked; echo old | tee a >locked/old; chmod 555 locked")
    before = picture(project)
    story.prompt()
    story.run("chmod u+w locked; touch locked/new; rm locked/old a; chmod u-w locked")
    assert not story.undo().conflicts
    assert picture(project) == before


@as_ordinary_user
def test_a_folder_that_cannot_be_entered_is_named_and_the_rest_is_undone(project):
    story = Story(project)
    story.shell("mkdir closed; echo old >a")
    story.prompt()
    story.run("touch closed/new; rm a")
    story.shell("chmod 0 closed")
    (conflict,) = story.undo().conflicts
    assert "cannot be entered" in conflict.reason and story.read("a") == b"old\n"
    story.shell("chmod 755 closed")
    story.undo()
    assert not os.listdir(project / "closed")


def test_a_rewind_keeps_the_moved_copy_of_a_save_made_between_two_turns(story):
    story.write("b", b"agent\n")
    story.shell("echo mine >b")
    story.prompt("second")
    story.run("mv b c")
    assert story.rewind(1).partial
    assert story.read("c") == b"mine\n"


def test_a_copy_stays_while_a_later_deletion_of_its_source_cannot_be_undone(story):
    story.run("cp a b")
    story.prompt("second")
    story.run("rm a")
    story.shell("echo mine >a")
    story.undo()
    assert "last copy" in story.undo().conflicts[0].reason
    assert story.read("b") == text()


def test_a_few_lines_that_were_moved_out_of_a_long_file_are_not_lost(story):
    story.run("grep middle a >b; sed -i.old /middle/d a; rm a.old")
    story.shell("sed -i.old s/4/mine/ a")
    story.undo()
    assert story.read("b") == b"middle\n"


def test_a_stashed_edit_stays_undoable_after_an_earlier_turns_undo_deleted_its_file(story):
    story.write("b", b"1")
    story.prompt("second")
    story.write("b", b"2")
    story.shell("printf 1 >b")
    story.undo()
    story.shell("printf 2 >b")
    story.undo()
    assert story.read("b") == b"1"


def test_a_folder_that_gets_a_file_back_cannot_also_become_a_file(story):
    story.run("rm a; mkdir a")
    story.shell("echo mine >a/inner")
    story.prompt("second")
    story.run("rm a/inner")
    plan = story.rewind(1)
    assert plan.partial and story.names(plan.changeset) == ["a/inner"]
