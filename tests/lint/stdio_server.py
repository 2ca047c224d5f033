"""A stdio server with one tool and the fault that its argument names. It imports no SDK, to start fast."""

import json
import sys
import threading

fault = sys.argv[1]
TOOL = {
    "name": "get_time",
    "description": "Tells the time.",
    "inputSchema": {"type": "object", "properties": {}},
    "annotations": {"readOnlyHint": True},
}
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "clock", "version": "1"},
    },
    "tools/list": {"tools": [TOOL]},
    "get_time": {"content": [{"type": "text", "text": "noon"}]},
}

for line in sys.stdin:
    message = json.loads(line)
    if "id" not in message:
        continue
    asked = message["params"]["name"] if message["method"] == "tools/call" else message["method"]
    if fault == "dies-on-unknown-tool" and "no_such" in asked:
        sys.exit(1)
    reply = {"result": RESULTS[asked]} if asked in RESULTS else {"error": {"code": -32601, "message": "No."}}
    print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
    if fault == "one-call" and asked == "get_time":
        sys.exit(0)
if fault == "stays":
    threading.Event().wait()
