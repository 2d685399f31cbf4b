"""One browser, started at first use, and the consent that each of its steps needs."""

import base64
import itertools
import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ...agent.calls.untrusted_text import from_outside
from ...agent.messages import Json
from ...agent.review.requests import Action
from ...workspace.cancel import Cancelled, CancelToken, settle, wait_for
from ...workspace.errors import SaysoError
from ...workspace.files.guard import PathGuard
from ...workspace.network.addresses import Endpoint
from ...workspace.processes.environment import child_environment
from ...workspace.processes.supervised import SupervisedProcess
from ..web.consent import Asker, Consent
from ..web.wire import endpoint_of, parse_url
from .gate import Gate, PageRequest, Proxy, endpoint_in, visit
from .settings import BrowserSettings, profile_folder
from .steps import Step

_CLOSING_SECONDS = 5
"""For the browser to save its profile, or remove its temporary one."""
_GONE = {"error": "The browser has gone. Navigate again to start a new one.", "url": "about:blank"}

_MAX_NEW_HOSTS = 5
"""In one chain of redirects."""
_MOVING = ("navigate", "click", "type", "select", "wait", "wait_for")
"""The actions whose result a new page can stand in for."""
_BLANK = "about:blank"


class Driver:
    """sayso's end of the process that holds Playwright. That process cannot outlive sayso."""

    def __init__(self, gate: Gate, may_read: Callable[[str], bool]) -> None:
        """`may_read` judges each `file://` address that a page loads."""
        self.gate = gate
        self.alive = True
        self._may_read = may_read
        self._numbers = itertools.count()
        self._waiting: dict[int, Future[Json]] = {}
        self._lock = threading.Lock()
        env = child_environment()
        env.pop("PLAYWRIGHT_DISABLE_FORCED_CHROMIUM_PROXIED_LOOPBACK", None)
        self._process = SupervisedProcess(
            [sys.executable, "-P", "-m", f"{__package__}.worker"],
            cwd=Path(os.sep),
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._proxy = Proxy(gate.connect)
        threading.Thread(target=self._listen, name="browser", daemon=True).start()

    def launch(self, settings: BrowserSettings, cancel: CancelToken) -> None:
        answer = self.ask({"settings": settings.model_dump(), "proxy": self._proxy.url}, cancel)
        if answer is _GONE:
            raise SaysoError("Playwright did not start. `sayso doctor` may tell why.")
        if "error" in answer:
            raise SaysoError(answer["error"])

    def ask(self, message: Json, cancel: CancelToken) -> Json:
        """An empty message only asks where the page is."""
        number, answer = next(self._numbers), Future[Json]()
        self._waiting[number] = answer
        try:
            if not self.alive:
                return _GONE
            self._send(message | {"id": number})
            return wait_for(answer, cancel)
        except Cancelled:
            self._send({"id": -1})  # Any message ends the one before it.
            raise
        finally:
            del self._waiting[number]

    def close(self) -> None:
        self.alive = False
        with self._lock, suppress(OSError):
            assert self._process.stdin
            self._process.stdin.close()
        self._process.wait(_CLOSING_SECONDS)
        self._process.close()
        self._proxy.close()

    def _send(self, message: Json) -> None:
        with self._lock, suppress(OSError, ValueError):  # The listener tells of its end.
            assert self._process.stdin
            self._process.stdin.write(json.dumps(message).encode() + b"\n")
            self._process.stdin.flush()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines, suppress(OSError, ValueError):
            for message in map(json.loads, lines):
                if "page_request" in message:
                    self.gate.announce(PageRequest(**message["page_request"]))
                elif "file" in message:
                    allowed = self._may_read(message["file"])
                    self._send({"question": message["question"], "allowed": allowed})
                else:
                    self._deliver(message["id"], message)
        self.alive = False
        for number in list(self._waiting):
            self._deliver(number, _GONE)

    def _deliver(self, number: int, message: Json) -> None:
        if answer := self._waiting.get(number):
            settle(answer, message)


@dataclass(frozen=True, slots=True)
class StepResult:
    text: str = ""
    """What the page gave."""
    notes: str = ""
    """sayso's own words."""
    png: bytes = b""


class PageError(SaysoError):
    """A failure whose words may partly be the page's."""

    def __init__(self, outcome: StepResult) -> None:
        super().__init__(f"{outcome.notes}\n{from_outside(outcome.text)}".strip())
        self.outcome = outcome


class Browser:
    def __init__(self, settings: BrowserSettings, consent: Consent, paths: PathGuard) -> None:
        self._settings = settings
        self._consent = consent
        self._paths = paths
        self._driver: Driver | None = None
        self._declined: set[Endpoint] = set()
        self._turn = threading.Lock()

    @property
    def is_open(self) -> bool:
        return bool(self._driver and self._driver.alive)

    def perform(self, step: Step, asker: Asker, cancel: CancelToken) -> StepResult:
        """One step at a time, whichever agent wants it."""
        while not self._turn.acquire(timeout=0.1):
            cancel.check()
        try:
            if step.action == "close":
                was_open = self.is_open
                self.close()
                return StepResult(notes="Closed." if was_open else "No browser was open.")
            if step.action == "navigate":
                step = replace(step, url=self._admit_address(step.url, asker))
                return self._carry_out(self._started(asker, cancel), step, None, cancel)
            if not (self._driver and self._driver.alive):
                raise SaysoError("No page is open. Use navigate first.")
            self._driver.gate.asker = asker
            if step.action == "wait":
                cancel.sleep(step.seconds)
                return self._carry_out(self._driver, step, None, cancel)
            url = self._driver.ask({}, cancel)["url"]
            self._admit_step(step, url, asker)
            return self._carry_out(self._driver, step, url, cancel)
        finally:
            self._turn.release()

    def close(self) -> None:
        driver, self._driver = self._driver, None
        if driver:
            driver.close()

    def _started(self, asker: Asker, cancel: CancelToken) -> Driver:
        if self._driver and self._driver.alive:
            self._driver.gate.asker = asker
            return self._driver
        self.close()
        settings = self._settings
        if profile := profile_folder(settings, self._paths.project):
            profile.mkdir(mode=0o700, parents=True, exist_ok=True)
            settings = settings.model_copy(update={"profile": str(profile)})
        self._driver = driver = Driver(Gate(self._consent, asker), self._may_read)
        try:
            driver.launch(settings, cancel)
        except BaseException:
            self.close()
            raise
        return driver

    def _admit_address(self, address: str, asker: Asker) -> str:
        """The address in one spelling, so that the browser reads it as it was approved."""
        if address == _BLANK:
            return address
        if address.lower().startswith("file:"):
            parts = urlsplit(address)
            url = parts._replace(netloc="", path=urlsplit(self._file(address).as_uri()).path)
            action = Action("Open files in the browser", url.geturl(), "file", reads_only=True)
            self._consent.approve_once(asker, action)
            return url.geturl()
        url = parse_url(address)
        self._consent.admit(asker, endpoint_of(url), visit(endpoint_of(url), str(url)))
        return str(url)

    def _admit_step(self, step: Step, url: str, asker: Asker) -> None:
        host = self._admit_page(url, asker)
        if step.action == "evaluate":
            # A rule for the host alone does not cover this subject.
            detail = f"On {url}\n\n{step.expression}"
            asker.approve(Action("Run JavaScript in the page", detail, f"{host} evaluate"))
        elif step.action in ("click", "type", "select"):
            asker.approve(Action(f"{step.action.title()} on {host}", _describe(step, url), host))

    def _admit_page(self, url: str, asker: Asker) -> str:
        """A page can move by itself, to a host that nobody was asked about."""
        if endpoint := endpoint_in(url):
            action = visit(endpoint, url)
            if not self._consent.is_settled(asker, action):
                self._consent.approve_once(asker, action)
            return endpoint.host
        if url.startswith("file:"):
            self._file(url)
        return url.partition(":")[0]

    def _carry_out(
        self, driver: Driver, step: Step, approved_at: str | None, cancel: CancelToken
    ) -> StepResult:
        gate = driver.gate
        answer = driver.ask({"step": asdict(step), "at": approved_at}, cancel)
        for _ in range(_MAX_NEW_HOSTS):
            if not (url := self._ask_for_held(gate, step, answer)):
                break
            step = Step("navigate", url=url, timeout=step.timeout)
            answer = driver.ask({"step": asdict(step), "at": None}, cancel)
        self._admit_page(answer["url"], gate.asker)
        notes = "\n".join([*gate.take_notes(), answer.get("more", "").strip()]).strip()
        said = [answer.get("error") or answer.get("text", ""), *answer.get("happenings", ())]
        outcome = StepResult("\n".join(filter(None, said)), notes)
        if "error" in answer:
            if notes and "ERR_SOCKS" in answer["error"]:
                raise SaysoError(notes)
            raise PageError(outcome)
        return replace(outcome, png=base64.b64decode(answer.get("png", "")))

    def _ask_for_held(self, gate: Gate, step: Step, answer: Json) -> str | None:
        """Put what the gate held back to the user. Returns a page to load now that it can be."""
        again = None
        for endpoint, page_request in gate.take_held().items():
            if endpoint in self._declined and not page_request.is_page:
                gate.note(f"The user has declined the page's requests to {endpoint}.")
                continue
            asked = f"{page_request.method} {page_request.url}\n(asked for by the page)"
            try:
                self._consent.admit(gate.asker, endpoint, visit(endpoint, asked))
            except SaysoError as error:
                if page_request.is_page:
                    raise SaysoError(f"The page tried to go to {endpoint.host}. {error}") from None
                self._declined.add(endpoint)
                gate.note(f"The page's request to {endpoint} was not sent. {error}")
                continue
            if page_request.is_page and page_request.method == "GET" and step.action in _MOVING:
                again = page_request.url
            elif step.action == "navigate" and endpoint_in(answer["url"]):
                again = again or step.url
            else:
                gate.note(
                    f"A request to {endpoint} was held back, and is now allowed. Try it again."
                )
        return again

    def _file(self, url: str) -> Path:
        if not self._settings.allow_file:
            raise SaysoError("file:// addresses need allow_file = true under [tools.browser].")
        parts = urlsplit(url)
        name = unquote(parts.path, errors="surrogateescape")
        if parts.netloc not in ("", "localhost") or not name.startswith("/") or "\0" in name:
            raise SaysoError("Write a file's address with its whole path, as in file:///a/b.html.")
        self._paths.check(path := Path(os.path.realpath(name)))
        return path

    def _may_read(self, url: str) -> bool:
        try:
            self._file(url)
        except (SaysoError, ValueError) as error:
            if driver := self._driver:
                driver.gate.note(str(error)[:500])
            return False
        return True


def _describe(step: Step, url: str) -> str:
    lines = [f"On {url}", f"{step.action} {step.selector}"]
    if step.action == "select":
        lines.append(f"option {json.dumps(step.value, ensure_ascii=False)}")
    if step.action == "type":
        lines += "in place of its text:" if step.clear else "after its text:", step.text or ""
        lines += ["and press Enter"] * step.enter
    return "\n".join(lines + ["and accept any dialog"] * step.confirm)
