"""Takes the process to another of the repository's worktrees."""

import os
import sys
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ...session.options import Options, SessionElsewhere, UsageError, as_usage_error
from ...widgets.text.sanitize import one_line
from ...workspace.git.repository import Repository, add_worktree, find_worktree, take_back_worktree


@contextmanager
def entered(name: str) -> Generator[str]:
    """Gives what to tell the user, if the worktree is new. A usage error takes a new one away."""
    start = Path.cwd()
    with as_usage_error():
        found = find_worktree(start, name)
        if not found and sys.stderr.isatty():  # A large checkout takes many seconds.
            print("Making the worktree…", file=sys.stderr)
        tree = found or add_worktree(start, name)
    _go_to(tree.folder)
    made = f"Made the worktree {tree.root}, on the branch {tree.branch}."
    try:
        yield "" if found else one_line(f"{made} It holds only committed files.")
    except UsageError as error:
        _go_to(start)
        if found or not take_back_worktree(start, tree):
            raise
        raise UsageError(f"{error}\nThe new worktree was removed again.") from None


def follow(elsewhere: SessionElsewhere, options: Options) -> Options:
    """The options for that session. The flags were not meant for another repository."""
    if Repository.around(elsewhere.folder).main != Repository.around(options.project).main:
        raise elsewhere
    _go_to(elsewhere.folder)
    return replace(options, project=Path.cwd(), resume=elsewhere.id, continue_last=False, notice="")


def _go_to(folder: Path) -> None:
    os.chdir(folder)
    os.environ["PWD"] = str(folder)
