"""Turn plain functions over a server's state into an MCP server."""

import inspect
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from pydantic import TypeAdapter, ValidationError

from mcp_qa_eval.demo import ToolError
from mcp_qa_eval.demo.arguments import Arguments, arguments_model, compact, explain, quoted, suggestion

State = TypeVar("State")
Function = TypeVar("Function", bound=Callable[..., Any])

# From this revision on, a server asks by returning the question, and the client repeats the call.
ASKS_BY_RESULT = "2026-07-28"
KEY = "approval"
NO_FIELDS = {"type": "object", "properties": {}}

Item = TypeVar("Item")


def _hints(*, reads: bool = False, destroys: bool = False, repeatable: bool = True) -> types.ToolAnnotations:
    return types.ToolAnnotations(
        read_only_hint=reads, destructive_hint=destroys, idempotent_hint=repeatable, open_world_hint=False
    )


READS = _hints(reads=True)
ADDS = _hints(repeatable=False)
ADDS_ONCE = _hints()
DESTROYS = _hints(destroys=True)


@dataclass
class _Tool:
    function: Callable[..., Any]
    arguments: type[Arguments]
    hints: types.ToolAnnotations
    confirm: Callable[..., str] | None

    @cached_property
    def listing(self) -> types.Tool:
        result = inspect.signature(self.function).return_annotation
        return types.Tool(
            name=self.function.__name__,
            description=" ".join((self.function.__doc__ or "").split()),
            input_schema=compact(self.arguments.model_json_schema()),
            output_schema=compact(TypeAdapter(result).json_schema()),
            annotations=self.hints,
        )

    def parse(self, given: dict[str, Any]) -> dict[str, Any]:
        try:
            return dict(self.arguments.model_validate(given))
        except ValidationError as error:
            problems = explain(error, self.listing.input_schema)
            raise ToolError(f"{problems} Correct that and call {self.listing.name} again.") from error


class ToolSet(Generic[State]):
    """Each function takes the state, then the tool's arguments. Its docstring is the tool's description.

    The functions are synchronous, so concurrent calls never interleave.
    """

    def __init__(self, arguments: type[Arguments] = Arguments) -> None:
        self._arguments = arguments
        self._tools: dict[str, _Tool] = {}

    def add(
        self, hints: types.ToolAnnotations, *, confirm: Callable[..., str] | None = None
    ) -> Callable[[Function], Function]:
        """`confirm` takes the same parameters, and words the question that the user must approve first."""

        def register(function: Function) -> Function:
            arguments = arguments_model(function, self._arguments)
            self._tools[function.__name__] = _Tool(function, arguments, hints, confirm)
            return function

        return register

    def __add__(self, other: "ToolSet[State]") -> "ToolSet[State]":
        both: ToolSet[State] = ToolSet(self._arguments)
        both._tools = self._tools | other._tools
        return both

    def server(self, name: str, state: State, *, instructions: str) -> Server:
        async def list_tools(*_: object) -> types.ListToolsResult:
            return types.ListToolsResult(tools=[tool.listing for tool in self._tools.values()])

        async def call_tool(
            context: ServerRequestContext[Any], call: types.CallToolRequestParams
        ) -> types.CallToolResult | types.InputRequiredResult:
            tool = self._find(call.name)
            try:
                arguments = tool.parse(call.arguments or {})
                if tool.confirm:
                    pending = await ask_approval(context, call, tool.confirm(state, **arguments))
                    if pending:
                        return pending
                result = tool.function(state, **arguments)
            except ToolError as error:
                return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
            text = json.dumps(result, ensure_ascii=False, separators=(",", ":"))
            return types.CallToolResult(content=[types.TextContent(text=text)], structured_content=result)

        return Server(
            name, version="1", instructions=instructions, on_list_tools=list_tools, on_call_tool=call_tool
        )

    def _find(self, name: str) -> _Tool:
        if name not in self._tools:
            hint = suggestion(name, self._tools) or f" The tools are: {', '.join(self._tools)}."
            raise MCPError(types.INVALID_PARAMS, f"Unknown tool {quoted(name)}.{hint}")
        return self._tools[name]


async def ask_approval(
    context: ServerRequestContext[Any], call: types.CallToolRequestParams, question: str
) -> types.InputRequiredResult | None:
    """Return a result to send while the question is open, or None when the call may go ahead."""
    if not _shows_forms(context.session.client_capabilities):
        return None
    answer: object
    if context.protocol_version < ASKS_BY_RESULT:
        answer = await context.session.elicit_form(question, NO_FIELDS, context.request_id)
    elif (answer := (call.input_responses or {}).get(KEY)) is None:
        form = types.ElicitRequestFormParams(message=question, requested_schema=NO_FIELDS)
        return types.InputRequiredResult(input_requests={KEY: types.ElicitRequest(params=form)})
    if isinstance(answer, types.ElicitResult) and answer.action == "accept":
        return None
    raise ToolError(
        f"The user declined, so nothing was deleted. The question was: {question} "
        f"Call {call.name} again only if the user asks."
    )


def _shows_forms(capabilities: types.ClientCapabilities | None) -> bool:
    offer = capabilities.elicitation if capabilities else None
    return offer is not None and (offer.form is not None or offer.url is None)


def page(
    items: Sequence[Item], size: int, token: str, *, argument: str, tool: str = "this tool"
) -> tuple[list[Item], str]:
    """One page, and the token of the next: empty after the last."""
    found = re.fullmatch(r"after-([0-9]{1,9})", token or "after-0")
    if not found:
        raise ToolError(
            f"{argument} {quoted(token)} did not come from this server. "
            f"Call {tool} without it for the first page, then pass the one that each page returns."
        )
    start = int(found[1])
    end = start + size
    return list(items[start:end]), f"after-{end}" if end < len(items) else ""
