"""Joins the agents' panel to the sub-agents: the prompt writes to the one that is open."""

from dataclasses import replace
from functools import partial

from ....agent.events import MAIN, NoticeRaised
from ....agent.review.feedback import comment_text
from ....agent.review.requests import Comment
from ....agent.subagents.registry import Subagents
from ....widgets.conversation.calls import clip
from ....widgets.status import Status
from ....widgets.text.sanitize import one_line
from ....workspace.cancel import CancelToken
from ....workspace.errors import SaysoError
from ...terminal.commands import is_own_command
from ..session_view import Presenter, SessionView


class Agents(Presenter):
    def __init__(self, view: SessionView) -> None:
        super().__init__(view)
        self._placeholder = view.host.prompt.placeholder
        panes = view.panes
        panes.agent_shown.subscribe(view, self._address, immediate=True)
        panes.cancel_requested.subscribe(view, lambda agent: self._subagents.cancel(agent))
        panes.commented.subscribe(view, self._comment)

    @property
    def _subagents(self) -> Subagents:
        return Subagents.of(self.view.runtime.agent)

    def claims(self, text: str) -> bool:
        if (agent := self.view.panes.agent) == MAIN or is_own_command(text):
            return False
        self.view.controller.start(partial(self._send, agent, text), exclusive=False)
        return True

    def report(self, status: Status) -> Status:
        view, panes = self.view, self.view.panes
        if not panes.subagent_states.members:
            return status
        hint = view.shortcuts.keymap.hint
        if view.controller.attend_subagents():
            status = replace(status, activity="working", hints=(view.interrupt_hint(),))
        if view.requests.tucked:
            return status
        if view.screen.focused is panes.agents:  # Its own has_focus lags behind.
            return replace(status, hints=("enter open  x cancel  m main", *status.hints))
        if panes.agent != MAIN:
            return replace(status, hints=(view.interrupt_hint(), hint("agents", "agents")))
        return replace(
            status, hints=(*status.hints[:1], hint("agents", "agents"), *status.hints[1:])
        )

    def _address(self, agent: str) -> None:
        prompt, member = self.view.host.prompt, self.view.panes.subagent_states.members.get(agent)
        prompt.placeholder = f"Write to {one_line(member.label)}" if member else self._placeholder
        if self.view.panes.subagent_states.members:
            prompt.focus()
        self.view.show_status()

    def _comment(self, comment: Comment) -> None:
        self.claims(comment_text(comment, by="My"))

    def _send(self, agent: str, text: str, _cancel: CancelToken) -> None:
        view, main = self.view, self.view.runtime.agent
        try:
            member = self._subagents.find(main, agent)
            if self._subagents.is_running(member):
                view.batcher.put(NoticeRaised(f"Queued: {clip(text, 200)}", agent=agent))
            self._subagents.send(main, member, text, by_user=True)
        except SaysoError:
            view.call_later(view.put_in_prompt, text)
            raise
