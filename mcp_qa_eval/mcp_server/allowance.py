"""One budget for all of a server's runs."""

from collections.abc import Sequence
from pathlib import Path

import anyio

from mcp_qa_eval.analysis import Summary
from mcp_qa_eval.api.run import run_files
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.run import Header
from mcp_qa_eval.core.settings import DEFAULT_MODEL, Settings
from mcp_qa_eval.core.trial import GradedTrial


class _Meter:
    def __init__(self) -> None:
        self.unfinished = 0
        self.dollars = 0.0

    def begin(self, header: Header, trials: int) -> None:
        self.unfinished = trials

    def advance(self, graded: GradedTrial) -> None:
        self.unfinished -= 1
        usages = (graded.trial.usage, *(verdict.usage for verdict in graded.verdicts))
        self.dollars += sum(usage.dollars or 0 for usage in usages if usage)


class Allowance:
    """Paid runs take turns, and each may spend what the others left."""

    def __init__(self, dollars: float) -> None:
        self.left = self._given = dollars
        self._turn = anyio.Lock()

    async def run(self, files: Sequence[Path], settings: Settings) -> Summary:
        async with self._turn:
            if self.left <= 0:
                raise SetupError(
                    f"The budget of ${self._given:g} is used up. Pass no_model to answer by the proofs, "
                    "or ask the user to restart this server with a new --budget."
                )
            grant, meter = min(self.left, settings.budget or self.left), _Meter()
            # Naming the model makes missing credentials an error, not a run without it.
            paid = settings.but(budget=grant, model=settings.model or (DEFAULT_MODEL,))
            try:
                return await run_files(files, paid, progress=meter)
            finally:
                # What a trial that was cut short had spent is not known, so the worst is assumed.
                cost = max(meter.dollars, grant if meter.unfinished else 0)
                self.left = max(self.left - cost, 0)
