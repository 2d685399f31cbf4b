"""Finds the config files that bear on a folder, and loads them. Look-alikes get a warning."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...session.grants import Untrusted
from ...session.settings import Settings
from ...workspace.files.guard import HiddenPaths
from ...workspace.folders import PROJECT_CONFIG, config_file
from ...workspace.git.repository import Repository, is_foreign
from ..assistants.restrictions import restrict
from .files import read_config
from .overlay import ConfigFile, overlay_file
from .schema import all_settings, declared

_LIKE_CONFIG = re.compile(
    r"\.?(config|settings|permissions|sayso)([.-]local)?(\.(to?ml|ya?ml|jsonc?|ini|cfg|conf|txt))*",
    re.IGNORECASE,
)
# Looked up one by one, since listing a large folder would slow the start.
_MISPLACED = (
    *(f"{dot}sayso.{kind}" for dot in ("", ".") for kind in ("toml", "yaml", "yml", "json")),
    *(".saysorc", ".Sayso/config.toml", ".SAYSO/config.toml"),
)


@dataclass(frozen=True, slots=True)
class Config:
    """The loaded settings, with the files that were left out of them."""

    settings: Settings
    untrusted: tuple[Untrusted, ...] = ()
    unread: tuple[str, ...] = ()
    """A warning for each file or setting that may be meant to restrict, and does not."""

    @property
    def warnings(self) -> list[str]:
        return [*self.unread, *(file.warning() for file in self.untrusted)]


def load_config(project: Path) -> Config:
    values, unread = read_config(config_file()), list[str]()
    repository = Repository.around(project)
    files = list(find_configs(repository, unread))
    asked = [overlay_file(file, values, project, unread) for file in files]
    asked += (file for setting in declared().values() for file in setting.other_files(project))
    restrict(values, repository, unread)
    unread += HiddenPaths(repository.folders).problems
    settings = all_settings().model_validate(values)
    return Config(settings, tuple(filter(None, asked)), tuple(unread))


def load_and_warn(project: Path) -> Config:
    """For a command that opens no session. What is not read is said on stderr."""
    from ..terminal.progress import warn

    config = load_config(project)
    warn(config.unread)
    return config


def find_configs(repository: Repository, warnings: list[str]) -> Iterator[ConfigFile]:
    """The nearest last. The user's own file is not among them."""
    start, users = repository.folders[-1], config_file()
    warnings += _look_alikes(users)
    for folder in (*reversed(repository.root.parents), *repository.folders):
        path, way_up = folder / PROJECT_CONFIG, os.path.relpath(folder, start)
        inside = folder in repository.folders
        if not inside and not os.path.lexists(path.parent):
            continue
        # With SAYSO_HOME at ~/.sayso, the home folder's "project" config is the user's own.
        if os.path.realpath(path) == os.path.realpath(users):
            continue
        # A worktree that lies within the main one has its own copy of that one's files.
        if not inside and folder.is_relative_to(repository.main):
            continue
        if not inside and is_foreign(path.parent, start):
            warnings.append(f"{path} is not read: its folder belongs to another user.")
            continue
        warnings += _look_alikes(path)
        for name in _MISPLACED if inside else ():
            if os.path.lexists(f"{folder}/{name}") and not _is_same(folder / name, path):
                warnings.append(_not_read(folder / name, path))
        if inside and repository.main != repository.root and not os.path.lexists(path):
            # A file that git does not track is missing from a new worktree.
            yield ConfigFile(repository.in_main(folder) / PROJECT_CONFIG, way_up, may_grant=False)
        else:
            yield ConfigFile(path, way_up, inside)


def _look_alikes(path: Path) -> Iterator[str]:
    for link in (path.parent, path):
        if os.path.islink(link) and not os.path.exists(link):
            yield f"{link} is not read: it is a link to {os.readlink(link)}, which is missing."
    try:
        names = sorted(os.listdir(path.parent))
    except NotADirectoryError:
        yield _not_read(path.parent, path)
    except OSError:
        return  # There is no such folder, or reading the file will say what is wrong.
    else:
        for name in filter(_LIKE_CONFIG.fullmatch, names):
            if name != path.name and not _is_same(path.parent / name, path):
                yield _not_read(path.parent / name, path)


def _is_same(other: Path, path: Path) -> bool:
    """On a disk that ignores letter case, or through a link, another name is read after all."""
    return os.path.exists(other) and os.path.exists(path) and other.samefile(path)


def _not_read(other: Path, path: Path) -> str:
    return f"{other} is not read, so nothing in it holds. Settings go in {path}, as TOML."
