"""The liberties that OpenAI-compatible servers take."""

import pytest

from tests.models.talk import CHAT, ask, converse, opened
from tests.support.model_api import status
from tests.support.model_api_openai import Chat

pytestmark = pytest.mark.anyio


def answer_with(monkeypatch, *messages):
    replies = iter(messages)
    monkeypatch.setattr(
        Chat, "write", lambda *_: {"choices": [{"message": next(replies), "finish_reason": "stop"}]}
    )


async def test_calls_with_no_ids_and_object_arguments(stand_in, monkeypatch):
    api = stand_in()
    calls = [{"id": "", "function": {"name": "find", "arguments": {"q": 1}}}, {"function": {"name": "find"}}]
    answer_with(monkeypatch, {"tool_calls": calls, "reasoning_content": "hm"}, {"content": "done"})
    async with opened(CHAT) as model:
        first, _ = await converse(model)
    assert first.stop == "tools"
    assert [result.arguments for result in api.turns[1].results] == [{"q": 1}, {}]
    assert api.requests[1].body["messages"][2]["reasoning_content"] == "hm"


@pytest.mark.parametrize(
    "content", ["<think><response>1</response></think>\n2", [{"type": "text", "text": "2"}]]
)
async def test_the_text_leaves_out_thinking(stand_in, monkeypatch, content):
    stand_in()
    answer_with(monkeypatch, {"content": content})
    assert (await ask(CHAT)).text == "2"


async def test_no_usage_means_an_unknown_cost_even_with_a_price(stand_in, monkeypatch):
    stand_in()
    answer_with(monkeypatch, {"content": "ok"})
    assert (await ask(CHAT, prices={CHAT: {"input": 1, "output": 1}})).usage.dollars is None


async def test_a_reply_in_an_unexpected_form_is_tried_again(stand_in, monkeypatch):
    stand_in()
    answer_with(monkeypatch, None, {"content": "ok"})
    assert (await ask(CHAT)).text == "ok"


async def test_an_output_limit_that_the_context_cannot_reserve_is_dropped(stand_in):
    api = stand_in()
    api.fail(status(400, "'max_tokens' is too large: 16000. This model's maximum context length is 8192"))
    assert (await ask(CHAT)).text == "ok"
    assert ["max_tokens" in request.body for request in api.requests] == [True, False]


async def test_a_base_url_may_lack_its_version(stand_in):
    assert (await ask("qwen3", base_url=stand_in().url)).text == "ok"
