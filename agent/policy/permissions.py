"""The modes, the policy's decision, and the mode and rules as they stand at one moment."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from ...workspace.errors import SaysoError
from ...workspace.files.guard import HIDING_FILES, PathGuard
from ...workspace.files.pathpattern import fold
from .rules import COMMANDS_IN, Rule

Mode = Literal["ask", "plan", "edits", "draft", "auto"]
HostUse = Literal["", "alone", "reads", "files", "mixed"]
"""How a line needs the user's logins or sockets: not at all; "alone", without the project; beside
commands that read the project; to publish or use its "files"; or "mixed" with work for a draft."""

_USUAL_PLACES = (
    *(".git", ".sayso", ".agents", ".claude"),
    *(".mcp.json", "config/mcporter.json", "config/mcporter.jsonc"),
    *HIDING_FILES,
)
_PROTECTED_NAMES = frozenset(map(os.path.basename, _USUAL_PLACES))

_GIVE_UP = " Do not look for another way; tell the user if you need this."
_PLAN_INSTEAD = " Read, and then give your plan."


@dataclass(frozen=True, slots=True)
class PolicyDecision:
    kind: Literal["allow", "ask", "deny"]
    reason: str = ""
    """For "allow", the rule or mode. For "deny", a sentence for the model. For "ask", a
    warning for the user, if there is cause for one."""
    rules: tuple[str, ...] = ()
    """For "ask": the narrowest useful rules that would cover what is not yet covered."""
    as_edit: bool = False
    """For "allow": `edits` mode, and no rule, lets some of it through."""
    host: HostUse = field(default="", compare=False)
    """For a command. If it is set, the command cannot run in a draft."""

    @property
    def warning(self) -> str:
        """`reason`, if that is meant for the user who is asked."""
        return self.reason if self.kind == "ask" else ""

    @property
    def cause(self) -> str:
        """`reason`, without a refusal's advice to the model."""
        return self.reason.removesuffix(_GIVE_UP).removesuffix(_PLAN_INSTEAD)


def refusal(cause: str) -> PolicyDecision:
    return PolicyDecision("deny", f"{cause}{_GIVE_UP}")


def refusal_in_plan(what: str) -> PolicyDecision:
    return PolicyDecision("deny", f"Plan mode does not allow {what}.{_PLAN_INSTEAD}")


def allowed_by(reasons: list[str]) -> PolicyDecision:
    return PolicyDecision("allow", ", ".join(dict.fromkeys(reasons)))


@dataclass(frozen=True, slots=True)
class Permissions:
    guard: PathGuard
    mode: Mode
    allow: tuple[Rule, ...]
    deny: tuple[Rule, ...]

    def allowing(self, text: str) -> "Permissions":
        rule = Rule(text, self.guard.project)
        if any(known.text == rule.text for known in self.allow):
            return self
        return replace(self, allow=(*self.allow, rule))

    def trying(self, text: str) -> "Permissions":
        """With a suggested rule, which a strange name may have left ill formed."""
        try:
            return self.allowing(text)
        except SaysoError:
            return self

    def denial(self, path: Path, *tools: str) -> str | None:
        """Why a deny rule for one of `tools` keeps `path` from being used."""
        for rule in self.deny:
            if rule.glob and rule.names(*tools) and rule.paths.matches(path):
                return f"The deny rule {rule.text} covers {path}."
        return None

    def denies_reading_in(self, folder: Path) -> bool:
        """Whether a deny rule might cover anything that `folder` holds."""
        return any(
            rule.glob and rule.names("read_file") and rule.paths.reaches_into(folder)
            for rule in self.deny
        )

    def write_objection(self, path: Path, *tools: str) -> str | None:
        """Writing and editing do the same to a file, and so a rule against one stops both."""
        return self.guard.objection(path, write=True) or self.denial(
            path, "write_file", "edit_file", *tools
        )

    def passes_as_edit(self, path: Path) -> bool:
        return (
            self.mode == "edits" and self.guard.in_project(path) and not self.protected_names(path)
        )

    def write_cover(self, tool: str, path: Path) -> str | None:
        """The mode or rule that lets `tool` change `path` unasked."""
        if self.passes_as_edit(path):
            return "edits mode"
        special = self.protected_names(path)
        for rule in self.allow:
            named = special <= {*fold(rule.glob or "").split("/")}
            if named and rule.names(tool) and rule.paths.matches(path):
                return rule.text
        return None

    def rules_hold_in(self, folder: Path) -> bool:
        """Elsewhere, the same words would run another project's code."""
        return self.guard.in_project(folder) or any(
            rule.tool == COMMANDS_IN and rule.paths.matches(folder) for rule in self.allow
        )

    def protected_names(self, path: Path) -> frozenset[str]:
        """The names by which `path` grants authority or runs by itself."""
        project = self.guard.project
        parts = path.parts[len(project.parts) :] if self.guard.in_project(path) else path.parts
        linked = (
            os.path.basename(place)
            for folder in self.guard.repository.folders
            for place in _USUAL_PLACES
            if os.path.islink(folder / place)
            and path.is_relative_to(os.path.realpath(folder / place))
        )
        return _PROTECTED_NAMES.intersection([*map(fold, parts), *linked])


def protected_warning(names: frozenset[str]) -> str:
    return f"This touches {', '.join(sorted(names))}, which can grant authority or run by itself."
