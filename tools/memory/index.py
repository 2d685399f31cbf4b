"""Ranked search over folders of notes. The files are the truth: the index can be deleted."""

import os
import re
import sqlite3
import threading
import unicodedata
from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...workspace.cancel import CancelToken
from ...workspace.errors import SaysoError, explain
from ...workspace.wording import short_line
from .notes import Note, notes_in, read_note

FORMAT_VERSION = 2
WATCH_FROM = 500
"""With more notes than this, the system reports changes: looking at each would be too slow."""
COMMON_FROM = 1000
"""A word that is in more notes than this says little about any of them."""
MAX_QUERY_WORDS = 32
EXCERPT_CHARS = 240

_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS notes(
    id INTEGER PRIMARY KEY, place, name, key, stamp, changed, title, tags, body, problem,
    UNIQUE(place, name));
CREATE INDEX IF NOT EXISTS by_key ON notes(key);
CREATE INDEX IF NOT EXISTS broken ON notes(problem) WHERE problem != '';
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(
    heading, tags, body, tokenize='porter unicode61 remove_diacritics 2');
PRAGMA user_version = {FORMAT_VERSION};
"""
_COLUMNS = "place, name, title, tags, body"
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
_ACCENT = re.compile("[\u0300-\u036f]")
_FILLER = re.compile(
    "a|an|and|are|as|at|be|by|do|does|for|from|how|i|in|is|it|of|on|or|that|the|this|to|was|we"
    "|what|when|where|which|who|why|with"
)


@dataclass(frozen=True, slots=True)
class IndexEntry:
    place: str
    name: str
    """The file's path below its place's folder."""
    title: str
    tags: str
    body: str

    def line(self, label: str, query: str = "", width: int = EXCERPT_CHARS) -> str:
        """With the part of the text in which a word of `query` first comes up."""
        words = "|".join(map(re.escape, _words(query)))
        first = re.search(words, self.body, re.IGNORECASE) if len(self.body) > width else None
        start = max(0, first.start() - width // 4) if first else 0
        text = "…" * bool(start) + short_line(self.body[start:], width)
        title = f" “{short_line(self.title, 100)}”" * bool(self.title)
        return f"{label}{title}{f' [{short_line(self.tags, 100)}]' * bool(self.tags)}: {text}"


class Index:
    """The search index, safe for many threads and processes. `refresh` it before each use."""

    def __init__(self, file: Path, places: Mapping[str, Path]) -> None:
        self.places = places
        self._file = file
        self._lock = threading.RLock()
        self._db: sqlite3.Connection | None = None
        self._changes: Generator[set[Any]] | None = None
        self._folder_stamps: list[int] | None = None

    def refresh(self, cancel: CancelToken) -> None:
        with self._lock:
            if self._db and self._is_current():
                return
            self._folder_stamps = None
            try:
                try:
                    self._sweep(cancel)
                except sqlite3.DatabaseError as error:
                    if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                        raise
                    self.close()
                    self._file.unlink(missing_ok=True)
                    self._sweep(cancel)
            except sqlite3.Error as error:
                raise SaysoError(f"The index {self._file} cannot be used: {error}.") from None

    def expect_changes(self) -> None:
        """The system's report of a write may come later than the next question."""
        with self._lock:
            self._folder_stamps = None

    def search(
        self, query: str, limit: int, *, place: str = "", below: str = ""
    ) -> list[IndexEntry]:
        """Notes with any of the words, the best first. No character is an operator."""
        words = [f'"{_spaced(word)}"' for word in _words(query)]
        common = [word for word in words if self._is_common(word)]
        rare = " OR ".join(word for word in words if word not in common)
        # Scoring is the cost, so common words only order the notes that a rare one finds. Where
        # those are too few, the latest notes with common words follow.
        tries = [(f"({rare}) AND ({' OR '.join(words)})" if common else rare, -1)] * bool(rare)
        tries += [(joint.join(common), COMMON_FROM) for joint in (" AND ", " OR ") if common]
        found: dict[IndexEntry, None] = {}
        for match, most in dict.fromkeys(tries):
            if len(found) < limit:
                found |= dict.fromkeys(self._ranked(match, most, limit, place, below))
        return list(found)[:limit]

    def latest(self, limit: int, *, place: str = "", below: str = "") -> list[IndexEntry]:
        narrow, values = _narrowing(place, below)
        return self._entries(
            f"SELECT {_COLUMNS} FROM notes WHERE {narrow} ORDER BY changed DESC, name LIMIT ?",
            [*values, limit],
        )

    def find(self, place: str, key: str) -> str | None:
        """The name of the note that `key` stands for, in any letter case and without `.md`."""
        sql = "SELECT name FROM notes WHERE key = ? AND +place = ? ORDER BY name DESC"
        return next((name for (name,) in self._rows(sql, [_folded(key), place])), None)

    def names(self, place: str = "") -> list[str]:
        narrow, values = _narrowing(place, "")
        return [name for (name,) in self._rows(f"SELECT name FROM notes WHERE {narrow}", values)]

    def problems(self) -> list[str]:
        rows = self._rows("SELECT place, name, problem FROM notes WHERE problem != '' LIMIT 5", [])
        return [f"[Skipped {self.places[place] / name}: {why}]" for place, name, why in rows]

    def close(self) -> None:
        with self._lock:
            if self._changes:
                self._changes.close()
            if self._db:
                self._db.close()
            self._db = self._changes = None

    def _is_common(self, word: str) -> bool:
        sql = "SELECT 1 FROM words WHERE words MATCH ? LIMIT 1 OFFSET ?"
        return bool(self._rows(sql, [word, COMMON_FROM]))

    def _ranked(
        self, match: str, most: int, limit: int, place: str, below: str
    ) -> list[IndexEntry]:
        """The best of the latest `most` that match, or of all for -1."""
        narrow, values = _narrowing(place, below)
        join = "CROSS JOIN notes ON id = words.rowid" * bool(values)
        scored = (
            f"SELECT words.rowid AS hit, bm25(words, 4, 3, 1) AS score FROM words {join} "
            f"WHERE words MATCH ? AND {narrow} ORDER BY words.rowid DESC LIMIT ?"
        )
        best = f"SELECT * FROM ({scored}) ORDER BY score LIMIT ?"
        return self._entries(
            f"SELECT {_COLUMNS} FROM ({best}) JOIN notes ON id = hit ORDER BY score",
            [match, *values, most, limit],
        )

    def _entries(self, sql: str, values: Sequence[object]) -> list[IndexEntry]:
        return [IndexEntry(*row) for row in self._rows(sql, values)]

    def _rows(self, sql: str, values: Sequence[object]) -> list[Any]:
        with self._lock:
            return self._open().execute(sql, values).fetchall()

    def _open(self) -> sqlite3.Connection:
        if not self._db:
            for folder in (self._file.parent, *self.places.values()):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._file.touch(0o600)
            self._db = sqlite3.connect(self._file, timeout=30, check_same_thread=False)
            if self._db.execute("PRAGMA user_version").fetchone()[0] != FORMAT_VERSION:
                self._db.executescript(
                    f"BEGIN IMMEDIATE; DROP TABLE IF EXISTS notes; DROP TABLE IF EXISTS words;"
                    f"{_SCHEMA} COMMIT;"
                )
        return self._db

    def _is_current(self) -> bool:
        if not self._changes:
            return False
        try:
            if not next(self._changes) and self._folder_stamps == self._stamp_folders():
                return True
        except (OSError, RuntimeError, StopIteration):
            pass
        self._changes.close()  # A new one also covers a folder that was replaced.
        self._changes = None
        return False

    def _stamp_folders(self) -> list[int]:
        return [folder.stat().st_ctime_ns for folder in self.places.values()]

    def _watch(self) -> None:
        """The generator takes what the system has noted, and does nothing between calls."""
        import watchfiles

        changes = watchfiles.watch(  # pyright: ignore[reportUnknownMemberType]
            *self.places.values(),
            watch_filter=None,
            debounce=1,
            step=1,
            rust_timeout=1,
            yield_on_timeout=True,
            force_polling=False,
        )
        with suppress(OSError, RuntimeError):  # Without it, every file is looked at each time.
            next(changes)
            self._folder_stamps, self._changes = self._stamp_folders(), changes

    def _sweep(self, cancel: CancelToken) -> None:
        db = self._open()
        if db.execute("SELECT count(*) FROM notes").fetchone()[0] > WATCH_FROM:
            self._watch()  # First, so that nothing falls between it and the look below.
        try:
            with db:
                db.execute("BEGIN IMMEDIATE")
                for place in self.places:
                    self._sweep_place(db, place, cancel)
        except BaseException:
            self._folder_stamps = None
            raise

    def _sweep_place(self, db: sqlite3.Connection, place: str, cancel: CancelToken) -> None:
        rows = db.execute("SELECT name, stamp, id FROM notes WHERE place = ?", [place])
        outdated: dict[tuple[str, str], int] = {(name, stamp): id for name, stamp, id in rows}
        new = [
            (name, status)
            for name, status in notes_in(self.places[place])
            if outdated.pop((name, _stamp(status)), None) is None
        ]
        db.executemany("DELETE FROM notes WHERE id = ?", zip(outdated.values()))
        db.executemany("DELETE FROM words WHERE rowid = ?", zip(outdated.values()))
        for name, status in sorted(new, key=lambda pair: pair[1].st_mtime_ns):
            cancel.check()
            try:
                note, problem = read_note(self.places[place] / name), ""
            except (SaysoError, OSError) as error:
                note, problem = Note({}, ""), explain(error)
            title, tags = _storable(note.title), _storable(", ".join(note.tags))
            about = place, name, _folded(name[:-3]), _stamp(status), status.st_mtime_ns
            id = db.execute(
                "INSERT INTO notes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                [*about, title, tags, note.body, problem],
            ).lastrowid
            db.execute(
                "INSERT INTO words(rowid, heading, tags, body) VALUES (?, ?, ?, ?)",
                [id, *map(_spaced, (f"{name[:-3]} {title}", tags, note.body))],
            )


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _narrowing(place: str, below: str) -> tuple[str, list[str]]:
    tests = {"place = ?": place, "instr(key, ?) = 1": below and f"{_folded(below)}/"}
    wanted = {test: value for test, value in tests.items() if value}
    return " AND ".join(wanted) or "1", list(wanted.values())


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", _storable(name)).casefold()


def _spaced(text: str) -> str:
    """In a script without spaces each character is a word, and a query is a phrase of them."""
    if text.isascii():
        return text
    # SQLite takes the accents off Latin letters only.
    plain = _ACCENT.sub("", unicodedata.normalize("NFD", text.casefold()))
    return _UNSPACED.sub(r" \g<0> ", unicodedata.normalize("NFC", plain))


def _words(query: str) -> list[str]:
    text = unicodedata.normalize("NFC", query[:2000]).lower()
    words = list(dict.fromkeys(re.findall(r"[^\W_]+", text)))
    return ([word for word in words if not _FILLER.fullmatch(word)] or words)[:MAX_QUERY_WORDS]
