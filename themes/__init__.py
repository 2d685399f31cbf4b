"""The themes: one palette each, from which the Textual theme is made."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from rich.color import ANSI_COLOR_NAMES
from rich.style import Style
from textual.theme import Theme

Syntax = Literal["keyword", "string", "number", "comment", "function", "type", "builtin"]

_IN_OWN_COLOURS = {
    "ansi-background": "ansi_default",
    "ansi-foreground": "ansi_default",
    "text-muted": "ansi_default 50%",
    "foreground-muted": "ansi_default 50%",
    "screen-selection-background": "ansi_cyan",
    "screen-selection-foreground": "ansi_black",
    "input-selection-background": "ansi_cyan",
    "input-selection-foreground": "ansi_black",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Palette:
    """Styles for widgets that paint their own lines. Each sets one colour, so they add up."""

    dark: bool
    text: Style
    muted: Style
    faint: Style
    """For rules and scroll bars. Too weak for words."""
    accent: Style
    ok: Style
    warning: Style
    error: Style
    syntax: Mapping[Syntax, Style]

    background: Style
    surface: Style
    """Sets code and prompts off from the background."""
    selection: Style
    added_line: Style
    added_word: Style
    removed_line: Style
    removed_word: Style

    def theme(self, name: str) -> Theme:
        """The same colours for style sheets, which also gain `$faint`."""
        own_colours = _css(self.background) == "ansi_default"
        return Theme(
            name=name,
            dark=self.dark,
            ansi=own_colours,
            primary=_css(self.accent),
            secondary=_css(self.muted),
            accent=_css(self.accent),
            success=_css(self.ok),
            warning=_css(self.warning),
            error=_css(self.error),
            foreground=_css(self.text),
            background=_css(self.background),
            surface=_css(self.surface),
            panel=_css(self.surface),
            variables={
                "faint": _css(self.faint),
                "text-muted": _css(self.muted),
                "foreground-muted": _css(self.muted),
                "border-blurred": _css(self.faint),
                "scrollbar": _css(self.faint),
                "scrollbar-background": _css(self.background),
                "input-selection-background": _css(self.selection),
                "screen-selection-background": _css(self.selection),
            }
            | (_IN_OWN_COLOURS if own_colours else {}),
        )


def _css(style: Style) -> str:
    color = style.color or style.bgcolor
    if color is None or color.is_default:
        return "ansi_default"
    if color.name in ANSI_COLOR_NAMES:
        return f"ansi_{color.name}"
    return color.get_truecolor().hex


PALETTES = {
    "dark": Palette(
        dark=True,
        text=Style(color="#d9dce3"),
        muted=Style(color="#9199a8"),
        faint=Style(color="#3d434f"),
        accent=Style(color="#7fb4f5"),
        ok=Style(color="#84cc91"),
        warning=Style(color="#e8bd6d"),
        error=Style(color="#f58b8b"),
        syntax={
            "keyword": Style(color="#c9a2f2"),
            "string": Style(color="#a8d19a"),
            "number": Style(color="#f0ad7e"),
            "comment": Style(color="#98a0af", italic=True),
            "function": Style(color="#8dbcf7"),
            "type": Style(color="#e6c985"),
            "builtin": Style(color="#7ccfd1"),
        },
        background=Style(bgcolor="#15171c"),
        surface=Style(bgcolor="#20232b"),
        selection=Style(bgcolor="#2f4468"),
        added_line=Style(bgcolor="#172b20"),
        added_word=Style(bgcolor="#1f4d30"),
        removed_line=Style(bgcolor="#331d22"),
        removed_word=Style(bgcolor="#632a32"),
    ),
    "light": Palette(
        dark=False,
        text=Style(color="#24282f"),
        muted=Style(color="#5e6673"),
        faint=Style(color="#c9cdd4"),
        accent=Style(color="#1a5fc0"),
        ok=Style(color="#1b7336"),
        warning=Style(color="#8a5a00"),
        error=Style(color="#bb2530"),
        syntax={
            "keyword": Style(color="#7a36b8"),
            "string": Style(color="#276b28"),
            "number": Style(color="#a04408"),
            "comment": Style(color="#5e6673", italic=True),
            "function": Style(color="#1a58b0"),
            "type": Style(color="#7d5400"),
            "builtin": Style(color="#08696e"),
        },
        background=Style(bgcolor="#fcfcfa"),
        surface=Style(bgcolor="#eff0f0"),
        selection=Style(bgcolor="#c6dbf7"),
        added_line=Style(bgcolor="#e5f6e8"),
        added_word=Style(bgcolor="#b3e6bf"),
        removed_line=Style(bgcolor="#fdeaea"),
        removed_word=Style(bgcolor="#f8c2c4"),
    ),
    "high-contrast": Palette(
        dark=True,
        text=Style(color="#ffffff"),
        muted=Style(color="#d0d0d0"),
        faint=Style(color="#8a8a8a"),
        accent=Style(color="#5fd7ff"),
        ok=Style(color="#5fff87"),
        warning=Style(color="#ffe45f"),
        error=Style(color="#ffa8a8"),
        syntax={
            "keyword": Style(color="#f0b8ff"),
            "string": Style(color="#b8ffa8"),
            "number": Style(color="#ffcf8f"),
            "comment": Style(color="#d0d0d0", italic=True),
            "function": Style(color="#9fdcff"),
            "type": Style(color="#fff09f"),
            "builtin": Style(color="#7ffff0"),
        },
        background=Style(bgcolor="#000000"),
        surface=Style(bgcolor="#1c1c1c"),
        selection=Style(bgcolor="#0037a8"),
        added_line=Style(bgcolor="#002e10"),
        added_word=Style(bgcolor="#005a20", underline=True),
        removed_line=Style(bgcolor="#40000a"),
        removed_word=Style(bgcolor="#850016", underline=True),
    ),
}
"""Those that fix every colour."""

# Blue against orange stays apart for every common kind of colour blindness.
PALETTES["colour-blind"] = replace(
    PALETTES["dark"],
    accent=Style(color="#c9b8f5"),
    ok=Style(color="#62b8ff"),
    warning=Style(color="#f0e442"),
    error=Style(color="#ff9d42"),
    added_line=Style(bgcolor="#122740"),
    added_word=Style(bgcolor="#17467a"),
    removed_line=Style(bgcolor="#382410"),
    removed_word=Style(bgcolor="#683d0c"),
    selection=Style(bgcolor="#454a57"),
)
PALETTES["colour-blind-light"] = replace(
    PALETTES["light"],
    accent=Style(color="#5b3fa8"),
    ok=Style(color="#005fb0"),
    warning=Style(color="#6b6000"),
    error=Style(color="#a84300"),
    added_line=Style(bgcolor="#e3f0ff"),
    added_word=Style(bgcolor="#b0d5ff"),
    removed_line=Style(bgcolor="#fff0dc"),
    removed_word=Style(bgcolor="#ffd199"),
    selection=Style(bgcolor="#d5d7dc"),
)

# The background is unknown, so nothing is tinted. It also has to work under NO_COLOR.
_TERMINAL = Palette(
    dark=True,
    text=Style(color="default"),
    muted=Style(dim=True),
    faint=Style(color="bright_black"),
    accent=Style(color="cyan"),
    ok=Style(color="green"),
    warning=Style(color="yellow"),
    error=Style(color="red"),
    syntax={
        "keyword": Style(color="magenta"),
        "string": Style(color="yellow"),
        "number": Style(color="cyan"),
        "comment": Style(dim=True, italic=True),
        "function": Style(color="bright_blue"),
        "type": Style(color="cyan"),
        "builtin": Style(color="cyan"),
    },
    background=Style(bgcolor="default"),
    surface=Style(bgcolor="default"),
    selection=Style(reverse=True),
    added_line=Style(color="green"),
    added_word=Style(color="green", reverse=True),
    removed_line=Style(color="red"),
    removed_word=Style(color="red", reverse=True),
)

BUILT_IN = PALETTES | {"terminal": _TERMINAL}
ABOUT = {
    "dark": "soft colours on near black",
    "light": "for a bright room",
    "high-contrast": "white and strong colours on black",
    "colour-blind": "blue and orange for green and red",
    "colour-blind-light": "the same, on white",
    "terminal": "your terminal's own colours",
}
THEMES = tuple(palette.theme(name) for name, palette in BUILT_IN.items())
"""For `App.register_theme`."""

_known = dict(BUILT_IN)


def adopt(name: str, palette: Palette) -> Theme:
    """Make a user's palette known to the widgets, and return its theme for the app."""
    _known[name] = palette
    return palette.theme(name)


def palette_for(name: str, *, dark: bool = True) -> Palette:
    """A theme from elsewhere, such as one of Textual's, gets the plain dark or light palette."""
    return _known.get(name) or PALETTES["dark" if dark else "light"]
