"""Finds which model is meant and opens it with its fallback, and lists a service's models."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING

from ...agent.messages import Reply, Usage
from ...agent.provider import BadCall, KeyRefused, ModelError, ModelRequest, OnDelta, Provider
from ...providers import catalog
from ...providers.catalog import ModelInfo, list_models
from ...providers.connect import connect
from ...session.options import Options, UsageError, provider_of
from ...session.runtime import Model
from ...session.secrets import secret_names
from ...session.settings import ModelFacts, Settings
from ...widgets.text.sanitize import one_line
from ...workspace.cancel import CancelToken
from ...workspace.errors import SaysoError
from .services import PRESETS, NoKey, ServiceConfig, service_for

if TYPE_CHECKING:
    from ...providers.local.planning import Plan
    from ...providers.windows import WatchedProvider

FALLBACK_MINUTES = 5
_MAX_WAIT_FOR_THE_FIRST = 10


def models_of(service: ServiceConfig) -> list[ModelInfo]:
    """Its usual model first, then the newest. Raises NoKey if the key is missing or refused."""
    try:
        found = list_models(service.choice(), "/key" if service.name == "openrouter" else "")
    except KeyRefused as error:
        said = str(error) if service.has_key_command else f"{service.host} wants a valid key."
        raise NoKey(said) from None
    # Gemini lists a model as models/NAME.
    prefix = f"{service.family}/{'models/' if service.name == 'gemini' else ''}"
    named = [replace(m, name=f"{service.name}/{m.name.removeprefix(prefix)}") for m in found]
    return sorted(named, key=lambda m: m.name != f"{service.name}/{service.default_model}")


def describe(model: ModelInfo, service: ServiceConfig, settings: Settings) -> str:
    """The config comes before the service and the catalog, as it does in a session."""
    parts: list[str] = []
    facts = _facts(model.name, settings, {})
    if window := facts.context_window or model.context_window:
        size = f"{round(window / 1e6, 1):g}M" if window >= 10**6 else f"{window // 1000}k"
        parts.append(f"{size} context")
    for known in (facts,) if service.is_free else (facts, model):
        if known.input_price is not None and known.output_price is not None:
            parts.append(f"${known.input_price:.4g} in, ${known.output_price:.4g} out")
            break
    return " · ".join(parts)


_FREE = {"input_price": 0.0, "output_price": 0.0}


@dataclass(frozen=True, slots=True)
class ConfiguredModel:
    """A provider, with what the config and the catalog know of its model."""

    provider: Provider
    facts: ModelFacts
    service: ServiceConfig | None = None
    """None for a model that sayso runs itself."""
    served: ServiceConfig | None = None
    """The service, with the address and protocol at which it has this model."""
    watch: "WatchedProvider | None" = None

    @property
    def small(self) -> bool:
        return bool(self.facts.small)

    def context_window(self) -> int | None:
        """Slow the first time: call it off the screen's thread."""
        window = self.facts.context_window
        if self.watch and (served := self.watch.window):
            return min(window or served, served) if self.watch.cuts else window or served
        return window or catalog.context_window(*self._listed(self.provider.name))

    def price(self, name: str, usage: Usage) -> float | None:
        if isinstance(self.provider, _Fallback) and name == self.provider.other:
            return self.provider.price(usage)
        read, written = self.facts.input_price, self.facts.output_price
        if read is None or written is None:
            listed, url = self._listed(name)
            return catalog.cost(listed, usage, url)
        return (usage.input * read + usage.output * written) / 1e6

    def close(self) -> None:
        if close := getattr(self.provider, "close", None):
            close()

    def _listed(self, name: str) -> tuple[str, str | None]:
        """The name and URL under which the catalog knows it."""
        if self.served is None:
            return name, None
        return f"{self.served.family}/{name.partition('/')[2]}", self.served.url


def _on_stderr(text: str) -> None:
    print(f"sayso: {one_line(text)}", file=sys.stderr, flush=True)


def open_model(
    options: Options, settings: Settings, tell: Callable[[str], None] = _on_stderr
) -> ConfiguredModel:
    """Without asking anybody. A local model is fetched if it has to be."""
    if not (name := model_name(options, settings, tell)):
        raise UsageError(
            "No model is set: give --model PROVIDER/NAME (with --base-url for a server, or "
            "--model local/default to run one here), or set ANTHROPIC_API_KEY or OPENAI_API_KEY."
        )
    if (provider := provider_of(name)) != "local":
        return open_served(name, service_for(provider, settings, options), settings)
    from .local import fetch_plainly, plan_for

    wanted = plan_for(name)
    for warning in wanted.warnings:
        tell(warning)
    return open_local(name, fetch_plainly(wanted, tell), settings)


