"""How sure a score is, and whether two differ by more than chance. docs/results.md gives the methods."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import accumulate
from math import ceil, comb, exp, floor, lcm, lgamma, log, sqrt
from statistics import NormalDist, fmean
from typing import NamedTuple

from mcp_qa_eval.results import json_keys

Z95 = NormalDist().inv_cdf(0.975)

Interval = tuple[float, float]

FEWEST_SIGNIFICANT_FLIPS = 6
"""Five flips one way and none back is still p = 0.0625."""
ROUNDING = 1e-9
"""Far above the error of floating point, and far below one trial's share of a score."""

_Z_POWER = NormalDist().inv_cdf(0.8)
_NEGLIGIBLE = 1e-30
_FEWEST_QUESTIONS = 3


@json_keys("hits", "total", "rate")
class Share(NamedTuple):
    """A count out of a total, such as a question's passes among its graded trials."""

    hits: int
    total: int

    @property
    def rate(self) -> float | None:
        return self.hits / self.total if self.total else None


def pooled(shares: Sequence[Share]) -> Share:
    return Share(sum(share.hits for share in shares), sum(share.total for share in shares))


def wilson(rate: float, size: float) -> Interval:
    spread = Z95**2 / size
    centre = (rate + spread / 2) / (1 + spread)
    half = Z95 * sqrt(rate * (1 - rate) / size + spread / (4 * size)) / (1 + spread)
    return 0.0 if rate == 0 else centre - half, 1.0 if rate == 1 else centre + half


def score_interval(questions: Sequence[Share]) -> Interval | None:
    rate = pooled(questions).rate
    return None if rate is None else wilson(rate, effective_size([q for q in questions if q.total]))


def effective_size(questions: Sequence[Share]) -> float:
    """How many independent trials these are worth: from one a question up to all of them."""
    hits, trials = pooled(questions)
    typical_repeats = sum(question.total**2 for question in questions) / trials
    least = trials / typical_repeats
    within = flakiness(questions)
    if not within or len(questions) == 1:
        return least
    freedom = len(questions) - 1
    between = sum(total * (passed / total - hits / trials) ** 2 for passed, total in questions) / freedom
    repeats = (trials - typical_repeats) / freedom
    correlation = max(0, (between - within) / (between + (repeats - 1) * within))
    size = trials / (1 + (typical_repeats - 1) * correlation)
    # The correlation is itself estimated from few questions (Korn and Graubard's correction).
    return max(least, size * (Z95 / student_t95(freedom)) ** 2)


def flakiness(questions: Sequence[Share]) -> float | None:
    """The variance among the trials of one question, pooled. None when none was repeated."""
    repeated = [question for question in questions if question.total > 1]
    if not repeated:
        return None
    squares = sum(hits * (total - hits) / total for hits, total in repeated)
    return squares / sum(total - 1 for _, total in repeated)


def student_t95(freedom: int, *, one_sided: bool = False) -> float:
    """By Fisher's expansion, which is good to 0.1% from four degrees of freedom."""
    if freedom < 4:
        return ((6.3138, 2.92, 2.3534) if one_sided else (12.7062, 4.3027, 3.1824))[freedom - 1]
    z = NormalDist().inv_cdf(0.95) if one_sided else Z95
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return float(sum(term / freedom**power for power, term in enumerate(terms)))


def pass_at_k(question: Share, k: int) -> float:
    """The chance that at least one of k trials passes, without bias."""
    return 1 - comb(question.total - question.hits, k) / comb(question.total, k)


def pass_all_k(question: Share, k: int) -> float:
    """The chance that all of k trials pass (pass^k), without bias."""
    return comb(question.hits, k) / comb(question.total, k)


