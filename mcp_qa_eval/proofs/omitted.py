"""The empty lists and false flags that protobuf-style servers leave out of a result."""

from collections.abc import Iterator
from typing import Any

from mcp_qa_eval.core.frozen import JsonObject


def with_omitted(data: Any, schema: JsonObject | None) -> Any:
    """Only fields that the output schema declares are filled in, so a misspelt name is still null."""
    return _fill(data, schema, schema) if schema else data


def _fill(value: Any, schema: Any, root: JsonObject) -> Any:
    schema = _resolve(schema, root)
    if isinstance(value, list):
        return [_fill(item, schema.get("items"), root) for item in value]
    properties = schema.get("properties")
    if not isinstance(value, dict) or not isinstance(properties, dict):
        return value
    filled = {name: _fill(item, properties.get(name), root) for name, item in value.items()}
    for name, declared in properties.items():
        declared = _resolve(declared, root)
        if name not in filled and declared.get("type") in ("array", "boolean"):
            filled[name] = declared.get("default", [] if declared["type"] == "array" else False)
    return filled


def omitted_fields(data: Any, schema: JsonObject | None) -> tuple[str, ...]:
    """Declared and absent, as in `memos[].pinned`. `counts.*` stands for the keys of a map."""
    return tuple(sorted({field.removeprefix(".") for field in _absent(data, schema, schema or {}, "")}))


def _absent(value: Any, schema: Any, root: JsonObject, field: str) -> Iterator[str]:
    schema = _resolve(schema, root)
    if isinstance(value, list):
        for item in value:
            yield from _absent(item, schema.get("items"), root, f"{field}[]")
    elif isinstance(value, dict) and isinstance(properties := schema.get("properties"), dict):
        for name, declared in properties.items():
            if name in value:
                yield from _absent(value[name], declared, root, f"{field}.{name}")
            else:
                yield f"{field}.{name}"
    elif isinstance(value, dict) and _resolve(schema.get("additionalProperties"), root):
        yield f"{field}.*"


def _resolve(schema: Any, root: JsonObject) -> JsonObject:
    if isinstance(schema, dict) and str(schema.get("$ref")).startswith("#"):
        path, schema = schema["$ref"].split("/")[1:], root
        for name in path:
            schema = schema.get(name) if isinstance(schema, dict) else None
    return schema if isinstance(schema, dict) else {}
