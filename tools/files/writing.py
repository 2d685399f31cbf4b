"""write_file, edit_file, delete_file and apply_patch. They only stage changes, for a review."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ConfigDict
from pydantic.json_schema import SkipJsonSchema

from ...agent.calls.tool import FunctionTool, Result, ToolContext, tool
from ...agent.messages import Json
from ...workspace.changeset import File
from ...workspace.errors import SaysoError
from ...workspace.files import patch, splice
from ...workspace.files.staging import Files
from ...workspace.files.textfile import EMPTY, TextFile, decode
from ...workspace.wording import count
from .messages import not_found

MAX_EDITS = 200

_UNCHANGED = Result("Nothing changed: the file already has this text.", "no change")


class Edit(BaseModel):
    model_config = ConfigDict(extra="forbid")

    old_text: str
    new_text: str
    replace_all: SkipJsonSchema[bool] = False


@tool("write")
def write_file(path: str, content: str, context: ToolContext) -> Result:
    """Create a file, with its folders, or replace all of it. Prefer edit_file for changes."""
    files = context.files
    place, old = _file_to_write(path, files), None
    if isinstance(entry := files.entry(place), File):
        if context.seen.get(str(place), entry.blob) != entry.blob:
            raise SaysoError(f"{files.name(place)} has changed since you read it. Read it again.")
        old = files.read(place)
    file = splice.overwrite((old and decode(old)) or EMPTY, content)
    if (data := file.bom + file.body) == old:
        return _UNCHANGED
    files.write(place, data)
    lines = count(len(file.lines()), "line")
    return Result(f"{'Created' if old is None else 'Replaced'}: {lines}.", lines)


def _file_to_write(path: str, files: Files) -> Path:
    if path.endswith("/"):
        raise SaysoError("The path names a folder. Write a file in it, and it will be made.")
    return files.resolve(path, write=True)


@tool("write")
def edit_file(
    path: str,
    context: ToolContext,
    old_text: str | None = None,
    new_text: str | None = None,
    edits: list[Edit] | None = None,
    replace_all: bool = False,
) -> Result:
    """Replace old_text with new_text. old_text must occur exactly once (unless replace_all), white
    space included, without line numbers. Or give edits: they apply in order, all or none."""
    wanted = _edits(old_text, new_text, edits)
    files = context.files
    place = files.resolve(path, write=True)
    file = _existing_text(place, context)
    old, counts = file.bom + file.body, list[int]()
    for number, edit in enumerate(wanted, 1):
        context.cancel.check()
        try:
            if replace_all or edit.replace_all:
                file, matches = splice.edit_all(file, edit.old_text, edit.new_text)
                counts.append(matches)
            else:
                file = splice.edit(file, edit.old_text, edit.new_text)
        except SaysoError as error:
            which = f"Edit {number} of {len(wanted)} failed, so none was made: "
            raise SaysoError(which * (len(wanted) > 1) + str(error)) from None
    if (data := file.bom + file.body) == old:
        return _UNCHANGED
    files.write(place, data)
    made = count(len(wanted), "edit")
    if not counts:
        return Result(f"Made {made}.", made)
    replaced = count(sum(counts), "match", "matches")
    warning = f"replace_all changes {replaced} in {files.name(place)}." * (max(counts) > 1)
    return Result(f"Made {made}: replace_all changed {replaced}.", replaced, warning=warning)


def _existing_text(place: Path, context: ToolContext) -> TextFile:
    files = context.files
    if files.entry(place) is None:
        raise not_found(place, context)
    if (file := decode(files.read(place))) is None:
        raise SaysoError(f"{files.name(place)} is a binary file.")
    return file


@tool("write")
def delete_file(path: str, context: ToolContext) -> Result:
    """Delete a file, a link or an empty folder."""
    place = context.files.resolve(path, write=True, follow=False)
    if context.files.entry(place) is None:
        raise not_found(place, context)
    context.files.delete(place)
    return Result("Deleted.", "deleted")


def _edits(old_text: str | None, new_text: str | None, edits: list[Edit] | None) -> list[Edit]:
    if edits and len(edits) > MAX_EDITS:
        raise SaysoError(f"A call takes at most {MAX_EDITS} edits.")
    # Some models fill every argument, the unused ones with empty values.
    if edits and not old_text and not new_text:
        return edits
    if not edits and old_text is not None and new_text is not None:
        return [Edit(old_text=old_text, new_text=new_text)]
    raise SaysoError("Give either both old_text and new_text, or edits.")


class PatchTool(FunctionTool):
    """Changes several files in one call, for the models that were trained on it."""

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
        new = patch.apply(_existing_text(place, context), file.hunks)
        data = new.bom + new.body
    else:
        data = files.read(place)
    target = _file_to_write(file.move_to, files) if file.move_to else place
    if target != place and files.resolve(file.path, write=True, follow=False) != place:
        raise SaysoError("It is a link, which a patch cannot move.")
    if target != place and files.entry(target) is not None:
        raise SaysoError(f"{files.name(target)} exists already.")
    entry = files.entry(place)
    files.write(target, data, entry.mode if isinstance(entry, File) else None)
    if target != place:
        delete_file.invoke({"path": file.path}, context)


apply_patch = PatchTool(_apply_patch, "apply_patch", "write")
