"""Requests answered line by line, by a program at the other end of two pipes."""

import os
import sys
from pathlib import Path

import pytest

from sayso.agent.review.requests import (
    Commands,
    Comment,
    Offer,
    PlanProposal,
    Question,
    Request,
    Verdict,
)
from sayso.app.plain.console import Console, ConsoleQueue, Output
from sayso.app.plain.review import Reviewer, line_answerer
from sayso.session.options import UsageError
from sayso.workspace.blobs import BlobStore
from sayso.workspace.cancel import CancelToken
from sayso.workspace.changeset import Change, File
from sayso.workspace.diff import diff_change
from sayso.workspace.processes.command import Command
from support.folding import changes

RUN = Request("Run", Command("make", Path("/p")), rules=("exec(make)",))
LINT = Request("Run", Command("lint", Path("/p")), rules=("exec(lint)",))
BOTH = Request("Run", Commands((RUN, LINT)), rules=RUN.rules + LINT.rules)


@pytest.fixture
def user(monkeypatch):
    """Sends its next line whenever a prompt appears, and ends the input when it has no more."""
    reader, writer = os.pipe()
    lines, prompt = [], Output.prompt

    def answer(self, text):
        prompt(self, text)
        pipe.write(f"{lines.pop(0)}\r\n".encode()) if lines else pipe.close()

    def says(*more, ahead=""):
        pipe.write(ahead.encode())
        lines.extend(more)

    with open(reader) as stdin, open(writer, "wb", 0) as pipe:
        monkeypatch.setattr(sys, "stdin", stdin)
        monkeypatch.setattr(Output, "prompt", answer)
        monkeypatch.setattr(Console, "arm_delay", 0)
        yield says


@pytest.fixture
def edit(tmp_path):
    blobs, old = BlobStore(tmp_path), b"a\r\n1\r\n2\r\n3\r\n4\r\nb\r\n"
    before, after = (File(blobs.put(data), 0o644) for data in (old, old.upper()))
    return Request("Edit f", (diff_change(Change("/p/f", before, after), blobs, Path("/p")),))


def test_a_hunk_is_left_out_with_a_comment(user, edit):
    user("h", "y", "c", "why?", "n", "y")
    assert line_answerer()(edit).result() == Verdict(
        "approve", comments=(Comment("f", 6, "B", "why?"),), left_out={"/p/f": {1}}
    )


def test_a_rename_is_one_fold_which_can_be_left_out_or_shown_whole(user, capsys):
    before = {f"m{n}.py": f"x = old_name({n})\n" for n in range(5)}
    after = {name: text.replace("old_", "new_") for name, text in before.items()}
    user("h", "y", "y", "n", "F", "y")
    diffs, _ = changes(before, after | {"a.md": "New\n", "z.py": "old_name()\n"})
    verdict = line_answerer()(Request("Edit", diffs)).result()
    folded, whole = capsys.readouterr().out.split("Request: Edit")[1:]
    order = [
        "to read",
        "! z.py:1: old_name is still used",
        "z.py (",
        "a.md (",
        "5 times in 5 files",
    ]
    assert sorted(order, key=folded.index) == order
    assert "new_name(3)" in whole and "new_name(3)" not in folded
    assert set(verdict.left_out) == {f"/project/{name}" for name in before}


def test_an_edit_keeps_line_ends_and_its_revision_keeps_the_choices(user, edit):
    user("h", "n", "e", "  é", "z", ".", "y")
    answer = line_answerer()
    assert answer(edit).result().texts == {"/p/f": "A\r\n1\r\n2\r\n3\r\n4\r\n  é\r\nz\r\n"}
    revised = Request("Edit f", edit.subject, follows=edit)
    assert answer(revised).result().left_out == {"/p/f": {0}}


@pytest.mark.parametrize(
    ("asked", "lines", "verdict"),
    [
        (RUN, ["", "yes please", "Y E", "f", "no way"], Verdict("reject", "no way")),
        (BOTH, ["h", "n", "y", "a", "1"], Verdict("approve", rules=LINT.rules, switched_off={0})),
        (BOTH, ["h", "n", "n", "y", "h", "y", "d", "y"], Verdict("approve", switched_off={1})),
        (BOTH, ["e", "2", "lint -q", "."], Verdict("revise", command="lint -q", edited=1)),
        (RUN, ["x"], Verdict("reject", stop_turn=True)),
        (RUN, ["a", "2"], Verdict("approve", rules=RUN.rules, scope="project")),
        (RUN, ["a", "3", "exec(m*)", ".", "1"], Verdict("approve", rules=("exec(m*)",))),
        (RUN, ["a", "3", "exec(m", ".", "1"], Verdict("approve", rules=RUN.rules)),
        (RUN, ["e", "make -n", "."], Verdict("revise", command="make -n")),
        (Request("Run", RUN.subject, offers=(Offer("t", "", ""),)), ["t"], Verdict("offer", "t")),
        (Request("Plan", PlanProposal("Plan", "A")), ["e", "B", "."], Verdict("revise", "B")),
        (Request("Q", Question("Which?", ("a", "b"))), ["2"], Verdict("approve", "b")),
        (Request("Q", Question("Which?")), [""], Verdict("reject")),
    ],
)
def test_each_answer_gives_its_verdict(user, asked, lines, verdict):
    user(*lines)
    assert line_answerer()(asked).result() == verdict


def test_lines_sent_ahead_never_answer(user):
    user(ahead="y\ny\n")
    with pytest.raises(UsageError, match="Nothing was changed"):
        line_answerer()(RUN)


def test_a_withdrawn_request_is_told_and_its_answer_goes_to_no_other(user, monkeypatch, capsys):
    user("y", "n")
    desk, prompt = ConsoleQueue(Console(), lambda: None), Output.prompt
    asked = Request("Run", RUN.subject, asker="tests")

    def ask():
        return desk.ask(lambda stop: Reviewer(desk.console).answer(asked, stop), None, "Run")

    first, second = ask(), ask()
    monkeypatch.setattr(Output, "prompt", lambda *given: (prompt(*given), first.cancel()))
    desk.work()
    assert second.result() == Verdict("reject")
    shown = capsys.readouterr().out
    assert "Withdrawn: Run" in shown and "Request from tests: Run" in shown
    assert desk.console.message(CancelToken(), []) == "y"


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        (b"a\r\nb\r\n", b"a\r\nB\r\n", " a\n-b\n+B\n"),
        (b"a\nb\n", b"a\nB\r\n", " a\n-b\n+B␍\n"),
        (b"a\r\nb\r\n", b"a\r\nB\n", " a␍\n-b␍\n+B\n"),
        (b"a\r\nb\r\n", b"a\r\nB\r\r\n", " a\n-b\n+B␍\n"),
        (b"", b"a\r\n", "+a␍\n"),
    ],
)
def test_line_ends_are_shown_only_where_they_are_news(user, tmp_path, capsys, old, new, shown):
    blobs = BlobStore(tmp_path)
    before, after = (File(blobs.put(data), 0o644) for data in (old, new))
    user("n")
    line_answerer()(Request("f", (diff_change(Change("/p/f", before, after), blobs, Path("/p")),)))
    assert f"@@ line 1\n{shown}" in capsys.readouterr().out
