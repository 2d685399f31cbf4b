import json
import shlex
import subprocess
import threading
from urllib.parse import urlencode

import httpx2
import pytest

from sayso.app.cli.tool_list import open_registry
from sayso.tools.mcp.wiring import server_named
from sayso.workspace.cancel import CancelToken
from support.model_server import call
from support.processes import running
from support.sayso import SAYSO, Tui
from support.servers.mcp_server import COMMAND
from support.waiting import until

TOML = f"[mcp_servers.s]\ncommand = '{COMMAND['command']}'\nargs = {json.dumps(COMMAND['args'])}\n"


def available(cli):
    return {row["name"]: row["available"] for row in json.loads(cli("tools", "list", "--json").out)}


def test_install_and_remove_keep_comments(cli, configure):
    path = configure("# Mine\n[mcp_servers.old]\ncommand = 'x'\n\n# Rules\n[permissions]\n")
    arguments = "--command", COMMAND["command"], "--args", json.dumps(COMMAND["args"])
    assert [cli("tools", "install", "s", *arguments).status for _ in "12"] == [0, 2]
    tools = available(cli)
    assert (tools["read_file"], tools["mcp__s__echo"], tools["mcp__old__*"]) == (True, True, False)
    assert [cli("tools", "remove", name).status for name in ("old", "s", "s")] == [0, 0, 2]
    assert path.read_text().split() == ["#", "Mine", "#", "Rules", "[permissions]"]


def test_a_command_may_be_a_whole_line_or_a_path_with_a_space(cli, project):
    line = shlex.join([COMMAND["command"], *COMMAND["args"]])
    (script := project / "my server").write_text(f"#!/bin/sh\nexec {line}\n")
    script.chmod(0o755)
    for name, command in (("line", line), ("path", script)):
        cli("tools", "install", name, "--command", command)
    assert {"mcp__line__echo", "mcp__path__echo"} <= available(cli).keys()


def test_a_call_to_a_server_that_is_turned_off_says_so(cli, configure, server):
    configure("[mcp_servers.'my.notes']\ncommand = 'x'\nenabled = false")
    server.script(call("mcp__my_notes__find"), call("load_tools", names=["mcp__my_notes"]), "Oh.")
    assert cli("run", *server.flags("chat"), "Go").err.count("It is turned off in") == 2


def test_a_login_to_an_untrusted_server_points_to_trust(cli, project):
    (project / ".mcp.json").write_text(json.dumps({"mcpServers": {"s": COMMAND}}))
    assert "sayso trust" in cli("tools", "login", "s").err


@pytest.mark.parametrize("name", [".mcp.json", "config/mcporter.json"])
def test_a_projects_servers_count_only_while_their_content_is_trusted(cli, project, name):
    (path := project / name).parent.mkdir(exist_ok=True)
    path.write_text("// Ours\r\n" + json.dumps({"mcpServers": {"s": COMMAND}}), "utf-16")
    assert "mcp__s__echo" not in available(cli)
    assert "mcp_server.py" in cli("trust", "--yes").out
    assert available(cli)["mcp__s__echo"]
    path.write_text(json.dumps({"mcpServers": {"s": COMMAND | {"env": {"A": "b"}}}}))
    assert "mcp__s__echo" not in available(cli)


def test_a_pinned_tool_is_in_the_first_request(cli, project, server, configure):
    configure(f"[tools]\npin = ['mcp__s__echo']\n{TOML}")
    server.script(call("mcp__s__echo", word="hi"), "Done.")
    assert cli("run", *server.flags(), "--allow", "mcp__s__*", "Go").status == 0
    assert '"hi"' in server.results()[0]
    with open_registry(project) as registry:
        assert "mcp__s__echo" in [spec.name for spec in registry.toolbox(small=False).offered()]
        assert server_named(registry.sources, "s").state == "idle"


def test_no_server_survives_kill_9(project, server, configure):
    configure(TOML.replace('"]\n', '", "stubborn"]\n'))
    server.script(call("mcp__s__facts"), call("mcp__s__hang"))
    argv = [*SAYSO, "run", "--json", "--mode", "auto", *server.flags("chat"), "Go"]
    with subprocess.Popen(argv, cwd=project, stdout=subprocess.PIPE) as sayso:
        line = next(line for line in sayso.stdout if b'\\"pid\\"' in line)
        sayso.kill()
    pid = json.loads(json.loads(line)["text"].splitlines()[1])["pid"]
    until(lambda: not running(pid))


