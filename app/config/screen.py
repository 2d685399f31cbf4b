"""The settings of the full screen, with the one table of its keys.

The screen, its help, the config and the manual all read that table.
"""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError
from pydantic_core import InitErrorDetails, PydanticCustomError

from ...agent.settings import Section
from ...session.settings import Setting
from .files import nearest


@dataclass(frozen=True, slots=True)
class KeyAction:
    name: str
    keys: tuple[str, ...]
    about: str
    reach: Literal["prompt", "screen", "always"]
    """With the cursor in the prompt; in any pane too; or even above a dialog."""


ACTIONS = (
    KeyAction("send", ("enter",), "Send, or queue while the model works", "prompt"),
    KeyAction("newline", ("ctrl+j", "shift+enter"), "Start a new line", "prompt"),
    KeyAction("earlier", ("up",), "Take back a queued message, or recall a prompt", "prompt"),
    KeyAction("later", ("down",), "Recall a later prompt", "prompt"),
    KeyAction("clear", ("ctrl+u",), "Empty the prompt", "prompt"),
    KeyAction("undo_typing", ("ctrl+underscore",), "Undo the last change to the prompt", "prompt"),
    KeyAction("leave", ("ctrl+d",), "Quit, if the prompt is empty", "prompt"),
    KeyAction("history", ("ctrl+r",), "Search earlier prompts", "screen"),
    KeyAction("editor", ("ctrl+g",), "Write the prompt in $EDITOR", "screen"),
    KeyAction("paste_image", ("ctrl+v", "alt+v"), "Attach the clipboard's image", "screen"),
    KeyAction("interrupt", ("escape",), "Go back to the prompt, or interrupt the turn", "screen"),
    KeyAction("background", ("ctrl+b", "f2"), "Send a running command to the background", "screen"),
    KeyAction("next_mode", ("shift+tab",), "Switch to the next mode", "screen"),
    KeyAction("next_pane", ("tab",), "Go to the next pane", "screen"),
    KeyAction("page_up", ("pageup",), "Scroll the conversation up", "screen"),
    KeyAction("page_down", ("pagedown",), "Scroll the conversation down", "screen"),
    KeyAction("agents", ("ctrl+t",), "Go to the sub-agents", "screen"),
    KeyAction("show_request", ("ctrl+o",), "Unfold results, or show a hidden request", "screen"),
    KeyAction("tool_log", ("ctrl+l",), "Hide or show the tool log", "screen"),
    KeyAction("commands", ("ctrl+p",), "Search the commands, and run one", "screen"),
    KeyAction("help", ("?", "f1"), "Show the keys", "screen"),
    KeyAction("stop", ("ctrl+c",), "Copy, interrupt or clear; twice to quit", "always"),
    KeyAction("suspend", ("ctrl+z",), "Suspend sayso until fg", "always"),
    KeyAction("quit", ("ctrl+q",), "Quit", "always"),
)

FIXED_KEYS = {
    "Type in the prompt": (
        ("@file", "Attach a file, folder or image; @file:10-20 for lines"),
        ("/command", "Run a command; tab completes it"),
        ("!command", "Run it in the shell, and share its output"),
    ),
    "In a pane": (
        ("up down home end", "Scroll, or choose"),
        ("left right", "Conversation: the previous or next prompt"),
        ("j k space", "Conversation: choose a call, fold or unfold it"),
        ("r", "Conversation: fold or unfold everything"),
        ("enter", "Open the call or the agent"),
        ("+ -", "Tool log: resize it"),
        ("j k ] [", "Changes: the next or previous hunk or file"),
        ("r c", "Changes: revert the hunk, or comment on it"),
        ("x m", "Agents: cancel it, or go back to the main one"),
        ("drag", "Select text to copy; /mouse leaves it to the terminal"),
    ),
}
"""What the help lists besides. These cannot be rebound."""

_NAMED = (
    r"f[1-9]|f1[0-2]|enter|tab|escape|backspace|delete|insert"
    r"|up|down|left|right|home|end|pageup|pagedown"
)
_MODIFIER = r"(?:alt|ctrl|shift|super)\+"
_KEY = re.compile(
    rf"[!-~]|(?:{_MODIFIER})*(?:{_NAMED})|(?:{_MODIFIER})+(?:[a-z0-9]|space|underscore|backslash)"
)
_ALIASES = {"esc": "escape", "pgup": "pageup", "pgdn": "pagedown", "_": "underscore"}
_SAME_BYTES = {"ctrl+i": "tab", "ctrl+m": "enter", "ctrl+h": "backspace"}


