"""Workers from request to review, with stand-ins for the programs."""

import json
from contextlib import ExitStack, closing

import psutil
import pytest

from sayso.agent.events import CallStarted, ChangesApplied, NoticeRaised
from sayso.agent.review.requests import Verdict
from sayso.tools.workers import worker
from sayso.tools.workers.programs import PROGRAMS, Access
from sayso.workspace.files.guard import DEFAULT_BLOCKED, PathGuard
from support.harness import APPROVE, REJECT, error_of, tool_call
from support.sessions.team import spawn
from support.sessions.workers import DraftingTeam
from support.waiting import until

EDIT = "echo new > f; replay edit"
NOTE = 'printf "%s\\n" "$@" >> args; cat >> args; replay edit'


@pytest.fixture
def make(project):
    with ExitStack() as stack:
        yield lambda *args, **more: stack.enter_context(
            closing(DraftingTeam(project, *args, **more))
        )


def call(team, name, **arguments):
    team.script([tool_call(name, **arguments)])
    team.turn()
    return team.results()[-1]


def work(team, agent="codex", task="Fix it."):
    return call(team, "code_with_agent", agent=agent, task=task)


def begin(team):
    team.script([tool_call("code_with_agent", agent="codex", task="Fix it.")])
    return team.begin()


@pytest.mark.parametrize(
    ("name", "backend", "cost"),
    [("claude", "auto", 0.0032), ("codex", "copy", None), ("kimi", "auto", 0)],
)
def test_it_asks_first_and_its_edit_comes_back_as_a_draft(make, project, name, backend, cost):
    team = make(backend)
    team.stand_in(name, EDIT)
    team.answers = [APPROVE, lambda _: REJECT if (project / "f").exists() else APPROVE]
    team.script([tool_call("code_with_agent", agent=name, task="Fix it.")])
    team.turn()
    start, review = team.asked
    detail = start.subject.detail
    assert all(word in detail for word in ("network", "own key", f"/.{name}", "Fix it."))
    assert detail.startswith("NOT CONFINED") == (backend == "copy")
    assert (review.asker, [diff.name for diff in review.subject]) == (name, ["f"])
    assert (project / "f").read_text() == "new\n" and not team.drafts.waiting()
    [result] = team.results()
    assert "Fixed the slice." in result.text and "kept the draft" in result.text
    assert team.member("a1").cost == cost and team.results("a1")
    assert not team.reports()


@pytest.mark.parametrize(
    ("options", "why"),
    [({}, "rejected"), ({"mode": "plan"}, "plan"), ({"deny": ["code_with_agent(codex)"]}, "deny")],
)
def test_nothing_starts_without_leave(make, options, why):
    team = make("copy", **options)
    team.answers = [REJECT, REJECT]
    jobs = [{"agent": name, "task": "Fix it."} for name in ("codex", "kimi")]
    assert why in error_of(work(team))
    assert why in error_of(call(team, "code_with_team", jobs=jobs))
    assert not team.subagents.states.members and not team.drafts.waiting()


def test_a_sub_agent_must_ask_too(make):
    team = make("copy")
    team.script([spawn("boss")], boss=[tool_call("code_with_agent", agent="kimi", task="x")])
    team.answers = [REJECT]
    team.turn()
    assert [(r.asker, r.title) for r in team.asked] == [("boss", "Start Kimi Code, NOT CONFINED")]
    assert list(team.subagents.states.members) == ["a1"]


@pytest.mark.parametrize(
    ("agent", "task", "why"),
    [
        ("aider", "x", "not installed"),
        ("kimi", " ", "empty"),
        ("kimi", "a\0", "NUL"),
        ("kimi", "é" * 25_001, "50,000"),
    ],
    ids=["program", "empty", "nul", "long"],
)
def test_a_bad_order_is_refused_before_anybody_is_asked(make, agent, task, why):
    team = make("copy")
    assert why in error_of(work(team, agent, task)) and not team.asked


