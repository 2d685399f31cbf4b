"""Takes a Changeset past the user and onto the disk. What was shown is what is written."""

import contextlib
import os
import threading
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import CancelledError
from dataclasses import replace
from pathlib import Path

from ...workspace.apply import Stale, hard_linked, stale_path
from ...workspace.cancel import wait_for
from ...workspace.changeset import Change, Changeset, File, Folder
from ...workspace.diff import (
    FileDiff,
    diff_change,
    diff_changeset,
    display_name,
    name_some,
    without_hunks,
)
from ...workspace.errors import SaysoError
from ...workspace.files.textfile import decode
from ...workspace.files.watch import watching
from ...workspace.merge import rebase
from ...workspace.workspace import Workspace
from .approvals import Approval
from .feedback import NewSyntaxError, for_the_screen, quote_hunks
from .requests import Request, Verdict

MERGED = "{} was saved in the meantime. This is the change merged onto what is there now."
REWRITTEN = "This is your version. It is not written until you approve it."
LINKED = "Has other names (hard links), which keep the old contents: {}."
MAX_UNASKED_MERGES = 5

_one_writer = threading.RLock()
"""Held from a merge to its write, so that agents do not keep overtaking one another."""


class ChangeReview:
    """One Changeset's way from proposal to disk, through any number of revisions."""

    def __init__(
        self,
        workspace: Workspace,
        approval: Approval,
        proposed: Changeset,
        packages: Collection[str] = (),
    ) -> None:
        """Changes in the folders `packages` are not shown, and go only with all of the rest."""
        self._packages = packages
        self._workspace = workspace
        self._approval = approval
        self._changeset = proposed
        self.applied = Changeset()
        self.before_applying: Callable[[], object] = lambda: None
        self.is_moot = False
        """Whether `ask` ended with no answer, since the user had made every change meanwhile."""
        self.differences: dict[str, list[str]] = {}
        """By path, how the outcome differs from the proposal, for the model."""
        self.rewrites: list[str] = []
        """The differences that the user wrote, which are told even if nothing is applied."""
        self.edits: dict[str, Change] = {}
        """By path, the changes that the user rewrote, as they left them."""

    def apply_unasked(self, by: str) -> None:
        with _one_writer:
            for _ in range(MAX_UNASKED_MERGES):
                with contextlib.suppress(Stale):
                    return self._apply(self._changeset, by)
                self._merge()
        raise SaysoError("The files keep changing. Nothing was changed.")

    def ask(
        self, template: Request, prepare: Callable[[Request], Request] = lambda request: request
    ) -> Verdict:
        """Ask until the user approves or rejects what they see, and apply what they approve."""
        workspace = self._workspace
        request: Request | None = None
        cause: tuple[str, ...] = ()
        if self._is_stale():
            self._merge()
        while self._changeset:
            shown = self._changeset.outside(self._packages)
            diffs = diff_changeset(shown, workspace.blobs, workspace.project)
            warnings = (*cause, *template.warnings)
            if linked := hard_linked(shown, workspace.tree):
                warnings += (LINKED.format(name_some(linked, workspace.project)),)
            request = prepare(replace(template, subject=diffs, warnings=warnings, follows=request))
            verdict = self._answer_unless_saved(request)
            if verdict and verdict.decision == "offer":
                return verdict
            if verdict and verdict.decision == "revise":
                cause = (self.rewrite(verdict.texts),)
                template = self._check_syntax_again(template, verdict.texts)
            elif verdict and self._settle(request, verdict, diffs):
                self._approval.obey(verdict)
                return verdict
            else:
                saved = stale_path(self._changeset, workspace.tree, workspace.blobs)
                self._merge()
                cause = (MERGED.format(self._name(saved) if saved else "A file"),)
        self.is_moot = True
        return Verdict("approve")

    def _answer_unless_saved(self, request: Request) -> Verdict | None:
        answer = self._approval.ask(request)

        def withdraw_if_stale() -> None:
            if self._is_stale():
                answer.cancel()

        try:
            if answer.done():
                return answer.result()
            with watching(
                {c.path for c in self._changeset.outside(self._packages)}, withdraw_if_stale
            ):
                return wait_for(answer, self._approval.cancel)
        except CancelledError:
            return None

    def _is_stale(self) -> bool:
        return stale_path(self._changeset, self._workspace.tree, self._workspace.blobs) is not None

    def _settle(self, request: Request, verdict: Verdict, diffs: tuple[FileDiff, ...]) -> bool:
        """False if the files are no longer the ones that the user judged."""
        if verdict.decision == "reject":
            self._approval.record_answer(request, verdict)
            return True
        partial = [(diff, off) for diff in diffs if (off := verdict.left_out.get(diff.change.path))]
        chosen = {change.path: change for change in self._changeset}
        for diff, off in partial:
            chosen[diff.change.path] = without_hunks(diff, off, self._workspace.blobs)
        unseen = chosen.keys() - {c.path for c in self._changeset.outside(self._packages)}
        for path in unseen if partial else ():
            chosen[path] = replace(chosen[path], after=chosen[path].before)
        shown = {diff.change.path for diff in diffs}
        try:
            feedback = for_the_screen(verdict, partial)
            self._apply(_with_fitting_folders(chosen, shown | unseen), verdict.by, feedback)
        except Stale:
            return False
        for diff, off in partial:
            self._note_left_out(diff, off)
        return True

    def _apply(self, changeset: Changeset, by: str, feedback: tuple[str, ...] = ()) -> None:
        self._approval.cancel.check()
        self.before_applying()
        self._approval.record(approved=True, by=by, changeset=changeset, feedback=feedback)
        if changeset:
            self._workspace.apply(changeset)
            self._workspace.checkpoints.uncover(self._packages)
        self.applied = changeset

    def _merge(self) -> None:
        workspace, old = self._workspace, {c.path: c for c in self._changeset}
        rebased = rebase(self._changeset, workspace.tree, workspace.blobs)
        if rebased.conflicts:
            names = ", ".join(self._name(c.change.path) for c in rebased.conflicts)
            raise SaysoError(
                f"{names} changed in the meantime, in a way that conflicts with this. "
                "Nothing was changed. Read it again."
            )
        self._changeset = rebased.changeset
        for change in rebased.changeset:
            if isinstance(change.before, File) and change != old.get(change.path):
                note = "changed in the meantime; the change was merged with that."
                self._note(change.path, f"{self._name(change.path)} {note}")

    def rewrite(self, texts: Mapping[str, str]) -> str:
        """Take in the user's own text, and return what to tell them."""
        blobs = self._workspace.blobs
        revisions: list[Change] = []
        for change in self._changeset:
            after = change.after
            if change.path in texts and isinstance(after, File):
                form = decode(blobs.get(after.blob))
                assert form, "only text can be edited"
                try:
                    blob = blobs.put(form.bom + form.encode(texts[change.path]))
                except SaysoError as error:
                    return f"Your edit was not taken in. {error}"
                revisions.append(Change(change.path, after, replace(after, blob=blob)))
        befores = {change.path: change.before for change in self._changeset}
        for revision in Changeset.of(revisions):
            self.edits[revision.path] = replace(revision, before=befores[revision.path])
            diff = diff_change(revision, blobs, self._workspace.project)
            hunks = quote_hunks(diff, diff.hunks)
            note = f"The user rewrote your version of {diff.name} (- yours, + theirs):\n{hunks}"
            self._note(revision.path, note)
            if note not in self.rewrites:
                self.rewrites.append(note)
        self._changeset = Changeset.of([*self._changeset, *revisions])
        return REWRITTEN

    def _check_syntax_again(self, template: Request, paths: Collection[str]) -> Request:
        """The user's edit may have mended a syntax error, or made one."""
        from ...workspace.files.syntax import new_fault

        blobs, warnings = self._workspace.blobs, list(template.warnings)
        changes = {change.path: change for change in self._changeset}
        for path in paths:
            name = self._name(path)
            warnings = [
                w for w in warnings if not (isinstance(w, NewSyntaxError) and w.name == name)
            ]
            if (change := changes.get(path)) and isinstance(change.after, File):
                old = blobs.get(change.before.blob) if isinstance(change.before, File) else None
                if fault := new_fault(Path(path), old, blobs.get(change.after.blob)):
                    warnings.insert(0, NewSyntaxError.of(name, fault))
        return replace(template, warnings=tuple(warnings))

    def _note_left_out(self, diff: FileDiff, off: frozenset[int]) -> None:
        if len(off) >= len(diff.hunks):
            note = f"The user left out the whole change to {diff.name}; it is as it was."
        else:
            hunks = quote_hunks(diff, (diff.hunks[index] for index in sorted(off)))
            note = (
                f"The user left out {len(off)} of {len(diff.hunks)} hunks in {diff.name}. "
                f"The rest were written. Not written:\n{hunks}"
            )
        self._note(diff.change.path, note)

    def _note(self, path: str, note: str) -> None:
        notes = self.differences.setdefault(path, [])
        if note not in notes:
            notes.append(note)

    def _name(self, path: str) -> str:
        return display_name(path, self._workspace.project)


def _with_fitting_folders(chosen: Mapping[str, Change], shown: set[str]) -> Changeset:
    """Make no folder for files that were left out, and remove none that still holds any."""
    needed: set[str] = set()
    kept: list[Change] = []
    for change in sorted(chosen.values(), key=lambda change: change.path, reverse=True):
        if change.path in needed and isinstance(change.before, Folder):
            if not isinstance(change.after, Folder):
                change = replace(change, after=change.before)
        elif change.before is None and change.path not in needed and change.path not in shown:
            continue
        if change.after is not None:
            needed.add(os.path.dirname(change.path))
        kept.append(change)
    return Changeset.of(kept)
