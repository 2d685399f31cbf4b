"""A change's hunks and folds as items. Items only point at their lines, so they are cheap."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import Literal, NamedTuple, Self

from ...workspace.diff import ONLY_SPACING, FileDiff, LineChange
from ...workspace.folds import Fold, Folded, FoldedFile, Line, reading_order
from ...workspace.folds.grouping import grouped
from ...workspace.folds.passages import gap_between
from ...workspace.folds.result import SIDES, place_of
from ...workspace.wording import count
from .words import pair_lines

CONTEXT = 3
TOP, FILES, FOLDS = range(3)
CHANGES = ("removed", "added", "both")

Kind = Literal[
    "space", "title", "finding", "file", "note", "hunk", "fold", "gap", "quote",
    "same", "folded", "removed", "added", "both", "comment", "remark", "flag",
]  # fmt: skip


class Part(NamedTuple):
    """A finding, a hunk or a fold: what the cursor stops at. They sort as they are shown."""

    section: int
    file: int = 0
    number: int = 0


class DiffItem(NamedTuple):
    kind: Kind
    """"both" is a changed item of the side-by-side view, where either side may be empty.
    "folded" is a line that changed only as a fold says, and "flag" a finding under its line."""
    part: Part
    file: int | None = None
    old: int | None = None
    """From 0. On an added item, the line that it replaces; `new` likewise on a removed item."""
    new: int | None = None
    split: bool = False
    origin: int | None = None
    """The file of the old line, if that is another."""
    text: str = ""
    skipped: int = 0
    """On a hunk's heading, how many lines are left out above it."""


class _Edit(NamedTuple):
    """Old lines to read, which a move may have brought from afar, and the new in their place."""

    olds: Sequence[Line]
    new: range