@pytest.mark.parametrize("name", ["claude", "codex", "kimi"])
def test_the_task_stays_text(make, project, name):
    team, task = make("copy"), "--version $(touch a) `touch b`; 'touch' \"c\""
    team.stand_in(name, NOTE)
    work(team, name, task)
    before, found, _ = (project / "args").read_text().partition(task)
    assert found and before.endswith("report.\n\n")
    assert [path.name for path in project.iterdir()] == ["args"]


def test_it_gets_its_own_key_and_login_and_no_other(make, project, home, monkeypatch):
    secrets = [".codex/auth.json", ".claude/.credentials.json", ".claude.json", ".ssh/id"]
    for name in [*secrets, ".kimi-code/config.toml", ".codex/config.toml"]:
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text(f"{name}\n")
    keys = ["OPENAI_API_KEY", "MY_TOKEN", "ANTHROPIC_API_KEY", "GH_TOKEN", "AWS_SECRET_ACCESS_KEY"]
    for name in (*keys, "GITHUB_PAT", "DB_PASS", "GPG_PASSPHRASE", "MYSQL_PWD", "SSHPASS"):
        monkeypatch.setenv(name, "secret")
    team = make(limits={"worker_keys": {"codex": ["MY_TOKEN"]}})
    team.stand_in(
        "codex",
        f"(cd; cat {' '.join(secrets)} .kimi-code/*) > read; env | grep =secret$ | sort > keys\n"
        "cd; for f in .codex/auth.json .codex/config.toml .codex/hooks.json other\n"
        "do echo changed | tee $f > /dev/null; done; ln -sf ~/.ssh .codex/auth.json; replay edit",
    )
    work(team)
    assert "(OPENAI_API_KEY, MY_TOKEN)" in team.asked[0].subject.detail
    assert (project / "keys").read_text() == "MY_TOKEN=secret\nOPENAI_API_KEY=secret\n"
    assert (project / "read").read_text() == ".codex/auth.json\n"
    assert (home / ".codex/config.toml").read_text() == ".codex/config.toml\n"
    assert not (home / "other").exists()
    assert any("hooks.json appeared" in notice.text for notice in team.events(NoticeRaised))

    assert (home / ".codex/auth.json").is_symlink()
    team.stand_in("codex", "cat ~/.ssh/id ~/.codex/auth.json/id > read; replay edit")
    work(team)
    assert (project / "read").read_text() == ""


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("replay edit | head -5; printf '{\"ty'; exit 3", "exit 3"),
        ("replay edit | head -5", "before it had finished"),
        ("replay refused; exit 1", "No such model"),
        ("echo Welcome; sleep 600", "not one of its events: 'Welcome'"),
        ("head -c 99999 /dev/zero; sleep 600", "line of over"),
        ("sleep 600", "was silent"),
        ("exec >&- 2>&-; sleep 600", "was silent"),
        ("while echo; do sleep 0.1; done", "ran for"),
    ],
)
def test_a_failure_is_an_error_with_stderr_and_the_draft_waits(make, monkeypatch, script, why):
    monkeypatch.setattr(worker, "MAX_LINE_BYTES", 50_000)
    limit = {"was silent": "worker_silence", "ran for": "worker_timeout"}.get(why)
    team = make("copy", limits={limit: 1.5} if limit else {})
    team.stand_in("codex", f"echo $$ > ~/pid; echo new > f; seq 5000 >&2; {script}")
    error = error_of(work(team))
    assert why in error and "4999\n5000" in error and len(error) < 3000
    assert "wait in draft" in error and team.drafted() == [["f"]]
    assert not psutil.pid_exists(int((team.bin.parent / "pid").read_text()))
    assert len(team.results("a1")) == sum(e.agent == "a1" for e in team.events(CallStarted))


def test_what_it_leaves_running_is_ended(make, home):
    team = make("copy")
    team.stand_in("codex", "sleep 600 & echo $! > ~/pid; replay edit")
    assert "no changes" in work(team).text
    assert not psutil.pid_exists(int((home / "pid").read_text()))


def test_a_cancelled_worker_leaves_its_draft(make):
    team = make()
    team.stand_in("codex", "echo new > f; replay edit | head -5; sleep 600")
    turn = begin(team)
    until(lambda: team.member("a1").calls)
    team.subagents.cancel("a1")
    turn.result(30)
    assert "was cancelled" in team.results()[0].text and team.drafted() == [["f"]]


