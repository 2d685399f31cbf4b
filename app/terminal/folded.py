"""A folded change as plain lines: a summary, the findings, what is to be read, and the folds."""

from collections.abc import Iterator

from ...widgets.text.sanitize import one_line
from ...workspace.folds import Fold, Folded, FoldedFile, Passage, passages
from ...workspace.folds.grouping import grouped
from ...workspace.folds.passages import gap_between
from ...workspace.folds.result import place_of
from .confirm import CONTEXT_LINES, every_line, heading, marked

_MARKS = {"same": " ", "folded": "~", "removed": "-", "added": "+"}


def change_lines(folded: Folded) -> Iterator[str]:
    """For sayso's own changes, where a small one needs no summary."""
    if folded.folds:
        yield from folded_lines(folded)
        return
    yield from _finding_lines(folded)
    yield from every_line(file.diff for file in folded.files)


def _finding_lines(folded: Folded) -> Iterator[str]:
    for finding in folded.findings:
        yield one_line(f"! {finding.path}:{finding.line}: {finding.text}", strict=True)
        if finding.quote:
            yield f"    {one_line(finding.quote, strict=True)}"


def folded_lines(folded: Folded) -> Iterator[str]:
    yield folded.summary
    if folded.findings:
        yield from ("", *_finding_lines(folded))
    for file, found in passages(folded, CONTEXT_LINES):
        if found or file.diff.notes:
            yield from ("", _file_heading(file))
        for passage in found:
            yield from passage_lines(folded, passage)
    if folded.folds:
        yield from ("", "Folded")
    for fold in grouped(folded):
        yield from fold_lines(folded, fold)


def _file_heading(file: FoldedFile) -> str:
    renamed = f", renamed from {one_line(file.old_name, strict=True)}" if file.renamed_from else ""
    return heading(file.diff) + renamed


def passage_lines(folded: Folded, passage: Passage) -> Iterator[str]:
    """A line marked ~ has changed, but only as a fold says."""
    lines = [row.line for row in passage.rows]
    first = next((line for line in lines if line.side == "new"), lines[0])
    title = f"@@ line {first.at + 1}" + (f", in {passage.heading}" if passage.heading else "")
    if origin := passage.moved_from:
        title += (
            f", moved from {place_of(folded.files, origin, first if first.side == 'new' else None)}"
        )
    yield one_line(title, strict=True)
    for above, (kind, line) in zip([lines[0], *lines], passage.rows, strict=False):
        yield from filter(None, [gap_between(above, line)])
        yield marked(_MARKS[kind], folded.text(line))


def fold_lines(folded: Folded, fold: Fold) -> Iterator[str]:
    yield one_line(f"{fold.kind}: {fold.summary}", strict=True)
    renamed = dict.fromkeys(piece.new_file for piece in fold.pieces if fold.kind == "renamed")
    for file in [folded.files[index] for index in renamed][: len(renamed) > 1]:
        yield one_line(f"  {file.old_name} → {file.diff.name}", strict=True)
    for line in fold.example:
        mark = " " if fold.kind == "moved" else "-" if line.side == "old" else "+"
        yield "  " + marked(mark, folded.text(line))
