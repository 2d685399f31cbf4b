"""Finds the deleted file that a new file was, by its content."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePath

from ..blobs import BlobStore
from ..cancel import CancelToken
from ..changeset import File
from ..diff import FileDiff, diff_change

MIN_SHARED = 0.5
_MAX_HOLDERS = 20
"""A line that more files have says nothing of where it came from."""


def find_renames(
    diffs: Sequence[FileDiff], known: Mapping[str, str], cancel: CancelToken
) -> dict[str, FileDiff]:
    """By the new file's name, the deletion. `known` has old names by new ones."""
    gone = [d for d in diffs if isinstance(d.change.before, File) and d.change.after is None]
    come = [d for d in diffs if isinstance(d.change.after, File) and d.change.before is None]
    renames: dict[str, FileDiff] = {}
    used: set[str] = set()
    by_name = {diff.name: diff for diff in gone}
    for diff in come:
        if deletion := by_name.pop(known.get(diff.name, ""), None):
            renames[diff.name] = deletion
            used.add(deletion.name)
    for matches in (_same_bytes, _similar):
        gone = [diff for diff in gone if diff.name not in used]
        come = [diff for diff in come if diff.name not in renames]
        for old, new in matches(gone, come, cancel) if gone and come else ():
            if old.name not in used and new.name not in renames:
                renames[new.name] = old
                used.add(old.name)
    return renames


def join_renames(
    diffs: Sequence[FileDiff], known: Mapping[str, str], blobs: BlobStore, cancel: CancelToken
) -> Iterator[tuple[FileDiff, FileDiff | None]]:
    """Each file once. A renamed one is compared with its old content, and has its deletion."""
    renames = find_renames(diffs, known, cancel)
    gone = {diff.name for diff in renames.values()}
    for diff in (diff for diff in diffs if diff.name not in gone):
        cancel.check()
        if deletion := renames.get(diff.name):
            change = replace(diff.change, before=deletion.change.before)
            if change.before == change.after and not diff.binary:
                diff = FileDiff(change, diff.name, diff.new_lines, diff.new_lines, (), ())
            else:
                diff = replace(diff_change(change, blobs, Path()), name=diff.name)
        yield diff, deletion


def _same_bytes(
    gone: Sequence[FileDiff], come: Sequence[FileDiff], cancel: CancelToken
) -> Iterator[tuple[FileDiff, FileDiff]]:
    for by_name in (True, False):
        cancel.check()
        waiting: dict[object, list[FileDiff]] = defaultdict(list)
        for diff in (*reversed(gone), *come):
            entry = diff.change.before or diff.change.after
            if not isinstance(entry, File) or not (by_name or diff.hunks or diff.binary):
                continue  # Two empty files have only their names to go by.
            twins = waiting[entry.blob, by_name and PurePath(diff.name).name]
            if diff.change.before:
                twins.append(diff)
            elif twins:
                yield twins.pop(), diff


def _similar(
    gone: Sequence[FileDiff], come: Sequence[FileDiff], cancel: CancelToken
) -> Iterator[tuple[FileDiff, FileDiff]]:
    contents = [_content(diff.old_lines) for diff in gone]
    holders: dict[str, list[int]] = defaultdict(list)
    for index, content in enumerate(contents):
        for line in content:
            holders[line].append(index)
    scored: list[tuple[float, int, int]] = []
    for new, diff in enumerate(come):
        cancel.check()
        content = _content(diff.new_lines)
        rare = (holders[line] for line in content if len(holders.get(line, ())) <= _MAX_HOLDERS)
        votes = Counter(old for olds in rare for old in olds)
        for old in sorted(votes, key=lambda old: (-votes[old], old))[:3]:
            shared = len(content & contents[old]) / max(len(content), len(contents[old]))
            if shared >= MIN_SHARED:
                scored.append((-shared, old, new))
    return ((gone[old], come[new]) for _, old, new in sorted(scored))


def _content(lines: Sequence[str]) -> set[str]:
    return set(map(str.strip, lines)) - {""}
