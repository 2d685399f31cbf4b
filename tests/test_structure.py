"""The shape of the source: no import circle, and no folder too long to read."""

import graphlib
import subprocess
import sys
from collections import Counter
from pathlib import Path

import grimp
import pytest

FOLDERS = ["agent", "app", "providers", "sdk", "session", "themes", "tools", "widgets", "workspace"]
MAX_ENTRIES = 20


@pytest.fixture(scope="module")
def imports():
    """By module, what it imports: in functions and under TYPE_CHECKING too."""
    graph = grimp.build_graph(*(f"sayso.{folder}" for folder in FOLDERS), cache_dir=None)
    return {name: graph.find_modules_directly_imported_by(name) - {name} for name in graph.modules}


def test_no_modules_import_each_other_in_a_circle(imports):
    assert "sayso.session.opening" in imports["sayso.session.controller"]
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" <- ".join(error.args[1]))


def test_the_tests_mirror_the_source():
    tests = Path(__file__).parent
    folders = {path.parent.relative_to(tests) for path in tests.glob("*/**/test_*.py")}
    strays = {str(folder) for folder in folders if not (tests.parent / folder).is_dir()}
    assert strays == {"drills", "formats"}


def test_a_folder_can_be_read_as_a_list(imports):
    entries = Counter(name.rpartition(".")[0] for name in imports)
    assert {folder: n for folder, n in entries.items() if n > MAX_ENTRIES} == {}


def test_the_source_can_be_imported_without_the_names_that_only_linux_has(imports):
    only_on_linux = {
        "socket": ["AF_NETLINK", "SOCK_CLOEXEC", "SOCK_NONBLOCK", "SO_PEERCRED"],
        "os": ["O_PATH", "O_TMPFILE", "getxattr", "memfd_create", "pidfd_open", "pipe2"],
    }
    confining = {f"sayso.workspace.drafts.landlock.{n}" for n in ("start", "broker", "seccomp")}
    code = f"""
for module, names in {only_on_linux}.items():
    for name in names:
        vars(__import__(module)).pop(name, None)
for module in {sorted(imports.keys() - confining - {"sayso.app.__main__"})}:
    try:
        __import__(module)
    except ModuleNotFoundError:  # It needs an extra.
        pass
"""
    subprocess.run([sys.executable, "-c", code], check=True)
