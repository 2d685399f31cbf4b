import pytest

from sayso.tools.mentions import dropped_files, dropped_media

SHOT, MAC, QUOTE = "Screen Shot 1.png", "Shot at 1.02\u202fPM.png", "it's (é).txt"


@pytest.fixture
def desk(home):
    for name in (SHOT, MAC, QUOTE):
        (home / name).touch()
    return home


@pytest.mark.parametrize(
    ("pasted", "names"),
    [
        (r"/x/Screen\ Shot\ 1.png ", [SHOT]),
        ("/x/Shot\\ at\\ 1.02\u202fPM.png", [MAC]),
        ("'/x/Screen Shot 1.png' '/x/it'\\''s (é).txt' ", [SHOT, QUOTE]),
        ('"/x/Screen Shot 1.png"', [SHOT]),
        (r"/x/it\'s\ \(é\).txt ~/Screen\ Shot\ 1.png", [QUOTE, SHOT]),
        ("/x/Screen Shot 1.png\n/x/it's (é).txt\n", [SHOT, QUOTE]),
        ("file:///x/Screen%20Shot%201.png\r\nfile://pc/x/it%27s%20(%C3%A9).txt\r\n", [SHOT, QUOTE]),
        (r"/x/Screen\ Shot\ 1.png /x/gone.png", []),
        (r"rm /x/Screen\ Shot\ 1.png", []),
        ("'/x/Screen Shot 1.png", []),
        ("/", []),
        ("/dev/null", []),
        ("file:///x/a%00b", []),
    ],
)
def test_a_drop_is_read_as_terminals_paste_it(desk, pasted, names):
    assert dropped_files(pasted.replace("/x/", f"{desk}/")) == [str(desk / n) for n in names]


def test_among_words_only_images_and_pdfs_count(desk):
    text = rf"""What's wrong in {desk}/Screen\ Shot\ 1.png? It names "{desk}/{QUOTE}" too."""
    assert list(dropped_media(text)) == [str(desk / SHOT)]