def test_the_first_list_of_servers_waits_for_their_start(project, server, configure, monkeypatch):
    configure(TOML)
    monkeypatch.setattr("sayso.tools.mcp.feature._SECONDS_TO_START", 120)

    async def story(tui):
        await tui.submit("/mcp")
        await tui.sees("ready, 6 tools")

    Tui.play(project, server.flags(), story)


def test_the_screen_restarts_a_server_and_shows_its_log(project, server, configure):
    configure(TOML)

    async def story(tui):
        assert server_named(tui.runtime.sources, "s").state == "idle"
        await tui.submit("/mcp restart s")
        await tui.sees("s: ready, 6 tools")
        await tui.submit("/mcp log s")
        await tui.sees("A banner, which is not JSON")

    Tui.play(project, server.flags(), story)


@pytest.fixture
def guarded():
    """The SDK's own server, behind an OAuth login that consents to everything."""
    import socket

    import uvicorn
    from mcp.server.mcpserver import MCPServer
    from starlette.requests import Request
    from starlette.responses import JSONResponse, RedirectResponse

    inner = MCPServer("guarded", log_level="ERROR")
    inner.tool(name="secret")(lambda: "42")
    app, listener = inner.streamable_http_app(), socket.create_server(("127.0.0.1", 0))
    base = f"http://127.0.0.1:{listener.getsockname()[1]}"
    pages = {
        "/.well-known/oauth-protected-resource/mcp": {
            "resource": f"{base}/mcp",
            "authorization_servers": [base],
        },
        "/.well-known/oauth-authorization-server": {
            "issuer": base,
            "authorization_endpoint": f"{base}/authorize",
            "token_endpoint": f"{base}/token",
            "registration_endpoint": f"{base}/register",
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
        },
        "/register": {"client_id": "c", "token_endpoint_auth_method": "none"},
        "/token": {"access_token": "granted", "token_type": "Bearer", "expires_in": 3600},
    }

    async def gate(scope, receive, send):
        request = Request(scope) if scope["type"] == "http" else None
        if not request or request.headers.get("authorization") == "Bearer granted":
            return await app(scope, receive, send)
        answer = JSONResponse(pages.get(scope["path"]), 200 if scope["path"] in pages else 401)
        if scope["path"] == "/authorize":
            asked = request.query_params
            back = urlencode({"code": "1", "state": asked["state"]})
            answer = RedirectResponse(f"{asked['redirect_uri']}?{back}")
        return await answer(scope, receive, send)

    config = uvicorn.Config(gate, log_config=None, timeout_graceful_shutdown=1)
    web = uvicorn.Server(config)
    (thread := threading.Thread(target=web.run, args=[[listener]], daemon=True)).start()
    until(lambda: web.started)
    yield f"{base}/mcp"
    web.should_exit = True
    thread.join(10)


def browse(address):
    threading.Thread(target=lambda: httpx2.get(address, follow_redirects=True)).start()


def test_a_login_from_a_shell_counts_in_a_session_that_is_open(connect, guarded):
    session, shell = (connect({"s": {"url": guarded}}) for _ in "12")
    for _ in "12":
        assert "sayso tools login s" in session.call("mcp__s__secret").text
    shell.servers["s"].log_in(browse, CancelToken())
    assert "42" in session.call("mcp__s__secret").text and len(session.warnings) == 1


def test_a_login_is_begun_by_the_user_and_lasts(cli, project, configure, guarded, home):
    table = "[mcp_servers.{}]\nurl = '" + guarded + "'\n"
    tokens = [f"{table.format(word)}bearer_token = '{word}'\n" for word in ("granted", "wrong")]
    configure("".join([table.format("s"), *tokens]))
    listed = cli("tools", "list").out
    assert "s needs a login" in listed and "HTTP 401" in listed and "granted__secret" in listed

    with open_registry(project) as registry:
        server_named(registry.sources, "s").log_in(browse, CancelToken())
    assert available(cli)["mcp__s__secret"] and "granted" in (home / "sayso/keys.json").read_text()
    assert cli("tools", "logout", "s").status == 0
    assert not available(cli)["mcp__s__*"]
