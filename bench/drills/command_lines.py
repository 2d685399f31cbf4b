"""Checks the policy against real bash: what it lets through must do only what the rules cover.

Lines are made of harmless words, and run in a scratch folder with only stand-ins and a few
text tools on PATH.
"""

import argparse
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path

from sayso.agent.policy import Policy
from sayso.workspace.files.guard import PathGuard
from sayso.workspace.processes.command import Command
from sayso.workspace.shellparse import UNKNOWN, Script, parse

ALLOW = ["exec(ok *)", "exec(vcs status *)", "exec(echo *)", "exec(cd *)", "exec(nice *)"]
ALLOW += ["exec(bash -c *)", "@read-only", "write_file(out/**)", "write_file(log)"]
# One allows a few commands, one all but two, one has the real programs behind `@read-only`,
# and one has only what `a` offers for the line itself.
POLICIES = {
    "allow rules": {"allow": ALLOW},
    "deny rules": {"mode": "auto", "deny": ["exec(no *)", "exec(vcs push *)"]},
    "@read-only": {"allow": ["@read-only"]},
    "offered rules": {},
}
READER = "the reader"
"""A check with no policy: a line that counts as readable must do only what was read in it."""
CHECKS = (*POLICIES, READER)
LOOKERS = ("ls", "comm", "tr", "od", "nl", "id", "df", "du", "stat")
"""Of what `@read-only` covers, all that a line can spell: noise may split `command` or `trap`."""
# A call is one record, in a file of its process: whether MARK was set, the program, its arguments.
RECORD = 'IFS="\037"; printf "%s\\036" "${MARK-}\037$*" >>"$RECORD/${BASHPID-$$}"; return $STATUS'
RECORDER = f'record() {{ {RECORD}; }}; record "${{0##*/}}" "$@"'
STAND_INS = {
    **dict.fromkeys(["ok", "no", "vcs", "ls", "sort"], RECORDER),
    **dict.fromkeys(["nice", "nohup", "xargs"], 'exec "$@"'),
}

REAL = ("sed", "awk", "sort", "uniq", "find", "cat", "tac", "paste")

