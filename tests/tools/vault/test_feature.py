import io
import json
import zlib
from contextlib import suppress

import pytest

from sayso.app.tui.presenters.recall import PromptHistory
from sayso.tools.vault.store import open_vault
from support.editor import Editor, diffs_in
from support.model_server import PROTOCOLS, call, reply
from support.sayso import SAYSO, Tui
from support.terminal import Terminal

VALUE = 'zq7"Xv9Kp2mW4/é'


@pytest.fixture
def vault_set(cli, monkeypatch):
    def vault_set(name, data):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
        return cli("vault", "set", name)

    return vault_set


def test_values_are_set_listed_and_removed(cli, vault_set, home):
    assert vault_set("B", b"two\nlines\n\n").status == vault_set("A", b"value\r\n").status == 0
    assert open_vault().values() == {"A": "value", "B": "two\nlines\n"}
    assert {(home / "sayso" / f).stat().st_mode & 0o777 for f in ("vault.json", "keys.json")} == {
        0o600
    }
    for name, data in (
        ("A=hunter2", b"value"),
        ("A", b"ab"),
        ("A", b"\xff123"),
        ("A", b"x" * 40_000),
        ("PATH", b"hunter2"),
    ):
        refused = vault_set(name, data)
        assert refused.status == 1 and "hunter2" not in refused.err
    assert cli("vault", "remove", "B").status == 0 and cli("vault", "remove", "B").status == 1
    assert cli("vault", "list").out == "A\n" and open_vault().values() == {"A": "value"}


@pytest.mark.parametrize(
    ("protocol", "mode", "holds_it"),
    [*((p, "auto", True) for p in PROTOCOLS), ("chat", "auto", False), ("chat", "draft", False)],
)
def test_no_value_is_in_the_state_folder_or_in_any_request(
    cli, vault_set, server, project, home, protocol, mode, holds_it
):
    vault_set("TOKEN", VALUE.encode())
    if holds_it:
        (project / "AGENTS.md").write_text(f"The token is {VALUE}.")
        (project / "config.json").write_text(json.dumps({"token": VALUE}))
    server.script(
        reply(call("exec", command='echo "$TOKEN" ${#TOKEN}; env | grep TOKEN'), reasoning="Hm."),
        reply(call("read_file", path="config.json"), call("grep", pattern="token")),
        call("edit_file", path="missing", old_text="a", new_text="b"),
        call("spawn", task="Look."),
        *["Done."] * 4,
    )
    done = cli(
        "run", *server.flags(protocol), "--mode", mode, "--allow", "exec", "--json", f"Use {VALUE}"
    )
    assert done.status == 0, done.err
    sent = json.dumps(server.requests)
    assert "[vault:TOKEN] " in sent and "every command: TOKEN." in sent
    assert "Xv9Kp2" not in sent + done.out + done.err
    stored = {path: path.read_bytes() for path in (home / "sayso").rglob("*") if path.is_file()}
    assert any(b"[vault:TOKEN]" in data for data in stored.values())
    own_files = [path.read_bytes() for path in project.iterdir()]
    for path, data in stored.items():
        with suppress(zlib.error):
            data = zlib.decompress(data).partition(b"\0")[2]
        # Undo needs exact copies of the files into which the user has put the value.
        assert b"Xv9Kp2" not in data or (holds_it and data in own_files), path


def test_no_value_is_shown_kept_or_sent_by_what_the_user_does(cli, server, project, configure):
    open_vault().set("TOKEN", VALUE)
    configure(
        '[[hooks.after_tool]]\ncommand = "cat >> ../heard"\n'
        f'[providers.other]\nbase_url = "{server.url}/v1"'
    )
    (project / "env").write_text(f"A=1\nT={VALUE}\n" + "# filler\n" * 500)
    edit = call("edit_file", path="env", old_text="A=1", new_text="A=2")
    server.script(call("read_file", path="env"), edit, "Done.")
    server.respond = lambda _: "A summary."

    async def story(tui):
        await tui.submit(f"Mind {VALUE}")
        await tui.sees("Done.")
        await tui.sees("T=[vault:TOKEN]")
        for line in (f"!true '{VALUE}'", "/model other/m", "/compact", "/export ../export.md"):
            await tui.idle()
            await tui.submit(line)
        await tui.idle()
        assert "Xv9Kp2" not in tui.text and server.requests[-1]["model"] == "m"

    Tui.play(project, [*server.flags("chat"), "--mode", "auto"], story)
    files = [project.parent / "heard", project.parent / "export.md", PromptHistory(project).path]
    texts = [json.dumps(server.requests), cli("undo", "--yes").out, *(f.read_text() for f in files)]
    for text in texts:
        assert "[vault:TOKEN]" in text and "Xv9Kp2" not in text
    assert (project / "env").read_text().startswith(f"A=1\nT={VALUE}")


def test_what_a_slash_command_says_holds_no_value(server, project):
    open_vault().set("TOKEN", VALUE)

    async def story(tui):
        await tui.submit(f"!true '{VALUE}'; echo $((6 * 7))th; sleep 60")
        await tui.sees("42th")
        await tui.press("ctrl+b")
        await tui.idle()
        await tui.submit("/jobs")
        for shown in ("Jobs", "Stop it"):
            await tui.sees(shown)
            await tui.press("enter")
        await tui.sees("[running]")
        assert "Xv9Kp2" not in tui.text

    Tui.play(project, server.flags("chat"), story)


def test_an_editor_is_sent_no_value_in_the_diff_of_a_finished_call(server, project):
    open_vault().set("TOKEN", VALUE)
    (project / "env").write_text(f"A=1\nT={VALUE}\n")
    server.script(call("edit_file", path="env", old_text="A=1", new_text="A=2"), "Done.")
    flags = [*server.flags("chat"), "--mode", "edits"]
    (card,) = Editor.play(project, flags, lambda editor: editor.say("Go")).cards
    assert diffs_in(card) == [("env", "A=1\nT=[vault:TOKEN]\n", "A=2\nT=[vault:TOKEN]\n")]


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("hunter2x\x7f\r", {"KEY": "hunter2"}),
        ("hunter2\rsecond line\r", {}),
        ("hunter2\rwith no line end", {}),
        ("hunter2" * 700 + "\r", {}),
    ],
    ids=["typed", "lines", "open line", "over a terminal's line"],
)
def test_a_paste_that_a_terminal_would_cut_is_refused(project, typed, stored):
    with Terminal([*SAYSO, "vault", "set", "KEY"], project) as terminal:
        terminal.sees("not shown")
        terminal.type(typed)
        terminal.ended()
        assert open_vault().values() == stored and b"hunter2" not in terminal.output
        assert stored or "< FILE" in terminal.text
        assert terminal.modes == terminal.modes_at_start
