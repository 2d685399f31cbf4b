import threading

import pytest

from sayso.agent.events import ApprovalDecided, ApprovalRequested
from sayso.widgets.review.modal import ReviewModal
from support.model_server import ModelServer, call, held, reply, stalled
from support.sayso import Tui, run_sayso


@pytest.fixture
def server(monkeypatch):
    """Answers from `scripts`, by an agent's first prompt."""
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key")
    with ModelServer() as server:
        server.scripts = {}

        def respond(body):
            steps = server.scripts.get(server.prompts(body)[0])
            return steps.pop(0) if steps else "Done."

        server.respond = respond
        yield server


def spawning(*tasks, **more):
    return [reply(*(call("spawn", task=task, **more) for task in tasks))]


def writing(path):
    return reply(call("write_file", path=path, content="text\n"))


def play(project, server, story):
    return Tui.play(project, [*server.flags("chat"), "go"], story, size=(110, 30))


def two_ask(server, first, second):
    """The returned function waits until both requests are there, in that order."""
    go_on = threading.Event()
    server.scripts = {"go": spawning("one", "two"), "one": [first], "two": [held(second, go_on)]}

    async def both(tui):
        request = await tui.request()
        go_on.set()
        await tui.sees("1 more waiting")
        return request

    return both


def test_requests_queue_and_name_the_asker_and_both_agents_finish(project, server):
    both = two_ask(server, writing("a"), writing("b"))

    async def story(tui):
        await both(tui)
        await tui.sees("one asks: Create a")
        await tui.answer("y")
        await tui.sees("two asks: Create b")
        await tui.answer("n")
        await tui.idle()
        assert "✓ one" in tui.text
        assert "! two" in tui.text

    play(project, server, story)
    assert [path.name for path in project.iterdir()] == ["a"]


def test_a_cancelled_agents_request_leaves_and_its_key_approves_nothing_else(project, server):
    both = two_ask(server, writing("a"), writing("b"))

    async def story(tui):
        await both(tui)
        ReviewModal.arm_delay = 60
        tui.app.view.panes.cancel_requested.publish("a1")
        await tui.sees("two asks: Create b")
        await tui.press("y")
        await tui.until(lambda: tui.app.prompt.text == "y")
        assert "more waiting" not in tui.text
        assert len(tui.app.view.requests) == 1

    play(project, server, story)
    assert list(project.iterdir()) == []


@pytest.mark.parametrize(("second", "asks"), [("b", False), (".git/b", True)])
def test_a_waiting_request_is_not_asked_once_a_grant_covers_it(project, server, second, asks):
    both = two_ask(server, writing("a"), writing(second))

    async def story(tui):
        await both(tui)
        await tui.answer("Y")
        if asks:
            await tui.sees("one finished")
            assert (await tui.answer("n")).asker == "two"
        await tui.idle()
        decided = [e.by for e in tui.runtime.session.events if isinstance(e, ApprovalDecided)]
        assert len(decided) == 2 and decided.count("you") == 1 + asks

    play(project, server, story)
    assert (project / second).exists() != asks


def test_a_revised_request_comes_back_before_the_others(project, server):
    both = two_ask(server, *(reply(call("exec", command=f"echo {n}")) for n in "12"))

    async def story(tui):
        await both(tui)
        await tui.answer("e", "0", "enter")
        await tui.until(
            lambda: getattr(tui.app.screen, "request", None) and tui.app.screen.request.follows
        )
        assert (await tui.request()).asker == "one"
        await tui.sees("1 more waiting")

    play(project, server, story)


def test_the_user_opens_steers_and_cancels_agents(project, server):
    go_on = threading.Event()
    server.scripts = {
        "go": spawning("scout", "slow", "editor"),
        "scout": [held("Looking around.", go_on), "Tests only, then."],
        "slow": [stalled("Hm.")],
        "editor": [writing("new.txt")],
    }

    async def story(tui):
        await tui.answer("y")
        await tui.sees("✓ editor")
        await tui.sees("changes 1 file")
        await tui.press("ctrl+t", "down", "enter")
        await tui.sees("Looking around.")
        assert "Write to scout" in tui.text
        assert "changes 1 file" not in tui.text
        await tui.submit("only the tests")
        await tui.sees("Queued: only the tests")
        go_on.set()
        await tui.sees("✓ scout")
        await tui.press("ctrl+t", "down", "x")
        await tui.sees("x again to cancel")
        await tui.press("x")
        await tui.idle()
        assert "– slow" in tui.text
        await tui.press("down", "enter")
        await tui.sees("changes 1 file")

        server.scripts["editor"] = [stalled("Once more.")]
        await tui.submit("again")
        await tui.sees("Once more.")
        await tui.until(lambda: tui.app.view.controller.busy)
        await tui.press("escape")
        await tui.sees("esc interrupt")
        assert tui.app.view.panes.agent == "main" and "● editor" in tui.text
        await tui.press("ctrl+t", "escape")
        assert tui.app.focused is tui.app.prompt and "● editor" in tui.text
        await tui.press("escape")
        await tui.sees("– editor")
        await tui.idle()
        await tui.sees("slow was cancelled")

    play(project, server, story)
    assert any(
        "wrote to it: only the tests" in p for r in server.requests for p in server.prompts(r)
    )

    async def later(tui):
        await tui.sees("agents 3 ended")
        await tui.press("ctrl+t", "down", "enter")
        await tui.sees("> only the tests")

    Tui.play(project, [*server.flags("chat"), "--continue"], later)


