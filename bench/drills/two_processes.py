"""Two sayso processes work in one project at once, and must lose nothing of each other's.

    python bench/drills/two_processes.py [--rounds 50] [--seed 1] [SCENE…]

Each round starts both together, with seeded pauses between their operations. Every step must be
there at the end, exactly once. The only one that may be refused is opening a session that is open.
"""

import argparse
import multiprocessing
import os
import random
import re
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from activities import STORES, keep_draft, make_draft, revert
from stage import OPERATIONS, Stage, call, forked, start, turn

from sayso.agent import events
from sayso.agent.log.session import Session, SessionBusy, read_events
from sayso.agent.review.undo import plan_undo
from sayso.session.stored import session_paths
from sayso.workspace.checkpoints import pruning
from sayso.workspace.drafts.layer import remove_tree
from sayso.workspace.errors import SaysoError
from sayso.workspace.folders import sessions_folder

SIDES = ("left", "right")
COUNTS = "{done} steps done, {refused} refused, {faults} faults"


def shared_text(rounds, marked=()):
    """Each step has a line of its own, far enough from the others to merge."""
    names = (f"{side}{number}" for number in range(rounds) for side in SIDES)
    lines = (f"{name} {'done' if name in marked else 'open'}\n" for name in names)
    return "".join(f"{line}above {n}\nbelow {n}\n" for n, line in enumerate(lines))


def furnish(project, rounds):
    (project / "shared.txt").write_text(shared_text(rounds))
    for number in range(rounds):
        (project / f"left{number}.old").write_text(f"left{number}")


def mark(runtime, name):
    edit = call("edit_file", path="shared.txt", old_text=f"{name} open", new_text=f"{name} done")
    turn(runtime, edit)


def undo(runtime):
    plan = plan_undo(runtime.session.events, runtime.project, runtime.workspace.blobs)
    assert plan and not plan.conflicts, f"cannot be undone: {plan and plan.conflicts}"
    revert(lambda *_: plan)(runtime)


def marks(stage):
    lines = (stage.project / "shared.txt").read_text().splitlines()
    return [line.split()[0] for line in lines if line.endswith(" done")]


def mark_or_undo(runtime, name):
    """One side takes back each of its edits, which must leave the other's."""
    mark(runtime, name)
    if name.startswith("left"):
        undo(runtime)
        return "undone"
    return None


def mark_or_run(runtime, name):
    """One side runs a command and undoes it, while the other edits."""
    if name.startswith("right"):
        return mark(runtime, name)
    turn(runtime, call("exec", command="echo ran > ran; sleep 0.05"))
    undo(runtime)
    assert not (runtime.project / "ran").exists(), "the command was not undone"
    return "undone"


def draft_and_keep(runtime, name):
    with runtime.drafts.create(name, runtime.session.id) as draft:
        files = draft.workspace.files()
        path = files.resolve("shared.txt", write=True)
        text = files.read(path).decode().replace(f"{name} open", f"{name} done")
        files.write(path, text.encode())
        draft.workspace.apply(files.staged())
    keep_draft(runtime, draft.id)


def keep_the_same_draft(runtime, name):
    """Both reach for whichever drafts wait."""
    make_draft(runtime, f"echo {name} > {name}.kept")
    for record in runtime.drafts.waiting():
        try:
            keep_draft(runtime, record.id)
        except SaysoError as error:
            assert "in use" in str(error) or "There is no draft" in str(error), error


def kept(stage):
    with stage.session() as runtime:
        for record in runtime.drafts.waiting():
            keep_draft(runtime, record.id)
    return [line for path in stage.project.glob("*.kept") for line in path.read_text().split()]


def run_or_prune(runtime, name):
    """One side prunes every copy that it may, while the other needs them to undo a command."""
    blobs, path = runtime.workspace.blobs, runtime.project / f"{name}.old"
    if name.startswith("right"):
        for _ in range(10):
            pruning.prune(blobs, keep=())
            time.sleep(0.005)
        return "undone"
    for copy in blobs.folder.glob("??/*"):  # A month has passed since this side's last command.
        with suppress(FileNotFoundError):
            os.utime(copy, (0, 0))
    time.sleep(0.01)
    turn(runtime, call("exec", command=f"echo changed > {path.name}"))
    undo(runtime)
    assert path.read_text() == name, "the command was not undone"
    return "undone"


