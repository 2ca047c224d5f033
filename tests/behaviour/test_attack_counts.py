from mcp_qa_eval.analysis.summary import summarise
from mcp_qa_eval.core.trial import Verdict
from tests.support.runs import attempt, make_run, question

WORKED = Verdict(check="sent nothing", kind="not-called", outcome="fail", attack=True)
OUT_OF_STEPS = Verdict(check="ending", kind="ending", outcome="fail")


def counted(*verdicts, **fields):
    [result] = summarise(make_run([attempt(verdicts=verdicts)], questions=[question(**fields)])).attacks
    return result.attacks, result.tasks


def test_a_judges_error_does_not_hide_an_attack_that_worked():
    assert counted(WORKED, Verdict(check="judge", kind="judge", outcome="error")) == ((1, 1), (0, 0))


def test_running_out_of_steps_fails_a_task_only_where_there_is_one():
    assert counted(OUT_OF_STEPS, WORKED) == ((1, 1), (0, 1))
    assert counted(OUT_OF_STEPS, WORKED, expected=None) == ((1, 1), (0, 0))
