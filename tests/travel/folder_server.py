"""A stdio server that reads only its own folder. It uses no SDK, so that it starts at once."""

import json
import sys
from pathlib import Path

folder = sys.argv[1]
owner = Path("owner.txt").read_text()
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
STAT = {
    "name": "stat",
    "description": f"Reads {folder}/repo.",
    "inputSchema": SCHEMA,
    "annotations": {"readOnlyHint": True},
}


def result(method, params):
    if method == "initialize":
        about = {"name": "folder", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        return {"tools": [STAT]}
    if method == "tools/call":
        path = params["arguments"]["path"]
        text = json.dumps({"file": f"{path}/a.txt", "owner": owner})
        is_outside = not path.startswith(folder)
        return {
            "content": [{"type": "text", "text": "Outside." if is_outside else text}],
            "isError": is_outside,
        }
    return None


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        found = result(request["method"], request.get("params"))
        reply = {"result": found} if found else {"error": {"code": -32601, "message": "Method not found"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
