"""What `sayso import` would add to each config and what it would leave, worked out and shown."""

import importlib
import os
import re
from collections import Counter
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
from ...workspace.files.patterns import Regex
from ...workspace.folders import PROJECT_CONFIG, config_file
from ...workspace.folds.findings.rules import SECRETS
from ...workspace.git.repository import Repository
from ..config.files import all_settings, read_config
from ..models.services import PRESETS
from .found import Found, Narrowing, mcp_rule, overlap
from .restrictions import check_rule
from .servers import variable_for
from .sources import Source, sources, unread

_MAY_BE_SECRET = "it may hold a secret, which is not copied into a project"

MAX_NAME_CHARS = 100

_SECRET_NAME = r"(?:secret|passw(?:or)?d|_pass\b|_pwd|token|key|auth(?:orization)?|cookie|_pat\b)"
_SECRET_VALUE = r"""(?![$<{*~/]|\.{1,2}/|bearer\b|basic\b)(?P<value>[^\s"'&)]{6,})"""
_SECRET_PLACES = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"""{_SECRET_NAME}\\?["']?(?:=|: ?| = )\\?["']?{_SECRET_VALUE}""",
        rf"""(?:--[\w-]{{0,40}}{_SECRET_NAME}|\bbearer|\bbasic) ["']?{_SECRET_VALUE}""",
        r"://[^\s:/@]*:(?![$<{*])(?P<value>[^\s/@]+)@",
        r"""\bcurl\b.{0,200}? (?:-u|--user) ["']?[^\s:]*:(?![$<{*])(?P<value>[^\s"']+)""",
        r"(?<![a-z\d])(?=[a-f\d-]{0,40}\d)(?P<value>[a-f\d]{8}(?:-[a-f\d]{4}){3}-[a-f\d]{12})",
        r"(?<![a-z\d])(?=[a-z]{0,40}\d)(?=\d{0,40}[a-z])(?P<value>[a-z\d]{24,})",
    )
)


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
        for secret in sorted({*self.secrets, *_secrets_in(text)}, key=len, reverse=True):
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
            whole = text.removeprefix(scheme)
            secrets = _secrets_in(text) or [whole]
            self.secrets.update(s for s in secrets if s[3:])
            if found.folder is None:
                return text
            what = "it" if whole in secrets else "the whole value that holds it"
            found.leave(f"a secret of {keys[-1]}", f"set the variable {variable} to {what}")
            return f"{scheme}${{{variable}}}"

        if keys[0] in ("mcp_servers", "providers"):
            value = deepcopy(value)
            for key in value.keys() & {"env", "headers", "query"}:
                for name, text in value[key].items():
                    variable = variable_for(*[keys[-1]] * (key != "env"), name)
                    value[key][name] = replaced(text, variable, secret=_is_secret(name, str(text)))
            for index, text in enumerate(args := value.get("args", [])):
                flag = args[index - 1] if index and args[index - 1].startswith("--") else ""
                secret = bool(_secrets_in(f"{flag} {text}"))
                args[index] = replaced(
                    text, variable_for(keys[-1], f"ARG_{index + 1}"), secret=secret
                )
            if url := value.get("url"):
                value["url"] = replaced(
                    url, variable_for(keys[-1], "URL"), secret=bool(_secrets_in(url))
                )
        if found.folder and any(map(_secrets_in, _texts(value))):
            raise SaysoError(_MAY_BE_SECRET)
        return value


def make_plan(project: Path) -> Plan:
    repository = Repository.around(project)
    plan = Plan([])
    for source in sources(repository):
        plan.found.append(_read(source, [f for f in plan.found if f.assistant == source.assistant]))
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


def _read(source: Source, earlier: list[Found]) -> Found:
    module, _, name = source.reader.partition(".")
    read = getattr(importlib.import_module(f".{module}", __package__), name)
    found = Found(source.assistant, source.path, source.folder, earlier)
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
        what, server = f"the server {keys[1]}", mcp_rule(keys[1])
        # It is another server.
        found.allow[:] = (rule for rule in found.allow if server not in (rule, f"{rule}__*"))
        if "allowed_tools" in value:
            what, narrows = f"{what}, with its list of tools", [server]
        if blocked := [mcp_rule(keys[1], tool) for tool in value.get("blocked_tools", ())]:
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


def _secrets_in(text: str) -> list[str]:
    """It errs towards seeing one."""
    found = [match["value"] for place in _SECRET_PLACES for match in place.finditer(text)]
    known = Regex("|".join(SECRETS.values()))
    words = re.findall(r"[\w./+-]{16,}", text) if known.is_in(text) else []
    return [*found, *(filter(known.is_in, words) if any(map(known.is_in, words)) else words)]


def _is_secret(name: str, value: str) -> bool:
    """For a variable or a header."""
    literal = re.sub(r"\$\{\w+(?::-)?\}|(?i:^bearer\b)", "", value).strip()
    is_plain = literal.lower() in ("", "true", "false", "0", "1") or literal.startswith(
        ("/", "~", "./")
    )
    return bool(
        _secrets_in(value) or (not is_plain and re.search(_SECRET_NAME, name, re.IGNORECASE))
    )


def short(path: Path, project: Path) -> str:
    for folder, start in (project, ""), (Path.home(), "~/"):
        if path.is_relative_to(folder):
            return start + str(path.relative_to(folder))
    return str(path)


def left_out(plan: Plan, repository: Repository) -> dict[str, list[str]]:
    """By file, a line for each reason."""
    project, lines = repository.folders[-1], dict[str, list[str]]()
    for found in plan.found:
        for why, names in found.left.items():
            counts = Counter(plan.masked(name)[:MAX_NAME_CHARS] for name in names).items()
            listed = ", ".join(name + f" ({n} times)" * (n > 1) for name, n in counts)
            for start in filter(listed.startswith, ("allow ", "ask ", "deny ", "a hook on ")):
                listed = listed.replace(f", {start}", ", ")
            lines.setdefault(short(found.path, project), []).append(
                f"{listed}: {plan.masked(why)}."
            )
    by_reason: dict[str, list[str]] = {}
    for path, why in unread(repository):
        by_reason.setdefault(why, []).append(short(path, project))
    if by_reason:
        lines["Other files"] = [f"{', '.join(names)}: {why}." for why, names in by_reason.items()]
    return lines


def add_to(document: Any, additions: list[tuple[Keys, Any]]) -> None:
    """`document` is tomlkit's. What it holds already stays as it is written."""
    import tomlkit

    for keys, value in additions:
        table = document
        for index, key in enumerate(keys[:-1], 2):
            if key not in table:
                table[key] = tomlkit.table(is_super_table=index < len(keys) or _is_table(value))
            table = table[key]
        if not isinstance(value, list):
            table[keys[-1]] = value
            continue
        if keys[-1] not in table:
            table[keys[-1]] = tomlkit.aot() if _is_table(value) else tomlkit.array().multiline(True)
        for item in cast(list[Any], value):
            table[keys[-1]].append(item)
            if _is_table(value) and (len(table) > 1 or len(table[keys[-1]]) > 1):
                table[keys[-1]][-1].trivia.indent = "\n"


def _is_table(value: Any) -> bool:
    return isinstance(value[0] if type(value) is list else value, dict)
