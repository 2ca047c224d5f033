"""Small in-memory servers, and trials made against them."""

import json
from contextlib import nullcontext
from pathlib import Path

from mcp_qa_eval.core.question import Match, Question, QuestionFile
from mcp_qa_eval.core.tools import Exchange, Server, Tool, ToolCall, ToolResult
from mcp_qa_eval.core.trial import Step, Trial
from mcp_qa_eval.proofs.lockfile import load_lock
from mcp_qa_eval.proofs.pinning import pin
from mcp_qa_eval.proofs.verification import verify

FILE = Path("q.xml")
LOCK = Path("q.xml.lock")


class Tools:
    """Each keyword is a tool: a result, or a function from its arguments to one. `write` is no read."""

    def __init__(self, schema=None, **tools):
        self._tools = tools
        self.calls = []
        self.server = Server(
            tools=tuple(
                Tool(name=name, input_schema={}, output_schema=schema, read_only=name != "write")
                for name in tools
            )
        )

    async def call(self, call):
        self.calls.append(call)
        tool = self._tools[call.name]
        try:
            value = tool(**call.arguments) if callable(tool) else tool
        except KeyError as error:
            return ToolResult(text=f"not found: {error}", is_error=True)
        return ToolResult(text=value if isinstance(value, str) else json.dumps(value))


def ask(expected, prompt="Which is it?", **fields):
    return Question(**{"file": "q.xml", "id": "1", "prompt": prompt, "expected": expected, **fields})


async def attempt(toolbox, answer, *calls):
    """A call is a tool and its arguments, which may be a function of the last result."""
    exchanges = []
    for name, arguments in calls:
        call = ToolCall(
            name=name, arguments=arguments(exchanges[-1].result.data) if callable(arguments) else arguments
        )
        exchanges.append(Exchange(call=call, result=await toolbox.call(call)))
    return Trial(steps=(Step(exchanges=tuple(exchanges)),), answer=answer)


async def pin_trials(start, passed, questions=None):
    file = QuestionFile(path=FILE, name="q.xml", questions=questions or tuple(each for each, _ in passed))
    return await pin(file, passed, lambda: nullcontext(start()), throwaway=True)


async def pin_one(question, start, *calls):
    trial = await attempt(start(), question.expected, *(calls or [("read", {})]))
    await pin_trials(start, [(question, trial)])


async def check(question, toolbox):
    return await verify(question, toolbox, match=Match(), lock=load_lock(FILE))
