"""The results of `prove`, `draft` and `improve`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from mcp_qa_eval.core.tools import Exchange
from mcp_qa_eval.results import OverallVerdict, Result, json_keys
from mcp_qa_eval.results.comparison import Comparison, Growth, ToolChange
from mcp_qa_eval.results.questions import FREE, AboutQuestion, Cost
from mcp_qa_eval.results.run import Loss
from mcp_qa_eval.suite.rendering import render_proof

ProofStatus = Literal["proved", "disputed", "unproven", "error", "kept"]
DraftStatus = Literal["kept", "rejected", "disputed"]
Improvement = Literal["improved", "no_gain", "nothing_to_fix", "incomplete"]


@dataclass(frozen=True, slots=True)
class _WithProof(AboutQuestion):
    @property
    def proof(self) -> str | None:
        return render_proof(self.case.proof) if self.case.proof else None

    @property
    def match(self) -> str | None:
        return self.case.match.kind if self.case.match else None


@json_keys("id", "question", "expected", "derived", "status", "reason", "match", "proof", "calls")
@dataclass(frozen=True, slots=True)
class ProvedQuestion(_WithProof):
    status: ProofStatus
    reason: str = ""
    derived: str | None = None
    calls: tuple[Exchange, ...] = ()


@json_keys("format", "verdict", "file", "written", "cost", "questions")
@dataclass(frozen=True)
class ProveResult(Result):
    file: str
    questions: tuple[ProvedQuestion, ...]
    written: int = 0
    """How many proofs were added to the file."""
    cost: Cost = FREE
    outage: str | None = None

    def having(self, status: ProofStatus) -> list[ProvedQuestion]:
        return [each for each in self.questions if each.status == status]

    @property
    def verdict(self) -> OverallVerdict:
        if self.outage or self.having("error"):
            return "incomplete"
        return "fail" if self.having("disputed") or self.having("unproven") else "pass"

    @property
    def outages(self) -> Sequence[str]:
        return [self.outage] if self.outage else []


@json_keys("question", "expected", "status", "reason", "answer", "match", "proof")
@dataclass(frozen=True, slots=True)
class DraftedQuestion(_WithProof):
    status: DraftStatus
    reason: str = ""
    answer: str | None = None
    """The fresh agent's."""


@json_keys("format", "verdict", "file", "wanted", "kept", "stopped", "cost", "questions")
@dataclass(frozen=True)
class DraftResult(Result):
    file: str
    wanted: int
    questions: tuple[DraftedQuestion, ...] = ()
    cost: Cost = FREE
    stopped: str | None = None
    """Why the agent gave too few."""
    outage: str | None = None

    @property
    def counts(self) -> Counter[DraftStatus]:
        return Counter(each.status for each in self.questions)

    @property
    def kept(self) -> int:
        return self.counts["kept"]

    @property
    def verdict(self) -> OverallVerdict:
        return "incomplete" if self.outage else "pass" if self.kept >= self.wanted else "fail"

    @property
    def outages(self) -> Sequence[str]:
        return [self.outage] if self.outage else []


@json_keys(
    *("format", "overlay", "before", "after", "p_value", "reason", "effort", "lost", "changes"),
    *("tuned_on", "held_out", "logs", "cost"),
    verdict="outcome",
)
@dataclass(frozen=True)
class ImproveResult(Result):
    outcome: Improvement
    reason: str
    overlay: Path | None = None
    """Where it was written."""
    comparison: Comparison | None = field(default=None, repr=False)
    """Of the original descriptions and the best try, on the held-out questions."""
    lost: tuple[Loss, ...] = ()
    unjudged: tuple[ToolChange, ...] = ()
    """The last try, if the experiment was cut short."""
    tuned_on: tuple[str, ...] = ()
    held_out: tuple[str, ...] = ()
    logs: tuple[Path, ...] = ()
    cost: Cost = FREE

    @property
    def before(self) -> float | None:
        return self.comparison.first.score if self.comparison else None

    @property
    def after(self) -> float | None:
        return self.comparison.second.score if self.comparison else None

    @property
    def p_value(self) -> float | None:
        return self.comparison.on_these_questions.p_value if self.comparison else None

    @property
    def effort(self) -> tuple[Growth, ...]:
        return self.comparison.effort if self.comparison else ()

    @property
    def changes(self) -> tuple[ToolChange, ...]:
        return self.comparison.tool_changes if self.comparison else self.unjudged

    @property
    def verdict(self) -> OverallVerdict:
        return (
            "incomplete" if self.outcome == "incomplete" else "fail" if self.outcome == "no_gain" else "pass"
        )

    @property
    def outages(self) -> Sequence[str]:
        return [self.reason] if self.outcome == "incomplete" else []
