"""What `sayso diff` and `/diff WHAT` share: naming a change, and passing on the comments on it."""

import argparse
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import NoReturn

from ...agent.events import PromptSubmitted
from ...agent.review.feedback import comment_text
from ...agent.review.remarks import Adviser, AdvisingModel
from ...agent.review.requests import Comment
from ...session.options import Options, UsageError
from ...widgets.text.sanitize import one_line, sanitize
from ...workspace.errors import SaysoError
from ...workspace.git.source import Source
from ...workspace.git.sources import Sources
from ...workspace.wording import count

MAX_COMMITS_NAMED = 10
MANY_FILES = 200
"""From here on folding takes a while, so the list of files goes out ahead of it."""

Comments = Sequence[tuple[str, Comment]]
"""Each with the id of the commit that it was made in, if it was."""


def add_source_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "what",
        nargs="*",
        metavar="WHAT",
        help="a revision, A B, A..B or A...B as for git diff, or - for a patch on stdin",
    )
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--staged", "--cached", action="store_true", help="what is in the index")
    which.add_argument("--pr", type=int, metavar="N", help="a pull request")


def named_by(parsed: argparse.Namespace, sources: Sources, patch: Callable[[], bytes]) -> Source:
    words, paths = parsed.what, parsed.after_dashes
    if "" in words + paths:  # A script's empty variable must not stand for some other change.
        raise UsageError("The revision is empty. Leave it out to mean uncommitted work.")
    if parsed.staged:
        return sources.narrowed(sources.staged(), words + paths)
    if parsed.pr is not None:
        if parsed.pr < 1:
            raise UsageError("--pr takes a pull request's number.")
        return sources.narrowed(sources.pull_request(parsed.pr), words + paths)
    if words[:1] == ["-"]:
        return sources.narrowed(sources.patch(patch()), words[1:] + paths)
    return sources.named(words, paths)


class _InSession(argparse.ArgumentParser):
    def error(self, message: str = "") -> NoReturn:
        raise SaysoError(
            "/diff takes a revision, A..B, A...B, --staged or --pr N, and then any paths. HEAD "
            "is all uncommitted work. For a patch, run `sayso diff - < FILE`."
        )


def named_in(argument: str, sources: Sources) -> Source:
    try:
        words = shlex.split(argument)
    except ValueError:
        raise SaysoError("A quote is not closed.") from None
    add_source_arguments(parser := _InSession(add_help=False, allow_abbrev=False))
    dashes = words.index("--") if "--" in words else len(words)
    rest = argparse.Namespace(after_dashes=words[dashes + 1 :])
    return named_by(parser.parse_intermixed_args(words[:dashes], rest), sources, parser.error)


def opening(source: Source) -> Iterator[str]:
    yield one_line(source.title if source.changeset else f"{source.title}: no changes.")
    yield from map(one_line, source.notes)
    try:
        commits = source.commits()
    except SaysoError as error:
        commits = ()
        yield one_line(f"Its commits cannot be listed. {error}")
    if len(commits) > 1:
        yield from (f"  {c.id[:8]} {one_line(c.subject)}" for c in commits[:MAX_COMMITS_NAMED])
        if commits[MAX_COMMITS_NAMED:]:
            yield f"  and {count(len(commits) - MAX_COMMITS_NAMED, 'more commit')}"
    if len(source.changeset) >= MANY_FILES:
        yield from (f"  {one_line(name)}" for name, _ in source.files())


def as_prompt(source: Source, comments: Comments) -> PromptSubmitted:
    """Only the user's own words count as typed, so an `@` in a quoted line attaches nothing."""
    lines = [
        comment_text(comment, by=f"In commit {commit[:12]}, my" if commit else "My")
        for commit, comment in comments
    ]
    typed = "\n".join(comment.text for _, comment in comments)
    return PromptSubmitted(
        "\n".join([f"I have reviewed this: {source.title}", *lines]), typed=typed
    )


def as_markdown(source: Source, comments: Comments) -> str:
    blocks = [f"# Comments on {one_line(source.title)}"]
    for commit, comment in comments:
        place = one_line(comment.name) + f":{comment.line}" * bool(comment.line)
        about = ", removed" * comment.removed + f", in {commit[:12]}" * bool(commit)
        quote = [f"    {one_line(comment.quote.strip())}"] * bool(comment.quote.strip())
        blocks += f"## `{place}`{about}", *quote, sanitize(comment.text)
    return "\n\n".join(blocks)


def own_adviser(stack: ExitStack) -> Adviser:
    """For a review outside a session: the configured model, which `stack` closes."""
    return Adviser(cache(partial(_own_model, stack)))


def _own_model(stack: ExitStack) -> AdvisingModel:
    from ...agent.log.masked import masked
    from ...session.project import make_guard
    from ...tools.vault.store import vault_mask
    from ..config.load import load_config
    from ..models.opening import model_name, open_model

    options, mask = Options(), vault_mask()
    settings = load_config(Path.cwd()).settings
    if not model_name(options, settings, lambda _: None):
        raise UsageError("No model is set. Run sayso once to choose one.")
    model = open_model(options, settings, lambda _: None)
    stack.callback(model.close)
    return AdvisingModel(
        lambda request, cancel: (
            model.provider.complete(masked(request, mask), lambda _kind, _piece: None, cancel).text
        ),
        make_guard(Path.cwd(), settings.tools),
        model.context_window(),
    )
