"""Loads syntax colours on the thread that has the text, before the screen's thread needs them."""

import re
from collections.abc import Sequence

from ...agent.events import Event, ReplyReceived, ReplyStreamed
from ...agent.review.requests import Commands, PlanProposal, Request
from ...widgets.text.highlight import lexer_for_fence, lexer_for_file, lexer_for_language
from ...workspace.diff import FileDiff
from ...workspace.processes.command import Command

_FENCE = re.compile(r"(?:```|~~~)([^`~\n]{1,80})\n")
_TAIL = 84
_MAX_FILES = 100


class FenceWatcher:
    def __init__(self) -> None:
        self._tails: dict[str, str] = {}
        """By agent, since a fence's first line may come in pieces."""

    def take(self, event: Event) -> None:
        if isinstance(event, ReplyStreamed) and event.kind == "text":
            text = self._tails.get(event.agent, "") + event.text
            self._tails[event.agent] = text[text.rfind("\n") + 1 :][-_TAIL:]
        elif isinstance(event, ReplyReceived):
            text = event.reply.text
            self._tails.pop(event.agent, None)
        else:
            return
        for info in _FENCE.findall(text):
            lexer_for_fence(info)


def load_for_events(events: Sequence[Event]) -> None:
    fences = FenceWatcher()
    for event in events:
        fences.take(event)


def load_for_diffs(diffs: Sequence[FileDiff]) -> None:
    for diff in diffs[:_MAX_FILES]:
        lexer_for_file(diff.name)


def load_for_request(request: Request) -> None:
    subject = request.subject
    if isinstance(subject, tuple):
        load_for_diffs(subject)
    elif isinstance(subject, Command | Commands):
        lexer_for_language("bash")
    elif isinstance(subject, PlanProposal):
        for info in _FENCE.findall(subject.detail):
            lexer_for_fence(info)
