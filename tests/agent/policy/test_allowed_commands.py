import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.agent.policy import Policy
from sayso.workspace.files.guard import PathGuard
from sayso.workspace.processes.command import Command

RULES = ["exec(git status*)", "exec(echo *)", "exec(cd *)", "exec(cat *)", "exec(rm build/*)"]


@pytest.mark.parametrize(
    "line",
    [
        "git status",
        "git  'status' -s",
        "echo",
        "echo 'a && b'",
        "echo a && echo b",
        "echo a; (echo b | cat) || { echo c; } # touch m",
        "git status 2>&1 >/dev/null",
        "git status \\\n  -s",
        'echo "now: $(git status)" $USER',
        "cat <<'E'\n$(touch m)\nE",
        "cat < a.txt",
        "cd src && cat *.py",
        "rm build/a.o",
        "cat .git/config",
    ],
)
def test_covered_lines_run_unasked(judge, line):
    assert judge(line, allow=RULES).kind == "allow"


@pytest.mark.parametrize(
    "line",
    [
        *(f"git status{joint}touch m" for joint in (" && ", "; ", " | ", "\n", " & ", "\n\\")),
        "git status $(touch m)",
        "git status `touch m`",
        "git status <(touch m)",
        "echo ${x#$(touch m)}",
        "echo ${x:=a}",
        "echo $((x))",
        "echo a\r#;touch m",
        "echo \\ #;touch m",
        "cat <<E\n`touch m`\nE",
        "cat <<E\n E\necho '$(touch m)'\nE",
        "git status > m",
        "git status >& m",
        "git status <> m",
        "> m",
        "echo a > $F",
        "echo {PATH}>/dev/null",
        "cat < /etc/passwd",
        "cat $F",
        "PAGER=x git status",
        "PATH=.; git status",
        "git() { echo; }; git status",
        "./git status",
        "git 'status x'y; git stash",
        "sudo git status",
        "cd .. && git status",
        "cd - && git status",
        "rm build/a src/a.py",
        "rm build/../a.txt",
        "rm build/{a,../a.txt}",
        "echo 'a",
    ],
)
def test_anything_more_asks(judge, line):
    assert judge(line, allow=RULES).kind == "ask"


def test_the_verdict_names_the_rules(judge):
    assert judge("echo; git status; echo", allow=RULES).reason == "exec(echo *), exec(git status*)"


def test_a_glob_that_may_become_an_option_asks(judge, project):
    assert judge("cat *.txt", allow=RULES).kind == "allow"
    assert judge("touch ./-v.txt; cat *.txt", allow=[*RULES, "exec(touch *)"]).kind == "ask"
    (project / "-v.txt").touch()
    assert judge("cat *.txt", allow=RULES).kind == "ask"
    assert judge("cat ./*.txt", allow=RULES).kind == "allow"


def test_a_redirect_is_covered_as_a_write(judge):
    assert judge("echo > src/b", allow=[*RULES, "write_file(src/**)"]).kind == "allow"
    assert judge("echo > b", allow=[*RULES, "write_file(src/**)"]).kind == "ask"
    assert judge("echo > b", allow=RULES, mode="edits").kind == "allow"
    for line in ("echo > .git/config", "cd .git && echo > config", "echo > out/b", "touch b"):
        assert judge(line, allow=RULES, mode="edits").kind == "ask"


def test_a_rule_for_a_wrapper_covers_only_the_commands_that_it_names(judge):
    assert judge("timeout 5 make a", allow=["exec(timeout * make *)"]).kind == "allow"
    assert judge("uv run make", allow=["exec(uv run *)"]).kind == "allow"
    assert judge("find . -exec rm {} +", allow=["exec(find *)"]).kind == "ask"
    assert judge("bash -c 'rm a'", allow=["exec(bash *)"]).kind == "ask"
    assert judge("printf -v PATH .", allow=["exec(printf *)"]).kind == "ask"


def test_broad_rules_stop_at_files_that_grant_authority(judge):
    for rule in ("exec", "exec(cp *)"):
        decision = judge("cp a.txt src/.GIT/hooks/x", allow=[rule])
        assert (decision.kind, decision.rules) == ("ask", ())
        assert ".git" in decision.reason
    assert judge("rm .git/index.lock", allow=["exec(rm .git/index.lock)"]).kind == "allow"
    assert judge("for a in 1 2; do make $a; done", allow=["exec"]).kind == "allow"


