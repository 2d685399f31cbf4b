"""Has ripgrep, grep and find rule out most of a large tree, far faster than Python can.

They decide nothing else. What they leave meets the ignore rules, the guard and RE2 as any file
does, and where one is missing or fails it rules out nothing.
"""

import os
import re
import subprocess
import sys
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

from ...cancel import CancelToken, in_background, wait_for
from ...processes.programs import PARALLEL, find_program
from ..patterns import expand_braces
from .loosen import ignores_case, loosen

BATCH = 2000
_SECONDS = 300
PLAIN_NAME = re.compile(r"[\w.@+-]+", re.ASCII)
"""It means itself in every program's globs."""

T = TypeVar("T")


def named_like(
    glob: str, skipped: Collection[str], folder: Path, cancel: CancelToken
) -> set[str] | None:
    """The paths in `folder` that `glob` may match, and the folders with a `skipped` name, which
    are not looked into. None if that is not known."""
    names = _names(glob)
    return _find(names, skipped, folder, cancel) if names else None


def holding(
    pattern: str, glob: str, skipped: Collection[str], folder: Path, cancel: CancelToken
) -> set[str] | None:
    """Likewise, but only the files that may hold a match of `pattern`."""
    if not (flags := _flags(pattern)) or not (ripgrep := find_program("rg")):
        return None
    names = _names(glob)
    listing = in_background(partial(_find, names, skipped, folder, cancel), "find")
    # Its ignore rules are not quite sayso's. It does not name a file that it cannot read or that
    # has a NUL, as text in UTF-16 does, and so those are kept.
    flags += "--files-without-match", "--no-config", "--no-ignore", "--hidden", "--no-mmap"
    flags += "--encoding=none", "--no-unicode"
    flags += (f"--glob={each}" for each in (*names, *(f"!{name}/" for name in skipped)))
    lacking = _paths_from([ripgrep, *flags, "."], folder, cancel, (0, 1, 2))
    every = wait_for(listing, cancel)
    return every - lacking if every and lacking else None


def sifted(
    files: Iterator[tuple[str, T]], pattern: str, folder: Path, cancel: CancelToken
) -> Iterator[tuple[str, T]]:
    """Without ripgrep: those of `files` that may hold a match. Each starts with its path."""
    flags, grep = _flags(pattern), find_program("grep")
    if not (flags and grep and sys.platform == "linux"):  # BSD's grep backtracks.
        yield from files
        return
    argv = [grep, "-E", "--files-with-matches", "--text", *flags]
    stop = CancelToken()

    def sift(batch: list[tuple[str, T]]) -> list[tuple[str, T]]:
        kept = _paths_from([*argv, *(f"./{name}" for name, _ in batch)], folder, stop, (0, 1))
        if kept is None:
            return batch
        # Text in UTF-16 matches nothing. A pattern for its NULs would slow grep several times over.
        kept |= _starting_with_nul((name for name, _ in batch), folder)
        return [file for file in batch if file[0] in kept]

    running = deque[Future[list[tuple[str, T]]]]()
    with ThreadPoolExecutor(PARALLEL, "search") as pool, cancel.calling(stop.cancel):
        try:
            while batch := list(islice(files, BATCH)):
                running.append(pool.submit(sift, batch))
                if len(running) > PARALLEL:
                    yield from running.popleft().result()
            while running:
                yield from running.popleft().result()
        finally:
            stop.cancel()


def _starting_with_nul(names: Iterable[str], folder: Path) -> set[str]:
    found: set[str] = set()
    for name in names:
        with suppress(OSError):
            file = os.open(f"{folder}/{name}", os.O_RDONLY | os.O_NONBLOCK)
            try:
                if b"\0" in os.read(file, 1024):
                    found.add(name)
            finally:
                os.close(file)
    return found


def _flags(pattern: str) -> list[str]:
    """Those that ripgrep and grep share. None if the pattern is of no use to them."""
    loose, any_case = loosen(pattern), ["-i"] * ignores_case(pattern)
    return ["--null", *any_case, "-e", loose] if loose else []


def _names(glob: str) -> list[str]:
    """Simple globs that cover the name of each file that `glob` matches, or none."""
    names = [re.sub(r"[*?]+", "*", each.rpartition("/")[2]) for each in expand_braces(glob)]
    are_simple = all(PLAIN_NAME.fullmatch(name.replace("*", "")) for name in names)
    return names if are_simple and not glob.startswith("!") else []


def _find(
    names: Collection[str], skipped: Collection[str], folder: Path, cancel: CancelToken
) -> set[str] | None:
    def any_of(globs: Iterable[str]) -> list[str]:
        return ["(", *[word for each in globs for word in ("-o", "-name", each)][1:], ")"]

    if not (find := find_program("find")):
        return None
    tests = ["-type", "d", *any_of(skipped), "-prune", "-print0"]
    tests += ["-o", *(any_of(names) if names else ["-type", "f"]), "-print0"]
    starts = _starts(folder, skipped)
    argvs = [[find, *starts[n::PARALLEL], *tests] for n in range(min(PARALLEL, len(starts)))]
    with ThreadPoolExecutor(PARALLEL, "find") as pool:
        runs = [pool.submit(_paths_from, argv, folder, cancel, (0,)) for argv in argvs]
        found = [run.result() for run in runs]
    return None if None in found else set[str]().union(*filter(None, found))


def _starts(folder: Path, skipped: Collection[str]) -> list[str]:
    """What lies two levels down, for several finds to share. One find uses only one core."""
    starts: list[str] = []
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            is_opened = entry.is_dir(follow_symlinks=False) and entry.name not in skipped
            inside = [f"/{name}" for name in os.listdir(entry)] if is_opened else [""]
            starts += (f"./{entry.name}{name}" for name in inside)
            if len(starts) > BATCH * PARALLEL:
                return ["."]
        return starts
    return ["."]


def _paths_from(
    argv: list[str], folder: Path, cancel: CancelToken, statuses: Collection[int]
) -> set[str] | None:
    cancel.check()
    nowhere, pipe = subprocess.DEVNULL, subprocess.PIPE
    try:
        process = subprocess.Popen(
            argv, cwd=folder, env={"LC_ALL": "C"}, stdin=nowhere, stdout=pipe, stderr=nowhere
        )
    except (OSError, ValueError):
        return None
    with process, cancel.calling(process.kill):
        try:
            output = process.communicate(timeout=_SECONDS)[0]
        except subprocess.TimeoutExpired:
            process.kill()
            return None
    cancel.check()
    paths = set(os.fsdecode(b"\0" + output).removesuffix("\0").split("\0./")[1:])
    return paths if process.returncode in statuses else None
