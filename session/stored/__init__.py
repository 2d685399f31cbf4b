"""Finds a project's stored sessions."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...agent.events import PromptSubmitted
from ...agent.log.session import new_session_id, read_events
from ...workspace.errors import SaysoError
from ...workspace.folders import sessions_folder
from ..options import Options, SessionElsewhere, UsageError
from .labels import change_label, read_label
from .moved import bring_along

MAX_TITLE = 200

_UNATTENDED = ("job-", "telegram-", "discord-")
"""How the ids of the sessions of jobs and chats begin."""


@dataclass(frozen=True, slots=True)
class StoredSession:
    id: str
    path: Path
    updated: float
    title: str
    """Its name, or else its first prompt, on one line."""


def log_path(project: Path, id: str) -> Path:
    return sessions_folder(project) / f"{id}.jsonl"


def as_title(text: str) -> str:
    return " ".join(text[:1000].split())[:MAX_TITLE]


def session_paths(project: Path) -> list[Path]:
    """The latest first."""
    dated: list[tuple[int, Path]] = []
    for path in sessions_folder(project).glob("*.jsonl"):
        with suppress(FileNotFoundError):  # Another window may be deleting it.
            dated.append((path.stat().st_mtime_ns, path))
    return [path for _, path in sorted(dated, reverse=True)]


def stored_session(path: Path) -> StoredSession:
    try:
        prompts = (e.text for e in read_events(path) if isinstance(e, PromptSubmitted))
        title = as_title(read_label(path).name or next(prompts, ""))
    except (SaysoError, OSError):
        title = "(cannot be read)"
    return StoredSession(path.stem, path, path.stat().st_mtime, title)


def name_session(path: Path, name: str) -> None:
    change_label(path, name=as_title(name))


def stored_sessions(project: Path) -> Iterator[StoredSession]:
    for path in session_paths(project):
        with suppress(FileNotFoundError):
            yield stored_session(path)


def new_session_path(project: Path) -> Path:
    return log_path(project, new_session_id())


def find_session(project: Path, wanted: str, *, to_resume: bool = True) -> Path:
    """By its name, or by its id, which may be cut short at either end.

    One that is to be resumed is brought along, if its own folder has become `project`.
    """
    found = _matching(session_paths(project), wanted)
    if not found and (away := _find_elsewhere(project, wanted)):
        log, folder = away
        if folder.is_dir():
            raise SessionElsewhere(folder, log.stem)
        if to_resume and (brought := bring_along(log, folder, project)):
            return brought
        raise UsageError(
            f"Session {log.stem} belongs to {folder}, which is no longer there. If that was"
            " moved, resume it in its new place."
        )
    if len(found) != 1:
        many = f"{len(found)} sessions match" if found else "No session here matches"
        raise UsageError(f"{many} {wanted!r}. `sayso sessions` lists them.")
    return found[0]


def _find_elsewhere(project: Path, wanted: str) -> tuple[Path, Path] | None:
    """The log and the folder of the only session of any project that matches, if it is not ours."""
    own = sessions_folder(project)
    found = _matching([*own.parent.glob("*/*.jsonl")], wanted)
    # So few characters would match by chance.
    if len(wanted) >= 4 and len(found) == 1 and found[0].parent != own:
        with suppress(OSError, ValueError, LookupError, TypeError), found[0].open("rb") as file:
            return found[0], Path(json.loads(file.readline())["project"])
    return None


def _matching(paths: list[Path], wanted: str) -> list[Path]:
    """A whole name comes before a part of an id."""
    named = [path for path in paths if path.stem == wanted]
    for path in paths if wanted and not named else ():
        with suppress(SaysoError):
            named += [path] * (read_label(path).name.casefold() == wanted.casefold())
    return named or [p for p in paths if p.stem.startswith(wanted) or p.stem.endswith(wanted)]


def session_path(options: Options) -> Path:
    """The session that the flags ask for."""
    if options.resume is not None:
        return find_session(options.project, options.resume)
    if not options.continue_last:
        return new_session_path(options.project)
    for path in session_paths(options.project):
        if not path.stem.startswith(_UNATTENDED):
            return path
    raise UsageError("This project has no session to continue.")
