import pytest

from mcp_qa_eval.core.question import Call, Called, Proof, Question
from mcp_qa_eval.lint.questions import audit_wording
from mcp_qa_eval.lint.rules import AUDIT, Collector
from mcp_qa_eval.results.findings import Findings


def ask(prompt, expected, id="1", **more):
    return Question(file="q.xml", id=id, prompt=prompt, expected=expected, **more)


def found(*questions):
    collector = Collector(AUDIT)
    audit_wording(questions, collector)
    return [(each.rule, each.severity) for each in collector.result(Findings, None).findings]


@pytest.mark.parametrize(
    ("prompt", "answer", "finding"),
    [
        ("Who wrote Alice's memo?", "alice", ("answer-in-question", "error")),
        ("Name the book in the memo called Deep\n  Work.", "Deep Work", ("answer-in-question", "error")),
        ("Give the name or the id of the memo that mentions Oslo.", "Oslo", ("answer-in-question", "error")),
        ("東京支店はどの都市にありますか", "東京支店", ("answer-in-question", "error")),
        ("How many of the top 3 memos are pinned?", "3", ("answer-in-question", "warning")),
        ("Is the memo pinned?", "Yes", ("coin-toss", "warning")),
        ("The memo is pinned. True or false?", "False", ("coin-toss", "warning")),
        ("Who wrote more, alice or bob?", "alice", ("coin-toss", "warning")),
        ("Who wrote more, alice or bob?", "bob", ("coin-toss", "warning")),
        ('Is it "open", "closed", or "held"?', "open", ("coin-toss", "warning")),
        ("Which is it? A) red B) green", "B", ("coin-toss", "warning")),
        ("Who bears malice?", "alice", None),
        ("How many memos date from 2024-02-12 or cost 2.5?", "2", None),
        ("Which grade did a student get?", "A", None),
        ("Who reacted to the memo by alice or bob?", "carol", None),
        ("Which country is it in?", "Norway", None),
    ],
)
def test_what_a_question_gives_away(prompt, answer, finding):
    assert found(ask(prompt, answer)) == ([finding] if finding else [])


def test_a_case_that_must_make_a_call_may_name_its_answer():
    case = ask("Create the note Oslo, and say its name.", "Oslo", checks=(Called(tool="create"),))
    assert found(case, ask("Where?", "Lima", "2")) == []


def proof(line, derive="a.city"):
    return Proof(steps=(Call(tool="get", name="a", line=line),), derive=derive)


@pytest.mark.parametrize(
    ("second", "severity"),
    [
        (ask("what is the  city of order 7", "Oslo", "2"), "error"),
        (ask("What is the city of order 7?", "Lima", "2"), "error"),
        (ask("Order 7: which city?", "Oslo", "2"), "warning"),
        (ask("Where did the seventh go?", "Oslo", "2", proof=proof(9)), "warning"),
        (ask("What is the city of order 8?", "Oslo", "2", proof=proof(9, "a.town")), None),
    ],
)
def test_duplicates(second, severity):
    first = ask("What is the city of order 7?", "Oslo", proof=proof(3))
    assert found(first, second) == ([("duplicate", severity)] if severity else [])
