"""Say what works on this machine, and how to mend the rest."""

import argparse
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from importlib.metadata import version
from pathlib import Path

from ....agent.provider import NotServed
from ....session.features import Finding
from ....session.options import Exit, Options, provider_of
from ....session.secrets import keyring_name, keys_file, secret_names
from ....session.settings import Settings
from ....widgets.text.sanitize import one_line
from ....workspace.cancel import in_background
from ....workspace.errors import SaysoError, explain
from ....workspace.folders import config_file, config_folder, state_folder
from ....workspace.git.repository import Repository
from ....workspace.processes.programs import find_program
from ...config.load import find_configs, load_config
from ...models.opening import model_name, models_of, open_model, open_served, opener
from ...models.services import NoKey, service_for
from ...startup import installed

_SET_UP = "run `sayso --model local/default`"
_SECONDS_TO_ANSWER = 10
_LEAST_SIZE = 80, 24


def examine(
    project: Path, model: str | None, base_url: str | None, *, live: bool = False
) -> Iterator[Finding]:
    for subject, check in (
        ("sayso", _versions),
        ("git", partial(_program, "git", "undo and merging")),
        ("bash", partial(_program, "bash", "commands")),
        ("terminal", _terminal),
        ("folders", _folders),
    ):
        yield from _guarded(subject, check)
    settings, about_config = _config(project)
    yield from about_config
    if model and provider_of(model) != provider_of(settings.model or model):
        settings = settings.model_copy(update={"base_url": None, "api": None})
    settings = settings.model_copy(
        update={"model": model or settings.model, "base_url": base_url or settings.base_url}
    )
    yield from _guarded("models", partial(_models, project, settings))
    for feature in installed():
        if feature.findings:
            yield from _guarded(feature.name, partial(feature.findings, project, settings))
    if live:
        yield from _guarded("replies", partial(_live, project, settings))


def _live(project: Path, settings: Settings) -> Iterator[Finding]:
    from ...models.local import plan_for
    from ...models.trial import try_out
    from ...terminal.signals import cancelled_by_signals

    if provider_of(name := settings.model or "") == "local" and not plan_for(name).ready:
        yield Finding("replies", "broken", f"{name} is not downloaded yet", "run `sayso`")
        return
    print("\nAsking the model for a read, an edit and a command in a scratch folder…", flush=True)
    model = open_model(Options(project), settings.model_copy(update={"fallback_model": None}))
    with closing(model), cancelled_by_signals() as cancel:
        yield from in_background(lambda: list(try_out(model, cancel)), "trial").result()


def _guarded(subject: str, check: Callable[[], Iterable[Finding]]) -> Iterator[Finding]:
    try:
        yield from check()
    except Exception as error:
        yield Finding(subject, "broken", f"could not be checked: {explain(error)}")


def _versions() -> Iterator[Finding]:
    system = f"{platform.system()} {platform.machine()}"
    yield Finding("sayso", "ok", f"{version('sayso')} on {system}")
    yield Finding("Python", "ok", f"{platform.python_version()} at {sys.executable}")


