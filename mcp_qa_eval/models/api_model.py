"""Opens a model by name. All providers share its tool conversion, caching, retries and price."""

import asyncio
import dataclasses
import functools
import importlib
import logging
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

import anyio

from mcp_qa_eval.config.settings import ModelSettings, Settings
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.text import estimate_tokens
from mcp_qa_eval.core.tools import Tool
from mcp_qa_eval.core.trial import Conversation, Model, Reply
from mcp_qa_eval.models.faults import Fault, Kind
from mcp_qa_eval.models.retries import Retrier
from mcp_qa_eval.models.routes import Pricing, Route, pricing_for, route_to
from mcp_qa_eval.models.wire import Attempt, Catalogue, Wire

log = logging.getLogger(__name__)

HEAD_START_SECONDS = 10.0
_CATALOGUES_KEPT = 32
_SENDING_SECONDS = 0.03


class ApiModel:
    def __init__(
        self,
        name: str,
        wires: Sequence[Wire],
        *,
        pricing: Callable[[], Pricing | None],
        key_advice: str,
        concurrency: int,
    ) -> None:
        """`wires` are the formats that the server may speak, the likeliest first."""
        self._wires = list(wires)
        self._pricing = functools.cache(pricing)
        self._concurrency = concurrency
        self._retrier = Retrier(lambda: f"The model {name} at {wires[0].address}", key_advice, concurrency)
        self._catalogues: list[tuple[Wire, tuple[Tool, ...], Catalogue]] = []
        self._noted: set[str] = set()
        self._cached: dict[tuple[Catalogue, str], anyio.Event] = {}

    async def reply(self, conversation: Conversation) -> Reply:
        if not self._catalogues:
            # The price list is slow to load, so that is done while the first request is in flight.
            asyncio.get_running_loop().call_later(_SENDING_SECONDS, self._pricing)
        cache_written = await self._wait_for_prompt_cache(conversation)
        on_start = cache_written.set if cache_written else lambda: None

        async def send(previous: Fault | None) -> Reply:
            # A proxy may have closed the last try as idle. A stream avoids that.
            stream = previous.kind is Kind.TRANSIENT if previous else cache_written is not None
            return await self._send(conversation, stream, on_start)

        try:
            reply = await self._retrier.run(send, conversation.prompt)
        finally:
            on_start()
        # No request is free of tokens: a server that reports none has left the cost unknown.
        pricing = self._pricing() if reply.usage.tokens else None
        dollars = pricing.dollars(reply.usage) if pricing else None
        return dataclasses.replace(reply, usage=reply.usage.but(dollars=dollars))

    async def _send(self, conversation: Conversation, stream: bool, on_start: Callable[[], None]) -> Reply:
        missing = []
        for wire in tuple(self._wires):
            try:
                attempt = Attempt(conversation, self._catalogue(wire, conversation), stream, on_start, [])
                reply = await wire.send(attempt)
            except Fault as fault:
                if fault.kind is not Kind.NOT_FOUND:
                    raise
                missing.append(fault)
            else:
                self._wires = [wire]
                return dataclasses.replace(reply, withheld=attempt.withheld[0]) if attempt.withheld else reply
        raise missing[0]

    async def _wait_for_prompt_cache(self, conversation: Conversation) -> anyio.Event | None:
        """Wait until the first request with this prefix has filled the cache. That one gets the event."""
        wire = self._wires[0]
        catalogue = self._catalogue(wire, conversation)
        tokens = estimate_tokens(catalogue.characters + len(conversation.system))
        if self._concurrency == 1 or wire.shortest_cached is None or tokens < wire.shortest_cached:
            return None
        prefix = (catalogue, conversation.system)
        if prefix not in self._cached:
            return self._cached.setdefault(prefix, anyio.Event())
        cached = self._cached[prefix]
        if not cached.is_set():
            with anyio.move_on_after(HEAD_START_SECONDS):
                await cached.wait()
            cached.set()
        return None

    def _catalogue(self, wire: Wire, conversation: Conversation) -> Catalogue:
        # Equality is instant for the same tools, and also recognises a fresh server's copy of them.
        for known_wire, tools, catalogue in self._catalogues:
            if known_wire is wire and tools == conversation.tools:
                return catalogue
        catalogue = wire.catalogue(conversation.tools)
        self._catalogues = [(wire, conversation.tools, catalogue), *self._catalogues[: _CATALOGUES_KEPT - 1]]
        for note in catalogue.notes():
            if note not in self._noted:
                self._noted.add(note)
                log.warning("%s", note)
        return catalogue


@asynccontextmanager
async def open_model(name: str, settings: ModelSettings, *, concurrency: int) -> AsyncIterator[Model]:
    """Raises `SetupError` for a name, a credential or a package that is missing. It sends no request."""
    route = route_to(name, settings)
    pricing = functools.partial(pricing_for, route, settings)
    async with _clients(route).connect(route, settings, concurrency) as (wires, key_advice):
        yield ApiModel(name, wires, pricing=pricing, key_advice=key_advice, concurrency=concurrency)


@asynccontextmanager
async def open_models(names: Iterable[str], settings: Settings) -> AsyncIterator[dict[str, Model]]:
    async with AsyncExitStack() as stack:
        opening = {name: open_model(name, settings, concurrency=settings.concurrency) for name in names}
        yield {name: await stack.enter_async_context(model) for name, model in opening.items()}


def require_price(name: str, settings: ModelSettings) -> None:
    """For a run with a budget."""
    if pricing_for(route_to(name, settings), settings) is None:
        raise SetupError(
            f"--budget cannot be kept, because the price of {name} is unknown. Set it in "
            "mcp-qa-eval.toml, in dollars for a million tokens:"
            f'\n  [prices."{name}"]\n  input = 2\n  output = 10'
        )


def preload(name: str) -> None:
    """Import this model's SDK. Blocking; `open_model` reports whatever is wrong."""
    with suppress(SetupError):
        _clients(route_to(name, ModelSettings(base_url="http://localhost")))


def _clients(route: Route) -> Any:
    if route.speaks_messages:
        return importlib.import_module("mcp_qa_eval.models.anthropic_client")
    try:
        return importlib.import_module("mcp_qa_eval.models.openai_client")
    except ImportError as error:
        raise SetupError(f"The model {route.name} needs another package. Run: pip install openai") from error
