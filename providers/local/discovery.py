"""Finds model servers that the user already runs on this machine."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import httpx2

USUAL_PORTS = {"Ollama": 11434, "llama.cpp": 8080, "LM Studio": 1234}


@dataclass(frozen=True, slots=True)
class RunningServer:
    kind: str
    base_url: str
    """For `--base-url`, with `openai/` before one of the models as `--model`."""
    models: tuple[str, ...]


def find_running_servers(ports: Mapping[str, int], timeout: float = 1) -> list[RunningServer]:
    with httpx2.Client(trust_env=False, timeout=timeout) as client, ThreadPoolExecutor() as pool:
        asked = [pool.submit(_ask, client, kind, port) for kind, port in ports.items()]
        return [server for answer in asked if (server := answer.result())]


def _ask(client: httpx2.Client, kind: str, port: int) -> RunningServer | None:
    base_url = f"http://127.0.0.1:{port}/v1"
    try:
        # Ollama lists no models as null.
        listed = client.get(f"{base_url}/models").raise_for_status().json()["data"] or ()
        return RunningServer(kind, base_url, tuple(str(model["id"]) for model in listed))
    except (httpx2.HTTPError, ValueError, KeyError, TypeError):
        return None  # Nothing listens there, or something that serves no models.
