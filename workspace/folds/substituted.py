"""Finds lines that a known substitution explains but for their layout, or their place."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from ..cancel import CancelToken
from ..diff import LineChange
from .blocks.moves import fold_moves, says_something
from .layout import WINDOW, TokensOf, equal_lines, may_overlap
from .result import Fold, FoldedFile, Piece, give_back
from .substitution import Substitution, substitute
from .tokens import tokenize


class Stretch(NamedTuple):
    """Old and new lines to read that stand in each other's place, in order."""

    old_file: int
    old: Sequence[int]
    new_file: int
    new: Sequence[int]


def rewrapped(
    files: Sequence[FoldedFile],
    stretches: Sequence[Stretch],
    known: Sequence[Substitution],
    tokens_of: TokensOf,
    cancel: CancelToken,
) -> Iterator[Piece]:
    """Makes the `known` substitutions in the old text, and then compares tokens as for layout."""
    changed: dict[int, dict[int, str]] = defaultdict(dict)
    promising: dict[int, list[tuple[Stretch, list[Substitution]]]] = defaultdict(list)
    for stretch in stretches:
        cancel.check()
        old = [files[stretch.old_file].diff.old_lines[at] for at in stretch.old]
        new = [files[stretch.new_file].diff.new_lines[at] for at in stretch.new]
        if max(len(old), len(new)) > WINDOW or not (made := _made(known, old, new)):
            continue
        lines = [substitute(line, made) or line for line in old]
        if may_overlap(lines, new):
            changed[stretch.old_file].update(zip(stretch.old, lines, strict=True))
            promising[stretch.old_file].append((stretch, made))
    for index, found in promising.items():
        cancel.check()
        text = files[index].diff.old_lines
        lines = [changed[index].get(at, line) for at, line in enumerate(text)]
        tokens = tokenize(files[index].old_name, lines).by_line
        for (_, olds, new_file, news), made in found:
            run = LineChange(range(olds[0], olds[-1] + 1), range(news[0], news[-1] + 1))
            for same in equal_lines(run, tokens, tokens_of(new_file, "new").by_line):
                old, new = same.old, same.new
                before = "".join(text[old.start : old.stop])
                used = tuple(s for s in made if [*s.places(before)])
                whole = substitute(before, used) == "".join(lines[old.start : old.stop])
                if used and whole and {*old} <= {*olds} and {*new} <= {*news}:
                    yield Piece(index, old, new_file, new, used)


def _made(
    known: Sequence[Substitution], old: Sequence[str], new: Sequence[str]
) -> list[Substitution]:
    """Those that seem to have been made here, and that do not overlap."""
    before, after = "".join(old), "".join("".join(new).split())
    made: list[Substitution] = []
    for each in known:
        gone, come = ("".join(text.split()) for text in each[:2])
        if each.old in before and come in after and (gone in come or gone not in after):
            made += [each] if substitute(before, [*made, each]) not in (None, before) else []
    return made


def substituted_moves(
    files: Sequence[FoldedFile],
    known: Sequence[Substitution],
    earlier: Sequence[Fold],
    tokens_of: TokensOf,
    cancel: CancelToken,
) -> Iterator[Fold]:
    """Blocks with too few unchanged lines to be found until the `known` substitutions are made.

    That only pairs the lines. Each that differs is an edit of its move, and has yet to fold.
    """
    added = {file.text("new")[at].strip() for file in files for at in file.unfolded["new"]}
    guessed: list[FoldedFile] = []
    for file in files:
        cancel.check()
        lines = [*file.text("old")]
        for at in file.unfolded["old"]:
            lines[at] = _guess(lines[at], known, added)
        guessed.append(replace(file, diff=replace(file.diff, old_lines=lines)))
    for move in fold_moves(guessed, tokens_of, cancel, earlier=earlier, guessed=True):
        source = move.pieces[0].old_file
        old, guess = files[source].text("old"), guessed[source].text("old")
        parts: dict[bool, list[Piece]] = {True: [], False: []}
        for piece in move.pieces:
            done = 0
            for is_same, run in groupby(old[at] == guess[at] for at in piece.old):
                span = slice(done, done := done + len([*run]))
                parts[is_same].append(piece._replace(old=piece.old[span], new=piece.new[span]))
        edits = parts[False]
        differing = {line for edit in edits for line in edit.lines()}
        give_back(files, differing)
        # A fold's first piece says where it is, even one without lines.
        pieces = parts[True] or [edits[0]._replace(old=edits[0].old[:0], new=edits[0].new[:0])]
        lines = (line for line in move.lines if line not in differing)
        yield replace(move, lines=(*lines,), pieces=(*pieces,), edits=(*move.edits, *edits))


def _guess(line: str, known: Sequence[Substitution], added: Container[str]) -> str:
    """What the substitutions make of a line, if that was added anywhere."""
    fitting = [each for each in known if each.old in line]
    guesses = (substitute(line, made) for made in (fitting, *([each] for each in fitting)))
    telling = filter(says_something, filter(None, guesses))
    return next((guess for guess in telling if guess.strip() in added), line)
