"""Plans for undo, redo and rewind, worked out from a session's stored events.

A plan changes nothing. Review its Changeset, apply what is approved, and log `plan.record(...)`:
the next plan is read from the log alone. Changes are grouped in steps: one for each turn, and one
for each thing that changes files outside a turn.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ...workspace.blobs import BlobStore
from ...workspace.changeset import Change, Changeset, Folder
from ...workspace.diff import name_some
from ...workspace.errors import SaysoError
from ...workspace.files.last_copies import Original
from ...workspace.files.tree import Tree
from ...workspace.git.changes import GitChanges, inverse, net
from ...workspace.git.repository import head_of, staged_in
from ...workspace.merge import Conflict, Rebased, merge_change, rebase, unwritten
from ...workspace.wording import short_line
from ..events import (
    MAIN,
    ChangesApplied,
    ConversationRestored,
    ConversationRewound,
    Event,
    PromptSubmitted,
    StepBegun,
    starts_step,
)

if TYPE_CHECKING:
    from ...workspace.git.moving import Fitted

_STILL_UNDOABLE = "If the changes come back, as from a stash, undo again."
GIT_STAYS = "Commits, branches, staging and stashes stay as they are, since some files do."


@dataclass(frozen=True, slots=True)
class Turn:
    number: int
    """The first prompt is 1."""
    prompt: PromptSubmitted
    paths: frozenset[str]
    """The files where the changes from it to the next prompt have not been undone."""


@dataclass(frozen=True, slots=True)
class Skipped:
    """A turn of which nothing can be taken back, or brought back, as the files now are."""

    turn: int
    warning: str
    time: float


@dataclass(frozen=True, slots=True)
class UndoPlan:
    title: str
    changeset: Changeset
    """Merged onto today's files. It is empty if everything conflicts."""
    conflicts: tuple[Conflict, ...]
    warnings: tuple[str, ...]
    source: Literal["undo", "redo"]
    turns: tuple[int, ...]
    head: str | None
    blobs: BlobStore = field(repr=False, compare=False)
    time: float = 0
    """When the changes that it reverses were made."""
    uncovered: tuple[str, ...] = ()
    """What else those turns changed, which cannot be restored."""
    skipped: tuple[Skipped, ...] = ()
    """Later turns that it passes over. They can still be taken back, once the files allow it."""
    passed_over: tuple[str, ...] = ()
    conversation: bool = False
    """A redo that also brings back the conversation from before a rewind."""
    git: GitChanges = ()
    """For the repository, once all of `changeset` has been applied."""
    git_left: tuple[str, ...] = ()
    """A sentence on each thing there that cannot be moved."""
    packages: tuple[str, ...] = ()
    """The folders in which `changeset` holds installed packages."""

    @property
    def partial(self) -> bool:
        return bool(self.conflicts or self.uncovered or self.skipped or self.git_left)

    def record(self, applied: Changeset) -> ChangesApplied:
        """The event for the part that was applied. The rest is offered again.

        Record even an empty plan: the next undo then goes further back.
        """
        done = {change.path: change for change in applied}
        remaining: list[Change] = []
        for planned in self.changeset:
            real = done.get(planned.path, replace(planned, after=planned.before))
            with suppress(SaysoError):
                # The file may have been saved again during the review.
                goal = merge_change(planned, real.before, self.blobs)
                remaining.append(Change(planned.path, real.after, goal))
        return ChangesApplied(
            applied,
            source=self.source,
            head=self.head,
            turns=self.turns,
            remaining=Changeset.of(remaining),
            passed_over=self.passed_over,
            packages=self.packages,
        )


def plan_undo(events: Iterable[Event], project: Path, blobs: BlobStore) -> UndoPlan | None:
    """Take back the latest turn that still has changes in effect, if there is one."""
    return find_undo(events, project, blobs)[0]


