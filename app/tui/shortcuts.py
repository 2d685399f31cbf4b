"""Takes each key on the main screen to the action that it is bound to."""

from collections.abc import Callable, Mapping, Sequence

from textual import events

from ...widgets.picker import Picker
from ...widgets.review.bar import key_of
from ..config.screen import ACTIONS, Keymap
from .terminal_app import PromptApp

Handler = Callable[[], object]
"""One that returns False leaves the key to do what it otherwise would."""
_MOVE_THE_FOCUS = ("send", "commands", "history", "next_pane", "agents")


class Shortcuts:
    def __init__(self, app: PromptApp) -> None:
        self._app = app
        self.keymap = Keymap({})
        self.handlers: dict[str, Handler] = {}
        """By the name of the action."""
        self.first_in_prompt: list[Callable[[events.Key], bool]] = []
        """These may take a key before any action does."""
        app.prompt.takes_key = self._in_prompt
        app.leads_elsewhere = self._leads_elsewhere

    def rebind(self, chosen: Mapping[str, Sequence[str]]) -> None:
        self.keymap = Keymap(chosen)
        keys = self.keymap.keys
        self._app.prompt.keys = {key: action.name for key, action in self.keymap.actions.items()}
        self._app.set_keymap(
            {a.name: ",".join(keys[a.name]) or "unbound" for a in ACTIONS if a.reach == "always"}
        )

    def in_pane(self, event: events.Key, *, may_type: bool) -> bool:
        """For a key that has bubbled up. What means nothing in the pane is typed in the prompt."""
        app, screen = self._app, self._app.screen
        if len(app.screen_stack) > 1:
            return False
        bound = screen.active_bindings.get(event.key)
        if bound and (event.is_printable or bound.node not in (app, screen)):
            return False
        key = key_of(event)
        if len(key) == 1 and key != event.character and key in screen.active_bindings:
            app.post_message(events.Key(key, key))  # Textual knows it only by its Latin letter.
            return True
        if self._run(event, "screen"):
            return True
        if event.is_printable and may_type:
            screen.set_focus(app.prompt)
            app.prompt.type(event.character or "")
            return True
        return False

    def _leads_elsewhere(self, event: events.Key) -> bool:
        """Tab completes, whatever else it is bound to."""
        if len(self._app.screen_stack) > 1:
            return event.key in ("enter", "escape") and isinstance(self._app.screen, Picker)
        action = self.keymap.actions.get(event.key)
        return event.key == "tab" or (action is not None and action.name in _MOVE_THE_FOCUS)

    def _in_prompt(self, event: events.Key) -> bool:
        """Keys typed ahead of a request come here too, and may only edit the text."""
        app = self._app
        if len(app.screen_stack) > 1:
            return False
        if any(takes(event) for takes in self.first_in_prompt):
            return True
        return not (event.is_printable and app.prompt.text) and self._run(event, "prompt", "screen")

    def _run(self, event: events.Key, *reach: str) -> bool:
        key = event.character if event.is_printable else event.key
        action = self.keymap.actions.get(key or "")
        handler = self.handlers.get(action.name) if action and action.reach in reach else None
        return handler is not None and handler() is not False
