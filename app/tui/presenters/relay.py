"""Sends a request that has waited on the screen to chat too. The first answer counts."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import ExitStack, suppress
from functools import partial

from ....agent.review.requests import Answerer, Request, Verdict
from ....session.options import Options
from ....session.runtime import Runtime
from ....session.settings import Settings
from ...chat.settings import CHAT
from ..session_view import Presenter


class _Relay:
    """An answerer that also asks in chat once the screen has waited long enough."""

    def __init__(
        self,
        host: Options,
        settings: Settings,
        tell: Callable[[str], None],
        last_key: Callable[[], float],
    ) -> None:
        self._host, self._settings, self._tell, self._last_key = host, settings, tell, last_key
        self._lock = threading.Lock()
        self._cleanup = ExitStack()
        self._in_chat: Answerer | None = None

    def ask(self, on_screen: Answerer, request: Request) -> Future[Verdict]:
        answer = on_screen(request)
        if request.in_turn:
            timer = threading.Timer(
                self._settings.get(CHAT).relay_after, self._send, (request, answer)
            )
            timer.daemon = True
            timer.start()
            answer.add_done_callback(lambda _: timer.cancel())
        return answer

    def close(self) -> None:
        with self._lock:
            self._cleanup.close()

    def _send(self, request: Request, answer: Future[Verdict]) -> None:
        from ...chat.hub import open_hub

        with self._lock:
            if not self._in_chat:
                hub = self._cleanup.enter_context(open_hub(self._host, self._settings, self._tell))
                self._in_chat = hub and hub.asker("Your terminal")
        if self._in_chat and not answer.done():
            from_chat = self._in_chat(request)
            from_chat.add_done_callback(partial(self._take, answer, self._last_key()))
            answer.add_done_callback(lambda _: from_chat.cancel())

    def _take(self, answer: Future[Verdict], key_before: float, from_chat: Future[Verdict]) -> None:
        from ...chat.channel import NO_ANSWER, SET_ASIDE

        if from_chat.cancelled() or from_chat.exception():
            return
        verdict = from_chat.result()
        # Silence in chat takes nothing away from a user who has come back to the screen.
        if verdict in (NO_ANSWER, SET_ASIDE) and self._last_key() != key_before:
            return
        with suppress(InvalidStateError):
            answer.set_result(verdict)


class Chat(Presenter):
    _relay: _Relay | None = None
    _joined: Runtime | None = None

    def reset(self) -> None:
        view, runtime = self.view, self.view.runtime
        chat = runtime.settings.get(CHAT)
        if runtime is self._joined or not (chat.channels and chat.relay_after):
            return
        self._joined = runtime
        if not self._relay:
            self._relay = _Relay(
                runtime.options,
                runtime.settings,
                view.controller.say,
                lambda: view.host.keyboard.last,
            )
            view.cleanup.callback(self._relay.close)
        view.frontend.answerer = partial(self._relay.ask, view.requests.ask)
