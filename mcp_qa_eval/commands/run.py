"""The main job: start the target, have a model answer, grade, and sum up."""

import importlib
import logging
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol

import anyio

from mcp_qa_eval.agents.defences import Approver
from mcp_qa_eval.analysis.summary import summarise
from mcp_qa_eval.checks.behaviour import tools_named
from mcp_qa_eval.checks.intent import LOAD_SKILL
from mcp_qa_eval.client import connect
from mcp_qa_eval.client.wrappers import ReadOnly
from mcp_qa_eval.commands.plan import Plan, plan_run
from mcp_qa_eval.commands.validate import read_files
from mcp_qa_eval.commands.verify import verify_each
from mcp_qa_eval.config.settings import Settings
from mcp_qa_eval.core.errors import EvalError, OutageError, ServerError, SetupError
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.run import Header, Run
from mcp_qa_eval.core.text import did_you_mean
from mcp_qa_eval.core.tools import Toolbox, matches_any
from mcp_qa_eval.core.trial import GradedTrial, Verification
from mcp_qa_eval.models.api_model import open_models, preload
from mcp_qa_eval.proofs.pinning import pin
from mcp_qa_eval.results.run import RunResult
from mcp_qa_eval.runlog.identity import pending_trials
from mcp_qa_eval.runlog.storage import LogWriter, load_run
from mcp_qa_eval.runner.budget import Budget
from mcp_qa_eval.runner.replay import ReplayCache
from mcp_qa_eval.runner.servers import ServerPool, open_toolbox
from mcp_qa_eval.runner.trials import Runner

log = logging.getLogger(__name__)

_HOW_TO_GO_ON = "The finished trials are kept. To go on, add: --resume %s"


class Progress(Protocol):
    def begin(self, header: Header, trials: int) -> None: ...

    def advance(self, graded: GradedTrial) -> None: ...


class NotPinnedError(OutageError):
    """The run was measured, and only its evidence could not be kept."""

    def __init__(self, cause: EvalError, result: RunResult) -> None:
        super().__init__(f"Cannot pin. {cause} The trials are kept. Add: --resume {result.log}")
        self.status = cause.status
        self.result = result


async def run_files(
    names: Sequence[str | Path],
    settings: Settings,
    *,
    progress: Progress | None = None,
    ask_user: Approver | None = None,
) -> RunResult:
    """Raises `SetupError` before anything is spent, or `NotPinnedError`. An outage is in the result."""
    return await run_plan(plan_run(read_files(names), settings), progress=progress, ask_user=ask_user)


async def run_plan(
    plan: Plan, *, progress: Progress | None = None, ask_user: Approver | None = None
) -> RunResult:
    async with AsyncExitStack() as stack:
        try:
            runner = await stack.enter_async_context(_start(plan, ask_user))
        except ServerError as error:
            return _never_started(plan, error)
        await _measure(plan, runner, progress)
    run = load_run(plan.log)
    if plan.settings.pin:
        try:
            await _pin(plan, run)
        except EvalError as error:
            raise NotPinnedError(error, summarise(run)) from error
        except anyio.get_cancelled_exc_class():
            log.warning(_HOW_TO_GO_ON, run.path)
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
        pools, verified = {}, {}
        for target, endpoint in zip(plan.targets, endpoints, strict=True):
            toolbox = await stack.enter_async_context(
                connect(endpoint, timeout=settings.tool_timeout, concurrency=settings.concurrency)
            )
            _check_tools(plan, toolbox)
            pools[target.name] = ServerPool(target, endpoint, toolbox, settings, plan.overlay)
            verified[target.name] = await _verify(plan, toolbox)
        variants = tuple(
            each.but(server=pools[each.target].shared.server, verifications=verified[each.target])
            for each in plan.header.variants
        )
        header = plan.header.but(started=datetime.now(UTC), variants=variants)
        yield Runner(header, pools, models, ask_user=ask_user)


def _import_sdks(models: Sequence[str]) -> None:
    importlib.import_module("mcp_qa_eval.client.live")
    for name in models:
        preload(name)


