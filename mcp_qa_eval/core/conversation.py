"""A conversation with a model, and the port through which it is held."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol

from pydantic import Field

from mcp_qa_eval.core.frozen import Frozen
from mcp_qa_eval.core.tools import Exchange, Tool, ToolCall


class Usage(Frozen):
    """Tokens, in four parts that don't overlap, and their price."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    dollars: float | None = 0.0
    """None when the price is unknown."""

    @property
    def tokens(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            input=self.input + other.input,
            output=self.output + other.output,
            cache_read=self.cache_read + other.cache_read,
            cache_write=self.cache_write + other.cache_write,
            dollars=None if self.dollars is None or other.dollars is None else self.dollars + other.dollars,
        )


Stop = Literal["end", "tools", "cut", "refused"]


@dataclass(frozen=True)
class Reply:
    text: str
    calls: tuple[ToolCall, ...] = ()
    stop: Stop = "end"
    usage: Usage = Usage.model_construct()  # noqa: RUF009 - frozen, so sharing it is safe
    state: Any = None
    """The provider's own form of this reply, thinking included, to be sent back untouched."""


class Step(Frozen):
    """One reply of the model, and the calls that it made."""

    text: str = ""
    exchanges: tuple[Exchange, ...] = ()
    usage: Usage = Field(default_factory=Usage)
    seconds: float = 0
    """Spent waiting for the model."""
    state: Any = Field(default=None, exclude=True, repr=False)


@dataclass(frozen=True)
class Conversation:
    system: str
    tools: tuple[Tool, ...]
    """The same object for every conversation with one server, so that a model may cache its conversion."""
    prompt: str
    steps: tuple[Step, ...] = ()


class Model(Protocol):
    async def reply(self, conversation: Conversation) -> Reply:
        """Raises `ModelError`, `FatalModelError` or `ContextOverflowError`."""
        ...
