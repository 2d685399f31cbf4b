"""A provider that runs its own llama-server, from the first request until it is closed."""

import re
import secrets
import subprocess
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path

import httpx2
import psutil

from ...agent.messages import Reply
from ...agent.provider import ModelError, ModelRequest, OnDelta
from ...workspace.cancel import CancelToken
from ...workspace.errors import SaysoError
from ...workspace.masking import Secret
from ...workspace.processes.environment import child_environment
from ...workspace.processes.supervised import SupervisedProcess
from ..choice import ModelChoice
from ..connect import connect
from ..service import HttpProvider
from .planning import Plan

PATIENCE = 7 * 24 * 3600
"""Seconds. On a CPU a long prompt can take hours, and the user can always interrupt."""

# Threads that spin while they wait slow each other several times over once cores are shared.
_NO_SPINNING = {"OMP_WAIT_POLICY": "passive", "KMP_BLOCKTIME": "0"}
_COMPLAINT = re.compile(r"error|failed|couldn't|assert", re.IGNORECASE)


def command_line(plan: Plan) -> list[str]:
    argv = [str(plan.server), "--model", str(plan.file), "--ctx-size", str(plan.context)]
    # The server picks the port, so no other program can take it first and be sent the prompt.
    argv += ["--host", "127.0.0.1", "--port", "0", "--timeout", str(PATIENCE)]
    # By default it would keep 8 GB of old prompts, which the plan has not counted.
    argv += ["--parallel", "1", "--cache-ram", "1024", "--jinja", "--no-webui"]
    # It reports progress, and notices an interrupt, only between batches.
    argv += ["--batch-size", "512"]
    if plan.smollm:
        template = Path(__file__).with_name(f"{plan.smollm}.jinja")
        argv += ["--chat-template-file", str(template), "--temp", "0.2"]
    return argv


class LlamaServer:
    """One llama-server process, on a loopback port that only its key opens."""

    def __init__(self, plan: Plan) -> None:
        self.key = Secret(secrets.token_urlsafe(24))
        self.url: str | None = None
        """Known once the model has loaded."""
        self._lines: deque[str] = deque(maxlen=40)
        self._process = SupervisedProcess(
            command_line(plan),
            cwd=plan.file.parent,
            # Every user of the machine can read a command line.
            env={**_NO_SPINNING, **child_environment(), "LLAMA_API_KEY": self.key.reveal()},
            stdout=subprocess.PIPE,
        )
        self._reader = threading.Thread(target=self._read_log, name="llama-server", daemon=True)
        self._reader.start()

    def has_ended(self, within: float = 0) -> bool:
        return self._process.wait(within) is not None

    def wait_until_loaded(self, cancel: CancelToken) -> str | None:
        """The server's address, or None if it ends first."""
        if self.url:
            return self.url
        with httpx2.Client(trust_env=False, timeout=0.5) as client:
            while not self.has_ended(within=0.05):
                cancel.check()
                with suppress(httpx2.HTTPError, psutil.Error):
                    for url in self._addresses():
                        if client.get(f"{url}/health").is_success:
                            self.url = url
                            return url
        return None

    def cause_of_death(self) -> str:
        self.close()
        status = self._process.status or 0
        if status == -9:
            return "it was killed, as happens when memory runs out"
        lines = list(self._lines)
        said = [line for line in lines if _COMPLAINT.search(line)][:3] or lines[-1:]
        return "\n".join([f"signal {-status}" if status < 0 else f"exit status {status}", *said])

    def close(self) -> None:
        self._process.close()
        self._reader.join(timeout=1)

    def _addresses(self) -> list[str]:
        root = psutil.Process(self._process.pid)
        return [
            f"http://127.0.0.1:{connection.laddr[1]}"
            for process in (root, *root.children(recursive=True))  # It may be a wrapper script.
            for connection in process.net_connections("tcp4")
            if connection.status == psutil.CONN_LISTEN and connection.laddr
        ]

    def _read_log(self) -> None:
        assert self._process.stdout
        with self._process.stdout as log:
            for raw in log:
                if line := raw.decode(errors="replace").strip()[:300]:
                    self._lines.append(line)


class LocalProvider:
    def __init__(self, plan: Plan) -> None:
        if not plan.ready:
            raise SaysoError(f"{plan.title} is not set up yet. {'. '.join(plan.steps)}.")
        self.name = plan.name
        self._plan = plan
        self._lock = threading.Lock()
        self._server: LlamaServer | None = None
        self._closed = False

    def complete(self, request: ModelRequest, on_delta: OnDelta, cancel: CancelToken) -> Reply:
        cancel.check()
        server = self._living_server()
        client = self._connect(server, on_delta, cancel)
        on_delta("status", "reading the prompt")
        try:
            return client.complete(request, on_delta, cancel)
        except ModelError as error:
            # A broken connection is noticed a moment before the exit that broke it.
            if error.retryable and server.has_ended(within=1):
                raise ModelError(
                    f"llama-server stopped in the middle of a reply: {server.cause_of_death()}",
                    retryable=True,
                ) from error
            raise
        finally:
            client.close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
        if self._server:
            self._server.close()

    def _living_server(self) -> LlamaServer:
        with self._lock:
            if self._closed:
                raise ModelError(f"{self._plan.title} has been shut down.")
            if self._server and self._server.has_ended():
                self._server.close()
                self._server = None
            if self._server is None:
                try:
                    self._server = LlamaServer(self._plan)
                except SaysoError as error:
                    raise ModelError(str(error)) from error
            return self._server

    def _connect(self, server: LlamaServer, on_delta: OnDelta, cancel: CancelToken) -> HttpProvider:
        """Anew for each request: after a stream, llama-server may drop a kept-alive connection."""
        if server.url is None:
            on_delta("status", f"loading {self._plan.title}")
        # An interrupt leaves the server loading, for the next request to find.
        url = server.wait_until_loaded(cancel)
        if url is None:
            raise ModelError(
                f"{self._plan.server} could not load {self._plan.title}: "
                f"{server.cause_of_death()}\n"
                "Check that the model fits in memory, and that llama.cpp is new enough for it."
            )
        return connect(
            ModelChoice(
                f"openai/{self._plan.file.stem}",
                base_url=f"{url}/v1",
                key=server.key,
                # A model that loops would otherwise go on until its context is full.
                max_output_tokens=self._plan.context // 4,
                stall_timeout=PATIENCE,
                third_party=True,
            )
        )
