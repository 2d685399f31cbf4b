"""Completes `/` with a command and `@` with a file. Files are listed and searched on threads."""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from textual import events

from ....session.commands.base import SlashCommand
from ....tools.mentions import spelled, unfinished
from ....widgets.status import Status
from ....widgets.suggestions import Suggestions
from ....workspace.cancel import CancelToken, in_background
from ....workspace.errors import SaysoError
from ....workspace.files.pathpattern import fold
from ....workspace.files.staging import Files
from ....workspace.files.walk import Walk, visible_entries
from ...terminal.commands import is_own_command
from ..session_view import Presenter, SessionView

MAX_FILES = 200_000
_FIRST_REPORT_SECONDS = 0.05
_MAX_RANKED = 2000
_SLICE = 4000
"""rapidfuzz keeps other threads waiting, so it gets only this many paths at a time."""
_NO_SEPARATORS = str.maketrans("", "", "/_-. ")

MAX_FOUND = 50
_REST_PER_WALK = 5
"""The files are listed again no sooner than this many times the last listing took."""


class FileIndex:
    """A searchable list of paths from the project's folder. A folder's ends with a slash."""

    def __init__(self, paths: Iterable[str] = ()) -> None:
        self.paths = sorted(paths, key=lambda path: (path.count("/", 0, -1), len(path)))
        self._folded = [*map(fold, self.paths)]
        self._names = [path[path.rfind("/", 0, -1) + 1 :] for path in self._folded]

    def search(self, query: str, limit: int) -> list[str]:
        """The best first. Among equals, the nearest to the project's folder."""
        query, found = fold(query).removeprefix("./"), dict[int, None]()
        for index in self._matches(query):
            found[index] = None
            if len(found) == limit:
                break
        return [self.paths[index] for index in found or self._scattered(query)[:limit]]

    @cached_property
    def _run_together(self) -> list[str]:
        return [path.translate(_NO_SEPARATORS) for path in self._folded]

    def _matches(self, query: str) -> Iterator[int]:
        """Ever looser tests, of which the later ones are seldom reached."""
        names, paths = self._names, self._folded
        if "/" in query:
            yield from (i for i, path in enumerate(paths) if path.startswith(query))
        else:
            yield from (i for i, name in enumerate(names) if name.startswith(query))
            yield from (i for i, name in enumerate(names) if query in name)
        yield from (i for i, path in enumerate(paths) if query in path)
        yield from (i for i, path in enumerate(self._run_together) if query in path)

    def _scattered(self, query: str) -> list[int]:
        """The paths that hold the letters in their order, the closest together first."""
        from rapidfuzz import fuzz, process
        from rapidfuzz.distance import LCSseq

        matches = (
            start + index
            for start in range(0, len(self._folded), _SLICE)
            for _, _, index in process.extract(
                query,
                self._folded[start : start + _SLICE],
                scorer=LCSseq.similarity,
                score_cutoff=len(query),
                limit=None,
            )
        )

        def closeness(index: int) -> float:
            in_name = LCSseq.similarity(query, self._names[index]) == len(query)
            return fuzz.partial_ratio(query, self._folded[index]) + 25 * in_name

        return sorted(islice(matches, _MAX_RANKED), key=closeness, reverse=True)


def index_files(
    files: Files, cancel: CancelToken, so_far: Callable[[FileIndex], object] | None = None
) -> FileIndex:
    """All that no ignore file hides and the guard allows. `so_far` hears ever more seldom."""
    project, paths = files.guard.project, dict[str, None]()
    cut, started, wait = len(str(project).rstrip("/")) + 1, time.monotonic(), _FIRST_REPORT_SECONDS
    for found in islice(_files_below(project, files, cancel), MAX_FILES):
        path = str(found)[cut:]
        while path and path not in paths:
            paths[path] = None
            path = path[: path.rfind("/", 0, -1) + 1]
        if so_far and time.monotonic() - started > wait:
            so_far(FileIndex(paths))
            wait *= 2
    return FileIndex(paths)


