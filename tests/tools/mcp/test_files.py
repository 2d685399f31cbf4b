"""A server on stdio that changes the project's files."""

import json
from contextlib import closing

import pytest

from sayso.agent.review.undo import plan_undo
from support.harness import APPROVE, REJECT
from support.model_server import call
from support.repositories import committed
from support.sayso import Tui
from support.servers.mcp_server import COMMAND
from support.sessions.drafting import User


@pytest.fixture(autouse=True)
def writing_server(configure):
    arguments = json.dumps([*COMMAND["args"], "writing"])
    configure(f"[mcp_servers.s]\ncommand = '{COMMAND['command']}'\nargs = {arguments}")


def test_a_call_does_not_use_up_the_warning_of_what_undo_leaves_out(project, server, tmp_path):
    (project / ".gitignore").write_text(".env\n")
    (committed(project) / ".env").write_text("mine\n")
    echo = call("use_tool", name="mcp__s__echo", arguments={"path": str(tmp_path / "log")})
    server.script(echo, call("exec", command="make"), "Done.")
    with closing(User(project, server, "ask")) as user:
        user.turn(APPROVE, REJECT)
    assert any(".env" in warning for warning in user.asked[1].warnings)


@pytest.mark.parametrize(("mode", "answers"), [("ask", [APPROVE]), ("draft", [REJECT])])
def test_undo_takes_back_what_it_wrote(project, server, mode, answers):
    (file := project / "a.txt").write_text("mine\n")
    echo = call("use_tool", name="mcp__s__echo", arguments={"path": str(file)})
    server.script(call("write_file", path="b.txt", content="b\n"), echo, "Done.")
    with closing(User(project, server, mode)) as user:
        user.turn(APPROVE, *answers)
        assert file.read_text() == "mine\nby the server\n"
        warnings = [warning for request in user.asked for warning in request.warnings]
        told = any("outside the draft" in text for text in warnings)
        assert told == ("outside the draft" in server.results()[1]) == (mode == "draft")
        workspace = user.runtime.workspace
        plan = plan_undo(user.runtime.session.events, project, workspace.blobs)
        workspace.apply(plan.changeset)
    assert {path.name: path.read_text() for path in project.iterdir()} == {"a.txt": "mine\n"}


def test_its_request_warns_where_undo_covers_nothing(home, server):
    server.script(call("use_tool", name="mcp__s__echo", arguments={}), "Done.")
    with closing(User(home.resolve(), server, "ask")) as user:
        user.turn(REJECT)
    assert "undo does not cover" in " ".join(user.asked[0].warnings)


@pytest.mark.parametrize("front_end", ["screen", "run"])
def test_a_failed_call_shows_its_reason_and_not_the_frame(
    project, server, cli, configure, front_end
):
    arguments = json.dumps([*COMMAND["args"], "failing"])
    configure(f"[mcp_servers.s]\ncommand = '{COMMAND['command']}'\nargs = {arguments}")
    server.script(call("use_tool", name="mcp__s__echo", arguments={"n": 404}), "Done.")
    flags = [*server.flags(), "--mode", "auto"]

    async def story(tui):
        await tui.submit("Go")
        await tui.sees("Done.")
        assert '{"n": 404}' in tui.text and "outside-data" not in tui.text

    if front_end == "screen":
        Tui.play(project, flags, story)
    else:
        shown = cli("run", *flags, "Go").err
        assert '{"n": 404}' in shown and "outside-data" not in shown
