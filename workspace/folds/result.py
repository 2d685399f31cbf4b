"""What folding gives. Every changed line is either in exactly one fold, or is to be read."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, repeat
from typing import Literal, NamedTuple

from ..diff import FileDiff, LineChange
from ..wording import count
from .substitution import Substitution

Side = Literal["old", "new"]
SIDES: tuple[Side, Side] = ("old", "new")

Search = Callable[[Collection[str]], Iterable[tuple[str, int, str]]]
"""Finds whole words in the project after the change: each file's name, line from 1, and text."""


class Line(NamedTuple):
    file: int
    """An index into `Folded.files`."""
    side: Side
    at: int
    """From 0."""


_make_line = partial(tuple[int, str, int].__new__, Line)
"""Several times quicker than a call of Line, and a large change has a million."""


class Piece(NamedTuple):
    """Old lines, and the new lines that a fold's rule makes of them."""

    old_file: int
    old: range
    new_file: int
    new: range
    substitutions: tuple[Substitution, ...] = ()

    @classmethod
    def of(cls, first: Line, size: int = 1) -> "Piece":
        """Lines that only go, or only come."""
        spans = range(first.at, first.at + size), range(0)
        old, new = spans if first.side == "old" else spans[::-1]
        return cls(first.file, old, first.file, new)

    def lines(self) -> Iterator[Line]:
        old = zip(repeat(self.old_file), repeat("old"), self.old)
        new = zip(repeat(self.new_file), repeat("new"), self.new)
        return map(_make_line, chain(old, new))


@dataclass(frozen=True, slots=True)
class LinesOf(Collection[Line]):
    """The pieces' lines, made only when asked for: a renamed folder can hold millions."""

    pieces: tuple[Piece, ...]

    def __iter__(self) -> Iterator[Line]:
        return chain.from_iterable(piece.lines() for piece in self.pieces)

    def __len__(self) -> int:
        return sum(len(piece.old) + len(piece.new) for piece in self.pieces)

    def __contains__(self, line: object) -> bool:
        return any(line == own for own in self)


@dataclass(frozen=True, slots=True)
class Fold:
    kind: Literal["renamed", "moved", "copied", "layout", "repeated", "imports", "generated"]
    """"generated" goes by the file's name, and so proves nothing."""
    summary: str
    lines: Collection[Line]
    """The changed lines that it covers. A line with two substitutions counts for only one."""
    pieces: tuple[Piece, ...]
    example: tuple[Line, ...] = ()
    indent: tuple[str, str] = ("", "")
    """What a move or copy takes from the start of each line but a blank one, and puts there."""
    edits: tuple[Piece, ...] = ()
    """Where a moved block differs. These lines are not in this fold."""
    origin: Line | None = None
    """The first line of the block that each piece of a copy is the same as."""

    @property
    def pieces_and_edits(self) -> Sequence[Piece]:
        """A moved block whole, from its top."""
        both = *self.pieces, *self.edits
        return sorted(both, key=lambda piece: piece.new.start) if self.edits else both


@dataclass(frozen=True, slots=True)
class Finding:
    kind: str
    path: str
    line: int
    """From 1, after the change."""
    text: str
    quote: str = field(default="", compare=False)
    """The line itself, where the diff may not show it."""

    def as_json(self) -> dict[str, object]:
        return {"kind": self.kind, "path": self.path, "line": self.line, "text": self.text}


@dataclass(frozen=True, slots=True)
class FoldedFile:
    diff: FileDiff
    """For a renamed file, from the old name's content to the new name's."""
    renamed_from: FileDiff | None
    """The deletion that a rename stands for."""
    unfolded: dict[Side, set[int]]
    """The lines to read."""

    @property
    def old_name(self) -> str:
        return (self.renamed_from or self.diff).name

    def name(self, side: Side) -> str:
        return self.old_name if side == "old" else self.diff.name

    def text(self, side: Side) -> Sequence[str]:
        return self.diff.old_lines if side == "old" else self.diff.new_lines

    def runs(self) -> list[LineChange]:
        return [run for hunk in self.diff.hunks for run in hunk]

    def hunk_at(self, side: Side, at: int) -> int:
        """The number of the last hunk that starts at or above a line, or else of the first."""
        after = bisect_right(self.diff.hunks, at, key=lambda hunk: getattr(hunk[0], side).start)
        return max(after - 1, 0)

    def unchanged(self, side: Side) -> list[int]:
        changed = {at for run in self.runs() for at in (run.old if side == "old" else run.new)}
        return [at for at in range(len(self.text(side))) if at not in changed]


def is_unfolded(files: Sequence[FoldedFile], line: Line) -> bool:
    return line.at in files[line.file].unfolded[line.side]


def place_of(files: Sequence[FoldedFile], line: Line, after: Line | None = None) -> str:
    """Its file and number. A deep folder is left out if `after`, just named, lies in it too."""
    name = files[line.file].name(line.side)
    folder, _, base = name.rpartition("/")
    if after and "/" in folder and files[after.file].name(after.side).rpartition("/")[0] == folder:
        name = f"…/{base}"
    return f"{name}:{line.at + 1}"


def and_more_places(others: int) -> str:
    return f" and {count(others, 'more place')}" * bool(others)


def texts_of(files: Sequence[FoldedFile], piece: Piece) -> tuple[str, str]:
    old = files[piece.old_file].diff.old_lines[piece.old.start : piece.old.stop]
    new = files[piece.new_file].diff.new_lines[piece.new.start : piece.new.stop]
    return "".join(old), "".join(new)


def take(files: Sequence[FoldedFile], pieces: Iterable[Piece]) -> tuple[Line, ...]:
    """Takes the pieces' lines out of those to read. Gives the ones that were still there."""
    taken: list[Line] = []
    for piece in pieces:
        for line in piece.lines():
            if line.at in (unfolded := files[line.file].unfolded[line.side]):
                unfolded.remove(line.at)
                taken.append(line)
    return tuple(taken)


def give_back(files: Sequence[FoldedFile], lines: Iterable[Line]) -> None:
    for line in lines:
        files[line.file].unfolded[line.side].add(line.at)


@dataclass(frozen=True, slots=True)
class Folded:
    files: tuple[FoldedFile, ...]
    """In reading order."""
    folds: tuple[Fold, ...]
    findings: tuple[Finding, ...]
    to_read: tuple[Line, ...]
    """Every changed line that no fold covers, in reading order."""

    @property
    def changed_lines(self) -> int:
        """A renamed file counts as deleted and added."""
        return len(self.to_read) + sum(len(fold.lines) for fold in self.folds)

    @property
    def lines_to_read(self) -> int:
        """With each fold's example."""
        return len(self.to_read) + len({line for fold in self.folds for line in fold.example})

    @property
    def summary(self) -> str:
        changed = sum(file.diff.added + file.diff.removed for file in self.files)  # As in headings.
        size = f"{count(len(self.files), 'file')}, {count(changed, 'changed line')}"
        return f"{size}, {self.lines_to_read:,} to read" if self.folds else size

    def text(self, line: Line) -> str:
        """With its end."""
        return self.files[line.file].text(line.side)[line.at]

    def name(self, line: Line) -> str:
        return self.files[line.file].name(line.side)
