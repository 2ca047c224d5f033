"""Brings up all that a plan needs: servers, models, and the header that describes them."""

import importlib
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import product

import anyio

from mcp_qa_eval import __version__
from mcp_qa_eval.api.run.plan import Plan
from mcp_qa_eval.api.run.preflight import check_tools
from mcp_qa_eval.api.verify import verify_each
from mcp_qa_eval.core.case import Match
from mcp_qa_eval.core.conversation import Model
from mcp_qa_eval.core.proof import Verification
from mcp_qa_eval.core.run import Header, Variant
from mcp_qa_eval.core.tools import Server
from mcp_qa_eval.models import open_model, preload
from mcp_qa_eval.runner import Lender, open_lender
from mcp_qa_eval.toolbox import Described


@dataclass(frozen=True)
class Stage:
    header: Header
    lenders: Mapping[str, Lender]
    """By the target's name."""
    models: Mapping[str, Model]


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
    importlib.import_module("mcp_qa_eval.toolbox.live")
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
        match=Match(kind=plan.settings.match or "exact"),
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
