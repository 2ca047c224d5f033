"""Agents that use no model: a question's own proof, and a case's script."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from time import perf_counter

from mcp_qa_eval.checks.grading import fault_in_call
from mcp_qa_eval.client.wrappers import Recorder
from mcp_qa_eval.core.errors import ServerError
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.question import Proof, ScriptedCall
from mcp_qa_eval.core.tools import Toolbox, ToolCall
from mcp_qa_eval.core.trial import Step, Task, Trial
from mcp_qa_eval.expressions.interpreter import evaluate
from mcp_qa_eval.expressions.patterns import ExpressionError
from mcp_qa_eval.proofs.derivation import derive


@dataclass(frozen=True)
class ProofAgent:
    proof: Proof

    async def attempt(self, task: Task, toolbox: Toolbox) -> Trial:
        return await _recorded(self._derive, toolbox)

    async def _derive(self, toolbox: Toolbox) -> Trial:
        derived = await derive(self.proof, toolbox)
        if derived.error:
            return Trial(ending="proof_error", detail=derived.error)
        if derived.broken_premise:
            return Trial(answer="NOT_FOUND", summary=f"A premise is false: {derived.broken_premise}")
        return Trial(answer=derived.value)


@dataclass(frozen=True)
class ScriptAgent:
    script: tuple[ScriptedCall, ...]

    async def attempt(self, task: Task, toolbox: Toolbox) -> Trial:
        return await _recorded(self._follow, toolbox)

    async def _follow(self, toolbox: Toolbox) -> Trial:
        """Stop at the first call that fails its expectation: later calls may rest on it, and may write."""
        named: JsonObject = {}
        for scripted in self.script:
            try:
                computed = {name: evaluate(text, named) for name, text in scripted.computed.items()}
                arguments = scripted.arguments | computed
                call = ToolCall(
                    name=scripted.tool,
                    arguments=arguments,
                    elicitation=scripted.elicitation,
                    expected_error=scripted.error,
                )
                result = await toolbox.call(call)
                if fault_in_call(scripted, result, named):
                    break
            except ExpressionError as error:
                return Trial(ending="proof_error", detail=f"line {scripted.line}: {error}")
            if scripted.name:
                named[scripted.name] = result.data
        return Trial()


async def _recorded(work: Callable[[Toolbox], Awaitable[Trial]], toolbox: Toolbox) -> Trial:
    """With a step for each call that was made."""
    started, recorder = perf_counter(), Recorder(toolbox)
    try:
        trial = await work(recorder)
    except ServerError as error:
        trial = Trial(ending="server_error", detail=str(error))
    steps = tuple(Step(exchanges=(exchange,)) for exchange in recorder.exchanges)
    return trial.but(steps=steps, seconds=perf_counter() - started)
