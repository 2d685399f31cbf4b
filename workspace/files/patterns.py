"""Regular expressions, globs and ignore rules, all run by RE2: none can take exponential time."""

import importlib
import re
from collections.abc import Callable, Iterable
from typing import Any

from ..errors import SaysoError

MAX_CHARACTERS = 10_000
MAX_ALTERNATIVES = 256

_BRACES = re.compile(r"(?<!\\)\{([^{}]*,[^{}]*)\}")
_LOOSE_BRACES = re.compile(r"(?<=\.)\{(\w+)\}|, +(?=[^{}]*\})")


def _re2() -> tuple[Any, Any]:
    re2 = importlib.import_module("re2")  # It has no type stubs.
    options = re2.Options()
    options.log_errors = False  # They would land on the screen.
    return re2, options


def _utf8(text: str) -> bytes:
    return text.encode(errors="replace")


def _check_length(pattern: str) -> None:
    if len(pattern) > MAX_CHARACTERS:
        raise SaysoError(f"The pattern is over the limit of {MAX_CHARACTERS:,} characters.")


def _compile(pattern: str, flags: str, *, within_a_line: bool) -> Any:
    _check_length(pattern)
    re2, options = _re2()
    options.never_nl, options.never_capture = within_a_line, True
    try:
        return re2.compile(_utf8(flags + pattern), options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace").replace(flags, "", 1)
        raise SaysoError(
            f"Bad pattern ({reason[:200]}). Put a backslash before a literal ( [ {{ * + or ?. "
            "The syntax is RE2: it has no look-around and no back-references."
        ) from None


class Regex:
    """A regular expression from the config, which a project may bring before it is trusted."""

    def __init__(self, pattern: str, flags: str = "") -> None:
        self._compiled = _compile(pattern, flags, within_a_line=False)

    def start_of(self, text: str) -> int | None:
        """The length of the match at the start of `text`."""
        data = _utf8(text)
        match = self._compiled.match(data)
        return len(data[: match.end()].decode(errors="replace")) if match else None

    def is_in(self, text: str) -> bool:
        return self._compiled.search(_utf8(text)) is not None

    def find(self, text: str) -> str | None:
        """Of the first match, the first named group that took part, or else the whole."""
        match = self._compiled.search(_utf8(text))
        if not match:
            return None
        named = (group for group in match.groups() if group is not None)
        return next(named, match.group()).decode(errors="replace")


class LinePattern:
    """A regular expression that matches within a line of UTF-8."""

    def __init__(self, pattern: str) -> None:
        self._search = _compile(pattern, "(?m)", within_a_line=True).search

    def find(self, text: bytes, start: int) -> int:
        """Where the first match from `start` on begins, or -1."""
        match = self._search(text, start)
        return match.start() if match else -1


class PathRules:
    """Lines of an ignore file. A rule is about the path that it names, not what lies below."""

    def __init__(self, lines: Iterable[str]) -> None:
        from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

        re2, options = _re2()
        self._set = re2.Set.SearchSet(options)
        self._rules: list[tuple[bool, bool]] = []
        for line in lines:
            folders_only = line.rstrip().endswith("/")
            try:
                regex, names = GitIgnoreSpecPattern.pattern_to_regex(
                    line.rstrip()[:-1] if folders_only else line
                )
                if regex is not None:
                    # pathspec's expression also takes in everything below a matching folder.
                    self._set.Add(_utf8("(?s)" + regex.replace("(?P<ps_d>/)|", "")))
                    self._rules.append((bool(names), folders_only))
            except (ValueError, re2.error):
                continue  # As git does with a rule that it cannot read.
        try:
            self._set.Compile()
        except re2.error:
            raise SaysoError("A glob or an ignore file is too large to compile.") from None

    def __len__(self) -> int:
        return len(self._rules)

    def verdict(self, path: str, *, folder: bool = False) -> bool | None:
        """By the last rule that matches: True if it is a plain one, False if it has a `!`."""
        for index in sorted(self._set.Match(_utf8(path)) or (), reverse=True):
            names, folders_only = self._rules[index]
            if folder or not folders_only:
                return names
        return None


def compile_glob(pattern: str) -> Callable[[str], bool]:
    """A test for relative paths. A glob with no slash matches a file's name at any depth."""
    _check_length(pattern)
    negated, matches = pattern.startswith("!"), compile_globs([pattern.removeprefix("!")])
    return lambda path: matches(path) != negated


def compile_globs(patterns: Iterable[str]) -> Callable[[str], bool]:
    """One test for whether any of them matches. A `!` stands for itself."""
    # People and models also write `*.{py}` and `*.{ts, tsx}`.
    tidied = (_LOOSE_BRACES.sub(lambda found: found[1] or ",", each) for each in patterns)
    globs = [re.sub(r"^\./", "/", glob) for each in tidied for glob in expand_braces(each)]
    globs = [re.sub("^[#!]", r"\\\g<0>", glob) + "**" * glob.endswith("/") for glob in globs]
    # Web frameworks name folders like [id], so brackets also stand for themselves.
    globs += [re.sub(r"(?<!\\)[][]", r"\\\g<0>", glob) for glob in globs if "[" in glob]
    rules = PathRules(globs)
    if len(rules) < len(globs):
        raise SaysoError("Bad glob. Use * ? ** [a-z] {a,b}, and a backslash before a literal [.")
    return lambda path: bool(rules.verdict(path))


def expand_braces(pattern: str) -> list[str]:
    done: list[str] = []
    waiting = [pattern]
    while waiting:
        glob = waiting.pop()
        if braces := _BRACES.search(glob):
            head, tail = glob[: braces.start()], glob[braces.end() :]
            waiting += (head + choice + tail for choice in braces[1].split(","))
        else:
            done.append(glob)
        if len(done) + len(waiting) > MAX_ALTERNATIVES:
            raise SaysoError(f"The glob has over {MAX_ALTERNATIVES} alternatives.")
    return done
