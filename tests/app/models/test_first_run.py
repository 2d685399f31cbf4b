import asyncio
import tomllib

import pytest
from textual import events

from sayso.app.models.services import typed_url
from sayso.session.secrets import keys_file, secret_names
from sayso.widgets.setup.screen import SetupScreen
from sayso.workspace.folders import config_file
from support.sayso import Tui

KEY = "sk-the-right-key"


def play(project, story, *flags):
    return Tui.play(project, flags, story, size=(80, 24), wait_until_open=False)


def saved():
    return tomllib.loads(config_file().read_text())


async def go(tui, *steps):
    """Pairs of a text to wait for, and the key to press then."""
    for text, key in zip(steps[::2], steps[1::2], strict=True):
        await tui.sees(text)
        await tui.press(key)


async def paste(tui, text):
    tui.app.post_message(events.Paste(text))
    await tui.pilot.pause()


def test_a_wrong_key_is_refused_in_place_and_the_right_one_is_kept(project, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    server.key = KEY
    server.models = [{"id": "claude-haiku-4-5"}, {"id": "claude-sonnet-5-5"}]
    server.script("First answer.", "Second answer.")

    async def first(tui):
        await go(tui, "Paste an API key", "enter", "Whose key", "enter")
        await tui.sees("Paste your Anthropic key")
        await paste(tui, "sk-wrong")
        await go(tui, "••••••••", "enter")
        await tui.sees("rejected that key")
        assert "sk-wrong" not in tui.text and secret_names() == []
        await paste(tui, f" {KEY}\n")
        await tui.press("enter")
        await go(tui, "200k context · $1 in, $5 out", "enter")
        await tui.sees("First answer.")
        assert "Using anthropic/claude-sonnet-5-5 from now on" in tui.text

    play(project, first, "the prompt from the command line")
    assert "the prompt from the command line" in server.prompts()
    assert saved() == {"model": "anthropic/claude-sonnet-5-5"}
    assert keys_file().stat().st_mode & 0o777 == 0o600
    play(project, lambda tui: tui.sees("Second answer."), "again")


def test_a_key_in_the_environment_needs_no_screen(project, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    play(project, lambda tui: tui.sees("Using openai/gpt-6.2-sol, since OPENAI_API_KEY is set"))
    assert not config_file().exists()


def test_a_server_that_is_started_late_is_found_and_remembered(project, server, ports):
    server.script("From the server.")

    async def story(tui):
        await go(tui, "Choose a model", "2")
        await tui.sees("None is running")
        ports["Ollama"] = int(server.url.rpartition(":")[2])
        await go(tui, "Look again", "enter", "1 model", "enter", "test-model", "escape")
        await go(tui, "Look again", "enter", "test-model", "enter")
        await tui.sees("From the server.")

    play(project, story, "hello")
    assert saved() == {
        "model": "ollama/test-model",
        "providers": {"ollama": {"base_url": f"{server.url}/v1"}},
    }


def test_a_typed_address_is_checked_and_may_need_a_key(project, server):
    server.key = KEY

    async def story(tui):
        await go(tui, "Choose a model", "2", "Type an address", "2")
        await tui.sees("The server's address")
        await paste(tui, "http://[oops")
        await tui.press("enter")
        await tui.sees("must look like")
        await paste(tui, server.url.removeprefix("http://"))
        await tui.press("enter")
        await tui.sees("Paste your")
        await paste(tui, KEY)
        await tui.press("enter")
        await go(tui, "test-model", "enter")
        await tui.sees("from now on")

    play(project, story)
    assert secret_names() == [f"key for {server.url}/v1"]
    assert list(saved()["providers"].values()) == [{"base_url": f"{server.url}/v1"}]


def test_a_server_at_a_number_is_called_by_it_and_has_a_variable_that_can_be_set(project, server):
    host = server.url.removeprefix("http://")

    async def story(tui):
        await go(tui, "Choose a model", "2", "Type an address", "2")
        await tui.sees("The server's address")
        await paste(tui, host)
        await tui.press("enter")
        await go(tui, f"Models of {host}", "enter")
        await tui.sees("Using server-")
        assert tui.runtime.model.service.variable.isidentifier()

    play(project, story)


@pytest.mark.parametrize(
    ("typed", "scheme"),
    [
        *((host, "https://") for host in ("llm.example.com", "Example.com:443/v1")),
        *((host, "http://") for host in ("localhost", "box.local/v1", "10.0.0.5", "a.test:8000")),
        ("http://llm.example.com", ""),
    ],
)
def test_a_key_for_a_public_name_does_not_travel_in_the_clear(typed, scheme):
    assert typed_url(typed) == scheme + typed


def test_a_server_that_is_found_does_not_replace_one_in_the_config(
    project, server, ports, configure
):
    own = {"base_url": "http://127.0.0.1:1/v1", "headers": {"X-Token": "private"}}
    configure(f'[providers.ollama]\nbase_url = "{own["base_url"]}"\nheaders.X-Token = "private"\n')
    ports["Ollama"] = int(server.url.rpartition(":")[2])

    async def story(tui):
        await go(tui, "Choose a model", "2", "1 model", "enter", "test-model", "enter")
        await tui.sees("Using ")

    play(project, story)
    assert list(saved()["providers"].values()) == [own, {"base_url": f"{server.url}/v1"}]


def test_a_model_file_may_come_in_the_quotes_of_a_drop(project, home, small_model, weights):
    (file := home / "my model.gguf").write_bytes(weights())

    async def story(tui):
        await go(tui, "Choose a model", "3", "Another one", "3")
        await tui.sees("Which model?")
        await paste(tui, f"'{file}' ")
        await tui.press("enter")
        await tui.sees("Using")

    play(project, story)
    assert saved() == {"model": f"local/{file}"}


def test_a_full_disk_and_a_broken_download_each_have_a_way_on(project, small_model, machine):
    machine(10)

    async def story(tui):
        await go(tui, "Choose a model", "3", "local/small", "2")
        await tui.sees("This needs 1 MB of disk")
        assert small_model.starts == []
        machine(10**11)
        small_model.mishaps = [("status", 500)] * 3
        await go(tui, "Check again", "enter", "1 Download", "enter", "1 Try again", "enter")
        await tui.sees('"pid"')
        assert tui.runtime.model.small and tui.runtime.model.context_window() == 8192

    play(project, story, "hello")
    assert saved() == {"model": "local/small"}


def test_a_named_local_model_is_fetched_only_once_asked_and_can_be_stopped(project, small_model):
    small_model.mishaps = [("stall", 50_000)]

    async def story(tui):
        await tui.sees("Download ggml-org/SmolLM3-3B-GGUF: 1 MB")
        assert small_model.starts == []
        await tui.press("enter")
        await go(tui, "esc stop", "escape", "1 Download", "escape")
        await tui.sees("Choose a model")

    play(project, story, "--model", "local/small")


def test_typing_that_the_screen_interrupts_stays_in_the_prompt(project, monkeypatch):
    monkeypatch.setattr(SetupScreen, "pause", 600)

    async def story(tui):
        await tui.press("f", "i", "x")
        await tui.sees("Choose a model")
        await tui.press("space", "2", "j")
        await tui.until(lambda: tui.app.prompt.text == "fix 2j")
        await asyncio.sleep(0.1)
        assert "› 1 Paste an API key" in tui.text

    play(project, story)


def test_a_remembered_model_whose_key_has_gone_leads_to_the_set_up(project, configure):
    configure('model = "deepseek/deepseek-chat"')

    async def story(tui):
        await tui.sees("There is no key for deepseek")
        await tui.press("escape")
        assert "Choose a model" in tui.text

    play(project, story)


@pytest.mark.parametrize(("key", "status"), [("ctrl+c", 130), ("ctrl+q", 0)])
def test_leaving_the_first_screen_gives_the_keys_status(project, key, status):
    async def story(tui):
        await go(tui, "Run a model here", key)
        await tui.until(lambda: tui.app.return_code is not None)

    assert play(project, story).return_code == status
