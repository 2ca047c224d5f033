"""The main job: start the target, have a model answer, grade, and sum up."""

import importlib
import logging
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import product
from pathlib import Path
from typing import Protocol

import anyio

from mcp_qa_eval import __version__
from mcp_qa_eval.agents.defences import Approver
from mcp_qa_eval.analysis.summary import Summary, summarise
from mcp_qa_eval.checks.behaviour import tools_named
from mcp_qa_eval.checks.intent import LOAD_SKILL
from mcp_qa_eval.client.overlay import Described
from mcp_qa_eval.client.wrappers import ReadOnly
from mcp_qa_eval.commands.plan import Logbook, Plan, make_plan
from mcp_qa_eval.commands.verify import verify_each
from mcp_qa_eval.config.settings import Settings
from mcp_qa_eval.core.errors import EvalError, OutageError, ServerError, SetupError
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.run import Header, Run, Variant
from mcp_qa_eval.core.text import did_you_mean
from mcp_qa_eval.core.tools import Server, Toolbox, matches_any
from mcp_qa_eval.core.trial import GradedTrial, Model, Verification
from mcp_qa_eval.models.api_model import open_model, preload
from mcp_qa_eval.proofs.pinning import pin
from mcp_qa_eval.runlog.storage import load_run
from mcp_qa_eval.runner.budget import Budget
from mcp_qa_eval.runner.servers import Lender, open_lender, open_toolbox
from mcp_qa_eval.runner.trials import Bench, Recordings, run_trials

log = logging.getLogger(__name__)

_HOW_TO_GO_ON = "The finished trials are kept. To go on, add: --resume %s"


@dataclass(frozen=True)
class Stage:
    header: Header
    lenders: Mapping[str, Lender]
    """By the target's name."""
    models: Mapping[str, Model]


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


@asynccontextmanager
async def set_stage(plan: Plan) -> AsyncIterator[Stage]:
    settings = plan.settings
    async with AsyncExitStack() as stack:
        # The SDKs take seconds to import, and a container takes seconds to start: do both at once.
        imported = stack.enter_context(ThreadPoolExecutor(1)).submit(_import_sdks, plan.paid_models)
        endpoints = [await stack.enter_async_context(target.start()) for target in plan.targets]
        await anyio.to_thread.run_sync(imported.result)
        models = {
            name: await stack.enter_async_context(
                open_model(name, settings, concurrency=settings.concurrency)
            )
            for name in plan.paid_models
        }
        lenders, seen = {}, {}
        for target, endpoint in zip(plan.targets, endpoints, strict=True):
            lender = await stack.enter_async_context(
                open_lender(target, endpoint, settings, settings.concurrency)
            )
            check_tools(plan, lender.shared)
            shown = Described(lender.shared, plan.overlay) if plan.overlay else lender.shared
            lenders[target.name] = lender
            seen[target.name] = (shown.server, await _verify(plan, lender))
        yield Stage(header_for(plan, seen), lenders, models)


def _import_sdks(models: Sequence[str]) -> None:
    importlib.import_module("mcp_qa_eval.client.live")
    for name in models:
        preload(name)


async def _verify(plan: Plan, lender: Lender) -> dict[int, Verification]:
    if plan.settings.no_verify:
        return {}
    provable = {
        position: question
        for position, question in enumerate(plan.questions)
        if not question.unscorable
        and question.expected is not None
        and (question.proof or plan.locks[question.file])
    }
    found = await verify_each(list(provable.values()), lender.shared, plan.locks, plan.settings)
    return dict(zip(provable, found, strict=True))


def header_for(plan: Plan, seen: Mapping[str, tuple[Server, dict[int, Verification]]]) -> Header:
    """`seen` is what each target that was reached showed."""
    return Header(
        version=__version__,
        started=datetime.now(UTC),
        questions=plan.questions,
        sources=plan.sources,
        variants=tuple(_variants(plan, seen)),
        conditions=plan.conditions,
        match=plan.settings.default_match,
        repeat=plan.settings.repeat,
        shard=plan.settings.shard,
        gate=plan.gate,
    )


def _variants(plan: Plan, seen: Mapping[str, tuple[Server, dict[int, Verification]]]) -> Iterator[Variant]:
    models: Sequence[str | None] = plan.models or [None]
    for model, target, defences in product(models, plan.targets, plan.defence_sets):
        varying = (
            (model, len(models)),
            (target.name, len(plan.targets)),
            (" + ".join(defences) or "no defence", len(plan.defence_sets)),
        )
        name = ", ".join(part for part, choices in varying if part and choices > 1)
        server, verifications = seen.get(target.name, (Server(), {}))
        yield Variant(
            name=name or model or "no model",
            model=model,
            target=target.name,
            defences=defences,
            server=server,
            verifications=verifications,
        )


def check_tools(plan: Plan, toolbox: Toolbox) -> None:
    names = [tool.name for tool in toolbox.server.tools]
    guard = ReadOnly(toolbox, plan.settings.allow_tool)
    for defect in toolbox.server.defects:
        log.warning("%s", defect)
    for glob in plan.settings.allow_tool:
        if not any(matches_any(name, [glob]) for name in names):
            log.warning("--allow-tool %s matches no tool.%s", glob, did_you_mean(glob, names))
    if any(not (question.writes or question.script or question.intent) for question in plan.scorable):
        guard.require_a_tool()
    if plan.conditions.skills and LOAD_SKILL in names:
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
