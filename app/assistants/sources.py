"""Where other assistants keep their settings, and which of their files sayso does not read."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...workspace.folders import claude_folder, codex_folder, opencode_folder
from ...workspace.git.repository import Repository
from .restrictions import settings_files

_IN_PROJECTS = {
    "Codex": {
        ".codex/config.toml": "codex.read_config",
        ".codex/rules/*.rules": "codex.read_rules",
        ".codex/hooks.json": "codex.read_hooks",
    },
    "Gemini CLI": {
        ".gemini/settings.json": "gemini.read_settings",
        ".gemini/policies/*.toml": "gemini.read_policy",
    },
    "Cursor": {
        ".cursor/cli.json": "editors.read_cursor",
        ".cursor/cli-config.json": "editors.read_cursor",
        ".cursor/permissions.json": "editors.read_cursor",
        ".cursor/mcp.json": "editors.read_servers",
        ".cursor/hooks.json": "editors.read_hooks",
    },
    "opencode": dict.fromkeys(
        (f"{above}opencode.{kind}" for above in ("", ".opencode/") for kind in ("json", "jsonc")),
        "opencode.read_config",
    ),
    "Copilot": {
        ".vscode/mcp.json": "editors.read_servers",
        ".vscode/settings.json": "editors.read_vscode",
        ".copilot/mcp-config.json": "editors.read_servers",
        ".github/hooks/*.json": "editors.read_hooks",
    },
}
"""By assistant and glob, the function that reads it. They are named, and not imported, since a
start that only looks for these files should load none of them."""

_READ_AT_START = {
    ".claude": "CLAUDE.md rules skills commands agents",
    ".codex": "skills",
    ".gemini": "GEMINI.md skills",
    ".cursor": "rules skills commands",
    ".opencode": "skills commands command",
    ".agents": "skills",
}
_AGENTS = "sayso reads agents only in Claude Code's form, from .claude/agents or .sayso/agents"
_COMMANDS = "sayso reads only Markdown commands, as from .sayso/commands"
_SKILLS = "a skill is read only as skills/NAME/SKILL.md"
_NO_SETTINGS = (".DS_Store", ".gitignore", ".gitkeep", "README.md")
_PLUGINS = "sayso does not load other assistants' plug-ins"
_IGNORE = "sayso hides only what .cursorignore and .geminiignore name"
_REASONS = {
    **dict.fromkeys(("agents", "agent", "chatmodes"), _AGENTS),
    **dict.fromkeys(("commands", "prompts"), _COMMANDS),
    **dict.fromkeys(("plugins", "plugin", "extensions", "tools", "tool"), _PLUGINS),
    **dict.fromkeys((".aiexclude", ".aiignore", ".claudeignore", ".codexignore"), _IGNORE),
    "hooks": "a script runs only if a hook names it",
}


@dataclass(frozen=True, slots=True)
class Source:
    assistant: str
    path: Path
    folder: Path | None
    """The project's folder that it is for. None for the user's own."""
    reader: str


def sources(repository: Repository) -> Iterator[Source]:
    """Where two disagree, the earlier one counts."""
    for file in settings_files(repository):
        yield Source("Claude Code", file.path, file.folder, "claude.read_settings")
    state = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json")
    for folder in (None, *repository.folders) if os.path.isfile(state) else ():
        yield Source("Claude Code", state, folder, "claude.read_state")
    for assistant, readers in _IN_PROJECTS.items():
        own = {path: reader for glob, reader in readers.items() for path in _matching(_users(glob))}
        yield from (Source(assistant, path, None, reader) for path, reader in own.items())
        for folder in repository.folders:
            for glob, reader in readers.items():
                paths = (path for path in _matching(folder / glob) if path not in own)
                yield from (Source(assistant, path, folder, reader) for path in paths)


def unread(repository: Repository) -> Iterator[tuple[Path, str]]:
    """The rest of what the assistants' folders hold, each with the reason."""
    read = {path for source in sources(repository) for path in (source.path, source.path.parent)}
    others = [".github/agents", ".github/chatmodes", *(name for name in _REASONS if name[0] == ".")]
    for folder in (folder for folder in repository.folders if folder != Path.home().resolve()):
        paths = [path for name in others for path in _matching(folder / name)]
        for name, known in _READ_AT_START.items():
            paths += (p for p in _entries(folder / name) if p.name not in known.split())
        for name in _READ_AT_START:
            yield from (
                (p, _SKILLS) for p in _entries(folder / name / "skills") if not _is_skill(p)
            )
        for path in (path for path in paths if path not in read):
            yield path, _REASONS.get(path.name, "sayso has no use for it, unless a file names it")
    # The user's folders are mostly the assistants' own records.
    own = [codex_folder() / "agents", claude_folder() / "plugins"]
    own += (Path.home() / ".gemini" / name for name in ("commands", "agents", "extensions"))
    own += (opencode_folder() / name for name in ("agents", "agent", "plugins", "plugin", "tools"))
    own.append(Path.home() / ".cursor/agents")
    yield from ((path, _REASONS[path.name]) for path in own if os.path.exists(path))


def _entries(folder: Path) -> list[Path]:
    return [path for path in _matching(folder / "*") if path.name not in _NO_SETTINGS]


def _is_skill(folder: Path) -> bool:
    return folder.name[0] != "." and any(p.name.lower() == "skill.md" for p in _entries(folder))


def _users(glob: str) -> Path:
    first, _, rest = glob.partition("/")
    if first == ".codex":
        return codex_folder() / rest
    return opencode_folder() / glob if glob.startswith("opencode") else Path.home().resolve() / glob


def _matching(glob: Path) -> list[Path]:
    if "*" in glob.name:
        return sorted(glob.parent.glob(glob.name))
    return [glob] * os.path.lexists(glob)
