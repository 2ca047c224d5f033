import itertools
import json
import random
import uuid
from datetime import UTC, datetime

import pytest

from mcp_qa_eval.core.question import Match
from mcp_qa_eval.core.tools import Server, Tool, ToolResult
from mcp_qa_eval.lint import side_effects
from mcp_qa_eval.lint.replays import audit_server
from mcp_qa_eval.lint.rules import AUDIT, Collector
from mcp_qa_eval.results.findings import Findings

pytestmark = pytest.mark.anyio


class Tools:
    """Every handler is marked read-only, unless its name begins with `write`."""

    def __init__(self, **handlers):
        self.handlers = handlers
        self.server = Server(tools=tuple(map(self._tool, handlers)))
        self.called = set()

    def _tool(self, name):
        code = self.handlers[name].__code__
        schema = {"required": list(code.co_varnames[: code.co_argcount])}
        return Tool(name=name, input_schema=schema, read_only=not name.startswith("write"))

    async def call(self, call):
        self.called.add(call.name)
        value = self.handlers[call.name](**call.arguments)
        return ToolResult(text=value if isinstance(value, str) else json.dumps(value))

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        pass

    async def audited(self):
        found = Collector(AUDIT)
        found.checked(*AUDIT)
        await audit_server([], None, lambda: self, found, match=Match())
        return found.result(Findings, None)

    async def writers(self):
        return {each.subject: each.message for each in (await self.audited()).findings}


@pytest.mark.parametrize("shape", [lambda n: {"views": n}, lambda n: f"Hello. Seen {n} times."])
async def test_a_view_counter_in_its_own_result(shape):
    views = itertools.count(1)
    writers = await Tools(about=lambda: "A blog", article=lambda: shape(next(views))).writers()
    assert list(writers) == ["article"]
    assert "1 → 2 → 3" in writers["article"]


@pytest.mark.parametrize("order", list(itertools.permutations(["article", "stats", "about"])))
async def test_a_counter_that_only_another_tool_shows(order):
    views = []
    handlers = {
        "article": lambda: views.append(1) or "Hello",
        "stats": lambda: {"views": len(views), "request": str(uuid.uuid4())},
        "about": lambda: "A blog",
    }
    writers = await Tools(**{name: handlers[name] for name in order}).writers()
    assert list(writers) == ["article"]
    assert "what stats returns: views went" in writers["article"]


@pytest.mark.parametrize("jobs", [["wash"], ["wash", "dry", "fold"], [f"job-{n}" for n in range(99)]])
async def test_a_queue_that_is_consumed(jobs):
    queue = iter(jobs)
    assert list(await Tools(peek=lambda: {"job": next(queue, None)}).writers()) == ["peek"]


async def test_a_change_that_happens_only_once():
    inbox = [{"id": 7, "unread": True}]
    tools = Tools(message=lambda id: inbox[0].update(unread=False) or "Hi", inbox=lambda: inbox)
    assert await tools.writers() == {
        "message": "Calling it changed what inbox returns: [0].unread went True → False."
    }


async def test_what_changes_by_itself_is_nobodys_fault():
    chance, calls, warm = random.Random(1), itertools.count(), iter([False])
    tools = Tools(
        clock=lambda: f"It is {datetime.now(UTC).isoformat()}",
        epoch=lambda: {"at": 1_800_000_000 + next(calls)},
        dice=lambda: {"roll": chance.randint(1, 6), "coin": chance.random() < 0.5},
        shuffled=lambda: chance.sample("abcdef", 6),
        traced=lambda: {"request_id": next(calls), "rate_limit": {"remaining": 999 - next(calls)}},
        cached=lambda: {"cached": next(warm, True), "city": "Oslo"},
        write_all=lambda: None,
    )
    assert await tools.writers() == {}
    assert tools.called == set(tools.handlers) - {"write_all"}


async def test_a_clock_that_looks_like_a_counter_is_told_by_the_pause(monkeypatch):
    ticks = []

    async def pass_time(_):
        ticks.extend([1] * 1000)

    monkeypatch.setattr(side_effects.anyio, "sleep", pass_time)
    tools = Tools(status=lambda: ticks.append(1) or {"age": len(ticks)}, about=lambda: "A blog")
    assert await tools.writers() == {}


async def test_a_read_that_could_not_be_called_is_named():
    result = await Tools(about=lambda: "A blog", lookup=lambda isbn: "").audited()
    assert [each.subject for each in result.skipped if each.rule == "read-only-writes"] == ["lookup"]
