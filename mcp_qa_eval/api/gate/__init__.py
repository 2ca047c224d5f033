"""Runs the release gate's layers in order, and stops at the first that does not pass."""

import logging
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Literal

from mcp_qa_eval.api.gate.layers import Outcome
from mcp_qa_eval.api.gate.plan import Work, plan_gate
from mcp_qa_eval.api.run import Progress
from mcp_qa_eval.core.errors import EvalError, ExitStatus
from mcp_qa_eval.core.secrets import redact
from mcp_qa_eval.core.settings import Settings
from mcp_qa_eval.core.text import count

log = logging.getLogger(__name__)

LayerStatus = Literal["pass", "fail", "error", "skipped"]

_STATUSES: dict[ExitStatus | None, LayerStatus] = {
    None: "skipped",
    ExitStatus.PASSED: "pass",
    ExitStatus.FAILED: "fail",
}


@dataclass(frozen=True)
class LayerResult:
    name: str
    status: LayerStatus
    summary: str
    details: tuple[str, ...]
    look: str | None
    log: Path | None
    seconds: float

    @classmethod
    def of(cls, name: str, outcome: Outcome, seconds: float = 0) -> "LayerResult":
        return cls(
            name,
            _STATUSES.get(outcome.exit_status, "error"),
            redact(outcome.summary),
            tuple(map(redact, outcome.details)),
            outcome.look and redact(outcome.look),
            outcome.log,
            seconds,
        )


@dataclass(frozen=True)
class Checklist:
    layers: tuple[LayerResult, ...]
    exit_status: ExitStatus
    reason: str

    @property
    def verdict(self) -> str:
        return {ExitStatus.PASSED: "pass", ExitStatus.FAILED: "fail"}.get(self.exit_status, "incomplete")


async def run_gate(settings: Settings, *, progress: Progress | None = None) -> Checklist:
    """Raises `SetupError`, before any layer runs, for whatever can be found wrong without a server."""
    results: list[LayerResult] = []
    stop: tuple[ExitStatus, str] | None = None
    for layer in await plan_gate(settings, progress):
        if isinstance(layer.work, str) or stop:
            why = layer.work if isinstance(layer.work, str) else "Not reached."
            results.append(LayerResult.of(layer.name, Outcome(None, why)))
            continue
        log.info("Running the %s layer.", layer.name)
        started = perf_counter()
        outcome = await _attempt(layer.work)
        results.append(LayerResult.of(layer.name, outcome, perf_counter() - started))
        if outcome.exit_status:
            how = "failed" if outcome.exit_status is ExitStatus.FAILED else "could not be finished"
            stop = outcome.exit_status, f"The {layer.name} layer {how}."
    return Checklist(tuple(results), *(stop or _unstopped(results)))


async def _attempt(work: Work) -> Outcome:
    try:
        return await work()
    except EvalError as error:
        return Outcome(error.status, str(error))


def _unstopped(results: list[LayerResult]) -> tuple[ExitStatus, str]:
    skipped = [result.name for result in results if result.status == "skipped"]
    if len(skipped) == len(results):
        return ExitStatus.UNMEASURED, "Every layer was skipped, so nothing was checked."
    passed = f"{count(len(results) - len(skipped), 'layer')} passed."
    return ExitStatus.PASSED, f"{passed} Skipped: {', '.join(skipped)}." if skipped else passed
