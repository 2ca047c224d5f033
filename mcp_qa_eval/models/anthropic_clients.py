"""The `anthropic` SDK's clients: direct, on Bedrock and on Vertex."""

import importlib
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

import anthropic
import anyio.to_thread
import httpx2
from anthropic import AsyncAnthropic, DefaultAsyncHttpxClient

from mcp_qa_eval.core import secrets
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.settings import ModelSettings
from mcp_qa_eval.models import credentials
from mcp_qa_eval.models.anthropic_transport import Client, MessagesTransport
from mcp_qa_eval.models.messages import MessagesWire
from mcp_qa_eval.models.routes import Route, url_in
from mcp_qa_eval.models.wire import CONNECT_SECONDS, SILENT_SECONDS, Wire

_EFFORTS = ("low", "medium", "high", "xhigh", "max")


@asynccontextmanager
async def connect(
    route: Route, settings: ModelSettings, concurrency: int
) -> AsyncIterator[tuple[Sequence[Wire], str]]:
    """Yields the wire, and what to tell a user whose credentials are refused."""
    if settings.effort and settings.effort not in _EFFORTS:
        raise SetupError(
            f"--effort {settings.effort} is not known to Claude. Use one of {', '.join(_EFFORTS)}."
        )
    credentials.hide_custom_headers("ANTHROPIC_CUSTOM_HEADERS")
    build, url_variable = {
        "anthropic": (_direct, "ANTHROPIC_BASE_URL"),
        "bedrock": (_bedrock, "ANTHROPIC_BEDROCK_BASE_URL"),
        "vertex": (_vertex, "ANTHROPIC_VERTEX_BASE_URL"),
    }[route.provider]
    url = route.base_url or url_in(url_variable)
    limits = httpx2.Limits(max_connections=concurrency, max_keepalive_connections=concurrency)
    async with DefaultAsyncHttpxClient(limits=limits) as pool:
        timeout = httpx2.Timeout(SILENT_SECONDS, connect=CONNECT_SECONDS, pool=None)
        options = {"base_url": url, "http_client": pool, "timeout": timeout, "max_retries": 0}
        client, key_advice = await build(route, options)
        async with client:
            yield [MessagesWire(MessagesTransport(client), route, settings)], key_advice


async def _direct(route: Route, options: dict[str, Any]) -> tuple[Client, str]:
    if options["base_url"]:
        options["base_url"] = options["base_url"].removesuffix("/v1")  # The SDK adds it.
    keys = {name: credentials.key_in(name) for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")}
    for variable, key in keys.items():
        if key and credentials.may_send(
            key, route, home="api.anthropic.com", url_variable="ANTHROPIC_BASE_URL"
        ):
            return AsyncAnthropic(api_key=key, **options), f"Check {variable}."
    signed_in = credentials.has_anthropic_credentials()
    if route.base_url and not (signed_in and route.is_vendors_model):
        advice = "No key was sent. Set ANTHROPIC_AUTH_TOKEN to this server's key."
        return AsyncAnthropic(api_key=credentials.NO_KEY, **options), advice
    try:
        client = AsyncAnthropic(**options) if signed_in else None
    except anthropic.AnthropicError as error:
        raise SetupError(secrets.redact(f"Cannot use the Anthropic profile: {error}")) from None
    if client is None or client.credentials is None:
        raise SetupError(
            f"The model {route.name} needs credentials. Set ANTHROPIC_API_KEY, or put it in .env."
        )
    return client, "Sign in again, or set ANTHROPIC_API_KEY."


async def _bedrock(route: Route, options: dict[str, Any]) -> tuple[Client, str]:
    boto3 = _require("boto3", route, "anthropic[bedrock]")
    key = credentials.key_in("AWS_BEARER_TOKEN_BEDROCK")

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
        return str(region)

    errors = importlib.import_module("botocore.exceptions")
    try:
        region = await anyio.to_thread.run_sync(look_up)
    except (errors.BotoCoreError, errors.ClientError) as error:
        raise SetupError(
            secrets.redact(f"Cannot load the AWS credentials for {route.name}: {error}")
        ) from None
    client = anthropic.AsyncAnthropicBedrock(aws_region=region, api_key=key, **options)
    return client, f"Check the AWS credentials, and that they may invoke this model in {region}."


async def _vertex(route: Route, options: dict[str, Any]) -> tuple[Client, str]:
    auth = _require("google.auth", route, "anthropic[vertex]")
    transport = _require("google.auth.transport.requests", route, "anthropic[vertex]")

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
    region = os.environ.get("CLOUD_ML_REGION") or "global"
    client = anthropic.AsyncAnthropicVertex(region=region, project_id=project, credentials=found, **options)
    return client, f"Check the Google credentials, and that the project {project} may use this model."


def _require(module: str, route: Route, package: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise SetupError(
            f'The model {route.name} needs another package. Run: pip install "{package}"'
        ) from error
