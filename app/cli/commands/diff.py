"""Review any change, with its mechanical parts folded.

With no WHAT, it takes all uncommitted work, new files included. It needs no model.
Paths after WHAT, or after --, narrow it to those files, folders or globs.
"""

import argparse
import json
import os
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ....agent.log.masked import masked
from ....agent.verify.evidence import Evidence
from ....session.options import Options, UsageError
from ....tools.vault.store import vault_mask
from ....widgets.text.sanitize import one_line
from ....workspace.cancel import CancelToken
from ....workspace.folds import Folded
from ....workspace.git.source import Source
from ....workspace.git.sources import Sources
from ....workspace.masking import Mask
from ...terminal import changes
from ...terminal.signals import STDERR, STDIN, STDOUT


def configure(parser: argparse.ArgumentParser) -> None:
    changes.add_source_arguments(parser)
    parser.set_defaults(after_dashes=[])
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument(
        "--verify", action="store_true", help="first run the verify commands on exactly this"
    )
    parser.add_argument(
        "--no-hunks", action="store_true", help="with --verify, do not leave each hunk out in turn"
    )
    parser.add_argument("--plain", action="store_true", help="print it, as into a pipe")


def main(parsed: argparse.Namespace) -> int | None:
    cancel, mask = CancelToken(), vault_mask()
    with Sources(Path.cwd(), cancel) as sources:
        source = _open(sources, parsed)
        evidence = Evidence()
        if parsed.verify:
            from ...terminal.verifying import verify

            evidence = verify(sources, source, cancel, hunks=not parsed.no_hunks)
        if parsed.json:
            for note in source.notes:
                print(f"sayso: {one_line(note)}", file=sys.stderr)
            print(json.dumps(masked(as_json(source.fold(cancel), evidence), mask)))
            return None
        if source.changeset and _has_screen(parsed):
            return _view(source, evidence, mask, cancel)
        lines = [
            *changes.opening(source),
            *evidence.lines(),
            *evidence.failing_output().splitlines(),
        ]
        print(mask.text("\n".join(map(one_line, lines))), flush=True)
        if source.changeset:
            from ...terminal.review_lines import folded_lines

            lines = folded_lines(source.fold(cancel))
            sys.stdout.writelines(f"{mask.text(line)}\n" for line in lines)
    return None


def _open(sources: Sources, parsed: argparse.Namespace) -> Source:
    source = changes.named_by(parsed, sources, _piped_patch)
    is_named = parsed.what or parsed.staged or parsed.pr
    if not is_named and os.isatty(STDERR) and Path("/dev/stdin").is_fifo():
        # It is not read, since a script's `while read` loop may own it.
        print("sayso: This is not the piped input. For that, run `sayso diff -`.", file=sys.stderr)
    return source


def _piped_patch() -> bytes:
    if sys.stdin.isatty():
        raise UsageError("Pipe a patch in, as with `sayso diff - < fix.patch`.")
    return sys.stdin.buffer.read()


def _has_screen(parsed: argparse.Namespace) -> bool:
    """After a patch, the keys come from the terminal itself."""
    if parsed.plain or not (os.isatty(STDOUT) and os.isatty(STDERR)):
        return False
    if os.environ.get("TERM") == "dumb":
        return False
    if parsed.what[:1] == ["-"]:
        with suppress(OSError), open(os.ttyname(STDOUT), "rb") as terminal:
            os.dup2(terminal.fileno(), STDIN)
    return os.isatty(STDIN)


def _view(source: Source, evidence: Evidence, mask: Mask, cancel: CancelToken) -> int:
    from ...terminal import tuning

    tuning.before_start()
    from ...tui.diff_app import view

    closing, status = view(
        source, cancel, mask, evidence.findings, replace(evidence, findings=()).lines()
    )
    if output := evidence.failing_output():
        print("\n".join(map(one_line, output.splitlines())))
    if closing.comments:
        print(changes.as_markdown(source, closing.comments), flush=True)
    if not closing.opens_session:
        return status
    from ...tui.app import run_app

    return run_app(
        Options(), changes.as_prompt(source, closing.comments) if closing.comments else ""
    )


def as_json(folded: Folded, evidence: Evidence) -> dict[str, object]:
    return {
        "version": 1,
        "changed_lines": folded.changed_lines,
        "lines_to_read": folded.lines_to_read,
        "files": [
            {"path": file.diff.name, "old_path": file.old_name if file.renamed_from else None}
            for file in folded.files
        ],
        "folds": [
            {"kind": fold.kind, "summary": fold.summary, "lines": len(fold.lines)}
            for fold in folded.folds
        ],
        "to_read": [
            {
                "path": folded.name(line),
                "side": line.side,
                "line": line.at + 1,
                "text": folded.text(line).removesuffix("\n").removesuffix("\r"),
            }
            for line in folded.to_read
        ],
        "findings": [finding.as_json() for finding in (*folded.findings, *evidence.findings)],
        "verify": evidence.as_json(),
    }
