"""A tool call as the screen knows it, and the rows that sum it up."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, cast

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style

from ...agent.calls.untrusted_text import unframed
from ...agent.conversation.history import message_of, subject_of
from ...agent.events import BY_DRAFT, BY_USER, BY_USER_IN_DRAFT, CallFinished
from ...agent.messages import Json
from ...agent.review.feedback import SAYS
from ...themes import Palette
from ...workspace.changeset import Change
from ..text.links import links_in, path_link
from ..text.rows import PLAIN, Piece, Row, Span, wrap
from ..text.sanitize import one_line
from .excerpt import Excerpt

State = Literal[
    "queued",
    "running",
    "waiting",
    "job",
    "done",
    "trouble",
    "failed",
    "refused",
    "left out",
    "stopped",
]

TICK = 0.25
_SPINNER = "⠋⠙⠸⠴⠦⠇"
_MARKS = {
    "queued": "○",
    "running": "●",
    "waiting": "?",
    "job": "&",
    "done": "✓",
    "trouble": "✗",
    "failed": "✗",
}
_SHORT_NAMES = {
    "read_file": "read",
    "write_file": "write",
    "edit_file": "edit",
    "delete_file": "delete",
    "apply_patch": "patch",
    "list_dir": "list",
}
_ENDING = re.compile(r"(?:\A|\n)\[[^\n]*\]\Z")
"""A command's report closes with how it ended, which the headline says."""
_MAX_CHARACTERS = 400
"""No row shows more characters than this, so no more are looked at."""


@dataclass(eq=False, slots=True)
class ShownCall:
    name: str
    arguments: Json
    started: float
    """When it began to run. Time spent waiting for the user does not count."""
    project: str = ""
    state: State = "running"
    output: str = ""
    """Of a command while it runs, and of a job."""
    result: CallFinished | None = None
    decided_by: str = ""
    changed: tuple[str, ...] = ()
    uncovered: tuple[str, ...] = ()
    changes: tuple[Change, ...] = ()
    excerpt: Excerpt | None = None
    """Of `changes`, once the call has been in view."""
    job: int | None = None
    shown_above: bool = False
    """An earlier call of the same review has the diff of its file."""
    has_feedback: bool = False
    """What the user said of it has an entry of its own."""
    spins: bool = False
    in_log: bool = False
    """The tool log shows it, so the conversation does not."""

    def text_of(self, argument: str) -> str:
        value = self.arguments.get(argument)
        return value if isinstance(value, str) else ""

    @property
    def prints(self) -> bool:
        """Whether its result is a program's output."""
        return self.name == "exec" or (self.name == "process" and "id" in self.arguments)

    @property
    def subject(self) -> str:
        return subject_of(self.name, self.arguments, self.project)

    def output_lines(self) -> list[str]:
        """What it printed or returned, without what sayso added for the model."""
        text, result = self.output, self.result
        if result and self.job is None and self.state in ("done", "trouble", "failed"):
            text = self.result_text.removeprefix("".join(f"{line}\n" for line in result.remarks))
            if self.changes and not self.prints:
                return []
            if self.prints:
                text = _ENDING.sub("", text)
        text = text.strip("\r\n")
        return text.replace("\r\n", "\n").split("\n") if text else []

    @property
    def result_text(self) -> str:
        """The result, with an error taken out of its JSON."""
        if not self.result:
            return ""
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            if isinstance(message := cast(object, message_of(self.result)), str):
                return message
        return self.result.text

    @property
    def outcome(self) -> str:
        match self.state:
            case "waiting":
                return "waiting for you"
            case "stopped" if self.result and self.job is not None:
                return self.result.summary
            case "queued" | "left out" | "stopped":
                return self.state
            case "job":
                return f"job {self.job}" + f" · {_age(self.started)}" * (not self.result)
            case "done" if self.excerpt and self.excerpt.beyond(()) and not self.prints:
                return self.excerpt.totals
            case "refused" if self.decided_by == BY_USER:
                said = self.result_text.partition(SAYS)[2][:_MAX_CHARACTERS].partition("\n")[0]
                return f"rejected: {said}" if said and not self.has_feedback else "rejected"
            case "refused":
                return f"refused: {self.decided_by}"
            case "failed":
                error = unframed(self.result_text[:_MAX_CHARACTERS]).strip().partition("\n")[0]
                return error.removeprefix(f"{self.subject} ")
            case _:
                return self.result.summary if self.result else ""

    @property
    def allowed_by(self) -> str:
        """What let it through, if the user did not simply approve it."""
        if self.decided_by in ("", BY_USER) or self.state == "refused":
            return ""
        drafted = self.decided_by in (BY_DRAFT, BY_USER_IN_DRAFT)
        return "in a draft" if drafted else f"allowed by {self.decided_by}"

    @property
    def duration(self) -> str:
        if self.state == "running":
            seconds = time.time() - self.started
            return _duration(seconds) if seconds >= 10 else f"{seconds:.0f} s" * (seconds >= 1)
        if self.result and self.state != "refused":
            return _duration(max(self.result.time - self.started, 0))
        return ""

    def tone(self, palette: Palette) -> Style:
        """The colour of its outcome. A call that went well is not worth one."""
        tones = {"waiting": palette.warning, "trouble": palette.error, "failed": palette.error}
        return tones.get(self.state, palette.muted)


