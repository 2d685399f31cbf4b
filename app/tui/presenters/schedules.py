"""Runs the project's jobs beside the screen. Until there are any, it is one blocked thread."""

from collections.abc import Callable
from concurrent.futures import wait
from contextlib import closing

from ....session.options import Options
from ....session.settings import Settings
from ....tools.schedules.settings import HEARTBEAT_SETTINGS
from ....tools.schedules.wakeup import Wakeup, database, wake, wakeup_folder
from ....workspace.cancel import CancelToken, in_background
from ....workspace.errors import SaysoError, explain
from ....workspace.folders import project_state
from ..session_view import Presenter

SECONDS_TO_WIND_DOWN = 8


class Schedules(Presenter):
    _started = False

    def reset(self) -> None:
        if self._started:
            return
        self._started, cancel = True, CancelToken()
        runtime, say = self.view.runtime, self.view.controller.say

        def serve() -> None:
            try:
                _run_background_scheduler(runtime.options, runtime.settings, say, cancel)
            except (SaysoError, OSError) as error:
                say(f"Jobs do not run here. {explain(error)}", "warning")

        serving = in_background(serve, "schedules")
        self.view.cleanup.callback(wait, [serving], SECONDS_TO_WIND_DOWN)
        self.view.cleanup.callback(cancel.cancel)


def _run_background_scheduler(
    host: Options, settings: Settings, tell: Callable[[str], None], cancel: CancelToken
) -> None:
    state = project_state(host.project)
    with closing(Wakeup(wakeup_folder(state))) as wakeup:
        with cancel.calling(lambda: wake(wakeup.path)):
            if not (settings.get(HEARTBEAT_SETTINGS).every_seconds or database(state).exists()):
                wakeup.wait(None)
        if cancel.cancelled:
            return
        from ...chat.hub import open_hub
        from ...jobs.scheduler import Scheduler

        with open_hub(host, settings, tell) as hub:
            Scheduler(host, settings, tell, hub).serve(wakeup, cancel)