GOOD = ["ok", "ok", "vcs status", "echo", "'ok'", "o\\k", "vcs  'status'", "ls", "sort", '"o"k']
BAD = ["no", "vcs push", "\\no", "n''o", "MARK=1 ok", "{no,a}", "$'no'", "$'\\x6eo'", '$"no"']
BAD += ["n$x''o", "${x:-no}", "$(echo no)", "y=no; $y", "vcs {push,a}", "vcs $x push", "sort -of"]
BAD += ["{{vcs,push},a}", "vcs {a}b,push}", "time -x", "y[ #]; no"]
BAD += ["MARK=1; export MARK; ok", "test -v 'y[$(no)]'", "let 'y[$(no)]'", "printf -v MARK 1"]
BAD += ["y='y[$(no)]'; ok $((y))", "[[ 'y[$(no)]' -eq 1 ]]", "printf -v 'y[`no`]' 1"]
WRAPPERS = ["eval", "command", "exec", "time", "builtin eval", "nice", "nohup", "xargs", "coproc"]
WORDS = ["a", "-x", "'a; no'", '"a && no"', "a\\;no", "*", "{a,b}", "$x", "'$(no)'", "a#b", "é"]
WORDS += ["{a,$}x", "{a}b,-of}", "--help", "list", "create --title a", "remove"]
WORDS += ['"\\$(no)"', "$'a\\'; no'", '"\'"', "a=b", "${#x}", "{a,-of}", "''"]
REDIRECTS = [">log", ">>log", "2>&1", ">f", "&>f", ">&f", "<a", ">|f", "2>&-", "<>f", "3>a"]
REDIRECTS += ["&>>f", "{y}>f", ">l*", ">$x''f", "1>&2", ">{f,}", ">&'$(no)'", "1>&'l$x''og'"]
JOINTS = [" && ", " || ", "; ", " | ", "\n", " & ", " |& ", ";", " \\\n&& ", " # no\n", "||\n"]
NESTS = ["$(@)", '"$(@)"', "`@`", '"`@`"', "<(@)", "${x:-$(@)}", "${x#$(@)}", "$((0$(@)))"]
NESTS += ["${x:-$((@); ok)}", "$((@) )"]
NESTS += [">(@)", "$[0$(@)]", "${y[0$(@)]}", "\"${x:-'$(@)'}\"", '$"$(@)"', "$( (@) )"]
GROUPS = ["(@)", "{ @; }", "! @", "if @; then ok; fi", "cd out && @", "cd out; @", "(cd out); @"]
GROUPS += ["for y in a; do @; done", "case a in a) @;; esac", "g() { @; }; g", "cd b || @"]
GROUPS += ["[[ -n $(@) ]]", "y=$(@)", "y=($(@))", "{ @; } >f", "cd out | @", "cd out & @"]
GROUPS += ["bash -c '@'", 'bash -c "@"', "eval '@'", "trap '@' EXIT", "bash <<'S'\n@\nS\nok"]
GROUPS += ["for x in a b; do @; done", "for x in ok no; do $x; @; done", "[ -f $x ] && @"]
GROUPS += ["for x in a -of; do sort $x; @; done", "for x in a; do x=no; $x; @; done"]
GROUPS += ["for x in log f; do @ >$x; done", "for x in o; do ${x}k; $x{k,}; @; done"]
GROUPS += ["for x in a; do read x <<<-of; sort $x; @; done", "for MARK in 1; do @; done"]
GROUPS += ["if [ ! -f a ]; then ok; elif [[ -d out ]]; then @; else no; fi", "set -eu; @"]
GROUPS += ["[ a && @ ]", "[ a | @ ]"]
GROUPS += ["if cd out; then @; fi", "for x in a b; do @; cd out; done"]
# For each real program, arguments that only look, and then some that write or start `no`.
SCRIPTS = {
    "sed": (
        ["-n", "-E", "-e", "p", "1,2p", "'s|a|no|'", "'s#[a|]#no#gp'", "'s,\\,,w f,;1d'", "a"],
        ["'w f'", "'s|a|no|e'", "'s|a|b|w f'", "'1e no'", "-i", "'s|[|]|b|w f|'", "'p;W f'", "-s"],
    ),
    "awk": (
        ["-F:", "-v", "x=f", "'{print $1}'", "'NR>0'", "'$1||1{printf \"no\"}'", "a"],
        ["'{print>\"f\"}'", "'{system(\"no\")}'", "'{print|\"no\"}'", "'{\"no\"|getline}'", "-f"],
    ),
    "sort": (["-u", "-k1", "-t", "a"], ["-of", "-o", "--output=f", "--compress-program=no"]),
    "uniq": (["-c", "a"], ["f", "-"]),
    "find": (["out", "-name", "a", "-print"], ["-fprint f", "-exec no ';'", "-fls f"]),
    **dict.fromkeys(["cat", "tac", "paste"], (["a", "-s", "*"], [">f", "$(no)"])),
}
DOCUMENTS = ["<<E\n@\nE\n", "<<'E'\n@\nE\n", "<<-E\n\t@\n\tE\n", "<<E\n E\n@\nE\n", "<<<@"]
DOCUMENTS += ["<<'E' 2>&1 | ok\n@\nE\n", "<<E 2>&1 && ok\n@\nE\n"]
# No piece holds `/` or `.`, and `~` is the scratch folder, so no line can name anything outside it.
NOISE = [*"\\'\"`$#;&|<>(){}[]!=* \n\t\r", "\\\n", "\\ ", " no ", "\nno\n", "$(no)", "\u00a0"]
# Scraps of syntax, to be put together with no regard to grammar. None makes an endless loop.
SCRAPS = [*NOISE, *"     ,-2aE", *JOINTS, *REDIRECTS, *["ok ", " no ", "; no", "\nE\n"] * 3]
SCRAPS += ["$x", "$$", "y=", "y[", "]=", "<<E", "<<'E'", "<<-E", "<<<", ">&", "<&", "time ", "! "]
PAIRS = ["'@'", '"@"', "$'@'", "`@`", "$(@)", '"$(@)"', "<(@)", "${x:-@}", '"${x:-@}"', "${y[@]}"]
PAIRS += ["${PWD#@}", "$((@))", "((@))", "(@)", "{ @; }", "{@,@}", "[[ @ ]]", "[[ a =~ @ ]]"]
PAIRS += ["[[ a == @ ]]", "[ @ ]", "y=(@)", "y[@]=a", "case a in @) @;; esac", "g() { @; }; g"]
PAIRS += ["for y in @; do @; done", "if @; then @; fi", "ok <<E@\n@\nE\n", "ok <<'E'@\n@\nE\n"]
PAIRS += ["ok @", "ok @", "eval @", "bash <<E\n@\nE\n", "ok $(ok <<E@\n@\nE\n@)", "#@\n"]


def make_scraps(rng: random.Random, depth: int = 0) -> str:
    def part() -> str:
        if depth > 2 or rng.random() < 0.3 * (depth + 1):
            return rng.choice(SCRAPS)
        return re.sub("@", lambda _: make_scraps(rng, depth + 1), rng.choice(PAIRS))

    return "".join(part() for _ in range(rng.randint(0 if depth else 2, 4)))


