"""Brings back what was typed before: a queued message, or a prompt from the history."""

import json
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from ....workspace.cancel import CancelToken
from ....workspace.errors import explain, writing
from ....workspace.folders import project_state
from ....workspace.processes.locks import FileLock
from ....workspace.records import replace_file, to_json
from ..session_view import Presenter, SessionView

VERSION = 1
MAX_PROMPTS = 1000
MAX_PROMPT_CHARACTERS = 100_000
MAX_BYTES = 4 << 20
_SECONDS_FOR_LOCK = 5


class PromptHistory:
    """What the user has typed in a project, one JSON object a line. Processes may share it."""

    def __init__(self, project: Path) -> None:
        self.path = project_state(project) / "history.jsonl"
        self.pastes = set[str]()
        """What was pasted in the prompts that were last read."""

    def read(self) -> list[str]:
        """The oldest first, each once. A damaged line is passed over."""
        latest, pastes = dict[str, None](), set[str]()
        for line in reversed(self.path.read_bytes().splitlines()) if self.path.exists() else ():
            with suppress(ValueError, LookupError, TypeError, RecursionError):
                if isinstance(text := (entry := json.loads(line))["text"], str) and text:
                    latest[text] = None
                    pastes.update(text[start:end] for start, end in entry.get("pastes", ()))
        self.pastes = pastes
        return list(latest)[:MAX_PROMPTS][::-1]

    def add(self, text: str, pastes: Sequence[str] = ()) -> None:
        """As in a shell, what starts with a space is not kept."""
        from ....tools.vault.store import vault_mask

        is_private = text.startswith(" ") and not text.startswith(tuple(pastes))
        if is_private or len(text) > MAX_PROMPT_CHARACTERS:
            return
        text, *pastes = map(vault_mask().text, (text, *pastes))
        spans = [(at, at + len(pasted)) for pasted in pastes if (at := text.find(pasted)) >= 0]
        line = to_json({"version": VERSION, "text": text} | ({"pastes": spans} if spans else {}))
        with (
            FileLock(self.path.with_suffix(".lock"), timeout=_SECONDS_FOR_LOCK),
            writing(self.path),
        ):
            with open(self.path, "ab", opener=lambda p, flags: os.open(p, flags, 0o600)) as file:
                # The line end comes first, so that a line torn by a crash spoils no other.
                file.write(b"\n" + line.encode())
                size = file.tell()
            if size > MAX_BYTES:
                newer = self.path.read_bytes()[-MAX_BYTES // 2 :]
                replace_file(self.path, newer.partition(b"\n")[2])


class Recall(Presenter):
    def __init__(self, view: SessionView) -> None:
        super().__init__(view)
        self._prompt = view.host.prompt
        self._store = PromptHistory(view.host.options.project)
        self._disk = ThreadPoolExecutor(1, "history")
        """One thread keeps the order, and finishes its writes before sayso ends."""
        self._texts: list[str] = []
        self._back = 0
        """How many steps back the prompt is. At 0 it holds the draft."""
        self._edits: dict[int, str] = {}
        self._warned = False
        view.cleanup.callback(self._disk.shutdown)
        view.on_typed.append(self._remember)
        self._prompt.on_change.append(self._notice_emptied)
        view.shortcuts.handlers |= {
            "earlier": self._earlier,
            "later": self._later,
            "history": lambda: view.open_list(self._search),
        }
        self._on_disk(lambda: view.call_later(self._loaded, self._read()))

    def _read(self) -> list[str]:
        texts, self.view.pastes.earlier = self._store.read(), self._store.pastes
        self.view.pastes.reserve_tokens_in(texts)
        return texts

    def _loaded(self, texts: list[str]) -> None:
        self._texts = [*(text for text in texts if text not in self._texts), *self._texts]

    def _remember(self, text: str) -> None:
        self._texts = [*(other for other in self._texts if other != text), text]
        self._back, self._edits = 0, {}
        self._on_disk(partial(self._store.add, text, self.view.pastes.texts_in(text)))

    def _on_disk(self, work: Callable[[], object]) -> None:
        def tell(future: Future[object]) -> None:
            if isinstance(error := future.exception(), Exception) and not self._warned:
                self._warned = True
                self.view.controller.say(f"Prompts are not kept. {explain(error)}", "warning")

        self._disk.submit(work).add_done_callback(tell)

    def _notice_emptied(self) -> None:
        if self._back and not self._prompt.text:
            self._back, self._edits = 0, {0: self._edits[0]}  # Down still brings the draft back.

    def _earlier(self) -> bool:
        prompt = self._prompt
        if not prompt.text and self._take_back():
            return True
        at_top = prompt.navigator.is_first_wrapped_line(prompt.cursor_location)
        return (at_top or self._is_untouched()) and self._go(self._back + 1)

    def _later(self) -> bool:
        prompt = self._prompt
        if not prompt.text and self._edits.get(0):
            return self._go(0)
        at_bottom = prompt.navigator.is_last_wrapped_line(prompt.cursor_location)
        return at_bottom and self._go(self._back - 1)

    def _is_untouched(self) -> bool:
        prompt = self._prompt
        recalled = self._back > 0 and prompt.text == self.view.settled_text
        return recalled and prompt.cursor_at_end_of_text

    def _go(self, back: int) -> bool:
        if not 0 <= back <= len(self._texts):
            return False
        self._edits[self._back] = self._prompt.text or self._edits.get(self._back, "")
        self._back = back
        self.view.replace_prompt(
            self._edits.pop(back) if back in self._edits else self._texts[-back]
        )
        return True

    def _take_back(self) -> bool:
        if queued := self.view.controller.take_back():
            self.view.replace_prompt(queued.text)
            self.view.show_status()
        return queued is not None

    def _search(self, cancel: CancelToken) -> None:
        """From the file, which has what other windows have added since."""
        frontend = self.view.frontend
        texts = self._disk.submit(self._read).result()[::-1]
        if not texts:
            return self.view.controller.say("No prompt has been sent in this project yet.")
        index = frontend.pick("Earlier prompts", [(text, "") for text in texts], cancel)
        return frontend.draft_prompt(texts[index])
