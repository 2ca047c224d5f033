from datetime import UTC, datetime

import pytest

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.run import Header, Variant
from mcp_qa_eval.core.tools import Server
from mcp_qa_eval.core.trial import GradedTrial, Step, Trial, TrialKey, Verdict
from tests.transcripts.files import findings, save, totals_of


def header(*models):
    return Header(
        version="1",
        started=datetime(2026, 1, 1, tzinfo=UTC),
        questions=(Question(file="q.xml", id="git", prompt="?"),),
        variants=tuple(Variant(name=name, model=name, target="demo", server=Server()) for name in models),
    ).model_dump_json()


def trial(outcome, repeat=0, variant=0, text="Done"):
    return GradedTrial(
        key=TrialKey(0, variant, repeat),
        trial=Trial(steps=(Step(text=text),)),
        verdicts=(Verdict(check="answer", outcome=outcome),),
    ).model_dump_json()


def test_a_retried_trial_replaces_its_error_and_an_error_is_never_a_failure():
    path = save(
        header("a"),
        trial("error", text="I fixed it."),
        trial("error", repeat=1),
        trial("fail", repeat=2, text="I ran the tests."),
        {"type": "stopped"},
        header("a"),
        trial("pass"),
    )
    assert findings(path) == [
        ("q.xml:git#3", [("hallucinated_test_claim", 0)]),
        ("q.xml:git#1", []),
        ("q.xml:git#2", []),
    ]
    assert totals_of(path).task("q.xml:git").pass_at_k == {1: 0.5, 2: 1}


def test_each_variant_is_a_task_of_its_own():
    totals = totals_of(save(header("a", "b"), trial("pass"), trial("fail", variant=1)))
    assert [(task.task_id, task.passed) for task in totals.tasks()] == [
        ("q.xml:git@a", 1),
        ("q.xml:git@b", 0),
    ]


def test_damaged_lines_lose_only_themselves():
    assert findings(save(header("a")[:30], trial("pass"), trial("pass", 1)[:30])) == [1, ("1#1", []), 3]


def test_a_newer_log_is_refused():
    with pytest.raises(SetupError, match=r"transcripts\.jsonl has format 2"):
        findings(save({"type": "header", "format": 2}, trial("pass")))
