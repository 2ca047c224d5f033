import anyio
import pytest

from mcp_qa_eval.core.tools import Tool
from mcp_qa_eval.core.trial import Usage
from mcp_qa_eval.models import api_model
from tests.models.talk import BEDROCK, CLAUDE, SCHEMA, TOOLS, VERTEX, converse, opened, together
from tests.support.model_api import call

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("google_sign_in")]

LONG_TOOLS = (Tool(name="find", description="Finds things. " * 400, input_schema=SCHEMA),)


def two_calls(turn):
    return "done" if turn.step == 2 else call("find")


@pytest.mark.parametrize("name", [CLAUDE, BEDROCK, VERTEX])
async def test_the_prefix_is_written_once_and_each_turn_reads_the_last(stand_in, name):
    stand_in(two_calls, delay=0.02)
    async with opened(name) as model:
        talks = await together(*(converse(model, f"Question {n}", LONG_TOOLS) for n in range(4)))
    assert [replies[0].usage.cache_read > 1400 for replies in talks] == [False, True, True, True]
    for first, second, _ in talks:
        assert second.usage.cache_read == first.usage.tokens - first.usage.output


async def test_a_turn_with_many_calls_still_reads_the_last(stand_in):
    stand_in(lambda turn: "done" if turn.results else [call("find")] * 15)
    async with opened(CLAUDE) as model:
        first, second = await converse(model, tools=LONG_TOOLS)
    assert second.usage.cache_read == first.usage.cache_write


async def test_no_cache_sends_no_marker(stand_in):
    api = stand_in(two_calls)
    async with opened(CLAUDE, no_cache=True) as model:
        usage = sum((reply.usage for reply in await converse(model, tools=LONG_TOOLS)), Usage())
    assert (usage.cache_read, usage.cache_write) == (0, 0)
    assert "cache_control" not in str([request.body for request in api.requests])


def once_all_have_come(count):
    arrived = []

    async def policy(turn):
        arrived.append(turn)
        while len(arrived) < count:
            await anyio.sleep(0.005)
        return "ok"

    return policy


@pytest.mark.parametrize(
    ("name", "tools", "no_cache", "head_start"),
    [
        (CLAUDE, TOOLS, False, 600),
        (CLAUDE, LONG_TOOLS, True, 600),
        ("claude-haiku-4-5", LONG_TOOLS, False, 600),
        (CLAUDE, LONG_TOOLS, False, 0.01),
    ],
    ids=["short prefix", "no cache", "short for this model", "slow first reply"],
)
async def test_nobody_waits_where_it_cannot_pay(stand_in, monkeypatch, name, tools, no_cache, head_start):
    monkeypatch.setattr(api_model, "HEAD_START_SECONDS", head_start)
    api = stand_in(once_all_have_come(3))
    async with opened(name, no_cache=no_cache) as model:
        with anyio.fail_after(30):
            await together(*(converse(model, str(n), tools) for n in range(3)))
    assert len(api.turns) == 3


async def test_the_pool_follows_the_concurrency(stand_in):
    api = stand_in(once_all_have_come(4))
    async with opened(CLAUDE, concurrency=4) as model:
        with anyio.fail_after(30):
            await together(*(converse(model, str(n)) for n in range(12)))
    assert (len(api.turns), len({request.port for request in api.requests})) == (12, 4)
