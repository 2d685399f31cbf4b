"""What `memory` and `kb` share: an index of their notes, and writes that are reviewed.

Their folders are closed to tools, and a draft holds only the project. So changes are staged on
the real files, behind a guard that opens its one folder and nothing else.
"""

import copy
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ...agent.calls.tool import Result, ToolContext
from ...agent.review.requests import Action
from ...workspace.changeset import File
from ...workspace.errors import SaysoError
from ...workspace.files.guard import PathGuard
from ...workspace.files.staging import Files
from ...workspace.workspace import Workspace
from . import notes

if TYPE_CHECKING:
    from .index import Index


class NoteTool:
    """The base of a tool that keeps notes in named folders, its places."""

    def __init__(self, places: Mapping[str, Path], index_file: Path, real: Workspace) -> None:
        self._places = places
        self._index_file = index_file
        self._real = real

    @cached_property
    def _index(self) -> "Index":
        from .index import Index

        return Index(self._index_file, self._places)

    def close(self) -> None:
        if "_index" in vars(self):
            self._index.close()

    def _listing(self, lines: list[str], if_none: str = "Nothing matches.") -> str:
        """With a line for each note that could not be read."""
        return "\n".join([*(lines or [if_none]), *self._index.problems()])

    def _text_of(self, place: str, name: str) -> str:
        try:
            return str(notes.read_note(self._places[place] / name)) or "It is empty."
        except SaysoError as error:
            raise SaysoError(f"{self._places[place] / name}: {error}") from None


class ReviewedWriter:
    """One call's staged writes to a folder of notes."""

    def __init__(self, folder: Path, real: Workspace, context: ToolContext) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        guard = PathGuard(folder, restrict_to_workspace=True, block_paths=[".git"])
        self.files = Files(real.tree, guard, real.blobs)
        self._context = context
        # Reviews name files from the project, and "memory/tests.md" says more than a long path.
        self._workspace = copy.copy(real)
        self._workspace.project = guard.project.parent

    def read(self, name: str) -> bytes | None:
        path = self.files.resolve(f"./{name}", write=True)
        return self.files.read(path) if isinstance(self.files.entry(path), File) else None

    def write(self, name: str, data: bytes) -> None:
        self.files.write(self.files.resolve(f"./{name}", write=True), data)

    def write_note(
        self, name: str, content: str, tags: list[str] | str | None, title: str = ""
    ) -> bool:
        """Keeps the rest of its front matter. Returns whether the note is new."""
        old, before = self.read(name), notes.Note({}, "")
        with suppress(SaysoError):  # A broken file is replaced, as the diff shows.
            before = notes.parse_note(old or b"")
        if (mask := self._workspace.shell.mask).text(before.body) != before.body:
            content = mask.restore(content, before.body)
        # A model writes back the title and tags that it read, or gives them as front matter.
        fields = before.fields
        content = content.removeprefix(f"{notes.Note(fields, '')}\n")
        with suppress(SaysoError):
            if (given := notes.parse_note(content.encode())).fields:
                fields, content = fields | given.fields, given.body
        if title:
            fields["title"] = title
        if tags is not None:
            fields["tags"] = notes.checked_tags(tags)
        self.write(name, notes.note_bytes(fields, content, old))
        return old is None

    def delete(self, name: str) -> None:
        self.files.delete(self.files.resolve(f"./{name}", write=True, follow=False))

    def save(self, title: str, subject: str, done: str, *, is_edit: bool = False) -> Result:
        """Apply what is staged, or raise. `subject` is what a rule `TOOL(GLOB)` matches, and
        `is_edit` lets the change through wherever edits to the project go through."""
        action, result = Action(title, "", subject), Result(done, done.partition(" ")[0].lower())
        changes = self.files.staged()
        return self._context.save(self._workspace, changes, action, result, is_edit=is_edit)
