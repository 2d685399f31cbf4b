import asyncio
import gc
import json
import pickle
import socket
import tempfile
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from typing import NotRequired, TypedDict

import pydantic
import pytest

from sayso import sdk
from sayso.agent.events import OutputStreamed
from sayso.sdk import AgentError, Call, DirectoryWorkspace, Editor, ScriptedModel, agent, run_agent
from sayso.workspace.drafts import probe
from support.model_server import PROTOCOLS, ModelServer, call, stalled
from support.programs import missing
from support.waiting import until_async

ALL = {"list", "read", "create", "edit", "delete"}


@dataclass
class AsDataclass:
    day: date


class AsModel(pydantic.BaseModel):
    day: date


class Inner(TypedDict):
    n: int


class AsTypedDict(TypedDict):
    day: date
    more: NotRequired[list[Inner] | None]


class Branch(TypedDict, total=False):
    below: list["Branch"]


class Lookup:
    spec = sdk.ToolSpec("lookup", "Look up.", {"type": "object", "properties": {}})

    def invoke(self, arguments, context):
        return {"found": 1 / arguments["n"]}


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_only_what_was_granted_reaches_a_real_service(protocol, project, monkeypatch):
    (project / "AGENTS.md").write_text("Secret house rules")
    monkeypatch.chdir(project)
    with ModelServer() as server:
        server.script(call("read_file", path="AGENTS.md"), call("lookup", n=2), "Half.")
        choice = server.choice(protocol)
        llm = sdk.model(choice.pop("name"), **choice)
        execution = run_agent(
            "Go", model=llm, tools=[Lookup()], instructions="Be kind", context=[7]
        )
    assert (execution.value, execution.usage.output) == ("Half.", 60)
    assert len(server.requests[0]["tools"]) == 1 and server.prompts() == ["Go\n\nContext:\n[7]"]
    assert "no tool named" in server.results()[0] and server.results()[1] == '{"found": 0.5}'
    assert "Be kind" in json.dumps(server.requests) and "Secret" not in json.dumps(server.requests)


def test_another_server_is_not_sent_openais_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-openai")
    with ModelServer() as server:
        server.script("Hi.")
        agent("Go", model=sdk.model("ollama/x", base_url=f"{server.url}/v1"))
    assert "sk-openai" not in str(server.headers)


def test_an_exception_in_a_tool_is_an_error_result():
    llm = ScriptedModel([Call("lookup", n=0), "Sorry."])
    assert agent("Go", model=llm, tools=[Lookup()]) == "Sorry."
    assert "ZeroDivisionError" in json.loads(llm.results[0])["error"]


@pytest.mark.parametrize(
    ("returns", "expected"),
    [
        (AsDataclass, AsDataclass(date(2026, 1, 2))),
        (AsModel, AsModel(day=date(2026, 1, 2))),
        (AsTypedDict, {"day": date(2026, 1, 2), "more": [{"n": 1}]}),
    ],
)
def test_an_invalid_answer_goes_back_with_the_reason(returns, expected):
    good = Call("final_result", day="2026-01-02", more=[{"n": 1}])
    llm = ScriptedModel(["Tomorrow.", Call("final_result", day="soon"), good])
    assert agent("When?", model=llm, returns=returns) == expected
    assert "day: Input should be a valid date" in llm.results[0]


def test_an_answer_that_is_no_object_is_wrapped():
    llm = ScriptedModel([Call("final_result", value=[{"day": "2026-01-02"}])])
    assert agent("When?", model=llm, returns=list[AsModel])[0].day.day == 2


@pytest.mark.parametrize("step", ["Words.", Call("final_result")])
def test_retries_are_bounded(step):
    with pytest.raises(AgentError, match="no valid answer in 4 tries"):
        agent("When?", model=ScriptedModel([step] * 9), returns=AsModel)


def test_max_turns_raises_with_what_was_done(project):
    llm = ScriptedModel([Call("write_file", path="a", content="x")] * 9)
    workspace = DirectoryWorkspace(project, allow=ALL)
    with pytest.raises(AgentError) as raised:
        agent("Go", model=llm, workspace=workspace, tools=[Editor()], max_turns=2)
    assert (raised.value.outcome, len(raised.value.execution.changeset)) == ("limit", 1)


