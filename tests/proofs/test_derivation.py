import pytest

from mcp_qa_eval.core.errors import ServerError
from mcp_qa_eval.core.question import Assume, Call, Let, Match, Paging, Proof
from mcp_qa_eval.proofs import derivation
from mcp_qa_eval.proofs.derivation import derive
from mcp_qa_eval.proofs.verification import verify
from tests.proofs.servers import Tools, ask, check, pin_one

pytestmark = pytest.mark.anyio

READ = Call(line=3, tool="read", name="all")
PAGED = READ.but(paging=Paging(cursor="after", next="next"))


def proof(*steps, derive):
    return Proof(steps=steps, derive=derive, line=9)


def down():
    raise ServerError("connection refused")


async def test_pages_are_joined_and_each_item_gets_a_call():
    pages = {None: {"ids": [1, 2], "next": "b"}, "b": {"next": "c"}, "c": {"ids": [3], "next": ""}}
    tools = Tools(read=lambda after=None: pages[after], get=lambda id, unit: {"size": id * unit})
    each = Call(tool="get", name="sizes", each="ids", arguments={"unit": 10}, computed={"id": "item"})
    found = await derive(
        proof(PAGED, Let(name="ids", expression="all.ids"), each, derive="sum(sizes[].size)"), tools
    )
    assert (found.value, len(found.exchanges)) == ("60", 6)


@pytest.mark.parametrize(
    ("read", "message"),
    [
        (lambda after=0: {"next": "a"}, 'the cursor "a" twice'),
        (lambda after=0: {"next": after + 1}, "over 200 pages"),
    ],
)
async def test_endless_paging_ends(read, message):
    assert message in (await derive(proof(PAGED, derive="all"), Tools(read=read))).error


async def test_a_misspelt_cursor_field_is_not_taken_for_the_last_page():
    tools = Tools({"properties": {"ids": {}, "nextPage": {}}}, read={"ids": [1], "nextPage": "b"})
    assert "Did you mean nextPage?" in (await derive(proof(PAGED, derive="length(all.ids)"), tools)).error


async def test_with_no_schema_only_a_field_that_promises_more_shows_a_misspelt_cursor():
    paged = proof(PAGED, derive="length(all.ids)")
    assert "Did you mean nextPage?" in (await derive(paged, Tools(read={"ids": [1], "nextPage": "b"}))).error
    assert (await derive(paged, Tools(read={"ids": [1], "text": "b", "hasNext": False}))).value == "1"


async def test_calls_are_limited(monkeypatch):
    monkeypatch.setattr(derivation, "MAX_CALLS", 3)
    tools = Tools(read=[1, 2, 3, 4])
    found = await derive(proof(READ, Call(tool="read", each="all"), derive="all"), tools)
    assert "over 3 calls" in found.error
    assert len(tools.calls) == 3


async def test_a_proof_never_writes():
    tools = Tools(write={})
    assert "not read-only" in (await derive(proof(Call(tool="write"), derive="'x'"), tools)).error
    assert not tools.calls


async def test_what_the_server_omits_is_filled_in_from_its_schema():
    row = {"properties": {"tags": {"type": "array"}, "pinned": {"type": "boolean"}}}
    schema = {"properties": {"rows": {"items": {"$ref": "#/$defs/row"}}}, "$defs": {"row": row}}
    tools = Tools(schema, read={"rows": [{}]})
    assert (await derive(proof(READ, derive="all.rows[0].[length(tags), pinned]"), tools)).value == "0, false"
    assert (await derive(proof(READ, derive="length(all.rows[0].tagz)"), tools)).error