def sign_flip_p_value(differences: Sequence[Fraction]) -> float:
    """The chance of a total this far from zero, if each difference could as well have had the other sign."""
    weights = _whole_numbers([difference for difference in differences if difference])
    observed = abs(sum(weights))
    if not observed:
        return 1.0
    totals = _sum_of(
        [(weight * (2 * up - number), chance) for up, chance in _coin_tosses(number)]
        for weight, number in Counter(map(abs, weights)).items()
    )
    return _probability(sum(chance for total, chance in totals.items() if abs(total) >= observed))


def chance_of_so_few(questions: Sequence[tuple[Share, Share]]) -> float:
    """That the second sides pass no more often than they did, if each question's trials were dealt at random.

    This is the exact Cochran-Mantel-Haenszel test, one-sided; for one question, Fisher's.
    """
    mixed = [pair for pair in questions if 0 < pooled(pair).hits < pooled(pair).total]
    totals = _sum_of(_dealt(pooled(pair), pair[1].total) for pair in mixed)
    observed = sum(second.hits for _, second in mixed)
    return _probability(sum(chance for total, chance in totals.items() if total <= observed))


def stratified_p_value(questions: Sequence[tuple[Share, Share]]) -> float:
    """Two-sided: twice the smaller tail."""
    surplus = sum(
        second.hits - second.total * (pooled((first, second)).rate or 0) for first, second in questions
    )
    return _probability(2 * chance_of_so_few(questions if surplus < 0 else [(b, a) for a, b in questions]))


def _dealt(trials: Share, hand: int) -> list[tuple[int, float]]:
    """The chance of each number of passes among `hand` of the trials."""
    hits, total = trials
    ways = comb(total, hand)
    possible = range(max(0, hand - (total - hits)), min(hits, hand) + 1)
    return [(n, comb(hits, n) * comb(total - hits, hand - n) / ways) for n in possible]


def _sum_of(parts: Iterable[Sequence[tuple[int, float]]]) -> dict[int, float]:
    """The chance of each total of independent numbers, from the chance of each one's values."""
    totals = {0: 1.0}
    for part in parts:
        combined: defaultdict[int, float] = defaultdict(float)
        for total, chance in totals.items():
            for step, step_chance in part:
                combined[total + step] += chance * step_chance
        totals = {total: chance for total, chance in combined.items() if chance > _NEGLIGIBLE}
    return totals


def _probability(value: float) -> float:
    return min(1.0, max(_NEGLIGIBLE, value))


def chance_of_at_least(number: int, chances: Sequence[float]) -> float:
    """That so many of these independent events happen."""
    totals = _sum_of([(0, 1 - chance), (1, chance)] for chance in chances)
    return sum(chance for total, chance in totals.items() if total >= number)


class Sample(NamedTuple):
    mean: float
    sd: float
    size: int

    @classmethod
    def of(cls, values: Sequence[float]) -> "Sample":
        mean = fmean(values)
        return cls(
            mean, sqrt(sum((each - mean) ** 2 for each in values) / max(1, len(values) - 1)), len(values)
        )


def rose_beyond_noise(questions: Sequence[tuple[Sample, Sample]]) -> bool:
    """Whether the second sides are larger by either t-test: across the questions, or across their repeats."""
    return _rose_across_questions(questions) or _rose_across_repeats(questions)


def _rose_across_questions(questions: Sequence[tuple[Sample, Sample]]) -> bool:
    if len(questions) < _FEWEST_QUESTIONS:
        return False
    # The half keeps a question with no calls finite.
    ratios = Sample.of([log((second.mean + 0.5) / (first.mean + 0.5)) for first, second in questions])
    return (
        ratios.mean > student_t95(ratios.size - 1, one_sided=True) * ratios.sd / sqrt(ratios.size) + ROUNDING
    )


