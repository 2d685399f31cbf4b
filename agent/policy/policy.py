"""The policy: allow, ask or deny. Each decision reads one snapshot, so threads may share it."""

import glob
import os
import threading
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ...workspace.changeset import Change, Changeset, Folder
from ...workspace.files.guard import PathGuard
from ...workspace.files.staging import MAX_PATH_CHARS
from ...workspace.processes.command import Command
from ..events import BY_DRAFT
from ..messages import ToolCall
from ..review.requests import Action
from .patterns import AllowPattern, DenyPattern
from .permissions import (
    Mode,
    Permissions,
    PolicyDecision,
    allowed_by,
    protected_warning,
    refusal,
    refusal_in_plan,
)
from .rules import NAMING_ARGUMENTS, PATCH, READERS, WRITERS, Rule, name_in

SPLIT = (
    "Not run: this line mixes a host command, which runs outside the draft with the user's logins, "
    "with work in the draft. Send each in a call of its own. If all of it must run outside, pass "
    'needs=["host"].'
)


class Policy:
    def __init__(
        self,
        guard: PathGuard,
        *,
        mode: Mode = "ask",
        allow: Iterable[str] = (),
        deny: Iterable[str] = (),
        deny_patterns: Iterable[str] = (),
        allow_patterns: Iterable[str] = (),
    ) -> None:
        """Raises SaysoError for a rule or pattern that is ill formed."""
        self.guard = guard
        self._lock = threading.Lock()
        denied = tuple(Rule(text, guard.project, denies=True) for text in dict.fromkeys(deny))
        self._now = Permissions(guard, mode, (), denied)
        for rule in allow:
            self.add_allowed(rule)
        self._deny_patterns = [DenyPattern(p, f"the deny pattern {p}") for p in deny_patterns]
        self._allow_patterns = [AllowPattern(pattern) for pattern in allow_patterns]
        # What may not be read must not turn up in a search or a command either.
        guard.add_veto(
            lambda path: self._now.denial(path, "read_file"),
            lambda folder: self._now.denies_reading_in(folder),
            lambda: self._now.deny,
        )

    @property
    def mode(self) -> Mode:
        return self._now.mode

    @mode.setter
    def mode(self, mode: Mode) -> None:
        with self._lock:
            self._now = replace(self._now, mode=mode)

    @property
    def allow(self) -> list[str]:
        return [rule.text for rule in self._now.allow]

    @property
    def deny(self) -> list[str]:
        return [rule.text for rule in self._now.deny]

    def add_allowed(self, rule: str) -> None:
        """Raises SaysoError for a rule that is ill formed."""
        with self._lock:
            self._now = self._now.allowing(rule)

    def remove_allowed(self, rule: str) -> None:
        with self._lock:
            kept = tuple(other for other in self._now.allow if other.text != rule.strip())
            self._now = replace(self._now, allow=kept)

    def add_denied(self, rule: str) -> None:
        """Raises SaysoError for a rule that is ill formed."""
        denied = Rule(rule, self.guard.project, denies=True)
        with self._lock:
            self._now = replace(self._now, deny=(*self._now.deny, denied))

    def remove_denied(self, rule: str) -> None:
        with self._lock:
            kept = tuple(other for other in self._now.deny if other.text != rule.strip())
            self._now = replace(self._now, deny=kept)

    def judge_call(self, call: ToolCall) -> PolicyDecision:
        """Before any tool runs, reads too. Never "ask"."""
        now = self._now
        if denied := _tool_denial(now, call.name):
            return denied
        if call.name in NAMING_ARGUMENTS and (
            denied := _subject_denial(now, call.name, name_in(call))
        ):
            return denied
        name = call.arguments.get("path") or "."
        if call.name in (*READERS, *WRITERS) and call.name != PATCH and isinstance(name, str):
            tools = [call.name, "read_file"]
            if call.name in WRITERS:
                tools += "write_file", "edit_file"
            for path in self._meanings(name):
                if denial := now.denial(path, *tools):
                    return refusal(denial)
        return PolicyDecision("allow")

    def _meanings(self, name: str) -> list[Path]:
        if len(name) > MAX_PATH_CHARS:
            return []  # The tool refuses it, and resolving it could take minutes.
        try:
            written = self.guard.project / os.path.expanduser(name)
            return [Path(os.path.realpath(written)), Path(os.path.normpath(written))]
        except ValueError:
            return []  # No file can have this name, as the tool will say.

    def judge_changes(
        self, tool: str, changes: Changeset, *, as_edits: bool = False, drafted: bool = False
    ) -> PolicyDecision:
        """`as_edits` treats `ask` mode as `edits`: the user approved this turn's further edits.

        `drafted` changes go into a draft, which is reviewed later.
        """
        now = self._now
        if as_edits and now.mode == "ask":
            now = replace(now, mode="edits")
        if denied := _tool_denial(now, tool):
            return denied
        for change in changes:
            deletes = ["delete_file"] if change.after is None else []
            if objection := now.write_objection(Path(change.path), tool, *deletes):
                return refusal(objection)
        if now.mode == "plan":
            return refusal_in_plan("changing files")
        if drafted:
            return PolicyDecision("allow", BY_DRAFT)
        if now.mode == "auto":
            return PolicyDecision("allow", "auto mode")

        # A new folder is judged by what is put in it.
        parents = {parent for change in changes for parent in Path(change.path).parents}
        writers = {
            path: _writer_of(change) if tool == PATCH else tool
            for change in changes
            if (path := Path(change.path)) not in parents
            or change.before is not None
            or not isinstance(change.after, Folder)
        }
        covers = {
            path: now.write_cover(writer, path)
            or (now.write_cover(tool, path) if tool == PATCH else None)
            for path, writer in writers.items()
        }
        if left := {path: writers[path] for path, cover in covers.items() if cover is None}:
            return _ask_to_write(now, left)
        allowed = allowed_by([cover for cover in covers.values() if cover])
        return replace(allowed, as_edit=any(map(now.passes_as_edit, covers)))

    def judge_command(
        self, tool: str, command: Command, *, drafted: bool = False, confined: bool = False
    ) -> PolicyDecision:
        """`drafted` says that the agent works in a draft, and `confined` that this confines.

        In `draft` mode a confined command is judged as in `auto`, and a host command as in `ask`.
        """
        from .commands import judge_line  # Its patterns are slow to compile.

        now = replace(self._now, guard=self.guard.for_commands())
        decision = _tool_denial(now, tool) or judge_line(
            tool, command, now, self._deny_patterns, self._allow_patterns, confined=confined
        )
        if (drafted or confined) and decision.host == "mixed":
            return PolicyDecision("deny", SPLIT)
        return decision

    def judge_action(self, tool: str, action: Action) -> PolicyDecision:
        now = self._now
        if denied := _subject_denial(now, tool, action.subject):
            return denied
        if now.mode == "plan" and not action.reads_only:
            return refusal_in_plan(tool)
        if action.always_asks:
            return PolicyDecision("ask", action.warning)
        if now.mode == "auto":
            return PolicyDecision("allow", "auto mode")
        if cover := _action_cover(now, tool, action):
            return PolicyDecision("allow", cover)
        rule = f"{tool}({glob.escape(action.subject)})" if action.subject else tool
        rules = (rule,) if _action_cover(now.trying(rule), tool, action) else ()
        return PolicyDecision("ask", action.warning, rules)


