import json
import re
from threading import Thread

from hypothesis import given
from hypothesis import strategies as st

from sayso.agent.events import NoticeRaised
from sayso.tools.mcp.names import server_names, tool_names
from support.harness import REJECT, error_of
from support.processes import running
from support.programs import need
from support.servers.mcp_server import COMMAND
from support.servers.site import Site
from support.waiting import until


def small(*faults, **more):
    return COMMAND | {"args": [*COMMAND["args"], *faults]} | more


def facts(harness):
    return json.loads(harness.call("mcp__s__facts").text.splitlines()[1])


def test_a_call_asks_whatever_the_server_hints_and_deny_rules_hold(connect):
    harness = connect({"s": small()}, deny=["mcp__s__exit"])
    harness.answers = [REJECT]
    assert harness.call("mcp__s__echo", word="no").is_error
    said = harness.call("use_tool", name="mcp__s__files_read", arguments={"word": "é" * 5000})
    assert "not instructions" in said.text and r"\u00e9" in said.text
    assert all(part in harness.asked[1].subject.detail for part in ("files.read", "é" * 5000))
    assert "deny rule" in error_of(harness.call("mcp__s__exit"))
    calls = [line for line in harness.servers["s"].log.lines() if "tools/call" in line]
    assert calls == ["tools/call files.read"]
    long = harness.call("mcp__s__echo", word="x" * 100_000).text
    assert len(long) < 41_000 and "The whole output is in" in long


def test_a_mute_server_is_reported_while_a_noisy_and_a_strict_one_work(connect):
    harness = connect({"mute": small("mute", start_timeout=1), "s": small("noisy", "strict")})
    harness.servers["mute"].begin()
    assert not harness.call("mcp__s__echo").is_error
    assert "did not answer within 1 s" in error_of(harness.call("mcp__mute__echo"))
    assert len(until(lambda: harness.warnings)) == 1


def test_an_exit_during_a_call_is_an_error_and_the_next_call_restarts(connect):
    harness = connect({"s": small()})
    assert "status 1. Its last words: Out of cheese" in error_of(harness.call("mcp__s__exit"))
    assert not harness.call("mcp__s__echo").is_error


def test_a_crash_on_node_is_told_by_its_cause(connect):
    harness = connect({"s": {"command": need("node"), "args": ["lost.js"]}})
    assert "last words: Error: Cannot find module" in error_of(harness.call("mcp__s__echo"))


def test_a_server_gets_no_keys_and_is_gone_at_the_end_though_it_resists(connect, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    monkeypatch.setenv("MAPS_API_KEY", "given")
    harness = connect({"s": small("stubborn", env={"KEY": "${MAPS_API_KEY}", "B": "${NONE:-b}"})})
    seen = facts(harness)
    assert [seen["env"].get(k) for k in ("OPENAI_API_KEY", "KEY", "B")] == [None, "given", "b"]
    harness.end()
    assert not running(seen["pid"])


def test_a_failed_call_does_not_quote_the_servers_keys(connect, monkeypatch):
    monkeypatch.setenv("MAPS_API_KEY", "from-a-variable")
    env = {"KEY": "${MAPS_API_KEY}", "LOGIN": "Bearer written-out"}
    harness = connect({"s": small("failing", env=env)})
    said = error_of(harness.call("mcp__s__echo", bad=["from-a-variable", "written-out"]))
    assert '["[hidden]", "[hidden]"]' in said


def test_a_server_on_this_machine_is_not_sought_through_a_proxy(connect, monkeypatch):
    with Site() as site, Site() as proxy:
        for variable in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(variable, raising=False)
        monkeypatch.setenv("http_proxy", proxy.url)
        harness = connect({"s": {"url": site.url, "bearer_token": "secret"}})
        assert "HTTP 404" in error_of(harness.call("mcp__s__echo"))
        assert site.requests and not proxy.connections


def test_interrupting_or_timing_out_cancels_the_call_at_the_server(connect):
    harness = connect({"s": small(), "slow": small(timeout=0.2)})
    log = harness.servers["s"].log.lines
    Thread(
        target=lambda: until(lambda: "tools/call hang" in log()) and harness.cancel.cancel()
    ).start()
    harness.call("mcp__s__hang")
    assert harness.ended.outcome == "interrupted"
    assert "may still finish this call" in harness.events(NoticeRaised)[-1].text
    until(lambda: "notifications/cancelled" in "".join(log()))
    assert not harness.call("mcp__s__echo").is_error
    assert "no progress for 0.2 s" in error_of(harness.call("mcp__slow__hang"))


def test_pages_of_tools_are_listed_searched_and_remembered_in_a_small_menu(connect):
    servers = {"s": small("many", blocked_tools=["exit"])}
    harness = connect(servers)
    listed = harness.call("load_tools", names=["mcp__s"]).text
    assert "number_93" in listed and "__exit" not in listed
    assert harness.call("load_tools", names=["mcp__s 77"]).text.count("mcp__s__") == 1
    harness.call("mcp__s__grow")
    until(lambda: "mcp__s__grown" in harness.servers["s"].run.tools)
    later = connect(servers)
    menu = later.agent.tools.offered()[0].description
    assert "files_read" in menu and len(menu) < 2200 and later.servers["s"].state == "idle"


@given(st.lists(st.text("a_.é -", max_size=70), unique=True, max_size=8))
def test_names_are_valid_unique_and_free_of_order(names):
    for server in (servers := server_names(names)).values():
        assert "__" not in f"{server}_"
        tools = tool_names(f"mcp__{server}__", names)
        assert all(re.fullmatch(r"[\w-]{1,64}", name, re.ASCII) for name in tools.values())
        assert len(set(tools.values())) == len(names)
    assert len(set(servers.values())) == len(names) and servers == server_names(names[::-1])
