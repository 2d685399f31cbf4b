import re

import pytest

from sayso.app.cli import main
from sayso.app.cli.commands import doctor as checkup
from sayso.session.features import Feature
from sayso.session.secrets import keys_file, store_secret
from sayso.workspace.masking import Secret
from support.model_server import call, reply

COUNT = "wc -l stock.txt"


@pytest.fixture
def doctor(project, monkeypatch, capsys):
    monkeypatch.chdir(project)
    monkeypatch.setattr(checkup, "installed", tuple)
    return lambda *flags: (main(["doctor", *flags]), capsys.readouterr().out)


def test_a_fresh_machine_has_nothing_broken(doctor):
    status, said = doctor()

    assert status == 0
    assert "✓ git" in said and "– model" in said and "run `sayso`" in said


def test_the_key_is_checked_without_a_paid_request(doctor, server, monkeypatch):
    server.key = "the-right-key"
    monkeypatch.setenv("OPENAI_API_KEY", "the-wrong-key")
    status, said = doctor(*server.flags("chat"))
    assert status == 1 and "export OPENAI_API_KEY=" in said and "the-wrong-key" not in said

    monkeypatch.setenv("OPENAI_API_KEY", server.key)
    status, said = doctor(*server.flags("chat"))
    assert status == 0 and "✓ model" in said and server.requests == []


def test_each_fault_comes_with_its_mend(doctor, configure, monkeypatch, tmp_path):
    configure('modle = "x"')
    store_secret("a", Secret("b"))
    keys_file().chmod(0o644)
    monkeypatch.setenv("PATH", str(tmp_path))

    status, said = doctor()
    assert status == 1
    assert all(text in said for text in ("install git", "install bash", "line 1", "chmod 600"))


def test_a_projects_config_is_listed_and_its_patterns_are_checked(doctor, project):
    (project / ".sayso").mkdir()
    (path := project / ".sayso/config.toml").write_text("tools.exec.deny_patterns = ['a']")
    assert f"✓ config         {path}" in doctor()[1]
    path.write_text("tools.exec.deny_patterns = ['(a']")
    status, said = doctor()
    assert status == 1 and f"✗ config         {path}, line 1" in said


def test_a_folder_that_cannot_be_made_is_named(doctor, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SAYSO_HOME", str(tmp_path / "file" / "sayso"))

    assert "✗ state folder" in doctor()[1]


def test_a_check_that_crashes_stops_no_other(doctor, monkeypatch):
    broken = Feature(findings=lambda *_: __import__("missing"), name="missing")
    monkeypatch.setattr(checkup, "installed", lambda: [broken])
    monkeypatch.setattr(checkup, "keyring_name", lambda: 1 / 0)

    status, said = doctor()
    assert status == 1 and "ZeroDivisionError" in said and "✗ missing" in said


def test_live_reports_what_the_model_and_its_service_managed(doctor, server, project):
    def edit(body):
        pears = re.search(r"pears (\d+)", server.results(body)[0])[1]
        return call("edit_file", path="stock.txt", old_text="apples 7", new_text=f"apples {pears}")

    done = reply("Done.", usage=(700, 5, 500))
    server.script(call("read_file", path="stock.txt"), edit, call("exec", command=COUNT), done)

    status, said = doctor("--live", *server.flags("anthropic"))

    assert status == 0 and not list(project.iterdir())
    assert all(f"✓ {subject}" in said for subject in ("replies", "tool calls", "window", "cost"))
    assert "50% of the input came from the cache" in said


def test_live_runs_no_command_but_its_own(doctor, server, home):
    server.script(call("exec", command=f"{COUNT}; touch {home}/ran"), "Done.")

    status, said = doctor("--live", *server.flags("chat"))

    assert status == 1 and not (home / "ran").exists()
    assert "did not manage the read or the edit or the command" in said
