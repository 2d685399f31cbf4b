"""The lines above a diff that say what the verify commands proved about it."""

from textual.content import Content
from textual.message import Message
from textual.widgets import Static

from ...agent.review.requests import Request
from ...agent.verify.evidence import Check, Evidence, LeftOut
from ...agent.verify.in_review import EvidenceDisplay
from ..text.sanitize import one_line
from .bar import Hint

MAX_CHECK_ROWS = 2

_LOOKS = {"bad": ("✗", "$error"), "open": ("?", "$warning"), "good": ("✓", "$success")}


class EvidenceLines(Static):
    DEFAULT_CSS = "EvidenceLines { padding: 0 1; text-wrap: nowrap; text-overflow: clip; }"

    class Changed(Message):
        pass

    def __init__(self, request: Request) -> None:
        super().__init__()
        self._live = request.evidence
        self._left_out = dict(request.left_out)
        self._evidence = EvidenceDisplay(request)

    @property
    def now(self) -> Evidence:
        return self._live.now if self._live else Evidence()

    @property
    def hints(self) -> list[Hint]:
        checks = self.now.checks
        if any(check.tone == "bad" for check in checks):
            return [("O", "output")]
        if all(check.after or check.is_running for check in checks):
            return []
        return [] if self._evidence.is_on else [("t", "test")]

    def on_mount(self) -> None:
        if self._live:
            self._live.listen(lambda: self.post_message(self.Changed()))
            self.watch(self.app, "app_focus", self._live.look_soon, init=False)  # pyright: ignore[reportUnknownMemberType, reportUnknownArgumentType]

    def follow(self, left_out: LeftOut) -> bool:
        """Returns whether these are other hunks than before."""
        if not self._live or left_out == self._left_out:
            return False
        self._left_out = dict(left_out)
        self._live.choose(left_out)
        return True

    def start(self, *, hunks: bool) -> None:
        if self._live and self._evidence.ask_to_run():
            self._live.start(hunks=hunks)

    def fit(self, width: int) -> int:
        """Returns its height."""
        rows = self._rows(width) if self._evidence.is_on else []
        self.display = bool(rows)
        self.update(Content("\n").join(rows))
        return len(rows)

    def _rows(self, width: int) -> list[Content]:
        now = self.now
        if now.is_proposed and now.checks and not now.is_busy and not now.question:
            commands = one_line(", ".join(check.command for check in now.checks), strict=True)
            text = f"? Not verified. t runs {commands}, now and for each draft."
            return Content.styled(text, "$warning").wrap(width)
        checks = sorted(now.checks, key=lambda check: [*_LOOKS].index(check.tone))
        rows = [_row(check, is_busy=now.is_busy) for check in checks[:MAX_CHECK_ROWS]]
        if rest := checks[MAX_CHECK_ROWS:]:
            rows[-1] = Content.styled(f"+{len(rest)} more (O)  ", "$text-muted") + rows[-1]
        note = Content.styled(one_line(now.note), "$text-muted")
        # A note comes and goes. Beside a line it does not move the diff.
        if rows and note and (now.is_busy or rows[-1].cell_length + note.cell_length + 2 <= width):
            rows[-1] += Content("  ") + note
        elif note:
            rows.append(note)
        rows = [row.truncate(width, ellipsis=True) for row in rows]
        if now.question:
            rows += Content.styled(f"! {now.question} Press t again if so.", "$warning").wrap(width)
        return rows


def _row(check: Check, *, is_busy: bool) -> Content:
    mark, look = _LOOKS[check.tone]
    key = "" if check.after or is_busy else "  t runs it"
    text = f"{mark} {one_line(str(check), strict=True)}"
    return Content.assemble((text, look), (key, "$text-muted"))
