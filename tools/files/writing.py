"""write_file, edit_file and delete_file. They only stage: the loop reviews and applies."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict
from pydantic.json_schema import SkipJsonSchema

from ...agent.calls.tool import Result, ToolContext, tool
from ...workspace.changeset import File
from ...workspace.errors import SaysoError
from ...workspace.files import splice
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
    if path.endswith("/"):
        raise SaysoError("The path names a folder. Write a file in it, and it will be made.")
    files = context.files
    place = files.resolve(path, write=True)
    old = None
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
    file = existing_text(place, context)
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


def existing_text(place: Path, context: ToolContext) -> TextFile:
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
