"""What a command that is confined can reach. Every target is a file or server of the test's own."""

import os
import re
import socket
import subprocess
import tempfile
import threading
import venv
from contextlib import suppress
from pathlib import Path

import pytest

from sayso.agent.policy import Policy
from sayso.workspace.drafts import Grants
from sayso.workspace.errors import SaysoError


@pytest.fixture
def serve():
    listeners = []

    def start(family, address):
        listeners.append(listener := socket.create_server(address, family=family))

        def greet():
            with suppress(OSError):
                while True:
                    with listener.accept()[0] as client:
                        client.sendall(b"hello")

        threading.Thread(target=greet, daemon=True).start()
        with socket.socket(family) as client:
            client.connect(listener.getsockname())
            assert client.recv(5) == b"hello"
        return listener.getsockname()

    yield start
    for listener in listeners:
        listener.shutdown(socket.SHUT_RDWR)
        listener.close()


@pytest.fixture
def fetch(python):
    def line(address):
        family = "AF_INET" if isinstance(address, tuple) else "AF_UNIX"
        code = f"s = socket({family}); s.connect({address!r}); print(s.recv(5).decode())"
        return f'{python} -c "from socket import *; {code}"'

    return line


@pytest.mark.every_version
def test_a_write_outside_the_project_fails(confined, tmp_path, home):
    (home / "file").write_text("mine")
    (confined.project / "link").symlink_to(home / "file")
    draft = confined.draft()
    result = confined.run(draft, f"echo x > {tmp_path}/beside")
    assert result.status == 1 and "A drafted command can write only" in result.report
    before, file = (home / "file").stat(), home / "file"
    ways = ("echo x >", "truncate -s 0", "chmod 777", "touch -d 2001-01-01", f"chown {os.getuid()}")
    lines = [f"{way} {target}" for way in ways for target in ("link", file)]
    confined.run(draft, "; ".join([*lines, f"ln {file} hard && echo x > hard", f"mv {file} moved"]))
    confined.do(draft, "echo x > ~/new")
    assert (os.listdir(home), file.read_text()) == (["file"], "mine")
    assert file.stat().st_ctime_ns == before.st_ctime_ns
    assert not (tmp_path / "beside").exists()


@pytest.mark.unprivileged
def test_a_command_has_no_capabilities(confined):
    assert int(confined.do(confined.draft(), "grep CapEff /proc/self/status").split()[1], 16) == 0


@pytest.mark.unprivileged
def test_the_temporary_folder_is_the_drafts_own_and_tools_read_it(confined):
    draft = confined.draft()
    path = Path(confined.do(draft, "f=$(mktemp); echo private > $f; echo $f"))
    assert confined.do(draft, f"cat {path}") == "private"
    files = draft.workspace.files()
    assert files.read(files.resolve(str(path))) == b"private\n"
    assert not Path("/tmp", path.name).exists()
    assert confined.run(confined.draft(), f"cat {path}").status == 1


