"""Draft mode, `t` and `sayso review`, through the real runtime on both back ends."""

import json
import socket
import subprocess
from contextlib import closing
from dataclasses import replace

import pytest

from sayso.agent.events import ChangesApplied
from sayso.agent.review.requests import Comment, Verdict
from sayso.agent.review.undo import list_turns, plan_rewind
from sayso.session.stored import fork, log_path
from sayso.workspace.drafts import probe
from support.harness import APPROVE, REJECT
from support.model_server import call, reply
from support.programs import missing, need
from support.sayso import SAYSO, Tui
from support.sessions.drafting import User
from support.sessions.equipped import start
from support.terminal import Terminal

__all__ = ["start"]

LINES = "".join(f"line {n}\n" for n in range(1, 21))
EDIT = call("edit_file", path="f", old_text="line 2\n", new_text="second\n")
SED = call("exec", command="sed 's/line 19/late/' f > g; mv g f; echo ran")
COPY_ENV = call("exec", command="cp .env.example .env")
CACHES = call("exec", command="mkdir -p src/__pycache__; touch src/__pycache__/a.pyc")
BOTH = LINES.replace("line 2\n", "second\n").replace("line 19", "late")
TRY, LATER = Verdict("offer", "t"), Verdict("reject", stop_turn=True)


@pytest.fixture
def overlay():
    if not (backend := probe()).confines:
        missing(backend.why)


@pytest.fixture(params=["auto", "copy"])
def backend(request, configure):
    if request.param == "auto":
        request.getfixturevalue("overlay")
    configure(f"drafts.backend = '{request.param}'")
    return request.param


@pytest.fixture
def file(project):
    (project / "f").write_text(LINES)
    return project / "f"


@pytest.fixture
def drafter(project, server, file, backend):
    with closing(User(project, server, "draft")) as user:
        yield user


@pytest.fixture
def asker(project, server, file, overlay):
    with closing(User(project, server, "ask")) as user:
        yield user


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("auto", ["an overlay, which confines commands' writes, network"]),
        ("landlock", ["Landlock (ABI", "which confines commands' writes", "Remove backend"]),
        ("copy", ["confine nothing", "Remove backend"]),
    ],
)
def test_doctor_says_what_confines_and_how_to_get_more(overlay, cli, configure, setting, words):
    configure(f"drafts.backend = '{setting}'")
    said = " ".join(cli("doctor").out.split())
    assert [word for word in words if word not in said] == []


def test_a_turn_is_one_review_and_every_tool_sees_the_draft(drafter, server, file, backend):
    server.script(
        reply(EDIT, SED, call("read_file", path="f"), call("grep", pattern="late")), "Ok."
    )

    def look(request):
        assert file.read_text() == LINES
        assert len(request.subject[0].hunks) == 2 and request.details[0].startswith("✓ exit 0: sed")
        return APPROVE

    drafter.turn(look)
    read, found = server.results()[2:]
    assert "second" in read and "late" in read and "late" in found
    assert len(drafter.commands) == (backend == "copy")
    assert (file.read_text(), drafter.waiting) == (BOTH, [])
    (applied,) = [e for e in drafter.runtime.session.events if isinstance(e, ChangesApplied)]
    assert [change.path for change in applied.changeset] == [str(file)]


def test_part_is_kept_onto_the_users_later_work_and_the_model_is_told(drafter, server, file):
    def save(_):
        file.write_text(LINES.replace("line 10\n", "mine\n"))
        return "Ok."

    server.script(reply(EDIT, SED), save, "Fine.")
    drafter.turn(Verdict("approve", left_out={str(file): frozenset({1})}))
    assert file.read_text() == LINES.replace("line 10\n", "mine\n").replace("line 2\n", "second\n")
    drafter.turn()
    assert any("Not written" in text and "+late" in text for text in server.prompts())


def test_discarding_changes_nothing(drafter, server, file):
    server.script(reply(EDIT, SED), "Ok.", call("read_file", path="f"), "Gone.")
    drafter.turn(REJECT)
    drafter.turn()
    assert (file.read_text(), drafter.waiting) == (LINES, [])
    assert "second" not in server.results()[-1] and "discarded" in "".join(server.prompts())


