"""Plays llama-server. The prompt says how it behaves, and files beside the model how it starts."""

import json
import os
import signal
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

from support.model_server import Handler, ModelServer, chunk, failure, held, raw, stalled


def health(handler):
    handler.send(503 if Path("loading").exists() else 200, {})


def answer_once(handler, answer=Handler.do_POST):
    """As the real one sometimes does, drop a second request on the same connection."""
    if hasattr(handler, "used"):
        handler.close_connection = True
    else:
        handler.used = True
        answer(handler)


def die_mid_reply():
    server.holding.wait()
    os.kill(os.getpid(), signal.SIGKILL)


def respond(body):
    match server.prompts(body)[-1]:
        case "die":
            threading.Thread(target=die_mid_reply).start()
            return stalled("Half a rep")
        case "read slowly":
            progress = chunk() | {"prompt_progress": {"total": 2048, "processed": 512}}
            go_on = SimpleNamespace(wait=lambda pause: time.sleep(pause) or Path("go on").exists())
            return held(raw(progress, chunk("stop", content="Read.")), go_on, after=1)
        case "refuse":
            return failure(400, "the request is wrong")
        case _:
            return json.dumps(
                {"pid": os.getpid(), "url": server.url, "key": server.key, "argv": sys.argv}
            )


if Path("unknown").exists():
    sys.exit("error loading model: unknown model architecture: 'future'\ncleaning up")
Handler.do_GET, Handler.do_POST = health, answer_once
with ModelServer(key=os.environ["LLAMA_API_KEY"]) as server:
    server.respond = respond
    server.closing.wait()
