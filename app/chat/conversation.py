"""One user's conversation with `sayso serve`: their prompts in order, in one session."""

import threading
import time
from collections import deque

from ...agent.events import PromptSubmitted
from ...agent.log.session import new_session_id
from ...session.options import Options
from ...session.stored import find_session, session_paths
from ...tools.schedules.limits import configured_permissions
from ...workspace.cancel import CancelToken
from ...workspace.errors import SaysoError
from ..config.load import load_config
from ..jobs.job_run import JobRun, Report
from .channel import Recipient
from .hub import Hub
from .settings import CHAT

MAX_QUEUED = 10
STALE_SECONDS = 600
_HELP = "Write what to do in {}. /stop interrupts, and /new starts a fresh session."


class ChatConversation:
    """Queues one user's messages, and runs each as a job."""

    def __init__(self, hub: Hub, host: Options, partner: Recipient) -> None:
        self._hub, self._host, self._partner = hub, host, partner
        self._prefix = f"{partner.channel.name}-{partner.user}-"
        self._session = self._first_session()
        self._lock = threading.Lock()
        self._queued = deque[tuple[str, str]]()
        self._turn: CancelToken | None = None

    def hear(self, text: str, sent: float) -> None:
        with self._lock:
            if said := self._react(text.strip(), sent):
                self._hub.announce(said, Report(), self._partner)

    def _react(self, text: str, sent: float) -> str | None:
        if time.time() - sent > STALE_SECONDS:
            return f"Nothing was serving when you sent this. Send it again to run it: {text[:200]}"
        match text.lower():
            case "":
                return "Only text can be read here."
            case "/start" | "/help":
                return _HELP.format(self._host.project)
            case "/new":
                self._session = self._prefix + new_session_id()
                return "Your next prompt starts a fresh session."
            case "/stop":
                self._queued.clear()
                return self._turn.cancel() if self._turn else "Nothing is running."
            case _:
                channel, user = self._partner
                return None if channel.answer(user, text, sent) else self._queue(text)

    def _queue(self, prompt: str) -> str | None:
        if len(self._queued) >= MAX_QUEUED:
            return f"Not taken: {MAX_QUEUED} prompts wait already."
        self._queued.append((self._session, prompt))
        if self._turn:
            return "Queued, until this turn has ended. /stop interrupts it."
        self._turn = CancelToken()
        self._hub.start(self._work)
        return None

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._queued or self._hub.closing.cancelled:
                    self._turn = None
                    return
                session, prompt = self._queued.popleft()
                turn = self._turn = CancelToken()
            with self._hub.closing.calling(turn.cancel):
                report = self._answer(session, prompt, turn)
            text = "Stopped." if report.outcome == "interrupted" else report.text
            self._hub.deliver(f"{text}\n{report.unkept}", report, self._partner)

    def _answer(self, session: str, prompt: str, turn: CancelToken) -> Report:
        host, (channel, user) = self._host, self._partner
        try:
            settings = load_config(host.project).settings
            limits = settings.get(CHAT).channels.get(channel.name)
            if not limits or user not in limits.users:
                raise SaysoError("You are no longer listed in the config.")
            permissions = configured_permissions(host, settings, limits)
        except SaysoError as error:
            return Report("failed", str(error))
        submitted = PromptSubmitted(prompt, typed=prompt)
        ask = self._hub.asker("Your session", self._partner)
        return JobRun(host, permissions, session, submitted, ask, self._warn).run(turn)

    def _warn(self, text: str) -> None:
        self._hub.announce(text, Report(), self._partner)

    def _first_session(self) -> str:
        host = self._host
        if host.resume is not None:
            return find_session(host.project, host.resume).stem
        earlier = session_paths(host.project) if host.continue_last else []
        own = (path.stem for path in earlier if path.stem.startswith(self._prefix))
        return next(own, self._prefix + new_session_id())


def converse(hub: Hub, host: Options) -> None:
    """From now on, what listed users write is a prompt."""
    for channel in hub.channels:
        talks = {
            user: ChatConversation(hub, host, Recipient(channel, user)) for user in channel.users
        }
        channel.on_message = lambda user, text, sent, talks=talks: talks[user].hear(text, sent)
