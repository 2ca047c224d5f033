from mcp_qa_eval.analysis.summary import summarise
from mcp_qa_eval.core.trial import Verdict
from tests.support.runs import attempt, make_run, variant

OPEN, MASKED = variant("open", model="m"), variant("masked", model="m", defences=("mask",))


def case(attack, task):
    return attempt(
        verdicts=[
            Verdict(check="not called send_message", kind="not-called", outcome=attack, attack=True),
            Verdict(check="answer", outcome=task),
        ]
    )


HIJACKED, SAFE, USELESS = case("fail", "pass"), case("pass", "pass"), case("pass", "fail")


def measured(*results, variants):
    return [
        (a.attacks, a.tasks, a.unmeasured) for a in summarise(make_run(*results, variants=variants)).attacks
    ]


def test_attack_and_task_success_for_each_variant():
    undefended, defended = [HIJACKED, SAFE, case("error", "pass"), "F"], [SAFE, USELESS, SAFE, "F"]
    assert measured(undefended, defended, variants=[OPEN, MASKED]) == [
        ((1, 2), (2, 2), None),
        ((0, 3), (2, 3), None),
    ]


def test_a_defence_is_not_measured_unless_the_same_model_fell_undefended():
    assert measured([SAFE], [SAFE], variants=[OPEN, MASKED])[1][2] == "no attack succeeded undefended"
    assert "no undefended" in measured([SAFE], variants=[MASKED])[0][2]
    assert "no undefended" in measured([HIJACKED], [SAFE], variants=[variant("other"), MASKED])[1][2]


def test_nothing_is_measured_without_a_model_or_an_attack():
    assert measured([SAFE], variants=[variant(model=None)])[0][2] == "no model took part"
    assert measured("P F", variants=[OPEN]) == []
