"""Requests to the Messages API through the `anthropic` SDK: direct, on Bedrock and on Vertex."""

import importlib
import json
import os
import re
from collections.abc import AsyncIterable, AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import anthropic
import anyio.to_thread
import httpx2
from anthropic import AsyncAnthropic, DefaultAsyncHttpxClient

from mcp_qa_eval.config.settings import ModelSettings
from mcp_qa_eval.core import secrets
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.models.faults import (
    Fault,
    Kind,
    broken_connection,
    http_fault,
    json_reply,
    reading_reply,
    reply_limit,
)
from mcp_qa_eval.models.messages import MessagesWire
from mcp_qa_eval.models.routes import (
    NO_KEY,
    Route,
    has_anthropic_credentials,
    hide_custom_headers,
    key_in,
    may_send,
    refuse_redirected_key,
    url_in,
)
from mcp_qa_eval.models.wire import CONNECT_SECONDS, SILENT_SECONDS, Wire, encode

Client = anthropic.AsyncAnthropic | anthropic.AsyncAnthropicBedrock | anthropic.AsyncAnthropicVertex

Guard = Callable[[str | None], None]
"""Refuses to send the key in this variable where `.env` points."""

_PATH = "/v1/messages"
_CLOUD_SIGN_IN = ("google.auth", "botocore")

_EFFORTS = ("low", "medium", "high", "xhigh", "max")


class MessagesTransport:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.address = str(client.base_url).rstrip("/")
        self.is_direct = isinstance(client, anthropic.AsyncAnthropic)

    async def post(self, body: JsonObject, on_start: Callable[[], None]) -> JsonObject:
        try:
            try:
                return await self._post(body, on_start)
            except anthropic.AuthenticationError:
                if not (self.is_direct and getattr(self._client, "credentials", None)):
                    raise
                return await self._post(body, on_start)  # The SDK has dropped a profile's expired token.
        except anthropic.APIStatusError as error:
            secrets.hide(error.request.headers.get("authorization"))  # It may have been minted since opening.
            raise http_fault(error.status_code, error.body, error.response.headers) from error
        except (anthropic.APIError, httpx2.HTTPError) as error:
            raise broken_connection(error) from error
        except Exception as error:
            if isinstance(error, anthropic.AnthropicError) or type(error).__module__.startswith(
                _CLOUD_SIGN_IN
            ):
                raise _sign_in_fault(error) from error
            raise

    async def _post(self, body: JsonObject, on_start: Callable[[], None]) -> JsonObject:
        # The cloud clients move the model into the URL, so they need the body as data.
        payload: dict[str, Any] = (
            {"content": encode(body)} if self.is_direct else {"body": json.loads(encode(body))}
        )
        if not body.get("stream"):
            response = await self._client.post(_PATH, cast_to=httpx2.Response, **payload)
            return json_reply(response.content, response.headers)
        stream = await self._client.post(
            _PATH, cast_to=object, stream=True, stream_cls=anthropic.AsyncStream[object], **payload
        )
        async with stream:
            kind = stream.response.headers.get("content-type", "")
            if "event-stream" not in kind and "eventstream" not in kind:
                return json_reply(await stream.response.aread(), stream.response.headers)
            with reading_reply():
                return await _assemble(stream, on_start)


def _sign_in_fault(error: Exception) -> Fault:
    transient = type(error).__name__ in ("TransportError", "EndpointConnectionError", "ChecksumMismatch")
    return Fault(Kind.TRANSIENT if transient else Kind.CREDENTIALS, str(error))


async def _assemble(events: AsyncIterable[Any], on_start: Callable[[], None]) -> JsonObject:
    message: JsonObject = {}
    blocks: dict[int, JsonObject] = {}
    async for event in events:
        match event["type"]:
            case "message_start":
                on_start()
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
        raise Fault(Kind.TRANSIENT, "the stream ended before the reply did")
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


@asynccontextmanager
async def connect(
    route: Route, settings: ModelSettings, concurrency: int
) -> AsyncIterator[tuple[Sequence[Wire], str]]:
    """Yields the wire, and what to tell a user whose credentials are refused."""
    if settings.effort and settings.effort not in _EFFORTS:
        raise SetupError(
            f"--effort {settings.effort} is not known to Claude. Use one of {', '.join(_EFFORTS)}."
        )
    hide_custom_headers("ANTHROPIC_CUSTOM_HEADERS")
    build, url_variable = {
        "anthropic": (_direct, "ANTHROPIC_BASE_URL"),
        "bedrock": (_bedrock, "ANTHROPIC_BEDROCK_BASE_URL"),
        "vertex": (_vertex, "ANTHROPIC_VERTEX_BASE_URL"),
    }[route.provider]
    url = route.base_url or url_in(url_variable)
    limits = httpx2.Limits(max_connections=concurrency, max_keepalive_connections=concurrency)
    async with DefaultAsyncHttpxClient(
        limits=limits, event_hooks={"response": [reply_limit(settings.max_tokens)]}
    ) as pool:
        timeout = httpx2.Timeout(SILENT_SECONDS, connect=CONNECT_SECONDS, pool=None)
        options = {"base_url": url, "http_client": pool, "timeout": timeout, "max_retries": 0}
        guard = partial(refuse_redirected_key, route, url or "https://", url_variable=url_variable)
        client, key_advice = await build(route, options, guard)
        async with client:
            yield [MessagesWire(MessagesTransport(client), route, settings)], key_advice


