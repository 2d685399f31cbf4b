"""list_dir, glob and grep: files by folder, by name and by content."""

import heapq
import os
import re
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from ...agent.calls.tool import Result, ToolContext, tool
from ...workspace.errors import SaysoError
from ...workspace.files.patterns import LinePattern, compile_glob
from ...workspace.files.search.lines import FoundLine, search
from ...workspace.files.textfile import NotText, utf8_blocks
from ...workspace.files.walk import Walk, visible_entries
from ...workspace.wording import count
from .messages import existing, quoted, size

MAX_ENTRIES = 500

MAX_FILES = 200
MAX_MATCHES = 200
MAX_CHARACTERS = 30_000
MAX_CONTEXT = 200

_Lines = Annotated[int, Field(ge=0, le=MAX_CONTEXT)]
_Count = Annotated[int, Field(ge=0)]

_FIXED_FOLDERS = re.compile(r"(?!!)(?:[^*?\[{\\/]*/)+")
_BETWEEN_GLOBS = re.compile(r"[, ]++(?![^{]*\})")
_GREPS_OWN = re.compile(r"\\[|<>]")
_IGNORED = "Ignored files are left out unless path names them."


@tool("read")
def list_dir(context: ToolContext, path: str = ".") -> Result:
    """List a folder: folders end in /, files show their size, links their target."""
    folder = _existing_folder(path, context)
    total = 0

    def entries() -> Iterator[os.DirEntry[str]]:
        nonlocal total
        for entry in visible_entries(context.files, folder):
            context.cancel.check()
            total += 1
            yield entry

    rows = [_describe(entry) for entry in heapq.nsmallest(MAX_ENTRIES, entries(), key=_order)]
    if total > len(rows):
        rows.append(f"[{total - len(rows):,} more. Use glob to pick among them.]")
    return Result("\n".join(rows) or "The folder is empty.", count(total, "entry", "entries"))


def _existing_folder(name: str, context: ToolContext) -> Path:
    folder = existing(name, context)
    if not context.files.tree.locate(folder).is_dir():
        raise SaysoError(f"{context.files.name(folder)} is not a folder.")
    return folder


def _order(entry: os.DirEntry[str]) -> tuple[bool, str, str]:
    return not entry.is_dir(follow_symlinks=False), entry.name.casefold(), entry.name


def _describe(entry: os.DirEntry[str]) -> str:
    name = quoted(entry.name)
    try:
        if entry.is_symlink():
            return f"{name} -> {quoted(os.readlink(entry))}"
        if entry.is_dir():
            return f"{name}/"
        return f"{name} ({size(entry.stat().st_size) if entry.is_file() else 'special file'})"
    except OSError:
        return f"{name} (unreadable)"


@tool("read")
def glob(
    pattern: str,
    context: ToolContext,
    path: str = ".",
    offset: _Count = 0,
    limit: SkipJsonSchema[_Count] = 0,
) -> Result:
    """Find files by name, such as *.py (any depth) or src/**/*.{ts,tsx}. Skips ignored files."""
    files = context.files
    root = _existing_folder(path, context)
    pattern = _one_glob(pattern)
    # Starting at the folders that the pattern spells out also lets it be absolute.
    if fixed := _FIXED_FOLDERS.match(pattern):
        start = fixed[0] if pattern.startswith(("/", "~/")) else f"{root}/{fixed[0]}"
        root, pattern = _existing_folder(start, context), "/" + pattern[fixed.end() :]
    walk = Walk(files, context.cancel)
    found = walk.below(root, compile_glob(pattern), glob=pattern)
    return _show_files((quoted(files.name(file.path)) for file in found), offset, limit, walk)


def _one_glob(text: str) -> str:
    """Elsewhere `*.py,*.ts` is two globs, and `!tests` leaves out the folders of that name."""
    globs = _BETWEEN_GLOBS.split(text) if len(text) < 1000 else []
    if len(globs) > 1 and all("*" in each for each in globs):
        if len({each[0] == "!" for each in globs}) > 1:
            raise SaysoError("Globs cannot mix ! with others. Narrow the search with path.")
        return "!" * (text[0] == "!") + "{" + ",".join(each.lstrip("!") for each in globs) + "}"
    if folder := re.fullmatch(r"!(?:\*\*/)?([^*/]+)/?", text):
        return f"!{{{folder[1]},**/{folder[1]}/**}}"
    return text


