"""Runs the project's jobs beside the screen. Until there are any, it is one blocked thread."""

from concurrent.futures import wait
from contextlib import closing
from functools import partial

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
        runtime = self.view.runtime
        serve = partial(self._serve, runtime.options, runtime.settings, cancel)
        self.view.cleanup.callback(wait, [in_background(serve, "schedules")], SECONDS_TO_WIND_DOWN)
        self.view.cleanup.callback(cancel.cancel)

    def _serve(self, host: Options, settings: Settings, cancel: CancelToken) -> None:
        say = self.view.controller.say
        try:
            state = project_state(host.project)
            with closing(Wakeup(wakeup_folder(state))) as wakeup:
                with cancel.calling(lambda: wake(wakeup.path)):
                    beats = settings.get(HEARTBEAT_SETTINGS).every_seconds
                    if not (beats or database(state).exists()):
                        wakeup.wait(None)
                if cancel.cancelled:
                    return
                from ...chat.hub import open_hub
                from ...jobs.scheduler import Scheduler

                with open_hub(host, settings, say) as hub:
                    Scheduler(host, settings, say, hub).serve(wakeup, cancel)
        except (SaysoError, OSError) as error:
            say(f"Jobs do not run here. {explain(error)}", "warning")
