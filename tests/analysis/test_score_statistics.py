import random
from itertools import combinations
from statistics import fmean

import pytest
from scipy import stats

from mcp_qa_eval.results.statistics import Share, pass_all_k, pass_at_k, score_interval, student_t95


def once_each(passed, total):
    return [Share(1, 1)] * passed + [Share(0, 1)] * (total - passed)


@pytest.mark.parametrize("total", [1, 2, 10, 30, 201])
def test_one_trial_a_question_gives_wilsons_interval(total):
    for passed in {0, 1, total // 2, total - 1, total}:
        oracle = stats.binomtest(passed, total).proportion_ci(method="wilson")
        assert score_interval(once_each(passed, total)) == pytest.approx(tuple(oracle))


def test_known_intervals():
    assert score_interval(once_each(27, 30)) == pytest.approx((0.744, 0.965), abs=5e-4)
    assert score_interval(once_each(10, 10)) == (pytest.approx(0.722, abs=5e-4), 1)
    assert score_interval([Share(0, 0)]) is None


@pytest.mark.parametrize("passed", [0, 9, 10])
def test_repeating_a_model_that_answers_alike_narrows_nothing(passed):
    repeated = [Share(50, 50)] * passed + [Share(0, 50)] * (10 - passed)
    assert score_interval(repeated) == pytest.approx(score_interval(once_each(passed, 10)))


def test_repeats_that_vary_narrow_the_interval_but_never_past_independent_trials():
    def width(questions):
        low, high = score_interval(questions)
        return high - low

    assert width(once_each(80, 100)) < width([Share(8, 10)] * 10) < width(once_each(8, 10)) / 2


def test_a_single_question_counts_once_however_often_it_is_asked():
    assert score_interval([Share(5, 10)]) == pytest.approx((0.0546, 0.9454), abs=1e-4)


def test_students_t_agrees_with_scipy():
    for freedom in (1, 2, 3, 4, 5, 9, 29, 1000):
        assert student_t95(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-3)


def test_pass_at_k_is_the_mean_over_every_choice_of_k_trials():
    trials = [True] * 3 + [False] * 4
    for k in range(1, 8):
        assert pass_at_k(Share(3, 7), k) == pytest.approx(fmean(map(any, combinations(trials, k))))
        assert pass_all_k(Share(3, 7), k) == pytest.approx(fmean(map(all, combinations(trials, k))))


def coverage(rng, questions, repeats, score, correlation, runs):
    weight = 1 / correlation - 1
    covered = 0
    for _ in range(runs):
        rates = [rng.betavariate(score * weight, (1 - score) * weight) for _ in range(questions)]
        shares = [Share(sum(rng.random() < rate for _ in range(repeats)), repeats) for rate in rates]
        low, high = score_interval(shares)
        covered += low <= score <= high
    return covered / runs


@pytest.mark.parametrize("questions", [10, 30])
@pytest.mark.parametrize("repeats", [1, 3, 10])
def test_coverage_averages_93_percent_or_more(questions, repeats):
    rng = random.Random(1)
    cells = [
        coverage(rng, questions, repeats, score, correlation, runs=300)
        for score in (0.5, 0.7, 0.9)
        for correlation in (0.05, 0.4, 0.9)
    ]
    assert 0.93 <= fmean(cells) <= 0.985
    assert min(cells) >= 0.88
