"""A target: start the server that a spec describes, wait for it, seed it, and give its endpoint."""

import logging
import os
import re
from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import anyio

from mcp_qa_eval.core.credentials import is_secret_name
from mcp_qa_eval.core.endpoint import HttpEndpoint, StdioEndpoint, Workarounds
from mcp_qa_eval.core.json_values import JsonObject, leaves
from mcp_qa_eval.core.process import find_program
from mcp_qa_eval.core.secrets import after_scheme, is_secret_word, redact
from mcp_qa_eval.core.tools import ToolCall
from mcp_qa_eval.core.variables import filled
from mcp_qa_eval.targets import compose, engine
from mcp_qa_eval.targets.containers import build_image, demo, pull_image, start_container, stdio_command
from mcp_qa_eval.targets.headers_helper import run_helper
from mcp_qa_eval.targets.process import Running, serve_command
from mcp_qa_eval.targets.readiness import OTHER_LOOPBACK, is_published_here, seed, wait_until_ready
from mcp_qa_eval.targets.scratch import with_scratch
from mcp_qa_eval.targets.spec import TargetSpec, address_of

if TYPE_CHECKING:
    from docker import APIClient


log = logging.getLogger(__name__)

_DEMO_PORT = 8099
_SHORTEST_PART = 6


class SpecTarget:
    def __init__(
        self,
        name: str,
        spec: TargetSpec,
        folder: Path | None,
        withheld: Collection[str],
        workarounds: Workarounds,
        *,
        demo_image: bool = False,
    ) -> None:
        """`withheld` are the variables that its commands don't inherit."""
        self.name = name
        self.address = address_of(spec)
        self.lock_ignore = spec.lock_ignore
        self.variables = spec.vars
        self._withheld = withheld
        self._workarounds = workarounds
        self._spec = spec
        self._folder = folder
        self._demo_image = demo_image
        self._preparing = anyio.Lock()
        self._prepared: str | compose.Project | None = None

    @cached_property
    def throwaway(self) -> bool:
        spec = self._spec
        if spec.throwaway is not None:
            return spec.throwaway
        if spec.compose:
            return compose.is_throwaway(self._compose_model)
        return bool(spec.copy) or not (spec.command or spec.url)

    @cached_property
    def _compose_model(self) -> compose.Model:
        return compose.read_model(self._spec.compose or "", self._folder or Path.cwd())

    @property
    def _inherited(self) -> dict[str, str]:
        return {name: value for name, value in os.environ.items() if name not in self._withheld}

    def is_credential(self, variable: str, value: str) -> bool:
        own = [str(leaf) for leaf in leaves(self._spec.model_dump(mode="json"))]
        if len(value) >= _SHORTEST_PART and any(value in text and value not in redact(text) for text in own):
            return True  # A part of one, such as one cookie.
        if not (is_secret_name(variable) or redact(value) != value or is_secret_word(value)):
            return False
        secrets = [after_scheme(text) or text for text in own if redact(text) != text]
        return (
            variable in self._spec.env
            or any(secret in value for secret in secrets)
            # A seed command or a headers helper may read it by name.
            or any(re.search(rf"\b{re.escape(variable)}\b", text) for text in own)
            or any(value == text or (len(value) >= _SHORTEST_PART and value in text) for text in own if value)
        )

    @asynccontextmanager
    async def start(self) -> AsyncIterator[HttpEndpoint | StdioEndpoint]:
        async with with_scratch(self._spec, self._folder) as (spec, folder), AsyncExitStack() as stack:
            yield await (self._stdio if spec.stdio else self._http)(spec, folder, stack)

    async def _stdio(
        self, spec: TargetSpec, seed_folder: Path | None, stack: AsyncExitStack
    ) -> StdioEndpoint:
        """The client starts this kind itself, and it ends when its input closes."""
        if spec.seed:
            await seed(self.name, spec, seed_folder, self._inherited, Running(origin=""), url="")
        if not spec.command:
            api = await stack.enter_async_context(engine.open_engine())
            image = str(await self._prepare(api))
            spec = stdio_command(image, spec, await stack.enter_async_context(engine.owner_labels(api)))
        program, *args = spec.words
        folder = spec.cwd or self._folder
        command = find_program(program, folder, spec.env)
        return StdioEndpoint(
            command=command, args=tuple(args), env=spec.env, cwd=folder, **self._shared(spec)
        )

    async def _http(self, spec: TargetSpec, seed_folder: Path | None, stack: AsyncExitStack) -> HttpEndpoint:
        server = await self._serve(spec, stack)
        path = spec.path or ("/sse" if spec.transport == "sse" else "/mcp")
        url = spec.url or server.origin + path
        if spec.health_path or not spec.url:
            await wait_until_ready(self.name, spec, server, path)
        return HttpEndpoint(
            url=url,
            transport=None if spec.transport == "stdio" else spec.transport,
            token=await seed(self.name, spec, seed_folder, self._inherited, server, url)
            if spec.seed
            else spec.token,
            headers=spec.header,
            fetch_headers=partial(self._helper_headers, helper, url)
            if (helper := spec.headers_helper)
            else None,
            oauth=spec.sign_in,
            ca_bundle=spec.ca_bundle,
            **self._shared(spec),
        )

    def _shared(self, spec: TargetSpec) -> JsonObject:
        call = spec.first_call
        return spec.model_dump(include={"reads", "include_tools", "exclude_tools", "errors", "outages"}) | {
            "first_call": call and ToolCall(name=call.tool, arguments=filled(call.arguments, spec.vars)),
            "variables": spec.vars,
            "workarounds": self._workarounds,
        }

    async def _helper_headers(self, line: str, url: str) -> dict[str, str]:
        about = {"CLAUDE_CODE_MCP_SERVER_NAME": self.name, "CLAUDE_CODE_MCP_SERVER_URL": url}
        about |= dict.fromkeys(("CLAUDE_PROJECT_DIR", "CLAUDE_PLUGIN_ROOT"), str(self._folder or Path.cwd()))
        return await run_helper(line, self._folder, self._inherited | about)

    async def _serve(self, spec: TargetSpec, stack: AsyncExitStack) -> Running:
        if spec.url:
            parts = urlsplit(spec.url)
            return Running(f"{parts.scheme}://{parts.netloc}")
        if self._demo_image and (server := await self._demo_in_docker(spec, stack)):
            return server
        if not spec.command:
            return await self._in_docker(spec, stack)
        return await stack.enter_async_context(
            serve_command(spec.words, spec.cwd or self._folder, self._inherited | spec.env, spec.port)
        )

    async def _demo_in_docker(self, spec: TargetSpec, stack: AsyncExitStack) -> Running | None:
        why = OTHER_LOOPBACK
        try:
            async with AsyncExitStack() as trying:
                server = await self._in_docker(spec.but(args=("memos", *spec.args), port=_DEMO_PORT), trying)
                if await is_published_here(server):
                    stack.push_async_exit(trying.pop_all())
                    return server
        except engine.NoEngineError:
            why = "No local Docker engine answers."
        if self._demo_image:
            log.info("%s So the demo server runs as a child process.", why)
        self._demo_image = False
        return None

    async def _in_docker(self, spec: TargetSpec, stack: AsyncExitStack) -> Running:
        api = await stack.enter_async_context(engine.open_engine())
        prepared = await self._prepare(api)
        labels = await stack.enter_async_context(engine.owner_labels(api))
        if isinstance(prepared, compose.Project):
            return await compose.start_project(api, prepared, spec, labels)
        return await start_container(api, self.name, prepared, spec, labels)

    async def _prepare(self, api: "APIClient") -> str | compose.Project:
        """What only the first start has to do."""
        spec = self._spec
        async with self._preparing:
            if self._prepared is None:
                await engine.sweep(api)
                if spec.compose:
                    self._prepared = await compose.prepare(api, spec, self._compose_model)
                elif spec.build:
                    self._prepared = await build_image(api, spec.build, spec.dockerfile)
                else:
                    self._prepared = await (pull_image(api, spec.image) if spec.image else demo(api))
            return self._prepared
