"""Skills in a session: their list in the system prompt, the `skill` tool and a command each."""

import filecmp
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Literal

from ...agent.calls.context import unless_denied
from ...agent.calls.tool import FunctionTool, Result, ToolContext
from ...agent.conversation.history import SKILL_TOPIC
from ...agent.conversation.sizes import within
from ...agent.events import MAIN, ChangesApplied, Event, NoteAdded, TurnEnded
from ...agent.hooks import Hook
from ...agent.loop import Agent
from ...agent.messages import ToolCall
from ...agent.review.requests import Action
from ...agent.state import AgentState
from ...agent.subagents.registry import Subagents
from ...session.commands.base import Invocation, SlashCommand
from ...session.features import FeatureRegistry, Finding
from ...session.frontend import FrontendKind
from ...session.grants import Untrusted
from ...session.project import make_guard
from ...session.settings import Settings
from ...workspace.cancel import CancelToken
from ...workspace.errors import Refused, SaysoError
from ...workspace.files import frontmatter
from ...workspace.files.staging import Files
from ...workspace.files.textfile import plain_text
from ...workspace.files.tree import Tree
from ...workspace.wording import count, short_line
from ...workspace.workspace import Workspace
from ..extensions import turn_rules
from ..extensions.template import Template, output_of, place_in_copy, variables, words
from ..extensions.turn_rules import TurnRules
from ..memory.notes import note_bytes
from .catalog import (
    FOLDERS,
    MAX_BODY_CHARS,
    MAX_DESCRIPTION_CHARS,
    Skill,
    SkillCatalog,
    check_name,
    check_readable,
    name_taken,
    plain_name,
    read_catalog,
)

MAX_LISTED = 50
MAX_LISTING_CHARS = 16_000
"""Of all the descriptions in the system prompt."""
MAX_DELETED = 500
MAX_FILE_BYTES = 150_000


class SkillTool(FunctionTool):
    caution = "A skill gives the model instructions in later sessions."

    def __init__(self, registry: FeatureRegistry) -> None:
        super().__init__(self._act, "skill", "other")
        self._registry = registry

    def _act(
        self,
        context: ToolContext,
        action: Literal["activate", "create", "update", "delete", "list"],
        name: str = "",
        description: str = "",
        body: str = "",
        file: str = "",
        arguments: str = "",
        scope: Literal["project", "user"] = "project",
    ) -> Result:
        """Reusable instructions. activate returns a skill's text, filled in with any arguments, or
        with file one of its other files. create needs a name such as release-notes, a description
        that says when to use it, and a Markdown body; scope user makes it for all projects. update
        changes what is given."""
        files = context.files
        catalog = read_catalog(files.guard, files.tree)
        if action == "list":
            return _list(catalog)
        description = " ".join(description.split())
        if len(description) > MAX_DESCRIPTION_CHARS:
            raise SaysoError(f"The description is over {MAX_DESCRIPTION_CHARS:,} characters.")
        if len(body) > MAX_BODY_CHARS or "\0" in body:
            raise SaysoError(f"The body must be text of up to {MAX_BODY_CHARS:,} characters.")
        if file and action != "activate":
            raise SaysoError("Only activate takes file. Change that file with the file tools.")
        if _has_front_matter(body):
            raise SaysoError("Leave the front matter out of body. It is written for you.")
        if action == "create":
            if name in catalog.skills and scope in ("user", catalog.skills[name].scope):
                raise SaysoError(f"There is a skill {name} already. Use update.")
            root = Path.home() if scope == "user" else context.project
            made = _create(root / FOLDERS[0], name, description, body, files)
            command = _command_name(name, scope, self._registry)
            return Result(f"Created {made}. The user can start it with /{command}.", "created")
        skill, agent = catalog.find(name), self._registry.agent
        if context.agent_id != MAIN:
            agent = Subagents.of(agent).caller_of(context)
        for known in (skill.name, skill.folder.name):  # The rules have seen only one spelling.
            unless_denied(agent.approvals.policy.judge_call(ToolCall("", "skill", {"name": known})))
        if action != "activate" and scope == "user" and skill.scope != scope:
            raise SaysoError(f"Here {skill.name} is the project's skill, in {skill.folder}.")
        if action == "update":
            return _update(skill, description, body, files)
        if action == "delete":
            return _delete(skill, files)
        if file:
            return _read_file(skill, file, files)
        if not skill.for_model:
            raise SaysoError(f"Only the user can start this skill, with /{skill.name}.")
        agreed = partial(_agrees, skill, context)
        return Result(activation(skill, arguments, agent, context.cancel, agreed), skill.name)


