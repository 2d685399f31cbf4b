"""/model and /effort."""

import sys
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING, cast

from ...providers.choice import EFFORTS
from ...session.commands.base import Invocation, SlashCommand
from ...session.features import FeatureRegistry
from ...session.frontend import Choice, FrontendKind
from ...session.options import provider_of
from ...session.runtime import Runtime
from ...session.secrets import secret_names
from ...workspace.cancel import in_background, wait_for
from ...workspace.errors import SaysoError
from .opening import ConfiguredModel, describe, models_of, open_served
from .services import ServiceConfig, provider_names, service_for

if TYPE_CHECKING:
    from ..plain.frontend import PlainFrontend
    from ..tui.frontend import ScreenFrontend
    from .dialog import Dialog

_SET_UP = "Set up another…", "a key, a server, a local model"


def _model(invocation: Invocation) -> None:
    from .dialog import Back
    from .setup import Setup

    runtime = invocation.runtime
    name = invocation.argument.strip() or _pick_model(invocation)
    if name == runtime.model.provider.name:
        return invocation.say(f"Still using {name}.")
    with _dialog(invocation) as dialog, suppress(Back):
        setup = Setup(dialog, runtime.settings, runtime.project)
        if name is None:
            model = setup.run()
        elif provider_of(name) == "local":
            model = setup.run_here(name)
        else:
            service = _service(runtime, provider_of(name))
            model = setup.keep(name, open_served(name, service, runtime.settings))
        invocation.controller.switch_model(model, setup.settings)
        for note in setup.notes:
            invocation.say(note)
    return None


def _pick_model(invocation: Invocation) -> str | None:
    """None stands for the set-up."""
    from .setup import PRICES, downloaded_models

    runtime = invocation.runtime
    asked = [
        (service, in_background(partial(models_of, service), "models"))
        for service in _usable_services(runtime)
    ]
    listed: dict[str, str] = {}
    for service, answer in asked:
        try:
            for model in wait_for(answer, invocation.cancel):
                listed[model.name] = describe(model, service, runtime.settings)
        except SaysoError as error:
            invocation.say(f"No models from {service.title}: {error}", "warning")
    listed |= downloaded_models()
    current = runtime.model.provider.name
    in_use = " · ".join(filter(None, (listed.pop(current, ""), "in use")))
    choices: list[Choice] = [(current, in_use), _SET_UP, *listed.items()]
    choice = choices[invocation.pick(f"Model · {PRICES}", choices)]
    return None if choice is _SET_UP else choice[0]


def _usable_services(runtime: Runtime) -> list[ServiceConfig]:
    """The one in use, those in the config, and those that there is a key for."""
    settings, stored = runtime.settings, secret_names()
    current = provider_of(runtime.model.provider.name)
    services: list[ServiceConfig] = []
    for name in sorted(provider_names(settings), key=lambda name: name != current):
        service = _service(runtime, name)
        is_own = name == current or name in settings.providers or not service.is_preset
        has_key = service.key_in_environment() or service.secret_name in stored
        if (has_key or is_own) and not service.cloud:
            services.append(service)
    return services


def _service(runtime: Runtime, name: str) -> ServiceConfig:
    current = _current_service(runtime)
    if current and current.name == name:
        return current
    return service_for(name, runtime.settings, runtime.options)


def _dialog(invocation: Invocation) -> "AbstractContextManager[Dialog]":
    from .dialog import PickDialog

    frontend, cancel = invocation.frontend, invocation.cancel
    if frontend.kind is FrontendKind.SCREEN:
        from ..tui.setup import ScreenDialog

        screen = cast("ScreenFrontend", frontend)
        return closing(ScreenDialog(screen.app, screen.controller, cancel))
    if frontend.kind is FrontendKind.TERMINAL and sys.stdin.isatty():
        return cast("PlainFrontend", frontend).dialog(cancel)
    return nullcontext(PickDialog(frontend, cancel))


def _current_service(runtime: Runtime) -> ServiceConfig | None:
    return runtime.model.service if isinstance(runtime.model, ConfiguredModel) else None


def _effort(invocation: Invocation) -> None:
    runtime, levels = invocation.runtime, ("default", *EFFORTS)
    name, service = runtime.model.provider.name, _current_service(runtime)
    if service is None:
        raise SaysoError(f"{name} has no levels of effort.")
    if not (level := invocation.argument.strip().lower()):
        now = runtime.settings.effort or "default"
        choices = [(level, "in use" if level == now else "") for level in levels]
        level = levels[invocation.pick("How hard the model reasons", choices)]
    if level not in levels:
        raise SaysoError(f"There is no effort {level}. There are: {', '.join(levels)}.")
    settings = runtime.settings.model_copy(update={"effort": level if level in EFFORTS else None})
    invocation.controller.switch_model(open_served(name, service, settings), settings)
    invocation.say(f"The effort is {level} until you quit.")


def register(registry: FeatureRegistry) -> None:
    """Lets features open other models, as for a named agent."""
    settings, options = registry.settings, registry.options
    registry.providers = provider_names(settings)
    registry.open_model = lambda name: open_served(
        name, service_for(provider_of(name), settings, options), settings
    )


COMMANDS = (
    SlashCommand(
        "model",
        "switch to another model, or set one up",
        _model,
        "[PROVIDER/NAME]",
        opens_list=True,
    ),
    SlashCommand(
        "effort", "choose how hard the model reasons", _effort, "[LEVEL]", opens_list=True
    ),
)
