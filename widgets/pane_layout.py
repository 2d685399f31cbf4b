"""The main screen's panes, side by side or as tabs: conversation, changes, agents and tool log."""

import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.signal import Signal
from textual.timer import Timer
from textual.widget import Widget

from ..agent.events import (
    MAIN,
    ChangesApplied,
    Event,
    LiveEvent,
    NoticeRaised,
    PromptSubmitted,
    TurnEnded,
)
from ..agent.review.requests import Comment
from ..agent.subagents.states import SubagentState, SubagentStates, ending
from ..workspace.diff import FileDiff
from ..workspace.wording import count
from .agents import AgentsPanel
from .conversation.call_screen import CallOpened, CallScreen
from .conversation.calls import TICK, ShownCall
from .conversation.excerpt import Excerpt
from .conversation.pane import Conversation
from .conversation.results import CallsEntry
from .conversation.tool_log import ToolLog
from .conversation.transcript import Transcript
from .headings import Handle, Heading, Title
from .text.sanitize import one_line

if TYPE_CHECKING:
    from .review.changes import ChangesPane
    from .review.hunks import Hunks

WIDE = 100
"""With fewer columns than this, the panes are tabs."""
CROWD, CROWD_FRAME_SECONDS = 4, 1 / 8
"""With this many sub-agents at work, streams are painted less often, so that keys keep up."""
LOG_AFTER_SECONDS = 0.5
"""A call that ends sooner never gets to the tool log, which would only flicker."""
_ROWS_BESIDE_LOG = 9
"""What the tool log leaves to the panes above it."""


