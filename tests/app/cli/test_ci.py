import json
import os
import sys

import pytest

from support.model_server import call

SCHEMA = {
    "type": "object",
    "properties": {"bugs": {"type": "array", "items": {"$ref": "#/$defs/line"}}},
    "required": ["bugs"],
    "$defs": {"line": {"type": "integer"}},
}


@pytest.fixture
def pipe(monkeypatch):
    """Puts text on stdin, as a shell's pipe would."""
    reading, writing = os.pipe()
    with open(reading) as stdin, open(writing, "w") as writer:
        monkeypatch.setattr(sys, "stdin", stdin)
        yield lambda text: (writer.write(text), writer.close())


@pytest.fixture
def schema(project):
    (project / "schema.json").write_text(json.dumps(SCHEMA), encoding="utf-8-sig")
    return "--schema", "schema.json"


def test_p_adds_piped_input_as_text_even_to_a_commands_name(cli, server, project, pipe):
    (project / "key.txt").write_text("hush")
    pipe("+see @key.txt\r\n")
    server.script("Fine.")
    ran = cli(*server.flags(), "-p", "review", "this")
    assert (ran.status, ran.out) == (0, "Fine.\n") and "stdin" not in ran.err
    assert "review this\n\n+see @key.txt" in server.prompts()
    assert "hush" not in json.dumps(server.requests)


@pytest.mark.parametrize(("words", "piped"), [([], "Go"), (["Go"], ""), (["-"], "Go")])
def test_p_takes_the_words_or_the_input_alone(cli, server, pipe, words, piped):
    pipe(piped)
    server.script("Gone.")
    assert cli("-p", *words, *server.flags()).status == 0
    assert "Go" in server.prompts()


def test_run_warns_of_input_and_leaves_it_unread(cli, server, pipe):
    pipe("next\n")
    server.script("Done.")
    assert cli("run", *server.flags(), "Go").err.count("stdin was not read") == 1
    assert sys.stdin.read() == "next\n"


def test_an_answer_that_does_not_fit_the_schema_is_asked_for_again(cli, server, schema):
    server.script(call("list_dir"), '{"bugs": ["7"]}', 'So:\n```json\n{"bugs": [7]}\n```')
    ran = cli("run", *server.flags(), *schema, "--output", "json", "Go")
    assert (ran.status, json.loads(ran.out)["result"]) == (0, {"bugs": [7]})
    assert json.dumps(SCHEMA) in "".join(server.prompts(server.requests[0]))
    assert "$.bugs[0]: '7' is not of type 'integer'" in server.prompts()[-1]
    server.script('{"bugs": []}')
    assert cli("run", *server.flags(), *schema, "--continue", "Again").out == '{"bugs":[]}\n'


@pytest.mark.parametrize("form", ["```json\r\n%s\r\n```\r\n", " ```json \n%s\n ``` ", "```\n%s```"])
def test_a_loosely_written_code_block_is_read(cli, server, schema, form):
    server.script(form % '{"bugs": []}')
    assert cli("run", *server.flags(), *schema, "Go").out == '{"bugs":[]}\n'


def test_a_run_fails_when_no_answer_fits(cli, server, schema):
    server.script("None.", "{}", '{"bugs": [], "n": NaN}', "[]")
    ran = cli("run", *server.flags(), *schema, "Go")
    assert (ran.status, ran.out) == (1, "") and "in 4 tries" in ran.err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "is not JSON"),
        ("[]", "a JSON object"),
        ('{"type": "word"}', "$.type"),
        ('{"items": {"$ref": "other.json"}}', "refers to other.json"),
        ('{"$ref": "#/$defs/gone"}', "refers to #/$defs/gone"),
        ('{"items": {"$dynamicRef": "#gone"}}', "refers to #gone"),
    ],
)
def test_a_bad_schema_is_named_before_anything_runs(cli, server, project, schema, text, cause):
    (project / "schema.json").write_text(text)
    ran = cli("run", *server.flags(), *schema, "Go")
    assert (ran.status, server.requests) == (2, []) and cause in ran.err
