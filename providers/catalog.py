"""Which models a service offers, how much they can read, and what they cost."""

import math
import re
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from ..agent.messages import Json, Usage
from ..agent.provider import NotServed
from .adapter import as_object, count, mend
from .choice import ModelChoice, endpoint_of
from .failures import Refusal

if TYPE_CHECKING:
    from genai_prices import types as prices

LIST_SECONDS = 10

_NOT_FOR_CHAT = re.compile(r"embed|rerank|whisper|moderation|dall-e|transcribe|\btts\b", re.I)
_NOT_FOR_TOOLS_AT_OPENAI = re.compile(r"audio|realtime|image|search|instruct|sora|davinci|babbage")


@dataclass(frozen=True, slots=True)
class ModelInfo:
    name: str
    """PROVIDER/NAME."""
    context_window: int | None = None
    input_price: float | None = None
    """In US dollars for a million tokens, like `output_price`."""
    output_price: float | None = None


def list_models(choice: ModelChoice, key_path: str = "") -> list[ModelInfo]:
    """The chat models, newest first. `key_path` checks the key where the list is open to all."""
    from .client import ModelClient

    if choice.access.cloud:
        raise NotServed("sayso reads no list of models from a cloud.")
    endpoint = endpoint_of(choice)
    path = "/v1/models?limit=1000" if endpoint.provider == "anthropic" else "/models"
    try:
        with closing(ModelClient(endpoint)) as client:
            try:
                if key_path:
                    client.get(key_path, LIST_SECONDS)
            except Refusal as refusal:
                if refusal.status == 401:
                    raise
            found: list[Any] = client.get(path, LIST_SECONDS).json()["data"] or []
        entries = [e for e in map(as_object, found) if isinstance(e.get("id"), str)]
    except Refusal as refusal:
        raise refusal.explain(endpoint) from None
    except (ValueError, LookupError, TypeError):
        raise NotServed(f"{endpoint.host} sent no list of models. Check the base URL.") from None
    return [
        _describe(f"{endpoint.provider}/{mend(entry['id'])}", entry, choice.base_url)
        for entry in sorted(entries, key=_released, reverse=True)
        if not _NOT_FOR_CHAT.search(entry["id"])
        and not (endpoint.is_official and _NOT_FOR_TOOLS_AT_OPENAI.search(entry["id"]))
    ]


def context_window(name: str, base_url: str | None = None) -> int | None:
    known = _look_up(name, base_url)
    return known[1].context_window if known else None


def cost(name: str, usage: Usage, base_url: str | None = None) -> float | None:
    """In US dollars. `base_url` finds the prices of a compatible service."""
    if not (known := _look_up(name, base_url)):
        return None
    import genai_prices

    tokens = genai_prices.Usage(
        input_tokens=usage.input,
        output_tokens=usage.output,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
    )
    try:
        return float(known[1].calc_price(tokens, known[0]).total_price)
    except ValueError:  # The service's counts do not add up.
        return None


@lru_cache(maxsize=64)
def _look_up(name: str, base_url: str | None) -> "tuple[prices.Provider, prices.ModelInfo] | None":
    # Not exported, but only this finds a model without pricing a call.
    from genai_prices.data_snapshot import get_snapshot

    provider, _, model = name.partition("/")
    if base_url:
        with suppress(LookupError):
            return get_snapshot().find_provider_model(model, None, None, base_url)
    with suppress(LookupError):
        return get_snapshot().find_provider_model(model, None, provider, None)
    return None


def stated_window(entry: Json) -> int:
    """Each kind of server has its name for it in a list of models."""
    names = "max_input_tokens context_length context_window max_model_len max_context_length"
    windows = [*(count(entry, name) for name in names.split()), count(entry, "meta", "n_ctx")]
    return next(filter(None, windows), 0)


def _describe(name: str, entry: Json, base_url: str | None) -> ModelInfo:
    """The service's own figures come first."""
    window = stated_window(entry) or context_window(name, base_url)
    with suppress(LookupError, TypeError, ValueError):
        rates = [float(entry["pricing"][side]) * 1e6 for side in ("prompt", "completion")]
        if all(0 <= rate < math.inf for rate in rates):
            return ModelInfo(name, window, round(rates[0], 6), round(rates[1], 6))
    # A thousand tokens stay below the dearer tiers for long prompts.
    costs = [cost(name, usage, base_url) for usage in (Usage(input=1000), Usage(output=1000))]
    return ModelInfo(name, window, *(None if c is None else round(c * 1000, 6) for c in costs))


def _released(entry: Json) -> float:
    with suppress(LookupError, TypeError, ValueError):
        return datetime.fromisoformat(entry["created_at"]).timestamp()
    return count(entry, "created")
