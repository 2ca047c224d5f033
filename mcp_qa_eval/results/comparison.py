"""Two runs, or two variants of one, paired by question."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Literal, NamedTuple

from mcp_qa_eval.core.run import Run, Variant
from mcp_qa_eval.results import Document, json_keys
from mcp_qa_eval.results.questions import QuestionResult, TrialResult
from mcp_qa_eval.results.statistics import Interval

ALPHA = 0.05
NOTABLE_GROWTH = 0.1


class ToolChange(NamedTuple):
    tool: str | None
    """None for the server's own instructions."""
    part: str
    """`tool` for one that came or went; otherwise a path, as in `input_schema.properties.filter.type`."""
    before: Any
    after: Any


class Break(NamedTuple):
    tool: str
    message: str
    renamed_to: str | None = None


class ContractDiff(NamedTuple):
    """Of one target's tools, from the baseline's."""

    target: str
    changes: tuple[ToolChange, ...]
    breaks: tuple[Break, ...]
    """Those of the changes that break a caller."""


NO_DIFF = ContractDiff("", (), ())


@json_keys("measure", "before", "after", "growth", "beyond_noise")
class Growth(NamedTuple):
    measure: Literal["calls", "tokens"]
    before: float
    """In a trial of the mean question."""
    after: float
    beyond_noise: bool

    @property
    def growth(self) -> float:
        return self.after / self.before - 1

    @property
    def is_notable(self) -> bool:
        return abs(self.growth) >= (0.005 if self.beyond_noise else NOTABLE_GROWTH)


@json_keys("p_value", "significant")
class Significance(NamedTuple):
    p_value: float

    @property
    def significant(self) -> bool:
        return self.p_value < ALPHA


@json_keys(
    *("score", "reused", "mean_calls", "mean_tokens", "mean_dollars", "mean_seconds"),
    log="run.path",
    variant="variant.name",
    model="variant.model",
    target="variant.target",
)
@dataclass(frozen=True, slots=True)
class Side:
    """One side, on the shared questions. The means are over its graded trials."""

    run: Run = field(repr=False, compare=False)
    variant: Variant = field(repr=False)
    score: float
    """The mean of the questions' pass rates."""
    reused: int
    mean_calls: float
    mean_tokens: float
    mean_dollars: float | None
    mean_seconds: float


@json_keys(
    file="second.file",
    id="second.id",
    question="second.question",
    first="first.share.rate",
    second="second.share.rate",
    cause="failure.cause",
    blamed_tools="failure.blamed_tools",
)
class Pair(NamedTuple):
    first: QuestionResult
    second: QuestionResult

    @property
    def difference(self) -> Fraction:
        return Fraction(*self.second.share) - Fraction(*self.first.share)

    @property
    def failure(self) -> TrialResult:
        """A failed trial of the worse side. Only a pair that differs is sure to have one."""
        worse = self.second if self.difference < 0 else self.first
        return next(trial for trial in worse.trials if trial.outcome == "fail")


@json_keys(
    *("format", "difference", "interval", "p_value", "significant", "shared", "questions_needed"),
    *("questions_needed_unpaired", "first", "second", "flips", "tool_changes", "warnings"),
    *("on_these_questions", "effort"),
)
@dataclass(frozen=True)
class Comparison(Document):
    first: Side
    second: Side
    pairs: tuple[Pair, ...] = field(repr=False)
    """The questions that both sides graded."""
    difference: float
    """Second minus first."""
    interval: Interval
    p_value: float
    """For other questions like these."""
    on_these_questions: Significance
    effort: tuple[Growth, ...]
    questions_needed: int | None
    """To detect this difference with 80% power; None when there is none."""
    questions_needed_unpaired: int | None
    tool_changes: tuple[ToolChange, ...]
    warnings: tuple[str, ...]

    @property
    def shared(self) -> int:
        return len(self.pairs)

    @property
    def significant(self) -> bool:
        return self.p_value < ALPHA

    @property
    def flips(self) -> list[Pair]:
        """The questions whose pass rate changed, from the largest fall to the largest rise."""
        return sorted((each for each in self.pairs if each.difference), key=lambda each: each.difference)
