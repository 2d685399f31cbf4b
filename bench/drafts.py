"""What a draft costs: python bench/drafts.py TREE...

Each tree is only read. Give a small and a large one to see that collecting follows the changes.
"""

import argparse
import os
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from sayso.workspace.blobs import BlobStore
from sayso.workspace.cancel import CancelToken
from sayso.workspace.drafts import DraftStore, Grants, probe
from sayso.workspace.drafts.sandbox import BlockedPaths
from sayso.workspace.files.guard import DEFAULT_BLOCKED, PathGuard
from sayso.workspace.network.addresses import HostGate
from sayso.workspace.processes.command import Command
from sayso.workspace.processes.shell import Shell
from sayso.workspace.workspace import Workspace

TARGET_MS = 150
ROUNDS = 15
PACKAGE_FILES = 30_000
INSTALL = (
    "echo node_modules >> .gitignore; date > package.json; mkdir -p node_modules; cd node_modules;"
    f"all=$(seq {PACKAGE_FILES // 10}); mkdir $all; for n in $all; do for m in {{1..10}}; do "
    "printf '%4000s' $n-$m > $n/$m.js; done; done"
)


def cpu_seconds() -> float:
    whose = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    return sum(use.ru_utime + use.ru_stime for use in map(resource.getrusage, whose))


def measure(label: str, work: Callable[[], object], rounds: int = 1) -> float:
    walls, cpu = [], cpu_seconds()
    for _ in range(rounds):
        start = time.perf_counter()
        work()
        walls.append((time.perf_counter() - start) * 1000)
    wall, cpu = statistics.median(walls), (cpu_seconds() - cpu) * 1000 / rounds
    print(f"  {label:<34}{wall:8.0f} ms{cpu:8.0f} ms CPU")
    return wall


def extra_ms(tree: Path, state: Path) -> float:
    print(f"{tree}: {sum(not path.is_dir() for path in tree.rglob('*')):,} files")
    guard = PathGuard(tree, block_paths=DEFAULT_BLOCKED)
    real = Workspace(guard, BlobStore(state / "objects"), state, Shell(state))
    store = DraftStore(real)
    measure("make and discard a draft", lambda: store.create("bench").discard(), 5)
    measure("find blocked paths, once", BlockedPaths(guard).find)
    draft = store.create("bench")

    def drafted(line: str) -> None:
        proxy = Grants(hosts=HostGate((), print))  # A session gives one to every command.
        result = draft.workspace.run(
            Command(line, real.project, 900), len, print, CancelToken(), proxy
        )
        if result.status != 0:
            sys.exit(result.report)

    try:
        if not draft.workspace.confines:
            sys.exit(draft.warnings[0])
        drafted("true")  # The first command also finds the blocked paths.
        bare = partial(real.shell.run, Command("echo hi", real.project), len, CancelToken())
        plain = measure("plain command, with no checkpoint", bare, ROUNDS)
        extra = measure("drafted command", partial(drafted, "echo hi"), ROUNDS) - plain
        for count in (10, 100, 1000):
            drafted(f"mkdir -p drafted; for n in $(seq {count}); do echo $n > drafted/$n; done")
            collect = partial(draft.collect, ignored=True)  # Whatever the tree ignores.
            measure(f"collect {len(collect().changeset):,} changes", collect, 3)
        drafted(INSTALL)
        measure("drafted command, after an install", partial(drafted, "echo hi"), 5)
    finally:
        draft.discard()
    print(f"  A drafted command costs {extra:.0f} ms more. The target is {TARGET_MS}.")
    return extra


def keep_packages(folder: Path) -> None:
    print(f"An install of {PACKAGE_FILES:,} files")
    (project := folder / "project").mkdir()
    real = Workspace(PathGuard(project), BlobStore(folder / "objects"), folder, Shell(folder))
    with DraftStore(real).create("bench") as draft:
        draft.workspace.run(Command(INSTALL, real.project, 900), len, print, CancelToken())
        measure("collect", draft.collect)
        found, installed = [], [str(real.project / "node_modules")]
        measure("read them", lambda: found.append(draft.packages(installed, PACKAGE_FILES * 2)))
        measure("keep them", lambda: real.apply(found[0]))
        measure("discard the draft", draft.discard)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trees", nargs="*", type=Path)
    trees = parser.parse_args().trees
    if not probe().confines:
        sys.exit(f"{probe().why} {probe().remedy}")
    with tempfile.TemporaryDirectory() as state:
        extra = [extra_ms(tree, Path(state)) for tree in trees]
        keep_packages(Path(state).resolve())
    print(f"The load is {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores.")
    sys.exit(max(extra, default=0) > TARGET_MS)


if __name__ == "__main__":
    main()
