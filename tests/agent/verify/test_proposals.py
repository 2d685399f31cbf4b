import pytest

from sayso.agent.verify.verifier import propose
from sayso.workspace.processes.command import Command

PYTEST = "[tool.pytest.ini_options]\n"
SCRIPT = '{"scripts": {"test": "vitest run"}}'


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({"pyproject.toml": PYTEST}, ["python3 -m pytest -q"]),
        ({"pyproject.toml": PYTEST, "uv.lock": ""}, ["uv run pytest -q"]),
        ({"pytest.ini": "", "uv.lock": "", ".venv/a": ""}, ["uv run --no-sync pytest -q"]),
        ({"pytest.ini": "", ".venv/pyvenv.cfg": ""}, [".venv/bin/python -m pytest -q"]),
        ({"package.json": "\ufeff" + SCRIPT + "\r\n"}, ["npm test"]),
        (
            {"package.json": SCRIPT, "pnpm-lock.yaml": "", "go.mod": ""},
            ["pnpm test", "go test ./..."],
        ),
        ({"package.json": '{"scripts": {"test": "echo no test specified"}}'}, []),
        ({"package.json": "[", "Cargo.toml": ""}, ["cargo test"]),
        ({"Makefile": "all:\r\n\r\ntest: all\r\n"}, ["make test"]),
        ({"Makefile": "test := 1\n"}, []),
    ],
)
def test_the_project_gives_the_commands(project, files, commands):
    for name, text in files.items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(text, newline="")
    assert [*propose(project)] == commands


def test_of_what_the_model_ran_only_the_test_call_is_taken(project):
    ran = ["ls", f"cd {project} && tox -q 2>&1 | tail -3 || true", "cd /; pytest", "rm x"]
    assert propose(project, [Command(line, project) for line in ran]) == ("tox -q",)


@pytest.mark.parametrize(
    ("folder", "line", "commands"),
    [
        ("api", "tox", ["cd api && tox"]),
        (".", "cd api && tox", ["cd api && tox"]),
        ("api", "cd .. && tox", ["tox"]),
        ("-x", "tox", ["cd ./-x && tox"]),
        ("/", "tox", []),
        ("api", "cd $THERE && tox", []),
    ],
)
def test_a_test_call_keeps_its_folder(project, folder, line, commands):
    (project / "api").mkdir()
    assert [*propose(project, [Command(line, project / folder)])] == commands


@pytest.mark.parametrize(("program", "file"), [("uv", "uv.lock"), ("poetry", "pyproject.toml")])
def test_the_virtualenv_stands_in_for_a_missing_program(
    project, tmp_path, monkeypatch, program, file
):
    (project / ".venv").mkdir()
    for name in ("pytest.ini", ".venv/pyvenv.cfg", file):
        (project / name).write_text("[tool.poetry]\nname = 'a'\n")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert propose(project) == (".venv/bin/python -m pytest -q",)
    (tmp_path / program).touch(0o755)
    assert propose(project)[0].startswith(f"{program} run ")


@pytest.mark.parametrize("owner", ["project", "sayso"])
def test_a_uv_in_the_projects_or_saysos_own_environment_is_not_proposed(
    project, tmp_path, monkeypatch, owner
):
    environments = {"project": project / ".venv", "sayso": tmp_path / "own"}
    for folder in environments.values():
        (folder / "bin").mkdir(parents=True)
    for name in ("pytest.ini", ".venv/pyvenv.cfg", "uv.lock"):
        (project / name).touch()
    (environments[owner] / "bin/uv").touch(0o755)
    monkeypatch.chdir(project)
    monkeypatch.setattr("sys.prefix", str(environments["sayso"]))
    monkeypatch.setenv("PATH", f"{environments[owner]}/bin:{tmp_path}")
    assert propose(project) == (".venv/bin/python -m pytest -q",)
