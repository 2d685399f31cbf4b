"""Puts a reply's commands to the user at once, and keeps each answer until its command's turn.

An approval is of what was shown. It lapses if the command would now be asked about otherwise.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from ...workspace.errors import Refused
from ...workspace.processes.command import Command
from ..policy import PolicyDecision
from ..policy.places import links_in
from .approvals import Approval, offer_lines
from .feedback import rejection
from .requests import Commands, Offer, Request, Verdict

MAX_COMMANDS = 20
ONE_BY_ONE = Offer("o", "one by one", "Ask about each by itself")
CHANGED = "You approved this with the others, but there is more to know about it now."
_SWITCHED_OFF = "The user switched this command off. It did not run. Do not try it another way."


@dataclass(frozen=True, slots=True)
class _Shown:
    call_id: str
    command: Command
    request: Request
    links: frozenset[tuple[str, str]]

    @classmethod
    def of(cls, call_id: str, command: Command, request: Request) -> "_Shown":
        return cls(call_id, command, request, links_in(command))


class CommandBatch:
    """One reply's. `following` gives the commands that come in a row after a call, by call id."""

    def __init__(self, following: Callable[[str], Iterable[tuple[str, Command]]]) -> None:
        self._following, self._one_by_one = following, False
        self._approved: dict[str, tuple[_Shown, Verdict]] = {}
        self._refused: dict[str, tuple[str, str]] = {}
        """By call id, who refused it and what the model is told."""
        self._edits: dict[str, str] = {}

    def ask(
        self,
        approval: Approval,
        command: Command,
        judge: Callable[[Command], PolicyDecision],
        describe: Callable[[Command, PolicyDecision], Request],
        *,
        in_draft: bool,
        may_offer: bool,
    ) -> bool:
        """Ask, if this call's command and a following one both would. Returns whether the user
        took an offer instead, so that all must be judged anew."""
        call_id = approval.call_ids[0]
        if self._one_by_one or call_id in self._approved:
            return False
        following = list(self._following(call_id))
        asking: list[tuple[str, Command, PolicyDecision]] = []
        for id, proposed in [(call_id, command), *following] if following else ():
            if id in self._approved or id in self._refused:
                continue
            edited = replace(proposed, line=self._edits.get(id, proposed.line))
            decision = judge(edited)
            # The draft's review comes before such a command, and so before the question too.
            if (in_draft and decision.host == "files") or len(asking) == MAX_COMMANDS:
                break
            if decision.kind == "ask":
                asking.append((id, edited, decision))
            elif id == call_id:
                break
        if len(asking) < 2:
            return False

        shown = [_Shown.of(id, each, describe(each, decision)) for id, each, decision in asking]
        offers = approval.offers_to_ask_less() if may_offer else ()
        request, notices = None, ()
        while True:
            subject, shared = _with_shared_warnings([each.request for each in shown])
            request = Request(
                f"Run {len(shown)} commands",
                subject,
                shown[0].request.asker,
                (*notices, *shared),
                subject.rules(),
                follows=request,
                details=offer_lines(offers),
                offers=(ONE_BY_ONE, *offers),
            )
            verdict = approval.verdict_on(request)
            if verdict.decision != "revise":
                break
            before = shown[verdict.edited]
            edited = replace(before.command, line=verdict.command or before.command.line)
            if (decision := judge(edited)).kind == "deny":
                notices = (f"Your edit was not taken in. {decision.reason}",)
                continue
            decision = replace(decision, reason=decision.warning)
            shown[verdict.edited] = _Shown.of(before.call_id, edited, describe(edited, decision))
            self._edits[before.call_id], notices = edited.line, ()
        self._keep(shown, verdict)
        if verdict.decision == "offer" and verdict.message == ONE_BY_ONE.key:
            self._one_by_one = True
        elif verdict.decision == "offer":
            approval.ask_less(verdict.message)
        approval.obey(verdict)
        return verdict.decision == "offer"

    def _keep(self, shown: list[_Shown], verdict: Verdict) -> None:
        for index, each in enumerate(shown):
            if verdict.decision == "reject":
                self._refused[each.call_id] = verdict.by, rejection(verdict, "It did not run.")
            elif index in verdict.switched_off:
                self._refused[each.call_id] = verdict.by, _SWITCHED_OFF
            elif verdict.decision == "approve":
                self._approved[each.call_id] = each, Verdict("approve", by=verdict.by)

    def check_not_refused(self, approval: Approval) -> None:
        """A command that is off stays off, even if a rule has come to cover it."""
        if refused := self._refused.pop(approval.call_ids[0], None):
            approval.record(approved=False, by=refused[0])
            raise Refused(refused[1])

    def as_edited(self, call_id: str, command: Command) -> Command:
        return replace(command, line=self._edits.pop(call_id, command.line))

    def answer(self, call_id: str, command: Command, request: Request) -> Verdict | Request:
        """The approval that was given for this command if it still holds, or else what to ask."""
        if call_id not in self._approved:
            return request
        shown, verdict = self._approved.pop(call_id)
        is_warned = {*request.warnings} <= {*shown.request.warnings}
        if command == shown.command and is_warned and links_in(command) <= shown.links:
            return verdict
        return replace(request, warnings=(CHANGED, *request.warnings))


def _with_shared_warnings(requests: list[Request]) -> tuple[Commands, list[str]]:
    """A warning that holds for every command is said once, for all of them."""
    shared = [text for text in requests[0].warnings if all(text in r.warnings for r in requests)]
    own = (replace(r, warnings=tuple(w for w in r.warnings if w not in shared)) for r in requests)
    return Commands(tuple(own)), shared
