"""Folds one substitution made many times. A line with any other difference stays to be read."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import chain, pairwise

from ..cancel import CancelToken
from ..wording import clipped, count
from .blocks.copies import is_long_enough
from .blocks.shifts import Shift, indent_shift
from .layout import TokensOf, any_in_string
from .result import (
    SIDES,
    Fold,
    FoldedFile,
    Line,
    Piece,
    and_more_places,
    is_unfolded,
    place_of,
    take,
    texts_of,
)
from .substituted import Stretch, rewrapped
from .substitution import Options, Substitution, explanations, substitute
from .tokens import indentation, indentation_is_free
from .whole_lines import alike, whole_rests

MIN_LINES = 3
MIN_LINES_OF_SIGNS = 10
"""A few like changes to an operator or a number are more often several decisions than one."""

_ROUNDS = 3
_LOOK_AHEAD = 30
_MIN_LIKENESS = 50
_MAX_LINE = 1_000
_MAX_SHOWN = 60
_MAX_KNOWN = 50
_OPERATOR = re.compile(r"[-+*/%&|^<>=!]+")
_LETTER = re.compile(r"[^\W\d_]")


def fold_repeats(
    files: Sequence[FoldedFile],
    places: Sequence[Piece],
    shifted: Mapping[Line, Shift],
    source: Container[int],
    tokens_of: TokensOf,
    cancel: CancelToken,
) -> list[Fold]:
    """Lines are paired only within one of `places`, and in order, so that none can move unseen.

    In the `source` files, whose tokens are known, a line's layout may change as well. `shifted`
    has the lines that must change their depth as their moved block does, or be read.
    """

    def keeps_depth(piece: Piece) -> bool:
        found = indent_shift(*texts_of(files, piece))
        expected = {shifted.get(line, ("", "")) for line in piece.lines()}
        if expected == {found} and not any(found):
            return True
        return (
            piece.old_file in source
            and piece.new_file in source
            and (expected == {found} or indentation_is_free(files[piece.new_file].diff.name))
            and not any_in_string(tokens_of, piece.lines())
        )

    stretches = [*_stretches(files, places)]
    pairs: list[tuple[Piece, list[list[Options]]]] = []
    counts = Counter[Substitution]()
    for piece in (piece for stretch in stretches for piece in _pairs(files, stretch)):
        cancel.check()
        old, new = texts_of(files, piece)
        if max(len(old), len(new)) <= _MAX_LINE and keeps_depth(piece):
            ways = explanations(indentation(new) + old.lstrip(" \t"), new)
            pairs.append((piece, ways))
            counts.update({option for way in ways for options in way for option in options})
    # Nearly all options occur once, and are not worth classifying.
    common = {option: n for option, n in counts.items() if n > 1 and n >= _needed(option)}
    pieces = [*_unrivalled(files, _explained(files, pairs, common, cancel))]
    in_source = (
        stretch
        for stretch in stretches
        if stretch.old_file in source and stretch.new_file in source
        if not any(Line(stretch.new_file, "new", at) in shifted for at in stretch.new)
        if not any(Line(stretch.old_file, "old", at) in shifted for at in stretch.old)
    )
    pieces += rewrapped(files, [*_between(in_source, pieces)], commonest(pieces), tokens_of, cancel)
    folds = _folds(files, sorted(pieces, key=lambda piece: (piece.new_file, piece.new.start)))
    pairs_made = {(p.new_file, p.new.start): p for fold in folds for p in fold.pieces}
    rests = [*whole_rests(files, places, pairs_made, shifted)]
    return folds + _folds(files, [*alike(files, rests, _needed, source, tokens_of)])


def commonest(pieces: Iterable[Piece]) -> list[Substitution]:
    """Of the substitutions of names within a line."""
    made = Counter(s for piece in pieces for s in piece.substitutions if _is_within_a_line(s))
    return [substitution for substitution, _ in made.most_common(_MAX_KNOWN)]


def _explained(
    files: Sequence[FoldedFile],
    pairs: Sequence[tuple[Piece, list[list[Options]]]],
    common: dict[Substitution, int],
    cancel: CancelToken,
) -> list[Piece]:
    """A substitution that could serve many lines may end up with few. Those get another try."""
    chosen: dict[Piece, tuple[Substitution, ...]] = {}
    waiting = pairs
    for _ in range(_ROUNDS):
        for piece, ways in waiting:
            cancel.check()
            found = (_choose(way, common, *texts_of(files, piece)) for way in ways)
            chosen[piece] = next(filter(None, found), ()) or chosen.get(piece, ())
        used = Counter(chain.from_iterable(chosen.values()))
        rare = {s for s, n in used.items() if n < _needed(s)}
        common = {s: n for s, n in common.items() if s not in rare}
        waiting = [pair for pair in pairs if not rare.isdisjoint(chosen[pair[0]])]
    return [piece._replace(substitutions=found) for piece, found in chosen.items() if found]


def _unrivalled(files: Sequence[FoldedFile], pieces: Sequence[Piece]) -> Iterator[Piece]:
    """Not `f(a, x)` where other lines got `f(x, a)`, however many calls did get `x` at the end."""
    used = Counter(s for piece in pieces for s in piece.substitutions)
    nets = {substitution: substitution.net for substitution in used}
    rivals: dict[object, list[Substitution]] = defaultdict(list)
    for substitution, _ in used.most_common():
        if _LETTER.search(substitution.old) and "," in chain(*nets[substitution]):
            rivals[nets[substitution]].append(substitution)
    for piece in pieces:
        old, own = texts_of(files, piece)[0], piece.substitutions
        others = ((s, r) for s in own for r in rivals[nets[s]][:_MAX_KNOWN] if r not in own)
        if all(substitute(old, [rival]) in (old, substitute(old, [s])) for s, rival in others):
            yield piece


def _needed(substitution: Substitution) -> int:
    if not _LETTER.search(substitution.old + substitution.new) or _swaps_operators(substitution):
        return MIN_LINES_OF_SIGNS
    return 2 if _is_long_rewrite(substitution) else MIN_LINES


def _swaps_operators(substitution: Substitution) -> bool:
    """The name beside it does not make `err != nil` to `err == nil` a rename."""
    old, new = (_OPERATOR.sub("?", text) for text in substitution[:2])
    return old == new


def _is_long_rewrite(substitution: Substitution) -> bool:
    """As for a copy: so many lines are not rewritten alike by chance."""
    old, new, *_ = substitution
    return old.endswith("\n") and bool(new) and is_long_enough((old + new).splitlines())


def _is_within_a_line(substitution: Substitution) -> bool:
    old, new, *_ = substitution
    return bool(old) and _needed(substitution) == MIN_LINES and "\n" not in old + new


def _stretches(files: Sequence[FoldedFile], places: Sequence[Piece]) -> Iterator[Stretch]:
    # A move's edits also lie in the files' own runs, and must not pair with lines outside it.
    used: set[Line] = set()
    for place in places:
        free = [n for n in place.lines() if is_unfolded(files, n) and n not in used]
        used.update(free)
        olds, news = ([n.at for n in free if n.side == side] for side in SIDES)
        if olds and news:
            yield Stretch(place.old_file, olds, place.new_file, news)


def _pairs(files: Sequence[FoldedFile], stretch: Stretch) -> Iterator[Piece]:
    old_file, olds, new_file, news = stretch
    before = [files[old_file].diff.old_lines[n][:_MAX_LINE].strip() for n in olds]
    after = [files[new_file].diff.new_lines[n][:_MAX_LINE].strip() for n in news]
    for i, j in _align(before, after):
        yield Piece(old_file, range(olds[i], olds[i] + 1), new_file, range(news[j], news[j] + 1))


def _between(stretches: Iterable[Stretch], pairs: Sequence[Piece]) -> Iterator[Stretch]:
    """What the pairs leave of the stretches, cut so that nothing can hop over a pair."""
    old_of = {(piece.new_file, piece.new.start): piece.old.start for piece in pairs}
    for old_file, olds, new_file, news in stretches:
        cuts = [
            (bisect_left(olds, old_of[new_file, n]), j)
            for j, n in enumerate(news)
            if (new_file, n) in old_of
        ]
        for (i, j), (next_i, next_j) in pairwise([(-1, -1), *cuts, (len(olds), len(news))]):
            if next_i > i + 1 and next_j > j + 1:
                yield Stretch(old_file, olds[i + 1 : next_i], new_file, news[j + 1 : next_j])


def _align(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Walks down both sides, and skips ahead only to two lines that are each other's best."""
    from rapidfuzz import fuzz, process

    def best(line: str, others: Sequence[str], start: int) -> int:
        ahead = others[start : start + _LOOK_AHEAD]
        found = process.extractOne(line, ahead, scorer=fuzz.ratio, score_cutoff=_MIN_LIKENESS)
        return start + (found[2] if found else 0)

    i = j = 0
    while i < len(old) and j < len(new):
        if (later := best(old[i], new, j)) > j and best(new[later], old, i) == i:
            j = later
        elif (later := best(new[j], old, i)) > i and best(old[later], new, j) == j:
            i = later
        yield i, j
        i, j = i + 1, j + 1


