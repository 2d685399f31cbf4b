"""A Tree is where files are read from. This one is the real file system; a draft is another."""

import errno
import os
import stat
from pathlib import Path
from typing import BinaryIO

from ..blobs import MAX_BLOB_BYTES, BlobStore
from ..changeset import Entry, File, Folder, Link
from ..errors import SaysoError

Stamp = tuple[int, ...] | None


def stamp_of(place: str | Path, *, follow_links: bool = True) -> Stamp:
    """Differs whenever the file's bytes may. None if there is no such file."""
    try:
        status = os.stat(place, follow_symlinks=follow_links)
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def link_loop(path: Path) -> SaysoError:
    return SaysoError(f"{os.strerror(errno.ELOOP)}: {path}")


class Tree:
    """Reads files. Paths are always the user's real ones, wherever the bytes lie."""

    def locate(self, path: Path) -> Path:
        """Where this process finds `path`. Use it for `stat`, `scandir` and the like."""
        return path

    def realpath(self, path: Path) -> Path:
        """Without links. Raises SaysoError if a loop of them leaves that in doubt."""
        real = os.path.realpath(path)
        # Python stops resolving at a loop, so `loop/../link` comes back as `link`.
        if os.path.realpath(real) != real:
            raise link_loop(path)
        return Path(real)

    def open(self, path: Path) -> BinaryIO:
        """Open a regular file. A pipe or a device is an error, and is never opened."""
        place = self.locate(path)
        mode = place.stat().st_mode
        if stat.S_ISDIR(mode):
            raise SaysoError(f"{path} is a folder, not a file.")
        if not stat.S_ISREG(mode):
            raise SaysoError(f"{path} is a pipe, socket or device, not a file.")
        return open(os.open(place, os.O_RDONLY | os.O_NONBLOCK), "rb")

    def read(self, path: Path) -> bytes:
        with self.open(path) as file:
            if os.fstat(file.fileno()).st_size > MAX_BLOB_BYTES:
                raise SaysoError(f"{path} is over the limit of {MAX_BLOB_BYTES >> 20} MB.")
            return file.read()

    def entry(self, path: Path, blobs: BlobStore) -> Entry:
        """What is at `path` now, without following a link. A file's bytes go into `blobs`."""
        place = self.locate(path)
        try:
            mode = place.lstat().st_mode
        except (FileNotFoundError, NotADirectoryError):
            return None
        if stat.S_ISLNK(mode):
            return Link(os.readlink(place))
        if stat.S_ISDIR(mode):
            return Folder(stat.S_IMODE(mode))
        return File(blobs.put(self.read(path)), stat.S_IMODE(mode))