def test_feedback_goes_to_the_same_session_in_the_same_draft(make, project):
    team = make()
    team.stand_in("codex", NOTE)
    team.answers = [APPROVE, Verdict("reject", "Shorter.")]
    work(team)
    first, second = (project / "args").read_text().split("Fix it.")
    session = json.loads((team.bin / "codex-edit.jsonl").read_text().split("\n")[0])["thread_id"]
    assert "resume" not in first and f"resume\n{session}\n" in second and "Shorter." in second


@pytest.mark.parametrize("by_user", [True, False])
def test_a_message_is_its_next_task_and_a_models_asks_again(make, project, home, by_user):
    team = make("copy")
    team.stand_in("codex", f"until [ -e ~/go ]; do sleep 0.02; done; {NOTE}")
    turn = begin(team)
    until(lambda: team.subagents.is_running(team.member("a1")))
    team.subagents.send(team.agent, team.member("a1"), "And more.", by_user=by_user)
    (home / "go").touch()
    turn.result(30)
    assert "And more." in (project / "args").read_text()
    verbs = [request.title.split()[0] for request in team.asked]
    assert verbs == (["Start", "Keep"] if by_user else ["Start", "Go", "Keep"])


def test_a_value_of_the_vault_in_the_users_words_does_not_reach_it(make, home):
    team = make("copy")
    team.session.mask.add({"TOKEN": "hunter2-hunter2"})
    team.stand_in("codex", f"cat >> ~/given; {EDIT}")
    team.answers = [APPROVE, Verdict("reject", "Use hunter2-hunter2.")]
    work(team)
    assert "Use [vault:TOKEN]." in (home / "given").read_text()


def test_in_auto_mode_the_draft_waits_and_a_copy_still_warns(make, project):
    team = make("copy", mode="auto")
    team.stand_in("codex", f"echo real > {project}/g; {EDIT}")
    assert "wait in draft" in work(team).text and not team.asked
    assert team.events(NoticeRaised)[0].text.startswith("NOT CONFINED")
    assert team.drafted() == [["f"]]
    [escaped] = team.events(ChangesApplied)
    assert [change.path for change in escaped.changeset] == [str(project / "g")]


def test_a_team_works_at_once_each_in_its_own_draft(make, project, home):
    team = make("copy")
    for name, other in [("claude", "codex"), ("codex", "claude")]:
        meet = f"touch {name} ~/{name}; until [ -e ~/{other} ]; do sleep 0.02; done"
        team.stand_in(name, f"{meet}; replay edit")
    team.stand_in("kimi", "echo broken >&2; exit 1")
    jobs = [{"agent": name, "task": "Fix it."} for name in ("claude", "codex", "kimi")]
    result = call(team, "code_with_team", jobs=jobs)
    reviews = {r.asker: [diff.name for diff in r.subject] for r in team.asked[1:]}
    assert reviews == {"claude": ["claude"], "codex": ["codex"]}
    assert result.trouble and not result.is_error and "broken" in result.text
    assert sorted(path.name for path in project.iterdir()) == ["claude", "codex"]


def test_a_team_that_has_no_room_does_not_start(make):
    team = make("copy", limits={"max_running": 1})
    jobs = [{"agent": "codex", "task": "x"}] * 2
    assert "max_running" in error_of(call(team, "code_with_team", jobs=jobs)) and not team.asked


def test_a_parent_in_a_draft_lends_it(make, project):
    team = make()
    team.stand_in("codex", EDIT)
    with team.drafts.create("mine", None) as draft:
        team.agent.workspace = draft.workspace
        assert "made in yours" in work(team).text
    assert len(team.asked) == 1 and team.drafted() == [["f"]] and not (project / "f").exists()


def test_each_programs_login_is_blocked_and_uncovered_only_for_it(project):
    guard = PathGuard(project, block_paths=DEFAULT_BLOCKED)
    logins = [path for p in PROGRAMS for path in Access(p, p.name, ()).grants().uncovered]
    assert len(set(logins)) == 4 and all(map(guard.block, logins))