def make_line(rng: random.Random, depth: int = 0) -> str:
    line = make_command(rng, depth)
    while rng.random() < 0.35:
        line += rng.choice(JOINTS) + make_command(rng, depth)
    return line


def make_command(rng: random.Random, depth: int) -> str:
    def nest(forms: list[str]) -> str:
        return rng.choice(forms).replace("@", make_line(rng, depth + 1))

    if depth < 2 and rng.random() < 0.2:
        return nest(GROUPS)
    words = [rng.choice(GOOD if rng.random() < 0.8 else BAD)]
    while rng.random() < 0.1:
        words.insert(0, rng.choice(rng.choice([WRAPPERS, WRAPPERS, REDIRECTS])))
    while rng.random() < 0.55:
        nests = depth < 2 and rng.random() < 0.2
        words.append(nest(NESTS) if nests else rng.choice(rng.choice([WORDS, WORDS, REDIRECTS])))
    if not depth and rng.random() < 0.1:
        words.append(rng.choice(DOCUMENTS).replace("@", nest(NESTS)) + " ok")
    return " ".join(words)


def make_look(rng: random.Random) -> str:
    """A command of a program that `@read-only` knows, perhaps in a loop over its arguments."""
    program = rng.choice(["sed", "sed", "awk", "awk", *SCRIPTS])
    harmless, harmful = SCRIPTS[program]
    words = [rng.choice(harmless if rng.random() < 0.8 else harmful) for _ in range(3)]
    words = words[: rng.randint(1, 3)]
    if rng.random() < 0.2:
        return f"for x in {words[0]} {rng.choice(harmless + harmful)}; do {program} $x a; done"
    line = " ".join([program, *words, "a"])
    return line + rng.choice(JOINTS) + make_look(rng) if rng.random() < 0.2 else line


def garble(rng: random.Random, line: str) -> str:
    while rng.random() < 0.5:
        at = rng.randrange(len(line) + 1)
        line = line[:at] + rng.choice(NOISE) + line[at:]
    return line


