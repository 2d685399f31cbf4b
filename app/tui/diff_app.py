"""The viewer by itself, for `sayso diff`. A model is opened only if the user asks it something."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import ClassVar

from textual.binding import Binding, BindingType

from ...agent.log.masked import masked_diff
from ...widgets.viewer import ChangeViewer, Closing, Step
from ...workspace.cancel import CancelToken
from ...workspace.folds import Finding
from ...workspace.git.source import Source
from ...workspace.masking import Mask
from ..terminal import tuning
from ..terminal.changes import own_adviser
from .driver import paint_promptly
from .terminal_app import TerminalApp, configured_theme


class DiffApp(TerminalApp[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c", "stop", priority=True),
        Binding("ctrl+q", "quit", priority=True),
        Binding("ctrl+z", "suspend_process", priority=True),
    ]

    def __init__(self, viewer: ChangeViewer) -> None:
        super().__init__()
        self.viewer = viewer
        self.closing: Closing | None = None
        self.use_any_theme(configured_theme())

    def on_mount(self) -> None:
        self.push_screen(self.viewer, self._close)

    def on_ready(self) -> None:
        tuning.after_start()

    def action_stop(self) -> None:
        if selected := self.screen.get_selected_text():
            self.copy_to_clipboard(selected)
            self.screen.clear_selection()
        else:
            self.exit()

    def _close(self, closing: Closing | None) -> None:
        self.closing = closing
        self.exit()


def view(
    source: Source,
    cancel: CancelToken,
    mask: Mask,
    findings: Sequence[Finding] = (),
    lines: Sequence[str] = (),
) -> tuple[Closing, int]:
    """With the exit status. However it ends, the comments are not lost."""
    with ExitStack() as stack:
        adviser = own_adviser(stack)
        first = Step(source, cancel, partial(masked_diff, mask=mask))
        viewer = ChangeViewer(first, adviser, in_session=False)
        viewer.show_findings(findings, lines)
        paint_promptly()
        app = DiffApp(viewer)
        app.run_to_end()
        cancel.cancel()
    return app.closing or viewer.closing(), app.return_code or 0
