"""The chat completions format, as OpenAI and its many imitators speak it."""

import re
from typing import Any

from mcp_qa_eval.config.settings import ModelSettings
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.tools import Tool, ToolCall
from mcp_qa_eval.core.trial import Reply, Stop
from mcp_qa_eval.models.faults import Fault, Kind, http_fault, reading_reply
from mcp_qa_eval.models.ollama import ContextWatch
from mcp_qa_eval.models.routes import Route
from mcp_qa_eval.models.wire import (
    GO_ON,
    Attempt,
    Catalogue,
    Post,
    RawReply,
    ResultPresenter,
    encode,
    raw_reply,
    usage_within,
    with_call_ids,
    with_error_prefix,
)

_STOPS: dict[str, Stop] = {"length": "cut", "content_filter": "refused"}
_ENDS = ("stop", "tool_calls", "function_call", "end_turn", "stop_sequence", "eos", "eos_token")
# Some servers refuse a history that lacks the reasoning which they sent.
_REASONING = ("reasoning_content", "reasoning", "reasoning_details")
_THOUGHT = re.compile(r"\A\s*<think>.*?</think>\s*", re.DOTALL)


class ChatWire:
    shortest_cached = None

    def __init__(
        self, post: Post, address: str, route: Route, settings: ModelSettings, ollama: ContextWatch
    ) -> None:
        self._post = post
        self._route = route
        self._settings = settings
        self._cap = "max_completion_tokens" if route.is_vendors_model else "max_tokens"
        self._capped = True
        self._ollama = ollama
        self.address = address

    def catalogue(self, tools: tuple[Tool, ...]) -> Catalogue:
        return Catalogue(tools, _declare, plain=True)

    async def send(self, attempt: Attempt) -> Reply:
        body = {"model": self._route.model, "messages": _history(attempt)}
        options: JsonObject = {}
        if attempt.catalogue.declarations:
            options["tools"] = attempt.catalogue.declarations
        if self._settings.effort:
            options["reasoning_effort"] = self._settings.effort
        completion = await self._complete(body | options)
        with reading_reply():
            reply = _reply(completion, attempt.catalogue)
        if self._route.provider == "ollama" or completion.get("system_fingerprint") == "fp_ollama":
            return await self._ollama.checked(attempt, reply)
        return reply

    async def _complete(self, body: JsonObject) -> JsonObject:
        if self._capped:
            try:
                return await self._post("/chat/completions", body | {self._cap: self._settings.max_tokens})
            except Fault as fault:
                # The cap may have another name here, or be more than a small model's context can reserve.
                about_cap = re.search(r"max_\w*tokens|in the completion", str(fault))
                if not about_cap or fault.kind not in (Kind.SETTINGS, Kind.OVERFLOW):
                    raise
                self._capped = False
        return await self._post("/chat/completions", body)


def _declare(name: str, description: str, schema: JsonObject) -> JsonObject:
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


def _history(attempt: Attempt) -> list[JsonObject]:
    conversation, catalogue = attempt.conversation, attempt.catalogue
    presenter = ResultPresenter(takes_images=False, withheld=attempt.withheld)
    messages: list[JsonObject] = (
        [{"role": "system", "content": conversation.system}] if conversation.system else []
    )
    messages.append({"role": "user", "content": conversation.prompt})
    for position, step in enumerate(conversation.steps):
        sent_back = raw_reply(step, ChatWire)
        exchanges = list(with_call_ids(step, position, own=sent_back is not None))
        calls = [_tool_call(call_id, exchange.call, catalogue) for call_id, exchange in exchanges]
        messages += sent_back or [_assistant(step.text, calls)]
        for call_id, exchange in exchanges:
            text = with_error_prefix(presenter.present(exchange)[0], exchange.result)
            messages.append({"role": "tool", "tool_call_id": call_id, "content": text})
        if not exchanges:
            messages.append({"role": "user", "content": GO_ON})
    return messages


def _assistant(text: str, calls: list[JsonObject]) -> JsonObject:
    return {"role": "assistant", "content": text, **({"tool_calls": calls} if calls else {})}


def _tool_call(call_id: str, call: ToolCall, catalogue: Catalogue) -> JsonObject:
    """Written afresh, because servers refuse the broken JSON and the empty ids that they themselves send."""
    name, arguments = catalogue.shown(call)
    return {
        "id": call_id,
        "type": "function",
        "function": {"name": name, "arguments": encode(arguments).decode()},
    }


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part["type"] == "text")
    return str(content or "")


def _reply(completion: JsonObject, catalogue: Catalogue) -> Reply:
    choice, counts = completion["choices"][0], completion.get("usage") or {}
    if choice.get("error"):
        raise http_fault(200, choice["error"], {})
    message, reason = choice["message"], choice.get("finish_reason")
    usage = usage_within(counts, "prompt_tokens", "completion_tokens")
    if "malformed_function_call" in f"{reason} {choice.get('native_finish_reason')}".lower():
        return Reply("", stop="malformed_call", usage=usage)
    if reason in ("error", "abort"):
        raise Fault(Kind.TRANSIENT, f"a reply that stopped with '{reason}'")
    written = _text(message.get("content"))
    text = _THOUGHT.sub("", written)
    if stop := "refused" if message.get("refusal") else _STOPS.get(reason or ""):
        refusal = _text(message.get("refusal"))
        return Reply(text or refusal, stop=stop, usage=usage, detail=refusal or str(reason))
    calls, echoed = [], []
    for raw in message.get("tool_calls") or ():
        call = catalogue.call_from(raw["function"]["name"], raw["function"].get("arguments"), raw.get("id"))
        calls.append(call)
        signature = {"extra_content": raw["extra_content"]} if raw.get("extra_content") else {}
        echoed.append(_tool_call(call.id, call, catalogue) | signature)
    sent_back = _assistant(written, echoed) | {
        key: message[key] for key in _REASONING if message.get(key) is not None
    }
    stop = "tools" if calls else "end" if str(reason).lower() in _ENDS else "unknown"
    return Reply(text, tuple(calls), stop, usage, RawReply(ChatWire, [sent_back]), repr(reason))
