"""One reading of a change: what is found and said about it, and what is open, off and read."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import Literal

from ...agent.review.requests import Comment
from ...workspace.folds import Finding, Fold, Line, heading_of, switches
from ...workspace.folds.marks import ReadMarks, mark_for
from ...workspace.wording import count
from .choices import Choices
from .hunks import FILES, FOLDS, Hunks, Part

State = Literal["on", "some", "off"]
_Switch = tuple[int, int]
"""Indexes into `Choices.diffs`, and into that diff's hunks."""


class Reading:
    def __init__(self, choices: Choices, folded: Hunks | None = None) -> None:
        self.choices = choices
        self.folded = folded
        """None until folding has ended. It is in use if it is also `hunks`."""
        self.opening: Sequence[str] = ()
        """Lines for the top, in place of the usual summary."""
        self.more_findings: Sequence[Finding] = ()
        """Those that are not from the diff itself."""
        self.remarks: list[Comment] = []
        """The model's."""
        self.marks = ReadMarks()
        self.context: dict[str, dict[int, int]] = {}
        """By file name and hunk, where more lines show than usual."""
        self._indexes = {diff.change.path: n for n, diff in enumerate(choices.diffs)}
        self.use(folded)

    def use(self, hunks: Hunks | None) -> None:
        """With None, nothing is folded."""
        self.hunks = hunks or Hunks.unfolded(self.choices.diffs)
        self.files = self.hunks.files
        self.by_name = {
            name: n for n, file in enumerate(self.files) for name in (file.old_name, file.diff.name)
        }
        self.parts = [part for file in self.hunks.shown for part in self.parts_of(file)]
        """The hunks and then the folds."""
        self.parts += (Part(FOLDS, 0, number) for number in range(len(self.hunks.folds)))
        self.opened: set[Part] = set()
        self._marks: dict[Part, str] = {}
        self._switches: dict[Part, set[_Switch]] = {}
        self._taken_off: dict[Part, set[_Switch]] = {}

    @property
    def findings(self) -> list[Finding]:
        return [*(self.folded.folded.findings if self.folded else ()), *self.more_findings]

    @property
    def can_fold(self) -> bool:
        return bool(self.folded and self.folded.folds)

    def parts_of(self, file: int) -> list[Part]:
        return [Part(FILES, file, number) for number in self.hunks.numbers(file)]

    def scope(self, part: Part) -> str:
        """The function, class or section that a hunk is in."""
        diff = self.files[part.file].diff
        if not (diff.old_lines and diff.new_lines and self.hunks.edits[part.file]):
            return ""
        olds, new = self.hunks.edits[part.file][part.number][0]
        lines = [*(Line(part.file, "new", n) for n in new[:20]), *olds[:20]]
        first = next((line for line in lines if self.hunks.folded.text(line).strip()), lines[0])
        return heading_of(diff.name, self.files[first.file].text(first.side), first.at)

    # On and off

    def state(self, part: Part) -> State:
        if part.section == FILES:
            return self._state(self._own(part.file, [part.number]))
        if part.section == FOLDS and any(self.choices.off):
            return self._state(self._going_with(part))
        return "on"

    def file_state(self, file: int) -> State:
        return self._state(self._own(file, self._all_of(file)))

    def switch(self, part: Part, *, whole_file: bool = False) -> str:
        """Says so if that reaches beyond what is under the cursor."""
        if part.section == FOLDS:
            own = reached = self._going_with(part)
        else:
            numbers = self._all_of(part.file) if whole_file else [part.number]
            own = self._own(part.file, numbers)
            reached = own | self._switches_of(self._lines(part.file, numbers))
        off = self.choices.off
        was_on = {(file, hunk) for file, hunk in reached if hunk not in off[file]}
        if self._state(own) == "off":
            # A hunk that was off for a reason of its own stays off.
            earlier = self._taken_off.pop(part, None) if part.section == FOLDS else None
            changed = earlier or reached - was_on
        else:
            changed = self._taken_off[part] = was_on
        for file, hunk in changed:
            self.choices.switch_hunk(file, hunk)
        now = "off" if changed is was_on else "on"
        if part.section == FOLDS:
            parts = (each for each in self.parts if each.section == FILES)
            shared = sum(not changed.isdisjoint(self._own(p.file, [p.number])) for p in parts)
            return f"Also {now}: {count(shared, 'hunk')} above with lines of it." * bool(shared)
        if self.files[part.file].renamed_from:
            return f"A renamed file goes whole: its rename is {now} too."
        more = len(changed - own)
        return f"Both ends of a move go along, as do imports: {more:,} more {now}." * bool(more)

    def stands_alone(self, part: Part) -> bool:
        """Whether a hunk is no part of a rename or a move, and takes no import along."""
        return len(self._switches_of(self._lines(part.file, [part.number]))) == 1

    def _state(self, hunks: set[_Switch]) -> State:
        off = sum(hunk in self.choices.off[file] for file, hunk in hunks)
        return "on" if not off else "off" if off == len(hunks) else "some"

    def _all_of(self, file: int) -> range:
        return range(len(self.files[file].diff.hunks) or 1)

    def _own(self, file: int, numbers: Sequence[int]) -> set[_Switch]:
        diff, gone = self.files[file].diff, self.files[file].renamed_from
        if gone:
            return {(self._indexes[each.change.path], 0) for each in (diff, gone)}
        return {(self._indexes[diff.change.path], number) for number in numbers}

    def _lines(self, file: int, numbers: Sequence[int]) -> list[Line]:
        hunks = self.files[file].diff.hunks
        return [Line(file, "new", hunks[n][0].new.start if hunks else 0) for n in numbers]

    def _going_with(self, part: Part) -> set[_Switch]:
        if part not in self._switches:
            self._switches[part] = self._switches_of(self.hunks.folds[part.number])
        return self._switches[part]

    def _switches_of(self, what: Fold | Sequence[Line]) -> set[_Switch]:
        found = switches(self.hunks.folded, what)
        return {(self._indexes[path], hunk) for path, hunks in found.items() for hunk in hunks}

    # Read

    def is_read(self, part: Part) -> bool:
        if part.section not in (FILES, FOLDS) or not self.marks.has_any_in(self._path(part)):
            return False
        return self._mark(part) in self.marks

    def read_parts(self) -> set[Part]:
        has_any = self.marks.has_any_in
        files = (n for n in self.hunks.shown if has_any(self.files[n].diff.change.path))
        folds = self.parts[len(self.parts) - len(self.hunks.folds) :]
        return set(filter(self.is_read, chain(*map(self.parts_of, files), folds)))

    def set_read(self, parts: Sequence[Part], *, read: bool) -> None:
        self.marks.set(map(self._mark, parts), read=read)
        self.opened.difference_update(parts)

    def _path(self, part: Part) -> str:
        file = self.hunks.folds[part.number].pieces[0].new_file if part.section == FOLDS else None
        return self.files[part.file if file is None else file].diff.change.path

    def _mark(self, part: Part) -> str:
        """No line number goes into it. Among equal hunks in one function, their order does."""
        folded = self.hunks.folded
        if part not in self._marks and part.section == FOLDS:
            fold = self.hunks.folds[part.number]
            content = [
                [
                    self.files[p.old_file].old_name,
                    self.files[p.new_file].diff.name,
                    *map(folded.text, p.lines()),
                ]
                for p in fold.pieces_and_edits
            ]
            self._marks[part] = mark_for(self._path(part), (fold.kind, content))
        elif part not in self._marks:
            contents = {each: self._content(each) for each in self.parts_of(part.file)}
            twins, seen = Counter(contents.values()), Counter[object]()
            for each, content in contents.items():
                seen[content] += 1
                counted = content, seen[content], twins[content]
                self._marks[each] = mark_for(self._path(part), counted)
        return self._marks[part]

    def _content(self, part: Part) -> object:
        diff, edits = self.files[part.file].diff, self.hunks.edits[part.file].get(part.number)
        if not edits:
            return repr(diff.change.before), repr(diff.change.after)
        olds = tuple(self.hunks.folded.text(line) for edit in edits for line in edit.olds)
        return (
            self.scope(part),
            olds,
            tuple(diff.new_lines[edits[0].new.start : edits[-1].new.stop]),
        )