@dataclass(slots=True, eq=False)
class Headline(Row):
    rest: str = ""
    """What there was no room for of its subject."""


def headline(
    call: ShownCall,
    width: int,
    palette: Palette,
    *,
    note: str = "",
    right: str = "",
    still: bool = False,
) -> Headline:
    """The state, the tool and its subject, then `note`, and `right` at the far end."""
    mark = _MARKS.get(call.state, "–")
    if call.spins and call.state == "running" and not still:
        mark = _SPINNER[int(time.time() / TICK) % len(_SPINNER)]
    tone = call.tone(palette)
    mark_style = {"done": palette.ok, "running": palette.accent}.get(call.state, tone)
    name = _SHORT_NAMES.get(call.name) or call.name.removeprefix("mcp__").replace("__", " ")
    lead, is_path = Segment(f"{mark} ", mark_style), call.name in _SHORT_NAMES
    return line_of(lead, name, call.subject, note, tone, right, width, palette, is_path=is_path)


def line_of(
    mark: Segment,
    name: str,
    subject: str,
    note: str,
    tone: Style,
    right: str,
    width: int,
    palette: Palette,
    *,
    is_path: bool = False,
) -> Headline:
    right = clip(right, width // 2)
    room = width - 2 - (cell_len(right) + 1 if right else 0)
    name = clip(f"{name:<5}", room - 1) + " "
    room -= cell_len(name)
    note = f" · {note}" if note and subject else note
    shown, rest = _clip_with_rest(subject, max(room - cell_len(note), room // 2))
    note = clip(note, room - cell_len(shown))
    spans = (
        [Span(0, len(shown), path_link(shown))] if is_path and shown == subject else links_in(shown)
    )
    segments = [
        mark,
        Segment(name, palette.muted),
        *wrap(shown, width, spans)[0].segments,
        Segment(note, tone),
        Segment(" " * (room - cell_len(shown + note) + 1) + right, palette.muted),
    ]
    text = name + shown + note
    return Headline(segments, [Piece(2, text, text)], rest=rest.lstrip())


def aside(text: str, width: int, style: Style = PLAIN, *, lead: Sequence[Segment] = ()) -> Row:
    """One clipped row under a headline."""
    text = clip(text, width - 2 - Segment.get_line_length(list(lead)))
    return wrap(text, width, links_in(text), style=style, gutter=[Segment("  "), *lead])[0]


def output_rows(call: ShownCall, lines: Sequence[str], width: int, palette: Palette) -> list[Row]:
    failed = call.state in ("trouble", "failed")
    bar = [Segment("│ ", palette.error if failed else palette.faint)]
    style = PLAIN if failed else palette.muted
    return [aside(line[:_MAX_CHARACTERS].expandtabs(4), width, style, lead=bar) for line in lines]


def effects(call: ShownCall, width: int, palette: Palette) -> list[Row]:
    """What changed while a command ran, and what undo cannot bring back."""
    rows: list[Row] = []
    if call.changed:
        totals = f" {call.excerpt.totals}".rstrip() if call.excerpt else ""
        files = (call.excerpt and call.excerpt.names) or call.changed  # There, a rename is one.
        names = ", ".join(files[:20])
        text = f"{len(files):,} files{totals}: {names}" if len(files) > 1 else names + totals
        rows.append(aside(f"changed {text}", width, palette.accent))
    for first in call.uncovered[:1]:
        more = f" ({len(call.uncovered):,})" if len(call.uncovered) > 1 else ""
        rows.append(aside(f"no undo{more}: {first}", width, palette.warning))
    return rows


def clip(text: str, width: int) -> str:
    """Sanitised, and with an ellipsis if it is wider than `width`."""
    return _clip_with_rest(text[:_MAX_CHARACTERS], width)[0]


def _clip_with_rest(text: str, width: int) -> tuple[str, str]:
    head, tail = one_line(text[:_MAX_CHARACTERS]), text[_MAX_CHARACTERS:]
    if cell_len(head) <= width:
        return head, tail
    if width <= 0:
        return "", head + tail
    kept = set_cell_size(head, width - 1)  # A space stands for half of a wide character.
    return f"{kept}…", head[len(kept.rstrip(" ")) :] + tail


def _duration(seconds: float) -> str:
    if seconds < 1:
        return f"{max(seconds * 1000, 1):.0f} ms"
    if seconds < 60:
        return f"{seconds:.1f} s" if seconds < 10 else f"{int(seconds)} s"
    return f"{int(seconds // 60)}m {int(seconds % 60):02}s"


def _age(started: float) -> str:
    """In minutes, so that a quiet job seldom needs a repaint."""
    minutes = int(time.time() - started) // 60
    return f"{minutes:,} min" if minutes else "running"
