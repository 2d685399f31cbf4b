"""Turns a program's output into plain text of bounded size."""

import codecs
import os
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ..errors import explain

ROWS = 100
"""How many lines the cursor can go back over."""
COLUMNS = 10_000
"""A longer line is kept whole, but its start can no longer be overwritten."""
_FURTHEST_JUMP = 500

_MOVES = "ABCDEFGHJKf"
_STRING = r"[\]PX^_][^\x07\x1b\n]{0,4096}"
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_COLOUR = re.compile(r"\x1b\[[0-9;:]{0,64}m")
_TOKEN = re.compile(
    rf"\x1b\[(?P<count>[0-9]{{0,9}})[0-9;]{{0,32}}(?P<move>[{_MOVES}])"
    r"|\x1b\[[0-?]{0,64}[ -/]{0,4}[@-~]"
    rf"|\x1b{_STRING}(?:\x07|\x1b\\)"
    r"|\x1b[ -/]{0,4}[0-~]"
    r"|(?P<back>\r+|\x08+)"
    r"|[\x00-\x07\x0b\x0c\x0e-\x1a\x1c-\x1f\x7f-\x9f]+|\x1b"
)
_UNFINISHED = re.compile(rf"\x1b(?:\[[0-?]{{0,64}}[ -/]{{0,4}}|{_STRING}\x1b?|[ -/]{{0,4}})\Z")


class Terminal:
    """Turns a program's bytes into the text that a terminal would be left with.

    A full emulator handles one character at a time. Here, ordinary lines pass in bulk.
    """

    def __init__(self, keep: Callable[[str], None]) -> None:
        """`keep` gets the text that can no longer change, in order."""
        self._keep = keep
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished = ""
        self._lines = [""]
        self._row = self._column = 0
        self._cut_at: int | None = None
        """The cursor's column in a line that was handed over unfinished, until more is written."""

    @property
    def screen(self) -> str:
        """The text that may still be overwritten."""
        return "\n".join(self._lines)

    def feed(self, data: bytes) -> None:
        """Empty `data` marks the end of the stream."""
        text = self._unfinished + self._decoder.decode(data, final=not data)
        self._unfinished = ""
        if "\x1b" in text:
            if cut := _UNFINISHED.search(text, max(0, len(text) - 4100)):
                text, self._unfinished = text[: cut.start()], cut[0]
            text = _COLOUR.sub("", text)
        if "\r" in text:
            text = text.replace("\r\n", "\n")
        start = 0
        for token in _TOKEN.finditer(text) if _has_controls(text) else ():
            self._write(text[start : token.start()])
            start = token.end()
            if back := token["back"]:
                self._column = 0 if back[0] == "\r" else max(0, self._column - len(back))
                if self._cut_at and back[0] == "\r":
                    self._cut_at = 0
            elif move := token["move"]:
                self._move(move, int(token["count"] or 0))
        self._write(text[start:])

    def flush(self) -> None:
        """Hand over the screen, and start an empty one."""
        self._keep(self.screen)
        if self._lines != [""]:
            self._cut_at = self._column if self._lines[-1] else None
        self._lines = [""]
        self._row = self._column = 0

    def _write(self, text: str) -> None:
        start = 0
        while (end := text.find("\n", start)) >= 0:
            self._overwrite(text[start:end])
            start = end + 1
            self._column = 0
            if self._row == len(self._lines) - 1:
                last = text.rfind("\n") + 1
                self._append_lines(text[start:last])
                start = last
                break
            self._row += 1
        self._overwrite(text[start:])

    def _append_lines(self, text: str) -> None:
        """Add whole lines, and an empty one for the cursor."""
        lines = text.rsplit("\n", ROWS)
        if len(lines) > ROWS:
            self._keep(f"{self.screen}\n{lines[0]}\n")
            self._lines = lines[1:]
        else:
            self._lines += lines
            if (extra := len(self._lines) - ROWS) > 0:
                self._keep("\n".join(self._lines[:extra]) + "\n")
                del self._lines[:extra]
        self._row = len(self._lines) - 1

    def _overwrite(self, text: str) -> None:
        if not text:
            return
        if self._cut_at == 0 and self._lines == [""]:  # As a progress bar is redrawn.
            self._keep("\n")
        self._cut_at = None
        line, end = self._lines[self._row], self._column + len(text)
        self._lines[self._row] = line[: self._column].ljust(self._column) + text + line[end:]
        self._column = end
        if end > COLUMNS:
            self.flush()

    def _move(self, move: str, count: int) -> None:
        steps = min(count or 1, _FURTHEST_JUMP)
        match move:
            case "A" | "F":
                self._row = max(0, self._row - steps)
            case "B" | "E":
                self._row = min(len(self._lines) - 1, self._row + steps)
            case "C":
                self._column = min(COLUMNS, self._column + steps)
            case "D":
                self._column = max(0, self._column - (count or 1))
            case "G":
                self._column = steps - 1
            case "K":
                self._erase_line(count)
            case "J" if count == 0:
                self._erase_line(0)
                del self._lines[self._row + 1 :]
            case _:  # A cleared or repainted screen: the old one stays, as in a scrollback.
                self._row = len(self._lines) - 1
                self._column = 0
                if self._lines[-1]:
                    self._append_lines("")
        if move in "EF":
            self._column = 0

    def _erase_line(self, part: int) -> None:
        line = self._lines[self._row]
        if part == 0:
            line = line[: self._column]
        elif part == 1 and (rest := line[self._column + 1 :]):
            line = rest.rjust(len(line))
        else:
            line = ""
        self._lines[self._row] = line


