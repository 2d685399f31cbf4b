"""Every later version must read what earlier versions wrote, and find the same in it."""

import json
import shutil
import sys
from contextlib import closing
from pathlib import Path

import anyio
import pytest

from sayso.agent import events
from sayso.agent.conversation.history import History, without_rewound
from sayso.agent.log.session import Session, event_line, read_events
from sayso.agent.review.undo import plan_undo
from sayso.app.config.load import load_config
from sayso.app.tui.presenters.recall import PromptHistory
from sayso.providers.local.store import inventory
from sayso.session import secrets
from sayso.session.grants import GrantStore
from sayso.session.stored import stored_sessions
from sayso.tools.mcp import run as mcp
from sayso.tools.mcp.run import Host
from sayso.tools.memory.index import Index
from sayso.tools.memory.kb import KnowledgeBase
from sayso.tools.memory.memory import Memory
from sayso.tools.schedules.store import JobStore
from sayso.tools.vault.store import open_vault
from sayso.workspace.blobs import BlobStore, blob_id
from sayso.workspace.cancel import CancelToken
from sayso.workspace.changeset import File, Folder
from sayso.workspace.checkpoints import manifest
from sayso.workspace.drafts import DraftStore, probe
from sayso.workspace.errors import SaysoError
from sayso.workspace.folders import project_state, sessions_folder, state_folder
from support.harness import Harness
from support.programs import missing

SINCE = Path(__file__).with_name("samples") / "0.2/sayso"
"""What 0.2 added."""


def holds(read, stored):
    """Whether all that was stored is still there. Fields may have been added."""
    if isinstance(stored, dict):
        return all(key in read and holds(read[key], stored[key]) for key in stored)
    if isinstance(stored, list):
        return len(read) == len(stored) and all(map(holds, read, stored))
    return read == stored


@pytest.mark.parametrize(
    "name", ["events", "work", *(log.stem for log in sorted(SINCE.glob("sessions/app/*.jsonl")))]
)
def test_a_log_loses_no_field(project, name):
    shutil.copytree(SINCE / "sessions/app", sessions_folder(project), dirs_exist_ok=True)
    path = sessions_folder(project) / f"{name}.jsonl"
    for line, event in zip(path.read_text().splitlines()[1:], read_events(path), strict=True):
        assert event and holds(json.loads(event_line(event)), json.loads(line)), line


def test_a_log_gives_its_title_and_the_model_s_history(project):
    titles = {session.id: session.title for session in stored_sessions(project)}
    assert titles == {"events": "Look at 中文 and \udcff.", "work": "Go."}
    logged = without_rewound(read_events(sessions_folder(project) / "events.jsonl"))
    history = History(event for event in logged if event.agent == events.MAIN)
    assert history.start.system == "Be careful."
    assert "You looked." in history.messages()[0].text
    assert "Never mind." not in str(history.messages())


def test_a_session_goes_on_and_its_last_turn_can_be_undone(project, real):
    session = Session.open(sessions_folder(project) / "work.jsonl", project)
    with closing(Harness(project, session=session)) as harness:
        real.apply(plan_undo(session.events, project, real.blobs).changeset)
        assert harness.turn("Again.").outcome == "finished"
    assert "echo made > made.txt" in str(harness.model.requests[0].messages)
    edited = project / "edited.txt"
    assert (edited.read_bytes(), edited.stat().st_mode & 0o777) == (b"old\r\n", 0o644)
    assert not (project / "made.txt").exists()


def test_a_journal_is_rolled_back(project, request):
    assert (project / "half.txt").read_bytes() == b"1"
    request.getfixturevalue("real")
    assert (project / "half.txt").read_bytes() == b"old\r\n"


def test_a_manifest_names_blobs_that_can_be_read(project):
    state = project_state(project)
    found = manifest.load(next(state.glob("manifest-*")))
    assert found.epoch == (state / "objects/epoch").read_text()
    top = found.listings[f"{project}/"].found
    assert (top["folder"], top["base.txt"]) == (Folder(0o755), File(blob_id(b"old\r\n"), 0o644))
    assert set(map(BlobStore(state / "objects").get, found.blobs())) == {b"old\r\n", b"new\r\n"}


