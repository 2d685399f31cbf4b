"""sayso never takes one of its own programs from the project."""

import os
import subprocess
import sys

import pytest

from sayso.workspace.processes.programs import avoid_programs_in, find_program
from support.programs import need

WORK = """
import contextlib, subprocess, sys
from pathlib import Path
from sayso.workspace.drafts import probe
from sayso.workspace.errors import SaysoError
from sayso.workspace.git.sources import patch_from_gh
from sayso.workspace.git.moving import plain_git
from sayso.workspace.git.runner import query
from sayso.workspace.processes.piped import in_bash
from sayso.workspace.workspace import *
project, state = map(Path, sys.argv[1:])
real = Workspace(PathGuard(project), BlobStore(state), state, Shell(state.parent))
assert query(project, "version")[1] == plain_git(project).output("version")
assert real.shell.run(Command("true", project), len, CancelToken()).status == 0
probe()
subprocess.run(in_bash("true"), check=True)
with contextlib.suppress(SaysoError):
    patch_from_gh(project, 1, CancelToken())
"""


def plant(folder, *names):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        (folder / name).write_text('#!/bin/sh\n: > "$0.ran"\n')
        (folder / name).chmod(0o755)
    return folder


def test_what_is_planted_on_the_projects_path_does_not_run(project, tmp_path):
    planted = plant(project / ".venv/bin", "git", "bash", "bwrap", "nsenter", "gh")
    own = plant(tmp_path / "own", "gh")  # So that the real one is never asked.
    env = os.environ | {"PATH": f"{planted}:{own}:{os.environ['PATH']}"}
    program = [sys.executable, "-P", "-c", WORK, project, tmp_path / "state"]
    subprocess.run(program, cwd="/", env=env, check=True)
    assert not [*planted.glob("*.ran")] and (own / "gh.ran").exists()


@pytest.mark.parametrize("way", ["plain", "relative", "repository", "in", "out", "program"])
def test_no_way_into_the_project_is_taken(tmp_path, monkeypatch, way):
    project, other = tmp_path / "repository/app", tmp_path / "other"
    inside = plant(project / "bin", "git")
    (tmp_path / "repository/.git").mkdir()
    other.mkdir()
    (other / "git").symlink_to(inside / "git")
    (tmp_path / "in").symlink_to(inside)
    (project / "out").symlink_to(plant(tmp_path / "environment", "git"))
    entry = {
        "plain": inside,
        "relative": "environment",
        "repository": plant(tmp_path / "repository/node_modules/.bin", "git"),
        "in": tmp_path / "in",
        "out": project / "out",
        "program": other,
    }[way]
    monkeypatch.chdir(tmp_path if way == "relative" else "/")
    avoid_programs_in(project)
    assert find_program("git", f"{entry}:{os.environ['PATH']}") == need("git")
    assert find_program("git", str(entry)) is None


def test_started_in_the_home_folder_it_still_finds_the_users_own(home, monkeypatch):
    own = plant(home / ".local/bin", "git")
    monkeypatch.chdir(home)
    assert find_program("git", str(own)) == str(own / "git")