@pytest.mark.parametrize(
    "line",
    [
        "ls -la",
        "cd src && head -n 5 a.py ../a.txt",
        "git status --short; git --no-pager diff --stat HEAD~1 -- src",
        "git log --oneline -5 --format=%h | sort -r | uniq -c",
        "git show HEAD@{1}",
        "grep -rn '/api/' src --include=*.py 2>/dev/null | wc -l",
        "find . -name '*.py' -not -path './.git/*'",
        "sed -n 1,20p a.txt",
        "set -euo pipefail; sed -E -e 's|[[:space:]]+/x||g; 3d' -e '/^a/,/^b/!d' a.txt",
        "git --version; printf '%-9s %3d%%' a 1",
        "awk -F: 'NR > 1 { print $NF }' a.txt",
        "git stash show --stat; git reflog -5; git diff --no-index /dev/null a.txt",
        'for f in a.txt src/a.py; do echo "== $f"; head "./${f}"; done',
        "if [ ! -f a.txt ]; then ls; elif [[ -d src ]]; then ls src; else exit 1; fi",
    ],
)
def test_read_only_covers_looking_even_in_plan_mode(judge, line):
    assert judge(line, allow=["@read-only"], mode="plan").reason == "@read-only"
    assert judge(line, mode="plan", allow=["exec"]).kind == "ask"
    assert judge(line).rules == ("@read-only",)


@pytest.mark.parametrize(
    "line",
    [
        "cat /proc/version",
        "echo $TOKEN",
        "cd",
        "ls > a",
        "./ls",
        "git diff --output=a",
        "git diff --ext-diff",
        "git -c core.pager=x log",
        "git branch new",
        "git config --global --list",
        "git config --get-regexp .",
        "git config github.token",
        "git config user.name --get",
        "git grep -Ox a",
        "find . -delete",
        "find . -fprint a",
        "sort -ro a a.txt",
        "sort --out=a a.txt",
        "sort {a}b,-oa}",
        "uniq a.txt b",
        "sed -n 'w b' a.txt",
        "sed -n 1p -i a.txt",
        "rg --pre=x a",
        "grep -R a .",
        "diff src .",
        "tail -f a.txt",
        "cat {a,$}HOME/.ssh/id",
        "cat $HOME{a,b}/proc/self/environ",
        *(f"sed '{script}' a.txt" for script in ("s/a/b/w c", "s/a/b/e", "1r a", "s/[/]/w c/")),
        "sed -e p -e 'w c' a.txt",
        "sed -ni p a.txt",
        *(f"awk '{{ {code} }}'" for code in ('print > "c"', 'print | "sh"', 'system("x")')),
        *(f"awk '{{ {code} }}'" for code in ("getline < $1", "print ENVIRON[$1]", 'ARGV[1] = "c"')),
        "awk -f a.txt",
        "git reflog expire --all",
        "git symbolic-ref HEAD refs/heads/a",
        "set -a",
        "cat {a,$\\ }x",
        "strings @a.txt",
        "for f in a.txt -oa; do sort $f; done",
        "for f in a; do cat $f{x,y}/etc/passwd; done",
        "for f in a.txt; do for f in -oa; do ls; done; sort $f; done",
        "for PATH in .; do ls; done",
        "for f in src/*; do cat $f; done",
        *("printf %5n a", "./git --version", "deploy --version"),
        "for f in a b; do ls; cd src; done",
        "if [ -f a.txt ]; then touch b; fi",
        "if [ a > b ]; then ls; fi",
    ],
)
def test_read_only_covers_nothing_else(judge, line):
    assert judge(line, allow=["@read-only"]).kind == "ask"
    assert judge(line, allow=["@read-only"], mode="plan").kind == "deny"


def test_read_only_does_not_search_through_hidden_files(judge):
    allow = ["@read-only"]
    assert judge("grep -r KEY .", allow=allow, deny=["read_file(.env)"]).kind == "ask"
    assert judge("rg KEY", allow=allow, block=["src/secret"]).kind == "ask"
    assert judge("git diff --no-index src b", allow=allow, block=["src/secret"]).kind == "ask"


