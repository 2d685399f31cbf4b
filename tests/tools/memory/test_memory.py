import pytest

from sayso.agent.review.undo import plan_undo
from sayso.tools.memory import index, memory
from sayso.tools.vault.store import open_vault
from sayso.workspace.cancel import CancelToken
from sayso.workspace.folders import project_state, state_folder
from support.harness import REJECT, error_of, tool_call
from support.waiting import until


@pytest.fixture
def folder(project):
    (folder := project_state(project) / "memory").mkdir(parents=True)
    return folder


def put(session, key="tests", content="Run the tests with tox.", **more):
    return session.call("memory", action="put", key=key, content=content, **more)


def search(session, query):
    return session.call("memory", action="search", query=query).text


def test_a_fact_is_reviewed_and_then_found_in_the_next_session(start, folder):
    first = start()
    assert "notes" not in first.agent.system
    assert not put(first, tags=["CI"]).is_error
    (request,) = first.asked
    assert (request.title, request.warnings) == ("Remember “tests” for this project", ())
    assert [diff.name for diff in request.subject] == ["memory/tests.md"]
    assert request.rules == ("memory(project)",)
    second = start()
    assert "- tests: Run the tests with tox." in second.agent.system
    assert search(second, "how is testing run?") == "tests [ci]: Run the tests with tox."
    assert second.call("memory", action="get", key="Tests").text.endswith("with tox.")
    assert not second.asked


def test_only_the_users_memory_reaches_another_project(start, tmp_path):
    first = start()
    put(first), put(first, "style", "Likes short answers.", scope="user")
    (other := tmp_path.resolve() / "other").mkdir()
    listed = start(other).call("memory", action="list").text
    assert listed == "style (user): Likes short answers."


@pytest.mark.parametrize(
    ("mode", "scope", "asks", "stored"),
    [
        ("ask", "project", True, False),
        ("plan", "project", False, False),
        ("edits", "project", False, True),
        ("edits", "user", True, False),
        ("auto", "user", False, True),
        ("draft", "project", True, False),
    ],
)
def test_writes_follow_the_mode(start, mode, scope, asks, stored):
    session = start(mode=mode)
    session.answers = [REJECT]
    assert put(session, scope=scope).is_error != stored
    assert any(request.title.startswith("Remember") for request in session.asked) == asks
    assert bool([*state_folder().rglob("tests.md")]) == stored


def test_a_deny_rule_holds_and_other_tools_stay_out_of_the_store(start, folder):
    session = start(mode="auto", permissions={"deny": ["memory(user)"]})
    assert "deny rule" in error_of(put(session, scope="user"))
    assert "blocked" in error_of(session.call("write_file", path=f"{folder}/a.md", content="x"))


@pytest.mark.parametrize("mode", ["ask", "draft"])
def test_undo_takes_a_memory_back(start, folder, project, mode):
    session = start(mode=mode)
    put(session)
    assert (folder / "tests.md").read_text() == "Run the tests with tox.\n"
    plan = plan_undo(session.session.events, project, session.runtime.workspace.blobs)
    session.runtime.reverter(CancelToken()).carry_out(plan)
    assert search(session, "tox") == "Nothing matches."


def test_bad_input_is_refused_and_nothing_is_stored(start, folder, monkeypatch):
    session = start(mode="auto")
    keys = ["", "../keys", "/tmp/a", ".hidden", "a/b", "a\0", "x" * 81]
    wrong = [{"key": key} for key in keys] + [{"content": c} for c in (" ", "x" * 20_000, "a\0")]
    wrong += [{"tags": ["a\nb"]}, {"tags": [f"t{n}" for n in range(17)]}]
    for arguments in wrong:
        assert put(session, **arguments).is_error, arguments
    assert not [*folder.iterdir()]
    monkeypatch.setattr(memory, "MAX_ENTRIES", 1)
    put(session)
    assert "full" in error_of(put(session, "second"))
    assert not put(session, content="Use nox.").is_error


def test_a_link_does_not_lead_out_of_the_store(start, folder, tmp_path):
    (outside := tmp_path / "outside.md").write_text("private")
    (folder / "tests.md").symlink_to(outside)
    session = start(mode="auto")
    assert put(session).is_error and search(session, "private") == "Nothing matches."
    assert outside.read_text() == "private"


