"""The whole screen for reading a change that needs no answer: `sayso diff` and `/diff WHAT`."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from time import monotonic

from textual import events
from textual.app import ComposeResult
from textual.content import Content
from textual.message import Message
from textual.screen import Screen

from ..agent.review.remarks import Adviser
from ..agent.review.requests import Comment
from ..workspace.cancel import CancelToken, in_background
from ..workspace.diff import FileDiff
from ..workspace.folds import Finding
from ..workspace.folds.marks import ReadMarks
from ..workspace.git.source import Commit, Source
from ..workspace.wording import count
from .picker import Picker
from .review import wording
from .review.bar import Hint, KeyBar, key_of
from .review.choices import Choices
from .review.field import Field
from .review.hunks import Hunks
from .review.outline import outline
from .review.panel import DiffPanel
from .review.reading import Reading
from .review.sheet import TextSheet
from .text.highlight import lexer_for_file
from .text.sanitize import one_line

_FIRST_LINES = 200
_FEW_FILES, _SECONDS_FOR_FEW = 100, 0.3
"""So few files are usually folded in this time, and waiting saves showing them twice."""
_SECONDS_TO_NOTICE = 0.4
_WHOLE = -1
_COMMIT_KEYS = (".", ",", ">", "<", "l")


class Step:
    """A change, or one of its commits. Making one reads only enough for the first screen."""

    def __init__(
        self,
        source: Source,
        cancel: CancelToken,
        mask: Callable[[FileDiff], FileDiff] = lambda diff: diff,
        marks: ReadMarks | None = None,
    ) -> None:
        self.source, self._cancel, self._mask = source, cancel, mask
        self._marks = marks or ReadMarks().load()
        self._rest, self._diffs, lines = map(mask, source.diffs(cancel)), list[FileDiff](), 0
        while lines < _FIRST_LINES and (diff := next(self._rest, None)):
            self._diffs.append(diff)
            lines += diff.added + diff.removed + 2
            lexer_for_file(diff.name)  # Or the screen's thread would have to import it.
        self._early: Future[Reading] | None = None
        self.reading = self._reading(None)
        if len(source.changeset) <= _FEW_FILES:
            self._early = in_background(self._folded, "review")
            if wait([self._early], _SECONDS_FOR_FEW).done:
                self.reading = self._early.result()

    def of(self, commit: Commit) -> "Step":
        return Step(commit.open(), self._cancel, self._mask, self._marks)

    def more(self) -> Reading:
        """First every file, and then the folds. It waits."""
        if self._early:
            return self._early.result()
        if len(self._diffs) == len(self.source.changeset):
            return self._folded()
        self._diffs += self._rest
        return self._reading(None)

    def _folded(self) -> Reading:
        self._diffs += self._rest
        folded = self.source.fold(self._cancel, self._diffs)
        # A renamed file is read afresh.
        files = (replace(f, diff=self._mask(f.diff)) if f.renamed_from else f for f in folded.files)
        return self._reading(Hunks(replace(folded, files=tuple(files))))

    def _reading(self, folded: Hunks | None) -> Reading:
        reading = Reading(Choices(self._diffs[:]), folded)
        reading.opening, reading.marks = self.source.notes, self._marks
        outline(reading, split=False)  # Most of this is kept, and spares the screen's thread.
        return reading


@dataclass(frozen=True, slots=True)
class Closing:
    comments: list[tuple[str, Comment]]
    """Each with the id of the commit that it was made in, if it was."""
    opens_session: bool = False


class ChangeViewer(Screen[Closing]):
    AUTO_FOCUS = ""
    DEFAULT_CSS = """
    ChangeViewer {
        overflow: hidden hidden;
        & > KeyBar { background: $surface; }
    }
    """

    def __init__(self, whole: Step, adviser: Adviser, *, in_session: bool) -> None:
        super().__init__()
        self._steps, self._at, self._wanted = {_WHOLE: whole}, _WHOLE, _WHOLE
        self._commits: Sequence[Commit] = ()
        self._awaits_commits = True
        self._in_session, self._notice = in_session, ""
        self._growing: set[Step] = set()
        self._field, self._keys = Field(), TextSheet()
        self._title, self._bar = KeyBar(), KeyBar()
        self._panel = DiffPanel(self._field, boxes=False)
        self._panel.adviser, self._keys.display = adviser, False
        self.view = self._panel.view
        self.view.say = self._say

    @property
    def is_folding(self) -> bool:
        return not self.view.reading.folded

    def show_findings(self, findings: Sequence[Finding], lines: Sequence[str] = ()) -> None:
        """About the whole change, with lines for its top. Call it before the viewer is shown."""
        reading = self._steps[_WHOLE].reading
        reading.more_findings, reading.opening = findings, (*reading.opening, *lines)

    def closing(self, *, opens_session: bool = False) -> Closing:
        comments = [
            ("" if at == _WHOLE else self._commits[at].id, comment)
            for at, step in sorted(self._steps.items())
            for comment in sorted(step.reading.choices.comments.values(), key=_place)
        ]
        return Closing(comments, opens_session)

    def compose(self) -> ComposeResult:
        yield from (self._title, self._panel, self._keys, self._field, self._bar)

    def on_mount(self) -> None:
        width = self.app.size.width  # pyright: ignore[reportUnknownMemberType]
        self._panel.open(self._steps[_WHOLE].reading, None, width)
        self._show_state()
        self.call_after_refresh(self._painted)

    def _painted(self) -> None:
        def take(commits: Sequence[Commit] | None) -> None:
            self._commits = commits if commits and len(commits) > 1 else ()
            self._awaits_commits = False
            self._show_state()

        self._panel.work_out(lambda _: self._steps[_WHOLE].source.commits(), take)
        self._grow(self._steps[_WHOLE])

    # Loading

    def _grow(self, step: Step) -> None:
        def take(reading: Reading | None) -> None:
            self._growing.discard(step)
            if not reading:
                return
            before, step.reading = step.reading, reading
            reading.choices.comments, reading.context = before.choices.comments, before.context
            reading.opening, reading.more_findings = before.opening, before.more_findings
            if self.view.reading is before:
                self._panel.replace(reading)
                self._show_state()
            self._grow(step)

        if not (step.reading.folded or step in self._growing):
            self._growing.add(step)
            self._panel.work_out(lambda _: step.more(), take)

    def _go(self, at: int) -> None:
        """The whole change comes before the first commit, and after the last."""
        self._wanted = at = (at + 1) % (len(self._commits) + 1) - 1

        def take(step: Step | None) -> None:
            if step:
                step = self._steps.setdefault(at, step)
            if not step or at != self._wanted:
                return
            self._at = at
            self._panel.open(step.reading, None, self.size.width)
            self._panel.shifted_at = monotonic()
            self._grow(step)
            self._show_state()

        if at in self._steps:
            take(self._steps[at])
        else:
            self._panel.work_out(lambda _: self._steps[_WHOLE].of(self._commits[at]), take)

    def _pick_commit(self) -> None:
        choices = [("The whole change", ""), *((c.subject, c.id[:8]) for c in self._commits)]
        self.app.push_screen(  # pyright: ignore[reportUnknownMemberType]
            Picker("Commits", choices), lambda at: None if at is None else self._go(at - 1)
        )

    # Input

    async def on_key(self, event: events.Key) -> None:
        self._say("")
        if await self._field.take(event) if self._field.display else self._press(event):
            event.stop()
            event.prevent_default()

    async def on_paste(self, event: events.Paste) -> None:
        event.stop()
        if self._field.display:
            await self._field.take(event)

    async def on_key_bar_pressed(self, event: KeyBar.Pressed) -> None:
        event.stop()
        await self.on_key(events.Key(event.key, None))

    def on_sheet_moved(self, event: Message) -> None:
        event.stop()
        self._show_state()

    def on_field_changed(self, event: Message) -> None:
        event.stop()
        self._show_state()

    def _press(self, event: events.Key) -> bool:
        key, view, comments = key_of(event), self.view, len(self.closing().comments)
        if self._keys.display:
            if not self._keys.press(key):
                self._show_keys(shown=False)
        elif key == "escape" and comments:
            self._say(f"q leaves with your {count(comments, 'comment')}, and Q without.")
        elif key in ("q", "escape", "Q"):
            self.dismiss(Closing([]) if key == "Q" else self.closing())
        elif key == "S" and not self._in_session:
            self.dismiss(self.closing(opens_session=True))
        elif key == "?":
            self._show_keys(shown=True)
        elif key in _COMMIT_KEYS and self._awaits_commits:
            self._say("Its commits are still being listed.")
        elif key in _COMMIT_KEYS and not self._commits:
            self._say("This change has no commits to step through.")
        elif key == "l":
            self._pick_commit()
        elif key in _COMMIT_KEYS:
            self._go(self._wanted + (1 if key in ".>" else -1))
        elif not view.stops:
            return False
        elif key in ("space", "d") and event.time < self._panel.shifted_at + _SECONDS_TO_NOTICE:
            self._say(f"What is shown has just changed. Press {key} again.")
        elif key == "space":
            self._read_on()
        elif key == "c":
            self._panel.ask_for_comment(self._panel.keep_comment)
        else:
            return self._panel.press({"tab": "]", "shift+tab": "[", "b": "pageup"}.get(key, key))
        return True

    def _read_on(self) -> None:
        """Nothing is marked as read before its end has been in view."""
        view = self.view
        view.touched = True
        if view.changes_more_below():
            return view.action_page(1)
        view.move_to(view.stops[view.stop])
        self._panel.mark_read(read=True)
        if not self._unread():
            onward = "  . goes to the next commit." * (_WHOLE < self._at < len(self._commits) - 1)
            self._say(f"You have read all of it.{onward}")
        return None

    # What shows

    def _unread(self) -> int:
        return len(self.view.reading.parts) - len(self.view.reading.read_parts())

    def _show_keys(self, *, shown: bool) -> None:
        leave = "Send the comments to the model" if self._in_session else "Print the comments"
        own = [
            "space Read on, and mark as read",
            *[". ,   Next, previous commit", "l     List the commits"] * bool(self._commits),
            f"q     Leave. {leave}",
            *["S     Take them to a session"] * (not self._in_session),
            "Q     Leave, and drop them",
        ]
        keys = (*wording.DIFF_KEYS, *wording.SCROLL_KEYS)
        others = [f"{key:<6}{does}" for key, does in keys if key not in ("space", "o", "m")]
        self._keys.show(wording.two_columns(own, others, self.size.width - 2))
        self._keys.display, self._panel.display = shown, not shown
        self._show_state()

    def _say(self, notice: str) -> None:
        self._notice = notice
        self._show_state()

    def _show_state(self) -> None:
        self._title.show((), self._heading())
        if self._field.display:
            self._bar.show(self._field.hints, Content.styled(self._notice, "$warning"))
        elif self._keys.display:
            self._bar.show([("escape", "back")])
        elif self._notice:
            self._bar.show((), Content.styled(self._notice, "$warning"))
        else:
            self._bar.show(self._hints(), Content.styled(self._panel.position(), "$text-muted"))

    def _hints(self) -> list[Hint]:
        comments = len(self.closing().comments)
        leave = f"{'send' if self._in_session else 'print'} {count(comments, 'comment')}"
        return [
            ("q", leave if comments else "leave"),
            *[("S", "session")] * (bool(comments) and not self._in_session),
            ("space", "read on"),
            *self._panel.hints(),
            ("c", "comment"),
            *[(".", "commit")] * bool(self._commits),
            *(("j", "next"), ("]", "file"), ("A", "ask"), ("M", "model's review"), ("/", "search")),
            ("?", "keys"),
        ]

    def _heading(self) -> Content:
        source, files = self._steps[self._at].source, len(self.view.reading.files)
        title, about = one_line(source.title), [count(len(self._commits), "commit")]
        about *= bool(self._commits)
        if self._at != _WHOLE:
            commit = self._commits[self._at]
            title = f"{commit.id[:8]} {one_line(commit.subject)}"
            about = [f"commit {self._at + 1} of {len(self._commits)}"]
        if not source.changeset:
            about.append("no changes")
        elif self.is_folding:
            about += count(len(source.changeset), "file"), "folding…"
        else:
            about += count(files, "file"), f"{self._unread():,} unread"
        facts = Content.styled(f"  {' · '.join(about)}", "$text-muted")
        room = max((self.size.width or 80) - facts.cell_length - 2, 1)
        return Content.styled(title, "bold").truncate(room, ellipsis=True) + facts


def _place(comment: Comment) -> tuple[str, int]:
    return comment.name, comment.line
