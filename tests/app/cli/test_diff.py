"""`sayso diff`, against real repositories and the patches that git makes."""

import io
import json
import os
import quopri
import shlex
import subprocess
import sys

import pytest

from sayso.app.cli import _subcommand_in
from sayso.app.terminal.changes import named_in
from sayso.tools.vault.store import open_vault
from sayso.workspace.cancel import CancelToken
from sayso.workspace.errors import SaysoError
from sayso.workspace.git.sources import Sources
from support.sayso import SAYSO
from support.terminal import Terminal

LINES = "".join(f"value_{n} = {n}\n" for n in range(30))
IDENTITY = "-c", "user.name=Ada", "-c", "user.email=ada@example.com"


class Repo:
    def __init__(self, folder):
        self.folder = folder

    def git(self, *arguments):
        command = ["git", *IDENTITY, "-C", self.folder, *arguments]
        return subprocess.run(command, check=True, capture_output=True).stdout

    def write(self, files):
        for name, text in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if text is None else path.write_bytes(text.encode())

    def commit(self, subject, files):
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--message", subject)

    def everything(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}


@pytest.fixture
def repo(project):
    repo = Repo(project)
    repo.git("init", "--initial-branch=main")
    repo.commit("Start", {"a.py": LINES, ".gitignore": "*.log\n"})
    return repo


@pytest.fixture
def diff(cli, monkeypatch):
    def run(*arguments, patch=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(patch)))
        return cli("diff", *arguments)

    return run


@pytest.fixture
def read(diff):
    def run(*arguments, patch=b""):
        ran = diff("--json", *arguments, patch=patch)
        assert ran.status == 0, ran.err
        rows = json.loads(ran.out)["to_read"]
        return [f"{row['path']} {row['side']} {row['line']} {row['text']}" for row in rows]

    return run


@pytest.fixture
def topic(repo):
    """A branch of two commits, from which main has moved on."""
    repo.git("switch", "--create", "topic")
    repo.commit("Change one", {"a.py": LINES.replace("= 20", "= 0")})
    repo.commit("Change it again", {"a.py": LINES.replace("= 20", "= -1"), "ü b.py": "b\n"})
    repo.git("switch", "main")
    repo.commit("Move on", {"c.py": "c\n"})
    return ["a.py old 21 value_20 = 20", "a.py new 21 value_20 = -1", "ü b.py new 1 b"]


def test_uncommitted_and_staged_work_show_and_nothing_is_written(repo, read, monkeypatch):
    repo.write({"sub/staged.py": "s\n"})
    repo.git("add", "sub")
    repo.write({"new.py": "n\n", "debug.log": "ignored\n", "a.py": LINES + "end\n"})
    monkeypatch.chdir(repo.folder / "sub")
    before = repo.everything()
    assert read() == ["a.py new 31 end", "new.py new 1 n", "sub/staged.py new 1 s"]
    assert read("--staged") == ["sub/staged.py new 1 s"]
    assert repo.everything() == before


def test_git_lfs_is_told_to_store_outside_the_repository(repo, read):
    store = "d=$(git config lfs.storage || echo .git/lfs); mkdir -p $d; tee $d/object"
    repo.git("config", "filter.lfs.clean", store)
    repo.commit("Track", {".gitattributes": "*.dat filter=lfs\n"})
    repo.write({"a.dat": "a\n"})
    before = repo.everything()
    assert read() == ["a.dat new 1 a"]
    assert repo.everything() == before


def test_installed_packages_that_git_does_not_ignore_are_named_and_left_out(repo, diff, read):
    repo.write({"kept/pyvenv.cfg": "k\n", "web/node_modules/ours.js": "o\n"})
    repo.git("add", "kept", "web")
    repo.write({"[e]nv/pyvenv.cfg": "", "[e]nv/lib/node_modules/a.js": "a\n", "env/a.py": "e\n"})
    repo.write({"new/node_modules/b/b.js": "b\n", "new/c.js": "c\n", "pyvenv.cfg": "p\n"})
    repo.write({"web/node_modules/more.js": "m\n"})
    assert sorted(line.split()[-1] for line in read()) == [*"cekmop"]
    notes = [line for line in diff().out.splitlines() if "Left out" in line]
    assert len(notes) == 2 and "[e]nv/ (2 files)" in notes[0] and "new/node_modules/" in notes[1]


