"""Results by trial, by question and by variant. They hold no transcript, so they stay small."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Literal, NamedTuple, get_args

from mcp_qa_eval.checks.intent import Choice
from mcp_qa_eval.core.good_path import PathSource
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.run import Variant
from mcp_qa_eval.core.tools import Exchange
from mcp_qa_eval.core.trial import Outcome, TrialKey, Usage, Verification
from mcp_qa_eval.results import json_keys
from mcp_qa_eval.results.statistics import Interval, Share, pass_all_k, pass_at_k, pooled, score_interval

Status = Literal["pass", "fail", "error", "stale", "broken", "unscorable"]
AtFault = Literal["server", "model", "question", "unknown"]

json_keys(tool="call.name", arguments="call.arguments")(Exchange)
json_keys("status", "by", "derived", "reason", "changed", calls="exchanges")(Verification)


@json_keys("tokens", "input", "output", "cache_read", "cache_write", "dollars")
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


class Parting(NamedTuple):
    """The first step at which a failed trial left the good path."""

    source: PathSource
    step: int
    """Of the good path, from 1."""
    made: str | None
    """The trial's call. None if it made none there."""
    good: str


@json_keys(
    *("outcome", "answer", "cause", "reason", "fix", "blamed_tools", "chosen", "near_miss", "variant"),
    *("repeat", "reused", "calls", "seconds", "cost", "judge_cost", "checks"),
    *("at_fault", "parting", "feedback"),
    expected="case.expected",
)
@dataclass(frozen=True, slots=True)
class TrialResult:
    key: TrialKey
    case: Question
    """As this trial was asked and graded."""
    variant: str
    outcome: Outcome
    answer: str | None
    cause: str | None
    """Blame's cause for a failure; the ending, or `check_error`, for an error."""
    reason: str | None
    fix: str | None
    blamed_tools: tuple[str, ...]
    near_miss: bool
    checks: tuple[CheckResult, ...]
    calls: int
    seconds: float
    recorded_cost: Cost
    """What the model's replies cost when they were made."""
    judge_cost: Cost | None
    reused: bool
    silent: bool
    choice: Choice | None
    """Of an intent that was graded."""
    at_fault: AtFault | None = None
    """None unless it failed."""
    parting: Parting | None = None
    feedback: str | None = None
    """What the model found unclear, in a failure for which there is no fix."""

    @property
    def repeat(self) -> int:
        """From 1, among the scored trials or among the confirmations."""
        return self.key.confirmation or self.key.repeat + 1

    @property
    def chosen(self) -> str | None:
        return self.choice.chosen if self.choice else None

    @property
    def cost(self) -> Cost:
        """What this run paid."""
        return FREE if self.reused else self.recorded_cost


@dataclass(frozen=True, slots=True)
class AboutQuestion:
    """Gives a question's fields the names that they have in every result."""

    case: Question

    @property
    def file(self) -> str:
        return self.case.file

    @property
    def id(self) -> str:
        return self.case.id

    @property
    def question(self) -> str:
        return self.case.prompt

    @property
    def expected(self) -> str | None:
        return self.case.expected


@json_keys(
    *("file", "id", "question", "expected", "status", "planned", "flaky", "verification", "trials"),
    "confirmations",
    category="case.category",
    unscorable="case.unscorable",
    pass_rate="share.rate",
)
@dataclass(frozen=True, slots=True)
class QuestionResult(AboutQuestion):
    position: int
    label: str
    """Its id, after its file's name where the run has that id twice."""
    verification: Verification | None
    planned: int
    trials: tuple[TrialResult, ...]
    confirmations: tuple[TrialResult, ...] = ()
    """Made because it did worse than in the baseline. They cost money, but are no part of the score."""

    @property
    def share(self) -> Share:
        """Its passes among its graded trials."""
        outcomes = [trial.outcome for trial in self.trials]
        return Share(outcomes.count("pass"), len(outcomes) - outcomes.count("error"))

    @property
    def flaky(self) -> bool:
        """One variant both passed and failed it."""
        passed = {trial.key.variant for trial in self.trials + self.confirmations if trial.outcome == "pass"}
        return any(trial.outcome == "fail" and trial.key.variant in passed for trial in self.trials)

    @property
    def missing(self) -> int:
        return self.planned - len(self.trials)

    @property
    def status(self) -> Status:
        passed, graded = self.share
        if self.case.unscorable:
            return "unscorable"
        if graded < self.planned or self.unverified:
            return "error"
        if self.refuted:
            return "stale" if self.stale else "broken"
        return "pass" if passed == graded else "fail"

    @property
    def refuted(self) -> bool:
        return self.verification is not None and self.verification.is_refuted and not self.case.unscorable

    @property
    def stale(self) -> bool:
        return self.refuted and self.verification is not None and self.verification.status == "stale"

    @property
    def broken(self) -> bool:
        return self.refuted and not self.stale

    @property
    def unverified(self) -> bool:
        """Its proof or lock could not run, so the pinned answer may be stale."""
        return self.verification is not None and self.verification.status == "error"

    @property
    def changed(self) -> bool:
        return self.verification is not None and self.verification.is_in_doubt


