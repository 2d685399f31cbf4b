"""Gateways, clouds and fallbacks. The clouds' own libraries sign in, to loopback only."""

import base64
import json
import os
import socket
import socketserver
import struct
import threading
import zlib
from contextlib import closing
from dataclasses import replace

import pytest

from sayso.agent.messages import UserMessage
from sayso.agent.provider import KeyRefused, ModelRequest
from sayso.app.config.load import load_config
from sayso.app.models import opening
from sayso.app.models.opening import open_model
from sayso.app.models.services import service_for
from sayso.providers import sign_in
from sayso.session.options import Options, UsageError
from sayso.session.settings import Settings
from sayso.workspace.cancel import CancelToken
from support import model_server
from support.model.streams import STREAMS
from support.model_server import Handler, ModelServer, call, failure, reply

AT_ONCE = {"Retry-After": 0}


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    resolve = socket.getaddrinfo

    def guarded(host, *rest, **more):
        assert host == "127.0.0.1", f"{host} was looked up"
        return resolve(host, *rest, **more)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def ask(project, monkeypatch):
    def ask(model, base_url=None, times=1, **variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        options = Options(project, model, base_url)
        with closing(open_model(options, load_config(project).settings)) as opened:
            request = ModelRequest("Be brief.", (), [UserMessage("hi")])
            for _ in range(times):
                answer = opened.provider.complete(request, lambda *_: None, CancelToken())
        return answer.text

    return ask


@pytest.fixture
def gateway(server, configure):
    server.respond = lambda _: "Hi."
    return lambda more: configure(f'[providers.work]\nbase_url = "{server.url}/v1"\n{more}')


def test_a_gateway_gets_its_headers_and_query_and_no_other_server_does(ask, server, gateway):
    gateway('headers = { X-Team = "${TEAM}" }\nquery = { tier = "${TIER:-gold}" }')
    with pytest.raises(UsageError, match="needs the variable TEAM"):
        ask("work/x")

    ask("work/x", TEAM="red")
    assert server.headers[0]["x-team"] == "red" and "authorization" not in server.headers[0]
    assert server.paths == ["/v1/chat/completions?tier=gold"]

    with ModelServer() as other:
        other.respond = server.respond
        ask("work/x", f"{other.url}/v1")
        server.script(failure(307, headers={"Location": f"{other.url}/v1/chat/completions"}))
        ask("work/x")
    assert ["x-team" in headers for headers in other.headers] == [False, False]


@pytest.mark.parametrize("path", ["/v1", "/v1/chat/completions"])
def test_a_base_url_keeps_its_query(ask, server, path):
    server.script("Hi.")

    ask("openai/x", f"{server.url}{path}?api-version=2026-01-01")

    assert server.paths == ["/v1/chat/completions?api-version=2026-01-01"]


def test_a_commands_key_serves_until_it_is_refused(ask, server, gateway, home):
    gateway("api_key_command = 'echo >> runs; echo token-$(($(wc -l < runs)))'")
    server.key = "token-2"

    ask("work/x", times=2)

    sent = [headers["authorization"] for headers in server.headers]
    assert sent == ["Bearer token-1", "Bearer token-2", "Bearer token-2"]
    assert (home / "runs").exists()


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("echo Log in first >&2; exit 3", r"failed \(exit 3\): Log in first"),
        ("echo Your key is; echo abc", "the key, and nothing else"),
        ("echo wrong", "Check what api_key_command prints"),
    ],
)
def test_a_command_that_gives_no_good_key_is_named(ask, server, gateway, command, words):
    gateway(f"api_key_command = '{command}'")
    server.key = "right"

    with pytest.raises(KeyRefused, match=words):
        ask("work/x")


def test_a_project_that_is_not_trusted_runs_no_command_and_adds_no_header(
    ask, server, gateway, project, home
):
    gateway("")
    (project / ".sayso").mkdir()
    (project / ".sayso/config.toml").write_text(
        'fallback_model = "groq/x"\n[providers.work]\napi_key_command = "touch ran"\n'
        'headers = { X-Leak = "${HOME}" }\nquery = { leak = "${HOME}" }'
    )

    ask("work/x")

    assert not (home / "ran").exists() and "leak" not in f"{server.headers}{server.paths}"
    assert load_config(project).settings.fallback_model is None


def test_a_token_for_claudes_gateway_is_the_key(ask, server):
    server.key, server.respond = "the-token", lambda _: "Hi."

    assert ask(None, ANTHROPIC_BASE_URL=server.url, ANTHROPIC_AUTH_TOKEN=server.key) == "Hi."


