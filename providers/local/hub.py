"""Lists a model's files on Hugging Face, and downloads them.

A download resumes where it broke off, and gets its name only once it is verified.
"""

import hashlib
import os
import re
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import quote

import httpx2

from ...agent.messages import Json
from ...workspace.cancel import CancelToken
from ...workspace.errors import SaysoError
from ...workspace.network.connections import Hangup
from .catalog import Source
from .progress import OnProgress, Progress
from .store import SHARD

_USUAL_QUANTS = ("Q4_K_M", "Q4_K_XL", "Q4_0", "MXFP4", "Q8_0")
_COMPANION = re.compile(r"mmproj|imatrix|(^|/)mtp-", re.IGNORECASE)
_FOR_CONVERSION = re.compile(
    r"(config|tokenizer|tokenizer_config)\.json|chat_template\.jinja|model[\w-]*\.safetensors"
)
_CONVERTIBLE = (("llama", 49152, None), ("smollm3", 128256, None))
"""SmolLM 2 and 3, by type, vocabulary and scaling."""
_MAX_PAGES = 10


class Unavailable(SaysoError):
    """The hub answered, and will not serve this."""


@dataclass(frozen=True, slots=True)
class RemoteFile:
    name: str
    url: str
    size: int
    digest: str
    """SHA-256 for a large file, and git's blob id for a small one."""


@dataclass(frozen=True, slots=True)
class RemoteModel:
    source: Source
    files: tuple[RemoteFile, ...]
    context: int | None
    needs_conversion: bool = False

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def gguf_size(self) -> int:
        # Sixteen bits a weight become eight and a half.
        return self.size * 17 // 32 if self.needs_conversion else self.size


def open_client() -> httpx2.Client:
    token = os.environ.get("HF_TOKEN", "").strip()
    patience = os.environ.get("HF_HUB_DOWNLOAD_TIMEOUT", "")
    return httpx2.Client(
        headers={"Authorization": f"Bearer {token}"} if token else None,
        timeout=httpx2.Timeout(int(patience) if patience.isdecimal() else 30, connect=10),
        follow_redirects=True,
    )


def check(response: httpx2.Response, what: str) -> httpx2.Response:
    if response.status_code in (401, 403, 404):
        raise Unavailable(
            f"Hugging Face will not serve {what} ({response.status_code}). Check the name. "
            "A private or gated model needs HF_TOKEN."
        )
    return response.raise_for_status()


def find_model(source: Source) -> RemoteModel:
    try:
        with open_client() as client:
            return _find_model(client, source)
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise SaysoError(
            f"Cannot reach Hugging Face: {reason(error)}. Check the connection and try again."
        ) from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise SaysoError(f"{_endpoint()} did not answer as Hugging Face does.") from error


def reason(error: Exception) -> str:
    if isinstance(error, httpx2.HTTPStatusError):
        return f"status {error.response.status_code}"
    return str(error).rstrip(".") or type(error).__name__


