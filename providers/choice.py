"""Which model to talk to, where and how. Light enough to import before the first paint."""

import os
import re
from dataclasses import dataclass, field, replace
from typing import Literal
from urllib.parse import parse_qsl, urlsplit

from ..workspace.errors import SaysoError
from ..workspace.masking import Secret
from .sign_in import CLOUDS, KeyCommand, need_library

Api = Literal["responses", "chat"]

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")

NO_KEY = Secret("none")
"""For a server that has none, so that it is not sent the key in the provider's variable."""

OWN_URLS = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com/v1"}

SERVERS = {
    "openrouter": "https://openrouter.ai/api/v1",
    "gemini": "https://generativelanguage.googleapis.com/v1beta/openai",
    "deepseek": "https://api.deepseek.com",
    "mistral": "https://api.mistral.ai/v1",
    "groq": "https://api.groq.com/openai/v1",
    "xai": "https://api.x.ai/v1",
    "moonshot": "https://api.moonshot.ai/v1",
    "ollama": "http://127.0.0.1:11434/v1",
    "llamacpp": "http://127.0.0.1:8080/v1",
    "lmstudio": "http://127.0.0.1:1234/v1",
}
"""Well-known servers that speak Chat Completions, each usable as a provider's name."""


@dataclass(frozen=True, slots=True)
class Access:
    """What a company's gateway or cloud wants, besides or in place of a key."""

    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    query: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    key_command: KeyCommand | None = None
    cloud: str | None = None
    to_set_key: str = ""
    """Advice for when the key is refused, if it does not come from the provider's variable."""


@dataclass(frozen=True, slots=True)
class ModelChoice:
    name: str
    """PROVIDER/NAME."""
    base_url: str | None = None
    api: Api | None = None
    key: Secret | None = None
    """Without one, the provider's environment variable is read."""
    effort: str | None = None
    max_output_tokens: int | None = None
    stall_timeout: float = 300
    """Seconds that a reply may make no progress."""
    third_party: bool = False
    """The server only speaks the provider's protocol, so the provider's variables are not its."""
    access: Access = Access()
    shown_name: str = ""
    """The user's name for it, which may start with a service's name in place of the provider's."""


def host_of(url: str) -> str:
    """For messages: the rest of a URL may hold a password."""
    return urlsplit(url).netloc.rpartition("@")[2]


@dataclass(frozen=True, slots=True)
class Endpoint:
    """Where requests go, and with which key. It is checked before anything is sent."""

    provider: str
    url: str
    key: Secret | None
    third_party: bool
    access: Access
    model: str

    @property
    def host(self) -> str:
        return host_of(self.url)

    @property
    def to_sign_in(self) -> str:
        if self.access.key_command:
            return "Check what api_key_command prints."
        if self.access.cloud and not self.key:
            return CLOUDS[self.access.cloud].to_sign_in
        return self.access.to_set_key or f"Set {key_variable(self.provider)} to a valid one."

    @property
    def is_official(self) -> bool:
        return self.url.rstrip("/") == OWN_URLS[self.provider]

    @property
    def is_local(self) -> bool:
        return urlsplit(self.url).hostname in ("localhost", "127.0.0.1", "::1")

    def redact(self, text: str) -> str:
        access = self.access
        keys = [self.key.reveal() if self.key else ""]
        keys += access.key_command.printed if access.key_command else ()
        keys += (value.split()[-1] for _, value in access.headers + access.query if len(value) > 15)
        for key in keys:
            # Anything shorter is a stand-in such as "x", and would match inside ordinary words.
            text = text.replace(key, "[key]") if len(key) >= 6 else text
        return text


def key_variable(provider: str) -> str:
    """Gateways for Claude, and Azure, are also given a token under another name."""
    names = {
        "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        "bedrock": ("AWS_BEARER_TOKEN_BEDROCK",),
        "azure": ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
    }.get(provider, (f"{provider.upper()}_API_KEY",))
    return next((name for name in names if os.environ.get(name, "").strip()), names[0])


def endpoint_of(choice: ModelChoice) -> Endpoint:
    provider, _, model = choice.name.partition("/")
    if provider not in OWN_URLS:
        raise SaysoError(
            f"{choice.name!r} names no provider. Write anthropic/NAME or openai/NAME; for a "
            "compatible server, write openai/NAME and give --base-url."
        )
    url = choice.base_url or os.environ.get(f"{provider.upper()}_BASE_URL") or OWN_URLS[provider]
    url = url.strip()
    if not _is_web_address(url):
        raise SaysoError("The base URL must look like http://localhost:8080/v1 or https://HOST/v1.")
    url, _, query = url.partition("?")
    # A cloud's console shows the whole address of a request.
    url = re.sub(r"/(chat/completions|responses|v1/messages)/?$", "", url)
    access = replace(choice.access, query=(*parse_qsl(query, True), *choice.access.query))
    for name, value in access.headers:
        if not re.fullmatch(r"[\w-]+", name, re.ASCII) or not re.fullmatch(r"[ -~]*", value):
            raise SaysoError(f"The header {name!r} holds a character that no header may have.")
    variable = key_variable(provider)
    ambient = "" if choice.third_party else os.environ.get(variable, "")
    key = (choice.key.reveal() if choice.key else ambient).strip()
    if not (key.isascii() and key.isprintable()):
        raise SaysoError(f"The key for {provider} holds a character that no key has. Copy it anew.")
    endpoint = Endpoint(
        provider, url, Secret(key) if key else None, choice.third_party, access, model
    )
    if access.cloud and not (key or access.key_command):
        need_library(access.cloud)
    if endpoint.is_official and not (key or access.key_command):
        raise SaysoError(f"There is no key for {provider}. Set {variable}.")
    return endpoint


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        (parts.hostname or "").encode("idna")
        well_formed = url.isprintable() and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return well_formed and parts.scheme in ("http", "https")
