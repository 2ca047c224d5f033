"""A proof: calls and expressions that derive a pinned answer from the live server."""

from typing import Annotated, Literal

from pydantic import Field

from mcp_qa_eval.core.frozen import Frozen, JsonObject
from mcp_qa_eval.core.tools import Exchange


class Paging(Frozen):
    cursor: str
    """The argument that takes the cursor."""
    next: str
    """An expression over one page, for the cursor of the next."""


class Call(Frozen):
    kind: Literal["call"] = "call"
    line: int = 0
    tool: str
    name: str | None = None
    """What later expressions call the result."""
    arguments: JsonObject = {}
    computed: dict[str, str] = {}
    """Arguments whose values are expressions."""
    each: str | None = None
    """An expression for a list: the call is made once for each `item`, and the result is a list."""
    paging: Paging | None = None
    """Every page is fetched, and the pages' lists are joined."""


class Let(Frozen):
    kind: Literal["let"] = "let"
    line: int = 0
    name: str
    expression: str


class Assume(Frozen):
    kind: Literal["assume"] = "assume"
    line: int = 0
    expression: str
    premise: str | None = None
    """The assumption in words."""


class Proof(Frozen):
    steps: tuple[Annotated[Call | Let | Assume, Field(discriminator="kind")], ...]
    derive: str
    line: int = 0
    """Of `derive`."""

    @property
    def tools(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(step.tool for step in self.steps if isinstance(step, Call)))


class Derivation(Frozen):
    """What running a proof gave: a value, a broken premise or an error."""

    value: str | None = None
    broken_premise: str | None = None
    error: str | None = None
    exchanges: tuple[Exchange, ...] = ()


class Verification(Frozen):
    """Whether one pinned answer is still true."""

    status: Literal["holds", "stale", "unproven", "error"]
    by: Literal["proof", "lock"] | None = None
    derived: str | None = None
    reason: str = ""
    changed: bool = False
    """A lock's evidence differs from what the server now returns."""
    exchanges: tuple[Exchange, ...] = ()
    """The calls behind any status but `holds`."""
