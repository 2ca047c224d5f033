"""The JSON Schema of a YAML question file. `python -m mcp_qa_eval.suite.schema` prints it."""

import json
from typing import Any

from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.suite.reader import FORMAT, GRADED_BY
from mcp_qa_eval.suite.vocabulary import CASE, CHECK, FILE, PROOF_STEP, SCRIPTED_CALL


def cases_schema() -> JsonObject:
    case = {**CASE.schema(), "anyOf": [{"required": [key]} for key in GRADED_BY]}
    schema = FILE.schema()
    schema["properties"]["format"]["maximum"] = FORMAT
    schema["properties"]["cases"] = {"type": "array", "items": case, "minItems": 1}
    parts = {
        "check": CHECK.schema(),
        "proof_step": PROOF_STEP.schema(),
        "script_step": SCRIPTED_CALL.schema(),
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "An mcp-qa-eval question file",
        **_referring(schema, parts),
        "required": ["cases"],
        "definitions": {name: _referring(part, parts) for name, part in parts.items()},
    }


def _referring(value: Any, parts: JsonObject) -> Any:
    """With a reference wherever one of the parts stands inside it."""

    def inner(item: Any) -> Any:
        name = next((name for name, part in parts.items() if part == item), None)
        return {"$ref": f"#/definitions/{name}"} if name else _referring(item, parts)

    if isinstance(value, dict):
        return {key: inner(item) for key, item in value.items()}
    return [inner(item) for item in value] if isinstance(value, list) else value


if __name__ == "__main__":
    print(json.dumps(cases_schema(), indent=1))
