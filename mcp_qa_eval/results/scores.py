"""How sure a score is. docs/results.md gives the methods."""

from collections.abc import Sequence
from math import comb, sqrt
from statistics import NormalDist
from typing import NamedTuple

from mcp_qa_eval.results import json_keys

Z95 = NormalDist().inv_cdf(0.975)

Interval = tuple[float, float]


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


def student_t95(freedom: int) -> float:
    """By Fisher's expansion, which is good to 0.1% from four degrees of freedom."""
    if freedom < 4:
        return (12.7062, 4.3027, 3.1824)[freedom - 1]
    z = Z95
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
