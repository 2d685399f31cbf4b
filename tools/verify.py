"""/verify: runs the verify commands on the draft that is open, or else on uncommitted work."""

from contextlib import ExitStack

from ..session.commands.base import Invocation, SlashCommand

_HUNKS = "hunks"


def _verify(invocation: Invocation) -> None:
    from ..agent.drafting.mode import attached_draft
    from ..agent.drafting.review import DraftReview
    from ..agent.review.approvals import Approval
    from ..agent.verify.subject import subject_of
    from ..agent.verify.verification import UNCONFINED, Verification
    from ..workspace.errors import SaysoError
    from ..workspace.git.sources import Sources

    if invocation.argument not in ("", _HUNKS):
        raise SaysoError(f"Use /verify, or /verify {_HUNKS} to leave each hunk out in turn.")
    agent, cancel = invocation.runtime.agent, invocation.cancel
    verifier, draft = agent.approvals.verifier, attached_draft(agent)
    assert verifier
    with ExitStack() as stack:
        if draft:
            approval = Approval(agent.approvals, (), agent.emit, cancel)
            subject, left_out = DraftReview(draft, verifier.drafts.real, approval).subject()
        else:
            sources = stack.enter_context(Sources(invocation.runtime.project, cancel))
            source = sources.uncommitted()
            subject, left_out = (
                subject_of(sources, source, [*source.diffs(cancel)]),
                dict[str, frozenset[int]](),
            )
        ran = draft.record.commands_in(invocation.runtime.project) if draft else []
        verification = stack.enter_context(Verification(verifier, ran))
        verification.show(subject, left_out)
        commands = ", ".join(check.command for check in verification.now.checks)
        if verification.now.is_proposed and not _agrees(invocation, f"Verify with {commands}?"):
            return
        if commands and not verifier.drafts.confines:
            if not _agrees(invocation, UNCONFINED):
                return
            verification.may_stray = True
        if commands:
            invocation.say(f"Verifying {'the draft' if draft else 'your files'}: {commands}")
        verification.start(hunks=invocation.argument == _HUNKS)
        evidence = verification.wait(cancel).with_findings_of(subject.diffs)
    if output := evidence.failing_output(1500):
        invocation.say(output)
    agent.emit(evidence.as_event())
    if evidence.checks:
        invocation.controller.tell_model("\n".join(["The user ran /verify:", *evidence.lines()]))


def _agrees(invocation: Invocation, question: str) -> bool:
    return invocation.pick(question, [("Yes", ""), ("No", "")]) == 0


COMMANDS = (SlashCommand("verify", "run the tests on exactly these changes", _verify, "[hunks]"),)