class PaneLayout(Widget):
    # A tab that is not shown has no size but stays displayed, so the Tab key still reaches it.
    DEFAULT_CSS = """
    PaneLayout { height: 1fr; layout: horizontal; }
    PaneLayout > #main { width: 1fr; }
    PaneLayout > #side {
        width: 32%; min-width: 36; max-width: 64; border-left: solid $border-blurred;
    }
    PaneLayout > #live { dock: bottom; height: 0; }
    PaneLayout.-tabs { layout: vertical; }
    PaneLayout.-tabs > #side { width: 1fr; max-width: 100%; min-width: 0; border-left: none; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r", "toggle_folds", "Fold or unfold", show=False)
    ]

    def __init__(self) -> None:
        super().__init__()
        self.conversation, self.tool_log = Conversation(), ToolLog()
        self.changes = Widget()
        """It only holds the place until something has changed, since the real pane is costly."""
        self.prepare_changes: Callable[[ChangesPane], None] = lambda pane: None
        self._changes_pane: ChangesPane | None = None
        self._top, self._changes_heading = Heading(), Heading()
        self._main = Vertical(
            self._top, self.conversation, self._changes_heading, self.changes, id="main"
        )
        self.agents, self._agents_heading = AgentsPanel(), Heading()
        self._side = Vertical(self._agents_heading, self.agents, id="side")
        self._log_heading = Handle(lambda y: self._resize_log(self._live.region.bottom - y - 1))
        self._live = Vertical(self._log_heading, self.tool_log, id="live")
        self.agents_key = self.log_key = ""
        self.log_rows, self.log_hidden = 10, False
        """The most that the tool log takes, and whether the user has put it away."""
        self.excerpt_wanted = Signal[ShownCall](self, "excerpt_wanted")
        self._jobs: Sequence[ShownCall] = ()
        self._log_height = 0
        self.subagent_states = SubagentStates()
        self.agent_shown = Signal[str](self, "agent_shown")
        self.cancel_requested = Signal[str](self, "cancel_requested")
        self.commented = Signal[Comment](self, "commented")
        """On the changes of the sub-agent that is shown."""
        self._project = ""
        self._transcripts: dict[str, Transcript] = {}
        self._agent = MAIN
        self._diffs: tuple[FileDiff, ...] = ()
        self._folded: Hunks | None = None
        self._totals = Content()
        self._diff_rows = 0
        self._focused: Widget | None = None
        self._heights: dict[Widget, int | str] = {}
        self._timer: Timer | None = None
        self._frame_is_due = False

    @property
    def agent(self) -> str:
        """Whose conversation, calls and changes are shown."""
        return self._agent

    @property
    def in_pane(self) -> bool:
        """Whether the keyboard is in one of the panes."""
        return self._focused is not None

    def compose(self) -> ComposeResult:
        yield self._main
        yield self._side
        yield self._live

    def on_mount(self) -> None:
        self.watch(self.screen, "focused", self._focus_moved)
        self._catch_up()
        self.agents.catch_up(self.subagent_states, ())
        self.show_changes(self._diffs, self._folded)

    def on_resize(self) -> None:
        self._catch_up()
        self._arrange()

    def greet(self, project: str, keys: Sequence[tuple[str, str]]) -> None:
        """Name the project's folder, and some keys. They head the screen until the first prompt."""
        self._project = self.conversation.project = self.tool_log.project = project
        self._transcript(MAIN).greet(project, keys)
        self._catch_up()

    def take(self, events: Sequence[Event]) -> None:
        changed: set[SubagentState] = set()
        for event in events:
            self._transcript(event.agent).take(event)
            if member := self.subagent_states.take(event):
                changed.add(member)
            self._tell_others(event, member)
            if isinstance(event, PromptSubmitted) and event.agent == self._agent:
                self.conversation.viewport.following = True
        if any(isinstance(event, ChangesApplied | TurnEnded) for event in events):
            self.conversation.recheck_paths()
        only_streamed = all(isinstance(event, LiveEvent) for event in events)
        if not (only_streamed and self.agents.working >= CROWD):
            self._catch_up()
        elif not self._frame_is_due:
            self._frame_is_due = True
            self.set_timer(CROWD_FRAME_SECONDS, self._catch_up)
        if changed and self.is_attached:
            self.agents.catch_up(self.subagent_states, changed)
            if not only_streamed:
                self._arrange()

    def show_changes(self, diffs: tuple[FileDiff, ...], folded: "Hunks | None" = None) -> None:
        self._diffs, self._folded = diffs, folded
        files = [file.diff for file in folded.files] if folded else diffs  # A rename is one.
        self._totals = Content.assemble(
            (f" {count(len(files), 'file')}", "$text-muted"),
            (f" +{sum(diff.added for diff in files):,}", "$success"),
            (f" −{sum(diff.removed for diff in files):,}", "$error"),
        )
        self._diff_rows = sum(1 + d.added + d.removed + 7 * len(d.hunks) for d in diffs)
        if self._changes_pane:
            self._changes_pane.show(diffs, folded)
        elif diffs and self.is_attached:
            self.call_later(self._mount_changes)
        self._arrange()

    async def _mount_changes(self) -> None:
        from .review.changes import ChangesPane

        if not self._changes_pane:
            pane = ChangesPane()
            pane.display = False
            self.prepare_changes(pane)
            await self._main.mount(pane)
            self.changes.remove()
            self.changes = self._changes_pane = pane
            self.show_changes(self._diffs, self._folded)

    def focus_changes(self) -> bool:
        """False if there are none."""
        if self._diffs:
            self.call_later(lambda: self.changes.focus())  # By then the real pane is there.
        return bool(self._diffs)

    def show_excerpt(self, call: ShownCall, excerpt: Excerpt) -> None:
        call.excerpt = excerpt
        self._transcript(self._agent).mark_changed(call)
        self._catch_up()

    def show_jobs(self, jobs: Sequence[ShownCall]) -> None:
        self._jobs = jobs
        self._catch_up()
        self._update_open_call(jobs)

    def toggle_log(self) -> None:
        self.log_hidden = not self.log_hidden
        self._catch_up()

    def show_agent(self, agent: str) -> None:
        self._agent = agent
        self.conversation.set_blocks(())
        self.agents.mark_open(agent)
        self._catch_up()
        self._arrange()
        self.agent_shown.publish(agent)

    def clear(self) -> None:
        self._transcripts.clear()
        self.subagent_states = SubagentStates()
        self.agents.catch_up(self.subagent_states, ())
        self.show_changes(())
        self.show_agent(MAIN)

    def action_toggle_folds(self) -> None:
        transcript = self._transcript(self._agent)
        transcript.unfold(not transcript.unfolded)
        self._catch_up()

    def on_call_opened(self, message: CallOpened) -> None:
        message.stop()
        self.app.push_screen(CallScreen(message.call))  # pyright: ignore[reportUnknownMemberType]

    def on_tool_log_grown(self, message: ToolLog.Grown) -> None:
        message.stop()
        known = self.log_rows if message.rows > 0 else self._log_height
        self._resize_log(known + message.rows)

    def _resize_log(self, rows: int) -> None:
        self.log_rows = max(min(rows, self.size.height - _ROWS_BESIDE_LOG), 1)
        self._catch_up()

    def on_agents_panel_opened(self, message: AgentsPanel.Opened) -> None:
        message.stop()
        self.show_agent(message.agent)

    def on_agents_panel_cancel_requested(self, message: AgentsPanel.CancelRequested) -> None:
        message.stop()
        self.cancel_requested.publish(message.agent)

    def on_changes_pane_commented(self, message: "ChangesPane.Commented") -> None:
        if self._agent != MAIN:
            message.stop()
            self.commented.publish(message.comment)

    def _tell_others(self, event: Event, member: SubagentState | None) -> None:
        if isinstance(event, TurnEnded) and member:
            level = "warning" if event.outcome in ("failed", "limit") else "info"
            text = f"{member.label} {ending(member)}. {event.detail}".rstrip()
            self._transcript(member.parent).take(NoticeRaised(text, level))
        elif isinstance(event, NoticeRaised) and event.agent == MAIN != self._agent:
            # Or a slash command would seem to say nothing.
            self._transcript(self._agent).take(event)

    def _transcript(self, agent: str) -> Transcript:
        if agent not in self._transcripts:
            self._transcripts[agent] = Transcript(self._project, self._want_excerpt)
        return self._transcripts[agent]

    def _want_excerpt(self, call: ShownCall) -> None:
        call.excerpt = Excerpt()  # It is asked for only once.
        self.excerpt_wanted.publish(call)

    def _catch_up(self) -> None:
        if not self.is_attached:
            return
        self._frame_is_due = False
        transcript = self._transcript(self._agent)
        self._keep_time(transcript.tick())
        self._fill_log(transcript)
        entries = transcript.take_changed()
        self.conversation.catch_up(transcript.entries, entries)
        self._update_open_call([c for e in entries if isinstance(e, CallsEntry) for c in e.calls])

    def _update_open_call(self, calls: Sequence[ShownCall]) -> None:
        for screen in self.app.screen_stack if calls else ():  # pyright: ignore[reportUnknownMemberType]
            if isinstance(screen, CallScreen) and screen.call in calls:
                screen.catch_up()

    def _fill_log(self, transcript: Transcript) -> None:
        """A call is either there or in the conversation, to which it goes once it has ended."""
        most = 0 if self.log_hidden else min(self.log_rows, self.size.height - _ROWS_BESIDE_LOG)
        calls, now = transcript.unfinished, time.time()
        lasts = any(c.state == "running" and now - c.started >= LOG_AFTER_SECONDS for c in calls)
        # A request shows its own call, so the log opens only for those that wait behind it.
        waits = any(c.state == "waiting" for c in calls)
        goes_on = bool(transcript.queued) if waits else any(c.in_log for c in calls)
        in_log = most > 0 and (lasts or goes_on)
        for call in calls:
            call.in_log = in_log
        shown = [*calls, *transcript.queued.values()] if in_log else []
        shown += self._jobs if most > 0 else ()
        if not (shown or self.tool_log.calls) and not self._live.display:
            return
        height = self.tool_log.show(shown, max(most, 0))
        if not shown and self._focused is self.tool_log:
            self.screen.set_focus(self.conversation)
        waiting = sum(call.state in ("waiting", "queued") for call in shown)
        counts = {"running": len(shown) - waiting, "waiting": waiting}
        tally = ", ".join(f"{number:,} {word}" for word, number in counts.items() if number)
        keys = "+ - resize" if self._focused is self.tool_log else self.log_key
        detail = Content.styled(f" {tally}{f' · {keys}' * bool(keys)}", "$text-muted")
        self._log_heading.show(
            [Title(self.tool_log, "tool log", detail)], self.tool_log, self._focused
        )
        self._live.display = bool(shown)
        if height != self._log_height:
            self._log_height, self._live.styles.height = height, height + 1
            self._arrange()

    def _keep_time(self, running: bool) -> None:
        if running and not self._timer:
            self._timer = self.set_interval(TICK, self._catch_up)
        elif self._timer and not running:
            self._timer.stop()
            self._timer = None

    def _focus_moved(self, focused: Widget | None) -> None:
        if focused:  # Nothing is focused while the terminal is in the background.
            panes = (self.conversation, self.changes, self.agents, self.tool_log)
            self._focused = next((p for p in panes if p in focused.ancestors_with_self), None)
            self._catch_up()
            self._arrange()

    def _titles(self) -> dict[Widget, Title]:
        """Of the panes that have something to show."""
        member = self.subagent_states.members.get(self._agent)
        name = f"agent {one_line(member.label)}" if member else "conversation"
        titles = [Title(self.conversation, name)]
        if self._diffs and self._changes_pane:
            titles.append(Title(self.changes, "changes", self._totals))
        return {title.pane: title for title in titles}

    def _arrange(self) -> None:
        if not self.is_attached:
            return
        titles = self._titles()
        tabs = (self.size.width or self.screen.size.width) < WIDE
        focused = self._focused if self._focused in (*titles, self.agents) else None
        shown = focused if focused and focused in titles else self.conversation
        self.set_class(tabs, "-tabs")
        self._top.display = len(titles) > 1 or self._agent != MAIN
        self.changes.display = self.changes in titles
        self._side.display = self.agents.display = bool(self.subagent_states.members)
        self._top.show([*titles.values()][: None if tabs else 1], shown, focused)
        self._changes_heading.display = not tabs and self.changes in titles
        if self._changes_heading.display:
            self._changes_heading.show([titles[self.changes]], self.changes, focused)
        hinted = tabs and focused is not self.agents and self.agents_key
        key = Content.styled(f" · {self.agents_key}" if hinted else "", "$text-muted")
        agents = Title(self.agents, "agents", self.agents.tally + key)
        self._agents_heading.show([agents], self.agents, focused)
        heights: dict[Widget, int | str] = dict.fromkeys(
            (self._main, self._side, self.conversation), "1fr"
        )
        heights[self.agents] = rows = self._agents_height(tabs, shown)
        if not tabs:
            heights[self.changes] = self._changes_height(shown is self.changes)
        else:
            heights |= {self.conversation: 0, self.changes: 0}
            heights[self._side] = rows + self.agents.display
            heights[shown] = "1fr"
        if heights != self._heights:  # Setting even the same height lays the screen out again.
            self._heights = heights
            for widget, height in heights.items():
                widget.styles.height = height

    @property
    def _height_above_log(self) -> int:
        return self.size.height - self._log_height - bool(self._log_height)

    def _agents_height(self, tabs: bool, shown: Widget) -> int:
        """Beside tabs the panel is a strip, which folds away while it has no news."""
        height, focused = self._height_above_log, self._focused is self.agents
        if not tabs:
            return self.agents.fit_in(height - 1, wide=False)
        if focused or (shown is self.conversation and (self.agents.working or self._agent != MAIN)):
            return self.agents.fit_in(height // (2 if focused else 3), wide=True)
        return 0

    def _changes_height(self, focused: bool) -> int:
        most = int(self._height_above_log * (0.75 if focused else 0.35))
        return max(most if focused else min(self._diff_rows, most), 3)