def _program(name: str, purpose: str) -> Iterator[Finding]:
    install = f"{'brew' if sys.platform == 'darwin' else 'sudo apt'} install {name}"
    if not (path := find_program(name)):
        yield Finding(name, "broken", f"is not on PATH, and {purpose} need it", install)
        return
    ran = subprocess.run(
        [path, "--version"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        timeout=_SECONDS_TO_ANSWER,
    )
    said = (ran.stdout or ran.stderr).strip().partition("\n")[0]
    if ran.returncode:
        yield Finding(name, "broken", f"{path} does not run: {said}", install)
    else:
        yield Finding(name, "ok", said)


def _terminal() -> Iterator[Finding]:
    kind, size = os.environ.get("TERM", "dumb"), shutil.get_terminal_size()
    detail = f"{kind}, {size.columns}x{size.lines}"
    if not sys.stdout.isatty():
        yield Finding("terminal", "absent", "this is not one; `sayso run` needs none")
    elif kind == "dumb":
        yield Finding("terminal", "absent", "cannot show the screen", "export TERM=xterm-256color")
    elif size.columns < _LEAST_SIZE[0] or size.lines < _LEAST_SIZE[1]:
        yield Finding("terminal", "absent", f"{detail} is cramped", "enlarge it to 80x24 or more")
    else:
        yield Finding("terminal", "ok", detail)


def _folders() -> Iterator[Finding]:
    for subject, folder in (("config folder", config_folder()), ("state folder", state_folder())):
        nearest = next(place for place in (folder, *folder.parents) if os.path.exists(place))
        try:
            with tempfile.TemporaryFile(dir=nearest, buffering=0) as file:
                file.write(b"sayso")
        except OSError as error:
            mend = f"chmod u+rwx {shlex.quote(str(nearest))}, or export SAYSO_HOME=ANOTHER_FOLDER"
            yield Finding(subject, "broken", f"cannot write to {folder}: {error.strerror}", mend)
        else:
            yield Finding(subject, "ok", str(folder))


def _config(project: Path) -> tuple[Settings, list[Finding]]:
    try:
        config = load_config(project)
    except (SaysoError, OSError) as error:
        mend = "edit that file; the checks below use the default settings"
        return Settings(), [Finding("config", "broken", explain(error), mend)]
    files = [config_file(), *(file.path for file in find_configs(Repository.around(project), []))]
    read = [str(path) for path in files if os.path.exists(path)] or ["the defaults"]
    found = [Finding("config", "ok", detail) for detail in read]
    for waiting in config.untrusted:
        which = f", so not in force: {', '.join(waiting.withheld)}" if waiting.withheld else ""
        detail = f"{waiting.name} is not trusted{which}"
        found.append(Finding("config", "absent", detail, "sayso trust"))
    found += (Finding("config", "broken", text, "correct or remove it") for text in config.unread)
    return config.settings, found


def _models(project: Path, settings: Settings) -> Iterator[Finding]:
    """The model, its key, and what runs on this machine."""
    try:
        name = model_name(Options(project), settings, lambda _: None)
        if name is None:
            yield Finding("model", "absent", "none is set", "run `sayso`, which offers three ways")
        elif provider_of(name) == "local":
            yield _local_model(name)
        else:
            yield _served_model(name, settings)
            if other := settings.fallback_model:
                yield _fallback(other, name, settings)
    except SaysoError as error:
        mend = f"set `model` in {config_file()}, or run `sayso --model PROVIDER/NAME`"
        yield Finding("model", "broken", str(error), mend)
    yield _key_store()
    yield from _this_machine()


def _served_model(name: str, settings: Settings) -> Finding:
    service = service_for(provider_of(name), settings)
    try:
        open_served(name, service, settings).close()
        listed = [model.name for model in models_of(service)]
    except NoKey as error:
        mend = (
            "check api_key_command" if service.has_key_command else f"export {service.variable}=…"
        )
        return Finding("model", "broken", f"{name}: {error}", mend)
    except NotServed as error:  # Some servers answer requests and keep no list.
        return Finding("model", "absent", f"{name} is unchecked: {error}", "sayso doctor --live")
    if service.has_key_command:
        key = "the key from api_key_command"
    elif service.key_in_environment():
        key = f"the key in {service.variable}"
    else:
        key = "the stored key" if service.secret_name in secret_names() else "no key"
    detail = f"{name} at {service.host}, with {key}"
    if any(known.startswith(name) for known in listed):
        return Finding("model", "ok", detail)
    return Finding("model", "absent", f"{detail}; it is not listed there", "check it with /model")


def _fallback(name: str, first: str, settings: Settings) -> Finding:
    try:
        opener(name, service_for(provider_of(first), settings), settings)().close()
    except SaysoError as error:
        return Finding("fallback", "broken", f"{name}: {error}", "correct fallback_model")
    return Finding("fallback", "ok", name)


def _local_model(name: str) -> Finding:
    from ...models.local import plan_for

    plan = plan_for(name)
    if plan.obstacles:
        mend = "sayso --model local/small"
        return Finding("model", "broken", " ".join(plan.obstacles), mend)
    if not plan.ready:
        return Finding("model", "absent", f"{name}: {'. '.join(plan.steps)}", "run `sayso`")
    return Finding("model", "ok", " ".join((f"{name}, {plan.context:,} tokens.", *plan.warnings)))


def _key_store() -> Finding:
    path = keys_file()
    quoted = shlex.quote(str(path))
    try:
        secret_names()
    except SaysoError as error:
        return Finding("keyring", "broken", str(error), f"mv {quoted} {quoted}.old")
    if path.exists() and path.stat().st_mode & 0o077:
        return Finding("keyring", "broken", f"others can read {path}", f"chmod 600 {quoted}")
    if name := keyring_name():
        return Finding("keyring", "ok", name)
    return Finding("keyring", "absent", f"keys go to {path}, which only you can read")


def _this_machine() -> Iterator[Finding]:
    from ....providers.local.progress import size_text
    from ....providers.local.store import inventory
    from ...models.local import local_folder

    found = inventory(local_folder())
    if found.server:
        yield Finding("llama-server", "ok", str(found.server))
    else:
        yield Finding("llama-server", "absent", "needed only for local/ models", _SET_UP)
    for model in found.models:
        yield Finding("local model", "ok", f"{size_text(model.size)} in {model.file.parent}")
    if not found.models:
        yield Finding("local model", "absent", f"none in {local_folder()}")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", metavar="PROVIDER/NAME", help="check this one instead")
    parser.add_argument("--base-url", metavar="URL", help="with this server")
    parser.add_argument(
        "--live", action="store_true", help="also give the model a tiny task, which is billed"
    )


def main(parsed: argparse.Namespace) -> int:
    broken = 0
    for finding in examine(Path.cwd(), parsed.model, parsed.base_url, live=parsed.live):
        mark = {"ok": "✓", "absent": "–", "broken": "✗"}[finding.state]
        print(one_line(f"{mark} {finding.subject:<13}  {finding.detail}"), flush=True)
        if finding.mend and finding.state != "ok":
            print(f"{'→':>18} {one_line(finding.mend)}")
        broken += finding.state == "broken"
    print(
        f"\n{broken} to mend (✗)." if broken else "\nNothing is broken.",
        "– marks what is optional.",
    )
    return Exit.FAILED if broken else Exit.FINISHED
