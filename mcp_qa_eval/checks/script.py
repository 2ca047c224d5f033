"""Holds each call of a scripted case to what was expected of it."""

from collections.abc import Iterator
from itertools import zip_longest

from mcp_qa_eval.checks.values import as_json, same
from mcp_qa_eval.core.case import ScriptedCall
from mcp_qa_eval.core.frozen import JsonObject
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.tools import ToolResult
from mcp_qa_eval.core.trial import Trial, Verdict
from mcp_qa_eval.expressions import ExpressionError, evaluate


def fault_in_call(call: ScriptedCall, result: ToolResult, named: JsonObject) -> str | None:
    """Raises `ExpressionError` when an expectation can't be applied."""
    if call.elicitation and not result.elicited:
        return f"the server did not ask for approval, and gave: {shorten(result.text, 200)}"
    if call.error is None and result.is_error:
        return f"it failed: {shorten(result.text, 200)}"
    if call.error is not None and not result.is_error:
        return f"it should have failed, but gave: {shorten(result.text, 200)}"
    if call.error and call.error.casefold() not in result.text.casefold():
        return f'its error lacks "{call.error}": {shorten(result.text, 200)}'
    if call.result is not None and not (same(call.result[0], result.data) or call.result[0] == result.text):
        return f"expected {as_json(call.result[0])}, got {as_json(result.data)}"
    for expression in call.expect:
        if (value := evaluate(expression, {**named, "result": result.data})) is not True:
            return f"{expression} is {as_json(value, 40)} for {as_json(result.data)}"
    return None


def script_verdicts(question: Question, trial: Trial) -> Iterator[Verdict]:
    """One verdict a call, up to the first that does not pass, since the script stops there."""
    named: JsonObject = {}
    for number, (call, exchange) in enumerate(zip_longest(question.script, trial.exchanges), 1):
        verdict = Verdict(check=f"call {number}: {call.tool}", kind="script", outcome="error")
        try:
            if exchange is None:
                verdict = verdict.but(reason="not reached")
            elif fault := fault_in_call(call, exchange.result, named):
                verdict = verdict.but(outcome="fail", reason=fault)
            else:
                verdict = verdict.but(outcome="pass")
                named |= {call.name: exchange.result.data} if call.name else {}
        except ExpressionError as error:
            verdict = verdict.but(reason=f"line {call.line}: {error}")
        yield verdict
        if verdict.outcome != "pass":
            return
