"""A server's tools, and the Toolbox through which they are called."""

import json
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import chain
from typing import Any, Literal, Protocol

from pydantic import Field, model_serializer, model_validator

from mcp_qa_eval.core.errors import ServerError
from mcp_qa_eval.core.json_values import JsonObject, nests_too_deep, properties
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.validation import Frozen

STRUCTURED_LABEL = "\n[structuredContent] "
"""In a result's text, it stands before the structured content that the server's own text leaves out."""


class Tool(Frozen):
    name: str
    description: str = ""
    input_schema: JsonObject
    output_schema: JsonObject | None = None
    annotations: JsonObject | None = None
    """As the server sent them, with the protocol's spelling."""
    read_only: bool = False
    """By its hint or by the target's config. Only such a tool is ever retried, replayed or probed."""
    synthetic: bool = False
    """Ours rather than the server's, as are the tools that list and read its resources."""
    for_clients: JsonObject = Field(default={}, exclude=True)
    """Its title, icons and `_meta`, which only the proxy hands on."""


class Defect(Frozen):
    """Something that had to be repaired or left out to read a tool list. A log stores it as its text."""

    fault: str
    tool: str | None = None
    kind: Literal["listing", "duplicate", "schema"] = "listing"

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        return {"fault": value} if isinstance(value, str) else value

    @model_serializer
    def __str__(self) -> str:
        return f"{self.tool}: {self.fault}" if self.tool else self.fault


class Server(Frozen):
    """What a server says of itself."""

    name: str | None = None
    version: str | None = None
    protocol: str | None = None
    instructions: str | None = None
    tools: tuple[Tool, ...] = ()
    defects: tuple[Defect, ...] = ()
    hidden_tools: tuple[Tool, ...] = Field(default=(), exclude=True)
    """Not offered to a model: those for an app's own use, and those that the target leaves out."""
    variables: dict[str, str] = Field(default={}, exclude=True)
    """What each `{{NAME}}` stands for at this start."""

    @property
    def own_tools(self) -> list[Tool]:
        return [tool for tool in self.tools if not tool.synthetic]

    def tool(self, name: str) -> Tool | None:
        return next((tool for tool in chain(self.tools, self.hidden_tools) if tool.name == name), None)

    def lacks(self, name: str) -> bool:
        """False where its tools are not known."""
        return bool(self.tools) and self.tool(name) is None

    def arguments_of(self, name: str) -> dict[str, JsonObject]:
        """The schema of each that the tool declares. None, of a tool that it lacks."""
        return properties(tool.input_schema) if (tool := self.tool(name)) else {}

    def named_in(self, text: str) -> list[str]:
        """The tools that it names. One such as `search` is a word too, and counts only where it is marked."""

        def is_named(name: str) -> bool:
            after = r"(?![\w-])" if re.search(r"[_./-]|[a-z][A-Z]", name) else r"(?:[`\"(]| tool\b)"
            return re.search(rf"(?<![\w-]){re.escape(name)}{after}", text) is not None

        return [tool.name for tool in self.tools if is_named(tool.name)]


class Elicitation(Frozen):
    """What to say if the server asks the user something during a call."""

    action: Literal["accept", "decline", "cancel"]
    content: JsonObject | None = None


class ToolCall(Frozen):
    name: str
    """The server's name for the tool, whatever a model API had to call it."""
    arguments: JsonObject = {}
    id: str = ""
    malformed: str | None = None
    """What the model wrote for arguments, when that was not a JSON object."""
    elicitation: Elicitation | None = None
    expected_error: str | None = None
    """A script expects it to fail with these words, so such a failure is no outage."""


class Image(Frozen):
    media_type: str
    base64: str


class ToolResult(Frozen):
    """What came back. A tool's own error is a result; an outage is a `ServerError`."""

    text: str
    """All that a model is told, structured-only results and descriptions of audio included."""
    structured: Any = None
    images: tuple[Image, ...] = ()
    is_error: bool = False
    """The server said so, or we did. See `failed`."""
    error_text: bool = False
    """Its text as a whole is an error, though it is not marked as one."""
    retries: int = 0
    """How often the call had failed, and was made again, before it gave this."""
    binary_only: bool = False
    """It holds only images or other binary data, which `text` describes."""
    error_code: int | None = None
    """Set when the error came as a JSON-RPC error rather than as a tool result."""
    refused: bool = False
    """We did not send the call: the read-only rule or a defence stopped it."""
    elicited: bool = False
    """The server asked the user something during the call."""
    cut_characters: int = 0
    """How much of an oversized `text` was left out."""
    cut_text: str = ""
    """The start of what was left out, which the model never saw, as evidence for blame."""
    lost_to_client: Literal["text", "size"] | None = None
    """A client is known to drop its text for its structured content, or to cut a result of its size."""
    raw: JsonObject | None = Field(default=None, exclude=True, repr=False)
    """As the server sent it, for the proxy, and not yet redacted. Whoever changes `text` must drop it."""

    @property
    def failed(self) -> bool:
        return self.is_error or self.error_text

    @property
    def data(self) -> Any:
        """The result as data: its structured content, or its text read as JSON, or its text."""
        if self.structured is not None:
            return self.structured
        try:
            data = json.loads(self.text)
        except (ValueError, RecursionError):
            return self.text
        return self.text if nests_too_deep(data) else data


class Exchange(Frozen):
    call: ToolCall
    result: ToolResult
    seconds: float = 0

    @property
    def sent(self) -> bool:
        """The call reached the server: we did not refuse it, and its arguments were JSON."""
        return not self.result.refused and self.call.malformed is None

    @property
    def succeeded(self) -> bool:
        return self.sent and not self.result.failed


class ToolOutageError(ServerError):
    """The server answered a call, and said that what stands behind it is down."""

    def __init__(self, message: str, exchange: Exchange) -> None:
        super().__init__(message)
        self.exchange = exchange


class Toolbox(Protocol):
    @property
    def server(self) -> Server:
        """A call may add to its tools."""
        ...

    async def call(self, call: ToolCall) -> ToolResult:
        """Raises `ServerError` when the server gave no answer."""
        ...


def matches_any(name: str, globs: Sequence[str]) -> bool:
    return any(name == glob or fnmatchcase(name, glob) for glob in globs)


def call_text(call: ToolCall, width: int | None = None) -> str:
    """For a person to read. `width` limits the arguments."""
    arguments = json.dumps(call.arguments, ensure_ascii=False) if call.malformed is None else call.malformed
    return f"{call.name} {shorten(arguments, width) if width else arguments}"
