"""Host commands: those that need the user's logins or sockets, and so cannot run in a draft."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ...workspace.files.guard import PathGuard
from ...workspace.shellparse import RUNNERS, Call, Script
from .open_ended import is_filter
from .permissions import HostUse
from .places import NamedPaths
from .readonly import call_only_looks

_FORGES = ("gh", "glab")
_ENGINES = ("docker", "podman", "nerdctl")
_SERVICES = (
    *("kubectl", "oc", "aws", "gcloud", "gsutil", "az", "doctl", "fly", "flyctl", "heroku"),
    *("vercel", "netlify", "systemctl", "launchctl"),
)
_VALUED = frozenset(
    {"-C", "-c", "--git-dir", "--work-tree", "-R", "--repo", "-H", "--context", "--filter", "-F"}
    | {"--workspace", "--prefix", "--dir", "-n", "--namespace", "--profile", "--region"}
)
"""Options that come before a subcommand, and take the next word."""


def _one_of(programs: tuple[str, ...]) -> str:
    return f"({'|'.join(programs)})"


def _starts(pattern: str) -> re.Pattern[str]:
    """Matches a program and its first operands. In `pattern`, `_` is the space between words."""
    return re.compile(rf"({pattern.replace('_', '[ ]')})([ ]|$)", re.VERBOSE)


_PUBLISHES = _starts(
    rf"""git_(push|send-email|lfs_push|subtree_push) | scp | sftp
    | (npm|pnpm|yarn(_npm)?|bun|cargo|uv|poetry|pdm|hatch|flit|deno)_(publish|unpublish|yank)
    | (corepack_)?(npm|pnpm|yarn|bun)_(publish|run_(publish|deploy))
    | (python[\d.]*_)?twine_upload | gem_push | wrangler_(deploy|publish)
    | {_one_of(_ENGINES)}_(\S+_)?push | (vercel|netlify|fly|flyctl)_deploy
    | {_one_of(_FORGES)}_(pr|mr|release|repo|gist|snippet)_(create|new|merge|upload|sync)"""
)
_USES_FILES = _starts(
    rf"""git_(pull|lfs_pull|subtree_pull|submodule_update) | docker-compose | podman-compose
    | (terraform|tofu)_(plan|apply|destroy|import|refresh|state|output) | pulumi | ansible-playbook
    | helm_(install|upgrade|push)
    | {_one_of(_FORGES)}_\S+_(checkout|co|clone|fork|download)"""
)
_USES_NO_FILES = _starts(
    rf"""git_(fetch|ls-remote|lfs_fetch|remote_(update|prune|show)) | ssh | ssh-add | ssh-copy-id
    | (npm|pnpm|yarn(_npm)?|cargo|wrangler)_(login|logout|whoami)
    | helm_(list|ls|status|history|get|rollback|uninstall)
    | {_one_of(_FORGES)}
    | {_one_of(_ENGINES)}_(?!compose)(\S+_)?
      (ps|ls|images|logs|inspect|info|version|stats|top|port|pull|login|start|stop|restart|rmi?)
    | {_one_of(_SERVICES)}_(\S+_){{0,3}}(ls|logs|status|show|whoami|(get|list|describe)(-\S+)?)"""
)
_FILE_OPTION = re.compile(r"--([\w-]*file|input|template)(=|$)|[\w\[\]-]+=@(?!-$)")
_MOUNT_OPTION = re.compile(r"-[a-z]*v|--(volume|mount|env-file)")
_REMOTE_PATH = re.compile(r"ssh://|[\w.@-]+:(?!//)")
_SHELL_WORDS = frozenset(
    {"cd", "pushd", "popd", "echo", "printf", "true", "false", ":", "sleep", "date", "seq", "set"}
    | {"export", "unset", "read", "exit", "break", "continue", "wait", "mktemp", "pwd", "which"}
    | {"command", "basename", "dirname"}
)
"""They do the same in a draft as outside it."""


def publishes(call: Call) -> bool:
    """Whether it is known to send the project's work to others."""
    return bool(_PUBLISHES.match(_subcommand(call)))


def host_use(script: Script, places: NamedPaths, guard: PathGuard, *, declared: bool) -> HostUse:
    """How the line needs the host. A `declared` one does, whatever programs it has."""
    uses = {call: _use_of(call, places, guard) for call in script.calls}
    if not (declared or any(uses.values())):
        return ""
    wrappers = {call.wrapper for call in script.calls}
    found = {
        use or _use_beside(call, places, guard, wraps=call in wrappers)
        for call, use in uses.items()
    }
    for redirect in script.redirects:
        if any(guard.in_project(path.real) for path in places.of_redirect(redirect)):
            found.add("mixed" if redirect.writes else "files")
    if "mixed" in found:
        return "files" if declared else "mixed"
    if "files" in found or not script.readable or (declared and "reads" in found):
        return "files"
    return "reads" if "reads" in found else "alone"


def _use_of(call: Call, places: NamedPaths, guard: PathGuard) -> HostUse:
    program, arguments, start = call.program, call.arguments, _subcommand(call)
    if not call.words or _names_itself(call):
        return ""
    if "/" in call.words[0].value:
        paths = places.of_word(call.words[0], call.folders)
        if any(guard.in_project(path.real) for path in paths) and not publishes(call):
            return ""  # One of the project's own, which only has the name.
    if publishes(call) or _USES_FILES.match(start):
        return "files"
    if program == "rsync" or start.startswith("git clone"):
        return "files" if any(map(_REMOTE_PATH.match, arguments)) else ""
    if program in _FORGES and _sends_a_file(call):
        return "files"
    if program in _ENGINES and start.split()[1:2] == ["run"]:
        return "files" if any(map(_MOUNT_OPTION.match, arguments)) else "alone"
    if _USES_NO_FILES.match(start):
        return "alone"
    return "files" if program in (*_ENGINES, *_SERVICES) else ""


def _names_itself(call: Call) -> bool:
    return call.arguments in (["--version"], ["--help"], ["-V"])


def _sends_a_file(call: Call) -> bool:
    is_api = call.arguments[:1] == ["api"]
    return any(
        (_FILE_OPTION.match(word) or (word == "-F" and not is_api)) and value != "-"
        for word, value in zip(call.arguments, [*call.arguments[1:], ""], strict=False)
    )


def _use_beside(call: Call, places: NamedPaths, guard: PathGuard, *, wraps: bool) -> HostUse:
    """For a command that shares its line with a host command."""
    if not call.words or (call.program in _SHELL_WORDS and not wraps):
        return "alone"
    if _names_itself(call) and "/" not in call.words[0].value:
        return "alone"
    if wraps:
        return "files" if call.program in (*RUNNERS, "find") else "alone"
    looks = call.program in ("[", "[[", "test") or call_only_looks(call)
    if not (looks or (call.fed and is_filter(call))):
        return "mixed"
    paths: list[Path] = [place.real for place in places.of_call(call)]
    if call.fed and call.program != "git":
        paths = [path for path in paths if os.path.isfile(path)]
    elif call.program == "git" or not paths:
        return "reads"
    return "reads" if any(map(guard.in_project, paths)) else "alone"


def _subcommand(call: Call) -> str:
    """The program and its first operands, as in `git push origin`."""
    return " ".join([call.program, *_operands(call.arguments[:16])])


def _operands(arguments: list[str]) -> Iterator[str]:
    for before, word in zip(["", *arguments], arguments, strict=False):
        if not word.startswith("-") and before not in _VALUED:
            yield re.sub(r"\s", "_", word[:40])
