import subprocess
import tracemalloc

import pytest

from support.programs import need

TREE = {
    ".gitignore": "\ufeff*.log\r\n!keep.log\r\nbuild/\r\n/top\r\nout/*\r\n!out/kept\r\n[\r\n",
    "sub/.gitignore": "!logs/\n!own.log\ndeep/*.py\n",
    "only/.gitignore": "*\n!*/\n!*.py\n",
}
NAMES = """.hidden a.py a.log keep.log top build/b.py build/x/c.py out/a out/kept sub/top sub/build
sub/own.log sub/logs/x.log sub/logs/x.py sub/deep/a.py sub/deep/er/a.py only/d/a.py only/d/a.txt"""
FOUND = """.gitignore .hidden a.py keep.log only/d/a.py out/kept sub/.gitignore sub/build
sub/deep/er/a.py sub/logs/x.py sub/own.log sub/top"""


@pytest.fixture
def tree(put):
    for name, content in (TREE | dict.fromkeys(NAMES.split(), "needle\n")).items():
        put(name, content)


def test_ignore_files_count_with_no_repository_and_no_programs(tools, tree, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert tools.ok("glob", pattern="*").split() == FOUND.split()
    hits = tools.ok("grep", pattern="needle").split()
    assert hits[::2] == [name for name in FOUND.split() if "ignore" not in name]


def test_the_files_found_are_those_that_git_finds(tools, tree, project, put):
    subprocess.run([need("git"), "init", "-q"], cwd=project, check=True)
    put(".git/info/exclude", "keep.log\n.hidden\n")
    listing = subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard"], cwd=project)
    assert tools.ok("glob", pattern="**/*").split() == listing.decode().split()


@pytest.mark.parametrize(
    ("arguments", "found"),
    [
        ({"pattern": "*.py"}, "a.py only/d/a.py sub/deep/er/a.py sub/logs/x.py"),
        ({"pattern": "./*.py"}, "a.py"),
        ({"pattern": "sub/*"}, "sub/.gitignore sub/build sub/own.log sub/top"),
        ({"pattern": "sub/**/*.{py,log}"}, "sub/deep/er/a.py sub/logs/x.py sub/own.log"),
        ({"pattern": "*", "path": "sub/logs"}, "sub/logs/x.py"),
        ({"pattern": "sub/logs/"}, "sub/logs/x.py"),
        ({"pattern": "*.py", "path": "build"}, "build/b.py build/x/c.py"),
        ({"pattern": "build/x/*"}, "build/x/c.py"),
    ],
)
def test_a_glob_finds(tools, tree, arguments, found):
    assert tools.ok("glob", **arguments).split() == found.split()


def test_brackets_are_a_class_and_also_part_of_a_name(tools, put):
    for name in ("app/[id]/page.tsx", "app/d/page.tsx", "app/x/page.tsx"):
        put(name)
    assert tools.ok("glob", pattern="app/[id]/*") == "app/[id]/page.tsx\napp/d/page.tsx"


def test_a_glob_may_be_absolute(tools, tree, project):
    assert tools.ok("glob", pattern=f"{project}/*.py") == "a.py"


@pytest.mark.parametrize(("glob", "found"), [("*.log", 1), ("sub/**/*.py", 2), ("!*.py", 3)])
def test_a_glob_narrows_a_search(tools, tree, glob, found):
    assert tools.ok("grep", pattern="needle", path="sub", glob=glob).count("needle") == found


@pytest.mark.parametrize("context", [0, 2])
@pytest.mark.parametrize(
    "pattern", ["^$", "7$", r"(?i)^LINE [12]\d", "--files", r"é\s*\w", "3[^x]*4"]
)
def test_the_lines_found_are_those_that_ripgrep_finds(tools, put, project, pattern, context):
    for name in ("a", "b/c"):
        put(
            name,
            "".join(f"line {n}\n" + "\n--files é x\n" * (n % 11 == 0) for n in range(40)) + "34",
        )
    flags = [
        "--no-config",
        "--heading",
        "-n",
        "--sort=path",
        f"-C{context}",
        "-e",
        pattern,
        "a",
        "b",
    ]
    theirs = subprocess.check_output([need("rg"), *flags], cwd=project, encoding="utf-8")
    assert tools.ok("grep", pattern=pattern, context=context) + "\n" == theirs


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_a_search_reads_files_as_users_save_them(tools, put, encoding, end):
    put(
        "f", f"Le café est très bon{end}Il est prêt, et nous allons le boire.{end}".encode(encoding)
    )
    assert tools.ok("grep", pattern="^Le café.*bon$") == "f\n1:Le café est très bon"
    assert tools.ok("grep", pattern="prêt") == "f\n2:Il est prêt, et nous allons le boire."


def test_binary_files_and_links_are_not_searched(tools, put, project):
    put("binary", b"needle\0\1\2")
    (project / "loop").symlink_to(".")
    assert tools.ok("grep", pattern="needle").startswith("No matches")


def test_a_long_line_is_clipped_around_its_match(tools, put):
    put("f", "é" * 9000 + "needle" + "z" * 9000)
    assert tools.ok("grep", pattern="needle") == f"f\n1:…{'é' * 100}needle{'z' * 194}…"


def test_patterns_that_make_other_engines_hang_are_answered(tools, put):
    put("a" * 200, "a" * 100_000 + "!")
    put(".gitignore", "*a" * 30 + "b")
    assert tools.ok("grep", pattern="^(a+)+$").startswith("No matches")
    assert tools.ok("glob", pattern="*a" * 30 + "c").startswith("No matches")


@pytest.mark.parametrize(
    ("tool", "pattern", "phrase"),
    [
        ("grep", "f(", "backslash"),
        ("grep", "a(?=b)", "look-around"),
        ("grep", r"a\nb", "within one line"),
        ("grep", "a" * 10_001, "limit"),
        ("glob", "{a,b}" * 40, "alternatives"),
        ("glob", "[z-a]", "Bad glob"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_pattern_is_a_clear_error(tools, capfd, tool, pattern, phrase):
    assert phrase in tools.error(tool, pattern=pattern)
    assert capfd.readouterr().err == ""


def test_results_are_bounded_and_say_so(tools, put):
    for number in range(501):
        put(f"{number:03}", "needle")
    assert "Stopped after 200 files" in tools.ok("glob", pattern="*")
    assert "Stopped after 200 matches" in tools.ok("grep", pattern="needle")
    assert "\n499 (6 bytes)\n[1 more" in tools.ok("list_dir")


def test_four_large_logs_are_searched_in_flat_memory(tools, project):
    with open(project / "0.txt", "wb") as log:
        log.writelines((b"x" * 99 + b"\n") * 10_000 for _ in range(100))
        log.write(b"needle\n")
    for number in (1, 2, 3):
        (project / f"{number}.txt").hardlink_to(project / "0.txt")
    tools.ok("grep", pattern="x", context=1)
    tracemalloc.start()
    try:
        found = tools.ok("grep", pattern="needle", context=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        for path in project.iterdir():
            path.unlink()
    assert found.count("\n1000001:needle") == 4
    assert peak < 16 << 20


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        ({"ignore_case": True, "output_mode": "count"}, "a:2\nb:1"),
        ({"-i": True, "output_mode": "files_with_matches", "offset": 1}, "b"),
        ({"-A": 1}, "a\n2:hit\n3-y\n--\n5:hit"),
        ({"-B": 1}, "a\n1-x\n2:hit\n--\n4-z\n5:hit"),
        ({"offset": 1}, "a\n5:hit"),
        ({"offset": 2}, "No matches past that offset."),
        (
            {"head_limit": 1},
            "a\n2:hit\n[Stopped after 1 match; there is more. "
            "Narrow the search, or continue with offset=1.]",
        ),
    ],
)
def test_grep_s_options(tools, put, options, shown):
    put("a", "x\nhit\ny\nz\nhit\n"), put("b", "HIT\n")
    assert tools.ok("grep", pattern="hit", **options) == shown


def test_a_cut_list_of_files_goes_on_at_its_offset(tools, put):
    for number in range(205):
        put(f"{number:03}.txt")
    assert tools.ok("glob", pattern="*.txt").endswith("offset=200.]")
    assert tools.ok("glob", pattern="*.txt", offset=200).split() == [f"20{n}.txt" for n in range(5)]


@pytest.mark.parametrize(
    ("glob", "found"),
    [
        ("*.{py}", "a.py x/t/c.py"),
        ("*.{py, ts}", "a.py b.ts x/t/c.py"),
        ("*.py,*.ts", "a.py b.ts x/t/c.py"),
        ("x/**/*.{py,js} *.ts", "b.ts x/t/c.py"),
        ("my *.md", "my d.md"),
        ("PROJECT/x/t/*.py", "x/t/c.py"),
        ("!t", "a.py b.ts my d.md"),
        ("!t/", "a.py b.ts my d.md"),
        ("!*.py, !*.md", "b.ts"),
    ],
)
def test_globs_mean_what_they_do_to_other_assistants(tools, put, project, glob, found):
    for name in ("a.py", "b.ts", "my d.md", "x/t/c.py"):
        put(name, "needle")
    glob = glob.replace("PROJECT", str(project))
    hits = tools.ok("grep", pattern="needle", glob=glob, output_mode="files_with_matches")
    assert hits.split() == tools.ok("glob", pattern=glob).split() == found.split()


def test_a_search_that_was_misread_says_how(tools, put):
    put("f", "one\n")
    assert "write a|b" in tools.ok("grep", pattern=r"one\|two")
    assert r"\b" in tools.ok("grep", pattern=r"\<one\>")
    assert "cannot mix" in tools.error("grep", pattern="one", glob="*.py !test_*")