def _has_front_matter(body: str) -> bool:
    with suppress(SaysoError):
        return bool(frontmatter.parse(body.encode())[0].keys() & {"name", "description"})
    return False


def _command_name(name: str, scope: str, registry: FeatureRegistry) -> str:
    is_taken = any(command.name == name and not command.yields for command in registry.built_in)
    return f"{scope}:{name}" if is_taken else name


def _agrees(skill: Skill, context: ToolContext) -> bool:
    """The model must not widen its own rules by picking one of the user's skills."""
    title, allow = f"Let the skill {skill.name} allow this for the turn", skill.rules.allow
    with suppress(Refused):
        if context.can_ask:
            context.approve(Action(title, "\n".join(allow), subject=skill.name, reads_only=True))
            return True
    return False


def paragraph(catalog: SkillCatalog) -> str:
    skills = [skill for skill in catalog.skills.values() if skill.for_model]
    texts = within([skill.description for skill in skills], MAX_LISTING_CHARS)
    lines = [f"- {skill.name}: {text}" for skill, text in zip(skills, texts, strict=True)]
    heading = (
        "Skills. When a task fits one, first get its instructions: use_tool, name skill, "
        'arguments {"action":"activate","name":NAME}.'
    )
    return "\n".join([heading, *lines]) if lines else ""


def activation(
    skill: Skill,
    arguments: str,
    agent: Agent,
    cancel: CancelToken,
    agreed: Callable[[], bool] = lambda: True,
) -> str:
    guard, tree = agent.workspace.guard, agent.workspace.tree
    known = variables(skill.folder / skill.file.name, agent)
    template = Template(skill.body or skill.description, skill.fields, known, is_skill=True)
    with TurnRules.of(agent).imposing(skill.rules, agent, cancel, agreed):
        run = partial(output_of, agent, cancel)
        text = template.filled(arguments, run, partial(place_in_copy, agent))
    lines = [f"The skill {skill.name}, from {skill.folder}:", text]
    if skill.fields.get("context") == "fork" and agent.id == MAIN:
        named = f" with the agent {kind}" if (kind := words(skill.fields.get("agent"))) else ""
        lines.append(f"[It is meant for a sub-agent: give all of it to spawn{named}.]")
    others = (
        str(path.relative_to(skill.folder))
        for path, is_folder in _below(skill.folder, tree, hidden=False)
        if not is_folder and path != skill.file and not guard.block(path)
    )
    if names := list(islice(others, MAX_LISTED + 1)):
        how = "activate's file argument" if guard.objection(skill.folder) else "read_file"
        listed = ", ".join(names[:MAX_LISTED]) + " and more" * (len(names) > MAX_LISTED)
        lines.append(f"[Also in that folder, to read with {how} when needed: {listed}]")
    return "\n".join(lines)


def _list(catalog: SkillCatalog) -> Result:
    lines = [f"{s.name} ({s.scope}): {s.description}" for s in catalog.skills.values()]
    text = "\n".join([*(lines or ["There are no skills."]), *catalog.problems])
    return Result(text, count(len(lines), "skill"))


def _read_file(skill: Skill, name: str, files: Files) -> Result:
    """This reaches a user's skill even when tools are kept to the project."""
    path = files.tree.realpath(skill.folder / name.replace("\0", ""))
    if not path.is_relative_to(skill.folder):
        raise SaysoError(f"{name} is not in the skill's folder.")
    check_readable(skill.link or skill.folder, path, skill.scope, files.guard)
    with files.tree.open(path) as stream:
        data = stream.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES or (text := plain_text(data)) is None:
        raise SaysoError(f"{name} is not text, or is over {MAX_FILE_BYTES // 1000} kB.")
    return Result(text or "The file is empty.", name)


def _create(folder: Path, name: str, description: str, body: str, files: Files) -> str:
    check_name(name)
    if name != name.lower():
        raise SaysoError("A skill's name is in lower case.")
    if not description or not body.strip():
        raise SaysoError("create needs a description and a body.")
    path = files.resolve(str(folder / name / "SKILL.md"), write=True)
    if files.entry(path) is not None:
        raise SaysoError(f"{files.name(path)} exists already. Edit that file.")
    files.write(path, note_bytes({"name": name, "description": description}, body, None))
    return files.name(path)


def _update(skill: Skill, description: str, body: str, files: Files) -> Result:
    if not description and not body.strip():
        raise SaysoError("update needs a description or a body.")
    path = files.resolve(str(skill.file), write=True)
    files.entry(path)  # So that a save from now on is merged.
    fields, old_body = frontmatter.parse(old := files.read(path))
    key = next((key for key in fields if key.lower() == "description"), "description")
    if description:
        fields[key] = description
    files.write(path, note_bytes(fields, body.strip() or old_body, old))
    return Result(f"Updated {files.name(path)}.", "updated")


