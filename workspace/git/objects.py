"""Reads a repository without writing to it: new objects and the index go to a scratch folder."""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ..blobs import MAX_BLOB_BYTES, BlobStore, blob_id
from ..cancel import CancelToken
from ..errors import SaysoError
from ..processes.environment import child_environment
from ..wording import count
from .runner import Git

_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.splitIndex=false",
    "core.safecrlf=false",
    "core.looseCompression=1",
    "gc.auto=0",
    "maintenance.auto=false",
)
_FIRST_BATCH, _BATCH = 64, 4_096
_MAX_FOUND_BYTES = 16 << 20
_MAX_INSTALLED = 100
_INSTALLED = re.compile(r"(.*?/)??node_modules/|.+/(?=pyvenv\.cfg$)")
_STAND_IN = re.compile(rb"\[.{1,60}(, too large to show|: not in the patch)\]\n")
_FOUND = re.compile(rb"([^\0]*)\0(\d+)\0([^\n]*)\n")


class NoRepository(SaysoError):
    pass


class ObjectReader:
    """The repository around `folder`. `scratch` is an empty folder that outlives this."""

    def __init__(self, folder: Path, scratch: Path, cancel: CancelToken) -> None:
        env = child_environment() | {"GIT_OPTIONAL_LOCKS": "0", "LANGUAGE": "en"}
        places = (word for name in ("objects", "index", "shallow") for word in ("--git-path", name))
        ran = Git(folder, env, cancel=cancel).run("rev-parse", *places, "--show-cdup")
        if ran.status:
            cause = ran.errors.removeprefix("fatal: ")
            raise NoRepository(f"There is no git repository to read at {folder}. Git says: {cause}")
        objects, index, shallow, up, *_ = os.fsdecode(ran.output).split("\n")
        self.root = (folder / up).resolve()
        self._index, self._shallow, self._scratch = folder / index, folder / shallow, scratch
        self.objects = (folder / objects).resolve()
        (scratch / "objects/info").mkdir(parents=True)
        (scratch / "objects/info/alternates").write_bytes(bytes(self.objects))
        env["GIT_OBJECT_DIRECTORY"] = str(scratch / "objects")
        env["GIT_INDEX_FILE"] = str(scratch / "index")
        self.git = Git(self.root, env, (*_SETTINGS, f"lfs.storage={scratch}/lfs"), cancel=cancel)

    def shallow_commits(self) -> list[str]:
        """Those whose parents a shallow clone lacks."""
        return self._shallow.read_text().split() if self._shallow.exists() else []

    def head(self) -> str:
        """Empty before the first commit."""
        return self.git.run("rev-parse", "--quiet", "--verify", "HEAD").output.decode().strip()

    def empty_tree(self) -> str:
        return self.git.text("hash-object", "-t", "tree", "--stdin")

    def staged_tree(self) -> str:
        self._copy_index()
        ran = self.git.run("write-tree")
        if ran.status and self.git.output("ls-files", "--unmerged"):
            raise SaysoError("The index has conflicts. Resolve them, or leave out --staged.")
        if ran.status:
            raise SaysoError(f"git failed with {ran.failure}")
        return ran.output.decode().strip()

    def working_tree(self) -> tuple[str, list[str]]:
        """All the files as git would commit them, and a note on each thing that it would not."""
        self._copy_index()
        installed = self._installed()
        rest = (f":(exclude,literal){folder}" for folder in installed)
        ran = self.git.run("add", "--all", "--ignore-errors", "--", *rest)
        if ran.status not in (0, 1):
            raise SaysoError(f"git failed with {ran.failure}")
        errors = re.findall(r"^error: (.*)", ran.errors, re.MULTILINE)
        notes = [f"Left out: {error}" for error in errors]
        for folder, files in installed.items():
            what = f"{folder} ({count(files, 'file')}), which holds installed packages"
            notes.append(f"Left out: {what}. Name it in .gitignore.")
        if (self.root / ".gitmodules").exists():
            rows = self.git.text("diff-files", "-z", "--ignore-submodules=none").split("\0")
            dirty = (rows[n + 1] for n in range(0, len(rows), 2) if rows[n].startswith(":160000"))
            notes += (f"The submodule {name} has uncommitted work of its own." for name in dirty)
        return self.git.text("write-tree"), notes

    def _installed(self) -> dict[str, int]:
        """Each virtualenv or node_modules that git neither knows nor ignores, and its files."""
        names = os.fsdecode(self.git.output("ls-files", "-z", "--others", "--exclude-standard"))
        folders = {found[0] for found in map(_INSTALLED.match, names.split("\0")) if found}
        known = os.fsdecode(self.git.output("ls-files", "-z")) if folders else ""
        installed: dict[str, int] = {}
        for folder in sorted(folders)[:_MAX_INSTALLED]:
            if not folder.startswith(tuple(installed)) and f"\0{folder}" not in f"\0{known}":
                installed[folder] = f"\0{names}".count(f"\0{folder}")
        return installed

    def _copy_index(self) -> None:
        (self._scratch / "index").unlink(missing_ok=True)
        with suppress(FileNotFoundError):  # With its time, by which git tells what to read again.
            shutil.copy2(self._index, self._scratch / "index")

    def read(self, names: Sequence[str]) -> dict[str, bytes]:
        """The files that git knows by these names. One that is too large gives a line to say so."""
        names = [name for name in dict.fromkeys(names) if "\n" not in name]
        rows = self.git.text("cat-file", "--batch-check", data=_lines(names)).split("\n")
        contents: dict[str, bytes] = {}
        small: list[str] = []
        for name, row in zip(names, rows, strict=False):
            if not (found := re.fullmatch(r"([0-9a-f]+) blob (\d+)", row)):
                continue
            if (size := int(found[2])) > MAX_BLOB_BYTES:
                contents[name] = f"[{found[1][:8]}: {size:,} bytes, too large to show]\n".encode()
            else:
                small.append(name)
        return contents | read_blobs(self.git, small)

    def search(self, tree: str, words: Collection[str]) -> Iterator[tuple[str, int, str]]:
        return lines_with(self.git, words, tree)


