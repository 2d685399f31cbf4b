"""The vault's part in a session, and `env_get`, which reads variables that are not secret."""

import os
import re
import threading
from collections.abc import Iterator
from pathlib import Path

from ...agent.calls.context import CallContext
from ...agent.calls.tool import FunctionTool, Result
from ...agent.events import NoteAdded, NoticeRaised, PromptSubmitted
from ...agent.hooks import Hook
from ...agent.log.masked import masked
from ...agent.state import AgentState
from ...session.features import FeatureRegistry, Finding
from ...session.settings import Settings
from ...workspace.cancel import CancelToken
from ...workspace.changeset import File
from ...workspace.errors import SaysoError
from ...workspace.files import splice
from ...workspace.files.textfile import decode
from ...workspace.files.tree import Stamp, stamp_of
from ...workspace.masking import Mask
from ...workspace.processes.environment import looks_secret
from ...workspace.processes.shell import Shell
from .store import Vault, open_vault, vault_key_place

# On the web, a user's name with no password is most likely a token.
_PASSWORD_IN_URL = re.compile(r"(://[^\s/:@]*:|(?:(?<=http)|(?<=https))://)[^\s/]+@")


class VaultHook(Hook):
    """Hands the vault's values to commands, and keeps them from everything else in a session."""

    def __init__(self, vault: Vault, shell: Shell, mask: Mask) -> None:
        self._vault = vault
        self._shell = shell
        self._mask = shell.mask = mask
        self._stamp: Stamp = None
        self._lock = threading.Lock()

    def refresh(self) -> str | None:
        """Take up the vault if it has changed. Returns a warning if it cannot be opened."""
        with self._lock:
            if (stamp := stamp_of(self._vault.path)) == self._stamp:
                return None
            self._stamp = stamp
            try:
                values = self._vault.values()
            except SaysoError as error:
                return f"The vault's values are neither passed on nor masked. {error}"
            self._mask.add(values)
            self._shell.secrets = values
            return None

    def paragraph(self) -> str:
        names = ", ".join(self._shell.secrets)
        return names and (
            f"Secrets, set as variables in every command: {names}. Use them as $NAME. You see "
            "[vault:NAME] in place of a value; never try to reveal one."
        )

    def on_prompt(
        self, agent: AgentState, prompt: PromptSubmitted, cancel: CancelToken
    ) -> PromptSubmitted:
        self._catch_up(agent)
        return masked(prompt, self._mask)

    def before_request(self, agent: AgentState, cancel: CancelToken) -> None:
        self._catch_up(agent)
        history, paragraph = agent.history, self.paragraph()
        told = history.told.get("vault", history.start.system if history.start else "")
        if paragraph not in told and self._mask.text(paragraph) not in told:
            agent.emit(NoteAdded(paragraph, "vault"))

    def before_call(self, context: CallContext) -> None:
        if self._mask and context.call.name == "edit_file":
            self._explain_stand_ins(context)

    def before_review(self, context: CallContext) -> list[str]:
        """A file that the model read with stand-ins, and wrote back, keeps its values."""
        blobs = context.files.blobs
        for change in context.files.staged() if self._mask else ():
            if isinstance(change.after, File) and (new := decode(blobs.get(change.after.blob))):
                before = change.before
                old = decode(blobs.get(before.blob)) if isinstance(before, File) else None
                text = self._mask.restore(new.text, old.text if old else "")
                if text != new.text:
                    file = splice.overwrite(new, text)
                    context.files.write(Path(change.path), file.bom + file.body)
        return []

    def env_get(self, key: str) -> Result:
        """Read an environment variable. Keys and secrets are refused."""
        if key in self._shell.secrets:
            return Result(
                f'{key} is in the vault, so you cannot read it. Use "${key}" in a command.', "vault"
            )
        if looks_secret(key):
            raise SaysoError(
                f"{key} is named like a key to a model or a service, so it is not shown. If a "
                f"command needs it, the user can run `sayso vault set {key}`."
            )
        if not key.isprintable() or (value := os.environ.get(key)) is None:
            return Result(f"{key} is not set.", "not set")
        return Result(_PASSWORD_IN_URL.sub(r"\1[hidden]@", value) or f"{key} is empty.")

    def _catch_up(self, agent: AgentState) -> None:
        if warning := self.refresh():
            agent.emit(NoticeRaised(warning, "warning"))

    def _explain_stand_ins(self, context: CallContext) -> None:
        """Or the hint for a failed match would show the very text that was looked for."""
        match context.call.arguments:
            case {"path": str(path), "old_text": str(old)} if old:
                wanted = old
            case {"path": str(path), "edits": [*edits]}:
                wanted = " ".join(map(_old_text, edits))
            case _:
                return
        for stand_in in self._mask.stand_ins_in(wanted):
            file = decode(context.files.read(context.files.resolve(path, hidden=True)))
            if file and stand_in not in file.text:
                raise SaysoError(
                    f"The file holds a secret where you see {stand_in}, so old_text cannot match "
                    "there. Match the text beside it, or use write_file, which keeps the secret."
                )


def _old_text(edit: object) -> str:
    match edit:
        case {"old_text": str(text)}:
            return text
        case _:
            return ""


def register(registry: FeatureRegistry) -> None:
    hook = VaultHook(open_vault(), registry.workspace.shell, registry.session.mask)
    if warning := hook.refresh():
        registry.warnings.append(warning)
    if paragraph := hook.paragraph():
        registry.instructions.append(paragraph)
    # First, so that no other hook gets a prompt with a value, or a file with a stand-in.
    registry.hooks.insert(0, hook)
    registry.on_demand.append((FunctionTool(hook.env_get, "env_get", "read"), "a variable"))


def findings(project: Path, settings: Settings) -> Iterator[Finding]:
    try:
        if names := list(open_vault().values()):
            yield Finding("vault", "ok", f"{', '.join(names)}; its key is in {vault_key_place()}")
    except SaysoError as error:
        yield Finding("vault", "broken", str(error))
