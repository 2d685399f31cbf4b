"""Every stored format has a sample and a version, and a newer version's file is not harmed."""

import json
import re
import sqlite3
import tomllib
from contextlib import closing
from fnmatch import fnmatch
from pathlib import Path

import pytest

from sayso.agent import events
from sayso.agent.log.session import Session, read_events
from sayso.app.config.load import load_config
from sayso.session.grants import GrantStore
from sayso.tools.schedules.store import JobStore
from sayso.tools.vault.store import open_vault
from sayso.workspace.apply import Applier
from sayso.workspace.blobs import BlobStore
from sayso.workspace.drafts import DraftStore
from sayso.workspace.errors import SaysoError
from sayso.workspace.folders import project_state, sessions_folder
from sayso.workspace.folds.marks import ReadMarks, mark_for

SOURCE, SAMPLES = Path(__file__).parents[2], Path(__file__).with_name("samples")
WRITERS = {
    "agent/log/session.py": "sessions/*.jsonl",
    "session/grants.py": "grants.json",
    "session/stored.py": "*.label.json",
    "app/config/files.py": "config.toml",
    "session/secrets.py": "keys.json",
    "app/tui/presenters/recall.py": "history.jsonl",
    "providers/local/store.py": "sayso.json",
    "tools/schedules/store.py": "jobs.sqlite",
    "tools/mcp/run.py": "mcp/*.json",
    "tools/memory/index.py": "memory-index.sqlite",
    "tools/vault/store.py": "vault.json",
    "workspace/apply.py": "journal.json",
    "workspace/checkpoints/manifest.py": "manifest-*.jsonl",
    "workspace/drafts/copy.py": "stamps.json",
    "workspace/drafts/draft_repository.py": "git.json",
    "workspace/drafts/draft_workspace.py": "record.json",
    "workspace/drafts/merge_bases.py": "ledger.json",
    "workspace/drafts/store.py": "record.json",
    "workspace/folds/marks.py": "read.json",
}
WRITE_NO_FORMAT = {"workspace/records.py", "tools/attach.py", "app/acp/buffers.py"}
"""The means itself, and two that keep plain copies of the user's files."""
NOT_SAYSOS = ("*.md", "*.gguf", "*/objects/*", "*/upper/*", "*/copy/*", "*/snapshot/*")
"""Markdown, model weights, git's loose objects, and the user's files in a draft."""


def stored(pattern, folder=SAMPLES):
    return [p for p in folder.rglob("*") if p.is_file() and fnmatch(str(p), f"*/{pattern}")]


def version_of(path):
    if path.suffix == ".sqlite":
        with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as db:
            return db.execute("PRAGMA user_version").fetchone()[0]
    if path.suffix == ".toml":
        return tomllib.loads(path.read_text())["version"]
    return json.loads(path.read_text().strip().splitlines()[0])["version"]


def test_whatever_stores_a_file_has_a_sample():
    stores = re.compile(r"replace_file\(|sqlite3\.connect\(|write_text\((json|to_json)")
    folders = ("agent", "app", "providers", "sdk", "session", "tools", "workspace")
    files = (file for folder in folders for file in (SOURCE / folder).rglob("*.py"))
    found = {str(file.relative_to(SOURCE)) for file in files if stores.search(file.read_text())}
    assert found - WRITE_NO_FORMAT <= set(WRITERS), "Add a sample, and a row to docs/formats.md"
    assert [pattern for pattern in WRITERS.values() if not stored(pattern)] == []


def test_every_file_in_a_format_of_sayso_s_own_carries_a_version():
    files = stored("samples/*/sayso/*")
    own = [
        p for p in files if not any(fnmatch(f"/{p.relative_to(SAMPLES)}", f) for f in NOT_SAYSOS)
    ]
    assert set(own) == {file for pattern in WRITERS.values() for file in stored(pattern)}
    assert [file for file in own if version_of(file) < 1] == []


def test_every_stored_event_has_a_sample():
    kinds = {kind for kind in vars(events).values() if isinstance(kind, type)}
    logged = {
        k for k in kinds if issubclass(k, events.Event) and not issubclass(k, events.LiveEvent)
    }
    sampled = {type(event) for log in stored("sessions/*.jsonl") for event in read_events(log)}
    assert logged - sampled == {events.Event}


def test_the_manual_names_every_file():
    page = (SOURCE / "docs/formats.md").read_text()
    assert [p for p in WRITERS.values() if not re.search(p.replace("*", r"\S+"), page)] == []


def make_newer(pattern, root):
    """Returns each such file with its bytes."""
    for path in (paths := stored(pattern, root)):
        if path.suffix == ".sqlite":
            with closing(sqlite3.connect(path)) as db:
                db.execute("PRAGMA user_version = 99")
        else:
            path.write_text(re.sub(r'(version"?[ :=]+)1', r"\g<1>99", path.read_text(), count=1))
    return {path: path.read_bytes() for path in paths}


CHANGES = {
    "work.jsonl": lambda project: Session.open(sessions_folder(project) / "work.jsonl", project),
    "config.toml": load_config,
    "grants.json": lambda project: GrantStore(project).add_rule("exec(ls)"),
    "keys.json": lambda _: open_vault().set("NEW", "another value"),
    "vault.json": lambda _: open_vault().set("NEW", "another value"),
    "jobs.sqlite": lambda project: JobStore(project_state(project)).change("j1", lambda _: None),
    "journal.json": lambda project: Applier(BlobStore(project), project_state(project)).recover(),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_newer_file_is_refused_and_left_alone(root, project, name):
    files = make_newer(name, root)
    with pytest.raises(SaysoError, match="newer sayso"):
        CHANGES[name](project)
    assert {path: path.read_bytes() for path in files} == files


def test_read_marks_are_read_back_and_newer_ones_left_alone(root):
    (root / "sayso/read.json").write_bytes((SAMPLES / "0.2/sayso/read.json").read_bytes())
    marks = ReadMarks().load()
    assert mark_for("/app/a.py", ["f", "x = 1\n"]) in marks
    files = make_newer("read.json", root)
    marks.set(["another"], read=True)
    with pytest.raises(SaysoError, match="newer sayso"):
        marks.save()
    assert {path: path.read_bytes() for path in files} == files


@pytest.mark.parametrize("name", ["record.json", "ledger.json", "stamps.json"])
def test_so_is_a_newer_draft(root, real, name):
    (id,) = [record.id for record in DraftStore(real).list() if record.backend == "copy"]
    files = make_newer(name, root)
    with pytest.raises(SaysoError, match="newer sayso"), DraftStore(real).open(id) as draft:
        draft.collect()
    assert {path: path.read_bytes() for path in files} == files
