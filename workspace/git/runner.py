"""The one module that starts git.

`query` is for quick commands that run nobody else's program, and goes through GitPython. `Git` is
for the rest: GitPython can neither keep a variable from a hook nor end what a hook has started.
"""

import math
import os
import shlex
import sys
import tempfile
import threading
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from ..cancel import CancelToken
from ..errors import SaysoError
from ..processes.programs import find_program, need_program, outside_path

if TYPE_CHECKING:
    from ..processes.piped import Piped
    from ..processes.shell import Launcher

# A repository's own settings may name a program to run whenever its index is read.
_NO_FSMONITOR = ("-c", "core.fsmonitor=false")
NO_SETTINGS = {
    "GIT_DIR": os.devnull,
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_COUNT": "0",
    "GIT_CONFIG_PARAMETERS": "",
}
"""No repository and no configuration, whatever the user's environment names."""
_MISSING = "git is not installed, or not on PATH outside the project."
_PROGRAM_VARIABLE = "GIT_PYTHON_GIT_EXECUTABLE"
_importing = threading.Lock()


class GitMissing(SaysoError):
    """There is no git on PATH that can be started."""


def query(
    folder: Path, *arguments: str, env: Mapping[str, str] = {}, data: bytes = b""
) -> tuple[int, bytes, str]:
    """Git's exit status, output and errors. `env` is added to sayso's own environment."""
    if not (program := find_program(os.environ.get(_PROGRAM_VARIABLE, "git"))):
        raise GitMissing(_MISSING)
    with _importing:
        # The import is slow, and it runs the git that this variable names, or the first on PATH.
        users = os.environ.get(_PROGRAM_VARIABLE)
        try:
            if "git" not in sys.modules:
                os.environ[_PROGRAM_VARIABLE] = program
            import git
        except ImportError:
            raise GitMissing(_MISSING) from None
        finally:
            if users is None:
                os.environ.pop(_PROGRAM_VARIABLE, None)
    try:
        with tempfile.TemporaryFile() if data else nullcontext() as given:
            if given:
                given.write(data)
                given.seek(0)
            return git.Git().execute(
                [program, *_NO_FSMONITOR, "-C", str(folder), *arguments],
                istream=given,
                env={"PATH": outside_path(), **env},
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
            )
    except git.GitCommandNotFound:
        raise GitMissing(_MISSING) from None


@dataclass(slots=True)
class Git:
    """Runs git in one folder, with only the variables in `env`. No hook outlives its command."""

    folder: Path
    env: dict[str, str]
    settings: tuple[str, ...] = ()
    """Each is NAME=VALUE, and overrides the user's configuration."""
    timeout: float = math.inf
    max_bytes: int = sys.maxsize
    cancel: CancelToken = field(default_factory=CancelToken)
    launcher: "Launcher | None" = None
    """Starts git elsewhere, as in a draft's confinement."""

    def run(self, *arguments: str, data: bytes = b"", env: Mapping[str, str] = {}) -> "Piped":
        """The result, whatever git's exit status."""
        from ..processes.piped import run_piped  # Reading settings imports this module, at start.

        launch = self._argv(arguments), self.folder, {**self.env, **env}
        argv, folder, env = self.launcher(*launch) if self.launcher else launch
        return run_piped(
            argv,
            data,
            folder=folder,
            env=env,
            timeout=self.timeout,
            limit=self.max_bytes,
            cancel=self.cancel,
        )

    def output(self, *arguments: str, data: bytes = b"", env: Mapping[str, str] = {}) -> bytes:
        """Raises SaysoError if git fails."""
        ran = self.run(*arguments, data=data, env=env)
        if ran.status:
            raise SaysoError(f"git failed with {ran.failure}")
        if ran.cut:
            raise SaysoError(f"git's answer is over the limit of {self.max_bytes >> 20} MB.")
        return ran.output

    def text(self, *arguments: str, data: bytes = b"", env: Mapping[str, str] = {}) -> str:
        """`output` as text, without its last line end."""
        return os.fsdecode(self.output(*arguments, data=data, env=env)).removesuffix("\n")

    def index_path(self) -> Path:
        return self.folder / self.text("rev-parse", "--git-path", "index")

    def shell_line(self, *arguments: str) -> str:
        """The command as a line for a Shell, which shows its output while it runs."""
        return shlex.join(self._argv(arguments))

    def _argv(self, arguments: tuple[str, ...]) -> list[str]:
        settings = (word for setting in self.settings for word in ("-c", setting))
        return [need_program("git", self.env.get("PATH")), *_NO_FSMONITOR, *settings, *arguments]
