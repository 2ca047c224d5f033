"""The stand-in's Messages API: its checks, its cache and its replies."""

import base64
import hashlib
import itertools
import json
import re
import time

from tests.support.model_api_turns import (
    Refusal,
    Result,
    Turn,
    offered,
    require,
    require_bearer,
    require_only,
)

FIELDS = {
    "model",
    "max_tokens",
    "messages",
    "system",
    "tools",
    "stream",
    "output_config",
    "cache_control",
    "metadata",
}
ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}
IMAGE_MARKS = {
    "image/png": b"\x89PNG",
    "image/jpeg": b"\xff\xd8",
    "image/gif": b"GIF8",
    "image/webp": b"RIFF",
}
CACHE_SECONDS = 300
LOOK_BACK = 20


class Messages:
    fields = FIELDS

    def __init__(self):
        self._ids = itertools.count(1)
        self._cache = {}

    def serves(self, path):
        return path == "/v1/messages"

    def authenticate(self, request, key):
        require_bearer(request.headers, key)
        require(request.headers.get("anthropic-version"), "anthropic-version: header is required")

    def model(self, request):
        return request.body["model"]

    def error(self, refusal):
        details = {"details": {"error_code": refusal.code}} if refusal.code else {}
        kind = ERROR_TYPES.get(refusal.status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": refusal.message, **details}}

    def overflow(self, tokens, limit):
        return Refusal(400, f"prompt is too long: {tokens} tokens > {limit} maximum")

    def read(self, request):
        body = request.body
        require_only(body, self.fields)
        require(isinstance(body.get("max_tokens"), int), "max_tokens: Field required")
        model, effort = self.model(request), body.get("output_config", {}).get("effort")
        require(effort in (None, "low", "medium", "high", "xhigh", "max"), "output_config.effort: invalid")
        require(not (effort and "haiku-4-5" in model), "This model does not support the effort parameter.")
        tools = [(t["name"], t.get("description", ""), t["input_schema"]) for t in body.get("tools", ())]
        messages = body["messages"]
        require(messages and messages[0]["role"] == "user", "messages.0: must have the user role")
        turn = Turn(model, _text(body.get("system", [])), _text(messages[0]["content"]), offered(tools, 128))
        turn.effort = effort
        request.blocks = _prefixes(body)
        marks = sum(marked for _, _, marked in request.blocks)
        require(marks <= 4, "A maximum of 4 blocks with cache_control may be provided")
        self._read_history(request, turn)
        return turn

    def _read_history(self, request, turn):
        messages, waiting, seen = request.body["messages"], {}, set()
        position = len(request.blocks) - sum(len(_blocks(message["content"])) for message in messages)
        for index, message in enumerate(messages):
            where, blocks = f"messages.{index}", _blocks(message["content"])
            require(blocks, f"{where}: all messages must have non-empty content")
            _text(blocks, where)
            answers = [block.get("tool_use_id") for block in blocks[: len(waiting)]]
            require(set(answers) == set(waiting), f"{where}: tool_use ids without tool_result blocks first")
            for block in blocks:
                if block["type"] == "tool_result":
                    require(block["tool_use_id"] in waiting, f"{where}: unexpected tool_use_id")
                    turn.results.append(_result(waiting.pop(block["tool_use_id"]), block, where))
                elif block["type"] == "tool_use":
                    require(
                        re.fullmatch(r"[\w-]+", block["id"]) and block["id"] not in seen, f"{where}: bad id"
                    )
                    require(isinstance(block["input"], dict), f"{where}: input should be an object")
                    seen.add(block["id"])
                    waiting[block["id"]] = block
            if message["role"] == "assistant":
                turn.step += 1
                _check_untouched(blocks, request.blocks[position - 1][0], where)
            position += len(blocks)
        resumed = (
            messages[-1]["role"] == "assistant"
            and _blocks(messages[-1]["content"])[0].get("thinking") == "paused"
        )
        require(resumed or messages[-1]["role"] == "user", "This model does not support assistant prefill")
        require(sum(len(result.images) for result in turn.results) <= 100, "messages.0: too many images")

    def begin_billing(self, request):
        """Reads are settled on arrival, but what is written is readable only once the reply begins."""
        blocks, now = request.blocks, time.monotonic()
        key = request.turn.model
        shortest = _shortest_cached(key)
        marks = [at for at, (_, tokens, marked) in enumerate(blocks) if marked and tokens >= shortest]
        reachable = [at for mark in marks for at in range(max(0, mark - LOOK_BACK + 1), mark + 1)]
        hits = [at for at in reachable if self._cache.get((key, blocks[at][0]), 0) > now]
        read = blocks[max(hits)][1] if hits else 0
        written = blocks[marks[-1]][1] - read if marks else 0
        request.usage = {
            "input_tokens": blocks[-1][1] - read - written,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
        }
        return lambda: self._cache.update({(key, blocks[at][0]): now + CACHE_SECONDS for at in marks + hits})

    def write(self, request, said):
        stop = said.stop or ("tool_use" if said.calls else "end_turn")
        thought = "paused" if stop == "pause_turn" else "Let me see."
        content = [{"type": "thinking", "thinking": thought, "signature": request.blocks[-1][0]}]
        content += [{"type": "text", "text": said.text}] if said.text else []
        content += [
            {
                "type": "tool_use",
                "id": f"toolu_standin{next(self._ids):06}",
                "name": call.name,
                "input": call.arguments,
            }
            for call in said.calls
        ]
        request.usage["output_tokens"] = len(json.dumps(content)) // 4
        reply = {
            "id": f"msg_{next(self._ids)}",
            "type": "message",
            "role": "assistant",
            "model": request.turn.model,
        }
        return reply | {
            "content": content,
            "stop_reason": stop,
            "stop_sequence": None,
            "usage": request.usage,
        }

    def stream(self, request, reply, broken):
        if not request.body.get("stream"):
            return None
        events = self.events(reply, broken)
        return "text/event-stream", [
            f"event: {e['type']}\ndata: {json.dumps(e)}\n\n".encode() for e in events
        ]

    def events(self, reply, broken):
        opening = {"content": [], "stop_reason": None, "usage": reply["usage"] | {"output_tokens": 1}}
        yield {"type": "message_start", "message": reply | opening}
        yield {"type": "ping"}
        if broken:
            yield self.error(Refusal(529, "Overloaded"))
            return
        for index, block in enumerate(reply["content"]):
            empty, deltas = _in_pieces(block)
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        usage = {"output_tokens": reply["usage"]["output_tokens"], "input_tokens": None}
        yield {"type": "message_delta", "delta": {"stop_reason": reply["stop_reason"]}, "usage": usage}
        yield {"type": "message_stop"}


def _in_pieces(block):
    def halves(kind, field, text):
        return [{"type": kind, field: part} for part in (text[: len(text) // 2], text[len(text) // 2 :])]

    if block["type"] == "text":
        return {"text": ""}, halves("text_delta", "text", block["text"])
    if block["type"] == "tool_use":
        text = block["input"] if isinstance(block["input"], str) else json.dumps(block["input"])
        return {"input": {}}, halves("input_json_delta", "partial_json", text)
    signature = {"type": "signature_delta", "signature": block["signature"]}
    return {"thinking": "", "signature": ""}, [
        *halves("thinking_delta", "thinking", block["thinking"]),
        signature,
    ]


def _shortest_cached(model):
    if "haiku-4-5" in model:
        return 4096
    return 512 if re.search("opus-5|fable-5|haiku-5-5|sonnet-5-5", model) else 1024


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _text(content, where="system"):
    texts = [block["text"] for block in _blocks(content) if block["type"] == "text"]
    require(all(text.strip() for text in texts), f"{where}: text content blocks must be non-empty")
    return "\n".join(texts)


def _prefixes(body):
    """For each block in caching order: a hash of all up to it, the tokens so far, and if it is marked."""
    blocks = [*body.get("tools", ()), *_blocks(body.get("system", []))]
    blocks += [block for message in body["messages"] for block in _blocks(message["content"])]
    running, characters, prefixes = hashlib.sha256(), 0, []
    for block in blocks:
        text = json.dumps({key: value for key, value in block.items() if key != "cache_control"})
        running.update(text.encode())
        characters += len(text)
        marked = "cache_control" in block or (block is blocks[-1] and "cache_control" in body)
        prefixes.append((running.hexdigest()[:16], -(-characters // 4), marked))
    return prefixes


def _check_untouched(blocks, before, where):
    """A thinking block is signed with all that came before it, so any edit to the history shows."""
    if blocks[0]["type"] == "thinking":
        require(blocks[0].get("signature") == before, f"{where}: earlier turns, tools or system were changed")
    else:
        ours = any(block.get("id", "").startswith("toolu_standin") for block in blocks)
        require(not ours, f"{where}: the thinking block of this turn is missing")


def _result(use, block, where):
    content, is_error = _blocks(block.get("content", [])), block.get("is_error", False)
    require({part["type"] for part in content} <= {"text", "image"}, f"{where}: unsupported content")
    images = tuple(part["source"] for part in content if part["type"] == "image")
    require(not is_error or (content and not images), f"{where}: an error result must be text")
    for image in images:
        require(len(image["data"]) <= 10_000_000, f"{where}: image exceeds the maximum")
        matches = base64.b64decode(image["data"]).startswith(IMAGE_MARKS.get(image["media_type"], b"none"))
        require(matches, f"{where}: image does not match the provided media type")
    return Result(use["name"], use["input"], _text(content, where), is_error, images)
