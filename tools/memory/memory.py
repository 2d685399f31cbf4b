"""`memory`: short facts by key, for the project and for the user, and a log of each day."""

import heapq
import re
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from ...agent.calls.tool import FunctionTool, Result, ToolContext
from ...workspace.errors import SaysoError, explain
from ...workspace.files.textfile import decode, line_feeds
from ...workspace.wording import count, short_line
from ...workspace.workspace import Workspace
from . import notes
from .note_tool import NoteTool, ReviewedWriter

if TYPE_CHECKING:
    from .index import IndexEntry

Scope = Literal["project", "user"]

MAX_CONTENT_BYTES = 16 * 1024
MAX_DAY_BYTES = 256 * 1024
MAX_ENTRIES = 20_000
"""In each scope."""
OVERVIEW_ENTRIES = 12
"""Of each scope."""

_KEY = re.compile(r"\w[\w.:-]{0,79}")
_DAILY = "daily"
_WHOSE = {"project": "for this project", "user": "for all your projects"}


class Memory(NoteTool):
    def __init__(self, places: Mapping[str, Path], index_file: Path, real: Workspace) -> None:
        """`places` has the folder of each scope, the project's first. A scope may have further
        places, named `SCOPE ANYTHING`, in which no new entry is made."""
        super().__init__(places, index_file, real)
        self.tool = FunctionTool(self._invoke, "memory", "other")

    def _invoke(
        self,
        context: ToolContext,
        action: Literal["put", "get", "search", "list", "delete", "append_daily"],
        key: str = "",
        content: str | None = None,
        tags: list[str] | str | None = None,
        query: str = "",
        limit: Annotated[int, Field(ge=1, le=200)] | None = None,
        scope: Scope | None = None,
    ) -> Result:
        """Remember short facts across sessions. put stores content under a key such as
        test-command, replacing what was there; search takes plain words; append_daily adds a line
        to today's log. Scope user is for what holds in every project. Never store secrets."""
        self._index.refresh(context.cancel)
        key = re.sub(r"(?i)\.md$", "", key.strip())
        if action == "search":
            return self._search(query, limit or 10, scope)
        if action == "list":
            return self._list(limit or 50, scope)
        if action == "get":
            place, name = self._existing(key, scope)
            return Result(self._text_of(place, name), _scope_of(place))
        try:
            if action == "delete":
                return self._delete(key, scope, context)
            content = notes.checked_content(content, MAX_CONTENT_BYTES)
            if action == "put":
                return self._put(key, content, tags, scope, context)
            return self._append(content, scope or "project", context)
        finally:
            self._index.expect_changes()

    def _search(self, query: str, limit: int, scope: Scope | None) -> Result:
        if not query.strip():
            raise SaysoError("search needs a query. The action list shows the latest entries.")
        found = self._from_each(scope, partial(self._index.search, query), limit)
        lines = [entry.line(_label(entry.place, entry.name), query) for entry in found]
        return Result(self._listing(lines), count(len(found), "match", "matches"))

    def _list(self, limit: int, scope: Scope | None) -> Result:
        entries = self._from_each(scope, self._index.latest, limit)
        lines = [entry.line(_label(entry.place, entry.name), width=100) for entry in entries]
        total = sum(len(self._index.names(place)) for place in self._places_of(scope))
        if total > len(lines):
            lines.append(f"[The latest {len(lines)} of {total}.]")
        return Result(self._listing(lines, "Nothing is stored."), count(total, "entry", "entries"))

    def _put(
        self,
        key: str,
        content: str,
        tags: list[str] | str | None,
        scope: Scope | None,
        context: ToolContext,
    ) -> Result:
        place, name = self._find(key, scope) or (scope or "project", "")
        if not name:
            if not _KEY.fullmatch(key) or len(key.encode()) > 200:
                raise SaysoError("put needs a key of up to 80 letters, digits, and . _ - or :")
            if len(self._index.names(place)) >= MAX_ENTRIES:
                raise SaysoError(f"Memory is full, at {MAX_ENTRIES:,} entries. Delete some first.")
            name = f"{key.lower()}.md"
        store = ReviewedWriter(self._places[place], self._real, context)
        verb = "Remember" if store.write_note(name, content, tags) else "Update the memory"
        return _save(store, f"{verb} “{name[:-3]}”", place, "Stored")

    def _delete(self, key: str, scope: Scope | None, context: ToolContext) -> Result:
        place, name = self._existing(key, scope)
        store = ReviewedWriter(self._places[place], self._real, context)
        store.delete(name)
        return _save(store, f"Forget “{name[:-3]}”", place, "Deleted")

    def _append(self, content: str, place: str, context: ToolContext) -> Result:
        day = time.strftime("%Y-%m-%d")
        name = self._index.find(place, f"{_DAILY}/{day}") or f"{_DAILY}/{day}.md"
        store, earlier = ReviewedWriter(self._places[place], self._real, context), ""
        if old := store.read(name):
            if len(old) > MAX_DAY_BYTES or (file := decode(old)) is None:
                raise SaysoError(f"Today's log is not text, or is over {MAX_DAY_BYTES >> 10} kB.")
            earlier = line_feeds(file.text).removesuffix("\n") + "\n"
        item = line_feeds(content).strip().replace("\n", "\n  ")
        store.write(name, notes.text_bytes(f"{earlier}- {time.strftime('%H:%M')} {item}\n", old))
        return _save(store, "Add to today's log", place, f"Added to {name[:-3]}")

    def _find(self, key: str, scope: Scope | None) -> tuple[str, str] | None:
        found = ((p, self._index.find(p, key)) for p in self._places_of(scope))
        return next(((place, name) for place, name in found if name), None)

    def _places_of(self, scope: Scope | None) -> list[str]:
        return [place for place in self._places if scope in (None, _scope_of(place))]

    def _from_each(
        self, scope: Scope | None, find: Callable[..., list["IndexEntry"]], limit: int
    ) -> list["IndexEntry"]:
        """The best of each of the scope's places come first."""
        found = (find(limit, place=place) for place in (self._places_of(scope) if scope else [""]))
        return [entry for rank in zip_longest(*found) for entry in rank if entry][:limit]

    def _existing(self, key: str, scope: Scope | None) -> tuple[str, str]:
        if found := self._find(key, scope):
            return found
        near = ", ".join(entry.name[:-3] for entry in self._index.search(key, 3))
        hint = f"Similar keys: {near}." if near else "The action list shows the keys."
        raise SaysoError(f"Nothing is stored under the key {key[:80]!r}. {hint}")


