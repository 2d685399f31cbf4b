"""A drafted command's proxy. Every target is a loopback server that the test started."""

import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sayso.workspace.drafts import Grants
from sayso.workspace.errors import Refused, SaysoError
from sayso.workspace.network.addresses import Endpoint, HostGate
from support.programs import need

CURL = "curl -sS --max-time 20"


class Echo(BaseHTTPRequestHandler):
    """A site, or the user's own proxy, that answers with what it was asked."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(f"{self.command} {self.path}")
        self.server.logins.append(self.headers.get("Proxy-Authorization"))
        said = f"{self.path} at {self.headers['Host']} {body.decode()}".encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(said)))
        self.end_headers()
        self.wfile.write(said)

    def do_POST(self):
        self.do_GET()

    def do_CONNECT(self):
        self.server.seen.append(f"CONNECT {self.path}")
        self.send_response(self.server.statuses.pop(0))
        self.end_headers()
        self.close_connection = False

    def log_message(self, *_):
        pass


@pytest.fixture
def listen(monkeypatch):
    need("curl")
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    servers = []

    def start():
        servers.append(server := ThreadingHTTPServer(("127.0.0.2", 0), Echo))
        server.seen, server.logins, server.statuses = [], [], []
        server.place = f"127.0.0.2:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def only_listed(endpoint, is_listed):
    if not is_listed:
        raise Refused(f"{endpoint.host} is not listed.")


def allowing(*listed, resolver=lambda _: []):
    return Grants(hosts=HostGate(listed, only_listed, resolver))


def test_a_listed_host_is_reached_plainly_and_by_tunnel(confined, listen):
    site, draft = listen(), confined.draft()
    for options in ("", "--proxytunnel"):
        line = f"{CURL} {options} -d sent 'http://{site.place}/a?b'"
        assert confined.do(draft, line, grants=allowing(site.place)) == f"/a?b at {site.place} sent"


@pytest.mark.every_version
def test_an_unlisted_host_is_refused_and_the_report_says_why(confined, listen):
    listed, other = listen(), listen()
    line = f"for o in -f -fp; do {CURL} $o http://{other.place}/ http://new.test/; done"
    report = confined.run(confined.draft(), line, grants=allowing(listed.place)).report
    assert f'add "{other.place}" to allow_hosts under [drafts]' in report
    assert "[new.test is not listed.]" in report and report.count("403") >= 4
    assert other.seen == []


@pytest.mark.every_version
def test_the_proxy_is_the_only_way_even_to_a_listed_host(confined, listen, python, home):
    site, draft = listen(), confined.draft()
    grants = allowing("127.0.0.2")
    assert confined.run(draft, f"{CURL} --noproxy '*' {site.place}", grants=grants).status == 7
    with socket.socket(type=socket.SOCK_DGRAM) as udp, socket.socket(socket.AF_UNIX) as unix:
        udp.bind(("127.0.0.2", 0))
        unix.bind(str(home / "s"))
        unix.listen()
        ways = (
            f"socket(type=SOCK_DGRAM).sendto(b'x', {udp.getsockname()})",
            f"socket(AF_UNIX).connect('{home}/s')",
            f"socket().sendto(b'GET /\\r\\n\\r\\n', MSG_FASTOPEN, {site.server_address})",
        )
        line = "; ".join(f'{python} -c "from socket import *; {way}"' for way in ways)
        assert confined.run(draft, line, grants=grants).report.count("Error: [Errno") >= 2
        for listener, take in ((udp, lambda: udp.recv(1)), (unix, unix.accept)):
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                take()
    assert site.seen == []


def test_a_host_that_has_answered_and_then_fails_is_worth_another_try(overlay, listen):
    site, draft, grants = listen(), overlay.draft(), allowing("127.0.0.2")
    line = f"{CURL} -o /dev/null -w %{{http_code}} {site.place}"
    assert overlay.do(draft, line, grants=grants) == "200"
    site.shutdown()
    site.server_close()
    assert overlay.do(draft, line, grants=grants) == "502"
    assert overlay.do(draft, line, grants=allowing("127.0.0.2")) == "403"


def test_a_look_up_that_gets_lost_falls_back_on_the_last():
    answers = iter([["10.0.0.1"]])
    gate = HostGate(["*.test", "10.0.0.1"], only_listed, lambda _: next(answers, []))
    assert [gate.addresses(Endpoint("a.test", 443)) for _ in range(2)] == [["10.0.0.1"]] * 2
    with pytest.raises(SaysoError, match="not found"):
        gate.addresses(Endpoint("b.test", 443))


def test_a_commands_proxy_ends_with_it(confined, listen):
    site, draft = listen(), confined.draft()
    proxy = confined.do(draft, "echo $HTTPS_PROXY", grants=allowing(site.place))
    assert confined.run(draft, f"{CURL} -x {proxy} {site.place}").status == 7


def test_the_whole_network_is_granted_without_the_proxy(confined, listen):
    site, grants = listen(), allowing() | Grants(network=True)
    assert confined.do(confined.draft(), f"{CURL} {site.place}", grants=grants).startswith("/ at")


def test_the_users_own_proxy_gets_only_the_request_that_was_judged(
    overlay, listen, monkeypatch, python
):
    proxy, draft = listen(), overlay.draft()
    monkeypatch.setenv("HTTP_PROXY", f"http://me:p%40ss@{proxy.place}")
    request = "GET http://{0}/ HTTP/1.1\\r\\nHost: other.test\\r\\n\\r\\n"
    both = request.format("listed.test") + request.format("other.test")
    code = (
        "s = create_connection(('127.0.0.1', os.environ['http_proxy'].split(':')[2])); "
        f"s.send(b'{both}'); print(s.makefile().read(), os.environ)"
    )
    line = f'{python} -c "import os; from socket import *; {code}"'
    said = overlay.do(draft, line, grants=allowing("listed.test"))
    assert "http://listed.test/ at listed.test" in said and "p%40ss" not in said
    assert (proxy.seen, proxy.logins) == (["GET http://listed.test/"], ["Basic bWU6cEBzcw=="])


@pytest.mark.parametrize(
    ("statuses", "asked", "works"),
    [
        ([200], ["10.1.2.3"], True),
        ([403, 200], ["10.1.2.3", "listed.test"], True),
        ([503], ["10.1.2.3"], False),
    ],
)
def test_the_users_own_proxy_is_asked_for_the_address_that_was_checked(
    overlay, listen, monkeypatch, statuses, asked, works
):
    proxy = listen()
    proxy.statuses = list(statuses)
    monkeypatch.setenv("https_proxy", proxy.place)
    grants = allowing("listed.test", "10.1.2.3", resolver=lambda _: ["10.1.2.3"])
    result = overlay.run(overlay.draft(), f"{CURL} -p http://listed.test/in", grants=grants)
    assert proxy.seen == [f"CONNECT {host}:80" for host in asked] + ["GET /in"] * works
    assert ("own proxy did not connect" in result.report) != works


def test_a_request_that_cannot_be_read_is_refused(overlay):
    line = "exec 3<>/dev/tcp/127.0.0.1/${http_proxy##*:}; printf '{}\\r\\n\\r\\n' >&3; head -1 <&3"
    draft = overlay.draft()
    for request in (
        "nonsense",
        "CONNECT a:x HTTP/1.0",
        "CONNECT a(*):1 HTTP/1.0",
        "GET / HTTP/1.0",
    ):
        assert "403" in overlay.do(draft, line.replace("{}", request), grants=allowing())


@pytest.mark.parametrize("address", ["10.0.0.1", "127.0.0.1", "169.254.1.1", "::ffff:10.0.0.1"])
@pytest.mark.parametrize("entry", ["*.example.org", "a.example.org", "*"])
def test_a_listed_name_opens_no_private_address(entry, address):
    gate = HostGate([entry], only_listed, lambda _: [address])
    for host in ("a.example.org", address):
        with pytest.raises(SaysoError, match="a private address"):
            gate.addresses(Endpoint.at(host, 443))


def test_a_name_is_looked_up_only_once_it_is_allowed_and_private_answers_are_dropped():
    asked = []
    gate = HostGate(
        ["A.Example.org.:443"],
        only_listed,
        lambda host: asked.append(host) or ["10.0.0.1", "93.184.216.34"],
    )
    for host, port in (("b.example.org", 443), ("a.example.org", 22)):
        with pytest.raises(Refused):
            gate.addresses(Endpoint.at(host, port))
    assert gate.addresses(Endpoint.at("a.example.org", 443)) == ["93.184.216.34"]
    assert asked == ["a.example.org"]