def test_a_block_that_moves_from_between_removed_lines_leaves_a_mark(repo, diff):
    block = "".join(f"total_{n} = compute({n})\n" for n in range(4))
    repo.commit("More", {"src/core/a.py": f"{LINES}first()\n{block}last()\n"})
    repo.write({"src/core/a.py": LINES, "src/core/b.py": block})
    shown = diff().out
    assert "-first()\n⋯ 4 lines\n-last()\n" in shown
    assert "moved: 4 lines, src/core/a.py:32 → …/b.py:1\n" in shown


def test_a_repository_with_no_commit_shows_its_files(project, read):
    Repo(project).git("init")
    Repo(project).write({"a.py": "a\n"})
    assert (read(), read("--staged")) == (["a.py new 1 a"], [])


def test_line_ends_that_git_converts_are_no_change(repo, diff):
    repo.git("config", "core.autocrlf", "true")
    repo.write({"a.py": LINES.replace("\n", "\r\n")})
    assert diff().out == "Uncommitted work: no changes.\n"


def test_revisions_mean_what_they_do_to_git_diff(repo, topic, read):
    assert read("main...topic") == topic
    assert read("main..topic") == [*topic[:2], "c.py old 1 c", topic[2]]
    assert read("topic~1^!") == [topic[0], "a.py new 21 value_20 = 0"]
    repo.write({"d.py": "d\n"})
    assert read("HEAD~1") == ["c.py new 1 c", "d.py new 1 d"]


def test_the_commits_of_a_range_or_a_series_open_one_by_one(repo, topic):
    cancel = CancelToken()
    with Sources(repo.folder, cancel) as sources:
        series = repo.git("format-patch", "--stdout", "main..topic")
        for source in (sources.revisions("main...topic"), sources.patch(series)):
            commits = source.commits()
            assert [commit.subject for commit in commits] == ["Change one", "Change it again"]
            folded = commits[1].open().fold(cancel)
            assert [*map(folded.text, folded.to_read)] == [
                "value_20 = 0\n",
                "value_20 = -1\n",
                "b\n",
            ]


def test_the_json_has_folds_and_finds_the_old_name_in_a_file_that_did_not_change(repo, diff):
    uses = "".join(f"old_name({n})\n" for n in range(3))
    repo.commit("Use it", {"uses.py": uses, "far.py": "\nold_name()\n"})
    repo.write({"uses.py": uses.replace("old_", "new_"), "a.py": None, "b.py": LINES + "end\r\n"})
    assert json.loads(diff("--json").out) == {
        "version": 1,
        "changed_lines": 67,
        "lines_to_read": 3,
        "files": [{"path": "b.py", "old_path": "a.py"}, {"path": "uses.py", "old_path": None}],
        "folds": [
            {"kind": "renamed", "summary": "a.py → b.py, with edits", "lines": 60},
            {"kind": "repeated", "summary": "old_name → new_name, 3 times in 1 file", "lines": 6},
        ],
        "to_read": [{"path": "b.py", "side": "new", "line": 31, "text": "end"}],
        "findings": [
            {
                "kind": "missed_rename",
                "path": "far.py",
                "line": 2,
                "text": "old_name is still used here; it became new_name",
            }
        ],
        "verify": [],
    }


def test_the_search_for_an_old_name_ends_though_its_limit_falls_in_a_long_line(repo, diff):
    uses = "".join(f"old_name({n})\n" for n in range(3))
    bundle = "old_name();" + "x" * (17 << 20)
    repo.commit("Use it", {"uses.py": uses, "far.py": "old_name()\n", "packed.js": bundle})
    repo.write({"uses.py": uses.replace("old_", "new_")})
    assert [finding["path"] for finding in json.loads(diff("--json").out)["findings"]] == ["far.py"]


