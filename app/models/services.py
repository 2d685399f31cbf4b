"""Which server a provider's name stands for, and which key goes to it."""

import os
import re
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from ...providers.choice import (
    NO_KEY,
    OWN_URLS,
    SERVERS,
    Access,
    ModelChoice,
    host_of,
    key_variable,
)
from ...providers.quirks import reasons
from ...providers.sign_in import CLOUDS, KeyCommand, cloud_url
from ...session.options import Options, UsageError, provider_of
from ...session.secrets import read_secret
from ...session.settings import ProviderSettings, Settings, WireProtocol
from ...workspace.errors import SaysoError
from ...workspace.masking import Secret


class NoKey(UsageError):
    """A service needs a key, and there is none."""


@dataclass(frozen=True, slots=True)
class ServiceConfig:
    """A model service's address, protocol and key."""

    name: str
    title: str
    url: str
    protocol: WireProtocol = "chat"
    key_variable: str = ""
    key_page: str = ""
    """Where to get a key. Only a service that needs one has it."""
    default_model: str = ""
    key: Secret | None = None
    """One that was just typed, and so comes before any other."""
    cloud: str | None = None
    table: ProviderSettings | None = None
    """Its headers, query and key command."""

    @property
    def host(self) -> str:
        return host_of(self.url)

    @property
    def variable(self) -> str:
        stem = "".join(c if c.isalnum() else "_" for c in self.name.upper())
        return self.key_variable or f"{stem}_API_KEY"

    @property
    def secret_name(self) -> str:
        """A stored key is filed under its URL, so that no other server can be sent it."""
        return f"key for {self.url.strip().rstrip('/')}"

    @property
    def is_preset(self) -> bool:
        return self.name in PRESETS and self.url.rstrip("/") == PRESETS[self.name].url

    @property
    def is_own_server(self) -> bool:
        """Whether its window is a setting of the server's, rather than the model's own."""
        return not self.cloud and not (self.key_page and self.is_preset)

    @property
    def is_free(self) -> bool:
        """Whether it is of a kind that users run themselves, such as Ollama."""
        return self.name in PRESETS and not (self.key_page or self.name in CLOUDS)

    @property
    def has_key_command(self) -> bool:
        return bool(self.table and self.table.api_key_command)

    def serving(self, model: str) -> "ServiceConfig":
        """At a cloud, the address and the protocol depend on the model."""
        if not self.cloud:
            return self
        protocol = self.table and self.table.protocol
        if self.cloud == "azure" and "claude" not in model.lower():
            protocol = protocol or ("responses" if reasons(model) else "chat")
        elif "claude" in model.lower() or model.startswith("arn:"):
            protocol = "messages"
        else:
            raise UsageError(f"At {self.title}, sayso runs only Claude. {model} is not one.")
        return replace(self, url=self.url or cloud_url(self.cloud, model), protocol=protocol)

    @property
    def family(self) -> str:
        """The provider whose SDK speaks to it."""
        return "anthropic" if self.protocol == "messages" else "openai"

    def key_in_environment(self) -> Secret | None:
        return Secret(key) if (key := os.environ.get(self.variable, "").strip()) else None

    def choice(self, model: str = "") -> ModelChoice:
        try:
            key = None if self.has_key_command else self.key or self.key_in_environment()
            if not (key or self.has_key_command or self.cloud):
                key = read_secret(self.secret_name)
        except SaysoError as error:
            raise NoKey(str(error)) from None
        if key is None and self.key_page and self.is_preset and not self.has_key_command:
            raise NoKey(f"There is no key for {self.name}. Set {self.variable}.")
        advice = f"Set {self.variable} to a valid one."
        if key != self.key_in_environment():  # It was pasted.
            advice = "To give another, use /model and “Set up another…”."
        has_own_variable = self.variable != f"{self.family.upper()}_API_KEY"
        if key is None and has_own_variable and not self.cloud:
            key = NO_KEY
        api = None if self.protocol == "messages" else self.protocol
        other = self.name != self.family and has_own_variable
        table = self.table or ProviderSettings()
        command = KeyCommand(table.api_key_command) if table.api_key_command else None
        headers, query = self._filled(table.headers), self._filled(table.query)
        access = Access(headers, query, command, self.cloud, advice)
        name = f"{self.family}/{model}"
        return ModelChoice(name, self.url, api, key, third_party=other, access=access)

    def _filled(self, table: dict[str, str]) -> tuple[tuple[str, str], ...]:
        where = f"[providers.{self.name}]"
        return tuple((name, with_variables(value, where).strip()) for name, value in table.items())


