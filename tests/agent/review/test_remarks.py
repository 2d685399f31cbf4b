"""What the model is sent when it is asked about a change, and where its remarks go."""

import pytest

from sayso.agent.review.remarks import Adviser, AdvisingModel
from sayso.agent.review.requests import Comment
from sayso.workspace.cancel import CancelToken
from sayso.workspace.errors import SaysoError
from sayso.workspace.files.guard import PathGuard
from support.folding import ROOT, fold

FOLDED = fold({"a b.py": "x = 1\n"}, {"a b.py": "x = 2\n", "private/key.txt": "hunter2\n"})


def adviser(reply, sent):
    def complete(request, _cancel):
        sent.append(str(request))
        return reply

    guard = PathGuard(ROOT, block_paths=[f"{ROOT}/private"])
    return Adviser(lambda: AdvisingModel(complete, guard, None))


def test_remarks_go_to_their_lines_and_a_blocked_file_is_never_sent():
    sent = []
    asked = adviser("- `a b.py:1`: Why two?\nIt was one.\nelse.py:4: Unknown.", sent)
    assert asked.review(FOLDED, "", CancelToken()) == [
        Comment("", 0, "", "(It did not see 1 file: too large, or kept from it.)"),
        Comment("a b.py", 1, "", "Why two?\nIt was one."),
        Comment("", 0, "", "else.py:4: Unknown."),
    ]
    with pytest.raises(SaysoError, match="kept from the model"):
        asked.answer(FOLDED, Comment("private/key.txt", 1, "", ""), CancelToken())
    assert "1 + x = 2" in sent[0] and "hunter2" not in str(sent)


def test_the_model_gets_a_repeated_edit_once_and_whole():
    sent, line = [], "notify(" + "admin, " * 20 + "os.system(note))\n"
    before = {f"{n}.py": "a()\n" for n in range(3)}
    folded = fold(before, {name: text + line for name, text in before.items()})
    adviser("Fine.", sent).review(folded, "", CancelToken())
    assert not folded.to_read and sent[0].count("os.system(note)") == 1
