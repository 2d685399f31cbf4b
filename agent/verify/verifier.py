"""A session's verify commands, proposed or confirmed, and their results by the bytes tested."""

import json
import os
import re
import shlex
import threading
import tomllib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...workspace.errors import SaysoError
from ...workspace.files.textfile import decode
from ...workspace.files.tree import Tree
from ...workspace.processes.command import Command
from ...workspace.processes.environment import child_environment
from ...workspace.processes.programs import find_program
from ...workspace.shellparse import parse
from ..drafting.manager import DraftManager
from ..policy import Policy
from ..settings import VerifySettings

if TYPE_CHECKING:
    from .evidence import RunResult
    from .runner import Runner
    from .subject import Entries, Stamps

MAX_KEPT = 100

_RUNS_TESTS = re.compile(
    r"((uv|poetry|pdm|hatch) run |npx |(pnpm|bundle) exec )?(\S*python[\d.]* -m )?"
    r"(\S*/)?(pytest|unittest|tox|jest|vitest|rspec|phpunit|node --test"
    r"|(npm|pnpm|yarn|bun|mise) (run )?test|(go|cargo|make|just|mvnw?|gradlew?|dotnet|mix) test)"
    r"( |$)"
)
_LOCKS = {"pnpm-lock.yaml": "pnpm test", "yarn.lock": "yarn test", "bun.lock": "bun run test"}


@dataclass(frozen=True, slots=True)
class _Kept:
    command: str
    entries: "Entries"
    stamps: "Stamps"
    result: "RunResult"
    is_of_choice: bool
    """It ran on what a user had before them, and not on a base or a part."""


class Verifier:
    """Safe for many threads. The machinery is imported at the first run."""

    def __init__(
        self,
        drafts: DraftManager,
        policy: Policy,
        settings: VerifySettings,
        agreed_hosts: Collection[str] = (),
        confirmed: Iterable[str] = (),
        save: Callable[[tuple[str, ...]], None] = lambda _: None,
    ) -> None:
        """`confirmed` is what the user once accepted for this project, and `save` keeps that."""
        self.drafts = drafts
        self.settings = settings
        self.commands = tuple(dict.fromkeys(settings.commands or confirmed))
        self.is_watched = False
        """Whether a review shows results as they come. If not, they are waited for."""
        self._policy = policy
        self._agreed_hosts = agreed_hosts
        self._save = save
        self._lock = threading.Lock()
        self._kept: list[_Kept] = []

    @cached_property
    def runner(self) -> "Runner":
        from .runner import Runner

        return Runner(self.drafts, self._policy, self._agreed_hosts, self.settings.timeout)

    def confirm(self, commands: tuple[str, ...]) -> None:
        self.commands = commands
        self._save(commands)

    def result(self, command: str, entries: "Entries", stamps: "Stamps") -> "RunResult | None":
        with self._lock:
            same = (k for k in reversed(self._kept) if k.command == command)
            return next(
                (k.result for k in same if (k.entries, k.stamps) == (entries, stamps)), None
            )

    def keep(
        self,
        command: str,
        entries: "Entries",
        stamps: "Stamps",
        result: "RunResult",
        *,
        is_of_choice: bool,
    ) -> None:
        earlier = self.result(command, entries, stamps)
        if earlier and (
            earlier.is_flaky or {earlier.outcome, result.outcome} == {"passed", "failed"}
        ):
            result = replace(result, is_flaky=True)
        with self._lock:
            self._kept = [*self._kept, _Kept(command, entries, stamps, result, is_of_choice)]
            del self._kept[:-MAX_KEPT]

    def changed_since(self, command: str, entries: "Entries", stamps: "Stamps") -> int:
        """How many files differ from the last run on an earlier form of this change, if any."""
        with self._lock:
            runs = [k for k in self._kept if k.command == command and k.is_of_choice]
        if not runs or (entries and entries.keys().isdisjoint(runs[-1].entries)):
            return 0
        laid = entries.items() ^ runs[-1].entries.items()
        return len({path for path, _ in (*laid, *stamps.items() ^ runs[-1].stamps.items())})


def propose(project: Path, ran: Iterable[Command] = ()) -> tuple[str, ...]:
    """From the user's own checkout, or else from `ran`, the model's commands.

    The project comes first: the model may pick its tests.
    """
    return (*_of_project(project),) or tuple(_test_calls(ran, project))[-1:]


def _of_project(project: Path) -> Iterator[str]:
    def has(name: str) -> bool:
        return os.path.isfile(project / name)

    found = [_of_python(project), _of_node(project)]
    found += ["cargo test" * has("Cargo.toml"), "go test ./..." * has("go.mod")]
    if not any(found) and re.search(r"^test *:(?!=)", _text(project / "Makefile"), re.MULTILINE):
        found.append("make test")
    return filter(None, found)


def _of_python(project: Path) -> str:
    settings = ("pyproject.toml", "setup.cfg", "tox.ini", "requirements-dev.txt")
    uses_pytest = any("pytest" in _text(project / name) for name in settings)
    if not (
        uses_pytest or any(map(os.path.isfile, (project / "pytest.ini", project / "conftest.py")))
    ):
        return ""
    own = [name for name in (".venv", "venv") if os.path.isfile(project / name / "pyvenv.cfg")]
    # A lock file comes with a clone, whether or not this user has its program.
    if os.path.isfile(project / "uv.lock") and (_is_installed("uv") or not own):
        # In a draft uv would build the project again, for which it needs the network.
        return f"uv run {'--no-sync ' * os.path.isdir(project / '.venv')}pytest -q"
    uses_poetry = _value(project / "pyproject.toml", tomllib.loads, "tool", "poetry")
    if uses_poetry and (_is_installed("poetry") or not own):
        return "poetry run pytest -q"
    return f"{own[0]}/bin/python -m pytest -q" if own else "python3 -m pytest -q"


def _is_installed(program: str) -> bool:
    """On the PATH that commands get. One that the project brings along does not count."""
    return bool(find_program(program, child_environment().get("PATH")))


def _of_node(project: Path) -> str:
    script = _value(project / "package.json", json.loads, "scripts", "test")
    if not isinstance(script, str) or "no test specified" in script:
        return ""
    return next((run for lock, run in _LOCKS.items() if (project / lock).exists()), "npm test")


def _test_calls(commands: Iterable[Command], project: Path) -> Iterator[str]:
    """Each call by itself, so that no `| tail` or `|| true` comes along."""
    for command in commands:
        for call in parse(command.line, command.folder).calls:
            words = shlex.join(word.value for word in call.words)
            plain = call.known and not (call.wrapper or call.assignments)
            folder, *others = call.folders or [None]
            is_inside = folder and not others and Path(folder).is_relative_to(project)
            if plain and is_inside and _RUNS_TESTS.match(words):
                name = os.path.relpath(str(folder), project)
                name = f"./{name}" if name.startswith("-") else name
                yield words if name == "." else f"cd {shlex.quote(name)} && {words}"


def _text(path: Path) -> str:
    with suppress(OSError, SaysoError):
        return file.text if (file := decode(Tree().read(path))) else ""
    return ""


def _value(path: Path, read: Callable[[str], Any], *keys: str) -> object:
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        value = read(_text(path))
        for key in keys:
            value = value[key]
        return value
    return None
