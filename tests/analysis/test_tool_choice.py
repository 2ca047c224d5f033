from mcp_qa_eval.analysis.summary import summarise
from mcp_qa_eval.core.run import Gate
from mcp_qa_eval.reports.markdown import run_markdown
from mcp_qa_eval.reports.terminal import print_run
from tests.reports.examples import intents, printed, words
from tests.support.runs import make_run


def test_the_matrix_and_its_margins_leave_errors_out():
    (choice,) = intents().tool_choice
    assert choice.options == (
        ("delete_memo", (1, 1), (1, 3)),
        ("search_memos", (2, 5), (2, 2)),
        ("skill: release", (1, 1), (1, 1)),
        ("(no tool)", (0, 0), (0, 1)),
    )
    assert choice.matrix == ((1, 2, 0, 0), (0, 2, 0, 0), (0, 0, 1, 0), (0, 1, 0, 0))
    assert choice.confused == (("delete_memo", "search_memos", 2), ("(no tool)", "search_memos", 1))


def test_accuracy_by_kind_and_held_out():
    summary = intents(gate=Gate(min_held_out=0.5))
    (choice,) = summary.tool_choice
    assert choice.by_kind == {
        "direct": ((3, 3), (2, 3)),
        "paraphrased": ((1, 3), (1, 3)),
        "no-tool": ((0, 1), (0, 1)),
    }
    assert (choice.not_held_out.chose, choice.held_out.chose) == ((3, 4), (1, 3))
    assert (choice.arguments, choice.recovery, choice.needless_calls) == ((1, 2), (1, 1), 3)
    assert summary.gates[0].value == choice.held_out.passed.rate


def test_a_refused_write_is_no_error_of_the_tool():
    assert {tool.name: tool.errors for tool in intents().tools} == {
        "search_memos": 1,
        "delete_memo": 0,
        "load_skill": 0,
    }


def test_the_text_reports_show_it():
    for text in map(words, (printed(print_run, intents()), run_markdown(intents()))):
        assert "delete_memo was right, search_memos was chosen: 2 trials" in text
        assert "descriptions of delete_memo and search_memos" in text
        assert "2/5 (40%)" in text


def test_a_run_with_no_intent_has_none():
    assert summarise(make_run("P")).tool_choice == ()
