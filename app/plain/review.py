"""A request put as lines: approved whole or by hunk, commented on, edited or rejected."""

from collections import deque
from concurrent.futures import Future
from dataclasses import replace

from ...agent.review.approvals import fault_in, rules_in
from ...agent.review.requests import (
    Answerer,
    Commands,
    Comment,
    PlanProposal,
    Question,
    Request,
    Verdict,
)
from ...agent.verify.in_review import KEYS as EVIDENCE_KEYS
from ...agent.verify.in_review import EvidenceDisplay, output_of
from ...session.options import UsageError
from ...widgets.review.choices import Choices, Editable, bare, split_lines, switches
from ...widgets.review.hunks import FOLDS, Hunks
from ...widgets.review.reading import Reading
from ...widgets.text.sanitize import one_line, sanitize
from ...workspace.cancel import CancelToken
from ...workspace.changeset import File
from ...workspace.diff import FileDiff
from ...workspace.errors import SaysoError
from ...workspace.git.own_changes import fold_own
from ...workspace.processes.command import Command
from ..terminal.editor import edit_text, editor_command
from ..terminal.review_lines import (
    change_lines,
    command_lines,
    fold_lines,
    heading,
    hunk_lines,
    request_lines,
)
from .console import Console

ANSWERS = {
    "y": ("yes", "Approve what is on"),
    "n": ("no", "Reject"),
    "h": ("hunks", "Go through the hunks, and leave some out"),
    "f": ("reply", "Reject with a message"),
    "c": ("comment", "Comment on a file, for the model"),
    "e": ("edit", "Edit it first"),
    "a": ("always", "Approve, and allow the like from now on"),
    "Y": ("all edits", "Approve, and approve this turn's further edits in the project"),
    "x": ("stop", "Reject and stop the turn"),
    "s": ("show", "Show the request again"),
    "F": ("all lines", "Show every line, or fold again"),
}
HUNK_ANSWERS = {
    "y": ("yes", "Keep this hunk on"),
    "n": ("no", "Leave this hunk out"),
    "c": ("comment", "Comment on this hunk, for the model"),
    "e": ("edit", "Edit this hunk"),
    "k": ("back", "Go to the hunk before"),
    "d": ("done", "Leave the other hunks as they are"),
}
COMMAND_ANSWERS = {
    "y": ("yes", "Leave this command on"),
    "n": ("no", "Switch this command off"),
    "k": ("back", "Go to the command before"),
    "d": ("done", "Leave the other commands as they are"),
}
_SEVERAL_ANSWERS = {"h": ("choose", "Go through the commands, and switch some off")}
_DRAFT_ANSWERS = {"y": ("yes", "Keep what is on"), "n": ("no", "Discard all of it")}
_WAITING_ANSWERS = {"f": ("reply", "Let the model go on in it"), "x": ("later", "Let it wait")}
_STATES = {"on": "", "some": ", partly left out", "off": ", left out"}
_REMEMBERED = 8


def line_answerer() -> Answerer:
    """For a command of its own, such as `sayso undo`. It asks on the caller's thread."""
    reviewer: Reviewer | None = None

    def answer(request: Request) -> Future[Verdict]:
        nonlocal reviewer
        future = Future[Verdict]()
        reviewer = reviewer or Reviewer(Console())
        try:
            future.set_result(reviewer.answer(request, CancelToken()))
        except EOFError:
            reviewer.console.out.end_line()
            raise UsageError("Nothing was changed: no answer was typed. Pass --yes.") from None
        return future

    return answer


class Reviewer:
    """Asks requests in lines. It remembers choices, so a revision goes on from them."""

    def __init__(self, console: Console) -> None:
        self.console = console
        self._earlier = deque[tuple[Request, Choices]](maxlen=_REMEMBERED)

    def answer(self, request: Request, stop: CancelToken) -> Verdict:
        if isinstance(request.subject, Question):
            return self._reply(request, request.subject, stop)
        choices = Choices.of(request)
        lost = sum(choices.carry_over(c) for r, c in self._earlier if r is request.follows)
        self._earlier.append((request, choices))
        if lost:
            warning = f"{lost:,} of the hunks that you left out changed. Check what is on."
            request = replace(request, warnings=(*request.warnings, warning))
        verdict = _Review(self.console, request, choices, stop).run()
        return choices.added_to(verdict, request)

    def _reply(self, request: Request, question: Question, stop: CancelToken) -> Verdict:
        _, *body = request_lines(request)
        self.console.out.line("\n".join((f"\nQuestion{_from(request)}:", *body)))
        self.console.settle(stop)
        prompt = "A number, your own words," if question.options else "Your answer,"
        typed = self.console.ask(f"{prompt} or Enter to decline: ", stop)
        return Verdict("approve", question.answer_for(typed)) if typed else Verdict("reject")


