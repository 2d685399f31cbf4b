"""The user's repository: its root, its worktrees, its HEAD and the files that it tracks.

Only `add_worktree` and `take_back_worktree` write to it.
"""

import hashlib
import os
from bisect import bisect_left
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from ..errors import SaysoError
from ..files.tree import Stamp, Tree, stamp_of
from .runner import Git, GitMissing, query

_MAX_LINK_BYTES = 8192


@dataclass(frozen=True, slots=True)
class Repository:
    """The repository around a folder, read from `.git` files since git is slow to start."""

    folders: tuple[Path, ...]
    """From the root down to the starting folder. Outside a repository, that folder alone."""
    main: Path
    """The same for all worktrees: the main one's root, or else a bare repository's folder."""

    @classmethod
    def around(cls, start: Path) -> Self:
        start = Path(os.path.realpath(start))
        upwards = (start, *start.parents)
        root = next((folder for folder in upwards if os.path.lexists(folder / ".git")), start)
        # A home folder that keeps its dotfiles in git does not make one project of all it holds.
        holds_home = Path(os.path.realpath(Path.home())).is_relative_to(root)
        if holds_home or is_foreign(root / ".git", start):
            root = start
        return cls(upwards[upwards.index(root) :: -1], _main_of(root) or root)

    @property
    def root(self) -> Path:
        return self.folders[0]

    def in_main(self, folder: Path) -> Path:
        """The main worktree's counterpart of one of `folders`."""
        return self.main / folder.relative_to(self.root)


@dataclass(frozen=True, slots=True)
class GitFolders:
    """Where git keeps a worktree's state."""

    root: Path
    own: Path
    """Holds its HEAD and index. It is `common`, or lies in it."""
    common: Path
    """Holds what all worktrees share: objects, refs and settings."""

    @classmethod
    def around(cls, start: Path) -> Self | None:
        root = Repository.around(start).root
        own = Path(os.path.realpath(_follow(root / ".git", "gitdir:") or root / ".git"))
        if not os.path.isfile(own / "HEAD"):
            return None
        if not os.path.lexists(own / "commondir"):
            return cls(root, own, own)
        return cls(root, own, own.parent.parent) if _main_of(root) else None


def is_foreign(path: Path, start: Path) -> bool:
    """Whether another user may have planted `path` above `start`, as anybody can in /tmp."""
    try:
        return path.lstat().st_uid not in (0, os.geteuid(), start.stat().st_uid)
    except OSError:
        return False


def _main_of(root: Path) -> Path | None:
    """For a linked worktree. Any download can hold a `.git` file that claims to be one, so the
    claim counts only if the repository's own list of worktrees leads back here."""
    if not (entry := _follow(root / ".git", "gitdir:")):
        return None
    entry = Path(os.path.realpath(entry))
    common, back = entry.parent.parent, _follow(entry / "gitdir")
    if entry.parent.name != "worktrees" or not os.path.isfile(common / "HEAD"):
        return None
    if not back or os.path.realpath(back.parent) != str(root):
        return None
    return common.parent if common.name == ".git" else common


def _follow(file: Path, label: str = "") -> Path | None:
    """The path that one of git's one-line files holds."""
    try:
        with Tree().open(file) as stream:
            line = os.fsdecode(stream.read(_MAX_LINK_BYTES))
    except (OSError, SaysoError):
        return None
    if not line.startswith(label) or "\0" in line:
        return None
    return file.parent / line.removeprefix(label).strip()


def root_of(folder: Path) -> Path | None:
    """The top of the repository that `folder` lies in."""
    return next((f for f in (folder, *folder.parents) if os.path.lexists(f / ".git")), None)


def head_of(project: Path) -> str | None:
    """The commit that is checked out, if there is one. It takes a few milliseconds."""
    if root_of(project) is None:
        return None
    return _ask(project, "rev-parse", "--quiet", "--verify", "HEAD").strip() or None


def staged_in(project: Path) -> set[str]:
    """The paths below `project` where the index differs from HEAD."""
    names = _ask(project, "diff-index", "--cached", "--name-only", "--relative", "-z", "HEAD", "--")
    return {str(project / name) for name in names.split("\0")[:-1]}


