"""Formats what the model writes before the review, and tells both sides what is wrong with it."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import dropwhile, takewhile
from pathlib import Path
from weakref import WeakKeyDictionary

from ...agent.calls.context import CallContext
from ...agent.calls.tool import Result
from ...agent.conversation.sizes import clip
from ...agent.events import NoticeRaised
from ...agent.hooks import Hook, noting_rewrites
from ...agent.messages import ToolCall
from ...agent.policy.rules import WRITERS
from ...agent.review.feedback import NewSyntaxError, quote_hunks
from ...session.features import FeatureRegistry, Finding
from ...session.settings import Settings
from ...workspace.changeset import Change, Changeset, File
from ...workspace.diff import diff_change
from ...workspace.errors import SaysoError, explain
from ...workspace.files.patterns import compile_glob
from ...workspace.processes.command import Command
from ...workspace.processes.environment import child_environment
from ...workspace.wording import short_line
from .settings import CHECKERS, FORMATTERS, FileCommand

MAX_FINDINGS_CHARS = 4000
MAX_FAILURE_CHARS = 300
MAX_GIST_CHARS = 100
_SKIPPED = "Checkers are skipped, since this draft confines nothing."


class FormatAndCheck(Hook):
    def __init__(
        self,
        formatters: Sequence[FileCommand],
        checkers: Sequence[FileCommand],
        environment: Callable[[], Mapping[str, str]],
    ) -> None:
        self._formatters, self._checkers, self._environment = formatters, checkers, environment
        self._notes = WeakKeyDictionary[CallContext, dict[str, list[str]]]()
        """For each file that a call is the last of its batch to write, what the model is told."""
        self._writers: dict[str, _Writers] = {}
        self._has_skipped = False

    def before_review(self, context: CallContext) -> list[str]:
        staged, warnings = context.files.staged(), list[str]()
        if (outcome := context.judge_staged().kind) == "deny":
            return []
        notes = self._notes[context] = {}
        for change in staged:
            if isinstance(change.after, File) and not self._written_again(context, change):
                path = Path(change.path)
                failures = list(self._format(context, path))
                notes[change.path] = [*_formatting_note(context, change), *failures]
                old = None
                with suppress(OSError, SaysoError):  # Not `change.before`, which may be staged.
                    old = context.agent.workspace.files().read(path)
                warnings += _syntax(context, path, old, context.files.read(path))
                for failure in failures:
                    if outcome == "allow":  # There may be no review to say it.
                        context.agent.emit(NoticeRaised(failure, "warning"))
                    else:
                        warnings.append(failure)
        return warnings

    def _written_again(self, context: CallContext, change: Change) -> bool:
        """Whether a later call of the batch changes this file too, so that it is only half done.

        Formatting it now could take away the text that the later call looks for. sayso's own
        writers only stage, so trying one shows whether it will work. A plugin's might do more.
        """
        agent, writers = context.agent, self._writers.get(context.agent.id)
        is_known = writers and writers.reply is agent.latest_reply()
        if not (writers and is_known and context.call.id in writers.order):
            writers = self._writers[agent.id] = _Writers(context)
        for call in writers.after(context.call, change.path):
            trial = CallContext(agent, call, context.cancel, {}, Changeset((change,)))
            with suppress(SaysoError, OSError):
                agent.tools.find(call.name, context.cancel).invoke(call.arguments, trial)
                if trial.files.staged():
                    return True
        return False

    def after_call(self, context: CallContext, result: Result, applied: Changeset) -> Result:
        notes, blobs = self._notes.pop(context, {}), context.files.blobs
        told, faults, gists = list[str](), list[str](), list[str]()
        for change in applied:
            if change.path in notes and isinstance(change.after, File):
                path = Path(change.path)
                old = blobs.get(change.before.blob) if isinstance(change.before, File) else None
                told += notes[change.path]
                syntax = _syntax(context, path, old, blobs.get(change.after.blob))
                reports, name = [*self._check(context, change)], context.files.name(path)
                faults += *syntax, *(f"The checker has findings in {name}:\n{r}" for r in reports)
                gists += *syntax, *(f"checker: {short_line(r, MAX_GIST_CHARS)}" for r in reports)
        if faults:
            result = replace(result, summary=gists[0].partition("\n")[0], trouble=True)
        return replace(result, text="\n".join([result.text, *told, *faults]))

    def _format(self, context: CallContext, path: Path) -> Iterator[str]:
        """Yields what went wrong."""
        for formatter in _those_for(path, self._formatters, context):
            from ...workspace.processes.formatter import format_bytes

            try:
                formatted = format_bytes(
                    context.files.read(path),
                    path,
                    formatter.command,
                    folder=_folder_of(formatter, context),
                    env=self._environment(),
                    timeout=formatter.timeout,
                    cancel=context.cancel,
                )
            except (SaysoError, OSError) as error:
                why = clip(" ".join(explain(error).split()), MAX_FAILURE_CHARS)
                yield f"The formatter failed on {context.files.name(path)}: {why}"
            else:
                context.files.write(path, formatted)

    def _check(self, context: CallContext, change: Change) -> Iterator[str]:
        """The reports of the checkers that object to the file."""
        agent, path = context.agent, Path(change.path)
        workspace, name = agent.workspace, context.files.name(path)
        place = shlex.quote(str(workspace.path_for_commands(path)))
        for checker in _those_for(path, self._checkers, context):
            if workspace.is_draft and not workspace.confines:
                # It could run a script that the model has written there, and nobody has seen.
                if not self._has_skipped:
                    agent.emit(NoticeRaised(_SKIPPED, "warning"))
                self._has_skipped = True
                return
            line = f"export FILE={place}; {checker.command}"
            command = Command(line, _folder_of(checker, context), checker.timeout)
            title = f"checker on {name}: {short_line(checker.command, 80)}"
            try:
                with noting_rewrites(workspace, [change], agent.emit, (context.call.id,)):
                    ran = workspace.run_check(title, command, context.show, context.cancel)
                if ran.status in (None, 126, 127):
                    raise SaysoError(ran.report if ran.status else ran.summary)
            except (SaysoError, OSError) as error:
                why = clip(explain(error), MAX_FAILURE_CHARS)
                agent.emit(NoticeRaised(f"The checker failed on {name}: {why}", "warning"))
            else:
                if ran.status or ran.failed:
                    yield clip(ran.report, MAX_FINDINGS_CHARS)


def _those_for(
    path: Path, commands: Sequence[FileCommand], context: CallContext
) -> list[FileCommand]:
    return [
        command
        for command in commands
        if path.is_relative_to(folder := _folder_of(command, context))
        and compile_glob(command.glob.lower())(str(path.relative_to(folder)).lower())
    ]


def _folder_of(command: FileCommand, context: CallContext) -> Path:
    return (context.project / command.folder).resolve()


def _syntax(context: CallContext, path: Path, old: bytes | None, new: bytes) -> list[str]:
    from ...workspace.files.syntax import new_fault

    fault = new_fault(path, old, new)
    return [NewSyntaxError.of(context.files.name(path), fault)] if fault else []


def _formatting_note(context: CallContext, proposed: Change) -> list[str]:
    formatted = Change(proposed.path, proposed.after, context.files.entry(Path(proposed.path)))
    if formatted.before == formatted.after:
        return []
    diff = diff_change(formatted, context.files.blobs, context.project)
    return [f"{diff.name} was formatted (- yours, + formatted):\n{quote_hunks(diff, diff.hunks)}"]


class _Writers:
    """The calls of one batch, by the files that they name."""

    def __init__(self, context: CallContext) -> None:
        agent = context.agent
        self.reply = agent.latest_reply()
        calls = (agent.tools.mend(call)[0] for call in self.reply.calls)
        rest = dropwhile(lambda call: call.id != context.call.id, calls)
        batch = [*takewhile(lambda call: agent.tools.effect_of(call) == "write", rest)]
        self.order = {call.id: index for index, call in enumerate(batch)}
        self._by_path = defaultdict[str, list[ToolCall]](list)
        for call in (call for call in batch if call.name in WRITERS):
            with suppress(SaysoError, OSError):
                for part in agent.tools.parts(call, context.files) or [call]:
                    path = context.files.resolve(str(part.arguments.get("path")))
                    self._by_path[str(path)].append(call)

    def after(self, call: ToolCall, path: str) -> list[ToolCall]:
        place = self.order.get(call.id, len(self.order))
        return [later for later in self._by_path[path] if self.order[later.id] > place]


def register(registry: FeatureRegistry) -> None:
    def usable(commands: list[FileCommand]) -> list[FileCommand]:
        registry.warnings += filter(None, map(_problem, commands))
        return [command for command in commands if not _problem(command)]

    settings = registry.settings
    environment = partial(child_environment, settings.tools.exec.pass_env)
    formatters, checkers = usable(settings.get(FORMATTERS)), usable(settings.get(CHECKERS))
    registry.hooks.append(FormatAndCheck(formatters, checkers, environment))


def findings(project: Path, settings: Settings) -> Iterator[Finding]:
    for kind, setting in (("formatter", FORMATTERS), ("checker", CHECKERS)):
        for command in settings.get(setting):
            if problem := _problem(command):
                yield Finding(kind, "broken", problem, "correct it in the config")


def _problem(command: FileCommand) -> str:
    try:
        compile_glob(command.glob.lower())
    except SaysoError as error:
        return f"Skipped the command for {command.glob}. {error}"
    return ""
