from contextlib import closing
from pathlib import Path

import pytest

from sayso.workspace.errors import SaysoError
from sayso.workspace.files import pathpattern
from sayso.workspace.files.guard import DEFAULT_BLOCKED, PathGuard
from support.harness import Harness, error_of


@pytest.mark.parametrize(
    ("entry", "blocked", "free"),
    [
        ("secret", "secret/a", "secrets/a"),
        ("secret", "SECRET", "a/secret"),
        ("caf\u00e9", "CAFE\u0301/a", "cafe/a"),
        ("**/.env", "a/b/.env", "a/.envrc"),
        ("**/.env", ".env", "env"),
        ("*.pem", "a/KEY.PEM", "a/pem"),
        ("config/*.key", "config/a.key", "config/a/b.key"),
        ("app/[id]", "app/[id]/a", "app/x/a"),
        ("*.[pP]em", "a/b.pem", "a/b.em"),
        ("**/CAF\u00c9?*.k", "a/cafe\u0301s.k", "a/cafes.k"),
        ("proj*", "a/projects", "a"),
    ],
)
def test_block_entries(project, entry, blocked, free):
    guard = PathGuard(project, block_paths=[entry])
    assert "is blocked" in guard.objection(project / blocked)
    assert guard.objection(project / free) is None


@pytest.mark.parametrize("glob", ["**/.env", "*.pem", ".env"])
def test_a_path_that_is_nothing_like_a_floating_pattern_is_not_matched_name_by_name(
    project, monkeypatch, glob
):
    monkeypatch.delattr(pathpattern, "fits")
    assert not pathpattern.BlockPattern([glob], project).matches(project / "src/a.py")


def test_a_lone_name_that_is_a_link_covers_its_target_too(project):
    (project / ".env").symlink_to("settings")
    pattern = pathpattern.BlockPattern([".env"], project)
    assert pattern.matches(project / "settings") and pattern.matches(project / "a/.env")


def test_keys_are_blocked_where_they_really_lie_even_if_allowed(project, home):
    (home / ".ssh").symlink_to(project / "dotfiles")
    guard = PathGuard(project, allow_paths=["~"], block_paths=DEFAULT_BLOCKED)
    for path in (
        project / "dotfiles/id",
        home.resolve() / ".aws/a",
        Path("/proc/7/task/8/environ"),
    ):
        with pytest.raises(SaysoError, match="is blocked"):
            guard.check(path)
    guard.check(Path("/proc/7/status"))


def test_restriction_admits_the_project_allowed_paths_and_reads_of_scratch(project):
    near = project.parent
    guard = PathGuard(
        project,
        restrict_to_workspace=True,
        allow_paths=["../lib", "../notes/*.md"],
        scratch=near / "scratch",
    )
    for name in ("project/a", "lib/a/b", "notes/a.md", "scratch/a"):
        assert guard.objection(near / name) is None
    for name in ("project2/a", "notes/a.txt", "scratch/a"):
        assert "outside the project" in guard.objection(near / name, write=True)


def test_another_letter_case_is_inside_only_if_the_disk_says_so(project):
    other = project.with_name("PROJECT")
    guard = PathGuard(project, restrict_to_workspace=True)
    assert (guard.objection(other / "a") is None) == other.exists()
    if not other.exists():
        other.symlink_to(project)  # As a disk that ignores case would have it.
    assert guard.objection(other / "a") is None


def test_an_empty_entry_is_an_error(project):
    with pytest.raises(SaysoError, match="block_paths"):
        PathGuard(project, block_paths=[""])


@pytest.mark.parametrize("name", ["loop/../leak", "gone/../loop/../leak", "round"])
def test_a_loop_of_links_does_not_hide_a_link_to_a_blocked_file(project, name):
    (project / "secret").write_text("hidden words")
    for link, target in {"loop": "loop", "leak": "secret", "round": "loop/../leak"}.items():
        (project / link).symlink_to(target)
    with closing(Harness(project, guard=PathGuard(project, block_paths=["secret"]))) as harness:
        assert "symbolic links" in error_of(harness.call("read_file", path=name))
        assert "hidden words" not in harness.call("grep", pattern="hidden", path=name).text
        assert harness.call("glob", pattern="*").text.split() == ["loop", "round"]
