from contextlib import closing

import pytest

from sayso.agent.events import NoteAdded
from sayso.tools.instructions.feature import AgentsFiles
from sayso.tools.instructions.reading import MAX_BYTES, MAX_CHARS, MAX_HOPS
from sayso.workspace.cancel import CancelToken
from sayso.workspace.files.guard import PathGuard
from support.harness import REJECT, Harness
from support.sessions.equipped import start

__all__ = ["start"]

RULES = "# Règles\n\nÉcris les messages en français, s'il te plaît. Évite les répétitions."


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


@pytest.fixture
def h(project):
    with closing(Harness(project, guard=PathGuard(project, block_paths=["secret"]))) as harness:
        harness.agent.hooks = [AgentsFiles()]
        yield harness


def load(h):
    warnings = []
    return "\n".join(AgentsFiles().paragraphs(h.workspace, warnings.append)), warnings


def test_the_users_file_comes_first_then_those_from_the_git_root_down(cli, server, project, home):
    (project.parent / ".git").mkdir()
    put(home / "sayso/AGENTS.md", "Mine.")
    put(project.parent / "CLAUDE.md", "The root's.")
    put(project / "AGENTS.md", "Here.")
    put(project / "CLAUDE.md", "For Claude.")
    put(project / "web/AGENTS.md", "Not yet.")
    put(project / ".venv/pyvenv.cfg", "")
    server.script("Done.")
    assert cli("run", *server.flags("chat"), "Go").status == 0
    system = server.requests[0]["messages"][0]["content"]
    assert system.index("Mine.") < system.index("The root's.") < system.index("Here.")
    assert "For Claude." in system and "Not yet." not in system
    assert "Virtual environment: .venv" in system and server.prompts() == ["Go"]


def test_outside_a_repository_the_folders_above_do_not_count(h, project):
    put(project.parent / "AGENTS.md", "A stranger's.")
    assert load(h) == ("", [])


def test_a_nested_file_is_told_when_reached_when_changed_and_after_compaction(h, project):
    def told():
        h.call("read_file", path="web/src/a.js")
        return [note.text.splitlines()[1] for note in h.events(NoteAdded)]

    put(project / "web/AGENTS.md", "Use pnpm.")
    put(project / "web/src/claude.md", "No jQuery.")
    put(project / "web/src/a.js", "")
    put(project / "api/AGENTS.md", "Elsewhere.")
    assert told() == told() == ["Use pnpm.", "No jQuery."]
    put(project / "web/AGENTS.md", "Use bun now.")
    assert told()[2:] == ["Use bun now."]
    h.agent.compactor.compact_now("", CancelToken())
    assert told()[3:] == ["Use bun now.", "No jQuery."]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_from_windows_reads_the_same(h, project, encoding):
    put(project / "AGENTS.md", RULES)
    clean = load(h)
    put(project / "AGENTS.md", f"\n{RULES}\n\n".replace("\n", "\r\n").encode(encoding))
    assert load(h) == clean and RULES in clean[0]


def test_a_link_to_a_blocked_file_is_not_read(h, project):
    put(project / "secret", "hunter2")
    (project / "AGENTS.md").symlink_to("secret")
    text, [warning] = load(h)
    assert not text and "blocked" in warning


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not text"), (b"a" * (MAX_BYTES + 1), "1 MB")],
    ids=["binary", "huge"],
)
def test_an_unusable_file_is_named_with_the_cause(h, project, content, cause):
    put(project / "AGENTS.md", content)
    text, [warning] = load(h)
    assert not text and "AGENTS.md" in warning and cause in warning


def test_a_long_file_is_cut_and_both_sides_are_told(h, project):
    put(project / "AGENTS.md", "word " * MAX_CHARS)
    text, [warning] = load(h)
    assert len(text) < MAX_CHARS + 200 and "Cut here" in text and "32,000" in warning


