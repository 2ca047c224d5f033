"""Gives each trial the server that it may use: the shared one, or a fresh one to write to."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from mcp_qa_eval.client import connect
from mcp_qa_eval.client.outages import OutageGuard, WorkingReads
from mcp_qa_eval.client.overlay import Overlay, described
from mcp_qa_eval.config.settings import ToolSettings
from mcp_qa_eval.core.endpoint import HttpEndpoint, StdioEndpoint, Target
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.tools import Toolbox


@asynccontextmanager
async def open_toolbox(
    target: Target, settings: ToolSettings, *, elicits: bool = False, working: WorkingReads | None = None
) -> AsyncIterator[Toolbox]:
    """Start the target and connect to it. Nothing is refused: wrap it in `ReadOnly` for that."""
    async with (
        target.start() as endpoint,
        connect(endpoint, timeout=settings.tool_timeout, elicits=elicits) as toolbox,
    ):
        yield OutageGuard(toolbox, endpoint.outages, working)


class ServerPool:
    """The servers of one target. Every toolbox that it hands out shows the overlay's descriptions."""

    def __init__(
        self,
        target: Target,
        endpoint: HttpEndpoint | StdioEndpoint,
        connected: Toolbox,
        settings: ToolSettings,
        overlay: Overlay | None,
        working: WorkingReads,
    ) -> None:
        self.shared = described(OutageGuard(connected, endpoint.outages, working), overlay)
        self._working = working
        self.target = target
        self._endpoint = endpoint
        self._settings = settings
        self._overlay = overlay

    @asynccontextmanager
    async def acquire(self, question: Question) -> AsyncIterator[Toolbox]:
        elicits = any(call.elicitation for call in question.script)
        if (question.writes or question.skill) and self.target.throwaway:
            async with open_toolbox(self.target, self._settings, elicits=elicits) as toolbox:
                yield described(toolbox, self._overlay)
        elif elicits:
            async with connect(self._endpoint, timeout=self._settings.tool_timeout, elicits=True) as toolbox:
                yield described(OutageGuard(toolbox, self._endpoint.outages, self._working), self._overlay)
        else:
            yield self.shared

    @asynccontextmanager
    async def another(self) -> AsyncIterator[Toolbox]:
        """A second start beside the shared one, where two can't get in each other's way."""
        if self.target.throwaway or isinstance(self._endpoint, StdioEndpoint):
            async with open_toolbox(self.target, self._settings) as toolbox:
                yield described(toolbox, self._overlay)
        else:
            yield self.shared

    def must_run_alone(self, question: Question) -> bool:
        return question.writes and not self.target.throwaway