def _choose(
    way: list[Options], common: dict[Substitution, int], old: str, new: str
) -> tuple[Substitution, ...]:
    """The commonest substitutions that make exactly the new line but for its depth, or none."""
    chosen: dict[Substitution, None] = {}
    for options in way:
        ranked = sorted(filter(common.__contains__, options), key=common.__getitem__, reverse=True)
        fitting = (s for s in ranked if len([*s.places(old)]) == sum(s in edit for edit in way))
        if not (substitution := next(fitting, None)):
            return ()
        chosen[substitution] = None
    made = substitute(old, chosen) or ""
    return tuple(chosen) if made.lstrip(" \t") == new.lstrip(" \t") else ()


def _folds(files: Sequence[FoldedFile], pieces: list[Piece]) -> list[Fold]:
    """A fold for each substitution, or for several that always come together."""
    while True:
        users: dict[Substitution, list[Piece]] = defaultdict(list)
        for piece in pieces:
            for substitution in piece.substitutions:
                users[substitution].append(piece)
        if not (rare := {s for s, used in users.items() if len(used) < _needed(s)}):
            break
        pieces = [piece for piece in pieces if rare.isdisjoint(piece.substitutions)]
    together: dict[tuple[Piece, ...], list[Substitution]] = defaultdict(list)
    for substitution, used in users.items():
        together[tuple(used)].append(substitution)
    folds: list[Fold] = []
    for used in sorted(together, key=len):
        substitutions = together[used]
        if _is_long_rewrite(substitutions[0]):
            folds.append(_rewritten_again(files, used))
            continue
        times = sum(len([*substitutions[0].places(texts_of(files, p)[0])]) or 1 for p in used)
        spread = count(len({piece.new_file for piece in used}), "file")
        summary = f"{' and '.join(map(_describe, substitutions))}, {times:,} times in {spread}"
        example = min(used, key=lambda piece: (len(piece.substitutions), len([*piece.lines()])))
        folds.append(Fold("repeated", summary, take(files, used), used, tuple(example.lines())))
    return folds[::-1]


