"""What `tools` and `call` return."""

from collections.abc import Sequence
from dataclasses import dataclass

from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.tools import Tool, ToolResult
from mcp_qa_eval.results import OverallVerdict, Result, json_keys


@json_keys("format", tools="listing")
@dataclass(frozen=True)
class ToolsResult(Result):
    tools: Sequence[Tool]
    with_schemas: bool

    @property
    def listing(self) -> list[JsonObject]:
        detail = {"input_schema", "output_schema", "annotations"} if self.with_schemas else set()
        return [tool.model_dump(include={"name", "description", "read_only"} | detail) for tool in self.tools]


@json_keys("format", is_error="result.is_error", text="result.text", data="result.data")
@dataclass(frozen=True)
class CallResult(Result):
    result: ToolResult

    @property
    def verdict(self) -> OverallVerdict:
        return "fail" if self.result.is_error else "pass"
