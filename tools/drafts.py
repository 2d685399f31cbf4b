"""Registers `draft` mode, /review for the drafts that wait, and /ports."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ..agent.drafting.manager import backend_for
from ..agent.drafting.mode import DraftMode
from ..agent.drafting.servers import about_servers
from ..session.commands.base import Invocation, SlashCommand
from ..session.features import FeatureRegistry, Finding
from ..session.settings import Settings


def register(registry: FeatureRegistry) -> None:
    mode = DraftMode(registry.drafts)
    registry.hooks.append(mode)
    registry.cleanup.callback(mode.close)
    # Notices tell the user to type these, so a command file replaces them only if nobody is there.
    command = partial(SlashCommand, yields=not registry.interactive)
    about = "open the draft's servers to this machine"
    registry.built_in += (
        command("review", "open a draft that waits", partial(_review, mode), "[ID]"),
        command("ports", about, partial(_ports, mode), during_turn=True),
    )


def findings(project: Path, settings: Settings) -> Iterator[Finding]:
    backend = backend_for(settings.drafts)
    confined = "commands' writes, network, sockets and signals, and hides blocked paths"
    if backend.kind == "overlay":
        yield Finding("drafts", "ok", f"an overlay, which confines {confined}")
    elif backend.kind == "landlock":
        detail = f"copies under Landlock (ABI {backend.abi}), which confines {confined}"
        yield Finding("drafts", "ok", detail)
        lacks = "so a draft lies at another path, and its servers are on your loopback."
        yield Finding("overlay", "absent", f"not in use, {lacks} {backend.why}", backend.remedy)
    else:
        detail = f"copies, which confine nothing, so commands ask. {backend.why}"
        yield Finding("drafts", "absent", detail, backend.remedy)


def _ports(mode: DraftMode, invocation: Invocation) -> None:
    if not ((draft := mode.draft) and draft.servers()):
        return invocation.say("No server listens in a draft.")
    draft.open_servers()
    lines = "\n".join(about_servers(draft.servers(), "/ports"))
    invocation.controller.tell_model(lines)
    return invocation.say(lines)


def _review(mode: DraftMode, invocation: Invocation) -> None:
    waiting = mode.drafts.waiting()
    if invocation.argument or len(waiting) < 2:
        record = mode.drafts.find(invocation.argument)
    else:
        rows = [(r.title, time.strftime("%b %d %H:%M", time.localtime(r.created))) for r in waiting]
        record = waiting[invocation.pick("Drafts that wait", rows)]
    decision = mode.review(invocation.runtime.agent, record.id, invocation.cancel)
    if decision.kind == "empty":
        invocation.say("That draft had nothing left to keep.")
