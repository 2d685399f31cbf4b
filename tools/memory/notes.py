"""A note is a Markdown file, with a title and tags in its front matter if it has any."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from ...workspace.errors import SaysoError
from ...workspace.files import frontmatter, splice
from ...workspace.files.textfile import EMPTY, decode, plain_text
from ...workspace.files.tree import Tree

MAX_TAGS = 16
MAX_DEPTH = 8

_TAG = re.compile(r"\w[\w./+#: -]{0,39}")
_HEADER = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_ENTRY_START = re.compile(r"^(?=[\w-]+:\s)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Note:
    fields: dict[str, object]
    body: str

    @property
    def title(self) -> str:
        return " ".join(str(self.fields.get("title") or "").split())

    @property
    def tags(self) -> list[str]:
        given = self.fields.get("tags") or ""
        tags = cast(list[object], given) if isinstance(given, list) else str(given).split(",")
        return list(filter(None, (str(tag).strip() for tag in tags)))

    def __str__(self) -> str:
        tags = f"Tags: {', '.join(self.tags)}" * bool(self.tags)
        return "\n".join(filter(None, [self.title, tags, self.body]))


def parse_note(data: bytes) -> Note:
    fields, body = frontmatter.parse(data)
    return Note({key.lower(): value for key, value in fields.items()}, body.strip())


def read_note(path: Path) -> Note:
    with Tree().open(path) as file:
        return parse_note(file.read(frontmatter.MAX_FILE_BYTES + 1))


def note_bytes(fields: Mapping[str, object], body: str, old: bytes | None) -> bytes:
    """A file that exists keeps its encoding, its line ends and the text of unchanged fields, in
    which YAML would drop the comments and turn 1.10 into 1.1."""
    header, values = "", {key.lower(): value for key, value in fields.items()}
    for text, before in _entries(old or b""):
        after = {key: values.pop(key.lower(), None) for key in before}
        header += text if after == before else _as_yaml(after)
    header += _as_yaml({key: value for key, value in fields.items() if key.lower() in values})
    # A rule at the top of the text would be read as the start of front matter.
    fenced = f"---\n{header}---\n" if header or body.lstrip().startswith("---") else ""
    return text_bytes(f"{fenced}{body.strip()}\n", old)


def _entries(data: bytes) -> Iterator[tuple[str, dict[str, object]]]:
    """The text of each entry of the front matter that can be read, with what it says."""
    header = _HEADER.match(plain_text(data) or "")
    for text in _ENTRY_START.split(header[1]) if header else ():
        with suppress(SaysoError):
            yield text, frontmatter.parse(f"---\n{text}---\n".encode())[0]


def _as_yaml(fields: Mapping[str, object]) -> str:
    import yaml

    kept = {key: value for key, value in fields.items() if value not in (None, "", [])}
    return yaml.safe_dump(kept, allow_unicode=True, sort_keys=False, width=1 << 20) if kept else ""


def text_bytes(text: str, old: bytes | None) -> bytes:
    file = splice.overwrite((old and decode(old)) or EMPTY, text)
    return file.bom + file.body


def checked_tags(tags: Sequence[str] | str) -> list[str]:
    given = tags.split(",") if isinstance(tags, str) else tags
    clean = list(dict.fromkeys(filter(None, (tag.strip().lower() for tag in given))))
    if len(clean) > MAX_TAGS:
        raise SaysoError(f"A note takes at most {MAX_TAGS} tags.")
    if bad := [tag for tag in clean if not _TAG.fullmatch(tag)]:
        raise SaysoError(f"The tag {bad[0][:50]!r} must be a few words, of up to 40 characters.")
    return clean


def checked_content(content: str | None, limit: int) -> str:
    if not content or not content.strip():
        raise SaysoError("This action needs content.")
    if re.search("[\0\ud800-\udfff]", content):
        raise SaysoError("The content must be valid Unicode, with no NUL.")
    if len(content.encode()) > limit:
        raise SaysoError(f"The content is over the limit of {limit >> 10} kB. Shorten or split it.")
    return content


def notes_in(folder: Path | str, above: str = "") -> Iterator[tuple[str, os.stat_result]]:
    """Each by its path below `folder`. Links are passed over: a sync may bring any."""
    try:
        with os.scandir(folder) as listing:
            entries = list(listing)
    except (FileNotFoundError, NotADirectoryError):
        return
    for entry in entries:
        name = entry.name
        if name[0] == "." or not name.isprintable():
            continue
        if name[-3:].lower() == ".md" and entry.is_file(follow_symlinks=False):
            try:
                yield above + name, entry.stat()
            except FileNotFoundError:
                continue
        elif entry.is_dir(follow_symlinks=False) and above.count("/") < MAX_DEPTH:
            yield from notes_in(entry.path, f"{above}{name}/")
