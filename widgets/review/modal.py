"""The approval modal. It only reports what the user chose: the app acts, and pops it.

Nothing in it takes the focus, so every key comes here, in order, and passes the guard.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from textual import events
from textual.app import ComposeResult
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.screen import ModalScreen

from ...agent.review.remarks import Adviser
from ...agent.review.requests import Commands, Request, Verdict
from ...agent.verify.in_review import KEYS as EVIDENCE_KEYS
from ...agent.verify.in_review import output_of
from ...workspace.cancel import CancelToken
from ...workspace.changeset import File
from ...workspace.diff import FileDiff
from ...workspace.folds import Finding
from ...workspace.folds.marks import ReadMarks
from ...workspace.git.own_changes import fold_own
from ...workspace.processes.command import Command
from ...workspace.wording import count
from ..text.highlight import lexer_for_language
from . import editing, wording
from .bar import Hint, KeyBar, key_of
from .choices import Choices, first_news
from .command_list import CommandList
from .dialog import MIN_WIDTH, Dialog
from .field import Field
from .guard import Keyboard, KeyGuard
from .hunks import Hunks
from .outline import line_to_edit
from .panel import DiffPanel
from .reading import Reading
from .sheet import Sheet, TextSheet
from .view import Spot

_WAYS_OUT = ("escape", "n", "x", "z")
_CHOICES = ("space", "o", "d")


class ReviewModal(ModalScreen[None]):
    AUTO_FOCUS = ""
    DEFAULT_CSS = """
    ReviewModal {
        align: center bottom;
        background: $background 40%;
        overflow: hidden hidden;
    }
    """

    arm_delay = 0.5
    """Seconds for which it must be visible, and the keyboard quiet, before it takes a key."""

    @dataclass
    class Answered(Message):
        request: Request
        verdict: Verdict

    @dataclass
    class Fitted(Message):
        height: int
        """The rows that it covers, at the bottom of the screen."""

    class Tucked(Message):
        pass

    @dataclass
    class EditorRequested(Message):
        request: Request
        diff: FileDiff
        line: int
        """From 1, in the new text."""

    @dataclass
    class TypedAhead(Message):
        event: events.Key | events.Paste
        """A fresh copy, ready to be posted to the prompt."""

    def __init__(self, request: Request, *, keyboard: Keyboard, external_editor: bool) -> None:
        super().__init__()
        self.request = request
        self._external_editor = external_editor
        self._guard = KeyGuard(self, keyboard, lambda: self.arm_delay, self._show_state)
        self._answered = False
        self._notice = ""
        self._fitted_items = 0
        self._field = Field()
        self._choices = Choices.of(request)
        self._panel = DiffPanel(self._field, boxes=True)
        self._text = self._make_sheet()
        body = self._panel if self._choices.diffs else self._text
        self._dialog = dialog = Dialog(request, body, self._field)
        self._overlay, self._status, self._answers = dialog.overlay, dialog.status, dialog.answers
        self.view = self._panel.view
        self.view.takes_clicks = lambda: self.armed
        self.view.say = self._say
        self._reading = Reading(self._choices)
        self._start: Spot | None = None
        self._folding_began = False

    def _make_sheet(self) -> TextSheet:
        subject = self.request.subject
        if isinstance(subject, Commands):
            commands = CommandList(subject, self._choices.commands_off)
            commands.takes_clicks = lambda: self.armed
            return commands
        sheet = TextSheet()
        if isinstance(subject, Command):
            sheet.show(subject.line, lexer_for_language("bash"), prompt="$ ")
        else:
            sheet.show(wording.body(self.request))
        return sheet

    @property
    def armed(self) -> bool:
        return self._guard.armed

    @property
    def is_folding(self) -> bool:
        return bool(self._choices.diffs) and not self._reading.folded

    def set_adviser(self, adviser: Adviser) -> None:
        self._panel.adviser = adviser

    def show_findings(self, findings: Sequence[Finding]) -> None:
        """In place of those given before. Those from the diff itself stay."""
        if self.view.items:
            self._panel.show_findings(findings)
        else:
            self._reading.more_findings = findings

    def set_waiting(self, count: int) -> None:
        """How many more requests wait behind this one."""
        self._dialog.border_subtitle = Content(f"{count:,} more waiting") if count else None

    def carry_over(self, previous: "ReviewModal") -> None:
        """Keeps the comments, and the off hunks that are unchanged, and goes to what is new.

        Call it before the modal is shown.
        """
        self._dialog.hunks_back_on = self._choices.carry_over(previous._choices)
        if isinstance(self._text, CommandList) and isinstance(previous._text, CommandList):
            self._text.cursor = previous._text.cursor
        self.view.chosen_split = previous.view.chosen_split
        self._start = first_news(previous._choices.diffs, self._choices.diffs)

    def with_choices(self, verdict: Verdict) -> Verdict:
        return self._choices.added_to(verdict, self.request)

    def compose(self) -> ComposeResult:
        yield self._dialog

    def on_mount(self) -> None:
        self.show_findings(self._dialog.evidence.now.findings)
        self._panel.open(self._reading, self._start, max(self._terminal.width, MIN_WIDTH) - 2)
        self._dialog.border_title = wording.title(self.request)
        self._rearrange()
        if self.request.subject == ():  # Output has its upshot at the end.
            self.call_after_refresh(self._text.action_last)

    def on_resize(self) -> None:
        self._notice = ""
        self._rearrange()

    def on_screen_resume(self) -> None:
        self._fit()
        self.call_after_refresh(self._painted)

    def on_screen_suspend(self) -> None:
        self._guard.hide()

    def _painted(self) -> None:
        if self.is_active and not self._answered:
            self._guard.show()
        if self.is_folding and not self._folding_began:
            self._folding_began = True
            self._panel.work_out(self._fold, self._take_folds)

    def _fold(self, cancel: CancelToken) -> tuple[Hunks, ReadMarks]:
        """On a thread, and only after the first paint, which it must not hold up."""
        return Hunks(fold_own(self._choices.diffs, cancel)), ReadMarks().load()

    def _take_folds(self, result: tuple[Hunks, ReadMarks] | None) -> None:
        hunks, self._reading.marks = result or (self._reading.hunks, self._reading.marks)
        self._panel.show_folded(hunks)
        self._show_state()

    def on_diff_panel_shifted(self, event: Message) -> None:
        event.stop()
        if not self.armed and self.is_active and not self._answered:
            self._guard.show()  # Its time in view starts afresh.
        self._rearrange()

    # Input

    async def on_key(self, event: events.Key) -> None:
        if not self._guard.admits(event):
            self.post_message(self.TypedAhead(event.copy()))
        elif not await self._take(event):
            return
        event.stop()
        event.prevent_default()

    async def on_paste(self, event: events.Paste) -> None:
        event.stop()
        if not self._guard.admits(event):
            self.post_message(self.TypedAhead(events.Paste(event.text)))
        elif self._field.display:
            await self._field.take(event)
        else:
            self._say("A paste is not taken as keys.")

    async def on_key_bar_pressed(self, event: KeyBar.Pressed) -> None:
        event.stop()
        if self.armed:
            await self._take(events.Key(event.key, None))

    def on_sheet_moved(self, event: Message) -> None:
        event.stop()
        is_switched = not self._answered and self._dialog.evidence.follow(self._choices.left_out())
        if is_switched or len(self.view.items) != self._fitted_items:
            self._fit()
        self._show_state()

    def on_evidence_lines_changed(self, event: Message) -> None:
        event.stop()
        self.show_findings(self._dialog.evidence.now.findings)
        self._rearrange()

    def on_field_changed(self, event: Message) -> None:
        event.stop()
        self._rearrange()

    async def _take(self, event: events.Key) -> bool:
        key, approvals = key_of(event), ("y", "Y", *(offer.key for offer in self.request.offers))
        self._say("")
        if self._field.display:
            return await self._field.take(event)
        if self._overlay.display:
            if not self._overlay.press(key):
                self._lay_over("")
        elif self._dialog.is_too_small and key not in _WAYS_OUT:
            pass
        elif (
            key in (*approvals, *_CHOICES) and event.time < self._panel.shifted_at + self.arm_delay
        ):
            self._say(f"What is shown has just changed. Press {key} again.")
        elif key in approvals and self._guard.doubts(event):
            self._say(f"{event.character} is taken for {key}. Press it again if you mean that.")
        elif key == "escape" or key in wording.answers(self.request):
            self._answer_key(key)
        elif key == "a" and self.request.in_turn:
            self._say("No rule is offered for this. y approves it once.")
        elif key == "?":
            self._lay_over(wording.key_overview(self.request, self._dialog.size.width - 2))
        elif key == "w":
            self._dialog.lay_warnings_over()
            self._rearrange()
        elif key == "m" and self.request.summary:
            self._dialog.lay_summary_over()
            self._rearrange()
        elif key in EVIDENCE_KEYS and self.request.evidence:
            self._evidence_key(key)
        elif key == "enter":
            if not (self._choices.diffs and self._panel.press(key)):
                self._say("Enter does not approve: y does.")
        elif not self._choices.diffs:
            return self._text.press(key)
        elif key in ("space", "o"):
            self.view.touched = True
            self.view.switch(whole_file=key == "o")
        elif key == "c" and self.request.in_turn:
            self._panel.ask_for_comment(self._panel.keep_comment)
        else:
            return self._panel.press({"tab": "]", "shift+tab": "["}.get(key, key))
        return True

    def _evidence_key(self, key: str) -> None:
        if key == "O":
            self._dialog.lay_over(output_of(self._dialog.evidence.now))
            self.call_after_refresh(self._overlay.action_last)
        else:
            self._dialog.evidence.start(hunks=key == "T")
        self._rearrange()

    def _answer_key(self, key: str) -> None:
        match key:
            case "y" | "Y":
                self._answer(Verdict("approve", further_edits=key == "Y"))
            case _ if any(offer.key == key for offer in self.request.offers):
                self._answer(Verdict("offer", message=key))
            case "f" if self.request.draft == "waits":
                self._field.open(
                    "Tell the model what to change; it goes on in this draft",
                    verb="send",
                    done=self._go_on,
                )
            case "escape" if self.request.draft == "waits":
                self._answer(Verdict("reject", stop_turn=True))
            case "f":
                self._field.open(
                    "Reject, and tell the model why or what to do instead",
                    verb="reject",
                    done=lambda text: self._answer(Verdict("reject", message=text.strip())),
                )
            case "a" if obstacle := self._dialog.obstacle():
                self._say(obstacle)
            case "a" if rules := self._choices.rules(self.request):
                editing.ask_for_rules(self._field, rules, self._answer)
            case "a":
                self._say("No rule is offered for the commands that are on.")
            case "e":
                self._edit()
            case "z":
                self._guard.hide()
                self.post_message(self.Tucked())
            case _:
                self._answer(Verdict("reject", stop_turn=key == "x"))

    def _answer(self, verdict: Verdict) -> None:
        if verdict.decision in ("approve", "offer") and (obstacle := self._dialog.obstacle()):
            self._say(obstacle)
            return
        verdict = self.with_choices(verdict)
        self._answered = True
        self._guard.answered()
        self.post_message(self.Answered(self.request, verdict))

    def _go_on(self, text: str) -> None:
        if text.strip() or self._choices.comments:  # With neither, the draft would be discarded.
            self._answer(Verdict("reject", message=text.strip()))

    def _edit(self) -> None:
        subject = self.request.subject
        if isinstance(subject, Command):
            editing.edit_command(self._field, subject, self._answer)
        elif isinstance(subject, Commands) and isinstance(self._text, CommandList):
            index = self._text.cursor
            editing.edit_command(
                self._field,
                subject.commands[index],
                lambda verdict: self._answer(replace(verdict, edited=index)),
            )
        elif self._choices.diffs and (diff := self.view.diff):
            self._edit_file(diff, line_to_edit(self.view.item, self._reading))
        else:
            self._say("Move to a file or a line first.")

    def _edit_file(self, diff: FileDiff, line: int) -> None:
        if not isinstance(diff.change.after, File) or diff.binary:
            self._say("This change leaves no text to edit.")
        elif self._external_editor:
            self.post_message(self.EditorRequested(self.request, diff, line))
        else:
            editing.edit_file(self._field, diff, line, self._answer)

    # What shows

    @property
    def _terminal(self) -> Size:
        """Known before the first layout."""
        return self.app.size  # pyright: ignore[reportUnknownMemberType]

    def _lay_over(self, text: str) -> None:
        self._dialog.lay_over(text)
        self._rearrange()

    def _say(self, notice: str) -> None:
        self._notice = notice
        self._show_state()

    def _rearrange(self) -> None:
        self._fit()
        self._show_state()

    def _fit(self) -> None:
        if not self._answered:
            self._dialog.evidence.follow(self._choices.left_out())
        self._fitted_items = len(self.view.items)
        self.post_message(self.Fitted(self._dialog.fit(self._terminal)))

    def _show_state(self) -> None:
        if self._answered:
            return
        self._dialog.set_class(self.armed, "-armed")
        idle = self.armed and not (self._field.display or self._overlay.display)
        self._status.show(self._move_hints() if idle else (), self._standing(), right=True)
        if not self.armed:
            words = "Not taking keys yet: what you type goes to the prompt."
            self._answers.show((), Content.styled(words, "$text-muted"))
        elif self._field.display:
            self._answers.show(self._field.hints)
        elif self._overlay.display:
            more = [("space", "more")] if self._overlay.out_of_view() else []
            self._answers.show([*more, ("escape", "back")])
        else:
            choices = self._choices
            self._answers.show(wording.answer_hints(self.request, choices.total_on, choices.total))

    def _move_hints(self) -> list[Hint]:
        diffs, hints = self._choices.diffs, self._dialog.evidence.hints
        if self.request.summary:
            hints.append(("m", "summary"))
        hints += self._panel.hints()
        if len(self.view.stops) > 1 or self._choices.commands:
            hints += ("j", "next"), ("space", "off/on")
        if diffs and self.request.in_turn:
            hints.append(("c", "comment"))
        if len(self._reading.hunks.shown) > 1:
            hints += ("]", "file"), ("o", "file off/on")
        if diffs:
            hints += ("+", "context"), ("/", "search"), ("s", "layout")
        return [*hints, ("?", "keys")]

    def _standing(self) -> Content:
        if self._notice or self._field.is_whole:
            return Content.styled(self._notice, "$warning")
        if self._field.display and (lines := self._field.out_of_view()):
            return Content.styled(lines, "$warning")
        sheet: Sheet = self.view if self._choices.diffs else self._text
        if self._overlay.display:
            return Content.styled(self._overlay.out_of_view(), "$warning")
        comments = len(self._choices.comments)
        parts = (
            (count(comments, "comment") if comments else "", "$accent"),
            (self._panel.position(), "$text-muted"),
            (sheet.out_of_view(), "$warning"),
        )
        return Content("  ").join(Content.styled(*part) for part in parts if part[0])
