"""A request or a change as plain lines to review, and the yes or no that follows on a terminal."""

import sys
from collections.abc import Iterable, Iterator, Sequence

from ...agent.review.requests import Action, Commands, Question, Request
from ...session.options import UsageError
from ...widgets.text.sanitize import one_line, sanitize
from ...workspace.diff import FileDiff, Hunk
from ...workspace.folds import Fold, Folded, Passage, heading_of, passages
from ...workspace.folds.grouping import grouped
from ...workspace.folds.passages import gap_between
from ...workspace.folds.result import place_of
from ...workspace.processes.command import Command

_CONTEXT_LINES = 2

_MARKS = {"same": " ", "folded": "~", "removed": "-", "added": "+"}


def confirm(request: Request, *, assume_yes: bool) -> bool:
    print(*request_lines(request), sep="\n")
    return agrees(assume_yes=assume_yes)


def agrees(*, assume_yes: bool) -> bool:
    if assume_yes:
        return True
    if not sys.stdin.isatty():
        raise UsageError("Nothing was changed: there is no terminal to ask on. Pass --yes.")
    try:
        return input("Go ahead? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False


def request_lines(request: Request, diff_lines: Iterable[str] | None = None) -> Iterator[str]:
    """`diff_lines` take the place of the diffs in full."""
    yield one_line(request.title)
    if isinstance(request.subject, Command):
        yield f"in {one_line(str(request.subject.folder), strict=True)}"
        yield sanitize(request.subject.line, strict=True)
        limit = f"It times out after {request.subject.timeout:g} seconds."
        yield "It keeps running in the background." if request.subject.background else limit
    elif isinstance(request.subject, Commands):
        for index in range(len(request.subject.requests)):
            yield from command_lines(request.subject, index)
    elif isinstance(request.subject, Action):
        if request.subject.title != request.title:
            yield one_line(request.subject.title, strict=True)
        yield sanitize(request.subject.detail, strict=True)
    elif isinstance(request.subject, Question):
        yield sanitize(request.subject.text)
        for number, option in enumerate(request.subject.options, 1):
            yield f"{number}. {one_line(option)}"
    else:
        if request.commit_message:
            yield sanitize(request.commit_message, strict=True)
        yield from every_line(request.subject) if diff_lines is None else diff_lines
    yield from map(one_line, request.details)
    yield from (f"! {one_line(warning)}" for warning in request.warnings)


def command_lines(subject: Commands, index: int, state: str = "") -> Iterator[str]:
    """Indented, so that no line of a command can pass for the heading of another."""
    _, place, *body = request_lines(subject.requests[index])
    yield f"Command {index + 1} of {len(subject.requests)}{state}, {place}"
    yield from (f"  {line}" for line in "\n".join(body).split("\n"))


def every_line(diffs: Iterable[FileDiff]) -> Iterator[str]:
    for diff in diffs:
        yield heading(diff)
        for hunk in diff.hunks:
            yield from hunk_lines(diff, hunk)


def heading(diff: FileDiff) -> str:
    notes = "".join(f", {note}" for note in diff.notes)
    return one_line(f"{diff.name} (+{diff.added} -{diff.removed}{notes})", strict=True)


def hunk_lines(diff: FileDiff, hunk: Hunk) -> Iterator[str]:
    position = max(hunk[0].old.start - _CONTEXT_LINES, 0)
    yield f"@@ line {position + 1}" + _scope(diff, hunk)
    rows: list[tuple[str, str]] = []
    for run in hunk:
        rows += ((" ", line) for line in diff.old_lines[position : run.old.start])
        rows += (("-", diff.old_lines[index]) for index in run.old)
        rows += (("+", diff.new_lines[index]) for index in run.new)
        position = run.old.stop
    rows += ((" ", line) for line in diff.old_lines[position : position + _CONTEXT_LINES])
    yield from _marked(rows)


def _marked(rows: Sequence[tuple[str, str]]) -> Iterator[str]:
    """Each row is a mark and a line. CRLF is shown unless the old lines and the new all have it."""
    ends = [(mark, line.endswith("\r\n")) for mark, line in rows if line.endswith("\n")]
    is_usual = all(crlf for _, crlf in ends) and any(mark != "+" for mark, _ in ends)
    for mark, line in rows:
        note = "" if line.endswith("\n") or mark == " " else " (no line end)"
        yield mark + sanitize(line.removesuffix("\r\n" if is_usual else "\n"), strict=True) + note


def _scope(diff: FileDiff, hunk: Hunk) -> str:
    if not (diff.old_lines and diff.new_lines):
        return ""
    lines, span = (diff.new_lines, hunk[0].new) if hunk[0].new else (diff.old_lines, hunk[0].old)
    name = heading_of(diff.name, lines, next((n for n in span if lines[n].strip()), span[0]))
    return f", in {one_line(name, strict=True)}" if name else ""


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
    """A summary, the findings, what is to be read, and the folds."""
    yield folded.summary
    if folded.findings:
        yield from ("", *_finding_lines(folded))
    for file, found in passages(folded, _CONTEXT_LINES):
        if found or file.diff.notes:
            renamed = f", renamed from {one_line(file.old_name, strict=True)}"
            yield from ("", heading(file.diff) + renamed * bool(file.renamed_from))
        for passage in found:
            yield from passage_lines(folded, passage)
    if folded.folds:
        yield from ("", "Folded")
    for fold in grouped(folded):
        yield from fold_lines(folded, fold)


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
    marked = _marked([(_MARKS[kind], folded.text(line)) for kind, line in passage.rows])
    for above, line, text in zip([lines[0], *lines], lines, marked, strict=False):
        yield from filter(None, [gap_between(above, line), text])


def fold_lines(folded: Folded, fold: Fold) -> Iterator[str]:
    yield one_line(f"{fold.kind}: {fold.summary}", strict=True)
    renamed = dict.fromkeys(piece.new_file for piece in fold.pieces if fold.kind == "renamed")
    for file in [folded.files[index] for index in renamed][: len(renamed) > 1]:
        yield one_line(f"  {file.old_name} → {file.diff.name}", strict=True)
    marks = {"old": " ", "new": " "} if fold.kind == "moved" else {"old": "-", "new": "+"}
    rows = [(marks[line.side], folded.text(line)) for line in fold.example]
    yield from (f"  {text}" for text in _marked(rows))
