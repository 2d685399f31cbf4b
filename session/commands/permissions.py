"""/mode, /plan and /permissions."""

from ...workspace.errors import SaysoError
from ..grants import GrantStore
from ..options import ABOUT_MODES, MODES
from .base import Invocation, SlashCommand


def _mode(invocation: Invocation) -> None:
    if wanted := invocation.argument.lower():
        if wanted not in MODES:
            raise SaysoError(f"There is no mode {wanted}. There are: {', '.join(MODES)}.")
        index = MODES.index(wanted)
    else:
        index = invocation.pick("Mode", [(mode, ABOUT_MODES[mode]) for mode in MODES])
    invocation.controller.set_mode(MODES[index])
    if MODES[index] == "ask":
        GrantStore(invocation.runtime.project).choose_drafts(False)


def _plan(invocation: Invocation) -> None:
    invocation.controller.set_mode("plan")
    if invocation.argument:
        invocation.send_prompt(invocation.argument, invocation.typed)


def _permissions(invocation: Invocation) -> None:
    runtime, say = invocation.runtime, invocation.say
    policy, own = runtime.policy, runtime.settings.permissions
    rules = [("allow", rule) for rule in dict.fromkeys(policy.allow)]
    rules += [("deny", rule) for rule in dict.fromkeys(policy.deny)]
    if not rules:
        return say("There are no rules. A request offers to add one.")
    saved = {("allow", rule) for rule in GrantStore(runtime.project).read().allow}
    configured = {("allow", rule) for rule in own.allow} | {("deny", rule) for rule in own.deny}
    sources = dict.fromkeys(saved, "this project") | dict.fromkeys(configured, "config")
    sources |= {("deny", rule): file for rule, file in own.origins.items()}
    choices = [(" ".join(entry), sources.get(entry, "this session")) for entry in rules]
    kind, rule = entry = rules[invocation.pick("Rules", choices)]
    if invocation.pick(f"{kind} {rule}", [("Remove this rule", ""), ("Keep it", "")]):
        return None
    (policy.remove_allowed if kind == "allow" else policy.remove_denied)(rule)
    if entry in saved:
        GrantStore(runtime.project).remove_rule(rule)
    file = own.origins.get(rule, "the config file")
    lasting = f" It returns with the next session unless you delete it from {file}."
    return say(f"Removed: {kind} {rule}.{lasting if entry in configured else ''}")


COMMANDS = (
    SlashCommand(
        "mode",
        "choose what goes through unasked",
        _mode,
        "[MODE]",
        during_turn=True,
        opens_list=True,
    ),
    SlashCommand("plan", "switch to plan mode, and plan that task", _plan, "[TASK]", yields=True),
    SlashCommand("permissions", "list rules, and remove one", _permissions, during_turn=True),
)
