"""A function's parameters as a strict, compact JSON Schema, and what to say when a call breaks it."""

import difflib
import inspect
import reprlib
from collections.abc import Callable, Iterable
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, create_model
from pydantic_core import ErrorDetails

Schema = dict[str, Any]

_short = reprlib.Repr()
_short.maxstring = 80
quoted = _short.repr


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)


def arguments_model(function: Callable[..., Any], base: type[Arguments]) -> type[Arguments]:
    """Model every parameter but the first, which is the server's state."""
    _, *parameters = inspect.signature(function).parameters.values()
    fields: dict[str, Any] = {
        each.name: (each.annotation, ... if each.default is each.empty else each.default)
        for each in parameters
    }
    return create_model(function.__name__, __base__=base, **fields)


def compact(schema: Schema, definitions: Schema | None = None) -> Schema:
    """Inline references and drop titles and nulls: they cost tokens, and some model APIs lose `$ref`."""
    definitions = definitions or schema.get("$defs", {})
    node = {key: value for key, value in schema.items() if key not in ("title", "$defs")}
    if node.get("default", ...) in (None, ""):
        del node["default"]
    if "anyOf" in node:
        (present,) = (option for option in node.pop("anyOf") if option != {"type": "null"})
        node = present | node
    if "$ref" in node:
        return compact(definitions[node.pop("$ref").rpartition("/")[2]] | node, definitions)
    if "items" in node:
        node["items"] = compact(node["items"], definitions)
    if "properties" in node:
        node["properties"] = {name: compact(each, definitions) for name, each in node["properties"].items()}
    return node


def suggestion(wrong: str, names: Iterable[str]) -> str:
    close = difflib.get_close_matches(wrong, list(names), n=1)
    return f" Did you mean {close[0]}?" if close else ""


def explain(error: ValidationError, schema: Schema) -> str:
    return " ".join(_explain_one(problem, schema) for problem in error.errors()[:5])


def _explain_one(problem: ErrorDetails, schema: Schema) -> str:
    place = problem["loc"]
    name = ".".join(map(str, place))
    for step in place[:-1]:
        schema = schema["items"] if isinstance(step, int) else schema["properties"][step]
    known = schema.get("properties", {})
    if problem["type"] == "extra_forbidden":
        hint = suggestion(str(place[-1]), known)
        return f"Unknown argument {quoted(name)}.{hint} Allowed: {', '.join(known) or 'none'}."
    if problem["type"] == "missing":
        return f"{name} is required. {known[place[-1]].get('description', '')}".strip()
    reason = "Input should be an object" if problem["type"] == "model_type" else problem["msg"]
    return f"{name} cannot be {quoted(problem['input'])}: {reason.removeprefix('Value error, ')}."