def test_a_loop_is_judged_by_what_its_words_make_of_it(judge):
    allow = ["@read-only", "exec(read *)"]
    assert judge("for d in .ssh; do cat ~/$d/id; done", allow=allow).kind == "deny"
    assert judge("for f in a.txt; do read f; cat $f; done", allow=allow).kind == "ask"
    assert judge("for t in a b; do make $t; done").rules == ("exec(make a)", "exec(make b)")


def test_a_loop_does_not_take_a_program_of_the_project_out_of_a_draft(judge):
    decision = judge("for d in ./src; do $d/gh pr view; done", mode="draft", confined=True)
    assert (decision.kind, decision.host) == ("allow", "")


def test_read_only_follows_no_link_from_the_folder_of_git_c(judge, project, home):
    (project / "src/link").symlink_to(home / ".ssh")
    assert judge("git -C src diff /dev/null link/id", allow=["@read-only"]).kind == "ask"


def test_read_only_keeps_git_out_of_a_planted_repository(judge, project):
    (project / "src/HEAD").touch()
    assert judge("cd src && git status", allow=["@read-only"]).kind == "ask"


@pytest.mark.parametrize(
    ("line", "rules"),
    [
        ("git status && touch a", ("@read-only", "exec(touch a)")),
        ("pytest -q src | tail -3", ("exec(pytest *)", "@read-only")),
        ("CI=1 npm run lint -- -f", ("exec(CI=1 npm run lint *)",)),
        ("make > log", ("exec(make)", "write_file(log)")),
        ("touch 'a *' \"it's\"", ("exec(touch 'a *' 'it'\"'\"'s')",)),
        ("timeout 5 make", ("exec(timeout 5 make)",)),
        ("rm *.txt", ()),
        ("make; rm $X", ()),
        ("cat <(coproc make)", ()),
        ("while true; do make; done", ()),
    ],
)
def test_suggested_rules_are_narrow_and_cover_the_line(judge, line, rules):
    assert judge(line).rules == rules
    assert judge(line, allow=rules).kind == ("allow" if rules else "ask")


def test_always_on_one_removal_does_not_cover_another(judge):
    rules = judge("git status && rm a").rules
    assert judge("rm b", allow=rules).kind == "ask"
    assert judge("rm a b", allow=rules).kind == "ask"


def test_any_text_gets_a_verdict_and_its_suggestions_work(judge):
    pieces = [*"ab ;&|<>(){}[]$`'\"\\\n*~=#!,-/é", "ls ", "cd ", "<<E", "\nE\n", "sh -c ", "if "]

    @given(st.lists(st.sampled_from(pieces), max_size=12).map("".join))
    def check(line):
        if rules := judge(line).rules:
            assert judge(line, allow=rules).kind == "allow"

    check()


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("git --no-pager -C bare log", "ask"),
        ("git --no-pager -C . grep --untracked x", "ask"),
        ("git diff . {outside}", "ask"),
        ("cd {outside} && git diff {project}/sub .", "ask"),
        ("git -C sub diff {outside}/a secret", "ask"),
        ("git -C sub blame secret", "ask"),
        ("cd sub && cat /dev/fd/../cwd/secret", "ask"),
        ("cd sub && cat /proc/net/../cwd/secret", "ask"),
        ("git -C sub log -3", "allow"),
        ("git --no-pager diff .", "allow"),
    ],
)
def test_read_only_takes_no_detour_to_a_blocked_file_or_another_repository(
    tmp_path, monkeypatch, line, kind
):
    project, outside = tmp_path / "detours", tmp_path / "beside"
    for file in (*(project / n for n in (".git/HEAD", "bare/HEAD", "sub/secret")), outside / "a"):
        file.parent.mkdir(parents=True)
        file.touch()
    monkeypatch.chdir(project)
    policy = Policy(PathGuard(project, block_paths=["sub/secret"]), allow=["@read-only"])
    command = Command(line.format(project=project, outside=outside), project)
    assert policy.judge_command("exec", command).kind == kind


def test_a_rule_for_writing_does_not_cover_a_name_that_bash_expands_twice(judge):
    allow = [*RULES, "write_file(out/**)"]
    assert judge("echo >&'out/a'", allow=allow).kind == "allow"
    assert judge("echo >&'out/$(touch m)'", allow=allow).kind == "ask"
