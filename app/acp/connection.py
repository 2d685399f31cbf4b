"""One session's connection to the editor. Any thread may post updates to it without waiting."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import TypeVar

import acp
from acp import schema

SECONDS_FOR_A_BUFFER = 5

T = TypeVar("T")
Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AgentPlanUpdate
    | schema.AvailableCommandsUpdate
    | schema.CurrentModeUpdate
    | schema.UsageUpdate
)
Make = Callable[[], Iterable[Update]]


class EditorConnection:
    """Sends a session's updates to the editor, in order."""

    def __init__(
        self, client: acp.Client, session: str, cwd: str, files: schema.FileSystemCapabilities
    ) -> None:
        self.client, self.session = client, session
        self.loop = asyncio.get_running_loop()
        self.is_known = False
        """Whether the editor has the session's id, and so can be asked about it."""
        self._cwd, self._project, self._files = cwd, os.path.realpath(cwd), files
        self._queue = asyncio.Queue[Make | asyncio.Event]()
        self._sending = asyncio.create_task(self._send())

    def post(self, make: Make) -> None:
        """`make` may be slow: it is called on a thread, after all that were posted before it."""
        with suppress(RuntimeError):  # The loop has closed.
            self.loop.call_soon_threadsafe(self._queue.put_nowait, make)

    def send(self, *updates: Update) -> None:
        self.post(lambda: updates)

    async def flushed(self) -> None:
        """Return once all that was posted so far has gone out."""
        reached = asyncio.Event()
        self.loop.call_soon(self._queue.put_nowait, reached)
        waiting = asyncio.create_task(reached.wait())
        try:
            await asyncio.wait([waiting, self._sending], return_when=asyncio.FIRST_COMPLETED)
        finally:
            waiting.cancel()

    def close(self) -> None:
        self._sending.cancel()

    def read_buffer(self, path: str) -> str | None:
        """Blocks. None if the editor does not tell."""
        if self.is_known and self._files.read_text_file:
            with suppress(Exception):
                asking = self.client.read_text_file(
                    session_id=self.session, path=self._as_opened(path)
                )
                return self._answer_to(asking).content
        return None

    def write_buffer(self, path: str, text: str) -> bool:
        """Blocks. Whether the editor took it."""
        if self._files.write_text_file:
            with suppress(Exception):
                asking = self.client.write_text_file(
                    session_id=self.session, path=self._as_opened(path), content=text
                )
                self._answer_to(asking)
                return True
        return False

    def _as_opened(self, path: str) -> str:
        """An editor that opened the project through a link knows its files by that way."""
        inner = path.removeprefix(os.path.join(self._project, ""))
        return os.path.join(self._cwd, inner)  # A path outside the project stays as it is.

    def _answer_to(self, request: Awaitable[T]) -> T:
        limited = asyncio.wait_for(request, SECONDS_FOR_A_BUFFER)
        return asyncio.run_coroutine_threadsafe(limited, self.loop).result()

    async def _send(self) -> None:
        while True:
            if isinstance(make := await self._queue.get(), asyncio.Event):
                make.set()
                continue
            try:
                for update in await asyncio.to_thread(_made, make):
                    await self.client.session_update(session_id=self.session, update=update)
            except ConnectionError:
                pass
            except Exception:  # The later ones must still go out.
                logging.getLogger(__name__).exception("An update was not sent.")


def _made(make: Make) -> list[Update]:
    return list(make())
