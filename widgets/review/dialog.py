"""The approval modal's dialog: how its rows are shared out, and what of it has been in view."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from textual.app import ComposeResult
from textual.content import Content
from textual.geometry import Size
from textual.widget import Widget
from textual.widgets import Static

from ...agent.review.requests import Action, Commands, PlanProposal, Request
from ...workspace.processes.command import Command
from ...workspace.wording import count
from ..text.sanitize import one_line, sanitize
from . import wording
from .bar import KeyBar
from .evidence import EvidenceLines
from .field import Field
from .panel import DiffPanel
from .sheet import TextSheet

MIN_WIDTH = 30
_FRAME_ROWS = 4
"""The border and the two bars."""
_MIN_TEXT_ROWS, _MIN_DIFF_ROWS = 3, 5
_SUBJECT_SHARE = 0.4
"""Of the rows, what warnings leave to a subject that has a use for them."""
DIFF_ROWS = 14
"""Details and the list of files give way until a diff has this many rows."""
SHOWN_DETAILS = 5
SHOWN_MESSAGE_LINES = 5
_MAX_LINE_LENGTH = 200
_SURELY_FITS = 40
_BORDER_AROUND_TITLE = 6


@dataclass(frozen=True, slots=True)
class Preamble:
    """What stays in view above a request's subject, fitted to the rows that there are for it."""

    text: Content
    rows: int
    is_cut: bool
    """Whether it leaves out something that must be read before an approval."""


def fit_preamble(
    request: Request, hunks_back_on: int, width: int, rows: int, with_details: int
) -> Preamble:
    """Details give way first, beyond `with_details` rows. Beyond `rows` the end of the warnings
    does, and a line says so."""
    warnings, facts = _warnings(request, hunks_back_on), _facts(request, width)
    details = request.details if request.subject != () else ()  # Else they are the body.

    def wrapped(lines: Sequence[Content]) -> list[Content]:
        most = width * (rows + 2)  # No more of a huge line than it takes to overflow.
        return [row for line in lines for row in _rows(line[:most], width)]

    first, last = wrapped(warnings), wrapped(facts)
    lengths = (_MAX_LINE_LENGTH, width)[: 1 + isinstance(request.subject, tuple)]
    for number, length in product(range(min(SHOWN_DETAILS, len(details)), -1, -1), lengths):
        shown = [*first, *wrapped(_details(details, number, length)), *last]
        if len(shown) <= (min(rows, with_details) if number else rows):
            return Preamble(Content("\n").join(shown), len(shown), is_cut=False)
    shown = [*first, *last]
    if is_cut := len(shown) > rows:
        what = count(len(request.warnings), "warning") if request.warnings else "of it"
        more = Content.styled(f"! There is more: w shows all {what} in full.", "$warning bold")
        more = more if more.cell_length <= width else Content.styled("! w shows more", "$warning")
        last = last if len(last) < rows else []
        shown = [*first[: rows - len(last) - 1], more, *last]
    return Preamble(Content("\n").join(shown), len(shown), is_cut)


def in_full(request: Request, hunks_back_on: int, width: int) -> str:
    """All that a preamble can be cut short of."""
    return "\n".join(
        line.plain for line in (*_warnings(request, hunks_back_on), *_facts(request, width))
    )


def _rows(line: Content, width: int) -> list[Content]:
    """A warning hangs from its mark, so that one can be told from the next."""
    if not line.plain.startswith("! "):
        return line.wrap(width) or [line]
    rows = line[2:].wrap(width - 2)
    return [(Content("  ") if n else line[:2]) + row for n, row in enumerate(rows)]


def _warnings(request: Request, hunks_back_on: int) -> list[Content]:
    lines: list[Content] = []
    if request.follows and request.follows.subject != request.subject:
        lines.append(Content.styled("Revised since you last saw it.", "$accent"))
    if hunks_back_on:
        text = f"! {hunks_back_on:,} of the hunks that you left out changed. Check what is on."
        lines.append(Content.styled(text, "$warning"))
    return lines + [Content.styled(f"! {one_line(text)}", "$warning") for text in request.warnings]


def _details(details: Sequence[str], number: int, length: int) -> list[Content]:
    """The last `number` of them, cut to `length`. Where any is cut or left out, a line says so."""
    hidden = len(details) - number
    whole = [
        Content.styled(one_line(line[: length + 1]), "$error" if line[:1] == "✗" else "$text-muted")
        for line in details[hidden:]
    ]
    failed = sum(line.startswith("✗") for line in details[:hidden])
    earlier = f"{count(hidden, 'earlier line')}{f', {failed:,} with ✗' * bool(failed)}"
    more = Content.styled(f"⋯ {earlier if hidden else 'cut short'}: w shows all", "$text-muted")
    lines = [line.truncate(length, ellipsis=True) for line in whole]
    if hidden:
        return [more, *lines]
    return lines + [more] * any(line.cell_length > length for line in whole)


def _facts(request: Request, width: int) -> list[Content]:
    """What is approved along with the subject."""
    match request.subject:
        case Command():
            return [wording.command_facts(request.subject)]
        case Commands():
            return wording.shared_facts(request.subject)
        case Action(title=heading):
            room = min(_SURELY_FITS, width - _BORDER_AROUND_TITLE)
            on_border = heading == request.title and wording.title(request).cell_length <= room
            return [] if on_border else [Content.styled(one_line(heading, strict=True), "bold")]
        case _:
            return _message(request.commit_message) if request.commit_message else []


def _message(message: str) -> list[Content]:
    lines = sanitize(message, strict=True).expandtabs(4).split("\n")
    shown = [line[:_MAX_LINE_LENGTH] for line in lines[:SHOWN_MESSAGE_LINES]]
    body = "\n".join(shown[1:]).strip("\n")
    more = Content.styled("… e shows the whole message", "$warning")
    return [
        Content.styled(shown[0], "bold"),
        *map(Content, body.split("\n") if body else ()),
        *[more] * (shown != lines),
        Content(),
    ]


