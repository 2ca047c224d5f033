"""Gives each trial the server that it may use: the shared one, or a fresh one to write to."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass

from mcp_qa_eval.client import connect
from mcp_qa_eval.config.settings import ToolSettings
from mcp_qa_eval.core.endpoint import HttpEndpoint, StdioEndpoint, Target
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.tools import Toolbox


@asynccontextmanager
async def open_toolbox(
    target: Target, settings: ToolSettings, *, elicits: bool = False
) -> AsyncIterator[Toolbox]:
    """Start the target and connect to it. Nothing is refused: wrap it in `ReadOnly` for that."""
    async with (
        target.start() as endpoint,
        connect(endpoint, timeout=settings.tool_timeout, elicits=elicits) as toolbox,
    ):
        yield toolbox


@dataclass(frozen=True)
class Lender:
    target: Target
    endpoint: HttpEndpoint | StdioEndpoint
    shared: Toolbox
    settings: ToolSettings

    def lend(self, question: Question) -> AbstractAsyncContextManager[Toolbox]:
        elicits = any(call.elicitation for call in question.script)
        if (question.writes or question.skill) and self.target.throwaway:
            return open_toolbox(self.target, self.settings, elicits=elicits)
        if elicits:
            return connect(self.endpoint, timeout=self.settings.tool_timeout, elicits=True)
        return nullcontext(self.shared)

    def disturbs_others(self, question: Question) -> bool:
        return question.writes and not self.target.throwaway


@asynccontextmanager
async def open_lender(
    target: Target, endpoint: HttpEndpoint | StdioEndpoint, settings: ToolSettings, concurrency: int
) -> AsyncIterator[Lender]:
    async with connect(endpoint, timeout=settings.tool_timeout, concurrency=concurrency) as shared:
        yield Lender(target, endpoint, shared, settings)
