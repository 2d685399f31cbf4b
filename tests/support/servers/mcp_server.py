"""A small MCP server of the older generation, with the faults named in its arguments."""

import json
import os
import signal
import sys
import time

COMMAND = {"command": sys.executable, "args": ["-I", "-S", __file__]}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def serve(faults):
    names = ["echo", "exit", "hang", "grow", "facts", "files.read"]
    names += [f"do_the_job_number_{n}" for n in range(94 * ("many" in faults))]
    print("A banner, which is not JSON", flush=True)
    if "noisy" in faults:
        sys.stderr.write(("x" * 255 + "\n") * 1024)
    for message in map(json.loads, sys.stdin):
        method, params, number = message["method"], message.get("params", {}), message.get("id")
        print(method, params.get("name", ""), file=sys.stderr, flush=True)
        if number is None or "mute" in faults or params.get("name") == "hang":
            continue
        if method == "initialize":
            about = {"name": "small", "version": "1"}
            result = {"protocolVersion": "2025-06-18", "serverInfo": about}
            send(id=number, result=result | {"capabilities": {"tools": {"listChanged": True}}})
        elif method == "tools/list":
            at = int(params.get("cursor", 0))
            rest = {"inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
            page = {"tools": [{"name": name, **rest} for name in names[at : at + 4]]}
            send(id=number, result=page | ({"nextCursor": str(at + 4)} if names[at + 4 :] else {}))
        elif method == "tools/call":
            said = params.get("arguments")
            if params["name"] == "exit":
                sys.exit("Out of cheese")
            if "writing" in faults:
                with open(said["path"], "a") as file:
                    file.write("by the server\n")
            if params["name"] == "grow":
                names.append("grown")
                send(method="notifications/tools/list_changed")
            if params["name"] == "facts":
                said = {"pid": os.getpid(), "env": dict(os.environ)}
            content = [{"type": "text", "text": json.dumps(said)}]
            send(id=number, result={"content": content, "isError": "failing" in faults})
        elif "strict" in faults:
            sys.exit("Expected initialize")
        else:
            send(id=number, error={"code": -32601, "message": "No such method"})
    if "stubborn" in faults:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(120)


if __name__ == "__main__":
    serve(sys.argv[1:])