def _files_below(folder: Path, files: Files, cancel: CancelToken) -> Iterator[Path]:
    """Rules that hide every file, as those of Debian's source packages do, are passed over."""
    walk = (found.path for found in Walk(files, cancel).below(folder, lambda _: True))
    if first := next(walk, None):
        yield first
        yield from walk
        return
    with suppress(OSError):
        for entry in list(visible_entries(files, folder)):
            if not entry.is_dir(follow_symlinks=False):
                yield folder / entry.name
            elif entry.name != ".git":
                yield from _files_below(folder / entry.name, files, cancel)


def _suggested(index: FileIndex, files: Files, query: str) -> list[str]:
    """A name that is typed in full comes first, though it is ignored or too new for the index."""
    found, name = index.search(query, MAX_FOUND), query.removeprefix("./")
    with suppress(SaysoError, OSError):
        exists = os.path.isdir if name.endswith("/") else os.path.isfile
        if exists(files.tree.locate(files.resolve(name))):
            return [*dict.fromkeys([name, *found])]
    return found


class _Word(NamedTuple):
    sign: str
    column: int
    query: str


class Completion(Presenter):
    def __init__(self, view: SessionView) -> None:
        super().__init__(view)
        self._prompt = prompt = view.host.prompt
        self._menu = Suggestions(self._accept)
        self._word: _Word | None = None
        self._listed: _Word | None = None
        """The word that the menu's rows are for."""
        self._tab_waits: Callable[[], object] | None = None
        """While a Tab waits for the list: what lets the keys behind it go on."""
        self._just_completed: object = None
        self._commands: list[SlashCommand] = []
        self._index = FileIndex()
        self._searching = self._walking = False
        self._fresh_until = 0.0
        self._closing = CancelToken()
        view.cleanup.callback(self._closing.cancel)
        prompt.screen.mount(self._menu, before=prompt)
        prompt.on_change.append(self._follow)
        view.watch(prompt, "selection", self._follow, init=False)
        view.watch(prompt, "has_focus", self._follow, init=False)
        view.shortcuts.first_in_prompt.append(self._takes)

    def report(self, status: Status) -> Status:
        if not (self._menu.rows and self._word):
            return status
        enter = "enter run" if self._word.sign == "/" else "enter attach"
        return replace(status, hints=(f"tab complete  {enter}", "↑↓ move", "esc close"))

    def _word_at_cursor(self) -> _Word | None:
        prompt, view = self._prompt, self.view
        if not (view.is_open and prompt.has_focus and prompt.selection.is_empty):
            return None
        text, (row, column) = prompt.text, prompt.cursor_location
        if text == view.settled_text or is_own_command(text):
            return None
        if re.fullmatch(r"/[\w:-]*", text) and column == len(text):
            return _Word("/", 0, text[1:].lower())
        found = unfinished(prompt.document.get_line(row)[:column])
        return _Word("@", *found) if found and not found[1].startswith(("/", "~", "..")) else None

    def _follow(self) -> None:
        if self._prompt.text != self.view.settled_text:
            self.view.settled_text = ""
        before, word = self._word, self._word_at_cursor()
        if word == before:
            return
        if self._tab_waits:
            self._tab_waits()
        self._word, self._tab_waits = word, None
        opened = word and (not before or before.sign != word.sign)
        if not word:
            self._show([])
        elif word.sign == "/":
            if opened:
                self._commands = list(self.view.controller.commands().values())
            found = [command for command in self._commands if word.query in command.name]
            found.sort(key=lambda command: not command.name.startswith(word.query))
            self._show([(f"/{c.name} {c.takes}".rstrip(), c.about) for c in found])
        else:
            if opened:
                self._show([])
                self._walk()
            self._search()

    def _show(self, rows: list[tuple[str, str]], note: str = "") -> None:
        """A row that the user has moved to stays chosen as more files are found."""
        menu = self._menu
        kept = menu.rows[menu.index] if menu.index and self._listed == self._word else None
        self._listed = self._word if rows else None
        menu.show(rows, note, rows.index(kept) if kept and kept in rows else 0)
        self.view.show_status()

    def _takes(self, event: events.Key) -> bool:
        self._follow()
        if event.character == ":" and self._just_completed == self._place():
            self._prompt.action_delete_left()  # A range of lines follows the name directly.
        self._just_completed = None
        if not (word := self._word):
            return False
        menu, current = self._menu, self._listed == word
        match event.key:
            case "escape" if menu.display:
                self.view.settled_text = self._prompt.text
                self._follow()
            case "up" | "down" if menu.rows:
                menu.move(-1 if event.key == "up" else 1)
            case "tab" if current:
                self._accept()
            case "tab":
                if self._searching or self._walking:
                    self._tab_waits = self._tab_waits or self.view.host.hold_keys()
            case "enter" if current:
                return self._enter(word)
            case _:
                return False
        return True

    def _enter(self, word: _Word) -> bool:
        """False lets the prompt be sent."""
        label = self._menu.rows[self._menu.index][0]
        if word.sign == "@":
            typed_in_full = not self._menu.index and label == word.query.removeprefix("./")
            if not typed_in_full:
                self._accept()
            return not typed_in_full
        name, _, takes = label.partition(" ")
        chosen = word.query or self._menu.index
        if not chosen or (takes and not takes.startswith("[") and name != f"/{word.query}"):
            self._accept()
            return True
        self._prompt.set_text(name)
        return False

    def _accept(self) -> None:
        if not (word := self._word) or word != self._listed:
            return
        prompt, label = self._prompt, self._menu.rows[self._menu.index][0]
        if word.sign == "/":
            text = f"{label.partition(' ')[0]} "
        elif label.endswith("/") and label != word.query:
            text = spelled(label).removesuffix('"')  # The user may go on into the folder.
        else:
            text = f"{spelled(label)} "
        row, column = prompt.cursor_location
        rest = re.split(r"\s", prompt.document.get_line(row)[column:], maxsplit=1)[0]
        stop = column + len(rest) * label.endswith(rest)  # The cursor may be inside the name.
        result = prompt.replace(text, (row, word.column), (row, stop))
        prompt.move_cursor(result.end_location)
        self._just_completed = self._place() if word.sign == "@" and text.endswith(" ") else None

    def _place(self) -> tuple[str, tuple[int, int]]:
        return self._prompt.text, self._prompt.cursor_location

    def _walk(self) -> None:
        if self._walking or time.monotonic() < self._fresh_until:
            return
        self._walking, view, started = True, self.view, time.monotonic()
        so_far = None if self._index.paths else partial(view.call_later, self._use)
        work = partial(index_files, view.runtime.workspace.files(), self._closing, so_far)
        future = in_background(work, "file index")
        future.add_done_callback(lambda _: view.call_later(self._walked, future, started))

    def _walked(self, future: Future[FileIndex], started: float) -> None:
        now = time.monotonic()
        self._walking, self._fresh_until = False, now + (now - started) * _REST_PER_WALK
        self._use(FileIndex() if future.exception() else future.result())

    def _use(self, index: FileIndex) -> None:
        self._index = index
        self._search()

    def _search(self) -> None:
        """One search runs at a time, and the next is for whatever is typed by then."""
        word, index = self._word, self._index
        if word and word.sign == "@" and not self._searching:
            self._searching = True
            files = self.view.runtime.workspace.files()
            future = in_background(partial(_suggested, index, files, word.query), "file search")
            future.add_done_callback(
                lambda _: self.view.call_later(self._found, word, index, future.result())
            )

    def _found(self, word: _Word, index: FileIndex, paths: list[str]) -> None:
        self._searching = False
        if (word, index) != (self._word, self._index):
            return self._search()
        self._show([(path, "") for path in paths], "Listing the files…" * self._walking)
        if self._tab_waits and not self._walking:
            release, self._tab_waits = self._tab_waits, None
            self._accept()
            release()
        return None
