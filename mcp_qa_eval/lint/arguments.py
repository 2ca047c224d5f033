"""Arguments with which to try a tool. None that we make up is a URL or a host, or could be read as one."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from mcp_qa_eval.core.json_values import JsonObject, objects_in, plain, properties, required
from mcp_qa_eval.core.text import words_of
from mcp_qa_eval.core.tools import Tool
from mcp_qa_eval.lint.schemas import UnusableSchemaError, mismatch

# With its space, it is neither a host name nor a URL.
TEXT = "lint probe"

_DEEPEST = 5
_ADDRESS_WORDS = frozenset(
    {"url", "uri", "href", "link", "host", "hostname", "domain", "endpoint", "address", "addr", "ip", "ipv"}
    | {"server", "site", "website", "webhook", "proxy", "origin", "dsn", "port", "cidr"}
)
_ADDRESS_FORMAT = re.compile(r"ur[il]|iri|hostname|ipv[46]")
_ADDRESS_TEXT = re.compile(r"\b(?:ur[il]s?|host ?names?|hosts?|ip address(?:es)?)\b|://", re.IGNORECASE)
_ADDRESS_VALUE = re.compile(r"://|localhost|\d\.\d+\.\d+\.\d|::\w|\w\.[a-z]{2,}", re.IGNORECASE)
_WAITS = frozenset({"duration", "delay", "wait", "sleep"})
_FORMATS = {
    "date": "2024-01-02",
    "date-time": "2024-01-02T03:04:05Z",
    "uuid": "0" * 8 + "-0000" * 3 + "-" + "0" * 12,
}
# No lenient server could convert these, as it might "5" to 5.
_WRONG = {
    "integer": "not a number",
    "number": "not a number",
    "boolean": "not a boolean",
    "string": {"not": "a string"},
}
_TYPES = {
    str: ["string"],
    int: ["integer", "number"],
    float: ["number"],
    bool: ["boolean"],
    list: ["array"],
    dict: ["object"],
}
_EXAMPLES = re.compile(
    r"(?i)\b(?:e\.g\b\.?|examples?|such as|like|one of|as in)[\s,:]+(.+?)(?:\)|\.\s|\.?$)", re.M
)
_QUOTED = re.compile(r"""(?<!\w)(['"`])([^'"`\n]{1,80})\1""")
_SPELT_FORMATS = {
    "YYYY-MM-DD": _FORMATS["date"],
    "YYYY-MM": "2024-01",
    "HH:MM:SS": "12:00:00",
    "HH:MM": "12:00",
}
NAMELESS = ("", "items", "results", "result", "data")
"""Keys that do not say what they hold."""
_IDENTIFIER = re.compile(r"[\w/-]{1,80}", re.ASCII)


def takes_address(tool: Tool) -> bool:
    """Whether a call might make the server reach for an address, even by a default of its own."""
    root = tool.input_schema
    return any(
        is_address(name, each)
        for node in objects_in(root)
        for name, schema in properties(node, root).items()
        if schema.get("type") != "boolean"
        for each in (schema, plain(schema.get("items"), root))
    )


def is_address(name: str, schema: JsonObject) -> bool:
    return bool(
        any({word, word.rstrip("0123456789").removesuffix("s")} & _ADDRESS_WORDS for word in words_of(name))
        or _ADDRESS_FORMAT.search(str(schema.get("format", "")))
        or _ADDRESS_TEXT.search(str(schema.get("description", "")))
        or "://" in str(schema.get("default"))
    )


class Identifiers:
    """Ids seen in results, so that `get_note` can be asked for a note that `list_notes` showed."""

    def __init__(self) -> None:
        self._by_noun: dict[str, str | int] = {}

    def learn(self, tool: Tool, data: Any) -> None:
        for key, value in data.items() if isinstance(data, dict) else [("", data)]:
            item = value[0] if isinstance(value, list) and value else value
            found = item.get("id", item.get("name")) if isinstance(item, dict) else None
            if isinstance(found, int | str) and _IDENTIFIER.fullmatch(str(found)):
                noun = noun_of(tool.name if key in NAMELESS else key)
                self._by_noun.setdefault(noun, found.rpartition("/")[2] if isinstance(found, str) else found)

    def recall(self, tool: Tool, argument: str) -> str | int | None:
        return self._by_noun.get(noun_of(argument) or noun_of(tool.name))


def noun_of(name: str) -> str:
    nouns = [word for word in words_of(name) if word not in ("id", "name", "by")]
    return nouns[-1].removesuffix("s") if nouns else ""


def sample_arguments(
    tool: Tool, known: Callable[[str], Any] = lambda name: None, *, make_up: bool = False
) -> JsonObject | None:
    """The required arguments, or None if one has no value.

    Each is the value `known` for its name, or one that its schema offers, or with `make_up` an invented one.
    """
    root = tool.input_schema
    declared, arguments = properties(root), {}
    for name in required(root):
        schema, seen = declared.get(name, {}), known(name)
        if (
            seen is not None
            and "enum" not in schema
            and schema.get("type") in (None, *_TYPES.get(type(seen), ()))
        ):
            arguments[name] = seen
        elif make_up:
            arguments[name] = sample(schema, root)
        elif values := offered(schema):
            arguments[name] = values[0]
        else:
            return None
    return arguments


def probe_arguments(tool: Tool, known: Identifiers) -> JsonObject | None:
    """The least that the schema accepts, or None if nothing that we can make up will do."""
    arguments = sample_arguments(tool, partial(known.recall, tool), make_up=True) or {}
    for name, schema in properties(tool.input_schema).items():
        if _WAITS.intersection(words_of(name)) and schema.get("type") in ("integer", "number"):
            arguments[name] = _smallest(schema)
    try:
        return None if mismatch(arguments, tool.input_schema) else arguments
    except UnusableSchemaError:
        return None


def sample(schema: JsonObject, root: JsonObject, depth: int = 0) -> Any:
    for value in offered(schema):
        if not _ADDRESS_VALUE.search(str(value)):
            return value
    if depth > _DEEPEST:
        return None
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        return sample(plain(branches[0], root), root, depth + 1)
    match schema.get("type"):
        case "integer" | "number":
            return _smallest(schema)
        case "boolean":
            return False
        case "array":
            return [sample(plain(schema.get("items"), root), root, depth + 1)]
        case "object":
            inner = properties(schema, root)
            return {name: sample(inner.get(name, {}), root, depth + 1) for name in required(schema)}
    return _FORMATS.get(schema.get("format", ""), TEXT)


def _smallest(schema: JsonObject) -> Any:
    low: Any = max(1, schema.get("minimum", 1), schema.get("exclusiveMinimum", 0) + 1)
    return min(low, schema.get("maximum", low))


def mistyped(tool: Tool) -> tuple[str, Any] | None:
    """An argument, and a value of the wrong type for it."""
    declared = properties(tool.input_schema)
    wrong = (
        (name, value)
        for kind, value in _WRONG.items()
        for name in declared
        if declared[name].get("type") == kind
    )
    return next(wrong, None)


def optional(tool: Tool) -> list[str]:
    """The arguments whose misspelling could go unnoticed. None, if the schema welcomes any name."""
    root = tool.input_schema
    if root.get("additionalProperties", False) is not False or "patternProperties" in root:
        return []
    return [name for name in properties(root) if name not in required(root)]


def misspelt(tool: Tool) -> tuple[str, str, Any] | None:
    """An optional argument, a misspelling of it, and a value."""
    declared = properties(tool.input_schema)
    for name in optional(tool):
        if (typo := name + name[-1:]) not in declared:
            return name, typo, sample(declared[name], tool.input_schema)
    return None


def limit(tool: Tool) -> str | None:
    """The argument that caps the number of results, if 1 is a value for it."""
    for name, schema in properties(tool.input_schema).items():
        is_cap = "".join(words_of(name)) in ("limit", "pagesize", "perpage", "maxresults", "maxitems")
        if is_cap and schema.get("type") in ("integer", "number") and _smallest(schema) == 1:
            return name
    return None


def described_values(schema: JsonObject) -> list[str]:
    """The examples in an argument's description, and a value in the format that it names."""
    text = str(schema.get("description", ""))
    values = [found[2] for found in _QUOTED.finditer(text)]
    for listed in () if values else _EXAMPLES.findall(text):
        values += re.split(r",? or |, ", listed.strip())
    values = [value for value in values if value not in _SPELT_FORMATS]
    values += [value for spelt, value in _SPELT_FORMATS.items() if spelt in text.upper()][:1]
    values += [value for name, value in _FORMATS.items() if name == schema.get("format")]
    return [value for value in values if not _ADDRESS_VALUE.search(value)]


def offered(schema: JsonObject) -> list[Any]:
    listed = [
        value for key in ("examples", "enum") if isinstance(schema.get(key), list) for value in schema[key]
    ]
    return [value for value in (schema.get("const"), schema.get("default"), *listed) if value is not None]
