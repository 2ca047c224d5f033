import anyio
import pytest

from mcp_qa_eval.agents.loop import ToolLoop
from mcp_qa_eval.core.errors import ServerError
from mcp_qa_eval.core.replies import tagged
from mcp_qa_eval.core.tools import Server, Tool, ToolCall, ToolResult
from mcp_qa_eval.core.trial import Reply, Task, Usage

pytestmark = pytest.mark.anyio

TOOLS = (Tool(name="read", input_schema={}, read_only=True), Tool(name="write", input_schema={}))


class Replies:
    def __init__(self, *replies):
        self.replies = iter(replies)

    async def reply(self, conversation):
        return next(self.replies)


class Recorder:
    server = Server(tools=TOOLS)

    def __init__(self):
        self.events = []

    async def call(self, call):
        self.events.append(f"start {call.id}")
        await anyio.wait_all_tasks_blocked()
        if call.id == "down":
            raise ServerError("It is down.")
        self.events.append(f"end {call.id}")
        return ToolResult(text=call.id)


async def make(*calls):
    toolbox = Recorder()
    model = Replies(Reply("", calls, "tools", Usage(input=7)), Reply("<response>done</response>"))
    return await ToolLoop(model).attempt(Task("Go", "", 5), toolbox), toolbox.events


async def test_reads_in_one_reply_run_together_and_keep_their_order():
    trial, events = await make(ToolCall(name="read", id="a"), ToolCall(name="read", id="b"))
    assert events[:2] == ["start a", "start b"]
    assert [exchange.result.text for exchange in trial.exchanges] == ["a", "b"]


async def test_one_write_makes_them_run_in_turn():
    _, events = await make(ToolCall(name="write", id="a"), ToolCall(name="read", id="b"))
    assert events == ["start a", "end a", "start b", "end b"]


async def test_malformed_arguments_go_back_to_the_model_unsent():
    trial, events = await make(ToolCall(name="read", id="a", malformed="{oops"))
    assert (events, trial.answer) == ([], "done")
    assert "{oops" in next(trial.exchanges).result.text


async def test_an_outage_ends_the_trial_and_keeps_what_it_cost():
    trial, _ = await make(ToolCall(name="read", id="down"), ToolCall(name="read", id="b"))
    assert (trial.ending, trial.detail, trial.usage.input) == ("server_error", "It is down.", 7)


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("<response>\n 12 </response>", "12"),
        ("I will use <response> tags. <response>12</response>", "12"),
        ("<response>11</response> No: <RESPONSE>12</RESPONSE>", "12"),
        ("<response><name> | a<b</response>", "<name> | a<b"),
        ("<response></response>", ""),
        ("<response>12", None),
        ("12</response>", None),
    ],
)
def test_the_answer_is_the_last_complete_tag(reply, answer):
    assert tagged("response", reply) == answer