@pytest.mark.parametrize("kind", ["copy", "overlay"])
def test_a_draft_can_be_kept(kind, marks, project, real):
    store = DraftStore(real)
    (record,) = [record for record in store.list() if record.title == kind]
    assert (record.backend, record.session, record.reviewed) == (kind, "work", 1)
    assert [ran.status for ran in record.commands] == [0]
    with store.open(record.id) as draft:
        outcome = draft.collect()
    assert not outcome.since_review
    real.apply(outcome.changeset)
    assert (project / "base.txt").read_bytes() == b"old\r\ndrafted\n"
    assert [path.name for path in (project / "folder").iterdir()] == ["new"]
    assert not (project / "gone.txt").exists()


def test_a_draft_s_git_changes_are_read_back(project, real):
    store = DraftStore(real)
    (record,) = [record for record in store.list() if record.title == "copy"]
    (sample,) = Path(__file__).parent.glob("samples/0.2/**/git.json")
    (real.state / "drafts" / record.id / "git.json").write_bytes(sample.read_bytes())
    with store.open(record.id) as draft:
        # The sample's project is no repository, so they are named as lost, not passed over.
        assert "in git cannot be kept" in draft.collect().repository.error


@pytest.fixture
def marks(request):
    if "overlay" not in request.node.name:
        return False
    if sys.platform != "linux":
        pytest.skip("overlays need Linux")
    return probe().confines or missing(probe().why)


def test_the_config_and_the_grants(project):
    settings, grants = load_config(project).settings, GrantStore(project).read()
    assert (settings.model, settings.permissions.deny) == ("openai/sample", ["exec(rm *)"])
    assert (grants.allow, grants.trusted) == (
        ("exec(make *)",),
        ((".sayso/config.toml", "0" * 64),),
    )


def test_keys_and_the_vault(root):
    assert secrets.read_secret("key in the file").reveal() == "not-a-real-key"
    with pytest.raises(SaysoError, match="is in the system's keyring"):
        secrets.read_secret("key in a keyring")
    assert open_vault().values() == {"SAMPLE": "not-a-real-value"}


def test_an_mcp_login(root):
    from sayso.tools.mcp.sdk.login import _Store

    login = _Store("https://example.com/mcp", Host(root, root, root))
    assert anyio.run(login.get, "tokens") == "not-a-real-token"


def test_what_an_mcp_server_offered(root, monkeypatch):
    # Its name is a digest of the server's settings, which a later version may add to.
    monkeypatch.setattr(mcp.ToolCache, "_path", lambda _: next(root.glob("sayso/mcp/*.json")))
    found = mcp.ToolCache(root, "docs", None).read()
    assert (found.names, found.pinned[0].description) == (("look",), "Looks.")


def test_memory_its_index_and_the_knowledge_base(project, real):
    home = state_folder()
    places = {"project": real.state / "memory", "user": home / "memory"}
    with (
        closing(Memory(places, real.state / "memory-index.sqlite", real)) as memory,
        closing(KnowledgeBase(home / "kb", home / "kb-index.sqlite", real)) as kb,
        closing(Harness(project, tools=[memory.tool, kb.tool])) as harness,
    ):
        found = harness.call("memory", action="search", query="build")
        assert found.text == "tests [build]: Run make."
        assert harness.call("memory", action="get", key="tone").text == "Be brief."
        assert harness.call("kb", action="read", path="c/make").text == "Make\nTabs matter."


def test_jobs_and_their_runs(project):
    store = JobStore(project_state(project))
    (job,), (run,) = store.jobs(), store.runs("nightly", 5)
    assert (job.message, job.timing.cron_expr, job.due) == ("Build.", "0 3 * * *", 1_000_004_400)
    assert (job.mandate.mode, job.mandate.allow) == ("edits", ("exec(make *)",))
    assert (job.wish.notes, run.status, run.text) == (("Hurry.",), "finished", "Built.")


def test_the_prompt_history(project):
    assert PromptHistory(project).read() == ["First.", "Two\nlines, é."]


def test_pastes_a_run_by_hand_and_the_second_index(project):
    state = project_state(project)
    shutil.copytree(SINCE / "projects/PROJECT", state, dirs_exist_ok=True)
    history = PromptHistory(project)
    assert [text.removeprefix("Why? ") for text in history.read()] == [*history.pastes]
    assert [run.by_hand for run in JobStore(state).runs("nightly", 5)] == [True]
    with closing(Index(state / "memory-index.sqlite", {"project": state / "memory"})) as index:
        index.refresh(CancelToken())
        assert [entry.name for entry in index.search("build", 5)] == ["tests.md"]


def test_a_local_model_s_receipt(root):
    (model,) = inventory(state_folder() / "local").models
    assert (model.name, model.file.name, model.size) == ("local/me/tiny", "tiny.gguf", 4)
