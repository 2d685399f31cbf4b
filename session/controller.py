"""The Controller owns a session. Every front end starts turns and commands through one."""

import re
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from ..agent.events import NoteAdded, NoticeRaised, PromptSubmitted, TurnEnded
from ..agent.log.session import Sink
from ..agent.messages import Image
from ..agent.policy import Mode
from ..agent.subagents.registry import Subagents
from ..workspace.cancel import Cancelled, CancelToken, in_background
from ..workspace.errors import SaysoError
from ..workspace.workspace import Workspace
from .commands.base import Invocation, SlashCommand
from .commands.near import LEAVING, hint_for
from .features import Feature, FeatureRegistry
from .frontend import Frontend, FrontendKind, Level
from .opening import open_runtime
from .options import Options
from .runtime import Model, Runtime
from .settings import Settings
from .system_prompt import system_prompt

SECONDS_TO_WIND_DOWN = 5

Images = tuple[Image, ...]
_ELSEWHERE = {
    FrontendKind.EDITOR: "That is for the editor to do. Type / for sayso's commands here.",
    FrontendKind.TERMINAL: "This command needs the full screen.",
}
_COMMAND = re.compile(r"/([\w:-]+)(?:\s+(.*))?", re.DOTALL)


def split_command(prompt: PromptSubmitted) -> tuple[str, str, str] | None:
    """A command's name, its argument, and the typed part of that. None for a plain prompt, which
    may well start with a path. Only typed text names a command."""
    whole, typed = (_COMMAND.fullmatch(text.strip()) for text in (prompt.text, prompt.typed))
    if whole and typed and whole[1] == typed[1]:
        return whole[1].lower(), whole[2] or "", typed[2] or ""
    return None


