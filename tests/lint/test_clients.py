import json

import pytest

from mcp_qa_eval.client.parsing import read_result, read_tools
from mcp_qa_eval.core.tools import Server, Tool, ToolCall
from mcp_qa_eval.lint.clients import RESULT_RULES, check_listing, check_result
from mcp_qa_eval.lint.contract import check_contract
from mcp_qa_eval.lint.rules import CLIENTS, LINT, Collector, LintOptions
from mcp_qa_eval.results.findings import LintResult
from tests.lint.servers import BOOKS, error, found, lint, sound, tool
from tests.support.mcp_servers import Raw

CLAUDE, CODEX = "Claude Code 2.1.358", "Codex 0.177.3"


def client_findings(collector):
    return [each for each in collector.result(LintResult, "s").findings if each.rule in CLIENTS]


def listed(*entries, instructions=None, disable=()):
    server = Server(tools=read_tools(entries, (), sends_headers=False)[0], instructions=instructions)
    collector = Collector(LINT, disable)
    check_contract(server, LintOptions(), collector)
    check_listing(server, collector)
    return client_findings(collector)


def returned(*blocks, **rest):
    collector = Collector(LINT)
    result = read_result(reply(*blocks, **rest))
    check_result(Tool(name="get", input_schema={}), ToolCall(name="get"), result, collector)
    return client_findings(collector)


def reply(*blocks, **rest):
    return Raw(content=[{"type": "text", "text": it} if isinstance(it, str) else it for it in blocks], **rest)


def named(findings):
    return [[client for client in (CLAUDE, CODEX) if client in each.message] for each in findings]


def described(size):
    return listed(tool("get") | {"description": "x" * size})


@pytest.mark.parametrize(
    ("findings_at", "limit", "rule", "clients"),
    [
        (lambda size: listed(instructions="x" * size), 4_096, "client-instructions", [CLAUDE]),
        (described, 4_096, "client-description", [CLAUDE]),
        (lambda size: listed(tool("x" * size)), 118, "client-name", [CLAUDE, CODEX]),
        (lambda size: returned("x" * size), 40_000, "client-large-result", [CODEX]),
    ],
)
def test_a_limit_is_exact(findings_at, limit, rule, clients):
    assert findings_at(limit) == []
    over = findings_at(limit + 1)
    assert ([(each.rule, each.severity) for each in over], named(over)) == ([(rule, "warning")], [clients])


@pytest.mark.parametrize(
    ("findings_at", "size", "words"),
    [
        (described, 16_385, "first 16,384"),
        (lambda size: returned("x" * size), 50_001, "2 KB preview"),
        (lambda size: returned(structuredContent={"a": "é" * (size - 8)}), 50_001, "2 KB preview"),
        (lambda size: returned("x" * size), 120_000, "only an error"),
    ],
)
def test_a_higher_limit_changes_what_the_model_gets(findings_at, size, words):
    assert words not in findings_at(size - 1)[0].message
    assert words in findings_at(size)[0].message


def test_a_result_is_measured_by_the_copy_that_each_client_shows():
    data = {"a": "x " * 15_000}
    assert returned(json.dumps(data), structuredContent=data) == []
    assert named(returned("x " * 30_000, structuredContent={"a": "x"})) == [[CODEX]]


def test_hyphens_matter_only_when_names_collide():
    assert listed(tool("get-a"), tool("get-b")) == []
    findings = listed(tool("get-a"), tool("get_a"))
    assert named(findings) == [[CODEX], [CODEX]]
    assert "collides with get_a, so the model sees it as get_a plus a hash" in findings[0].message


def test_a_changed_name_is_given_as_each_client_spells_it():
    alike, unlike = listed(tool("a/b"), tool("c.d-e"))
    assert alike.message == f"In {CLAUDE} and {CODEX}, the model sees it as a_b."
    assert (
        unlike.message == f"In {CLAUDE}, the model sees it as c_d-e. In {CODEX}, the model sees it as c_d_e."
    )


def with_root(**schema):
    return tool("get") | {"inputSchema": {"type": "object", **schema}}


@pytest.mark.parametrize(
    ("entries", "rule"),
    [
        ([tool("a.b"), tool("a_b")], "rejected-name"),
        ([tool("a_b"), tool("a.b")], "rejected-name"),
        ([tool("x" * 129)], "rejected-name"),
        *(([with_root(**{union: [{}]})], "rejected-schema") for union in ("anyOf", "oneOf", "allOf")),
    ],
)
def test_a_tool_that_vanishes_is_an_error_only_where_lint_fails_already(entries, rule):
    (lost,) = (each for each in listed(*entries) if each.severity == "error")
    assert lost.subject == entries[-1]["name"]
    assert "never sees the tool" in lost.message
    assert {each.severity for each in listed(*entries, disable=[rule])} == {"warning"}


def test_codex_loses_only_the_arguments_that_no_branch_declares():
    a, b = {"a": {"type": "string"}}, {"b": {"type": "string"}}
    (finding,) = listed(with_root(properties=a | b, anyOf=[{"properties": a}, {"required": ["b"]}]))
    assert finding.message.endswith(f"In {CODEX}, the model sees no argument b.")
    assert named(listed(with_root(anyOf=[{"properties": a}, {"properties": b}]))) == [[CLAUDE]]
    assert listed(tool("get", a={"anyOf": [{"type": "string"}, {"type": "null"}]})) == []


def test_only_text_blocks_are_dropped():
    resource = {"type": "resource", "resource": {"uri": "a:b", "text": "Prices exclude VAT."}}
    assert returned("Found 1 item.", resource, structuredContent={"id": 1}) == []
    assert returned("Prices exclude VAT.") == []
    assert named(returned("Prices exclude VAT.", structuredContent={})) == [[CLAUDE]]


@pytest.mark.anyio
@pytest.mark.parametrize(("shown", "call"), [(20, '{"limit": 1}'), (2, "{}")])
async def test_a_paging_hint_is_reported_once(server, url, shown, call):
    def list_books(limit=shown):
        if not isinstance(limit, int):
            return error("limit is a number.")
        data, hint = {"books": BOOKS[:limit]}, ["There are more."] * (limit < len(BOOKS))
        return reply(json.dumps(data), *hint, structuredContent=data)

    sound(server, list_books=list_books)
    report = await lint(url)
    assert (found(report), report.exit_status) == ({("client-dropped-text", "list_books")}, 0)
    (finding,) = report.findings
    assert finding.message.startswith(f'{call} returned "There are more."')


@pytest.mark.anyio
async def test_errors_keep_their_text_and_test_no_result_rule(server, url):
    refusal = reply("The shop is closed until 2031.", structuredContent={"ok": False}, isError=True)
    sound(server, get_book=lambda **_: refusal, list_books=lambda **_: refusal)
    report = await lint(url)
    assert report.findings == ()
    assert set(CLIENTS) - set(report.passed) == set(RESULT_RULES)
    assert {(rule, "get_book") for rule in RESULT_RULES} <= {(it.rule, it.subject) for it in report.skipped}
