"""Anthropic's Messages format."""

import re
from collections.abc import Callable
from typing import Protocol
from urllib.parse import urlsplit

from mcp_qa_eval.config.settings import ModelSettings
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.tools import Exchange, Tool, ToolCall
from mcp_qa_eval.core.trial import Reply, Step, Stop, Usage
from mcp_qa_eval.models.faults import Fault, Kind, reading_reply
from mcp_qa_eval.models.routes import Route
from mcp_qa_eval.models.tool_schemas import LONGEST, LONGEST_FOR_CLAUDE
from mcp_qa_eval.models.wire import (
    GO_ON,
    NO_TEXT,
    Attempt,
    Catalogue,
    RawReply,
    ResultPresenter,
    count_in,
    raw_reply,
    with_call_ids,
)

_CACHE = {"cache_control": {"type": "ephemeral"}}
_LOOK_BACK_BLOCKS = 20
_MOST_TOKENS_UNSTREAMED = 21_333
_MOST_ROUNDS = 6
_STOPS: dict[str, Stop] = {"max_tokens": "cut", "refusal": "refused"}
_ENDS = ("end_turn", "stop_sequence", "tool_use")
_VENDORS_HOSTS = (".anthropic.com", ".amazonaws.com", ".googleapis.com")
_UP_TO_CLAUDE_4_6 = re.compile(r"claude-(?:v\d|instant|3-|[a-z]+-4(?!-(?:[7-9]|\d\d)\b))")


class Transport(Protocol):
    address: str
    is_direct: bool
    """Not through Bedrock or Vertex."""

    async def post(self, body: JsonObject, on_start: Callable[[], None]) -> JsonObject: ...


class MessagesWire:
    def __init__(self, transport: Transport, route: Route, settings: ModelSettings) -> None:
        self._transport = transport
        self._route = route
        self._settings = settings
        self.address = transport.address
        self.shortest_cached = None if settings.no_cache else _shortest_cached(route.model)

    def catalogue(self, tools: tuple[Tool, ...]) -> Catalogue:
        is_claude = self._route.is_vendors_model
        return Catalogue(
            tools,
            _declare,
            plain=not is_claude,
            # A gateway may pass on a schema's properties and drop its definitions.
            inline=not (urlsplit(self.address).hostname or "").endswith(_VENDORS_HOSTS),
            longest=LONGEST_FOR_CLAUDE if is_claude and self._transport.is_direct else LONGEST,
        )

    async def send(self, attempt: Attempt) -> Reply:
        history = self._history(attempt)
        content: list[JsonObject] = []
        usage = Usage()
        for _ in range(_MOST_ROUNDS):
            paused = [{"role": "assistant", "content": content}] if content else []
            message = await self._transport.post(self._request(attempt, history, paused), attempt.on_start)
            with reading_reply():
                usage += _usage(message)
                reason = message.get("stop_reason")
                if reason == "model_context_window_exceeded":
                    raise Fault(Kind.OVERFLOW, "the reply reached the end of the context window")
                if reason == "schema_enforcement_failed":
                    continue  # Its calls must not run, so the reply is paid for and asked for again.
                content = content + [block for block in message["content"] if not _is_blank(block)]
                if reason != "pause_turn":
                    return _reply(content, message, usage, attempt.catalogue)
        raise Fault(Kind.THIS_REQUEST, f"{_MOST_ROUNDS} replies in a row stopped with {reason}")

    def _request(self, attempt: Attempt, history: list[JsonObject], paused: list[JsonObject]) -> JsonObject:
        settings, system, tools = self._settings, attempt.conversation.system, attempt.catalogue.declarations
        cache = {} if settings.no_cache else _CACHE
        body: JsonObject = {"model": self._route.model, "max_tokens": settings.max_tokens}
        if self._route.provider == "bedrock" and _UP_TO_CLAUDE_4_6.search(self._route.model):
            body["anthropic_version"] = "bedrock-2023-05-31"
        if tools:
            body["tools"] = tools
        if system.strip():
            body["system"] = [{"type": "text", "text": system, **cache}]
        elif tools:
            body["tools"] = [*tools[:-1], tools[-1] | cache]
        messages = list(history)
        # With no tools the conversation never grows, so its entry would be paid for and never read.
        if cache and tools:
            if self._transport.is_direct:
                body |= cache
            else:
                messages[-1] = _marked(messages[-1])
            if len(messages) > 2 and sum(len(turn["content"]) for turn in messages[-2:]) >= _LOOK_BACK_BLOCKS:
                messages[-3] = _marked(messages[-3])
        body["messages"] = messages + paused
        if settings.effort:
            body["output_config"] = {"effort": settings.effort}
        # On Bedrock a stream takes a permission of its own, so the clouds get one only when they must.
        if settings.max_tokens > _MOST_TOKENS_UNSTREAMED or (attempt.stream and self._transport.is_direct):
            body["stream"] = True
        return body

    def _history(self, attempt: Attempt) -> list[JsonObject]:
        conversation, catalogue = attempt.conversation, attempt.catalogue
        presenter = ResultPresenter(takes_images=self._route.is_vendors_model, withheld=attempt.withheld)
        prompt = conversation.prompt if conversation.prompt.strip() else NO_TEXT
        messages: list[JsonObject] = [{"role": "user", "content": prompt}]
        for position, step in enumerate(conversation.steps):
            sent_back = raw_reply(step, MessagesWire)
            if sent_back is not None and step.state.tools != catalogue.declarations:
                sent_back = None  # The API refuses thinking that was done under another tool list.
            exchanges = list(with_call_ids(step, position, own=sent_back is not None))
            results = [_result(call_id, exchange, presenter) for call_id, exchange in exchanges]
            calls = [
                _tool_use(call_id, exchange.call, catalogue)
                for call_id, exchange in exchanges
                if not sent_back
            ]
            messages.append(
                {"role": "assistant", "content": sent_back or _text_blocks(step) + calls or [_text(NO_TEXT)]}
            )
            messages.append({"role": "user", "content": results or [_text(GO_ON)]})
        return messages


