"""Keeps a run within its dollars."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import anyio

from mcp_qa_eval.core.errors import BudgetError
from mcp_qa_eval.core.tools import Toolbox
from mcp_qa_eval.core.trial import Agent, Conversation, Model, Reply, Task, Trial, Usage


class Budget:
    """Admits a trial only while those under way are likely to finish too, since half a trial is waste.

    The first runs alone, to learn what one costs. No request starts once the limit is reached.
    """

    def __init__(self, dollars: float | None) -> None:
        """With None, it only counts."""
        self.usage = Usage()
        self.limit = dollars
        self._spent = 0.0
        self._spent_when_last_settled = 0.0
        self._finished = 0
        self._running = 0
        self._settled = anyio.Event()

    @asynccontextmanager
    async def admission(self) -> AsyncIterator[None]:
        while not self._has_room():
            if not self._running:
                raise self._used_up()
            await self._settled.wait()
        self.check()
        self._running += 1
        try:
            yield
        finally:
            self._running -= 1
            self._finished += 1
            self._spent_when_last_settled = self._spent
            self._settled.set()
            self._settled = anyio.Event()

    def _has_room(self) -> bool:
        if self.limit is None:
            return True
        if not self._spent_when_last_settled:
            return not self._running
        typical = self._spent_when_last_settled / self._finished
        return self._spent + typical * (self._running + 1) <= self.limit

    def metered(self, model: Model) -> Model:
        return _Metered(model, self)

    def charging(self, agent: Agent) -> Agent:
        """For one that tells what it spent only when its trial ends."""
        return _Charged(agent, self)

    def check(self) -> None:
        if self.limit is None:
            return
        if self.usage.dollars is None:
            raise BudgetError(
                "--budget cannot be kept, as the model API or client reports no token counts. Drop it."
            )
        if self._spent >= self.limit:
            raise self._used_up()

    def spend(self, usage: Usage) -> None:
        self.usage += usage
        self._spent += usage.dollars or 0

    def _used_up(self) -> BudgetError:
        return BudgetError(
            f"The budget of ${self.limit:g} ran out: ${self._spent:.4f} is spent, and no more trials fit."
        )


@dataclass(frozen=True)
class _Metered:
    model: Model
    budget: Budget

    async def reply(self, conversation: Conversation) -> Reply:
        self.budget.check()
        reply = await self.model.reply(conversation)
        self.budget.spend(reply.usage)
        return reply


@dataclass(frozen=True)
class _Charged:
    agent: Agent
    budget: Budget

    async def attempt(self, task: Task, toolbox: Toolbox) -> Trial:
        trial = await self.agent.attempt(task, toolbox)
        self.budget.spend(trial.usage)
        return trial
