"""An agent that writes for us, and the tools through which it hands its work in."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from mcp_qa_eval.client.wrappers import Capped, ReadOnly, Wrapper
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.tools import Server, Tool, Toolbox, ToolCall, ToolResult
from mcp_qa_eval.core.trial import Agent, Task, Trial
from mcp_qa_eval.core.variables import without_secrets
from mcp_qa_eval.runner.budget import Budget

STOP = "You have finished. Make no more calls."


class RejectedError(SetupError):
    """What an agent handed in goes back to it, with this reason."""


@dataclass(frozen=True)
class OwnTool:
    name: str
    description: str
    arguments: dict[str, JsonObject]
    handle: Callable[[JsonObject], Awaitable[str]]
    """A `SetupError` that it raises is the call's error."""

    @property
    def listing(self) -> Tool:
        required = [name for name, schema in self.arguments.items() if "default" not in schema]
        schema = {"type": "object", "properties": self.arguments, "required": required}
        # Not marked as a read here, so that the calls of one reply are handled in their order.
        return Tool(
            name=self.name,
            description=self.description,
            input_schema=schema,
            annotations={"readOnlyHint": True},
            synthetic=True,
        )


def text_argument(arguments: JsonObject, name: str) -> str:
    if not isinstance(text := arguments.get(name), str) or not text.strip():
        raise RejectedError(f"Give `{name}`, as text.")
    return text.strip()


class _WithOwnTools(Wrapper):
    def __init__(self, inner: Toolbox, tools: Sequence[OwnTool]) -> None:
        super().__init__(inner)
        self._tools = {tool.name: tool for tool in tools}

    @property
    def server(self) -> Server:
        server = self.inner.server
        theirs = (tool for tool in server.tools if tool.name not in self._tools)
        return server.but(tools=(*theirs, *(tool.listing for tool in self._tools.values())))

    async def call(self, call: ToolCall) -> ToolResult:
        if not (tool := self._tools.get(call.name)):
            return await self.inner.call(call)
        try:
            return ToolResult(text=await tool.handle(call.arguments))
        except SetupError as error:
            return ToolResult(text=str(error), is_error=True)


class OnlyReads(Wrapper):
    """Lists no other tool."""

    @property
    def server(self) -> Server:
        server = self.inner.server
        return server.but(tools=tuple(tool for tool in server.tools if tool.read_only))


@dataclass(frozen=True)
class Author:
    name: str
    agent: Agent
    budget: Budget
    max_steps: int | None
    """None for an outside agent, as is the limit on a result."""
    max_result_chars: int | None

    async def attempt(
        self,
        system: str,
        prompt: str,
        server: Toolbox,
        tools: Sequence[OwnTool] = (),
        *,
        is_done: Callable[[], bool] = lambda: False,
        more_steps: int = 0,
    ) -> Trial:
        """One conversation, in which only reads are run. Raises `FatalModelError` or `BudgetError`."""
        self.budget.check()
        toolbox = ReadOnly(Capped(server, self.max_result_chars) if self.max_result_chars else server)
        task = Task(prompt, system, self.max_steps and self.max_steps + more_steps, is_done)
        return await self.agent.attempt(task, _WithOwnTools(toolbox, tools))


def about_variables(server: Server) -> str:
    """To end a prompt with."""
    values = ", ".join(
        f"{{{{{name}}}}} = {json.dumps(text, ensure_ascii=False)}"
        for name, text in without_secrets(server.variables).items()
    )
    return (
        f"\n\nThese values differ from one user or start to the next: {values}. Send the value in your own "
        "calls. In what you submit, write the name with its braces. It works in a question and in a proof's "
        "JSON arguments, but not in an expression."
    ) * bool(values)
