"""A stdio server that writes to the folder it is given, and reads only when a call names that folder."""

import json
import sys
from pathlib import Path

ROOT = Path(sys.argv[-1]).resolve()
NEEDED = {"root_path": {"type": "string"}, "team_name": {"type": "string"}}
TOOL = {
    "name": "describe",
    "inputSchema": {"type": "object", "properties": NEEDED, "required": [*NEEDED]},
    "annotations": {"readOnlyHint": True},
}


def describe(root_path, team_name):
    is_right = (Path(root_path).resolve(), team_name) == (ROOT, "red")
    text = f"Name: {ROOT}\nOwner: {(ROOT / 'owner').read_text()}" if is_right else "Not allowed"
    return {"content": [{"type": "text", "text": text}], "isError": not is_right}


(ROOT / "started").touch()
for line in sys.stdin:
    message = json.loads(line)
    match message["method"]:
        case "initialize":
            info = {"name": "folder", "version": "1"}
            reply = {"result": {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": info}}
        case "tools/list":
            reply = {"result": {"tools": [TOOL]}}
        case "tools/call":
            reply = {"result": describe(**message["params"]["arguments"])}
        case _:
            reply = {"error": {"code": -32601, "message": "Method not found"}}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
