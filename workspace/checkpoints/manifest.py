"""What a scan found, folder by folder, and its stored form. A lost manifest only costs time."""

import json
from collections.abc import Collection, Container
from dataclasses import dataclass, field
from enum import IntEnum
from operator import attrgetter
from pathlib import Path
from typing import Any

from ..changeset import File, Folder, Link
from ..records import replace_file

VERSION = 1

Stamp = tuple[int, int, int, int, int]
"""Mode, inode, size, and the times of the last write and of the last change of any kind."""

stamp_of = attrgetter("st_mode", "st_ino", "st_size", "st_mtime_ns", "st_ctime_ns")


class Gap(IntEnum):
    """Why something that exists has no saved copy. The numbers are stored."""

    PRIVATE = 0
    """A `.git`, or sayso's own data."""
    BLOCKED = 1
    IGNORED = 2
    LARGE = 3
    SPECIAL = 4
    UNREADABLE = 5
    BUDGET = 6
    """There was no room or no time, so far."""


Found = File | Link | Folder | Gap


@dataclass(frozen=True, slots=True)
class Listing:
    """One folder. Scans share a listing for as long as nothing in it changes."""

    found: dict[str, Found]
    stamps: list[Stamp]
    """In the order of `found`."""
    rules: str
    """The key of the ignore rules that gave `matched`."""
    matched: frozenset[str]
    """The names that those rules ignore. Some are covered all the same."""
    exceptions: str
    """The key of what decided which of `matched` are."""
    doubtful: frozenset[str]
    """Names whose stamps are not to be trusted next time."""
    names: list[str] = field(init=False)
    folders: list[str] = field(init=False)
    gaps: frozenset[Gap] = field(init=False)

    def __post_init__(self) -> None:
        items = self.found.items()
        object.__setattr__(self, "names", list(self.found))
        object.__setattr__(self, "folders", sorted(n for n, f in items if type(f) is Folder))
        object.__setattr__(self, "gaps", frozenset(f for _, f in items if type(f) is Gap))

    def stamped(self) -> dict[str, Stamp]:
        return dict(zip(self.names, self.stamps, strict=True))


EMPTY = Listing({}, [], "", frozenset(), "", frozenset())


@dataclass(frozen=True, slots=True)
class FolderSample:
    """The entries nearest to the top of an ignored folder, by path."""

    stamps: dict[str, Stamp]
    whole: bool


@dataclass(frozen=True, slots=True)
class Manifest:
    """A scan's result. Folders go by their absolute paths, ending in a slash."""

    listings: dict[str, Listing] = field(default_factory=dict[str, Listing])
    epoch: str = ""
    """The store's epoch when it last held every blob named here."""
    since: int = 0
    """Whatever changes after the scan gets a later time than this. 0 if unknown."""
    unlisted: dict[str, Gap] = field(default_factory=dict[str, Gap])
    """Covered folders that have no listing."""
    glimpses: dict[str, FolderSample] = field(default_factory=dict[str, FolderSample])
    ignore_files: dict[str, bytes] = field(default_factory=dict[str, bytes])
    """What each folder's `.gitignore` held."""

    def covers(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        found = self.listings.get(f"{folder}/", EMPTY).found.get(name)
        return isinstance(found, File | Link | Folder) or f"{path}/" in self.listings

    def blobs(self) -> set[str]:
        found = (f for listing in self.listings.values() for f in listing.found.values())
        return {f.blob for f in found if type(f) is File}

    def size(self, borrowed: Container[str] = ()) -> int:
        """The bytes of all the files that have a copy of sayso's own."""
        return sum(
            stamp[2]
            for listing in self.listings.values()
            for found, stamp in zip(listing.found.values(), listing.stamps, strict=True)
            if type(found) is File and found.blob not in borrowed
        )


def save(manifest: Manifest, path: Path, borrowed: Collection[str] = ()) -> None:
    """A line for each folder: one long call into `json` would hold up the screen's thread."""
    lines = [json.dumps({"version": VERSION, "epoch": manifest.epoch})]
    for folder, listing in manifest.listings.items():
        # Git's index gives a folder of borrowed files sooner than this would.
        files = (found for found in listing.found.values() if type(found) is File)
        if borrowed and all(file.blob in borrowed for file in files):
            continue
        lines.append(json.dumps([folder, *_encode(listing)], separators=(",", ":")))
    replace_file(path, "\n".join(lines).encode("ascii"))


def load(path: Path) -> Manifest:
    """Empty if the file is missing, damaged or from a later release."""
    try:
        with path.open(encoding="ascii") as file:
            head = json.loads(file.readline())
            if head["version"] != VERSION:
                return Manifest()
            listings = {row[0]: _decode(*row[1:]) for row in map(json.loads, file)}
        return Manifest(listings, head["epoch"])
    except (OSError, ValueError, LookupError, TypeError):
        return Manifest()


def _encode(listing: Listing) -> list[object]:
    rows = [
        (name, _detail(found), *stamp)
        for (name, found), stamp in zip(listing.found.items(), listing.stamps, strict=True)
    ]
    return [rows, listing.rules, [*listing.matched], listing.exceptions, [*listing.doubtful]]


def _detail(found: Found) -> object:
    """What the stamp does not already say."""
    match found:
        case File():
            return found.blob
        case Link():
            return [found.target]
        case Folder():
            return None
        case Gap():
            return found.value


def _decode(
    rows: list[list[Any]], rules: str, matched: list[str], exceptions: str, doubtful: list[str]
) -> Listing:
    found: dict[str, Found] = {}
    stamps: list[Stamp] = []
    for name, detail, mode, inode, size, written, changed in rows:
        if isinstance(detail, str):
            found[name] = File(detail, mode & 0o7777)
        elif isinstance(detail, int):
            found[name] = Gap(detail)
        else:
            found[name] = Link(detail[0]) if detail else Folder(mode & 0o7777)
        stamps.append((mode, inode, size, written, changed))
    return Listing(found, stamps, rules, frozenset(matched), exceptions, frozenset(doubtful))
