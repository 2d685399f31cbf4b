"""A short form of `bench/drills/command_lines.py`, and proof that it catches a weakened policy."""

import runpy
from collections import Counter
from pathlib import Path

import pytest

from sayso.agent.policy import Policy
from sayso.workspace.files.guard import PathGuard
from sayso.workspace.processes.command import Command
from support.programs import need

BENCH = runpy.run_path(str(Path(__file__).parents[2] / "bench/drills/command_lines.py"))


def test_bash_does_only_what_the_rules_cover(tmp_path):
    need("bash")
    counts = Counter()
    assert list(BENCH["drill"](tmp_path, counts, lines=100, seed=1)) == []
    assert counts["calls recorded"] > 100 and counts["files written"] > 10


@pytest.mark.parametrize(
    ("part", "weakened"),
    [
        ("agent.policy.cover.Cover._of_redirect", lambda *_: ""),
        ("agent.policy.cover.only_looks", lambda *_: True),
        ("workspace.shellparse.walk.inner_commands", lambda *_: []),
        ("workspace.shellparse.walk.Reader._substitutions", lambda *_: None),
    ],
)
def test_a_weakened_policy_is_caught(tmp_path, monkeypatch, part, weakened):
    need("bash")
    monkeypatch.setattr(f"sayso.{part}", weakened)
    assert next(BENCH["drill"](tmp_path, Counter(), lines=1000, seed=1), None)


def test_a_reader_that_doubts_nothing_is_caught(tmp_path, monkeypatch):
    need("bash")
    monkeypatch.setattr("sayso.workspace.shellparse.script.Reading.require", lambda *_: None)
    checks = [BENCH["READER"]]
    assert next(BENCH["drill"](tmp_path, Counter(), lines=1000, seed=1, checks=checks), None)


def verdict(project, line, policy):
    own = Policy(PathGuard(project), **BENCH["POLICIES"][policy])
    return own.judge_command("exec", Command(line, project)).kind


@pytest.mark.parametrize("line", ["ok\\", "ok >log\\", '!"ok"', "ok | !'ok'", '{"ok"\n}'])
def test_what_bash_reads_as_another_word_is_not_covered(project, line):
    assert verdict(project, line, "allow rules") == "ask"


@pytest.mark.parametrize("line", ["ok a\\", "ok a\\\\", "! ok", "{ ok; }", "ok 'a[$(no)]'"])
def test_their_harmless_neighbours_still_are(project, line):
    assert verdict(project, line, "allow rules") == "allow"


@pytest.mark.parametrize(
    "line",
    ["let 'a[$(no)]'", "[ -v 'a[`no`]' ]", "a='a[$(no)]'; ok $((a))", "printf -v 'a[$(no)]' 1"],
)
def test_a_deny_rule_sees_into_a_quoted_subscript(project, line):
    assert verdict(project, line, "deny rules") == "deny"
