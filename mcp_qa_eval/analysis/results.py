"""Gathers a run's trials by variant and question, in one pass over its log."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, NamedTuple, Self

from mcp_qa_eval.analysis.blame import blame
from mcp_qa_eval.analysis.score_statistics import (
    Interval,
    Share,
    pass_all_k,
    pass_at_k,
    pooled,
    score_interval,
)
from mcp_qa_eval.analysis.tool_usage import ToolLedger
from mcp_qa_eval.analysis.trial_result import Cost, TrialResult
from mcp_qa_eval.checks.intent import read_choice
from mcp_qa_eval.core.proof import Verification
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.run import Run, Variant

Status = Literal["pass", "fail", "error", "stale", "unscorable"]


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


def gather(run: Run, ledger: ToolLedger | None = None) -> tuple[VariantResult, ...]:
    """Questions that were dealt wholly to other shards are left out."""
    header = run.header
    trials: defaultdict[tuple[int, int], list[TrialResult]] = defaultdict(list)
    for graded in run.trials():
        position, index, _ = graded.key
        question, variant = header.questions[position], header.variants[index]
        intent = question.intent if graded.outcome != "error" else None
        choice = read_choice(intent, graded.trial, variant.server) if intent else None
        blamed = blame(question, graded, variant, variant.verifications.get(position))
        trials[position, index].append(TrialResult.of(graded, blamed, choice))
        if ledger is not None:
            ledger.add(graded, blamed)
    planned = Counter(key[:2] for key in header.plan())
    ids = Counter(question.id for question in header.questions)

    def result(index: int, variant: Variant) -> VariantResult:
        questions = tuple(
            QuestionResult(
                position=position,
                question=question,
                label=question.id if ids[question.id] == 1 else f"{question.file}:{question.id}",
                verification=variant.verifications.get(position),
                planned=planned[position, index],
                trials=tuple(trials.pop((position, index), ())),
            )
            for position, question in enumerate(header.questions)
            if planned[position, index] or question.unscorable or header.is_stale(position, index)
        )
        return VariantResult(variant, questions, Totals.of(questions))

    return tuple(result(index, variant) for index, variant in enumerate(header.variants))


def across(variants: Sequence[VariantResult]) -> tuple[QuestionResult, ...]:
    """Each question once, with its trials in every variant."""
    if len(variants) == 1:
        return variants[0].questions
    by_position: defaultdict[int, list[QuestionResult]] = defaultdict(list)
    for variant in variants:
        for question in variant.questions:
            by_position[question.position].append(question)
    return tuple(
        QuestionResult(
            position=position,
            question=parts[0].question,
            label=parts[0].label,
            verification=next((part for part in parts if part.stale), parts[0]).verification,
            planned=sum(part.planned for part in parts),
            trials=tuple(trial for part in parts for trial in part.trials),
        )
        for position, parts in sorted(by_position.items())
    )
