import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from mcp_qa_eval.models.tool_schemas import IS_VALID, adapt_schema
from tests.support.model_api_turns import Refusal, offered

TEXT = {"type": "string"}


def holding(**properties):
    return {"type": "object", "properties": properties}


def test_an_acceptable_schema_is_left_alone():
    schema = holding(
        nullable={"$ref": "#/$defs/A"}, b={"default": {"x-y": 1}, "oneOf": [TEXT, {"type": "null"}]}
    )
    schema |= {"$schema": "http://json-schema.org/draft-07/schema#", "$defs": {"A": TEXT}}
    assert list(adapt_schema(schema).problems) == []
    assert adapt_schema(schema).schema is schema


@pytest.mark.parametrize(
    ("given", "adapted", "problem"),
    [
        (TEXT | {"nullable": True}, {"type": ["string", "null"]}, "nonstandard keyword 'nullable'"),
        (TEXT | {"example": "a", "x-order": 1}, TEXT | {"examples": ["a"]}, "nonstandard keyword 'x-order'"),
        (
            {"minimum": 0, "exclusiveMinimum": True},
            {"minimum": 0, "exclusiveMinimum": 0},
            "'exclusiveMinimum'",
        ),
        ({"items": [TEXT]}, {"prefixItems": [TEXT]}, "invalid value for 'items'"),
        ({"type": "int", "description": "n"}, {"description": "n"}, "invalid value for 'type'"),
        (holding(b=TEXT | {"required": True}), holding(b=TEXT) | {"required": ["b"]}, "'required'"),
        ({"$ref": "#/components/gone", "title": "t"}, {"title": "t"}, "refers to '#/components/gone'"),
        ("string", {}, "is not a schema"),
    ],
)
def test_a_rejected_property_keeps_what_meaning_it_can(given, adapted, problem):
    with pytest.raises(Refusal):
        offered([("tool", "", holding(a=given))])
    assert adapt_schema(holding(a=given)).schema == holding(a=adapted)
    assert problem in " ".join(adapt_schema(holding(a=given)).problems)


def test_a_root_union_becomes_one_object():
    by_id = holding(kind={"const": "id"}, id=TEXT) | {"required": ["kind", "id"]}
    by_name = holding(kind={"const": "name"}, name=TEXT) | {"required": ["kind", "name"]}
    schema = {"oneOf": [{"$ref": "#/definitions/ById"}, by_name], "definitions": {"ById": by_id}}
    assert adapt_schema(schema).schema == holding(
        kind={"anyOf": [{"const": "id"}, {"const": "name"}]}, id=TEXT, name=TEXT
    ) | {"required": ["kind"], "description": "Give one of: kind and id; kind and name."}


def test_a_recursive_root_reference_still_validates():
    node = holding(name=TEXT, children={"type": "array", "items": {"$ref": "#/$defs/Node"}})
    for plain in (False, True):
        schema = adapt_schema({"$ref": "#/$defs/Node", "$defs": {"Node": node}}, plain=plain).schema
        assert Draft202012Validator(schema).is_valid({"children": [{"children": [{"name": "a"}]}]})
        assert not Draft202012Validator(schema).is_valid({"children": [{"children": [{"name": 1}]}]})


def test_plain_schemas_spell_out_references_and_items():
    schema = holding(a={"$ref": "#/$defs/A", "title": "a"}, b={"oneOf": [{"type": "array"}]}) | {
        "$defs": {"A": TEXT}
    }
    adapted = adapt_schema(schema, plain=True)
    assert adapted.schema == holding(a=TEXT | {"title": "a"}, b={"anyOf": [{"type": "array", "items": {}}]})
    assert adapted.problems == {}


def test_references_that_double_and_deep_nesting_stay_small():
    levels = {
        f"L{n}": holding(a={"$ref": f"#/$defs/L{n + 1}"}, b={"$ref": f"#/$defs/L{n + 1}"}) for n in range(30)
    }
    deep = TEXT
    for _ in range(2000):
        deep = holding(a=deep)
    for schema in ({"$ref": "#/$defs/L0", "$defs": levels}, deep):
        assert len(str(adapt_schema(schema, plain=True).schema)) < 100_000


def test_a_long_chain_of_references_is_acceptable():
    levels = {f"L{n}": holding(next={"$ref": f"#/$defs/L{(n + 1) % 500}"}) for n in range(500)}
    assert adapt_schema(holding(first={"$ref": "#/$defs/L0"}) | {"$defs": levels}).problems == {}


def test_keys_are_renamed_only_where_the_schema_declares_them():
    row = holding(**{"$top": TEXT}) | {"required": ["$top"]}
    schema = holding(
        rows={"items": {"$ref": "#/$defs/Row"}}, free={"type": "object"}, **{"a b": TEXT, "a_b": TEXT}
    )
    adapted = adapt_schema(schema | {"$defs": {"Row": row}})
    spaced = adapted.renamed["a b"]
    models = {"rows": [{"_top": "1"}], "free": {"_top": "2"}, spaced: "3", "a_b": "4"}
    servers = {"rows": [{"$top": "1"}], "free": {"_top": "2"}, "a b": "3", "a_b": "4"}
    assert (adapted.for_server(models), adapted.for_model(servers)) == (servers, models)
    assert Draft202012Validator(adapted.schema).is_valid(models)


KEYS = st.sampled_from([*IS_VALID, "nullable", "a b", *["properties", "type", "$ref", "anyOf", "allOf"] * 6])
LEAVES = st.sampled_from([None, True, -1, 2, "object", "array", "#", "#/properties", "#/anyOf/0", "a b"])
JSON = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3)
)


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(st.dictionaries(KEYS, JSON, max_size=4), st.booleans())
def test_whatever_a_server_sends_is_accepted_once_adapted(schema, plain):
    before = copy.deepcopy(schema)
    adapted = adapt_schema(schema, plain=plain).schema
    assert offered([("tool", "", adapted)])
    assert schema == before
