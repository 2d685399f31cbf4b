"""Dataclasses to JSON and back, and files that are replaced whole."""

import dataclasses
import json
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from .errors import SaysoError, explain, writing
from .processes.locks import FileLock

if TYPE_CHECKING:
    from pydantic import TypeAdapter

T = TypeVar("T")


def fields_of(record: Any) -> dict[str, Any]:
    return {name: getattr(record, name) for name in _field_names(record.__class__)}


@cache
def _field_names(kind: type[Any]) -> list[str]:
    return [field.name for field in dataclasses.fields(kind)]


def to_json(value: object) -> str:
    """One line of ASCII, which also holds file names that are not valid Unicode."""
    return json.dumps(value, default=fields_of, separators=(",", ":"))


def from_plain(kind: type[T], plain: object) -> T:
    """Build a `kind` from parsed JSON or TOML. Raises ValueError if it does not fit."""
    return _adapter(kind).validate_python(plain)


@cache
def _adapter(kind: type[Any]) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def read_versioned(kind: type[T], path: Path, version: int, if_damaged: str) -> T | None:
    """One of sayso's own JSON files, or None if there is none. `if_damaged` says what to do."""
    try:
        plain = json.loads(path.read_bytes())
        if plain["version"] > version:
            raise SaysoError(f"{path} was written by a newer sayso. Upgrade to read it.")
        return from_plain(kind, plain)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise SaysoError(explain(error)) from None
    except (ValueError, LookupError, TypeError, RecursionError):
        raise SaysoError(f"{path} is damaged. {if_damaged}") from None


def changing(path: Path) -> FileLock:
    """Keeps other processes from coming between the read of a file and its replacement."""
    return FileLock(path.with_name(f".{path.name}.lock"))


def replace_file(path: Path, data: bytes) -> None:
    """Write one of sayso's own files, whole or not at all, for its owner's eyes only."""
    path = Path(os.path.realpath(path))
    # Always the same name, so that what a kill leaves, which may hold keys, goes at the next write.
    spare = path.with_name(f".{path.name[:50]}.tmp")
    with writing(path):
        while True:
            with FileLock(spare) as lock:
                if _is_at(spare, lock.handle):  # Or the writer before this one has just moved it.
                    return _fill_and_move(spare, lock.handle, data, path)


def _is_at(path: Path, handle: int) -> bool:
    with suppress(FileNotFoundError):
        return os.path.samestat(os.fstat(handle), path.lstat())
    return False


def _fill_and_move(spare: Path, handle: int, data: bytes, path: Path) -> None:
    try:
        os.fchmod(handle, 0o600)
        with open(handle, "wb", closefd=False) as file:
            file.truncate()
            file.write(data)
        os.fsync(handle)
        os.replace(spare, path)
    except OSError:
        with suppress(OSError):
            spare.unlink()
        raise