def test_bad_grants_are_refused_before_any_request(project):
    @sdk.tool
    def final_result(): ...

    reader = DirectoryWorkspace(project, allow={"read"})
    for told, options in {
        "unique": {"tools": [Lookup(), Lookup()]},
        "reserved": {"tools": [final_result]},
        "need a workspace": {"tools": [Editor()]},
        "verify needs a workspace": {"verify": ["true"]},
        "does not allow": {"tools": [sdk.builtin("edit_file")], "workspace": reader},
        "letters": {"resources": {"a b": sdk.DirectoryResource(project, allow={"read"})}},
    }.items():
        with pytest.raises(ValueError, match=told):
            agent("Go", model=ScriptedModel([]), **options)
    with pytest.raises(ValueError, match="'write' is not one of"):
        DirectoryWorkspace(project, allow={"write"})


def test_without_a_workspace_a_tools_context_reaches_no_file(project):
    (project / "a").write_text("x")

    @sdk.tool
    def peek(context) -> str:
        return context.files.read(context.files.resolve(str(project / "a"))).decode()

    llm = ScriptedModel([Call("peek"), "No."])
    agent("Go", model=llm, tools=[peek])
    assert "no workspace" in llm.results[0]


def test_approve_sees_each_write_and_command(project):
    asked = []
    llm = ScriptedModel(
        [[Call("write_file", path="a", content="x"), Call("exec", command="touch b")], "Ok."]
    )
    execution = run_agent(
        "Go",
        model=llm,
        workspace=DirectoryWorkspace(project, allow=ALL),
        tools=[sdk.builtin("write_file"), sdk.builtin("exec")],
        approve=lambda request: asked.append(request) or isinstance(request.subject, sdk.Command),
    )
    assert llm.offered == ["write_file", "exec"] and len(asked) == 2
    assert [diff.name for diff in execution.diffs] == [p.name for p in project.iterdir()] == ["b"]


def test_an_exception_in_a_callback_stops_the_run_and_is_raised(project):
    for callback in ("approve", "on_event"):
        with pytest.raises(ZeroDivisionError):
            agent(
                "Go",
                model=ScriptedModel([Call("write_file", path="a", content="x"), "Ok."]),
                workspace=DirectoryWorkspace(project, allow=ALL),
                tools=[Editor()],
                **{callback: lambda _: 1 / 0},
            )
    assert not list(project.iterdir())


def test_a_draft_is_applied_whole_or_not_at_all(project):
    def draft():
        (project / "a").write_text("one\n")
        writes = [Call("write_file", path=name, content="two\n") for name in "ab"]
        workspace = DirectoryWorkspace(project, allow=ALL, draft=True)
        llm = ScriptedModel([writes, "Ok."])
        return run_agent("Go", model=llm, workspace=workspace, tools=[Editor()])

    conflicting = draft()
    (project / "a").write_text("mine\n")
    with pytest.raises(sdk.SaysoError, match="conflicts"):
        conflicting.apply()
    (dropped := draft()).discard()
    with pytest.raises(sdk.SaysoError, match="no draft"):
        dropped.apply()
    assert not (project / "b").exists()
    draft().apply()
    assert (project / "a").read_text() == (project / "b").read_text() == "two\n"


def test_a_token_and_a_cancelled_task_each_end_a_silent_stream():
    with ModelServer() as server:
        server.respond = stalled("Hm")
        choice = server.choice("chat")
        llm, token = sdk.model(choice.pop("name"), **choice), sdk.CancelToken()

        def cancel_on_text(event):
            if isinstance(event, sdk.ReplyStreamed):
                threading.Thread(target=token.cancel).start()

        with pytest.raises(AgentError) as raised:
            agent("Go", model=llm, cancel=token, on_event=cancel_on_text)
        assert raised.value.outcome == "interrupted"

        async def cancel_the_task():
            events = []
            task = asyncio.create_task(sdk.agent_async("Go", model=llm, on_event=events.append))
            await until_async(lambda: any(isinstance(event, sdk.ReplyStreamed) for event in events))
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            return events[-1].outcome

        assert asyncio.run(cancel_the_task()) == "interrupted"


def test_a_method_is_a_tool_of_its_object():
    @dataclass
    class Shop:
        stock: int

        @sdk.tool
        async def left(self, sold: int) -> int:
            """What is left."""
            return self.stock - sold

    steps = [Call("left", sold=2), lambda results: results[0]]
    assert agent("Go", model=ScriptedModel(steps), tools=[Shop(7).left]) == "5"


