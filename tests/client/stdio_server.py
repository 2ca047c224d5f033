"""A stdio server that starts in milliseconds, serves one call at a time, and can die or stall on request."""

import json
import os
import sys
import time

TOOLS = [
    {"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": name != "save"}}
    for name in ("pid", "save", "crash_once", "stall", "garble")
]


def call(name):
    if name == "crash_once" and not os.access("crashed", os.F_OK):
        os.close(os.open("crashed", os.O_CREAT))
        sys.exit("out of memory")
    if name == "stall":
        time.sleep(60)
    return {"content": [{"type": "text", "text": "\ud83d" if name == "garble" else str(os.getpid())}]}


print("A banner that does not belong on stdout", flush=True)
for line in sys.stdin:
    message = json.loads(line)
    match message["method"]:
        case "initialize":
            info = {"name": os.environ["NAME"], "version": "1"}
            reply = {"result": {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": info}}
        case "tools/list":
            reply = {"result": {"tools": TOOLS}}
        case "tools/call":
            reply = {"result": call(message["params"]["name"])}
        case _:
            reply = {"error": {"code": -32601, "message": "Method not found"}}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
