"""All that sayso writes, as activities that the drills disturb."""

import os
import stat
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from stage import Stage, call, turn

from sayso.agent import events
from sayso.agent.drafting.mode import DraftMode
from sayso.agent.review.undo import net_changes, plan_redo, plan_undo
from sayso.app.config.files import change_config, read_config
from sayso.app.tui.presenters.recall import PromptHistory
from sayso.app.waiting_drafts import settle
from sayso.session import secrets
from sayso.session.grants import GrantStore
from sayso.tools.schedules.job import Job, JobPermissions, Timing
from sayso.tools.schedules.store import JobStore
from sayso.tools.vault.store import open_vault
from sayso.workspace.cancel import CancelToken
from sayso.workspace.changeset import File
from sayso.workspace.checkpoints import manifest
from sayso.workspace.errors import SaysoError
from sayso.workspace.folders import config_file, project_state, state_folder
from sayso.workspace.masking import Secret
from sayso.workspace.processes.command import Command

EDITED = ("a.txt", "b.txt", "linked.txt")
FILES = {name: f"{name} old\n" + "line\n" * 2000 for name in (*EDITED, "doomed.txt")}
COMMAND = call("exec", command="sleep 600 >/dev/null 2>&1 & echo ran >> ran && sleep 0.03")
WRITES = (
    *(call("edit_file", path=name, old_text="old\n", new_text="old\nnew\n") for name in EDITED),
    call("write_file", path="new/deep/c.txt", content="made\n"),
    call("delete_file", path="doomed.txt"),
)


def edit(runtime):
    turn(runtime, *WRITES)


def revert(planner):
    def act(runtime):
        plan = planner(runtime.session.events, runtime.project, runtime.workspace.blobs)
        runtime.reverter(CancelToken()).carry_out(plan)

    return act


def make_draft(runtime, line="echo drafted >> a.txt; mkdir new; echo drafted > new/c.txt"):
    with runtime.drafts.create("A draft", runtime.session.id) as made:
        ran = made.workspace.run(Command(line, runtime.project), len, len, CancelToken())
        assert ran.status == 0, ran.report


def save_by_hand(runtime):
    with open(runtime.project / "a.txt", "a") as file:
        file.write("the user's\n")


def accept_draft(runtime, id=None):
    """As `sayso review accept` does, from outside the draft's session."""
    runtime.session.close()
    drafts = runtime.drafts
    settle(drafts, drafts.find(id), None, CancelToken())


def keep_draft(runtime, id=None):
    """As `/review` does."""
    mode = next(hook for hook in runtime.agent.hooks if isinstance(hook, DraftMode))
    decision = mode.review(runtime.agent, mode.drafts.find(id).id, CancelToken())
    if decision.kind not in ("kept", "empty"):
        raise SaysoError(decision.summary)


def work_in_a_draft(runtime):
    """A whole turn in `draft` mode: edits, a command that leaves a process, and the review."""
    runtime.policy.mode = "draft"
    turn(runtime, *WRITES, COMMAND)
    if runtime.drafts.waiting():
        notices = (e for e in runtime.session.events if isinstance(e, events.NoticeRaised))
        raise SaysoError(" ".join(notice.text for notice in notices))


def attach(runtime, name):
    turn(runtime, call("attach", path={"first": "a.txt", "second": "b.txt"}[name]))


def attached(stage):
    return [Path(event.copy).read_text() for event in stage.logged(events.FileAttached)]


def scan(runtime, name):
    (runtime.project / f"{name}.scanned").touch()
    with runtime.workspace.checkpoints.watching(CancelToken()):
        pass


def add_job(runtime, name):
    job = Job(name, name, "Go.", Timing("UTC", every_seconds=3600), JobPermissions(), 4e9)
    JobStore(runtime.workspace.state).change(name, lambda _: job)


def add_setting(_, name):
    def change(document):
        document.setdefault("permissions", {}).setdefault("deny", []).append(f"exec({name})")

    change_config(config_file(), change)


def texts(folder, pattern="*"):
    found = sorted(folder.rglob(pattern))
    return {str(p.relative_to(folder)): p.is_file() and p.read_text() for p in found}


def notes(folder):
    """Without their front matter, which has the time."""
    return [text.split("---")[-1].strip() for text in texts(folder, "*.md").values()]


def picture(stage):
    """The project's files with their modes, and the other name of the one that has two."""
    paths = [*stage.project.rglob("*"), stage.project.with_name("link")]
    return {
        os.path.relpath(p, stage.project): (
            stat.filemode(p.lstat().st_mode),
            p.is_file() and p.read_text(),
        )
        for p in paths
    }


def scanned(stage):
    (file,) = project_state(stage.project).glob("manifest-*")
    listings = manifest.load(file).listings.values()
    return sorted(name for listing in listings for name in listing.names if "scanned" in name)


