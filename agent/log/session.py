"""A session's events in one order: appended to its log, and sent to whoever listens.

The log is a header line, then one event a line. It is only ever appended to.
"""

import contextlib
import json
import os
import re
import secrets
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, Self

from ...workspace.errors import SaysoError, explain
from ...workspace.masking import Mask, MaskedStream
from ...workspace.processes.locks import FileLock, LockBusy
from ...workspace.records import fields_of, from_plain, to_json
from ...workspace.wording import count
from .. import events
from ..events import Event, LiveEvent, NoticeRaised, ReplyStreamed
from .masked import masked

FORMAT_VERSION = 1
_END_OF_TIME = 2e11  # Near the last year that `datetime` has.

EVENT_NAMES = {
    kind: re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()
    for name, kind in vars(events).items()
    if isinstance(kind, type) and issubclass(kind, Event)
}
_KINDS = {name: kind for kind, name in EVENT_NAMES.items()}

Sink = Callable[[Event], None]
"""Called on the thread where the event happened, with no lock held. Later events wait for it."""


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


def new_session_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"


class Session:
    def __init__(self, log: SessionLog | None = None, past: Iterable[Event] = ()) -> None:
        self.id = log.path.stem if log else new_session_id()
        self.warnings: list[str] = []
        """What the user should know about how it was read."""
        self.mask = Mask()
        """What it hides reaches neither the log nor a listener."""
        self._streams: dict[str, tuple[ReplyStreamed, MaskedStream]] = {}
        self._log = log
        self._events = list(past)
        self._sinks: list[Sink] = []
        self._failed_sinks: list[Sink] = []
        self._lock = threading.Condition()
        self._emitters: list[int] = []
        """The threads whose events are stored and not yet delivered. The first is delivering."""

    @classmethod
    def open(cls, path: Path, project: Path) -> Self:
        """Take up the log at `path`, or begin one there."""
        log = SessionLog(path, project)
        try:
            lines = list(read_events(path)) if path.exists() else []
        except BaseException:
            log.close()
            raise
        session = cls(log, filter(None, lines))
        if damaged := lines.count(None):
            session.warnings.append(f"Skipped {count(damaged, 'damaged line')} of the session log.")
        return session

    @property
    def events(self) -> list[Event]:
        """The stored events so far."""
        with self._lock:
            return self._events.copy()

    def listen(self, sink: Sink) -> list[Event]:
        """Send `sink` every later event, and return the earlier ones."""
        with self._lock:
            self._sinks = [*self._sinks, sink]
            return self.events

    def emit(self, event: Event) -> None:
        """Store `event`, then pass it to the listeners: on this thread, in the order of the log.

        Only what a listener itself emits is passed on at once, ahead of the rest.
        """
        me = threading.get_ident()
        with self._lock:
            shown, sinks = self._masked(event) if self.mask else [event], self._sinks
            for stored in (each for each in shown if not isinstance(each, LiveEvent)):
                self._events.append(stored)
                if self._log:
                    self._log.append(stored)
            from_listener = bool(self._emitters) and self._emitters[0] == me
            self._emitters.insert(0 if from_listener else len(self._emitters), me)
        try:
            with self._lock:
                self._lock.wait_for(lambda: self._emitters[0] == me)
            for each in shown:
                self._deliver(each, sinks)
        finally:
            with self._lock:
                self._emitters.remove(me)
                self._lock.notify_all()

    def _deliver(self, event: Event, sinks: list[Sink]) -> None:
        """A listener that raises stops neither the others nor the turn. That is told once."""
        failures: list[str] = []
        for sink in sinks:
            try:
                sink(event)
            except Exception as error:
                if sink not in self._failed_sinks:
                    self._failed_sinks.append(sink)
                    failures.append(explain(error))
        for failure in failures:
            self.emit(NoticeRaised(f"A listener failed, and may miss events. {failure}", "error"))

    def _masked(self, event: Event) -> list[Event]:
        """Streamed text that may be the start of a value waits for the agent's next event."""
        ready: list[Event] = []
        if event.agent in self._streams:
            first, stream = self._streams[event.agent]
            if not (isinstance(event, ReplyStreamed) and event.kind == first.kind):
                del self._streams[event.agent]
                if rest := stream.finish():
                    ready.append(replace(first, text=rest))
        if not isinstance(event, ReplyStreamed) or event.kind not in ("text", "reasoning"):
            return [*ready, masked(event, self.mask)]
        _, stream = self._streams.setdefault(event.agent, (event, MaskedStream(self.mask)))
        return [*ready, replace(event, text=stream.feed(event.text))]

    def ensure_stored(self) -> None:
        """Raises SaysoError if the log is behind. Nothing may run that a resume would not know."""
        with self._lock:
            if self._log:
                self._log.flush()

    def close(self) -> None:
        with self._lock:
            if self._log:
                self._log.close()
            self._log, self._sinks = None, []
