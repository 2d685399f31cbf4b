"""What the runs of the verify commands prove about a change, as every front end shows it."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, Protocol, Self

from ...workspace.cancel import CancelToken
from ...workspace.diff import FileDiff
from ...workspace.wording import count
from ..events import ChangesVerified
from ..messages import Json

if TYPE_CHECKING:
    from ...workspace.folds import Finding

Outcome = Literal["passed", "failed", "timed out", "could not start", "unsure"]
""""unsure" is a run that may have tested other files than those under review."""

_MAX_LINE = 500

_FAILURES = (
    r"(?:FAILED|ERROR) (\S+\.py(?:::[^\s\[]+(?:\[.*?\])?)?)(?: - .*)?",  # pytest
    r"(?:FAIL|ERROR): (\w+ \(\S+\)).*",  # unittest
    r"--- FAIL: (\S+) .*",  # go
    r"FAIL\s+(\S+) \[\w+ failed\]",
    r"---- (.+) stdout ----",  # cargo
    r"test (.+) \.\.\. FAILED",
    r"● (?!Console$|Test suite failed)(.+)",  # jest
    r"FAIL +(\S+ > .+)",  # vitest
    r"not ok \d+ - (.+)",  # TAP, as from node --test
    r"[✖✘] (?!failing tests:|\d+ problems?)(?:\[fail\]: )?(.+?)(?: \([\d.]+m?s\))?",  # node, ava
    r"\[ERROR\] +(\w+\.\w+):\d+ .*",  # Maven
    r"(\S+ > .+) FAILED",  # Gradle
)
_PASS = r"test (.+) \.\.\. ok"
_STOPPED_EARLY = (
    r"Interrupted: |stopping after \d|_FailedTest|^panic: |\[\w+ failed\]|could not compile"
    r"|to rerun pass|Test suite failed|Failed Suites|Uncaught exception|error TS\d|Bail out"
    r"|COMPILATION ERROR"
)

LeftOut = Mapping[str, frozenset[int]]
"""By `Change.path`, the hunks that are off, as in a Verdict."""

_NAMED = 3
_MAX_OUTPUT = 3000


@dataclass(frozen=True, slots=True)
class RunResult:
    """How one run of a verify command ended, and which tests its output names."""

    outcome: Outcome
    why: str = ""
    """For an outcome that needs it, a few words."""
    output: str = field(default="", repr=False)
    failures: tuple[str, ...] = ()
    """The tests that the output names as failed. A runner that sayso does not know gives none."""
    is_flaky: bool = False
    """The command has both passed and failed on these bytes."""

    @property
    def stopped_early(self) -> bool:
        """Some tests did not run, as when one cannot be compiled or imported."""
        return bool(re.search(_STOPPED_EARLY, self.output, re.MULTILINE))

    def is_worse_than(self, before: "RunResult") -> bool:
        if self.outcome not in ("failed", "timed out"):
            return False
        if before.outcome == "failed" and before.failures:
            return bool({*self.failures} - {*before.failures}) or not self.failures
        return before.outcome == "passed"

    def spares(self, test: str, path: str) -> bool:
        """Whether it is certain that this test did not fail."""
        if self.outcome != "failed":
            return self.outcome == "passed"
        if re.search(r"[$%{]", test):  # Its name is made when it runs.
            return False
        named = re.compile(rf"(?<!\w){re.escape(test)}(?!\w)|{re.escape(os.path.basename(path))}$")
        if any(map(named.search, self.failures)):
            return False
        if self.failures and not self.stopped_early:
            return True
        return any(map(named.search, _names(_PASS, self.output)))


def failures_in(output: str) -> tuple[str, ...]:
    return _names("|".join(_FAILURES), output)


def _names(pattern: str, output: str) -> tuple[str, ...]:
    compiled = re.compile(pattern)
    matches = (compiled.fullmatch(line.strip()[:_MAX_LINE]) for line in output.split("\n"))
    return tuple(dict.fromkeys(match[match.lastindex or 0] for match in matches if match))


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

    def look_soon(self) -> None:
        """The user may have saved a file, which in a large project is otherwise noticed late."""

    def start(self, *, hunks: bool = False) -> None:
        """The user's key: run on what is on. With `hunks`, also leave each out in turn."""

    def wait(self, cancel: CancelToken) -> Evidence:
        """Until nothing runs."""
        ...
