"""A whole session with every feature, a scripted model and a scripted user."""

from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from sayso.agent.events import PromptSubmitted
from sayso.app.config.files import all_settings
from sayso.session.frontend import FrontendKind
from sayso.session.options import Options
from sayso.workspace.cancel import CancelToken
from sayso.workspace.folders import sessions_folder
from support.harness import Harness, ScriptedModel
from support.sessions.opening import open_controller


class Equipped(Harness):
    def __init__(self, project, number, settings):
        self.project, self.model = project, ScriptedModel()
        self.answers, self.asked = [], []
        model = SimpleNamespace(
            provider=self.model,
            small=False,
            price=lambda *_: None,
            context_window=lambda: None,
            close=lambda: None,
        )
        path = sessions_folder(project) / f"{number}.jsonl"
        self.controller = open_controller(
            Options(project), all_settings()(**settings), model, path, self._answer
        )
        self.runtime = self.controller.runtime
        self.agent, self.session = self.runtime.agent, self.runtime.session

    def enter(self, text):
        """A prompt or a slash command, to its end."""
        self.controller.frontend.kind = FrontendKind.EDITOR
        return self.controller.run(PromptSubmitted(text, typed=text), CancelToken())

    def close(self):
        self.runtime.close()


@pytest.fixture
def start(project):
    """Opens a new session with the given settings."""
    opened = []

    def start(where=project, **settings):
        opened.append(stack.enter_context(closing(Equipped(where, len(opened), settings))))
        return opened[-1]

    with ExitStack() as stack:
        yield start
