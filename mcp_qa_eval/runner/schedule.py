"""Works through the planned trials."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext

from mcp_qa_eval.core.concurrency import for_each
from mcp_qa_eval.core.trial import GradedTrial, TrialKey
from mcp_qa_eval.runner.attempt import Bench
from mcp_qa_eval.runner.budget import Budget


async def run_trials(
    keys: Sequence[TrialKey],
    benches: Sequence[Bench],
    record: Callable[[GradedTrial], None],
    *,
    concurrency: int,
    budget: Budget | None,
) -> None:
    """Raises an `OutageError` when going on is pointless: a fatal model error, the budget, a full disk."""

    async def run_one(key: TrialKey) -> None:
        async with budget.admission() if budget else nullcontext():
            record(await benches[key.variant].attempt(key))

    def runs_alone(key: TrialKey) -> bool:
        bench = benches[key.variant]
        return bench.lender.disturbs_others(bench.header.questions[key.question])

    # Writes to a shared server come last, so that they can't spoil the answers to the reads.
    await for_each((key for key in keys if not runs_alone(key)), run_one, concurrency)
    await for_each(filter(runs_alone, keys), run_one, 1)
