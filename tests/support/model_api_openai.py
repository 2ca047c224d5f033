"""The stand-in's Responses and chat completions APIs."""

import itertools
import json

from tests.support.model_api_turns import (
    Refusal,
    Result,
    Turn,
    offered,
    require,
    require_bearer,
    require_only,
    subschemas,
)

CACHED_TOKENS = 16
"""How much of every prompt after the first turn counts as cached."""


class OpenAi:
    def __init__(self):
        self._ids = itertools.count(1)

    def authenticate(self, request, key):
        require_bearer(request.headers, key)

    def error(self, refusal):
        kind = "server_error" if refusal.status >= 500 else "invalid_request_error"
        return {"error": {"message": refusal.message, "type": kind, "param": None, "code": refusal.code}}

    def overflow(self, tokens, limit):
        return Refusal(400, "Your input is too large for this model.", "context_length_exceeded")

    def begin_billing(self, request):
        request.usage = {
            "prompt": len(json.dumps(request.body)) // 4,
            "cached": CACHED_TOKENS * bool(request.turn.step),
        }
        return lambda: None

    def stream(self, request, reply, broken):
        return None

    def offered(self, functions):
        for node in (node for function in functions for node in subschemas(function["parameters"])):
            require(node.get("type") != "array" or "items" in node, "tools: array schema missing items")
        require(
            all("properties" in f["parameters"] for f in functions), "tools: object schema missing properties"
        )
        return offered([(f["name"], f.get("description", ""), f["parameters"]) for f in functions])


class Chat(OpenAi):
    def serves(self, path):
        return path == "/v1/chat/completions"

    def read(self, request):
        body = request.body
        cap = "max_completion_tokens" if body["model"].startswith(("gpt-", "o3")) else "max_tokens"
        require_only(body, {"model", "messages", "tools", "reasoning_effort", cap})
        require(body.get("tools") != [], "tools: [] is too short")
        tools = self.offered([tool["function"] for tool in body.get("tools", ())])
        first = {message["role"]: message["content"] for message in reversed(body["messages"])}
        turn = Turn(
            body["model"], first.get("system", ""), first["user"], tools, effort=body.get("reasoning_effort")
        )
        waiting = {}
        for message in body["messages"]:
            require(isinstance(message["content"], str), "messages.content must be text")
            if message["role"] == "tool":
                require(message["tool_call_id"] in waiting, "messages.tool_call_id answers no call")
                turn.results.append(_result(waiting.pop(message["tool_call_id"]), message["content"]))
                continue
            require(not waiting, "messages.tool_calls must each be followed by a tool message")
            turn.step += message["role"] == "assistant"
            waiting = {call["id"]: call["function"] for call in message.get("tool_calls", ())}
            require("" not in waiting, "messages.tool_calls need ids")
        require(not waiting, "messages.tool_calls must each be followed by a tool message")
        return turn

    def write(self, request, said):
        calls = [
            {"id": f"call_{next(self._ids)}", "type": "function", "function": _function(call)}
            for call in said.calls
        ]
        message = {
            "role": "assistant",
            "content": said.text or None,
            "refusal": None,
            "tool_calls": calls or None,
        }
        reason = {"max_tokens": "length", "refusal": "content_filter"}.get(
            said.stop, said.stop or ("tool_calls" if calls else "stop")
        )
        usage = {"prompt_tokens": request.usage["prompt"], "completion_tokens": 7}
        usage["prompt_tokens_details"] = {"cached_tokens": request.usage["cached"]}
        choice = {"index": 0, "message": message, "finish_reason": reason}
        return {"id": "chatcmpl-1", "object": "chat.completion", "choices": [choice], "usage": usage}


class Responses(OpenAi):
    def serves(self, path):
        return path == "/v1/responses"

    def read(self, request):
        body = request.body
        fields = {
            "model",
            "input",
            "instructions",
            "tools",
            "reasoning",
            "include",
            "store",
            "max_output_tokens",
        }
        require_only(body, fields)
        require(
            all(tool.get("strict") is False for tool in body.get("tools", ())), "tools: invalid strict schema"
        )
        tools = self.offered(body.get("tools", ()))
        turn = Turn(body["model"], body.get("instructions", ""), body["input"][0]["content"], tools)
        turn.effort = body.get("reasoning", {}).get("effort")
        waiting, reasoned, speaking = {}, False, False
        for item in body["input"]:
            kind = item.get("type", "message")
            spoken = kind != "function_call_output" and item.get("role") != "user"
            turn.step += spoken and not speaking
            speaking, reasoned = spoken, spoken and (reasoned or kind == "reasoning")
            if kind == "reasoning":
                require(item.get("encrypted_content"), "Items are not persisted when `store` is false")
            elif kind == "function_call":
                require(reasoned or "id" not in item, "A function_call came without its required item")
                waiting[item["call_id"]] = item
            elif kind == "function_call_output":
                require(item["call_id"] in waiting, "No tool call found for function call output")
                turn.results.append(_result(waiting.pop(item["call_id"]), item["output"]))
        require(not waiting, "No tool output found for function call")
        return turn

    def write(self, request, said):
        secret = {"encrypted_content": "opaque"} if request.body.get("include") else {}
        output = [{"type": "reasoning", "id": f"rs_{next(self._ids)}", "summary": [], **secret}]
        if said.text:
            part = {"type": "output_text", "text": said.text, "annotations": []}
            part = {"type": "refusal", "refusal": said.text} if said.stop == "refusal" else part
            output.append(
                {"type": "message", "id": f"msg_{next(self._ids)}", "role": "assistant", "content": [part]}
            )
        for call in said.calls:
            number = next(self._ids)
            output.append(
                {
                    "type": "function_call",
                    "id": f"fc_{number}",
                    "call_id": f"call_{number}",
                    **_function(call),
                }
            )
        cut = said.stop == "max_tokens"
        usage = {"input_tokens": request.usage["prompt"], "output_tokens": 7}
        usage["input_tokens_details"] = {"cached_tokens": request.usage["cached"]}
        return {
            "object": "response",
            "status": "incomplete" if cut else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
            "error": None,
            "output": output,
            "usage": usage,
        }


def _function(call):
    arguments = call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)
    return {"name": call.name, "arguments": arguments}


def _result(function, output):
    try:
        arguments = json.loads(function["arguments"])
    except ValueError as error:
        raise Refusal(400, "invalid tool call arguments") from error
    parts = [{"text": output}] if isinstance(output, str) else output
    text = "\n".join(part["text"] for part in parts if "text" in part)
    images = tuple(part["image_url"] for part in parts if "image_url" in part)
    return Result(function["name"], arguments, text, text.lower().startswith("error"), images)
