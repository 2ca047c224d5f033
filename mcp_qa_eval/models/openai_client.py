"""The `openai` SDK's client: for OpenAI, Ollama and any server that imitates them."""

import os
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import asynccontextmanager
from urllib.parse import parse_qsl, urlsplit

import httpx2
import openai
from openai import AsyncOpenAI, DefaultAsyncHttpxClient

from mcp_qa_eval.config.settings import ModelSettings
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.models.chat import ChatWire
from mcp_qa_eval.models.faults import broken_connection, http_fault, json_reply, reply_limit
from mcp_qa_eval.models.ollama import ContextWatch
from mcp_qa_eval.models.responses import ResponsesWire
from mcp_qa_eval.models.routes import (
    NO_KEY,
    Route,
    checked_url,
    hide_custom_headers,
    key_in,
    may_send,
    refuse_redirected_key,
    url_in,
)
from mcp_qa_eval.models.wire import CONNECT_SECONDS, SILENT_SECONDS, Wire, encode

_OPENAI_HOST = "api.openai.com"


@asynccontextmanager
async def connect(
    route: Route, settings: ModelSettings, concurrency: int
) -> AsyncIterator[tuple[Sequence[Wire], str]]:
    """Yields the wires, and what to tell a user whose credentials are refused."""
    url = urlsplit(_url(route))
    at_openai = url.hostname == _OPENAI_HOST
    key, key_advice = _key(route, url.geturl())
    hide_custom_headers("OPENAI_CUSTOM_HEADERS")
    limits = httpx2.Limits(max_connections=concurrency, max_keepalive_connections=concurrency)
    path = url.path.rstrip("/").removesuffix("/chat/completions").removesuffix("/responses")
    query = dict(parse_qsl(url.query))
    at_azure = "api-version" in query
    async with AsyncOpenAI(
        api_key=key,
        base_url=url._replace(path=path, query="").geturl(),
        default_query=query,
        default_headers={"api-key": key} if at_azure and key != NO_KEY else None,
        http_client=DefaultAsyncHttpxClient(
            limits=limits, event_hooks={"response": [reply_limit(settings.max_tokens)]}
        ),
        timeout=httpx2.Timeout(SILENT_SECONDS, connect=CONNECT_SECONDS, pool=None),
        max_retries=0,
    ) as client:

        async def post(end: str, body: JsonObject) -> JsonObject:
            return await _reply(client.post(end, cast_to=httpx2.Response, content=encode(body)))

        async def loaded_models() -> JsonObject:
            listing = url._replace(path=path.removesuffix("/v1") + "/api/ps", query="").geturl()
            return await _reply(client.get(listing, cast_to=httpx2.Response))

        address, ollama = str(client.base_url).rstrip("/"), ContextWatch(route.model, loaded_models)
        chats: list[Wire] = [ChatWire(post, address, route, settings, ollama)]
        if not path:
            chats.append(
                ChatWire(lambda end, body: post(f"/v1{end}", body), address, route, settings, ollama)
            )
        responses = ResponsesWire(post, address, route, settings)
        if at_openai or url.path.rstrip("/").endswith("/responses"):
            yield [responses], key_advice
        elif route.provider == "ollama":
            yield chats, key_advice
        else:
            yield ([responses, *chats] if route.is_vendors_model else [*chats, responses]), key_advice


async def _reply(request: Awaitable[httpx2.Response]) -> JsonObject:
    try:
        response = await request
    except openai.APIStatusError as error:
        raise http_fault(error.status_code, error.body, error.response.headers) from error
    except (openai.APIError, httpx2.HTTPError) as error:
        raise broken_connection(error) from error
    return json_reply(response.content, response.headers)


def _url(route: Route) -> str:
    if route.provider == "ollama":
        url = route.base_url or _ollama_host()
        return url if urlsplit(url).path else f"{url}/v1"
    return route.base_url or url_in("OPENAI_BASE_URL") or f"https://{_OPENAI_HOST}/v1"


def _ollama_host() -> str:
    """As Ollama reads it: the scheme, the host and the port may each be left out."""
    host = os.environ.get("OLLAMA_HOST", "").strip()
    if "://" in host:
        return checked_url(host, "OLLAMA_HOST")
    host = f"127.0.0.1{host}" if host[:1] in ("", ":") else host.replace("0.0.0.0", "127.0.0.1")
    url = checked_url(f"http://{host}", "OLLAMA_HOST")
    return url if urlsplit(url).port else f"{url}:11434"


def _key(route: Route, url: str) -> tuple[str, str]:
    variable = "OLLAMA_API_KEY" if route.provider == "ollama" else "OPENAI_API_KEY"
    url_variable = "OLLAMA_HOST" if route.provider == "ollama" else "OPENAI_BASE_URL"
    key = key_in(variable)
    if key and may_send(key, route, home=_OPENAI_HOST, url_variable="OPENAI_BASE_URL"):
        refuse_redirected_key(route, url, variable, url_variable)
        return key, f"Check {variable}."
    refuse_redirected_key(route, url, "OPENAI_CUSTOM_HEADERS", url_variable)
    if urlsplit(url).hostname == _OPENAI_HOST:
        raise SetupError(f"The model {route.name} needs credentials. Set {variable}, or put it in .env.")
    why = f", as {variable} holds a vendor's own" if key else ""
    return NO_KEY, f"No key was sent{why}. Set {variable} to this server's key."
