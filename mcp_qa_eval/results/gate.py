"""The release gate's checklist."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mcp_qa_eval.core.errors import ExitStatus
from mcp_qa_eval.core.secrets import redact

LayerStatus = Literal["pass", "fail", "error", "skipped"]

_STATUSES: dict[ExitStatus | None, LayerStatus] = {
    None: "skipped",
    ExitStatus.PASSED: "pass",
    ExitStatus.FAILED: "fail",
}


@dataclass(frozen=True)
class Outcome:
    exit_status: ExitStatus | None
    """None if it was skipped."""
    summary: str
    details: Sequence[str] = ()
    """What failed."""
    look: str | None = None
    """The command that shows more."""
    log: Path | None = None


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
