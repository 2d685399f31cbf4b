"""Plays one history on the real agent, tools, undo and drafts, as both the model and the user."""

import os
import subprocess
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from functools import partial

from sayso.agent.calls.toolbox import Toolbox
from sayso.agent.drafting.manager import DraftManager
from sayso.agent.drafting.mode import DraftMode
from sayso.agent.events import CallFinished, PromptSubmitted
from sayso.agent.log.session import Session
from sayso.agent.loop import Agent
from sayso.agent.messages import Reply, Text, ToolCall
from sayso.agent.policy import Policy
from sayso.agent.review.approvals import ApprovalContext
from sayso.agent.review.requests import Verdict
from sayso.agent.review.reverting import Reverter
from sayso.agent.review.undo import plan_redo, plan_rewind, plan_undo
from sayso.agent.settings import DraftSettings
from sayso.tools.commands import exec_tool
from sayso.tools.files import FILE_TOOLS
from sayso.workspace.blobs import BlobStore
from sayso.workspace.cancel import CancelToken
from sayso.workspace.errors import SaysoError
from sayso.workspace.files.guard import PathGuard
from sayso.workspace.processes.command import Command
from sayso.workspace.processes.shell import Shell
from sayso.workspace.workspace import Workspace

from .acts import Acts
from .disk import Entry, differing, lines_in_git, snapshot
from .truth import Fault, Shown, Truth, check_draft, check_writes, effects_between, prompt_of

STEPS = {"turn": 30, "draft": 3, "save": 14, "user": 14, "undo": 20, "rewind": 4, "resume": 2}
GIT_STEPS = {
    "commit": "git add -A; git commit -qm work",
    "stash": "git stash -qu",
    "pop": "git stash pop -q",
}


class WatchedDrafts(DraftManager):
    """Tells the player of each draft as it is made, and just before it is deleted."""

    def __init__(self, real, settings, player):
        super().__init__(real, settings)
        self._player = player

    def create(self, title, session):
        draft, base = super().create(title, session), self._player.state
        discard = draft.discard

        def look_and_discard():
            self._player.gone_draft = base, snapshot(draft.workspace.tree.root, "project/")
            discard()

        draft.discard = look_and_discard
        return draft


