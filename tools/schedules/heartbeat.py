"""The heartbeat: a job that the config stands for, and whose message is `HEARTBEAT.md`."""

import re
import time
from dataclasses import replace
from pathlib import Path

from ...workspace.errors import SaysoError
from ...workspace.files.textfile import decode, line_feeds
from ...workspace.files.tree import Tree
from .job import HEARTBEAT, Job, Timing, users_zone
from .permissions import JobPermissions
from .settings import HeartbeatSettings
from .store import JobStore

FILE = "HEARTBEAT.md"
MAX_BYTES = 64 * 1024
ALL_QUIET = "HEARTBEAT_OK"
_TASK = (
    "This is the regular heartbeat, and the user is away. Work through what follows. "
    f"If nothing needs their attention, answer with only {ALL_QUIET}."
)
_NO_TASK = re.compile(r"#+(\s.*)?|[-*+](\s+\[ ?\])?|")
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)


def keep_in_step(store: JobStore, settings: HeartbeatSettings) -> None:
    """Make the store's heartbeat the config's. One that is unchanged keeps its next time."""
    if not settings.every_seconds:
        if any(job.id == HEARTBEAT for job in store.jobs()):
            store.change(HEARTBEAT, lambda _: None)
        return
    timing = Timing(users_zone(), settings.every_seconds)

    def in_step(job: Job | None) -> Job:
        due = timing.next_after(time.time())
        job = job or Job(HEARTBEAT, HEARTBEAT, FILE, timing, JobPermissions(), due)
        due = job.due if job.timing.every_seconds == timing.every_seconds else due
        return replace(job, timing=timing, due=due, timeout_secs=settings.timeout_secs)

    store.change(HEARTBEAT, in_step)


def heartbeat_prompt(project: Path, notes: tuple[str, ...]) -> str | None:
    """None if there is nothing to do, so that no model is asked."""
    tasks = _read(project)
    lines = _COMMENT.sub("", tasks).splitlines()
    has_tasks = not all(_NO_TASK.fullmatch(line.strip()) for line in lines)
    parts = [f"{FILE}:\n{tasks}"] * has_tasks
    parts += (f"A message left for this heartbeat:\n{note}" for note in notes)
    return "\n\n".join([_TASK, *parts]) if parts else None


def is_quiet(answer: str) -> bool:
    return answer.strip(" \n*`.") in ("", ALL_QUIET)


def _read(project: Path) -> str:
    paths = sorted(path for path in project.iterdir() if path.name.lower() == FILE.lower())
    if not paths:
        return ""
    if paths[0].is_symlink():
        raise SaysoError(f"{FILE} is a link, which could lead to any file. Make it a plain one.")
    with Tree().open(paths[0]) as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise SaysoError(f"{FILE} is over the limit of {MAX_BYTES >> 10} kB.")
    if (text := decode(data)) is None:
        raise SaysoError(f"{FILE} is not text.")
    return line_feeds(text.text).strip()
