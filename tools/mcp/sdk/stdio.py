"""The stdio transport, on a supervised process. With the SDK's own, it would survive `kill -9`."""

import asyncio
import json
import re
import subprocess
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, suppress
from functools import partial

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from anyio.to_thread import run_sync
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from ....workspace.errors import SaysoError
from ....workspace.processes.supervised import SupervisedProcess
from ..run import LOG_LINE_CHARS, MAX_MESSAGE_BYTES, ServerLog
from ..target import Program

SECONDS_TO_LEAVE = 0.5
"""What a server gets to end by itself once its input has closed."""
_CAUSE = re.compile(r"\w*Error\b[^:]*: |npm (error|ERR!) code ")
_SIGN_OFF = re.compile(r"Node\.js v\d|npm (error|ERR!) .*\.log$")
"""These end every crash of a server on Node, some way below its cause."""

Incoming = SessionMessage | Exception
Streams = tuple[MemoryObjectReceiveStream[Incoming], MemoryObjectSendStream[SessionMessage]]


class Exited(SaysoError):
    """The server's program has ended."""


class _Errors(asyncio.Protocol):
    """Keeps standard error drained, into the log."""

    def __init__(self, log: ServerLog) -> None:
        self._log = log
        self._rest = b""
        self._cause = self.last = ""
        self.closed = asyncio.Event()

    def data_received(self, data: bytes) -> None:
        whole, _, rest = (self._rest + data).rpartition(b"\n")
        self._rest = rest[: LOG_LINE_CHARS * 4]
        self._log.add(text := whole.decode(errors="replace"))
        for line in filter(None, (line.strip()[:LOG_LINE_CHARS] for line in text.splitlines())):
            self._cause = line if _CAUSE.match(line) else self._cause
            self.last = (_SIGN_OFF.match(line) and self._cause) or line

    def connection_lost(self, exc: Exception | None) -> None:
        self.data_received(b"\n")
        self.closed.set()


@asynccontextmanager
async def stdio(program: Program, log: ServerLog) -> AsyncGenerator[Streams]:
    """Raises Exited, in a group, as soon as the program has."""
    loop, pipe, over = asyncio.get_running_loop(), subprocess.PIPE, asyncio.Event()

    def on_change() -> None:
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(over.set)

    start = partial(
        SupervisedProcess, program.argv, cwd=program.cwd, env=program.env, on_change=on_change
    )
    process = await run_sync(partial(start, stdin=pipe, stdout=pipe, stderr=pipe))
    output, errors = asyncio.StreamReader(MAX_MESSAGE_BYTES), _Errors(log)
    stdin, stdout, stderr = await _attach(process, output, errors)
    deliver, incoming = anyio.create_memory_object_stream[Incoming]()
    outgoing, to_send = anyio.create_memory_object_stream[SessionMessage]()

    async def read() -> None:
        with suppress(anyio.BrokenResourceError):
            while line := await _next_line(output):
                if message := _message(line, log):
                    await deliver.send(message)
            over.set()

    async def write() -> None:
        async for sent in to_send:
            line = sent.message.model_dump_json(by_alias=True, exclude_unset=True)
            if not stdin.is_closing():
                stdin.write(f"{line}\n".encode())

    async def watch() -> None:
        await over.wait()
        await anyio.sleep(0.1)  # Its last answer may still be on the way.
        with anyio.move_on_after(SECONDS_TO_LEAVE):
            await errors.closed.wait()
        status = await run_sync(process.wait, SECONDS_TO_LEAVE)
        how = "closed its output" if status is None else f"exited with status {status}"
        raise Exited(f"It {how}." + (f" Its last words: {errors.last}" if errors.last else ""))

    try:
        async with deliver, incoming, outgoing, to_send, anyio.create_task_group() as tasks:
            for task in (read, write, watch):
                tasks.start_soon(task)
            yield incoming, outgoing
            tasks.cancel_scope.cancel()
    finally:
        try:
            if not stdin.is_closing():
                stdin.abort()
            with anyio.CancelScope(shield=True):
                await run_sync(process.wait, SECONDS_TO_LEAVE)
                await run_sync(process.close)
        finally:
            process.end()
            stdout.close()
            stderr.close()


async def _attach(
    process: SupervisedProcess, output: asyncio.StreamReader, errors: _Errors
) -> tuple[asyncio.WriteTransport, asyncio.ReadTransport, asyncio.ReadTransport]:
    """Not to be interrupted: the program runs, and nothing would end it yet."""
    loop, reading = asyncio.get_running_loop(), partial(asyncio.StreamReaderProtocol, output)
    with anyio.CancelScope(shield=True):
        stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, process.stdin)
        stdout, _ = await loop.connect_read_pipe(reading, process.stdout)
        stderr, _ = await loop.connect_read_pipe(lambda: errors, process.stderr)
        return stdin, stdout, stderr
    raise AssertionError("Nothing cancels that scope.")


async def _next_line(output: asyncio.StreamReader) -> bytes:
    try:
        return await output.readline()
    except ValueError:
        limit = MAX_MESSAGE_BYTES >> 20
        raise SaysoError(f"It sent a message over the limit of {limit} MB.") from None


def _message(line: bytes, log: ServerLog) -> SessionMessage | None:
    """Anything else that a server prints goes to its log."""
    text = line.decode(errors="replace")
    try:
        # A server that cuts a string short may leave half of a character, which the SDK refuses.
        whole = json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace")
        return SessionMessage(jsonrpc_message_adapter.validate_json(whole, by_name=False))
    except (ValueError, RecursionError):
        log.add(text)
        return None