def find_undo(
    events: Iterable[Event], project: Path, blobs: BlobStore
) -> tuple[UndoPlan | None, tuple[Skipped, ...]]:
    """The plan, and the turns passed over on the way to it."""
    state, skipped, later = _UndoState(events), list[Skipped](), list[Original]()
    for turn, works in sorted(state.in_effect.items(), reverse=True):
        rebased, name = _take_back(works, blobs, later), state.name(turn)
        later += unwritten(_steps_back(works))
        is_news = turn not in state.tried
        # A turn that cannot be taken back stops the first undo, so that it is not missed.
        stops = is_news and rebased.conflicts and turn not in state.skipped
        git = _fit(_git_back(works), rebased, project)
        if rebased.changeset or stops or git.changes or any(work.uncovered for work in works):
            plan = _undo_plan(f"Undo {name}", rebased, git, state, [turn], project, blobs)
            return replace(plan, skipped=tuple(skipped)), tuple(skipped)
        if rebased.conflicts:
            names = name_some((conflict.change.path for conflict in rebased.conflicts), project)
            warning = f"Skips {name}: what is left of it conflicts with later changes to {names}."
        elif is_news and Changeset.of(change for work in works for change in work.changeset):
            warning = f"Skips {name}: its changes are not in the files now. {_STILL_UNDOABLE}"
        elif is_news and git.notes:
            warning = f"Skips {name}. {' '.join(git.notes)}"
        else:
            continue
        skipped.append(Skipped(turn, warning, works[-1].time))
    return None, tuple(skipped)


def plan_rewind(
    events: Iterable[Event], turn: int, project: Path, blobs: BlobStore
) -> UndoPlan | None:
    """Take back all since prompt number `turn`. None if no file would change."""
    state = _UndoState(events)
    if not 1 <= turn <= len(state.prompts):
        raise SaysoError(f"There is no prompt {turn}: this session has {len(state.prompts)}.")
    first, _ = state.prompts[turn - 1]
    turns = sorted(number for number in state.in_effect if number >= first)
    works = [work for number in turns for work in state.in_effect[number]]
    rebased = _take_back(works, blobs)
    git = _fit(_git_back(works), rebased, project)
    uncovered = any(work.uncovered for work in works)
    if not (rebased.changeset or rebased.conflicts or git.changes or uncovered):
        return None
    title = f"Rewind the files to before {state.name(first)}"
    return _undo_plan(title, rebased, git, state, turns, project, blobs)


def plan_redo(events: Iterable[Event], project: Path, blobs: BlobStore) -> UndoPlan | None:
    """Bring back what the latest undo or rewind took, unless the agent has changed files since."""
    state = _UndoState(events)
    plan = _redo_files(state, project, blobs)
    if not state.rewinds or (plan and plan.time > state.rewinds[-1].time):
        return plan
    rewind = state.rewinds[-1]
    if plan and rewind.with_files and not plan.skipped:
        return replace(plan, conversation=True)
    title = "Bring back the conversation"
    return UndoPlan(
        title, Changeset(), (), (), "redo", (), None, blobs, rewind.time, conversation=True
    )


def _redo_files(state: "_UndoState", project: Path, blobs: BlobStore) -> UndoPlan | None:
    turns: list[int] = []
    skipped: list[Skipped] = []
    for undone in reversed(state.undone):
        turns += undone.turns
        first = min(undone.turns)
        rebased = rebase(undone.redo, Tree(), blobs, keep_last_copies=True)
        git = _fit(undone.git, rebased, project)
        if rebased.changeset or rebased.conflicts or git.changes:
            head = head_of(project)
            return UndoPlan(
                title=f"Redo {state.name(first)}",
                changeset=rebased.changeset,
                conflicts=rebased.conflicts,
                warnings=_head_warning([undone.head], head, git.changes),
                source="redo",
                turns=tuple(turns),
                head=head,
                blobs=blobs,
                time=undone.time,
                skipped=tuple(skipped),
                git=git.changes,
                git_left=git.notes,
                packages=_packages_of(w for works in undone.in_effect.values() for w in works),
            )
        warning = f"Skips {state.name(first)}: its changes are in the files already."
        skipped.append(Skipped(first, warning, undone.time))
    return None


def list_turns(events: Iterable[Event]) -> tuple[Turn, ...]:
    """Every prompt that the files can be rewound to, the first first."""
    state = _UndoState(events)
    ends = [*(step for step, _ in state.prompts), len(state.titles) + 1]
    turns: list[Turn] = []
    for number, (first, prompt) in enumerate(state.prompts, 1):
        steps = range(first, max(ends[number], first + 1))  # Prompts may share a step.
        works = (work for step in steps for work in state.in_effect.get(step, ()))
        turns.append(Turn(number, prompt, _files_of(works)))
    return tuple(turns)


def net_changes(events: Iterable[Event], blobs: BlobStore | None = None) -> Changeset:
    """All that the session has changed and not taken back.

    With `blobs`, what the user did to a file between two of its changes is left out.
    """
    net: dict[str, Change] = {}
    for change in (c for e in events if isinstance(e, ChangesApplied) for c in e.shown):
        start = change.before
        if (earlier := net.get(change.path)) and earlier.before != earlier.after:
            start = earlier.before
            if blobs:
                back = Change(change.path, earlier.after, earlier.before)
                with suppress(SaysoError):
                    start = merge_change(back, change.before, blobs)
        net[change.path] = replace(change, before=start)
    return Changeset.of(net.values())


