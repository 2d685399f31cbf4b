"""How every front end starts: the features, a controller, and in a terminal its first session."""

import importlib
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from ..agent.review.requests import Answerer
from ..session.controller import Controller
from ..session.features import Feature
from ..session.frontend import Frontend
from ..session.options import Options, provider_of
from ..session.settings import Settings
from ..session.stored import session_path
from ..workspace.cancel import CancelToken, wait_for
from ..workspace.workspace import Workspace
from .config.load import Config, load_config
from .models.opening import ConfiguredModel, model_name, open_model, open_served
from .models.services import NoKey, service_for

if TYPE_CHECKING:
    from .models.dialog import Dialog


_ELSEWHERE = (
    *(f"session.commands.{name}" for name in ("context", "permissions", "undo")),
    *("app.models.commands", "app.chat.feature", "app.config.warnings"),
    "app.assistants.feature",
    *("app.terminal.commands", "app.terminal.export", "app.terminal.sessions"),
)


@cache
def installed() -> tuple[Feature, ...]:
    """A package's feature is its `feature.py` if it has one."""
    folder = importlib.import_module("sayso.tools").__path__[0]
    names = [
        f"tools.{name.removesuffix('.py')}"
        + ".feature" * os.path.exists(f"{folder}/{name}/feature.py")
        for name in sorted(os.listdir(folder))
        if name[0].isalpha()
        and (name.endswith(".py") or os.path.exists(f"{folder}/{name}/__init__.py"))
    ]
    modules = (importlib.import_module(f"sayso.{name}") for name in (*names, *_ELSEWHERE))
    return tuple(map(Feature.of, modules))


def new_controller(
    options: Options,
    frontend: Frontend,
    *own: Feature,
    make_workspace: Callable[..., Workspace] = Workspace,
) -> Controller:
    """With every feature. A front end's `own` come first."""
    return Controller(options, frontend, (*own, *installed()), make_workspace)


def start(
    controller: Controller,
    cancel: CancelToken,
    open_dialog: "Callable[[], AbstractContextManager[Dialog]] | None",
    on_found: Callable[[Path], None] = lambda log: None,
) -> None:
    """Open the session that the flags ask for. Without a dialog, a missing model is an error."""
    options = controller.options
    on_found(path := session_path(options))
    config = _trusted_config(options.project, controller.frontend.ask, cancel)
    if open_dialog:
        model, settings, notes = _get_model(options, config.settings, open_dialog)
    else:
        settings, notes = config.settings, list[str]()
        model = open_model(options, settings, controller.say)
    controller.open(settings, model, path)
    for note in filter(None, [options.notice, *notes]):
        controller.say(note)
    for warning in config.warnings:
        controller.say(warning, "warning")


def _trusted_config(project: Path, ask: Answerer, cancel: CancelToken) -> Config:
    config = load_config(project)
    for untrusted in config.untrusted:
        if wait_for(ask(untrusted.request()), cancel).decision == "approve":
            untrusted.trust(project)
            config = load_config(project)
    return config


def _get_model(
    options: Options,
    settings: Settings,
    open_dialog: Callable[[], "AbstractContextManager[Dialog]"],
) -> tuple[ConfiguredModel, Settings, list[str]]:
    """With notes for the user. The set-up is loaded, and shown, only if something is missing."""
    notes, problem = list[str](), ""
    name = model_name(options, settings, lambda note: notes.append(f"{note} /model changes it."))
    if name and provider_of(name) != "local":
        try:
            service = service_for(provider_of(name), settings, options)
            return open_served(name, service, settings), settings, notes
        except NoKey as error:
            if options.model:
                raise
            name, problem = None, str(error)
    from .models.dialog import Back
    from .models.setup import Setup

    with open_dialog() as dialog:
        setup, model = Setup(dialog, settings, options.project), None
        with suppress(Back):
            model = setup.fetch(name) if name else None
        model = model or setup.run(problem, can_go_back=False)
    return model, setup.settings, setup.notes
