"""Have this version of sayso write one of everything that it stores. It needs overlay drafts.

PYTHONPATH=tests python tests/formats/write_sample.py tests/formats/samples/NAME
"""

import os
import sys
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import anyio
import keyring
from keyring.backends import fail

from sayso.agent import events as e
from sayso.agent.log.session import Session
from sayso.agent.messages import Image, Reasoning, Reply, Text, ToolCall, ToolSpec, Usage
from sayso.app.config.files import change_config
from sayso.app.tui.presenters.recall import PromptHistory
from sayso.providers.local.store import write_receipt
from sayso.session import secrets
from sayso.session.grants import GrantStore
from sayso.session.project import open_workspace
from sayso.session.settings import Tools
from sayso.tools.mcp import run as mcp
from sayso.tools.mcp.run import Host
from sayso.tools.mcp.sdk.login import _Store
from sayso.tools.mcp.settings import Definition, ServerSettings
from sayso.tools.memory.kb import KnowledgeBase
from sayso.tools.memory.memory import Memory
from sayso.tools.schedules.job import Job, JobPermissions, RunRequest, Timing
from sayso.tools.schedules.store import JobStore
from sayso.tools.vault.store import open_vault
from sayso.workspace.cancel import CancelToken
from sayso.workspace.changeset import Change, Changeset, File, Folder, Link
from sayso.workspace.drafts import DraftStore, probe
from sayso.workspace.drafts.layer import remove_tree
from sayso.workspace.folders import config_file, sessions_folder, state_folder
from sayso.workspace.masking import Secret
from sayso.workspace.processes.command import Command
from support.harness import Harness, tool_call
from support.samples import pack

SPEC = ToolSpec("look", "Looks.", {"type": "object"})


def every_event(project):
    image, usage = Image("image/png", "iVBORw0KGgo="), Usage(100, 20, 60, 30)
    changes = Changeset.of([Change(f"{project}/x", Link("y"), Folder(0o755))])
    undone = e.ChangesApplied(changes, (), "undo", ("Ignored.",), "a" * 40, (1,), changes)
    blocks = (
        Reasoning("Hmm.", {"signature": "c2ln"}),
        Text("Looking.", {"id": "m1"}),
        ToolCall("c1", "look", {"at": "é"}, None, {"id": "f1"}),
    )
    return [
        e.AgentStarted("Be careful.", (SPEC,)),
        e.NoteAdded("It is Monday.", "date"),
        e.PromptSubmitted("Look at 中文 and \udcff.", (image,)),
        e.RetryScheduled("Overloaded.", 1.5, 1, 8),
        e.ReplyReceived(Reply(blocks, "anthropic", usage), "anthropic/sample", 0.25),
        e.CallStarted("c1", "look", {"at": "é"}),
        e.ApprovalRequested(("c1",), "Look"),
        e.ApprovalDecided(("c1",), True, "you", changes),
        e.ChangesApplied(changes, ("c1",)),
        e.TodosUpdated((e.Todo("Look", "done"),)),
        e.SubagentSpawned("main", "scout", "explore", False, agent="a1"),
        e.DraftNoted("0123abcd", "It waits.", agent="a1"),
        e.TurnEnded("limit", "Out of turns.", agent="a1"),
        e.ReportDelivered("a1"),
        e.CallFinished("c1", "Seen.", False, "seen", True, (image,), ((f"{project}/x", ""),)),
        e.FileAttached("x.txt", "text/plain", 3, f"{project}/x.txt"),
        e.NoticeRaised("Mind the gap.", "warning"),
        e.TurnEnded("finished", "", usage, 0.25),
        e.ChangesBegun(undone),
        undone,
        e.SummaryReceived(usage, "anthropic/sample", 0.01),
        e.HistoryCompacted("You looked.", "Looked.", 0, 500, 900, 100),
        e.PromptSubmitted("Never mind."),
        e.TurnEnded("interrupted"),
        e.ConversationRewound(1),
    ]