def model_name(options: Options, settings: Settings, tell: Callable[[str], None]) -> str | None:
    """The one that is set, or else the usual one of the first service that there is a key for."""
    if name := options.model or settings.model:
        return name
    if options.base_url or settings.base_url:
        raise UsageError("No model is set: beside --base-url, give --model PROVIDER/NAME.")
    hosted = [service_for(name, settings) for name, p in PRESETS.items() if p.default_model]
    if service := next((s for s in hosted if s.key_in_environment()), None):
        reason = f"{service.variable} is set"
    elif service := next((s for s in hosted if s.secret_name in secret_names()), None):
        reason = f"a key for {service.title} is stored"
    else:
        return None
    name = f"{service.name}/{service.default_model}"
    tell(f"Using {name}, since {reason}.")
    return name


def open_served(name: str, service: ServiceConfig, settings: Settings) -> ConfiguredModel:
    first = _open_one(name, service, settings)
    if (other := settings.fallback_model) in (None, name):
        return first
    return replace(first, provider=_Fallback(first, other, opener(other, service, settings)))


def opener(name: str, beside: ServiceConfig, settings: Settings) -> Callable[[], ConfiguredModel]:
    """For a fallback. Its name is checked now, and its SDK is loaded only when it is needed."""
    if (provider := provider_of(name)) == "local":
        from .local import plan_for

        return lambda: open_local(name, plan_for(name), settings)
    service = beside if provider == beside.name else service_for(provider, settings)
    return lambda: _open_one(name, service, settings)


def _open_one(name: str, service: ServiceConfig, settings: Settings) -> ConfiguredModel:
    from ...providers.windows import WatchedProvider

    if not (model := name.partition("/")[2]).strip():
        raise UsageError(f"{name!r} names no model. Write {service.name}/NAME.")
    try:
        served = service.serving(model)
        inner = connect(
            replace(
                served.choice(model),
                shown_name=name,
                effort=settings.effort,
                max_output_tokens=settings.max_output_tokens,
                stall_timeout=settings.stall_timeout,
            )
        )
    except UsageError:
        raise
    except SaysoError as error:
        raise UsageError(str(error)) from None
    facts = _facts(name, settings, _FREE if service.is_free else {})
    watch = WatchedProvider(inner) if service.is_own_server else None
    return ConfiguredModel(watch or inner, facts, service, served, watch)


def open_local(name: str, ready: "Plan", settings: Settings) -> ConfiguredModel:
    from ...providers.local.provider import LocalProvider

    known = {"small": ready.small, "context_window": ready.context, **_FREE}
    return ConfiguredModel(LocalProvider(ready), _facts(name, settings, known))


def _facts(name: str, settings: Settings, known: dict[str, float]) -> ModelFacts:
    configured = settings.models.get(name, ModelFacts())
    return ModelFacts.model_validate(known | configured.model_dump(exclude_none=True))


class _Fallback:
    """A second model that answers for a while when the first is overloaded.

    It only turns to the other model. The attempt that asks it is the loop's next retry.
    """

    def __init__(self, first: Model, other: str, open_other: Callable[[], Model]) -> None:
        self.name, self.other = first.provider.name, other
        self._first, self._open_other = first, cache(open_other)
        self._failures = 0
        self._until = 0.0
        self._told: set[tuple[str, str]] = set()

    def complete(self, request: ModelRequest, on_delta: OnDelta, cancel: CancelToken) -> Reply:
        if time.monotonic() < self._until:
            return self._ask_other(request, on_delta, cancel)
        if self._until:
            self._until, self._told = 0, set()
            request.tell(f"Trying {self.name} again.")
        try:
            reply = self._first.provider.complete(request, on_delta, cancel)
        except ModelError as error:
            if error.retryable and not isinstance(error, BadCall):
                self._failures += 1
                if self._failures > 1 or (error.retry_after or 0) > _MAX_WAIT_FOR_THE_FIRST:
                    self._turn(request, error)
            raise
        self._failures = 0
        return reply

    def _turn(self, request: ModelRequest, error: ModelError) -> None:
        try:
            self._open_other()
        except SaysoError as failure:
            self._tell(request, f"The fallback model {self.other} cannot be used. {failure}")
            return
        self._announce(request)
        self._until, error.retry_after = time.monotonic() + FALLBACK_MINUTES * 60, 0

    def _announce(self, request: ModelRequest) -> None:
        text = f"{self.name} is not answering. Using {self.other} for {FALLBACK_MINUTES} minutes."
        self._tell(request, text)

    def _tell(self, request: ModelRequest, text: str) -> None:
        """Once in each conversation: it may be a sub-agent's that has met the failure."""
        if (request.cache_key, text) not in self._told:
            self._told.add((request.cache_key, text))
            request.tell(text)

    def _ask_other(self, request: ModelRequest, on_delta: OnDelta, cancel: CancelToken) -> Reply:
        self._announce(request)
        try:
            reply = self._open_other().provider.complete(request, on_delta, cancel)
        except ModelError as error:
            if not error.overflow and not isinstance(error, BadCall):
                self._until, self._failures = time.monotonic(), 0
                error.args = (f"The fallback model {self.other} failed too. {error}",)
            raise
        return replace(reply, model=self.other)

    def price(self, usage: Usage) -> float | None:
        return self._open_other().price(self.other, usage)

    def close(self) -> None:
        self._first.close()
        if self._open_other.cache_info().currsize:
            self._open_other().close()
