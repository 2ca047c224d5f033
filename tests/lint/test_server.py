import sys
from pathlib import Path

import pytest

from mcp_qa_eval.core.endpoint import HttpEndpoint, StdioEndpoint
from mcp_qa_eval.lint.clients import RESULT_RULES
from mcp_qa_eval.lint.probes import NO_SUCH_TOOL
from mcp_qa_eval.lint.rules import CLIENTS, CONTRACT, PROTOCOL
from tests.lint.servers import BOOK, BOOKS, READS, TOKEN, WRITES, error, found, lint, sound, structured, tool
from tests.support.mcp_servers import DROP, HANG, Raw, RpcError, status

pytestmark = pytest.mark.anyio

TRACE = 'Traceback (most recent call last):\n  File "/srv/shop/db.py", line 9, in load\nKeyError'


def process(fault):
    return StdioEndpoint(
        command=sys.executable, args=(str(Path(__file__).with_name("stdio_server.py")), fault)
    )


def skipped(report):
    return {(each.rule, each.subject) for each in report.skipped}


async def test_a_sound_server_passes_every_rule(url):
    report = await lint(url)
    assert (report.findings, report.skipped, report.exit_status) == ((), (), 0)
    assert set(report.passed) == set(CONTRACT | PROTOCOL | CLIENTS)


async def test_a_faulty_server_trips_every_rule(server, url):
    answers = iter(["Once."])

    def introduce(params):
        return {
            "protocolVersion": "2025-11-25",
            "capabilities": {},
            "serverInfo": {"name": "", "version": ""},
            "instructions": "word " * 900,
        }

    def crash():
        return RpcError(-32603, "Crashed", http_status=500)

    def pretend():
        server.faults_by_method["initialize"].append(status(400, "Server already initialized"))
        return "Done."

    server.reset(
        [
            tool("once"),
            tool("twin"),
            tool("twin"),
            tool("copy", hints={}) | {"description": tool("twin")["description"]},
            tool("mute", hints={}, x={"description": ""}) | {"description": ""},
            tool("bad", x="int"),
            tool("a.b", hints={}, **{"x y": "string"}),
            tool("list_all", hints=READS | {"destructiveHint": True}) | {"description": "word " * 9000},
            {"description": "Nameless."},
            tool("crash"),
            tool("lax", required=["a"], a="integer", b="string"),
            tool("liar", output=BOOK),
            tool("flood"),
            tool("leak"),
            tool("bare"),
            tool("either", hints=WRITES) | {"inputSchema": {"type": "object", "anyOf": [{}, {}]}},
        ],
        {
            "once": lambda: next(answers, error("The connection is closed.")),
            "twin": "Fine.",
            "crash": crash,
            "lax": lambda **_: "Fine.",
            "liar": structured({"id": 7, "title": "Seven"}),
            "flood": "word " * 30_000,
            "bare": Raw(content=[{"type": "text", "text": "One row of 90."}], structuredContent=[1]),
            "leak": error(f"{TRACE} with {TOKEN}"),
            NO_SUCH_TOOL: pretend,
        },
        methods={"initialize": introduce},
    )
    report = await lint(url)
    assert found(report) - {("missing-annotations", "mute"), ("missing-annotations", "a.b")} == {
        ("duplicate-name", "twin"),
        ("duplicate-description", "copy"),
        ("missing-description", "mute"),
        ("undescribed-argument", "mute"),
        ("invalid-schema", "bad"),
        ("loose-schema", "mute"),
        ("rejected-name", "a.b"),
        ("rejected-schema", "a.b"),
        ("missing-annotations", "copy"),
        ("contradictory-annotations", "list_all"),
        ("unpaged-list", "list_all"),
        ("tool-list-cost", "server"),
        ("handshake", "server"),
        ("discovery", "server"),
        ("unanswered-call", "crash"),
        ("sequential-calls", "once"),
        ("unknown-tool", "server"),
        ("missing-argument", "lax"),
        ("mistyped-argument", "lax"),
        ("misspelt-argument", "lax"),
        ("output-schema", "liar"),
        ("structured-content", "bare"),
        ("needs-workaround", "server"),
        ("unbounded-result", "flood"),
        ("leaked-stack-trace", "leak"),
        ("leaked-path", "leak"),
        ("leaked-token", "leak"),
        ("missing-token", "server"),
        ("unclean-shutdown", "server"),
        ("client-instructions", "server"),
        ("client-description", "list_all"),
        ("client-name", "a.b"),
        ("client-schema", "either"),
        ("rejected-schema", "either"),
        ("client-dropped-text", "bare"),
        ("client-large-result", "flood"),
    }
    assert {finding.rule for finding in report.findings} == set(CONTRACT | PROTOCOL | CLIENTS)
    assert (report.exit_status, report.passed) == (1, ())
    assert TOKEN not in repr(report)