def _shortest_cached(model: str) -> int | None:
    if "claude" not in model and not model.startswith("arn:"):
        return None
    if re.search("haiku-4-5|opus-4-[56]", model):
        return 4096
    return 512 if re.search(r"(opus|fable|haiku)-5|sonnet-5-\d(?!\d)", model) else 1024


def _declare(name: str, description: str, schema: JsonObject) -> JsonObject:
    return {"name": name, **({"description": description} if description else {}), "input_schema": schema}


def _text(text: str) -> JsonObject:
    return {"type": "text", "text": text}


def _text_blocks(step: Step) -> list[JsonObject]:
    return [_text(step.text)] if step.text.strip() else []


def _is_blank(block: JsonObject) -> bool:
    """The API may write an empty text block, but won't read one."""
    return block["type"] == "text" and not block["text"].strip()


def _marked(message: JsonObject) -> JsonObject:
    *blocks, last = [_text(message["content"])] if isinstance(message["content"], str) else message["content"]
    return message | {"content": [*blocks, last | _CACHE]}


def _tool_use(call_id: str, call: ToolCall, catalogue: Catalogue) -> JsonObject:
    name, arguments = catalogue.shown(call)
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def _result(call_id: str, exchange: Exchange, presenter: ResultPresenter) -> JsonObject:
    text, images = presenter.present(exchange)
    block: JsonObject = {"type": "tool_result", "tool_use_id": call_id, "content": text}
    if images:
        sources = [
            {"type": "base64", "media_type": image.media_type, "data": image.base64} for image in images
        ]
        block["content"] = ([_text(text)] if text else []) + [{"type": "image", "source": s} for s in sources]
    return block | {"is_error": True} if exchange.result.is_error else block


def _usage(message: JsonObject) -> Usage:
    return Usage(
        input=count_in(message, "usage", "input_tokens"),
        output=count_in(message, "usage", "output_tokens"),
        cache_read=count_in(message, "usage", "cache_read_input_tokens"),
        cache_write=count_in(message, "usage", "cache_creation_input_tokens"),
    )


def _reply(content: list[JsonObject], message: JsonObject, usage: Usage, catalogue: Catalogue) -> Reply:
    reason, details = message.get("stop_reason"), message.get("stop_details") or {}
    text = "\n".join(block["text"] for block in content if block["type"] == "text")
    if stop := _STOPS.get(reason or ""):
        why = ": ".join(str(details[key]) for key in ("category", "explanation") if details.get(key))
        return Reply(text, stop=stop, usage=usage, detail=why)
    calls = []
    for block in content:
        if block["type"] == "tool_use":
            calls.append(call := catalogue.call_from(block["name"], block.get("input"), block.get("id")))
            block["id"] = call.id
            if call.malformed is not None or not isinstance(block.get("input"), dict):
                block["input"] = catalogue.shown(call)[1]
    stop = "tools" if calls else "end" if reason in _ENDS else "unknown"
    return Reply(
        text, tuple(calls), stop, usage, RawReply(MessagesWire, content, catalogue.declarations), repr(reason)
    )
