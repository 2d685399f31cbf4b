"""What is proved about the changes under review, as every front end shows it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, Protocol, Self

from ...workspace.cancel import CancelToken
from ...workspace.diff import FileDiff
from ...workspace.wording import count
from ..events import ChangesVerified
from ..messages import Json
from .results import RunResult

if TYPE_CHECKING:
    from ...workspace.folds import Finding

LeftOut = Mapping[str, frozenset[int]]
"""By `Change.path`, the hunks that are off, as in a Verdict."""

_NAMED = 3
_MAX_OUTPUT = 3000


@dataclass(frozen=True, slots=True)
class Check:
    """One verify command. It holds a result only if that is for exactly the present bytes."""

    command: str
    after: RunResult | None = None
    """With the hunks that are on."""
    before: RunResult | None = None
    """Without the change."""
    changed_since: int = 0
    """How many files differ from those of its last run."""
    is_running: bool = False

    @property
    def state(self) -> str:
        if self.after:
            return self.after.outcome
        return "running" if self.is_running else "stale" if self.changed_since else "not run"

    @property
    def tone(self) -> Literal["good", "bad", "open"]:
        return "open" if not self.after else "good" if self.state == "passed" else "bad"

    @property
    def is_newly_failing(self) -> bool:
        return bool(self.after and self.before and self.after.is_worse_than(self.before))

    def __str__(self) -> str:
        after = self.after
        if self.state == "stale":
            return f"{self.command}: stale: {count(self.changed_since, 'file')} changed since"
        if not after:
            return f"{self.command}: {self.state}"
        if after.outcome not in ("passed", "failed"):
            return f"{self.command}: {after.outcome}: {after.why}"
        remarks = "; ".join(filter(None, ["flaky" * after.is_flaky, self._earlier()]))
        line = f"{self.command}: {_tally(after)} on exactly this" + f" ({remarks})" * bool(remarks)
        old = self.before.failures if self.before else ()
        names = sorted(after.failures, key=lambda name: name in old)
        more = ", …" * (len(names) > _NAMED)
        return f"{line}: {', '.join(names[:_NAMED])}{more}" if names else line

    def _earlier(self) -> str:
        before, after = self.before, self.after
        if not (before and after) or before.outcome == after.outcome == "passed":
            return ""
        if after.failures and {*after.failures} == {*before.failures}:
            return "as before"
        return f"{_tally(before)} before"


def _tally(result: RunResult) -> str:
    return f"{len(result.failures):,} failed" if result.failures else result.outcome


@dataclass(frozen=True, slots=True)
class Evidence:
    checks: tuple[Check, ...] = ()
    findings: "tuple[Finding, ...]" = ()
    """Those that only running the commands can show."""
    is_proposed: bool = False
    """The user has not yet confirmed the commands. A run of them does so."""
    note: str = ""
    """What is under way, or what was left undone."""
    is_busy: bool = False
    question: str = ""
    """Starting again answers it with yes."""

    def with_findings_of(self, diffs: tuple[FileDiff, ...]) -> Self:
        """For a report, which has no review to show the findings from the diff itself."""
        from ...workspace.folds.findings import diff_findings

        return replace(self, findings=(*diff_findings(diffs, CancelToken()), *self.findings))

    def lines(self) -> list[str]:
        found = (f"{finding.path}:{finding.line}: {finding.text}" for finding in self.findings)
        return [*map(str, self.checks), *found, *filter(None, [self.note, self.question])]

    def failing_output(self, limit: int = _MAX_OUTPUT) -> str:
        """The end of each output that did not pass."""
        return "\n\n".join(
            f"$ {check.command}\n{check.after.output[-limit:]}"
            for check in self.checks
            if check.after and check.tone == "bad"
        )

    def as_json(self) -> list[Json]:
        return [
            {
                "command": check.command,
                "before": check.before.outcome if check.before else "not run",
                "after": check.state,
                "failures": [*check.after.failures] if check.after else [],
            }
            for check in self.checks
        ]

    def as_event(self) -> ChangesVerified:
        is_good = not self.findings and all(check.tone != "bad" for check in self.checks)
        return ChangesVerified(
            "\n".join(self.lines()),
            "info" if is_good else "warning",
            tuple(self.as_json()),
            tuple(finding.as_json() for finding in self.findings),
        )


class LiveEvidence(Protocol):
    """The evidence of an open review. Safe for any thread, and only `wait` blocks."""

    @property
    def now(self) -> Evidence: ...

    def listen(self, on_change: Callable[[], object] | None) -> None:
        """`on_change` is called on any thread, and replaces the one before."""

    def choose(self, left_out: LeftOut) -> None:
        """Say which hunks are off. Results for other bytes become stale at once."""

    def start(self, *, hunks: bool = False) -> None:
        """The user's key: run on what is on. With `hunks`, also leave each out in turn."""

    def wait(self, cancel: CancelToken) -> Evidence:
        """Until nothing runs."""
        ...
