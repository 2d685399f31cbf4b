"""What a kept draft copied from an ignored file may come to be its last copy."""

from contextlib import closing

import pytest

from sayso.agent.review.undo import plan_undo
from support.harness import APPROVE
from support.model_server import call, reply
from support.sessions.drafting import User


@pytest.mark.parametrize("is_gone", [False, True])
def test_undo_spares_the_copy_only_once_the_file_has_gone(project, server, is_gone):
    (project / ".gitignore").write_text(".env\n")
    (project / ".env").write_text("NAME=mine\n")
    (project / "a.py").write_text("a = 1\n")
    server.script(reply(call("exec", command="cp .env env.txt; cp a.py b.py")), "Ok.")
    with closing(User(project, server, "draft")) as user:
        user.turn(APPROVE)
        for name in (".env", "a.py") * is_gone:
            (project / name).unlink()
        plan = plan_undo(user.runtime.session.events, project, user.runtime.workspace.blobs)
    removed = [change.path.rpartition("/")[2] for change in plan.changeset]
    assert removed == (["b.py"] if is_gone else ["b.py", "env.txt"])
    reasons = [conflict.reason for conflict in plan.conflicts]
    assert reasons == ["it may be the last copy of what .env held"] * is_gone


def test_a_copy_is_traced_from_the_folder_in_which_it_was_made(project, server):
    (project / ".gitignore").write_text(".env\n")
    (project / "api").mkdir()
    (project / "api/.env").write_text("NAME=mine\n")
    server.script(reply(call("exec", command="cp .env env.txt", workingDir="api")), "Ok.")
    with closing(User(project, server, "draft")) as user:
        user.turn(APPROVE)
        (project / "api/.env").unlink()
        plan = plan_undo(user.runtime.session.events, project, user.runtime.workspace.blobs)
    assert not plan.changeset and "last copy" in plan.conflicts[0].reason
