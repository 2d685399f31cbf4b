import subprocess
import sys
from contextlib import closing
from unittest.mock import patch

import pytest

from sayso.agent.messages import Usage, UserMessage
from sayso.agent.provider import ModelError, ModelRequest
from sayso.app.config.load import load_config
from sayso.app.models.opening import models_of, open_model
from sayso.app.models.services import PRESETS, NoKey, service_for
from sayso.session.options import Options, UsageError
from sayso.session.secrets import store_secret
from sayso.workspace.cancel import CancelToken
from sayso.workspace.masking import Secret
from sayso.workspace.processes.environment import child_environment
from support.model_server import Handler, ModelServer
from support.sayso import run_sayso


def opened(project, **flags):
    return closing(open_model(Options(project, **flags), load_config(project).settings))


def key_sent(project, server, **flags):
    server.script("Hi.")
    with opened(project, **flags) as model:
        request = ModelRequest("", (), [UserMessage("hi")])
        model.provider.complete(request, lambda *_: None, CancelToken())
    headers = server.headers[-1]
    return headers.get("x-api-key") or headers["authorization"].removeprefix("Bearer ")


def test_headless_with_no_model_is_one_sentence(project):
    done = run_sayso(project, "run", "hello")

    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "--model" in done.stderr and "--base-url" in done.stderr


def test_a_stored_key_goes_only_to_the_url_that_it_was_given_for(project, server):
    store_secret(f"key for {server.url}/v1", Secret("stored"))

    assert key_sent(project, server, model="openai/x", base_url=f"{server.url}/v1/") == "stored"
    with ModelServer() as other:
        assert key_sent(project, other, model="openai/x", base_url=f"{other.url}/v1") == "none"


@pytest.mark.parametrize(("protocol", "path"), [("chat", "/v1"), ("messages", "")])
def test_a_named_provider_gets_its_own_key_and_no_other(
    project, server, configure, monkeypatch, protocol, path
):
    configure(f'[providers.my-lab]\nbase_url = "{server.url}{path}"\nprotocol = "{protocol}"')
    monkeypatch.setenv("OPENAI_API_KEY", "openai's")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "anthropic's")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "anthropic's")
    assert key_sent(project, server, model="my-lab/x") == "none"
    assert "anthropic's" not in " ".join(server.headers[-1].values())
    monkeypatch.setenv("MY_LAB_API_KEY", "lab")
    assert key_sent(project, server, model="my-lab/x") == "lab"
    server.key = "another"
    with pytest.raises(ModelError, match="Set MY_LAB_API_KEY"):
        key_sent(project, server, model="my-lab/x")


@pytest.mark.parametrize(
    ("family", "protocol", "path"), [("openai", "chat", "/v1"), ("anthropic", "messages", "")]
)
def test_headers_from_the_environment_go_only_to_their_own_provider(
    project, server, configure, monkeypatch, family, protocol, path
):
    configure(f'[providers.lab]\nbase_url = "{server.url}{path}"\nprotocol = "{protocol}"')
    variable = f"{family.upper()}_CUSTOM_HEADERS"
    monkeypatch.setenv(variable, "X-Gateway: private\nAuthorization: Bearer private")
    monkeypatch.setenv("OPENAI_ORG_ID", "private")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "private")
    monkeypatch.setenv("LAB_API_KEY", "lab")
    assert key_sent(project, server, model="lab/x") == "lab"
    assert "private" not in " ".join(server.headers[-1].values())
    key_sent(project, server, model=f"{family}/x", base_url=server.url + path)
    assert server.headers[-1]["x-gateway"] == "private"
    assert variable not in child_environment()


def test_the_advice_on_a_refused_key_fits_where_the_key_came_from(project, server, configure):
    configure(f'[providers.lab]\nbase_url = "{server.url}/v1"')
    server.key = "another"
    with pytest.raises(ModelError, match=r"needs a key\. Set LAB_API_KEY"):
        key_sent(project, server, model="lab/x")
    store_secret(f"key for {server.url}/v1", Secret("stored"))
    with pytest.raises(ModelError, match=r"rejected the key\. To give another, use /model"):
        key_sent(project, server, model="lab/x")


