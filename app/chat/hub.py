"""A process's chat channels, to which its requests, reports and waiting drafts go."""

import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError, Future, wait
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from ...agent.drafting.manager import DraftManager
from ...agent.review.requests import Answerer, Request, Verdict
from ...session.options import Options
from ...session.project import open_workspace
from ...session.settings import Settings
from ...tools.schedules.wakeup import wake_all
from ...tools.vault.store import open_vault
from ...workspace.cancel import Cancelled, CancelToken, in_background, wait_for
from ...workspace.errors import SaysoError, explain
from ..config.load import load_config
from ..jobs.job_run import Report
from ..waiting_drafts import settle
from .channel import Channel, ChatRequest, Recipient, requests_folder
from .feature import obstacle
from .settings import CHAT, ChatSettings


def offer_draft(project: Path, id: str, ask: Callable[[Request], Verdict]) -> str:
    """Returns what became of it. An answer counts only for the very changes that were shown."""
    answered: tuple[Request, Verdict] | None = None
    while isinstance(result := _review(project, id, answered), Request):
        if (verdict := ask(result)).stop_turn:
            return ""
        answered = result, verdict
    return result


def _review(project: Path, id: str, answered: tuple[Request, Verdict] | None) -> Request | str:
    """Settle the draft with the answer, or return the request that has none yet."""
    settings, cancel, unanswered = load_config(project).settings, CancelToken(), list[Request]()

    def answerer(request: Request) -> Future[Verdict]:
        answer = Future[Verdict]()
        if answered and answered[0].subject == request.subject:
            answer.set_result(answered[1])
        else:
            unanswered.append(request)
            cancel.cancel()
        return answer

    with open_workspace(project, settings.tools) as workspace:
        drafts = DraftManager(workspace, settings.drafts)
        if not (record := next((r for r in drafts.waiting() if r.id == id), None)):
            return f"Draft {id} was settled elsewhere."
        try:
            return settle(drafts, record, answerer, cancel).summary
        except Cancelled:
            return unanswered[0]


SECONDS_TO_WIND_DOWN = 3


class Hub:
    """All the open channels. Only `deliver` waits for a service, and nothing for a user."""

    def __init__(
        self,
        project: Path,
        settings: ChatSettings,
        channels: Sequence[Channel],
        tell: Callable[[str], None],
    ) -> None:
        self.channels, self.closing = channels, CancelToken()
        self._project, self._settings, self._tell = project, settings, tell
        self._everybody = [Recipient(c, user) for c in channels for user in c.users]
        self._lock = threading.Lock()
        self._work: set[Future[None]] = set()
        self._offers: dict[str, Future[Verdict]] = {}

    def asker(self, origin: str, to: Recipient | None = None) -> Answerer:
        return partial(self._ask, origin, to, self._settings.answer_timeout)

    def announce(self, text: str, report: Report, to: Recipient | None = None) -> None:
        self.start(partial(self.deliver, text, report, to))

    def deliver(self, text: str, report: Report, to: Recipient | None) -> None:
        for channel, user in [to] if to else self._everybody:
            channel.say(user, text)
            for file in report.files:
                channel.hand_over(user, file)
        if report.draft:
            self.start(partial(self._offer, report.draft, to))

    def start(self, work: Callable[[], None]) -> None:
        def run() -> None:
            try:
                work()
            except Exception as error:
                if not self.closing.cancelled:
                    self._tell(explain(error))

        with self._lock:
            self._work = {*(f for f in self._work if not f.done()), in_background(run, "chat")}

    def close(self) -> None:
        """Requests are withdrawn, and get a moment to take their buttons away."""
        self.closing.cancel()
        wait(self._work, SECONDS_TO_WIND_DOWN)
        for channel in self.channels:
            channel.close()

    def _ask(
        self, origin: str, to: Recipient | None, seconds: float, request: Request
    ) -> Future[Verdict]:
        origin = f"{origin} in {self._project.name}"
        asking = ChatRequest(request, origin, [to] if to else self._everybody, seconds)

        def run() -> None:
            with self.closing.calling(asking.answer.cancel):
                asking.run()

        self.start(run)
        return asking.answer

    def _offer(self, draft: str, to: Recipient | None) -> None:
        asker = partial(self._ask, f"Draft {draft}", to, self._settings.draft_timeout)

        def ask(request: Request) -> Verdict:
            open_vault().values()  # If it cannot be opened, the request has not been masked.
            answer = asker(request)
            # A continued session works on in its draft, and so outdates the last offer.
            earlier, self._offers[draft] = self._offers.get(draft), answer
            if earlier:
                earlier.cancel()
            try:
                return wait_for(answer, self.closing)
            finally:
                if self._offers.get(draft) is answer:
                    del self._offers[draft]

        try:
            outcome = offer_draft(self._project, draft, ask)
        except CancelledError:
            return
        except SaysoError as error:
            outcome = f"{error} Draft {draft} still waits in `sayso review`."
        if outcome:
            self._tell(outcome)
            self.deliver(outcome, Report(), to)


@contextmanager
def open_hub(
    host: Options, settings: Settings, tell: Callable[[str], None]
) -> Generator[Hub | None]:
    """None if no channel is on and able to work."""
    names = [name for name in settings.get(CHAT).channels if not obstacle(name)]
    if not names:
        yield None
        return
    wake_all(requests_folder())  # This clears away the pipes of processes that were killed.
    channels = [Channel(name, settings.get(CHAT), tell) for name in names]
    with closing(Hub(host.project, settings.get(CHAT), channels, tell)) as hub:
        yield hub
