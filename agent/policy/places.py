"""The paths that a command names, as they are on disk now, and those that it will change."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from ...workspace.checkpoints import Targets
from ...workspace.errors import SaysoError
from ...workspace.files.pathpattern import compile_glob
from ...workspace.processes.command import Command
from ...workspace.shellparse import UNKNOWN, Call, Redirect, Word, parse
from .readonly import call_only_looks

MAX_LOOKUPS = 4000
PRINTERS = frozenset({"echo", "printf"})
"""Their arguments are only text."""

_PLUMBING = re.compile(r"/dev/(null|zero|u?random|tty|stdin|stdout|stderr|fd/[0-9]+)")
_MAKERS = frozenset({"cp", "dd", "install", "ln", "mkdir", "mv", "rsync", "tee", "touch"})
_MAX_PATH = 4096

_ON_NAMES = frozenset({"rm", "rmdir", "unlink", "mv"})
"""They change a link itself, where the others change what it leads to."""
_ON_FILES = frozenset({"shred", "tee", "truncate", "chmod"})
_ONLY_READ = frozenset({"cd", "source", ".", "test", "["})
_COPIERS = frozenset(
    {"cp", "install", "tar", "unzip", "7z", "rsync", "scp", "curl", "wget", "git"}
    | {"cd", "chmod", "ln", "mkdir", "touch"}
)


@dataclass(frozen=True, slots=True)
class NamedPath:
    written: Path
    real: Path


class NamedPaths:
    """Finds the paths that one command line names, within a budget of look-ups on disk."""

    def __init__(self) -> None:
        self.complete = True
        """False once some path could not be followed."""
        self._lookups = 0
        self.expand = cache(self._expand)
        self.of_call = cache(self._of_call)
        self.folder = cache(_resolve)
        self._place = cache(self._find)

    def _afford(self, lookups: int = 1) -> bool:
        self._lookups += lookups
        return not self.exhausted

    @property
    def exhausted(self) -> bool:
        return self._lookups > MAX_LOOKUPS

    def _expand(self, word: Word, folder: str | None) -> list[str]:
        """The arguments that `word` may become. `[…]` is taken to match any character."""
        if word.glob is None or UNKNOWN in word.glob:
            return [word.value]
        if folder is None and not word.glob.startswith("/"):
            return [word.value]
        found: list[str] = [""]
        names = word.glob.split("/")
        for index, name in enumerate(names):
            end = "/" if index < len(names) - 1 else ""
            found = [
                start + match + end
                for start in found
                for match in self._matches(name, os.path.join(folder or "/", start))
            ]
        found = sorted(path for path in found if os.path.lexists(os.path.join(folder or "/", path)))
        return found if found and "[" not in word.glob else [*found, word.value]

    def _matches(self, name: str, folder: str) -> list[str]:
        def simplify(match: re.Match[str]) -> str:
            return f"[{match[1]}]" if match[1] in ("*", "?", "[") else match[1] or "*"

        if not self._afford() or len(name) > _MAX_PATH:
            return []
        if not re.search(r"[*?[]", re.sub(r"\\.", "", name)):
            return [re.sub(r"\\(.)", r"\1", name)]
        glob = compile_glob(re.sub(r"\\(.)|\[.*\]", simplify, name))
        try:
            entries = os.listdir(folder)
        except OSError:
            return []
        self._afford(len(entries) // 10)
        # Before version 5.2, bash lets `.*` match `..` too.
        hidden = name.startswith(".")
        return [e for e in [*entries, ".."] if glob.match(e) and (hidden or e[0] != ".")]

    def of_word(self, word: Word, folders: frozenset[str | None]) -> list[NamedPath]:
        """For a word that is a path and nothing else."""
        return [
            place
            for folder in folders
            for text in self.expand(word, folder)
            if (place := self._place(text, folder))
        ]

    def of_redirect(self, redirect: Redirect) -> list[NamedPath]:
        return self.of_word(redirect.target, redirect.folders)

    def folders_of(self, call: Call) -> list[Path]:
        """Where it may run, as far as that is known."""
        return [self.folder(folder) for folder in call.folders if folder]

    def _of_call(self, call: Call) -> list[NamedPath]:
        """All that the call's arguments and assignments might mean as paths."""
        arguments = () if call.program in PRINTERS else call.words[1:] + call.defaults
        words = call.assignments + arguments
        if self.exhausted:
            return []
        return [
            place
            for folder in call.folders
            for word in words
            for argument in self.expand(word, folder)
            for text in _paths_in(argument, call.program)
            if (place := self._place(text, folder))
            and (call.program in _MAKERS or not _is_prose(text, place))
        ]

    def _find(self, text: str, folder: str | None) -> NamedPath | None:
        if UNKNOWN in text:
            text = text[: text.rfind("/", 0, text.index(UNKNOWN)) + 1]
        if not text or len(text) > _MAX_PATH or _PLUMBING.fullmatch(text):
            return None
        if (folder is None and not text.startswith("/")) or not self._afford(
            1 + text.count("/") // 8
        ):
            self.complete = False
            return None
        joined = os.path.join(folder or "/", text)
        written = os.path.normpath(re.sub("^/+", "/", joined))
        # These lead elsewhere for the command than for this process.
        self.complete &= not written.startswith(("/proc/self/", "/proc/thread-self/", "/dev/fd/"))
        ways = (re.sub("^/+", "/", joined[: up.start()]) for up in re.finditer(r"/\.\.", joined))
        self.complete &= not any(
            f"{os.path.normpath(way)}/".startswith(("/proc/", "/dev/fd/")) for way in ways
        )
        return NamedPath(Path(written), Path(os.path.realpath(joined)))