@tool("read")
def grep(
    pattern: str,
    context: ToolContext,
    path: str = ".",
    glob: str = "",
    around: Annotated[_Lines, Field(alias="context")] = 0,
    ignore_case: bool = False,
    output_mode: Literal["content", "files_with_matches", "count"] = "content",
    offset: _Count = 0,
    # For the models that know these from elsewhere. They are not worth a place in each request.
    limit: SkipJsonSchema[_Count] = 0,
    before: SkipJsonSchema[_Lines | None] = None,
    after: SkipJsonSchema[_Lines | None] = None,
) -> Result:
    """Search files for lines that match a regular expression (RE2). glob picks files; context adds
    lines around each match. Skips ignored and binary files."""
    if "\n" in pattern or re.search(r"(?<![\\^])\\n(?![^\[]*\])", pattern):
        raise SaysoError("A pattern matches within one line. Use context to see the lines around.")
    pattern = "(?i)" * ignore_case + pattern
    expression, files = LinePattern(pattern), context.files
    root = existing(path, context)
    glob = re.sub(f"^{re.escape(str(files.guard.project))}/", "./", _one_glob(glob))
    walk = Walk(files, context.cancel)
    above, below = (around if n is None else n for n in (before, after))
    if output_mode != "content":
        above = below = 0

    def hits_in(file: Path) -> Iterator[tuple[Path, FoundLine]]:
        with files.open(file) as stream:
            lines = search(utf8_blocks(stream), expression, above, context.cancel, below)
            for line in islice(lines, 1 if output_mode == "files_with_matches" else None):
                yield file, line

    def hits_below() -> Iterator[tuple[Path, FoundLine]]:
        # Models write a glob from the project as often as from `path`.
        fits, prefix = compile_glob(glob or "*"), files.name(root)
        both = all if glob.startswith("!") else any

        def wanted(name: str) -> bool:
            return not glob or both(map(fits, (name, f"{prefix}/{name}")))

        for file in walk.below(root, wanted, glob=glob, holding=pattern):
            try:
                if not file.is_link:
                    yield from hits_in(file.path)
            except NotText:
                continue
            except (OSError, SaysoError):
                walk.unreadable += 1

    hits = hits_below() if files.tree.locate(root).is_dir() else hits_in(root)
    try:
        if output_mode == "content":
            result = _show_lines(hits, offset, limit, above + below > 0, walk, context)
        else:
            rows = (
                quoted(files.name(file)) + f":{sum(1 for _ in lines)}" * (output_mode == "count")
                for file, lines in groupby(hits, lambda hit: hit[0])
            )
            result = _show_files(rows, offset, limit, walk)
    except NotText:
        return Result("A binary file: it was not searched.", "binary")
    if result.text.startswith("No matches.") and _GREPS_OWN.search(pattern):
        hint = r"Here \| \< \> are literal: write a|b for either, and \b for a word's edge."
        return Result(f"{result.text} {hint}", result.summary)
    return result


def _show_files(found: Iterable[str], offset: int, limit: int, walk: Walk) -> Result:
    most = min(limit or MAX_FILES, MAX_FILES)
    rows = list(islice((row for n, row in enumerate(found) if n >= offset), most + 1))
    shown = rows[:most]
    return _report(shown, count(len(shown), "file"), walk, offset, most * (len(rows) > most))


def _show_lines(
    hits: Iterable[tuple[Path, FoundLine]],
    offset: int,
    limit: int,
    with_context: bool,
    walk: Walk,
    context: ToolContext,
) -> Result:
    rows: list[str] = []
    matches, room, most = -offset, MAX_CHARACTERS, min(limit or MAX_MATCHES, MAX_MATCHES)
    last_file, last_number = None, 0
    for file, line in hits:
        if matches < 0:
            matches += line.matches
            continue
        if (room < 0 and matches) or (line.matches and matches == most):
            return _report(rows, count(matches, "match", "matches"), walk, offset, matches)
        if file != last_file:
            rows.append("\n" * bool(rows) + quoted(context.files.name(file)))
            room -= len(rows[-1]) + 1
        elif with_context and line.number > last_number + 1:
            rows.append("--")
        rows.append(f"{line.number}{':' if line.matches else '-'}{line.text}")
        room -= len(rows[-1]) + 1
        matches += line.matches
        last_file, last_number = file, line.number
    return _report(rows, count(max(matches, 0), "match", "matches"), walk, offset, 0)


def _report(rows: list[str], found: str, walk: Walk, offset: int, cut: int) -> Result:
    """`cut` is how many were shown, if there are more."""
    rows = rows or ["No matches past that offset." if offset else f"No matches. {_IGNORED}"]
    if cut:
        rest = f"Narrow the search, or continue with offset={offset + cut}."
        rows.append(f"[Stopped after {found}; there is more. {rest}]")
    if walk.unreadable:
        rows.append(f"[{count(walk.unreadable, 'path')} could not be read.]")
    return Result("\n".join(rows), f"first {found}" if cut else found)