def write_sessions(real):
    project, home = real.project, state_folder()
    with closing(Session.open(sessions_folder(project) / "events.jsonl", project)) as session:
        for event in every_event(project):
            session.emit(event)
    places = {"project": real.state / "memory", "user": home / "memory"}
    memory = Memory(places, real.state / "memory-index.sqlite", real)
    kb = KnowledgeBase(home / "kb", home / "kb-index.sqlite", real)
    session = Session.open(sessions_folder(project) / "work.jsonl", project)
    with closing(Harness(project, session=session, tools=[memory.tool, kb.tool])) as harness:
        harness.agent.workspace = real
        harness.calls(
            tool_call("memory", action="put", key="tests", content="Run make.", tags=["build"]),
            tool_call("memory", action="put", key="tone", content="Be brief.", scope="user"),
            tool_call("memory", action="list"),
            tool_call("kb", action="store", topic="c", title="Make", content="Tabs matter."),
        )
        harness.calls(
            tool_call("edit_file", path="edited.txt", old_text="old", new_text="new"),
            tool_call("exec", command="chmod +x edited.txt; echo made > made.txt"),
        )
    remove_tree(harness.state)
    (home / "kb-index.sqlite").unlink()  # The same format as memory's.


def write_drafts(real):
    line = "echo drafted >> base.txt; rm gone.txt; rm -r folder; mkdir folder; echo 1 > folder/new"
    for backend in (probe(), probe(force_copy=True)):
        with DraftStore(real, lambda b=backend: b).create(backend.kind, session="work") as draft:
            draft.workspace.run(Command(line, real.project), len, len, CancelToken())
            draft.mark_reviewed(draft.collect())


def write_journal(real):
    """By dying in the middle of a change."""
    half, link = real.project / "half.txt", real.project / "link"
    edit = Change(str(half), real.tree.entry(half, real.blobs), File(real.blobs.put(b"1"), 0o644))
    if not (child := os.fork()):
        Path.symlink_to = lambda *_: os._exit(9)
        real.apply(Changeset.of([edit, Change(str(link), None, Link("half.txt"))]))
    os.waitpid(child, 0)


class Ring(fail.Keyring):
    def set_password(self, service, username, password):
        self.kept = password

    def get_password(self, service, username):
        return self.kept


def write_secrets(real):
    keyring.set_keyring(Ring())
    secrets.store_secret("key in a keyring", Secret("not-a-real-key"))
    keyring.set_keyring(fail.Keyring())
    secrets.store_secret("key in the file", Secret("not-a-real-key"))
    open_vault().set("SAMPLE", "not-a-real-value")
    host = Host(real.project, state_folder() / "mcp", real.scratch)
    login = _Store("https://example.com/mcp", host)
    anyio.run(login.compare_and_set, "tokens", None, "not-a-real-token", None)


def write_the_rest(real):
    settings = {"version": 1, "model": "openai/sample", "permissions": {"deny": ["exec(rm *)"]}}
    change_config(config_file(), lambda document: document.update(settings))
    GrantStore(real.project).add_rule("exec(make *)")
    GrantStore(real.project).trust(".sayso/config.toml", "0" * 64)
    for prompt in ("First.", "Two\nlines, é."):
        PromptHistory(real.project).add(prompt)
    jobs, mandate = JobStore(real.state), JobPermissions("edits", allow=("exec(make *)",))
    job = Job("j1", "nightly", "Build.", Timing("UTC", cron_expr="0 3 * * *"), mandate, 1e9)
    jobs.change("j1", lambda _: job)
    claim = jobs.claim(1e9)
    jobs.finish(claim, replace(claim.run, status="finished", ended=1e9 + 5, text="Built."))
    jobs.change("j1", lambda job: job.with_request(RunRequest(notes=("Hurry.",))))
    server = Definition("docs", ServerSettings(command="docs"), "the config")
    mcp.ToolCache(state_folder() / "mcp", "docs", server).write(mcp.CachedTools(("look",), (SPEC,)))
    (model := state_folder() / "local/models/me/tiny").mkdir(parents=True)
    (model / "tiny.gguf").write_bytes(b"GGUF")
    write_receipt(model, name="local/me/tiny", file="tiny.gguf")


def main(sample):
    os.umask(0o022)
    root = Path(tempfile.mkdtemp()).resolve()
    os.environ["SAYSO_HOME"] = str(root / "sayso")
    (root / "app/folder").mkdir(parents=True)
    for name in ("edited.txt", "half.txt", "base.txt", "gone.txt", "folder/old"):
        (root / "app" / name).write_bytes(b"old\r\n")
    sample.mkdir(parents=True)  # A sample is never written again.
    with open_workspace(root / "app", Tools()) as real:
        for write in (write_sessions, write_drafts, write_secrets, write_the_rest, write_journal):
            write(real)
    pack(root, sample)
    remove_tree(root)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