def _resolve(folder: str) -> Path:
    return Path(os.path.realpath(folder))


def _paths_in(argument: str, program: str) -> Iterator[str]:
    """The argument itself, and the path in `--flag=path`, `-fpath`, `@path` or `HEAD:path`."""
    option = re.match(r"(?:[\w.-]+=@?|@|-[A-Za-z]+(?=[/.~]))(.+)", argument, re.DOTALL)
    for text in (argument, option[1]) if option else (argument,):
        if text.startswith("file://"):
            yield unquote("/" + text[7:].partition("/")[2])
        elif "://" not in text or "/../" in text:
            yield text
            if text is not argument and text.startswith("~/"):
                yield os.path.expanduser(text)
            if program == "git" and ":" in text:
                yield text.partition(":")[2]
    if re.match(r"-[A-Za-z]\w", argument):
        yield argument[2:]


def _is_prose(text: str, place: NamedPath) -> bool:
    """A message or a pattern, such as `fix key.pem`, `*.pem` or `/^import/d`."""
    if os.path.lexists(place.written) or os.path.lexists(place.real):
        return False
    if re.search(r"\s", text):
        return True
    if text.startswith("/"):
        return not os.path.lexists(Path(*place.real.parts[:2]))
    return "*" in text.partition("/")[0]


def targets_of(command: Command, project: str) -> Targets:
    try:
        script = parse(command.line, command.folder)
    except SaysoError:
        return Targets(background=command.background)
    places, named, written = NamedPaths(), set[str](), set[str]()
    for redirect in script.redirects:
        if redirect.writes:
            written |= {str(p.real) for p in places.of_redirect(redirect)}
    active = [call for call in script.calls if call.words and not _only_reads(call)]
    for call in active:
        own = places.of_call(call)
        named |= {path for place in own for path in (str(place.real), _unfollowed(place))}
        written |= _written(call, own, places)
    named.discard(project)  # As in `pytest .`, it says no more than any other command.
    if any(map(_clears_ignored_files, active)):
        named.add(project)
    only_copies = script.readable and all(map(_leaves_sources, active))
    read = [place for call in script.calls if call.words for place in places.of_call(call)]
    read += [place for r in script.redirects for place in places.of_redirect(r)]
    return Targets(
        frozenset(named | written),
        frozenset(written),
        only_copies,
        command.background,
        frozenset(str(place.real) for place in read),
    )


def links_in(command: Command) -> frozenset[tuple[str, str]]:
    """The paths that the command names and that lead elsewhere, each with where it leads."""
    try:
        script = parse(command.line, command.folder)
    except SaysoError:
        return frozenset()
    places = NamedPaths()
    named = [place for call in script.calls for place in places.of_call(call)]
    named += [place for r in script.redirects for place in places.of_redirect(r)]
    return frozenset((str(p.written), str(p.real)) for p in named if p.written != p.real)


def _written(call: Call, own: list[NamedPath], places: NamedPaths) -> set[str]:
    if call.program in ("mv", "cp") and len(call.words) > 2:
        last = places.of_word(call.words[-1], call.folders)
        files = {str(place.real) for place in last if not os.path.isdir(place.real)}
        sources = {_unfollowed(place) for place in own if place not in last}
        return files | sources if call.program == "mv" else files
    if call.program in _ON_NAMES:
        return set(map(_unfollowed, own))
    changes_files = edits_in_place(call) or call.program in _ON_FILES
    return {str(place.real) for place in own} if changes_files else set()


def edits_in_place(call: Call) -> bool:
    return call.program == "sed" and any(re.match(r"-\w*i|--in", a) for a in call.arguments)


def _unfollowed(place: NamedPath) -> str:
    return os.path.join(os.path.realpath(place.written.parent), place.written.name)


def _only_reads(call: Call) -> bool:
    return call.program in _ONLY_READ or call_only_looks(call)


def _leaves_sources(call: Call) -> bool:
    removes = any(argument.startswith("--remove") for argument in call.arguments)
    return call.program in _COPIERS and not removes


def _clears_ignored_files(call: Call) -> bool:
    words = set(call.arguments) if call.program == "git" else set[str]()
    if "clean" in words:
        return any(re.match(r"-[a-z]*[xX]", word) for word in words)
    return "stash" in words and bool(words & {"-a", "--all"})
