"""Keep secrets that commands can use and the model cannot read."""

import argparse
import os
import re
import select
import sys
import termios

from ....workspace.errors import SaysoError

_LONGEST_LINE = 4095
"""A terminal drops the rest without a word."""


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    adding = actions.add_parser("set", help="store the value on standard input, or ask for it")
    adding.add_argument("key", metavar="KEY")
    actions.add_parser("list", help="print the names")
    actions.add_parser("remove", help="forget a value").add_argument("key", metavar="KEY")


def main(parsed: argparse.Namespace) -> None:
    from ....tools.vault.store import MAX_VALUE_BYTES, check_name, open_vault, vault_key_place

    vault = open_vault()
    if parsed.action == "list":
        if names := vault.names():
            print(*names, sep="\n")
        else:
            print("The vault is empty. Add to it with `sayso vault set KEY`.", file=sys.stderr)
        return
    check_name(parsed.key, to_set=parsed.action == "set")
    if parsed.action == "remove":
        vault.remove(parsed.key)
        print(f"Removed {parsed.key}.")
    else:
        vault.set(parsed.key, _read_value(parsed.key, MAX_VALUE_BYTES))
        print(f"Stored {parsed.key}. The vault's key is in {vault_key_place()}.")


def _read_value(name: str, limit: int) -> str:
    if sys.stdin.isatty():
        data = _ask(name, sys.stdin.fileno())
    else:
        data = sys.stdin.buffer.read(limit + 8)
    return re.sub(r"\r?\n\Z", "", data.decode("utf-8-sig", "surrogateescape"))


def _ask(name: str, terminal: int) -> bytes:
    """Not with getpass, which keeps the first line of a paste and drops the others unseen."""
    usual, modes = termios.tcgetattr(terminal), termios.tcgetattr(terminal)
    try:
        modes[3] &= ~termios.ECHO
        termios.tcsetattr(terminal, termios.TCSAFLUSH, modes)
        print(f"Value of {name} (not shown): ", end="", file=sys.stderr, flush=True)
        line, is_cut = os.read(terminal, _LONGEST_LINE + 1), False
        modes[3] &= ~termios.ICANON
        termios.tcsetattr(terminal, termios.TCSANOW, modes)
        while select.select([terminal], [], [], 0.1)[0] and (rest := os.read(terminal, 4096)):
            is_cut |= bool(rest.strip())
    finally:
        termios.tcsetattr(terminal, termios.TCSAFLUSH, usual)
        print(file=sys.stderr)
    if is_cut or len(line) > _LONGEST_LINE:
        raise SaysoError(f"Not stored: that is over one line. Use: sayso vault set {name} < FILE")
    return line
