"""Finds the same lines added, removed or rewritten in many places."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Container, Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise

from .blocks.moves import says_something
from .layout import TokensOf, any_in_string
from .result import FoldedFile, Line, Piece, is_unfolded, texts_of
from .substitution import Substitution
from .tokens import indentation, indentation_is_free

_Neighbours = tuple[tuple[Substitution, ...], tuple[Substitution, ...]]
"""What was made in the folded lines just above and just below."""


def whole_rests(
    files: Sequence[FoldedFile],
    places: Sequence[Piece],
    pairs: Mapping[tuple[int, int], Piece],
    left_out: Collection[Line],
) -> Iterator[tuple[Piece, _Neighbours]]:
    """The places' parts between the folded `pairs`, where no other fold has taken a line."""
    seen = {*left_out}
    for old_file, old, new_file, new, _ in places:
        found = filter(None, (pairs.get((new_file, at)) for at in new))
        top, bottom = (
            Piece(old_file, range(i, i), new_file, range(j, j))
            for i, j in ((old.start, new.start), (old.stop, new.stop))
        )
        cuts = (pair for pair in found if pair.old_file == old_file and pair.old.start in old)
        for above, below in pairwise([top, *cuts, bottom]):
            olds = range(above.old.stop, below.old.start)
            rest = Piece(old_file, olds, new_file, range(above.new.stop, below.new.start))
            lines = [*rest.lines()]
            if lines and seen.isdisjoint(lines) and all(is_unfolded(files, n) for n in lines):
                seen.update(lines)
                yield rest, (above.substitutions, below.substitutions)


def alike(
    files: Sequence[FoldedFile],
    rests: Sequence[tuple[Piece, _Neighbours]],
    needed: Callable[[Substitution], int],
    source: Container[int],
    tokens_of: TokensOf,
) -> Iterator[Piece]:
    """Those that are made in as many places as are `needed`, at any depth that means nothing.

    They must have the same neighbours too, or they could change places with one unseen, and
    stand alike among the blocks around them, or they could leave one.
    """

    @cache
    def folded_in(index: int) -> set[int]:
        file = files[index]
        changed = (at for run in file.runs() for at in run.new if at not in file.unfolded["new"])
        return {at for at in changed if says_something(file.text("new")[at])}

    by_words: dict[tuple[object, _Neighbours], list[Piece]] = defaultdict(list)
    for piece, neighbours in rests:
        old, new = (tuple(text.split()) for text in texts_of(files, piece))
        # Among lines that moved or were laid out anew, nothing else says where it was added.
        is_adrift = not (old or any(neighbours)) and not folded_in(piece.new_file).isdisjoint(
            (piece.new.start - 1, piece.new.stop)
        )
        if old != new and not is_adrift:
            by_words[(old, new, _standing(files, piece)), neighbours].append(piece)
    for (_, neighbours), pieces in by_words.items():
        if len(pieces) < 2:
            continue
        edits: list[Substitution] = []
        for piece in pieces:
            old, new = texts_of(files, piece)
            # A lone `return nil` at several depths is several decisions.
            is_lone = not any(neighbours) and (old + new).count("\n") < 2
            if not is_lone and _has_free_depth(files, piece, source, tokens_of):
                old, new = textwrap.dedent(old), textwrap.dedent(new)
            edits.append(Substitution(old, new))
        counts = Counter(edits)
        for piece, edit in zip(pieces, edits, strict=True):
            if counts[edit] >= needed(edit):
                yield piece._replace(substitutions=(edit,))


def _standing(files: Sequence[FoldedFile], piece: Piece) -> tuple[bool, ...]:
    """Whether the new lines open a block, follow the end of one, and precede a deeper line."""
    file, new = files[piece.new_file], piece.new
    text = file.text("new")
    own = [indentation(text[at]) for at in new if text[at].strip()]
    if not own or indentation_is_free(file.diff.name):
        return ()
    above, below = (
        next((text[at] for at in lines if text[at].strip()), "")
        for lines in (reversed(range(new.start)), range(new.stop, len(text)))
    )
    return above.rstrip().endswith(":"), indentation(above) > own[0], indentation(below) > own[-1]


def _has_free_depth(
    files: Sequence[FoldedFile], piece: Piece, source: Container[int], tokens_of: TokensOf
) -> bool:
    ends = piece.old_file, piece.new_file
    is_free = all(n in source and indentation_is_free(files[n].diff.name) for n in ends)
    return is_free and not any_in_string(tokens_of, piece.lines())
