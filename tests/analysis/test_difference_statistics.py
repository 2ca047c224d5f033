import random
from fractions import Fraction
from statistics import fmean

import pytest
from scipy import stats

from mcp_qa_eval.results.statistics import (
    chance_of_drop,
    difference_interval,
    questions_needed,
    questions_needed_unpaired,
    sign_flip_p_value,
)


def flips(up, down, same=0):
    return [Fraction(1)] * up + [Fraction(-1)] * down + [Fraction(0)] * same


def test_six_flips_one_way_and_none_back():
    assert sign_flip_p_value(flips(6, 0, same=4)) == 0.03125
    assert sign_flip_p_value(flips(0, 0, same=4)) == 1


@pytest.mark.parametrize(("up", "down"), [(1, 0), (0, 5), (3, 3), (9, 2), (20, 41), (2600, 2400)])
def test_one_trial_a_question_is_the_exact_mcnemar_test(up, down):
    assert sign_flip_p_value(flips(up, down, same=3)) == pytest.approx(stats.binomtest(up, up + down).pvalue)


@pytest.mark.parametrize("seed", range(5))
def test_repeats_give_the_exact_permutation_test(seed):
    rng = random.Random(seed)
    differences = [Fraction(rng.randint(1, 5), 5) - Fraction(rng.randint(0, 3), 3) for _ in range(9)]
    whole = [int(difference * 15) for difference in differences]
    oracle = stats.permutation_test(
        (whole,), lambda values, axis: values.sum(axis=axis), permutation_type="samples", vectorized=True
    )
    assert sign_flip_p_value(differences) == pytest.approx(oracle.pvalue)


def test_many_questions_with_uneven_repeats_agree_with_the_normal_limit():
    rng = random.Random(3)
    differences = [Fraction(rng.randint(-10, 11), rng.randint(11, 23)) for _ in range(500)]
    z = sum(differences) / float(sum(difference**2 for difference in differences)) ** 0.5
    assert sign_flip_p_value(differences) == pytest.approx(2 * stats.norm.sf(abs(z)), rel=0.1)


@pytest.mark.parametrize("repeats", [1, 5])
def test_the_interval_covers_and_the_test_keeps_its_level(repeats):
    rng = random.Random(2)

    def differences(questions, factor):
        def rate(chance):
            return Fraction(sum(rng.random() < chance for _ in range(repeats)), repeats)

        chances = [rng.betavariate(2, 0.5) for _ in range(questions)]
        return [rate(chance * factor) - rate(chance) for chance in chances]

    intervals = [
        (difference_interval(differences(questions, factor)), 0.8 * (factor - 1))
        for questions in (10, 30)
        for factor in (1, 0.8, 0.4)
        for _ in range(150)
    ]
    assert fmean(low <= truth <= high for (low, high), truth in intervals) >= 0.93
    assert fmean(sign_flip_p_value(differences(30, 1)) < 0.05 for _ in range(300)) <= 0.06


def test_the_interval_holds_the_difference_even_at_the_extremes():
    for up, down, same in [(1, 0, 0), (10, 0, 0), (0, 300, 0), (0, 0, 1), (99, 1, 0)]:
        low, high = difference_interval(flips(up, down, same))
        assert -1 <= low <= (up - down) / (up + down + same) <= high <= 1


def test_questions_needed():
    assert questions_needed_unpaired(0.9, 0.87) == 1774
    assert questions_needed_unpaired(0.9, 0.9) is None
    assert questions_needed(flips(1, 1, same=8)) is None
    assert questions_needed(flips(2, 0)) == 6


@pytest.mark.parametrize(("up", "down", "same"), [(1, 0, 9), (3, 1, 6), (5, 2, 23)])
def test_that_many_questions_give_about_80_percent_power(up, down, same):
    rng, seen = random.Random(4), flips(up, down, same)
    needed = questions_needed(seen)
    assert 0.7 <= fmean(sign_flip_p_value(rng.choices(seen, k=needed)) < 0.05 for _ in range(300)) <= 0.9


@pytest.mark.parametrize(("rate", "first", "second"), [(0.9, 10, 10), (0.9, 100, 100), (0.5, 20, 60)])
def test_the_chance_of_a_drop_agrees_with_scipy(rate, first, second):
    before, after = (stats.binom.pmf(range(trials + 1), trials, rate) for trials in (first, second))
    oracle = sum(
        before[a] * after[b]
        for a in range(first + 1)
        for b in range(second + 1)
        if Fraction(a, first) - Fraction(b, second) > Fraction(1, 20)
    )
    assert chance_of_drop(rate, first, second, 0.05) == pytest.approx(oracle)
