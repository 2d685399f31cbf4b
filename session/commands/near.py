"""Finds the command that the user meant by a name that is none."""

from collections.abc import Collection

from ...workspace.folders import config_file

_CALLED_ELSEWHERE = {
    "quit": ("exit", "q", "bye"),
    "clear": ("reset", "cls"),
    "resume": ("continue", "sessions", "history", "chat"),
    "fork": ("branch", "clone"),
    "rename": ("name", "title"),
    "delete": ("remove", "rm", "archive"),
    "cost": ("usage", "stats", "tokens"),
    "compact": ("compress", "summarize", "summarise"),
    "permissions": ("approvals", "allowed-tools", "rules"),
    "rewind": ("checkpoint", "restore"),
    "undo": ("revert",),
    "export": ("save", "share"),
    "model": ("login", "connect"),
    "status": ("about", "info"),
    "keys": ("keybindings", "hotkeys", "shortcuts"),
}
"""What other assistants call each."""

_DONE_OTHERWISE = {
    "add": "To give the model a file, mention it with @.",
    "config": "Settings are in {config}.",
    "doctor": "Run `sayso doctor` in a shell.",
    "memory": "Standing instructions go in AGENTS.md.",
    "settings": "Settings are in {config}.",
}

LEAVING = frozenset({"/exit", "exit", "quit", ":q", ":wq"})
"""Each means /quit, if it is all that was typed."""


def hint_for(name: str, known: Collection[str]) -> str:
    if name in _DONE_OTHERWISE:
        return _DONE_OTHERWISE[name].format(config=config_file())
    near = " or ".join(f"/{each}" for each in meant_by(name, known))
    listing = "/help lists them." if "help" in known else "Type / to list them."
    return f"Did you mean {near}?" if near else listing


def meant_by(name: str, known: Collection[str]) -> list[str]:
    """The likeliest commands, at most three. None is better than a wrong one."""
    from rapidfuzz.distance import OSA

    if same := [each for each in known if name in _CALLED_ELSEWHERE.get(each, ())]:
        return same
    slips = {each: OSA.distance(name, each) for each in known}
    fewest = min(slips.values(), default=0)
    nearest = [each for each in known if slips[each] == fewest <= 1 + (len(name) > 5)]
    begun = [each for each in known if each.startswith(name) or each.endswith(f":{name}")]
    return (begun or nearest or [each for each in known if name.startswith(each)])[:3]
