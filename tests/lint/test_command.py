from pathlib import Path

import pytest

from mcp_qa_eval.demo.serve import build_app
from mcp_qa_eval.lint.rules import AUDIT, LINT
from tests.lint.servers import TOKEN, sound, tool
from tests.support.cli import cli
from tests.support.loopback import serve


@pytest.mark.parametrize("name", ["memos", "notes", "helpdesk"])
def test_our_own_servers_have_no_finding(name):
    with serve(build_app(name)) as base:
        outcome = cli("lint", "--url", f"{base}/mcp", "--token", "memos_pat_demo", "--json")
    assert (outcome.status, outcome.json["findings"]) == (0, [])
    assert all(each["subject"] for each in outcome.json["skipped"])


def test_an_error_is_status_1_until_its_rule_is_switched_off(server, url):
    sound(server, tool("a\x1b[2J", hints={"readOnlyHint": False}))
    failed = cli("lint", "-u", url, "--token", TOKEN)
    assert failed.status == 1
    assert r"error rejected-name a\x1b[2J: Anthropic's and" in failed.said
    assert "Fix: Use at most 64" in failed.said
    Path("mcp-qa-eval.toml").write_text('[lint]\ndisable = ["rejected-name"]')
    passed = cli("lint", "-u", url, "--token", TOKEN)
    assert passed.status == 0
    assert "skipped rejected-name: It is switched off" in passed.said
    assert "33 rules passed, 1 skipped" in passed.said


def test_a_server_that_refuses_us_is_status_3_with_a_document(url):
    outcome = cli("lint", "-u", url, "--json")
    document = outcome.json
    assert (outcome.status, document["format"], document["verdict"]) == (3, 1, "incomplete")
    assert (document["findings"], document["passed"]) == ([], [])
    assert "HTTP 401" in document["outage"]
    assert "--token" in outcome.err


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ('disable = ["unpaged-lists"]', "Did you mean unpaged-list?"),
        ('disabled = ["unpaged-list"]', "Did you mean disable?"),
        ("disable = 3", "disable: it should be a list"),
        ("max-result-tokens = 0", "greater than 0"),
    ],
)
def test_a_bad_table_is_refused_before_any_request(server, url, table, words):
    Path("mcp-qa-eval.toml").write_text(f"[lint]\n{table}")
    outcome = cli("lint", "-u", url)
    assert (outcome.status, server.requests) == (2, [])
    assert words in outcome.said


def test_a_folder_of_skills():
    assert cli("lint", ".").status == 2
    assert "give --target" in cli("lint", "demo").err
    Path("pdf").mkdir()
    Path("pdf/SKILL.md").write_text("---\nname: pdf\n---\nFill it in.")
    outcome = cli("lint", ".", "--json")
    (finding,) = outcome.json["findings"]
    assert outcome.status == 1
    assert finding.keys() == {"rule", "severity", "subject", "message", "fix"}
    assert (finding["rule"], finding["subject"]) == ("skill-description", "pdf/SKILL.md")
    assert "1 skill. Failed: 1 error" in cli("lint", "pdf").said


def test_the_manual_has_every_rule():
    manual = (Path(__file__).parents[2] / "docs/lint.md").read_text(encoding="utf-8")
    assert [
        name for name, rule in (LINT | AUDIT).items() if f"| `{name}` | {rule.severity}" not in manual
    ] == []
