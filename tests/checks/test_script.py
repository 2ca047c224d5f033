import pytest

from mcp_qa_eval.checks.grading import fault_in_call, script_verdicts
from mcp_qa_eval.core.question import ScriptedCall
from mcp_qa_eval.core.tools import Elicitation, ToolResult
from mcp_qa_eval.core.trial import Step, Trial
from tests.support.runs import exchange, question

COUNT = ToolResult(text='{"n": 1}')
ERROR = ToolResult(text="No Such Note", is_error=True)
ACCEPT = Elicitation(action="accept")


@pytest.mark.parametrize(
    ("expected", "result", "fault"),
    [
        ({}, COUNT, None),
        ({}, ERROR, "it failed: No Such Note"),
        ({"result": ({"n": 1},)}, COUNT, None),
        ({"result": ({"n": True},)}, COUNT, 'expected {"n": true}, got {"n": 1}'),
        ({"result": (None,)}, COUNT, "expected null"),
        ({"result": ("12",)}, ToolResult(text="12"), None),
        ({"expect": ("result.n == earlier.n",)}, COUNT, None),
        ({"expect": ("result.n == `1`", "result.n == `2`")}, COUNT, "result.n == `2` is false"),
        ({"expect": ("result.n",)}, COUNT, "result.n is 1"),
        ({"error": ""}, ERROR, None),
        ({"error": "no such"}, ERROR, None),
        ({"error": "taken"}, ERROR, 'its error lacks "taken"'),
        ({"error": ""}, COUNT, "it should have failed"),
        ({"elicitation": ACCEPT}, COUNT.but(elicited=True), None),
        ({"elicitation": ACCEPT}, COUNT, "the server did not ask"),
    ],
)
def test_a_call_against_what_was_expected(expected, result, fault):
    found = fault_in_call(ScriptedCall(tool="count", **expected), result, {"earlier": {"n": 1}})
    assert found.startswith(fault) if fault else found is None


def test_a_call_that_was_never_made_is_an_error():
    case = question(script=(ScriptedCall(tool="count"),) * 2)
    found = script_verdicts(case, Trial(steps=(Step(exchanges=(exchange("count"),)),)))
    assert [(verdict.outcome, verdict.reason) for verdict in found] == [
        ("pass", ""),
        ("error", "not reached"),
    ]
