import tomllib

from sayso.app.config.load import load_config
from sayso.workspace.folders import config_file
from support.model_server import ModelServer
from support.sayso import Tui


def test_model_switches_mid_session_and_keeps_the_history(project, server, configure):
    with ModelServer() as other:
        configure(
            f'model = "a/test-model"  # mine\n[providers.a]\nbase_url = "{server.url}/v1"\n'
            f'[providers.b]\nbase_url = "{other.url}/v1"\n[models."b/tiny"]\nsmall = true\n'
        )
        pricing = {"prompt": "0.0000003", "completion": "0.000002"}
        other.models = [{"id": "big"}, {"id": "tiny", "context_length": 64_000, "pricing": pricing}]
        server.script("From a.")
        other.script("From b.")

        async def story(tui):
            await tui.submit("one")
            await tui.sees("From a.")
            await tui.idle()
            await tui.submit("/model")
            await tui.sees("64k context · $0.3 in, $2 out")
            await tui.press("t", "i", "n", "enter")
            await tui.sees("Using b/tiny from now on")
            await tui.idle()
            await tui.submit("/effort high")
            await tui.sees("The effort is high")
            await tui.idle()
            await tui.submit("two")
            await tui.sees("From b.")

        Tui.play(project, [], story)
    request = other.requests[0]
    assert (request["model"], request["reasoning_effort"]) == ("tiny", "high")
    assert {"one", "two"} <= set(other.prompts())
    assert len(request["tools"]) < len(server.requests[0]["tools"])
    assert 'model = "b/tiny"  # mine' in config_file().read_text()


def test_a_bad_choice_or_going_back_leaves_the_model_as_it_was(project, server):
    async def story(tui):
        before = tui.runtime.model
        for command, answer in (
            ("/model nobody/x", "names no provider"),
            ("/model gemini/x", "Set GEMINI_API_KEY"),
            ("/effort hard", "There is no effort hard"),
        ):
            await tui.submit(command)
            await tui.sees(answer)
            await tui.idle()
        await tui.submit("/model")
        await tui.sees("Set up another")
        await tui.press("down", "enter")
        await tui.sees("Paste an API key")
        await tui.press("escape")
        await tui.idle()
        assert tui.runtime.model is before
        await tui.submit("/model openai/other")
        await tui.sees("Using openai/other for this session")

    Tui.play(project, server.flags("chat"), story)
    assert not config_file().exists()


def test_the_old_server_is_set_aside_and_not_sent_the_new_providers_key(project, server, configure):
    url = f"{server.url}/v1"
    configure(f'model = "openai/x"\nbase_url = "{url}"\n')

    async def story(tui):
        await tui.submit("/model ollama/y")
        await tui.sees("from now on")

    Tui.play(project, [], story)
    saved = tomllib.loads(config_file().read_text())
    assert saved.keys() == {"model", "providers"}
    assert list(saved["providers"].values()) == [
        {"base_url": url, "protocol": "chat", "key_variable": "OPENAI_API_KEY"}
    ]


def test_the_list_gives_the_prices_that_a_session_would_count(project, server, configure):
    configure(
        f'model = "lab/coder"\n[providers.lab]\nbase_url = "{server.url}/v1"\n'
        f'[providers.ollama]\nbase_url = "{server.url}/v1"\n'
        '[models."lab/coder"]\ncontext_window = 131072\ninput_price = 0.2\noutput_price = 0.8'
    )
    server.models = [{"id": "coder"}, {"id": "gpt-5.5"}]

    async def story(tui):
        await tui.submit("/model")
        await tui.sees("ollama/gpt-5.5")
        assert "131k context · $0.2 in, $0.8 out · in use" in tui.text
        assert "$" not in next(line for line in tui.text.splitlines() if "ollama/gpt" in line)

    Tui.play(project, [], story)


def test_a_choice_that_the_project_overrules_is_not_called_lasting(project, server, configure):
    configure(f'[providers.lab]\nbase_url = "{server.url}/v1"')
    (project / ".sayso").mkdir()
    (project / ".sayso/config.toml").write_text('model = "lab/theirs"')
    load_config(project).untrusted[0].trust(project)

    async def story(tui):
        await tui.submit("/model lab/mine")
        await tui.sees("Using lab/mine, but this project's config starts with lab/theirs.")

    Tui.play(project, [], story)
