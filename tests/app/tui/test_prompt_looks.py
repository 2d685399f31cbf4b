"""The help, the completions and the theme picker, as they are painted."""

import pytest

from sayso.app.config.screen import Keymap
from sayso.themes import ABOUT
from sayso.widgets.keys_screen import KeysScreen
from sayso.widgets.picker import Picker, ThemePicker
from sayso.widgets.suggestions import Suggestions
from support.desk import DeskApp, on_screen


def test_the_keys(snap_compare):
    async def show(pilot):
        await pilot.app.push_screen(KeysScreen(Keymap({}).sections(), ""))

    assert snap_compare(DeskApp(), terminal_size=(80, 24), run_before=show)


def test_the_completions(snap_compare):
    async def show(pilot):
        await pilot.app.screen.mount(menu := Suggestions(lambda: None), before=pilot.app.prompt)
        menu.show([("src/", ""), ("[red]a\x1b.py", ""), ("deep/" * 20 + "pager.py", "")], index=1)

    assert snap_compare(DeskApp(), terminal_size=(80, 24), run_before=show)


@pytest.mark.parametrize("theme", ["high-contrast", "colour-blind-light"])
def test_the_theme_picker(snap_compare, theme):
    async def show(pilot):
        picker = ThemePicker(list(ABOUT.items()), list(ABOUT).index(theme), lambda _: None)
        await pilot.app.push_screen(picker)

    assert snap_compare(DeskApp(theme=theme), terminal_size=(80, 24), run_before=show)


@on_screen()
async def test_a_long_list_keeps_its_box_on_the_screen(app, pilot):
    await app.push_screen(Picker("Many", [(str(number), "") for number in range(100)]))
    await pilot.pause()
    assert "╰" in app.shown() and "esc close" in app.shown()