def test_a_rename_across_fifteen_files_fits_one_screen(repo, diff):
    files = {
        f"m{n}.py": f"def f{n}():\n    a = Old({n})\n    return Old.of(a)\n" for n in range(15)
    }
    repo.commit("Use it", files)
    files["m7.py"] += "    done()\n"
    repo.write({name: text.replace("Old", "New") for name, text in files.items()})
    assert diff().out.splitlines() == [
        "Uncommitted work",
        "15 files, 61 changed lines, 3 to read",
        "",
        "m7.py (+3 -2)",
        "@@ line 2, in f7",
        "~    a = New(7)",
        "~    return New.of(a)",
        "+    done()",
        "",
        "Folded",
        "repeated: Old → New, 30 times in 15 files",
        "  -    a = Old(0)",
        "  +    a = New(0)",
    ]


def test_binary_files_links_modes_and_submodules_are_named(repo, diff):
    repo.write({"logo.png": "\0\1\2"})
    (repo.folder / "link").symlink_to("a.py")
    (repo.folder / "a.py").chmod(0o755)
    repo.git("add", "--all")
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},library")
    shown = diff("--staged").out
    for part in ("binary, 3 bytes", "new link to a.py", "644 → 755", "+Subproject commit 1111"):
        assert part in shown
    patch = repo.git("diff", "--staged", "--binary")
    assert diff("-", patch=patch).out.splitlines()[1:] == shown.splitlines()[1:]


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        (["HEAD~1", "HEAD"], ["a.py", "main/c.txt", "src/b.py"]),
        (["HEAD~1", "HEAD", "src/"], ["src/b.py"]),
        (["HEAD~1", "--plain", "src"], ["src/b.py", "src/new.py"]),
        (["src"], ["src/new.py"]),
        (["--", "main"], ["main/c.txt"]),
        (["HEAD^!", "--", "a.py"], ["a.py"]),
        (["HEAD^!", "--", "*.py", ":!src"], ["a.py"]),
        (["HEAD^!", "--", ":^*.py"], ["main/c.txt"]),
        (["HEAD^!", "--", ":(exclude)*.py"], ["main/c.txt"]),
        (["HEAD^!", "--", ":/", ":(top,exclude)src", ":/!main"], ["a.py"]),
        (["--staged", "main"], ["main/c.txt"]),
        (["-", "src"], ["src/b.py"]),
        (["--", ".gitignore"], []),
    ],
)
def test_two_revisions_and_paths_are_taken_as_by_git(repo, diff, arguments, names):
    repo.commit("More", {"a.py": None, "src/b.py": "b\n", "main/c.txt": "c\n"})
    repo.write({"src/new.py": "new\n", "main/c.txt": "d\n", "src2.py": "e\n"})
    repo.git("add", "main/c.txt", "src2.py")
    shown = json.loads(diff("--json", *arguments, patch=repo.git("show")).out)
    assert [file["path"] for file in shown["files"]] == names


def test_paths_start_at_the_current_folder_and_hold_for_each_commit(repo):
    repo.commit("One", {"src/b.py": "b\n", "b.py": "b\n"})
    repo.commit("Two", {"a.py": "a\n"})
    with Sources(repo.folder / "src", CancelToken()) as sources:
        for wrong in ("-", "--pr x", "--staged --pr 1", "--help"):
            with pytest.raises(SaysoError, match="/diff takes"):
                named_in(wrong, sources)
        with pytest.raises(SaysoError, match="pull request's number"):
            named_in("--pr=0", sources)
        source = named_in("HEAD~2 HEAD -- 'b.py'", sources)
        steps = [[name for name, _ in commit.open().files()] for commit in source.commits()]
    assert (source.title, steps) == ("HEAD~2..HEAD -- b.py", [["src/b.py"]])


def test_a_misspelt_path_is_not_taken_for_one_without_changes(repo, diff):
    assert diff("main", "--", "b.py").err == "sayso: Unknown revision or path: b.py.\n"
    repo.write({"fix.patch": ""})
    assert "`sayso diff - < fix.patch`" in diff("fix.patch").err