_ASCII_CONTROLS = [chr(code) for code in range(128) if _CONTROL.match(chr(code))]


def _has_controls(text: str) -> bool:
    # Thirty scans for one character each are several times faster than one for a class.
    if text.isascii():
        return any(control in text for control in _ASCII_CONTROLS)
    return bool(_CONTROL.search(text))


MAX_FILE_BYTES = 10_000_000


class Excerpt:
    """A text's head and tail, with the rest in a file. It holds about twice `limit` characters."""

    def __init__(self, limit: int, scratch: Path) -> None:
        self._limit = limit
        self._scratch = scratch
        self._head = ""
        self.tail = ""
        self._length = 0
        self._file: str | None = None
        self._room = MAX_FILE_BYTES
        self._unsaved = ""
        self._failure = ""
        self._sought, self._found = "", False

    def holds(self, text: str) -> bool:
        """What was saved is read back only once. Later pieces are searched as they come."""
        if text != self._sought:
            saved = ""
            with suppress(OSError):
                saved = Path(self._file).read_text("utf-8", "replace") if self._file else ""
            self._sought, self._found = text, text in saved + self._unsaved
        return self._found

    def add(self, text: str) -> None:
        if self._sought and not self._found:
            self._found = self._sought in self.tail[-len(self._sought) :] + text
        self._head += text[: self._limit - len(self._head)]
        self.tail = (self.tail + text[-self._limit :])[-self._limit :]
        self._length += len(text)
        if self._room >= 0 and not self._failure:
            self._unsaved += text
            if len(self._unsaved) > self._limit:
                self._save()

    def render(self, room: int) -> str:
        """At most `room` characters, which is at most the limit, unless the note alone is more."""
        if self._length <= room:
            return self._head
        self._save()
        room = max(0, room - len(self._note(self._length, self._limit)))
        # The end gets more, since that is where failures are summed up.
        head = self._head[: room * 2 // 5]
        tail = self.tail[len(self.tail) - (room - len(head)) :]
        if (end := head.rfind("\n") + 1) > len(head) // 2:
            head = head[:end]
        if (start := tail.find("\n") + 1) < len(tail) // 2:
            tail = tail[start:]
        note = self._note(self._length - len(head) - len(tail), head.count("\n") + 1)
        return head.removesuffix("\n") + note + tail

    def _note(self, cut: int, line: int) -> str:
        if self._failure:
            rest = f"The rest could not be saved: {self._failure}"
        elif self._room < 0:
            rest = f"The first {MAX_FILE_BYTES // 10**6} MB are in {self._file}"
        else:
            rest = f"The whole output is in {self._file}"
        return f"\n[… {cut:,} characters cut, from line {line}. {rest} …]\n"

    def _save(self) -> None:
        data, self._unsaved = self._unsaved.encode(), ""
        if not data:
            return
        fitting = data if len(data) <= self._room else _whole_characters(data[: self._room])
        self._room -= len(data)
        try:
            if self._file is None:
                self._scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
                descriptor, self._file = tempfile.mkstemp(".txt", "output-", self._scratch)
                os.close(descriptor)
            with open(os.open(self._file, os.O_WRONLY | os.O_APPEND), "wb") as file:
                file.write(fitting)
        except OSError as error:
            self._failure = explain(error)


def _whole_characters(data: bytes) -> bytes:
    return data.decode(errors="ignore").encode()