def as_it_stands(change: Change, tree: Tree, blobs: BlobStore) -> Change:
    """The part of `change` that is still in the file, after all that the user has done since."""
    try:
        now = tree.entry(Path(change.path), blobs)
    except (SaysoError, OSError):
        return change
    try:
        back = Change(change.path, change.after, change.before)
        return Change(change.path, merge_change(back, now, blobs), now)
    except SaysoError:
        return replace(change, after=now)


@dataclass(slots=True)
class _Undone:
    """One undo or rewind that can still be redone."""

    turns: tuple[int, ...]
    redo: Changeset
    head: str | None
    time: float
    in_effect: dict[int, list[ChangesApplied]]
    """What those turns had in effect before it."""
    git: GitChanges


class _UndoState:
    """Which of the agent's changes are in effect, and which can be redone."""

    def __init__(self, events: Iterable[Event]) -> None:
        self.titles: list[str] = []
        """Of the steps, which count from 1."""
        self.prompts: list[tuple[int, PromptSubmitted]] = []
        """Each with its step."""
        self.in_effect: dict[int, list[ChangesApplied]] = {}
        self.undone: list[_Undone] = []
        self.tried: set[int] = set()
        """The turns that have been through an undo, so that the user knows what is left."""
        self.skipped: set[int] = set()
        """Those that an undo has passed over on its way to an earlier one."""
        self.rewinds: list[ConversationRewound] = []
        """Those that can still be taken back."""
        for event in events:
            if isinstance(event, PromptSubmitted) and event.agent == MAIN:
                self.titles += [event.text] * starts_step(event)
                self.prompts.append((len(self.titles), event))
                self.rewinds.clear()
            elif isinstance(event, StepBegun):
                self.titles += [event.title] * starts_step(event)
            elif isinstance(event, ConversationRewound):
                self.rewinds.append(event)
            elif isinstance(event, ConversationRestored):
                del self.rewinds[-1:]
            elif isinstance(event, ChangesApplied):
                self._enter(event)

    def name(self, turn: int) -> str:
        text = short_line(self.titles[turn - 1], 50) if turn else ""
        return f"“{text}”" if text else f"turn {turn}"

    def _enter(self, event: ChangesApplied) -> None:
        if event.source in ("tool", "command"):
            step = len(self.titles)
            self.in_effect.setdefault(step, []).append(event)
            self.tried.discard(step)
            self.skipped.discard(step)
            if event.changeset or event.git:
                self.undone.clear()
        elif event.source == "undo":
            self._enter_undo(event)
        elif event.source == "redo":
            self._enter_redo(event)

    def _enter_undo(self, event: ChangesApplied) -> None:
        taken = {turn: self.in_effect.pop(turn, []) for turn in sorted(event.turns)}
        if (event.changeset or event.git) and taken:
            redo, git = event.changeset.reversed(), inverse(event.git)
            self.undone.append(_Undone(tuple(taken), redo, event.head, event.time, taken, git))
        moved = {(change.kind, change.name) for change in event.git}
        self.tried.update(taken)
        self.skipped.update(turn for turn in self.in_effect if turn > max(taken, default=0))
        touched = {change.path for change in event.changeset}
        whole = {*event.passed_over, *(change.path for change in event.remaining)} - touched
        self._forget_deletions(event)
        partly = {c.path: c for c in event.remaining.reversed() if c.path in touched}
        for turn, works in reversed(taken.items()):
            for work in reversed(works):
                # A file switched off keeps its history. Hunks go to the last work on their file.
                left = [c for c in work.changeset if c.path in whole]
                left += [partly.pop(c.path) for c in work.changeset if c.path in partly]
                git = tuple(c for c in work.git if (c.kind, c.name) not in moved)
                if left or git:
                    rest = replace(work, changeset=Changeset.of(left), uncovered=(), git=git)
                    self.in_effect.setdefault(turn, []).insert(0, rest)

    def _forget_deletions(self, undo: ChangesApplied) -> None:
        """A file that `undo` deletes would pass for a later, skipped turn's deletion of it."""
        gone = {change.path for change in undo.changeset if change.after is None}
        for turn, works in self.in_effect.items():
            if gone and turn > max(undo.turns, default=0):
                last = {change.path: change.after for work in works for change in work.changeset}
                both = {path for path in gone & last.keys() if last[path] is None}
                rests = (tuple(c for c in w.changeset if c.path not in both) for w in works)
                works[:] = [
                    replace(work, changeset=Changeset(rest))
                    for work, rest in zip(works, rests, strict=True)
                ]

    def _enter_redo(self, event: ChangesApplied) -> None:
        # The plan may have passed over undos that the user had already put back by hand.
        passed = 0
        while self.undone and passed < len(event.turns):
            undone = self.undone.pop()
            passed += len(undone.turns)
            self.tried.difference_update(undone.turns)
            if passed < len(event.turns) or not event.remaining:
                self.in_effect |= {turn: [*works] for turn, works in undone.in_effect.items()}
            else:
                self.undone.append(replace(undone, redo=event.remaining))
                self.in_effect.setdefault(min(undone.turns), []).append(event)


