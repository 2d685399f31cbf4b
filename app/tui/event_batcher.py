"""Carries events from any thread to the screen's, in batches, at most once a frame."""

import threading
import time
from collections.abc import Callable

from textual.widget import Widget

from ...agent.conversation.history import without_rewound
from ...agent.events import Event, ReplyStreamed
from ...agent.log.session import Session
from .lexers import FenceWatcher, load_for_events

FRAME_SECONDS = 1 / 30


class EventBatcher:
    """What is put before `connect` waits for it."""

    def __init__(self) -> None:
        self._owner: Widget | None = None
        self._lock = threading.Lock()
        self._waiting: list[Event] = []
        self._restarting = False
        self._delivered = 0.0
        self._fences = FenceWatcher()

    def connect(
        self, owner: Widget, reset: Callable[[], None], deliver: Callable[[list[Event]], None]
    ) -> None:
        self._reset, self._deliver, self._owner = reset, deliver, owner
        self.flush()

    def restart(self, session: Session) -> None:
        """Clear the screen, and deliver the session's past before anything that is put later."""
        events = without_rewound(session.events)
        load_for_events(events)
        with self._lock:
            self._waiting, self._restarting = events, True
        if self._owner:
            self._owner.call_later(self.flush)

    def put(self, event: Event) -> None:
        self._fences.take(event)
        with self._lock:
            self._waiting.append(event)
            first = len(self._waiting) == 1
        if first and self._owner:
            self._owner.call_later(self._schedule, self._owner)

    def _schedule(self, owner: Widget) -> None:
        if (early := self._delivered + FRAME_SECONDS - time.monotonic()) > 0:
            owner.set_timer(early, self.flush)
        else:
            self.flush()

    def flush(self) -> None:
        with self._lock:
            events, self._waiting = self._waiting, []
            restarting, self._restarting = self._restarting, False
        if restarting:
            self._reset()
        if events or restarting:
            self._delivered = time.monotonic()
            self._deliver(_joined(events))


def _joined(events: list[Event]) -> list[Event]:
    """With each run of text from one stream as one event."""
    joined: list[Event] = []
    for event in events:
        last = joined[-1] if joined else None
        if (
            isinstance(event, ReplyStreamed)
            and isinstance(last, ReplyStreamed)
            and (last.agent, last.kind) == (event.agent, event.kind)
            and event.kind in ("text", "reasoning")
        ):
            joined[-1] = ReplyStreamed(last.kind, last.text + event.text, agent=last.agent)
        else:
            joined.append(event)
    return joined