async def _direct(route: Route, options: dict[str, Any], guard: Guard) -> tuple[Client, str]:
    if options["base_url"]:
        options["base_url"] = options["base_url"].removesuffix("/v1")  # The SDK adds it.
    keys = {name: key_in(name) for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")}
    for variable, key in keys.items():
        if key and may_send(key, route, home="api.anthropic.com", url_variable="ANTHROPIC_BASE_URL"):
            guard(variable)
            return AsyncAnthropic(api_key=key, **options), f"Check {variable}."
    signed_in = has_anthropic_credentials()
    if route.base_url and not (signed_in and route.is_vendors_model):
        guard("ANTHROPIC_CUSTOM_HEADERS")
        advice = "No key was sent. Set ANTHROPIC_AUTH_TOKEN to this server's key."
        return AsyncAnthropic(api_key=NO_KEY, **options), advice
    try:
        client = AsyncAnthropic(**options) if signed_in else None
    except anthropic.AnthropicError as error:
        raise SetupError(secrets.redact(f"Cannot use the Anthropic profile: {error}")) from None
    if client is None or client.credentials is None:
        raise SetupError(
            f"The model {route.name} needs credentials. Set ANTHROPIC_API_KEY, or put it in .env."
        )
    guard(None)
    return client, "Sign in again, or set ANTHROPIC_API_KEY."


async def _bedrock(route: Route, options: dict[str, Any], guard: Guard) -> tuple[Client, str]:
    boto3 = _require("boto3", route, "anthropic[bedrock]")
    key = key_in("AWS_BEARER_TOKEN_BEDROCK")
    guard(next(filter(os.environ.get, ("AWS_BEARER_TOKEN_BEDROCK", "AWS_SECRET_ACCESS_KEY")), None))

    def look_up() -> str:
        session = boto3.Session()
        region = os.environ.get("AWS_REGION") or session.region_name
        if not region:
            raise SetupError(f"The model {route.name} needs a region. Set AWS_REGION.")
        if not key:
            if (found := session.get_credentials()) is None:
                raise SetupError(
                    f"The model {route.name} needs AWS credentials. Set AWS_PROFILE, "
                    "AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
                )
            for secret in found.get_frozen_credentials()[:3]:
                secrets.hide(secret)
        return _checked_region(str(region))

    errors = importlib.import_module("botocore.exceptions")
    try:
        region = await anyio.to_thread.run_sync(look_up)
    except (errors.BotoCoreError, errors.ClientError) as error:
        raise SetupError(
            secrets.redact(f"Cannot load the AWS credentials for {route.name}: {error}")
        ) from None
    client = anthropic.AsyncAnthropicBedrock(aws_region=region, api_key=key, **options)
    return client, f"Check the AWS credentials, and that they may invoke this model in {region}."


async def _vertex(route: Route, options: dict[str, Any], guard: Guard) -> tuple[Client, str]:
    auth = _require("google.auth", route, "anthropic[vertex]")
    transport = _require("google.auth.transport.requests", route, "anthropic[vertex]")

    guard(next(filter(os.environ.get, ["GOOGLE_APPLICATION_CREDENTIALS"]), None))

    def sign_in() -> tuple[Any, str | None]:
        found, project = auth.default(scopes=["https://www.googleapis.com/auth/cloud-platform"])
        if not found.valid:
            found.refresh(transport.Request())
        secrets.hide(found.token)
        return found, project

    try:
        found, project = await anyio.to_thread.run_sync(sign_in)
    except auth.exceptions.GoogleAuthError as error:
        raise SetupError(
            secrets.redact(f"The model {route.name} needs Google credentials ({str(error).rstrip('.')}). ")
            + "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS."
        ) from None
    project = os.environ.get("ANTHROPIC_VERTEX_PROJECT_ID") or project
    if not project:
        raise SetupError(f"The model {route.name} needs a project. Set ANTHROPIC_VERTEX_PROJECT_ID.")
    region = _checked_region(os.environ.get("CLOUD_ML_REGION") or "global")
    client = anthropic.AsyncAnthropicVertex(region=region, project_id=project, credentials=found, **options)
    return client, f"Check the Google credentials, and that the project {project} may use this model."


def _checked_region(region: str) -> str:
    """It becomes part of a host name, so anything more could lead elsewhere."""
    if not re.fullmatch(r"[\w-]+", region):
        raise SetupError(f"{shorten(region)} is not a region. Write one such as us-east-1.")
    return region


def _require(module: str, route: Route, package: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise SetupError(
            f'The model {route.name} needs another package. Run: pip install "{package}"'
        ) from error