def _take_back(
    works: Sequence[ChangesApplied], blobs: BlobStore, later: Sequence[Original] = ()
) -> Rebased:
    """`later` is what the turns that were passed over would bring back."""
    originals = [*later, *(Original(*copy) for work in works for copy in work.copied)]
    return rebase(_steps_back(works), Tree(), blobs, keep_last_copies=True, originals=originals)


def _steps_back(works: Sequence[ChangesApplied]) -> list[Change]:
    return [change for work in reversed(works) for change in work.changeset.reversed()]


def _git_back(works: Sequence[ChangesApplied]) -> GitChanges:
    return inverse(net(change for work in works for change in work.git))


def _fit(changes: GitChanges, files: Rebased, project: Path) -> "Fitted":
    """Git moves only with all of the files: a commit or a stash may hold their last copy."""
    from ...workspace.git.moving import Fitted, fit

    fitted = fit(changes, project)
    return Fitted((), (GIT_STAYS,)) if fitted.changes and files.conflicts else fitted


def _undo_plan(
    title: str,
    rebased: Rebased,
    git: "Fitted",
    state: _UndoState,
    turns: list[int],
    project: Path,
    blobs: BlobStore,
) -> UndoPlan:
    works = [work for turn in turns for work in state.in_effect[turn]]
    by_commands = _files_of(work for work in works if work.source == "command")
    while_running = by_commands.intersection(change.path for change in rebased.changeset)
    head = head_of(project)
    warnings = [*_head_warning((work.head for work in works if work.changeset), head, git.changes)]
    if while_running:
        names = name_some(while_running, project)
        warnings.append(f"Changed while a command ran, perhaps by you: {names}.")
        if head and (staged := while_running & staged_in(project)):
            warnings.append(f"What is staged in git stays staged: {name_some(staged, project)}.")
    whole = Changeset.of(change for work in works for change in work.changeset)
    left = _files_of([ChangesApplied(whole)]).difference(c.path for c in rebased.changeset)
    back = left.difference(conflict.change.path for conflict in rebased.conflicts)
    if back and not state.tried.issuperset(turns):
        warnings.append(f"Already as they were: {name_some(back, project)}. {_STILL_UNDOABLE}")
    left |= {conflict.change.path for conflict in rebased.conflicts}
    folders = {str(folder) for path in left for folder in Path(path).parents}
    return UndoPlan(
        title=title,
        changeset=rebased.changeset,
        conflicts=rebased.conflicts,
        warnings=tuple(warnings),
        source="undo",
        turns=tuple(turns),
        head=head,
        blobs=blobs,
        time=max(work.time for work in works),
        uncovered=tuple(dict.fromkeys(sentence for work in works for sentence in work.uncovered)),
        passed_over=tuple(sorted(left | folders.intersection(c.path for c in whole))),
        git=git.changes,
        git_left=git.notes,
        packages=_packages_of(works),
    )


def _packages_of(works: Iterable[ChangesApplied]) -> tuple[str, ...]:
    return tuple(sorted({folder for work in works for folder in work.packages}))


def _head_warning(
    earlier: Iterable[str | None], head: str | None, git: GitChanges
) -> tuple[str, ...]:
    then = next((commit for commit in earlier if commit not in (None, head)), None)
    if then is None or any(change.kind == "head" for change in git):
        return ()
    now = head[:8] if head else "no commit"
    return (f"HEAD has moved from {then[:8]} to {now}. Only files change; commits stay.",)


def _files_of(works: Iterable[ChangesApplied]) -> frozenset[str]:
    return frozenset(
        change.path
        for work in works
        for change in work.changeset
        if not all(isinstance(side, Folder | None) for side in (change.before, change.after))
    )
