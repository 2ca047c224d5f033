"""One request to the Messages API, streamed or not.

It uses the SDK's `post`, which keeps its authentication, signing and routing. `messages.create` would
also walk the whole request in Python, and build typed objects that we would only take apart.
"""

import json
from collections.abc import AsyncIterable, Callable
from typing import Any, TypeAlias

import anthropic
import httpx2

from mcp_qa_eval.core import secrets
from mcp_qa_eval.core.frozen import JsonObject
from mcp_qa_eval.models.faults import Fault, Kind, broken_connection, json_reply, reading_reply, refusal
from mcp_qa_eval.models.wire import encode

# Quoted, since naming a cloud client loads the whole SDK.
Client: TypeAlias = (
    "anthropic.AsyncAnthropic | anthropic.AsyncAnthropicBedrock | anthropic.AsyncAnthropicVertex"
)

_PATH = "/v1/messages"
_CLOUD_SIGN_IN = ("google.auth", "botocore")


class MessagesTransport:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.address = str(client.base_url).rstrip("/")
        self.is_direct = isinstance(client, anthropic.AsyncAnthropic)

    async def post(self, body: JsonObject, begun: Callable[[], None]) -> JsonObject:
        try:
            try:
                return await self._post(body, begun)
            except anthropic.AuthenticationError:
                if not (self.is_direct and getattr(self._client, "credentials", None)):
                    raise
                return await self._post(body, begun)  # The SDK has dropped a profile's expired token.
        except anthropic.APIStatusError as error:
            secrets.hide(error.request.headers.get("authorization"))  # It may have been minted since opening.
            raise refusal(error.status_code, error.body, error.response.headers) from error
        except (anthropic.APIError, httpx2.HTTPError) as error:
            raise broken_connection(error) from error
        except Exception as error:
            if isinstance(error, anthropic.AnthropicError) or type(error).__module__.startswith(
                _CLOUD_SIGN_IN
            ):
                raise _sign_in_fault(error) from error
            raise

    async def _post(self, body: JsonObject, begun: Callable[[], None]) -> JsonObject:
        # The cloud clients move the model into the URL, so they need the body as data.
        payload: dict[str, Any] = (
            {"content": encode(body)} if self.is_direct else {"body": json.loads(encode(body))}
        )
        if not body.get("stream"):
            return json_reply((await self._client.post(_PATH, cast_to=httpx2.Response, **payload)).content)
        stream = await self._client.post(
            _PATH, cast_to=object, stream=True, stream_cls=anthropic.AsyncStream[object], **payload
        )
        async with stream:
            kind = stream.response.headers.get("content-type", "")
            if "event-stream" not in kind and "eventstream" not in kind:
                return json_reply(await stream.response.aread())
            with reading_reply():
                return await _assemble(stream, begun)


def _sign_in_fault(error: Exception) -> Fault:
    passing = type(error).__name__ in ("TransportError", "EndpointConnectionError", "ChecksumMismatch")
    return Fault(Kind.PASSING if passing else Kind.CREDENTIALS, str(error))


async def _assemble(events: AsyncIterable[Any], begun: Callable[[], None]) -> JsonObject:
    message: JsonObject = {}
    blocks: dict[int, JsonObject] = {}
    async for event in events:
        match event["type"]:
            case "message_start":
                begun()
                message = event["message"]
            case "content_block_start":
                blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                _extend(blocks[event["index"]], event["delta"])
            case "message_delta":
                counts = {
                    key: value for key, value in (event.get("usage") or {}).items() if value is not None
                }
                message |= event["delta"] | {"usage": (message.get("usage") or {}) | counts}
    if not message.get("stop_reason"):
        raise Fault(Kind.PASSING, "the stream ended before the reply did")
    for block in blocks.values():
        if arguments := block.pop("partial_json", None):
            try:
                block["input"] = json.loads(arguments)
            except (ValueError, RecursionError):
                block["input"] = arguments
    return message | {"content": list(blocks.values())}


def _extend(block: JsonObject, delta: JsonObject) -> None:
    for field in ("text", "thinking", "signature", "partial_json"):
        if field in delta:
            block[field] = (block.get(field) or "") + delta[field]