def overview(places: Mapping[str, Path], warnings: list[str]) -> str:
    """The paragraph for the system prompt. It reads a few files, and never the index."""
    lines = [line for place in places for line in _overview_of(place, places[place], warnings)]
    heading = "Your notes from earlier sessions (the memory tool gets, searches and updates them):"
    return "\n".join([heading, *lines]) if lines else ""


def _overview_of(place: str, folder: Path, warnings: list[str]) -> Iterator[str]:
    try:
        found = [(status.st_mtime_ns, name) for name, status in notes.notes_in(folder)]
    except OSError as error:
        warnings.append(f"Memory cannot be read: {explain(error)}")
        return
    facts = [pair for pair in found if not pair[1].startswith(f"{_DAILY}/")]
    for _, name in heapq.nlargest(OVERVIEW_ENTRIES, facts):
        try:
            text = short_line(notes.read_note(folder / name).body, 120)
            yield f"- {_label(place, name)}: {text}"
        except (SaysoError, OSError) as error:
            warnings.append(f"Skipped the memory in {folder / name}: {explain(error)}")
    if len(facts) > OVERVIEW_ENTRIES:
        yield f"- and {len(facts) - OVERVIEW_ENTRIES:,} more in scope {_scope_of(place)}"
    if days := {name for _, name in found} - {name for _, name in facts}:
        yield f"- {_label(place, max(days))}: the latest log"


def _scope_of(place: str) -> str:
    return place.partition(" ")[0]


def _label(place: str, name: str) -> str:
    return name[:-3] + " (user)" * (place == "user")


def _save(store: ReviewedWriter, title: str, place: str, did: str) -> Result:
    scope = _scope_of(place)
    done = f"{did} in scope {scope}."
    return store.save(f"{title} {_WHOSE[scope]}", scope, done, is_edit=scope == "project")
