"""How soon `@` completes in a large tree.

Run it as `python bench/completion.py [FOLDER]`. Without a folder it makes one of 50,000 files.
Each search's figure is the best of five runs.
"""

import random
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

from sayso.app.tui.presenters.completion import index_files
from sayso.workspace.blobs import BlobStore
from sayso.workspace.cancel import CancelToken
from sayso.workspace.files.guard import DEFAULT_BLOCKED, PathGuard
from sayso.workspace.files.staging import Files
from sayso.workspace.files.tree import Tree

FILES = 50_000
WORDS = ("core", "sched", "net", "driver", "page", "alloc", "socket", "main", "util", "inode")
QUERIES = ("", "c", "core", "sched/core", "schedcore", "pgealoc", "nothing-like-this")


def fill(project):
    chance = random.Random(0)
    for number in range(FILES):
        folder = project.joinpath(*chance.choices(WORDS, k=chance.randint(1, 3)))
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{'_'.join(chance.choices(WORDS, k=2))}{number}.c").touch()


def measure(project, scratch):
    files = Files(Tree(), PathGuard(project, block_paths=DEFAULT_BLOCKED), BlobStore(scratch))
    started, reports = time.perf_counter(), []
    index = index_files(files, CancelToken(), lambda _: reports.append(time.perf_counter()))
    ended = time.perf_counter()
    print(f"{len(index.paths):,} files and folders listed in {ended - started:.2f} s")
    print(f"first suggestions after {([*reports, ended][0] - started) * 1000:.0f} ms")
    for query in QUERIES:
        search = partial(index.search, query, 50)
        seconds = min(timeit.repeat(search, number=1, repeat=5))
        print(f"{'@' + query:20}{seconds * 1000:6.1f} ms  {' '.join(search()[:1])}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(sys.argv[1] if sys.argv[1:] else f"{scratch}/project").resolve()
        if not sys.argv[1:]:
            fill(project)
        measure(project, Path(scratch) / "blobs")
