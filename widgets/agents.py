"""The pane that lists sub-agents under their parents, each with what it is doing and has spent."""

import re
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message
from textual.timer import Timer

from ..agent.conversation.history import subject_of
from ..agent.events import MAIN
from ..agent.subagents.states import SubagentState, SubagentStates, ending
from ..themes import Palette
from .conversation.calls import clip
from .text.lines import Block, LineView, Place, Row

_OPEN = Style(bold=True, underline=True)
_HEADING = re.compile(r"#+ .*|\*\*[\w ]+:?\*\*:?\s*|```.*")
_MARKUP = re.compile(r"^\s*(#+|[-*>]) +|\*\*(?=\w|`)|(?<=[\w.:`])\*\*|`")


class _AgentBlock(Block):
    """A sub-agent's rows, or without one the main agent's."""

    def __init__(self, panel: "AgentsPanel", member: SubagentState | None) -> None:
        self._panel, self.member = panel, member
        self.id = member.id if member else MAIN
        self._known: object = None

    def take_news(self) -> bool:
        """Most events, such as one more word of a reply, change nothing here."""
        member, known = self.member, self._known
        self._known = member and (member.ended, member.tokens, _doing(member))
        return self._known != known

    def paint(self, width: int, palette: Palette) -> Sequence[Row]:
        panel, member = self._panel, self.member
        look = _OPEN if panel.opened == self.id else Style()
        if not member:
            return [Row([Segment(MAIN, look)])]
        indent = "  " * min(member.depth - 1, 4)
        mark, colour = _mark(member, palette)
        doing, figures = _doing(member), _figures(member)
        tone = colour if mark in "?✗!" else palette.muted
        if panel.to_cancel == self.id and not member.ended:
            figures, doing = "x again to cancel", ""
        room = width - len(indent) - 3 - len(figures)
        label = clip(member.label, room)
        head = [Segment(f"{indent}{mark} ", colour), Segment(label, look)]
        if mark != "✓" and not panel.crowded:
            gap = Segment(" " * (room - cell_len(label) + 1) + figures, palette.muted)
            below = Segment(f"{indent}  {clip(doing, width - len(indent) - 2)}", tone)
            return [Row([*head, gap]), Row([below])]
        column = max(min(panel.label_width - len(indent), room // 2) - cell_len(label), 0) + 1
        left = room - cell_len(label) - column
        doing = " " * column + clip(doing, left) if left > 5 else ""
        gap = " " * (room - cell_len(label + doing) + 1)
        return [Row([*head, Segment(doing, tone), Segment(gap + figures, palette.muted)])]


class AgentsPanel(LineView):
    FOCUS_ON_CLICK = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "step(-1)", show=False),
        Binding("down,j", "step(1)", show=False),
        Binding("enter", "open", "Open the agent", show=False),
        Binding("left,m", "open_main", "Back to the main agent", show=False),
        Binding("x", "cancel", "Twice: cancel the agent", show=False),
    ]

    @dataclass
    class Opened(Message):
        agent: str

    @dataclass
    class CancelRequested(Message):
        agent: str

    def __init__(self) -> None:
        super().__init__()
        self.members: list[SubagentState] = []
        self.opened = self._chosen = MAIN
        self.crowded = False
        """Whether each agent must do with one row."""
        self.to_cancel: str | None = None
        """The agent that one more x cancels. A word typed here by mistake must not."""
        self.label_width = 0
        self._items: dict[str, _AgentBlock] = {}
        self._timer: Timer | None = None

    @property
    def working(self) -> int:
        return sum(not member.ended for member in self.members)

    @property
    def tally(self) -> Content:
        asking = sum(bool(member.request) for member in self.members)
        counts = (
            (self.working - asking, "working", "$text-muted"),
            (asking, "asking", "$warning"),
            (len(self.members) - self.working, "ended", "$text-muted"),
        )
        return Content.assemble(*((f" {n} {word}", style) for n, word, style in counts if n))

    def catch_up(self, subagent_states: SubagentStates, changed: Iterable[SubagentState]) -> None:
        if len(subagent_states.members) != len(self.members):
            self.members = subagent_states.below()
            self.label_width = max(
                (cell_len(m.label) + 2 * m.depth - 2 for m in self.members), default=0
            )
            self._items = {i.id: i for i in (_AgentBlock(self, m) for m in (None, *self.members))}
            self.set_blocks(self._items.values(), keep_position=True)
            self._show_work()
        elif stale := [item for m in changed if (item := self._items[m.id]).take_news()]:
            self.repaint(stale)
        if self.working and not self._timer and self.is_attached:
            self._timer = self.set_interval(1, self.repaint)
        elif self._timer and not self.working:
            self._timer.stop()
            self._timer = None

    def mark_open(self, agent: str) -> None:
        self.opened = self._chosen = agent
        self.repaint()

    def fit_in(self, most: int, *, wide: bool) -> int:
        """Make do with `most` rows, and return how many of them are needed."""
        least = 1 + len(self.members)
        details = sum(member.outcome != "finished" for member in self.members)
        if (crowded := wide or least + details > most) != self.crowded:
            self.crowded = crowded
            self.repaint()
        return min(least if crowded else least + details, most)

    def is_marked(self, index: int) -> bool:
        return self.has_focus and index == self._index

    def watch_has_focus(self, _has_focus: bool) -> None:
        self._mark_to_cancel(None)

    def on_key(self, event: events.Key) -> None:
        if event.key != "x" and self.to_cancel:
            self._mark_to_cancel(None)

    def on_resize(self) -> None:
        self._show_work()

    def clicked(self, place: Place, x: int) -> None:
        self._chosen = list(self._items)[place.block]
        self.action_open()

    def action_step(self, step: int) -> None:
        index = min(max(self._index + step, 0), len(self._items) - 1)
        self._chosen = list(self._items)[index]
        self.reveal(index)

    def action_first(self) -> None:
        self.action_step(-len(self._items))

    def action_last(self) -> None:
        self.action_step(len(self._items))

    def action_open(self) -> None:
        self.post_message(self.Opened(self._chosen))

    def action_open_main(self) -> None:
        self.post_message(self.Opened(MAIN))

    def action_cancel(self) -> None:
        if self._chosen == self.to_cancel != MAIN:
            self.post_message(self.CancelRequested(self._chosen))
        self._mark_to_cancel(None if self.to_cancel == self._chosen else self._chosen)

    def _mark_to_cancel(self, agent: str | None) -> None:
        self.to_cancel = agent
        self.repaint()

    @property
    def _index(self) -> int:
        return list(self._items).index(self._chosen) if self._chosen in self._items else 0

    def _show_work(self) -> None:
        """Those that ended long ago must not push the others out of sight."""
        if self.has_focus or self.opened != MAIN:
            self.reveal(self._index)
        elif self.size.height:
            first = next((n for n, m in enumerate(self.members) if not m.ended), len(self.members))
            self.scroll_to_block(first)


