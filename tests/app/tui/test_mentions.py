"""Naming files with @: finding them, and what the model is sent."""

import pytest
from PIL import Image

from sayso.app.tui.presenters.completion import FileIndex, index_files
from sayso.tools.mentions import Mention, mentions, spelled, unfinished
from sayso.workspace.blobs import BlobStore
from sayso.workspace.cancel import CancelToken
from sayso.workspace.files.guard import PathGuard
from sayso.workspace.files.staging import Files
from sayso.workspace.files.tree import Tree
from support.model_server import call
from support.sayso import Tui


@pytest.fixture
def run(cli, server):
    def with_prompt(prompt, *flags, steps=("Seen.",)):
        server.script(*steps)
        done = cli("run", *server.flags("chat"), *flags, prompt)
        assert done.status == 0, done.err
        return done

    return with_prompt


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("see @a.py.", Mention("a.py")),
        ("(@a.py:3-5)", Mention("a.py", (3, 5))),
        ("@a.py#L5-L3?", Mention("a.py", (3, 5))),
        ("@a.py's end", Mention("a.py")),
        ('@"my notes.md":2, then', Mention("my notes.md", (2, 2))),
        (r"@my\ notes.md", Mention("my notes.md")),
        ("@a.py:L3-L5", Mention("a.py", (3, 5))),
        ("@a.py#3-5", Mention("a.py", (3, 5))),
        ("@a.py:3:17:", Mention("a.py", (3, 3))),
        ("@a.py:3,9", Mention("a.py")),
        ("@a.py\N{EM DASH}thanks", Mention("a.py")),
        ("看看@文档.md的内容", Mention("文档.md")),
        ("看 @a.py:3-5。", Mention("a.py", (3, 5))),
    ],
)
def test_a_mention_is_read_out_of_its_sentence(text, meant):
    assert [readings[-1] for readings in mentions(text)] == [meant]


def test_an_address_is_no_mention():
    assert not list(mentions("write to me@example.org @ noon")) and not unfinished("me@exa")
    assert unfinished('see @"my n') == (4, "my n") and spelled("a b") == '@"a b"'


def test_files_ranges_folders_and_images_follow_the_prompt(run, server, project):
    (project / "src").mkdir()
    (project / "src/a.py").write_text("one\ntwo\nthree\n")
    (project / "old notes").write_bytes("señor\r\nend\r\n".encode("utf-16"))
    Image.new("RGB", (3, 2)).save(project / "shot.png")
    prompt = 'Read @src/a.py:2, @"old notes", @src/ and @shot.png'
    done = run(prompt)
    typed, attached = server.prompts()
    assert typed == prompt and "data:image/png" in str(server.requests[-1])
    assert "2\ttwo" in attached and "three" not in attached
    assert "1\tseñor\n2\tend" in attached and "a.py (14 " in attached
    assert "Attached src/a.py (lines 2-2 of 3)" in done.err and "señor" not in done.err


def test_what_is_blocked_denied_or_missing_is_named_and_not_sent(run, server, project, configure):
    configure("[tools]\nblock_paths = ['vault']")
    for name in ("vault", ".env"):
        (project / name).write_text("hunter2")
    done = run("@vault @.env @gone.py @property", "--deny", "read_file(.env)")
    assert "hunter2" not in str(server.requests) and "@property is" not in done.err
    assert all(f"@{name} is not attached" in done.err for name in ("vault", ".env", "gone.py"))


def test_too_many_attachments_are_refused_by_name(run, server, project):
    for number in range(21):
        (project / f"{number}.txt").write_text(f"text {number}")
    done = run(" ".join(f"@{number}.txt" for number in range(21)))
    assert "text 19" in server.prompts()[-1] and "text 20" not in server.prompts()[-1]
    assert "@20.txt is not attached. A prompt takes 20" in done.err


def test_an_attached_file_need_not_be_read_again_to_be_rewritten(run, project):
    (project / "a.py").write_text("old\n")
    run("@a.py", "--mode", "edits", steps=(call("write_file", path="a.py", content="new\n"), "Ok."))
    assert (project / "a.py").read_text() == "new\n"


def test_the_index_leaves_out_what_is_ignored_or_blocked(project, tmp_path):
    for name in ("src/a.py", "build/out.o", "secret/key", ".git/HEAD"):
        (project / name).parent.mkdir()
        (project / name).touch()
    (project / ".gitignore").write_bytes(b"build/\r\n")
    files = Files(Tree(), PathGuard(project, block_paths=["secret"]), BlobStore(tmp_path / "b"))
    assert index_files(files, CancelToken()).paths == ["src/", ".gitignore", "src/a.py"]
    (project / ".gitignore").write_text("/*")
    everything = {".gitignore", "src/", "src/a.py", "build/", "build/out.o"}
    assert set(index_files(files, CancelToken()).paths) == everything


@pytest.mark.parametrize(
    ("query", "best"),
    [("read", "README.md"), ("core", "net/core/"), ("schedcore", "k/sched/core.c"), ("./k/", "k/")],
)
def test_the_closest_name_comes_first(query, best):
    paths = ["thread.c", "README.md", "k/sched/core.c", "net/core/", "s/c/h/e/d/score.c", "k/"]
    assert FileIndex(paths).search(query, 3)[0] == best
    assert not FileIndex(paths).search("zz", 3)


def test_mentions_need_no_space_between_them():
    found = mentions("@a.py,@b/@c.ts和@图@2x.png 图@3x.png")
    assert [readings[-1].name for readings in found] == ["a.py", "b/@c.ts", "图@2x.png"]


def test_an_accent_is_found_however_the_disk_spells_it():
    name = "e\N{COMBINING ACUTE ACCENT}cole.md"
    assert FileIndex([name]).search("école", 3) == [name]


@pytest.mark.parametrize("name", ["notes.log", "./notes.log.md", "out/"])
def test_enter_sends_a_name_typed_in_full_though_it_is_ignored(server, project, name):
    for each in ("notes.log", "notes.log.md", "out/a", "layout/b"):
        (project / each).parent.mkdir(exist_ok=True)
        (project / each).write_text("x")
    (project / ".gitignore").write_text("*.log\nout\n")
    server.script("Seen.")

    async def story(tui):
        tui.app.prompt.insert(f"see @{name}")
        await tui.sees("layout/b" if name == "out/" else "▸ notes.log")
        await tui.press("enter")
        assert not tui.app.prompt.text
        await tui.sees(f"Attached {name} (")

    Tui.play(project, server.flags(), story)


def test_completing_inside_a_name_leaves_no_tail(server, project):
    (project / "pager.py").touch()

    async def story(tui):
        tui.app.prompt.insert("@pager.py")
        await tui.press(*["left"] * 5, "tab")
        await tui.until(lambda: " " in tui.app.prompt.text)
        assert tui.app.prompt.text == "@pager.py "

    Tui.play(project, server.flags(), story)


def test_names_that_begin_alike_are_each_attached_once(run, project):
    for name in ("a.b,c", "a.b,d"):
        (project / name).write_text("x")
    assert "Attached a.b,c (1 line), a.b,d (1 line)\n" in run("@a.b,c @a.b,d @a.b,c.").err


def test_a_resumed_session_knows_which_version_was_attached(run, server, project):
    (project / "a.txt").write_text("first\n")
    run("See @a.txt")
    (project / "a.txt").write_text("the user's\n")
    write = call("write_file", path="a.txt", content="stale\n")
    run("Rewrite it", "--continue", "--mode", "auto", steps=(write, "Done."))
    assert (project / "a.txt").read_text() == "the user's\n"
