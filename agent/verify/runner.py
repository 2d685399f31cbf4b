"""Runs one verify command in a throwaway draft that holds given files."""

import os
import sys
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path

from ...workspace.blobs import BlobStore
from ...workspace.cancel import CancelToken
from ...workspace.changeset import Entry, File, Folder, Link
from ...workspace.drafts import Grants
from ...workspace.drafts.draft_workspace import name_in
from ...workspace.drafts.layer import DraftTree, Lookup, folders_above, remove_tree
from ...workspace.drafts.sandbox import editable_install
from ...workspace.errors import Refused, SaysoError, explain
from ...workspace.files.tree import stamp_of
from ...workspace.files.walk import Walk
from ...workspace.git.repository import Repository
from ...workspace.network.addresses import Endpoint, HostGate
from ...workspace.processes.command import Command, CommandResult
from ...workspace.processes.environment import child_environment, looks_secret
from ...workspace.processes.shell import Launch
from ..drafting.manager import DraftManager
from ..policy import Policy
from ..policy.rules import NETWORK
from ..review.requests import Action
from .evidence import RunResult, failures_in
from .subject import Entries, Stamps, Subject

MAX_OUTPUT_CHARS = 200_000
_FROM_ROOT = "{} is outside this folder, and was left as it is. Run this from the repository's root"


class Runner:
    def __init__(
        self, drafts: DraftManager, policy: Policy, agreed_hosts: Collection[str], seconds: float
    ) -> None:
        self._drafts = drafts
        self._real = drafts.real
        self._policy = policy
        self._agreed_hosts = agreed_hosts
        self._seconds = seconds
        self._stamps: Stamps = {}

    def stamps(self, cancel: CancelToken) -> Stamps:
        """A file that has not changed meets no rule again, and shares its entry with the last
        answer: each kept result holds one of these."""
        prefix, known = os.path.join(self._real.project, ""), self._stamps
        stamps: Stamps = {}

        def is_news(name: str) -> bool:
            path = sys.intern(prefix + name)
            if path in known and known[path] == stamp_of(path, follow_links=False):
                stamps[path] = known[path]
            return path not in stamps

        for path in self._shown(cancel, is_news):
            if now := stamp_of(path, follow_links=False):
                stamps[sys.intern(path)] = now
        self._stamps = known if stamps == known else stamps
        return self._stamps

    def _shown(self, cancel: CancelToken, wanted: Callable[[str], bool] = bool) -> Iterator[str]:
        walk = Walk(self._real.files(), cancel)
        return (str(found.path) for found in walk.below(self._real.project, wanted))

    def run(
        self, line: str, entries: Entries, subject: Subject, cancel: CancelToken, *, may_stray: bool
    ) -> RunResult:
        """`may_stray` says that the user has agreed to a run which nothing confines."""
        command = Command(line, self._real.project, self._seconds)
        try:
            decision = self._policy.judge_command("exec", command, confined=True)
            if decision.kind == "deny":
                raise Refused(decision.reason)
            if subject.obstacle:
                raise SaysoError(subject.obstacle)
            entries, inexact = subject.as_files(entries) if subject.as_files else (entries, "")
            with self._drafts.throwaway() as layer:
                if not (layer.confines or may_stray):
                    raise SaysoError("Nothing can confine it in this project.")
                if unlaid := _lay(layer.tree, subject.blobs, entries):
                    inexact = inexact or _FROM_ROOT.format(
                        os.path.relpath(unlaid[0], command.folder)
                    )
                inexact = subject.doubt or inexact
                grants = self._strangers_grants() if subject.is_strangers else self._own_grants()
                confined = layer.launcher(grants, lambda: not layer.tree.closed)

                def launch(argv: list[str], cwd: Path, env: dict[str, str]) -> Launch:
                    if subject.is_strangers:
                        hidden = self._real.shell.secrets
                        env = {k: v for k, v in env.items() if not (looks_secret(k) or k in hidden)}
                    return confined(argv, cwd, env)

                with closing(self._real.shell.beside(MAX_OUTPUT_CHARS)) as shell:
                    result = shell.run(command, lambda _: None, cancel, launch)
                doubt = inexact or self._doubt(line, is_elsewhere=layer.snapshot is not None)
        except (SaysoError, OSError) as error:
            return RunResult("could not start", explain(error))
        refusals = grants.hosts.take_notes() if grants.hosts else []
        judged = self._judge(result, "\n".join([result.report, *refusals]), doubt)
        if refusals and judged.outcome == "failed" and not judged.failures:
            return RunResult("could not start", refusals[0], judged.output)
        if inexact and judged.outcome == "failed":
            return RunResult("unsure", f"it failed, but {inexact}", judged.output)
        return judged

    def _judge(self, result: CommandResult, output: str, doubt: str) -> RunResult:
        if result.status is None:
            return RunResult("timed out", f"after {self._seconds:g} s", output)
        statuses = {result.status, *(f.status for f in result.failures if not f.handled)}
        if statuses & {126, 127}:
            return RunResult("could not start", "a program is missing or cannot be run", output)
        failures = failures_in(output)
        # `|| true` must not make a pass of a run that names failed tests.
        if result.status or result.failed or (failures and result.failures):
            return RunResult("failed", "", output, failures)
        return RunResult("unsure" if doubt else "passed", doubt, output)

    def _doubt(self, line: str, *, is_elsewhere: bool) -> str:
        """Why the command may have tested other files than the draft's."""
        project, env = self._real.project, child_environment()
        if is_elsewhere and str(project) in line:
            return "it names the real project's folder"
        link = editable_install(project, env)
        if is_elsewhere and link:
            return f"{link} leads to the real files"
        main = Repository.around(project).in_main(project)
        if main != project and not link and (link := editable_install(main, env)):
            return f"{link} leads to another worktree"
        return ""

    def _own_grants(self) -> Grants:
        gate = HostGate(self._drafts.settings.allow_hosts, self._admit)
        return self._drafts.granted() | Grants(hosts=gate)

    def _admit(self, endpoint: Endpoint, is_listed: bool) -> None:
        """Nobody is asked: the user is in the middle of a review."""
        decision = self._policy.judge_action(NETWORK, Action("", "", endpoint.host)).kind
        is_known = is_listed or endpoint.host in self._agreed_hosts
        if decision == "deny" or not (decision == "allow" or is_known):
            raise Refused(f"{endpoint.host} is not among the hosts that drafts may reach.")

    def _strangers_grants(self) -> Grants:
        """No opening, and none of the user's untracked files of settings."""
        shown = {*self._shown(CancelToken())}
        folders = {self._real.project, *(Path(path).parent for path in shown)}
        covered = [
            folder / name
            for folder in folders | {*Repository.around(self._real.project).folders}
            for name in os.listdir(folder)
            if _is_env_file(name) and str(folder / name) not in shown and (folder / name).is_file()
        ]
        return Grants(covered=tuple(covered))