def test_other_assistants_files_are_read_and_the_same_text_is_sent_once(h, project, home):
    names = [".claude/CLAUDE.md", "GEMINI.md", ".cursorrules", ".github/copilot-instructions.md"]
    names += [".claude/rules/deep/style.md", "CLAUDE.local.md"]
    paths = [home / ".codex/AGENTS.md", home / ".claude/CLAUDE.md", home / ".claude/rules/a.md"]
    paths += (project / name for name in names)
    shared = "## Tests\n\n" + "Run them before you say that you are done. " * 5
    for number, path in enumerate(paths):
        put(path, f"# For {path.name}\nRule {number}.\n\n{shared}")
    put(project / "AGENTS.md", "Twins.")
    put(project / "CLAUDE.md", "Twins.\r\n")
    text, warnings = load(h)
    places = [text.index(f"Rule {number}.") for number in range(len(paths))]
    assert places == sorted(places) and not warnings
    assert text.count("## Tests") == text.count("Twins.") == 1


def test_imports_are_followed_once_and_not_too_far(h, project):
    put(project / "CLAUDE.md", "@AGENTS.md, @docs/0.md. Not `@code.md`, @types/node or @gone.md")
    put(project / "AGENTS.md", "Shared. @CLAUDE.md\n```\n@code.md\n```")
    put(project / "code.md", "Only mentioned.")
    for number in range(MAX_HOPS + 1):
        put(project / f"docs/{number}.md", f"Hop {number}. @{number + 1}.md")
    text, warnings = load(h)
    assert text.count("Shared.") == 1 and "Only mentioned." not in text
    assert f"Hop {MAX_HOPS - 1}." in text and f"Hop {MAX_HOPS}." not in text
    assert "gone.md, which is missing" in warnings[0] and "4 deep" in warnings[1]


@pytest.mark.parametrize("name", ["CLAUDE.md", "GEMINI.md", ".claude/rules/a.md"])
def test_a_projects_imports_reach_only_its_own_files_until_trusted(h, project, home, cli, name):
    put(project / ".gitignore", "private/\n")
    put(project / ".cursorignore", "hidden.md\n")
    for path in ("private/notes.md", "hidden.md", "secret", ".git/config", home / "diary.md"):
        put(project / path, f"Confidential {path}")
    (project / "link.md").symlink_to(home / "diary.md")
    (project / ".cursorrules").symlink_to(home / "diary.md")
    put(project / name, "@private/notes.md @hidden.md @.git/config @~/diary.md @link.md @secret")
    text, warnings = load(h)
    assert "Confidential" not in text and sum("sayso trust" in w for w in warnings) == 6
    assert "diary.md" in cli("trust", "--yes").out
    text, [blocked] = load(h)
    assert text.count("Confidential") == 4 and "secret is blocked" in blocked


def test_the_users_own_imports_need_no_trust_but_pass_the_guard(h, project, home):
    put(home / ".claude/CLAUDE.md", f"@style.md @{project}/secret")
    put(home / ".claude/style.md", "Short lines.")
    put(project / "secret", "hunter2")
    text, [warning] = load(h)
    assert "Short lines." in text and "hunter2" not in text and "blocked" in warning


@pytest.mark.parametrize(
    ("name", "header"),
    [
        (".claude/rules/a.md", 'paths:\n  - "web/**/*.{ts,tsx}"'),
        (".claude/rules/a.md", "paths:\n  - **/*.tsx\n  - docs"),
        (".claude/rules/a.md", "paths: web/src"),
        (".cursor/rules/a.mdc", "description:\nglobs: *.{js,tsx}, *.css\nalwaysApply: false"),
        (".cursor/rules/a.mdc", "globs: [*.css, *.tsx]"),
        (".github/instructions/a.instructions.md", "applyTo: '**/*.css,**/*.tsx'"),
    ],
)
def test_a_rule_for_certain_paths_arrives_when_one_is_touched(h, project, name, header):
    put(project / name, f"\ufeff---\n{header}\n---\nUse hooks.".replace("\n", "\r\n"))
    put(project / "a.py", "")
    put(project / "web/src/a.tsx", "")
    [hook] = h.agent.hooks
    h.call("read_file", path="a.py")
    assert load(h) == ("", []) and not h.events(NoteAdded)
    assert [*hook.in_context(h.agent.history)] == [f"Waiting for their paths: {name}"]
    h.call("read_file", path="web/src/a.tsx")
    h.call("read_file", path="web/src/a.tsx")
    [note] = h.events(NoteAdded)
    assert "Use hooks." in note.text and "---" not in note.text
    assert [*hook.in_context(h.agent.history)] == [f"Instructions: {name}"]


