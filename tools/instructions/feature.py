"""Gives the model its instructions: the user's, the project's, and those that the work reaches."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ...agent.conversation.history import History
from ...agent.conversation.sizes import NOTE_MARK, clip
from ...agent.events import NoteAdded, NoticeRaised
from ...agent.hooks import Hook
from ...agent.messages import ToolCall, UserMessage
from ...agent.state import AgentState
from ...session.features import FeatureRegistry, Finding
from ...session.grants import Untrusted
from ...session.project import make_guard
from ...session.settings import Settings
from ...session.system_prompt import BRIEF
from ...workspace.cancel import CancelToken
from ...workspace.diff import display_name
from ...workspace.errors import SaysoError
from ...workspace.files.guard import PathGuard
from ...workspace.files.tree import Tree, stamp_of
from ...workspace.workspace import Workspace
from ..mentions import MAX_ATTACHMENTS, mentions
from .reading import Instructions, Reader, Source, sources_in, users_sources

MAX_TOTAL_CHARS = 120_000
"""Of the files that hold from the start."""
_LEAST_REPEAT = 100
"""A shorter section, such as a heading alone, is sent again to keep the sense of its file."""

_SECTION = re.compile(r"^(?=#{1,6} )", re.MULTILINE)
_TOPIC = "instructions "

Warn = Callable[[str], None]


class AgentsFiles(Hook):
    """Those that hold at the start are in the system prompt, the nearest last. Later or changed
    ones come as notes."""

    def __init__(self) -> None:
        self._reader = Reader()
        self._warned: set[str] = set()
        self._known: dict[Path, tuple[Instructions, str]] = {}
        """Each file that was found, and what the model was last to get of it."""

    def paragraphs(self, workspace: Workspace, warn: Warn) -> list[str]:
        files = _read(self._reader, workspace.guard, workspace.tree)
        found = self._for_the_start(files, set())
        self._warn(warn)
        return [*found.values()]

    def before_request(self, agent: AgentState, cancel: CancelToken) -> None:
        history, guard, tree = agent.history, agent.workspace.guard, agent.workspace.tree
        if not history.start or history.start.system.startswith(BRIEF):
            return
        system, sent = history.start.system, set[str]()
        files = _read(self._reader, guard, tree)
        folders, outdated = [*reached_folders(agent)], dict[str, str]()
        for path in self._outdated(agent, system, files):
            name, topic = display_name(path, guard.project), f"{_TOPIC}{path}"
            outdated[topic] = f"The instructions that you got from {name} no longer hold."
            folders += self._subfolders_for(path, guard)  # What it says now goes with that.

        def tell(topic: str, text: str) -> None:
            if text and text not in history.told.get(topic, system):
                agent.emit(NoteAdded(f"{outdated.pop(topic, '')} {text}".lstrip(), topic))

        for topic, text in self._for_the_start(files, sent).items():
            tell(topic, text)
        sources = (s for folder in dict.fromkeys(folders) for s in sources_in(folder, tree))
        further = _read(self._reader, guard, tree, sources)
        touched = {*_named_paths(agent), *map(Path, history.seen)}
        for file in (*files, *further):
            self._known.setdefault(file.path, (file, ""))
            if (file.always and file in further) or any(map(file.is_for, touched)):
                topic = f"{_TOPIC}{file.path}"
                others = [
                    text
                    for key, text in history.told.items()
                    if key.startswith(_TOPIC) and key not in (topic, *outdated)
                ]
                tell(topic, self._paragraph(file, sent, others))
        for topic, withdrawal in outdated.items():
            agent.emit(NoteAdded(withdrawal, topic))
        self._warn(lambda text: agent.emit(NoticeRaised(text, "warning")))

    def _outdated(
        self, agent: AgentState, system: str, files: list[Instructions]
    ) -> Iterator[Path]:
        """The files that have lost some of what the model got, as when a draft is discarded."""
        guard, tree = agent.workspace.guard, agent.workspace.tree
        given = {path: text for path, (_, text) in [*self._known.items()] if text in system}
        for topic, text in agent.history.told.items():
            if topic.startswith(_TOPIC) and topic != _TOPIC:
                given[Path(topic.removeprefix(_TOPIC))] = text
        for path, text in given.items():
            # A paragraph has a first and a last line of sayso's, and a withdrawal no other.
            if not (body := text.partition("\n")[2].rpartition("\n")[0]):
                continue
            sources = (s for f in self._subfolders_for(path, guard) for s in sources_in(f, tree))
            found = (*files, *_read(self._reader, guard, tree, sources))
            now = next((file.text for file in found if file.path == path), "")
            if not all(section.strip() in now for section in _SECTION.split(body)):
                yield path

    def _subfolders_for(self, path: Path, guard: PathGuard) -> list[Path]:
        """Those whose instructions may include that file."""
        known = self._known.get(path)
        folders = [known[0].source.folder] if known else path.parents
        return [folder for folder in folders if guard.project in folder.parents]

    def in_context(self, history: History) -> Iterator[str]:
        system, groups = history.start and history.start.system, dict[str, list[str]]()
        for file, text in [*self._known.values()]:
            if text and (not system or text in history.told.get(f"{_TOPIC}{file.path}", system)):
                state = "Instructions"
            elif file.globs:
                state = "Waiting for their paths"
            else:
                state = "Not sent again" if file.always and not text else "Read when needed"
            groups.setdefault(state, []).append(file.name)
        yield from (f"{state}: {', '.join(names)}" for state, names in sorted(groups.items()))

    def _for_the_start(self, files: list[Instructions], sent: set[str]) -> dict[str, str]:
        """By topic. What does not fit is left for the model to read."""
        found, room, listed = dict[str, str](), MAX_TOTAL_CHARS, list[str]()
        for file in files:
            self._known.setdefault(file.path, (file, ""))
            if file.always and len(file.text) > room:
                limit = f"Instructions have a limit of {MAX_TOTAL_CHARS:,} characters in all"
                self._reader.problems[
                    f"{limit}, so the model gets only the name of {file.name}."
                ] = None
                self._known[file.path] = file, "(its name alone)"
                listed.append(f"- {file.name}")
            elif file.always and (text := self._paragraph(file, sent)):
                found[f"{_TOPIC}{file.path}"], room = text, room - len(text)
            elif file.on_request and file.about:
                listed.append(f"- {file.name}: {clip(file.about, 200)}")
        if listed:
            found[_TOPIC] = "\n".join(
                ["More instructions, to read when they bear on the task:", *listed]
            )
        return found

    def _paragraph(self, file: Instructions, sent: set[str], told: Iterable[str] = ()) -> str:
        """Without what another file has said, since many are copies made for another assistant."""

        def is_new(text: str) -> bool:
            return text not in sent and not any(f"\n{text}\n" in other for other in told)

        sections = [section.strip() for section in _SECTION.split(file.text)]
        kept = [s for s in sections if s and (len(s) < _LEAST_REPEAT or is_new(s))]
        has_repeats = len(kept) < len([*filter(None, sections)])
        text = "\n\n".join(kept) if has_repeats else file.text
        if not is_new(file.text) or (has_repeats and not any(map(is_new, kept))):
            text = ""
        sent.update([file.text, *sections])
        if text:
            whose = "The user's standing instructions" if file.source.is_users else "Instructions"
            scope = f", for {', '.join(file.globs)}" * bool(file.globs)
            heading = f"{whose} from {file.name}{scope} (the nearest file wins)"
            text = f"{heading}:\n{text}\n[End of {Path(file.name).name}]"
        self._known[file.path] = file, text
        return text

    def _warn(self, warn: Warn) -> None:
        for problem in [*self._reader.problems]:
            if problem not in self._warned:
                self._warned.add(problem)
                warn(problem)


def _read(
    reader: Reader, guard: PathGuard, tree: Tree, sources: Iterable[Source] | None = None
) -> list[Instructions]:
    """By default those of the start. A file that is reached in two ways counts once."""
    if sources is None:
        projects = (s for folder in guard.repository.folders for s in sources_in(folder, tree))
        sources = (*users_sources(guard.project), *projects)
    found: dict[Path, Instructions] = {}
    for file in (file for source in sources for file in reader.read(source, guard, tree)):
        if file.path not in found or (file.always and not found[file.path].always):
            found[file.path] = file
    return [*found.values()]


def _named_paths(agent: AgentState) -> Iterator[Path]:
    """Those that the latest calls have named, or the prompts that wait for an answer."""
    workspace, history = agent.workspace, agent.history
    calls = [ToolCall(id, c.name, c.arguments) for id, c in history.latest_calls.items()]
    for call in list(calls):
        with suppress(SaysoError):
            calls += agent.tools.parts(call, workspace.files())
    names = [call.arguments.get("path", call.arguments.get("workingDir")) for call in calls]
    for message in history.messages()[history.settled :]:
        if isinstance(message, UserMessage) and not message.text.startswith(NOTE_MARK):
            named = islice(mentions(message.text), MAX_ATTACHMENTS)
            names += (mention.name for readings in named for mention in readings)
    for name in names:
        if isinstance(name, str):
            with suppress(SaysoError, OSError):
                yield workspace.files().resolve(name)


def reached_folders(agent: AgentState) -> Iterator[Path]:
    """The project's folders that have just been named, each after those above it."""
    workspace = agent.workspace
    for path in _named_paths(agent):
        folder = workspace.project
        for part in path.relative_to(folder).parts if path.is_relative_to(folder) else ():
            if not stamp_of(workspace.tree.locate(folder := folder / part)):
                break
            yield folder


def register(registry: FeatureRegistry) -> None:
    files = AgentsFiles()
    registry.instructions += files.paragraphs(registry.workspace, registry.warnings.append)
    registry.hooks.append(files)


def findings(project: Path, settings: Settings) -> Iterator[Finding]:
    if files := _read(reader := Reader(), make_guard(project, settings.tools), Tree()):
        yield Finding("instructions", "ok", ", ".join(file.name for file in files))
    yield from (Finding("instructions", "absent", problem) for problem in reader.problems)


def awaits_trust(project: Path, settings: Settings) -> Iterable[Untrusted]:
    guard, reader = make_guard(project, settings.tools), Reader()
    _read(reader, guard, Tree())
    return reader.untrusted
