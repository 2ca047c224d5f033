"""Trials that no model takes part in."""

from time import perf_counter

from mcp_qa_eval.agents.loop import make_call
from mcp_qa_eval.checks.grading import fault_in_call
from mcp_qa_eval.core.errors import ServerError
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.question import Proof, ScriptedCall
from mcp_qa_eval.core.tools import Toolbox, ToolCall
from mcp_qa_eval.core.trial import Step, Trial
from mcp_qa_eval.expressions.interpreter import evaluate
from mcp_qa_eval.expressions.patterns import ExpressionError
from mcp_qa_eval.proofs.derivation import derive


async def answer_by_proof(proof: Proof, toolbox: Toolbox) -> Trial:
    started = perf_counter()
    derived = await derive(proof, toolbox)
    steps = tuple(Step(exchanges=(exchange,)) for exchange in derived.exchanges)
    trial = Trial(steps=steps, answer=derived.value, seconds=perf_counter() - started)
    if derived.error:
        return trial.but(ending="proof_error", detail=derived.error)
    if derived.broken_premise:
        return trial.but(answer="NOT_FOUND", summary=f"A premise is false: {derived.broken_premise}")
    return trial


async def follow_script(script: tuple[ScriptedCall, ...], toolbox: Toolbox) -> Trial:
    """Make the calls in order, and stop at the first surprise: later calls may rest on it, and may write."""
    started = perf_counter()
    trial = Trial()
    named: JsonObject = {}
    for scripted in script:
        try:
            computed = {name: evaluate(expression, named) for name, expression in scripted.computed.items()}
            arguments = scripted.arguments | computed
            call = ToolCall(name=scripted.tool, arguments=arguments, elicitation=scripted.elicitation)
            exchange = await make_call(call, toolbox)
            trial = trial.but(steps=(*trial.steps, Step(exchanges=(exchange,))))
            if fault_in_call(scripted, exchange.result, named):
                break
        except ExpressionError as error:
            trial = trial.but(ending="proof_error", detail=f"line {scripted.line}: {error}")
            break
        except ServerError as error:
            trial = trial.but(ending="server_error", detail=str(error))
            break
        if scripted.name:
            named[scripted.name] = exchange.result.data
    return trial.but(seconds=perf_counter() - started)