class Controller:
    """Runs a session's turns and commands for one front end. Any thread may call any method.

    Work that is `exclusive`, such as a turn or /undo, has the session to itself. Prompts that come
    meanwhile wait for the model's next step.
    """

    def __init__(
        self,
        options: Options,
        frontend: Frontend,
        features: Iterable[Feature] = (),
        make_workspace: Callable[..., Workspace] = Workspace,
    ) -> None:
        self.options = options
        self.frontend = frontend
        self.registry: FeatureRegistry | None = None
        self.in_turn = False
        """Whether the exclusive work is a turn that `send` started."""
        self._features = tuple(features)
        self._make_workspace = make_workspace
        self._runtime: Runtime | None = None
        self._listeners: list[Sink] = []
        self._lock = threading.RLock()
        self._work: dict[CancelToken, Future[object]] = {}
        self._exclusive: CancelToken | None = None
        self._since_interrupt: list[PromptSubmitted] = []
        """What the user has submitted since the latest interrupt, and so did not mean to stop."""

    @property
    def is_open(self) -> bool:
        return self._runtime is not None

    @property
    def runtime(self) -> Runtime:
        assert self._runtime, "nothing is submitted before a session is open"
        return self._runtime

    @property
    def busy(self) -> bool:
        """Whether exclusive work is under way."""
        return self._exclusive is not None

    @property
    def working(self) -> bool:
        """Whether any work is."""
        return bool(self._work)

    def open(self, settings: Settings, model: Model, path: Path) -> None:
        """Open the session at `path`, in place of the present one. The model is now ours to close.

        A mode that the user chose, and prompts that wait, carry over.
        """
        old = self._runtime
        with ExitStack() as on_failure:
            if not old or model is not old.model:
                on_failure.callback(model.close)
            if old and old.session.id == path.stem:
                old.close()  # It holds the lock on the log.
            runtime, self.registry = open_runtime(
                self.options,
                settings,
                model,
                path,
                self.frontend,
                self._features,
                self._make_workspace,
            )
            on_failure.pop_all()
        if old and old.policy.mode != (self.options.mode or old.settings.mode):
            runtime.policy.mode = old.policy.mode
        self.attach(runtime)
        if old:
            old.close()
            if model is not old.model:
                old.model.close()

    def attach(self, runtime: Runtime) -> None:
        """Take over a Runtime that the caller has put together, as the library does."""
        with self._lock:
            for prompt in self._take_all_back():
                runtime.agent.queue(prompt)
            self._runtime = runtime
        known = len(runtime.session.events)
        self.frontend.opened(runtime)  # First, so that it is ready for the session's events.
        for listener in self._listeners:
            for missed in runtime.session.listen(listener)[known:]:
                listener(missed)

    def close(self) -> None:
        """End all work and every child process."""
        self.interrupt()
        wait([*self._work.values()], SECONDS_TO_WIND_DOWN)
        if runtime := self._runtime:
            with closing(runtime.model):
                runtime.close()

    def subscribe(self, listener: Sink) -> None:
        """Send `listener` every later event, of this session and of those that follow it."""
        self._listeners.append(listener)
        if self._runtime:
            self._runtime.session.listen(listener)

    def submit(self, prompt: PromptSubmitted) -> bool:
        """Start what the user asks for, and return at once: False if it was a slash command.

        Raises SaysoError for a command that is unknown, or that must wait.
        """
        if found := self._command_in(prompt):
            self.start_command(*found)
        else:
            with self._lock:
                if any(cancel.cancelled for cancel in self._work):
                    self._since_interrupt.append(prompt)
                self.send(prompt)
        return not found

    def run(
        self, prompt: PromptSubmitted, cancel: CancelToken, notes: Sequence[NoteAdded] = ()
    ) -> TurnEnded | None:
        """Like `submit`, but on this thread and to the end. None if it needed no turn.

        `notes` go to the model with the prompt.
        """
        agent, done = self.runtime.agent, Future[object]()
        with self._lock:
            self._work[cancel], self._exclusive = done, cancel
        try:
            if found := self._command_in(prompt):
                found[0].run(Invocation(self, cancel, *found[1:]))
            else:
                agent.queue(prompt)
            if not agent.queued_prompts():
                return None
            for note in notes:
                agent.queue(note)
            return agent.run_turn(cancel)
        finally:  # What did not reach the model must not go with a later prompt.
            for event in (*agent.queued_prompts(), *notes):
                agent.withdraw(event)
            self._forget(cancel)
            done.set_result(None)

    def answer(
        self, prompt: PromptSubmitted, cancel: CancelToken, notes: Sequence[NoteAdded] = ()
    ) -> TurnEnded:
        """Like `run`, for an unattended front end, in which every prompt leads to a turn."""
        try:
            return self.run(prompt, cancel, notes) or TurnEnded("finished")
        except Cancelled:
            ended = TurnEnded("interrupted")
        except SaysoError as error:  # A slash command could not make its prompt.
            ended = TurnEnded("failed", str(error))
        self.runtime.agent.emit(ended)
        return ended

    def send(self, prompt: PromptSubmitted) -> None:
        """Give the model a prompt as it is, even if it looks like a command."""
        with self._lock:
            self.runtime.agent.queue(prompt)
            if not self.busy:
                self._start_turn()

    def tell_model(self, note: str) -> None:
        """It gets this at its next step, which this does not start."""
        self.runtime.agent.queue(NoteAdded(note))

    def start_command(
        self, command: SlashCommand, argument: str = "", typed: str = "", images: Images = ()
    ) -> None:
        def run(cancel: CancelToken) -> None:
            command.run(Invocation(self, cancel, argument, typed, images))

        with self._lock:
            if self.busy and not command.during_turn:
                key = self.frontend.interrupt_key
                raise SaysoError(
                    f"/{command.name} must wait for this turn to end. {key} interrupts."
                )
            opens_list = command.opens_list and not argument
            self.start(run, exclusive=not command.during_turn, opens_list=opens_list)

    def start(
        self,
        work: Callable[[CancelToken], object],
        *,
        exclusive: bool = True,
        opens_list: bool = False,
    ) -> None:
        """Do `work` on a daemon thread, so that it cannot hold up the exit if it is stuck."""
        cancel = CancelToken()
        release = self.frontend.hold_keys() if opens_list else lambda: None
        with self._lock:
            if exclusive:
                self._exclusive = cancel
            future = self._work[cancel] = in_background(partial(work, cancel), "work")
        future.add_done_callback(lambda _: self.frontend.call_soon(partial(self._ended, cancel)))
        future.add_done_callback(lambda _: release())

    def attend_subagents(self) -> bool:
        """Stand in for a turn while sub-agents work outside one, so that an interrupt reaches
        them and /undo waits. False if there is no need."""
        agent = self.runtime.agent
        with self._lock:
            if self.busy or not Subagents.of(agent).any_working():
                return False
            self.start(partial(Subagents.of(agent).attend, agent))
        return True

    def interrupt(self) -> bool:
        """Cancel all work. False if there was none. It takes no lock, so it suits a signal."""
        work, self._since_interrupt = [*self._work], []
        for cancel in work:
            cancel.cancel()
        return bool(work)

    def queued(self) -> list[PromptSubmitted]:
        """The prompts that the model has not had yet."""
        return self._runtime.agent.queued_prompts() if self._runtime else []

    def take_back(self) -> PromptSubmitted | None:
        """The latest queued prompt, unless the model has it by now."""
        return next((p for p in self.queued()[-1:] if self.runtime.agent.withdraw(p)), None)

    def set_mode(self, mode: Mode) -> None:
        self.runtime.policy.mode = mode

    def switch_model(self, model: Model, settings: Settings) -> None:
        runtime, registry = self.runtime, self.registry
        old, agent = runtime.model, runtime.agent
        runtime.model, runtime.settings = model, settings
        agent.provider, agent.price = model.provider, model.price
        agent.window = model.context_window
        if registry:
            agent.tools = registry.toolbox(small=model.small, model=model.provider.name)
            agent.system = system_prompt(runtime.project, registry.instructions, small=model.small)
        if agent.history.start:  # /compact and /context do not wait for a turn.
            agent.offer_tools()
        old.close()

    def say(self, text: str, level: Level = "info") -> None:
        """Tell the user, with the vault's values masked. It is not stored."""
        self.frontend.show(self._runtime.session.mask.text(text) if self._runtime else text, level)

    def commands(self) -> dict[str, SlashCommand]:
        """Those that this front end can run, by name."""
        known = self.registry.all_commands() if self.registry else {}
        return {name: c for name, c in known.items() if c.needs <= self.frontend.kind}

    def _command_in(self, prompt: PromptSubmitted) -> tuple[SlashCommand, str, str, Images] | None:
        if prompt.text == prompt.typed and (word := prompt.text.strip()) in LEAVING:
            known = self.commands()
            if "quit" in known and not (word.startswith("/") and word[1:] in known):
                return known["quit"], "", "", ()
        if not (parts := split_command(prompt)):
            return None
        name, known = parts[0], self.commands()
        if name in known:
            return known[name], *parts[1:], prompt.images
        is_elsewhere = self.registry and name in self.registry.all_commands()
        if self.frontend.kind is FrontendKind.UNATTENDED:
            if is_elsewhere:
                text = f"/{name} needs a terminal, so it goes to the model as text."
                self.runtime.agent.emit(NoticeRaised(text, "warning"))
            return None  # Scripts have always been able to send such a prompt.
        if is_elsewhere:
            raise SaysoError(_ELSEWHERE[self.frontend.kind])
        raise SaysoError(f"There is no command /{name}. {hint_for(name, known)}")

    def _start_turn(self) -> None:
        self.in_turn = True
        self.start(self.runtime.agent.run_turn)

    def _ended(self, cancel: CancelToken) -> None:
        self.frontend.work_ended(self._forget(cancel), interrupted=cancel.cancelled)
        with self._lock:
            if self.busy or not self.queued():
                return
            later, self._since_interrupt = self._since_interrupt, []
            unsent = self._take_all_back(but=later) if cancel.cancelled else []
            if self.queued():
                self._start_turn()
        if unsent:
            self.frontend.draft_prompt("\n".join(prompt.text for prompt in unsent))

    def _forget(self, cancel: CancelToken) -> Future[object]:
        with self._lock:
            if cancel is self._exclusive:
                self._exclusive, self.in_turn = None, False
            return self._work.pop(cancel)

    def _take_all_back(self, but: Sequence[PromptSubmitted] = ()) -> list[PromptSubmitted]:
        return [p for p in self.queued() if p not in but and self.runtime.agent.withdraw(p)]
