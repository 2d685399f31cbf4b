"""Finds the programs that sayso starts by itself, never inside a project.

PATH often leads into the project, as to `.venv/bin`. What lies there may have come from a draft or
a download, and nobody is asked before sayso runs its own git.
"""

import os
import shutil
from functools import lru_cache
from pathlib import Path

from ..errors import SaysoError

PARALLEL = min(os.cpu_count() or 1, 8)
"""How many copies of a program share one job."""

_projects: set[str] = set()


def avoid_programs_in(project: Path) -> None:
    """From now on. The folder that sayso was started in needs no call."""
    _projects.add(os.path.realpath(project))


def find_program(name: str, path: str | None = None) -> str | None:
    """Like `shutil.which`, for a bare name."""
    for folder in outside_path(path).split(os.pathsep):
        found = shutil.which(name, path=folder)
        if found and not _leads_into(Path(found), _avoided(_known())):
            return found
    return None


def need_program(name: str, path: str | None = None) -> str:
    if found := find_program(name, path):
        return found
    raise SaysoError(f"{name} is not installed, or not on PATH outside the project.")


def outside_path(path: str | None = None) -> str:
    """`path`, or else PATH, without the entries that are relative or lie in a project."""
    return _trimmed(os.environ.get("PATH", os.defpath) if path is None else path, _known())


def _known() -> frozenset[str]:
    try:
        return frozenset(_projects | {os.getcwd()})
    except OSError:  # The working folder has been deleted.
        return frozenset(_projects)


@lru_cache(maxsize=8)
def _trimmed(path: str, projects: frozenset[str]) -> str:
    entries = filter(os.path.isabs, path.split(os.pathsep))
    kept = [entry for entry in entries if not _leads_into(Path(entry), _avoided(projects))]
    return os.pathsep.join(kept) or os.devnull  # An empty PATH means the working folder.


@lru_cache(maxsize=8)
def _avoided(projects: frozenset[str]) -> set[str]:
    """Each project and the repositories around it. A folder that holds the home folder or the
    system's programs is left out, since the user's own git is in it too."""
    spared = [Path(os.path.realpath(place)) for place in (Path.home(), "/usr/bin")]
    return {
        str(folder)
        for project in map(Path, projects)
        for folder in (project, *project.parents)
        if folder == project or os.path.lexists(folder / ".git")
        if not any(place.is_relative_to(folder) for place in spared)
    }


def _leads_into(path: Path, folders: set[str]) -> bool:
    """By a link too, whether that leads into one of them or out of it."""
    steps = (*path.parents, path, *Path(os.path.realpath(path)).parents)
    return any(os.path.realpath(step) in folders for step in steps)
