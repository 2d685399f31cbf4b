"""One review's evidence: starts the runs in the background, and says what holds at each moment."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from typing import TYPE_CHECKING, Self

from ...workspace.cancel import Cancelled, CancelToken
from ...workspace.errors import SaysoError, explain
from ...workspace.processes.command import Command
from ..review.requests import Request
from .evidence import Check, Evidence, LeftOut, RunResult
from .subject import Entries, Stamps, Subject
from .verifier import Verifier, propose

if TYPE_CHECKING:
    from ...workspace.folds import Finding

UNCONFINED = "Nothing confines commands here, so they could change your real files. Run them?"
_NO_COMMANDS = "Not verified: no test command was found. Set commands under [verify]."
_LOOK_SECONDS = 1
_MAX_SHARE_OF_TIME = 0.05
"""Of looking for the user's saves, in a large project."""


@dataclass(frozen=True, eq=False)
class _Choice:
    """A change, and which of its hunks are on."""

    subject: Subject
    left_out: LeftOut
    findings: "list[tuple[Stamps, Finding]]" = field(default_factory=list[tuple[Stamps, "Finding"]])

    @cached_property
    def entries(self) -> Entries:
        return self.subject.chosen(self.left_out)


class Verification:
    """A LiveEvidence. Every run ends with the `with` block.

    What is shown is always looked up by the present bytes, so no result can outlive them.
    """

    def __init__(self, verifier: Verifier, ran: Iterable[Command] = ()) -> None:
        """`ran` is the model's commands, from which one may be proposed."""
        self.may_stray = False
        """The user has been warned that nothing confines the commands."""
        self.confirms = True
        """Whether a run of proposed commands makes them the project's."""
        self.on_whole: Callable[[LeftOut], LeftOut] = lambda left_out: left_out
        """For a front end that shows only a part of the subject, and counts hunks in that."""
        self._verifier = verifier
        self._commands = verifier.commands or propose(verifier.drafts.real.project, ran)
        self._choice = _Choice(Subject((), verifier.drafts.real.blobs), {})
        self._stamps: Stamps = {}
        self._next_look = 0.0
        self._lock, self._looking = threading.Lock(), threading.RLock()
        self._closed, self._job = CancelToken(), CancelToken()
        self._stirred, self._has_verdict = threading.Event(), threading.Event()
        self._has_verdict.set()
        self._threads: list[threading.Thread] = []
        self._on_change: Callable[[], object] | None = None
        self._running: tuple[str, Entries] | None = None
        self._question = ""
        self._note = "" if self._commands else _NO_COMMANDS
        self.now = Evidence(tuple(map(Check, self._commands)), note=self._note)
        self.now = replace(self.now, is_proposed=bool(self._commands and not verifier.commands))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._closed.cancel()
            self._job.cancel()
        self._stirred.set()
        for thread in self._threads:
            thread.join()

    def listen(self, on_change: Callable[[], object] | None) -> None:
        self._on_change = on_change

    def attach(self, request: Request) -> Request:
        """For a request to write files. Nothing runs until the user's key."""
        assert isinstance(request.subject, tuple)
        self.show(Subject(request.subject, self._verifier.drafts.real.blobs), request.left_out)
        return replace(request, evidence=self)

    def choose(self, left_out: LeftOut) -> None:
        self.show(self._choice.subject, self.on_whole(left_out))

    def show(self, subject: Subject, left_out: LeftOut) -> bool:
        """The review has gone on to these changes. Returns whether they differ."""
        left_out = {path: off for path, off in left_out.items() if off}
        with self._lock:
            old = self._choice
            if (subject, left_out) == (old.subject, old.left_out):
                return False
            self._choice = _Choice(subject, left_out)
            changes = {d.change for d in subject.diffs} ^ {d.change for d in old.subject.diffs}
            switched = left_out.items() ^ old.left_out.items()
            files = len({change.path for change in changes} | {path for path, _ in switched}) or 1
            checks = tuple(
                Check(check.command, changed_since=files * bool(check.after or check.changed_since))
                for check in self.now.checks
            )
            self.now = replace(self.now, checks=checks, findings=())
        self._stirred.set()
        return True

    def look_soon(self) -> None:
        self._stirred.set()

    def start(self, *, hunks: bool = False) -> None:
        self.may_stray |= bool(self.now.question)
        self._begin(partial(self._on_request, hunks=hunks))

    def start_unasked(self) -> None:
        """Only with commands that the user has set or confirmed, and only confined."""
        if self._verifier.commands and self._verifier.drafts.confines:
            self._begin(partial(self._verify, again=False, hunks=False))

    def wait(self, cancel: CancelToken) -> Evidence:
        with cancel.calling(self._job.cancel):
            for thread in self._threads[1:]:
                thread.join()
        cancel.check()
        return self.now

    def wait_for_verdict(self, seconds: float | None, cancel: CancelToken) -> Evidence:
        """Until each command has passed, or it is known whether it failed before too."""
        with cancel.calling(self._has_verdict.set):
            self._has_verdict.wait(seconds)
        cancel.check()
        return self.now

    def _begin(self, work: Callable[[_Choice, CancelToken], None]) -> None:
        with self._lock:
            if self._closed.cancelled or not self._commands:
                return
            self._job.cancel()
            self._job = CancelToken()
            self._has_verdict.clear()
            self._stirred.clear()  # The job begins with a look.
            self.now = replace(self.now, is_busy=True, note="", question="")
            earlier = self._threads[1:][-1:]
            job = partial(self._work, partial(work, self._choice), self._job, earlier)
            for target in [job] if earlier else [self._watch, job]:
                self._threads.append(threading.Thread(target=target, name="verify", daemon=True))
                self._threads[-1].start()

    def _work(
        self, work: Callable[[CancelToken], None], job: CancelToken, earlier: list[threading.Thread]
    ) -> None:
        for thread in earlier:
            thread.join()  # Two runs at once would fight over a port or a granted folder.
        self._note = self._question = ""
        try:
            self._look(job)
            work(job)
        except Cancelled:
            self._note = ""
        except (SaysoError, OSError) as error:
            self._note = f"Verifying stopped: {explain(error)}"
        finally:
            self._running = None
            self._assess(ended=job)

    def _on_request(self, choice: _Choice, cancel: CancelToken, *, hunks: bool) -> None:
        if not (self._verifier.drafts.confines or self.may_stray):
            self._question = UNCONFINED
            return
        self._verify(choice, cancel, again=not hunks, hunks=hunks)

    def _verify(self, choice: _Choice, cancel: CancelToken, *, again: bool, hunks: bool) -> None:
        from .trials import Trials

        def results(entries: Entries) -> Iterator[RunResult]:
            anew = again and entries is choice.entries
            return (self._result(line, entries, choice, cancel, anew) for line in self._commands)

        stamps, trials = self._stamps, Trials(choice.subject, choice.left_out, results, self._say)
        outcomes = {result.outcome for result in results(choice.entries)}
        if self.confirms and not self._verifier.commands and "could not start" not in outcomes:
            self._verifier.confirm(self._commands)
        if outcomes == {"passed"}:
            self._has_verdict.set()
        if outcomes != {"could not start"}:
            trials.on_base()
        self._has_verdict.set()
        if outcomes <= {"passed", "failed"}:
            for finding in chain(trials.bent_tests(), trials.idle_tests()):
                choice.findings.append((stamps, finding))
        if hunks and outcomes != {"passed"}:
            self._say("Hunks are left out in turn only once every command passes.")
        elif hunks:
            for finding in trials.untested_hunks(self._verifier.settings.hunk_seconds):
                choice.findings.append((stamps, finding))

    def _result(
        self, line: str, entries: Entries, choice: _Choice, cancel: CancelToken, anew: bool
    ) -> RunResult:
        verifier, stamps = self._verifier, self._stamps
        if not anew and (known := verifier.result(line, entries, stamps)):
            return known
        self._running = line, entries
        self._assess()
        result = verifier.runner.run(
            line, entries, choice.subject, cancel, may_stray=self.may_stray
        )
        self._look(cancel)  # First, so that a save during the run is never shown as tested.
        verifier.keep(line, entries, stamps, result, is_of_choice=entries is choice.entries)
        self._running = None
        self._assess()
        return result

    def _say(self, note: str) -> None:
        self._note = note

    def _watch(self) -> None:
        """A save anywhere in the project makes the results stale."""
        with suppress(Cancelled):
            while True:
                if is_stirred := self._stirred.wait(_LOOK_SECONDS):
                    self._stirred.clear()
                self._closed.check()
                with self._looking:
                    if is_stirred or time.monotonic() > self._next_look:
                        self._look(self._closed)

    def _look(self, cancel: CancelToken) -> None:
        with self._looking:
            started = time.monotonic()
            if (stamps := self._verifier.runner.stamps(cancel)) != self._stamps:
                self._stamps = stamps
            self._next_look = started + (time.monotonic() - started) / _MAX_SHARE_OF_TIME
            self._assess()

    def _assess(self, ended: CancelToken | None = None) -> None:
        with self._looking:
            choice = self._choice
            try:
                checks = tuple(self._check(line, choice) for line in self._commands)
            except SaysoError as error:
                checks, self._note = tuple(map(Check, self._commands)), str(error)
            found = (finding for stamps, finding in choice.findings if stamps is self._stamps)
            with self._lock:
                old, is_over = self.now, ended is self._job
                if choice is not self._choice:
                    checks, found = old.checks, ()
                is_busy = old.is_busy and not is_over
                findings, question = (*dict.fromkeys(found),), self._question * (not is_busy)
                self.now = Evidence(checks, findings, False, self._note, is_busy, question)
                if is_over:
                    self._has_verdict.set()
        if self.now != old and (on_change := self._on_change):
            on_change()

    def _check(self, line: str, choice: _Choice) -> Check:
        verifier, stamps = self._verifier, self._stamps
        if self._running == (line, choice.entries):
            return Check(line, is_running=True)
        if after := verifier.result(line, choice.entries, stamps):
            return Check(line, after, verifier.result(line, choice.subject.base(), stamps))
        return Check(line, changed_since=verifier.changed_since(line, choice.entries, stamps))
