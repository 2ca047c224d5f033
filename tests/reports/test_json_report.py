import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from mcp_qa_eval.analysis.summary import summarise
from mcp_qa_eval.results import json_text, to_json
from tests.reports.examples import everywhere, gated, intents, mixed, parted, spoilt
from tests.support.runs import make_run

SCHEMA = json.loads((Path(__file__).parents[2] / "docs" / "report.schema.json").read_text())


def closed(schema):
    """The published schema allows new keys. Ours must all be in it."""
    if not isinstance(schema, dict):
        return schema
    inner = {key: value if key == "totals" else closed(value) for key, value in schema.items()}
    return inner | {"unevaluatedProperties": False} if "required" in schema else inner


@pytest.mark.parametrize(
    "summary",
    [
        mixed(),
        parted("x"),
        gated(),
        intents(),
        everywhere("x"),
        summarise(make_run("E")),
        summarise(make_run("PF", "--")),
    ],
)
def test_real_output_fits_the_published_schema(summary):
    Draft202012Validator.check_schema(SCHEMA)
    document = to_json(summary)
    Draft202012Validator(closed(SCHEMA)).validate(document)
    assert json.loads(json.dumps(document, allow_nan=False)) == document
    assert json.loads("".join(json_text(summary))) == document


def test_the_schema_refuses_a_wrong_document():
    document = to_json(mixed())
    assert not Draft202012Validator(SCHEMA).is_valid(document | {"score": 90})
    assert not Draft202012Validator(closed(SCHEMA)).is_valid(document | {"undocumented": 1})


def test_the_keys_that_scripts_rely_on():
    document = to_json(mixed())
    expected = {
        "format": 1,
        "verdict": "incomplete",
        "log": "run.jsonl",
        "target": "demo",
        "model": "claude-test",
        "planned": 6,
        "passed": 2,
        "failed": 2,
        "errors": 1,
        "reused": 1,
        "stale": 1,
        "unscorable": 1,
        "score": 0.5,
        "interval": pytest.approx([0.15, 0.85], abs=0.001),
    }
    assert {key: document[key] for key in expected} == expected
    questions = document["questions"]
    assert " ".join(q["status"] for q in questions) == "pass fail fail error stale unscorable pass error"
    assert [(t["outcome"], t["answer"], t["cause"]) for q in questions[:4] for t in q["trials"]] == [
        ("pass", "Lisbon", None),
        ("fail", "Porto", "misread"),
        ("fail", "lisbon", "format"),
        ("error", None, "server_error"),
    ]
    assert (questions[4]["trials"], questions[4]["verification"]["derived"]) == ([], "Faro")
    assert questions[6]["trials"][0]["reused"]


def test_a_comparison():
    document = to_json(spoilt())
    Draft202012Validator({"$defs": closed(SCHEMA["$defs"]), "$ref": "#/$defs/comparison"}).validate(document)
    assert (document["format"], document["difference"], document["p_value"]) == (1, -0.6, 0.03125)
    assert document["flips"][0]["blamed_tools"] == [document["tool_changes"][0]["tool"]] == ["search_memos"]
