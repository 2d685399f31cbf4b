"""prompt-toolkit, for terminals that can move their cursor. It draws no menu and no toolbar."""

import asyncio
from collections.abc import Iterable
from contextlib import ExitStack, suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.input import create_input
from prompt_toolkit.input.typeahead import get_typeahead
from prompt_toolkit.input.vt100_parser import Vt100Parser
from prompt_toolkit.key_binding import KeyBindings, KeyPress, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.output import create_output
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.shortcuts import CompleteStyle

from ...workspace.cancel import Cancelled, CancelToken


class LineEditor:
    """Edits one line, with history and completion."""

    def __init__(self) -> None:
        self.unfinished = ""
        """What had been typed when the latest read was stopped."""
        self._history, self._keys = InMemoryHistory(), KeyBindings()
        self._keys.add("escape", "enter")(_new_line)
        self._input, self._output = create_input(), create_output()
        if isinstance(self._output, Vt100_Output):
            self._output.enable_cpr = False  # Its reply could arrive as if it were typed.

    def read(
        self,
        prompt: str,
        text: str,
        stop: CancelToken,
        *,
        secret: bool = False,
        commands: list[str] | None = None,
    ) -> str:
        """Only messages, which come with `commands` to complete, enter the history."""
        session = PromptSession[str](
            prompt,
            is_password=secret,
            history=None if commands is None else self._history,
            completer=WordCompleter(commands or [], sentence=True),
            complete_style=CompleteStyle.READLINE_LIKE,
            complete_while_typing=False,
            enable_open_in_editor=not secret,
            enable_suspend=True,
            key_bindings=self._keys,
            input=self._input,
            output=self._output,
        )

        def leave() -> None:
            if session.app.future and not session.app.future.done():
                session.app.erase_when_done = commands is not None
                session.app.exit(exception=Cancelled())

        with ExitStack() as stack:

            def watch() -> None:
                loop = asyncio.get_running_loop()

                def wake() -> None:
                    with suppress(RuntimeError):  # The line was finished in the same moment.
                        loop.call_soon_threadsafe(leave)

                stack.enter_context(stop.calling(wake))

            try:
                return session.prompt(default=text, pre_run=watch, handle_sigint=False)
            finally:
                self.unfinished = session.default_buffer.text

    def surplus(self) -> str:
        """What came in one burst with the end of a line. The next read would get it otherwise."""
        return _text_of(get_typeahead(self._input))


def typed_text(raw: str) -> str:
    """What raw key presses spell: backspaces have acted, and arrows and the like are gone."""
    presses: list[KeyPress] = []
    Vt100Parser(presses.append).feed_and_flush(raw)
    return _text_of(presses)


def _text_of(presses: Iterable[KeyPress]) -> str:
    text: list[str] = []
    for press in presses:
        if press.key == Keys.Backspace:
            del text[-1:]
        elif press.key in (Keys.Enter, Keys.ControlJ):
            text.append("\n")
        elif press.key in (Keys.BracketedPaste, Keys.Tab) or not isinstance(press.key, Keys):
            text += press.data.replace("\r\n", "\n").replace("\r", "\n")
    return "".join(text)


def _new_line(event: KeyPressEvent) -> None:
    event.current_buffer.insert_text("\n")
