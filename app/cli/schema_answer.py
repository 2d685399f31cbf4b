"""`--schema`: holds a run's answer to a JSON Schema.

It is asked for as text and not through a tool, since a resumed session's tools cannot change and
the services take only some schemas for a tool.
"""

import json
import re
from itertools import islice
from pathlib import Path
from typing import Any, cast

from ...agent.events import MAIN, NoteAdded, NoticeRaised
from ...agent.hooks import Hook
from ...agent.state import AgentState
from ...session.options import UsageError
from ...workspace.cancel import CancelToken
from ...workspace.errors import SaysoError, explain
from ...workspace.files.textfile import decode

MAX_RETRIES = 3
_FENCED = re.compile(r"^ *```\w*[ \r]*\n(.*?)```[ \r]*$", re.DOTALL | re.MULTILINE)
_ONLY_JSON = "Your last reply must be only one JSON value that fits this JSON Schema."


class SchemaAnswer(Hook):
    def __init__(self, file: Path) -> None:
        schema, self._validator = _load(file)
        self.note = NoteAdded(f"{_ONLY_JSON}\n{json.dumps(schema, ensure_ascii=False)}")
        self.value: Any = None
        self._failures = 0

    def before_ending(self, agent: AgentState, cancel: CancelToken) -> None:
        if agent.id != MAIN or agent.has_queued:
            return
        try:
            value = _value_in(agent.latest_reply().text)
            errors = islice(self._validator.iter_errors(value), 8)
            fault = "; ".join(f"{error.json_path}: {error.message[:200]}" for error in errors)
        except (ValueError, RecursionError) as error:
            value, fault = None, f"it is not JSON ({error})"
        if not fault:
            self.value = value
            return
        self._failures += 1
        if self._failures > MAX_RETRIES:
            raise SaysoError(f"No answer fitted the schema in {self._failures} tries: {fault}.")
        agent.emit(NoticeRaised(f"The answer does not fit the schema: {fault}. Asking again."))
        agent.queue(NoteAdded(f"That does not fit: {fault}.\n{self.note.text}"))


def _value_in(text: str) -> Any:
    """Models like to put it in a code block, after a few words."""
    blocks = _FENCED.findall(text)
    value = json.loads(blocks[0] if len(blocks) == 1 else text)
    json.dumps(value, allow_nan=False)  # Python reads NaN and 1e999, which no one else would.
    return value


def _load(file: Path) -> tuple[Any, Any]:
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for
    from referencing import Registry

    try:
        content = decode(file.read_bytes())
        schema: Any = json.loads(content.text if content else "")
        if not isinstance(schema, dict) or not isinstance(
            cast(Any, schema).get("$schema", ""), str
        ):
            raise UsageError(f"The schema {file} must be a JSON Schema, as a JSON object.")
        kind: Any = validator_for(cast(Any, schema), default=Draft202012Validator)
        kind.check_schema(schema)
    except OSError as error:
        raise UsageError(f"The schema cannot be read. {explain(error)}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The schema {file} is not JSON: {error}.") from None
    except SchemaError as error:
        raise UsageError(f"{file} is no JSON Schema: {error.json_path}: {error.message}") from None
    keywords = [word for word in ("$ref", "$dynamicRef") if word in kind.VALIDATORS]
    if stray := _stray_reference(schema, keywords):
        raise UsageError(f"The schema {file} refers to {stray}, which is not in it. Copy that in.")
    # With a registry of its own, it fetches nothing.
    return cast(Any, schema), kind(schema, registry=Registry[Any]())


def _stray_reference(schema: Any, keywords: list[str]) -> str | None:
    from referencing import Registry, Resource
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    root = Resource[Any].from_contents(schema, default_specification=DRAFT202012)
    pending = [(root, Registry[Any]().resolver_with_root(root))]
    while pending:
        part, resolver = pending.pop()
        fields: Any = {} if isinstance(part.contents, bool) else part.contents
        for reference in filter(None, map(fields.get, keywords)):
            try:
                resolver.lookup(reference)
            except Unresolvable:
                return reference
        pending += [(each, resolver.in_subresource(each)) for each in part.subresources()]
    return None
