"""Each provider, through its real SDK."""

import pytest

from mcp_qa_eval.core.tools import Exchange, Tool, ToolCall, ToolResult
from mcp_qa_eval.core.trial import Conversation, Step
from tests.models.talk import (
    BEDROCK,
    CHAT,
    CLAUDE,
    EACH_FORMAT,
    EACH_PROVIDER,
    RESPONSES,
    VERTEX,
    ask,
    converse,
    image,
    opened,
    png,
)
from tests.support.model_api import call, say
from tests.support.model_api_turns import Call

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("google_sign_in")]

AWKWARD = (
    Tool(
        name="notes.find",
        input_schema={
            "properties": {"$filter": {"type": "string", "nullable": True}, "ids": {"type": "array"}},
            "oneOf": [{"required": ["$filter"]}, {"required": ["ids"]}],
        },
    ),
)


def one_call(turn):
    return "done" if turn.results else call("find", q="x")


@pytest.mark.parametrize("name", EACH_PROVIDER)
async def test_a_conversation_with_awkward_tools(stand_in, name, caplog):
    def policy(turn):
        return ["Looking.", call("notes_find", _filter="é"), call("notes_find")] if turn.step < 2 else "done"

    api = stand_in(policy)
    async with opened(name, effort="low") as model:
        first, _, last = await converse(model, tools=AWKWARD, result=ToolResult(text="no", is_error=True))
        await converse(model, tools=tuple(tool.but() for tool in AWKWARD))

    assert (first.text, first.stop, last.text, last.stop) == ("Looking.", "tools", "done", "end")
    assert [(c.name, c.arguments) for c in first.calls] == [
        ("notes.find", {"$filter": "é"}),
        ("notes.find", {}),
    ]
    turn = api.turns[2]
    assert (turn.system, turn.prompt, turn.effort) == ("Be brief.", "What?", "low")
    assert turn.model == name.split(":", 1)[-1]
    assert [result.is_error for result in turn.results] == [True] * 4
    assert first.usage.output > 0
    assert len([note for note in caplog.messages if "notes.find" in note]) == 1


@pytest.mark.parametrize("name", [CLAUDE, BEDROCK, VERTEX])
@pytest.mark.parametrize("streams", [True, False])
async def test_a_large_output_limit_streams_but_takes_plain_json_too(stand_in, name, streams):
    api = stand_in(one_call, streams=streams)
    async with opened(name, max_tokens=64_000) as model:
        first, last = await converse(model)
    assert all(request.body.get("stream") or request.path.endswith("-stream") for request in api.requests)
    assert (first.calls[0].arguments, last.text) == ({"q": "x"}, "done")
    billed = api.requests[1].usage
    assert (last.usage.input, last.usage.output) == (billed["input_tokens"], billed["output_tokens"])


@pytest.mark.parametrize("name", EACH_FORMAT)
async def test_no_tools_and_no_system_prompt(stand_in, name):
    api = stand_in()
    assert (await ask(name, Conversation("", (), "Hello"))).text == "ok"
    assert not {"tools", "system", "instructions", "cache_control"} & set(api.requests[0].body)


@pytest.mark.parametrize("name", EACH_FORMAT)
async def test_steps_with_no_state_are_converted(stand_in, name):
    api = stand_in()
    calls = [
        ToolCall(name="notes.find", arguments={"$filter": "a"}),
        ToolCall(name="gone.away", malformed="{"),
    ]
    exchanges = tuple(Exchange(call=call, result=ToolResult(text="r")) for call in calls)
    steps = (Step(exchanges=exchanges), Step(text="Hm."), Step(text="Again.", exchanges=exchanges))
    await ask(name, Conversation("", AWKWARD, "What?", steps))
    seen = [(result.name, result.arguments) for result in api.turns[0].results]
    assert seen == [("notes_find", {"_filter": "a"}), ("gone_away", {})] * 2


@pytest.mark.parametrize("name", EACH_FORMAT)
@pytest.mark.parametrize(
    ("text", "seen"),
    [("", "(The tool returned nothing.)"), (" \n", "(The tool returned nothing.)"), ("a\ud83d", "a�")],
)
async def test_empty_results_and_lone_surrogates(stand_in, name, text, seen):
    api = stand_in(one_call)
    async with opened(name) as model:
        await converse(model, result=ToolResult(text=text))
    assert api.turns[1].results[0].text == seen


@pytest.mark.parametrize(("name", "shown"), [(CLAUDE, 1), (RESPONSES, 1), (CHAT, 0)])
async def test_an_image_is_shown_or_described(stand_in, name, shown):
    api = stand_in(one_call)
    images = (image(png(), "image/jpeg"), image(b"<svg/>", "image/svg+xml"))
    async with opened(name) as model:
        await converse(model, result=ToolResult(text="", images=images))
    result = api.turns[1].results[0]
    assert (len(result.images), result.text.count("is not shown")) == (shown, 2 - shown)


@pytest.mark.parametrize("name", EACH_FORMAT)
@pytest.mark.parametrize(("written", "malformed"), [("", None), ('{"q": ', '{"q": '), ("[1]", "[1]")])
async def test_arguments_that_are_no_object_are_reported_and_never_sent_back(
    stand_in, name, written, malformed
):
    stand_in(lambda turn: "done" if turn.results else Call("find", written))
    async with opened(name) as model:
        first, last = await converse(model)
    assert (first.calls[0].arguments, first.calls[0].malformed, last.text) == ({}, malformed, "done")


@pytest.mark.parametrize("name", EACH_FORMAT)
@pytest.mark.parametrize(("reason", "stop"), [("max_tokens", "cut"), ("refusal", "refused")])
async def test_a_cut_or_refused_reply_runs_no_call(stand_in, name, reason, stop):
    stand_in(lambda turn: say("I", call("find"), stop=reason))
    reply = await ask(name)
    assert (reply.stop, reply.calls, reply.text) == (stop, (), "I")


async def test_a_paused_turn_is_continued(stand_in):
    api = stand_in(lambda turn: "done" if turn.results else say("Two.", call("find")))
    api.fail(say("One.", stop="pause_turn"))
    async with opened(CLAUDE) as model:
        first, last = await converse(model)
    assert (first.text, len(first.calls), last.text) == ("One.\nTwo.", 1, "done")
    assert first.usage.output == sum(request.usage["output_tokens"] for request in api.requests[:2])


async def test_a_reply_that_broke_its_schema_is_asked_for_again(stand_in):
    api = stand_in()
    api.fail(say("", call("find"), stop="schema_enforcement_failed"))
    reply = await ask(CLAUDE)
    assert (reply.text, reply.calls) == ("ok", ())
    assert api.requests[0].body == api.requests[1].body


@pytest.mark.parametrize("name", [RESPONSES, CHAT])
async def test_cached_tokens_are_not_counted_twice(stand_in, name):
    api = stand_in(one_call)
    async with opened(name) as model:
        usage = (await converse(model))[1].usage
    assert (usage.cache_read, usage.input + usage.cache_read) == (16, api.requests[1].usage["prompt"])
