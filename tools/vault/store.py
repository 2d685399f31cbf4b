"""The vault's file: names in the clear, and each value encrypted."""

import re
from collections.abc import Generator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ...session.secrets import place_of_secret, read_secret, store_secret
from ...workspace.errors import SaysoError
from ...workspace.folders import state_folder
from ...workspace.masking import MIN_CHARS, Mask, Secret
from ...workspace.records import changing, read_versioned, replace_file, to_json

FORMAT_VERSION = 1
MAX_VALUE_BYTES = 32 * 1024
MAX_ENTRIES = 200

_VAULT_KEY = "vault key"
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,127}")
_STEER_COMMANDS = {
    *("PATH", "HOME", "PWD", "TMPDIR", "SHELL", "TERM", "LANG", "LC_ALL"),
    *("IFS", "ENV", "BASH_ENV", "LD_PRELOAD", "LD_LIBRARY_PATH"),
}


@dataclass(frozen=True, slots=True)
class _Contents:
    version: int
    entries: dict[str, str]


@dataclass(frozen=True, slots=True)
class Vault:
    path: Path

    def names(self) -> list[str]:
        """This needs no key."""
        return sorted(self._read())

    def values(self) -> dict[str, str]:
        if not (entries := self._read()):
            return {}
        from cryptography.fernet import Fernet, InvalidToken

        try:
            cipher = Fernet(_key())
            return {name: cipher.decrypt(entries[name]).decode() for name in sorted(entries)}
        except (InvalidToken, ValueError):
            raise SaysoError(
                f"The key to {self.path} is lost or does not fit. Restore the key, or move that "
                "file away and set the values again."
            ) from None

    def set(self, name: str, value: str) -> None:
        from cryptography.fernet import Fernet

        check_name(name, to_set=True)
        _check_value(value)
        with self._changing() as entries:
            if name not in entries and len(entries) >= MAX_ENTRIES:
                raise SaysoError(f"The vault is full, at {MAX_ENTRIES} entries. Remove one first.")
            self.values()  # A new key would lock the other entries away for good.
            if not entries:
                store_secret(_VAULT_KEY, Secret(Fernet.generate_key().decode()))
            entries[name] = Fernet(_key()).encrypt(value.encode()).decode()

    def remove(self, name: str) -> None:
        with self._changing() as entries:
            if entries.pop(name, None) is None:
                raise SaysoError(f"The vault has no {name}. `sayso vault list` shows what it has.")

    @contextmanager
    def _changing(self) -> Generator[dict[str, str]]:
        with changing(self.path):
            yield (entries := self._read())
            replace_file(self.path, to_json(_Contents(FORMAT_VERSION, entries)).encode())

    def _read(self) -> dict[str, str]:
        mend = "Move it away to start afresh."
        contents = read_versioned(_Contents, self.path, FORMAT_VERSION, mend)
        return contents.entries if contents else {}


def _key() -> str:
    secret = read_secret(_VAULT_KEY)
    return secret.reveal() if secret else ""


def check_name(name: str, *, to_set: bool) -> None:
    if to_set and name in _STEER_COMMANDS:
        raise SaysoError(f"That would replace {name} in every command. Choose another name.")
    # The name is not quoted: NAME=VALUE is the likeliest mistake.
    if not _NAME.fullmatch(name):
        raise SaysoError(
            "The name must suit a variable: up to 128 letters, digits and _, with no digit "
            "first. The value goes on standard input."
        )


def _check_value(value: str) -> None:
    if len(value.encode(errors="replace")) > MAX_VALUE_BYTES:
        raise SaysoError(f"The value is over the limit of {MAX_VALUE_BYTES >> 10} kB.")
    if re.search("[\0\ud800-\udfff]", value):
        raise SaysoError("The value must be UTF-8 text with no NUL. Encode it, as with base64.")
    if len(value.strip()) < MIN_CHARS:
        raise SaysoError(f"The value needs at least {MIN_CHARS} characters, to be masked.")


def open_vault() -> Vault:
    """Nothing is read until it is used."""
    return Vault(state_folder() / "vault.json")


def vault_mask() -> Mask:
    """For what has no session's mask at hand. It hides nothing if the vault cannot be opened."""
    mask = Mask()
    with suppress(SaysoError):
        mask.add(open_vault().values())
    return mask


def vault_key_place() -> str:
    return place_of_secret(_VAULT_KEY)
