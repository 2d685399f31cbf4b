import codecs
import re

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from sayso.workspace.errors import SaysoError
from sayso.workspace.files import splice
from sayso.workspace.files.textfile import TextFile, decode

KINDS = [
    (b"", "utf-8", "é中😀"),
    (codecs.BOM_UTF8, "utf-8", "é中😀"),
    (codecs.BOM_UTF16_LE, "utf-16-le", "é中😀\u0a0d"),
    (codecs.BOM_UTF16_BE, "utf-16-be", "é中😀\u0d0a"),
    (codecs.BOM_UTF32_LE, "utf-32-le", "é中😀"),
    (codecs.BOM_UTF32_BE, "utf-32-be", "é中😀"),
    (b"", "cp1252", "éñ€™"),
    (b"", "koi8-r", "привет"),
    (b"", "cp932", "日本語表ソ"),
    (b"", "gb18030", "中文测试"),
]
ENDS = st.sampled_from(["\n", "\r\n"])


def prose(letters):
    return st.lists(st.sampled_from([*letters, *"ab \t", "\n", "\r\n", "\rc"])).map("".join)


def plain(text):
    return text.replace("\r\n", "\n")


@settings(max_examples=200)
@given(st.data())
def test_an_edit_changes_no_byte_outside_its_match(data):
    bom, encoding, letters = data.draw(st.sampled_from(KINDS))
    before, after = data.draw(prose(letters)), data.draw(prose(letters))
    after += data.draw(ENDS) + data.draw(prose(letters))
    # ASCII between spaces is the same text whichever encoding is guessed.
    old = data.draw(st.sampled_from(["", "\n", "\r\n"])) + " OLD " + data.draw(prose(""))
    new = data.draw(prose("XY"))
    head, tail = bom + before.encode(encoding), after.encode(encoding)
    file = decode(head + old.encode(encoding) + tail)
    assume(file and " OLD " in file.text)

    edited = splice.edit(file, data.draw(st.sampled_from([old, plain(old)])), new)

    result = edited.bom + edited.body
    assert result.startswith(head) and result.endswith(tail)
    assert plain(result[len(head) : len(result) - len(tail)].decode(encoding)) == plain(new)


@given(st.binary(max_size=40), st.binary(max_size=40))
def test_any_bytes_that_pass_for_text_survive_an_edit(head, tail):
    file = decode(head + b" [old] " + tail)
    assume(file and file.text.count("old") == 1)
    edited = splice.edit(file, "old", "newer")
    assert edited.bom + edited.body == head + b" [newer] " + tail


@given(st.lists(ENDS, min_size=1, max_size=12), st.data())
def test_lines_keep_their_own_ends_within_a_match_and_through_an_overwrite(ends, data):
    text = "".join(f"line {number}{end}" for number, end in enumerate(ends))
    wanted = re.sub(rf"line {data.draw(st.integers(0, len(ends) - 1))}\b", "other", text)
    file = decode(text.encode())
    assert splice.edit(file, plain(text), plain(wanted)).body == wanted.encode()
    assert splice.overwrite(file, plain(wanted)).body == wanted.encode()


def test_a_character_with_two_spellings_keeps_the_one_it_had():
    body = b"\x87\x90 = 1 \x87\x90\n"
    file = TextFile(body.decode("cp932"), "cp932", b"", body)
    assert file.encode(file.text) != body
    assert splice.edit(file, "1", "2").body == body.replace(b"1", b"2")


def test_a_cut_that_would_garble_a_shifting_encoding_is_refused():
    text = "a = '日本語です'\n"
    file = TextFile(text, "iso2022_jp", b"", text.encode("iso2022_jp"))
    assert splice.edit(file, "a =", "b =").body == text.replace("a", "b").encode("iso2022_jp")
    with pytest.raises(SaysoError, match="would alter other text"):
        splice.edit(file, "本", "x")


@pytest.mark.parametrize(
    "data", [b"x = 'a+AGEAYgBj-'\n", b"s = '~{<:Ky2;S{#,~}'\n", b"# coding: cp037\nx = 1\n"]
)
def test_ascii_is_never_shown_as_some_other_text(data):
    assert decode(data).text == data.decode()


def test_replacing_every_match_in_one_long_line_does_not_search_it_again_for_each():
    searches = []

    class Watched(str):
        def find(self, *arguments):
            searches.append(arguments)
            return super().find(*arguments)

    text = Watched("old;" * 100 + "\r\n")
    file, count = splice.edit_all(TextFile(text, "utf-8", b"", text.encode()), "old", "new")
    assert (file.body, count) == (b"new;" * 100 + b"\r\n", 100)
    assert len(searches) < count


@pytest.mark.parametrize(("head", "tail"), [("", ""), ("", "\r"), ("", "\r\n"), ("//\n", "")])
def test_breaking_up_a_minified_file_does_not_search_it_anew_for_each_match(head, tail):
    searches = []

    class Watched(str):
        def __contains__(self, part):
            return self.find(part) >= 0

        def find(self, *arguments):
            searches.append(arguments)
            return super().find(*arguments)

    text = head + "a;" * 500 + tail
    edited, _ = splice.edit_all(TextFile(Watched(text), "utf-8", b"", text.encode()), ";", ";\n")
    assert edited.text == head + f"a;{tail or chr(10)}" * 500 + tail
    assert len(searches) < 10
