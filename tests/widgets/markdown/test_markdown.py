import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.themes import PALETTES
from sayso.widgets.markdown.blocks import render
from sayso.widgets.markdown.stream import MarkdownStream
from support.desk import ANSWER

DARK = PALETTES["dark"]
LONG_LIST = "".join(f"{n}. item **{n}**\n" for n in range(1, 120))
LONG_FENCE = "```python\n" + 'x = 1\n\ns = """\nif\nelse\nfor\nin\n"""\nif x:\n' * 20 + "```\nDone."


def lines(text, width=60):
    return ["".join(s.text for s in row.segments).rstrip() for row in render(text, width, DARK)]


def looks(rows):
    return [(list(row.segments), row.end) for row in rows]


@pytest.mark.parametrize(
    "text",
    [
        "[/",
        "[/x] and [red]x and list[int]",
        "<div>a</div> <!-- b --> Vec<T> &amp;",
        "[name]: value",
        "__init__.py, 2*x*y and a**b**c",
        "handlers[name](event)",
        r"C:\Users\me\.config and \\server\share",
        r"\d+\.\d+",
        "**/*.ts and **/*.go",
        "src/*/a and lib/*/b, src/**/a and lib/**/b",
    ],
)
def test_what_looks_like_markup_is_shown_letter_for_letter(text):
    assert lines(text) == [text]


def test_a_link_shows_where_it_leads():
    assert lines("[docs](https://example.org/é)") == ["docs (https://example.org/é)"]


def test_escapes_are_shown_in_every_kind_of_block():
    text = "# \x1b\n\n- `\x1b`\n\n```\n\x1b\n```\n\n|\x1b|\n|-|\n|[a](x\u202e)|"
    shown = "".join(lines(text))
    assert (shown.count("␛"), shown.count("‹U+202E›")) == (4, 1)


def test_nesting_is_drawn():
    assert lines("> a\n>\n> - b\n>   c\n\n1. d\n\n   e\n-") == (
        ["│ a", "│", "│ • b", "│   c", "", "1. d", "", "   e", "", "•"]
    )


def test_a_tree_outside_a_fence_keeps_its_levels():
    tree = ["src/", "└── pages/", "    └── a.py"]
    assert lines("  \n".join(tree)) == tree


def test_a_quote_starts_with_its_text():
    assert lines("a\n\n> b\n\n- c\n\n  > d") == ["a", "", "│ b", "", "• c", "", "  │ d"]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (r"snake\_case costs \$5", "snake_case costs $5"),
        ("**/undo** and **.env**", "/undo and .env"),
        ("**注意：**这是**「重点」**的话", "注意：这是「重点」的话"),
        ("**page(items)**는 2 * 3", "page(items)는 2 * 3"),
    ],
)
def test_what_is_markup_is_not_shown(text, shown):
    assert lines(text) == [shown]


def test_a_cell_breaks_its_line_where_the_model_asks():
    table = "|a|b|\n|-|-|\n|one<br>two<BR />`<br>`|x|"
    assert lines(table) == ["a     b", "────  ──", "one   x", "two", "<br>"]


def test_a_table_wraps_its_prose_before_it_splits_a_name():
    table = "|a|b|\n|-|-|\n|`configure_connection_pool()`|Sets up the pool of connections|"
    assert lines(table, 42)[2] == "configure_connection_pool()  Sets up the"


def test_a_narrow_table_wraps_its_cells():
    assert lines("|a|b|\n|-|-|\n|one two three|x|", 12)[2:] == ["one two   x", "three"]


def test_a_table_that_is_too_wide_lists_each_row_under_its_headings():
    head = "|name|colour|weight|\n|-|-|-|\n"
    assert lines(f"{head}|pear|green<br>red|light|\n|plum||small|", 16) == [
        *("name: pear", "colour: green", "red", "weight: light"),
        *("", "name: plum", "colour:", "weight: small"),
    ]
    assert lines(head, 15) == ["name:", "colour:", "weight:"]


@pytest.mark.parametrize("text", ["|a|\n|-|\n|`x | kept`|", ">" * 99 + " kept", "- " * 15 + "kept"])
def test_nothing_is_dropped(text):
    assert "kept" in "".join(lines(text, 30))


@pytest.mark.parametrize("text", [ANSWER, LONG_LIST, LONG_FENCE], ids=["mixed", "list", "fence"])
def test_a_stream_ends_as_the_whole_would_look_and_leaves_finished_rows_alone(text):
    stream = MarkdownStream(40, DARK)
    for end in range(0, len(text), 7):
        stream.render(text[:end])
    assert looks(stream.finish(text)) == looks(render(text, 40, DARK))
    assert len(stream._tail) < 200


BITS = ["a", " ", "\n", "\n\n", "- ", "1. ", "> ", "```", "# ", "  ", "*", "`", "---", "\t", "\r"]


@given(st.lists(st.sampled_from(BITS), max_size=40))
def test_any_stream_matches_the_whole(bits):
    stream, text = MarkdownStream(30, DARK), ""
    for bit in bits:
        stream.render(text := text + bit)
    assert looks(stream.finish(text)) == looks(render(text, 30, DARK))


@pytest.mark.parametrize("final", ['```py\n"""\n' + "if x\n" * 90 + '"""\n```', "Something else."])
def test_a_stream_that_went_astray_is_laid_out_afresh_at_its_end(final):
    stream, text = MarkdownStream(40, DARK), '```py\n"""\n' + "if x\n" * 90
    for end in range(0, len(text), 5):
        stream.render(text[:end])
    assert looks(stream.finish(final)) == looks(render(final, 40, DARK))