@pytest.mark.parametrize(
    ("steps", "expression", "status", "reason"),
    [
        ([READ], "all.n", "holds", ""),
        ([READ], "add(all.n, `1`)", "stale", 'derives "3"'),
        ([READ, Assume(expression="all.n == `1`", premise="there is one")], "all.n", "stale", "there is one"),
        ([READ, Assume(expression="all.pinned")], "all.n", "stale", "all.pinned"),
        (
            [READ, Assume(line=4, expression="al.n == `2`")],
            "all.n",
            "broken",
            "line 4: al.n == `2`: Nothing is",
        ),
        ([READ], "all.m", "broken", "line 9: all.m gave null. It was applied to {all: {n: 2}}"),
        ([READ], "length(all.n)", "broken", "but got 2"),
        ([READ, Call(tool="read", each="all.n")], "all.n", "broken", "each needs a list"),
        ([READ, Call(tool="read", computed={"id": "all.id"})], "all.n", "broken", "all.id gave null"),
        (
            [READ.but(tool="reed")],
            "all.n",
            "broken",
            "line 3: The server has no tool reed. Did you mean read?",
        ),
        ([READ.but(tool="fail")], "all.n", "error", "fail {} failed: not found"),
    ],
)
async def test_statuses(steps, expression, status, reason):
    tools = Tools(read={"n": 2}, fail=lambda: {}["x"])
    found = await verify(ask("2", proof=proof(*steps, derive=expression)), tools, match=Match())
    assert (found.status, found.by) == (status, "proof")
    assert reason in found.reason
    if status != "error":
        assert bool(found.exchanges) == (status != "holds" and "no tool" not in reason)


async def test_the_questions_matcher_wins_over_the_default():
    question, tools = ask("oslo", proof=proof(READ, derive="all")), Tools(read="Oslo")
    loose = Match(kind="ignore-case")
    assert (await verify(question, tools, match=loose)).status == "holds"
    assert (await verify(question.but(match=Match()), tools, match=loose)).status == "stale"


async def test_no_proof_and_no_lock_is_unproven():
    assert (await check(ask("2"), Tools())).status == "unproven"


async def test_the_proof_decides_and_the_lock_tells_of_change():
    question = ask("2", proof=proof(READ, derive="all.n"))
    await pin_one(question, lambda: Tools(read={"n": 2, "other": "a"}))
    found = await check(question, Tools(read={"n": 2, "other": "b"}))
    assert (found.status, found.by, found.changed) == ("holds", "proof", True)
    assert not (await check(question, Tools(read={"n": 2, "other": "a"}))).changed


async def test_an_outage_is_raised_and_not_taken_for_a_fault_of_the_proof():
    with pytest.raises(ServerError, match="connection refused"):
        await verify(ask("2", proof=proof(READ, derive="all.n")), Tools(read=down), match=Match())


def page_of_rows(start):
    rows = "".join(f"| {n} |\n" for n in range(start, min(start + 2, 5)))
    counts = f"Showing {start + 1}-{min(start + 2, 5)} of 5. Page {start // 2 + 1} of 3"
    return f"| N |\n|---|\n{rows}\n{counts}" if rows else "No results"


@pytest.mark.parametrize("wrap", [str, lambda text: {"result": text}, lambda text: {"result": text, "n": 1}])
@pytest.mark.parametrize(
    ("cursor", "following", "calls"),
    [
        ("offset", "next_offset(result || @)", 3),
        ("page", "next_page(result || @)", 3),
        ("offset", r"capture(result || @, '-(\d+) of')", 4),
    ],
)
async def test_pages_of_text_are_one_table(wrap, cursor, following, calls):
    tools = Tools(read=lambda offset=0, page=1: wrap(page_of_rows(offset + 2 * (page - 1))))
    schema = {"properties": {"offset": {"type": "integer"}}}
    tools.server = tools.server.but(tools=(tools.server.tools[0].but(input_schema=schema),))
    paged = READ.but(paging=Paging(cursor=cursor, next=following))
    found = await derive(proof(paged, derive="table(all.result || all)[].N"), tools)
    assert (found.value, len(found.exchanges)) == ("0, 1, 2, 3, 4", calls)


async def test_a_page_past_the_last_ends_the_paging_and_any_other_without_a_count_is_an_error():
    paged = proof(
        READ.but(paging=Paging(cursor="at", next=r"number(capture(@, '-(\d+) of'))")),
        derive="length(table(all))",
    )
    assert (await derive(paged, Tools(read=lambda at=0: page_of_rows(at)))).value == "5"
    assert "number() needs" in (await derive(paged, Tools(read="| N |\n|---|\n| 1 |"))).error
