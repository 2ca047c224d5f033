from datetime import UTC, datetime

import pytest

from mcp_qa_eval.core.question import Match, Question
from mcp_qa_eval.core.run import Conditions, Header, Variant
from mcp_qa_eval.core.tools import Server, Tool
from mcp_qa_eval.runlog.identity import FOR_REPLAY, FOR_RESUME, FOR_SHARDS, RunIdentity

TOOLS = (Tool(name="a", input_schema={}), Tool(name="b", input_schema={}))
QUESTION = Question(file="q.xml", id="1", prompt="Who?", expected="Ada")
VARIANT = Variant(name="m", model="m", target="http://127.0.0.1:1/mcp", server=Server(tools=TOOLS))
HEADER = Header(version="0", started=datetime.now(UTC), questions=(QUESTION,), variants=(VARIANT,))


def with_variant(**changes):
    return {"variants": (VARIANT.but(**changes),)}


@pytest.mark.parametrize(
    ("changes", "resume", "replay", "shards"),
    [
        (with_variant(target="http://127.0.0.1:2/mcp", server=Server(tools=TOOLS[::-1])), [], [], []),
        ({"questions": (QUESTION.but(line=9, file="moved.xml"),)}, [], [], []),
        ({"questions": (QUESTION.but(expected="Bo"),)}, ["questions"], [], ["questions"]),
        ({"match": Match(kind="number")}, ["match"], [], ["match"]),
        ({"repeat": 2}, [], [], ["repeat"]),
        (with_variant(target="shop"), ["target"], [], ["started_target"]),
        (with_variant(server=Server(tools=TOOLS, version="2")), ["server"], [], ["server"]),
        (with_variant(agent="proof"), ["agent"], ["agent"], ["agent"]),
        (with_variant(server=Server(tools=TOOLS[:1])), ["tools"], ["tools"], ["tools"]),
        ({"conditions": Conditions(max_steps=3)}, ["max_steps"], ["max_steps"], ["max_steps"]),
    ],
)
def test_what_each_use_compares(changes, resume, replay, shards):
    first, second = RunIdentity.of(HEADER), RunIdentity.of(HEADER.but(**changes))
    found = [first.differences(second, parts) for parts in (FOR_RESUME, FOR_REPLAY, FOR_SHARDS)]
    assert found == [resume, replay, shards]