def test_agents_run_at_once_from_threads_and_from_async_code():
    together = threading.Barrier(4, timeout=60)

    @sdk.tool
    async def where() -> int:
        return id(asyncio.get_running_loop())

    def options(wait=lambda: None):
        steps = [Call("where"), lambda results: (wait(), results[0])[1]]
        return {"model": ScriptedModel(steps), "tools": [where]}

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda _: agent("Go", **options(together.wait)).isdigit(), range(4)))

    async def inside_a_loop():
        own = str(id(asyncio.get_running_loop()))
        assert agent("Go", **options()) != own
        runs = (sdk.agent_async("Go", **options(together.wait)) for _ in range(4))
        assert await asyncio.gather(*runs) == [own] * 4

    asyncio.run(inside_a_loop())


@pytest.fixture
def confined(project):
    if not (backend := probe()).confines:
        missing(backend.why)
    workspace = DirectoryWorkspace(project, allow=ALL, draft=True)
    return {"workspace": workspace, "tools": [sdk.builtin("exec")]}


def test_a_draft_does_not_take_back_a_save_made_while_its_command_ran(project, confined):
    (project / "a").write_text("one\n")

    def save(event):
        if isinstance(event, OutputStreamed) and (project / "a").read_text() == "one\n":
            (project / "a").write_text("mine\none\n")
            (project / "saved").write_text("yes")

    (project / "saved").touch()
    line = "echo two >> a; echo up; until [ -s saved ]; do sleep 0.05; done"
    llm = ScriptedModel([Call("exec", command=line), "Ok."])
    execution = run_agent("Go", model=llm, on_event=save, **confined)
    with pytest.raises(sdk.SaysoError, match="conflicts"):
        execution.apply()
    assert (project / "a").read_text() == "mine\none\n"


@pytest.mark.parametrize("approve", [None, lambda _: True], ids=["alone", "approved"])
def test_only_an_approval_lets_a_drafted_command_reach_a_port(confined, approve):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = str(server.getsockname()[1])
        line = f"bash -c 'echo > /dev/tcp/127.0.0.1/$0' {port}"
        llm = ScriptedModel([Call("exec", command="./reach", needs=[port]), "Ok."])
        (script := confined["workspace"].path / "reach").write_text(line)
        script.chmod(0o755)
        agent("Go", model=llm, approve=approve, **confined)
    assert ("[exit 0]" if approve else "needs is not allowed") in llm.results[0]


def test_a_models_name_in_place_of_a_model_says_what_to_pass():
    with pytest.raises(TypeError, match=r"model\('anthropic/some'\)"):
        agent("Hello", model="anthropic/some")


def test_a_typed_dict_may_hold_its_own_kind():
    llm = ScriptedModel([Call("final_result", below=[7]), Call("final_result", below=[{}])])
    assert agent("Draw it", model=llm, returns=Branch) == {"below": [{}]}


@pytest.mark.parametrize(("key", "advice"), [(None, "GROQ_API_KEY"), ("wrong", "api_key")])
def test_a_service_keeps_its_name_and_a_refused_key_says_which_to_set(key, advice):
    with ModelServer(key="right") as server:
        llm = sdk.model("groq/x", base_url=f"{server.url}/v1", api_key=key)
        with pytest.raises(AgentError, match=advice):
            agent("Go", model=llm)
    assert llm.name == "groq/x"


def test_an_error_can_come_back_from_another_process(project):
    llm = ScriptedModel([Call("write_file", path="a", content="x")])
    workspace = DirectoryWorkspace(project, allow=ALL, draft=True)
    with pytest.raises(AgentError) as raised:
        agent("Go", model=llm, workspace=workspace, tools=[Editor()])
    error = pickle.loads(pickle.dumps(raised.value))
    assert (str(error), error.outcome) == (str(raised.value), "failed")
    assert error.execution.diffs == raised.value.execution.diffs != ()


def test_a_draft_is_cleared_away_without_a_warning(project, home, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(home))
    workspace = DirectoryWorkspace(project, allow=ALL, draft=True)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        run_agent("Go", model=ScriptedModel(["Done."]), workspace=workspace).apply()
        gc.collect()
    assert not [*home.glob("sayso-*")] and "sayso-" not in str([w.message for w in caught])
