"""Globs over absolute paths: `*`, `?` and `[…]` stay within a name, and `**` spans folders."""

import fnmatch
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

from ..errors import SaysoError
from .patterns import MAX_CHARACTERS, expand_braces

MAX_GLOB_CHARACTERS = 4096
"""Compiling one with many `[` takes time in the square of its length."""

Step = re.Pattern[str] | None
"""Matches one item of a sequence. None matches any number of items."""

_WILDCARD = re.compile(r"[*?[]")


def is_glob(text: str) -> bool:
    return _WILDCARD.search(text) is not None


def floats(text: str) -> bool:
    """Whether it is a lone name, or a glob that starts with `**/`."""
    names = Path(text).parts
    return bool(names) and ("/" not in text.rstrip("/") or names[0] == "**")


def compile_glob(glob: str) -> re.Pattern[str]:
    return re.compile(fnmatch.translate(glob))


def fold(text: str) -> str:
    """The same for all spellings that some file system takes for one name."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFD", text).casefold()


def fits(steps: Sequence[Step], items: Sequence[str]) -> bool:
    """Whether `steps` match all of `items`, in time proportional to the product of the two."""
    step = item = 0
    retry: tuple[int, int] | None = None
    while item < len(items):
        if step < len(steps) and steps[step] is None:
            step += 1
            retry = step, item + 1
        elif step < len(steps) and (one := steps[step]) and one.match(items[item]):
            step, item = step + 1, item + 1
        elif retry:
            step, item = retry
            retry = step, item + 1
        else:
            return False
    return not any(steps[step:])


class PathPattern:
    """A path or glob, relative to `project`, with links resolved as far as its first wildcard."""

    def __init__(
        self,
        text: str,
        project: Path,
        *,
        any_case: bool = False,
        contents: bool = False,
        anywhere: bool = False,
    ) -> None:
        """`contents` also matches all below a match. `anywhere` lets a lone name, or a glob that
        starts with `**/`, match in any folder."""
        if len(text) > MAX_GLOB_CHARACTERS and is_glob(text):
            raise SaysoError(f"A path's glob is over {MAX_GLOB_CHARACTERS:,} characters.")
        text = os.path.expanduser(os.path.expandvars(text))
        self._spell = fold if any_case else str
        names = Path(text).parts
        fixed = next((i for i, name in enumerate(names) if is_glob(name)), len(names))
        self.base = Path(os.path.realpath(project.joinpath(*names[:fixed])))
        self._base = self._prefix(self.base)
        self._project = self._prefix(project)
        tail: list[Step] = [None] if contents or text.endswith("/") else []
        self._steps = [*map(self._step, names[fixed:]), *tail]
        is_floating = anywhere and floats(text)
        self._floating = [None, *map(self._step, names), *tail] if is_floating else None
        # A lone name may be a link to a place of another name.
        needed = names if is_floating and self._spell(names[0]) in self._base else names[fixed:]
        literals = (_WILDCARD.split(self._spell(name).partition("[")[0]) for name in needed)
        self._clue = max(chain(*literals), key=len, default="")
        """Every match holds this, and looking for it is far quicker than matching."""

    def _prefix(self, path: Path) -> str:
        return self._spell(str(path)).rstrip("/") + "/"

    def _step(self, name: str) -> Step:
        if name == "**":
            return None
        # A folder may really be called `[id]`.
        name = self._spell(name)
        return re.compile(f"{fnmatch.translate(name)}|{re.escape(name)}\\Z")

    def matches(self, path: Path) -> bool:
        if self._clue not in (text := self._prefix(path)):
            return False
        if text.startswith(self._base) and fits(self._steps, _names(text, self._base)):
            return True
        # The folders above the project do not count, or a pattern could match all of it.
        return self._floating is not None and fits(self._floating, _names(text, self._project))

    def reaches_into(self, folder: Path) -> bool:
        """Whether anything below `folder` might match."""
        text = self._prefix(folder)
        return bool(self._floating) or self._base.startswith(text) or text.startswith(self._base)


class BlockPattern:
    """Globs that forbid: in any letter case, with what a folder holds, and in all `readings`."""

    def __init__(self, globs: Iterable[str], project: Path) -> None:
        self._patterns = [
            PathPattern(reading, project, any_case=True, contents=True, anywhere=True)
            for glob in globs
            for reading in readings(glob)
        ]

    def matches(self, path: Path) -> bool:
        return any(pattern.matches(path) for pattern in self._patterns)

    def reaches_into(self, folder: Path) -> bool:
        return any(pattern.reaches_into(folder) for pattern in self._patterns)


def alternatives(glob: str) -> list[str]:
    """With its braces opened. Each is compiled, so their length in all has a limit."""
    found = expand_braces(glob) if len(glob) <= MAX_CHARACTERS else [glob]
    if len(found) > 1 and sum(map(len, found)) > MAX_CHARACTERS:
        raise SaysoError(f"A glob's braces make over {MAX_CHARACTERS:,} characters")
    return found


def readings(text: str) -> list[str]:
    """Each thing that the author of a forbidden path may have meant, the literal one first."""
    tidy = re.sub(r"""^(['"])(.+)\1$""", r"\2", text.strip())
    tidy = re.sub(r"\\(?=[ [\]()])", "", tidy).replace("\\", "/")
    found = [text, *filter(None, alternatives(tidy))]
    # As in an ignore file, `/secrets` is the project's, unless the machine has such a folder.
    tops = ((path, re.match(r"/(?!proc/)[^/*?[$]+", path)) for path in found)
    found += [f".{path}" for path, top in tops if top and not os.path.lexists(top[0])]
    return list(dict.fromkeys(found))


def path_doubt(text: str) -> str:
    """Why a configured path may not name what its author meant, as a sentence."""
    text = text.strip()
    # `$id` may well be a file's name.
    for braced, bare in re.findall(r"\$\{([^}]*)\}|\$([A-Z_][A-Z\d_]*)\b", text):
        if not os.environ.get(braced or bare):
            return f"The variable {braced or bare} is not set."
    if re.match(r"~[^/]*/", os.path.expanduser(text)):
        return f"There is no home folder {text.partition('/')[0]}."
    if text.startswith("!"):
        return "A `!` makes no exception here."
    if re.search(r"^\^|\\\.\w+\$|\.\*\\\.", text):
        return "It is read as a glob, and not as a regular expression."
    return ""


def _names(text: str, below: str) -> list[str]:
    return text.removeprefix(below).split("/")[:-1]
