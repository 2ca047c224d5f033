"""OpenAI's Responses format. Nothing is stored there: reasoning comes encrypted, and is sent back."""

from mcp_qa_eval.config.settings import ModelSettings
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.tools import Exchange, Tool, ToolCall
from mcp_qa_eval.core.trial import Reply, Stop
from mcp_qa_eval.models.faults import Fault, Kind, reading_reply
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

_NO_REASONING = ("gpt-3", "gpt-4", "chatgpt-4", "ft:gpt-3", "ft:gpt-4")


class ResponsesWire:
    def __init__(self, post: Post, address: str, route: Route, settings: ModelSettings) -> None:
        self._post = post
        self._route = route
        self._settings = settings
        self.address = address
        self.shortest_cached = 1024 if route.is_vendors_model and not settings.no_cache else None

    def catalogue(self, tools: tuple[Tool, ...]) -> Catalogue:
        return Catalogue(tools, _declare, plain=True)

    async def send(self, attempt: Attempt) -> Reply:
        conversation, catalogue = attempt.conversation, attempt.catalogue
        body: JsonObject = {
            "model": self._route.model,
            "max_output_tokens": self._settings.max_tokens,
            "store": False,
            "input": self._history(attempt),
        }
        if conversation.system:
            body["instructions"] = conversation.system
        if catalogue.declarations:
            body["tools"] = catalogue.declarations
        if self._settings.effort:
            body["reasoning"] = {"effort": self._settings.effort}
        if not self._route.model.startswith(_NO_REASONING):
            body["include"] = ["reasoning.encrypted_content"]
        response = await self._post("/responses", body)
        with reading_reply():
            return _reply(response, catalogue)

    def _history(self, attempt: Attempt) -> list[JsonObject]:
        conversation, catalogue = attempt.conversation, attempt.catalogue
        presenter = ResultPresenter(takes_images=self._route.is_vendors_model, withheld=attempt.withheld)
        items: list[JsonObject] = [{"role": "user", "content": conversation.prompt}]
        for position, step in enumerate(conversation.steps):
            sent_back = raw_reply(step, ResponsesWire)
            exchanges = list(with_call_ids(step, position, own=sent_back is not None))
            if sent_back is None:
                sent_back = [{"role": "assistant", "content": step.text}] if step.text else []
                sent_back += [
                    _function_call(call_id, exchange.call, catalogue) for call_id, exchange in exchanges
                ]
            outputs = [_output(call_id, exchange, presenter) for call_id, exchange in exchanges]
            items += sent_back + (outputs or [{"role": "user", "content": GO_ON}])
        return items


def _declare(name: str, description: str, schema: JsonObject) -> JsonObject:
    # By default strict is on, and makes every optional argument a required one.
    return {
        "type": "function",
        "name": name,
        "description": description,
        "parameters": schema,
        "strict": False,
    }


def _function_call(call_id: str, call: ToolCall, catalogue: Catalogue) -> JsonObject:
    name, arguments = catalogue.shown(call)
    return {
        "type": "function_call",
        "call_id": call_id,
        "name": name,
        "arguments": encode(arguments).decode(),
    }


def _output(call_id: str, exchange: Exchange, presenter: ResultPresenter) -> JsonObject:
    text, images = presenter.present(exchange)
    text = with_error_prefix(text, exchange.result)
    parts = [{"type": "input_text", "text": text}] if text else []
    parts += [{"type": "input_image", "image_url": f"data:{i.media_type};base64,{i.base64}"} for i in images]
    return {"type": "function_call_output", "call_id": call_id, "output": parts if images else text}


def _reply(response: JsonObject, catalogue: Catalogue) -> Reply:
    status, counts = response.get("status") or "completed", response.get("usage") or {}
    if status not in ("completed", "incomplete"):
        raise Fault(Kind.TRANSIENT, f"a reply whose status is '{status}'")
    usage = usage_within(counts, "input_tokens", "output_tokens")
    parts = [part for item in response["output"] if item["type"] == "message" for part in item["content"]]
    text = "\n".join(part.get("text") or part.get("refusal") or "" for part in parts)
    filtered = (response.get("incomplete_details") or {}).get("reason") == "content_filter"
    refused = filtered or any(part["type"] == "refusal" for part in parts)
    if refused or status == "incomplete":
        stop: Stop = "refused" if refused else "cut"
        return Reply(text, stop=stop, usage=usage, detail="content_filter" if filtered else text)
    calls, sent_back = [], []
    for item in response["output"]:
        if item["type"] == "function_call":
            calls.append(
                call := catalogue.call_from(item["name"], item.get("arguments"), item.get("call_id"))
            )
            item = item | _function_call(call.id, call, catalogue)
        sent_back.append(item)
    return Reply(text, tuple(calls), "tools" if calls else "end", usage, RawReply(ResponsesWire, sent_back))