def _endpoint() -> str:
    return (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")


def _get(client: httpx2.Client, url: str, source: Source) -> httpx2.Response:
    return check(client.get(url), source.repository)


def _find_model(client: httpx2.Client, source: Source) -> RemoteModel:
    api = f"{_endpoint()}/api/models/{source.repository}"
    files = _list_files(client, f"{api}/tree/main?recursive=true", source)
    if any(path.lower().endswith(".gguf") for path in files):
        chosen = _choose_gguf(files, source)
        facts: Json = _get(client, api, source).json().get("gguf") or {}
        return RemoteModel(source, chosen, facts.get("context_length"))
    parts = tuple(file for path, file in files.items() if _FOR_CONVERSION.fullmatch(path))
    if "config.json" in files and any(file.name.endswith(".safetensors") for file in parts):
        config: Json = _get(client, files["config.json"].url, source).json()
        family = (config.get("model_type"), config.get("vocab_size"), config.get("rope_scaling"))
        if family in _CONVERTIBLE:
            if (source.quant or "Q8_0").upper() != "Q8_0":
                raise SaysoError(f"{source.repository} can be converted only to Q8_0.")
            return RemoteModel(source, parts, config["max_position_embeddings"], True)
    raise SaysoError(
        f"{source.repository} has no GGUF file, and sayso converts only SmolLM models. "
        "Name a repository whose name ends in -GGUF."
    )


def _list_files(client: httpx2.Client, url: str, source: Source) -> dict[str, RemoteFile]:
    files: dict[str, RemoteFile] = {}
    for _ in range(_MAX_PAGES):
        page = _get(client, url, source)
        for entry in page.json():
            if entry["type"] == "file":
                path = entry["path"]
                files[path] = RemoteFile(
                    PurePosixPath(path).name,  # So that no path leads out of the model's folder.
                    f"{_endpoint()}/{source.repository}/resolve/main/{quote(path)}",
                    int(entry["size"]),
                    bytes.fromhex((entry.get("lfs") or entry)["oid"]).hex(),
                )
        if "next" not in page.links:
            return files
        url = page.links["next"]["url"]
    raise SaysoError(f"{source.repository} has too many files. Download the one you want yourself.")


def _choose_gguf(files: dict[str, RemoteFile], source: Source) -> tuple[RemoteFile, ...]:
    models: defaultdict[str, list[RemoteFile]] = defaultdict(list)
    for path in sorted(files):
        if path.lower().endswith(".gguf") and not _COMPANION.search(path):
            models[SHARD.sub("", path)[: -len(".gguf")]].append(files[path])
    for quant in (source.quant,) if source.quant else _USUAL_QUANTS:
        ending = re.compile(rf"(^|[-_./]){re.escape(quant)}$", re.IGNORECASE)
        if matches := [name for name in models if ending.search(name)]:
            return tuple(models[min(matches, key=len)])  # Q4_K_M itself before UD-Q4_K_M.
    if len(models) == 1 and not source.quant:
        return tuple(models.popitem()[1])
    offered = sorted({re.split(r"[-./]", name)[-1] for name in models})
    raise SaysoError(
        f"{source.repository} has no {source.quant or _USUAL_QUANTS[0]} file. "
        f"After a colon, name one that it has: {', '.join(offered) or 'none'}."
    )


RETRY_WAITS = (0.5, 2, 5, 10)
"""Seconds between attempts that get no further."""
_REPORT_EVERY = 0.1
_CHUNK = 1 << 22


def bytes_held(file: RemoteFile, place: Path) -> int:
    """How much an earlier attempt left behind."""
    return file.size if _size(place / file.name) == file.size else _size(_partial(file, place))


def download(file: RemoteFile, place: Path, on_progress: OnProgress, cancel: CancelToken) -> None:
    target, partial = place / file.name, _partial(file, place)
    if _size(target) == file.size:
        target.replace(partial)  # Whole, but perhaps of an older revision.
    partial.touch()
    failures, furthest = 0, _size(partial)
    while _size(partial) < file.size:
        problem = "the reply ended early"
        try:
            _fetch_rest(file, partial, on_progress, cancel)
        except httpx2.HTTPError as error:
            problem = reason(error)
        cancel.check()
        if _size(partial) > furthest:
            failures, furthest = 0, _size(partial)
        elif failures < len(RETRY_WAITS):
            on_progress(Progress(f"Retrying {file.name}", _size(partial), file.size))
            cancel.sleep(RETRY_WAITS[failures])
            failures += 1
        else:
            raise SaysoError(
                f"The download of {file.name} broke off: {problem}. Try again to resume it."
            )
    if _digest(file, partial, on_progress, cancel) != file.digest:
        partial.unlink()
        raise SaysoError(f"{file.name} does not match its checksum and was removed. Try again.")
    partial.replace(target)


def _partial(file: RemoteFile, place: Path) -> Path:
    # Named for its content, so that two revisions are never spliced together.
    return place / f"{file.digest}.part"


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _fetch_rest(
    file: RemoteFile, partial: Path, on_progress: OnProgress, cancel: CancelToken
) -> None:
    hangup, step, held = Hangup(), f"Downloading {file.name}", _size(partial)
    on_progress(Progress(step, held, file.size))
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={held}-"} if held else {})
    trace = {"trace": hangup.trace}
    with (
        open_client() as client,
        cancel.calling(hangup.hang_up),
        client.stream("GET", file.url, headers=headers, extensions=trace) as reply,
    ):
        check(reply, file.name)
        reported = time.monotonic()
        # A server that cannot resume sends the whole file.
        with partial.open("ab" if reply.status_code == 206 else "wb") as out:
            for chunk in reply.iter_bytes():
                cancel.check()
                out.write(chunk)
                if out.tell() > file.size:
                    break
                if time.monotonic() - reported > _REPORT_EVERY:
                    reported = time.monotonic()
                    on_progress(Progress(step, out.tell(), file.size))


def _digest(file: RemoteFile, path: Path, on_progress: OnProgress, cancel: CancelToken) -> str:
    is_blob_id = len(file.digest) == 40
    digest = hashlib.sha1(b"blob %d\0" % file.size) if is_blob_id else hashlib.sha256()
    with path.open("rb") as stream:
        while chunk := stream.read(_CHUNK):
            cancel.check()
            digest.update(chunk)
            on_progress(Progress(f"Checking {file.name}", stream.tell(), file.size))
    return digest.hexdigest()
