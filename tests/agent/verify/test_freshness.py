"""Whatever is switched, revised or saved, a result is shown only for its own bytes."""

from contextlib import closing

from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.agent.verify.subject import Subject
from sayso.agent.verify.verification import Verification
from sayso.workspace.cancel import CancelToken
from sayso.workspace.changeset import Change, File
from sayso.workspace.diff import diff_change
from support.sessions.drafting import User
from support.waiting import until

GAP = "-" + "\n" * 12
STEPS = st.lists(
    st.tuples(
        st.sampled_from(["start", "wait", "verify", "switch", "revise", "save"]), st.integers(0, 1)
    ),
    min_size=3,
    max_size=8,
)


def text(words):
    return "".join(f"{word}\n{GAP}" for word in words)


def test_a_result_is_never_shown_for_other_bytes(calc, project, server):
    calc("cat a saved | tr -d '\\n-'")
    (project / "a").write_text(text("ab"))
    fresh = []

    @settings(max_examples=8)
    @given(STEPS)
    def play(steps):
        blobs, path = verifier.drafts.real.blobs, str(project / "a")
        words, off, saved = ["c", "d"], set(), 0
        (project / "saved").write_text("0")

        def show():
            old, new = (File(blobs.put(text(each).encode()), 0o644) for each in ("ab", words))
            diff = diff_change(Change(path, old, new), blobs, project)
            live.show(Subject((diff,), blobs), {path: frozenset(off)})

        def is_true():
            after = live.now.checks[0].after
            on = "".join("ab"[n] if n in off else word for n, word in enumerate(words))
            fresh.append(bool(after))
            return not after or f"{on}{saved}" in after.output

        with Verification(verifier) as live:
            show()
            for step, n in [("verify", 0), *steps, ("wait", 0)]:
                if step in ("start", "verify"):
                    live.start()
                if step in ("wait", "verify"):
                    live.wait(CancelToken())
                elif step == "switch":
                    off ^= {n}
                elif step == "revise":
                    words[n] = words[n].swapcase()
                elif step == "save":
                    saved += 1
                    (project / "saved").write_text(str(saved))
                    live._stirred.set()  # Else it looks only once a second.
                    until(is_true)
                show()
                assert is_true()

    with closing(User(project, server, "draft")) as user:
        verifier = user.runtime.agent.approvals.verifier
        play()
    assert any(fresh) and not all(fresh)


def test_another_look_spends_rules_and_memory_only_on_what_was_saved(user, project):
    runner, judged = user.runtime.agent.approvals.verifier.runner, []
    first = runner.stamps(CancelToken())
    user.runtime.workspace.guard.add_veto(judged.append)
    assert runner.stamps(CancelToken()) is first
    (saved := project / "calc.py").write_text("saved")
    second = runner.stamps(CancelToken())
    assert [path for path in judged if path.suffix == ".py"] == [saved]
    assert [path for path in first if first[path] is not second[path]] == [str(saved)]


def test_a_file_that_comes_to_be_ignored_is_let_go(user, project):
    runner, log = user.runtime.agent.approvals.verifier.runner, project / "run.log"
    log.write_text("1")
    assert str(log) in runner.stamps(CancelToken())
    (project / ".gitignore").write_text("*.log")
    log.write_text("12")
    assert str(log) not in runner.stamps(CancelToken())
