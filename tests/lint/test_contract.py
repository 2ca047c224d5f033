import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from jsonschema import Draft4Validator, Draft202012Validator

from mcp_qa_eval.client.parsing import read_tools
from mcp_qa_eval.core.tools import Server, Tool
from mcp_qa_eval.lint import arguments
from mcp_qa_eval.lint.contract import check_contract
from mcp_qa_eval.lint.rules import CONTRACT, PROTOCOL, Collector, LintOptions
from mcp_qa_eval.results.findings import LintResult
from tests.lint.servers import tool


def findings(*entries):
    tools, defects = read_tools(entries, (), sends_headers=False)
    found = Collector(CONTRACT | PROTOCOL, ())
    check_contract(Server(name="s", version="1", tools=tools, defects=defects), LintOptions(), found)
    return [(each.rule, each.severity) for each in found.result(LintResult, "s").findings]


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
        (tool("a" * 65), "rejected-name", "warning"),
        (tool("a" * 129), "rejected-name", "error"),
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


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@example({"$ref": []}, "string", Draft4Validator)
@given(JUNK, JUNK, st.sampled_from([Draft202012Validator, Draft4Validator]))
def test_a_schema_that_jsonschema_refuses_is_reported_and_no_other_breaks_the_probes(
    argument, aside, dialect
):
    entry = with_schema(properties={"x": argument}, required=["x"], x=aside)
    schema = entry["inputSchema"]
    schema["$schema"] = dialect.ID_OF(dialect.META_SCHEMA)
    reported = ("invalid-schema", "error") in findings(entry)
    assert reported or dialect(dialect.META_SCHEMA).is_valid(schema)
    if not reported:
        arguments.probe_arguments(Tool(name="a", input_schema=schema), arguments.Identifiers())


@pytest.mark.parametrize(
    ("argument", "made_up"),
    [
        ({"type": "integer", "minimum": 5}, {"x": 5}),
        ({"type": "string", "enum": ["open", "closed"]}, {"x": "open"}),
        ({"type": "string", "format": "date"}, {"x": "2024-01-02"}),
        ({"type": "array", "items": {"type": "boolean"}}, {"x": [False]}),
        ({"anyOf": [{"type": "number"}, {"type": "null"}]}, {"x": 1}),
        ({"type": "string", "pattern": "^[0-9]{13}$"}, None),
    ],
)
def test_arguments_are_made_up_only_where_the_schema_accepts_them(argument, made_up):
    schema = {"type": "object", "properties": {"x": argument}, "required": ["x"]}
    assert arguments.probe_arguments(Tool(name="a", input_schema=schema), arguments.Identifiers()) == made_up
