"""The set-up of a model (a key, a running server, or this machine), and saving the choice."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from ...providers.catalog import ModelInfo
from ...providers.choice import NO_KEY, endpoint_of
from ...providers.local.discovery import USUAL_PORTS, find_running_servers
from ...providers.local.planning import Plan
from ...providers.local.preparing import prepare
from ...providers.local.progress import size_text
from ...providers.local.store import inventory
from ...session.options import UsageError, provider_of
from ...session.secrets import store_secret
from ...session.settings import ProviderSettings, Settings
from ...widgets.setup.page import Page
from ...workspace.errors import SaysoError, explain
from ...workspace.folders import config_file
from ...workspace.masking import Secret
from ...workspace.wording import count
from ..config.files import all_settings, change_config, read_config
from ..config.load import load_config
from .dialog import Back, Dialog
from .local import local_folder, plan_for
from .opening import ConfiguredModel, describe, models_of, open_local, open_served
from .services import PRESETS, NoKey, ServiceConfig, name_for_server, service_for, typed_url


def remember(name: str, service: ServiceConfig | None, *, is_new: bool) -> bool:
    """False if only flags or a project lead to its server, so that elsewhere it would not work.

    `is_new` says that the user has just named the server, which is then written too.
    """
    users = all_settings().model_validate(read_config(config_file()))
    if users.base_url and not users.model:  # It would come to stand for this provider's server.
        return False
    if service and not is_new and not _leads_to(service, users):
        return False

    def change(document: Any) -> None:
        if provider_of(users.model or name) != provider_of(name) or is_new:
            _set_old_server_aside(document, users)
        document["model"] = name
        if service and is_new and not (service.is_preset and service.name not in users.providers):
            _table(document, service.name)["base_url"] = service.url

    change_config(config_file(), change)
    return True


def _leads_to(service: ServiceConfig, settings: Settings) -> bool:
    try:
        found = service_for(service.name, settings)
    except UsageError:
        return False
    if found.cloud and service.cloud:
        return True
    return (found.url, found.protocol) == (service.url, service.protocol)


def _set_old_server_aside(document: Any, users: Settings) -> None:
    """Left beside the new model, `base_url` would be sent another provider's key."""
    old = provider_of(users.model or "")
    if (users.base_url or users.api) and (old in PRESETS or old in users.providers):
        service = service_for(old, users)
        table = _table(document, name_for_server(service.url) if users.base_url else old)
        table.update(base_url=service.url, protocol=service.protocol, key_variable=service.variable)
    document.pop("base_url", None)
    document.pop("api", None)


def _table(document: Any, name: str) -> Any:
    if "providers" not in document:
        document["providers"] = {name: {}}
    elif name not in document["providers"]:
        document["providers"][name] = {}
    return document["providers"][name]


T = TypeVar("T")
Step = tuple[str, str, Callable[[], T]]
"""A label, a detail, and where choosing it leads."""

PRICES = "prices are for a million tokens"
_WHY = "sayso needs a model to work with. You can change it later with /model."


