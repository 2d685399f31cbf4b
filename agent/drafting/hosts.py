"""Asks the user about each new host that a drafted command wants, while the command waits."""

import threading
from dataclasses import replace
from typing import Self

from ...workspace.cancel import Cancelled, CancelToken, wait_for
from ...workspace.errors import Refused
from ...workspace.network.addresses import Endpoint, HostGate
from ..policy.rules import NETWORK
from ..review.approvals import Approval
from ..review.feedback import remarks
from ..review.requests import Action, Request

_WARNING = "A host that you allow can also be sent whatever a drafted command can read."


class HostQuestions:
    """One command's questions, put one at a time. None outlasts the `with` block."""

    def __init__(self, approval: Approval, line: str, asker: str) -> None:
        drafts = approval.approvals.drafts
        self.gate = HostGate(drafts.settings.allow_hosts if drafts else (), self._admit)
        # With the call's id, a no would be recorded as if the command had not run.
        self._approval = replace(approval, call_ids=())
        self._approvals = approval.approvals
        self._line = line
        self._asker = asker
        self._asking = threading.Lock()
        self._refused: dict[str, str] = {}
        self._returned = CancelToken()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._returned.cancel()
        with self._asking:  # No event may follow the block's end.
            pass

    def _admit(self, endpoint: Endpoint, is_listed: bool) -> None:
        host = endpoint.host
        detail = f"{endpoint}, for the command:\n{self._line}"
        action = Action(f"Let drafted commands reach {host}", detail, host)
        if not self._is_allowed(action, is_listed):
            with self._asking:
                if not self._is_allowed(action, is_listed):
                    self._ask(action)

    def _is_allowed(self, action: Action, is_listed: bool) -> bool:
        """False if only the user can say. A deny rule outweighs the list and an earlier yes."""
        host, decision = action.subject, self._approvals.policy.judge_action(NETWORK, action)
        if decision.kind == "deny":
            raise Refused(f"{host}: {decision.reason}")
        if decision.kind == "allow" or is_listed or host in self._approvals.agreed_hosts:
            return True
        if host in self._refused:
            raise Refused(self._refused[host])
        return False

    def _ask(self, action: Action) -> None:
        host, rules = action.subject, self._approvals.policy.judge_action(NETWORK, action).rules
        request = Request(action.title, action, self._asker, (_WARNING,), rules)
        try:
            self._returned.check()
            with self.gate.pausing():
                verdict = wait_for(self._approval.ask(request), self._returned)
        except Refused as nobody:
            self._refused[host] = f"{host} is a new host. {nobody}"
            raise Refused(self._refused[host]) from None
        except Cancelled:
            raise Refused(
                f"{host} was not reached: the user could no longer be asked about it. Run the "
                "command again, in the foreground."
            ) from None
        self._approval.record_answer(request, verdict)
        said = remarks(verdict)
        if verdict.decision == "approve":
            self._approvals.agreed_hosts.add(host)
            if said:
                self.gate.note(said)
        else:
            refusal = f"The user did not allow {host}. Do not look for another way to it."
            self._refused[host] = f"{refusal} {said}".strip()
        self._approval.obey(verdict)
        if host in self._refused:
            raise Refused(self._refused[host])
