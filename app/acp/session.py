"""One of the editor's sessions: the protocol's prompts and modes, passed on to a Controller."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from acp import schema

from ...agent.events import MAIN, Event, NoticeRaised, ReplyReceived, TurnEnded
from ...agent.policy import Mode
from ...session.controller import SECONDS_TO_WIND_DOWN
from ...session.features import Feature, FeatureRegistry
from ...session.options import ABOUT_MODES, MODES, Options, UsageError
from ...session.runtime import Runtime
from ...tools.mcp.feature import editors_servers
from ...tools.mcp.settings import Definition, ServerSettings
from ...workspace.cancel import Cancelled, CancelToken, in_background, wait_for
from ...workspace.errors import SaysoError
from ..config.load import load_config
from ..models.opening import open_model
from ..startup import new_controller
from .buffers import EditorWorkspace, RefuseClashes
from .connection import EditorConnection, Update
from .content import Block, notice, read_prompt
from .frontend import EditorFrontend, offered

EditorServer = (
    schema.McpServerStdio | schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer
)


def _register(servers: list[EditorServer], registry: FeatureRegistry) -> None:
    registry.hooks.append(RefuseClashes())
    for server in servers:
        if settings := _settings_of(server):
            registry.shared(editors_servers).append(
                Definition(server.name, settings, "the editor", literal=True)
            )
        else:
            reason = "it has neither a command nor a URL"
            registry.warnings.append(
                f"The editor's MCP server {server.name} is left out: {reason}."
            )


def _settings_of(server: EditorServer) -> ServerSettings | None:
    if isinstance(server, schema.McpServerStdio) and server.command:
        env = {variable.name: variable.value for variable in server.env}
        return ServerSettings(command=server.command, args=server.args, env=env)
    if isinstance(server, schema.HttpMcpServer | schema.SseMcpServer) and server.url:
        headers = {header.name: header.value for header in server.headers}
        return ServerSettings(url=server.url, transport=server.type, headers=headers)
    return None


T = TypeVar("T")


class EditorSession:
    """Joins the editor's event loop to a Controller, whose turns run on threads."""

    def __init__(
        self,
        options: Options,
        path: Path,
        servers: list[EditorServer],
        connection: EditorConnection,
    ) -> None:
        self.project, self.connection = options.project, connection
        self._options, self._path = options, path
        self._frontend = EditorFrontend(connection, lambda: self._runtime, self.cancel)
        own = Feature(partial(_register, servers))
        workspace = partial(EditorWorkspace, connection, self._tell)
        self._controller = new_controller(options, self._frontend, own, make_workspace=workspace)
        self._controller.subscribe(self._take)
        self._has_begun = self._must_reopen = False
        self._told_commands: Update | None = None
        self._one_turn = asyncio.Lock()
        self._prompts: set[CancelToken] = set()
        self._jobs: set[Future[Any]] = set()
        self._stop = "done"
        """How the model's latest reply ended."""

    @property
    def _runtime(self) -> Runtime:
        return self._controller.runtime

    async def open(self) -> None:
        await self._in_thread(self._open)
        self._told_mode = self._runtime.policy.mode

    def greet(self, *, replay: bool) -> None:
        self.connection.is_known = True
        if replay:
            self.connection.post(
                partial(self._frontend.renderer.replay, self._runtime.session.events)
            )
        self._told_commands = None
        self.connection.post(self._commands_change)

    def modes(self) -> schema.SessionModeState:
        modes = [
            schema.SessionMode(id=m, name=m, description=ABOUT_MODES[m].capitalize()) for m in MODES
        ]
        return schema.SessionModeState(current_mode_id=self._told_mode, available_modes=modes)

    def set_mode(self, mode: Mode) -> None:
        self._told_mode = mode
        self._controller.set_mode(mode)

    async def prompt(self, blocks: list[Block]) -> schema.StopReason:
        """One that comes during a turn waits for its end."""
        self._prompts.add(cancel := CancelToken())
        # The token is the turn's, which "Reject and stop" cancels too.
        turn = CancelToken()
        try:
            async with self._one_turn:
                with cancel.calling(turn.cancel):
                    try:
                        ended = await self._in_thread(partial(self._answer, blocks, turn), turn)
                    finally:
                        self.connection.post(self._mode_change)
                        self.connection.post(self._commands_change)
                        await self.connection.flushed()
                return "cancelled" if cancel.cancelled else self._reason(ended)
        except SaysoError:
            if cancel.cancelled:
                return "cancelled"
            raise
        finally:
            self._prompts.remove(cancel)

    def cancel(self) -> None:
        for cancel in self._prompts:
            cancel.cancel()

    async def close(self) -> None:
        """End all work and every child process."""
        self.cancel()
        await asyncio.to_thread(wait, [*self._jobs], SECONDS_TO_WIND_DOWN)
        await asyncio.to_thread(self._controller.close)
        self.connection.close()

    async def _in_thread(self, work: Callable[[], T], cancel: CancelToken | None = None) -> T:
        """If the editor takes its request back, the work is still left to end in good order."""
        self._jobs.add(job := in_background(work, "editor"))
        job.add_done_callback(self._jobs.discard)
        outcome = asyncio.wrap_future(job)
        try:
            return await asyncio.shield(outcome)
        except asyncio.CancelledError:
            if cancel:
                cancel.cancel()
            await asyncio.wait([outcome], timeout=SECONDS_TO_WIND_DOWN)
            raise

    def _open(self) -> None:
        config, notes = load_config(self.project), list[str]()
        try:
            model = open_model(self._options, config.settings, notes.append)
        except UsageError as error:
            raise UsageError(" ".join([str(error), *config.warnings])) from None
        self._controller.open(config.settings, model, self._path)
        self._config, self._notes = config, notes

    def _tell(self, text: str) -> None:
        self._runtime.session.emit(NoticeRaised(text))

    def _take(self, event: Event) -> None:
        self._frontend.take(event)
        if isinstance(event, ReplyReceived) and event.agent == MAIN:
            self._stop = event.reply.stop
        renderer = self._frontend.renderer
        self.connection.post(lambda: [*self._mode_change(), *renderer.take(event)])

    def _mode_change(self) -> Iterator[Update]:
        if (mode := self._runtime.policy.mode) != self._told_mode:
            self._told_mode = mode
            yield schema.CurrentModeUpdate(
                session_update="current_mode_update", current_mode_id=mode
            )

    def _commands_change(self) -> Iterator[Update]:
        if (update := offered(self._controller.commands().values())) != self._told_commands:
            self._told_commands = update
            yield update

    def _answer(self, blocks: list[Block], cancel: CancelToken) -> TurnEnded | None:
        with suppress(Cancelled):
            prompt, notes = read_prompt(blocks, self.project, cancel)
            cancel.check()
            if not self._has_begun:
                self._begin(cancel)
            self._stop = "done"
            return self._controller.run(prompt, cancel, notes)
        return None

    def _begin(self, cancel: CancelToken) -> None:
        """The editor can be asked nothing until it has the session, so trust waits until now."""
        for asked in self._config.untrusted:
            if wait_for(self._frontend.ask(asked.request()), cancel).decision == "approve":
                asked.trust(self.project)
                self._must_reopen = True
        if self._must_reopen:  # An earlier try at this may have failed halfway.
            self._open()
        self._has_begun = True
        warnings = [*self._runtime.warnings, *self._config.warnings]
        self.connection.send(
            *map(notice, self._notes), *(notice(text, "warning") for text in warnings)
        )

    def _reason(self, ended: TurnEnded | None) -> schema.StopReason:
        match ended and ended.outcome:
            case "limit":
                return "max_tokens" if self._stop == "length" else "max_turn_requests"
            case "failed" if self._stop == "refusal":
                return "refusal"
            case "failed" if ended:
                raise SaysoError(ended.detail)
            case _:
                return "end_turn"