TOTALS = (
    *("planned", "passed", "failed", "errors", "missing", "reused", "stale", "broken", "unscorable"),
    *("unverified", "changed", "near_misses", "at_fault"),
    *("score", "interval", "calls", "mean_calls", "mean_seconds", "cost", "judge_cost"),
)


@dataclass(frozen=True)
class Totals:
    """Some questions, and their sums. Those from `stale` to `changed` count questions, not trials."""

    questions: tuple[QuestionResult, ...] = field(repr=False)

    @cached_property
    def trials(self) -> tuple[TrialResult, ...]:
        return tuple(trial for question in self.questions for trial in question.trials)

    @cached_property
    def confirmations(self) -> tuple[TrialResult, ...]:
        return tuple(trial for question in self.questions for trial in question.confirmations)

    @cached_property
    def share(self) -> Share:
        return pooled([question.share for question in self.questions])

    @cached_property
    def planned(self) -> int:
        return sum(question.planned for question in self.questions)

    @property
    def passed(self) -> int:
        return self.share.hits

    @property
    def failed(self) -> int:
        return self.share.total - self.share.hits

    @property
    def errors(self) -> int:
        return len(self.trials) - self.share.total

    @property
    def missing(self) -> int:
        return self.planned - len(self.trials)

    @property
    def reused(self) -> int:
        return sum(trial.reused for trial in self.trials)

    @cached_property
    def stale(self) -> int:
        return sum(question.stale for question in self.questions)

    @cached_property
    def broken(self) -> int:
        return sum(question.broken for question in self.questions)

    @cached_property
    def unscorable(self) -> int:
        return sum(bool(question.case.unscorable) for question in self.questions)

    @cached_property
    def unverified(self) -> int:
        return sum(question.unverified for question in self.questions)

    @cached_property
    def changed(self) -> int:
        return sum(question.changed for question in self.questions)

    @property
    def near_misses(self) -> int:
        return sum(trial.near_miss and trial.outcome == "fail" for trial in self.trials)

    @property
    def at_fault(self) -> dict[AtFault, int]:
        """The failed trials, by whose fault they are."""
        faults = [trial.at_fault for trial in self.trials]
        return {whose: faults.count(whose) for whose in get_args(AtFault)}

    @property
    def score(self) -> float | None:
        return self.share.rate

    @cached_property
    def interval(self) -> Interval | None:
        return score_interval([question.share for question in self.questions])

    @cached_property
    def calls(self) -> int:
        return sum(trial.calls for trial in self.trials)

    @property
    def mean_calls(self) -> float | None:
        return self.calls / len(self.trials) if self.trials else None

    @property
    def mean_seconds(self) -> float | None:
        return fmean(trial.seconds for trial in self.trials) if self.trials else None

    @cached_property
    def cost(self) -> Cost:
        return Cost.total(trial.cost for trial in self.trials + self.confirmations)

    @cached_property
    def judge_cost(self) -> Cost:
        return Cost.total(trial.judge_cost for trial in self.trials + self.confirmations if trial.judge_cost)


class Reliability(NamedTuple):
    k: int
    pass_at_k: float
    pass_all_k: float
    questions: int
    """How many had the k graded trials that the estimates need."""


class Detour(NamedTuple):
    """A tool whose calls gave nothing, in trials that passed all the same."""

    tool: str
    calls: int
    empty: int
    failed: int
    then: str
    """The tool that most often gave something next."""


@json_keys(
    *TOTALS,
    "reliability",
    "detours",
    name="variant.name",
    agent="agent",
    agent_version="variant.agent_version",
    model="variant.model",
    target="variant.target",
    defences="variant.defences",
)
@dataclass(frozen=True)
class VariantResult(Totals):
    variant: Variant
    detours: tuple[Detour, ...] = ()

    @property
    def agent(self) -> str | None:
        return self.variant.agent if self.variant.uses_model else None

    @property
    def reliability(self) -> tuple[Reliability, ...]:
        """For a few values of k up to the number of repeats; nothing if there were none."""
        shares = [question.share for question in self.questions]
        most = max((share.total for share in shares), default=0)
        if most < 2:
            return ()
        return tuple(_reliability(shares, k) for k in sorted({1, 2, 3, 5, 10, most}) if k <= most)


def _reliability(shares: Sequence[Share], k: int) -> Reliability:
    enough = [share for share in shares if share.total >= k]
    return Reliability(
        k, fmean(pass_at_k(s, k) for s in enough), fmean(pass_all_k(s, k) for s in enough), len(enough)
    )