class Player:
    name = "scripted/model"

    def __init__(self, root, store, chance, counts):
        """`root` holds the project and the folder outside it. `store` is for sayso's state."""
        self.root, self.project, self.store = root, root / "project", store
        self.chance, self.counts = chance, counts
        self.acts, self.truth = Acts(chance, root), Truth()
        self.steps = []
        self.turn, self.stashes = 0, 0
        self.shown, self.ran, self.gone_draft = Shown(), False, None
        self.careful = True
        """Whether the user may reject, or switch something off."""
        self._replies_left, self._fault, self._last = 0, None, ""
        self._open = ExitStack()
        self._backend = chance.choice(("auto", "copy"))
        if chance.random() < 0.03:
            for number in range(300):
                (self.project / f"data/{number}.txt").write_text(f"user-row-{number}\n")
        self.state = snapshot(root)

    def play(self, opening):
        with self._open:
            self._start()
            self._take_turn()
            for step in opening:
                self._step(step)
            for _ in range(self.chance.randint(3, 8)):
                self._step()
            if self.mode.draft:
                self._review_draft()
            # Whatever is still owed is judged now.
            self.careful = False
            self._undo(rewind_to=1)

    def _start(self):
        self._open.close()
        (self.store / "scratch").mkdir(parents=True, exist_ok=True)
        guard, shell = PathGuard(self.project), Shell(self.store / "scratch")
        self.real = Workspace(guard, BlobStore(self.store / "objects"), self.store, shell)
        self.session = Session.open(self.store / "session.jsonl", self.project)
        drafts = WatchedDrafts(self.real, DraftSettings(backend=self._backend), self)
        self.mode = DraftMode(drafts)
        approvals = ApprovalContext(Policy(guard), self._answer, drafts=drafts)
        tools = Toolbox([*FILE_TOOLS, exec_tool(60)], [])
        self.agent = Agent(self.session, self, tools, self.real, approvals, "", hooks=[self.mode])
        for part in (self.session, shell, self.mode):
            self._open.callback(part.close)

    def _step(self, step=""):
        likely = {"redo": 35 if self._last in ("undo", "rewind") else 2, "pop": 25 * self.stashes}
        step = self._last = step or self.acts.weighted(STEPS | likely)
        if step in ("turn", "draft", "resume") and self.mode.draft:
            self._review_draft()
        elif step in ("turn", "draft"):
            self._take_turn(drafted=step == "draft")
        elif step == "undo":
            self._undo()
        elif step == "rewind":
            self._undo(rewind_to=self.chance.randint(1, self.turn))
        elif step == "redo":
            self._redo()
        elif step == "resume":
            self._note("resume")
            self._start()
        elif step == "save":
            self._save()
        else:
            self._run(GIT_STEPS.get(step) or self.acts.user_command(self.state))

    def _note(self, kind, detail=""):
        self.counts[kind] += 1
        self.steps.append(f"{kind} {detail}".replace(f"{self.root}/", "../").strip())

    def _look(self):
        """The files before and after a step, and what it showed."""
        before, self.state = self.state, snapshot(self.root)
        changed = [name for name in differing(before, self.state) if "/.git" not in name]
        self.acts.recent += changed
        if changed:
            self.steps.append(f"    changed {' '.join(changed[:12])}")
        shown, self.shown = self.shown, Shown()
        return before, self.state, shown

    # The user's own acts

    def _save(self):
        name, text, replaces = self.acts.save(self.state)
        self._note("save", name)
        path = self.project / name
        with suppress(OSError):
            if replaces:
                path.unlink(missing_ok=True)
            path.write_text(text)
        self.truth.user_acted(*self._look()[:2])

    def _run(self, command):
        self._note("user", command)
        done = subprocess.run(command, shell=True, cwd=self.project, capture_output=True)
        if "stash" in command:
            self.stashes = int("pop" not in command and done.returncode == 0)
        self.truth.user_acted(*self._look()[:2])

    # The agent's turns

    def _take_turn(self, *, drafted=False):
        self.turn += 1
        self._note("draft" if drafted else "turn", prompt_of(self.turn))
        self.agent.approvals.policy.mode = "draft" if drafted else "ask"
        self._replies_left = self.chance.choice((1, 1, 1, 2, 2, 3))
        self.agent.queue(PromptSubmitted(prompt_of(self.turn)))
        ended = self.agent.run_turn(CancelToken())
        if self._fault:
            raise self._fault
        if ended.outcome == "failed":
            raise Fault("the turn failed", ended.detail)
        self._judge_agent()

    def complete(self, request, on_delta, cancel):
        """The model's side. Each request comes between two steps."""
        try:
            self._judge_agent()
        except Exception as fault:
            self._fault = fault
            raise
        if not self._replies_left:
            return Reply((Text("Done."),))
        self._replies_left -= 1
        state = self.state
        if draft := self.mode.draft:
            outside = {name: entry for name, entry in state.items() if name.startswith("outside")}
            state = outside | snapshot(draft.workspace.tree.root, "project/")
        calls = self.acts.calls(state)
        for call in calls:
            self._note(call.name, " ".join(map(str, call.arguments.values())))
        if calls[0].name == "write_file":
            calls.insert(0, ToolCall("", "read_file", {"path": calls[0].arguments["path"]}))
        return Reply(tuple(calls))

    def _judge_agent(self):
        before, after, shown = self._look()
        ran, gone_draft, self.ran, self.gone_draft = self.ran, self.gone_draft, False, None
        effects = effects_between(before, after, self.turn)
        if ran:  # What a command does outside the project is beyond undo.
            self.truth.agent_acted([e for e in effects if e.name.startswith("project/")])
            return
        wrote_any = effects or shown.approved.keys() & differing(before, after)  # A cache, too.
        if not wrote_any and self._failed():
            shown.approved.clear()
        check_writes(before, after, shown)
        if gone_draft:
            check_draft(*gone_draft, before, after, shown)
        self.truth.agent_acted(effects)
        if wrote_any:
            self.truth.undos.clear()

    def _failed(self):
        """Whether the last write was said not to have happened."""
        results = [event for event in self.session.events if isinstance(event, CallFinished)]
        return bool(self.mode.draft or (results and results[-1].is_error))

    def _review_draft(self):
        self._note("review")
        self.mode.review(self.agent, self.mode.draft.id, CancelToken())
        self._judge_agent()
        if draft := self.mode.draft:
            self.mode.close()
            self.mode.drafts.discard(draft.id)
            self.mode.draft, self.agent.workspace = None, self.real

    # Undo, rewind and redo

    def _undo(self, rewind_to=0):
        self._note("rewind" if rewind_to else "undo", rewind_to or "")
        events, blobs = self.session.events, self.real.blobs
        if rewind_to:
            plan = plan_rewind(events, rewind_to, self.project, blobs)
        else:
            plan = plan_undo(events, self.project, blobs)
        if plan is None:
            return self.truth.check_nothing_to_undo(self.state, rewind_to)
        in_git = partial(lines_in_git, self.root, self.state)
        return self.truth.undone(*self._carry_out(plan), in_git, rewind=bool(rewind_to))

    def _redo(self):
        self._note("redo")
        if plan := plan_redo(self.session.events, self.project, self.real.blobs):
            self.truth.redone(*self._carry_out(plan))
        else:
            self.truth.check_nothing_to_redo(self.state)

    def _carry_out(self, plan):
        earlier = len(self.session.events)
        reverter = Reverter(self.real, self.agent.approvals, self.agent.emit, CancelToken())
        try:
            result = reverter.carry_out(plan)
        except SaysoError as error:
            raise Fault("all of it failed", error) from None
        before, after, shown = self._look()
        if not shown.title:  # With nothing to write there is no request, only notices.
            events = self.session.events[earlier:]
            shown.title = plan.title
            shown.warnings = [e.text for e in events if getattr(e, "level", "") == "warning"]
            self.steps += [f"    told {warning}" for warning in shown.warnings]
        self.steps.append(f"    result {result}: {plan.title}")
        check_writes(before, after, shown)
        return before, after, shown, result == "done"

    # The user's answers

    def _answer(self, request):
        answer = Future()
        if isinstance(request.subject, Command):
            answer.set_result(self._decide_command(request))
        else:
            answer.set_result(self._decide_changes(request))
        return answer

    def _decide_command(self, request):
        # A try that is not confined would mix a command's own writes with those of its keeping.
        may_try = request.offers and not request.follows and self._backend == "auto"
        if may_try and self.chance.random() < 0.06:
            self._note("try")
            return Verdict("offer", "t")
        self.ran = True
        return Verdict("approve")

    def _decide_changes(self, request):
        shown = self.shown = Shown(warnings=list(request.warnings), title=request.title)
        self.steps += [f"    warned {warning}" for warning in request.warnings]
        roll = self.chance.random() if self.careful else 1
        if request.draft and any(o.key == "i" for o in request.offers) and roll > 0.7:
            self.steps.append("    pressed i")
            return Verdict("offer", "i")
        if request.draft == "waits" and request.in_turn and self.chance.random() < 0.4:
            self.steps.append("    left it waiting")
            return Verdict("reject", stop_turn=True)
        if roll < 0.04:
            self.steps.append("    rejected")
            shown.rejected = True
            return Verdict("reject")
        left_out = {}
        for diff in request.subject:
            name, hunks = os.path.relpath(diff.change.path, self.root), len(diff.hunks) or 1
            off = {i for i in range(hunks) if roll < 0.2 and self.chance.random() < 0.4}
            if off:
                self.steps.append(f"    switched off {sorted(off)} of {hunks} in {name}")
                left_out[diff.change.path] = frozenset(off)
                shown.off[name] = _as_shown(diff, ())
            if len(off) < hunks:
                shown.approved[name] = _as_shown(diff, off)
        return Verdict("approve", left_out=left_out)


def _as_shown(diff, off):
    """What a diff promises, with the hunks in `off` left out."""
    after = diff.change.after
    if after is None:
        return None
    if after.kind == "link":
        return Entry("link", 0, after.target)
    if after.kind == "folder":
        return Entry("folder", after.mode)
    lines = list(diff.old_lines)
    for index in reversed(range(len(diff.hunks))):
        for run in reversed(diff.hunks[index]) if index not in off else ():
            lines[run.old.start : run.old.stop] = diff.new_lines[run.new.start : run.new.stop]
    return Entry("file", after.mode, "".join(lines))
