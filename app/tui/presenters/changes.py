"""Keeps the diffs of everything changed so far, or by the open sub-agent, up to date."""

import importlib
import threading
from collections.abc import Sequence
from concurrent.futures import wait
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from ....agent.events import MAIN, ChangesApplied, Event
from ....agent.log.masked import masked_diff
from ....agent.review.undo import as_it_stands, net_changes
from ....session.runtime import Runtime
from ....workspace.cancel import CancelToken, in_background
from ....workspace.changeset import Change
from ....workspace.diff import FileDiff, diff_change, name_for_people, worth_showing
from ....workspace.errors import SaysoError
from ....workspace.files.tree import Stamp, stamp_of
from ..lexers import load_for_diffs
from ..session_view import Presenter, SessionView

if TYPE_CHECKING:
    from ....widgets.review.changes import ChangesPane
    from ....widgets.review.hunks import Hunks
    from ....workspace.folds.marks import ReadMarks

MAX_WATCHED = 500
_FOLD_SECONDS = 0.5
"""Changes are shown ahead of folds that take longer, as when a large project is searched."""


class Changes(Presenter):
    def __init__(self, view: SessionView) -> None:
        super().__init__(view)
        self._lock = threading.Lock()
        self._diffs: dict[tuple[Change, Stamp], FileDiff | None] = {}
        """None for a change that is no longer in its file."""
        self._folded: tuple[tuple[FileDiff, ...], Hunks | None] = (), None
        self._marks: ReadMarks | None = None
        self._folding = CancelToken()
        view.panes.prepare_changes = self._prepare
        view.panes.agent_shown.subscribe(view, self._switch, immediate=True)

    def take(self, events: Sequence[Event]) -> None:
        if any(isinstance(event, ChangesApplied) for event in events):
            in_background(self._refresh, "diffs")

    def look_outside(self) -> None:
        if any(stamp_of(Path(c.path)) != stamp for c, stamp in islice(self._diffs, MAX_WATCHED)):
            self._refresh()

    def _switch(self, _agent: str) -> None:
        """A session that is opened or rewound shows the main agent, so that comes here too."""
        self.view.panes.show_changes(())
        in_background(self._refresh, "diffs")

    def _load_pane(self) -> "ReadMarks":
        """Off the screen's thread, and only once something has changed."""
        from ....workspace.folds.marks import ReadMarks

        importlib.import_module("sayso.widgets.review.changes")
        return self._marks or ReadMarks()

    def _prepare(self, pane: "ChangesPane") -> None:
        pane.set_adviser(self.view.adviser)
        pane.view.reading.marks = self._marks or pane.view.reading.marks

    def _show(self, agent: str, diffs: tuple[FileDiff, ...], cancel: CancelToken) -> None:
        if agent == self.view.panes.agent and not cancel.cancelled:
            folded_diffs, folded = self._folded
            self.view.panes.show_changes(diffs, folded if folded_diffs == diffs else None)

    def _refresh(self) -> None:
        with self._lock:
            runtime, agent = self.view.runtime, self.view.panes.agent
            events = [event for event in runtime.session.events if agent in (MAIN, event.agent)]
            changes = worth_showing(net_changes(events, runtime.workspace.blobs))
            keys, known = [(c, stamp_of(Path(c.path))) for c in changes], self._diffs
            self._diffs = {k: known[k] if k in known else _diff(k[0], runtime) for k in keys}
            diffs = tuple(filter(None, self._diffs.values()))
            self._folding.cancel()
            cancel = self._folding = CancelToken()
            show = partial(self.view.call_later, self._show, agent, diffs, cancel)
            if diffs == self._folded[0] or not diffs:
                show()
                return
            marks = self._marks = self._load_pane()
            load_for_diffs(diffs)
        folding = in_background(lambda: self._fold(diffs, marks, cancel), "folds")
        # Whatever happens to the folds, the changes must show.
        folding.add_done_callback(lambda _: show())
        if wait([folding], _FOLD_SECONDS).not_done:
            show()

    def _fold(self, diffs: tuple[FileDiff, ...], marks: "ReadMarks", cancel: CancelToken) -> None:
        from ....widgets.review.hunks import Hunks
        from ....workspace.git.own_changes import fold_own

        marks.load()
        folded = Hunks(fold_own(diffs, cancel))
        with self._lock:
            cancel.check()  # Newer folds may be there, and not yet shown.
            self._folded = diffs, folded


def _diff(change: Change, runtime: Runtime) -> FileDiff | None:
    workspace = runtime.workspace
    change = as_it_stands(change, workspace.tree, workspace.blobs)
    if change.before == change.after:
        return None
    try:
        diff = diff_change(change, workspace.blobs, workspace.project)
    except SaysoError as error:
        name = name_for_people(change.path, workspace.project)
        return FileDiff(change, name, (), (), (), (str(error),))
    return masked_diff(diff, runtime.session.mask)
