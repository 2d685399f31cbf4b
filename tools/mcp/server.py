"""Starts, calls and stops one MCP server from ordinary threads."""

import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, TypeVar

from ...agent.messages import Json
from ...workspace.cancel import CancelToken, wait_for
from ...workspace.errors import SaysoError, explain
from .run import Host, ServerRun, ServerState, SessionLost, State
from .settings import Definition
from .target import Address

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")


class LoopThread:
    """An event loop on a thread of its own, which starts with its first work."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[asyncio.AbstractEventLoop, threading.Thread] | None = None
        self._closed = False

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        import asyncio

        with self._lock:
            if self._closed:
                work.close()
                raise SaysoError("The session has ended, and its MCP servers with it.")
            if not self._running:
                loop = asyncio.new_event_loop()
                loop.set_exception_handler(lambda _, __: None)  # The default would print.
                thread = threading.Thread(target=_run, args=[loop], name="mcp", daemon=True)
                thread.start()
                self._running = loop, thread
            return asyncio.run_coroutine_threadsafe(work, self._running[0])

    def close(self, patience: float) -> None:
        with self._lock:
            self._closed = True
            running, self._running = self._running, None
        if running:
            loop, thread = running
            loop.call_soon_threadsafe(loop.stop)
            thread.join(patience)


def _run(loop: "asyncio.AbstractEventLoop") -> None:
    import asyncio

    with asyncio.Runner(loop_factory=lambda: loop):  # On the way out it cancels what is left.
        loop.run_forever()


class Server(ServerState):
    def __init__(self, name: str, definition: Definition, host: Host, loop: LoopThread) -> None:
        super().__init__(name, definition, host)
        self.run: ServerRun | None = None
        self._loop = loop
        self._lock = threading.RLock()

    @property
    def state(self) -> State:
        return self.run.state if self.run else "idle"

    def begin(self) -> None:
        """Start it in the background, unless it has been started before."""
        with self._lock:
            if not self.run:
                self.restart()

    def restart(self) -> ServerRun:
        with self._lock:
            earlier, run = self.run, ServerRun()
            self._loop.submit(self._live(run, earlier))
            self.run = run
            return run

    def stop(self) -> None:
        if (run := self.run) and run.wanted:
            run.wanted = False
            self._loop.submit(_end(run))

    def settled(self, cancel: CancelToken) -> ServerRun:
        """Start it if need be, and wait until it is ready or has failed. A failure lasts."""
        while True:
            with self._lock:
                run = self.run if self.run and self.state != "stopped" else self.restart()
            wait_for(run.settled, cancel)
            if run is self.run:
                return run

    def ready(self, cancel: CancelToken) -> ServerRun:
        with self._lock:
            if self.state == "needs a login":  # The user may have logged in from a shell since.
                self.restart()
        if (run := self.settled(cancel)).state != "ready":
            raise SaysoError(self.trouble(run))
        return run

    def call(
        self, tool: str, arguments: Json, show: Callable[[str], None], cancel: CancelToken
    ) -> Json:
        def attempt() -> Json:
            link = self.ready(cancel).link
            assert link
            return wait_for(self._loop.submit(link.call(tool, arguments, show)), cancel)

        try:
            return attempt()
        except SessionLost:
            return attempt()

    def log_in(self, visit: Callable[[str], object], cancel: CancelToken) -> None:
        """`visit` gets the address for the user's browser, and must not block."""
        address = self._login_address()
        self.settled(cancel)
        from .sdk.login import log_in

        wait_for(self._loop.submit(log_in(address, self.host, self.challenge, visit)), cancel)
        self.restart()

    def log_out(self, cancel: CancelToken) -> None:
        address = self._login_address()
        from .sdk.login import log_out

        wait_for(self._loop.submit(log_out(address, self.host)), cancel)
        if self.run:
            self.restart()

    def _login_address(self) -> str:
        target = self.resolver.target()
        if not isinstance(target, Address) or target.has_credentials:
            raise SaysoError(f"{self.name} has no login: that is for a url without a token.")
        return target.url

    # On the loop's thread

    async def _live(self, run: ServerRun, earlier: ServerRun | None) -> None:
        import asyncio

        reason = "It was stopped."
        try:
            if earlier:  # It may hold a port or a lock that the new run needs.
                await _end(earlier)
                await asyncio.wrap_future(earlier.ended)
            target = self.resolver.target()
            from .sdk.connection import Connection

            await Connection(self, run, target).serve()
        except Exception as error:
            reason = explain(error)
        finally:
            self.end_run(run, reason)
            run.ended.set_result(None)


async def _end(run: ServerRun) -> None:
    run.wanted = False
    if run.link:
        run.link.stop()
