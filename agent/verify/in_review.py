"""The keys for the evidence in a review, on the screen and in plain mode, and what they do."""

from ..review.requests import Request
from .evidence import Evidence

KEYS = {
    "t": ("test", "Run the tests on what is on"),
    "T": ("test hunks", "Test without each hunk in turn"),
    "O": ("output", "The tests' output"),
}
_MAX_OUTPUT_CHARS = 50_000


class EvidenceDisplay:
    """Whether a review shows its evidence."""

    def __init__(self, request: Request) -> None:
        self._live = request.evidence
        self.is_on = bool(request.draft)
        """Each edit of a turn would say "not run", so there it waits for the key."""

    def ask_to_run(self) -> bool:
        """For `t`: turns it on, and says whether the commands may start. A run confirms
        proposed commands for good, so the user sees them first."""
        was_on, self.is_on = self.is_on, True
        return self._live is not None and (was_on or not self._live.now.is_proposed)


def output_of(evidence: Evidence) -> str:
    """All the evidence, uncut, and then what each command printed."""
    outputs = (
        f"\n$ {check.command}\n{check.after.output[-_MAX_OUTPUT_CHARS:]}"
        for check in sorted(evidence.checks, key=lambda check: check.tone == "bad")
        if check.after and check.after.output
    )
    return "\n".join([*evidence.lines(), *outputs])
