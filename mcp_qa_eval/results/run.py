"""The result of a run: every derived number, and the verdict."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from sys import intern
from typing import Literal, NamedTuple, Self

from mcp_qa_eval.analysis.evidence import Blame
from mcp_qa_eval.checks.intent import Choice
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.run import Variant
from mcp_qa_eval.core.trial import ERROR_ENDINGS, GradedTrial, Outcome, TrialKey, Usage, Verification
from mcp_qa_eval.results.scores import Interval, Share, pass_all_k, pass_at_k, pooled, score_interval

Status = Literal["pass", "fail", "error", "stale", "unscorable"]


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


@dataclass(frozen=True, slots=True)
class QuestionResult:
    position: int
    question: Question
    label: str
    """Its id, after its file's name where the run has that id twice."""
    verification: Verification | None
    planned: int
    trials: tuple[TrialResult, ...]

    @property
    def share(self) -> Share:
        """Its passes among its graded trials."""
        outcomes = [trial.outcome for trial in self.trials]
        return Share(outcomes.count("pass"), len(outcomes) - outcomes.count("error"))

    @property
    def flaky(self) -> bool:
        """One variant both passed and failed it."""
        passed = {trial.key.variant for trial in self.trials if trial.outcome == "pass"}
        return any(trial.outcome == "fail" and trial.key.variant in passed for trial in self.trials)

    @property
    def stale(self) -> bool:
        return not self.question.unscorable and bool(
            self.verification and self.verification.status == "stale"
        )

    @property
    def missing(self) -> int:
        return self.planned - len(self.trials)

    @property
    def status(self) -> Status:
        passed, graded = self.share
        if self.question.unscorable:
            return "unscorable"
        if graded < self.planned:
            return "error"
        if self.stale:
            return "stale"
        return "pass" if passed == graded else "fail"


@dataclass(frozen=True, slots=True)
class Totals:
    planned: int
    passed: int
    failed: int
    errors: int
    missing: int
    reused: int
    stale: int
    """This and `unscorable` count questions; the others count trials."""
    unscorable: int
    score: float | None
    interval: Interval | None
    calls: int
    mean_calls: float | None
    mean_seconds: float | None
    cost: Cost
    judge_cost: Cost

    @classmethod
    def of(cls, questions: Sequence[QuestionResult]) -> Self:
        trials = [trial for question in questions for trial in question.trials]
        shares = [question.share for question in questions]
        overall = pooled(shares)
        calls = sum(len(trial.called) for trial in trials)
        return cls(
            planned=sum(question.planned for question in questions),
            passed=overall.hits,
            failed=overall.total - overall.hits,
            errors=len(trials) - overall.total,
            missing=sum(question.missing for question in questions),
            reused=sum(trial.reused for trial in trials),
            stale=sum(question.stale for question in questions),
            unscorable=sum(question.status == "unscorable" for question in questions),
            score=overall.rate,
            interval=score_interval(shares),
            calls=calls,
            mean_calls=calls / len(trials) if trials else None,
            mean_seconds=fmean(trial.seconds for trial in trials) if trials else None,
            cost=Cost.total(trial.cost for trial in trials),
            judge_cost=Cost.total(trial.judge_cost for trial in trials),
        )


class Reliability(NamedTuple):
    k: int
    pass_at_k: float
    pass_all_k: float
    questions: int
    """How many had the k graded trials that the estimates need."""


@dataclass(frozen=True, slots=True)
class VariantResult:
    variant: Variant
    questions: tuple[QuestionResult, ...]
    totals: Totals

    def trials(self) -> Iterator[TrialResult]:
        return (trial for question in self.questions for trial in question.trials)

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