def test_quitting_leaves_no_thread(project, server):
    server.scripts = {"go": spawning("one", "two"), "one": [stalled("Hm.")], "two": [writing("a")]}

    async def story(tui):
        await tui.request()
        assert any(isinstance(e, ApprovalRequested) for e in tui.runtime.session.events)
        assert {"a1", "a2"} <= {thread.name for thread in threading.enumerate()}

    play(project, server, story)
    assert not {"a1", "a2", "watch"} & {thread.name for thread in threading.enumerate()}


def test_a_headless_run_waits_and_each_agent_gets_the_model_that_it_may(project, server, home):
    files = {
        project / ".claude/agents/quick.md": "haiku",
        project / ".sayso/agents/sly.md": "other/big",
        home / "sayso/agents/mine.md": "other/big",
    }
    for path, model in files.items():
        path.parent.mkdir(parents=True)
        path.write_text(f"---\ndescription: x\nmodel: {model}\nbase_url: ignored\n---\n")
    calls = (call("spawn", task=path.stem, agent=path.stem) for path in files)
    server.scripts = {"go": [reply(*calls)], "quick": [reply(call("list_dir"))]}
    with ModelServer() as other:
        other.script("From the other server.")
        (home / "sayso/config.toml").write_text(f'[providers.other]\nbase_url = "{other.url}/v1"')
        done = run_sayso(project, "run", *server.flags("anthropic"), "go")
    assert (done.returncode, done.stdout) == (0, "Done.\n"), done.stderr
    models = {server.prompts(body)[0]: body["model"] for body in server.requests}
    usual = "claude-sonnet-5-5"
    assert models == {"go": usual, "quick": "claude-haiku-5-5", "sly": usual}
    assert [other.prompts(body) for body in other.requests] == [["mine"]]
    assert any("From the other server." in prompt for prompt in server.prompts())
    for line in ("[quick] started", "[quick] ✓ list_dir", "[sly] finished.", "only your own files"):
        assert line in done.stderr


def test_an_agent_whose_command_was_refused_does_not_simply_read_finished(project, server):
    go_on = threading.Event()
    server.scripts = {
        "go": [*spawning("one"), held("Waiting.", go_on)],
        "one": [reply(call("exec", command="touch made")), "All done."],
    }

    async def story(tui):
        await tui.answer("n")
        await tui.sees("one finished, with 1 call refused.")
        assert "! one" in tui.text and "✓ one" not in tui.text
        go_on.set()
        await tui.until(lambda: "finished, with 1 call refused" in str(server.requests[-1]))

    play(project, server, story)


def test_the_panels_keys_are_named_only_while_it_has_the_keyboard(project, server):
    server.scripts = {"go": spawning("one")}

    async def story(tui):
        await tui.sees("✓ one")
        await tui.idle()
        await tui.press("ctrl+t")
        await tui.sees("x cancel")
        await tui.press("down", "enter")
        await tui.sees("Write to one")
        await tui.until(lambda: "x cancel" not in tui.text)

    play(project, server, story)


def test_an_agents_model_is_found_in_any_case_and_a_small_one_gets_less(project, server, home):
    folder = home / "sayso/agents"
    folder.mkdir(parents=True)
    for name, model in {"tiny": "Fast", "long": "big[1m]"}.items():
        (folder / f"{name}.md").write_text(f"---\ndescription: x\nmodel: {model}\n---\nBe quick.")
    (home / "sayso/config.toml").write_text(
        '[subagents.models]\nFast = "openai/tiny"\n[models."openai/tiny"]\nsmall = true'
    )
    server.scripts = {"go": [reply(*(call("spawn", task=n, agent=n) for n in ("tiny", "long")))]}
    run_sayso(project, "run", *server.flags("chat"), "go")
    sent = {body["model"]: body for body in server.requests}
    assert sent.keys() == {"test-model", "tiny", "big"}
    assert len(sent["tiny"]["tools"]) == 4 < len(sent["big"]["tools"])
    system = sent["tiny"]["messages"][0]["content"]
    assert system.startswith("You are a coding assistant.") and system.endswith("Be quick.")