def test_any_query_is_just_words_and_the_best_match_is_first(start):
    session = start(mode="auto")
    put(session, "other", "We deploy rarely. Lunch is at the café, near the river.")
    put(session, "deploy", "Deploy to staging first."), put(session, "zh", "数据库使用中文排序")
    for query in ('"deploy', "deploy* NOT (", "body:deploy AND", "-deploy ^", "NEAR(deploying"):
        assert search(session, query).count("\n") == 1, query
    assert search(session, "deploy").startswith("deploy:")
    assert search(session, "CAFE").startswith("other:")
    assert search(session, "中文").startswith("zh:")
    assert search(session, "*") == "Nothing matches."


def test_hand_edits_are_noticed_and_the_index_is_disposable(start, folder):
    session = start(mode="auto")
    put(session)
    (folder / "tests.md").write_text("Run the tests with nox.\n")
    (folder / "My Notes.MD").write_bytes("---\r\nTags: a, b\r\n---\r\nSeñor\r\n".encode("utf-16"))
    (folder / "torn.md").write_text("---\ntags: [a]\n")
    assert "with nox" in search(session, "nox") and "torn.md: Its front" in search(session, "x")
    put(session, "my notes", "Señora")
    assert (folder / "My Notes.MD").read_bytes().decode("utf-16").endswith("---\r\nSeñora\r\n")
    session.close()
    (folder.parent / "memory-index.sqlite").write_bytes(b"damaged" * 100)
    assert search(start(), "senora").startswith("My Notes [a, b]: Señora")


def test_a_large_store_hears_of_an_edit_in_place(start, folder, monkeypatch):
    monkeypatch.setattr(index, "WATCH_FROM", 0)
    session = start(mode="auto")
    put(session), search(session, "tox"), search(session, "tox")
    (folder / "tests.md").write_text("Run the tests with nox.\n")
    until(lambda: "with nox" in search(session, "nox"))
    put(session, content="Use pytest.")
    assert "pytest" in search(session, "pytest")


def test_the_log_grows_and_an_entry_can_be_deleted(start, folder):
    session = start(mode="auto")
    session.calls(*(tool_call("memory", action="append_daily", content=c) for c in ("One", "Two")))
    lines = [line for log in sorted(folder.glob("daily/*")) for line in log.read_text().split("\n")]
    assert [line[8:] for line in lines if line] == ["One", "Two"]
    put(session, content="---\nA rule first.")
    assert session.call("memory", action="get", key="tests").text == "---\nA rule first."
    session.call("memory", action="delete", key="tests")
    assert "Nothing is stored" in error_of(session.call("memory", action="get", key="tests"))


def test_a_common_word_orders_what_a_rare_one_finds_and_still_finds_the_rest(
    start, folder, monkeypatch
):
    monkeypatch.setattr(index, "COMMON_FROM", 3)
    texts = ["heron pond", "heron deploy", *["deploy it"] * 4, *["other text"] * 8]
    for number, text in enumerate(texts):
        (folder / f"n{number}.md").write_text(text)
    lines = search(start(), "deploy heron").splitlines()
    assert [line.partition(": ")[2] for line in lines[:3]] == [texts[1], texts[0], texts[2]]


def test_a_search_ignores_case_and_accents_in_any_alphabet(start):
    session = start(mode="auto")
    put(session, content="Straße, Ελληνικά, ёлка, 한국어, がく")
    for query in ("STRASSE", "straße", "ελληνικα", "Елка", "한국", "がく"):
        assert search(session, query).startswith("tests:"), query
    assert search(session, "かく") == "Nothing matches."


def test_a_note_that_is_written_back_keeps_the_vaults_value(start, folder):
    open_vault().set("TOKEN", "hunter2-hunter2")
    (folder / "tests.md").write_text("Log in with hunter2-hunter2.\n")
    session = start(mode="auto")
    assert not put(session, content="Log in with [vault:TOKEN], twice.").is_error
    assert (folder / "tests.md").read_text() == "Log in with hunter2-hunter2, twice.\n"
    put(session, "other", "Use [vault:TOKEN].")
    assert (folder / "other.md").read_text() == "Use [vault:TOKEN].\n"
