"""The user's own slash commands, from Markdown files. A file is a prompt."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from ...session.commands.base import Invocation, SlashCommand
from ...session.features import FeatureRegistry, Finding
from ...session.frontend import FrontendKind
from ...session.grants import Untrusted
from ...session.project import make_guard
from ...session.settings import Settings
from ...workspace.diff import display_name
from ...workspace.errors import SaysoError, explain
from ...workspace.files import frontmatter
from ...workspace.files.guard import PathGuard
from ...workspace.folders import claude_folder, codex_folder, config_folder, opencode_folder
from . import turn_rules
from .template import Template, output_of, place_in_copy, variables, words
from .turn_rules import ToolRules, TurnRules, findings_on

MAX_FILES = 1000
"""In each folder."""
FOLDERS = (".sayso/commands", ".claude/commands")
OTHER_FOLDERS = (".cursor/commands", ".opencode/commands", ".opencode/command", ".github/prompts")
"""These often hold copies, so a command of theirs whose name is taken is left out."""


@dataclass(frozen=True, slots=True)
class _File:
    path: Path
    guard: PathGuard | None
    """For a project's file, which as a link could lead to a secret."""

    def read(self) -> tuple[dict[str, Any], str]:
        if guard := self.guard:
            guard.check_instructions(self.path, real := self.path.resolve())
            if not (guard.in_project(real) or real.is_relative_to(guard.repository.root)):
                raise SaysoError("It is a link that leads out of the project.")
        with self.path.open("rb") as file:
            fields, body = frontmatter.parse(file.read(frontmatter.MAX_FILE_BYTES + 1))
        if not body.strip():
            raise SaysoError("It has no text.")
        return frontmatter.plain_keys(fields), body

    def run(self, name: str, invocation: Invocation) -> None:
        agent = invocation.runtime.agent
        try:
            fields, text = self.read()
            rules = ToolRules.of(self.path, fields, from_project=self.guard is not None)
            template = Template(text, fields, variables(self.path, agent))
            with (
                agent.making_prompt(f"/{name} {invocation.typed}".strip()),
                TurnRules.of(agent).imposing(rules, agent, invocation.cancel),
            ):
                run = partial(output_of, agent, invocation.cancel)
                prompt = template.filled(invocation.argument, run, partial(place_in_copy, agent))
        except (SaysoError, OSError) as error:
            raise SaysoError(f"{self.path.name} was not sent. {explain(error)}") from None
        invocation.send_prompt(prompt, template.filled(invocation.typed, lambda _: "\n"))


@dataclass(slots=True)
class UserCommands:
    taken: Collection[str]
    """The names of sayso's own commands."""
    commands: dict[str, SlashCommand] = field(default_factory=dict[str, SlashCommand])
    problems: list[str] = field(default_factory=list[str])
    copies: list[Path] = field(default_factory=list[Path])
    rules: list[ToolRules] = field(default_factory=list[ToolRules])

    def read(self, folder: Path, guard: PathGuard | None, *, renames: bool = True) -> None:
        scope = "project" if guard else "user"
        for path in self._files_in(folder):
            parts = re.sub(r"(?i)(\.prompt)?\.md$", "", str(path.relative_to(folder))).split("/")
            name = ":".join(re.sub(r"[^\w-]+", "-", part.lower()) for part in parts)
            names = [name, *[f"{scope}:{name}"] * (renames or name in self.taken)]
            if not (free := next(filter(self._is_free, names), None)):
                self.copies.append(path)
                continue
            try:
                fields, body = (file := _File(path, guard)).read()
            except (SaysoError, OSError) as error:
                self.problems.append(f"Skipped the command in {path}: {explain(error)}")
                continue
            about = words(fields.get("description")) or body.strip().split("\n")[0].lstrip("# ")
            about, takes = f"{about[:80]} ({scope})", words(fields.get("argumenthint"))[:40]
            self.commands[free] = SlashCommand(
                free, about, partial(file.run, free), takes, needs=FrontendKind.UNATTENDED
            )
            self.rules.append(ToolRules.of(path, fields, from_project=guard is not None))

    def with_short_names(self) -> list[SlashCommand]:
        """`/git:sync` is `/sync` too, where that can mean nothing else."""
        shorts = Counter(name.rpartition(":")[2] for name in self.commands)
        aliases = (
            replace(command, name=short, about=f"short for /{name}")
            for name, command in self.commands.items()
            if shorts[short := name.rpartition(":")[2]] == 1 and self._is_free(short)
        )
        return [*self.commands.values(), *aliases]

    def _is_free(self, name: str) -> bool:
        return name not in self.taken and name not in self.commands

    def _files_in(self, folder: Path) -> Iterator[Path]:
        files = frontmatter.markdown_files(folder)
        yield from islice(files, MAX_FILES)
        if next(files, None):
            self.problems.append(f"Only the first {MAX_FILES} commands in {folder} were read.")


def register(registry: FeatureRegistry) -> None:
    taken = {command.name for command in registry.built_in if not command.yields}
    if found := _find(registry.workspace.guard, taken):
        turn_rules.register(registry)
        registry.commands += found.with_short_names()
        registry.warnings += found.problems


def findings(project: Path, settings: Settings) -> Iterator[Finding]:
    guard = make_guard(project, settings.tools)
    if found := _find(guard, ()):
        yield Finding("your commands", "ok", " ".join(f"/{name}" for name in found.commands))
        for problem in found.problems:
            yield Finding("command file", "broken", problem, "correct or remove that file")
        if names := ", ".join(display_name(path, project) for path in found.copies):
            yield Finding("unread", "absent", f"{names}: an earlier command has the name.")
        yield from findings_on(found.rules, guard)


def awaits_trust(project: Path, settings: Settings) -> Iterator[Untrusted]:
    guard = make_guard(project, settings.tools)
    if found := _find(guard, ()):
        yield from filter(None, (rules.untrusted(guard) for rules in found.rules))


def _find(guard: PathGuard, taken: Collection[str]) -> UserCommands | None:
    """The user's come first, so that a project cannot change what a name of theirs does."""
    own = [config_folder() / "commands", claude_folder().resolve() / "commands"]
    own_others = [codex_folder() / "prompts", Path.home().resolve() / ".cursor/commands"]
    own_others += (opencode_folder() / name for name in ("commands", "command"))
    upwards = guard.repository.folders[::-1]
    first = [*own, *(above / name for above in upwards for name in FOLDERS)]
    others = [*own_others, *(above / name for above in upwards for name in OTHER_FOLDERS)]
    if not (folders := [*filter(os.path.isdir, dict.fromkeys(first + others))]):
        return None
    found = UserCommands(taken)
    for folder in folders:
        found.read(folder, None if folder in own + own_others else guard, renames=folder in first)
    return found
