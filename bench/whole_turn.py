"""One turn on the screen, in a one-file project and in a large one: python bench/whole_turn.py TREE

The turn adds a file to the tree, which is then undone.
"""

import sys
import tempfile
from pathlib import Path

from on_screen import PROSE, Screen, call, model, paced, reply

from support.repositories import committed

STEPS = {
    "grep": call("grep", pattern="kthread_create_worker"),
    "a write": call("write_file", path="whole_turn.txt", content="one\n"),
    "the first command": call("exec", command="echo two >> whole_turn.txt"),
    "the next command": call("exec", command="echo three >> whole_turn.txt"),
}


def script(server):
    first, *others = STEPS.values()
    server.script(
        paced(reply("Mark0\n\n", PROSE * 3, "Mark1", first), 0.02),
        *(reply(f"Mark{number}", step) for number, step in enumerate(others, 2)),
        f"Mark{len(STEPS) + 1}",
    )


def measure(tree, mode):
    with model(script) as flags, tempfile.TemporaryDirectory(dir=tree.parent) as folder:
        Path(folder, "project").symlink_to(tree)
        with Screen(folder, *flags, "--mode", mode) as screen:
            times = {"ready": screen.sees("commands")}  # The status line's hint.
            screen.type("go\r")
            for number, name in enumerate(["the first word", "the model writes", *STEPS]):
                times[name] = screen.sees(f"Mark{number}")
            if mode == "draft":
                times["the review"] = screen.sees("three")
                screen.pause(1)
                screen.type("y")
            screen.pause(3)
            memory, cpu = screen.memory(), sum(screen.process.cpu_times()[:4])
            screen.pause(5)
            idle = (sum(screen.process.cpu_times()[:4]) - cpu) * 20
            screen.type("/undo\r")
            screen.sees("whole_turn.txt")
            screen.pause(1)
            screen.type("y")
            screen.sees("Undone")
    ends = [0, *times.values()]
    steps = (f"{name} {ends[n + 1] - ends[n]:.2f}" for n, name in enumerate(times))
    print(f"{tree.name}, {mode}: {', '.join(steps)}; {memory}, {idle:.1f}% when idle", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        (toy := Path(scratch, "toy")).mkdir()
        (toy / "a.py").write_text("a = 1\n")
        trees = committed(toy), Path(sys.argv[1]).resolve()
        for mode in ("auto", "draft"):
            for tree in trees:
                measure(tree, mode)
