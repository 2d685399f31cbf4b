"""apply_patch: several files changed in one call, for the models that were trained on it."""

from collections.abc import Iterator
from contextlib import suppress

from ...agent.calls.tool import FunctionTool, Result, ToolContext
from ...agent.messages import Json
from ...workspace.changeset import File
from ...workspace.errors import SaysoError
from ...workspace.files import patch
from ...workspace.files.staging import Files
from ...workspace.files.textfile import decode
from ...workspace.wording import count
from .writing import delete_file, existing_text, write_file


class PatchTool(FunctionTool):
    def parts(self, arguments: Json, files: Files) -> Iterator[tuple[str, Json]]:
        """The calls of the other file tools that would do the same."""
        text = arguments.get("input")
        for file in patch.parse(text) if isinstance(text, str) else ():
            if file.action == "Add":
                yield "write_file", {"path": file.path, "content": _content(file)}
            elif file.hunks:
                sides = [["\n".join(hunk.side(sign)) for sign in "-+"] for hunk in file.hunks]
                edits = [{"old_text": old, "new_text": new} for old, new in sides]
                yield "edit_file", {"path": file.path, "edits": edits}
            if file.move_to:
                yield "write_file", {"path": file.move_to, "content": _moved_text(file, files)}
            if file.move_to or file.action == "Delete":
                yield "delete_file", {"path": file.path}


def _content(file: patch.FilePatch) -> str:
    return "".join(f"{line}\n" for hunk in file.hunks for line in hunk.side("+"))


def _moved_text(file: patch.FilePatch, files: Files) -> str:
    with suppress(OSError, SaysoError):
        if old := decode(files.read(files.resolve(file.path))):
            return patch.apply(old, file.hunks).text
    return _content(file)


def _apply_patch(input: str, context: ToolContext) -> Result:
    """Change files, all or none, with a patch from `*** Begin Patch` to `*** End Patch`. Its parts
    start with `*** Add File: PATH`, `*** Delete File: PATH` or `*** Update File: PATH` (then
    perhaps `*** Move to: PATH`). An @@ hunk needs the context to fit only one place."""
    rows: list[str] = []
    for file in patch.parse(input):
        context.cancel.check()
        try:
            if file.action == "Add":
                write_file.invoke({"path": file.path, "content": _content(file)}, context)
            elif file.action == "Delete":
                delete_file.invoke({"path": file.path}, context)
            else:
                _update(file, context)
        except SaysoError as error:
            raise type(error)(f"Nothing was changed. {file.path}: {error}") from None
        letter = "M" if file.action == "Update" else file.action[0]
        rows.append(f"{letter} {file.move_to or file.path}")
    if not context.files.staged():
        return Result("Nothing changed: the files already have this text.", "no change")
    return Result("\n".join(["Patched:", *rows]), count(len(rows), "file"))


def _update(file: patch.FilePatch, context: ToolContext) -> None:
    files = context.files
    place = files.resolve(file.path, write=True)
    if file.hunks or files.entry(place) is None:
        new = patch.apply(existing_text(place, context), file.hunks)
        data = new.bom + new.body
    else:
        data = files.read(place)
    target = files.resolve(file.move_to, write=True) if file.move_to else place
    if target != place and files.entry(target) is not None:
        raise SaysoError(f"{files.name(target)} exists already.")
    entry = files.entry(place)
    files.write(target, data, entry.mode if isinstance(entry, File) else None)
    if target != place:
        delete_file.invoke({"path": file.path}, context)


apply_patch = PatchTool(_apply_patch, "apply_patch", "write")
