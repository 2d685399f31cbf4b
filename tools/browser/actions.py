"""The browser's open pages, and each action on them as calls to Playwright."""

import asyncio
import base64
import json
import re
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, assert_never

from playwright.async_api import (
    BrowserContext,
    ConsoleMessage,
    Dialog,
    Error,
    Frame,
    Locator,
    Page,
    Request,
    Response,
)

from ...agent.calls.untrusted_text import part_of
from ...agent.messages import Json
from ...workspace.errors import SaysoError
from .steps import Step

MAX_COMPLAINTS = 100
_MAX_LINE = 500
_ARRIVAL_SECONDS = 5
# Playwright tells of a WebSocket only once it has connected, which the proxy would wait for.
_ANNOUNCE_SOCKETS = """window.WebSocket = new Proxy(WebSocket, {
  construct(...given) {
    const socket = Reflect.construct(...given);
    window.saysoSocket(socket.url).catch(() => {});
    return socket;
  },
});"""


class Tabs:
    def __init__(self, context: BrowserContext, tell: Callable[[Json], None]) -> None:
        self.confirms = False
        """How a dialog that asks a question is answered."""
        self.complaints = deque[str](maxlen=MAX_COMPLAINTS)
        self.happenings = deque[str](maxlen=10)
        """What the next result should mention."""
        self._context = context
        self._tell = tell
        self._crashed: set[Page] = set()
        self._arrived = asyncio.Event()
        self._arrived.set()
        context.on("request", self._requested)
        context.on("requestfailed", self._failed)
        context.on("response", self._answered)
        context.on("console", self._logged)
        context.on("weberror", lambda thrown: self._complain(f"uncaught: {thrown.error.message}"))
        context.on("dialog", self._answer_dialog)
        context.on("page", self._watch)
        for page in context.pages:
            self._watch(page)

    async def watch_sockets(self) -> None:
        def opened(source: Json, url: object) -> None:
            self._announce(str(url)[:8000], "GET", source["page"].url, is_page=False)

        await self._context.expose_binding("saysoSocket", opened)  # pyright: ignore[reportUnknownMemberType]
        await self._context.add_init_script(_ANNOUNCE_SOCKETS)

    async def arrival(self) -> None:
        """Wait for a page that is on its way: a new tab's, or the one that shows an error."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._arrived.wait(), _ARRIVAL_SECONDS)
        self._arrived.set()

    @property
    def url(self) -> str:
        pages = self._usable()
        return pages[-1].url if pages else "about:blank"

    async def current(self) -> Page:
        """The newest tab, as for a person who has clicked a link that opens one."""
        return pages[-1] if (pages := self._usable()) else await self._context.new_page()

    async def replace(self) -> None:
        """Leave only a fresh tab. The last one to close would take the browser with it."""
        old = self._context.pages
        await self._context.new_page()
        for page in old:
            await page.close()

    def _usable(self) -> list[Page]:
        return [page for page in self._context.pages if page not in self._crashed]

    def _watch(self, page: Page) -> None:
        page.on("crash", lambda crashed: self._crashed.add(crashed))
        page.on("download", lambda _: self.happenings.append("A download was refused."))
        page.on("framenavigated", self._navigated)
        self._arrived.set()

    def _navigated(self, frame: Frame) -> None:
        if frame.parent_frame is None:
            self._arrived.set()

    def _requested(self, request: Request) -> None:
        is_page, by = request.is_navigation_request(), self.url
        with suppress(Error):  # A new tab's first request has no frame yet.
            is_page &= request.frame.parent_frame is None
            by = request.frame.page.url
        if is_page:
            self._arrived.clear()
        if not request.url.startswith("data:"):
            self._announce(request.url, request.method, by, is_page=is_page)

    def _announce(self, url: str, method: str, by: str, *, is_page: bool) -> None:
        self._tell({"page_request": {"url": url, "method": method, "is_page": is_page, "by": by}})

    def _failed(self, request: Request) -> None:
        if request.is_navigation_request() and "ABORTED" in (request.failure or ""):
            self._arrived.set()  # A download, or a reply with no content: no page will come.
        reason = (request.failure or "").replace(
            "net::ERR_SOCKS_CONNECTION_FAILED", "no connection"
        )
        self._complain(f"failed: {request.method} {request.url[:300]} ({reason})")

    def _answered(self, response: Response) -> None:
        if response.status >= 400:
            self._complain(f"{response.status}: {response.request.method} {response.url}")

    def _logged(self, message: ConsoleMessage) -> None:
        told_already = message.text.startswith("Failed to load resource")
        if message.type in ("error", "warning", "assert") and not told_already:
            url, line = message.location["url"], message.location["lineNumber"] + 1
            self._complain(f"{message.type}: {message.text}" + f" ({url}:{line})" * bool(url))

    def _complain(self, line: str) -> None:
        self.complaints.append(line[:_MAX_LINE])

    async def _answer_dialog(self, dialog: Dialog) -> None:
        accepts = self.confirms or dialog.type in ("alert", "beforeunload")
        how = "accepted" if accepts else "dismissed (click with confirm accepts it)"
        self.happenings.append(f"A dialog was {how}: {dialog.message[:_MAX_LINE]}")
        with suppress(Error):
            await (dialog.accept(dialog.default_value) if accepts else dialog.dismiss())


TEXT_CHARS = 4000
SNAPSHOT_CHARS = 20_000
VALUE_CHARS = 10_000
TALLEST_SCREENSHOT = 8000
_FRAME_SECONDS = 3
_REACTION_SECONDS = 0.15
"""For a page to start what a click has set off."""

_DIRECTIONS = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}
# Many apps scroll a panel in the middle of the window, and not the page.
_SCROLL = """([left, top]) => {
  const page = document.scrollingElement ?? document.documentElement;
  const hasRoom = e => top ? e.scrollHeight > e.clientHeight : e.scrollWidth > e.clientWidth;
  const scrolls = e => hasRoom(e) && /auto|scroll/.test(getComputedStyle(e).overflow);
  let box = hasRoom(page) ? page : document.elementFromPoint(innerWidth / 2, innerHeight / 2);
  while (box && box !== page && !scrolls(box)) box = box.parentElement;
  box ??= page;
  box.scrollBy({left, top, behavior: "instant"});
  return `Now at x=${Math.round(box.scrollLeft)}, y=${Math.round(box.scrollTop)}`
    + ` of ${box.scrollWidth}×${box.scrollHeight}.`;
}"""
_DESCRIBE = """(all, limit) => [all.length, all.slice(0, limit).map(e => {
  const named = ["id", "class", "name", "type", "role", "aria-label", "placeholder", "href", "src"];
  const said = named.filter(n => e.hasAttribute(n)).map(n => [n, e.getAttribute(n)]);
  if (e.value && e.type !== "password") said.push(["value", String(e.value)]);
  const words = [e.localName, ...said.map(([n, v]) => `${n}=${JSON.stringify(v.slice(0, 200))}`)];
  words.push(...["checked", "disabled"].filter(flag => e[flag] === true));
  if (!e.getClientRects().length) words.push("hidden");
  const text = (e.innerText ?? e.textContent).replace(/\\s+/g, " ").trim().slice(0, 200);
  return `<${words.join(" ")}> ${text}`.trim();
})]"""
_TEXTS = r"all => all.map(e => e.innerText ?? e.textContent).join('\n')"
# The value follows on its line, or on a later one if the field has a placeholder.
_FILLED_FIELD = re.compile(
    r"(?m)^(( *- '?textbox .*?\[ref=(\w+)\].*?:(?:\n *- /.*\n *- text:)?) .+)$"
)
_CARET_TO_END = """e => {
  if (e.isContentEditable) getSelection().selectAllChildren(e), getSelection().collapseToEnd();
}"""


async def act(tabs: Tabs, step: Step) -> dict[str, str]:
    """Under `text`, what the page gave; under `more`, how to read on; under `png`, a picture."""
    page = await tabs.current()
    tabs.confirms = step.confirm
    target = page.locator(step.selector or ":root")
    match step.action:
        case "navigate":
            return {"text": await _navigate(tabs, page, step.url)}
        case "click":
            await target.click()
            return {"text": await _arrival(tabs)}
        case "type":
            await _type(target, step)
            return {"text": await _arrival(tabs) if step.enter else ""}
        case "select":
            before, chosen = tabs.url, ", ".join(await target.select_option(step.value))
            heading = await _arrival(tabs)
            return {"text": f"Selected {chosen}" + f"\n{heading}" * (tabs.url != before)}
        case "hover":
            await target.hover()
        case "scroll" if step.selector:
            await target.scroll_into_view_if_needed()
        case "scroll":
            distance = [step.amount * unit for unit in _DIRECTIONS[step.direction]]
            return {"text": str(await page.evaluate(_SCROLL, distance))[:200]}
        case "wait_for":
            await _wait_for(page, step)
        case "get_text":
            selector = step.selector or "body, svg:root >> nth=0"
            await page.locator(selector).first.wait_for(state="attached")
            return _part(await _of_all(page, selector, _TEXTS), step.offset, TEXT_CHARS)
        case "get_elements":
            count, lines = await _of_all(page, step.selector, _DESCRIBE, step.limit)
            listed = [f"{index}. {line}" for index, line in enumerate(lines)]
            return {"text": "\n".join([f"{len(lines)} of {count} matches", *listed])}
        case "evaluate":
            value = await page.evaluate(step.expression)
            return {"text": _printed(value)}
        case "screenshot":
            return await _screenshot(page, target, step)
        case "snapshot":
            # A lazy frame that has not begun to load is waited for until the time-out.
            patience = _FRAME_SECONDS * 1000 if any(not f.url for f in page.frames) else None
            whole = target if step.selector else page
            tree = await whole.aria_snapshot(mode="ai", timeout=patience)
            return _part(await _without_passwords(tree, page), step.offset, SNAPSHOT_CHARS)
        case "console":
            text = "\n".join(tabs.complaints) or "No errors and no failed requests."
            tabs.complaints.clear()
            return {"text": text}
        case "wait" | "close":
            pass  # These need no page, and are done before they get here.
        case _:
            assert_never(step.action)
    return {}


async def _navigate(tabs: Tabs, page: Page, url: str) -> str:
    try:
        response = await page.goto(url, wait_until="domcontentloaded")
    except Error as error:
        if "net::" in error.message:  # Or the error page would cut the next navigation short.
            await tabs.arrival()
        await asyncio.sleep(_REACTION_SECONDS)  # A refused download is told of just afterwards.
        raise
    with suppress(Error):  # One slow picture should not fail a page that can be used.
        await page.wait_for_load_state("load", timeout=5000)
    status = f"HTTP {response.status}\n" if response and not response.ok else ""
    return status + await _heading(page)


async def _arrival(tabs: Tabs) -> str:
    await asyncio.sleep(_REACTION_SECONDS)
    await tabs.arrival()
    page = await tabs.current()
    with suppress(Error):
        await page.wait_for_load_state("domcontentloaded", timeout=5000)
    return await _heading(page)


async def _heading(page: Page) -> str:
    title = ""
    with suppress(Error):  # The page may be leaving already.
        title = await page.title()
    return f"Page: {page.url[:2000]}\nTitle: {title[:300]}"


async def _type(field: Locator, step: Step) -> None:
    text = step.text or ""
    if step.clear:
        await field.fill(text)
    elif await field.evaluate("e => e.isContentEditable"):
        await field.focus()
        await field.evaluate(_CARET_TO_END)
        await field.page.keyboard.insert_text(text)
    else:
        await field.fill(await field.input_value() + text)
    if step.enter:
        await field.press("Enter")


async def _wait_for(page: Page, step: Step) -> None:
    matches = page.locator(step.selector) if step.selector else page.get_by_text(step.text or "")
    if step.selector and step.text:
        matches = matches.filter(has_text=step.text)
    if step.state in ("visible", "hidden"):  # Of all the matches, and not only of the first.
        matches = matches.filter(visible=True)
    await matches.first.wait_for(state=step.state)


async def _without_passwords(tree: str, page: Page) -> str:
    for line, start, ref in _FILLED_FIELD.findall(tree):
        if await _of_all(page, f"aria-ref={ref}", "all => all.some(e => e.type === 'password')"):
            tree = tree.replace(line, f"{start} [password]")
    return tree


async def _of_all(page: Page, selector: str, script: str, given: object = None) -> Any:
    """Playwright's `evaluate_all` finds nothing for a ref from a snapshot."""
    matches = page.locator(selector)
    if "aria-ref=" in selector and (found := await matches.element_handles()):
        return await found[0].evaluate(f"(_, both) => ({script})(...both)", [found, given])
    return await matches.evaluate_all(script, given)


def _part(text: str, offset: int, size: int) -> dict[str, str]:
    if offset and offset >= len(text):
        raise SaysoError(f"offset is past the end: there are {len(text):,} characters.")
    shown, more = part_of(text, offset, size)
    return {"text": shown or "(no text)", "more": more}


def _printed(value: object) -> str:
    try:
        text = json.dumps(value, ensure_ascii=False, default=str)
    except (ValueError, RecursionError):
        raise SaysoError("The value refers to itself. Return a part of it.") from None
    return text[:VALUE_CHARS] + f"… ({len(text):,} characters)" * (len(text) > VALUE_CHARS)


async def _screenshot(page: Page, target: Locator, step: Step) -> dict[str, str]:
    more = ""
    if step.selector:
        png = await target.screenshot()
    elif step.full_page:
        side = TALLEST_SCREENSHOT
        png = await page.screenshot(
            full_page=True, clip={"x": 0, "y": 0, "width": side, "height": side}
        )
        if int.from_bytes(png[20:24]) >= side:
            more = f"\nThe page is cut at {side:,} pixels. Scroll to see the rest."
    else:
        png = await page.screenshot()
    return {"png": base64.b64encode(png).decode(), "more": more}