def test_feedback_goes_on_in_the_same_draft_and_only_the_new_can_be_shown(drafter, server, file):
    server.script(EDIT, "Ok.", SED, "Better.")
    drafter.turn(Verdict("reject", "The end too"), Verdict("offer", "v"), APPROVE)
    assert [len(request.subject[0].hunks) for request in drafter.asked] == [1, 2, 1]
    assert "The end too" in "".join(server.prompts()) and file.read_text() == BOTH


def keep_as_shown(request):
    return Verdict("approve", left_out=request.left_out, comments=request.comments)


@pytest.mark.parametrize("key", ["f", "x", "i"])
def test_edits_and_hunks_that_are_off_outlast_any_key(drafter, server, project, file, key):
    (project / ".gitignore").write_text("out\n")
    server.script(reply(EDIT, SED, call("exec", command="touch out")), "Ok.", "Still ok.")
    edit = Verdict("revise", texts={str(file): BOTH.replace("second", "mine")})
    leave = {"f": Verdict("reject", "Why?"), "x": LATER, "i": Verdict("offer", "i")}[key]
    answers = [edit, replace(leave, left_out={str(file): frozenset({1})})]
    if key == "x":
        drafter.turn(*answers)
        answers = []
    drafter.turn(*answers, keep_as_shown)
    assert file.read_text() == LINES.replace("line 2\n", "mine\n")
    assert "The user rewrote your version" in str(drafter.runtime.session.events)


def test_choices_made_among_only_the_new_hold_for_the_whole_draft(drafter, server, file):
    server.script(reply(EDIT), "Ok.", reply(SED), "Done.", "Noted.")
    comment = Comment("f", 19, "late", "Too late")
    only_new = Verdict("offer", "v", comments=(comment,))

    def edit(request):
        assert len(request.subject[0].hunks) == 1
        texts = {str(file): BOTH.replace("line 10\n", "mine\n")}
        return Verdict("revise", texts=texts, comments=request.comments)

    def switch_the_last_off(request):
        off = {str(file): frozenset({len(request.subject[0].hunks) - 1})}
        return Verdict("approve", left_out=off, comments=request.comments)

    drafter.turn(
        Verdict("reject", "More"), only_new, edit, only_new, switch_the_last_off, keep_as_shown
    )
    assert file.read_text() == LINES.replace("line 2\n", "second\n").replace("line 10", "mine")
    assert "Too late" in str(drafter.runtime.session.events)


def test_a_conflict_that_the_user_has_settled_stays_settled(drafter, server, file):
    def save(_):
        file.write_text(LINES.replace("line 2\n", "theirs\n"))
        return "Ok."

    server.script(reply(EDIT), save, "Fine.")
    settled = LINES.replace("line 2\n", "both\n")
    drafter.turn(Verdict("revise", texts={str(file): settled}), Verdict("reject", "So"), APPROVE)
    assert file.read_text() == settled


def test_a_hunk_that_was_off_and_has_changed_is_flagged(drafter, server, file):
    again = call("edit_file", path="f", old_text="second\n", new_text="2nd\n")
    server.script(reply(EDIT), "Ok.", reply(again), "Done.")
    drafter.turn(Verdict("reject", "No", left_out={str(file): frozenset({0})}), REJECT)
    assert "left out changed" in drafter.asked[-1].warnings[0]


def test_accept_does_not_keep_a_hunk_that_was_switched_off(drafter, server, cli, file):
    server.script(reply(EDIT), "Ok.")
    drafter.turn(replace(LATER, left_out={str(file): frozenset({0})}))
    drafter.close()
    assert "you left out parts of f" in cli("review", "accept").err
    assert file.read_text() == LINES


def test_on_the_screen_a_switch_and_a_comment_outlast_i(overlay, project, server, file):
    (project / ".gitignore").write_text("out\n")
    server.script(reply(EDIT, SED, call("exec", command="touch out")), "Ok.", "Noted.")

    async def story(tui):
        await tui.answer("space", "c", *"hm", "enter", "i")
        await tui.sees("no ignored")
        await tui.sees("1 comment")
        await tui.answer("y")
        await tui.sees("Noted.")

    Tui.play(project, [*server.flags("chat"), "--mode", "draft", "Go"], story)
    assert file.read_text() == LINES.replace("line 19", "late")


