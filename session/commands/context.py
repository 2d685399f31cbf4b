"""The commands about what a session holds: /status, /context, /cost, /todo, /compact and /init."""

from collections import Counter
from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size

from ...agent.conversation.compactor import FULL
from ...agent.conversation.history import History, without_rewound
from ...agent.conversation.sizes import NOTE_MARK, text_tokens, tokens, tool_tokens
from ...agent.events import MAIN, ReplyStreamed
from ...agent.log.meter import Meter, Spending, dollars, spending_line, token_count
from ...agent.messages import Reply, ToolResult
from ...workspace.git.repository import worktrees
from ...workspace.wording import count
from ..frontend import FrontendKind
from ..options import ABOUT_MODES
from ..runtime import Runtime
from ..stored import log_path, read_label
from .base import Invocation, SlashCommand

LATEST_TURNS = 10
LARGEST_PARTS = 10
_BAR = 20
_LABEL = 26

_INIT = """\
Write AGENTS.md at the root of this project, for a coding agent that is new to it. If there is \
one, improve it and keep what its authors wrote. First read the README, the build and CI files, \
any CLAUDE.md or editor rules, and a little of the code. Then give, in under 60 lines: the exact \
commands to build, test (one test too) and lint; what lives where; and the conventions and traps \
that the code does not make obvious. Write only what you have seen, and no general advice."""


def _status(invocation: Invocation) -> None:
    runtime = invocation.runtime
    session, policy, project = runtime.session, runtime.policy, runtime.project
    used, window = Meter(session.events).total, runtime.agent.compactor.window()
    name = read_label(log_path(project, session.id)).name
    branch = next((tree.branch for tree in worktrees(project) if tree.folder == project), "")
    drafts = runtime.drafts_to_review()
    room = f" of {token_count(window)}" if window else ""
    rows = {
        "Session": f"{name} ({session.id})" if name else session.id,
        "Folder": str(project),
        "Branch": branch,
        "Model": runtime.model.provider.name,
        "Mode": f"{policy.mode}: {ABOUT_MODES[policy.mode]}",
        "Rules": f"{len({*policy.allow})} allow, {len({*policy.deny})} deny (/permissions)",
        "Context": f"{token_count(Meter(without_rewound(session.events)).context)}{room} tokens",
        "Used": spending_line(used.usage, used.cost),
        "Waiting": f"{count(drafts, 'draft')} (/review)" if drafts else "",
    }
    invocation.say("\n".join(f"{label:<8} {value}" for label, value in rows.items() if value))


def _compact(invocation: Invocation) -> None:
    runtime = invocation.runtime
    try:
        compacted = runtime.agent.compactor.compact_now(invocation.argument, invocation.cancel)
    finally:  # No turn's end will take "compacting" off the screen.
        runtime.agent.emit(ReplyStreamed("status", ""))
    if not compacted:
        invocation.say("There is nothing to compact.")


def _history(runtime: Runtime) -> History:
    """A copy: the agent's own belongs to the thread of its turn."""
    return History(e for e in without_rewound(runtime.session.events) if e.agent == MAIN)