def with_variables(text: str, where: str) -> str:
    def value_of(match: re.Match[str]) -> str:
        if (value := os.environ.get(match[1]) or match[2]) is None:
            raise UsageError(f"{where} needs the variable {match[1]}, which is not set.")
        return value

    return re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", value_of, text)


# In the order in which their keys are tried.
PRESETS = {
    service.name: service
    for service in (
        ServiceConfig(
            "anthropic",
            "Anthropic",
            OWN_URLS["anthropic"],
            "messages",
            key_page="platform.claude.com/settings/keys",
            default_model="claude-sonnet-5-5",
        ),
        ServiceConfig(
            "openai",
            "OpenAI",
            OWN_URLS["openai"],
            "responses",
            key_page="platform.openai.com/api-keys",
            default_model="gpt-6.2-sol",
        ),
        *(
            ServiceConfig(name, title, SERVERS[name], key_page=page, default_model=model)
            for name, title, page, model in (
                ("openrouter", "OpenRouter", "openrouter.ai/keys", "anthropic/claude-sonnet-5.5"),
                ("gemini", "Gemini", "aistudio.google.com/apikey", "gemini-3.8-flash"),
                ("deepseek", "DeepSeek", "platform.deepseek.com/api_keys", "deepseek-v4-pro"),
                ("mistral", "Mistral", "console.mistral.ai/api-keys", "mistral-medium-latest"),
                ("groq", "Groq", "console.groq.com/keys", "openai/gpt-oss-120b"),
                ("xai", "xAI", "console.x.ai", "grok-4.7"),
                ("moonshot", "Moonshot", "platform.moonshot.ai/console/api-keys", "kimi-k3"),
            )
        ),
        *(ServiceConfig(name, cloud.title, "", cloud=name) for name, cloud in CLOUDS.items()),
        ServiceConfig("ollama", "Ollama", SERVERS["ollama"]),
        ServiceConfig("llamacpp", "llama.cpp", SERVERS["llamacpp"]),
        ServiceConfig("lmstudio", "LM Studio", SERVERS["lmstudio"]),
    )
}


def provider_names(settings: Settings) -> list[str]:
    return list(PRESETS | settings.providers)


def service_for(name: str, settings: Settings, options: Options | None = None) -> ServiceConfig:
    """Flags come first, then the config, then the environment."""
    if name not in (known := provider_names(settings)):
        raise UsageError(
            f"{name!r} names no provider. Write PROVIDER/NAME, with one of {', '.join(known)} "
            "or local; for another server, write openai/NAME and give --base-url."
        )
    own = settings.providers.get(name, ProviderSettings())
    service = PRESETS.get(name) or ServiceConfig(name, name, "")
    if own.base_url:  # It is a gateway, whatever it is called.
        service = replace(service, cloud=None)
    url, api = own.base_url, None
    # A server that is given beside a model belongs to that model's provider.
    flagged = options.model if options else None
    if name == provider_of(settings.model or flagged or ""):
        url, api = settings.base_url or url, settings.api
    if options and name == provider_of(flagged or settings.model or ""):
        url, api = options.base_url or url, options.api or api
    protocol = own.protocol or ("chat" if url and name == "openai" else service.protocol)
    if api and protocol == "messages":
        raise UsageError("--api is for openai/ models. Leave it out, or write openai/NAME.")
    if not url and name in ("anthropic", "openai"):
        url = os.environ.get(f"{name.upper()}_BASE_URL")
    if not (url := url or service.url) and not service.cloud:
        raise UsageError(f"[providers.{name}] in the config needs a base_url.")
    # What was written for one server goes to no other.
    is_tables = (own.base_url or url).split("/")[:3] == url.split("/")[:3]
    table = (own if is_tables else ProviderSettings()).model_copy(
        update={"protocol": api or own.protocol}
    )
    usual = key_variable(name) if service.cloud or name == "anthropic" else ""
    return replace(
        service,
        url=url,
        protocol=api or protocol,
        key_variable=own.key_variable or usual,
        table=table,
    )


def typed_url(address: str) -> str:
    """A public name gets https, since a key may follow. A server of one's own seldom has it."""
    if "://" not in address:
        host = address.partition("/")[0].lower()
        is_public = re.fullmatch(r".+\.(?!(local|localhost|lan|internal)$)[a-z]+(:443)?", host)
        address = f"{'https' if is_public else 'http'}://{address}"
    return address.rstrip("/")


def name_for_server(url: str) -> str:
    """A provider's name for a server that has none, such as `localhost-8000`."""
    host = urlsplit(url).netloc.rpartition("@")[2].lower()
    name = "".join(c if c.isalnum() else "-" for c in host).strip("-")
    if name[:1].isdigit():  # No shell could set its key's variable.
        return f"server-{name}"
    return f"{name}-server" if name in (*PRESETS, "local") else name
