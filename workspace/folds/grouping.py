"""The folds as a reader wants them: files that went to one place together are one fold."""

from collections import defaultdict

from ..wording import count
from .result import Fold, Folded, LinesOf

_MIN_GROUP = 3


def grouped(folded: Folded) -> list[Fold]:
    ways: dict[tuple[str, str], list[Fold]] = defaultdict(list)
    for fold in folded.folds:
        if fold.kind == "renamed":
            file = folded.files[fold.pieces[0].new_file]
            ways[_way(file.old_name, file.diff.name)].append(fold)
    folds: list[Fold] = []
    for (old, new), members in ways.items():
        if len(members) < _MIN_GROUP:
            folds += members
            continue
        pieces = tuple(piece for fold in members for piece in fold.pieces)
        edited = sum(bool(folded.files[f.pieces[0].new_file].diff.hunks) for f in members)
        summary = f"{old} → {new}, {count(len(members), 'file')}"
        summary += f", {edited:,} with edits" * bool(edited)
        folds.append(Fold("renamed", summary, LinesOf(pieces), pieces))
    return folds + [fold for fold in folded.folds if fold.kind != "renamed"]


def _way(old: str, new: str) -> tuple[str, str]:
    """The folders that differ, or else the endings."""
    (old_stem, _, old_end), (new_stem, _, new_end) = old.rpartition("."), new.rpartition(".")
    if old_stem and old_stem == new_stem:
        return f"*.{old_end}", f"*.{new_end}"
    olds, news = old.split("/"), new.split("/")
    if olds[-1] != news[-1]:
        return old, new
    while olds and news and olds[-1] == news[-1]:
        del olds[-1], news[-1]
    return "/".join(olds or ".") + "/", "/".join(news or ".") + "/"
