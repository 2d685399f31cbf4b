"""A server in a draft, opened to the host's loopback."""

import socket

import pytest

from sayso.workspace.drafts import Grants
from sayso.workspace.network.addresses import HostGate
from support.waiting import until


def serve(site, draft, python, address, port, **options):
    family = "AF_INET6" if ":" in address else "AF_INET"
    code = f"s = create_server({(address, port)}, family={family})"
    code += "\nwhile True: s.accept()[0].send(b'inner')"
    site.run(draft, f'{python} -c "from socket import *\n{code}"', background=True, **options)
    until(lambda: port in draft.servers())


def greeting(port):
    with socket.create_connection(("127.0.0.1", port)) as client:
        return client.recv(5)


@pytest.mark.parametrize("address", ["127.0.0.1", "0.0.0.0", "::1"])
def test_a_server_is_reached_only_once_it_is_opened_and_until_the_draft_closes(
    overlay, python, address
):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    draft = overlay.draft()
    serve(overlay, draft, python, address, port)
    socket.create_server(("127.0.0.1", port)).close()
    assert draft.servers() == {port: None}
    draft.open_servers()
    assert draft.servers() == {port: port} and greeting(port) == b"inner"
    draft.close()
    socket.create_server(("127.0.0.1", port)).close()


def test_a_port_that_is_taken_opens_at_another_and_sayso_s_own_are_not_listed(overlay, python):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port, draft = taken.getsockname()[1], overlay.draft()
        grants = Grants(ports=(port - 1,), hosts=HostGate((), print))
        serve(overlay, draft, python, "127.0.0.1", port, grants=grants)
        draft.open_servers()
        ((inner, outer),) = draft.servers().items()
        assert inner == port != outer and greeting(outer) == b"inner"
