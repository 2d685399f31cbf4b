"""The session log: a header line, then one event a line. It is only ever appended to."""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from ...workspace.errors import SaysoError, explain
from ...workspace.processes.locks import FileLock, LockBusy
from ...workspace.records import fields_of, from_plain, to_json
from .. import events
from ..events import Event

FORMAT_VERSION = 1
_END_OF_TIME = 2e11  # Near the last year that `datetime` has.

EVENT_NAMES = {
    kind: re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()
    for name, kind in vars(events).items()
    if isinstance(kind, type) and issubclass(kind, Event)
}
_KINDS = {name: kind for kind, name in EVENT_NAMES.items()}


def event_line(event: Event) -> str:
    return to_json({"type": EVENT_NAMES[type(event)], **fields_of(event)})


def header_line(session: str, project: Path) -> str:
    header = {"version": FORMAT_VERSION, "id": session, "project": str(project)}
    return to_json({"type": "session", **header})


def read_events(path: Path, last_bytes: int | None = None) -> Iterator[Event | None]:
    """The log's events, or those in its `last_bytes`, with None for each line that is damaged."""
    with path.open("rb") as file:
        first = file.readline()
        if last_bytes and (start := path.stat().st_size - last_bytes) > len(first):
            file.seek(start - 1)
            file.readline()
        for line in filter(bytes.strip, chain([first], file)):
            try:
                plain: Any = json.loads(line)
                if plain["type"] != "session":
                    event = from_plain(_KINDS[plain["type"]], plain)
                    yield event if 0 <= event.time < _END_OF_TIME else None
                elif plain["version"] > FORMAT_VERSION:
                    raise SaysoError(f"{path} was written by a newer sayso. Upgrade to open it.")
            except (ValueError, KeyError, TypeError, RecursionError):
                yield None


class SessionBusy(SaysoError):
    """Another process has this session's log open."""

    @classmethod
    def at(cls, path: Path) -> "SessionBusy":
        return cls(f"Session {path.stem} is open in another sayso. Close that one first.")


class SessionLog:
    """A log that is open for writing, under a lock that ends with the process.

    A new log's file appears with its first event. What cannot be written, on a full disk, is
    kept and written with the next event.
    """

    def __init__(self, path: Path, project: Path) -> None:
        self.path = path
        self._header = header_line(path.stem, project)
        self._lock: FileLock | None = None
        self._backlog = bytearray()
        if path.exists():
            self._open()

    def _open(self) -> int:
        try:
            self._lock = FileLock(self.path, os.O_RDWR | os.O_APPEND | os.O_CREAT, timeout=0)
        except LockBusy:
            raise SessionBusy.at(self.path) from None
        handle = self._lock.handle
        if not (size := os.fstat(handle).st_size):
            self._backlog[:0] = f"{self._header}\n".encode()
        elif os.pread(handle, 1, size - 1) != b"\n":
            self._backlog[:0] = b"\n"  # A torn line must not swallow the next one.
        return handle

    def append(self, event: Event) -> None:
        self._backlog += f"{event_line(event)}\n".encode()
        with contextlib.suppress(SaysoError):
            self.flush()

    def flush(self) -> None:
        """Raises SaysoError unless every event so far is in the file."""
        try:
            while self._backlog:
                handle = self._lock.handle if self._lock else self._open()
                del self._backlog[: os.write(handle, bytes(self._backlog))]
        except OSError as error:
            raise SaysoError(
                f"The session log {self.path} cannot be written: {explain(error)}."
            ) from None

    def close(self) -> None:
        if self._backlog.strip():
            with contextlib.suppress(SaysoError):
                self.flush()
        if self._lock:
            self._lock.release()
            self._lock = None