def test_a_conflict_shows_both_sides(drafter, server, file):
    def save(_):
        file.write_text(LINES.replace("line 2\n", "mine\n"))
        return "Ok."

    server.script(EDIT, save)
    drafter.turn(APPROVE)
    assert "Conflict in f" in drafter.asked[0].warnings[0]
    assert "<<<<<<< yours\nmine\n=======\nsecond\n>>>>>>> the draft\nline 3" in file.read_text()


def test_what_cannot_be_merged_stays_in_the_draft(drafter, server, project, file):
    server.script(
        reply(EDIT, call("write_file", path="new", content="x")), lambda _: file.unlink() or "Ok."
    )
    drafter.turn(APPROVE)
    assert (project / "new").exists() and not file.exists()
    assert len(drafter.waiting) == 1


def test_ignored_output_is_kept_only_on_request(drafter, server, project):
    (project / ".gitignore").write_text("build/\n")
    server.script(reply(EDIT, call("exec", command="mkdir build; echo x > build/out")), "Ok.")
    drafter.turn(Verdict("offer", "i"), APPROVE)
    first, second = drafter.asked
    assert [d.name for d in first.subject] == ["f"] and "1 file in build" in first.warnings[0]
    assert [d.name for d in second.subject] == ["build/out", "f"]
    assert (project / "build/out").exists()


@pytest.fixture
def env(project):
    (project / ".gitignore").write_text(".env\nbuild/\n__pycache__/\n")
    (project / ".env.example").write_text("KEY=\n")
    return project / ".env"


def test_an_ignored_file_that_is_all_the_work_is_offered(drafter, server, env):
    server.script(COPY_ENV, CACHES, "Ok.")
    drafter.turn(APPROVE)
    (asked,) = drafter.asked
    assert [diff.name for diff in asked.subject] == [".env"] and not asked.warnings
    assert env.read_text() == "KEY=\n"


def test_a_tried_command_offers_the_ignored_file_that_it_made(asker, server, env):
    server.script(COPY_ENV, "Ok.")
    asker.turn(TRY, APPROVE)
    assert env.read_text() == "KEY=\n"


def test_a_draft_of_one_ignored_file_waits_after_a_headless_run(cli, server, env, overlay):
    server.script(COPY_ENV, "Ok.")
    assert "sayso review" in cli("run", *server.flags(), "--mode", "draft", "Set up").err
    assert cli("review", "accept").out == "Kept: .env.\n" and env.exists()


def test_a_build_alone_is_reviewed_and_can_be_kept(drafter, server, project, env):
    server.script(call("exec", command="mkdir build; echo x > build/out"), "Ok.")
    drafter.turn(Verdict("offer", "i"), APPROVE)
    assert not drafter.asked[0].subject and (project / "build/out").exists()


def test_work_that_cannot_be_kept_is_reviewed_before_it_goes(drafter, server):
    server.script(call("exec", command="truncate -s 65M model.bin"), "Ok.")
    drafter.turn(LATER)
    assert "model.bin" in drafter.asked[0].warnings[0] and len(drafter.waiting) == 1


def test_the_caches_of_a_test_run_cause_no_review_and_no_warning(drafter, server, file, env):
    server.script(CACHES, "Ok.", CACHES, EDIT, "Ok.")
    drafter.turn()
    assert not drafter.asked and not drafter.waiting
    drafter.turn(APPROVE)
    assert not drafter.asked[0].warnings


def test_a_draft_that_waits_is_set_aside_by_another_mode_and_taken_up_again(drafter, server, file):
    read = call("read_file", path="f")
    server.script(EDIT, "Ok.", read, "Real.", read, "Drafted.")
    drafter.turn(LATER)
    drafter.runtime.policy.mode = "ask"
    drafter.turn()
    assert "second" not in server.results()[-1] and len(drafter.waiting) == 1
    drafter.runtime.policy.mode = "draft"
    drafter.turn(APPROVE)
    assert "second" in server.results()[-1] and "second" in file.read_text()


