"""Works out what `sayso import` would add to each config, and what it would leave."""

import importlib
import os
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any, cast

from pydantic import ValidationError

from ...agent.calls.tool import list_faults
from ...agent.messages import Json
from ...session.settings import Keys
from ...tools.extensions.turn_rules import grants
from ...tools.mcp.settings import read_servers
from ...workspace.errors import SaysoError, explain
from ...workspace.folders import PROJECT_CONFIG, config_file
from ...workspace.git.repository import Repository
from ..config.files import read_config
from ..config.schema import all_settings
from ..models.services import PRESETS
from .found import Found, Narrowing, overlap
from .restrictions import check_rule
from .secrets import is_secret, secrets_in
from .servers import variable_for
from .sources import Source, sources

_SECRET = "it may hold a secret, which is not copied into a project"


@dataclass(slots=True)
class Plan:
    found: list[Found]
    additions: dict[Path, list[tuple[Keys, Any]]] = field(
        default_factory=dict[Path, list[tuple[Keys, Any]]]
    )
    """By config file. A list adds to the one that is there."""
    adding: list[Found] = field(default_factory=list[Found])
    """Those of `found` that the additions come from."""
    secrets: set[str] = field(default_factory=set[str])
    """What must not be printed."""
    _configs: dict[Path, Json] = field(default_factory=dict[Path, Json])

    def masked(self, text: str) -> str:
        for secret in sorted({*self.secrets, *secrets_in(text)}, key=len, reverse=True):
            text = text.replace(secret, "…")
        return text

    def take(self, found: Found, keys: Keys, value: Any) -> None:
        """Raises SaysoError with a clause if it cannot be carried."""
        path = _config_for(found)
        if path not in self._configs:
            self._configs[path] = read_config(path)
        value = self._without_secrets(found, keys, value)
        try:
            all_settings().model_validate(reduce(lambda v, key: {key: v}, reversed(keys), value))
        except ValidationError as error:
            raise SaysoError(list_faults(error)) from None
        config = self._configs[path]
        if keys == ("model",):
            self._check_provider(found, value.partition("/")[0], config)
        table = reduce(lambda above, key: above.setdefault(key, {}), keys[:-1], config)
        there = table.get(keys[-1])
        if isinstance(value, list):
            value = [item for item in cast(list[Any], value) if item not in (there or ())]
            table[keys[-1]] = [*(there or ()), *value]
        elif there is None:
            table[keys[-1]] = deepcopy(value)
        elif there != value:
            raise SaysoError("another is set already, and stays")
        if value and value != there:
            self.additions.setdefault(path, []).append((keys, value))
            self.adding += [found] * (found not in self.adding)

    def _check_provider(self, found: Found, provider: str, config: Json) -> None:
        given = next((v for keys, v in found.entries if keys == ("providers", provider)), None)
        there = config.get("providers", {}).get(provider, {})
        if given and given.get("base_url") != there.get("base_url"):
            raise SaysoError("its server was not carried")
        if not (there or provider in PRESETS):
            raise SaysoError(f"sayso knows no provider {provider}. Add it under [providers]")

    def _without_secrets(self, found: Found, keys: Keys, value: Any) -> Any:
        """In a project's config, a variable stands in for each. The user's own may hold them."""

        def replaced(text: str, variable: str, *, secret: bool) -> str:
            if not secret:
                return text
            scheme = "Bearer " * text.startswith("Bearer ")
            self.secrets.update(s for s in secrets_in(text) or [text.removeprefix(scheme)] if s[3:])
            if found.folder is None:
                return text
            found.leave(f"a secret of {keys[-1]}", f"set the variable {variable} to it")
            return f"{scheme}${{{variable}}}"

        if keys[0] in ("mcp_servers", "providers"):
            value = deepcopy(value)
            for key in value.keys() & {"env", "headers", "query"}:
                for name, text in value[key].items():
                    variable = variable_for(*[keys[-1]] * (key != "env"), name)
                    value[key][name] = replaced(text, variable, secret=is_secret(name, str(text)))
            for index, text in enumerate(args := value.get("args", [])):
                flag = args[index - 1] if index and args[index - 1].startswith("--") else ""
                secret = bool(secrets_in(f"{flag} {text}"))
                args[index] = replaced(
                    text, variable_for(keys[-1], f"ARG_{index + 1}"), secret=secret
                )
            if url := value.get("url"):
                value["url"] = replaced(
                    url, variable_for(keys[-1], "URL"), secret=bool(secrets_in(url))
                )
        if found.folder and any(map(secrets_in, _texts(value))):
            raise SaysoError(_SECRET)
        return value