class _Review:
    def __init__(
        self, console: Console, request: Request, choices: Choices, stop: CancelToken
    ) -> None:
        self._console, self._request, self._choices, self._stop = console, request, choices, stop
        self._out = console.out
        self._evidence, self._evidence_shown = EvidenceDisplay(request), list[str]()
        self._hunks = [(file, n) for file, diff in enumerate(choices.diffs) for n in switches(diff)]
        self._folded = fold_own(choices.diffs, stop)
        self._reading = Reading(choices, Hunks(self._folded))

    def run(self) -> Verdict:
        request, choices = self._request, self._choices
        offered = {
            "h": len(self._hunks) > 1 or any(choices.off) or bool(choices.commands),
            "f": request.in_turn,
            "c": request.in_turn and bool(choices.diffs),
            "e": any(self._own_texts()) or any(map(_is_editable, choices.diffs)),
            "a": request.in_turn and bool(request.rules),
            "Y": request.in_turn and bool(choices.diffs) and not request.draft,
            "F": self._reading.can_fold,
            "x": request.in_turn or request.draft == "waits",
        }
        own = {offer.key: (offer.label, offer.about) for offer in request.offers}
        table = ANSWERS | (_DRAFT_ANSWERS if request.draft else {}) | own
        table |= _WAITING_ANSWERS if request.draft == "waits" else {}
        table |= _SEVERAL_ANSWERS if choices.commands else {}
        table |= EVIDENCE_KEYS if request.evidence and request.evidence.now.checks else {}
        part = "command" if choices.commands else "hunk"
        self._show()
        self._console.settle(self._stop)
        while True:
            self._show_evidence()
            on, total = choices.total_on, choices.total
            share = "" if on == total else f" {on:,} of {total:,} {part}s"
            key = self._key(f"{'Keep' if request.draft else 'Approve'}{share}?", table, offered)
            verdict = Verdict("offer", key) if key in own else self._act(key)
            if verdict and verdict.decision == "approve" and total and not on:
                self._out.line(
                    f"Every {part} is left out. Answer n to reject, or h to choose again."
                )
            elif verdict:
                return verdict

    def _show(self) -> None:
        request, subject = self._request, self._request.subject
        is_folded = self._reading.hunks is self._reading.folded
        title, *body = request_lines(request, change_lines(self._folded) if is_folded else None)
        kind = "Revised request" if request.follows else "Request"
        self._out.line(f"\n{kind}{_from(request)}: {title}")
        if isinstance(subject, tuple):
            self._out.diff(body)
        else:
            self._out.line("\n".join(body))

    def _show_evidence(self) -> None:
        """Before each question, if it has changed. For a mere edit, only once it is asked for."""
        if not (live := self._request.evidence):
            return
        live.choose(self._choices.left_out())
        lines = replace(live.now, question="").lines()
        if live.now.is_proposed:
            lines.append("t runs that, now and for each draft.")
        elif live.now.is_busy:
            lines.append("t waits for the rest.")
        if self._evidence.is_on and lines != self._evidence_shown:
            self._evidence_shown = lines
            self._out.line("\n".join(one_line(line, strict=True) for line in lines))

    def _verify(self, *, hunks: bool) -> None:
        live, self._evidence_shown = self._request.evidence, []
        if not (live and self._evidence.ask_to_run()):
            return
        if (hunks or not live.now.is_busy) and not live.now.question:
            live.start(hunks=hunks)
        commands = ", ".join(check.command for check in live.now.checks)
        self._out.line(f"Verifying: {one_line(commands, strict=True)}")
        if not (question := live.wait(self._stop).question):
            return
        if self._ask(f"{question} (y n) ").lower() in ("y", "yes"):
            live.start(hunks=hunks)
            live.wait(self._stop)

    def _key(
        self, question: str, table: dict[str, tuple[str, str]], offered: dict[str, bool]
    ) -> str:
        """Only a whole answer counts, so the rest of a sentence is never taken for one."""
        answers = {key: words for key, words in table.items() if offered.get(key, True)}
        by_word = {word: key for key, (word, _) in answers.items()}
        while True:
            typed = self._ask(f"{question} ({' '.join(answers)}, ? for help) ")
            for key in (typed, typed.lower(), by_word.get(typed.lower())):
                if key in answers:
                    return key
            for key, (word, does) in answers.items():
                self._out.line(f"{key} or {word}: {does}")

    def _ask(self, prompt: str) -> str:
        return self._console.ask(prompt, self._stop)

    def _act(self, key: str) -> Verdict | None:
        match key:
            case "y" | "Y":
                return Verdict("approve", further_edits=key == "Y")
            case "n" | "x":
                return Verdict("reject", stop_turn=key == "x")
            case "f":
                message = self._ask("Message, or Enter to go back: ")
                return Verdict("reject", message=message) if message else None
            case "h" if isinstance(self._request.subject, Commands):
                return self._go_through_commands(self._request.subject)
            case "h":
                return self._go_through_hunks()
            case "c":
                return self._comment_on_file()
            case "e":
                return self._edit()
            case "a":
                return self._always()
            case "t" | "T":
                return self._verify(hunks=key == "T")
            case "O" if self._request.evidence:
                return self._out.line(sanitize(output_of(self._request.evidence.now)))
            case "F":
                self._reading.use(None if self._reading.hunks.folds else self._reading.folded)
                return self._show()
            case _:
                return self._show()

    def _go_through_commands(self, subject: Commands) -> None:
        index, off = 0, self._choices.commands_off
        while index < len(subject.requests):
            lines = command_lines(subject, index, ", switched off" * (index in off))
            self._out.line("\n".join(["", *lines]))
            key = self._key("Run it?", COMMAND_ANSWERS, {"k": index > 0})
            if key == "d":
                break
            if key != "k" and (key == "n") != (index in off):
                off ^= {index}
            index += -1 if key == "k" else 1

    def _go_through_hunks(self) -> Verdict | None:
        """In reading order, and then the folds."""
        reading, place = self._reading, 0
        parts = reading.parts
        while place < len(parts):
            part, comment, diff = parts[place], None, None
            state = _STATES[reading.state(part)]
            if part.section == FOLDS:
                name, *lines = fold_lines(self._folded, reading.hunks.folds[part.number])
            else:
                diff = reading.files[part.file].diff
                name = one_line(diff.name, strict=True) if len(diff.hunks) > 1 else heading(diff)
                lines = hunk_lines(diff, diff.hunks[part.number]) if diff.hunks else ()
                comment = _spot(diff, part.number)
            self._out.line(
                f"\n{'Hunk' if diff else 'Fold'} {place + 1} of {len(parts)}{state}: {name}"
            )
            self._out.diff(lines)
            editable = bool(diff and _is_editable(diff)) and not self._request.commit_message
            offered = {"c": self._request.in_turn and bool(comment), "e": editable, "k": place > 0}
            while (key := self._key("Keep it?", HUNK_ANSWERS, offered)) in ("c", "e"):
                if key == "c" and comment:
                    self._comment(comment)
                elif diff and (verdict := self._edit_hunk(diff, part.number)):
                    return verdict
            if key == "d":
                break
            is_switched = key != "k" and (key == "n") != (reading.state(part) == "off")
            if is_switched and (notice := reading.switch(part)):
                self._out.line(notice)
            place += -1 if key == "k" else 1
        return None

    def _comment_on_file(self) -> None:
        names = [diff.name for diff in self._choices.diffs]
        if (file := self._which("Which file?", names)) is not None:
            self._comment(Comment(names[file], 0, "", ""))

    def _comment(self, spot: Comment) -> None:
        text = self._ask("Comment, or Enter for none: ")
        self._choices.comment(replace(spot, text=text))
        if text:
            self._out.line("The comment goes to the model with your answer.")

    def _which(self, title: str, labels: list[str]) -> int | None:
        if len(labels) == 1:
            return 0
        return self._console.choose(title, [(label, "") for label in labels], self._stop)

    def _own_texts(self) -> list[str]:
        """What can be edited besides files: commands, a plan, or a commit's message."""
        match self._request.subject:
            case Commands(commands=commands):
                return [command.line for command in commands]
            case Command(line=text) | PlanProposal(detail=text):
                return [text]
            case _:
                return [self._request.commit_message]

    def _edit(self) -> Verdict | None:
        if any(texts := self._own_texts()):
            if (index := self._which("Which command?", texts)) is None:
                return None
            if not (new := self._rewritten(texts[index])).strip() or new == texts[index]:
                return self._out.line("The text is as it was.")
            if isinstance(self._request.subject, Command | Commands):
                return Verdict("revise", command=new, edited=index)
            return Verdict("revise", new)
        diffs = self._choices.diffs
        hunks = [(diffs[file], index) for file, index in self._hunks if _is_editable(diffs[file])]
        if self._has_editor():  # It opens the whole file.
            hunks = [(diff, index) for diff, index in hunks if not index]
            chosen = self._which("Which file?", [diff.name for diff, _ in hunks])
        else:
            labels = [f"{diff.name}, line {_spot(diff, index).line}" for diff, index in hunks]
            chosen = self._which("Which hunk?", labels)
        return None if chosen is None else self._edit_hunk(*hunks[chosen])

    def _has_editor(self) -> bool:
        return self._console.is_terminal and bool(editor_command())

    def _edit_hunk(self, diff: FileDiff, index: int) -> Verdict | None:
        lines, hunk = list(diff.new_lines), diff.hunks[index]
        span = slice(hunk[0].new.start, hunk[-1].new.stop)
        if self._has_editor():
            try:
                text = edit_text("".join(lines), diff.name, span.start + 1)
            except SaysoError as error:
                return self._out.line(str(error))
        else:
            editable = Editable(lines[span])
            edited = self._console.rewrite(editable.shown.removesuffix("\n"), self._stop)
            ends = editable.shown.endswith("\n") or not editable.shown
            if edited != editable.shown.removesuffix("\n"):
                lines[span] = [editable.restore(edited + "\n" * (ends and bool(edited)))]
            text = "".join(lines)
        if text == "".join(diff.new_lines):
            return self._out.line("The text is as it was.")
        return Verdict("revise", texts={diff.change.path: text})

    def _rewritten(self, text: str) -> str:
        editable = Editable(split_lines(text))
        return editable.restore(self._console.rewrite(editable.shown, self._stop))

    def _always(self) -> Verdict | None:
        if not (rules := self._choices.rules(self._request)):
            return self._out.line("No rule is offered for the commands that are on.")
        choices = [("For this session", ""), ("In this project", ""), ("Edit the rule first", "")]
        while rules:
            title = f"Approve, and allow without asking: {one_line(', '.join(rules), strict=True)}"
            match self._console.choose(title, choices, self._stop):
                case 0:
                    return Verdict("approve", rules=rules, scope="session")
                case 1:
                    return Verdict("approve", rules=rules, scope="project")
                case 2:
                    edited = rules_in(self._rewritten("\n".join(rules)))
                    if fault := fault_in(edited, self._request.rules):
                        self._out.line(one_line(fault))
                    else:
                        rules = edited
                case _:
                    break
        return None


def _from(request: Request) -> str:
    return f" from {one_line(request.asker)}" if request.asker else ""


def _is_editable(diff: FileDiff) -> bool:
    return isinstance(diff.change.after, File) and bool(diff.hunks) and not diff.binary


def _spot(diff: FileDiff, index: int) -> Comment:
    """A hunk's first new line, or its first removed one, as a comment with no text yet."""
    if not diff.hunks:
        return Comment(diff.name, 0, "", "")
    run = diff.hunks[index][0]
    lines, at = (diff.new_lines, run.new.start) if run.new else (diff.old_lines, run.old.start)
    return Comment(diff.name, at + 1, bare(lines[at]), "", removed=not run.new)