class Tracked:
    """The files below `folder` that its repository tracks."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._index = folder / _ask(folder, "rev-parse", "--git-path", "index").removesuffix("\n")
        self._stamp: Stamp = ()
        self._paths: list[str] = []
        self.key = ""
        """Differs whenever the set of files does."""

    def refresh(self) -> None:
        if (stamp := stamp_of(self._index)) != self._stamp:
            listed = _ask(self._folder, "ls-files", "-z")
            self._stamp, self._paths = stamp, sorted(listed.split("\0"))
            self.key = hashlib.sha256(os.fsencode(listed)).hexdigest()[:16]

    def holds(self, path: str) -> bool:
        """Whether `path` is tracked, or is a folder with a tracked file below it."""
        return self._first_from(path) == path or self._first_from(f"{path}/").startswith(f"{path}/")

    def _first_from(self, path: str) -> str:
        index = bisect_left(self._paths, path)
        return self._paths[index] if index < len(self._paths) else ""


def _ask(folder: Path, *arguments: str) -> str:
    """Git's answer. It is empty if there is no git, or no repository that git accepts."""
    try:
        status, answer, _ = query(folder, *arguments)
    except (GitMissing, OSError):
        return ""
    return "" if status else os.fsdecode(answer)


@dataclass(frozen=True, slots=True)
class Worktree:
    root: Path
    folder: Path
    """Its counterpart of the folder from which it was listed, or else its root."""
    branch: str
    """Empty if HEAD is detached."""
    has_new_branch: bool = False


def worktrees(start: Path) -> list[Worktree]:
    """The main one first. None outside a repository, and none whose folder has gone."""
    repository = Repository.around(start)
    if not os.path.lexists(repository.root / ".git"):
        return []
    try:
        listed = query(repository.root, "worktree", "list", "--porcelain")[1]
    except GitMissing:
        return []
    below, found = repository.folders[-1].relative_to(repository.root), list[Worktree]()
    for entry in os.fsdecode(listed).split("\n\n"):
        lines = (line.partition(" ") for line in entry.split("\n"))
        fields = {key: value for key, _, value in lines}
        if "HEAD" in fields and os.path.isdir(root := Path(os.path.realpath(fields["worktree"]))):
            folder = root / below if (root / below).is_dir() else root
            found.append(Worktree(root, folder, fields.get("branch", "").split("/", 2)[-1]))
    return found


def find_worktree(start: Path, name: str) -> Worktree | None:
    """By its branch, or else by its folder's name."""
    trees = worktrees(start)
    by_folder = (tree for tree in trees if tree.root.name == name)
    return next((tree for tree in trees if tree.branch == name), next(by_folder, None))


def add_worktree(start: Path, name: str) -> Worktree:
    """On the branch `name`, which starts at HEAD unless it exists here or on a remote.

    It lies beside the repository, where no search, test run or checkpoint of that one meets it.
    """
    if not worktrees(start):
        raise SaysoError(f"A worktree needs a git repository, and {start} is not in one.")
    git, main = Git(start, dict(os.environ)), Repository.around(start).main
    if name.startswith(("-", "@")) or git.run("check-ref-format", "--branch", name).status:
        raise SaysoError(f"{name!r} cannot name a branch. Try something like fix-login.")
    if git.run("rev-parse", "--quiet", "--verify", "HEAD").status:
        raise SaysoError("A worktree starts from a commit, and this repository has none yet.")
    root = main.with_name(f"{main.name}.worktrees") / name.replace("/", "-")
    if os.path.lexists(root):
        raise SaysoError(f"{root} is in the way. Move it, or choose another name.")
    # If its folder was deleted by hand, git would go on holding the branch for it.
    git.run("worktree", "remove", str(root))
    is_local = git.text("for-each-ref", f"refs/heads/{name}")
    exists = is_local or git.text("for-each-ref", f"refs/remotes/*/{name}")
    git.output("worktree", "add", *((str(root), name) if exists else ("-b", name, str(root))))
    made = next(tree for tree in worktrees(start) if tree.root == root.resolve())
    return replace(made, has_new_branch=not is_local)


def take_back_worktree(start: Path, made: Worktree) -> bool:
    """Whether it has gone. Nothing is forced, so git keeps a worktree or a branch with work."""
    git = Git(start, dict(os.environ))
    if git.run("worktree", "remove", str(made.root)).status:
        return False
    if made.has_new_branch:
        git.run("branch", "--delete", made.branch)
    with suppress(OSError):
        made.root.parent.rmdir()
    return True