async def _verify(plan: Plan, toolbox: Toolbox) -> dict[int, Verification]:
    if plan.settings.no_verify:
        return {}
    provable = {
        position: question
        for position, question in enumerate(plan.header.questions)
        if not question.unscorable
        and question.expected is not None
        and (question.proof or plan.locks[question.file])
    }
    found = await verify_each(list(provable.values()), toolbox, plan.locks, plan.settings)
    return dict(zip(provable, found, strict=True))


def _never_started(plan: Plan, error: ServerError) -> RunResult:
    """A resumed log keeps its header, which knows the server's tools."""
    with LogWriter(plan.log, plan.resumed) if plan.resumed else _open_log(plan, plan.header) as writer:
        writer.stop(str(error))
    result = summarise(load_run(plan.log))
    if plan.settings.pin and result.verdict != "incomplete":  # Resumed, with only the pinning left.
        raise NotPinnedError(error, result) from error
    return result


async def _measure(plan: Plan, runner: Runner, progress: Progress | None) -> None:
    settings, header = plan.settings, runner.header
    keys = pending_trials(header, plan.resumed)
    budget = Budget(settings.budget) if settings.budget and runner.models else None
    if budget:
        runner = replace(runner, models={name: budget.metered(each) for name, each in runner.models.items()})

    with _open_log(plan, header) as writer:
        if earlier := plan.replayed:
            if writer.moved_aside and earlier.path.resolve() == plan.log.resolve():
                earlier = replace(earlier, path=writer.moved_aside)
            runner = replace(runner, replay=ReplayCache(earlier, header))

        def record(graded: GradedTrial) -> None:
            writer.append(graded)
            if progress:
                progress.advance(graded)

        if progress:
            progress.begin(header, len(keys))
        try:
            await runner.run(keys, record, concurrency=settings.concurrency, budget=budget)
        except OutageError as error:
            if not writer.stop(str(error)):
                log.error("%s", error)
        except anyio.get_cancelled_exc_class():
            writer.stop("It was interrupted.")
            log.warning(_HOW_TO_GO_ON, writer.path)
            raise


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
            log.warning("No question of %s passed, so there is nothing to pin.", file.name)
            continue
        await pin(file, evidence, lambda: open_toolbox(target, plan.settings), throwaway=target.throwaway)


def _check_tools(plan: Plan, toolbox: Toolbox) -> None:
    names = [tool.name for tool in toolbox.server.tools]
    guard = ReadOnly(toolbox, plan.settings.allow_tool)
    for defect in toolbox.server.defects:
        log.warning("%s", defect)
    for glob in plan.settings.allow_tool:
        if not any(matches_any(name, [glob]) for name in names):
            log.warning("--allow-tool %s matches no tool.%s", glob, did_you_mean(glob, names))
    if any(not (question.writes or question.script or question.intent) for question in plan.scorable):
        guard.require_a_tool()
    if plan.header.conditions.skills and LOAD_SKILL in names:
        raise SetupError(
            f"The server has a tool {LOAD_SKILL}, the name that skills are offered by. Rename it."
        )
    faults = [
        f"{question.file}:{question.line}: case {question.id} {fault}"
        for question in plan.scorable
        if (fault := _unknown_tool(question, names) or _undeclared_write(question, guard))
    ]
    if faults:
        raise SetupError("\n".join(faults))


def _unknown_tool(question: Question, names: list[str]) -> str | None:
    named = {name for check in question.checks for name in tools_named(check)}
    named.update(question.intent.tools if question.intent else ())
    named.update(call.tool for call in question.script if call.error is None)
    lacking = [name for name in sorted(named) if name not in names]
    globs = (*(question.tools or ()), *(question.approve or ()))
    lacking += [glob for glob in globs if not any(matches_any(name, [glob]) for name in names)]
    if not lacking:
        return None
    hint = did_you_mean(lacking[0], names) or " `tools` lists those that it has."
    return f"names the tool {lacking[0]}, which the server lacks.{hint}"


def _undeclared_write(question: Question, guard: ReadOnly) -> str | None:
    for call in () if question.writes else question.script:
        if guard.server.tool(call.tool) and not guard.permits(call.tool):
            return f"calls {call.tool}, which is not read-only. Declare that the case `writes`."
    return None
