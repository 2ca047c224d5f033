"""The release gate's checklist."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mcp_qa_eval.core.errors import ExitStatus
from mcp_qa_eval.core.text import count
from mcp_qa_eval.results import EXIT_STATUSES, OverallVerdict, Result, json_keys

LayerStatus = Literal["pass", "fail", "error", "skipped"]
_STATUSES: dict[ExitStatus | None, LayerStatus] = {
    None: "skipped",
    ExitStatus.PASSED: "pass",
    ExitStatus.FAILED: "fail",
}


@json_keys("name", "status", "summary", "details", "look", "log", "seconds")
@dataclass(frozen=True)
class LayerResult:
    exit_status: ExitStatus | None
    """None if it was skipped."""
    summary: str
    details: Sequence[str] = ()
    """What failed."""
    look: str | None = None
    """The command that shows more."""
    log: Path | None = None
    name: str = ""
    seconds: float = 0
    configured: bool = True
    news: Sequence[tuple[str, str]] = ()
    """What was lost, changed in the contract or got dearer, each with its label."""

    @property
    def status(self) -> LayerStatus:
        return _STATUSES.get(self.exit_status, "error")


@json_keys("format", "verdict", "reason", "layers")
@dataclass(frozen=True)
class Checklist(Result):
    layers: tuple[LayerResult, ...]

    @property
    def exit_status(self) -> ExitStatus:
        """That of the last layer that ran, since the gate stops at the first that does not pass."""
        ran = [layer.exit_status for layer in self.layers if layer.exit_status is not None]
        return ran[-1] if ran else ExitStatus.UNMEASURED

    @property
    def verdict(self) -> OverallVerdict:
        return next(
            (name for name, status in EXIT_STATUSES.items() if status is self.exit_status), "incomplete"
        )

    @property
    def unconfigured(self) -> list[str]:
        return [layer.name for layer in self.layers if not layer.configured]

    @property
    def reason(self) -> str:
        for layer in self.layers:
            if layer.exit_status:
                how = "failed" if layer.status == "fail" else "could not be finished"
                return f"The {layer.name} layer {how}."
        if not (ran := sum(layer.status == "pass" for layer in self.layers)):
            return "Every layer was skipped, so nothing was checked."
        skipped = [layer.name for layer in self.layers if layer.status == "skipped" and layer.configured]
        passed = f"{count(ran, 'layer')} passed."
        return f"{passed} Skipped: {', '.join(skipped)}." if skipped else passed