STORES = {
    "config": (add_setting, lambda _: read_config(config_file())["permissions"]["deny"]),
    "grants": (
        lambda r, name: GrantStore(r.project).add_rule(f"exec({name})"),
        lambda s: GrantStore(s.project).read().allow,
    ),
    "keys": (
        lambda _, name: secrets.store_secret(name, Secret(f"key-{name}")),
        lambda _: [
            secrets.read_secret(n).reveal() for n in secrets.secret_names() if n != "vault key"
        ],
    ),
    "vault": (
        lambda _, name: open_vault().set(name, f"value-of-{name}"),
        lambda _: [*open_vault().values().values()],
    ),
    "memory": (
        lambda r, name: turn(r, call("memory", action="put", key=name, content=name)),
        lambda s: notes(project_state(s.project) / "memory"),
    ),
    "kb": (
        lambda r, name: turn(r, call("kb", action="store", topic="t", title=name, content=name)),
        lambda _: notes(state_folder() / "kb"),
    ),
    "jobs": (add_job, lambda s: [job.name for job in JobStore(project_state(s.project)).jobs()]),
    "history": (
        lambda r, name: PromptHistory(r.project).add(name),
        lambda s: PromptHistory(s.project).read(),
    ),
}
"""For each store, how to add an entry by name, and how to read them all."""


def the_log_knows_the_files(stage, runtime):
    """Undo works from the log, so the log must account for the files exactly."""
    expected, blobs = dict(FILES), runtime.workspace.blobs
    for change in net_changes(stage.logged()):
        if Path(change.path).is_relative_to(stage.project):
            name = os.path.relpath(change.path, stage.project)
            expected[name] = type(change.after) is File and blobs.get(change.after.blob).decode()
    found = texts(stage.project)
    wrong = [n for n in {*found, *expected} if found.get(n, False) != expected.get(n, False)]
    if wrong := [name for name in wrong if not name.endswith(".scanned")]:
        yield f"the log is wrong about {sorted(wrong)}"


def nothing_is_kept_twice(stage, runtime):
    """A draft may outlast its own keeping, and must then offer nothing."""
    files = texts(stage.project)
    if "new/c.txt" in files and runtime.drafts.waiting():
        keep_draft(runtime)
        if texts(stage.project) != files:
            yield "a draft was kept twice"


def drafts_hold_the_work(stage, runtime):
    """Each opens, with all of the edits or none, and with whatever the model was told is done."""
    drafts, edited = runtime.drafts, {*EDITED, "new", "new/deep", "new/deep/c.txt", "doomed.txt"}
    done = sum(not (e.is_error or e.trouble) for e in stage.logged(events.CallFinished))
    held = set(texts(stage.project).items()) ^ set(FILES.items())
    names = {name for name, _ in held}
    for record in drafts.waiting():
        with drafts.open(record.id) as draft:
            changes = draft.collect().changeset
            names = {os.path.relpath(change.path, stage.project) for change in changes}
            if any(ran.is_running for ran in draft.record.commands):
                yield "a draft says that its command still runs"
            draft.discard()
    if names - {"ran"} not in (set(), edited):
        yield f"a draft has half of a Changeset: {sorted(names)}"
    if (done and not names) or (done > len(WRITES) and "ran" not in names):
        yield "finished work is neither in a draft nor in the project"


@dataclass(frozen=True)
class Activity:
    act: Callable
    first: tuple[Callable, ...] = ()
    look: Callable = picture
    """What must be as before the activity, or as after it."""
    checks: tuple[Callable, ...] = (the_log_knows_the_files,)
    weight: int = 3
    """Its share of the kills."""
    backend: str = "auto"
    is_cache: bool = False
    """So it may fail without a word."""

    def stage(self, root):
        return Stage(root, self.backend)

    def prepare(self, root):
        stage = self.stage(root)
        for name, text in FILES.items():
            (stage.project / name).write_text(text)
        (stage.project / "b.txt").chmod(0o750)
        (link := stage.project.with_name("link")).unlink(missing_ok=True)
        os.link(stage.project / "linked.txt", link)  # So that it is rewritten in place.
        with stage.session() as runtime:
            for step in (turn, *self.first):
                step(runtime)
        return stage


def storing(add, look, **more):
    first = (lambda r: add(r, "first"),)
    return Activity(lambda r: add(r, "second"), first, look, weight=1, **more)


def count_of(kind):
    return lambda stage: len(stage.logged(kind))


def with_text(stage):
    """A shell makes a file before it writes to it, so an empty one is the command's own doing."""
    return {name: text for name, text in texts(stage.project).items() if text}


_KEEPING = (the_log_knows_the_files, nothing_is_kept_twice)
_DRAFTING = (the_log_knows_the_files, drafts_hold_the_work)
ACTIVITIES = {
    "streaming": Activity(turn, (), count_of(events.ReplyReceived), weight=2),
    "applying": Activity(edit, weight=5),
    # What a command changes is known only once it ends, so the log cannot know after a kill.
    "command": Activity(lambda r: turn(r, COMMAND), (), with_text, checks=()),
    "undoing": Activity(revert(plan_undo), (edit,), weight=4),
    "merging": Activity(revert(plan_undo), (edit, save_by_hand), checks=(), weight=2),
    "redoing": Activity(revert(plan_redo), (edit, revert(plan_undo))),
    "overlay": Activity(work_in_a_draft, checks=_DRAFTING, weight=5),
    "copy": Activity(work_in_a_draft, checks=_DRAFTING, backend="copy"),
    "keeping": Activity(keep_draft, (make_draft,), checks=_KEEPING),
    "accepting": Activity(accept_draft, (make_draft,), checks=_KEEPING),
    "compacting": Activity(
        lambda r: r.agent.compactor.compact_now("", CancelToken()),
        (edit, turn),
        count_of(events.HistoryCompacted),
        weight=2,
    ),
    **{name: storing(*store) for name, store in STORES.items()},
    "attachments": storing(attach, attached),
    "manifest": storing(scan, scanned, is_cache=True),
}