class Hunks:
    """What there is to read of a change. Nothing that the user does alters it."""

    def __init__(self, folded: Folded) -> None:
        self.folded, self.files = folded, folded.files
        self.folds = grouped(folded)
        self.folded_files = {
            line.file for fold in folded.folds if fold.kind != "renamed" for line in fold.lines
        }
        self._brought: dict[int, dict[int, list[Line]]] = defaultdict(lambda: defaultdict(list))
        self._in_moves: set[Line] = set()
        for edit in (edit for fold in folded.folds for edit in fold.edits):
            self.folded_files |= {edit.old_file, edit.new_file}
            for line in edit.lines():
                unfolded = line.at in self.files[line.file].unfolded[line.side]
                if unfolded and line.side == "old" and line not in self._in_moves:
                    self._brought[edit.new_file][edit.new.start].append(line)
                self._in_moves.add(line)
        self.edits = [self._edits(file) for file in range(len(self.files))]
        """For each file, by hunk. A hunk that is folded whole is not among them."""
        self.shown = [file for file in range(len(self.files)) if self._is_shown(file)]
        self._items: dict[int, tuple[object, list[DiffItem]]] = {}

    @classmethod
    def unfolded(cls, diffs: Sequence[FileDiff]) -> Self:
        ordered = sorted(diffs, key=lambda diff: reading_order(diff.name))
        return cls(Folded(tuple(FoldedFile(diff, None, {}) for diff in ordered), (), (), ()))

    def numbers(self, file: int) -> list[int]:
        """Of the file's parts. One with no lines to show is still a part."""
        return [*self.edits[file]] or [0]

    def of_file(self, file: int, around: Sequence[int], split: bool) -> list[DiffItem]:
        """`around` has the lines of context for each hunk."""
        diff = self.files[file].diff
        shape = around, split and bool(diff.old_lines and diff.new_lines)
        if self._items.get(file, (None,))[0] != shape:
            self._items[file] = shape, [*self._hunk_items(file, *shape)]
        return self._items[file][1]

    def of_fold(self, part: Part, *, whole: bool, split: bool) -> Iterator[DiffItem]:
        """Its example, or all of it."""
        fold = self.folds[part.number]
        renamed = [*dict.fromkeys(p.new_file for p in fold.pieces if fold.kind == "renamed")]
        if len(renamed) > 1:
            for file in renamed if whole else renamed[:1]:
                text = f"{self.files[file].old_name} → {self.files[file].diff.name}"
                yield DiffItem("gap", part, file, text=text)
        elif not whole:
            yield from self._example(fold, part, split)
        else:
            for file, pieces in groupby(fold.pieces_and_edits, lambda piece: piece.new_file):
                yield DiffItem("gap", part, file, text=self.files[file].diff.name)
                for piece in pieces:
                    if fold.kind in ("moved", "renamed"):
                        kind = "folded" if fold.kind == "moved" else "same"
                        for at in piece.new:
                            if at in self.files[file].unfolded["new"]:
                                yield DiffItem("gap", part, file, text="⋯ a line to read, above")
                            else:
                                yield DiffItem(kind, part, file, new=at)
                    else:
                        olds = [Line(piece.old_file, "old", n) for n in piece.old]
                        yield from self._changed(part, file, _Edit(olds, piece.new), split)

    def context(self, part: Part, file: int, lines: range, split: bool) -> Iterator[DiffItem]:
        """These new lines, none of which is to be read."""
        hunks = self.files[file].diff.hunks
        for n in lines:
            above = bisect_right(hunks, n, key=lambda hunk: hunk[0].new.start)
            runs = hunks[above - 1] if above else (LineChange(range(0), range(0)),)
            run = runs[bisect_right(runs, n, key=lambda run: run.new.start) - 1]
            if n in run.new:
                yield DiffItem("folded", part, file, None, n, split)
            else:
                yield DiffItem("same", part, file, n - run.new.stop + run.old.stop, n, split)

    def _is_shown(self, file: int) -> bool:
        diff = self.files[file].diff
        if self.edits[file]:
            return True
        if self.files[file].renamed_from and diff.change.before == diff.change.after:
            return False
        if file not in self.folded_files:
            return bool(diff.notes) or not self.files[file].renamed_from
        # The folds tell of spacing and line ends, but of no other note.
        return sum(note != ONLY_SPACING for note in diff.notes) > diff.line_ends_changed

    def _edits(self, file: int) -> dict[int, list[_Edit]]:
        hunks = self.files[file].diff.hunks
        if file not in self.folded_files:
            return {
                number: [_Edit([Line(file, "old", n) for n in run.old], run.new) for run in hunk]
                for number, hunk in enumerate(hunks)
            }
        olds, news = self._placed(file), self.files[file].unfolded["new"]
        found: dict[int, list[_Edit]] = {}
        gone: list[Line] = []
        for at in sorted(olds.keys() | news):
            number = self.files[file].hunk_at("new", at)
            edits = found.setdefault(number, [])
            if edits and edits[-1].new.stop == at:
                start = edits.pop().new.start
            else:
                start, gone = at, []
            gone += olds.get(at, ())
            edits.append(_Edit(gone, range(start, at + (at in news))))
        return found

    def _placed(self, file: int) -> dict[int, list[Line]]:
        """The old lines to read, by the new line above which they belong."""
        diff, unfolded = self.files[file].diff, self.files[file].unfolded
        placed = defaultdict(list, {at: [*olds] for at, olds in self._brought[file].items()})
        for run in self.files[file].runs():
            olds, news = (
                [n for n in span if n in unfolded[side] and (file, side, n) not in self._in_moves]
                for side, span in zip(SIDES, (run.old, run.new), strict=True)
            )
            texts = [diff.old_lines[n] for n in olds], [diff.new_lines[n] for n in news]
            at = news[0] if news else 0
            for old, new in pair_lines(LineChange(range(len(olds)), range(len(news))), *texts):
                at = at if new is None else news[new]
                if old is not None:
                    level = min(run.new.start + olds[old] - run.old.start - old, run.new.stop)
                    placed[at if news else level].append(Line(file, "old", olds[old]))
        return placed

    def _hunk_items(self, file: int, around: Sequence[int], split: bool) -> Iterator[DiffItem]:
        end, hunks = len(self.files[file].diff.new_lines), self.edits[file]
        done = 0  # New lines above this one are dealt with.
        for number, following in pairwise([*hunks, None]):
            assert number is not None
            part, edits, near = Part(FILES, file, number), hunks[number], around[number]
            start = max(done, edits[0].new.start - near)
            yield DiffItem("hunk", part, file, skipped=start - done)
            done = start
            for edit in edits:
                if (hidden := edit.new.start - done - 2 * near) > 2:
                    yield from self.context(part, file, range(done, done + near), split)
                    yield DiffItem("gap", part, file, text=f"⋯ {count(hidden, 'folded line')}")
                    done += near + hidden
                yield from self.context(part, file, range(done, edit.new.start), split)
                if edit.olds and (first := edit.olds[0]) in self._in_moves:
                    place = place_of(self.files, first, Line(file, "new", 0))
                    yield DiffItem("gap", part, file, text=f"changed in the move from {place}")
                yield from self._changed(part, file, edit, split)
                done = edit.new.stop
            limit = end
            if following is not None:
                limit = hunks[following][0].new.start
                limit -= min(CONTEXT, (limit - done) // 2)
            stop = min(limit, done + near)
            yield from self.context(part, file, range(done, stop), split)
            done = stop

    def _changed(self, part: Part, file: int, edit: _Edit, split: bool) -> list[DiffItem]:
        run = LineChange(range(len(edit.olds)), edit.new)
        texts = [*map(self.folded.text, edit.olds)], self.files[file].diff.new_lines
        removed: list[DiffItem] = []
        added: list[DiffItem] = []
        for index, new in pair_lines(run, *texts):
            old = origin = None
            if index is not None:
                origin, _, old = edit.olds[index]
                origin = None if origin == file else origin
                if index and (gap := gap_between(*edit.olds[index - 1 : index + 1])):
                    (added if split else removed).append(DiffItem("gap", part, file, text=gap))
            if split:
                added.append(DiffItem("both", part, file, old, new, True, origin))
                continue
            if old is not None:
                removed.append(DiffItem("removed", part, file, old, new, False, origin))
            if new is not None:
                added.append(DiffItem("added", part, file, old, new, False, origin))
        return removed + added

    def _example(self, fold: Fold, part: Part, split: bool) -> list[DiffItem]:
        if not fold.example:
            return []
        file, news = fold.example[-1].file, [n.at for n in fold.example if n.side == "new"]
        if fold.kind == "moved":
            return [DiffItem("folded", part, file, new=n) for n in news]
        olds = [line for line in fold.example if line.side == "old"]
        new = range(news[0], news[-1] + 1) if news else range(0)
        return self._changed(part, file, _Edit(olds, new), split)
