"""One chat service with its listed users, and the requests that are put to them there.

Of all the processes that share a bot, one listens.
"""

import hashlib
import json
import re
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ...agent.events import FileAttached
from ...agent.review.requests import Question, Request, Verdict
from ...tools.schedules.wakeup import Wakeup, wake
from ...widgets.text.sanitize import one_line, sanitize
from ...workspace.cancel import Cancelled, CancelToken, in_background
from ...workspace.errors import SaysoError, explain
from ...workspace.folders import state_folder
from ...workspace.processes.locks import FileLock, LockBusy
from ..terminal.review_lines import request_lines
from .feature import token_of
from .service import ChatHandlers, ChatService, units
from .settings import ChatSettings

MAX_PIECES = 4
SECONDS_BETWEEN_TRIES = 1
MAX_PAUSE = 60
CLOCKS_DIFFER_BY = 30
_BUTTON = re.compile(r"([0-9a-f]{24}):([0-9]{1,2})")
_NO_WORDS = re.compile(r"(/stop|/new|/start|/help)?", re.IGNORECASE)
_NOT_SERVED = "Only requests can be answered now. To send prompts, start `sayso serve`."

MAX_OPTIONS = 20
_ROOM_FOR_THE_OUTCOME = 200

NO_ANSWER = Verdict("reject", "No answer came in time.")
SET_ASIDE = Verdict("reject", stop_turn=True)
"""No answer about a draft. It goes on waiting."""


def requests_folder() -> Path:
    """Each request that waits has a named pipe here, named as in its buttons."""
    return state_folder() / "chat" / "requests"


class Channel:
    """One chat service, and the users that it listens to."""

    def __init__(self, name: str, settings: ChatSettings, tell: Callable[[str], None]) -> None:
        self.name, self.users = name, tuple(dict.fromkeys(settings.channels[name].users))
        self.service = _open_service(name, settings)
        self.on_message: Callable[[int, str, float], None] | None = None
        """Set in a process that takes prompts."""
        bot = hashlib.sha256(token_of(name).reveal().encode()).hexdigest()[:12]
        self._folder = requests_folder().with_name(f"{name}-{bot}")
        self._servers = self._folder / "servers"
        self._tell = tell
        self._lock = threading.Lock()
        self._wanted = 0
        self._stop = CancelToken()

    def say(self, user: int, text: str) -> None:
        text, longest = sanitize(text).strip(), self.service.longest
        pieces = list(_pieces(text[: (MAX_PIECES + 1) * longest], longest))
        with self.failures_told():
            for piece in pieces[: MAX_PIECES if len(pieces) <= MAX_PIECES else 1]:
                self.service.send(user, piece)
            if len(pieces) > MAX_PIECES:
                self.service.send_file(user, "reply.txt", "text/plain", text.encode())

    def hand_over(self, user: int, file: FileAttached) -> None:
        name = sanitize(Path(file.name).name)
        try:
            self.service.send_file(user, name, file.media_type, Path(file.copy).read_bytes())
        except (SaysoError, OSError) as error:
            self.say(user, f"{file.name} was not sent. {explain(error)}")

    @contextmanager
    def failures_told(self) -> Generator[None]:
        try:
            yield
        except SaysoError as error:
            self._tell(str(error))

    @contextmanager
    def listening(self) -> Generator[None]:
        """Within the block, this process listens whenever no other does."""
        with self._lock:
            if not self._wanted:
                stop = self._stop = CancelToken()
                in_background(lambda: self._listen(stop), f"listen-{self.name}")
            self._wanted += 1
        try:
            yield
        finally:
            with self._lock:
                self._wanted -= 1
                if not self._wanted:
                    self._stop.cancel()

    def close(self) -> None:
        self._stop.cancel()
        self.service.close()

    def answer(self, user: int, text: str, sent: float) -> bool:
        """Whether a question, of any process, took these words. The latest comes first."""
        for pipe in sorted(self._folder.glob(f"questions/{user}-*"), reverse=True):
            was_asked = int(pipe.name.partition("-")[2]) / 1e9 < sent + CLOCKS_DIFFER_BY
            if was_asked and wake(pipe, json.dumps(text)):
                pipe.unlink(missing_ok=True)
                return True
        return False

    @contextmanager
    def taking_words(self, user: int, pipe: Path) -> Generator[None]:
        """Within the block, `answer` sends to `pipe`."""
        link = self._folder / "questions" / f"{user}-{time.time_ns()}"
        link.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        link.hardlink_to(pipe)
        try:
            yield
        finally:
            link.unlink(missing_ok=True)

    def _listen(self, stop: CancelToken) -> None:
        trouble, pause = "", SECONDS_BETWEEN_TRIES
        lock, lock_file = None, self._folder.with_suffix(".lock")
        with ExitStack() as stack, suppress(Cancelled):
            inbox = self.on_message and stack.enter_context(closing(Wakeup(self._servers)))
            while True:
                try:
                    with suppress(LockBusy):
                        lock = lock or stack.enter_context(FileLock(lock_file, timeout=0))
                    for line in inbox.wait(0) if inbox else ():
                        self._heard(*json.loads(line))
                    if lock:
                        self.service.listen(ChatHandlers(self._heard, self._pressed), stop)
                except Exception as error:
                    stop.check()
                    is_new, trouble = trouble != explain(error), explain(error)
                    pause = SECONDS_BETWEEN_TRIES if is_new else min(pause * 2, MAX_PAUSE)
                    if is_new:
                        self._tell(trouble)
                stop.sleep(pause)

    def _heard(self, user: int, text: str, sent: float) -> None:
        if user in self.users:
            (self.on_message or self._pass_on)(user, text, sent)

    def _pressed(self, user: int, data: str) -> str:
        if user not in self.users or not (button := _BUTTON.fullmatch(data)):
            return ""
        waits = wake(requests_folder() / button[1], f"{self.name} {user} {int(button[2])}")
        return "" if waits else "That request no longer waits."

    def _pass_on(self, user: int, text: str, sent: float) -> None:
        """A screen may be the one that listens, though `sayso serve` has started since."""
        servers = sorted(self._servers.glob("[!.]*"))
        if any(wake(server, json.dumps([user, text, sent])) for server in servers):
            return
        if _NO_WORDS.fullmatch(text.strip()) or not self.answer(user, text, sent):
            in_background(lambda: self.say(user, _NOT_SERVED), "chat")