class Setup:
    """Leads the user through the set-up, on a thread."""

    def __init__(self, dialog: Dialog, settings: Settings, project: Path) -> None:
        self.settings = settings
        """With any provider that the user has added."""
        self.notes: list[str] = []
        """For the user, afterwards."""
        self._dialog, self._project = dialog, project

    def run(self, error: str = "", *, can_go_back: bool = True) -> ConfiguredModel:
        page = Page(
            "Choose a model",
            () if can_go_back else (_WHY,),
            error=error,
            can_go_back=can_go_back,
        )
        return self._menu(
            page,
            ("Paste an API key", "Anthropic, OpenAI, OpenRouter, Gemini and more", self._hosted),
            ("Use a running server", "Ollama, llama.cpp, LM Studio, or any address", self._servers),
            ("Run a model here", "No key, no account. Downloads a few GB", self._this_machine),
        )

    def run_here(self, typed: str) -> ConfiguredModel:
        """Open a local model, and remember it by a name that means the same in any folder."""
        model = typed.removeprefix("local/").strip("'\"")  # A terminal quotes a dropped file.
        is_path = model.lower().endswith(".gguf") and not model.startswith(("~", "$"))
        name = f"local/{Path(model).absolute() if is_path else model}"
        return self.keep(name, self.fetch(name))

    def fetch(self, name: str) -> ConfiguredModel:
        """Open a local model. If anything must be downloaded, ask first."""
        error = ""
        while True:
            plan = self._insist(f"Looking up {name}", lambda: plan_for(name))
            if not plan.ready:
                self._dialog.choose(_consent(plan, error))
                if plan.obstacles:
                    error = ""
                    continue
            try:
                ready = self._dialog.wait(f"Setting up {plan.title}", partial(prepare, plan))
            except Back:
                error = ""
            except SaysoError as failure:
                error = str(failure)
            else:
                self.notes += ready.warnings
                return open_local(name, ready, self.settings)

    def keep(self, name: str, model: ConfiguredModel, *, is_new: bool = False) -> ConfiguredModel:
        """Remember the choice. It holds for this session even if that fails."""
        try:
            if not remember(name, model.service, is_new=is_new):
                self.notes.append(f"Using {name} for this session.")
            elif (own := load_config(self._project).settings.model) != name:
                self.notes.append(f"Using {name}, but this project's config starts with {own}.")
            else:
                self.notes.append(f"Using {name} from now on.")
        except (SaysoError, OSError) as error:
            self.notes.append(f"Using {name}, but could not save that. {explain(error)}")
        return model

    def _menu(self, page: Page, *steps: Step[T]) -> T:
        page = replace(page, choices=tuple(step[:2] for step in steps))
        while True:
            index = self._dialog.choose(page)
            page = replace(page, error="", current=index)
            try:
                return steps[index][2]()
            except Back:
                pass
            except SaysoError as error:
                page = replace(page, error=str(error))

    def _form(self, page: Page, use: Callable[[str], ConfiguredModel]) -> ConfiguredModel:
        while True:
            value = self._dialog.ask(page)
            page = replace(page, error="", value=value)
            try:
                return use(value)
            except Back:
                pass
            except SaysoError as error:
                page = replace(page, error=str(error))

    def _wait(self, title: str, work: Callable[[], T]) -> T:
        return self._dialog.wait(title, lambda _report, _cancel: work())

    def _insist(self, title: str, work: Callable[[], T]) -> T:
        while True:
            try:
                return self._wait(title, work)
            except SaysoError as error:
                self._dialog.choose(Page(title, choices=(("Try again", ""),), error=str(error)))

    def _hosted(self) -> ConfiguredModel:
        services = [service_for(name, self.settings) for name, p in PRESETS.items() if p.key_page]
        return self._menu(
            Page(
                "Whose key is it?",
                ("A subscription's login, such as Claude's or ChatGPT's, does not work.",),
            ),
            *((s.title, s.key_page, partial(self._ask_for_key, s)) for s in services),
        )

    def _ask_for_key(self, service: ServiceConfig, *, is_new: bool = False) -> ConfiguredModel:
        def check(key: str) -> ConfiguredModel:
            keyed = replace(service, key=Secret(key))
            try:
                models = self._wait("Checking the key", lambda: models_of(keyed))
            except NoKey:
                raise SaysoError(f"{service.host} rejected that key. Paste it again.") from None
            self._store(service, Secret(key))
            return self._pick_model(keyed, models, is_new=is_new)

        text = [f"Get one at {service.key_page}"] if service.key_page else []
        text.append(f"It is kept on this machine, and sent only to {service.host}.")
        return self._form(Page(f"Paste your {service.title} key", (*text,), entry="secret"), check)

    def _store(self, service: ServiceConfig, key: Secret) -> None:
        try:
            note = f"The key is kept in {store_secret(service.secret_name, key)}."
        except (SaysoError, OSError) as error:
            note = f"The key could not be kept for next time. {explain(error)}"
        if service.key_in_environment() not in (None, key):
            note += f" Unset {service.variable}, or the next start will use that instead."
        if note not in self.notes:
            self.notes.append(note)

    def _pick_model(
        self, service: ServiceConfig, models: Sequence[ModelInfo], *, is_new: bool
    ) -> ConfiguredModel:
        if not models:
            raise SaysoError(f"{service.title} lists no models. Load one there, and try again.")
        priced = any(model.input_price for model in models) and not service.is_free
        title = f"Models of {service.title}" + (f" · {PRICES}" if priced else "")
        choices = [(m.name.partition("/")[2], describe(m, service, self.settings)) for m in models]
        name = models[self._dialog.search(title, choices)].name
        model = self._wait(f"Opening {name}", lambda: open_served(name, service, self.settings))
        if is_new:
            known = self.settings.providers
            own = known.get(service.name, ProviderSettings())
            added = {service.name: own.model_copy(update={"base_url": service.url})}
            self.settings = self.settings.model_copy(update={"providers": known | added})
        return self.keep(name, model, is_new=is_new)

    def _servers(self) -> ConfiguredModel:
        while True:
            found = self._wait("Looking for servers", lambda: find_running_servers(USUAL_PORTS))
            steps: list[Step[ConfiguredModel | None]] = []
            for server in found:
                preset = next(p for p in PRESETS.values() if p.title == server.kind)
                service = replace(preset, url=server.base_url)
                own = self.settings.providers.get(preset.name, ProviderSettings())
                if own.base_url and own.base_url.rstrip("/") != service.url:  # That one stays.
                    service = replace(service, name=name_for_server(service.url))
                detail = f"{service.host} · {count(len(server.models), 'model')}"
                steps.append((server.kind, detail, partial(self._use_server, service)))
            ports = ", ".join(f"{kind} ({port})" for kind, port in USUAL_PORTS.items())
            text = () if found else (f"Looked for {ports}.",)
            error = "" if found else "None is running. Start one, such as with `ollama serve`."
            model = self._menu(
                Page("Use a running server", text, error=error),
                *steps,
                ("Look again", "", lambda: None),
                ("Type an address", "Any server with an OpenAI-style API", self._address),
            )
            if model:
                return model

    def _address(self) -> ConfiguredModel:
        def use(address: str) -> ConfiguredModel:
            url = typed_url(address)
            unnamed = ServiceConfig("server", "", url, key=NO_KEY)
            endpoint_of(unnamed.choice())  # Checks the URL.
            url = url if urlsplit(url).path else f"{url}/v1"
            return self._use_server(ServiceConfig(name_for_server(url), unnamed.host, url))

        text = ("Such as http://localhost:8000/v1",)
        return self._form(Page("The server's address", text, entry="text"), use)

    def _use_server(self, service: ServiceConfig) -> ConfiguredModel:
        try:
            models = self._wait(f"Asking {service.host}", lambda: models_of(service))
        except NoKey:
            return self._ask_for_key(service, is_new=True)
        return self._pick_model(service, models, is_new=True)

    def _this_machine(self) -> ConfiguredModel:
        offers = [
            ("local/default", "A coding model that fits this machine's memory"),
            ("local/small", "A small model. Only for trying sayso out"),
            *downloaded_models(),
        ]
        text = ("sayso runs it with llama.cpp, and asks before it downloads anything.",)
        return self._menu(
            Page("Run a model here", text),
            *((name, about, partial(self.run_here, name)) for name, about in offers),
            ("Another one", "A GGUF file, or a Hugging Face repository", self._named_local),
        )

    def _named_local(self) -> ConfiguredModel:
        text = ("A file such as ~/models/coder.gguf, or OWNER/REPOSITORY[:QUANT]",)
        return self._form(Page("Which model?", text, entry="text"), self.run_here)


def downloaded_models() -> list[tuple[str, str]]:
    models = inventory(local_folder()).models
    return [(model.name, f"downloaded · {size_text(model.size)}") for model in models]


def _consent(plan: Plan, error: str) -> Page:
    disk, memory, size = map(size_text, (plan.disk, plan.memory, plan.download_size))
    text = (
        *filter(None, [plan.note]),
        *(f"• {step}" for step in plan.steps),
        f"It takes {disk} of disk, and about {memory} of memory to run.",
        *plan.warnings,
    )
    choice = ("Check again", "") if plan.obstacles else ("Try again" if error else "Download", size)
    return Page(f"Set up {plan.title}", text, (choice,), " ".join(plan.obstacles) or error)
