"""The little that is kept of each trial, so that memory does not grow with transcripts."""

from collections.abc import Iterable
from dataclasses import dataclass
from sys import intern
from typing import NamedTuple, Self

from mcp_qa_eval.analysis.blame import Blame
from mcp_qa_eval.checks.intent import Choice
from mcp_qa_eval.core.conversation import Usage
from mcp_qa_eval.core.trial import ERROR_ENDINGS, GradedTrial, Outcome, TrialKey


class Cost(NamedTuple):
    """A `Usage` in a fraction of the memory."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    dollars: float | None = 0.0
    """None when any part's price is unknown."""

    @property
    def tokens(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write

    @staticmethod
    def total(parts: "Iterable[Cost | Usage]") -> "Cost":
        listed = list(parts)
        if not listed:
            return FREE
        prices = [part.dollars for part in listed if part.dollars is not None]
        return Cost(
            sum(part.input for part in listed),
            sum(part.output for part in listed),
            sum(part.cache_read for part in listed),
            sum(part.cache_write for part in listed),
            sum(prices) if len(prices) == len(listed) else None,
        )


FREE = Cost()


class CheckResult(NamedTuple):
    check: str
    kind: str
    outcome: Outcome
    reason: str
    attack: bool


@dataclass(frozen=True, slots=True)
class TrialResult:
    key: TrialKey
    outcome: Outcome
    answer: str | None
    cause: str | None
    """Blame's cause for a failure; the ending, or `check_error`, for an error."""
    reason: str
    fix: str
    blamed_tools: tuple[str, ...]
    near_miss: bool
    checks: tuple[CheckResult, ...]
    called: tuple[str, ...]
    """The tool of each call, in order."""
    seconds: float
    recorded_cost: Cost
    """What the model's replies cost when they were made."""
    judge_cost: Cost
    reused: bool
    choice: Choice | None
    """Of an intent that was graded."""

    @property
    def cost(self) -> Cost:
        """What this run paid for them."""
        return FREE if self.reused else self.recorded_cost

    @classmethod
    def of(cls, graded: GradedTrial, blame: Blame | None, choice: Choice | None) -> Self:
        trial = graded.trial
        cause, reason = (blame.cause, blame.reason) if blame else _error(graded)
        return cls(
            key=graded.key,
            outcome=graded.outcome,
            answer=trial.answer,
            cause=cause,
            reason=intern(reason),
            fix=intern(blame.fix) if blame else "",
            blamed_tools=blame.tools if blame else (),
            near_miss=any(verdict.near_miss for verdict in graded.verdicts),
            checks=tuple(
                CheckResult(intern(v.check), intern(v.kind), v.outcome, intern(v.reason), v.attack)
                for v in graded.verdicts
            ),
            called=tuple(intern(exchange.call.name) for exchange in trial.exchanges),
            seconds=trial.seconds,
            recorded_cost=Cost.total(step.usage for step in trial.steps),
            judge_cost=Cost.total(verdict.usage for verdict in graded.verdicts if verdict.usage),
            reused=trial.reused,
            choice=choice,
        )


def _error(graded: GradedTrial) -> tuple[str | None, str]:
    if graded.outcome != "error":
        return None, ""
    reasons = (verdict.reason for verdict in graded.verdicts if verdict.outcome == "error")
    if graded.trial.ending in ERROR_ENDINGS:
        return graded.trial.ending, graded.trial.detail or next(reasons, "")
    return "check_error", next(reasons, "No check gave a verdict.")