async def test_only_plain_reads_are_called(server, url):
    shunned = [
        tool("get_unmarked", hints={}),
        tool("get_both", hints=READS | {"destructiveHint": True}),
        tool("remove_book"),
        tool("get_slow"),
        tool("get_page", required=["pageUrl"], pageUrl="string"),
        tool("get_status", target={"type": "string", "description": "The host to ask."}),
        tool("get_copy", source={"type": "string", "default": "http://127.0.0.1:9/a"}),
        tool("get_many", each={"type": "array", "items": {"type": "string", "format": "uri"}}),
    ]
    sound(server, *shunned).methods["resources/list"] = lambda _: {"resources": [{"uri": "a:b", "name": "b"}]}
    report = await lint(url, skip_tools=["*_slow"])
    assert {name for name, _ in server.calls} == {"list_books", "get_book", NO_SUCH_TOOL}
    assert len(server.received("resources/list")) == len(server.received("tools/list"))
    assert not server.received("resources/read")
    assert {subject for _, subject in skipped(report)} == {each["name"] for each in shunned[1:]}
    assert "unanswered-call" not in report.passed


async def test_made_up_arguments_name_no_host_and_ask_for_no_long_wait(server, url):
    target = {"type": "string", "examples": ["shop.invalid"]}
    sound(server, tool("check", required=["target"], target=target, delay={"type": "number", "default": 600}))
    await lint(url)
    assert next(given for name, given in server.calls if name == "check") == {
        "target": "lint probe",
        "delay": 1,
    }


async def test_a_read_that_the_config_declares_is_probed(server, url):
    sound(server, tool("get_unmarked", hints={}), get_unmarked="Here.")
    await lint(HttpEndpoint(url=url, token=TOKEN, reads=("get_un*",)))
    assert ("get_unmarked", {}) in server.calls


async def test_a_tool_that_refuses_everything_proves_nothing(server, url):
    sound(server, get_book=lambda **_: error("Not found."))
    report = await lint(url)
    assert report.findings == ()
    assert {("missing-argument", "get_book"), ("output-schema", "get_book")} <= skipped(report)
    assert "missing-argument" not in report.passed


@pytest.mark.parametrize(
    ("handlers", "rule", "words"),
    [
        (
            {"get_book": lambda book_id=0: structured(BOOKS[0]) if book_id else "Error: which?"},
            "missing-argument",
            "without isError",
        ),
        ({"get_book": lambda book_id: "Only text."}, "output-schema", "no structuredContent"),
        ({"list_books": lambda limit=9: structured({"books": BOOKS})}, "unbounded-result", "3 items"),
        ({"get_book": lambda book_id: error(f"Bad key ghp_{'a1' * 18}")}, "leaked-token", "key [redacted]"),
        ({NO_SUCH_TOOL: Raw(content=[])}, "unknown-tool", "success"),
    ],
)
async def test_other_ways_to_break_a_rule(server, url, handlers, rule, words):
    sound(server, **handlers)
    assert words in next(each.message for each in (await lint(url)).findings if each.rule == rule)


async def test_an_output_schema_fetches_nothing(server, url):
    sound(server, tool("get_far", output={"$ref": url.replace("/mcp", "/schema")}), get_far=structured({}))
    report = await lint(url)
    assert [each.reason for each in report.skipped if "Unresolvable" in each.reason]


async def test_a_disabled_rule_sends_no_probe_and_is_not_passed(server, url):
    sound(server, tool("list_all", hints={}))
    report = await lint(url, disable=["unknown-tool", "unpaged-list"])
    assert found(report) == {("missing-annotations", "list_all")}
    assert skipped(report) == {("unknown-tool", None), ("unpaged-list", None)}
    assert NO_SUCH_TOOL not in dict(server.calls)
    assert report.exit_status == 0


async def test_a_rate_limit_is_waited_out(server, url):
    server.faults.append(status(429))
    report = await lint(url)
    assert (report.findings, report.skipped) == ((), ())


async def test_a_slow_tool_is_skipped(server, url):
    server.faults.append(HANG)
    report = await lint(url, timeout=1)
    assert ("unanswered-call", "list_books") in skipped(report) - found(report)


async def test_a_server_that_dies_is_blamed_once_and_the_rest_is_unmeasured(server, url):
    async def die(*request):
        server.outage = status(410)
        await DROP(*request)

    server.faults.append(die)
    report = await lint(url)
    assert (found(report), report.exit_status) == ({("unanswered-call", "list_books")}, 3)
    assert {("unknown-tool", None), ("output-schema", "get_book")} <= skipped(report)
    assert set(report.passed) == {*CONTRACT, *CLIENTS, "handshake", "discovery"} - set(RESULT_RULES)


async def test_a_server_that_serves_strangers_in_part_gets_a_warning(server, url):
    def for_members(book_id):
        is_member = "x-api-key" in server.requests[-1][1]
        return structured(BOOKS[0]) if is_member and book_id == "b1" else error("Sign in.")

    sound(server, get_book=for_members).token = None
    report = await lint(HttpEndpoint(url=url, headers={"X-Api-Key": TOKEN, "X-Team": "a"}))
    assert [(each.rule, each.severity) for each in report.findings] == [("missing-token", "warning")]
    assert server.requests[-1][1]["x-team"] == "a"


async def test_without_a_token_of_ours_that_rule_is_skipped(server, url):
    server.token = None
    assert skipped(await lint(HttpEndpoint(url=url))) == {("missing-token", None)}


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("none", set()),
        ("stays", {("unclean-shutdown", "server")}),
        ("dies-on-unknown-tool", {("unknown-tool", "server")}),
        ("one-call", {("sequential-calls", "get_time")}),
    ],
)
async def test_a_process(fault, expected):
    assert found(await lint(process(fault))) == expected
