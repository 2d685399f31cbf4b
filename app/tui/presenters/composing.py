"""More ways to fill the prompt: large pastes, dropped files, a copied image and the editor."""

import contextlib
from functools import partial

from textual import events
from textual.app import SuspendNotSupported

from ....agent.messages import Image
from ....tools.mentions import dropped_files, mentions, spelled
from ....workspace.cancel import CancelToken, in_background
from ....workspace.diff import display_name
from ....workspace.errors import SaysoError
from ...terminal.clipboard import paste_image
from ...terminal.editor import edit_text
from ..session_view import Presenter, SessionView

MAX_PASTE_CHARACTERS = 1_000_000


class Composing(Presenter):
    def __init__(self, view: SessionView) -> None:
        super().__init__(view)
        self._prompt = view.host.prompt
        self._prompt.fold = self._fold
        view.shortcuts.first_in_prompt.append(self._deletes_token)
        view.shortcuts.handlers |= {
            "editor": lambda: view.host.call_later(self._edit),
            "paste_image": lambda: view.run_beside(self._fetch_image),
        }

    def claims(self, text: str) -> bool:
        if lost := ", ".join(self.view.pastes.lost_images_in(text)):
            self.view.controller.say(f"No image was sent for {lost}. Paste it again.", "warning")
        return False

    def _fold(self, text: str) -> str:
        if len(text) <= MAX_PASTE_CHARACTERS:
            shown, prompt = self.view.pastes.fold(text), self._prompt
            row, column = min(prompt.selection)
            before = prompt.document.get_line(row)[:column]
            # A command takes a path as it is, and so does a word that the paste only continues.
            if not prompt.text.startswith(("!", "/")) and not before.endswith(("@", "`", '"', "'")):
                in_background(partial(self._look_for_files, text, shown, (row, column)), "drop")
            return shown
        limit = f"A paste may hold {MAX_PASTE_CHARACTERS:,} characters."
        self.view.controller.say(f"{limit} Save it as a file, and name that with @.", "warning")
        return ""

    def _look_for_files(self, text: str, shown: str, start: tuple[int, int]) -> None:
        names = [display_name(path, self.view.host.options.project) for path in dropped_files(text)]
        mentioned = "".join(f"{spelled(name)} " for name in names)
        # A name that no mention can spell stays as it came.
        if names and [readings[0].name for readings in mentions(mentioned)] == names:
            self.view.call_later(self._mention, shown, mentioned, start)

    def _mention(self, shown: str, mentioned: str, start: tuple[int, int]) -> None:
        """In place of the paste, unless that has been changed or sent meanwhile."""
        prompt, lines = self._prompt, shown.split("\n")
        end = (start[0] + len(lines) - 1, len(lines[-1]) + start[1] * (len(lines) == 1))
        if end <= prompt.document.end and prompt.get_text_range(start, end) == shown:
            follows_word = prompt.document.get_line(start[0])[: start[1]][-1:].strip()
            prompt.history.checkpoint()
            prompt.replace(" " * bool(follows_word) + mentioned, start, end)

    def _deletes_token(self, event: events.Key) -> bool:
        prompt, (row, column) = self._prompt, self._prompt.cursor_location
        if event.key != "backspace" or not prompt.selection.is_empty:
            return False
        if token := self.view.pastes.token_ending(prompt.document.get_line(row)[:column]):
            prompt.delete((row, column - len(token)), (row, column))
        return bool(token)

    def _fetch_image(self, _cancel: CancelToken) -> None:
        self.view.call_later(self._add_image, paste_image())

    def _add_image(self, image: Image) -> None:
        self._prompt.type(self.view.pastes.add_image(image))
        self._prompt.focus()

    def _edit(self) -> None:
        view, text = self.view, self.view.pastes.unfold(self._prompt.text)
        if len(view.host.screen_stack) > 1:
            return
        # App.suspend does not resume if its body raises.
        with contextlib.suppress(SuspendNotSupported), view.host.suspend():
            try:
                edited = view.pastes.with_tokens(edit_text(text, "prompt.md", text.count("\n") + 1))
                view.call_later(view.replace_prompt, edited.rstrip("\r\n"))
            except SaysoError as error:
                view.controller.say(str(error), "warning")
