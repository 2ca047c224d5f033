import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcp_qa_eval.client.parsing import read_tools
from mcp_qa_eval.core.tools import Server, Tool
from mcp_qa_eval.lint import arguments, schemas
from mcp_qa_eval.lint.contract import check_contract
from mcp_qa_eval.lint.report import Ledger
from mcp_qa_eval.lint.rules import CONTRACT, PROTOCOL, LintOptions
from tests.lint.servers import tool


def findings(*entries):
    tools, defects = read_tools(entries, (), sends_headers=False)
    ledger = Ledger(CONTRACT | PROTOCOL, ())
    check_contract(Server(name="s", version="1", tools=tools, defects=defects), LintOptions(), ledger)
    return [(each.rule, each.severity) for each in ledger.report("s").findings]


def with_schema(**schema):
    return tool("get_a") | {"inputSchema": {"type": "object", **schema}}


SHORT_LIST = {"type": "object", "properties": {"tags": {"type": "array", "maxItems": 9}}}
TREE = {"type": "object", "description": "A tree.", "properties": {"left": {"$ref": "#/$defs/tree"}}}
DRAFT_4 = "http://json-schema.org/draft-04/schema#"


@pytest.mark.parametrize(
    ("entry", "rule", "severity"),
    [
        (tool("get_a") | {"description": " "}, "missing-description", "warning"),
        (tool("get_a") | {"description": "Get A"}, "missing-description", "warning"),
        (tool("get_a", depth={"type": "integer", "description": ""}), "undescribed-argument", "warning"),
        (tool("get_a", x="int"), "invalid-schema", "error"),
        (tool("get_a", x={"$ref": "#/$defs/gone"}), "invalid-schema", "error"),
        (tool("get_a", output={"type": "object", "required": "id"}), "invalid-schema", "error"),
        (tool("get_a") | {"inputSchema": {}}, "invalid-schema", "error"),
        (tool("get_a", x={}), "loose-schema", "warning"),
        (tool("get_a", x="array"), "loose-schema", "warning"),
        (tool("get_a", x="object"), "loose-schema", "warning"),
        (tool("get_a", x={"type": "object", "properties": {"y": {}}}), "loose-schema", "warning"),
        (tool("get_a", required=["x"]), "loose-schema", "warning"),
        (with_schema(properties={"x": {"enum": [1]}}), "loose-schema", "warning"),
        (tool("get.a"), "rejected-name", "error"),
        (tool("a" * 65), "rejected-name", "error"),
        (with_schema(anyOf=[{"required": ["x"]}]), "rejected-schema", "error"),
        (tool("get_a", **{"ids[]": "string"}), "rejected-schema", "error"),
        (tool("get_a", x={"type": "string", "nullable": True}), "rejected-schema", "warning"),
        (tool("get_a", hints={"title": "A"}), "missing-annotations", "warning"),
        (
            tool("a", hints={"readOnlyHint": True, "destructiveHint": True}),
            "contradictory-annotations",
            "error",
        ),
        (tool("noteDelete"), "contradictory-annotations", "warning"),
        (tool("purge", hints={"destructiveHint": False}), "contradictory-annotations", "warning"),
        (tool("tag_list_tags"), "unpaged-list", "warning"),
        (tool("get_a") | {"description": "word " * 9000}, "tool-list-cost", "warning"),
        (tool("get_a") | {"annotations": "reads"}, "discovery", "error"),
    ],
)
def test_a_fault_trips_its_rule(entry, rule, severity):
    assert findings(entry)[0] == (rule, severity)


@pytest.mark.parametrize(
    "entry",
    [
        tool("get_update"),
        tool("add_to_list", hints={"destructiveHint": False}),
        tool("list_tags", pageToken="string"),
        tool("list_tags", output=SHORT_LIST),
        tool("get_a", x={"anyOf": [{"type": "string"}, {"type": "null"}]}),
        tool("get_a", x={"type": "object", "additionalProperties": {"type": "string"}}),
        tool("get_a", x={"type": "string", "pattern": r"^\p{L}+$"}),
        tool("get_a", x={"type": "string", "x-mcp-header": "X"}),
        tool("get_a", work={"type": "string", "description": ""}),
        tool("get_a", output={"$schema": DRAFT_4, "minimum": 0, "exclusiveMinimum": True}),
        tool("get_a") | {"description": "查询 get a"},
        with_schema(properties={"x": {"$ref": "#/$defs/tree"}}, required=["x"], **{"$defs": {"tree": TREE}}),
    ],
)
def test_a_near_case_trips_nothing(entry):
    assert findings(entry) == []


def test_descriptions_that_differ_only_in_case_and_spacing_are_duplicates_and_empty_ones_are_not():
    first, second = tool("get_a") | {"description": "Gets it."}, tool("get_b") | {"description": "gets  it"}
    assert findings(first, second) == [("duplicate-description", "error")]
    blank = {"description": ""}
    assert findings(first | blank, second | blank) == [("missing-description", "warning")] * 2


KEYS = ["type", "properties", "required", "items", "anyOf", "allOf", "$ref", "enum", "default", "examples"]
KEYS += ["minimum", "format", "pattern", "x"]
LEAVES = st.sampled_from(["string", "integer", "array", "object", "#", "#/x", "(", "x", 3, True, None])
JUNK = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
)


@settings(max_examples=60, deadline=None, database=None)
@given(JUNK, JUNK, st.sampled_from([{}, {"$schema": DRAFT_4}]))
def test_any_schema_is_reported_or_gives_arguments_that_it_accepts(argument, aside, dialect):
    entry = with_schema(properties={"x": argument}, required=["x"], x=aside, **dialect)
    schema = entry["inputSchema"]
    if ("invalid-schema", "error") not in findings(entry):
        made_up = arguments.ordinary(Tool(name="a", input_schema=schema), arguments.Identifiers())
        assert made_up is None or schemas.mismatch(made_up, schema) is None