def test_a_patch_that_is_piped_without_a_dash_is_not_passed_over_in_silence(repo):
    line = f"git show | {shlex.join(SAYSO)} diff"
    with Terminal(["sh", "-c", line], repo.folder, (100, 50)) as terminal:
        terminal.sees("Uncommitted work: no changes.")
        assert "For that, run `sayso diff -`" in terminal.text


def test_failures_name_their_cause(repo, topic, diff, tmp_path, monkeypatch):
    assert diff("nonsense").err == "sayso: Unknown revision: nonsense.\n"
    assert "Unknown revision" in diff("--", "--output=x").err
    assert "no remote" in diff("--pr", 1).err
    repo.git("clone", "--depth=1", "--no-single-branch", f"file://{repo.folder}", tmp_path / "thin")
    monkeypatch.chdir(tmp_path / "thin")
    for what in ("HEAD~1", "HEAD^!", "main...origin/topic"):
        assert "shallow clone" in diff(what).err
    monkeypatch.chdir(tmp_path)
    assert (diff().status, "no git repository" in diff().err) == (1, True)


@pytest.fixture
def gh(tmp_path, monkeypatch):
    def install(script):
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin/gh").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin/gh").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")

    return install


def test_a_pull_request_comes_from_the_remote_and_leaves_no_trace(
    repo, topic, read, diff, gh, tmp_path, monkeypatch
):
    gh("echo 'not logged in' >&2; exit 1")
    repo.git("update-ref", "refs/pull/7/head", "topic")
    clone = Repo(tmp_path / "clone")
    repo.git("clone", "--single-branch", f"file://{repo.folder}", clone.folder)
    monkeypatch.chdir(clone.folder)
    before = clone.everything()
    assert read("--pr", 7) == topic
    assert clone.everything() == before
    assert diff("--pr", 8).err == (
        "sayso: origin has no pull request 8.\ngh failed with exit 1: not logged in\n"
    )


def test_a_pull_request_runs_neither_a_gh_nor_a_git_that_lies_in_the_project(
    repo, diff, gh, monkeypatch
):
    gh("git version >/dev/null")
    planted = repo.folder / ".venv/bin"
    for name in ("gh", "git"):
        repo.write({f".venv/bin/{name}": '#!/bin/sh\n: > "$0.ran"\n'})
        (planted / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{planted}:{os.environ['PATH']}")
    assert diff("--pr", 7).status == 0
    assert not [*planted.glob("*.ran")]


def test_a_pull_request_comes_through_gh_when_it_is_there(topic, read, diff, gh):
    gh("""case "$*" in
        "pr diff 7"*--patch) git format-patch --stdout main..topic;;
        "pr diff 7"*) git diff main...topic;;
    esac""")
    assert read("--pr", 7) == topic
    assert " Change it again\n" in diff("--pr", 7).out


def as_quoted_mail(patch):
    headers = b"From: Ada\nSubject: [PATCH] Fix\nContent-Transfer-Encoding: quoted-printable\n\n"
    return headers + quopri.encodestring(patch)


FORMS = {
    "diff": (["diff", "main...topic"], bytes),
    "no context or prefix": (["diff", "-U0", "--no-prefix", "main...topic"], bytes),
    "series": (["format-patch", "--stdout", "main..topic"], bytes),
    "log": (["log", "--patch", "main..topic"], bytes),
    "CRLF": (["format-patch", "--stdout", "main..topic"], lambda p: p.replace(b"\n", b"\r\n")),
    "UTF-16": (["diff", "main...topic"], lambda patch: patch.decode().encode("utf-16")),
    "mail": (["diff", "main...topic"], as_quoted_mail),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_patch_reads_the_same_with_or_without_its_base(
    repo, topic, read, form, tmp_path, monkeypatch
):
    command, convert = FORMS[form]
    patch = convert(repo.git(*command))
    assert read("-", patch=patch) == topic
    monkeypatch.chdir(tmp_path)
    assert read("-", patch=patch) == topic


def test_a_patch_of_a_crlf_file_keeps_its_line_ends(diff):
    patch = b"--- a.txt.orig\n+++ a.txt\n@@ -1 +1 @@\n-a\r\n+a\n"
    assert "line ends CRLF → LF" in diff("-", patch=patch).out


def test_a_patch_that_only_renames_needs_no_base(diff):
    patch = b"diff --git a/a b/b\nsimilarity index 100%\nrename from a\nrename to b\n"
    assert diff("-", patch=patch).out.endswith("renamed: a → b\n")


def test_a_rename_in_a_patch_holds_however_few_of_its_lines_are_known(read):
    header = b"diff --git a/a b/b\nrename from a\nrename to b\n--- a/a\n+++ b/b\n"
    assert read("-", patch=header + b"@@ -2 +2,3 @@\n-x\n+1\n+2\n+3\n") == [
        "a old 2 x",
        *(f"b new {n + 1} {n}" for n in (1, 2, 3)),
    ]


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        (b"Dear all,\n", "no unified diff"),
        (b"--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n-a\n+b\n", "cut short in a"),
        (b"--- a/a\n+++ b/a\n@@ -1 +1 @@\n-a\n+b\n+smuggled\n", "do not add up"),
        (b"--- a/../a\n+++ b/../a\n@@ -1 +1 @@\n-a\n+b\n", "names ../a"),
        (b"--- /dev/null\n+++ b/.git/config\n@@ -0,0 +1 @@\n+b\n", "names .git/config"),
        (b"--- a/a\n+++ b/a\n@@ -999999999 +1 @@\n-a\n+b\n", "over 2,000,000 lines"),
        (b"diff --cc a\n", "combined diff"),
        (b"\x1b[1m--- a/a\x1b[m\nBinary files a/b and b/b differ\n", "colour codes"),
        (b"diff --git a/a b/a\r--- a/a\r+++ b/a\r@@ -1 +1 @@\r-a\r+b\r", "CR alone"),
    ],
)
def test_a_bad_patch_is_refused_with_its_cause(diff, patch, cause):
    ran = diff("-", patch=patch)
    assert (ran.status, ran.out, cause in ran.err) == (1, "", True)


