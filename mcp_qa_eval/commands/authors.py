"""Starts the agent that writes for `prove`, `draft` and `improve`, and the servers that check its proofs."""

import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

import anyio

from mcp_qa_eval.agents.loop import ToolLoop
from mcp_qa_eval.agents.outside import OutsideAgent
from mcp_qa_eval.agents.programs.base import Choice, Program
from mcp_qa_eval.authoring.author import Author
from mcp_qa_eval.authoring.proofs import ProofChecker
from mcp_qa_eval.client import connect
from mcp_qa_eval.client.outages import WorkingReads
from mcp_qa_eval.commands.agents import (
    ADD_A_MODEL,
    check_programs,
    make_programs,
    models_for,
    named_agents,
    with_concurrency,
)
from mcp_qa_eval.config.settings import Settings
from mcp_qa_eval.core.endpoint import Target
from mcp_qa_eval.core.errors import ServerError, SetupError, SignedOutError
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.models.api_model import open_models, require_price
from mcp_qa_eval.models.routes import has_credentials
from mcp_qa_eval.proofs.replaying import SECONDS_APART
from mcp_qa_eval.results.questions import Cost
from mcp_qa_eval.runner.budget import Budget
from mcp_qa_eval.runner.servers import ServerPool

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AuthorPlan:
    settings: Settings
    model: str | None
    programs: Mapping[str, Program]
    """Of the outside agent, if it is one."""

    @asynccontextmanager
    async def open(self, budget: Budget) -> AsyncIterator[Author]:
        settings = self.settings
        if not self.programs:
            assert self.model, "our own loop has a default"
            async with open_models([self.model], settings) as models:
                loop = ToolLoop(budget.metered(models[self.model]))
                yield Author(self.model, loop, budget, settings.max_steps, settings.max_result_chars)
            return
        from mcp_qa_eval.agents.proxy import open_proxy

        await check_programs(self.programs)
        [(name, program)] = self.programs.items()
        async with open_proxy() as proxy:
            agent = OutsideAgent(program, Choice(self.model, settings.effort, settings.agent_timeout), proxy)
            yield Author(
                "your agent" if name == "command" else name, budget.charging(agent), budget, None, None
            )


def plan_author(settings: Settings, target: Target) -> AuthorPlan:
    """Raises `SetupError`. Nothing is started."""
    agents = named_agents(settings)
    if settings.no_model:
        raise SetupError("This command needs a model, and no_model is set. Remove that setting.")
    if not (agents or settings.model or has_credentials(settings)):
        raise SetupError(f"This command needs a model, and there are no model credentials. {ADD_A_MODEL}.")
    (agent, model), *others = [
        (each, name) for each in agents or ["builtin"] for name in models_for(each, settings)
    ]
    if others:
        raise SetupError("Only `run` takes several agents or models. Give one.")
    programs = make_programs([agent], settings, [target])
    if settings.budget and model and not programs:
        require_price(model, settings)
    return AuthorPlan(with_concurrency(settings, programs), model, programs)


@asynccontextmanager
async def open_with_checker(
    plan: AuthorPlan, target: Target, budget: Budget
) -> AsyncIterator[tuple[Author, ProofChecker]]:
    try:
        async with plan.open(budget) as author, _open_checker(target, plan.settings) as checker:
            yield author, checker
    except SignedOutError as error:
        if budget.usage.tokens:  # It was signed in at first, so this is an outage.
            raise
        raise SetupError(str(error)) from None


@asynccontextmanager
async def _open_checker(target: Target, settings: Settings) -> AsyncIterator[ProofChecker]:
    async with AsyncExitStack() as stack:
        endpoint = await stack.enter_async_context(target.start())
        connected = await stack.enter_async_context(connect(endpoint, timeout=settings.tool_timeout))
        if not any(tool.read_only for tool in connected.server.tools):
            names = shorten(", ".join(tool.name for tool in connected.server.tools), 400) or "none"
            raise SetupError(
                "No tool is marked readOnlyHint: true, and a proof calls only reads. Mark those that only "
                f"read, or name them, as in --reads 'get_*'. The tools are: {names}"
            )
        pool = ServerPool(target, endpoint, connected, settings, None, WorkingReads())
        await anyio.sleep(SECONDS_APART)  # So that data which is seeded by the clock differs.
        try:
            second = await stack.enter_async_context(pool.another())
        except ServerError as error:
            log.warning("A second start failed, so each proof is run twice on the first: %s", error.cause)
            second = pool.shared
        yield ProofChecker(pool.shared, second)


def cost_of(budget: Budget) -> Cost:
    return Cost.total([budget.usage])
