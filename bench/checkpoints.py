"""What a command's checkpoint costs beside `git status`: python bench/checkpoints.py REPOSITORY

The tree is only read. The store goes in a temporary folder beside it.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

from sayso.workspace.blobs import BlobStore
from sayso.workspace.cancel import CancelToken
from sayso.workspace.checkpoints import Checkpoints
from sayso.workspace.files.guard import DEFAULT_BLOCKED, PathGuard


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def session(tree: Path, store: Path, thinking: float = 0) -> Callable[[], tuple[float, float]]:
    """Each call checkpoints one command, and gives the seconds before it and after it.

    A turn starts its first scan at once, and the model takes `thinking` seconds to ask.
    """
    guard = PathGuard(tree, block_paths=DEFAULT_BLOCKED)
    checkpoints = Checkpoints(tree, BlobStore(store / "blobs"), store / "scans", guard)
    if thinking:
        checkpoints.look_ahead()
        time.sleep(thinking)

    def command() -> tuple[float, float]:
        start = time.perf_counter()
        with checkpoints.watching(CancelToken()) as watch:
            middle = time.perf_counter()
        end = time.perf_counter()
        if watch.changeset or watch.uncovered or watch.warnings:
            sys.exit(f"The tree changed or is not wholly covered: {watch}")
        for thread in threading.enumerate():  # Background work must not slow the next round.
            if thread.name == "copy":
                thread.join()
        return middle - start, end - middle

    return command


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=lambda name: Path(name).resolve())
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()

    def status() -> None:
        command = ["git", "--no-optional-locks", "status", "--porcelain"]
        subprocess.run(command, cwd=options.tree, check=True, capture_output=True)

    def first_wait(thinking: float) -> float:
        with tempfile.TemporaryDirectory(dir=options.tree.parent) as folder:
            return session(options.tree, Path(folder), thinking)()[0]

    rows = {
        f"The wait before the first command, asked for after {thinking} s": [
            (seconds(status), first_wait(thinking)) for _ in range(3)
        ]
        for thinking in (0, 3)
    }
    with tempfile.TemporaryDirectory(dir=options.tree.parent) as folder:
        command = session(options.tree, Path(folder))
        command()
        rows["Each later one"] = [(seconds(status), sum(command())) for _ in range(options.rounds)]
    for label, rounds in rows.items():
        git, ours = (statistics.median(column) for column in zip(*rounds, strict=True))
        print(f"{label}: {ours:.3f} s, {ours / git:.1f} times git status ({git:.3f} s)")


if __name__ == "__main__":
    main()
