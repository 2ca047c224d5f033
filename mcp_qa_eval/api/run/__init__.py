"""The main job: start the target, have a model answer, grade, and sum up."""

import logging
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Protocol

import anyio

from mcp_qa_eval.agent.defences import Approver
from mcp_qa_eval.analysis import Summary, summarise
from mcp_qa_eval.api.run.logbook import Logbook
from mcp_qa_eval.api.run.plan import Plan, make_plan
from mcp_qa_eval.api.run.stage import Stage, header_for, set_stage
from mcp_qa_eval.core.conversation import Model
from mcp_qa_eval.core.errors import EvalError, OutageError, ServerError
from mcp_qa_eval.core.run import Header, Run
from mcp_qa_eval.core.settings import Settings
from mcp_qa_eval.core.trial import GradedTrial
from mcp_qa_eval.proofs import pin
from mcp_qa_eval.runlog import load_run
from mcp_qa_eval.runner import Bench, Budget, Recordings, open_toolbox, run_trials

log = logging.getLogger(__name__)

_HOW_TO_GO_ON = "The finished trials are kept. To go on, add: --resume %s"


class Progress(Protocol):
    def begin(self, header: Header, trials: int) -> None: ...

    def advance(self, graded: GradedTrial) -> None: ...


class NotPinnedError(OutageError):
    """The run was measured, and only its evidence could not be kept."""

    def __init__(self, cause: EvalError, summary: Summary) -> None:
        super().__init__(f"Cannot pin. {cause} The trials are kept. Add: --resume {summary.run.path}")
        self.status = cause.status
        self.summary = summary


async def run_files(
    names: Sequence[str | Path],
    settings: Settings,
    *,
    progress: Progress | None = None,
    ask_user: Approver | None = None,
) -> Summary:
    """Raises `SetupError` before anything is spent, or `NotPinnedError`. An outage gives a summary."""
    plan = make_plan(names, settings)
    logbook = Logbook(settings)
    async with AsyncExitStack() as stack:
        try:
            stage = await stack.enter_async_context(set_stage(plan))
        except ServerError as error:
            summary = summarise(logbook.never_started(header_for(plan, {}), str(error)))
            if settings.pin and summary.verdict != "incomplete":  # Resumed, with only the pinning left.
                raise NotPinnedError(error, summary) from error
            return summary
        await _measure(plan, stage, logbook, progress, ask_user)
    run = load_run(logbook.path)
    if settings.pin:
        try:
            await _pin(plan, run)
        except EvalError as error:
            raise NotPinnedError(error, summarise(run)) from error
        except anyio.get_cancelled_exc_class():
            log.warning(_HOW_TO_GO_ON, run.path)
            raise
    return summarise(run)


async def _measure(
    plan: Plan, stage: Stage, logbook: Logbook, progress: Progress | None, ask_user: Approver | None
) -> None:
    settings, header = plan.settings, stage.header
    keys = logbook.still_to_do(header)
    budget = Budget(settings.budget) if settings.budget and plan.paid_models else None

    def model(name: str | None) -> Model | None:
        return None if name is None else budget.metered(stage.models[name]) if budget else stage.models[name]

    with logbook.open(header) as writer:
        recordings = Recordings(logbook.replayed, header) if logbook.replayed else None
        judge = model(header.conditions.judge)
        benches = [
            Bench(
                header,
                variant,
                stage.lenders[variant.target],
                model(variant.model),
                judge,
                recordings,
                ask_user,
            )
            for variant in header.variants
        ]

        def record(graded: GradedTrial) -> None:
            writer.append(graded)
            if progress:
                progress.advance(graded)

        if progress:
            progress.begin(header, len(keys))
        try:
            await run_trials(keys, benches, record, concurrency=settings.concurrency, budget=budget)
        except OutageError as error:
            if not writer.stop(str(error)):
                log.error("%s", error)
        except anyio.get_cancelled_exc_class():
            writer.stop("It was interrupted.")
            log.warning(_HOW_TO_GO_ON, writer.path)
            raise


async def _pin(plan: Plan, run: Run) -> None:
    [target] = plan.targets
    passed = {graded.key.question: graded.trial for graded in run.trials() if graded.outcome == "pass"}
    for file in plan.files:
        evidence = [
            (question, trial)
            for position, trial in passed.items()
            if (question := plan.questions[position]).file == file.name
            and question.expected is not None
            and not question.writes
        ]
        if not evidence:
            log.warning("No question of %s passed, so there is nothing to pin.", file.name)
            continue
        await pin(file, evidence, lambda: open_toolbox(target, plan.settings), throwaway=target.throwaway)
