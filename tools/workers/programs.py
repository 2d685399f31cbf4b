"""The programs that can be workers: how each is started, and what it must be given."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ...workspace.processes.environment import child_environment, looks_secret
from ...workspace.processes.programs import find_program

if TYPE_CHECKING:
    from ...workspace.drafts import Grants

Start = tuple[list[str], str]
"""Arguments, and standard input."""

UNCONFINED = (
    "NOT CONFINED: here a draft is only a copy. A worker can change your real files, and read "
    "blocked ones."
)


@dataclass(frozen=True, slots=True)
class Program:
    name: str
    """Of its executable."""
    title: str
    package: str
    keys: tuple[str, ...]
    """The variables from which it takes a key."""
    folder_variable: str
    default_folder: str
    login: str
    """The file or folder, in its own, that holds its login."""
    setup: tuple[str, ...]
    """What in its folder decides what it runs or obeys in later sessions."""
    start: Callable[[str, str, bool], Start]
    """From the prompt, the session to go on in, and whether sayso confines it."""
    beside: tuple[str, ...] = ()
    """Its files in the home folder, which may hold a key too."""

    @property
    def folder(self) -> Path:
        given = os.environ.get(self.folder_variable) or Path.home() / self.default_folder
        return Path(os.path.realpath(os.path.expanduser(given)))


def _claude(prompt: str, session: str, _confined: bool) -> Start:
    output = ["--print", "--output-format", "stream-json", "--verbose"]
    unasked = ["--permission-mode", "acceptEdits", "--allowedTools", "Bash"]
    resume = ["--resume", session] * bool(session)
    return [*output, *unasked, "--permission-prompts", "none", *resume], prompt


def _codex(prompt: str, session: str, confined: bool) -> Start:
    # Inside a draft's sandbox it needs none of its own, which might not nest.
    sandbox = ["--sandbox", "danger-full-access" if confined else "workspace-write"]
    resume = ["resume", session] * bool(session)
    return ["exec", "--json", "--skip-git-repo-check", *sandbox, *resume, "-"], prompt


def _kimi(prompt: str, session: str, _confined: bool) -> Start:
    # It reads no prompt from its input. After "=", no text can be taken for an option.
    resume = ["--session", session] * bool(session)
    return ["--output-format", "stream-json", *resume, f"--prompt={prompt}"], ""


PROGRAMS = (
    Program(
        "claude",
        "Claude Code",
        "@anthropic-ai/claude-code",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
        "CLAUDE_CONFIG_DIR",
        ".claude",
        ".credentials.json",
        (
            *("settings.json", "settings.local.json", ".claude.json", "CLAUDE.md"),
            *("agents", "commands", "hooks", "local", "plugins", "rules", "skills"),
        ),
        _claude,
        (".claude.json",),
    ),
    Program(
        "codex",
        "Codex",
        "@openai/codex",
        ("CODEX_API_KEY", "OPENAI_API_KEY"),
        "CODEX_HOME",
        ".codex",
        "auth.json",
        (
            *("config.toml", "hooks.json", "AGENTS.md", "AGENTS.override.md"),
            *("packages", "plugins", "prompts", "rules", "skills"),
        ),
        _codex,
    ),
    Program(
        "kimi",
        "Kimi Code",
        "@moonshot-ai/kimi-code",
        ("KIMI_API_KEY", "KIMI_MODEL_API_KEY"),
        "KIMI_CODE_HOME",
        ".kimi-code",
        "credentials",
        ("config.toml", "mcp.json", "AGENTS.md", "agents", "bin", "plugins", "skills"),
        _kimi,
    ),
)


def installed() -> dict[Program, str]:
    """Each with the path of its executable."""
    found = ((program, find_program(program.name)) for program in PROGRAMS)
    return {program: os.path.abspath(path) for program, path in found if path}


@dataclass(frozen=True, slots=True)
class Access:
    """What a worker gets beyond a drafted command, and the words in which the user is told."""

    program: Program
    path: str
    """Of its executable."""
    more_keys: Sequence[str]

    @property
    def keys(self) -> list[str]:
        names = dict.fromkeys([*self.program.keys, *self.more_keys])
        return [name for name in names if os.environ.get(name)]

    def environment(self) -> dict[str, str]:
        """Narrower than a command's, since nobody sees beforehand what a worker sends."""
        kept = {
            name: value
            for name, value in child_environment().items()
            if name.startswith("GIT_CONFIG_") or not looks_secret(name)  # As in GIT_CONFIG_KEY_0.
        }
        kept.pop("PWD", None)  # In a copy it would point at the real project.
        return kept | {name: os.environ[name] for name in self.keys}

    def grants(self) -> "Grants":
        from ...workspace.drafts import Grants

        own, others = self.program.folder, [p for p in PROGRAMS if p is not self.program]
        theirs = [other.folder for other in others if not own.is_relative_to(other.folder)]
        home = Path.home().resolve()
        theirs += [home / name for other in others for name in other.beside]
        return Grants(
            network=True,
            folders=(own,),
            # Not resolved: a worker could make it a link to any other blocked path.
            uncovered=(own / self.program.login, *(home / name for name in self.program.beside)),
            read_only=tuple(own / name for name in self.program.setup),
            covered=tuple(theirs),
        )

    def setup_files(self) -> set[Path]:
        """One that does not exist cannot be made read-only, so its coming is looked out for."""
        places = (self.program.folder / name for name in self.program.setup)
        return {place for place in places if place.is_file()}

    def in_words(self) -> str:
        keys = ", ".join(self.keys) or "none is set"
        return (
            f"{self.program.title} ({self.path}) gets:\n"
            "- the network\n"
            f"- its own key ({keys}), and no other\n"
            f"- its login folder, {self.program.folder}, to read and write"
        )