def test_a_command_that_needs_more_asks_for_it_for_that_call(overlay, project, server):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        line = f"bash -c 'echo > /dev/tcp/127.0.0.1/{port}' && echo reached"
        server.script(
            call("exec", command=line), call("exec", command=line, needs=[str(port)]), "Ok."
        )
        with closing(User(project, server, "draft")) as user:
            user.turn()
    (asked,) = user.commands
    assert f"port {port}" in asked.warnings[0] and "real" in asked.warnings[0] and not asked.rules
    assert ["reached" in result for result in server.results()] == [False, True]


@pytest.mark.parametrize("verdict", [APPROVE, REJECT], ids=["keep", "discard"])
def test_a_tried_command_runs_once_and_is_kept_or_discarded(asker, server, file, verdict):
    server.script(call("exec", command="echo once >> f; echo said"), "Ok.")
    asker.turn(TRY, lambda _: file.read_text() == LINES and verdict)
    tried = asker.asked[1]
    assert "exit 0" in tried.title and "said" in tried.details and tried.subject[0].added == 1
    kept = verdict is APPROVE
    assert (file.read_text(), asker.waiting) == (LINES + "once\n" * kept, [])
    assert ("kept" if kept else "discarded") in server.results()[0] and "said" in server.results()[
        0
    ]


def test_after_a_try_the_command_can_still_run_for_real(asker, server, project):
    server.script(call("exec", command="echo x > ../outside"), "Ok.")
    asker.turn(
        TRY, lambda _: not (project / "../outside").exists() and Verdict("offer", "r"), APPROVE
    )
    assert (project / "../outside").exists() and asker.waiting == []


def test_a_real_file_that_was_moved_into_a_copy_outlives_the_draft(
    cli, server, configure, project, home
):
    configure("drafts.backend = 'copy'")
    (home / "thesis.txt").write_text("thesis\n")
    server.script(call("exec", command="mv ~/thesis.txt ."), "Moved.")
    cli("run", *server.flags(), "--mode", "draft", "--allow", "exec", "Fetch it")
    assert cli("review", "discard").status == 0 and not (home / "thesis.txt").exists()
    assert cli("undo", "--yes").status == 0
    assert (home / "thesis.txt").read_text() == "thesis\n"


def test_a_makefile_works_in_a_copy_though_the_state_folder_has_a_space(
    cli, project, server, home, monkeypatch
):
    need("make")
    monkeypatch.setenv("SAYSO_HOME", str(home / "Application Support"))
    (home / "Application Support").mkdir()
    (home / "Application Support/config.toml").write_text("drafts.backend = 'copy'")
    (project / "Makefile").write_text("all:\n\tcp $(CURDIR)/Makefile $(CURDIR)/made\n")
    server.script(call("exec", command="make"), "Ok.")
    cli("run", *server.flags("chat"), "--mode", "draft", "--allow", "exec(make)", "Go")
    assert not (project / "made").exists() and any(home.glob(".sayso-draft-*"))
    cli("review", "accept")
    assert (project / "made").exists() and not any(home.glob(".sayso-draft-*"))


def test_on_a_copy_the_first_t_only_warns(project, server, file, configure):
    configure("drafts.backend = 'copy'")
    server.script(SED, "Ok.")
    with closing(User(project, server, "ask")) as user:
        user.turn(TRY, TRY, APPROVE)
    assert "real files may change" in user.asked[1].warnings[0] and "late" in file.read_text()


@pytest.fixture
def left(cli, server, file, backend):
    """A headless run has left a draft."""
    server.script(reply(EDIT, call("write_file", path="d/new", content="x\n")), "Ok.")
    ran = cli("run", *server.flags(), "--mode", "draft", "Tidy up")
    assert ran.status == 0 and "sayso review" in ran.err and file.read_text() == LINES
    (listed,) = json.loads(cli("review", "--json").out)
    return listed


def test_a_waiting_draft_is_accepted_and_then_undone(cli, left, project, file):
    assert left["title"] == "Tidy up" and left["id"] in cli("review").out
    assert cli("review", "accept", left["id"][:4]).out == "Kept: d/new, f.\n"
    assert "second" in file.read_text() and cli("review", "--json").out == "[]\n"
    assert cli("undo", "--yes").status == 0
    assert file.read_text() == LINES and not (project / "d").exists()


