"""The web tools' declarations. What they run on is imported at the first call."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from ...agent.calls.tool import Result, Tool, ToolContext, tool
from ...session.features import FeatureRegistry, Finding
from ...session.settings import Settings
from .settings import WEB, WebSettings

if TYPE_CHECKING:
    from .consent import Consent
    from .fetching import Fetcher
    from .searching import Brave, Firecrawl


Offset = Annotated[int, Field(ge=0, description="characters to skip, to read on")]
Count = Annotated[int, Field(ge=1, le=10)]


class Web:
    """What the web tools and the browser share in one session."""

    def __init__(self, settings: WebSettings) -> None:
        self.settings = settings
        self.brave_key = _key("BRAVE_API_KEY", settings.brave_api_key)
        self.firecrawl_key = _key("FIRECRAWL_API_KEY", settings.firecrawl_api_key)

    @cached_property
    def consent(self) -> "Consent":
        from ...workspace.network.addresses import AddressGuard
        from .consent import Consent

        return Consent(AddressGuard(self.settings.allow_private_hosts))

    @cached_property
    def fetcher(self) -> "Fetcher":
        from .fetching import Fetcher

        return Fetcher(self.consent, self.settings.timeout)

    @cached_property
    def brave(self) -> "Brave":
        from .searching import Brave

        url, seconds = self.settings.brave_base_url, self.settings.timeout
        return Brave(self.consent, url, self.brave_key, seconds)

    @cached_property
    def firecrawl(self) -> "Firecrawl":
        from .searching import Firecrawl

        url, seconds = self.settings.firecrawl_base_url, self.settings.timeout
        return Firecrawl(self.consent, url, self.firecrawl_key, seconds)

    def missing(self) -> dict[str, str]:
        """By name, why a tool is not offered."""
        reasons: dict[str, str] = {}
        if not self.brave_key:
            reasons["web_search"] = "Set BRAVE_API_KEY, or brave_api_key under [tools.web]"
        if not self.firecrawl_key:
            reason = "Set FIRECRAWL_API_KEY, or firecrawl_api_key under [tools.web]"
            reasons |= {"firecrawl_scrape": reason, "firecrawl_search": reason}
        return reasons


def web_tools(web: Web) -> list[tuple[Tool, str]]:
    """Those that have their key, each with its words for the menu."""

    @tool()
    def web_fetch(context: ToolContext, url: str, offset: Offset = 0) -> Result:
        """Read a web page as Markdown, or a JSON or text file. Runs no scripts."""
        return web.fetcher.fetch(context, url, offset)

    @tool()
    def http_request(
        context: ToolContext,
        url: str,
        method: str = "GET",
        headers: dict[str, str] | None = None,
        body: str = "",
    ) -> Result:
        """Send an HTTP request. Returns the status, headers and raw body."""
        return web.fetcher.request(context, url, method, headers or {}, body)

    @tool()
    def web_search(context: ToolContext, query: str, max_results: Count = 5) -> Result:
        """Search the web. Returns titles, addresses and excerpts."""
        return web.brave.search(context, query, max_results)

    @tool()
    def firecrawl_scrape(context: ToolContext, url: str, offset: Offset = 0) -> Result:
        """Read a public page or PDF as Markdown through Firecrawl, which runs its scripts."""
        return web.firecrawl.scrape(context, url, offset)

    @tool()
    def firecrawl_search(
        context: ToolContext, query: str, max_results: Count = 5, scrape: bool = False
    ) -> Result:
        """Search the web through Firecrawl. With scrape, each result comes with its page."""
        return web.firecrawl.search(context, query, max_results, scrape=scrape)

    menu = [
        (web_fetch, "read a URL"),
        (http_request, "call APIs"),
        (web_search, "find pages"),
        (firecrawl_scrape, "rendered page"),
        (firecrawl_search, "search and read"),
    ]
    return [(offered, words) for offered, words in menu if offered.name not in web.missing()]


def _key(variable: str, configured: str | None) -> str:
    return os.environ.get(variable, "").strip() or (configured or "").strip()


def web_for(registry: FeatureRegistry) -> Web:
    """For `registry.shared`: with the browser, a port of this machine is asked about only once."""
    return Web(registry.settings.get(WEB))


def register(registry: FeatureRegistry) -> None:
    web = registry.shared(web_for)
    registry.on_demand += web_tools(web)
    registry.missing |= web.missing()


def findings(project: Path, settings: Settings) -> Iterator[Finding]:
    missing = Web(settings.get(WEB)).missing()
    for subject, name in (("web search", "web_search"), ("firecrawl", "firecrawl_scrape")):
        if name in missing:
            yield Finding(subject, "absent", "no key", missing[name])
        else:
            yield Finding(subject, "ok", "a key is set")
