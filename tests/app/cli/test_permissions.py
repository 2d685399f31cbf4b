"""`sayso permissions check`, and what it shows of the rules that `a` offers."""

import io
import json
import subprocess

import pytest

from sayso.agent.calls.toolbox import name_of
from sayso.agent.policy.rules import BUILT_IN
from sayso.app.cli import _subcommand_in
from sayso.app.cli.tool_list import open_registry
from support.sessions.undoing import GIT


@pytest.fixture
def check(cli, monkeypatch):
    """The answers to some commands. None of them is run."""

    def run(*commands, flags=(), cwd=None):
        lines = "".join(
            json.dumps({"command": c, "cwd": cwd and str(cwd)}) + "\n" for c in commands
        )
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(lines.encode())))
        ran = cli("permissions", "check", "--json", *flags, "-")
        assert ran.status == 0, ran.err
        return [json.loads(line) for line in ran.out.splitlines()]

    return run


def decisions(answers):
    return [answer["decision"] for answer in answers]


def test_it_says_what_would_happen_and_neither_runs_nor_stores(cli, project, home):
    ran = cli("permissions", "check", "touch made")
    assert ran.out == "You would be asked\n  Pressing a would allow exec(touch made)\n"
    ran = cli("permissions", "check", "--deny", "exec(touch *)", "--mode", "auto", "touch made")
    forbidden = "This command is forbidden by the deny rule exec(touch *)."
    assert ran.out == f"It would be refused: {forbidden}\n"
    assert not [*project.iterdir(), *home.iterdir()]


def test_it_says_why_a_rule_does_not_count(cli, project):
    (project / ".sayso").mkdir()
    (project / ".sayso/config.toml").write_text('permissions.allow = ["exec(make *)"]')
    ran = cli("permissions", "check", "--allow", "exec(make:*)", "make all")
    assert "Not in force: permissions.allow" in ran.err and "It covers nothing" in ran.err


def test_it_names_a_misspelt_tool_unless_a_server_or_a_plugin_may_have_it(cli, configure):
    def told(rule):
        return cli("permissions", "check", "--deny", rule, "ls").err

    assert "Did you mean exec?" in told("exce(rm *)")
    assert not told("Bash(rm *)") and not told("mcp__tracker__close")
    configure('tools.plugins = ["tickets.py"]')
    assert not told("ticket")


def test_every_tool_of_a_session_is_known_without_one(project):
    with open_registry(project) as registry:
        tools = *registry.everyday, *(tool for tool, _ in registry.on_demand)
        assert {*map(name_of, tools), *registry.missing} <= BUILT_IN


def test_it_reads_the_config_and_learns_only_when_asked(check, configure):
    configure('permissions.allow = ["exec(make test)"]')
    commands = "make test", "gh pr view 1", "gh pr view 2 --json url", "gh pr merge 2"
    assert decisions(check(*commands)) == ["allow", "ask", "ask", "ask"]
    assert decisions(check(*commands, flags=["--learn"])) == ["allow", "ask", "allow", "ask"]


def test_a_quoted_here_document_in_a_message_is_plain_text(check):
    line = 'git commit -m "$(cat <<{}\nSay `why`\nEOF\n)"'
    answers = check(*map(line.format, ["'EOF'", "EOF"]), flags=["--allow", "exec(git commit *)"])
    assert decisions(answers) == ["allow", "ask"]


@pytest.mark.parametrize("line", [b"ls", b"{}", b'{"command": 1}', b'{"command": "ls", "cwd": 1}'])
def test_a_bad_line_is_named(cli, monkeypatch, line):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"\r\n" + line)))
    ran = cli("permissions", "check", "--json", "-")
    assert ran.status == 2 and "Line 2" in ran.err


def test_a_prompt_may_still_begin_with_the_word():
    assert _subcommand_in(["permissions", "are", "broken"]) is None
    assert _subcommand_in(["permissions", "need", "a", "check"]) is None


@pytest.mark.parametrize("words", [(), ("list",), ("list", "--json")])
def test_the_word_without_a_sentence_gives_the_usage(words):
    assert _subcommand_in(["permissions", *words]) == "permissions"


