"""todo: the model's list of steps, which the user sees and compaction keeps."""

import json
import re
from typing import Any, Literal, cast

from ..agent.calls.tool import BadArguments, Result, ToolContext
from ..agent.events import Todo
from ..agent.messages import Json, ToolSpec
from ..session.features import FeatureRegistry

MAX_ITEMS = 50
MAX_ITEM_CHARS = 300

_Status = Literal["pending", "active", "done", "dropped"]
_SPELLINGS: dict[_Status, str] = {
    "pending": "pending todo open notstarted waiting blocked",
    "active": "active inprogress doing started current working",
    "done": "done completed complete finished",
    "dropped": "dropped cancelled canceled skipped",
}
_STATUSES: dict[str, _Status] = {
    word: status for status, words in _SPELLINGS.items() for word in words.split()
}
_TEXT_KEYS = ("text", "content", "title", "step", "task", "description")
_CHECKBOX = re.compile(r"(?:[-*] )?\[([ a-zA-Z_]{1,12})\] +")
_BOXES: dict[str, _Status] = {"": "pending", "x": "done"}


class TodoTool:
    """`todo`. Its schema names one shape of item, but it takes the others that models know."""

    spec = ToolSpec(
        "todo",
        "Set your whole to-do list, shown to the user. For work of 3+ steps; keep it current.",
        {
            "type": "object",
            "properties": {
                "items": {
                    "type": "array",
                    "items": {
                        "type": "object",
                        "properties": {
                            "text": {"type": "string"},
                            "status": {"type": "string", "enum": ["pending", "active", "done"]},
                        },
                    },
                }
            },
            "required": ["items"],
        },
    )

    def invoke(self, arguments: Json, context: ToolContext) -> Result:
        items = _items(arguments.get("items", arguments.get("todos")))
        context.set_todos(items)
        done = sum(item.status == "done" for item in items)
        summary = f"{done} of {len(items)} done" if items else "cleared"
        return Result(f"{summary.capitalize()}.", summary)


def _items(given: Any) -> tuple[Todo, ...]:
    if isinstance(given, str):  # Small models put the list's JSON in a string.
        try:
            given = json.loads(given)
        except (ValueError, RecursionError):
            given = None
    if not isinstance(given, list):
        raise BadArguments('items must be a list, such as [{"text": "…", "status": "pending"}].')
    if len(entries := cast(list[Any], given)) > MAX_ITEMS:
        raise BadArguments(f"The list takes at most {MAX_ITEMS} items.")
    return tuple(_item(entry, number) for number, entry in enumerate(entries, 1))


def _item(entry: Any, number: int) -> Todo:
    fields = cast(Json, entry) if isinstance(entry, dict) else {"text": entry}
    text = next((fields[key] for key in _TEXT_KEYS if fields.get(key)), None)
    if not isinstance(text, str) or not (text := " ".join(text.split())):
        raise BadArguments(f"Item {number} has no text.")
    if len(text) > MAX_ITEM_CHARS:
        raise BadArguments(f"Item {number} is over the limit of {MAX_ITEM_CHARS} characters.")
    if named := fields.get("status"):
        if not (status := _STATUSES.get(_letters(str(named)))):
            raise BadArguments(f"The status of item {number} must be pending, active or done.")
        return Todo(text, status)
    box = _CHECKBOX.match(text)
    if box and (status := (_STATUSES | _BOXES).get(_letters(box[1]))):
        return Todo(text[box.end() :], status)
    return Todo(
        text, "done" if True in (fields.get("done"), fields.get("completed")) else "pending"
    )


def _letters(word: str) -> str:
    return re.sub(r"[\W_]", "", word.lower())


def register(registry: FeatureRegistry) -> None:
    registry.everyday.append(TodoTool())
