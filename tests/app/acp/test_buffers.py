import pytest

from support.editor import Editor, diffs_in, words_in
from support.model_server import call

SAVED = "one\n\n\ntwo\n\n\nthree\n"
UNSAVED = SAVED.replace("one", "mine")
READ = call("read_file", path="a.txt")
EDIT = call("edit_file", path="a.txt", old_text="two", new_text="2")


@pytest.fixture
def file(project):
    (project / "a.txt").write_text(SAVED)
    return project / "a.txt"


@pytest.fixture
def play(project, server):
    def play(story, write=True):
        flags = server.flags("chat")
        return Editor.play(project, flags, story, read_text_file=True, write_text_file=write)

    return play


@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_an_edit_goes_onto_the_unsaved_text(play, server, file, home, encoding, end):
    file.write_text(SAVED, encoding, newline=end)
    saved, both = file.read_bytes(), UNSAVED.replace("two", "2").replace("\n", end)
    server.script(READ, EDIT, "Done.")

    async def story(editor):
        editor.buffers[file] = UNSAVED
        await editor.say("Go", answers=["approve"])
        assert file.read_bytes() == both.encode(encoding) and editor.buffers[file] == both
        await editor.say("/undo", answers=["approve"])

    request, _ = play(story).requests[0]
    assert "mine" in server.results()[0] and "unsaved changes" in words_in(request)
    assert diffs_in(request) == [("a.txt", UNSAVED.replace("\n", end), both)]
    assert [copy.read_bytes() for copy in home.glob("sayso/**/replaced/*")] == [saved]
    assert file.read_text(encoding) == UNSAVED


def test_what_changed_on_the_disk_behind_a_buffer_stays(play, server, file):
    def after_a_checkout(_):
        file.write_text(SAVED.replace("three", "theirs"))
        return EDIT

    server.script(READ, after_a_checkout, "Done.")

    async def story(editor):
        editor.buffers[file] = UNSAVED
        await editor.say("Go", answers=["approve"])

    assert play(story).buffers[file] == file.read_text() == "mine\n\n\n2\n\n\ntheirs\n"


def test_where_buffer_and_disk_clash_neither_is_touched(play, server, file):
    def after_a_checkout(_):
        file.write_text(SAVED.replace("one", "theirs"))
        return EDIT

    server.script(READ, after_a_checkout, "Done.")

    async def story(editor):
        editor.buffers[file] = UNSAVED
        await editor.say("Go")

    assert play(story).buffers[file] == UNSAVED and "save or reload" in server.results()[1]
    assert file.read_text() == SAVED.replace("one", "theirs")


def test_keeping_a_draft_merges_it_with_the_unsaved_text(play, server, file, configure):
    configure('mode = "draft"\n[drafts]\nbackend = "copy"')
    server.script(EDIT, "Done.")

    async def story(editor):
        editor.buffers[file] = UNSAVED
        await editor.say("Go", answers=["approve"])

    assert "unsaved changes" in words_in(play(story).requests[0][0])
    assert file.read_text() == UNSAVED.replace("two", "2")


def test_typing_during_the_request_is_merged_and_asked_about(play, server, file):
    server.script(EDIT, "Done.")

    async def story(editor):
        async def type_and_approve():
            editor.buffers[file] = UNSAVED
            return "approve"

        await editor.say("Go", answers=[type_and_approve, "approve"])

    assert len(play(story).requests) == 2 and file.read_text() == UNSAVED.replace("two", "2")


@pytest.mark.parametrize("held", [SAVED, UNSAVED + "and\nmore\n"])
def test_a_buffer_that_is_not_reloaded_takes_no_edit_back(play, server, file, held):
    server.script(EDIT, call("edit_file", path="a.txt", old_text="three", new_text="3"), "Done.")

    async def story(editor):
        editor.buffers[file] = held
        await editor.say("Go", answers=["edits"])

    editor = play(story, write=False)
    assert file.read_text() == held.replace("two", "2").replace("three", "3")
    assert not editor.written and ("Reload it" in editor.text()) == (held != SAVED)


def test_a_file_that_the_editor_cannot_read_comes_from_the_disk(play, server, file):
    file.write_text("Les élèves préfèrent déjà two à côté.\n", "cp1252")
    server.script(EDIT, "Done.")

    async def story(editor):
        await editor.say("Go", answers=["approve"])

    assert not play(story).written
    assert file.read_text("cp1252") == "Les élèves préfèrent déjà 2 à côté.\n"


def test_a_project_opened_through_a_link_has_its_buffers_too(play, server, file, tmp_path):
    (link := tmp_path / "link").symlink_to(file.parent)
    server.script(EDIT, "Done.")

    async def story(editor):
        editor.buffers[link / "a.txt"] = UNSAVED
        await editor.new(link)
        await editor.say("Go", answers=["approve"])

    assert play(story).buffers == {link / "a.txt": file.read_text()}
    assert file.read_text() == UNSAVED.replace("two", "2")
