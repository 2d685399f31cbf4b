"""The manual's account of the `--json` format is that of the lines really written."""

import json
import re
from pathlib import Path

from sayso.agent.log.session import FORMAT_VERSION, header_line

ROOT = Path(__file__).parents[1]


def keys_within(value):
    """But for those of the objects that a model or a service shapes."""
    if isinstance(value, dict):
        yield from value
        free = ("arguments", "input_schema", "native", "verify", "findings")
        value = [part for key, part in value.items() if key not in free]
    for part in value if isinstance(value, list) else ():
        yield from keys_within(part)


def test_the_reference_has_every_field_of_the_stored_samples():
    page = (ROOT / "docs/reference.md").read_text("utf-8").partition("\n## Events\n")[2]
    common, *parts = page.partition("\n## ")[0].split("\n### ")
    fields = {
        part.partition("\n")[0]: set(re.findall(r"^\| `(\w+)`", common + part, re.MULTILINE))
        for part in parts
    }
    logs = (ROOT / "tests/formats/samples").glob("*/sayso/sessions/*/*.jsonl")
    events = [json.loads(line) for log in logs for line in log.read_bytes().splitlines()[1:]]
    assert len(events) > 50
    for event in events:
        assert set(event) - {"type"} <= fields[f"`{event['type']}`"]
        assert set(keys_within(event)) <= {"type"}.union(*fields.values())


def test_the_header_and_its_version_are_as_shown():
    page = (ROOT / "docs/automation/headless.md").read_text("utf-8")
    assert f"**version {FORMAT_VERSION}**" in page
    assert header_line("20260102-030405-ab12", Path("/home/me/app")) in page
