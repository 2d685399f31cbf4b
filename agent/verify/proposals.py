"""Proposes verify commands, from what the model ran or from the user's own checkout."""

import json
import os
import re
import shlex
import tomllib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...workspace.errors import SaysoError
from ...workspace.files.textfile import decode
from ...workspace.files.tree import Tree
from ...workspace.processes.command import Command
from ...workspace.processes.environment import child_environment
from ...workspace.processes.programs import find_program
from ...workspace.shellparse import parse

_RUNS_TESTS = re.compile(
    r"((uv|poetry|pdm|hatch) run |npx |(pnpm|bundle) exec )?(\S*python[\d.]* -m )?"
    r"(\S*/)?(pytest|unittest|tox|jest|vitest|rspec|phpunit|node --test"
    r"|(npm|pnpm|yarn|bun|mise) (run )?test|(go|cargo|make|just|mvnw?|gradlew?|dotnet|mix) test)"
    r"( |$)"
)
_LOCKS = {"pnpm-lock.yaml": "pnpm test", "yarn.lock": "yarn test", "bun.lock": "bun run test"}


def propose(project: Path, ran: Iterable[Command] = ()) -> tuple[str, ...]:
    """`ran` is the model's commands. The project comes first: the model may pick its tests."""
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
