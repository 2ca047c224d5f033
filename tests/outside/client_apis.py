"""Stand-ins for the APIs of the real clients. The model makes the given calls, and answers from the last."""

import json
import re
from contextlib import contextmanager

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from tests.support.loopback import serve


class ClientApis:
    def __init__(self):
        self.calls = []
        """Each a tool's name and its arguments."""
        self.refusal = None
        """An HTTP status, for every request."""
        self.bodies = []

    @property
    def sent(self):
        """All that any model was shown."""
        return json.dumps(self.bodies, ensure_ascii=False)

    async def __call__(self, scope, receive, send):
        request, path = Request(scope, receive), scope["path"]
        if request.method != "POST" or not path.endswith(("/messages", "/responses")):
            response = Response(status_code=426 if path.endswith("/responses") else 404)
        elif self.refusal:
            kind = "usage_limit_reached" if self.refusal == 429 else "authentication_error"
            error = {"type": "error", "error": {"type": kind, "message": "No more for you."}}
            response = JSONResponse(error, self.refusal, {"x-should-retry": "false"})
        else:
            self.bodies.append(body := await request.json())
            events = self._messages(body) if path.endswith("/messages") else self._responses(body)
            text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
            response = Response(text, media_type="text/event-stream")
        await response(scope, receive, send)

    def _messages(self, body):
        blocks = [
            block
            for each in body["messages"]
            if isinstance(each["content"], list)
            for block in each["content"]
        ]
        results = [block for block in blocks if block["type"] == "tool_result"]
        named = [(f"mcp__sut__{name}", arguments) for name, arguments in self.calls]
        plan = [("ToolSearch", {"query": "select:" + ",".join(name for name, _ in named)}), *named]
        if len(results) < len(plan):
            name, arguments = plan[len(results)]
            block = {"type": "tool_use", "id": f"toolu_{len(results)}", "name": name, "input": {}}
            delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}, "tool_use"
        else:
            block, stop = {"type": "text", "text": ""}, "end_turn"
            delta = {"type": "text_delta", "text": _answer(results[-1])}
        message = {
            "id": f"msg_{len(results)}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
        }
        usage = {"input_tokens": 100, "output_tokens": 10}
        yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
        yield {"type": "content_block_start", "index": 0, "content_block": block}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield {"type": "content_block_stop", "index": 0}
        yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}
        yield {"type": "message_stop"}

    def _responses(self, body):
        results = [item for item in body["input"] if item.get("type") == "custom_tool_call_output"]
        if len(results) < len(self.calls):
            name, arguments = self.calls[len(results)]
            function = name if name == "apply_patch" else f"mcp__sut__{name}"
            script = f"text(await tools.{function}({json.dumps(arguments)}))"
            item = {
                "type": "custom_tool_call",
                "name": "exec",
                "call_id": f"c{len(results)}",
                "input": script,
            }
        else:
            text = {"type": "output_text", "text": _answer(results[-1]) if results else "ready"}
            item = {"type": "message", "role": "assistant", "content": [text]}
        usage = {
            "input_tokens": 100,
            "output_tokens": 10,
            "total_tokens": 110,
            "input_tokens_details": {"cached_tokens": 40},
        }
        yield {"type": "response.output_item.done", "item": item}
        yield {"type": "response.completed", "response": {"id": f"r{len(results)}", "usage": usage}}


def _answer(result):
    found = re.search(r"city=(\w+)", json.dumps(result))
    return f"<response>{found[1] if found else 'NOT_FOUND'}</response>"


@contextmanager
def client_apis():
    apis = ClientApis()
    with serve(apis, lifespan="off", interface="asgi3", ws="none") as apis.url:
        yield apis
