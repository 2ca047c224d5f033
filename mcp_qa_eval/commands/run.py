"""The main job: start the target, have a model answer, grade, and sum up."""

import importlib
import logging
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Protocol

import anyio

from mcp_qa_eval.agents.defences import Approver
from mcp_qa_eval.agents.outside import OutsideAgent
from mcp_qa_eval.agents.programs.base import Choice
from mcp_qa_eval.analysis.gates import pending_confirmations
from mcp_qa_eval.analysis.summary import summarise
from mcp_qa_eval.analysis.variants import variant_results
from mcp_qa_eval.client import connect
from mcp_qa_eval.commands.agents import check_programs
from mcp_qa_eval.commands.gating import earlier_sizes
from mcp_qa_eval.commands.plan import Plan, plan_run
from mcp_qa_eval.commands.preflight import check_tools, with_checked_judge
from mcp_qa_eval.commands.validate import read_files
from mcp_qa_eval.commands.verify import verify_each, working_reads
from mcp_qa_eval.config.settings import Settings
from mcp_qa_eval.core.endpoint import Target
from mcp_qa_eval.core.errors import EvalError, OutageError, ServerError, SetupError, SignedOutError
from mcp_qa_eval.core.run import Header, Run, Variant
from mcp_qa_eval.core.text import count
from mcp_qa_eval.core.tools import Server, Toolbox, ToolCall
from mcp_qa_eval.core.trial import Agent, GradedTrial, ListSizes, TrialKey, Verification
from mcp_qa_eval.core.variables import without_secrets
from mcp_qa_eval.models.api_model import open_models, preload
from mcp_qa_eval.proofs.pinning import pin
from mcp_qa_eval.proofs.sizes import sizes_in
from mcp_qa_eval.results.run import RunResult
from mcp_qa_eval.runlog.identity import pending_trials
from mcp_qa_eval.runlog.storage import LogWriter, load_run
from mcp_qa_eval.runner.budget import Budget
from mcp_qa_eval.runner.servers import ServerPool, open_toolbox
from mcp_qa_eval.runner.trials import Runner

log = logging.getLogger(__name__)


class Progress(Protocol):
    def begin(self, header: Header, trials: int) -> None: ...

    def advance(self, graded: GradedTrial) -> None: ...


async def run_files(
    names: Sequence[str | Path],
    settings: Settings,
    *,
    progress: Progress | None = None,
    ask_user: Approver | None = None,
) -> RunResult:
    """Raises `SetupError` before anything is spent. An outage is in the result."""
    return await run_plan(plan_run(read_files(names), settings), progress=progress, ask_user=ask_user)


async def run_plan(
    plan: Plan,
    *,
    progress: Progress | None = None,
    ask_user: Approver | None = None,
    budget: Budget | None = None,
) -> RunResult:
    """`budget` is for a command that spends on more than this run."""
    await check_programs(plan.programs)
    async with AsyncExitStack() as stack:
        try:
            runner = await stack.enter_async_context(_start(plan, ask_user))
        except ServerError as error:
            return _never_started(plan, error)
        if not budget and plan.settings.budget and (runner.models or runner.outside):
            budget = Budget(plan.settings.budget)
        await _measure(plan, runner, progress, budget)
    run = load_run(plan.log)
    if plan.settings.pin:
        try:
            await _pin(plan, run)
        except EvalError as error:
            return _not_pinned(summarise(run), error)
        except anyio.get_cancelled_exc_class():
            _say_how_to_go_on(plan)
            raise
    return summarise(run)