@pytest.mark.every_version
def test_the_hosts_servers_and_sockets_are_out_of_reach(confined, serve, fetch, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as short:  # A socket's path has 108 bytes.
        for name in ("home", "other"):
            os.mkdir(f"{short}/{name}")
        monkeypatch.setenv("HOME", f"{short}/home")
        site = confined.beside(Path(short, "p"))
        draft = site.draft()
        places = [f"{short}/{name}/s" for name in ("home", "other", "p")] + [f"\0{short}"]
        addresses = [serve(socket.AF_UNIX, place) for place in places]
        site.do(draft, f"ln -s {places[0]} link")
        for address in [*addresses, "link", serve(socket.AF_INET, ("127.0.0.1", 0))]:
            report = site.run(draft, fetch(address)).report
            assert re.search("(ConnectionRefused|FileNotFound|Permission)Error", report), address
        report = site.run(draft, fetch(places[0]), grants=Grants(network=True)).report
        assert re.search("(ConnectionRefused|Permission)Error", report)
        draft.discard()


@pytest.mark.unprivileged
def test_a_drafts_commands_share_a_loopback(confined, fetch, python):
    with socket.create_server(("127.0.0.1", 0)) as free:
        draft, address = confined.draft(), free.getsockname()
    code = f"s = create_server({address}); open('up', 'w'); s.accept()[0].send(b'inner')"
    confined.run(draft, f'{python} -c "from socket import *; {code}"', background=True)
    wait = "until [ -e up ]; do sleep 0.05; done"
    assert confined.do(draft, f"{wait}; {fetch(address)}") == "inner"


@pytest.mark.unprivileged
def test_a_grant_opens_the_host_for_one_call_or_the_whole_draft(confined, serve, fetch):
    address, other = (serve(socket.AF_INET, ("127.0.0.1", 0)) for _ in range(2))
    draft, port = confined.draft(), Grants(ports=(address[1],))
    for grants in (port, Grants(network=True)):
        assert confined.do(draft, fetch(address), grants=grants) == "hello"
        assert confined.run(draft, fetch(address)).status == 1
    draft = confined.draft(grants=port)
    assert [confined.run(draft, fetch(a)).status for a in (address, other, address)] == [0, 1, 0]


@pytest.mark.every_version
def test_a_granted_folder_is_really_written(confined, home):
    confined.start(blocked=["~/.ssh"])
    draft = confined.draft()
    confined.do(draft, "echo x > ~/cache/a", grants=Grants(folders=(home / "cache",)))
    assert (home / "cache/a").read_text() == "x\n"
    confined.run(draft, "echo y > ~/cache/a")
    assert (home / "cache/a").read_text() == "x\n"
    for folder in (confined.project / "in", confined.project.parent, home / ".ssh"):
        with pytest.raises(SaysoError, match="cannot be granted"):
            confined.run(draft, "true", grants=Grants(folders=(folder,)))


@pytest.mark.every_version
def test_blocked_paths_cannot_be_read(confined, home):
    (home / ".ssh").mkdir()
    for name in (".ssh/id", "my.key"):
        (home / name).write_text("SECRET")
    confined.write({".env": "SECRET", "deep/er/a.key": "SECRET", "vetoed": "SECRET", "ok": "fine"})
    (confined.project / "link").symlink_to(".env")
    confined.start(blocked=["~/.ssh", ".env", "*.key"])
    confined.real.guard.add_veto(lambda path: "Denied." if path.name == "vetoed" else None)
    draft = confined.draft()
    confined.do(draft, "test ! -e deep/later.key")
    confined.write({"deep/later.key": "SECRET"})
    line = "cat ok .env link vetoed deep/er/a.key deep/later.key ~/.ssh/id ~/my.key"
    assert "SECRET" not in confined.run(draft, line).report
    report = confined.run(draft, f"cd {confined.project}; {line}").report
    assert report.startswith("fine") and report.count("Permission denied") == 7
    assert not draft.collect().changeset


@pytest.mark.every_version
def test_a_command_can_signal_only_its_own_processes(confined):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as users:
        draft = confined.draft()
        for line in (f"kill -0 {users.pid}", f"kill -0 -- -{users.pid}"):
            assert confined.run(draft, line).status == 1
    line = "set -m; sleep 60 & kill $!; wait $!; echo $?; sleep 60 & kill -- -$!; wait $!; echo $?"
    assert confined.do(draft, f"({line}) 2>/dev/null").split() == ["143", "143"]


def test_an_environment_beside_the_project_still_runs(confined, tmp_path):
    venv.create(tmp_path / "elsewhere", symlinks=True)
    (confined.project / ".venv").symlink_to(tmp_path / "elsewhere")
    assert confined.do(confined.draft(), ".venv/bin/python -c 'print(1)'") == "1"


def test_a_folder_that_cannot_be_renamed_is_explained(overlay, python):
    overlay.write({"d/a": "a"})
    result = overlay.run(overlay.draft(), f"""{python} -c 'import os; os.rename("d", "e")'""")
    assert "rename(2) fails with EXDEV" in result.report


def test_the_users_later_saves_show_through(overlay):
    overlay.write({"a": "1", "gone": "1"})
    draft = overlay.draft()
    overlay.run(draft, "cat a gone new")
    overlay.write({"a": "2", "new": "3"})
    (overlay.project / "gone").unlink()
    assert overlay.do(draft, "cat a new; test ! -e gone") == "23"


def test_a_link_in_the_drafts_temporary_folder_leads_no_tool_to_a_blocked_file(confined, home):
    (home / "keys").mkdir()
    (home / "keys/id").write_text("hidden words")
    confined.start(blocked=["~/keys"])
    draft = confined.draft()
    with tempfile.TemporaryDirectory(dir="/tmp") as namesake:
        confined.do(draft, f"ln -s {home}/keys $TMPDIR/{Path(namesake).name}")
        files = draft.workspace.files()
        with pytest.raises(SaysoError, match="is blocked"):
            files.read(files.resolve(f"{namesake}/id"))


def test_a_deny_rule_holds_from_when_it_is_added_until_it_is_removed(confined):
    confined.write({"deep/er/a": "A", "other/b": "B", "fixed/c": "C"})
    confined.start(blocked=["fixed/?"])
    policy = Policy(confined.real.guard)

    def readable():
        return confined.do(confined.draft(), "cat deep/er/a other/b fixed/c 2>/dev/null; true")

    policy.add_denied("read_file(deep/er/none)")
    assert readable() == readable() == "AB"
    policy.add_denied("read_file(deep/er/a)")
    assert readable() == "B"
    policy.remove_denied("read_file(deep/er/a)")
    assert readable() == "AB"