def test_no_providers_key_reaches_a_command(project, configure, monkeypatch):
    variables = {service.variable for service in PRESETS.values()}
    for variable in variables:
        monkeypatch.setenv(variable, "secret")
    assert not variables & child_environment().keys()

    configure('[providers.lab]\nkey_variable = "LAB_TOKEN"')
    with pytest.raises(UsageError, match=r"line 2.*must end in _API_KEY"):
        load_config(project)


def test_a_preset_is_found_by_its_key_and_has_its_prices(project, monkeypatch, capsys):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "k")

    with opened(project) as model:
        assert model.price(model.provider.name, Usage(input=1000)) > 0
    assert "Using deepseek/deepseek-v4-pro, since DEEPSEEK_API_KEY" in capsys.readouterr().err


def test_openrouters_key_is_checked_although_its_list_is_open(project, server, configure):
    configure(f'[providers.openrouter]\nbase_url = "{server.url}/v1"')
    service = service_for("openrouter", load_config(project).settings)
    assert [model.name for model in models_of(service)] == ["openrouter/test-model"]

    answer = Handler.do_GET

    def guard_only_the_key_path(handler):
        return handler.send(401, {}) if handler.path == "/v1/key" else answer(handler)

    with patch.object(Handler, "do_GET", guard_only_the_key_path), pytest.raises(NoKey):
        models_of(service)


def test_geminis_names_lose_their_prefix(project, server, configure):
    configure(f'[providers.gemini]\nbase_url = "{server.url}/v1"')
    server.models = [{"id": "models/gemini-x"}]

    listed = models_of(service_for("gemini", load_config(project).settings))
    assert [model.name for model in listed] == ["gemini/gemini-x"]


def test_a_stored_key_is_found_without_loading_the_keyring(project):
    store_secret("key for https://api.deepseek.com", Secret("k"))
    code = (
        "import sys; from sayso.app.models.opening import open_model;"
        "from sayso.session.options import Options;"
        "from sayso.session.settings import Settings; open_model(Options(), Settings());"
        "print('keyring' in sys.modules)"
    )

    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "False\n" and "a key for DeepSeek is stored" in done.stderr


def test_headless_says_what_it_fetches_and_only_once(project, small_model, capsys):
    with opened(project, model="local/small") as model:
        assert model.small
    said = capsys.readouterr()
    assert "GGUF: 1 MB" in said.err and "Downloading" in said.err and not said.out
    with opened(project, model="local/small"):
        assert capsys.readouterr().err == ""


@pytest.mark.parametrize("name", ["local/~/a.gguf", "local/${HOME}/a.gguf"])
def test_a_local_path_expands_and_settings_overrule_small(
    project, home, small_model, weights, configure, name
):
    (home / "a.gguf").write_bytes(weights())
    configure(f'model = "{name}"\n[models."{name}"]\nsmall = false')

    with opened(project) as model:
        assert (model.small, model.context_window()) == (False, 8192)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"model": "local/${NOT_SET_HERE}/a.gguf"}, "NOT_SET_HERE, which is not set"),
        ({"model": "local/smal"}, "names no local model"),
        ({"model": "local/absent.gguf"}, "no model file"),
        ({"model": "gpt-5"}, "names no provider"),
        ({"model": "ollama/"}, "names no model"),
        ({"model": "anthropic/x", "api": "chat"}, "--api is for openai/"),
        ({"model": "openrouter/a/b"}, "Set OPENROUTER_API_KEY"),
        ({"base_url": "http://127.0.0.1:1"}, "give --model"),
    ],
)
def test_bad_usage_is_named(project, flags, message):
    with pytest.raises(UsageError, match=message):
        opened(project, **flags)
