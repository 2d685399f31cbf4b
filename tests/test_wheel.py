"""The built wheel, installed outside the checkout, beside this environment's libraries."""

import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from support.model_server import ModelServer, call
from support.terminal import Terminal

ROOT = Path(__file__).parent.parent


def run(*command, **options):
    ran = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout.strip()


def install(top):
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "tests")
    shutil.copytree(ROOT, top / "source", ignore=ignored)
    (left := top / "source/build/lib/sayso/tools").mkdir(parents=True)
    (left / "of_an_earlier_version.py").write_text("raise ImportError")
    pip, offline = (sys.executable, "-m", "pip"), ("--no-deps", "--no-index")
    run(*pip, "wheel", *offline, "--no-build-isolation", "--wheel-dir", top, top / "source")
    shutil.rmtree(top / "source")
    run(sys.executable, "-m", "venv", "--without-pip", top / "venv")
    python = top / "venv/bin/python"
    run(*pip, "--python", python, "install", *offline, *top.glob("*.whl"))
    (site,) = top.glob("venv/lib/*/site-packages")
    assert not (site / "sayso/tools/of_an_earlier_version.py").exists()
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    assert run(python, "-c", "import sayso.sdk as s; print(s.__file__)", cwd=top).startswith(
        str(site)
    )
    return python


@pytest.mark.timeout(600)
def test_the_wheel_does_the_job_and_the_manuals_examples_run_and_type_check(tmp_path, project):
    python = install(tmp_path)

    ask = "from sayso.workspace.processes.extras import command_to_add as c; print(c('local'))"
    assert run(python, "-c", ask, cwd=tmp_path).startswith(f"{python} -m pip install 'py-rattler")

    (project / "a.py").write_text("n = 1\n")
    with ModelServer() as server:
        server.script(call("edit_file", path="a.py", old_text="1", new_text="2"), "It is 2 now.")
        command = [python.with_name("sayso"), *server.flags("chat"), "Go"]
        with Terminal(command, project) as terminal:
            terminal.sees("y approve")
            terminal.type("y")
            terminal.sees("It is 2 now.")
    assert (project / "a.py").read_text() == "n = 2\n"

    examples = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/automation/sdk.md").read_text(), re.DOTALL
    )
    assert len(examples) == 3
    (folder := tmp_path / "examples").mkdir()
    (folder / "pyrightconfig.json").write_text('{"typeCheckingMode": "strict"}')
    for number, example in enumerate(examples):
        (folder / f"example{number}.py").write_text(example)
        run(python, f"example{number}.py", cwd=folder)
    run(sys.executable, "-m", "pyright", "--pythonpath", python, cwd=folder)
