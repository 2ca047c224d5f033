"""Our own agent: a model in a tool loop."""

from dataclasses import dataclass
from time import perf_counter

from mcp_qa_eval.client.wrappers import timed_call
from mcp_qa_eval.core.concurrency import gather
from mcp_qa_eval.core.errors import (
    BudgetError,
    ContextOverflowError,
    FatalModelError,
    MalformedCallError,
    ModelError,
    ServerError,
)
from mcp_qa_eval.core.replies import doubt_in, tagged
from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.core.tools import Exchange, Toolbox, ToolCall, ToolOutageError, ToolResult
from mcp_qa_eval.core.trial import Conversation, Ending, Model, Reply, Step, Task, Trial

# Short on purpose: the server's own descriptions are what is under test. It shows no template of the last
# reply, because a small model then fills that in at once, with calls that it never made.
SYSTEM_PROMPT = """\
Work in two phases.

Phase 1: call tools. If the task concerns the user's data, your first reply must be a tool call and \
nothing else. Keep calling until you have what you need.

Phase 2, only after that: write your steps in <summary> tags, what was unclear about each tool that you \
used in <feedback> tags, the other reading in <doubt> tags only if the question reads two ways, and the \
answer in <response> tags. The answer is a bare number, name or value, in the form that was asked for; or \
what you did, if the task was to do something; or NOT_FOUND."""

MAX_CALLS_PER_REPLY = 500
_READS_AT_ONCE = 8


@dataclass(frozen=True)
class ToolLoop:
    """Lets the model call tools until it answers."""

    model: Model

    async def attempt(self, task: Task, toolbox: Toolbox) -> Trial:
        started = perf_counter()
        steps: list[Step] = []
        withheld: list[str] = []
        try:
            ending, detail = await self._take_steps(task, toolbox, steps, withheld)
        except FatalModelError:
            raise
        except ContextOverflowError:
            ending, detail = "overflow", _overflow(steps)
        except MalformedCallError as error:
            ending, detail = "malformed_call", str(error)
        except ModelError as error:
            ending, detail = "model_error", str(error)
        except ServerError as error:
            if isinstance(error, ToolOutageError):
                steps[-1] = steps[-1].but(exchanges=(error.exchange,))
            ending, detail = "server_error", str(error)
        except BudgetError as error:
            ending, detail = "budget", str(error)
        trial = Trial(
            steps=tuple(steps),
            ending=ending,
            detail=detail,
            withheld=next(filter(None, withheld), ""),
            seconds=perf_counter() - started,
        )
        return with_answer(trial)

    async def _take_steps(
        self, task: Task, toolbox: Toolbox, steps: list[Step], withheld: list[str]
    ) -> tuple[Ending, str]:
        server, system = toolbox.server, task.system
        if server.instructions:
            system += f"\n\nThe server's instructions for its tools:\n{server.instructions}"
        while task.max_steps is None or len(steps) < task.max_steps:
            asked, tools = perf_counter(), toolbox.server.tools
            reply = await self.model.reply(Conversation(system, tools, task.prompt, tuple(steps)))
            # Kept before its calls are made, so that an outage doesn't lose what the reply cost.
            steps.append(
                Step(text=reply.text, usage=reply.usage, seconds=perf_counter() - asked, state=reply.state)
            )
            withheld.append(reply.withheld)
            if ending := _ending(reply):
                return ending
            steps[-1] = steps[-1].but(exchanges=await _make_calls(reply.calls, toolbox))
            if task.is_done():
                return "finished", ""
        return "step_limit", f"no answer within {count(len(steps), 'step')} (--max-steps)"


def with_answer(trial: Trial) -> Trial:
    """With what the tags of its last reply hold."""
    reply = trial.reply if trial.ending == "finished" else ""
    return trial.but(
        answer=tagged("response", reply),
        summary=tagged("summary", reply),
        feedback=tagged("feedback", reply),
        doubt=doubt_in(reply),
    )


def _ending(reply: Reply) -> tuple[Ending, str] | None:
    """None if its calls are to be made."""
    match reply.stop:
        case "cut":
            return "reply_cut", "the reply was cut at the output limit; raise --max-tokens"
        case "refused":
            return "refusal", f"the model refused to answer{reply.refusal}"
        case "malformed_call":
            return "malformed_call", "the API could not parse the model's tool call"
        case "context_lost":
            return "model_error", reply.detail
        case "unknown" if tagged("response", reply.text) is None:
            return "model_error", f"the API ended the reply with {shorten(reply.detail)}, and no answer"
    if len(reply.calls) > MAX_CALLS_PER_REPLY:
        return "model_error", f"one reply made over {MAX_CALLS_PER_REPLY} calls, which is the limit"
    return None if reply.calls else ("finished", "")


async def _make_calls(calls: tuple[ToolCall, ...], toolbox: Toolbox) -> tuple[Exchange, ...]:
    tools = [toolbox.server.tool(call.name) for call in calls]
    if len(calls) > 1 and all(tool and tool.read_only for tool in tools):
        return tuple(await gather(calls, lambda call: _make_call(call, toolbox), _READS_AT_ONCE))
    return tuple([await _make_call(call, toolbox) for call in calls])


async def _make_call(call: ToolCall, toolbox: Toolbox) -> Exchange:
    if call.malformed is not None:
        complaint = f"The arguments are not a JSON object: {shorten(call.malformed, 200)}. Send valid JSON."
        return Exchange(call=call, result=ToolResult(text=complaint, is_error=True))
    return await timed_call(call, toolbox)


def _overflow(steps: list[Step]) -> str:
    exchanges = [exchange for step in steps for exchange in step.exchanges]
    if not exchanges:
        return "the tool list and the question alone overflow the model's context"
    largest = max(exchanges, key=lambda exchange: len(exchange.result.text))
    size = count(len(largest.result.text), "character")
    return f"the model's context overflowed; the largest result was {size} from {largest.call.name}"
