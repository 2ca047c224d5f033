"""What the adapters for the model APIs have in common."""

import json
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import pydantic_core

from mcp_qa_eval.core.conversation import Conversation, Reply, Step, Usage
from mcp_qa_eval.core.frozen import JsonObject
from mcp_qa_eval.core.tools import Exchange, Tool
from mcp_qa_eval.models.catalogue import Catalogue

CONNECT_SECONDS = 10
SILENT_SECONDS = 900
"""Long enough for a model to fill its output limit, or for a slow local one to read a long prompt."""
NO_TEXT = "(empty)"
GO_ON = "Go on."
"""What follows a reply that made no call, since a conversation must end with the user."""

Post = Callable[[str, JsonObject], Awaitable[JsonObject]]


@dataclass(frozen=True)
class Attempt:
    conversation: Conversation
    catalogue: Catalogue
    watched: bool
    """The first sign of life matters: others wait for it, or an earlier try was cut off."""
    begun: Callable[[], None]


class Wire(Protocol):
    """One API's format. It makes one try, and raises a `Fault` when that fails."""

    @property
    def address(self) -> str: ...

    @property
    def shortest_cached(self) -> int | None:
        """The fewest tokens that the API caches, if it is asked to cache."""

    def catalogue(self, tools: tuple[Tool, ...]) -> Catalogue: ...

    async def send(self, attempt: Attempt) -> Reply: ...


@dataclass(frozen=True)
class Said:
    """A reply as its API wrote it. Another API, or a replayed step, has to do without."""

    wire: type
    parts: list[JsonObject]


def said_in(step: Step, wire: type) -> list[JsonObject] | None:
    return step.state.parts if isinstance(step.state, Said) and step.state.wire is wire else None


def identified(step: Step, position: int, *, own: bool) -> Iterator[tuple[str, Exchange]]:
    """Each call with its id. A scripted or replayed call gets a new one, as it may have none that fits."""
    for index, exchange in enumerate(step.exchanges):
        yield exchange.call.id if own else f"call_{position}_{index}", exchange


def encode(body: JsonObject) -> bytes:
    try:
        return pydantic_core.to_json(body, inf_nan_mode="null")
    except ValueError:
        # UTF-8 cannot hold a lone surrogate, and the APIs refuse an escaped one.
        text = (
            json.dumps(body, ensure_ascii=False).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        )
        return pydantic_core.to_json(json.loads(text), inf_nan_mode="null")


def count_in(usage: Any, *path: str) -> int:
    for key in path:
        usage = usage.get(key) if isinstance(usage, dict) else None
    return max(0, int(usage or 0))


def usage_within(prompt: int, output: int, details: Any) -> Usage:
    """For APIs whose count of the prompt includes its cached parts."""
    read, written = count_in(details, "cached_tokens"), count_in(details, "cache_write_tokens")
    return Usage(input=max(0, prompt - read - written), output=output, cache_read=read, cache_write=written)
