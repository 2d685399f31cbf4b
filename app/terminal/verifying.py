"""The verification of a change that `sayso diff` has opened, outside any session."""

import sys
from contextlib import ExitStack
from pathlib import Path

from ...agent.drafting.manager import DraftManager
from ...agent.verify.evidence import Evidence
from ...agent.verify.subject import subject_of
from ...agent.verify.verification import Verification
from ...session.options import UsageError
from ...session.project import make_verifier, open_workspace
from ...widgets.text.sanitize import one_line
from ...workspace.cancel import CancelToken
from ...workspace.git.source import Source
from ...workspace.git.sources import Sources
from ..config.load import load_and_warn


def verify(sources: Sources, source: Source, cancel: CancelToken, *, hunks: bool) -> Evidence:
    """The commands come from the user's own checkout, whatever the change says of them."""
    project = Path.cwd()
    settings = load_and_warn(project).settings
    with open_workspace(project, settings.tools) as workspace, ExitStack() as stack:
        verifier = make_verifier(DraftManager(workspace, settings.drafts), settings)
        verification = stack.enter_context(Verification(verifier))
        verification.show(subject_of(sources, source, [*source.diffs(cancel)]), {})
        verification.confirms = False  # The flag is a yes for this run alone.
        if not (checks := verification.now.checks):
            raise UsageError(verification.now.note)
        commands = one_line(", ".join(check.command for check in checks), strict=True)
        print(f"sayso: Verifying: {commands}", file=sys.stderr)
        verification.start(hunks=hunks)
        if question := verification.wait(cancel).question:
            if not _agrees(question):
                raise UsageError("Nothing was run, since nothing confines commands here.")
            verification.start(hunks=hunks)
        return verification.wait(cancel)


def _agrees(question: str) -> bool:
    if not sys.stdin.isatty():
        return False
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
