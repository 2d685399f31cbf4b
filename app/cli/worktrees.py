"""Takes the process to another of the repository's worktrees."""

import os
from dataclasses import replace
from pathlib import Path

from ...session.options import Options, SessionElsewhere, as_usage_error
from ...widgets.text.sanitize import one_line
from ...workspace.git.repository import Repository, add_worktree, find_worktree


def enter(name: str) -> str:
    """Returns what to tell the user, if the worktree is new."""
    with as_usage_error():
        found = find_worktree(Path.cwd(), name)
        tree = found or add_worktree(Path.cwd(), name)
    _go_to(tree.folder)
    made = f"Made the worktree {tree.root}, on the branch {tree.branch}."
    return "" if found else one_line(f"{made} It holds only committed files.")


def follow(elsewhere: SessionElsewhere, options: Options) -> Options:
    """The options for that session. The flags were not meant for another repository."""
    if Repository.around(elsewhere.folder).main != Repository.around(options.project).main:
        raise elsewhere
    _go_to(elsewhere.folder)
    return replace(options, project=Path.cwd(), resume=elsewhere.id, continue_last=False, notice="")


def _go_to(folder: Path) -> None:
    os.chdir(folder)
    os.environ["PWD"] = str(folder)
