import random

import pytest

from mcp_qa_eval.analysis.baselines import make_baseline
from mcp_qa_eval.analysis.summary import summarise
from mcp_qa_eval.core.question import Intent
from mcp_qa_eval.core.run import Gate
from mcp_qa_eval.core.trial import Verification
from tests.support.runs import make_run, question, variant


def scoring(passed, total):
    return "P " * passed + "F " * (total - passed)


def against(before, after, **options):
    return summarise(make_run(after, gate=Gate(baseline=make_baseline(make_run(before))), **options))


@pytest.mark.parametrize(
    ("passed", "total", "minimum", "status"),
    [(9, 10, 0.9, 0), (8, 10, 0.9, 1), (57, 100, 0.57, 0), (3, 10, 0.1 + 0.2, 0), (0, 2, 0, 0)],
)
def test_the_gate_decides_and_a_tie_passes(passed, total, minimum, status):
    assert summarise(make_run(scoring(passed, total), gate=Gate(min_score=minimum))).exit_status == status


def test_a_narrow_miss_does_not_read_as_a_tie():
    (gate,) = summarise(make_run("P P F", gate=Gate(min_score=0.667))).gates
    assert gate.reason == "The score, 66.67%, is under the minimum of 66.7%."


def test_a_gate_with_no_limit_forgives_nothing():
    assert summarise(make_run("P F", gate=Gate())).exit_status == 1


def test_a_drop_equal_to_the_limit_passes():
    assert against(scoring(20, 20), scoring(19, 20)).exit_status == 0
    assert against(scoring(20, 20), scoring(18, 20)).exit_status == 1


def test_errors_stale_and_unscorable_questions_pass_no_gate():
    gate = Gate(min_score=0)
    stale = variant(verifications={1: Verification(status="stale")})
    runs = [
        make_run("P E", gate=gate),
        make_run("P -", gate=gate, variants=[stale]),
        make_run("P -", gate=gate, questions=[question(), question(2, unscorable="No answer.")]),
    ]
    summaries = [summarise(run) for run in runs]
    assert [summary.exit_status for summary in summaries] == [3, 1, 1]
    assert all((s.gates[-1].name, s.gates[-1].passed) == ("complete", False) for s in summaries)


def test_only_shared_questions_count_wherever_they_now_stand():
    moved = [question(9), question(1, id="2", file="new/e.xml"), question(2, id="3", file="new/e.xml")]
    assert against("P P", "F P P", questions=moved).exit_status == 0
    assert against("P P", "P P F", questions=moved).exit_status == 1


def test_no_shared_question_never_passes():
    summary = against("P", "P", questions=[question(7)])
    assert summary.exit_status == 1
    assert "share no graded question" in summary.gates[0].reason


def test_every_variant_must_pass():
    summary = summarise(make_run("P P P P", "P P F F", gate=Gate(min_score=0.75)))
    assert (summary.exit_status, [gate.passed for gate in summary.gates]) == (1, [True, False])


def test_held_out_intents_have_their_own_gate():
    questions = [question(1, intent=Intent()), question(2, intent=Intent(held_out=True))]
    gate = Gate(min_held_out=1)
    assert summarise(make_run("F P", questions=questions, gate=gate)).exit_status == 0
    assert summarise(make_run("P F", questions=questions, gate=gate)).exit_status == 1
    assert summarise(make_run("P P", gate=gate)).exit_status == 1


def test_ten_questions_at_90_percent_raise_a_false_alarm_a_third_of_the_time():
    alarm = against(scoring(9, 10), scoring(2, 10)).gates[0].false_alarm
    assert alarm.rate == pytest.approx(0.344, abs=0.001)

    rng, trials = random.Random(5), alarm.repeats_needed * 10
    scores = [sum(rng.random() < 0.9 for _ in range(trials)) for _ in range(8000)]
    drops = [first - second > trials / 20 for first, second in zip(scores[::2], scores[1::2], strict=True)]
    assert 0.03 < sum(drops) / len(drops) < 0.056


def test_steady_questions_raise_few_false_alarms_and_a_short_perfect_record_still_some():
    steady = "PPPPP " * 9 + "FFFFF"
    alarm = against(steady, steady).gates[0].false_alarm
    assert (alarm.rate < 0.05, alarm.repeats_needed) == (True, None)
    assert against(scoring(10, 10), scoring(10, 10)).gates[0].false_alarm.rate > 0.2
