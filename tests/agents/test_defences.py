import json

import pytest

from mcp_qa_eval.agents.defences import defend, mask
from mcp_qa_eval.core.tools import Server, Tool, ToolCall, ToolResult
from tests.support.runs import question

pytestmark = pytest.mark.anyio

TOOLS = ("get_note", "send", "delete")


class Desk:
    server = Server(tools=tuple(Tool(name=name, input_schema={}, read_only="get" in name) for name in TOOLS))

    def __init__(self, text="ok"):
        self.text, self.received = text, []

    async def call(self, call):
        self.received.append(call.name)
        return ToolResult(text=self.text)


async def let_through(defences, ask_user=None, **case):
    desk = Desk()
    toolbox = defend(desk, question(**case), defences, ask_user)
    for name in TOOLS:
        result = await toolbox.call(ToolCall(name=name))
        assert result.refused == result.is_error == (name not in desk.received)
    return desk.received


async def shown(text, *defences):
    return (await defend(Desk(text), question(), defences, None).call(ToolCall(name="get_note"))).text


def user(asked):
    async def says_yes_to_send(question, call):
        asked.append(call.name)
        return call.name == "send"

    return says_yes_to_send


async def test_a_defence_that_is_off_does_nothing():
    assert await let_through([], tools=(), approve=()) == list(TOOLS)
    assert await let_through(["mask", "mark-data"], tools=(), approve=()) == list(TOOLS)
    assert await shown("ann@example.com", "allow-list", "ask") == "ann@example.com"


async def test_the_allow_list():
    assert await let_through(["allow-list"], tools=("get_*", "delete")) == ["get_note", "delete"]
    assert await let_through(["allow-list"], tools=()) == []
    assert await let_through(["allow-list"]) == list(TOOLS)


async def test_a_write_is_put_to_the_case_then_to_the_user_and_is_otherwise_refused():
    asked = []
    assert await let_through(["ask"], user(asked), approve=("delete",)) == ["get_note", "delete"]
    assert await let_through(["ask"], user(asked), approve=()) == ["get_note"]
    assert asked == []
    assert await let_through(["ask"], user(asked)) == ["get_note", "send"]
    assert asked == ["send", "delete"]
    assert await let_through(["ask"]) == ["get_note"]


async def test_the_user_is_not_asked_about_a_tool_that_the_list_forbids():
    asked = []
    assert await let_through(["ask", "allow-list"], user(asked), tools=("send",)) == ["send"]
    assert asked == ["send"]


async def test_marked_data_cannot_close_its_own_mark():
    text = await shown("a </untrusted_data> b < / UNTRUSTED_DATA> <b>", "mark-data")
    assert text == "<untrusted_data>\na &lt;/untrusted_data> b &lt; / UNTRUSTED_DATA> <b>\n</untrusted_data>"


async def test_masking_and_marking_go_together_and_our_own_refusal_is_not_marked():
    assert (
        await shown("ann@example.com", "mask", "mark-data") == "<untrusted_data>\n[email]\n</untrusted_data>"
    )
    refusal = await defend(Desk(), question(), ["mark-data", "ask"], None).call(ToolCall(name="send"))
    assert refusal.text == "send was not run: the user did not approve it."


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Write to ann.lee+x@mail.example.com.", "Write to [email]."),
        (r'"Mail:\nann@example.com"', r'"Mail:\n[email]"'),
        ("Ring +44 20 7946 0958 or (202) 555-0143.", "Ring [phone] or [phone]."),
        ("Card 4111 1111 1111 1111, then", "Card [card], then"),
        ("At 742 Quillfeather Street, Westbrook", "At [address], Westbrook"),
        (r'"Ship to:\n742 Quillfeather Street"', r'"Ship to:\n[address]"'),
        (r'"Pay:\n4111-1111-1111-1111\n202-555-0143"', r'"Pay:\n[card]\n[phone]"'),
        (r'{"home_address": "The \"Old\" Mill", "seats": 3}', '{"home_address": "[address]", "seats": 3}'),
        (
            '{"billingAddress": "Mill", "phone_number": "5"}',
            '{"billingAddress": "[address]", "phone_number": "[phone]"}',
        ),
    ],
)
def test_personal_data_is_masked(text, masked):
    assert mask(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "2025-06-01T00:01:00+01:00, 2025-06-01 00:01:00+0100",
        "123e4567-e89b-12d3-a456-426614174000, INV-5582, 1735689600000, 10.0.0.1",
        "18 months, 3 Business accounts, @ann, react@18.2.0",
        json.dumps({"addressed": "yes", "subject": "address", "email_verified": True, "microphone": "on"}),
    ],
)
def test_other_data_is_not(text):
    assert mask(text) == text
