"""The runs that make up one verification, in the order in which the user needs their results."""

import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ...workspace.diff import FileDiff, LineChange
from ...workspace.folds import Finding
from ...workspace.folds.findings import added_tests
from ...workspace.wording import count
from .evidence import LeftOut, RunResult
from .subject import Entries, Subject, also_without


@dataclass(frozen=True, slots=True)
class Trials:
    subject: Subject
    left_out: LeftOut
    results: Callable[[Entries], Iterator[RunResult]]
    """Runs each command on those files, when its result is asked for."""
    say: Callable[[str], None]

    def on_base(self) -> None:
        self.say("Running without the change…")
        list(self.results(self.subject.base()))
        self.say("")

    def idle_tests(self) -> Iterator[Finding]:
        """The new tests that do not fail when the source is left as it was."""
        subject = self.subject
        source = [*subject.source_hunks(self.left_out)]
        tests = [t for t in added_tests(subject.diffs) if self._is_on(t.path, t.line)]
        if not (source and tests):
            return
        self.say("Running the new tests without the change…")
        results = [*self.results(subject.chosen(also_without(self.left_out, source)))]
        self.say("")
        for test in tests:
            if all(result.spares(test.name, test.path) for result in results):
                text = f"The new test {test.name} does not fail without the change."
                yield Finding("test_passes_without_change", test.path, test.line, text)

    def bent_tests(self) -> Iterator[Finding]:
        """The tests that the change would break, had it not rewritten them."""
        subject = self.subject
        tests = [*subject.test_hunks(self.left_out)]
        cuts = [(d, run) for d, index in tests for run in d.hunks[index] if run.old]
        if not (cuts and any(subject.source_hunks(self.left_out))):
            return
        self.say("Running the tests as they were…")
        old = [*self.results(subject.chosen(also_without(self.left_out, tests)))]
        self.say("")
        others = (*self.results(subject.base()), *self.results(subject.chosen(self.left_out)))
        anyway = {name for result in others for name in result.failures}
        names = [n for r in old if not r.stopped_early for n in r.failures if n not in anyway]
        if names:
            word = re.findall(r"\w+", names[0].partition("[")[0])[-1:]
            holding = ((d, run) for d, run in cuts if all(w in "".join(d.old_lines) for w in word))
            diff, run = next(holding, cuts[0])
            more = f", and {count(len(names) - 1, 'other')} too" * bool(names[1:])
            text = f"As it was before this edit, {names[0]} fails with the change{more}."
            yield Finding("test_changed_to_pass", diff.name, _line(diff, run), text)

    def untested_hunks(self, seconds: float) -> Iterator[Finding]:
        source, deadline = [*self.subject.source_hunks(self.left_out)], time.monotonic() + seconds
        for tried, (diff, index) in enumerate(source):
            if time.monotonic() > deadline:
                self.say(f"Only {tried:,} of {count(len(source), 'hunk')} fitted in {seconds:g} s.")
                return
            self.say(f"Leaving out hunk {tried + 1:,} of {len(source):,}…")
            without = self.subject.chosen(also_without(self.left_out, [(diff, index)]))
            if all(result.outcome == "passed" for result in self.results(without)):
                line = _line(diff, diff.hunks[index][0])
                yield Finding("untested_hunk", diff.name, line, "No test notices this hunk.")
        self.say(f"Left out {count(len(source), 'hunk')} of source, one at a time.")

    def _is_on(self, name: str, line: int) -> bool:
        return not any(
            line - 1 in run.new
            for diff in self.subject.diffs
            if diff.name == name
            for index in self.left_out.get(diff.change.path, ())
            for hunk in diff.hunks[index : index + 1]
            for run in hunk
        )


def _line(diff: FileDiff, run: LineChange) -> int:
    return max(1, min(run.new.start + 1, len(diff.new_lines)))