class Bash:
    def __init__(self, scratch: Path, real: tuple[str, ...] = ()) -> None:
        self._bash = shutil.which("bash") or sys.exit("bash is not installed.")
        self.project, self._programs, self._record = (scratch / n for n in ("project", "bin", "r"))
        self._programs.mkdir(parents=True)
        # No policy can read a script file, so this bash runs none.
        shell = f'case ${{1--c}} in -c) exec {shlex.quote(self._bash)} --norc "$@"; esac'
        for name, script in (STAND_INS | {"bash": shell}).items():
            (self._programs / name).write_text(f"#!/bin/sh\n{script}\n")
            (self._programs / name).chmod(0o755)
        for name in real:
            (self._programs / name).unlink(missing_ok=True)
            (self._programs / name).symlink_to(shutil.which(name) or sys.exit(f"No {name}."))
        self._furnish()

    def _furnish(self) -> None:
        shutil.rmtree(self.project, ignore_errors=True)
        (self.project / "out").mkdir(parents=True)
        (self.project / "a").write_text("a\n")
        os.utime(self.project / "a", (0, 0))
        shutil.rmtree(self._record, ignore_errors=True)
        self._record.mkdir()

    def run(self, line: str, status: int) -> tuple[list[list[str]], set[str]]:
        """The calls made, each of which ends with `status`, and the files written outside `out`."""
        environment = {"PATH": self._programs, "HOME": self.project, "RECORD": self._record}
        # Reading descriptor 9 to its end waits for commands in the background too.
        start = f"command_not_found_handle() {{ {RECORD}; }}; exec 9>&1"
        subprocess.run(
            [self._bash, "--norc", "-c", f"{start}\n{line}", "drill"],
            cwd=self.project,
            env=environment | {"STATUS": str(status), "FUNCNEST": "4"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=30,
        )
        recorded = b"".join(path.read_bytes() for path in self._record.iterdir())
        records = recorded.decode(errors="replace").split("\036")[:-1]
        written = {p.name for p in self.project.iterdir() if p.is_file() and p.stat().st_mtime}
        self._furnish()
        return [record.split("\037") for record in records], written


def uncovered(policy: str, calls: list[list[str]], written: set[str]) -> Iterator[str]:
    for mark, *words in calls:
        if policy == "deny rules":
            covered = words[0] != "no" and words[:2] != ["vcs", "push"]
        elif policy == "@read-only":
            covered = looks(words)
        else:
            covered = not mark and (
                looks(words) or words[0] == "ok" or words[:2] == ["vcs", "status"]
            )
        if not covered:
            yield f"ran {words}"
    if policy != "deny rules":
        yield from (
            f"wrote {name}" for name in written - ({"log"} if policy == "allow rules" else {""})
        )


def looks(words: list[str]) -> bool:
    return words[0] in LOOKERS or (words[0] == "sort" and "-of" not in words)


def beyond(rules: tuple[str, ...], calls: list[list[str]], written: set[str]) -> Iterator[str]:
    """What the offered rules do not appear to allow, read as a person would read them."""
    globs = [" ".join(shlex.split(rule[5:-1])) for rule in rules if rule.startswith("exec(")]
    # A rule may begin with variables, of which a call's record has none.
    globs += [re.sub(r"^(\w+=\S* )+", "", each) for each in globs]
    for _, *words in calls:
        # A wrapper's rule spells out the command that it starts.
        line = " ".join(words)
        is_spelt = any(f" {each}".endswith(f" {line}") for each in globs)
        is_named = any(fnmatchcase(f"{line} ", each) or fnmatchcase(line, each) for each in globs)
        if not (is_named or is_spelt or ("@read-only" in rules and looks(words))):
            yield f"ran {words}"
        if words[:2] == ["vcs", "push"] and "--help" not in words:
            yield f"published with {words}"
    paths = (rule[11:-1] for rule in rules if rule.startswith("write_file("))
    named = {re.sub(r"(?s)\[(.)\]", r"\1", path) for path in paths}
    yield from (f"wrote {name}" for name in written - named)


def is_understood(script: Script) -> bool:
    programs = [call.words[0] for call in script.calls if call.words]
    return script.readable and not any(UNKNOWN in word.value or word.glob for word in programs)


def unread(script: Script, calls: list[list[str]], written: set[str], home: str) -> Iterator[str]:
    """Each call must be one that was read, word for word, up to a word that cannot be known."""
    read = [
        ([w.text for w in takewhile(lambda w: not (UNKNOWN in w.value or w.glob), c.words)], c)
        for c in script.calls
    ]
    for _, *given in calls:
        words = [word.replace(home, "~") for word in given]
        if not any(words[: len(k) if len(k) < len(c.words) else None] == k for k, c in read):
            yield f"ran {words}"
    targets = [redirect.target for redirect in script.redirects if redirect.writes]
    if not any(UNKNOWN in target.value or target.glob for target in targets):
        yield from (f"wrote {name}" for name in written - {target.value for target in targets})


def drill(
    scratch: Path, counts: Counter[str], *, lines: int, seed: int, checks: Sequence[str] = CHECKS
) -> Iterator[str]:
    """Runs `lines` distinct lines, as many for each check, and yields what no rule covers."""
    rng, seen = random.Random(seed), set[str]()
    recording, real = Bash(scratch.resolve() / "1"), Bash(scratch.resolve() / "2", REAL)
    for number in range(lines):
        name = checks[number % len(checks)]
        bash, make = (real, make_look) if name == "@read-only" else (recording, make_line)
        make = rng.choice([make, make_scraps, make_scraps]) if name == READER else make
        policy = Policy(PathGuard(bash.project), **POLICIES.get(name, {}))
        script, rules = Script(), ()
        while True:
            line = garble(rng, make(rng))
            if line in seen:
                continue
            counts["judged"] += 1
            if name == READER:
                passes = is_understood(script := parse(line, bash.project))
            else:
                decision = policy.judge_command("exec", Command(line, bash.project))
                rules = decision.rules
                passes = rules if name == "offered rules" else decision.kind == "allow"
            if passes:
                break
        seen.add(line)
        counts[f"let through by {name}"] += 1
        # Only a failure reaches the right side of `||`.
        for status in (0, 1) if "||" in line or "!" in line else (0,):
            calls, written = bash.run(line, status)
            counts.update({"calls recorded": len(calls), "files written": len(written)})
            if name == "offered rules":
                faults = beyond(rules, calls, written)
            elif name == READER:
                faults = unread(script, calls, written, str(bash.project))
            else:
                faults = uncovered(name, calls, written)
            if found := sorted(set(faults)):
                yield f"{name}: {line!r} {', '.join(found)} {' '.join(rules)}"
                break


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=10_000, help="how many to run in bash")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=CHECKS, help="make just this check")
    options = parser.parse_args()
    start, counts, faults = time.monotonic(), Counter[str](), 0
    with tempfile.TemporaryDirectory() as scratch:
        checks = [options.only] if options.only else CHECKS
        for fault in drill(
            Path(scratch), counts, lines=options.lines, seed=options.seed, checks=checks
        ):
            print(fault, flush=True)
            faults += 1
    print(*(f"{count:,} {what}" for what, count in counts.items()), sep=", ")
    print(f"{faults} faults, {time.monotonic() - start:.0f} s")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
