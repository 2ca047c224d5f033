from lxml import etree

from mcp_qa_eval.reports.junit import run_junit
from tests.reports.examples import everywhere, gated, mixed


def parsed(summary):
    return etree.fromstring(run_junit(summary).encode())


def test_failures_and_errors_are_apart():
    root = parsed(mixed())
    for element in (root, root[0]):
        assert [element.get(name) for name in ("tests", "failures", "errors")] == list("832")
    assert root[0].get("skipped") == "1"
    assert root.xpath("//failure/@type") == ["misread", "format", "stale"]
    assert root.xpath("//error/@message") == [
        "Error: server error: The server answered 503.",
        "Not run: 1 of 1 trial",
    ]
    assert "Expected: Lisbon\nGot: Porto" in root.findtext(".//failure")
    assert root.xpath("//property[@name='target']/@value") == ["demo"]
    assert "reused" in root.findall(".//testcase")[6].findtext("system-out")


def test_each_gate_is_a_test():
    cases = parsed(gated()).xpath("//testcase[@classname='gate']")
    assert [(case.get("name"), len(case)) for case in cases] == [
        ("min-score", 1),
        ("max-drop", 0),
        ("max-growth", 0),
    ]


def test_any_character_gives_valid_xml_and_each_variant_its_own_tests():
    root = parsed(everywhere("]]><a b='&\x00\x1b\ud800\uffff\U0001f600"))
    assert len(root) == 2
    assert root.find(".//testcase").get("classname") == "]]><a b='&\\x00\\x1b\\ud800\\uffff\U0001f600"
    names = root.xpath("//testcase/@name")
    assert len(set(names)) == len(names)
