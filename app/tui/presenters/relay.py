"""Sends a request that has waited on the screen to chat too. The first answer counts."""

import threading
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial

from ....agent.review.requests import Answerer, Request, Verdict
from ....session.settings import Settings
from ....workspace.cancel import settle
from ...chat.settings import CHAT
from ..session_view import Presenter, SessionView


class Chat(Presenter):
    def __init__(self, view: SessionView) -> None:
        super().__init__(view)
        self._lock = threading.Lock()
        self._hub = ExitStack()
        self._in_chat: Answerer | None = None

    def reset(self) -> None:
        view, settings = self.view, self.view.runtime.settings
        chat = settings.get(CHAT)
        if chat.channels and chat.relay_after and not view.frontend.answerer:
            view.cleanup.callback(self._close)
            view.frontend.answerer = partial(self._ask, settings)

    def _ask(self, settings: Settings, request: Request) -> Future[Verdict]:
        answer = self.view.requests.ask(request)
        if request.in_turn:
            seconds = settings.get(CHAT).relay_after
            timer = threading.Timer(seconds, self._send, (settings, request, answer))
            timer.daemon = True
            timer.start()
            answer.add_done_callback(lambda _: timer.cancel())
        return answer

    def _close(self) -> None:
        with self._lock:
            self._hub.close()

    def _send(self, settings: Settings, request: Request, answer: Future[Verdict]) -> None:
        from ...chat.hub import open_hub

        with self._lock:
            if not self._in_chat:
                opening = open_hub(self.view.host.options, settings, self.view.controller.say)
                hub = self._hub.enter_context(opening)
                self._in_chat = hub and hub.asker("Your terminal")
        if self._in_chat and not answer.done():
            from_chat = self._in_chat(request)
            from_chat.add_done_callback(partial(self._heard, answer, self.view.host.keyboard.last))
            answer.add_done_callback(lambda _: from_chat.cancel())

    def _heard(
        self, answer: Future[Verdict], key_before: float, from_chat: Future[Verdict]
    ) -> None:
        from ...chat.channel import NO_ANSWER, SET_ASIDE

        if from_chat.cancelled() or from_chat.exception():
            return
        verdict = from_chat.result()
        # Silence in chat takes nothing away from a user who has come back to the screen.
        if verdict in (NO_ANSWER, SET_ASIDE) and self.view.host.keyboard.last != key_before:
            return
        settle(answer, verdict)