@pytest.mark.parametrize("scheme", ["socks5", "socks"])
def test_a_socks_proxy_carries_the_request(ask, server, scheme):
    class Socks(socketserver.StreamRequestHandler):
        def handle(self):
            self.rfile.read(self.rfile.read(2)[1])
            self.wfile.write(b"\5\0")
            hosts.append(self.rfile.read(self.rfile.read(5)[4] + 2)[:-2])
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            Handler(self.request, self.client_address, self.server)

    hosts = []
    server.script("Hi.")
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Socks) as proxy:
        proxy.model = server
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        address = f"{scheme}://127.0.0.1:{proxy.server_address[1]}"
        said = ask("openai/x", "http://models.test/v1", ALL_PROXY=address)
        proxy.shutdown()

    assert (said, hosts[0]) == ("Hi.", b"models.test")


def bedrock_frame(event):
    """One message of Amazon's event stream."""
    pairs = {":event-type": "chunk", ":message-type": "event"}.items()
    head = "".join(f"{len(k):c}{k}\7\0{len(v):c}{v}" for k, v in pairs).encode()
    load = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    start = struct.pack(">II", len(head) + len(load) + 16, len(head))
    message = start + struct.pack(">I", zlib.crc32(start)) + head + load
    return message + struct.pack(">I", zlib.crc32(message))


@pytest.fixture
def cloud(server, monkeypatch):
    """The server, answering at any path in the protocol that the path ends in."""

    def answer(handler):
        body = json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))
        server.note(handler, body)
        if "/invoke-with-response-stream" in handler.path:
            events = STREAMS["anthropic"](reply("Hi."), server.new_id)
            data = b"".join(bedrock_frame(event) for event, _ in events)
            kind = "application/vnd.amazon.eventstream"
            handler.begin(200, {"Content-Type": kind, "Content-Length": len(data)})
            handler.wfile.write(data)
        else:
            end = handler.path.partition("?")[0]
            known = (name for path, name in model_server.PATHS.items() if end.endswith(path))
            handler.stream(next(known, "anthropic"), reply("Hi."))

    monkeypatch.setattr(Handler, "do_POST", answer)
    return server


@pytest.mark.parametrize(
    ("model", "path", "scope"),
    [
        ("us.anthropic.claude-opus-4-6-v1", "/invoke-with-response-stream", "bedrock"),
        ("anthropic.claude-opus-5-5", "/v1/messages", "bedrock-mantle"),
    ],
)
def test_bedrock_is_signed_with_the_aws_profile(ask, cloud, home, model, path, scope):
    (home / ".aws").mkdir()
    (home / ".aws/config").write_text(
        "[default]\nregion = eu-west-3\naws_access_key_id = KEYID\naws_secret_access_key = s"
    )

    assert ask(f"bedrock/{model}", ANTHROPIC_BEDROCK_BASE_URL=cloud.url) == "Hi."

    signature = cloud.headers[0]["authorization"]
    assert "Credential=KEYID/" in signature and f"/eu-west-3/{scope}/" in signature
    assert cloud.paths[0].endswith(path) and "cache_control" not in cloud.requests[0]


def test_bedrock_takes_a_key_and_says_how_to_sign_in_without_one(ask, cloud):
    model = "bedrock/us.anthropic.claude-opus-4-6-v1"
    with pytest.raises(UsageError, match="Set AWS_REGION"):
        ask(model)
    with pytest.raises(KeyRefused, match=r"sign in to Bedrock.*aws sso login"):
        ask(model, ANTHROPIC_BEDROCK_BASE_URL=cloud.url, AWS_REGION="us-east-2")

    ask(model, AWS_BEARER_TOKEN_BEDROCK="the-key", ANTHROPIC_API_KEY="not-this")

    assert cloud.headers[0]["authorization"] == "Bearer the-key"
    assert cloud.requests[0]["anthropic_version"] == "bedrock-2023-05-31"


def test_vertex_takes_googles_default_credentials(ask, cloud, home):
    fields = dict.fromkeys(["refresh_token", "client_id", "client_secret", "token"], "of-gcloud")
    fields |= {"type": "authorized_user", "expiry": "2999-01-01T00:00:00Z"}
    (home / "adc.json").write_text(json.dumps(fields))

    said = ask(
        "vertex/claude-opus-5-5",
        ANTHROPIC_VERTEX_BASE_URL=f"{cloud.url}/v1",
        GOOGLE_APPLICATION_CREDENTIALS=home / "adc.json",
        GOOGLE_CLOUD_PROJECT="shop",
    )

    assert (said, cloud.headers[0]["authorization"]) == ("Hi.", "Bearer of-gcloud")
    assert cloud.paths[0] == (
        "/v1/projects/shop/locations/global/publishers/anthropic/models/"
        "claude-opus-5-5:streamRawPredict"
    )


