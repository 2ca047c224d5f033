"""What the adapters for the model APIs share: the tools as a model sees them, results and usage."""

import base64
import functools
import io
import json
import uuid
import warnings
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import pydantic_core

from mcp_qa_eval.core.json_values import JsonObject, nests_too_deep, objects_in
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.tools import Exchange, Image, Tool, ToolCall, ToolResult
from mcp_qa_eval.core.trial import Conversation, Reply, Step, Usage
from mcp_qa_eval.models.tool_schemas import (
    LONGEST,
    NOT_IN_TOOL_NAME,
    accepted_names,
    adapt_schema,
    name_problems,
)

Declare = Callable[[str, str, JsonObject], JsonObject]
"""Writes a name, a description and a schema in one API's form."""

CONNECT_SECONDS = 10
SILENT_SECONDS = 900
"""Long enough for a model to fill its output limit, or for a slow local one to read a long prompt."""
NO_TEXT = "(empty)"
GO_ON = "Go on."
"""What follows a reply that made no call, since a conversation must end with the user."""

Post = Callable[[str, JsonObject], Awaitable[JsonObject]]

EMPTY = "(The tool returned nothing.)"

# The tightest limits among the providers. Above 20 images the API would also refuse the larger earlier ones.
_MOST_IMAGES = 20
_LARGEST_IMAGE = 5_000_000
_LARGEST_TOTAL = 18_000_000
_LONGEST_SIDE = 8000


class Catalogue:
    def __init__(
        self,
        tools: tuple[Tool, ...],
        declare: Declare,
        *,
        plain: bool,
        inline: bool = False,
        longest: int = LONGEST,
    ) -> None:
        """`inline` makes only the schemas that have references plain. `longest` is the limit on a name."""
        by_name: dict[str, Tool] = {}
        for tool in tools:
            by_name.setdefault(tool.name, tool)
        self._shown_names = accepted_names(by_name, longest=longest)
        self._longest = longest
        self._server_names = {shown: name for name, shown in self._shown_names.items()}
        self._schemas = {
            name: adapt_schema(tool.input_schema, plain=plain or (inline and _has_references(tool)))
            for name, tool in by_name.items()
        }
        self.declarations = [
            declare(self._shown_names[name], tool.description, self._schemas[name].schema)
            for name, tool in by_name.items()
        ]
        self.characters = len(json.dumps(self.declarations, separators=(",", ":")))

    def notes(self) -> list[str]:
        """One for each tool that had to be changed."""
        notes = []
        for name, adapted in self._schemas.items():
            changes = []
            if problems := name_problems(name, longest=self._longest):
                changes.append(
                    f"its name {' and '.join(problems)}, so the model sees {self._shown_names[name]}"
                )
            if adapted.problems:
                changes.append(f"its schema {', and '.join(adapted.problems)}")
            if changes:
                notes.append(f"Adapted the tool {name} for the model API: {'; '.join(changes)}.")
        return notes

    def call_from(self, shown_name: str, arguments: Any, call_id: str | None) -> ToolCall:
        """The server's form of a model's call. Arguments come as an object, as JSON text, or not at all."""
        name = self._server_names.get(shown_name, shown_name)
        call_id = call_id or f"call_{uuid.uuid4().hex[:24]}"
        parsed = _parsed(arguments)
        if not isinstance(parsed, dict) or nests_too_deep(parsed):
            written = arguments if isinstance(arguments, str) else json.dumps(arguments)
            return ToolCall(name=name, id=call_id, malformed=written)
        adapted = self._schemas.get(name)
        return ToolCall(name=name, id=call_id, arguments=adapted.for_server(parsed) if adapted else parsed)

    def shown(self, call: ToolCall) -> tuple[str, JsonObject]:
        """The model's name and arguments for a call in the server's form."""
        if adapted := self._schemas.get(call.name):
            return self._shown_names[call.name], adapted.for_model(call.arguments)
        return NOT_IN_TOOL_NAME.sub("_", call.name)[: self._longest] or "_", call.arguments


def _has_references(tool: Tool) -> bool:
    return any("$ref" in node for node in objects_in(tool.input_schema))


def _parsed(arguments: Any) -> Any:
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments.strip() or "{}")
        except (ValueError, RecursionError):
            return arguments
    return {} if arguments is None else arguments