@asynccontextmanager
async def _start(plan: Plan, ask_user: Approver | None) -> AsyncIterator[Runner]:
    """Start the targets, connect, and verify the pinned answers."""
    settings = plan.settings
    async with AsyncExitStack() as stack:
        # The SDKs take seconds to import, and a container takes seconds to start: do both at once.
        imported = stack.enter_context(ThreadPoolExecutor(1)).submit(_import_sdks, plan.paid_models)
        endpoints = [await stack.enter_async_context(target.start()) for target in plan.targets]
        await anyio.to_thread.run_sync(imported.result)
        models = await stack.enter_async_context(open_models(plan.paid_models, settings))
        pools: dict[str, ServerPool] = {}
        verified: dict[str, dict[int, Verification]] = {}
        for target, endpoint in zip(plan.targets, endpoints, strict=True):
            toolbox = await stack.enter_async_context(
                connect(endpoint, timeout=settings.tool_timeout, concurrency=settings.concurrency)
            )
            check_tools(plan, toolbox)
            working = working_reads(plan.locks, target, _calls_that_worked(plan, target))
            pools[target.name] = pool = ServerPool(target, endpoint, toolbox, settings, plan.overlay, working)
            verified[target.name] = await _verify(plan, pool.shared, target, [*verified.values()])
        variants = tuple(
            _as_started(_as_installed(each, plan), pools[each.target].shared.server, verified[each.target])
            for each in plan.header.variants
        )
        header = plan.header.but(started=datetime.now(UTC), variants=variants)
        outside = await stack.enter_async_context(_outside_agents(plan, header))
        yield Runner(header, pools, models, outside, plan.resumed, ask_user=ask_user)


def _as_started(variant: Variant, server: Server, verifications: dict[int, Verification]) -> Variant:
    scratch = dict(without_secrets(server.variables).items() - variant.variables.items())
    return variant.but(server=server, verifications=verifications, scratch_variables=scratch)


def _as_installed(variant: Variant, plan: Plan) -> Variant:
    program = plan.programs.get(variant.agent)
    return variant.but(agent_version=program.version, caveats=program.caveats) if program else variant


@asynccontextmanager
async def _outside_agents(plan: Plan, header: Header) -> AsyncIterator[dict[int, Agent]]:
    if not plan.programs:
        yield {}
        return
    from mcp_qa_eval.agents.proxy import open_proxy

    effort, timeout = plan.settings.effort, plan.settings.agent_timeout
    async with open_proxy() as proxy:
        yield {
            position: OutsideAgent(plan.programs[each.agent], Choice(each.model, effort, timeout), proxy)
            for position, each in enumerate(header.variants)
            if each.is_outside
        }


def _calls_that_worked(plan: Plan, target: Target) -> Iterator[ToolCall]:
    """Before the run was resumed: a failure that was an outage then must be one now."""
    variants = [n for n, variant in enumerate(plan.header.variants) if variant.target == target.name]
    if resumed := plan.resumed:
        for graded in resumed.trials():
            if graded.key.variant in variants and not resumed.header.questions[graded.key.question].writes:
                yield from (made.call for made in graded.trial.exchanges if made.succeeded)


def _import_sdks(models: Sequence[str]) -> None:
    importlib.import_module("mcp_qa_eval.client.live")
    for name in models:
        preload(name)


async def _verify(
    plan: Plan, toolbox: Toolbox, target: Target, before: Sequence[Mapping[int, Verification]]
) -> dict[int, Verification]:
    """`before` are the verifications of the targets that came first."""
    if plan.settings.no_verify:
        return {}
    provable = {
        position: question
        for position, question in enumerate(plan.header.questions)
        if not question.unscorable and question.has_answer and (question.proof or plan.locks[question.file])
    }

    def earlier() -> ListSizes:
        return earlier_sizes(target.name, plan.settings.baseline) | sizes_in(*before[:1])

    found = await verify_each(list(provable.values()), toolbox, plan.locks, plan.settings, target, earlier)
    if plan.settings.pin:  # Otherwise a renamed tool could never be pinned again.
        found = [
            each.but(status="unproven") if (each.status, each.by) == ("broken", "lock") else each
            for each in found
        ]
    # Each trial of a live question runs the proof itself, and has its own error if that fails.
    return {
        position: each
        for (position, question), each in zip(provable.items(), found, strict=True)
        if not (question.live and each.status == "error")
    }


