"""The MCP server. Each record names the next, by a secret that the model stand-in never sees."""

import hashlib
import json
from typing import Any

from benchmarks.stand_ins.web import Response, as_json

CALLS = 3
_KINDS = ("record", "author", "folder", "label", "comment", "revision", "link", "task", "team", "event")

# Long enough to be cached, as a real server's list is, so that the first request's head start is paid for.
TOOLS = [
    {
        "name": f"get_{kind}",
        "description": (
            f"Fetch one {kind} by its key. The result holds the {kind}'s title, its text, and under `next` "
            "the key of the one that follows it. Keys are opaque: take them from the question or from an "
            "earlier result, and pass them on unchanged. This changes nothing on the server."
        ),
        "inputSchema": {
            "type": "object",
            "properties": {
                "key": {"type": "string", "description": f"The key of the {kind}."},
                "view": {"type": "string", "enum": ["full", "brief"], "description": "How much to return."},
            },
            "required": ["key"],
        },
        "annotations": {"readOnlyHint": True},
    }
    for kind in _KINDS
]


def key_after(key: str, secret: str) -> str:
    return "k-" + hashlib.sha256(f"{secret}{key}".encode()).hexdigest()[:16]


class Records:
    def __init__(self, secret: str) -> None:
        self._secret = secret
        self._calls = 0

    def tally(self) -> dict[str, Any]:
        calls, self._calls = self._calls, 0
        return {"calls": calls}

    async def answer(self, request: Any) -> Response:
        if "id" not in request:
            return Response(202, b"")
        result = self._result(request["method"], request.get("params", {}))
        unknown = {"error": {"code": -32601, "message": "Method not found"}}
        outcome = unknown if result is None else {"result": result}
        return as_json({"jsonrpc": "2.0", "id": request["id"], **outcome})

    def _result(self, method: str, params: Any) -> Any:
        match method:
            case "initialize":
                return {
                    "protocolVersion": params["protocolVersion"],
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": "records", "version": "1"},
                }
            case "tools/list":
                return {"tools": TOOLS}
            case "tools/call":
                self._calls += 1
                key = params["arguments"]["key"]
                record = {
                    "title": f"Record {key}",
                    "text": "A line of ordinary text. " * 30,
                    "next": key_after(key, self._secret),
                }
                return {"content": [{"type": "text", "text": json.dumps(record)}]}
            case "ping":
                return {}
        return None