@dataclass(frozen=True)
class Attempt:
    conversation: Conversation
    catalogue: Catalogue
    stream: bool
    """Ask for a stream: other requests wait for this one to start, or an earlier try was cut off."""
    on_start: Callable[[], None]
    withheld: list[str]
    """For the wire to fill, with each result that it could show nothing of."""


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
class RawReply:
    """A reply as its API wrote it, to be sent back unchanged. A replayed step has none."""

    wire: type
    parts: list[JsonObject]
    tools: list[JsonObject] | None = None
    """Those that were declared, where its parts are bound to them."""


def raw_reply(step: Step, wire: type) -> list[JsonObject] | None:
    return step.state.parts if isinstance(step.state, RawReply) and step.state.wire is wire else None


def with_call_ids(step: Step, position: int, *, own: bool) -> Iterator[tuple[str, Exchange]]:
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


def usage_within(counts: Any, prompt_key: str, output_key: str) -> Usage:
    """For APIs whose count of the prompt includes its cached parts. Some count reasoning only in a total."""
    prompt, details = count_in(counts, prompt_key), f"{prompt_key}_details"
    read, written = (
        count_in(counts, details, "cached_tokens"),
        count_in(counts, details, "cache_write_tokens"),
    )
    output = max(count_in(counts, output_key), count_in(counts, "total_tokens") - prompt if prompt else 0)
    return Usage(input=max(0, prompt - read - written), output=output, cache_read=read, cache_write=written)


@dataclass
class ResultPresenter:
    """Made for one request and given its results in order, so that earlier turns never change."""

    takes_images: bool
    withheld: list[str]
    _count: int = 0
    _size: int = 0

    def present(self, exchange: Exchange) -> tuple[str, list[Image]]:
        result = exchange.result
        lines = [result.text] if result.text.strip() else []
        images, why = [], "no model API takes it"
        for image in result.images:
            outcome = "an error may hold only text" if result.is_error else self._admit(image)
            if isinstance(outcome, Image):
                images.append(outcome)
            else:
                size, why = len(image.base64) * 3 // 4, outcome
                lines.append(f"[An image ({image.media_type}, {size:,} bytes) is not shown: {outcome}.]")
        if result.binary_only and not images:
            gave = f"{exchange.call.name} gave only {shorten(result.text)}"
            self.withheld.append(f"{gave}, which the model was not shown: {why}.")
        return "\n".join(lines) or ("" if images else EMPTY), images

    def _admit(self, image: Image) -> Image | str:
        if not self.takes_images:
            return "this model's API takes only text from tools"
        if len(image.base64) > _LARGEST_IMAGE:
            return "it is too large"
        if self._count == _MOST_IMAGES or self._size + len(image.base64) > _LARGEST_TOTAL:
            return "the conversation has no room for more images"
        outcome = _checked(image.base64)
        if isinstance(outcome, Image):
            self._count += 1
            self._size += len(image.base64)
        return outcome


def with_error_prefix(text: str, result: ToolResult) -> str:
    """For APIs whose tool messages have no error flag."""
    return f"Error: {text}" if result.is_error and not text.lower().startswith("error") else text


@functools.lru_cache(maxsize=16)
def _checked(encoded: str) -> Image | str:
    """The image, or why it can't be sent. An API refuses one whose stated type differs from its bytes."""
    from PIL.Image import DecompressionBombError, DecompressionBombWarning
    from PIL.Image import open as open_image

    try:
        data = base64.b64decode(encoded)
        with (
            warnings.catch_warnings(action="ignore", category=DecompressionBombWarning),
            open_image(io.BytesIO(data), formats=("JPEG", "PNG", "GIF", "WEBP")) as image,
        ):
            kind, (width, height) = str(image.format).lower(), image.size
    except DecompressionBombError:
        return "it has too many pixels"
    except (ValueError, OSError):
        return "it is not a JPEG, PNG, GIF or WebP"
    if max(width, height) > _LONGEST_SIDE:
        return f"it is {width} by {height} pixels"
    # Pillow calls a JPEG with several frames, as cameras write, MPO.
    return Image(media_type=f"image/{kind.replace('mpo', 'jpeg')}", base64=base64.b64encode(data).decode())