def _rewritten_again(files: Sequence[FoldedFile], pieces: tuple[Piece, ...]) -> Fold:
    """The first is new work, and so stays to be read where it is."""
    first, second = (Line(piece.new_file, "new", piece.new.start) for piece in pieces[:2])
    lines = take(files, pieces[1:])
    more = and_more_places(len(pieces) - 2)
    summary = f"{count(len(lines), 'line')} changed at {place_of(files, second)}{more}"
    return Fold("repeated", f"{summary}, as at {place_of(files, first, second)}", lines, pieces)


def _describe(substitution: Substitution) -> str:
    if substitution[:2] in (("\r", ""), ("\n", "\r\n")):
        return "CRLF → LF" if substitution.old == "\r" else "LF → CRLF"
    old, new = _shown(substitution.old), _shown(substitution.new)
    if substitution.at_start:
        return f"{new} put at a line's start"
    if substitution.old in ("\n", "\r\n") and substitution.new.endswith(substitution.old):
        return f"{new} put at a line's end"
    return f"{old} → {new}" if old and new else f"{old} removed" if old else f"{new} added"


def _shown(text: str) -> str:
    if text.endswith("\n") and text.strip():
        text = " ".join(text.split())
    text = clipped(re.sub(r"\r?\n", "↵", text), _MAX_SHOWN)
    return text if re.fullmatch(r"[\w./-]*\w|", text) else f"“{text}”"
