"""Attaches what the user names with `@` in a prompt, or drops on it. Its text stays as it is."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import NamedTuple
from urllib.parse import unquote

from ..agent.calls.context import CallContext
from ..agent.calls.tool import Result
from ..agent.events import MAIN, NoteAdded, NoticeRaised, PromptSubmitted, TurnEnded
from ..agent.hooks import Hook
from ..agent.messages import Image, Json, ToolCall
from ..agent.state import AgentState
from ..session.features import FeatureRegistry
from ..workspace.cancel import CancelToken
from ..workspace.errors import SaysoError, explain
from .files.finding import list_dir
from .files.reading import read_file

_JOINS = r",\u3001-\u30ff\u4e00-\u9fff\uff01-\uff1f"  # Chinese and Japanese have no spaces.
_START = rf"(?:(?<![^\s(\[])@|(?<=[{_JOINS}])@(?!\d))"
_WORD = rf'[^\s"](?:\\ |\S)*?(?:\.[A-Za-z]++(?=[{_JOINS}]++@\D)|(?!\S))'
_MENTION = re.compile(_START + rf'(?:"([^"\n]{{1,4096}})"(\S*)|({_WORD}))')
_UNFINISHED = re.compile(_START + r'(?:"([^"\n]*)|([^\s"]*))$')
_LINES = re.compile(r"[:#]L?(\d{1,9})(?:[-\u2013]L?(\d{1,9})|:\d+)?$")
_PUNCTUATION = ".,;:!?)]'\"\u3001\u3002\uff01\uff09\uff0c\uff1f"
_RUN_ON = re.compile(r"\.[A-Za-z][A-Za-z0-9]*+(?=[,:#]|[^\0-~])")
"""An extension, with the rest of the sentence or an odd range straight after it."""

# How terminals spell the paths of dropped files.
_WORD_PART = r"""'[^'\n]*'|"[^"\n]*"|\\.|[^ \t\n'"\\]"""
_DROPPED_WORD = re.compile(
    rf"""(?<![^ \t\n])(?=['"]?(?:~?/|file:/|[A-Za-z]:\\))(?:{_WORD_PART}){{1,4096}}"""
)
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)"|\\(.)""")
_URL = re.compile(r"file:(?://[^/]*)?(/.*)")
_WINDOWS = re.compile(r"""['"]?([A-Za-z]):\\([^'"]*)['"]?""")
_MEDIA = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf")
_MAX_DROPPED_CHARACTERS = 100_000


class Mention(NamedTuple):
    name: str
    lines: tuple[int, int] | None = None


def mentions(text: str) -> Iterator[list[Mention]]:
    """For each mention, the ways to read it. The most literal comes first."""
    for match in _MENTION.finditer(text):
        if match[1]:
            yield [Mention(match[1], _span(_LINES.match(match[2].rstrip(_PUNCTUATION))))]
        elif len(word := match[3]) <= 4096 and (bare := word.rstrip(_PUNCTUATION)):
            bare = bare.replace("\\ ", " ")
            readings = [Mention(word), Mention(bare.removesuffix("'s"))]
            if (lines := _LINES.search(bare)) and lines.start():
                readings.append(Mention(bare[: lines.start()], _span(lines)))
            elif extension := _RUN_ON.search(bare, bare.rfind("/") + 1):
                readings.append(Mention(bare[: extension.end()]))
            yield readings


def unfinished(before_cursor: str) -> tuple[int, str] | None:
    """The index of the `@` that is being completed, and what follows it."""
    match = _UNFINISHED.search(before_cursor, max(len(before_cursor) - 300, 0))
    if not match or _LINES.search(query := match[1] or match[2] or ""):
        return None
    return match.start(), query


def spelled(path: str) -> str:
    return f'@"{path}"' if re.search(r"\s", path) else f"@{path}"


def _span(match: re.Match[str] | None) -> tuple[int, int] | None:
    if not match:
        return None
    first, last = sorted(max(int(number), 1) for number in (match[1], match[2] or match[1]))
    return first, last


MAX_ATTACHMENTS = 20
MAX_CHARACTERS = 200_000
_MAX_LOOKED_UP = 200
_MAX_WARNINGS = 3


@dataclass(slots=True)
class _Parcel:
    """What goes with one prompt."""

    texts: list[str] = field(default_factory=list[str])
    names: list[str] = field(default_factory=list[str])
    images: list[Image] = field(default_factory=list[Image])
    seen: dict[str, str] = field(default_factory=dict[str, str])
    problems: list[str] = field(default_factory=list[str])


