"""The change to verify, and the sets of files that it gives: with it, without it, with a part."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ...workspace.blobs import BlobStore
from ...workspace.changeset import Change, Changeset, Entry, File
from ...workspace.diff import FileDiff, Hunk, without_hunks
from .evidence import LeftOut

if TYPE_CHECKING:
    from ...workspace.git.source import Source
    from ...workspace.git.sources import Sources

Entries = Mapping[str, Entry]
"""What is laid over the real project, by path."""
Stamps = dict[str, tuple[int, ...]]
"""For each of the project's files that is not ignored, numbers that change when it does."""

_MANIFESTS = re.compile(
    r"(^|/)(pyproject\.toml|setup\.(py|cfg)|requirements[^/]*\.txt|package\.json|Cargo\.toml"
    r"|go\.mod|pom\.xml|build\.gradle(\.kts)?|\.gitignore)$"
)
_NO_CODE = re.compile(r"\s*($|#(\s|$)|//|/\*|\*(\s|/|$))")


@dataclass(frozen=True, slots=True)
class Subject:
    diffs: tuple[FileDiff, ...]
    blobs: BlobStore
    along: Changeset = field(default_factory=Changeset)
    """Written with the diffs and not shown, as installed packages are."""
    beneath: Entries = field(default_factory=dict[str, Entry])
    """How the change's starting point differs from the real files, as an older commit does."""
    is_strangers: bool = False
    doubt: str = ""
    """Why a run would not be of exactly this change."""
    obstacle: str = ""
    """Why nothing can be run on it."""
    as_files: Callable[[Entries], tuple[Entries, str]] | None = None
    """For entries that are as git stores them: the files themselves, and any doubt of those."""

    def base(self) -> Entries:
        return {**self.beneath, **{diff.change.path: diff.change.before for diff in self.diffs}}

    def chosen(self, left_out: LeftOut) -> Entries:
        changes = [
            without_hunks(diff, left_out.get(diff.change.path, ()), self.blobs)
            for diff in self.diffs
        ]
        return {**self.beneath, **{c.path: c.after for c in (*self.along, *changes)}}

    def source_hunks(self, left_out: LeftOut) -> Iterator[tuple[FileDiff, int]]:
        """Those that are on, and are neither tests, documents, comments nor lists of packages."""
        from ...workspace.folds.order import role_of

        for diff in self.diffs:
            if role_of(diff.name) != "source" or _MANIFESTS.search(diff.name):
                continue
            off, tests_from = left_out.get(diff.change.path, ()), _start_of_inline_tests(diff)
            for index, hunk in enumerate(diff.hunks):
                if index not in off and hunk[0].new.start < tests_from and _has_code(diff, hunk):
                    yield diff, index

    def test_hunks(self, left_out: LeftOut) -> Iterator[tuple[FileDiff, int]]:
        """Those that are on."""
        from ...workspace.folds.order import role_of

        for diff in self.diffs:
            start = 0 if role_of(diff.name) == "test" else _start_of_inline_tests(diff)
            for index, hunk in enumerate(diff.hunks):
                if index not in left_out.get(diff.change.path, ()) and hunk[0].new.start >= start:
                    yield diff, index


def subject_of(sources: "Sources", source: "Source", diffs: Sequence[FileDiff]) -> Subject:
    """For a change that `sayso diff` has opened. It waits on git."""

    def is_submodule(change: Change) -> bool:
        files = (entry for entry in (change.before, change.after) if isinstance(entry, File))
        return any(source.blobs.get(file.blob).startswith(b"Subproject commit ") for file in files)

    beneath = [*sources.from_working_tree(source)]
    apart = {c.path for c in (*beneath, *source.changeset) if is_submodule(c)}
    doubt = "a submodule is at another commit in your checkout" * bool(apart)
    obstacle = "the patch gives only parts of files that are not here" * bool(source.partial)
    return Subject(
        tuple(diff for diff in diffs if diff.change.path not in apart),
        source.blobs,
        beneath={change.path: change.after for change in beneath if change.path not in apart},
        is_strangers=sources.has_strangers,
        doubt=doubt,
        obstacle=obstacle,
        as_files=sources.checkout(source).files,
    )


def also_without(left_out: LeftOut, hunks: list[tuple[FileDiff, int]]) -> LeftOut:
    off = {path: set(indexes) for path, indexes in left_out.items()}
    for diff, index in hunks:
        off.setdefault(diff.change.path, set()).add(index)
    return {path: frozenset(indexes) for path, indexes in off.items()}


def _start_of_inline_tests(diff: FileDiff) -> int:
    """Rust keeps tests at the end of the file that they test."""
    lines = diff.new_lines if diff.name.endswith(".rs") else ()
    for at, line in enumerate(lines[:-1]):
        if line.startswith("#[cfg(test)]") and re.match(r"(pub )?mod \w+ \{", lines[at + 1]):
            return at - (at > 0 and not lines[at - 1].strip())
    return len(diff.new_lines) + 1


def _has_code(diff: FileDiff, hunk: Hunk) -> bool:
    old = (diff.old_lines[at] for run in hunk for at in run.old)
    new = (diff.new_lines[at] for run in hunk for at in run.new)
    return not all(map(_NO_CODE.match, (*old, *new)))