def test_a_waiting_draft_is_exported_and_discarded(cli, left, project, file):
    patch = cli("review", "export").out
    assert cli("review", "discard").status == 0 and cli("review", "accept").status == 1
    subprocess.run(["git", "apply"], input=patch, text=True, cwd=project, check=True)
    assert "second" in file.read_text() and (project / "d/new").exists()


def test_accept_changes_nothing_when_there_is_a_conflict(cli, left, project, file):
    file.write_text(mine := LINES.replace("line 2\n", "mine\n"))
    refused = cli("review", "accept")
    assert refused.status == 1 and "conflicts" in refused.err
    assert file.read_text() == mine and not (project / "d").exists()
    assert left["id"] in cli("review").out


def test_on_the_screen_escape_lets_a_draft_wait_and_t_tries(overlay, project, server, file):
    server.script(EDIT, "Ok.", SED, "Tried.")

    async def story(tui):
        await tui.answer("escape")
        await tui.sees("1 draft waits")
        await tui.submit("/review")
        await tui.answer("y")
        await tui.sees("Kept: f.")
        await tui.until(lambda: "1 draft waits" not in tui.text)
        await tui.submit("/mode ask")
        await tui.sees("ask ·")
        await tui.submit("Again")
        await tui.answer("t")
        await tui.sees("Keep what it changed")
        await tui.answer("y")
        await tui.sees("Tried.")

    Tui.play(project, [*server.flags("chat"), "--mode", "draft", "Go"], story)
    assert file.read_text() == BOTH


def test_a_try_that_changes_nothing_says_so_to_both(asker, server):
    server.script(call("exec", command="echo said"), "Ok.")
    asker.turn(TRY, APPROVE)
    assert asker.asked[1].title == "It changed no file (exit 0)"
    assert "It changed no file.\nsaid" in server.results()[0]


@pytest.mark.parametrize("verdict", [APPROVE, REJECT], ids=["keep", "discard"])
def test_both_are_told_that_a_job_ends_with_its_draft(drafter, server, verdict):
    server.script(EDIT, call("exec", command="sleep 60", run_in_background=True), "Ok.", "Yes.")
    drafter.turn(verdict)
    (asked,) = drafter.asked
    assert "A job still runs" in asked.warnings[0] and asked.details == ("● running: sleep 60",)
    drafter.turn()
    assert "Stopped with the draft: sleep 60" in "".join(server.prompts())


def test_what_works_on_the_real_files_says_that_it_leaves_the_draft_alone(project, server, file):
    server.script(EDIT, "Ok.", "Still fine.", "Hello.")

    async def story(tui):
        await tui.answer(*"fsure?", "enter")
        await tui.sees("Still fine.")
        await tui.answer("escape")
        await tui.idle()
        assert "You said: sure?" in tui.text and "allowed by in" not in tui.text
        await tui.submit("!sed -n 2p f")
        await tui.sees("ran on the real files")
        await tui.idle()
        await tui.submit("/rewind")
        for title in ("Rewind to before", "Rewind what?"):
            await tui.sees(title)
            await tui.press("enter")
        await tui.sees("The draft that waits is untouched")
        await tui.idle()
        await tui.press("enter")
        await tui.sees("Hello.")

    Tui.play(project, [*server.flags("chat"), "--mode", "draft", "Go"], story)
    assert "turns that the user has taken back" in "".join(server.prompts())


def test_sayso_review_on_a_terminal_edits_keeps_and_leaves(cli, server, project, file, tmp_path):
    (editor := tmp_path / "editor").write_text('#!/bin/sh\nfor f; do :; done; echo mine >> "$f"')
    editor.chmod(0o755)
    for title, step in (("Older", call("write_file", path="g", content="")), ("Newer", EDIT)):
        server.script(step, "Ok.")
        cli("run", *server.flags("chat"), "--mode", "draft", title)
    with Terminal([*SAYSO, "review"], project, env={"EDITOR": str(editor)}) as terminal:
        for shown, key in (("Newer", "e"), ("+ mine", "y"), ("Older", "\x03")):
            terminal.until(lambda s=shown: s in terminal.text and "y keep" in terminal.text)
            terminal.type(key)
        assert terminal.ended() == 0 and terminal.is_restored()
    assert b"Kept: f." in terminal.output and b"It waits." in terminal.output
    assert file.read_text() == LINES.replace("line 2\n", "second\n") + "mine\n"
    assert "Older" in cli("review").out


