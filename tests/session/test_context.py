"""What the services are really sent, and what it costs."""

import json
from contextlib import closing
from dataclasses import replace

import pytest

from sayso.agent.events import PromptSubmitted
from sayso.app.models.opening import open_model
from sayso.session.options import Options
from sayso.session.settings import Settings
from sayso.workspace.cancel import CancelToken
from support.model.client import history
from support.model_server import PROTOCOLS, call, failure, reply
from support.sayso import Tui
from support.sessions.opening import open_runtime

PRICED = '[models."openai/test-model"]\ninput_price = 1000.0\noutput_price = 0.0\n'
"""A scripted reply then costs 10 cents."""


def is_summary(body):
    return body.get("tool_choice") in ("none", {"type": "none"})


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_service_that_refuses_over_60_kb_gets_a_history_that_fits(cli, server, project, protocol):
    for n in range(10):
        (project / f"f{n}").write_text(f"{f'file {n} ' * 14}\n" * 100)
    steps = [reply(call("read_file", path=f"f{n}"), reasoning="Hm.") for n in range(10)]
    accepted = []

    def respond(body):
        if len(json.dumps(body)) > 60_000:
            return failure(400, "prompt is too long")
        accepted.append(body)
        return "I read some files." if is_summary(body) else steps.pop(0) if steps else "All read."

    server.respond = respond
    done = cli("run", *server.flags(protocol), "Read all ten, in order.")
    assert (done.status, done.out) == (0, "All read.\n"), done.err
    assert 0 < len(server.requests) - len(accepted) <= 2
    digest = server.prompts()[0]
    assert "Read all ten, in order." in digest and "I read some files." in digest
    read = [text for body in accepted if not is_summary(body) for text in server.results(body)]
    assert all(any(text.count(f"file {n} ") == 1400 for text in read) for n in range(10))
    first_after = next(b for b in accepted if not is_summary(b) and "compacted" in json.dumps(b))
    assert "Hm." not in json.dumps(first_after)


def test_a_service_that_refuses_everything_ends_the_run(cli, server):
    server.script(call("list_dir"))
    server.respond = lambda _: failure(400, "prompt is too long")
    done = cli("run", *server.flags("chat"), "Go")
    assert done.status == 1 and "too long" in done.err and len(server.requests) < 10


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_first_request_is_small_and_each_begins_with_the_last(cli, server, project, protocol):
    plan = call("todo", items=["look"])
    server.script(plan, call("load_tools", names=["process"]), call("list_dir"), "One.", "Two.")
    assert cli("run", *server.flags(protocol), "Go").status == 0
    (project / "AGENTS.md").write_text("Use tabs.")
    assert cli("run", *server.flags(protocol), "--continue", "--mode", "plan", "More").status == 0
    assert int(server.headers[0]["content-length"]) <= 8000
    for earlier, later in zip(server.requests, server.requests[1:], strict=False):
        assert history(later)[: len(history(earlier))] == history(earlier)
        blank = {"messages": None, "input": None}
        assert json.dumps(later | blank) == json.dumps(earlier | blank)
    assert "Use tabs." in "".join(server.prompts())


def test_max_cost_stops_the_run_and_the_turn_says_what_it_cost(cli, server, configure):
    configure(PRICED)
    server.respond = lambda _: call("list_dir")
    done = cli("run", *server.flags("chat"), "--json", "--max-cost", "0.25", "Go")
    ended = json.loads(done.out.splitlines()[-1])
    assert done.status == 3 and len(server.requests) == 3
    assert "$0.30" in ended["detail"] and "$0.25" in ended["detail"]
    assert ended["cost"] == pytest.approx(0.3) and ended["usage"]["input"] == 300


def test_max_cost_needs_a_price_and_token_counts(cli, server, configure):
    configure("max_cost = 1\n")
    done = cli("run", *server.flags("chat"), "Go")
    assert done.status == 2 and "input_price" in done.err and not server.requests
    configure(f"max_cost = 1\n{PRICED}")
    server.script(reply(call("list_dir"), usage=(0, 0)))
    done = cli("run", *server.flags("chat"), "Go")
    assert done.status == 1 and "token counts" in done.err


@pytest.mark.parametrize("amount", ["0", "-1", "nan", "inf", "1,5"])
def test_max_cost_is_an_amount(cli, amount):
    done = cli("run", f"--max-cost={amount}", "Go")
    assert done.status == 2 and "not an amount" in done.err


def test_what_a_sub_agent_spends_counts(server, project, tmp_path):
    choice = server.choice("anthropic")
    options = Options(project, choice["name"], choice["base_url"], max_cost=0.0001)
    server.script("Found it.")
    with (
        closing(open_model(options, Settings())) as model,
        closing(open_runtime(options, Settings(), model, tmp_path / "s.jsonl", None)) as runtime,
    ):
        outcomes = []
        for agent in (replace(runtime.agent, id="a1"), runtime.agent):
            agent.queue(PromptSubmitted("Go"))
            outcomes.append(agent.run_turn(CancelToken()).outcome)
    assert outcomes == ["finished", "limit"]


def test_the_list_the_cost_and_compaction_on_the_screen(server, project, configure):
    configure(PRICED + "context_window = 50000\n")
    steps = ["[done] Look", "[active] Mend [red]list[int]"]
    server.script(
        reply(call("todo", items=steps), usage=(4000, 20, 0)),
        reply("Half way.", usage=(6000, 20, 5000)),
        "The summary.",
        call("todo", items=["[done] Look", "[done] Mend"]),
        "Drafted.",
    )

    async def story(tui):
        await tui.submit("Fix the pager")
        await tui.sees("10.0k in (50% cached) · 40 out · $10.00")
        await tui.sees("context 12%")
        assert "1 of 2 done" in tui.text and "● Mend [red]list[int]" in tui.text
        await tui.idle()
        await tui.submit("/context")
        await tui.sees("results of todo")
        await tui.submit("/compact the pager's tests")
        await tui.sees("Compacted the model's context from 6.0k")
        assert is_summary(server.requests[-1]) and "the pager's tests" in server.prompts()[-1]
        assert "Half way." in tui.text and "The summary." not in tui.text
        await tui.idle()
        await tui.submit("/cost")
        await tui.sees("summaries")
        rows = [line.split()[:6] for line in tui.text.splitlines()]
        assert ["session", "3", "10.1k", "50%", "60", "$10.10"] in rows
        await tui.submit("/init")
        await tui.sees("Drafted.")
        assert "Write AGENTS.md" in server.prompts()[-1] and "The summary." in server.prompts()[0]
        assert "to do " not in tui.text

    Tui.play(project, server.flags("chat"), story, size=(90, 60))


def test_the_context_names_attached_files_and_the_cost_marks_a_cut_prompt(server, project):
    (project / "a.txt").write_text("word\n" * 500)
    server.script("Seen.")

    async def story(tui):
        for text in ("Say what is wrong in @a.txt here", "/context", "/cost"):
            await tui.submit(text)
            await tui.idle()
        await tui.sees("1 Say what is wrong i… ")
        assert "attached files, notes" in tui.text

    Tui.play(project, server.flags("chat"), story, size=(90, 60))
