"""`attach` queues a project file, which is handed over when the reply ends."""

import contextlib
import secrets
import shutil
import threading
import time
from collections import deque
from pathlib import Path
from weakref import WeakKeyDictionary

from ..agent.calls.context import CallContext
from ..agent.calls.tool import FunctionTool, Result, ToolContext
from ..agent.events import MAIN, FileAttached, NoticeRaised, TurnEnded
from ..agent.hooks import Hook
from ..agent.state import AgentState
from ..session.features import FeatureRegistry
from ..workspace.changeset import Changeset
from ..workspace.errors import SaysoError
from ..workspace.masking import Mask
from ..workspace.records import replace_file

MAX_BYTES = 20_000_000
MAX_FILES = 10
SECONDS_KEPT = 7 * 24 * 3600


class Attachments(Hook):
    """The files to hand over. Each is copied at the call, as the guard let it through."""

    def __init__(self, copies: Path, mask: Mask) -> None:
        self._copies, self._mask = copies, mask
        self._reading = threading.Lock()
        self._copied = WeakKeyDictionary[ToolContext, tuple[FileAttached, Path]]()
        self._queued = deque[tuple[FileAttached, Path]]()
        self.tool = FunctionTool(self._attach, "attach", "read")

    def _attach(self, context: ToolContext, path: str) -> Result:
        """Hand the user a project file of under 20 MB when your reply ends."""
        with self._reading:
            return self._copy(context, path)

    def after_call(self, context: CallContext, result: Result, applied: Changeset) -> Result:
        """Reads run side by side, but are concluded in the order in which they were called."""
        if context in self._copied:
            self._queued.append(self._copied.pop(context))
        return result

    def after_turn(self, agent: AgentState, ended: TurnEnded) -> None:
        while agent.id == MAIN and self._queued:
            file, link = self._queued.popleft()
            agent.emit(file)
            agent.emit(NoticeRaised(f"Attached {file.name} ({_about(file)}): {link.as_uri()}"))

    def _copy(self, context: ToolContext, name: str) -> Result:
        import mimetypes

        files = context.files
        path = files.resolve(name)
        if not files.guard.in_project(path):
            raise SaysoError(f"{path} is outside the project. Only its files can be attached.")
        if len(self._queued) + len(self._copied) >= MAX_FILES:
            raise SaysoError(f"A reply takes at most {MAX_FILES} files. Put them in an archive.")
        with files.open(path) as source:
            data = source.read(MAX_BYTES)
        if not 0 < len(data) < MAX_BYTES:
            fault = f"is not under {MAX_BYTES // 10**6} MB" if data else "is empty"
            raise SaysoError(f"{files.name(path)} {fault}, so it cannot be attached.")
        if self._mask and self._mask.whole_values(text := data.decode(errors="ignore")) != text:
            raise SaysoError(f"{files.name(path)} holds a value from the vault, so it stays here.")
        self._drop_old_copies()
        copy = self._copies / secrets.token_hex(6) / path.name
        replace_file(copy, data)
        kind, packing = mimetypes.guess_type(f"file{path.suffix.lower()}")
        kind = kind if kind and not packing else "application/octet-stream"
        file = FileAttached(files.name(path), kind, len(data), str(copy))
        only_in_a_draft = files.tree.locate(path) != path
        self._copied[context] = file, copy if only_in_a_draft else path
        return Result(f"Queued ({_about(file)}).", _about(file))

    def _drop_old_copies(self) -> None:
        for folder in self._copies.glob("*"):
            with contextlib.suppress(OSError):
                if time.time() - folder.stat().st_mtime > SECONDS_KEPT:
                    shutil.rmtree(folder)


def _about(file: FileAttached) -> str:
    return f"{file.media_type}, {file.size:,} bytes"


def register(registry: FeatureRegistry) -> None:
    attachments = Attachments(registry.workspace.state / "attachments", registry.session.mask)
    registry.hooks.append(attachments)
    registry.on_demand.append((attachments.tool, "send a file"))
