"""The ACP server, with the methods that an editor calls. None of them blocks the event loop."""

import asyncio
import os
import sys
from collections.abc import Generator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any, TextIO, cast

import acp
from acp import schema
from acp.connection import StreamDirection, StreamEvent

from ...session.options import MODES, Options
from ...session.stored import log_path, session_path, session_paths, stored_sessions
from ...workspace.errors import SaysoError, explain
from ..terminal.signals import STOP_SIGNALS
from .connection import EditorConnection
from .content import Block
from .session import EditorServer, EditorSession

SESSIONS_A_PAGE = 100
_INVALID, _INTERNAL, _NOT_FOUND = -32602, -32603, -32002


class AcpServer:
    """One editor's sessions, by their ids."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._files = schema.FileSystemCapabilities()
        self._sessions: dict[str, EditorSession] = {}
        self._opening = asyncio.Lock()

    def on_connect(self, client: acp.Client) -> None:
        self._client = client

    def observe(self, event: StreamEvent) -> None:
        """An editor drops the updates of a session whose id it has not been given yet."""
        result = event.message.get("result")
        if event.direction is StreamDirection.OUTGOING and isinstance(result, dict):
            id = cast(dict[str, str], result).get("sessionId", "")
            if session := self._sessions.get(id):
                session.greet(replay=True)

    async def initialize(
        self,
        protocol_version: int,
        client_capabilities: schema.ClientCapabilities | None = None,
        **_: Any,
    ) -> schema.InitializeResponse:
        self._files = (client_capabilities and client_capabilities.fs) or self._files
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="sayso", version=version("sayso")),
            auth_methods=[],
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
                mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
                session_capabilities=schema.SessionCapabilities(
                    list=schema.SessionListCapabilities(),
                    resume=schema.SessionResumeCapabilities(),
                    close=schema.SessionCloseCapabilities(),
                ),
            ),
        )

    async def new_session(
        self, cwd: str, mcp_servers: list[EditorServer] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        options = replace(self._options, project=_project(cwd))
        # These flags name one session, so they are for the first that is asked for.
        self._options = replace(self._options, continue_last=False, resume=None)
        with _explained():
            path = await asyncio.to_thread(session_path, options)
        session = await self._open(cwd, options, path, mcp_servers)
        return schema.NewSessionResponse(session_id=path.stem, modes=session.modes())

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: list[EditorServer] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        modes = await self._take_up(cwd, session_id, mcp_servers, replay=True)
        return schema.LoadSessionResponse(modes=modes)

    async def resume_session(
        self, cwd: str, session_id: str, mcp_servers: list[EditorServer] | None = None, **_: Any
    ) -> schema.ResumeSessionResponse:
        modes = await self._take_up(cwd, session_id, mcp_servers, replay=False)
        return schema.ResumeSessionResponse(modes=modes)

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        project = _project(cwd or str(self._options.project))
        if cursor and not (cursor.isdecimal() and len(cursor) < 10):
            raise acp.RequestError(_INVALID, f"{cursor!r} is not a cursor that sayso gave.")
        start = int(cursor or 0)
        wanted = islice(stored_sessions(project), start, start + SESSIONS_A_PAGE + 1)
        found = await asyncio.to_thread(lambda: list(wanted))
        return schema.ListSessionsResponse(
            sessions=[
                schema.SessionInfo(
                    session_id=stored.id,
                    cwd=cwd or str(project),
                    title=stored.title,
                    updated_at=datetime.fromtimestamp(stored.updated, UTC).isoformat(),
                )
                for stored in found[:SESSIONS_A_PAGE]
            ],
            next_cursor=str(start + SESSIONS_A_PAGE) if found[SESSIONS_A_PAGE:] else None,
        )

    async def close_session(self, session_id: str, **_: Any) -> schema.CloseSessionResponse:
        session = self._session(session_id)
        del self._sessions[session_id]
        await asyncio.shield(session.close())
        return schema.CloseSessionResponse()

    async def set_session_mode(
        self, session_id: str, mode_id: str, **_: Any
    ) -> schema.SetSessionModeResponse:
        if mode_id not in MODES:
            known = ", ".join(MODES)
            raise acp.RequestError(_INVALID, f"There is no mode {mode_id}. There are: {known}.")
        self._session(session_id).set_mode(mode_id)
        return schema.SetSessionModeResponse()

    async def prompt(self, session_id: str, prompt: list[Block], **_: Any) -> schema.PromptResponse:
        with _explained():
            return schema.PromptResponse(stop_reason=await self._session(session_id).prompt(prompt))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            session.cancel()

    async def shut_down(self) -> None:
        await asyncio.gather(*(session.close() for session in self._sessions.values()))

    def _session(self, id: str) -> EditorSession:
        if id not in self._sessions:
            raise acp.RequestError(_NOT_FOUND, f"Session {id} is not open.")
        return self._sessions[id]

    async def _take_up(
        self, cwd: str, id: str, servers: list[EditorServer] | None, *, replay: bool
    ) -> schema.SessionModeState:
        project = _project(cwd)
        stored = await asyncio.to_thread(session_paths, project)
        if not (path := next((path for path in stored if path.stem == id), None)):
            # One that has had no prompt has no file yet.
            if id not in self._sessions or self._sessions[id].project != project:
                raise acp.RequestError(_NOT_FOUND, f"{project} has no session {id}.")
            path = log_path(project, id)
        session = await self._open(cwd, replace(self._options, project=project), path, servers)
        session.greet(replay=replay)
        await session.connection.flushed()
        return session.modes()

    async def _open(
        self, cwd: str, options: Options, path: Path, servers: list[EditorServer] | None
    ) -> EditorSession:
        async with self._opening:
            if earlier := self._sessions.pop(path.stem, None):
                await earlier.close()
            connection = EditorConnection(self._client, path.stem, cwd, self._files)
            session = EditorSession(options, path, servers or [], connection)
            try:
                with _explained():
                    await session.open()
            except BaseException:
                await session.close()
                raise
            self._sessions[path.stem] = session
            return session


def _project(cwd: str) -> Path:
    if not (os.path.isabs(cwd) and os.path.isdir(cwd)):
        raise acp.RequestError(_INVALID, f"cwd must be the absolute path of a folder: {cwd!r}.")
    return Path(cwd).resolve()


@contextmanager
def _explained() -> Generator[None]:
    try:
        yield
    except (SaysoError, OSError) as error:
        raise acp.RequestError(_INTERNAL, explain(error)) from None


async def serve_on(incoming: TextIO, outgoing: TextIO, options: Options) -> None:
    usual, sys.stdin = sys.stdin, incoming  # The library takes no streams but these two.
    try:
        with redirect_stdout(outgoing):
            reader, writer = await acp.stdio_streams()
    finally:
        sys.stdin = usual
    serving = asyncio.create_task(serve(reader, writer, options))
    for number in STOP_SIGNALS:
        asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
    with suppress(asyncio.CancelledError):
        await serving


async def serve(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, options: Options
) -> None:
    methods = AcpServer(options)
    try:
        # The library answers "method not found" for the optional methods that are not there.
        await acp.run_agent(cast(acp.Agent, methods), writer, reader, observers=[methods.observe])
    except ConnectionResetError:
        pass  # The editor has left with something unread, which ends a socket this way.
    finally:
        await asyncio.shield(methods.shut_down())
