"""Editing in a review's field: a rule, a command or a file, each of which ends in a verdict."""

from collections.abc import Callable, Sequence
from typing import Literal

from ...agent.review.approvals import fault_in, rules_in
from ...agent.review.requests import Verdict
from ...workspace.diff import FileDiff
from ...workspace.processes.command import Command
from ..text.sanitize import one_line
from .choices import Editable, split_lines
from .field import Field

Answer = Callable[[Verdict], None]


def ask_for_rules(field: Field, rules: Sequence[str], answer: Answer) -> None:
    scopes: list[Literal["session", "project"]] = ["session", "project"]
    offered = Editable(split_lines("\n".join(rules)))

    def label() -> str:
        span = "for the rest of this session" if scopes[0] == "session" else "in this project"
        return f"Approve, and allow without asking {span}"

    def switch_scope() -> None:
        scopes.reverse()
        field.relabel(label())

    field.open(
        label(),
        offered.shown,
        verb="approve",
        done=lambda text: answer(
            Verdict("approve", rules=rules_in(offered.restore(text)), scope=scopes[0])
        ),
        fault=lambda text: one_line(fault_in(rules_in(offered.restore(text)), rules)),
        keys={"tab": switch_scope},
        hints=[("tab", "session or project")],
    )


def edit_command(field: Field, command: Command, answer: Answer) -> None:
    editable = Editable(split_lines(command.line))

    def done(text: str) -> None:
        if text.strip() and text != editable.shown:
            answer(Verdict("revise", command=editable.restore(text)))

    field.open("Edit the command", editable.shown, verb="review it", done=done)


def edit_file(field: Field, diff: FileDiff, line: int, answer: Answer) -> None:
    editable = Editable(diff.new_lines)

    def done(text: str) -> None:
        if text != editable.shown:
            answer(Verdict("revise", texts={diff.change.path: editable.restore(text)}))

    label = f"Edit {one_line(diff.name)}"
    field.open(label, editable.shown, verb="review it", done=done, line=line)