def make_plan(project: Path) -> Plan:
    repository = Repository.around(project)
    plan = Plan([*map(_read, sources(repository))])
    # These are read at every start.
    shared = (read_servers(folder / ".mcp.json", mcporter=False) for folder in repository.folders)
    in_use = {name for file in shared for name in file.servers}
    for found in plan.found:
        for keys, value in found.entries:
            try:
                if keys == ("permissions", "deny"):
                    check_rule(value[0], denies=True)
                if (
                    keys[0] == "mcp_servers"
                    and found.folder
                    and keys[1] in in_use
                    and value.get("enabled", True)
                ):
                    raise SaysoError(".mcp.json has one of that name, which sayso reads")
                plan.take(found, keys, value)
            except SaysoError as error:
                _leave(found, keys, value, str(error))
    for found in plan.found:
        narrowings = [
            n
            for f in plan.found
            for n in f.narrowings
            if n.for_all or f.assistant == found.assistant
        ]
        for rule in filter(grants, dict.fromkeys(found.allow)):
            try:
                _check_allowed(rule, narrowings)
                plan.take(found, ("permissions", "allow"), [rule])
            except SaysoError as error:
                found.leave(f"allow {rule}", str(error))
    return plan


def _read(source: Source) -> Found:
    module, _, name = source.reader.partition(".")
    read = getattr(importlib.import_module(f".{module}", __package__), name)
    found = Found(source.assistant, source.path, source.folder)
    try:
        read(found)
        return found
    except (SaysoError, OSError) as error:
        why = explain(error).replace(str(source.path), "it").rstrip(".")
    except (TypeError, AttributeError, ValueError):
        why = f"a value in it is not of the kind that {source.assistant} takes"
    found = Found(source.assistant, source.path, source.folder)
    found.leave("all of it", why, narrows=["*"])
    return found


def _leave(found: Found, keys: Keys, value: Any, why: str) -> None:
    """What restricts must not go unnoticed, nor leave an allow rule wider than it was."""
    what, narrows = ".".join(keys), list[str]()
    if keys == ("permissions", "deny"):
        what, narrows = f"deny {value[0]}", [value[0].partition("(")[0]]
    elif keys == ("hooks", "before_tool") or keys[0] == "tools":
        narrows = ["*"]
    elif keys[0] == "mcp_servers":
        what, server = f"the server {keys[1]}", f"mcp__{keys[1]}"
        found.allow[:] = (rule for rule in found.allow if rule != server)  # It is another server.
        if "allowed_tools" in value:
            what, narrows = f"{what}, with its list of tools", [server]
        if blocked := [f"{server}__{tool}" for tool in value.get("blocked_tools", ())]:
            found.entries += ((("permissions", "deny"), [rule]) for rule in blocked)
    elif isinstance(value, str):
        what = f"{what} {value}"
    found.leave(what, why, narrows=narrows)


def _check_allowed(rule: str, narrowings: list[Narrowing]) -> None:
    if doubt := check_rule(rule, denies=False).doubt():
        raise SaysoError(doubt[0].lower() + doubt[1:].rstrip("."))
    if narrowing := next((each for each in narrowings if overlap(rule, each.rule)), None):
        raise SaysoError(f"it would be wider without {narrowing.words}")


def _config_for(found: Found) -> Path:
    if found.folder is None:
        return config_file()
    path = found.folder / PROJECT_CONFIG
    # Through a link, a project's settings could land where they need no trust.
    if os.path.realpath(path) != str(path) or path == config_file():
        raise SaysoError(f"{path} is a link, or your own config")
    return path


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [*cast(Json, value).values()]
    if isinstance(value, list):
        yield from (text for item in cast(list[Any], value) for text in _texts(item))
    elif isinstance(value, str):
        yield value