def is_stand_in(data: bytes) -> bool:
    """Whether it is the line that shows in place of a file whose bytes are not at hand."""
    return bool(_STAND_IN.fullmatch(data))


def read_blobs(git: Git, names: Sequence[str]) -> dict[str, bytes]:
    """The bytes of those that are there."""
    output = git.output("cat-file", "--batch", data=_lines(names)) if names else b""
    blobs: dict[str, bytes] = {}
    start = 0
    for name in names:
        end = output.index(b"\n", start)
        size, start = output[start:end].rpartition(b" ")[2], end + 1
        if size.isdigit():
            blobs[name] = output[start : start + int(size)]
            start += len(blobs[name]) + 1
    return blobs


def lines_with(git: Git, words: Collection[str], where: str) -> Iterator[tuple[str, int, str]]:
    """Each line that has one of the words: its file, its number and its text.

    `where` is a tree, or a flag of `git grep` for the working tree.
    """
    git = Git(git.folder, git.env, max_bytes=_MAX_FOUND_BYTES, cancel=git.cancel)
    flags = "-IFwnz", "--no-color", "--no-column", "--no-textconv", "--no-recurse-submodules"
    ran = git.run("grep", *flags, "--no-full-name", "-f", "-", where, "--", data=_lines(words))
    # The limit may cut a line short, and failing to match one takes quadratic time.
    for name, number, text in _FOUND.findall(ran.output, 0, ran.output.rfind(b"\n") + 1):
        yield (
            os.fsdecode(name).removeprefix(f"{where}:"),
            int(number),
            text.decode(errors="replace"),
        )


def _lines(texts: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(text) + b"\n" for text in texts)


class HeldBlobs(BlobStore):
    """Blobs in memory. The repository's are read when first wanted, with those expected next."""

    def __init__(self, reader: ObjectReader | None = None) -> None:
        super().__init__(Path(os.devnull))
        self._reader = reader
        self._held: dict[str, bytes] = {}
        self._expected: Iterator[str] = iter(())
        self._batch = _FIRST_BATCH

    def expect(self, blobs: Iterable[str]) -> None:
        self._expected = iter([*blobs])

    def put(self, data: bytes) -> str:
        self._held[blob := blob_id(data)] = data
        return blob

    def get(self, blob: str) -> bytes:
        if blob not in self._held and self._reader:
            self._held |= self._reader.read([blob, *islice(self._expected, self._batch)])
            self._batch = _BATCH
        if blob not in self._held:
            raise SaysoError(
                f"The repository lacks the content {blob[:10]}. Is it a partial clone?"
            )
        return self._held[blob]