@pytest.mark.parametrize(
    ("command", "rule"),
    [
        ("gh pr view 5 --json title", "gh pr view *"),
        ("gh run list -L 3", "gh run list *"),
        ("docker logs web", "docker logs *"),
        ("pnpm --filter api build", "pnpm --filter ?* build *"),
        ("mise run test unit", "mise run test *"),
        ("uv run python -m pytest -q", "uv run python -m pytest *"),
        # These stay exact.
        ("gh pr ready 5", "gh pr ready 5"),
        ("docker create list", "docker create list"),
        ("touch list", "touch list"),
        ("make status", "make status"),
        ("python status", "python status"),
        ("kubectl --namespace logs delete pod", "kubectl --namespace logs delete pod"),
        ("uv run status", "uv run status"),
        ("npm run deploy:prod", "npm run deploy:prod"),
    ],
)
def test_the_rule_that_is_offered(check, command, rule):
    assert check(command)[0]["rules"] == [f"exec({rule})"]


def test_no_rule_is_offered_for_a_deletion_of_something_named_like_a_report(check):
    assert check("gh repo delete list")[0]["rules"] == []


def test_the_rule_for_any_member_of_a_workspace_covers_no_other_subcommand(check):
    commands = [f"pnpm --filter {rest}" for rest in ("a build", "b build", "a publish build")]
    assert decisions(check(*commands, flags=["--learn"])) == ["ask", "allow", "ask"]


@pytest.mark.parametrize(
    ("command", "decision"),
    [
        ("sed -n '1,80p' ~/notes/a.md", "allow"),
        ("cd ~/notes && rg -n todo . | head", "allow"),
        ("git -C . log --oneline; git branch -a --contains HEAD; git config user.name", "allow"),
        ("command -v gh; printf '%s\\n' done; jq -r .name package.json", "allow"),
        ("cat ~/.ssh/id_rsa", "deny"),
        ("rg key ~", "ask"),
        ("find ~ -name '*'", "ask"),
        ("cat /dev/sda", "ask"),
        ("cd ~/notes && make", "ask"),
        ("git branch new --contains HEAD", "ask"),
        ("git branch --list -D main", "ask"),
        ("git config user.name me", "ask"),
        ("git -C ~/download status", "ask"),
        ("cd ~/download && git status", "ask"),
        ("git -C ~ diff .ssh/id_rsa /dev/null", "ask"),
        ("jq -n env", "ask"),
        ("printf -v PATH x", "ask"),
        ("date -s tomorrow", "ask"),
        ("sed -n '/a/w out' a", "ask"),
    ],
)
def test_read_only_reads_wherever_read_file_may(check, project, home, command, decision):
    setup = "git init -q . && git init -q ~/download && mkdir ~/notes ~/.ssh"
    subprocess.run(setup, shell=True, cwd=project, check=True)
    assert decisions(check(command, flags=["--allow", "@read-only"])) == [decision]


def test_git_may_be_asked_in_another_worktree_of_the_project(check, project, home):
    setup = f"git init -q; {GIT} commit -q --allow-empty -m one; git worktree add -q ~/other"
    subprocess.run(setup, shell=True, cwd=project, check=True)
    answers = check("git status", flags=["--allow", "@read-only"], cwd=home / "other")
    assert decisions(answers) == ["allow"]


def test_plan_mode_asks_about_a_command_that_only_reads(check):
    looking, writing = check("git log -3", "touch a", flags=["--mode", "plan"])
    assert (looking["decision"], looking["rules"]) == ("ask", ["@read-only"])
    assert writing["decision"] == "deny"


@pytest.mark.parametrize(
    ("form", "decision"),
    [
        ('"$(cat <<\'EOF\'\nFix `it` for $(them) (at last)\n\n"So"\nEOF\n)"', "allow"),
        ('"$(cat <<EOF\n$(touch a)\nEOF\n)"', "ask"),
        ("$(cat <<'EOF'\nsplit into words\nEOF\n)", "ask"),
        ("\"$(cat <<'EOF'\na\nEOF\ntouch a\ncat <<'EOF'\nb\nEOF\n)\"", "ask"),
        ('"$(cat <<\'EOF\'\n)"; touch a; "\nEOF\n)"', "ask"),
    ],
)
def test_a_quoted_here_document_is_plain_text(check, form, decision):
    answers = check(f"git commit -m {form}", flags=["--allow", "exec(git commit *)"])
    assert decisions(answers) == [decision]


def test_the_command_that_no_rule_covers_is_named(cli):
    ran = cli("permissions", "check", "--allow", "exec(git *)", "git status && rm a")
    assert ran.out == "You would be asked: No allow rule covers `rm a`.\n"
