"""Folds imports that only follow their names' uses, as when code moves between files.

A removed import's names were used in its file, and no longer occur there. An added import's names
are new to its file and used in it, and the same line already imports them in another changed file.
So an import from a new place is always read, and so is one that is there for its side effects.
So is one whose name is in a moved or copied block, and does not mean the same at both its ends.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from ..cancel import CancelToken
from ..wording import count
from .layout import TokensOf
from .result import SIDES, Fold, FoldedFile, Line, Piece, Side, take

MIN_LINES = 3

_FORMS = {
    "py pyi": r"(?:from (?P<source>[\w.]+) )?import (?P<names>[\w, ]+)",
    "js mjs jsx ts mts tsx": r"import (?P<names>[\w$,{}* ]+) from ['\"](?P<source>[^'\"]+)['\"];?",
    "java kt": r"import (?:static )?(?P<source>[\w.]+)\.(?P<names>\w+);?",
    "rs": r"use (?P<source>[\w:]+)::(?P<names>\w+|\{[\w, ]+\});",
    "go": r'(?:import |\t)"(?P<source>(?:[\w.-]+/)*(?P<names>\w+))"',
}
_BY_SUFFIX = {suffix: re.compile(form) for key, form in _FORMS.items() for suffix in key.split()}
_NAME = re.compile(r"(?<![\w$])([\w$]++) *+(?:[,}]|$)")
_WORD = re.compile(r"[\w$]+")
_BRACKET = re.compile(r"(?:import \(|\))\s*")
_RELATIVE = re.compile(r"\.|(?:self|super)\b")


class _Import(NamedTuple):
    names: list[str]
    source: tuple[object, ...]
    """Equal for two imports that give a name the same meaning."""
    order: tuple[bool, str, str]
    """As most formatters sort it."""
    meaning: tuple[str, str]
    """Its text, and where its file lies if what it imports depends on that."""


_Text = tuple[int, Side]


def fold_imports(
    files: Sequence[FoldedFile],
    whole: Sequence[int],
    blocks: Sequence[Fold],
    tokens_of: TokensOf,
    cancel: CancelToken,
) -> list[Fold]:
    """`whole` has the files whose text is all known, and is not generated.

    `blocks` has the moves and copies.
    """
    sides = [*product(whole, SIDES)]
    if not any(_imports(files[n], side, files[n].unfolded[side]) for n, side in sides):
        return []
    found: dict[_Text, dict[int, _Import]] = {}
    for index, side in sides:
        cancel.check()
        found[index, side] = _imports(files[index], side, range(len(files[index].text(side))))
    known = [each for index in whole for each in found[index, "old"].values()]
    meanings = {each.meaning for each in known}
    sources: dict[str, set[object]] = defaultdict(set)
    for each in known:
        for name in each.names:
            sources[name].add(each.source)
    rebound = _rebound(files, blocks, found)
    lines: list[Line] = []
    for (index, side), imports in found.items():
        cancel.check()
        file = files[index]
        changed = sorted(imports.keys() & file.unfolded[side])
        # What a package imports is also what it offers.
        if not changed or file.name(side).endswith(("__init__.py", "__init__.pyi")):
            continue
        tokens = tokens_of(index, side)
        used = {
            token for at, row in enumerate(tokens.by_line) if at not in imports for token in row
        }
        used -= {*_WORD.findall("".join(file.text("new" if side == "old" else "old")))}
        used -= rebound[index, side]
        for at in changed:
            names, meaning = imports[at].names, imports[at].meaning
            # A name that the changed files import from two places may have changed its meaning.
            is_known = meaning in meanings and all(len(sources[name]) == 1 for name in names)
            is_plain = side == "old" or (is_known and _is_in_order(file, imports, at))
            if is_plain and used.issuperset(names) and at not in tokens.in_string:
                lines.append(Line(index, side, at))
    return [_fold(files, lines)] if len(lines) >= MIN_LINES else []


def imports_for(file: FoldedFile, imports: Iterable[int], uses: Iterable[int]) -> list[int]:
    """Those of the old lines `imports` whose names are on the old lines `uses`."""
    words = {word for at in uses for word in _WORD.findall(file.diff.old_lines[at])}
    return [at for at, each in _imports(file, "old", imports).items() if words & {*each.names}]


def _rebound(
    files: Sequence[FoldedFile], blocks: Sequence[Fold], found: Mapping[_Text, dict[int, _Import]]
) -> dict[_Text, set[str]]:
    """The names that a block takes along, and that its two files do not import alike."""
    sources: dict[_Text, dict[str, object]] = defaultdict(dict)
    for text, imports in found.items():
        sources[text] = {name: each.source for each in imports.values() for name in each.names}
    rebound: dict[_Text, set[str]] = defaultdict(set)
    for start, end, lines in _carried(files, blocks):
        words = {*_WORD.findall("".join(lines))}
        names = {word for word in words if sources[start].get(word) != sources[end].get(word)}
        rebound[start] |= names
        rebound[end] |= names
    return rebound


def _carried(
    files: Sequence[FoldedFile], blocks: Sequence[Fold]
) -> Iterator[tuple[_Text, _Text, Sequence[str]]]:
    """Where some lines come from, where they go, and their text there."""
    for block in blocks:
        for old_file, _, new_file, new, _ in (*block.pieces, *block.edits):
            start = (block.origin.file, block.origin.side) if block.origin else (old_file, "old")
            yield start, (new_file, "new"), files[new_file].text("new")[new.start : new.stop]


def _imports(file: FoldedFile, side: Side, lines: Iterable[int]) -> dict[int, _Import]:
    """Those among `lines` that take one line, at the top level."""
    folder, _, name = file.name(side).rpartition("/")
    suffix, texts = name.rpartition(".")[2], file.text(side)
    if not (form := _BY_SUFFIX.get(suffix)):
        return {}
    place = file.name(side) if suffix == "rs" else folder  # Each Rust file is a module.
    imports: dict[int, _Import] = {}
    for at in lines:
        text = texts[at].rstrip()
        found = form.fullmatch(text)
        if not found or (suffix == "rs" and _has_attribute(texts, at)):
            continue
        if names := _NAME.findall(found["names"]):
            module = found["source"] or ""
            base = place if _RELATIVE.match(module) else ""
            # In JavaScript, `import a` and `import {a}` are two things.
            source = module, base, text * (" as " in text), suffix != "rs" and "{" in text
            order = text.startswith("from"), module, text
            imports[at] = _Import(names, source, order, (texts[at], base))
    return imports


def _has_attribute(texts: Sequence[str], at: int) -> bool:
    """A `#[cfg(test)]` holds for the next item, whichever that has become."""
    above = (texts[n].strip() for n in reversed(range(at)))
    code = next((text for text in above if text and not text.startswith("//")), "")
    return code.startswith("#[") or code == ")]"


def _is_in_order(file: FoldedFile, imports: dict[int, _Import], at: int) -> bool:
    """Whether it stands among imports, sorted. Else it could change places with a line unseen."""
    text = file.diff.new_lines
    for other in (n for n in (at - 1, at + 1) if 0 <= n < len(text)):
        if other in imports:
            if imports[min(at, other)].order > imports[max(at, other)].order:
                return False
        elif other in file.unfolded["new"]:
            continue  # It is read, with this line beside it.
        elif text[other].strip() and not _BRACKET.fullmatch(text[other]):
            return False
    return any(n in imports for n in (at - 2, at - 1, at + 1, at + 2))


def _fold(files: Sequence[FoldedFile], lines: Sequence[Line]) -> Fold:
    pieces = tuple(map(Piece.of, lines))
    spread = count(len({line.file for line in lines}), "file")
    summary = f"{count(len(lines), 'import')} that came or went with their uses, in {spread}"
    return Fold("imports", summary, take(files, pieces), pieces, (lines[0],))