def test_a_strangers_escape_codes_and_diff_drivers_do_nothing(repo, diff):
    for setting in ("diff.external", "diff.x.command", "diff.x.textconv"):
        repo.git("config", setting, "touch ran; cat")
    repo.commit("Add", {".gitattributes": "* diff=x\n"})
    repo.commit("Clear \x1b[2J", {"b\x1b[2J.py": "print('hello there, \x1b[2J everyone')\n"})
    shown = diff("HEAD~2..HEAD").out
    assert ("\x1b" in shown, shown.count("␛[2J")) == (False, 3)
    assert not (repo.folder / "ran").exists()


@pytest.mark.parametrize(
    ("arguments", "command"),
    [
        (["diff the two files"], None),
        (["diff", "the", "two", "files"], None),
        (["diff", "main", "--json"], "diff"),
        (["diff", "--pr", "7"], "diff"),
        (["diff", "HEAD", "main", "--json"], "diff"),
        (["diff", "main", "a.py"], "diff"),
        (["diff", "main", "topci"], "diff"),
        (["diff", "main", "a.py", "srcc/"], "diff"),
        (["diff", "these", "files"], None),
        (["diff", "main", "and", "explain"], None),
        (["diff", "a.py", ".gitignore"], None),
    ],
)
def test_a_sentence_that_starts_with_diff_stays_a_prompt(repo, monkeypatch, arguments, command):
    monkeypatch.chdir(repo.folder)
    assert _subcommand_in(arguments) == command


def test_it_imports_no_screen_and_no_model(repo):
    repo.write({"b.py": "b\n"})
    command = [sys.executable, "-X", "importtime", "-m", "sayso.app", "diff"]
    ran = subprocess.run(command, cwd=repo.folder, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "+b" in ran.stdout
    assert not imported & {"textual", "anthropic", "openai"}


@pytest.mark.parametrize("flag", ["--plain", "--json"])
def test_the_vaults_values_are_masked(repo, diff, flag):
    open_vault().set("TOKEN", "hunter2secret")
    repo.write({"b.txt": "key hunter2secret\n"})
    shown = diff(flag).out
    assert "TOKEN" in shown and "hunter2secret" not in shown