def _open_service(name: str, settings: ChatSettings) -> ChatService:
    if name == "telegram":
        from .telegram import Telegram

        return Telegram(token_of(name), settings.telegram.base_url)
    from .discord_bot import Discord

    return Discord(token_of(name), settings.discord.base_url)


def _pieces(text: str, longest: int) -> Iterator[str]:
    """Cut at a line's end where there is one."""
    while text:
        piece = text[:longest]
        while (over := units(piece) - longest) > 0:
            piece = piece[: -((over + 1) // 2)]
        if len(piece) < len(text) and (end := piece.rfind("\n")) > len(piece) // 2:
            piece = piece[: end + 1]
        text = text[len(piece) :]
        if piece.strip():
            yield piece


class Recipient(NamedTuple):
    """A user on one channel."""

    channel: Channel
    user: int


class _Choice(NamedTuple):
    label: str
    verdict: Verdict
    outcome: str


@dataclass(frozen=True, slots=True)
class ChatRequest:
    """A request that has been sent with buttons, and waits for the first press."""

    request: Request
    origin: str
    """Who asks, and in which project."""
    recipients: Sequence[Recipient]
    seconds: float
    answer: Future[Verdict] = field(default_factory=Future[Verdict])
    """It fails if the request reached nobody. Cancelling it withdraws the request."""

    def run(self) -> None:
        posts: list[tuple[Recipient, int, str]] = []
        try:
            with ExitStack() as stack:
                for channel in {recipient.channel for recipient in self.recipients}:
                    stack.enter_context(channel.listening())
                with closing(Wakeup(requests_folder())) as wakeup, ExitStack() as links:
                    self.answer.add_done_callback(lambda _: wake(wakeup.path))
                    for recipient in self.recipients:
                        if isinstance(self.request.subject, Question):
                            channel, user = recipient
                            links.enter_context(channel.taking_words(user, wakeup.path))
                        with recipient.channel.failures_told():
                            posts.append((recipient, *self._post(recipient, wakeup.path.name)))
                    outcome = self._wait(wakeup) if posts else ""
                for (channel, user), message, text in posts:
                    with channel.failures_told():
                        channel.service.rewrite(user, message, f"{text}\n\n{outcome}")
        finally:
            with suppress(InvalidStateError):
                self.answer.set_exception(
                    SaysoError("Refused: this needs the user's approval, and chat is out of reach.")
                )

    def _post(self, recipient: Recipient, name: str) -> tuple[int, str]:
        """What does not fit goes whole as a file, and before any button does."""
        service, request = recipient.channel.service, self.request
        origin = one_line(", ".join(filter(None, [self.origin, request.asker])))
        text = "\n".join([origin, *request_lines(request)])
        fits = units(text) + _ROOM_FOR_THE_OUTCOME <= service.longest
        if not (fits and service.shows_verbatim(text)):
            file = f"request-{name[:6]}.txt"
            service.send_file(recipient.user, file, "text/plain", f"{text}\n".encode())
            head = [line[:200].replace("`", "'") for line in text.split("\n", 2)[:2]]
            text = "\n".join([*head, f"All of it is in {file}, above. Read that first."])
        buttons = [(c.label, f"{name}:{index}") for index, c in enumerate(self._choices())]
        return service.post(recipient.user, text, buttons), text

    def _wait(self, wakeup: Wakeup) -> str:
        """Returns how it ended, in words."""
        valid = {
            f"{channel.name} {user} {index}": choice
            for channel, user in self.recipients
            for index, choice in enumerate(self._choices())
        }
        deadline = time.monotonic() + self.seconds
        while not self.answer.done():
            if (left := deadline - time.monotonic()) <= 0:
                choice = self._silence()
            else:
                said = (valid.get(line) or self._words(line) for line in wakeup.wait(left))
                choice = next(filter(None, said), None)
            if choice:
                with suppress(InvalidStateError):
                    self.answer.set_result(choice.verdict)
                    return choice.outcome
        return "No longer waiting here."

    def _words(self, line: str) -> _Choice | None:
        if isinstance(question := self.request.subject, Question) and line.startswith('"'):
            verdict = Verdict("approve", question.answer_for(json.loads(line)))
            return _Choice("", verdict, "✓ Answered.")
        return None

    def _silence(self) -> _Choice:
        if self.request.draft == "waits":
            return _Choice("", SET_ASIDE, "No answer in time. The draft waits in sayso review.")
        return _Choice("", NO_ANSWER, "✗ No answer in time.")

    def _choices(self) -> list[_Choice]:
        if not isinstance(question := self.request.subject, Question):
            return [
                _Choice("Approve", Verdict("approve"), "✓ Approved."),
                _Choice("Reject", Verdict("reject"), "✗ Rejected."),
            ]
        choices = [
            _Choice(
                f"{number}. {one_line(option)}"[:40],
                Verdict("approve", option),
                f"✓ Chose {number}.",
            )
            for number, option in enumerate(question.options[:MAX_OPTIONS], 1)
        ]
        return [*choices, _Choice("Decline", Verdict("reject"), "✗ Declined.")]