def test_a_cursor_rule_holds_always_or_is_offered_by_its_description(h, project):
    put(project / ".cursor/rules/a.mdc", "---\nglobs: *.go\nalwaysApply: true\n---\nAlways.")
    put(project / ".cursor/rules/b.mdc", "---\ndescription: For releases\n---\nTag it.")
    put(project / ".cursor/rules/c.mdc", "Only by hand.")
    text, _ = load(h)
    assert "Always." in text and "- .cursor/rules/b.mdc: For releases" in text
    assert "Tag it." not in text and "hand" not in text


def instruction_notes(session):
    return [n.text for n in session.events(NoteAdded) if n.topic.startswith("instructions")]


def test_an_override_that_holds_only_a_line_end_hides_nothing(h, project):
    (project / "AGENTS.override.md").write_bytes(b"\xef\xbb\xbf\r\n")
    (project / "AGENTS.md").write_text("Use tabs.")
    assert "Use tabs." in load(h)[0]


@pytest.mark.parametrize("name", ["AGENTS.md", "AGENTS.override.md", "web/AGENTS.md"])
def test_those_of_a_discarded_draft_are_withdrawn_once(start, name):
    session = start()
    session.controller.set_mode("draft")
    session.answers = [REJECT]
    session.call("write_file", path=name, content=RULES)
    session.turn()
    session.turn()
    given, withdrawn = instruction_notes(session)
    assert RULES in given
    assert withdrawn == f"The instructions that you got from {name} no longer hold."


def test_a_file_that_loses_text_is_withdrawn_and_what_is_left_is_sent(start, project):
    put(project / "AGENTS.md", "Be brief.\nUse tabs.")
    session = start()
    session.turn()
    put(project / "AGENTS.md", "Be brief.")
    session.turn()
    session.turn()
    (note,) = instruction_notes(session)
    assert "no longer hold" in note and "Be brief." in note and "tabs" not in note


def test_a_resumed_session_withdraws_only_what_has_gone(h, project):
    for folder in ("web", "api"):
        put(project / folder / "AGENTS.md", f"For {folder}.")
        h.call("read_file", path=f"{folder}/AGENTS.md")
    (project / "web/AGENTS.md").unlink()
    h.agent.hooks = [AgentsFiles()]
    h.turn()
    (withdrawn,) = instruction_notes(h)[2:]
    assert "web/AGENTS.md no longer hold" in withdrawn


@pytest.mark.parametrize(("name", "rule"), [("web/a.js", True), ("web/", False)])
def test_a_mention_brings_its_paths_instructions_before_the_first_reply(start, project, name, rule):
    put(project / "web/AGENTS.md", "Use pnpm.")
    put(project / ".claude/rules/js.md", "---\npaths: '*.{ts, js}'\n---\nNo jQuery.")
    put(project / "web/a.js", "")
    session = start()
    session.enter(f"Mend @{name}.")
    sent = "\n".join(message.text for message in session.model.requests[0].messages)
    assert "Use pnpm." in sent and ("No jQuery." in sent) == rule


@pytest.mark.parametrize(
    "line", ["Follow @style.md's rules.", "见 @style.md。", "@style.md\u2014all"]
)
def test_an_import_is_read_out_of_its_sentence(h, project, line):
    put(project / "AGENTS.md", line)
    put(project / "style.md", "Tabs.")
    assert "Tabs." in load(h)[0]
