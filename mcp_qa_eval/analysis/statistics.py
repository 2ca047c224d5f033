"""Whether two runs differ by more than chance. docs/statistics.md gives the methods."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate
from math import ceil, exp, floor, lcm, lgamma, log, sqrt
from statistics import NormalDist

from mcp_qa_eval.results.scores import Z95, Interval

FEWEST_TELLING_FLIPS = 6
"""Five flips one way and none back is still p = 0.0625."""
ROUNDING = 1e-9
"""Far above the error of floating point, and far below one trial's share of a score."""

_Z_POWER = NormalDist().inv_cdf(0.8)
_NEGLIGIBLE = 1e-30


def sign_flip_p_value(differences: Sequence[Fraction]) -> float:
    """The chance of a total this far from zero, if each difference could as well have had the other sign."""
    weights = _whole_numbers([difference for difference in differences if difference])
    observed = abs(sum(weights))
    if not observed:
        return 1.0
    totals = {0: 1.0}
    for weight, number in Counter(map(abs, weights)).items():
        group = [(weight * (2 * up - number), chance) for up, chance in _coin_tosses(number)]
        combined: defaultdict[int, float] = defaultdict(float)
        for total, chance in totals.items():
            for step, step_chance in group:
                combined[total + step] += chance * step_chance
        totals = {total: chance for total, chance in combined.items() if chance > _NEGLIGIBLE}
    return min(
        1.0, max(_NEGLIGIBLE, sum(chance for total, chance in totals.items() if abs(total) >= observed))
    )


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
    return ceil(max(needed, FEWEST_TELLING_FLIPS * len(differences) / changed))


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
