"""The Messages API. It calls a tool with the last key that it was shown, and answers with the third."""

import asyncio
import json
import math
import re
import time
from collections.abc import Iterator
from typing import Any

from benchmarks.stand_ins.records import CALLS
from benchmarks.stand_ins.web import Response, as_json

_KEY = re.compile(r"k-[0-9a-f]{16}")


class Model:
    """`delay` is the seconds before a reply begins. `rate` fills a bucket of one second's requests."""

    def __init__(self, delay: float, rate: float) -> None:
        self._delay = delay
        self._rate = self._allowance = rate
        self._refilled = time.monotonic()
        self._answers: list[str] = []
        self._accepted: list[float] = []
        self._refused = 0

    def tally(self) -> dict[str, Any]:
        tally = {"answers": self._answers, "accepted": self._accepted, "refused": self._refused}
        self._answers, self._accepted, self._refused = [], [], 0
        return tally

    async def answer(self, request: Any) -> Response:
        if wait := self._wait():
            self._refused += 1
            error = {"type": "error", "error": {"type": "rate_limit_error", "message": "Too many requests"}}
            return as_json(error)._replace(status=429, retry_after=wait)
        self._accepted.append(time.monotonic())
        if self._delay:
            await asyncio.sleep(self._delay)
        message = self._message(request)
        if not request.get("stream"):
            return as_json(message)
        text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in _events(message))
        return Response(200, text.encode(), "text/event-stream")

    def _wait(self) -> int:
        if not self._rate:
            return 0
        now = time.monotonic()
        self._allowance = min(self._rate, self._allowance + (now - self._refilled) * self._rate)
        self._refilled = now
        if self._allowance < 1:
            return math.ceil((1 - self._allowance) / self._rate)
        self._allowance -= 1
        return 0

    def _message(self, request: Any) -> dict[str, Any]:
        messages, number = request["messages"], len(self._accepted)
        key = _KEY.findall(json.dumps(messages[-1]))[-1]
        step = sum(message["role"] == "assistant" for message in messages)
        block: dict[str, Any]
        if step < CALLS:
            name = next(tool["name"] for tool in request["tools"] if tool["name"].endswith("get_record"))
            block = {"type": "tool_use", "id": f"toolu_{number}_{step}", "name": name, "input": {"key": key}}
        else:
            self._answers.append(key)
            block = {"type": "text", "text": f"<response>{key}</response>"}
        return {
            "id": f"msg_{number}",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": [block],
            "stop_reason": "tool_use" if step < CALLS else "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": 1500 + 250 * step, "output_tokens": 30},
        }


def _events(message: dict[str, Any]) -> Iterator[dict[str, Any]]:
    [block] = message["content"]
    if block["type"] == "text":
        empty, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
    else:
        empty = block | {"input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
    yield {"type": "content_block_start", "index": 0, "content_block": empty}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": ending, "usage": message["usage"]}
    yield {"type": "message_stop"}
