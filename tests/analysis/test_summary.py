import tracemalloc

import pytest

from mcp_qa_eval.analysis.summary import summarise
from mcp_qa_eval.core.question import ScriptedCall
from mcp_qa_eval.core.run import Conditions
from mcp_qa_eval.core.trial import Usage, Verdict, Verification
from tests.support.runs import MemoryRun, attempt, exchange, make_run, question, variant

STALE = Verification(status="stale", by="proof", derived="Porto")


@pytest.mark.parametrize(
    ("trials", "verdict", "status", "score", "statuses"),
    [
        ("P P", "pass", 0, 1, "pass pass"),
        ("PP PF", "fail", 1, 0.75, "pass fail"),
        ("P F E", "incomplete", 3, 0.5, "pass fail error"),
        ("PP P-", "incomplete", 3, 1, "pass error"),
        ("FE", "incomplete", 3, 0, "error"),
        ("E -", "incomplete", 3, None, "error error"),
    ],
)
def test_verdicts(trials, verdict, status, score, statuses):
    summary = summarise(make_run(trials))
    assert (summary.verdict, summary.exit_status, summary.score) == (verdict, status, score)
    assert [result.status for result in summary.questions] == statuses.split()
    assert (summary.interval is None) == (score is None)


def test_a_stale_question_fails_the_run_but_not_the_model():
    summary = summarise(make_run("P -", variants=[variant(verifications={1: STALE})]))
    assert (summary.exit_status, summary.score) == (1, 1)
    assert (summary.planned, summary.stale, summary.questions[1].status) == (1, 1, "stale")
    assert summarise(make_run("E -", variants=[variant(verifications={1: STALE})])).exit_status == 3
    assert summarise(make_run("-", variants=[variant(verifications={0: STALE})])).exit_status == 1


def test_unscorable_questions_are_skipped_but_never_pass_alone():
    skipped = question(2, unscorable="It has no answer.")
    summary = summarise(make_run("P -", questions=[question(), skipped]))
    assert (summary.verdict, summary.planned, summary.unscorable) == ("pass", 1, 1)
    assert summarise(make_run("-", questions=[skipped])).verdict == "incomplete"


def test_causes():
    crashed = attempt(verdicts=[Verdict(check="judge", kind="judge", outcome="error", reason="Unreadable.")])
    run = make_run(["P", attempt("fail", exchanges=[]), "E", crashed, attempt(verdicts=[])])
    trials = summarise(run).variants[0].trials
    assert [trial.cause for trial in trials] == [None, "no_tool_use", "server_error", *["check_error"] * 2]
    assert [trial.reason for trial in trials[2:4]] == ["The server answered 503.", "Unreadable."]


def test_a_proof_that_cannot_run_makes_the_run_incomplete():
    broken = Verification(status="error", reason="line 4: no such tool")
    summary = summarise(make_run("P", variants=[variant(verifications={0: broken})]))
    assert (summary.verdict, summary.passed, summary.questions[0].status) == ("incomplete", 1, "error")
    assert summary.outages == ["Question 1 could not be verified: line 4: no such tool"]


def test_a_model_that_judges_itself_is_warned_of():
    assert (
        "judged its own" in summarise(make_run("P", conditions=Conditions(judge="claude-test"))).warnings[0]
    )
    assert not summarise(make_run("P", conditions=Conditions(judge="other"))).warnings


def test_cost_leaves_out_reused_trials_and_keeps_the_judge_apart():
    judged = Verdict(check="judge", kind="judge", outcome="pass", usage=Usage(input=7, dollars=0.5))
    totals = summarise(make_run(["P", attempt(reused=True), attempt(verdicts=[judged])]))
    assert (totals.reused, totals.cost) == (1, (2000, 200, 600, 100, 0.02))
    assert totals.judge_cost == (7, 0, 0, 0, 0.5)


def test_one_unknown_price_makes_the_total_unknown():
    totals = summarise(make_run(["P", attempt(usage=Usage(input=5, dollars=None))]))
    assert (totals.cost.dollars, totals.cost.input) == (None, 1005)


def test_repeats_give_pass_rates_flaky_questions_and_pass_at_k():
    result = summarise(make_run("PPP PFF FFF PPE")).variants[0]
    assert [q.share for q in result.questions] == [(3, 3), (1, 3), (0, 3), (2, 2)]
    assert [q.flaky for q in result.questions] == [False, True, False, False]
    assert result.reliability[1] == pytest.approx((2, (2 + 2 / 3) / 4, 0.5, 4))
    assert result.reliability[2] == pytest.approx((3, 2 / 3, 1 / 3, 3))


def test_each_variant_has_its_results_and_is_compared_with_the_first():
    summary = summarise(make_run("P P", "P F", "F F"))
    assert [result.score for result in summary.variants] == [1, 0.5, 0]
    assert [comparison.difference for comparison in summary.comparisons] == [-0.5, -1]
    assert (summary.planned, summary.score, len(summary.questions)) == (6, 0.5, 2)
    assert not any(result.flaky for result in summary.questions)


def test_a_question_stale_on_one_target_is_still_scored_on_the_other():
    targets = [variant("old"), variant("new", target="next", verifications={0: STALE})]
    summary = summarise(make_run("P P", "- P", variants=targets))
    assert [result.questions[0].status for result in summary.variants] == ["pass", "stale"]
    assert (summary.questions[0].status, summary.stale, summary.target) == ("stale", 1, "demo, next")


def test_a_shard_is_summarised_over_its_own_plan():
    summary = summarise(make_run("- P - P", shard=(2, 2)))
    assert (summary.verdict, summary.planned) == ("pass", 2)
    assert [result.label for result in summary.questions] == ["2", "4"]
    assert "shard 2 of 2" in summary.notes[0]
    assert summarise(make_run("-", shard=(2, 2))).verdict == "pass"


def test_scripted_cases_need_no_advice_on_adding_a_model():
    scripted = question(script=(ScriptedCall(tool="search_memos"),))
    summary = summarise(make_run("P", questions=[scripted], variants=[variant(model=None)]))
    assert (summary.model, summary.notes) == (None, ("No model took part.",))


def test_no_transcript_is_kept():
    trials = 1000

    class Streamed(MemoryRun):
        def trials(self):
            for key in self.header.plan():
                yield attempt(exchanges=[exchange(text=f"{key}" * 500)], summary=f"{key}" * 100).but(key=key)

    run = Streamed(make_run(["P" * (trials // 10)] * 10).header, {})
    tracemalloc.start()
    try:
        summary = summarise(run)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert summary.passed == trials
    assert peak / trials < 1000


def test_a_model_that_never_calls_a_tool_is_named_beside_the_score():
    idle = [attempt("fail", exchanges=[])] * 3
    [note] = summarise(make_run(idle)).notes
    assert note.startswith("claude-test called no tool in any trial")
    assert summarise(make_run([*idle, "F"])).notes == ()
