"""The git part of a draft's review: what is shown of it, and keeping it with the files."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ...workspace.git.changes import GitChanges, describe
from ...workspace.merge import rebase
from ...workspace.workspace import Workspace
from ..review.requests import Request

if TYPE_CHECKING:
    from ...workspace.drafts import Outcome
    from ...workspace.git.moving import Fitted

_NOT_ALL = "not all of the draft's changes were kept"


@dataclass(frozen=True, slots=True)
class GitKept:
    changes: GitChanges = ()
    lines: tuple[str, ...] = ()
    """For the user and the model."""
    failed: bool = False
    """The draft must wait: keeping it again does the rest."""


@dataclass(frozen=True, slots=True)
class GitReview:
    draft_id: str
    outcome: "Outcome"
    real: Workspace

    def added_to(self, request: Request) -> Request:
        repository = self.outcome.repository
        if not repository.changes:
            return request
        history = repository.history
        fitted = self._fit(_NOT_ALL * bool(repository.overruled & history.paths))
        lines = (*describe(fitted.changes), *fitted.notes, *repository.lacking, *history.summary)
        # Beside diffs only the last details show, and the commands matter more there.
        parts = history.details, request.details
        first, last = parts if self.outcome.changeset else parts[::-1]
        return replace(request, warnings=(*request.warnings, *lines), details=(*first, *last))

    def keep(self) -> GitKept:
        """Call it once the files that the user chose have been written."""
        from ...workspace.git.moving import move
        from ...workspace.git.pointers import keep_lfs_files

        repository = self.outcome.repository
        if not repository.changes:
            return GitKept()
        fitted = self._fit(_NOT_ALL * self._holds_rejected())
        moved, error = (), keep_lfs_files(repository.lfs)
        if not error:
            moved, error = move(fitted.changes, self.real.project, repository.pack)
        if error:
            line = f"Its git changes wait in draft {self.draft_id}, to be kept again: {error}"
            return GitKept(moved, (*describe(moved), line), failed=True)
        return GitKept(moved, (*describe(moved), *fitted.notes, *repository.lacking))

    def _fit(self, held: str) -> "Fitted":
        from ...workspace.git.moving import fit

        changes, aside = self.outcome.repository.changes, f"sayso-{self.draft_id}"
        return fit(changes, self.real.project, aside=aside, held=held)

    def _holds_rejected(self) -> bool:
        """Whether a change that is not in the files would come in by a commit or by the index,
        or be lost with a stash."""
        outcome, repository = self.outcome, self.outcome.repository
        rest = rebase(outcome.changeset, self.real.tree, self.real.blobs)
        rejected = {
            change.path for change in (*rest.changeset, *(c.change for c in rest.conflicts))
        }
        rejected.update(repository.overruled, (path for path, _ in outcome.left_out))
        drops = any(c.kind == "stash" and c.after is None for c in repository.changes)
        return bool(rejected if drops else rejected & repository.history.paths)