def _not_pinned(result: RunResult, cause: EvalError) -> RunResult:
    message = f"Cannot pin. {cause} The trials are kept. Add: --resume {result.log}"
    return replace(result, not_pinned=message, notes=(*result.notes, message))


def _never_started(plan: Plan, error: ServerError) -> RunResult:
    """A resumed log keeps its header, which knows the server's tools."""
    with LogWriter(plan.log, plan.resumed) if plan.resumed else _open_log(plan, plan.header) as writer:
        writer.stop(str(error))
    result = summarise(load_run(plan.log))
    if plan.settings.pin and result.verdict != "incomplete":  # Resumed, with only the pinning left.
        return _not_pinned(result, error)
    return result


async def _measure(plan: Plan, runner: Runner, progress: Progress | None, budget: Budget | None) -> None:
    settings, header = plan.settings, runner.header
    keys = pending_trials(header, plan.resumed)
    runner = runner.metered(budget) if budget else runner
    if keys:
        runner = replace(runner, models=await with_checked_judge(header, runner.models))
    with _open_log(plan, header) as writer:

        def record(graded: GradedTrial) -> None:
            writer.append(graded)
            if progress:
                progress.advance(graded)

        if progress:
            progress.begin(header, len(keys))
        try:
            if earlier := _replayed(plan, writer):
                keys = await runner.reuse(keys, record, earlier, settings.concurrency)
            await runner.run(keys, record, concurrency=settings.concurrency, budget=budget)
            await runner.confirm(_to_confirm(plan), record, concurrency=settings.concurrency, budget=budget)
        except OutageError as error:
            if not writer.stop(str(error)):
                log.error("%s", error)
            if isinstance(error, SignedOutError) and not any(load_run(plan.log).trials()):
                raise SetupError(str(error)) from None  # Nothing is spent.
        except anyio.get_cancelled_exc_class():
            writer.stop("It was interrupted.")
            _say_how_to_go_on(plan)
            raise


def _say_how_to_go_on(plan: Plan) -> None:
    how = "To go on, add: --resume" if plan.is_resumable else "They are in"
    log.warning("The finished trials are kept. %s %s", how, plan.log)


def _replayed(plan: Plan, writer: LogWriter) -> Run | None:
    earlier = plan.replayed
    if earlier and writer.moved_aside and earlier.path.resolve() == plan.log.resolve():
        return replace(earlier, path=writer.moved_aside)
    return earlier


def _to_confirm(plan: Plan) -> list[TrialKey]:
    if not (plan.header.gate and plan.header.gate.confirm):
        return []
    run = load_run(plan.log)
    if keys := pending_confirmations(run.header, variant_results(run)):
        log.info("Asking again %s that did worse than in the baseline.", count(len(keys), "question"))
    return keys


def _open_log(plan: Plan, header: Header) -> LogWriter:
    writer = LogWriter(plan.log, plan.resumed)
    try:
        writer.append(header)
    except OutageError as error:
        writer.close()
        raise SetupError(str(error)) from error  # Nothing is spent yet, and there is no run to report.
    return writer


async def _pin(plan: Plan, run: Run) -> None:
    [target] = plan.targets
    passed = {graded.key.question: graded.trial for graded in run.trials() if graded.outcome == "pass"}
    for file in plan.files:
        evidence = [
            (question, trial)
            for position, trial in passed.items()
            if (question := plan.header.questions[position]).file == file.name
            and question.expected is not None
            and not question.writes
        ]
        if not evidence:
            log.warning(
                "No question of %s passed with a pinned answer, so there is nothing to pin.", file.name
            )
            continue
        reopen = partial(open_toolbox, target, plan.settings)
        await pin(
            file,
            evidence,
            reopen,
            throwaway=target.throwaway,
            ignore=target.lock_ignore,
            variables=target.variables,
        )
