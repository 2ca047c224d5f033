"""Which questions did worse than in a baseline, and whether that is a loss or chance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil, floor, sqrt

from mcp_qa_eval.config.settings import DEFAULT_CONFIRM
from mcp_qa_eval.core.baseline import Baseline, Tally
from mcp_qa_eval.core.run import Gate
from mcp_qa_eval.core.trial import TrialKey
from mcp_qa_eval.results.comparison import ALPHA
from mcp_qa_eval.results.questions import QuestionResult, VariantResult
from mcp_qa_eval.results.run import FalseAlarm, Loss
from mcp_qa_eval.results.statistics import (
    ROUNDING,
    Share,
    chance_of_at_least,
    chance_of_drop,
    chance_of_so_few,
    flakiness,
    pooled,
)
from mcp_qa_eval.runlog.identity import pair

MOST_REPEATS = 500
MOST_CONFIRMATIONS = 20
BEYOND_CHANCE = 0.001
"""A fall this unlikely is a loss, even if the question still passes now and then."""


@dataclass(frozen=True)
class Shared:
    """A question that the baseline graded, and that this run has too."""

    tally: Tally
    result: QuestionResult

    @property
    def before(self) -> Share:
        return Share(self.tally.passed, self.tally.passed + self.tally.failed)

    @property
    def after(self) -> Share:
        """With its confirmations."""
        outcomes = [trial.outcome for trial in self.result.confirmations if trial.outcome != "error"]
        return pooled([self.result.share, Share(outcomes.count("pass"), len(outcomes))])

    @property
    def drop(self) -> float:
        now = self.result.share.rate
        return 0 if now is None else (self.before.rate or 0) - now

    @property
    def never_passes(self) -> bool:
        """It used to, as a rule."""
        return not self.after.hits and self.tally.passed > self.tally.failed and bool(self.after.total)

    @property
    def loss(self) -> Loss:
        return Loss(self.result.label, self.result.question, self.before, self.after)

    def next_confirmation(self, most: int) -> TrialKey | None:
        trials, made = self.result.trials, self.after.total - self.result.share.total
        # Of a question's shards, the one with its first trial confirms it.
        is_due = self.never_passes and self.result.status == "fail" and not trials[0].key.repeat
        return trials[0].key.confirming(made + 1) if is_due and made < most else None


def shared_questions(baseline: Baseline, result: VariantResult) -> list[Shared]:
    pairs = pair(baseline.questions, [each.case for each in result.questions])
    shared = (Shared(baseline.questions[old], result.questions[new]) for old, new in pairs)
    return [each for each in shared if each.before.total]


def lost_and_flaky(shared: Sequence[Shared], confirmations: int) -> tuple[list[Shared], list[Shared]]:
    """Of those that did worse. One that has yet to be asked again is in neither."""
    all_fell = chance_of_so_few([(each.before, each.after) for each in shared]) < BEYOND_CHANCE
    lost, flaky = [], []
    for each in (each for each in shared if each.drop > ROUNDING):
        is_confirmed = each.never_passes and each.after.total - each.result.share.total >= confirmations
        if is_confirmed or all_fell or chance_of_so_few([(each.before, each.after)]) < BEYOND_CHANCE:
            lost.append(each)
        elif not each.never_passes:
            flaky.append(each)
    return lost, flaky


def false_alarm(shared: Sequence[Shared], gate: Gate) -> FalseAlarm:
    """From the baseline's results alone, since the run's may hold a real regression."""
    rate = _flaky_rate([each.before for each in shared])

    def with_confirmations(number: int) -> float:
        chances = list(_chances_of_loss(shared, rate, number))
        too_many = floor(gate.max_drop * len(shared) + ROUNDING) + 1
        return min(1, chance_of_at_least(too_many, chances) + BEYOND_CHANCE)

    # Fewer than the default would lean too hard on the estimate.
    more = range(max(gate.confirm + 1, DEFAULT_CONFIRM), MOST_CONFIRMATIONS + 1)
    enough = (number for number in more if with_confirmations(number) < ALPHA)
    if gate.confirm:
        chance = with_confirmations(gate.confirm)
        return FalseAlarm(chance, None, next(enough, None) if chance >= ALPHA else None)
    before, after = pooled([each.before for each in shared]), pooled([each.result.share for each in shared])
    chance = chance_of_drop(rate, before.total, after.total, gate.max_drop)
    if chance < ALPHA:
        return FalseAlarm(chance, None)
    sizes = {
        n: n * len(shared) for n in range(ceil(after.total / len(shared)), MOST_REPEATS + 1) if gate.max_drop
    }
    repeats = (n for n, size in sizes.items() if chance_of_drop(rate, size, size, gate.max_drop) < ALPHA)
    return FalseAlarm(chance, next(repeats, None), next(enough, None))


def _flaky_rate(questions: Sequence[Share]) -> float:
    passed, trials = pooled(questions)
    rate = passed / trials
    if (variance := flakiness(questions)) is not None:
        # Only flaky questions raise false alarms: take the pass rate whose trials vary as much.
        lean = sqrt(max(0, 0.25 - variance))
        rate = 0.5 + lean if rate >= 0.5 else 0.5 - lean
    # A perfect record over a few trials does not show that the next will be perfect too.
    return min(max(rate, 0.5 / trials), 1 - 0.5 / trials)


def _chances_of_loss(shared: Sequence[Shared], rate: float, confirmations: int) -> Iterator[float]:
    for each in shared:
        if each.tally.passed > each.tally.failed:
            failing = each.tally.failed / each.before.total or 1 - rate
            yield failing ** (each.result.share.total + confirmations)
