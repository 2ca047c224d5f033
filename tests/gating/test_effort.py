import random

import pytest
from scipy.stats import fisher_exact

from mcp_qa_eval.analysis.baselines import make_baseline
from mcp_qa_eval.analysis.comparison import compare_runs
from mcp_qa_eval.analysis.effort import found_nothing, growth
from mcp_qa_eval.analysis.summary import summarise
from mcp_qa_eval.core.run import Gate
from mcp_qa_eval.core.trial import Usage
from mcp_qa_eval.reports.changes import regressions
from mcp_qa_eval.reports.comparison import conclusion, evidence, mark, measures
from mcp_qa_eval.results.statistics import Sample, Share, stratified_p_value
from tests.support.runs import attempt, exchange, make_run, variant


def with_calls(table, **options):
    """Each word is a question, and each digit the calls of one passing trial."""
    return make_run(
        [[attempt(exchanges=[exchange()] * int(n)) for n in word] for word in table.split()], **options
    )


def growth_gate(before, after, **limits):
    summary = summarise(with_calls(after, gate=Gate(baseline=make_baseline(with_calls(before)), **limits)))
    return summary.gates[1]


@pytest.mark.parametrize(
    ("before", "after", "passes"),
    [
        ("2 2 2 2 1", "5 4 5 5 1", False),
        ("2 2 2 2 2", "6 6 6 2 2", False),
        ("2 2 2 2 2", "3 3 3 3 3", True),
        ("1 1 1 1 1", "9 1 1 1 1", True),
        ("111 111 111 111 111", "9 1 1 1 1", True),
        ("111 111 111 111 111", "5 5 1 1 1", False),
        ("111 111 111", "888 111 111", False),
        ("111 111 111", "191 111 111", True),
        ("191 119", "919 199", True),
        ("4 4 4", "1 1 1", True),
    ],
)
def test_growth_fails_only_over_the_limit_and_beyond_noise(before, after, passes):
    gate = growth_gate(before, after)
    assert (gate.name, gate.passed) == ("max-growth", passes)


def test_the_dearest_questions_are_named():
    assert growth_gate("1 1 1 2", "3 1 5 4").dearest == ("3", "1", "4")


def test_the_limit_may_be_over_100_percent():
    assert growth_gate("1 1 1", "3 3 3", max_growth=2).passed


def test_tokens_count_too_but_only_on_the_same_model():
    baseline = make_baseline(make_run("P P P"))
    dear = [attempt(usage=Usage(cache_read=9000))] * 3
    assert summarise(make_run(dear, gate=Gate(baseline=baseline))).verdict == "fail"
    other = summarise(make_run(dear, gate=Gate(baseline=baseline), variants=[variant("other")]))
    assert (other.verdict, "effort is not compared" in other.gates[0].reason) == ("pass", True)


@pytest.mark.parametrize(("questions", "repeats"), [(5, (1, 1)), (10, (1, 1)), (10, (3, 1)), (5, (3, 3))])
def test_a_model_whose_effort_varies_seldom_raises_an_alarm(questions, repeats):
    rng, alarms = random.Random(2), 0
    for _ in range(1000):
        needs = [rng.randint(1, 5) for _ in range(questions)]
        pairs = [
            tuple(
                Sample.of([round(need * rng.lognormvariate(0, 0.5)) or 1 for _ in range(n)]) for n in repeats
            )
            for need in needs
        ]
        grown = growth("calls", pairs)
        alarms += grown.beyond_noise and grown.growth > 0.5
    assert alarms < 50


@pytest.mark.parametrize(
    ("text", "is_empty"),
    [
        *((text, True) for text in ("", "[]", "{}", "null", "No results.", "No memos found for 'trip'.")),
        *(
            (text, True)
            for text in ("Found 0 books", "Commit history:\n", '{"entities": [], "relations": []}')
        ),
        ('{"data": {"items": [], "total": 0}, "page": 1, "filter": "trip"}', True),
        ('{"result": "No matching notes."}', True),
        *(
            (text, False)
            for text in ("0", "false", "No. 5 Baker Street", "Norway", "Count: 0", '{"count": 0}')
        ),
        ('{"id": 3, "title": "Trip", "tags": []}', False),
        ('{"entities": [1], "relations": []}', False),
    ],
)
def test_what_counts_as_finding_nothing(text, is_empty):
    assert found_nothing(exchange(text=text), variant().server) == is_empty


def test_a_detour_is_named_for_the_variant_that_takes_it():
    around = attempt(
        exchanges=[exchange(text="[]"), exchange(text="Bad", is_error=True), exchange("read_all")]
    )
    summary = summarise(make_run("P P", [around, around]))
    assert [text for _, text in regressions(summary)] == [
        "On claude-test-2: `search_memos` found nothing 2 times and failed 2 times in 4; "
        "the model then used `read_all`."
    ]
    assert (summary.tools[0].empty, summary.tools[0].errors) == (2, 2)


def test_compare_does_not_call_a_dearer_run_the_same():
    dearer = compare_runs(with_calls("1 1 1"), with_calls("2 2 2"))
    assert conclusion(dearer) == "The two scored alike, but the second took 100% more calls."
    assert mark(dearer) == ("fail", "Dearer")
    assert conclusion(compare_runs(with_calls("1 1"), with_calls("1 2"))).endswith("which could be noise.")
    assert conclusion(compare_runs(with_calls("1 2"), with_calls("1 2"))) == "The two scored the same."


def test_tokens_that_were_not_reported_are_no_saving():
    untold = compare_runs(make_run("P P P"), make_run([attempt(usage=Usage(dollars=None))] * 3))
    assert conclusion(untold) == "The two scored the same."
    assert ("Tokens a trial", "1.4k", "-", "-") in measures(untold).rows


def test_compare_answers_for_these_questions_and_for_others():
    repeated = compare_runs(make_run("FFFFF " * 3 + "PPPPP"), make_run("PPPPP " * 4))
    assert (repeated.on_these_questions.significant, repeated.significant) == (True, False)
    assert repeated.on_these_questions.p_value == pytest.approx(2 / 252**3)
    assert [text for label, text in evidence(repeated) if label in ("These", "Others")] == [
        "Did these questions change? Yes, they got better (p < 0.001).",
        "Would other questions like them? These do not show that (p = 0.250).",
    ]
    once = compare_runs(make_run("F F F P"), make_run("P P P P"))
    assert once.to_dict()["on_these_questions"] == {"p_value": 0.25, "significant": False}


@pytest.mark.parametrize("table", [[[1, 6], [5, 2]], [[9, 1], [1, 3]], [[2, 2], [2, 2]]])
def test_for_one_question_it_is_fishers_test_doubled(table):
    tail = min(fisher_exact(table, alternative=side).pvalue for side in ("less", "greater"))
    pair = tuple(Share(passed, passed + failed) for passed, failed in table)
    assert stratified_p_value([pair]) == pytest.approx(min(1, 2 * tail))