class Dialog(Widget):
    DEFAULT_CSS = """
    Dialog {
        max-height: 100%;
        background: $background;
        border: dashed $secondary;
        border-title-color: $foreground;
        border-title-style: bold;
        border-subtitle-color: $warning;
        &.-armed { border: round $accent; }
        & > .preamble { padding: 0 1; text-wrap: nowrap; text-overflow: clip; }
        &.-roomy > TextSheet { margin: 1 0; }
        & > .answers { background: $surface; }
        & > .too-small { display: none; dock: top; height: 100%; background: $background; }
        &.-too-small { border: none; }
        &.-too-small > .too-small { display: block; }
    }
    """

    def __init__(self, request: Request, body: DiffPanel | TextSheet, field: Field) -> None:
        super().__init__()
        self.hunks_back_on = 0
        self.is_too_small = False
        """Whether the terminal has no room for the request. Then only the reason shows."""
        self.overlay, self.status, self.answers = TextSheet(), KeyBar(), KeyBar()
        self.evidence = EvidenceLines(request)
        self._request, self._body, self._field = request, body, field
        self._preamble, self._reason = Static(classes="preamble"), Static(classes="too-small")
        self._width = MIN_WIDTH
        self._is_cut = self._warnings_read = self._shows_warnings = False
        self.answers.add_class("answers")
        self.overlay.display = False
        for sheet in (self.overlay, body):
            if isinstance(sheet, TextSheet):
                sheet.is_legible = lambda: not self.is_too_small

    def compose(self) -> ComposeResult:
        yield from (self.evidence, self._preamble, self._body, self.overlay, self._field)
        yield from (self.status, self.answers, self._reason)

    def lay_over(self, text: str) -> None:
        """Shows `text` in place of the subject, or with none the subject again."""
        if self._shows_warnings and not self.overlay.unseen:
            self._warnings_read = True
        self._shows_warnings = False
        self.overlay.display = bool(text)
        self.overlay.show(text)

    def lay_summary_over(self) -> None:
        self.lay_over(self._request.summary)
        self.overlay.show_markdown(self._request.summary)

    def lay_warnings_over(self) -> None:
        text = in_full(self._request, self.hunks_back_on, self._width)
        self.lay_over("\n".join((text, *self._request.details)).removeprefix("\n" * (not text)))
        self.overlay.overlook_from(text.count("\n") + 1)
        self._shows_warnings = True

    def obstacle(self) -> str:
        """Why the request cannot be approved yet, if something of it has not been in view."""
        subject = self._request.subject
        if self.is_too_small:
            return "The terminal is too small."
        if self._is_cut and not self._warnings_read:
            return "Press w and read it all first."
        must_be_read = isinstance(subject, Command | Commands | Action) and not isinstance(
            subject, PlanProposal
        )
        if must_be_read and isinstance(self._body, TextSheet) and self._body.unseen:
            key = "j" if isinstance(subject, Commands) else "space"
            return f"Press {key} first: {count(self._body.unseen, 'line')} not yet shown."
        return ""

    def fit(self, terminal: Size) -> int:
        """No taller than it must be, so the conversation stays in view. Returns its height."""
        width, rows = max(terminal.width, MIN_WIDTH) - 2, terminal.height - _FRAME_ROWS
        field, self._width = self._field, width - 2
        proved = self.evidence.fit(self._width)
        rows -= proved
        self._body.display = not (self.overlay.display or field.is_whole)
        subject = self.overlay if self.overlay.display else self._body
        wanted = subject.wanted_height(width, terminal.height) if subject.display else 0
        least = min(wanted, _MIN_DIFF_ROWS if isinstance(subject, DiffPanel) else _MIN_TEXT_ROWS)
        typing = field.wanted_height(width, rows) if field.display else 0
        spare = rows - typing - max(least, min(wanted, int(rows * _SUBJECT_SHARE)))
        if field.is_whole:
            spare = rows // 3
        beside_diff = rows
        if isinstance(subject, DiffPanel):
            beside_diff -= min(subject.view.wanted_height(width, terminal.height), DIFF_ROWS)
        elif subject is self.overlay:
            beside_diff -= min(wanted, DIFF_ROWS + SHOWN_DETAILS)
        strip = isinstance(subject, DiffPanel) and subject.has_strip(width)
        preamble = fit_preamble(
            self._request, self.hunks_back_on, self._width, max(spare, 1), beside_diff - strip
        )
        above = 0 if self._shows_warnings else preamble.rows
        if isinstance(subject, DiffPanel):
            subject.limit_strip(beside_diff - above, width)
        self._preamble.update(preamble.text)
        self._preamble.display = bool(above)
        # A field takes rows from what was already there to be read.
        if not field.display:
            self._is_cut = preamble.is_cut
        needed = above + (_MIN_TEXT_ROWS if field.is_whole else least + typing)
        self.is_too_small = terminal.width < MIN_WIDTH or needed > rows
        self.set_class(self.is_too_small, "-too-small")
        if self.is_too_small:
            self._reason.update(wording.too_small(self._request, *terminal))
        # Margins never push out of view what would fit without them.
        kept = wanted if above + wanted + typing <= rows else max(least, rows // 2)
        roomy = isinstance(subject, TextSheet) and above + kept + typing + 2 <= rows
        self.set_class(roomy, "-roomy")
        height = _FRAME_ROWS + proved + above + wanted + typing + 2 * roomy
        height = terminal.height if self.is_too_small else min(height, terminal.height)
        self.styles.height = height
        return height