def _context(invocation: Invocation) -> None:
    agent, history = invocation.runtime.agent, _history(invocation.runtime)
    system = history.start.system if history.start else agent.system
    tools = history.start.tools if history.start else agent.tools.offered()
    parts = _parts(history) + Counter(
        {"system prompt, AGENTS.md": text_tokens(system), "tools": tool_tokens(tools)}
    )
    size, window = max(history.size, parts.total()), agent.compactor.window()
    if window:
        share = f"of {token_count(window)} ({size / window:.0%}). It is compacted at {FULL:.0%}."
    else:
        share = "of a window of unknown size. It is compacted when full."
    lines = [f"The context holds about {token_count(size)} tokens {share}"]
    for name, part in parts.most_common(LARGEST_PARTS):
        figure, bar = token_count(part * size // parts.total()), _BAR * part // parts.total()
        lines.append(f"{_label(name, _LABEL)} {figure:>7} {'▪' * bar}".rstrip())
    lines += (line for hook in agent.hooks for line in hook.in_context(history))
    invocation.say("\n".join(lines))


def _parts(history: History) -> Counter[str]:
    parts, tools = Counter[str](), dict[str, str]()
    for index, message in enumerate(history.messages()):
        if isinstance(message, Reply):
            name = "replies and calls"
            tools |= {call.id: call.name for call in message.calls}
        elif isinstance(message, ToolResult):
            name = f"results of {tools[message.call_id]}"
        elif history.compacted and not index:
            name = "what was compacted"
        elif message.text.startswith(NOTE_MARK):
            name = "attached files, notes"
        else:
            name = "your requests"
        parts[name] += tokens([message])
    return parts


def _cost(invocation: Invocation) -> None:
    runtime = invocation.runtime
    meter = Meter(runtime.session.events)
    turns = [(f"{n} {' '.join(text.split())}", t) for n, (text, t) in enumerate(meter.turns, 1)]
    rows = [*turns[-LATEST_TURNS:], ("session", meter.total)]
    rows += [("  sub-agents", meter.sub_agents), ("  summaries", meter.summaries)]
    if len(meter.by_model) > 1:
        rows += ((f"  {name.partition('/')[2]}", tally) for name, tally in meter.by_model.items())
    lines = ["Nothing has been used yet."]
    if meter.total.requests:
        lines = [_row("turn", ("requests", "in", "cached", "out", "cost"))]
        lines += (_row(label, _figures(tally)) for label, tally in rows if tally.requests)
    lines += (
        f'No price is known for {name}. Set one under [models."{name}"] in the config.'
        for name, tally in meter.by_model.items()
        if tally.unpriced
    )
    if budget := runtime.budget:
        lines.append(f"{dollars(budget.spent)} of the limit of {dollars(budget.limit)} is spent.")
    invocation.say("\n".join(lines))


def _figures(tally: Spending) -> list[str]:
    usage = tally.usage
    cost = dollars(tally.priced) + "+" * bool(tally.unpriced)
    return [
        str(tally.requests),
        token_count(usage.input),
        f"{usage.cache_read / usage.input:.0%}",
        token_count(usage.output),
        "?" if tally.unpriced == tally.requests else cost,
    ]


def _row(label: str, cells: Sequence[str]) -> str:
    widths = (8, 6, 6, 6, 7)
    padded = (cell.rjust(width) for cell, width in zip(cells, widths, strict=True))
    return " ".join([_label(label, _LABEL - 4), *padded])


def _label(text: str, width: int) -> str:
    is_cut = cell_len(text := text[: 2 * width]) > width
    return set_cell_size(text, width - is_cut) + "…" * is_cut


def _todo(invocation: Invocation) -> None:
    lines = [f"{item.status:<7} {item.text}" for item in _history(invocation.runtime).todos]
    invocation.say("\n".join(lines) or "The model has no to-do list.")


def _init(invocation: Invocation) -> None:
    invocation.send_prompt(f"{_INIT}\n\n{invocation.argument}".strip(), invocation.typed)


COMMANDS = (
    SlashCommand(
        "status", "show the session, folder, model and mode", _status, during_turn=True, yields=True
    ),
    SlashCommand("compact", "sum up the conversation to free the context", _compact, "[FOCUS]"),
    SlashCommand("context", "show what fills the model's window", _context, during_turn=True),
    SlashCommand("cost", "show tokens, cache hits and cost, by turn", _cost, during_turn=True),
    SlashCommand("todo", "show the model's whole to-do list", _todo, during_turn=True),
    SlashCommand(
        "init",
        "have the model draft an AGENTS.md",
        _init,
        "[WISHES]",
        needs=FrontendKind.UNATTENDED,
    ),
)
