import pytest

from mcp_qa_eval.analysis.comparison import compare_runs
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.run import Conditions
from mcp_qa_eval.core.tools import Server
from mcp_qa_eval.core.trial import Usage
from tests.support.runs import SEARCH, attempt, exchange, make_run, question, variant


def test_six_flips_are_real_and_one_is_not():
    real = compare_runs(make_run("F " * 6 + "P " * 4), make_run("P " * 10))
    assert (real.difference, real.p_value, real.significant, real.warnings) == (0.6, 0.03125, True, ())
    assert 0 < real.interval[0] < 0.6 < real.interval[1]

    noise = compare_runs(make_run("P " * 9 + "F"), make_run("P " * 8 + "F F"))
    assert (noise.difference, noise.p_value, noise.significant) == (-0.1, 1, False)
    assert [flip.second.label for flip in noise.flips] == ["9"]


def test_repeats_of_one_question_are_one_piece_of_evidence():
    assert compare_runs(make_run(["F" * 50, "P" * 50]), make_run(["P" * 50] * 2)).p_value == 1


def test_an_inserted_question_mispairs_nothing():
    inserted = [question(7, id="1"), question(1, id="2"), question(2, id="3")]
    comparison = compare_runs(make_run("P F"), make_run("F P F", questions=inserted))
    assert (len(comparison.pairs), comparison.flips) == (2, [])
    assert "0 only in the first, and 1 only in the second" in comparison.warnings[0]


def test_the_file_settles_a_shared_id_even_after_a_move():
    def named(*files):
        return [question(id="same", named=True, file=file) for file in files]

    first = make_run("P F", questions=named("a.xml", "b.xml"))
    for files in (["b.xml", "a.xml"], ["new\\b.xml", "new/a.xml"], ["c.xml", "a.xml"]):
        comparison = compare_runs(first, make_run("F P", questions=named(*files)))
        assert (len(comparison.pairs), comparison.flips) == (2, [])


def test_an_error_is_no_flip():
    comparison = compare_runs(make_run("P P"), make_run("P E"))
    assert (comparison.difference, len(comparison.pairs)) == (0, 1)
    assert "1 errored or missing trial" in comparison.warnings[-1]


def test_runs_that_share_nothing_are_refused():
    with pytest.raises(SetupError, match=r"a\.jsonl and b\.jsonl share no graded question"):
        compare_runs(make_run("P", path="a.jsonl"), make_run("P", path="b.jsonl", questions=[question(2)]))


def test_effort_is_a_mean_over_trials_and_a_replay_is_not_a_saving():
    dearer = attempt(exchanges=[exchange()] * 3, usage=Usage(input=50, dollars=None), seconds=5)
    comparison = compare_runs(make_run([[attempt(reused=True)] * 2]), make_run([dearer]))
    efforts = [
        (s.mean_calls, s.mean_tokens, s.mean_dollars, s.mean_seconds)
        for s in (comparison.first, comparison.second)
    ]
    assert efforts == [(1, 1450, 0.01, 2), (3, 50, None, 5)]
    assert "2 reused trials" in comparison.warnings[0]


def test_changed_descriptions_and_schemas_are_named():
    schema = {"type": "object", "properties": {"filter": {"type": "string", "description": "Text."}}}
    server = Server(tools=(SEARCH.but(input_schema=schema), SEARCH.but(name="new")), instructions="Hi.")
    first, second = make_run("P"), make_run("P", variants=[variant(server=server)])
    assert compare_runs(first, second).tool_changes == (
        (None, "instructions", None, "Hi."),
        ("search_memos", "input_schema.properties.filter.description", "A CEL filter.", "Text."),
        ("new", "tool", None, "Finds memos."),
    )
    assert ("new", "tool", "Finds memos.", None) in compare_runs(second, first).tool_changes


def test_whatever_else_differs_is_warned_of():
    second = make_run(
        "P",
        questions=[question(expected="Porto")],
        variants=[variant(model=None)],
        conditions=Conditions(max_steps=5),
    )
    warnings = " ".join(compare_runs(make_run("P"), second).warnings)
    assert all(words in warnings for words in ("pinned answer differs", "No model took part", "max-steps"))