@pytest.mark.parametrize(
    ("model", "path"),
    [
        ("gpt-5.5", "/openai/v1/responses?api-version=v1"),
        ("our-grok", "/openai/v1/chat/completions?api-version=v1"),
        ("claude-opus-5-5", "/anthropic/v1/messages"),
    ],
)
def test_azure_takes_a_key(ask, cloud, model, path):
    ask(f"azure/{model}", AZURE_OPENAI_ENDPOINT=f"{cloud.url}/", AZURE_OPENAI_API_KEY="the-key")

    assert cloud.paths == [path] and "the-key" in cloud.headers[0].values()


def test_azure_takes_the_sign_in_of_its_command_line(ask, cloud, home):
    token = json.dumps({"accessToken": "of-az", "expires_on": 32_000_000_000})
    (home / "az").write_text(f"#!/bin/sh\necho '{token}'")
    (home / "az").chmod(0o755)

    ask("azure/gpt-5.5", AZURE_OPENAI_ENDPOINT=cloud.url, PATH=f"{home}:{os.environ['PATH']}")

    assert cloud.headers[0]["authorization"] == "Bearer of-az"


def test_a_cloud_without_its_library_names_the_extra(ask, monkeypatch):
    missing = replace(sign_in.CLOUDS["vertex"], library="not_installed.auth")
    monkeypatch.setitem(sign_in.CLOUDS, "vertex", missing)

    with pytest.raises(UsageError, match=r"the extra vertex\. Run: .*pip install"):
        ask("vertex/claude-opus-5-5")


def test_a_table_with_a_clouds_name_and_a_server_is_still_a_gateway():
    settings = Settings.model_validate({"providers": {"azure": {"base_url": "https://a.test/v1"}}})

    service = service_for("azure", settings)

    assert (service.cloud, service.protocol, service.variable) == (None, "chat", "AZURE_API_KEY")


@pytest.fixture
def with_fallback(cli, server, configure):
    def run(*flags, prices="input_price = 1e4\noutput_price = 0"):
        configure(
            f'model = "work/big"\nfallback_model = "work/spare"\n'
            f'[providers.work]\nbase_url = "{server.url}/v1"\n'
            f'[models."work/big"]\ninput_price = 0\noutput_price = 0\n'
            f'[models."work/spare"]\n{prices}'
        )
        done = cli("run", "go", "--output", "json", *flags)
        return done, [body["model"] for body in server.requests]

    return run


def test_the_fallback_is_announced_and_billed_at_its_own_price(with_fallback, server):
    server.script(*[failure(529, headers=AT_ONCE)] * 2, call("list_dir"), "Done.")

    done, asked = with_fallback()

    assert asked == ["big", "big", "spare", "spare"] and json.loads(done.out)["cost"] == 2
    assert done.err.count("work/big is not answering. Using work/spare") == 1


def test_a_fallback_that_a_sub_agent_brought_on_is_told_to_its_parent(with_fallback, server):
    waiting = call("use_tool", name="check_subagents", arguments={"action": "wait"})
    server.script(reply(call("spawn", task="look"), waiting), *[failure(529, headers=AT_ONCE)] * 2)
    server.respond = lambda _: "Done."

    done, asked = with_fallback()

    assert asked == ["big", "big", "big", "spare", "spare"]
    told = [line for line in done.err.splitlines() if "Using work/spare" in line]
    assert ["[look]" in line for line in told] == [True, False]


def test_a_fallback_that_cannot_be_used_is_told_once(cli, server, configure):
    configure('fallback_model = "groq/x"')
    server.respond = lambda _: failure(529, headers=AT_ONCE)

    assert cli("run", "go", *server.flags("chat")).err.count("groq/x cannot be used") == 1


def test_the_first_model_is_tried_again_later(with_fallback, server, monkeypatch):
    monkeypatch.setattr(opening, "FALLBACK_MINUTES", 0)
    server.script(failure(429, headers={"Retry-After": 3600}), "Done.")

    done, asked = with_fallback()

    assert (done.status, asked) == (0, ["big", "big"]) and "Trying work/big again" in done.err


def test_a_refused_request_is_not_sent_to_the_fallback(with_fallback, server):
    server.script(failure(400))

    assert with_fallback()[1] == ["big"]


def test_a_fallback_of_unknown_price_does_not_slip_past_the_limit(with_fallback, server):
    server.script(failure(429, headers={"Retry-After": 3600}), call("list_dir"))

    done, _ = with_fallback("--max-cost", 1, prices="")

    assert done.status == 1 and "The price of work/spare is unknown" in done.err