def _mark(member: SubagentState, palette: Palette) -> tuple[str, Style]:
    if not (outcome := member.outcome):
        return ("?", palette.warning) if member.request else ("●", palette.accent)
    if outcome in ("limit", "refused"):
        return "!", palette.warning
    marks = {"finished": ("✓", palette.ok), "failed": ("✗", palette.error)}
    return marks.get(outcome, ("–", palette.muted))


def _doing(member: SubagentState) -> str:
    if member.outcome in ("interrupted", "cut off", "refused"):
        return ending(member).removeprefix("was ")
    if member.ended:
        return member.ended.detail or _gist(member.said)
    if member.request:
        return f"asks: {member.request}"
    if started := next(reversed(member.calls.values()), None):
        return f"{started.name} {subject_of(started.name, started.arguments)}"
    return member.doing


def _gist(report: str) -> str:
    """Its first line that is no heading, if there is one, without Markdown's marks."""
    lines = [line for line in report[:1000].splitlines() if re.search(r"\w", line)]
    first = min(lines, key=lambda line: bool(_HEADING.fullmatch(line)), default="")
    return _MARKUP.sub("", first)


def _figures(member: SubagentState) -> str:
    seconds, tokens, cost = int(member.seconds(time.time())), member.tokens, member.cost
    figures = [f"{seconds}s" if seconds < 60 else f"{seconds // 60}m{seconds % 60:02}"]
    if tokens:
        size, unit = (tokens / 1e6, "M") if tokens >= 1e6 else (tokens / 1e3, "k")
        figures.append(f"{size:.1f}{unit}" if size < 10 else f"{size:.0f}{unit}")
    if cost:
        figures.append(f"${cost:.2f}" if cost >= 0.005 else "<1¢")
    return " ".join(figures)
