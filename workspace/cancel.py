"""A token that ends work and releases waits, from any thread."""

import threading
from collections.abc import Callable, Generator
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress
from typing import TypeVar


class Cancelled(BaseException):
    """Unwinds interrupted work. Like KeyboardInterrupt, it passes `except Exception`.

    Its message, if it has one, is what the work had produced so far.
    """


class CancelToken:
    def __init__(self) -> None:
        self._event = threading.Event()
        self._lock = threading.RLock()  # Signal handlers cancel too.
        self._callbacks: list[Callable[[], object]] = []

    @property
    def cancelled(self) -> bool:
        return self._event.is_set()

    def cancel(self) -> None:
        with self._lock:
            self._event.set()
            callbacks, self._callbacks = self._callbacks, []
        for callback in callbacks:
            callback()

    def check(self) -> None:
        if self.cancelled:
            raise Cancelled

    def sleep(self, seconds: float) -> None:
        if self._event.wait(seconds):
            raise Cancelled

    @contextmanager
    def calling(self, callback: Callable[[], object]) -> Generator[None]:
        """Call `callback` if the token is cancelled before or within the block.

        It runs on the thread that cancels, which may be the screen's: it must not block.
        """
        with self._lock:
            late = self.cancelled
            if not late:
                self._callbacks.append(callback)
        if late:
            callback()
        try:
            yield
        finally:
            with self._lock:
                if callback in self._callbacks:
                    self._callbacks.remove(callback)


T = TypeVar("T")


def wait_for(future: Future[T], cancel: CancelToken) -> T:
    """The future's result. If `cancel` fires first, the future is cancelled or abandoned."""
    woken = threading.Event()
    future.add_done_callback(lambda _: woken.set())
    with cancel.calling(woken.set):
        woken.wait()
    if cancel.cancelled:
        future.cancel()
    cancel.check()
    return future.result()


def settle(future: Future[T], value: T) -> None:
    """Give the result, unless the future has one or was cancelled meanwhile."""
    with suppress(InvalidStateError):
        future.set_result(value)


def in_background(work: Callable[[], T], name: str) -> Future[T]:
    """Like an executor, but on a daemon thread: work that is stuck cannot delay the exit."""
    future = Future[T]()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name=name, daemon=True).start()
    return future
