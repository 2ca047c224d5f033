"""What a later run or server is held against: each question's results and effort, and the tools."""

import json
from typing import Any, Self

from pydantic import Field

from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.secrets import redact_data
from mcp_qa_eval.core.tools import Server
from mcp_qa_eval.core.trial import ListSizes
from mcp_qa_eval.core.validation import Frozen


class Spread(Frozen):
    mean: float = Field(ge=0, le=1e12)
    sd: float = Field(default=0, ge=0, le=1e12)


class Tally(Frozen):
    """One question. Its calls and tokens are those of its passing trials."""

    identity: str
    file: str
    id: str
    passed: int
    failed: int
    calls: Spread | None = None
    tokens: Spread | None = None


class ToolContract(Frozen):
    description: str = ""
    annotations: JsonObject | None = None
    input_schema: JsonObject
    output_schema: JsonObject | None = None


class Contract(Frozen):
    """What a server offers its callers, in an order that does not depend on the server's."""

    instructions: str | None = None
    tools: dict[str, ToolContract]

    @classmethod
    def of(cls, server: Server, *, whole: bool = False) -> Self:
        """Unless `whole`, without our own tools, or the wording of output schemas, which is most of them."""
        tools = {
            tool.name: {part: getattr(tool, part) for part in ToolContract.model_fields}
            | ({} if whole else {"output_schema": _unworded(tool.output_schema)})
            for tool in (server.tools if whole else server.own_tools)
        }
        return cls.model_validate(_sorted(redact_data({"instructions": server.instructions, "tools": tools})))


def _unworded(value: Any) -> Any:
    if isinstance(value, dict):
        # A field may be called "title" too, but its value is then a schema.
        return {
            key: _unworded(item)
            for key, item in value.items()
            if not (key in ("description", "title") and isinstance(item, str))
        }
    return [_unworded(item) for item in value] if isinstance(value, list) else value


def _sorted(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _sorted(value[name], name) for name in sorted(value)}
    if not isinstance(value, list):
        return value
    items = [_sorted(item) for item in value]
    return sorted(items, key=json.dumps) if key in ("required", "enum") else items


class Baseline(Frozen):
    """`tools --save-baseline` gives only the contract, and format 1 only the questions' passes."""

    format: int = 1
    model: str = ""
    agent: str = "builtin"
    target: str = ""
    questions: tuple[Tally, ...] = ()
    sizes: ListSizes = {}
    contract: Contract | None = None