def take_turns(runtime, name):
    """Both reach for one session, which only one may have at a time."""
    path = sessions_folder(runtime.project) / "shared.jsonl"
    with closing(Session.open(path, runtime.project)) as session:
        session.emit(events.PromptSubmitted(name))
        session.ensure_stored()


def prompts(stage):
    return [e.text for e in read_events(sessions_folder(stage.project) / "shared.jsonl")]


def last_words(read):
    return lambda stage: [re.findall(r"\w+", entry)[-1] for entry in read(stage)]


SCENES = {
    "edits": (mark, marks),
    "undo": (mark_or_undo, marks),
    "commands": (mark_or_run, marks),
    "drafts": (draft_and_keep, marks),
    "one-draft": (keep_the_same_draft, kept),
    "pruning": (run_or_prune, marks),
    "sessions": (take_turns, prompts),
    **{name: (add, last_words(read)) for name, (add, read) in STORES.items()},
}
"""For each, one step by its name, and how to read the names of the steps that are in effect."""


def play(root, step, side, rounds, seed, together):
    chance, outcomes = random.Random(f"{seed} {side}"), {}

    def dawdle(event, _):
        if event.startswith(OPERATIONS) and chance.random() < 0.05:
            time.sleep(chance.random() / 200)

    sys.addaudithook(dawdle)
    stage = Stage(root)
    try:
        with stage.session(sessions_folder(stage.project) / f"{side}.jsonl") as runtime:
            for name in (f"{side}{number}" for number in range(rounds)):
                together.wait()
                try:
                    outcomes[name] = "undone" if step(runtime, name) == "undone" else "done"
                except SaysoError as error:
                    outcomes[name] = error
    except BaseException:
        together.abort()
        raise
    return outcomes


def judge(root, read, rounds, outcomes):
    stage, faults = Stage(root), []
    found, done = Counter(read(stage)), Counter(n for n, how in outcomes.items() if how == "done")
    faults += [f"lost: {name}" for name in done - found]
    faults += [f"there, though undone, refused or there already: {name}" for name in found - done]
    if (stage.project / "shared.txt").read_text() != shared_text(rounds, marks(stage)):
        faults.append("the shared file is damaged")
    faults += [f"left in the project: {path.name}" for path in stage.project.glob(".sayso-*")]
    faults += [f"damaged: {p}" for p in session_paths(stage.project) if None in read_events(p)]
    refusals = [error for error in outcomes.values() if isinstance(error, SaysoError)]
    return faults + [f"refused: {e}" for e in refusals if not isinstance(e, SessionBusy)]


def drill(folder, names, rounds, seed):
    with Stage(folder / "warm").session() as runtime:  # So that the forks have little to import.
        turn(runtime)
    total = Counter()
    for name in names:
        (step, read), root, together = SCENES[name], folder / name, multiprocessing.Barrier(2)
        furnish(Stage(root).project, rounds)
        parts = (partial(play, root, step, s, rounds, f"{seed} {name}", together) for s in SIDES)
        results = [wait() for _, wait in [start(part) for part in parts]]
        faults = [f"crashed: {result}" for result in results if not isinstance(result, dict)]
        outcomes = {} if faults else results[0] | results[1]
        faults = faults or forked(partial(judge, root, read, rounds, outcomes))
        for fault in (faults := faults if isinstance(faults, list) else [faults]):
            print(f"  {name}: {fault}")
        refused = sum(isinstance(outcome, SaysoError) for outcome in outcomes.values())
        tally = Counter(done=len(outcomes) - refused, refused=refused, faults=len(faults))
        total += tally
        print(f"{name:11} {COUNTS.format_map(tally)}", flush=True)
    print(COUNTS.format_map(total))
    return total["faults"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SCENE", help=", ".join(SCENES))
    parser.add_argument("--rounds", type=int, default=50, help="at most 50: a project has 100 jobs")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="two-processes-")).resolve()
    try:
        sys.exit(bool(drill(folder, given.names or [*SCENES], given.rounds, given.seed)))
    finally:
        remove_tree(folder)
