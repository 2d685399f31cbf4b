import pyte
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.workspace.processes.output import COLUMNS, ROWS, Terminal


def shown(*chunks):
    kept = []
    terminal = Terminal(kept.append)
    for chunk in (*chunks, b""):
        terminal.feed(chunk)
    terminal.flush()
    return "".join(kept)


def bytewise(data):
    return [bytes([byte]) for byte in data]


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (b"\x1b[1;31mred\x1b[0m \x1b[38:5:1mtoo\x1b(B\x1b[m", "red too"),
        (b"10%\r50%\r100%\ndone\n", "100%\ndone\n"),
        (b"downloading\r\x1b[Kok", "ok"),
        (b"one\r\ntwo\r\r\n", "one\ntwo\n"),
        (b"N\bNa\bam\bme\be", "Name"),
        (b"a: wait\nb: wait\n\x1b[2A\x1b[2Ka: ok\n\x1b[2Kb: ok\n", "a: ok\nb: ok\n"),
        (b"\x1b]0;title\x07\x1b]8;;file:///a\x1b\\link\x1b]8;;\x1b\\", "link"),
        (b"\x1b[?25lspin\x1b[?25h\x07\x00", "spin"),
        (b"error\x1b[H\x1b[2Jagain", "error\nagain"),
        (b"\x1b]never closed\nnext", "never closed\nnext"),
        (b"caf\xe9 \xe2\x82\xac\tx\xe2\x82", "caf� €\tx�"),
        (b"a\x1b[999999999Bb\x1b[999999999Ac", "abc"),
    ],
)
def test_the_text_is_what_a_terminal_would_be_left_with(data, text):
    assert shown(data) == shown(*bytewise(data)) == text


PIECES = ["ab", "c", "é", "\n", "\r", "\b", "\x1b[A", "\x1b[2F", "\x1b[K", "\x1b[1K", "\x1b[2K"]
PIECES += ["\x1b[J", "\x1b[3G", "\x1b[2C", "\x1b[D", "\x1b[32m"]


@given(st.lists(st.sampled_from(PIECES), max_size=30))
def test_it_agrees_with_a_full_emulator(pieces):
    text = "".join(pieces)
    screen = pyte.Screen(80, 32)
    pyte.Stream(screen).feed(text.replace("\n", "\r\n"))

    def trimmed(lines):
        return "\n".join(line.rstrip() for line in lines).rstrip()

    assert trimmed(shown(text.encode() or b"\r").split("\n")) == trimmed(screen.display)


@given(st.lists(st.binary(min_size=1) | st.sampled_from([p.encode() for p in PIECES])))
def test_no_control_character_gets_through(chunks):
    text = shown(*chunks)
    assert not [c for c in text if (c < " " and c not in "\n\t") or "\x7f" <= c <= "\x9f"]


@pytest.mark.parametrize("size", [7, 1000, 65536])
def test_plain_text_comes_through_whole_in_chunks_of_any_size(size):
    text = "".join(f"line {n}\n" for n in range(ROWS * 5)) + "x" * COLUMNS * 3 + "\nend"
    data = text.encode()
    assert shown(*(data[at : at + size] for at in range(0, len(data), size))) == text


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (b"\r10%", b"\r30%\r40%", "10%\n40%"),
        (b"10%\r", b"30%\r40%\r", "10%\n40%"),
        (b"half", b" a line", "half a line"),
        (b"line\r", b"\nnext", "line\nnext"),
        (b"line\n", b"\rnext", "line\nnext"),
    ],
)
def test_a_line_that_is_redrawn_after_it_was_handed_over_starts_afresh(before, after, expected):
    kept = []
    terminal = Terminal(kept.append)
    for chunk in before, after:
        terminal.feed(chunk)
        terminal.flush()
        terminal.flush()
    assert "".join(kept) == expected