def checked_key(spelled: str, action: KeyAction) -> str:
    """The key as the screen names it. Raises ValueError if it cannot serve `action`."""
    key = spelled
    if len(spelled) > 1:
        *modifiers, last = spelled.lower().replace(" ", "").split("+")
        key = "+".join([*sorted(modifiers), _ALIASES.get(last, last)])
    if not _KEY.fullmatch(key):
        raise ValueError(f"{spelled!r} is not a key. Write one such as ctrl+k, alt+up or f5.")
    if key in _SAME_BYTES:
        raise ValueError(f"A terminal sends {key} as {_SAME_BYTES[key]}. Choose another key.")
    if action.reach == "always" and not re.fullmatch(r"ctrl\+.+|f\d+", key):
        raise ValueError("This acts above dialogs too, so it takes a ctrl key or a function key.")
    if action.reach == "prompt" and len(key) == 1:
        raise ValueError(f"{key} is needed for typing. Choose a key with ctrl or alt.")
    return key


class Keymap:
    """The keys in force: the defaults, with the user's `[keys]` on top."""

    def __init__(self, chosen: Mapping[str, Sequence[str]]) -> None:
        """A key that the user has given to one action is taken from any other."""
        taken = {key for keys in chosen.values() for key in keys}
        self.keys = {
            action.name: tuple(chosen.get(action.name, [k for k in action.keys if k not in taken]))
            for action in ACTIONS
        }
        self.actions = {key: action for action in ACTIONS for key in self.keys[action.name]}

    def key(self, name: str) -> str:
        """The one to name, such as "esc". Empty for an action that has no key."""
        keys = sorted(self.keys[name], key=lambda key: key == "ctrl+b" and "TMUX" in os.environ)
        return label(keys[0]) if keys else ""

    def hint(self, name: str, does: str) -> str:
        """Such as "esc interrupt", or empty."""
        return (key := self.key(name)) and f"{key} {does}"

    def for_newcomers(self) -> list[tuple[str, str]]:
        rows = (
            (self.key("help"), "show the keys"),
            ("/", "run a command"),
            ("@", "attach a file"),
            (self.key("next_mode"), "switch mode: ask, edits, plan, draft"),
            (self.key("newline"), "add a line"),
            (self.key("interrupt"), "interrupt"),
        )
        return [(key, does) for key, does in rows if key]

    def sections(self) -> dict[str, Sequence[tuple[str, str, str]]]:
        """For the help: keys, what they do, and the name by which to rebind them."""

        def rows(*reach: str) -> list[tuple[str, str, str]]:
            return [
                (" ".join(map(label, self.keys[action.name])) or "none", action.about, action.name)
                for action in ACTIONS
                if action.reach in reach
            ]

        typing, panes = ({title: [(*row, "") for row in FIXED_KEYS[title]]} for title in FIXED_KEYS)
        anywhere = rows("screen", "always")
        return {**typing, "In the prompt": rows("prompt"), "Anywhere": anywhere, **panes}


def label(key: str) -> str:
    *modifiers, last = key.split("+")
    short = next((alias for alias, name in _ALIASES.items() if name == last), last)
    return "+".join([*modifiers, short])


class ScreenSettings(Section):
    mouse: bool = True
    """Capture the mouse. When off, the terminal selects text as it usually does."""
    notify: Literal["bell", "desktop", "off"] = "bell"
    """How to call you back when a request waits or a turn ends."""
    title: bool = True
    """Show the state in the terminal's title."""
    tool_log: bool = True
    """Show the tool log while something runs or waits."""
    tool_log_rows: Annotated[int, Field(ge=1)] = 10
    """The most rows that the tool log takes."""


def _listed(keys: object) -> object:
    return [keys] if isinstance(keys, str) else keys


def _checked(chosen: dict[str, list[str]]) -> dict[str, list[str]]:
    actions = {action.name: action for action in ACTIONS}
    checked: dict[str, list[str]] = {}
    for name, keys in chosen.items():
        if name not in actions:
            raise _fault(name, f"no such action. {nearest(name, actions)}")
        try:
            own = [checked_key(key, actions[name]) for key in keys]
        except ValueError as error:
            raise _fault(name, str(error)) from None
        for other, theirs in checked.items():
            if shared := set(own) & set(theirs):
                raise _fault(name, f"{min(shared)} is given to {other} too.")
        checked[name] = own
    return checked


def _fault(name: str, problem: str) -> ValidationError:
    """One that is placed at the action, so that its line is named."""
    error = PydanticCustomError("key", "{problem}", {"problem": problem})
    details = InitErrorDetails(type=error, loc=(name,), input=name)
    return ValidationError.from_exception_data("keys", [details])


_KeyTable: Any = Annotated[
    dict[str, Annotated[list[str], BeforeValidator(_listed)]], AfterValidator(_checked)
]


SCREEN = Setting("screen", ScreenSettings)
KEYS: Setting[dict[str, list[str]]] = Setting(
    "keys",
    _KeyTable,
    "By the name of an action, its key or a list of keys. `/keys` lists the actions.",
)