def _is_env_file(name: str) -> bool:
    return name.startswith(".env") or name.endswith(".env") or name in (".npmrc", ".dev.vars")


def _lay(tree: DraftTree, blobs: BlobStore, entries: Mapping[str, Entry]) -> list[str]:
    """Make each path hold its entry. No link is followed: the entries may be a stranger's.

    Nothing is journalled, since nothing comes out of the draft. Returns the paths elsewhere in the
    repository that hold something else, and that the draft cannot change.
    """
    views = {tree.project: tree.root, **tree.outside}
    repository, unlaid = Repository.around(tree.project).root, list[str]()
    for path, entry in sorted(entries.items()):
        top = next((top for top in views if top in Path(path).parents), repository)
        root, name = views.get(top, top), name_in(top, Path(path))
        place, view = root / name, Lookup(root)
        old = view.status(name)
        if top not in views:
            is_same = _holds(place, entry, blobs) if old and entry else not (old or entry)
            if not is_same:
                unlaid.append(path)
            continue
        if entry is None:
            if old:
                _remove(place)
                _remove_emptied(root, name)
            continue
        if old and _holds(place, entry, blobs):
            continue  # Its time stays, so that nothing is built again.
        for folder in reversed([*folders_above(name)]):
            if not view.is_folder(folder):
                _remove(root / folder)
                (root / folder).mkdir()
        _remove(place)
        _create(place, entry, blobs)
        if old and isinstance(entry, File) and time.time() - old.st_mtime < 1:
            # Python takes its bytecode for fresh if the second and the size are the same.
            os.utime(place, (old.st_mtime + 1, old.st_mtime + 1))
    return unlaid


def _holds(place: Path, entry: File | Folder | Link, blobs: BlobStore) -> bool:
    if place.is_symlink():
        return entry == Link(os.readlink(place))
    if isinstance(entry, File):
        fits = place.is_file() and place.stat().st_mode & 0o100 == entry.mode & 0o100
        return fits and place.read_bytes() == blobs.get(entry.blob)
    return isinstance(entry, Folder) and place.is_dir()


def _create(place: Path, entry: File | Folder | Link, blobs: BlobStore) -> None:
    if isinstance(entry, Link):
        place.symlink_to(entry.target)
    elif isinstance(entry, Folder):
        place.mkdir()
    else:
        place.write_bytes(blobs.get(entry.blob))
        place.chmod(entry.mode)


def _remove(place: Path) -> None:
    if place.is_dir() and not place.is_symlink():
        remove_tree(place)
    else:
        place.unlink(missing_ok=True)


def _remove_emptied(root: Path, name: str) -> None:
    with suppress(OSError):
        for folder in folders_above(name):
            (root / folder).rmdir()
