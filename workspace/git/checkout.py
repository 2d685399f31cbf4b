"""Turns a Source's files, which are as git stores them, into what a working tree would hold.

Git's filters are programs, and run unconfined. None is ever given a stranger's file.
"""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..blobs import MAX_BLOB_BYTES
from ..changeset import Entry, File
from ..errors import SaysoError
from ..files.tree import Tree, stamp_of
from .objects import ObjectReader, is_stand_in
from .source import Source, path_in

_CONVERTING = "filter", "eol", "ident", "working-tree-encoding"
_stamp = partial(stamp_of, follow_links=False)
_RULE = re.compile(rb"[\s-](text|binary|crlf|filter|eol|ident|working-tree-encoding)\b")
_NO_INDEX = {"GIT_INDEX_FILE": ""}
"""So that each command takes its attributes from the user's own files alone."""


class Checkout:
    """For one thread at a time. `reader` is None for a patch outside any repository."""

    def __init__(self, source: Source, reader: ObjectReader | None, *, is_strangers: bool) -> None:
        self._blobs, self._reader, self._is_strangers = source.blobs, reader, is_strangers
        self._prefix = path_in(source.root, "x")[:-1]
        real = source.changeset if source.ends_on_disk else ()
        self._real = {(change.path, change.after): _stamp(change.path) for change in real}
        self._known: dict[tuple[str, Entry], tuple[Entry, str]] = {}

    def files(self, entries: Mapping[str, Entry]) -> tuple[dict[str, Entry], str]:
        """What to lay over the real files for `entries`, and why that may not be exact.

        The user's own version is left as it lies, since cleaning it may have lost something.
        """
        others = [item for item in entries.items() if item not in self._real]
        new = {p.removeprefix(self._prefix): e for p, e in others if (p, e) not in self._known}
        converted = self._converted([*new])
        for name, entry in new.items():
            self._known[self._prefix + name, entry] = self._file(name, entry, converted.get(name))
        doubts = [self._known[item][1] for item in others]
        for path, entry in entries.items():
            if (path, entry) in self._real and self._real[path, entry] != _stamp(path):
                doubts.append(f"{path.removeprefix(self._prefix)} was saved after it was read")
        return {item[0]: self._known[item][0] for item in others}, next(filter(None, doubts), "")

    def _converted(self, names: Sequence[str]) -> dict[str, set[str]]:
        """The files that a checkout may change, each with the attributes that say so."""
        if not (self._reader and names):
            return {}
        git, data = self._reader.git, os.fsencode("".join(f"{name}\0" for name in names))
        settings = git.run("config", "--get-regexp", r"^core\.(autocrlf|eol)$").output
        may_be_crlf = not all(
            s.endswith((b"false", b"input", b" lf")) for s in settings.splitlines()
        )
        found = {name: set[str]() for name in names if may_be_crlf}
        flags = "-z", "--stdin", *_CONVERTING
        fields = git.text("check-attr", *flags, data=data, env=_NO_INDEX).split("\0")
        for name, attribute, value in zip(fields[::3], fields[1::3], fields[2::3], strict=False):
            if value not in ("unspecified", "unset") and (attribute, value) != ("eol", "lf"):
                found.setdefault(name, set()).add(attribute)
        return found

    def _file(self, name: str, entry: Entry, attributes: set[str] | None) -> tuple[Entry, str]:
        data = self._blobs.get(entry.blob) if isinstance(entry, File) else b""
        if self._reader and Path(name).name == ".gitattributes":
            ours = b""
            with suppress(OSError, SaysoError):
                ours = Tree().read(Path(self._prefix + name))
            if _rules(data) != _rules(ours):
                return entry, f"its {name} converts files in another way than yours"
        if is_stand_in(data):
            return entry, f"{name} is too large, or is not in the patch"
        if not (self._reader and isinstance(entry, File)) or attributes is None:
            return entry, ""
        if self._is_strangers and "filter" in attributes:
            return entry, f"{name} needs a git filter, and none is run on a stranger's files"
        git = replace(self._reader.git, max_bytes=MAX_BLOB_BYTES)
        id = git.text("hash-object", "-w", "--stdin", "--no-filters", data=data)
        # Git LFS stores in the scratch folder, and finds the user's files beside an alternate.
        env = _NO_INDEX | {"GIT_ALTERNATE_OBJECT_DIRECTORIES": str(self._reader.objects)}
        ran = git.run("cat-file", "--filters", f"--path={name}", id, env=env)
        # Unless a filter is marked as required, git only complains when it fails.
        if ran.status or ran.cut or re.search(r"^error:", ran.errors, re.MULTILINE):
            return entry, f"git could not check out {name}"
        return replace(entry, blob=self._blobs.put(ran.output)), ""


def _rules(attributes: bytes) -> list[list[bytes]]:
    """The lines of a .gitattributes file that bear on a file's bytes."""
    lines = (line for line in attributes.splitlines() if not line.startswith(b"#"))
    return [line.split() for line in lines if _RULE.search(line)]