class Mentions(Hook):
    def __init__(self, *, takes_drops: bool = False) -> None:
        self._takes_drops = takes_drops
        self._parcels: list[_Parcel] = []

    def on_prompt(
        self, agent: AgentState, prompt: PromptSubmitted, cancel: CancelToken
    ) -> PromptSubmitted:
        if agent.id != MAIN:
            return prompt
        parcel, named = _Parcel(), [*map(tuple, mentions(prompt.typed))]
        if self._takes_drops:  # The screen makes mentions of those that come as a paste.
            dropped = dropped_files(prompt.typed) or dropped_media(prompt.typed)
            named += ((Mention(path),) for path in dropped)
        exists = cache(partial(_exists, agent))
        meant = (
            next((m for m in readings if exists(m.name)), readings[-1])
            for readings in [*dict.fromkeys(named)][:_MAX_LOOKED_UP]
        )
        for mention in dict.fromkeys(meant):
            try:
                if exists(mention.name):
                    _attach(parcel, mention, agent, cancel)
                elif {".", "/"} & set(mention.name):
                    raise SaysoError("There is no such file.")
            except (SaysoError, OSError) as error:
                parcel.problems.append(f"@{mention.name} is not attached. {explain(error)}")
        self._parcels.append(parcel)
        return replace(prompt, images=(*prompt.images, *parcel.images))

    def before_request(self, agent: AgentState, cancel: CancelToken) -> None:
        """The files follow their prompt, so that a rewind takes them away with it."""
        while agent.id == MAIN and self._parcels:
            parcel = self._parcels.pop(0)
            if parcel.texts:
                agent.emit(NoteAdded("\n\n".join(parcel.texts), seen=(*parcel.seen.items(),)))
                agent.emit(NoticeRaised(f"Attached {', '.join(parcel.names)}"))
            if more := parcel.problems[_MAX_WARNINGS:]:
                parcel.problems[_MAX_WARNINGS:] = [f"Nor are {len(more)} more."]
            if parcel.problems:
                agent.emit(NoticeRaised("\n".join(parcel.problems), "warning"))

    def after_turn(self, agent: AgentState, ended: TurnEnded) -> None:
        """Another hook may have refused the prompt."""
        if agent.id == MAIN:
            self._parcels.clear()


def _exists(agent: AgentState, name: str) -> bool:
    with suppress(ValueError):
        place = agent.workspace.project / os.path.expanduser(name)
        return os.path.exists(agent.workspace.tree.locate(place))
    return False


def _attach(parcel: _Parcel, mention: Mention, agent: AgentState, cancel: CancelToken) -> None:
    """Through the model's own tools, so that the same guard and the same limits hold."""
    if len(parcel.texts) == MAX_ATTACHMENTS:
        raise SaysoError(f"A prompt takes {MAX_ATTACHMENTS} attachments at most.")
    files = agent.workspace.files()
    tool = list_dir if files.tree.locate(files.resolve(mention.name)).is_dir() else read_file
    arguments: Json = {"path": mention.name}
    if mention.lines and tool is read_file:
        first, last = mention.lines
        arguments |= {"offset": first, "limit": last - first + 1}
    context = CallContext(agent, ToolCall("", tool.spec.name, arguments), cancel, {})
    result = tool.invoke(arguments, context)
    assert isinstance(result, Result)
    if sum(map(len, parcel.texts)) + len(result.text) > MAX_CHARACTERS:
        raise SaysoError(f"A prompt's attachments may hold {MAX_CHARACTERS:,} characters.")
    parcel.texts.append(f"The user attached {mention.name}. {tool.spec.name} gives:\n{result.text}")
    parcel.names.append(f"{mention.name} ({result.summary})")
    parcel.images += result.images
    parcel.seen |= context.newly_seen


def register(registry: FeatureRegistry) -> None:
    registry.hooks.append(Mentions(takes_drops=registry.interactive))


def dropped_files(text: str) -> list[str]:
    """The paths that a terminal has pasted for a drop, if `text` is nothing else and they exist."""
    paths: list[str] = []
    if len(text) > _MAX_DROPPED_CHARACTERS:
        return []
    for line in filter(None, map(str.strip, text.split("\n"))):
        if line.startswith("/") and _is_there(line):  # Some terminals escape nothing.
            paths.append(line)
        elif _DROPPED_WORD.sub("", line).strip():
            return []
        else:
            paths += map(_dropped_path, _DROPPED_WORD.findall(line))
    return paths if all(map(_is_there, paths)) else []


def _is_there(path: str) -> bool:
    return bool(path.strip("/")) and (os.path.isfile(path) or os.path.isdir(path))


def dropped_media(text: str) -> Iterator[str]:
    """The images and PDFs among other words. Any other path there may be only mentioned."""
    for word in _DROPPED_WORD.findall(text[:_MAX_DROPPED_CHARACTERS]):
        path = _dropped_path(word.rstrip(".,;:!?)"))
        if path.lower().endswith(_MEDIA) and os.path.isfile(path):
            yield path


def _dropped_path(word: str) -> str:
    if windows := _WINDOWS.fullmatch(word):  # As Windows Terminal gives it to WSL.
        return "/".join(["/mnt", windows[1].lower(), *windows[2].split("\\")])
    bare = _QUOTED.sub(lambda part: "".join(part.groups("")), word)
    url = _URL.fullmatch(bare)
    return unquote(url[1], errors="surrogateescape") if url else os.path.expanduser(bare)