def _delete(skill: Skill, files: Files) -> Result:
    if skill.link:  # What it points to may serve other tools, or be no skill's alone.
        paths = [skill.link]
    else:
        found = islice(_below(skill.folder, files.tree, hidden=True), MAX_DELETED + 1)
        paths = [skill.folder, *(path for path, _ in found)]
    if len(paths) > MAX_DELETED:
        raise SaysoError(f"{skill.folder} holds over {MAX_DELETED} files. Leave it to the user.")
    for path in reversed(paths):
        files.delete(files.resolve(str(path), write=True, follow=False))
    return Result(f"Deleted {files.name(paths[0])}.", "deleted")


def _below(folder: Path, tree: Tree, *, hidden: bool) -> Iterator[tuple[Path, bool]]:
    """Each path, and whether it is a folder. A folder comes before what it holds."""
    with os.scandir(tree.locate(folder)) as listing:
        entries = sorted((entry.name, entry.is_dir(follow_symlinks=False)) for entry in listing)
    for name, is_folder in entries:
        if hidden or not name.startswith("."):
            yield folder / name, is_folder
            if is_folder:
                yield from _below(folder / name, tree, hidden=hidden)


def register(registry: FeatureRegistry) -> None:
    catalog = _catalog(registry.workspace)
    registry.warnings += catalog.problems
    if text := paragraph(catalog):
        registry.instructions.append(text)
    registry.on_demand.append((SkillTool(registry), "saved instructions"))
    turn_rules.register(registry)
    registry.hooks.append(_Commands(registry, catalog))


def findings(project: Path, settings: Settings) -> Iterator[Finding]:
    guard = make_guard(project, settings.tools)
    catalog = read_catalog(guard, Tree())
    if catalog.skills:
        yield Finding("skills", "ok", ", ".join(catalog.skills))
    for problem in catalog.problems:
        yield Finding("skill", "broken", problem, "correct or remove that file")
    for file, winner in catalog.overridden:
        with suppress(OSError):
            if not filecmp.cmp(file, winner.file, shallow=False):
                yield Finding("skill", "absent", name_taken(file, winner), "rename one to use both")
    yield from turn_rules.findings_on((skill.rules for skill in catalog.skills.values()), guard)


def awaits_trust(project: Path, settings: Settings) -> Iterator[Untrusted]:
    guard = make_guard(project, settings.tools)
    skills = read_catalog(guard, Tree()).skills.values()
    return filter(None, (skill.rules.untrusted(guard) for skill in skills))


class _Commands(Hook):
    """Keeps the skills' slash commands in step when a turn or an undo makes or removes a skill."""

    def __init__(self, registry: FeatureRegistry, catalog: SkillCatalog) -> None:
        self._registry = registry
        self._mine: list[SlashCommand] = []
        self._offer(catalog)
        registry.session.listen(self._take)

    def _take(self, event: Event) -> None:
        if isinstance(event, ChangesApplied) and event.source in ("undo", "redo", "user"):
            self._offer(_catalog(self._registry.workspace))

    def after_turn(self, agent: AgentState, ended: TurnEnded) -> None:
        if agent.id == MAIN:
            self._offer(_catalog(self._registry.workspace))

    def _offer(self, catalog: SkillCatalog) -> None:
        mine = {*map(id, self._mine)}
        others = [command for command in self._registry.commands if id(command) not in mine]
        by_folder = {plain_name(skill.folder.name): skill for skill in catalog.skills.values()}
        self._mine = [
            SlashCommand(
                command := _command_name(name, skill.scope, self._registry),
                short_line(skill.description, 80),
                partial(_start, name, command),
                words(skill.fields.get("argumenthint"))[:40] or "[TEXT]",
                needs=FrontendKind.UNATTENDED,
            )
            for name, skill in (by_folder | catalog.skills).items()
            if frontmatter.is_on(skill.fields.get("userinvocable"), default=True)
        ]
        self._registry.commands[:] = [*self._mine, *others]


def _catalog(workspace: Workspace) -> SkillCatalog:
    return read_catalog(workspace.guard, workspace.tree)


def _start(name: str, command: str, invocation: Invocation) -> None:
    agent = invocation.runtime.agent
    with agent.making_prompt(f"/{command} {invocation.typed}".strip()):
        skill = _catalog(agent.workspace).find(name)
        text = activation(skill, invocation.argument, agent, invocation.cancel)
    agent.queue(NoteAdded(text, SKILL_TOPIC + name))
    prompt = f"Use the skill {name}. {invocation.argument}".strip()
    invocation.send_prompt(prompt, invocation.typed)