def _rose_across_repeats(questions: Sequence[tuple[Sample, Sample]]) -> bool:
    repeated = [(first, second) for first, second in questions if first.size + second.size > 2]
    # A lone trial shows no spread of its own, and may be a fluke: the largest such rise doesn't count.
    if lone := [(first, second) for first, second in repeated if 1 in (first.size, second.size)]:
        repeated.remove(max(lone, key=lambda pair: pair[1].mean - pair[0].mean))
    if not repeated:
        return False
    variance = sum(
        (side.sd if side.size > 1 else other.sd) ** 2 / side.size
        for pair in repeated
        for side, other in (pair, pair[::-1])
    )
    freedom = sum(first.size + second.size - 2 for first, second in repeated)
    rise = sum(second.mean - first.mean for first, second in repeated)
    return rise > student_t95(freedom, one_sided=True) * sqrt(variance) + ROUNDING


def _whole_numbers(differences: Sequence[Fraction]) -> list[int]:
    """Uneven repeats can make the common denominator huge. The test is as valid on a coarser grid."""
    affordable = max(20, int(300_000 / max(1, len(differences)) ** 1.5))
    grid = min(affordable, lcm(*(difference.denominator for difference in differences)))
    return [max(1, round(abs(each) * grid)) * (1 if each > 0 else -1) for each in differences]


def _coin_tosses(number: int) -> list[tuple[int, float]]:
    ways = accumulate(range(number), lambda last, up: last * (number - up) // (up + 1), initial=1)
    outcomes = 2**number
    return [(up, chance) for up, each in enumerate(ways) if (chance := each / outcomes) > _NEGLIGIBLE]


def difference_interval(differences: Sequence[Fraction]) -> Interval:
    """Bonett and Price's: a normal interval, after adding one question that flips each way."""
    size = len(differences) + 2
    centre = float(sum(differences)) / size
    mean_square = (sum(float(difference) ** 2 for difference in differences) + 2) / size
    half = Z95 * sqrt((mean_square - centre**2) / size)
    return max(-1.0, centre - half), min(1.0, centre + half)


def questions_needed(differences: Sequence[Fraction]) -> int | None:
    """To detect differences like these with 80% power (Connor's formula). None if they cancel out."""
    mean = sum(differences, Fraction()) / len(differences)
    if not mean:
        return None
    mean_square = sum(difference**2 for difference in differences) / len(differences)
    needed = (Z95 * sqrt(mean_square) + _Z_POWER * sqrt(mean_square - mean**2)) ** 2 / mean**2
    changed = sum(map(bool, differences))
    return ceil(max(needed, FEWEST_SIGNIFICANT_FLIPS * len(differences) / changed))


def questions_needed_unpaired(first: float, second: float) -> int | None:
    """The same for each side, if the two runs asked different questions."""
    if abs(first - second) < ROUNDING:
        return None
    mean = (first + second) / 2
    alike, apart = sqrt(2 * mean * (1 - mean)), sqrt(first * (1 - first) + second * (1 - second))
    return ceil(((Z95 * alike + _Z_POWER * apart) / (first - second)) ** 2)


def chance_of_drop(rate: float, first_trials: int, second_trials: int, max_drop: float) -> float:
    """That the second of two runs, which both pass at `rate`, scores over `max_drop` below the first."""
    second = _binomial(second_trials, rate)
    at_most = dict(zip(second, accumulate(second.values()), strict=True))
    highest = max(second)
    chance = 0.0
    for passed, first_chance in _binomial(first_trials, rate).items():
        too_few = floor((passed / first_trials - max_drop - ROUNDING) * second_trials)
        chance += first_chance * at_most.get(min(too_few, highest), 0)
    return chance


def _binomial(trials: int, rate: float) -> dict[int, float]:
    """The chance of each count that is not vanishingly rare, for a rate strictly between 0 and 1."""
    reach = 7 * sqrt(trials * rate * (1 - rate)) + 10
    likely = range(max(0, floor(trials * rate - reach)), min(trials, ceil(trials * rate + reach)) + 1)
    scale, odds = lgamma(trials + 1) + trials * log(1 - rate), log(rate / (1 - rate))
    return {hits: exp(scale + hits * odds - lgamma(hits + 1) - lgamma(trials - hits + 1)) for hits in likely}
