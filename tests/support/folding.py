"""Folds files given as text, and replays the result with rules written apart from the engine's."""

import re
from pathlib import Path

from sayso.workspace.cancel import CancelToken
from sayso.workspace.changeset import Change, Changeset, File
from sayso.workspace.diff import diff_changeset
from sayso.workspace.folds import fold_diffs
from sayso.workspace.git.objects import HeldBlobs

ROOT = Path("/project")


def changes(before, after):
    """Each maps a name to text or bytes. Gives the diffs, and their blobs."""
    blobs = HeldBlobs()

    def entry(content):
        data = content.encode() if isinstance(content, str) else content
        return None if data is None else File(blobs.put(data), 0o644)

    names = {**before, **after}
    found = (Change(f"{ROOT}/{n}", entry(before.get(n)), entry(after.get(n))) for n in names)
    return diff_changeset(Changeset.of(found), blobs, ROOT), blobs


def fold(before, after, **options):
    return fold_diffs(*changes(before, after), CancelToken(), **options)


def to_read(folded):
    marks = {"old": "-", "new": "+"}
    return [marks[line.side] + folded.text(line).rstrip("\n") for line in folded.to_read]


def summaries(folded):
    return [f"{fold.kind}: {fold.summary}" for fold in folded.folds]


def replay(folded):
    """By name, the text after the change, made from the text before it.

    Of the new text it is told only the lines to read, generated files, and layout's white space
    and last commas.
    """
    made = {}
    made.update({(n.file, n.at): folded.text(n) for n in folded.to_read if n.side == "new"})
    for fold in sorted(folded.folds, key=lambda fold: fold.kind == "copied"):
        for piece in fold.pieces:
            old = [folded.files[piece.old_file].diff.old_lines[at] for at in piece.old]
            new = [folded.files[piece.new_file].diff.new_lines[at] for at in piece.new]
            if fold.kind == "copied":
                old = _original(folded, fold.origin, made, len(piece.old or piece.new))
            if fold.kind == "imports":
                old = [t for file in folded.files for t in file.diff.old_lines if t in new][:1]
            first = folded.files[piece.new_file].text("new" if new else "old")[:1]
            lines = _apply(fold, piece, old, new, "\r\n" if "\r\n" in "".join(first) else "\n")
            if fold.kind == "copied" and piece.old:
                assert lines == [folded.text(line) for line in piece.lines()]
                continue
            made.update(zip(((piece.new_file, at) for at in piece.new), lines, strict=True))
    gone = {*folded.to_read, *(line for fold in folded.folds for line in fold.lines)}
    texts = {}
    for index, file in enumerate(folded.files):
        covered = {n.at for n in gone if n.file == index and n.side == "new"}
        old = enumerate(file.diff.old_lines)
        kept = [line for at, line in old if (index, "old", at) not in gone][::-1]
        size = len(kept) + len(covered)
        lines = (made[index, at] if at in covered else kept.pop() for at in range(size))
        texts[file.diff.name] = "".join(lines)
    return texts


def _original(folded, origin, made, size):
    span = range(origin.at, origin.at + size)
    if origin.side == "new":
        return [made[origin.file, at] for at in span]
    return [folded.files[origin.file].diff.old_lines[at] for at in span]


def _apply(fold, piece, old, new, end):
    if fold.kind == "generated":
        return new
    if fold.kind == "layout":
        return _laid_out("".join(old), new)
    if fold.kind == "repeated":
        whole, *others = piece.substitutions
        if not others and whole.old.endswith("\n") and whole.old.split() == "".join(old).split():
            return _laid_out(whole.new, new)
        text = _substitute("".join(old), piece.substitutions)
        return _laid_out(text, new)
    gone, come = fold.indent
    lines = [come + line.removeprefix(gone) if line.strip() else line for line in old]
    return lines if lines == new else [re.sub(r"\r?\n", end, line) for line in lines]


def _laid_out(text, lines):
    """The text with the white space of `lines`, and with the commas that end them."""
    ink, made = "".join(text.split()), []
    at = 0
    for line in lines:
        out = ""
        for n, sign in enumerate(line):
            if sign != "," and ink[at : at + 1] == "," and sign in ")]}":
                at += 1
            if sign.isspace() or (sign == "," != ink[at : at + 1] and _ends_line(line[n + 1 :])):
                out += sign
            else:
                out, at = out + ink[at], at + 1
        made.append(out)
    assert ink[at:] in ("", ",")
    return made


def _ends_line(rest):
    return not rest.strip() or rest.lstrip().startswith(("#", "//", "/*"))


def _substitute(text, substitutions):
    edge = r"(?:(?<!\w)|(?!\w))"
    if starts := "".join(s.new for s in substitutions if s.at_start):
        rest = [s for s in substitutions if not s.at_start]
        return starts + (_substitute(text, rest) if rest else text)
    patterns = (
        f"({re.escape(s.old)})" if s.in_words else f"({edge}{re.escape(s.old)}{edge})"
        for s in substitutions
    )
    return re.sub("|".join(patterns), lambda found: substitutions[found.lastindex - 1].new, text)