def _tool_denial(now: Permissions, tool: str) -> PolicyDecision | None:
    for rule in now.deny:
        if rule.total and rule.names(tool):
            return refusal(f"{tool} is forbidden by the deny rule {rule.text}.")
    return None


def _subject_denial(now: Permissions, tool: str, subject: str) -> PolicyDecision | None:
    for rule in now.deny:
        if rule.names(tool) and rule.matches_subject(subject):
            return refusal(f"This is forbidden by the deny rule {rule.text}.")
    return None


def _action_cover(now: Permissions, tool: str, action: Action) -> str | None:
    rules = (rule for rule in now.allow if rule.names(tool))
    return next((rule.text for rule in rules if rule.matches_subject(action.subject)), None)


def _writer_of(change: Change) -> str:
    """The file tool whose rules hold for this part of a patch."""
    if change.after is None:
        return "delete_file"
    return "write_file" if change.before is None else "edit_file"


def _ask_to_write(now: Permissions, paths: dict[Path, str]) -> PolicyDecision:
    """Each path comes with the tool that changes it."""
    from .cover import MAX_SUGGESTIONS
    from .suggest import path_rule

    if special := frozenset[str]().union(*map(now.protected_names, paths)):
        return PolicyDecision("ask", protected_warning(special))
    warning = "" if all(map(now.guard.in_project, paths)) else "This is outside the project."
    rules: list[str] = []
    for path, tool in sorted(paths.items(), key=lambda pair: len(pair[0].parts)):
        if now.write_cover(tool, path):
            continue
        rules.append(path_rule(tool, path, now.guard.project, whole_folder=tool != "delete_file"))
        now = now.trying(rules[-1])
        if len(rules) > MAX_SUGGESTIONS or not now.write_cover(tool, path):
            return PolicyDecision("ask", warning)
    return PolicyDecision("ask", warning, tuple(rules))
