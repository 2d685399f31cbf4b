import subprocess

import pytest

from support.harness import REJECT, error_of
from support.programs import need


def git(*arguments):
    return subprocess.run(["git", *map(str, arguments)], check=True, capture_output=True).stdout


def store(session, title, content, topic="python"):
    return session.call("kb", action="store", topic=topic, title=title, content=content)


def sync(session):
    done = session.call("kb", action="sync")
    assert not done.is_error, done.text
    return done.text


@pytest.fixture
def remote(tmp_path):
    need("git")
    git("init", "--bare", tmp_path / "remote.git")
    return tmp_path / "remote.git"


@pytest.fixture
def machine(start, tmp_path, remote, monkeypatch):
    def machine(name, branch=None):
        monkeypatch.setenv("SAYSO_HOME", str(tmp_path / name))
        git("clone", remote, folder := tmp_path / name / "kb")
        if branch:
            git("-C", folder, "symbolic-ref", "HEAD", f"refs/heads/{branch}")
        return start(), folder

    return machine


def notes(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*.md")}


def test_notes_are_stored_read_searched_and_counted(start):
    session = start(mode="edits")
    store(session, "Test: tips", "Fixtures beat mocks."), store(session, "Typing", "Protocols.")
    store(session, "Mocks", "Few mocks.", topic="C++")
    assert session.asked[0].title == "Add python/test-tips.md in the knowledge base"
    assert session.call("kb", action="topics").text == "cpp: 1\npython: 2"
    read = session.call("kb", action="read", path="python/test-tips.md")
    assert read.text == "Test: tips\nFixtures beat mocks."
    assert session.call("kb", action="search", query="mock").summary == "2 matches"
    found = session.call("kb", action="search", query="mock", topic="Python")
    assert found.text == "python/test-tips.md “Test: tips”: Fixtures beat mocks."
    assert session.call("kb", action="search", topic="python").summary == "2 matches"


def test_a_folder_that_was_made_by_hand_takes_notes_under_its_own_name(start, home):
    (folder := home / "sayso/kb/C++ & C/Old Ways").mkdir(parents=True)
    (folder / "macros.md").write_text("Avoid them.")
    session = start(mode="auto")
    stored = store(session, "Casts", "Name them.", topic="c++ & c/old ways")
    assert stored.text == "Stored C++ & C/Old Ways/casts.md."
    assert session.call("kb", action="search", topic="C++ & C").summary == "2 matches"
    read = session.call("kb", action="read", topic="C++ & C/Old Ways", title="Casts")
    assert read.text == "Casts\nName them."


def test_a_path_stays_among_the_notes(start, home):
    session = start(mode="auto")
    for path in ("../memory/a.md", "/tmp/a.md", ".git/config", "a/../../b", "~/a"):
        assert session.call("kb", action="store", path=path, content="x").is_error
        assert session.call("kb", action="read", path=path).is_error
    assert not [*home.rglob("*.md")]
    assert "remote add origin" in error_of(session.call("kb", action="sync"))


def test_two_clones_share_notes_and_a_conflict_loses_neither_side(machine):
    (one, here), (two, there) = machine("one", "main"), machine("two", "trunk")
    store(one, "Shared", "First."), store(one, "Gone", "Old."), store(two, "Own", "Mine.")
    assert sync(one) == "Synced: sent 2 changes, got 0."
    assert "+First." in one.asked[-1].subject.detail
    assert sync(two) == "Synced: sent 1 change, got 2."
    store(one, "Shared", "Walrus."), store(two, "Shared", "Otter."), store(two, "Gone", "Renewed.")
    (here / "python/gone.md").unlink()
    sync(one)
    assert "Both sides changed python/shared.md" in sync(two)
    sync(one)
    assert notes(here) == notes(there)
    last_words = sorted(text.split()[-1] for text in notes(here).values())
    assert last_words == ["Mine.", "Otter.", "Renewed.", "Walrus."]
    assert "shared.conflict-" in one.call("kb", action="search", query="walrus").text


def test_a_rejected_or_failed_sync_sends_and_loses_nothing(machine, remote):
    session, folder = machine("one")
    store(session, "Note", "Text.")
    session.answers = [REJECT]
    assert session.call("kb", action="sync").is_error
    assert not git("-C", remote, "for-each-ref") + git("-C", folder, "ls-files")
    remote.rename(remote.with_name("away"))
    assert "cannot be reached" in error_of(session.call("kb", action="sync"))
    assert [*notes(folder)] == ["python/note.md"]


def test_front_matter_that_was_written_by_hand_stays_as_it_was_written(start, home):
    header = "---\n# Mine\nTitle: Hand\nid: 0123\nversion: 1.10\nat: 12:30\nalias: []\n"
    (note := home / "sayso/kb/hand.md").parent.mkdir(parents=True)
    note.write_bytes(f"{header}Tags: [A]\n---\nOld.\n".replace("\n", "\r\n").encode())
    session = start(mode="auto")
    session.call("kb", action="store", path="hand.md", content="New.")
    assert note.read_text() == f"{header}Tags: [A]\n---\nNew.\n"
    session.call("kb", action="store", path="hand.md", content="New.", tags=["b"])
    assert note.read_text() == f"{header}Tags:\n- b\n---\nNew.\n"


def test_a_title_and_tags_in_the_content_are_not_stored_twice(start, home):
    session = start(mode="auto")
    store(session, "Tips", "---\ntitle: Tips\ntags: [ci]\n---\nOne.")
    read = session.call("kb", action="read", path="python/tips.md").text
    assert read == "Tips\nTags: ci\nOne."
    store(session, "Tips", f"{read}\nTwo.")
    assert session.call("kb", action="read", path="python/tips.md").text == f"{read}\nTwo."