@pytest.fixture
def git(project, file):
    def run(line):
        return subprocess.check_output(f"git {line}", shell=True, cwd=project, text=True).strip()

    run("init -qb main && git config user.name t && git config user.email t@example.com")
    run("add f && git commit -qm first")
    return run


def test_a_turn_s_branch_and_commit_are_kept_and_sayso_undo_takes_them_back(
    git, drafter, server, project
):
    server.script(reply(EDIT, call("exec", command="git checkout -b f && git commit -am x")), "Ok.")
    drafter.turn(APPROVE)
    assert (git("status -sb"), git("log --format=%s")) == ("## f", "x\nfirst")
    drafter.close()
    subprocess.run([*SAYSO, "undo", "--yes"], cwd=project, check=True, stdin=subprocess.DEVNULL)
    assert (git("status -sb"), git("branch")) == ("## main", "* main")


def test_a_tried_stash_is_kept(git, asker, server, file):
    file.write_text("my work\n")
    server.script(reply(call("exec", command="git stash")), "Ok.")
    asker.turn(TRY, APPROVE)
    assert file.read_text() == LINES and "new stash" in server.results()[0]
    git("stash pop")
    assert file.read_text() == "my work\n"


def with_a_waiting_draft(session):
    session.controller.set_mode("draft")
    session.answers = [LATER]
    session.call("write_file", path="drafted", content="x\n")
    return session


@pytest.mark.parametrize("in_new_session", [False, True])
def test_a_draft_that_is_kept_later_is_undone_by_itself(start, project, in_new_session):
    session = with_a_waiting_draft(start())
    session.controller.set_mode("edits")
    session.call("write_file", path="real", content="x\n")
    session = start() if in_new_session else session
    session.enter("/review")
    session.enter("/undo")
    assert session.asked[-1].title == "Undo “Keep the draft: Go.”"
    assert [path.name for path in project.iterdir()] == ["real"]
    session.enter("/redo")
    assert (project / "drafted").exists()


def test_so_is_one_that_is_accepted_from_the_shell(cli, left, server, project, file):
    server.script(call("write_file", path="real", content="x\n"), "Ok.")
    cli("run", *server.flags(), "--continue", "--mode", "edits", "Next")
    cli("review", "accept")
    assert "Undo “Keep the draft: Tidy up”" in cli("undo", "--yes").out
    assert file.read_text() == LINES and (project / "real").exists()
    assert "Undo “Next”" in cli("undo", "--yes").out


def test_a_command_file_named_review_does_not_hide_a_waiting_draft(start, project, cli, server):
    (project / ".claude/commands").mkdir(parents=True)
    (project / ".claude/commands/review.md").write_text("Look it over.")
    session = with_a_waiting_draft(start())
    session.controller.set_mode("ask")
    session.enter("/review")
    assert (project / "drafted").exists() and "project:review" in session.controller.commands()
    server.script("Fine.")
    cli("run", *server.flags(), "/review")
    assert "Look it over." in server.prompts()


def test_a_rewind_and_a_fork_count_a_kept_draft_among_the_turns(start, project):
    session = with_a_waiting_draft(start())
    session.enter("/review")
    session.controller.set_mode("edits")
    session.call("write_file", path="real", content="x\n")
    events, blobs = session.session.events, session.runtime.workspace.blobs
    assert [turn.paths for turn in list_turns(events)] == [
        {str(project / "drafted")},
        {str(project / "real")},
    ]
    assert [len(plan_rewind(events, n, project, blobs).changeset) for n in (1, 2)] == [2, 1]
    fork(log_path(project, "0"), events, log_path(project, "1"), project, "fork")
    start().enter("/undo")
    session.enter("/undo")
    assert session.asked[-1].title == "Undo “Keep the draft: Go.”"
    assert not session.asked[-1].warnings and not list(project.iterdir())
