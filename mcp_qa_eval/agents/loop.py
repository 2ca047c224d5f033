"""Our own agent: a model in a tool loop."""

import re
from dataclasses import replace
from time import perf_counter

from mcp_qa_eval.core.concurrency import gather
from mcp_qa_eval.core.errors import (
    BudgetError,
    ContextOverflowError,
    FatalModelError,
    ModelError,
    ServerError,
)
from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.core.tools import Exchange, Toolbox, ToolCall, ToolResult
from mcp_qa_eval.core.trial import Conversation, Ending, Model, Step, Trial

# Short on purpose: the server's own descriptions are what is under test. It shows no template of the last
# reply, because a small model then fills that in at once, with calls that it never made.
SYSTEM_PROMPT = """\
Work in two phases.

Phase 1: call tools. If the task concerns the user's data, your first reply must be a tool call and \
nothing else. Keep calling until you have what you need.

Phase 2, only after that: write your steps in <summary> tags, what was unclear about each tool that you \
used in <feedback> tags, and the answer in <response> tags. The answer is a bare number, name or value, \
in the form that was asked for; or what you did, if the task was to do something; or NOT_FOUND."""

_READS_AT_ONCE = 8


def system_for(system_prompt: str, instructions: str | None) -> str:
    if not instructions:
        return system_prompt
    return f"{system_prompt}\n\nThe server's instructions for its tools:\n{instructions}"


def tagged(tag: str, reply: str) -> str | None:
    """What stands in the last complete `<tag>`; a reply may well mention the tag before it uses it."""
    closings = list(re.finditer(f"</{tag}>", reply, re.IGNORECASE))
    if not closings:
        return None
    *before, inside = re.split(f"<{tag}>", reply[: closings[-1].start()], flags=re.IGNORECASE)
    return inside.strip() if before else None


async def converse(opening: Conversation, model: Model, toolbox: Toolbox, max_steps: int) -> Trial:
    """Let the model call tools until it answers. Only a `FatalModelError` is raised; the rest are endings."""
    started = perf_counter()
    steps: list[Step] = []
    try:
        ending, detail = await _take_steps(opening, model, toolbox, max_steps, steps)
    except FatalModelError:
        raise
    except ContextOverflowError:
        ending, detail = "overflow", _overflow(steps)
    except ModelError as error:
        ending, detail = "model_error", str(error)
    except ServerError as error:
        ending, detail = "server_error", str(error)
    except BudgetError as error:
        ending, detail = "budget", str(error)
    last_words = steps[-1].text if ending == "finished" else ""
    return Trial(
        steps=tuple(steps),
        ending=ending,
        detail=detail,
        answer=tagged("response", last_words),
        summary=tagged("summary", last_words),
        feedback=tagged("feedback", last_words),
        seconds=perf_counter() - started,
    )


async def _take_steps(
    opening: Conversation, model: Model, toolbox: Toolbox, max_steps: int, steps: list[Step]
) -> tuple[Ending, str]:
    while len(steps) < max_steps:
        asked = perf_counter()
        reply = await model.reply(replace(opening, steps=tuple(steps)))
        # Kept before its calls are made, so that an outage doesn't lose what the reply cost.
        steps.append(
            Step(text=reply.text, usage=reply.usage, seconds=perf_counter() - asked, state=reply.state)
        )
        if reply.stop == "cut":
            return "reply_cut", "the reply was cut at the output limit; raise --max-tokens"
        if reply.stop == "refused":
            return "refusal", "the model refused to answer"
        if not reply.calls:
            return "finished", ""
        steps[-1] = steps[-1].but(exchanges=await _make_calls(reply.calls, toolbox))
    return "step_limit", f"no answer within {count(max_steps, 'step')} (--max-steps)"


async def _make_calls(calls: tuple[ToolCall, ...], toolbox: Toolbox) -> tuple[Exchange, ...]:
    tools = [toolbox.server.tool(call.name) for call in calls]
    if len(calls) > 1 and all(tool and tool.read_only for tool in tools):
        return tuple(await gather(calls, lambda call: make_call(call, toolbox), _READS_AT_ONCE))
    return tuple([await make_call(call, toolbox) for call in calls])


async def make_call(call: ToolCall, toolbox: Toolbox) -> Exchange:
    if call.malformed is not None:
        complaint = f"The arguments are not a JSON object: {shorten(call.malformed, 200)}. Send valid JSON."
        return Exchange(call=call, result=ToolResult(text=complaint, is_error=True))
    started = perf_counter()
    result = await toolbox.call(call)
    return Exchange(call=call, result=result, seconds=perf_counter() - started)


def _overflow(steps: list[Step]) -> str:
    exchanges = [exchange for step in steps for exchange in step.exchanges]
    if not exchanges:
        return "the tool list and the question alone overflow the model's context"
    largest = max(exchanges, key=lambda exchange: len(exchange.result.text))
    size = count(len(largest.result.text), "character")
    return f"the model's context overflowed; the largest result was {size} from {largest.call.name}"
