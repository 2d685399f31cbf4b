"""The history, the keys, the theme files and the clipboard, without a screen."""

import base64
import io
import stat
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest
from PIL import Image

from sayso.app.config.files import read_config
from sayso.app.config.screen import ACTIONS, Keymap, checked_key
from sayso.app.config.theme_files import read_themes
from sayso.app.terminal import clipboard
from sayso.app.tui.app import SaysoApp
from sayso.app.tui.presenters import recall
from sayso.app.tui.presenters.recall import PromptHistory
from sayso.session.options import UsageError
from sayso.themes import ABOUT, BUILT_IN
from sayso.workspace.errors import SaysoError


def test_two_processes_share_a_private_history(project):
    history, texts = PromptHistory(project), [f"prompt {n}\nsecond line" for n in range(60)]
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        list(pool.map(history.add, texts))
    assert sorted(history.read()) == sorted(texts)
    assert stat.S_IMODE(history.path.stat().st_mode) == 0o600


def test_the_history_outlives_a_torn_line_and_a_later_version(project):
    history = PromptHistory(project)
    history.add("a")
    with history.path.open("ab") as file:
        file.write(b'\n{"version":2,"text":"b","more":1}\n[]\n{"version":1,"text":"ha\xc3')
    for text in ("c", " private", "a"):
        history.add(text)
    assert history.read() == ["b", "c", "a"]


def test_a_full_history_drops_its_oldest(project, monkeypatch):
    monkeypatch.setattr(recall, "MAX_BYTES", 400)
    history = PromptHistory(project)
    for number in range(50):
        history.add(str(number))
    kept = history.read()
    assert history.path.stat().st_size <= 400 and kept == [*map(str, range(50 - len(kept), 50))]
    assert len(kept) > 5


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("editer = 'f5'", "keys.editer: no such action. The nearest is editor."),
        ("editor = 'ctrl-e'", "'ctrl-e' is not a key"),
        ("editor = 'ctrl+i'", "sends ctrl+i as tab"),
        ("editor = ['F3']", "f3 is given to history too"),
        ("quit = 'y'", "acts above dialogs too"),
        ("send = 's'", "needed for typing"),
    ],
)
def test_a_bad_binding_is_named_with_its_line(configure, line, told):
    with pytest.raises(UsageError, match="line 3") as error:
        read_config(configure(f"[keys]\nhistory = 'f3'\n{line}"))
    assert told in str(error.value)


def test_a_chosen_key_is_taken_from_its_old_action():
    keymap = Keymap({"editor": ["ctrl+r"]})
    assert (keymap.actions["ctrl+r"].name, keymap.hint("history", "x")) == ("editor", "")
    assert "ctrl+g" not in keymap.actions


def test_the_table_the_first_paint_and_the_manual_agree():
    docs = Path(__file__).parents[3] / "docs"
    manual, reference = ((docs / f"{name}.md").read_text() for name in ("screen", "reference"))
    for action in ACTIONS:
        assert [checked_key(key, action) for key in action.keys] == list(action.keys)
        assert f"| {action.about} | `{action.name}` |" in reference
    above_dialogs = {b.id: (b.key,) for b in SaysoApp.BINDINGS if b.priority}
    assert above_dialogs == {a.name: a.keys for a in ACTIONS if a.reach == "always"}
    assert list(ABOUT) == list(BUILT_IN) and all(f"`{name}`" in manual for name in ABOUT)


def test_a_theme_file_is_read_as_it_was_saved_or_its_fault_is_named(home):
    folder = home / "sayso/themes"
    folder.mkdir(parents=True)
    good = 'base = "Light"\r\n\r\naccent = "#AA0000"\r\n[syntax]\r\ncomment = "#00aa00"\r\n'
    (folder / "Mine.TOML").write_bytes(good.encode("utf-8-sig"))
    (folder / "wide.toml").write_bytes(good.encode("utf-16"))
    faults = {"typo": "acent = '#aa0000'", "word": "text = 'red'", "torn": "text =", "dark": ""}
    for name, text in faults.items():
        (folder / f"{name}.toml").write_text(text)
    palettes, problems = read_themes()
    (mine,) = palettes.values()
    assert (mine.dark, mine.accent.color.name) == (False, "#aa0000")
    assert mine.syntax["comment"].color.name == "#00aa00" and list(palettes) == ["mine"]
    assert problems.keys() == {*faults, "wide"}
    assert "nearest is accent" in problems["typo"] and "not UTF-8" in problems["wide"]


@pytest.mark.parametrize(
    ("platform", "variables", "name", "encoding"),
    [
        ("darwin", (), "pbcopy", "utf-8"),
        ("linux", ("WSL_DISTRO_NAME",), "clip.exe", "utf-16-le"),
        ("linux", ("WAYLAND_DISPLAY",), "wl-copy", "utf-8"),
        ("linux", ("DISPLAY",), "xclip", "utf-8"),
        ("darwin", ("TMUX", "SSH_TTY"), "tmux", "utf-8"),
    ],
)
def test_each_system_copies_with_its_own_program(
    program, monkeypatch, tmp_path, platform, variables, name, encoding
):
    monkeypatch.setattr(clipboard.sys, "platform", platform)
    for variable in variables:
        monkeypatch.setenv(variable, "set")
    program(name, f"cat > {tmp_path}/copied")
    assert clipboard.copy("中 é\t$(x)")
    assert (tmp_path / "copied").read_bytes().decode(encoding) == "中 é\t$(x)"


def test_over_ssh_the_far_machines_clipboard_is_left_alone(program, monkeypatch):
    monkeypatch.setattr(clipboard.sys, "platform", "darwin")
    monkeypatch.setenv("SSH_CONNECTION", "set")
    program("pbcopy", "cat")
    assert not clipboard.copy("text")


@pytest.mark.parametrize(
    ("platform", "variable", "name", "printed"),
    [
        ("darwin", "TERM", "osascript", lambda png: f"«data PNGf{png.hex().upper()}»\n".encode()),
        ("linux", "WAYLAND_DISPLAY", "wl-paste", bytes),
        ("linux", "DISPLAY", "xclip", bytes),
    ],
)
def test_an_image_is_pasted_by_the_systems_program_and_never_by_the_projects(
    program, monkeypatch, project, tmp_path, platform, variable, name, printed
):
    Image.new("RGB", (3, 2)).save(png := io.BytesIO(), "PNG")
    (tmp_path / "printed").write_bytes(printed(png.getvalue()))
    (project / name).write_text(f"#!/bin/sh\ntouch {project}/ran\n")
    (project / name).chmod(0o755)
    monkeypatch.chdir(project)
    monkeypatch.setenv("PATH", str(project), prepend=":")
    monkeypatch.setenv(variable, "set")
    monkeypatch.setattr(clipboard.sys, "platform", platform)
    program(name, f"cat {tmp_path}/printed")
    assert base64.b64decode(clipboard.paste_image().base64) == png.getvalue()
    program(name, "echo Nothing is copied >&2; exit 1")
    with pytest.raises(SaysoError, match=r"holds no image \(Nothing is copied\)"):
        clipboard.paste_image()
    assert not (project / "ran").exists()
