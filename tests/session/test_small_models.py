"""A model marked as small, through `sayso run`."""

import pytest

from support.model_server import call
from support.sayso import run_sayso


@pytest.fixture
def run(project, server, configure):
    configure('[models."openai/test-model"]\nsmall = true\n')
    (project / "a.py").write_text("old = old\n")

    def run(*steps):
        server.script(*steps, "Done.")
        ran = run_sayso(project, "run", *server.flags("chat"), "--mode", "auto", "Go")
        assert ran.returncode == 0, ran.stderr
        return server.results()

    return run


def test_it_replaces_only_a_file_that_it_has_read(run, project):
    results = run(
        call("write_file", path="new.py", content="made\n"),
        call("write_file", path="a.py", content="blind\n"),
        call("read_file", path="a.py"),
        call("write_file", path="a.py", content="seen\n"),
    )
    assert "its text would be lost" in results[1] and "old = old" in results[2]
    assert [(project / name).read_text() for name in ("new.py", "a.py")] == ["made\n", "seen\n"]


def test_it_is_offered_the_argument_that_an_error_asks_for(run, server):
    [result] = run(call("edit_file", path="a.py", old_text="old", new_text="new"))
    offered = {tool["function"]["name"]: tool["function"] for tool in server.requests[0]["tools"]}
    assert "set replace_all" in result
    assert "replace_all" in offered["edit_file"]["parameters"]["properties"]
    assert offered.keys() == {"read_file", "write_file", "edit_file", "exec"}


def test_a_session_that_goes_on_with_a_large_model_gets_all_the_tools(run, project, server):
    run()
    server.script("Yes.", "Still.")
    for _ in range(2):
        run_sayso(project, "run", "-c", *server.flags("chat"), "--model", "openai/large", "More")
    small, large, again = server.requests
    assert "grep" in str(large["tools"]) and "grep" not in str(small["tools"])
    assert again["messages"][0] == large["messages"][0] != small["messages"][0]
